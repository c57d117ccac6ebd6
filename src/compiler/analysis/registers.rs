//! Finds the local variables that can live in registers: those whose address is never taken, unless
//! to print them.

use std::{cmp::Reverse, collections::HashSet};

use super::Representation::{self, Pair, Scalar};
use crate::compiler::fir::{Module, Opcode, Operation, ValueId};

/// Cranelift's SSA construction takes memory for each pair of a variable and a block.
const MAX_VARIABLES: usize = 128;

/// The runtime's output of any item that it has no entry by value for.
const PRINT: &str = "_FortranAioOutputDescriptor";

/// Calls after which arithmetic has other results or effects. Memory keeps it in its place.
pub(super) fn touches_floating_point_state(operation: &Operation) -> bool {
    let names =
        ["llvm.set.rounding", "feset", "fetest", "feclear", "feenable", "_FortranASetUnderflow"];
    operation
        .optional_text("callee")
        .is_some_and(|callee| names.iter().any(|name| callee.starts_with(name)))
}

pub(super) fn variables(fir: &Module, function: &Operation) -> HashSet<ValueId> {
    let candidate = |operation: &Operation| {
        let (Opcode::Alloca, [], &[variable]) =
            (operation.opcode, &operation.operands[..], &operation.results[..])
        else {
            return None;
        };
        let fits = matches!(
            fir.types.representation(operation.attribute("in_type")?.ty()?),
            Scalar(_) | Pair(_)
        );
        Some((Reverse(accesses(fir, variable).filter(|count| fits && *count > 0)?), variable))
    };
    let mut candidates: Vec<_> = fir.walk(function).filter_map(candidate).collect();
    candidates.sort_unstable();
    candidates.into_iter().take(MAX_VARIABLES).map(|(_, variable)| variable).collect()
}

/// How many loads and stores a variable has, unless its address is used in any other way.
fn accesses(fir: &Module, variable: ValueId) -> Option<usize> {
    let (mut count, mut aliases) = (0, vec![variable]);
    while let Some(address) = aliases.pop() {
        for user in fir.uses(address) {
            let mut positions = (0..user.operands.len()).filter(|at| user.operands[*at] == address);
            match (user.opcode, positions.next()?, positions.next(), &user.results[..]) {
                (Opcode::Load, 0, None, _) | (Opcode::Store, 1, None, _) => count += 1,
                (Opcode::Call, 1, None, _) if user.optional_text("callee") == Some(PRINT) => {}
                (_, 0, None, &[alias]) if is_alias(fir, user) => aliases.push(alias),
                _ => return None,
            }
        }
    }
    Some(count)
}

/// Whether it gives the address of its first operand, that of a complex number's part, or a box of one.
fn is_alias(fir: &Module, operation: &Operation) -> bool {
    let (types, is_box) =
        (&fir.types, |value: &ValueId| fir.representation(*value) == Representation::Box);
    match (operation.opcode, &operation.operands[..]) {
        (Opcode::CoordinateOf, &[whole, _]) => {
            matches!(types.representation(types.pointee(fir.type_of(whole))), Pair(_))
        }
        (Opcode::Convert, &[from]) => is_box(&from) && operation.results.iter().all(is_box),
        (Opcode::Declare, _) | (Opcode::Embox, [_]) => true,
        _ => false,
    }
}
