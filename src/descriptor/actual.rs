//! Actual arguments of runtime entries and Fortran procedures.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};

use super::{Descriptor, Packed, Scalar, Temporary, View};
use crate::call::CValue;
use crate::clif::Index;

/// An actual argument. The callee's description decides how it is passed, so `.into()` is enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Actual<'a> {
    /// An absent optional argument, or one left to its default.
    Absent,
    /// An integer constant, of any kind that can hold it.
    Constant(i64),
    /// `.TRUE.` or `.FALSE.`, of any kind.
    Logical(bool),
    /// A `REAL(4)` constant, from an `f32`.
    Real4(Ieee32),
    /// A `REAL(8)` constant, from an `f64`.
    Real8(Ieee64),
    /// A value of exactly the parameter's C type.
    C(CValue),
    /// A number or logical value.
    Scalar(Scalar),
    /// A data object.
    View(&'a View),
    /// A descriptor in memory: a pointer, an allocatable or an assumed-rank array.
    Descriptor(Descriptor),
    /// A character constant.
    Text(&'a str),
}

macro_rules! conversions {
    ($($name:ident: $ty:ty => $actual:expr,)*) => {$(
        impl<'a> From<$ty> for Actual<'a> {
            fn from($name: $ty) -> Self {
                $actual
            }
        }
    )*};
}

conversions! {
    number: i32 => Self::Constant(number.into()),
    number: i64 => Self::Constant(number),
    number: usize => Index::from(number).into(),
    truth: bool => Self::Logical(truth),
    number: f32 => Self::Real4(number.into()),
    number: f64 => Self::Real8(number.into()),
    value: Value => Self::C(value.into()),
    value: CValue => Self::C(value),
    scalar: Scalar => Self::Scalar(scalar),
    view: &'a View => Self::View(view),
    temporary: &'a Temporary => Self::View(temporary),
    packed: &'a Packed => Self::View(packed),
    descriptor: Descriptor => Self::Descriptor(descriptor),
    descriptor: &Descriptor => Self::Descriptor(*descriptor),
    text: &'a str => Self::Text(text),
    index: Index => match index {
        Index::Constant(number) => Self::Constant(number),
        Index::Value(value) => value.into(),
    },
}

/// `None` is an absent argument.
impl<'a, T: Into<Actual<'a>>> From<Option<T>> for Actual<'a> {
    fn from(optional: Option<T>) -> Self {
        optional.map_or(Self::Absent, Into::into)
    }
}
