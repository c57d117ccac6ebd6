//! The dummy arguments of a procedure that is being defined.

use cranelift_codegen::ir::Value;

use super::{Interface, effective::Effective, gfortran::Foreign, lowering::Lowered};
use crate::call::CValue;
use crate::clif::Index;
use crate::descriptor::{Actual, Descriptor, Scalar, View};
use crate::error::{Error, Result, error};

/// The dummy arguments and the result variable of a procedure, from
/// [`Emitter::enter_procedure`](crate::Emitter::enter_procedure).
///
/// They take the same form whoever calls. Lower bounds are 1, except in pointers and allocatables.
#[derive(Clone, Debug)]
pub struct Activation {
    pub(super) interface: Interface,
    pub(super) lowered: Lowered,
    /// One for each dummy argument, and then one for the result.
    pub(super) effective: Vec<Effective>,
    /// One for each dummy argument.
    pub(super) values: Vec<Option<Scalar>>,
    pub(super) exports: Vec<Export>,
}

/// A pointer or an allocatable that goes back to gfortran on return.
#[derive(Clone, Copy, Debug)]
pub(super) struct Export {
    pub from: Descriptor,
    pub format: Foreign,
    /// Null if the argument is absent.
    pub to: Value,
    /// The address of a deferred length.
    pub length: Option<Value>,
    /// Whether it is a result, of which nothing came in.
    pub is_new: bool,
}

impl Activation {
    /// The value on entry of a number or a logical that is `VALUE` or `INTENT(IN)`, and not `OPTIONAL`.
    pub fn scalar(&self, name: &str) -> Result<Scalar> {
        self.values[self.position(name)?].ok_or_else(|| {
            let interface = &self.interface.name;
            error!(ArgumentType, "{interface}: {name} is not a scalar that is VALUE or INTENT(IN)")
        })
    }

    /// Any data object that does not need [`descriptor`](Self::descriptor).
    pub fn view(&self, name: &str) -> Result<&View> {
        self.view_at(self.position(name)?, name)
    }

    /// A pointer, an allocatable, an assumed-rank array, or any `OPTIONAL` data object. The
    /// descriptor's address is null if the argument is absent.
    pub fn descriptor(&self, name: &str) -> Result<Descriptor> {
        self.descriptor_at(self.position(name)?, name)
    }

    /// The address of a dummy procedure's code, or of a procedure pointer; null if it is absent.
    pub fn procedure(&self, name: &str) -> Result<Value> {
        match self.effective[self.position(name)?] {
            Effective::Procedure(address, _) => Ok(address),
            ref other => Err(self.misread(name, Some(other))),
        }
    }

    /// Any dummy argument, to pass on in another call. It is absent there if it is absent here.
    pub fn actual(&self, name: &str) -> Result<Actual<'_>> {
        Ok(match &self.effective[self.position(name)?] {
            Effective::Absent => Actual::Absent,
            Effective::Scalar(scalar) => (*scalar).into(),
            Effective::View(view) => view.into(),
            Effective::Descriptor(descriptor) => (*descriptor).into(),
            Effective::Procedure(code, Index::Value(length)) => CValue::Pair(*code, *length).into(),
            Effective::Procedure(code, _) => (*code).into(),
        })
    }

    /// The variable for a character, array or derived result.
    pub fn result_view(&self) -> Result<&View> {
        self.view_at(self.values.len(), "the result")
    }

    /// The variable for a pointer or allocatable result. It starts disassociated or unallocated.
    pub fn result_descriptor(&self) -> Result<Descriptor> {
        self.descriptor_at(self.values.len(), "the result")
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.lowered.names.get(&name.to_ascii_lowercase()).copied().ok_or_else(|| {
            error!(ArgumentValue, "{} has no dummy argument {name}", self.interface.name)
        })
    }

    fn view_at(&self, position: usize, name: &str) -> Result<&View> {
        match self.effective.get(position) {
            Some(Effective::View(view)) => Ok(view),
            other => Err(self.misread(name, other)),
        }
    }

    fn descriptor_at(&self, position: usize, name: &str) -> Result<Descriptor> {
        match self.effective.get(position) {
            Some(Effective::Descriptor(descriptor)) => Ok(*descriptor),
            other => Err(self.misread(name, other)),
        }
    }

    fn misread(&self, name: &str, effective: Option<&Effective>) -> Error {
        let form = match effective {
            Some(Effective::View(_)) => "is a view",
            Some(Effective::Descriptor(_)) => "is a descriptor",
            Some(Effective::Procedure(..)) => "is a procedure",
            _ => "has no variable: it is the value given to `leave_procedure`, if any",
        };
        error!(ArgumentType, "{}: {name} {form}", self.interface.name)
    }
}
