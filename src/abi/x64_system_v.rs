//! x86-64 System V: the psABI's section 3.2.3, "Parameter Passing".

use super::planner::{Item, Planner};
use super::{Content, Convention, Extension, Location, Machine, Operand};
use crate::error::Result;
use crate::types::{CType, Float};

const INTEGER_ARGUMENTS: [&str; 6] = ["rdi", "rsi", "rdx", "rcx", "r8", "r9"];
const SSE: [&str; 8] = ["xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7"];

/// The class of an eightbyte.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    None,
    Integer,
    Sse,
    SseUp,
    X87,
    X87Up,
    Memory,
}

impl Class {
    fn merge(self, other: Self) -> Self {
        use Class::*;
        match (self, other) {
            _ if self == other => self,
            (None, class) | (class, None) => class,
            (Memory, _) | (_, Memory) => Memory,
            (Integer, _) | (_, Integer) => Integer,
            (X87 | X87Up, _) | (_, X87 | X87Up) => Memory,
            _ => Sse,
        }
    }
}

/// The offset and machine type of each register that a value takes; `None` if its class is MEMORY.
fn registers(plan: &Planner, item: &Item) -> Result<Option<Vec<(u32, Machine)>>> {
    let size = item.layout.size;
    if let CType::Complex(float) = item.ty
        && plan.target.float_format(*float)? == Float::F80
    {
        return Ok(Some(vec![(0, Machine::X87), (16, Machine::X87)]));
    }
    if size > 16 {
        return Ok(None);
    }
    let mut classes = [Class::None; 2];
    for leaf in plan.leaves(item.ty)? {
        let own: &[Class] = match leaf.float {
            None if leaf.size == 16 => &[Class::Integer, Class::Integer],
            None => &[Class::Integer],
            Some(Float::F80) => &[Class::X87, Class::X87Up],
            Some(Float::F128) => &[Class::Sse, Class::SseUp],
            Some(_) => &[Class::Sse],
        };
        for (class, own) in classes[leaf.offset as usize / 8..].iter_mut().zip(own) {
            *class = class.merge(*own);
        }
    }
    let width = |offset: u32| (size - offset).min(8).next_power_of_two();
    Ok(match classes {
        [Class::Memory, _] | [_, Class::Memory] => None,
        [Class::X87, Class::X87Up] => Some(vec![(0, Machine::X87)]),
        [Class::Sse, Class::SseUp] => Some(vec![(0, Machine::Float(16))]),
        _ => Some(
            ([0, 8].into_iter().zip(classes))
                .filter_map(|(offset, class)| match class {
                    Class::None => None,
                    Class::Integer => Some((offset, Machine::Integer(width(offset)))),
                    _ => Some((offset, Machine::Float(width(offset)))),
                })
                .collect(),
        ),
    })
}

#[derive(Default)]
struct Budget {
    integer: usize,
    sse: usize,
    stack: u32,
}

impl Budget {
    fn register(&mut self, machine: Machine, integers: &[&'static str]) -> Option<&'static str> {
        let (next, names) = match machine {
            Machine::Integer(_) => (&mut self.integer, integers),
            _ => (&mut self.sse, &SSE[..]),
        };
        names.get(*next).inspect(|_| *next += 1).copied()
    }

    fn holds(&self, pieces: &[(u32, Machine)]) -> bool {
        let integers =
            pieces.iter().filter(|(_, machine)| matches!(machine, Machine::Integer(_))).count();
        pieces.iter().all(|(_, machine)| *machine != Machine::X87)
            && self.integer + integers <= INTEGER_ARGUMENTS.len()
            && self.sse + pieces.len() - integers <= SSE.len()
    }

    fn stack(&mut self, size: u32) -> Location {
        let offset = self.stack.next_multiple_of(if size == 16 { 16 } else { 8 });
        self.stack = offset + size.next_multiple_of(8);
        Location::Stack(offset)
    }
}

pub(super) fn classify(
    plan: &mut Planner,
    result: Option<&Item>,
    arguments: &[Item],
) -> Result<()> {
    let mut budget = Budget::default();
    if let Some(item) = result {
        classify_result(plan, item, &mut budget)?;
    }
    for item in arguments {
        // The psABI is silent on extension; code from clang and Flang relies on 32 bits.
        let extension = item.extension_to(4);
        let pieces = registers(plan, item)?;
        // Flang hands LLVM the two parts of a complex number as arguments of their own.
        let splits = plan.convention == Convention::Flang && *item.ty == CType::Complex(Float::F64);
        let lone = |pieces: &[(u32, Machine)]| {
            !matches!(item.ty, CType::Struct(_))
                && matches!(pieces, [(_, machine)] if *machine != Machine::X87)
        };
        match pieces.filter(|pieces| splits || lone(pieces) || budget.holds(pieces)) {
            Some(pieces) => {
                for (offset, machine) in pieces {
                    let size = machine.size();
                    let location = match budget.register(machine, &INTEGER_ARGUMENTS) {
                        Some(name) => Location::Register(name),
                        None => budget.stack(size),
                    };
                    plan.pass(item.piece(offset, size), machine, extension, location);
                }
            }
            None => pass_in_memory(plan, item, &mut budget),
        }
    }
    Ok(())
}

fn pass_in_memory(plan: &mut Planner, item: &Item, budget: &mut Budget) {
    let mut block = |content, size, budget: &mut Budget| {
        plan.pass(content, Machine::Block(size), Extension::None, Location::Stack(budget.stack));
        budget.stack = budget.stack.saturating_add(size);
    };
    // Cranelift aligns a block to 8 bytes only.
    if item.layout.align == 16 && !budget.stack.is_multiple_of(16) {
        block(Content::Padding, 8, budget);
    }
    block(item.piece(0, item.layout.size), item.layout.size.next_multiple_of(8), budget);
}

fn classify_result(plan: &mut Planner, item: &Item, arguments: &mut Budget) -> Result<()> {
    let Some(pieces) = registers(plan, item)? else {
        arguments.integer += 1;
        let (content, location) = (Content::Address(Operand::Result), Location::Register("rdi"));
        plan.pass(content, Machine::Integer(8), Extension::None, location);
        return Ok(());
    };
    let mut budget = Budget::default();
    for (offset, machine) in pieces {
        let register = match (machine, offset) {
            (Machine::X87, 0) => "st0",
            (Machine::X87, _) => "st1",
            _ => budget.register(machine, &["rax", "rdx"]).unwrap_or_default(),
        };
        plan.give_back(item.piece(offset, machine.size()), machine, item.extension_to(4), register);
    }
    Ok(())
}
