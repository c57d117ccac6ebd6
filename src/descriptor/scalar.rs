//! Fortran numbers and logical values held in SSA values.

use cranelift_codegen::ir::Value;

use super::{View, element, temporary::contiguous_view, view::require_view};
use crate::call::pieces::{read_c_value, write_c_value};
use crate::call::{CValue, value::require_c_value};
use crate::clif::{Emitter, memory::stack, validate::require_open_block};
use crate::error::{Result, ensure};
use crate::types::ElementType;

/// A number or a logical value, with its Fortran type.
///
/// An integer or a logical value has the Cranelift integer type of its size. `REAL(10)` is an
/// `i128` that holds its bytes in memory, and the other reals have their own float types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    ty: ElementType,
    value: Value,
    imaginary: Option<Value>,
}

impl Scalar {
    /// An integer, a real number or a logical value.
    pub fn new(ty: ElementType, value: Value) -> Self {
        Self { ty, value, imaginary: None }
    }

    /// A complex number.
    pub fn complex(ty: ElementType, real: Value, imaginary: Value) -> Self {
        Self { ty, value: real, imaginary: Some(imaginary) }
    }

    /// The type.
    pub fn ty(self) -> ElementType {
        self.ty
    }

    /// The value; of a complex number, its real part.
    pub fn value(self) -> Value {
        self.value
    }

    /// The imaginary part of a complex number.
    pub fn imaginary(self) -> Option<Value> {
        self.imaginary
    }

    pub(crate) fn parts(&mut self) -> impl Iterator<Item = &mut Value> {
        std::iter::once(&mut self.value).chain(&mut self.imaginary)
    }

    pub(crate) fn from_c(ty: ElementType, value: CValue) -> Result<Self> {
        match value {
            CValue::Pair(real, imaginary) => Ok(Self::complex(ty, real, imaginary)),
            _ => value.scalar().map(|value| Self::new(ty, value)),
        }
    }
}

impl From<Scalar> for CValue {
    fn from(scalar: Scalar) -> Self {
        scalar
            .imaginary
            .map_or(Self::Scalar(scalar.value), |imaginary| Self::Pair(scalar.value, imaginary))
    }
}

impl Emitter<'_, '_> {
    /// Reads the number or logical value that a view of rank 0 describes.
    pub fn get(&mut self, view: &View) -> Result<Scalar> {
        require_scalar_view(self, view)?;
        let parts = self.target().part_types(&view.ty().c_type()?)?;
        Scalar::from_c(view.ty(), read_c_value(self, &parts, view.base))
    }

    /// Writes to the number or logical value that a view of rank 0 describes.
    pub fn set(&mut self, view: &View, value: Scalar) -> Result<()> {
        require_scalar_view(self, view)?;
        ensure!(
            view.ty() == value.ty,
            ArgumentType,
            "{} cannot be stored in {}",
            value.ty,
            view.ty()
        );
        require_scalar(self, value)?;
        write_c_value(self, value.into(), 0, view.base)
    }

    /// A view of a copy of the value, in a new stack slot.
    pub fn spill(&mut self, value: Scalar) -> Result<View> {
        require_scalar(self, value)?;
        let contents = element::contents(self, &value.ty.into());
        let place = stack(self, value.ty.size(self.target()).unwrap_or(0), 16);
        write_c_value(self, value.into(), 0, place)?;
        Ok(contiguous_view(self, place, contents, &[]))
    }
}

/// Checks that one of the user's scalars has the values that its type calls for. Emits nothing.
pub(crate) fn require_scalar(f: &Emitter, scalar: Scalar) -> Result<()> {
    require_open_block(f)?;
    f.codegen.layout().require(scalar.ty)?;
    require_c_value(f, f.target(), &scalar.ty.c_type()?, scalar.into())
        .map_err(|error| error.within(scalar.ty))
}

fn require_scalar_view(f: &Emitter, view: &View) -> Result<()> {
    require_view(f, view)?;
    ensure!(
        view.rank() == 0,
        Rank,
        "an array of rank {} stands where a scalar is needed",
        view.rank()
    );
    Ok(())
}
