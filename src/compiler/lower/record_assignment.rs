//! Assignment of a whole record.
//!
//! Flang 21 and 22 copy one component after another, which is wrong if EQUIVALENCE or pointers make
//! the two sides overlap: the right side must be read first (F2018 10.2.1.3).

use super::fault::Result;
use super::function::Lowering;
use crate::compiler::fir::{MAX_DEPTH, Operation, Type, TypeId, ValueId};

/// What copies a scalar, an array or a string.
fn writes(operation: &Operation<'_>) -> bool {
    matches!(operation.name, "fir.store" | "fir.do_loop" | "llvm.intr.memmove")
}

/// What computes the operands of those.
fn prepares(operation: &Operation<'_>) -> bool {
    matches!(operation.name, "fir.load" | "fir.convert" | "arith.constant" | "arith.muli")
}

/// The source and the target, if the operations begin by addressing one component of two records.
fn sides(operations: &[Operation<'_>]) -> Option<[ValueId; 2]> {
    let [first, from, second, to, ..] = operations else { return None };
    let expected = ["fir.field_index", "fir.coordinate_of", "fir.field_index", "fir.coordinate_of"];
    ([first, from, second, to].map(|operation| operation.name) == expected).then_some(())?;
    Some([from.exactly::<1>().ok()?[0], to.exactly::<1>().ok()?[0]])
}

impl<'u> Lowering<'_, '_, 'u> {
    /// Lowers the assignment that the operations begin with, if any, and gives how many it takes.
    pub fn record_assignment(&mut self, operations: &'u [Operation<'u>]) -> Result<Option<usize>> {
        let Some([from, to]) = sides(operations) else { return Ok(None) };
        let ty = self.types.pointee(self.type_of(from));
        let Some(rest) = self.after_components(operations, [from, to], ty, MAX_DEPTH) else {
            return Ok(None);
        };
        let all = &operations[..operations.len() - rest.len()];
        // A program may assign each component itself, in statements that do take effect in turn.
        if all.is_empty()
            || !all.iter().filter(|it| writes(it)).all(|it| it.is_located_with(&all[1]))
        {
            return Ok(None);
        }
        let (copies, others): (Vec<_>, Vec<_>) = all.iter().partition(|it| writes(it));
        others.into_iter().try_for_each(|operation| self.operation(operation))?;
        if copies.iter().all(|operation| operation.name == "fir.store") {
            copies.into_iter().try_for_each(|operation| self.operation(operation))?;
        } else {
            let copied = self.copy_record(to, from, ty);
            self.conclude(&all[0], copied)?;
        }
        Ok(Some(all.len()))
    }

    fn copy_record(&mut self, to: ValueId, from: ValueId, ty: TypeId) -> Result<()> {
        let (to, from) = (self.place(to)?, self.place(from)?);
        self.copy(to, from, self.source.size(ty)?)
    }

    /// What follows the copies of every component of a record, if the operations begin with those.
    fn after_components(
        &self,
        mut operations: &'u [Operation<'u>],
        records: [ValueId; 2],
        ty: TypeId,
        depth: u32,
    ) -> Option<&'u [Operation<'u>]> {
        (self.types.pointee(self.type_of(records[1])) == ty).then_some(())?;
        for (position, component) in self.types.fields(ty).iter().enumerate() {
            let names_it = |field: &Operation<'_>| {
                field
                    .text("field_id")
                    .is_ok_and(|name| self.types.field_position(ty, name) == Some(position))
            };
            (sides(operations)? == records && names_it(&operations[0]) && names_it(&operations[2]))
                .then_some(())?;
            let parts = [operations[1].result().ok()?, operations[3].result().ok()?];
            operations = &operations[4..];
            operations = if let Type::Record(_) = self.types[*component] {
                self.after_components(operations, parts, *component, depth.checked_sub(1)?)?
            } else {
                let start = operations.iter().position(|operation| !prepares(operation))?;
                let (used, rest) = operations.split_at(start + 1);
                (writes(&used[start])
                    && parts.iter().all(|part| used.iter().any(|it| reads(it, *part))))
                .then_some(rest)?
            };
        }
        Some(operations)
    }
}

/// Whether an operation, or one inside it, has this operand.
fn reads(operation: &Operation<'_>, value: ValueId) -> bool {
    operation.operands.contains(&value) || operation.children().any(|inner| reads(inner, value))
}
