//! Where a compiler lacks a type, or departs from the rule that we follow. `docs/targets.md` lists
//! these. Each function gives the sides of a call that the compiler cannot judge on one target.

use fortlift::abi::{CType, CallPlan, Content, Float, Location, Operand, Slot, StructType};

use super::batch::mask;
use super::platforms::Compiler::{self, Clang, Gcc};
use super::signatures::{holds, is_made_of, mentions};

/// The compiler's functions that are left out.
#[derive(Clone, Copy, Default)]
pub struct Excused {
    pub caller: bool,
    pub callee: bool,
}

fn both(excused: bool) -> Excused {
    Excused { caller: excused, callee: excused }
}

fn has(ty: &CType, float: Float) -> bool {
    holds(ty, &|ty| is_made_of(ty, float))
}

fn has_struct(plan: &CallPlan, test: impl Fn(&CType, &StructType) -> bool) -> bool {
    mentions(plan.prototype(), &|ty| matches!(ty, CType::Struct(fields) if test(ty, fields)))
}

fn variadic(plan: &CallPlan) -> impl Iterator<Item = &CType> {
    plan.prototype().parameters().iter().skip(plan.prototype().named_count())
}

fn size_and_alignment(plan: &CallPlan, ty: &CType) -> (u32, u32) {
    plan.target().layout(ty).map_or((0, 0), |layout| (layout.size, layout.align))
}

fn is_all_floating(ty: &CType) -> bool {
    !holds(ty, &|ty| !matches!(ty, CType::Struct(_) | CType::Float(_) | CType::Complex(_)))
}

/// The argument that goes on after the register of this name, and the slot in which it does.
fn after<'p>(plan: &'p CallPlan, register: &str) -> Option<(usize, u32, &'p Slot)> {
    let mut slots = plan.arguments().iter();
    slots.find(|slot| slot.location.to_string() == register)?;
    slots.next().and_then(|slot| match slot.content {
        Content::Piece { of: Operand::Argument(position), offset: offset @ 1.., .. } => {
            Some((position, offset, slot))
        }
        _ => None,
    })
}

pub fn x64_system_v(compiler: Compiler, plan: &CallPlan) -> Excused {
    let may_straddle = |ty: &CType| match ty {
        CType::Struct(fields) => fields.packing().is_some(),
        _ => *ty == CType::Complex(Float::F16),
    };
    both(has_struct(plan, |ty, fields| match compiler {
        _ if size_and_alignment(plan, ty).0 > 16 => false,
        // It classifies an array by its first element.
        Gcc => fields.fields().iter().any(|(ty, count)| *count > 1 && holds(ty, &may_straddle)),
        _ => fields.is_union() && is_misjudged_by_one_member(plan, ty, fields),
    }))
}

/// Clang takes a union's floating registers from the type of its most aligned member.
fn is_misjudged_by_one_member(plan: &CallPlan, union: &CType, fields: &StructType) -> bool {
    let bytes = |ty| mask(plan.target(), ty, false).unwrap_or_default();
    let lead = fields.fields().iter().rev().max_by_key(|(ty, count)| {
        let (size, align) = size_and_alignment(plan, ty);
        (align, size * count)
    });
    let (all, Some((lead, count))) = (bytes(union), lead) else { return false };
    let own = bytes(lead).repeat(*count as usize);
    let leads = |at: usize| own.get(at).is_some_and(|letter| *letter != b'.');
    let drops = |at: usize| all[at] != b'.' && !leads(at) && leads(at - 1) && !at.is_multiple_of(8);
    (1..all.len()).any(drops) || has(lead, Float::F128) && is_all_floating(union)
}

pub fn x64_windows(compiler: Compiler, plan: &CallPlan) -> Excused {
    let prototype = plan.prototype();
    both(
        compiler == Gcc
            && (prototype.parameters().contains(&CType::Float(Float::F16))
                || matches!(prototype.result(), Some(CType::Float(Float::F16 | Float::F128)))),
    )
}

pub fn aapcs64(compiler: Compiler, plan: &CallPlan) -> Excused {
    let is_wide = |ty: &CType| has(ty, Float::F128) || has(ty, Float::LongDouble);
    let packs =
        has_struct(plan, |ty, it| it.packing().is_some() && is_all_floating(ty) && is_wide(ty));
    let is_aligned = |ty: &CType| is_all_floating(ty) && size_and_alignment(plan, ty).1 > 16;
    let prototype = plan.prototype();
    let (named, rest) = prototype.parameters().split_at(prototype.named_count());
    match compiler {
        Gcc => Excused { caller: false, callee: !rest.is_empty() && named.iter().any(is_aligned) },
        _ => Excused { caller: packs, callee: packs || rest.iter().any(is_aligned) },
    }
}

pub fn arm64_apple(_: Compiler, plan: &CallPlan) -> Excused {
    let aligns =
        variadic(plan).any(|ty| is_all_floating(ty) && size_and_alignment(plan, ty).1 == 16);
    Excused { caller: aligns, callee: false }
}

pub fn arm64_windows(_: Compiler, plan: &CallPlan) -> Excused {
    let straddling = after(plan, "x7").filter(|_| plan.prototype().is_variadic());
    let is_named = straddling.is_some_and(|(at, ..)| at < plan.prototype().named_count());
    let aligns = variadic(plan).any(|ty| size_and_alignment(plan, ty) == (16, 16));
    Excused { caller: straddling.is_some(), callee: is_named || aligns }
}

pub fn gcc_lacks_f16(compiler: Compiler, plan: &CallPlan) -> Excused {
    both(compiler == Gcc && mentions(plan.prototype(), &|ty| is_made_of(ty, Float::F16)))
}

pub fn i386(compiler: Compiler, plan: &CallPlan) -> Excused {
    let inside = |ty: &CType| *ty != CType::Float(Float::F128) && has(ty, Float::F128);
    let aligns = plan.prototype().parameters().iter().any(inside)
        || variadic(plan).any(|ty| has(ty, Float::F128));
    let shrinks = has_struct(plan, |ty, fields| {
        let sizes = fields.fields().iter().map(|(ty, _)| size_and_alignment(plan, ty).0);
        fields.is_union()
            && fields.declared_alignment() > 4
            && sizes.sum::<u32>() == size_and_alignment(plan, ty).0
    });
    both(compiler == Clang && (aligns || shrinks))
}

pub fn ppc64le(compiler: Compiler, plan: &CallPlan) -> Excused {
    let prototype = plan.prototype();
    both(match compiler {
        // Half of a `long double` is in f13, and the other half in a general register.
        Gcc => after(plan, "f13").is_some_and(|(position, offset, slot)| {
            matches!(slot.location, Location::Register(_))
                && offset % 16 == 8
                && has(&prototype.parameters()[position], Float::LongDouble)
        }),
        _ => mentions(prototype, &|ty| has(ty, Float::F128) && has(ty, Float::LongDouble)),
    })
}
