//! Refuses FIR that has anything whose meaning is not known, rather than ignore it.

use super::opcode::look_up;
use super::{Attribute, Module, Opcode, Operation};
use crate::error::{Result, error};

/// These group the operands, or permit what the lowering has no need to do.
const ON_ANY: [&str; 4] = ["operandSegmentSizes", "fastmath", "fastmathFlags", "overflowFlags"];

/// In the dictionary of an argument or a result.
const ON_ARGUMENTS: &str = "fir.asynchronous fir.bindc_name fir.char_proc fir.contiguous \
    fir.host_assoc fir.optional fir.read_only fir.target fir.volatile";

const VARIABLE_FLAGS: &str = "None allocatable asynchronous bind_c contiguous cray_pointee \
    cray_pointer host_assoc intent_in intent_inout intent_out internal_assoc optional parameter \
    pointer target value volatile";

const PROCEDURE_FLAGS: &str = "none bind_c elemental intrinsic non_recursive pure recursive simple";

impl Module {
    pub(super) fn require_supported(&self) -> Result<()> {
        // A statement is a better place to name than the recipes and values that support it.
        let is_support = |operation: &Operation| {
            operation.has("sym_name")
                || operation.name.ends_with(".yield")
                || !operation.results.is_empty()
        };
        // Nothing in a description is run, such as the code of a reduction that runs in order.
        let inside = self
            .children(self.root())
            .flat_map(|top| self.walk(top).map(|it| (it, top.opcode != Opcode::Description)));
        let faults =
            [(self.root(), true)].into_iter().chain(inside).filter_map(|(operation, is_run)| {
                let name = &operation.name;
                let (rank, message) = match extension(operation) {
                    Some(extension) => (
                        u8::from(is_support(operation)),
                        format!("{extension} not supported (`{name}`)"),
                    ),
                    None if !is_run => return None,
                    None if operation.opcode == Opcode::Unknown => {
                        (2, format!("the operation `{name}` is not supported"))
                    }
                    None => {
                        let attribute = unknown_attribute(operation)?;
                        (2, format!("`{name}` with the attribute `{attribute}` is not supported"))
                    }
                };
                Some((rank, operation, message))
            });
        match faults.min_by_key(|(rank, ..)| *rank) {
            Some((_, operation, message)) => {
                Err(self.place(operation, error!(Unsupported, "{message}")))
            }
            None => Ok(()),
        }
    }
}

fn extension(operation: &Operation) -> Option<&'static str> {
    match operation.name.split('.').next()? {
        "mif" => Some("coarrays are"),
        "omp" => Some("OpenMP is"),
        "acc" => Some("OpenACC is"),
        "cuf" | "gpu" | "nvvm" => Some("CUDA Fortran is"),
        _ => (operation.has("cuf.proc_attr") || operation.has("data_attr"))
            .then_some("CUDA Fortran is"),
    }
}

/// The first name of an attribute, or in one, that is not known.
fn unknown_attribute(operation: &Operation) -> Option<&str> {
    let lacks = |known: &str, name: &str| known.split(' ').all(|known| known != name);
    operation.attributes.iter().find_map(|(name, value)| match value {
        _ if !ON_ANY.contains(&&**name) && lacks(look_up(&operation.name).1, name) => Some(&**name),
        Attribute::Dialect { name, body } => {
            let known = match &**name {
                "#fir.var_attrs" => VARIABLE_FLAGS,
                "#fir.proc_attrs" => PROCEDURE_FLAGS,
                _ => return None,
            };
            body.split(',').map(str::trim).find(|flag| lacks(known, flag))
        }
        Attribute::List(items) => items.iter().find_map(|item| {
            let Attribute::Dictionary(names) = item else { return None };
            names.iter().map(|name| &**name).find(|name| lacks(ON_ARGUMENTS, name))
        }),
        _ => None,
    })
}
