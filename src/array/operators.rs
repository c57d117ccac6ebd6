//! The operators of an [`Expression`], and what converts to one.

use std::ops;

use cranelift_codegen::ir::Value;

use super::expression::{Expression, Term};
use crate::clif::Index;
use crate::descriptor::{Scalar, Temporary, View};
use crate::kernel::ir::Operation;
use crate::types::ElementType;

impl Expression {
    /// `MAX`. As in Flang 22, it is `other` if either is NaN, and of two zeros.
    #[must_use]
    pub fn max(&self, other: impl Into<Self>) -> Self {
        Self::apply(Operation::Max, &[&other.into(), self])
    }

    /// `MIN`. As in Flang 22, it is `other` if either is NaN, and of two zeros.
    #[must_use]
    pub fn min(&self, other: impl Into<Self>) -> Self {
        Self::apply(Operation::Min, &[&other.into(), self])
    }

    /// `==`, or `.EQV.`.
    #[must_use]
    pub fn equal(&self, other: impl Into<Self>) -> Self {
        Self::apply(Operation::Equal, &[self, &other.into()])
    }

    /// `/=`, or `.NEQV.`.
    #[must_use]
    pub fn not_equal(&self, other: impl Into<Self>) -> Self {
        !self.equal(other)
    }

    /// `<`.
    #[must_use]
    pub fn less(&self, other: impl Into<Self>) -> Self {
        Self::apply(Operation::Less, &[self, &other.into()])
    }

    /// `<=`.
    #[must_use]
    pub fn less_or_equal(&self, other: impl Into<Self>) -> Self {
        Self::apply(Operation::LessOrEqual, &[self, &other.into()])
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
                Expression::apply(Operation::$operation, &[&self, &other.into()])
            }
        }
    )*};
    ($left:ty, unary: $($name:ident $method:ident $operation:ident),*) => {$(
        impl ops::$name for $left {
            type Output = Expression;

            fn $method(self) -> Expression {
                Expression::apply(Operation::$operation, &[&self])
            }
        }
    )*};
}

operators!(Expression);
operators!(&Expression);

/// With a second type of real or of integer, Rust could not tell the type of `(1.0 - x).exp()`.
macro_rules! numbers_on_the_left {
    ($($name:ident $method:ident),*) => {$(
        numbers_on_the_left!($name $method: f64 Expression, f64 &Expression, i32 Expression, i32 &Expression);
    )*};
    ($name:ident $method:ident: $($left:ident $right:ty),*) => {$(
        impl ops::$name<$right> for $left {
            type Output = Expression;

            fn $method(self, other: $right) -> Expression {
                Expression::from(self).$method(other)
            }
        }
    )*};
}

numbers_on_the_left!(Add add, Sub sub, Mul mul, Div div);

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

impl From<&View> for Expression {
    fn from(view: &View) -> Self {
        Self::leaf(view.ty(), Term::View(Box::new(view.clone())))
    }
}

impl From<Scalar> for Expression {
    fn from(scalar: Scalar) -> Self {
        Self::leaf(scalar.ty(), Term::Scalar(scalar))
    }
}

impl From<Index> for Expression {
    fn from(index: Index) -> Self {
        index
            .constant()
            .map_or_else(|| Self::leaf(ElementType::INTEGER8, Term::Index(index)), Self::from)
    }
}

/// An integer, as for an [`Index`].
impl From<Value> for Expression {
    fn from(value: Value) -> Self {
        Index::from(value).into()
    }
}
