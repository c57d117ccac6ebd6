//! With `-O`, tests at the bottom of the loops that Flang writes as branches: DO WHILE, and those with
//! EXIT or CYCLE. Each way back to the test gets a copy of it.

use std::collections::{HashMap, HashSet};

use crate::compiler::fir::{BlockId, Module, Opcode};
use crate::error::Result;

const MOST_OPERATIONS: usize = 40;

pub fn run(fir: &mut Module) -> Result<()> {
    let functions = fir.children(fir.root()).filter(|it| it.opcode == Opcode::Function);
    for region in Vec::from_iter(functions.filter_map(|it| it.regions.first().cloned())) {
        for (position, &block) in region.iter().enumerate() {
            let Some(last) = fir.operations(block).next_back() else { continue };
            if let (Opcode::Branch, [], &[test]) =
                (last.opcode, &last.operands[..], &last.successors[..])
                && test < position
                && is_test(fir, region[test])
            {
                let (branch, mut renamed) = (last.id, HashMap::new());
                let copies = fir[region[test]].operations.clone().into_iter();
                let copies = Vec::from_iter(copies.map(|id| fir.copy(id, &mut renamed)));
                fir.erase(branch);
                fir[block].operations.pop();
                fir[block].operations.extend(copies);
            }
        }
    }
    Ok(())
}

/// Whether a block is short, only computes a condition, and keeps its values to itself.
fn is_test(fir: &Module, block: BlockId) -> bool {
    let is_short =
        fir[block].arguments.is_empty() && fir[block].operations.len() <= MOST_OPERATIONS;
    let own: HashSet<_> = fir[block].operations.iter().take(MOST_OPERATIONS).collect();
    is_short
        && fir.operations(block).next_back().is_some_and(|it| it.opcode == Opcode::BranchIf)
        && fir.operations(block).all(|it| {
            let mut users = it.results.iter().flat_map(|result| fir.uses(*result));
            let is_plain = !matches!(
                it.opcode,
                Opcode::Store | Opcode::Alloca | Opcode::AllocMem | Opcode::Call
            );
            is_plain && it.regions.is_empty() && users.all(|user| own.contains(&user.id))
        })
}
