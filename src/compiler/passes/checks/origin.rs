//! What the programmer calls the object that a value of FIR stands for.

use crate::compiler::fir::{Module, Opcode, Operation, ValueId};

/// A message has 400 bytes, and may name two objects.
const MAX_LETTERS: usize = 130;

/// The operation that gives a value, if it has this opcode.
pub fn made_by(fir: &Module, value: ValueId, opcode: Opcode) -> Option<&Operation> {
    fir.definition(value).filter(|operation| operation.opcode == opcode)
}

/// What a value was before any conversions.
pub fn unconverted(fir: &Module, value: ValueId) -> ValueId {
    fir.trace(value, |it| matches!(it.opcode, Opcode::Convert | Opcode::Identity))
}

/// The optional dummy that Flang has given a new box if it is present, and none otherwise.
pub fn if_present(fir: &Module, value: ValueId) -> Option<ValueId> {
    let choice = made_by(fir, value, Opcode::If)?;
    let test = made_by(fir, choice.first().ok()?, Opcode::IsPresent)?;
    let is_absent = |it: &Operation| it.opcode == Opcode::Absent;
    choice
        .regions
        .get(1)?
        .iter()
        .any(|block| fir.operations(*block).any(is_absent))
        .then_some(())?;
    test.first().ok()
}

/// The name of a variable of the user's, from one such as `_QMmFsEx`.
pub fn variable_name(unique: &str) -> Option<&str> {
    let (_, name) =
        unique.strip_prefix("_Q").filter(|it| !it.starts_with('Q'))?.rsplit_once('E')?;
    let is_letter = |it: char| it.is_ascii_alphanumeric() || it == '_' || it == '$';
    Some(name.trim_start_matches('C')).filter(|name| name.chars().all(is_letter))
}

/// A designator without its subscripts, such as `grid%cells`. Temporaries have none.
pub fn name(fir: &Module, mut value: ValueId) -> Option<String> {
    use Opcode::*;
    let mut parts = String::new();
    // In faulty FIR a value can come from itself.
    for _ in 0..256 {
        let source = fir.definition(value)?;
        value = match source.opcode {
            Declare => {
                let whole =
                    format!("{}{parts}", variable_name(source.optional_text("uniq_name")?)?);
                return Some(match whole.len().checked_sub(MAX_LETTERS) {
                    Some(excess) => format!("...{}", whole.get(excess..)?),
                    None => whole,
                });
            }
            If => if_present(fir, value)?,
            CoordinateOf => {
                let record = fir.types.object_element(fir.type_of(source.first().ok()?));
                let field = source.integers("field_indices").ok().and_then(|it| it.first());
                let field =
                    field.and_then(|at| fir.types.field_name(record, usize::try_from(*at).ok()?));
                parts.insert_str(0, &field.map(|field| format!("%{field}")).unwrap_or_default());
                source.first().ok()?
            }
            Convert | Identity | Load | BoxAddr | Embox | Rebox | ArrayCoor | EmboxChar
            | UnboxChar => source.first().ok()?,
            _ => return None,
        };
    }
    None
}

/// The same in quotation marks, or else words for an expression.
pub fn quoted(fir: &Module, value: ValueId) -> String {
    name(fir, value).map_or("an expression".into(), |name| format!("`{name}`"))
}
