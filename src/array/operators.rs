//! The ways to write an [`Expression`].

use std::ops;

use super::elemental::Elemental::{Basic, Conjugate, Merge};
use super::expression::Expression;
use crate::descriptor::Temporary;
use crate::kernel::ir::Operation;
use crate::types::ElementType;

impl Expression {
    /// `ABS` of an integer or a real.
    #[must_use]
    pub fn abs(&self) -> Self {
        Self::apply(Basic(Operation::Abs), &[self])
    }

    /// `SQRT` of a real.
    #[must_use]
    pub fn sqrt(&self) -> Self {
        Self::apply(Basic(Operation::Sqrt), &[self])
    }

    /// `CONJG`. Any other number stays as it is.
    #[must_use]
    pub fn conjugate(&self) -> Self {
        match self.ty().real_part() {
            None if Conjugate.takes(self.ty().category()) => self.clone(),
            _ => Self::apply(Conjugate, &[self]),
        }
    }

    /// `MAX`. As in Flang 22, it is `other` if either is NaN, and of two zeros.
    #[must_use]
    pub fn max(&self, other: impl Into<Self>) -> Self {
        Self::apply(Basic(Operation::Max), &[&other.into(), self])
    }

    /// `MIN`. As in Flang 22, it is `other` if either is NaN, and of two zeros.
    #[must_use]
    pub fn min(&self, other: impl Into<Self>) -> Self {
        Self::apply(Basic(Operation::Min), &[&other.into(), self])
    }

    /// `==`, or `.EQV.`.
    #[must_use]
    pub fn equal(&self, other: impl Into<Self>) -> Self {
        Self::apply(Basic(Operation::Equal), &[self, &other.into()])
    }

    /// `/=`, or `.NEQV.`.
    #[must_use]
    pub fn not_equal(&self, other: impl Into<Self>) -> Self {
        !self.equal(other)
    }

    /// `<`.
    #[must_use]
    pub fn less(&self, other: impl Into<Self>) -> Self {
        Self::apply(Basic(Operation::Less), &[self, &other.into()])
    }

    /// `<=`.
    #[must_use]
    pub fn less_or_equal(&self, other: impl Into<Self>) -> Self {
        Self::apply(Basic(Operation::LessOrEqual), &[self, &other.into()])
    }

    /// `>`.
    #[must_use]
    pub fn greater(&self, other: impl Into<Self>) -> Self {
        other.into().less(self)
    }

    /// `>=`.
    #[must_use]
    pub fn greater_or_equal(&self, other: impl Into<Self>) -> Self {
        other.into().less_or_equal(self)
    }

    /// `MERGE(self, otherwise, mask)`.
    #[must_use]
    pub fn merge(&self, otherwise: impl Into<Self>, mask: impl Into<Self>) -> Self {
        Self::apply(Merge, &[self, &otherwise.into(), &mask.into()])
    }
}

macro_rules! operators {
    ($left:ty) => {
        operators!($left, binary: Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide,
            BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
        operators!($left, unary: Neg neg Negate, Not not Not);
    };
    ($left:ty, binary: $($name:ident $method:ident $operation:ident),*) => {$(
        impl<T: Into<Expression>> ops::$name<T> for $left {
            type Output = Expression;

            fn $method(self, other: T) -> Expression {
                Expression::apply(Basic(Operation::$operation), &[&self, &other.into()])
            }
        }
    )*};
    ($left:ty, unary: $($name:ident $method:ident $operation:ident),*) => {$(
        impl ops::$name for $left {
            type Output = Expression;

            fn $method(self) -> Expression {
                Expression::apply(Basic(Operation::$operation), &[&self])
            }
        }
    )*};
}

operators!(Expression);
operators!(&Expression);

macro_rules! constants {
    ($($rust:ty: $make:ident $fortran:ident),*) => {$(
        impl From<$rust> for Expression {
            fn from(number: $rust) -> Self {
                Self::$make(ElementType::$fortran, number.into())
            }
        }
    )*};
}

constants!(bool: whole LOGICAL4, i32: whole INTEGER4, i64: whole INTEGER8);
constants!(f32: real REAL4, f64: real REAL8);

impl From<&Expression> for Expression {
    fn from(expression: &Expression) -> Self {
        expression.clone()
    }
}

impl From<&Temporary> for Expression {
    fn from(temporary: &Temporary) -> Self {
        Self::from(&**temporary)
    }
}
