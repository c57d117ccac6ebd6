//! Checks that a variable is associated, allocated or present where its data is needed.
//!
//! Flang reads the address of one in many places where it may be null, so only what uses it is checked.

use std::collections::{HashMap, HashSet};

use super::bounds::assigned_box;
use super::cursor::{Cursor, Test};
use super::origin::{if_present, made_by, name, unconverted};
use crate::compiler::analysis::Representation;
use crate::compiler::fir::{Attribute, Module, Opcode, Operation, Type, ValueId};
use crate::table::Computes;

/// For each procedure of the user's that the file names, which of its dummies are optional.
pub struct Declared(HashMap<String, Vec<bool>>);

/// The values that have been checked earlier in a block.
pub type Verified = HashSet<ValueId>;

impl Declared {
    pub fn new(fir: &Module) -> Self {
        let is_optional = |dummy: &Attribute| matches!(dummy, Attribute::Dictionary(names) if names.iter().any(|it| &**it == "fir.optional"));
        let dummies = |function: &Operation| {
            let name = function.optional_text("sym_name").filter(|name| name.starts_with("_Q"))?;
            Some((
                name.into(),
                function.list("arg_attrs").unwrap_or_default().iter().map(is_optional).collect(),
            ))
        };
        Self(
            fir.children(fir.root())
                .filter(|it| it.opcode == Opcode::Function)
                .filter_map(dummies)
                .collect(),
        )
    }
}

pub fn check(at: &mut Cursor, declared: &Declared, verified: &mut Verified) {
    for used in needed(at.fir, at.operation(), declared).unwrap_or_default() {
        let Some((value, state)) = doubtful(at.fir, used) else { continue };
        let Some(name) = name(at.fir, value).filter(|_| verified.insert(value)) else { continue };
        let is_wrong = if state == ABSENT {
            let truth = at.integer(1);
            let is_present = at.value(Opcode::IsPresent, &[value], truth);
            at.not(is_present)
        } else {
            let pointer = at.ty(Type::Address);
            let address = at.value(Opcode::BoxAddr, &[value], pointer);
            let address = at.word(address);
            at.test(Test::Equal, address, 0)
        };
        at.fail_if(is_wrong, &format!("`{name}` is {state}"), &[]);
    }
}

/// The operands whose data an operation needs.
fn needed(fir: &Module, operation: &Operation, declared: &Declared) -> Option<Vec<ValueId>> {
    use Opcode::*;
    let operands = &operation.operands[..];
    let is_sliced = || operands.iter().any(|it| made_by(fir, *it, Slice).is_some());
    // SIZE converts an extent, and an array expression counts to it.
    let is_counted =
        |extent| fir.uses(extent).any(|it| matches!(it.opcode, Convert | DoLoop | AllocMem));
    Some(match operation.opcode {
        Load | ArrayCoor | CoordinateOf | FreeMem => operands.get(..1)?.into(),
        Embox | Rebox if is_sliced() => operands.get(..1)?.into(),
        BoxDims if is_counted(*operation.results.get(1)?) => operands.get(..1)?.into(),
        Dispatch if operation.has("pass_arg_pos") => operands.get(..1)?.into(),
        Store => operands.get(1..2)?.into(),
        Copy | MemMove => operands.get(..2)?.into(),
        Call => match operation.optional_text("callee") {
            Some(callee) if let Some(optional) = declared.0.get(callee) => {
                // Flang does not mark a dummy procedure as optional.
                let is_required = |at: &usize| {
                    optional.get(*at) != Some(&true)
                        && !matches!(
                            fir.kind_of(operands[*at]),
                            Type::ProcedureBox | Type::Tuple(_)
                        )
                };
                (0..operands.len()).filter(is_required).map(|at| operands[at]).collect()
            }
            Some("_FortranAAssign") => {
                assigned_box(fir, operation).iter().chain(operands.get(1)).copied().collect()
            }
            // Only the type of its MOLD matters.
            Some(callee) if callee.starts_with("_FortranATransfer") => operands.get(1..2)?.into(),
            Some(callee) if reads_its_operands(callee) => operands.into(),
            Some(_) => return None,
            None => operands.get(..1)?.into(),
        },
        _ => return None,
    })
}

/// Whether an entry of the runtime needs the data of each operand. An optional one comes by way of a choice.
fn reads_its_operands(entry: &str) -> bool {
    let starts = [
        "ioOutput",
        "ioInput",
        "CharacterCompare",
        "Trim",
        "Size",
        "Matmul",
        "Transpose",
        "Adjust",
    ];
    Computes::of(entry).is_some_and(|_| !entry.contains("Dim"))
        || entry
            .strip_prefix("_FortranA")
            .is_some_and(|name| starts.iter().any(|it| name.starts_with(it)))
}

const ABSENT: &str = "an optional argument that is not present";

/// The box or the dummy that a value comes from, if that may have no data; and what it is then.
fn doubtful(fir: &Module, used: ValueId) -> Option<(ValueId, &'static str)> {
    use Opcode::*;
    let passes_on = |it: &Operation| match it.opcode {
        // The address of a variable that is converted to a number is not used.
        Convert | Identity => {
            it.results.iter().all(|to| !matches!(fir.kind_of(*to), Type::Integer { .. }))
        }
        BoxAddr | EmboxChar | UnboxChar => true,
        Embox | Rebox => {
            it.results.iter().all(|to| holder(fir, *to).is_none()) && !it.has("optional")
        }
        _ => false,
    };
    let value = fir.trace(used, passes_on);
    let source = fir.definition(value)?;
    match source.opcode {
        Load if *fir.kind_of(value) == Type::ProcedureBox => {
            Some((value, "a procedure pointer that is not associated"))
        }
        // A pointer's own box is passed for a pointer dummy by its address, so this is for its target.
        Load => Some((value, holder(fir, value)?)),
        Declare if source.has_flag("fortran_attrs", "optional") => Some((value, ABSENT)),
        If if if_present(fir, value).is_some_and(|it| is_dummy(fir, it)) => Some((value, ABSENT)),
        _ => None,
    }
}

fn is_dummy(fir: &Module, value: ValueId) -> bool {
    made_by(fir, unconverted(fir, value), Opcode::Declare).is_some()
}

/// What the box of a pointer or an allocatable is when it has no data.
fn holder(fir: &Module, boxed: ValueId) -> Option<&'static str> {
    let (Type::Box { inner, .. }, Representation::Box) =
        (fir.kind_of(boxed), fir.representation(boxed))
    else {
        return None;
    };
    match fir.types[*inner] {
        Type::Pointer(_) => Some("a pointer that is not associated"),
        Type::Heap(_) => Some("not allocated"),
        _ => None,
    }
}
