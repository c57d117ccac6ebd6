//! s390x: the ELF ABI supplement's "Parameter Passing" and "Return Values".

use super::planner::{Bank, Item, Planner, Stack};
use super::{Content, Extension, Machine};
use crate::error::Result;
use crate::types::CType;

/// A real number, or a struct whose only member is one, however deep. An array does not count.
fn is_real(ty: &CType) -> bool {
    match ty {
        CType::Struct(fields) => fields.only_member().is_some_and(is_real),
        _ => matches!(ty, CType::Float(_)),
    }
}

/// The register type of a value of 1, 2, 4 or 8 bytes. No other, and no complex number, has one.
fn by_value(item: &Item) -> Option<Machine> {
    match (item.ty, item.layout.size) {
        (CType::Complex(_), _) => None,
        (ty, size @ (2 | 4 | 8)) if is_real(ty) => Some(Machine::Float(size)),
        (_, size @ (1 | 2 | 4 | 8)) => Some(Machine::Integer(size)),
        _ => None,
    }
}

pub(super) fn classify(
    plan: &mut Planner,
    result: Option<&Item>,
    arguments: &[Item],
) -> Result<()> {
    let mut general = Bank(&["r2", "r3", "r4", "r5", "r6"]);
    let mut floating = Bank(&["f0", "f2", "f4", "f6"]);
    let mut stack = Stack::default();
    if let Some(item) = result {
        match by_value(item).filter(|_| !item.is_struct()) {
            Some(machine) => {
                let mut bank = Bank(if is_real(item.ty) { &["f0"] } else { &["r2"] });
                plan.give_back(item.whole(), machine, item.extension_to(8), &mut bank);
            }
            None => plan.pass_result_address(&mut general),
        }
    }
    for item in arguments {
        let (content, machine, bank) = match by_value(item) {
            Some(machine @ Machine::Float(_)) => (item.whole(), machine, &mut floating),
            Some(machine) => (item.whole(), machine, &mut general),
            None => (Content::Address(item.of), Machine::Integer(8), &mut general),
        };
        let extension = item.extension_to(8);
        let location = bank.take().unwrap_or_else(|| {
            // A value that is not extended lies at the right end of its doubleword.
            let size = if extension == Extension::None { machine.size() } else { 8 };
            stack.0 += 8 - size;
            stack.take(size, 1)
        });
        plan.pass(content, machine, extension, location);
    }
    Ok(())
}
