//! Windows x64: Microsoft's "x64 calling convention". Types that it does not name follow clang.

use super::planner::{Bank, Item, Planner, Stack};
use super::{Content, Machine};
use crate::error::Result;
use crate::types::{CType, Float};

/// The caller reserves a home on the stack for each of the four registers.
const SHADOW_SPACE: u32 = 32;

/// The pieces of a value that is passed in place, or none: it must have 1, 2, 4 or 8 bytes.
fn in_place(plan: &Planner, item: &Item) -> Vec<(Content, Machine)> {
    match (item.ty, item.layout.size) {
        // Cranelift wants a flag for `f16` here, so it travels in the low half of an `f32`.
        (CType::Float(_), size @ (2 | 4 | 8)) => vec![(item.whole(), Machine::Float(size.max(4)))],
        (_, 1 | 2 | 4 | 8) => item.words().collect(),
        // Flang leaves these to LLVM, which makes two words of them.
        (CType::I128 | CType::U128, _) if plan.is_flang() => item.words().collect(),
        _ => Vec::new(),
    }
}

pub(super) fn classify(
    plan: &mut Planner,
    result: Option<&Item>,
    arguments: &[Item],
) -> Result<()> {
    let mut integers = Bank(&["rcx", "rdx", "r8", "r9"]);
    let mut floats = Bank(&["xmm0", "xmm1", "xmm2", "xmm3"]);
    let mut stack = Stack(SHADOW_SPACE);
    if let Some(item) = result {
        let mut pieces = in_place(plan, item);
        let wide = matches!(item.ty, CType::I128 | CType::U128 | CType::Float(Float::F128));
        if pieces.is_empty() && wide {
            pieces.push((item.whole(), Machine::Vector));
        } else if pieces.is_empty() {
            plan.pass_result_address(&mut integers);
            floats.take();
        }
        let (mut general, mut sse) = (Bank(&["rax", "rdx"]), Bank(&["xmm0"]));
        for (content, machine) in pieces {
            let bank = if machine.is_integer() { &mut general } else { &mut sse };
            plan.give_back(content, machine, item.extension_to(4), bank);
        }
    }
    for item in arguments {
        let mut pieces = in_place(plan, item);
        if pieces.is_empty() {
            pieces.push((Content::Address(item.of), Machine::Integer(8)));
        }
        for (content, machine) in pieces {
            // The position alone picks the register, so an argument uses up one of each class.
            let (integer, float) = (integers.take(), floats.take());
            let register = if machine.is_integer() { integer } else { float };
            // "Varargs": a floating value is in both.
            if let Some(twin) = integer.filter(|_| plan.is_variadic && !machine.is_integer()) {
                plan.pass_extra(content, Machine::Integer(machine.size()), twin);
            }
            // The ABI asks for no extension, but Flang's BIND(C) procedures rely on 32 bits.
            let extension = item.extension_to(4);
            plan.pass(content, machine, extension, register.unwrap_or_else(|| stack.take(8, 8)));
        }
    }
    Ok(())
}
