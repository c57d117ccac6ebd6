//! x86-64 System V: the psABI's section 3.2.3, "Parameter Passing".

use std::mem::discriminant;

use smallvec::{SmallVec, smallvec};

use super::planner::{Bank, Item, Planner, Stack};
use super::{Content, Extension, Location, Machine};
use crate::error::Result;
use crate::target::Target;
use crate::types::{CType, Float};

const INTEGER: &[&str] = &["rdi", "rsi", "rdx", "rcx", "r8", "r9"];
const SSE: &[&str] = &["xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7"];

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

/// The classes of the two eightbytes, as far as a part of the value at `offset` decides them. The
/// order of merging matters once fields overlap, so each aggregate is settled by itself.
fn classes(target: &Target, ty: &CType, offset: u32) -> Result<[Class; 2]> {
    let (layout, mut all) = (target.layout(ty)?, [Class::None; 2]);
    let mut merge = |own: [Class; 2]| all = [0, 1].map(|word| all[word].merge(own[word]));
    let here = |class| if offset < 8 { [class, Class::None] } else { [Class::None, class] };
    match ty {
        _ if !offset.is_multiple_of(layout.align) => merge([Class::Memory; 2]),
        CType::Struct(fields) => {
            for ((field, count), start) in fields.fields().iter().zip(target.field_offsets(fields)?)
            {
                let step = target.layout(field)?.size;
                for position in 0..*count {
                    merge(classes(target, field, offset + start + position * step)?);
                }
            }
        }
        CType::Complex(float) => {
            for part in [0, layout.size / 2] {
                merge(classes(target, &CType::Float(*float), offset + part)?);
            }
        }
        CType::Float(float) => merge(match target.float_format(*float)? {
            Float::F80 => [Class::X87, Class::X87Up],
            Float::F128 => [Class::Sse, Class::SseUp],
            _ => here(Class::Sse),
        }),
        _ if layout.size == 16 => merge([Class::Integer; 2]),
        _ => merge(here(Class::Integer)),
    }
    // The "post merger cleanup".
    Ok(match all {
        [Class::X87, Class::X87Up] | [Class::Sse, Class::SseUp] => all,
        [Class::Memory, _] | [_, Class::Memory | Class::X87Up] => [Class::Memory; 2],
        [first, Class::SseUp] => [first, Class::Sse],
        _ => all,
    })
}

/// The offset and machine type of each register that a value takes.
type Registers = SmallVec<[(u32, Machine); 2]>;

/// `None` if the value's class is MEMORY.
fn registers(plan: &Planner, item: &Item) -> Result<Option<Registers>> {
    let size = item.layout.size;
    if let CType::Complex(float) = item.ty
        && plan.target.float_format(*float)? == Float::F80
    {
        return Ok(Some(smallvec![(0, Machine::X87), (16, Machine::X87)]));
    }
    if size > 16 {
        return Ok(None);
    }
    let classes = classes(plan.target, item.ty, 0)?;
    let width = |offset: u32| (size - offset).min(8).next_power_of_two();
    Ok(match classes {
        [Class::Memory, _] => None,
        [Class::X87, Class::X87Up] => Some(smallvec![(0, Machine::X87)]),
        [Class::Sse, Class::SseUp] => Some(smallvec![(0, Machine::Float(16))]),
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

struct Banks {
    integer: Bank,
    sse: Bank,
    x87: Bank,
}

impl Banks {
    fn of(&mut self, machine: Machine) -> &mut Bank {
        match machine {
            Machine::Integer(_) => &mut self.integer,
            Machine::X87 => &mut self.x87,
            _ => &mut self.sse,
        }
    }

    fn hold(&mut self, pieces: &[(u32, Machine)]) -> bool {
        pieces.iter().all(|(_, machine)| {
            let alike = |(_, other): &&(u32, Machine)| discriminant(other) == discriminant(machine);
            pieces.iter().filter(alike).count() <= self.of(*machine).left()
        })
    }
}

pub(super) fn classify(
    plan: &mut Planner,
    result: Option<&Item>,
    arguments: &[Item],
) -> Result<()> {
    let mut banks = Banks { integer: Bank(INTEGER), sse: Bank(SSE), x87: Bank(&[]) };
    let mut stack = Stack::default();
    if let Some(item) = result {
        classify_result(plan, item, &mut banks.integer)?;
    }
    // Once anything but a struct has missed its register, Flang gives no struct one of any class.
    let mut overdrawn = false;
    for item in arguments {
        // Flang hands LLVM a complex(8) as two arguments, and a complex(4) as a vector.
        let splits = plan.is_flang() && *item.ty == CType::Complex(Float::F64);
        let vector = plan.is_flang() && *item.ty == CType::Complex(Float::F32);
        let pieces =
            registers(plan, item)?.filter(|pieces| !matches!(pieces[..], [(_, Machine::X87), ..]));
        let fits = pieces.as_ref().is_some_and(|pieces| banks.hold(pieces));
        overdrawn |= plan.is_flang() && !item.is_struct() && pieces.is_some() && !fits;
        // A scalar of one piece spills to where a block would lie, and needs no copy.
        let pieces = pieces.filter(|pieces| match item.is_struct() {
            true => fits && !overdrawn,
            false => fits || splits || pieces.len() == 1,
        });
        let Some(pieces) = pieces else {
            pass_in_memory(plan, item, &mut stack);
            continue;
        };
        for (offset, mut machine) in pieces {
            let content = item.piece(offset, machine.size());
            let location = banks.of(machine).take().unwrap_or_else(|| {
                machine = if vector { Machine::Vector } else { machine };
                let size = machine.size().max(8);
                stack.take(size, size)
            });
            // The psABI is silent on extension; code from clang and Flang relies on 32 bits.
            plan.pass(content, machine, item.extension_to(4), location);
        }
    }
    if plan.is_variadic {
        let count = Content::VectorCount((SSE.len() - banks.sse.left()) as u8);
        plan.pass_extra(count, Machine::Integer(1), Location::Register("al"));
    }
    Ok(())
}

fn pass_in_memory(plan: &mut Planner, item: &Item, stack: &mut Stack) {
    plan.align_stack(stack, item.layout.align);
    let size = item.layout.size.next_multiple_of(8);
    plan.pass(item.whole(), Machine::Block(size), Extension::None, stack.take(size, 8));
}

fn classify_result(plan: &mut Planner, item: &Item, arguments: &mut Bank) -> Result<()> {
    let Some(pieces) = registers(plan, item)? else {
        plan.pass_result_address(arguments);
        return Ok(());
    };
    let mut banks =
        Banks { integer: Bank(&["rax", "rdx"]), sse: Bank(SSE), x87: Bank(&["st0", "st1"]) };
    for (offset, machine) in pieces {
        let content = item.piece(offset, machine.size());
        plan.give_back(content, machine, item.extension_to(4), banks.of(machine));
    }
    Ok(())
}
