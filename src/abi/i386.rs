//! i386 System V: the psABI's "Parameter Passing and Returning Values".

use super::Machine;
use super::planner::{Bank, Item, Planner, Stack};
use crate::error::Result;
use crate::target::Target;
use crate::types::{CType, Float};

/// Only `f128`, and what holds one without packing it, keeps its alignment on the stack.
fn keeps_alignment(target: &Target, ty: &CType) -> bool {
    let inner = |(field, _): &(CType, u32)| keeps_alignment(target, field);
    target.layout(ty).is_ok_and(|layout| layout.align >= 16)
        && !matches!(ty, CType::Struct(fields) if !fields.fields().iter().any(inner))
}

pub(super) fn classify(
    plan: &mut Planner,
    result: Option<&Item>,
    arguments: &[Item],
) -> Result<()> {
    let mut stack = Stack::default();
    if let Some(item) = result {
        classify_result(plan, item, &mut stack);
    }
    for item in arguments {
        if keeps_alignment(plan.target, item.ty) {
            plan.align_stack(&mut stack, item.layout.align);
        }
        let (size, words) = (item.layout.size, item.layout.size.next_multiple_of(4));
        let machine = match item.ty {
            CType::Float(_) if size <= 8 => Machine::Float(size),
            CType::Float(_) | CType::Complex(_) | CType::Struct(_) => Machine::Block(words),
            _ => Machine::Integer(size),
        };
        plan.pass(item.whole(), machine, item.extension_to(4), stack.take(words, 4));
    }
    Ok(())
}

/// The psABI's table "Return Value Locations for Fundamental Data Types".
fn classify_result(plan: &mut Planner, item: &Item, stack: &mut Stack) {
    let size = item.layout.size;
    let (machine, registers): (_, &[_]) = match item.ty {
        CType::Float(Float::F16) | CType::Complex(Float::F16) => (Machine::Float(size), &["xmm0"]),
        CType::Float(_) if size <= 8 => (Machine::Float(size), &["st0"]),
        CType::Float(_) if size == 12 => (Machine::X87, &["st0"]),
        _ if size <= 8 && !item.is_struct() => (Machine::Integer(size.min(4)), &["eax", "edx"]),
        // The callee pops this address.
        _ => {
            stack.take(4, 4);
            return plan.pass_result_address(&mut Bank(&[]));
        }
    };
    let mut bank = Bank(registers);
    for offset in (0..size).step_by(machine.size() as usize) {
        let content = item.piece(offset, machine.size());
        plan.give_back(content, machine, item.extension_to(4), &mut bank);
    }
}
