//! Fortran numbers and logical values held in SSA values.

use cranelift_codegen::ir::Value;

use super::View;
use crate::call::CValue;
use crate::clif::Emitter;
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
        self.require_scalar_view(view)?;
        let parts = self.target().part_types(&view.ty().c_type()?)?;
        Scalar::from_c(view.ty(), self.read_c_value(&parts, view.base))
    }

    /// Writes to the number or logical value that a view of rank 0 describes.
    pub fn set(&mut self, view: &View, value: Scalar) -> Result<()> {
        self.require_scalar_view(view)?;
        ensure!(
            view.ty() == value.ty,
            ArgumentType,
            "{} cannot be stored in {}",
            value.ty,
            view.ty()
        );
        self.require_scalar(value)?;
        self.write_c_value(value.into(), 0, view.base)
    }

    /// A view of a copy of the value, in a new stack slot.
    pub fn spill(&mut self, value: Scalar) -> Result<View> {
        self.require_scalar(value)?;
        let contents = self.contents(&value.ty.into());
        let place = self.stack(value.ty.size(self.target()).unwrap_or(0), 16);
        self.write_c_value(value.into(), 0, place)?;
        Ok(self.contiguous_view(place, contents, &[]))
    }

    /// Checks that one of the user's scalars has the values that its type calls for. Emits nothing.
    pub(crate) fn require_scalar(&self, scalar: Scalar) -> Result<()> {
        self.require_open_block()?;
        self.codegen.layout().require(scalar.ty)?;
        self.require_c_value(self.target(), &scalar.ty.c_type()?, scalar.into())
            .map_err(|error| error.within(scalar.ty))
    }

    fn require_scalar_view(&self, view: &View) -> Result<()> {
        self.require_view(view)?;
        ensure!(
            view.rank() == 0,
            Rank,
            "an array of rank {} stands where a scalar is needed",
            view.rank()
        );
        Ok(())
    }
}
