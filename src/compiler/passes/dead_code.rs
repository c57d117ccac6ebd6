//! Removes operations that have no effect and whose results are not used.
//!
//! Flang declares every variable that a procedure can see. Some of those exist in no file, so the
//! program could not be linked with them.

use crate::compiler::fir::{Module, Opcode, Operation};
use crate::error::Result;

fn is_dead(fir: &Module, operation: &Operation) -> bool {
    use Opcode::*;
    let is_pure = matches!(
        operation.opcode,
        Note | Constant
            | Undefined
            | ZeroBits
            | Absent
            | Shape
            | Shift
            | ShapeShift
            | FieldIndex
            | Identity
            | Declare
            | AddressOf
            | TypeDesc
            | CoordinateOf
            | InsertValue
            | EmboxChar
            | Convert
    );
    is_pure && operation.results.iter().all(|result| !fir.is_used(*result))
}

pub fn run(fir: &mut Module) -> Result<()> {
    let mut dead: Vec<_> =
        fir.walk(fir.root()).filter(|it| is_dead(fir, it)).map(|it| it.id).collect();
    while let Some(id) = dead.pop() {
        fir.erase(id);
        let sources = fir[id].operands.iter().filter_map(|operand| fir.definition(*operand));
        dead.extend(
            sources
                .filter(|source| !source.is_erased && is_dead(fir, source))
                .map(|source| source.id),
        );
    }
    fir.sweep();
    Ok(())
}
