//! Moves the temporaries of a small constant size from the heap to the stack, from where they may go
//! on into registers.

use super::build::Builder;
use super::producer::Uses;
use crate::compiler::analysis::places::{is_temporary, number_bytes};
use crate::compiler::fir::{Module, Opcode, OperationId};

const MOST_BYTES: u64 = 256;

pub fn run(fir: &mut Module, function: OperationId) {
    for block in fir.blocks_in(&fir[function]) {
        let mut done = Vec::new();
        for id in std::mem::take(&mut fir[block].operations) {
            done.extend(rewrite(fir, id).unwrap_or_else(|| vec![id]));
        }
        fir[block].operations = done;
    }
}

fn rewrite(fir: &mut Module, id: OperationId) -> Option<Vec<OperationId>> {
    (is_temporary(&fir[id]) && fir[id].operands.is_empty()).then_some(())?;
    let (ty, block) = (fir[id].ty("in_type").ok()?, fir[id].result().ok()?);
    let (size, mut extents) =
        (number_bytes(&fir.types, fir.types.element(ty))?, fir.types.extents(ty).iter());
    extents.try_fold(size, |size, it| size.checked_mul((*it)?)).filter(|it| *it <= MOST_BYTES)?;
    // Whatever else is given the address might free it, or keep it.
    let uses = Uses::of(fir, block);
    let is_borrowed = |it: &OperationId| match fir[*it].opcode {
        Opcode::Call => fir[*it].optional_text("callee").is_some_and(|it| it != "realloc"),
        opcode => matches!(opcode, Opcode::ArrayCoor | Opcode::BoxDims | Opcode::IsPresent),
    };
    (!uses.frees.is_empty() && uses.others.iter().all(is_borrowed)).then_some(())?;

    let to = &mut Builder::new(fir, id);
    let slot = to.variable(ty);
    let slot = to.convert(slot, to.fir.type_of(block));
    uses.frees.into_iter().chain([id]).for_each(|it| to.fir.erase(it));
    to.fir.replace_uses(block, slot);
    Some(std::mem::take(&mut to.operations))
}
