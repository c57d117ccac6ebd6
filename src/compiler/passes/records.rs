//! Makes the assignment of a whole record read its right side first (F2018 10.2.1.3).
//!
//! Flang 21 and 22 copy one component after another, which is wrong if EQUIVALENCE or pointers make
//! the two sides overlap.

use crate::compiler::fir::{
    IntegerOperator, MAX_DEPTH, Module, Opcode, Operation, OperationId, Type, TypeId, ValueId,
    with_stack,
};
use crate::error::Result;

pub fn run(fir: &mut Module) -> Result<()> {
    for block in fir.blocks_in(fir.root()) {
        let (all, mut rewritten) = (std::mem::take(&mut fir[block].operations), Vec::new());
        let mut rest = &all[..];
        while let Some(first) = rest.first() {
            let Some((sides, count)) = assignment(fir, rest) else {
                rewritten.push(*first);
                rest = &rest[1..];
                continue;
            };
            let (copies, reads): (Vec<OperationId>, Vec<OperationId>) =
                rest[..count].iter().partition(|id| writes(&fir[**id]));
            rewritten.extend(reads);
            if copies.iter().all(|id| fir[*id].opcode == Opcode::Store) {
                rewritten.extend(copies);
            } else {
                rewritten.push(fir.create(*first, Opcode::Copy, [&sides, &[]], vec![], vec![]));
                copies.into_iter().for_each(|id| fir.erase(id));
            }
            rest = &rest[count..];
        }
        fir[block].operations = rewritten;
    }
    Ok(())
}

/// What copies a scalar, an array or a string.
fn writes(operation: &Operation) -> bool {
    matches!(operation.opcode, Opcode::Store | Opcode::DoLoop | Opcode::MemMove)
}

/// What computes the operands of those.
fn prepares(operation: &Operation) -> bool {
    matches!(
        operation.opcode,
        Opcode::Load
            | Opcode::Convert
            | Opcode::Constant
            | Opcode::Integer(IntegerOperator::Multiply)
    )
}

/// The source and the target of the assignment that the operations begin with, and how many it takes.
fn assignment(fir: &Module, operations: &[OperationId]) -> Option<([ValueId; 2], usize)> {
    let records = sides(fir, operations)?;
    let ty = fir.types.pointee(fir.type_of(records[0]));
    let count = operations.len() - after_components(fir, operations, records, ty, MAX_DEPTH)?.len();
    // A program may assign each component itself, in statements that do take effect in turn.
    let mut copies = operations[..count].iter().map(|id| &fir[*id]).filter(|it| writes(it));
    (count > 0 && copies.all(|copy| copy.is_located_with(&fir[operations[1]])))
        .then_some((records, count))
}

/// The source and the target, if the operations begin by addressing one component of two records.
fn sides(fir: &Module, operations: &[OperationId]) -> Option<[ValueId; 2]> {
    use Opcode::{CoordinateOf, FieldIndex};
    let found = operations.first_chunk::<4>()?.map(|id| &fir[id]);
    match (found.map(|it| it.opcode), &found[1].operands[..], &found[3].operands[..]) {
        ([FieldIndex, CoordinateOf, FieldIndex, CoordinateOf], &[from], &[to]) => Some([from, to]),
        _ => None,
    }
}

/// What follows the copies of every component of a record, if the operations begin with those.
fn after_components<'o>(
    fir: &Module,
    mut operations: &'o [OperationId],
    records: [ValueId; 2],
    ty: TypeId,
    depth: u32,
) -> Option<&'o [OperationId]> {
    (fir.types.pointee(fir.type_of(records[1])) == ty).then_some(())?;
    for (position, component) in fir.types.fields(ty).iter().enumerate() {
        let field = |at: usize| {
            fir.types.field_position(ty, fir[operations[at]].optional_text("field_id")?)
        };
        (sides(fir, operations)? == records && [field(0), field(2)] == [Some(position); 2])
            .then_some(())?;
        let parts = [*fir[operations[1]].results.first()?, *fir[operations[3]].results.first()?];
        operations = &operations[4..];
        operations = if let Type::Record(_) = fir.types[*component] {
            with_stack(|| {
                after_components(fir, operations, parts, *component, depth.checked_sub(1)?)
            })?
        } else {
            let start = operations.iter().position(|id| !prepares(&fir[*id]))?;
            let (used, rest) = operations.split_at(start + 1);
            let reads = |part| {
                used.iter().flat_map(|id| fir.walk(&fir[*id])).any(|it| it.operands.contains(part))
            };
            (writes(&fir[used[start]]) && parts.iter().all(reads)).then_some(rest)?
        };
    }
    Some(operations)
}
