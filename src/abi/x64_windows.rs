//! Windows x64: Microsoft's "x64 calling convention". Types that it does not name follow clang.

use super::planner::{Bank, Item, Planner, Stack};
use super::{Content, Machine};
use crate::error::Result;
use crate::types::{CType, Float};

/// The caller reserves a home on the stack for each of the four registers.
const SHADOW_SPACE: u32 = 32;

/// The register type of a value of 1, 2, 4 or 8 bytes. No other is passed by value.
fn by_value(item: &Item) -> Option<Machine> {
    match (item.ty, item.layout.size) {
        // Cranelift wants a flag for `f16` here, so it travels in the low half of an `f32`.
        (CType::Float(_), size @ (2 | 4 | 8)) => Some(Machine::Float(size.max(4))),
        (_, size @ (1 | 2 | 4 | 8)) => Some(Machine::Integer(size)),
        _ => None,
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
    // The ABI asks for no extension, but Flang's BIND(C) procedures rely on 32 bits.
    if let Some(item) = result {
        let wide = matches!(item.ty, CType::I128 | CType::U128 | CType::Float(Float::F128));
        match by_value(item).or(wide.then_some(Machine::Vector)) {
            Some(machine) => {
                let integer = matches!(machine, Machine::Integer(_));
                let mut bank = Bank(if integer { &["rax"] } else { &["xmm0"] });
                plan.give_back(item.whole(), machine, item.extension_to(4), &mut bank);
            }
            None => {
                plan.pass_result_address(&mut integers);
                floats.take();
            }
        }
    }
    for item in arguments {
        // An argument's position alone picks its register, so it uses up one of each class.
        let (integer, float) = (integers.take(), floats.take());
        let (content, machine, register) = match by_value(item) {
            Some(machine @ Machine::Float(_)) => (item.whole(), machine, float),
            Some(machine) => (item.whole(), machine, integer),
            None => (Content::Address(item.of), Machine::Integer(8), integer),
        };
        let extension = item.extension_to(4);
        plan.pass(content, machine, extension, register.unwrap_or_else(|| stack.take(8, 8)));
    }
    Ok(())
}
