//! RISC-V LP64D: the psABI's "Integer" and "Hardware Floating-point" calling conventions.

use super::planner::{Bank, Item, Planner, Stack};
use super::{Content, Extension, Machine};
use crate::error::Result;
use crate::target::Target;
use crate::types::CType;

const INTEGER: &[&str] = &["a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7"];
const FLOAT: &[&str] = &["fa0", "fa1", "fa2", "fa3", "fa4", "fa5", "fa6", "fa7"];

struct Banks {
    integer: Bank,
    float: Bank,
}

impl Banks {
    fn new() -> Self {
        Self { integer: Bank(INTEGER), float: Bank(FLOAT) }
    }

    fn of(&mut self, machine: Machine) -> &mut Bank {
        if machine.is_integer() { &mut self.integer } else { &mut self.float }
    }
}

/// Adds the offset and type of each scalar in a value. `false` if there are more than two, or if
/// the value holds a union or a pointer, or a number that is too wide for a register.
fn flatten(
    target: &Target,
    ty: &CType,
    offset: u32,
    all: &mut Vec<(u32, Machine)>,
) -> Result<bool> {
    let size = target.layout(ty)?.size;
    match ty {
        CType::Struct(fields) if !fields.is_union() => {
            for ((field, count), start) in fields.fields().iter().zip(target.field_offsets(fields)?)
            {
                let step = target.layout(field)?.size;
                for position in 0..*count {
                    if !flatten(target, field, offset + start + position * step, all)? {
                        return Ok(false);
                    }
                }
            }
        }
        CType::Struct(_) | CType::Pointer | CType::Character => return Ok(false),
        CType::Complex(_) => {
            all.extend([0, size / 2].map(|at| (offset + at, Machine::Float(size / 2))))
        }
        CType::Float(_) => all.push((offset, Machine::Float(size))),
        _ => all.push((offset, Machine::Integer(size))),
    }
    Ok(all.len() <= 2 && all.iter().all(|(_, machine)| machine.size() <= 8))
}

/// The pieces of a named value under the floating-point convention: one real, two reals, or a real
/// and an integer, once the value is flattened, and only if there are registers for all of them.
fn flattened(plan: &Planner, item: &Item, free: &Banks) -> Result<Option<Vec<(Content, Machine)>>> {
    let mut scalars = Vec::new();
    if item.is_variadic || !flatten(plan.target, item.ty, 0, &mut scalars)? {
        return Ok(None);
    }
    let integers = scalars.iter().filter(|(_, machine)| machine.is_integer()).count();
    let eligible = (1..=free.float.left()).contains(&(scalars.len() - integers))
        && integers <= free.integer.left();
    let piece = |(offset, machine): (u32, Machine)| (item.piece(offset, machine.size()), machine);
    Ok(eligible.then(|| scalars.into_iter().map(piece).collect()))
}

/// An integer is widened by its own sign to 32 bits, and from there by the sign of those.
fn extension(item: &Item) -> Extension {
    if *item.ty == CType::U32 { Extension::Sign } else { item.extension_to(8) }
}

pub(super) fn classify(
    plan: &mut Planner,
    result: Option<&Item>,
    arguments: &[Item],
) -> Result<()> {
    let (mut banks, mut stack) = (Banks::new(), Stack::default());
    // A result goes where a first argument of its type would.
    if let Some(item) = result {
        let mut results = Banks::new();
        let words = || (item.layout.size <= 16).then(|| item.words().collect());
        match flattened(plan, item, &results)?.or_else(words) {
            Some(pieces) => pieces.into_iter().for_each(|(content, machine)| {
                plan.give_back(content, machine, extension(item), results.of(machine));
            }),
            None => plan.pass_result_address(&mut banks.integer),
        }
    }
    for item in arguments {
        let size = item.layout.size;
        let pieces = match flattened(plan, item, &banks)? {
            Some(pieces) => pieces,
            // Flang hands LLVM the two parts of a complex number as arguments of their own.
            None if plan.is_flang() && matches!(item.ty, CType::Complex(_)) => {
                let (half, spilled) = (size / 2, Machine::Integer(size / 2));
                let first = if banks.float.left() > 0 { Machine::Float(half) } else { spilled };
                vec![(item.piece(0, half), first), (item.piece(half, half), spilled)]
            }
            None if size > 16 => vec![(Content::Address(item.of), Machine::Integer(8))],
            // A pair may straddle a7 and the stack; wholly on the stack, it keeps its alignment.
            // A variadic one keeps it in registers too.
            None => {
                let padded = item.layout.align == 16
                    && match banks.integer.left() {
                        0 => stack.is_at_odd_word(),
                        left => item.is_variadic && !left.is_multiple_of(2),
                    };
                let padding = padded.then_some((Content::Padding, Machine::Integer(8)));
                padding.into_iter().chain(item.words()).collect()
            }
        };
        for (content, machine) in pieces {
            let location = banks.of(machine).take().unwrap_or_else(|| stack.take(8, 8));
            plan.pass(content, machine, extension(item), location);
        }
    }
    Ok(())
}
