//! Finds the local variables that can live in registers: those whose address is never taken, unless
//! to print them.

use std::collections::{HashMap, HashSet};

use super::Source;
use super::layout::Form;
use crate::compiler::fir::{Operation, ValueId};

/// Cranelift's SSA construction takes memory for each pair of a variable and a block.
const MAX_VARIABLES: usize = 128;

/// The runtime's output of any item that it has no entry by value for.
const PRINT: &str = "_FortranAioOutputDescriptor";

/// Calls after which arithmetic has other results or effects. Memory keeps it in its place.
fn touches_floating_point_state(operation: &Operation<'_>) -> bool {
    let names =
        ["llvm.set.rounding", "feset", "fetest", "feclear", "feenable", "_FortranASetUnderflow"];
    operation.text("callee").is_ok_and(|callee| names.iter().any(|name| callee.starts_with(name)))
}

pub fn register_variables(source: &Source<'_>, function: &Operation<'_>) -> HashSet<ValueId> {
    let (mut variable_of, mut uses) = (HashMap::new(), HashMap::<_, usize>::new());
    let is_box = |value: &ValueId| source.form(source.unit.type_of(*value)) == Form::Box;
    // It gives the address of its first operand, that of a complex number's part, or a box of one.
    let is_alias = |operation: &Operation<'_>| match (operation.name, operation.operands.as_slice())
    {
        ("fir.coordinate_of", &[whole, _]) => {
            matches!(
                source.form(source.unit.types.pointee(source.unit.type_of(whole))),
                Form::Pair(_)
            )
        }
        ("fir.convert", &[from]) => [from].iter().chain(&operation.results).all(is_box),
        (name, operands) => name == "fir.declare" || (name == "fir.embox" && operands.len() == 1),
    };
    let mut is_pinned = function.is_lengthy();
    function.walk(&mut |operation| match (
        operation.name,
        operation.operands.as_slice(),
        operation.results.as_slice(),
    ) {
        ("fir.alloca", [], &[address]) => {
            let form = operation.ty("in_type").map(|ty| source.form(ty));
            if let Ok(Form::Scalar(_) | Form::Pair(_)) = form {
                variable_of.insert(address, address);
            }
        }
        (_, [address, ..], &[declared]) if is_alias(operation) => {
            if let Some(&variable) = variable_of.get(address) {
                variable_of.insert(declared, variable);
            }
        }
        _ => is_pinned |= touches_floating_point_state(operation),
    });
    if is_pinned {
        return HashSet::new();
    }

    let mut escaped = HashSet::new();
    function.walk(&mut |operation| {
        for (position, operand) in operation.operands.iter().enumerate() {
            let Some(&variable) = variable_of.get(operand) else { continue };
            match (operation.name, position) {
                ("fir.load", 0) | ("fir.store", 1) => *uses.entry(variable).or_default() += 1,
                ("fir.call", 1) if operation.text("callee").is_ok_and(|name| name == PRINT) => {}
                (_, 0)
                    if is_alias(operation)
                        && operation.results.iter().all(|r| variable_of.contains_key(r)) => {}
                _ => _ = escaped.insert(variable),
            }
        }
    });
    let mut candidates: Vec<_> =
        uses.into_iter().filter(|(variable, _)| !escaped.contains(variable)).collect();
    candidates.sort_by_key(|(variable, uses)| (std::cmp::Reverse(*uses), variable.index()));
    candidates.into_iter().take(MAX_VARIABLES).map(|(variable, _)| variable).collect()
}
