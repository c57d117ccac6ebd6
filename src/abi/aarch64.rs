//! AArch64: the AAPCS64's "Parameter passing rules", and where Apple and Windows depart from them.
//! The rules have the numbers of release 2025Q4.

use std::iter::repeat;

use super::flang::Arm64Count;
use super::planner::{Bank, Item, Members, Planner, Stack};
use super::{Content, Extension, Machine};
use crate::error::{Result, ensure};
use crate::target::Abi;
use crate::types::{CType, Float};

const GENERAL: &[&str] = &["x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"];
const SIMD: &[&str] = &["v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7"];

/// Flang's structs on the stack take a slot for each word, so this bounds the size of a plan.
const MAX_COPIED_BYTES: u32 = 1 << 16;

/// The AAPCS64's NGRN, NSRN and NSAA.
struct Next<'p, 't> {
    plan: &'p mut Planner<'t>,
    general: Bank,
    simd: Bank,
    stack: Stack,
    apple: bool,
}

pub(super) fn classify(
    plan: &mut Planner,
    result: Option<&Item>,
    arguments: &[Item],
) -> Result<()> {
    let apple = plan.target.abi() == Abi::Arm64Apple;
    let windows = plan.target.abi() == Abi::Arm64Windows;
    let mut next =
        Next { plan, general: Bank(GENERAL), simd: Bank(SIMD), stack: Stack::default(), apple };
    if let Some(item) = result {
        next.result(item)?;
    }
    let (mut count, mut copied) = (Arm64Count::default(), false);
    count.add(false, next.plan.slot_count());
    for item in arguments {
        // Windows' "Addendum: Variadic functions": no argument takes a SIMD register.
        let members = next.members(item)?.filter(|_| !(windows && next.plan.is_variadic));
        let registers = members.map_or(item.layout.size.div_ceil(8), |it| it.count) as usize;
        let derived_type = item.is_struct() && next.plan.is_flang();
        let large = members.is_none() && item.layout.size > 16;
        if derived_type && (large || !count.allows(members.is_some(), registers)) {
            next.copy_to_stack(item)?;
            copied = true;
            continue;
        }
        if apple && item.is_variadic {
            next.variadic_for_apple(item, large)?;
            continue;
        }
        count.add(members.is_some(), registers);
        match members {
            // Flang hands LLVM the members as arguments of their own.
            Some(members) if derived_type => {
                for (offset, size) in members.offsets().zip(repeat(members.size)) {
                    next.pass(item.piece(offset, size), Machine::Float(size), Extension::None);
                }
            }
            Some(members) => next.floating(item, members.count)?,
            // B.4: a large composite is replaced by a pointer to a copy.
            None if large => {
                next.pass(Content::Address(item.of), Machine::Integer(8), Extension::None);
            }
            None => next.integral(item)?,
        }
    }
    if copied {
        next.close(Machine::Integer(8));
        next.plan.move_stack_slots_last();
    }
    Ok(())
}

impl Next<'_, '_> {
    /// The members of a real number or a homogeneous floating-point aggregate. For Flang, no struct
    /// that holds a complex number is one.
    fn members(&self, item: &Item) -> Result<Option<Members>> {
        let complex = item.is_struct() && item.ty.holds(&|ty| matches!(ty, CType::Complex(_)));
        Ok(self.plan.homogeneous(item.ty, 4)?.filter(|_| !(complex && self.plan.is_flang())))
    }

    fn result(&mut self, item: &Item) -> Result<()> {
        if let Some(members) = self.members(item)? {
            let mut bank = Bank(SIMD);
            for (offset, size) in members.offsets().zip(repeat(members.size)) {
                let content = item.piece(offset, size);
                self.plan.give_back(content, Machine::Float(size), Extension::None, &mut bank);
            }
        } else if item.layout.size <= 16 {
            let mut bank = Bank(GENERAL);
            for (content, machine) in item.words() {
                self.plan.give_back(content, machine, self.extension(item), &mut bank);
            }
        } else {
            self.plan.pass_result_address(&mut Bank(&["x8"]));
        }
        Ok(())
    }

    /// C.1 to C.6: a real number, or a homogeneous floating-point aggregate.
    fn floating(&mut self, item: &Item, members: u32) -> Result<()> {
        let fits = members as usize <= self.simd.left();
        if !fits {
            self.close(Machine::Float(8));
        }
        let member = item.layout.size / members;
        let aligned = self.plan.target.abi() == Abi::Aapcs64 && self.alignment(item)? >= 16;
        // On the stack the members lie as in memory. But Cranelift gives each a word, except for
        // Apple, and would align one of 16 bytes even if it is packed.
        let step = match member {
            _ if fits || self.apple => member,
            16 if !aligned => 8,
            _ if members == 1 => member,
            _ => member.max(8),
        };
        if !fits && aligned && step < 16 && self.stack.is_at_odd_word() {
            self.pass(Content::Padding, Machine::Float(8), Extension::None);
        }
        for offset in (0..item.layout.size).step_by(step as usize) {
            self.pass(item.piece(offset, step), Machine::Float(step), Extension::None);
        }
        Ok(())
    }

    /// C.9 to C.17: an integer, a pointer, or any other composite of at most 16 bytes.
    fn integral(&mut self, item: &Item) -> Result<()> {
        // Flang passes a struct as plain words.
        let aligned = self.alignment(item)? == 16 && !(item.is_struct() && self.plan.is_flang());
        if aligned && !self.apple && !self.general.left().is_multiple_of(2) {
            self.pass(Content::Padding, Machine::Integer(8), Extension::None);
        }
        // For a variadic function, Windows takes the registers as the start of the stack.
        let straddles = self.plan.is_variadic && self.plan.target.abi() == Abi::Arm64Windows;
        let needed = if straddles { 1 } else { item.words().count() };
        if needed > self.general.left() {
            self.close(Machine::Integer(8));
            if aligned && self.stack.is_at_odd_word() {
                self.pass(Content::Padding, Machine::Integer(8), Extension::None);
            }
        }
        for (content, machine) in item.words() {
            // Apple packs scalars on the stack, but not composites.
            let machine = if item.is_struct() { Machine::Integer(8) } else { machine };
            // Cranelift would store an extended word over the packed neighbours.
            let extension =
                if self.general.left() > 0 { self.extension(item) } else { Extension::None };
            self.pass(content, machine, extension);
        }
        Ok(())
    }

    /// Apple's variadic arguments are on the stack, in whole words. There `va_arg` aligns a value
    /// further than any caller does, and takes a `_Float16` for a `double`.
    fn variadic_for_apple(&mut self, item: &Item, large: bool) -> Result<()> {
        ensure!(
            (large || item.layout.align <= 16) && *item.ty != CType::Float(Float::F16),
            UnsupportedType,
            "{} cannot be a variadic argument on {}: callers and `va_arg` disagree on it",
            item.ty,
            self.plan.target
        );
        self.close(Machine::Integer(8));
        let mut pass = |content, stack: &mut Stack| {
            self.plan.pass(content, Machine::Integer(8), Extension::None, stack.take(8, 8));
        };
        if large {
            pass(Content::Address(item.of), &mut self.stack);
            return Ok(());
        }
        if item.layout.align == 16 && self.stack.is_at_odd_word() {
            pass(Content::Padding, &mut self.stack);
        }
        item.words().for_each(|(content, _)| pass(content, &mut self.stack));
        Ok(())
    }

    /// Flang marks a struct that gets no registers `byval`: it lies on the stack itself, whatever
    /// its size, and leaves the registers to later arguments.
    fn copy_to_stack(&mut self, item: &Item) -> Result<()> {
        ensure!(
            self.stack.0 + item.layout.size <= MAX_COPIED_BYTES,
            Limit,
            "Flang's convention passes {MAX_COPIED_BYTES} bytes of structs at most on AArch64"
        );
        let padded = item.layout.align == 16 && self.stack.is_at_odd_word();
        let words = item.words().map(|(content, _)| content);
        for content in padded.then_some(Content::Padding).into_iter().chain(words) {
            self.plan.pass(content, Machine::Integer(8), Extension::None, self.stack.take(8, 8));
        }
        Ok(())
    }

    /// The AAPCS64 goes by a struct's natural alignment: its members', before any attribute of its own.
    fn alignment(&self, item: &Item) -> Result<u32> {
        let target = self.plan.target;
        match item.ty {
            CType::Struct(fields) if target.abi() == Abi::Aapcs64 => {
                target.natural_alignment(fields)
            }
            _ => Ok(item.layout.align),
        }
    }

    fn extension(&self, item: &Item) -> Extension {
        if self.apple { item.extension_to(4) } else { Extension::None }
    }

    fn bank(&mut self, machine: Machine) -> &mut Bank {
        if machine.is_integer() { &mut self.general } else { &mut self.simd }
    }

    /// C.3 and C.13: once a value does not fit, no later one takes a register of its class.
    fn close(&mut self, machine: Machine) {
        while self.bank(machine).left() > 0 {
            self.pass(Content::Padding, machine, Extension::None);
        }
    }

    fn pass(&mut self, content: Content, machine: Machine, extension: Extension) {
        let size = if self.apple { machine.size() } else { machine.size().max(8) };
        let location = self.bank(machine).take().unwrap_or_else(|| self.stack.take(size, size));
        self.plan.pass(content, machine, extension, location);
    }
}
