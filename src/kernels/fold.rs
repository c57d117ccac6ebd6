//! The reductions that combine elements, each described once.

use super::expression::{Expression, Operation};
use super::lanes::{is_floating, is_logical};
use super::nest::Nest;
use crate::clif::walk::Axis;
use crate::error::{Result, ensure};
use crate::table::Computes;
use crate::types::{Category, ElementType};

/// A way to reduce an [`Expression`], named after Fortran's intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fold {
    /// `SUM` of numbers.
    Sum,
    /// `PRODUCT` of numbers.
    Product,
    /// `MAXVAL` of integers or reals. NaN is skipped, unless all are NaN.
    Maxval,
    /// `MINVAL`, likewise.
    Minval,
    /// `NORM2` of reals.
    Norm2,
    /// `COUNT` of logical values.
    Count,
    /// `ALL` of logical values.
    All,
    /// `ANY` of logical values.
    Any,
    /// `PARITY` of logical values.
    Parity,
    /// `IALL` of integers.
    Iall,
    /// `IANY` of integers.
    Iany,
    /// `IPARITY` of integers.
    Iparity,
}

/// What a loop needs to know of a fold.
pub(super) struct Description {
    pub combine: Operation,
    pub identity: Expression,
    /// What one element contributes: the identity, if the mask leaves it out.
    pub term: Expression,
}

impl Description {
    /// Whether it is a floating sum that is too long for straight code.
    pub fn is_long_sum(&self, axes: &[Axis]) -> bool {
        let is_open = axes.iter().any(|axis| axis.extent.constant().is_none());
        is_open && self.combine == Operation::Add && is_floating(self.identity.ty())
    }

    pub fn step(&self, so_far: &Expression) -> Expression {
        Expression::apply(self.combine, &[so_far, &self.term])
    }
}

impl Fold {
    pub(super) fn intrinsic(self) -> Computes {
        match self {
            Self::Sum => Computes::Sum,
            Self::Product => Computes::Product,
            Self::Maxval => Computes::Maxval,
            Self::Minval => Computes::Minval,
            Self::Norm2 => Computes::Norm2,
            Self::Count => Computes::Count,
            Self::All => Computes::All,
            Self::Any => Computes::Any,
            Self::Parity => Computes::Parity,
            Self::Iall => Computes::IAll,
            Self::Iany => Computes::IAny,
            Self::Iparity => Computes::IParity,
        }
    }

    /// Checks that the fold takes elements of one type to a result of the other.
    pub(super) fn require_types(self, element: ElementType, result: ElementType) -> Result<()> {
        use Category::*;
        let categories: &[_] = match self {
            Self::Sum | Self::Product => &[Integer, Unsigned, Real, Complex],
            Self::Maxval | Self::Minval => &[Integer, Unsigned, Real],
            Self::Norm2 => &[Real],
            Self::Count | Self::All | Self::Any | Self::Parity => &[Logical],
            Self::Iall | Self::Iany | Self::Iparity => &[Integer, Unsigned],
        };
        ensure!(
            categories.contains(&element.category()),
            ArgumentType,
            "it does not take {element}"
        );
        let fits = match self {
            Self::Count => result.category() == Integer,
            _ if is_logical(element) => is_logical(result),
            _ => result == element,
        };
        ensure!(fits, ArgumentType, "its result for {element} cannot be {result}");
        Ok(())
    }

    pub(super) fn describe(self, nest: &Nest, result: ElementType) -> Description {
        use Operation::*;
        let (x, whole) = (&nest.value, |number| Expression::whole(result, number));
        let (combine, identity, term) = match self {
            Self::Sum => (Add, whole(0), x.clone()),
            Self::Product => (Multiply, whole(1), x.clone()),
            Self::Maxval => (Max, limits(result)[0].clone(), x.clone()),
            Self::Minval => (Min, limits(result)[1].clone(), x.clone()),
            Self::Norm2 => (Add, whole(0), x * x),
            Self::Count => (Add, whole(0), whole(1).merge(whole(0), x)),
            Self::All => (And, whole(1), x.convert(result)),
            Self::Iall => (And, whole(-1), x.clone()),
            Self::Any | Self::Iany => (Or, whole(0), x.convert(result)),
            Self::Parity | Self::Iparity => (Xor, whole(0), x.convert(result)),
        };
        Description { combine, term: nest.masked(term, &identity), identity }
    }
}

/// The least and the greatest value of a type.
fn limits(ty: ElementType) -> [Expression; 2] {
    let greatest = i128::MAX >> (128 - 8 * u32::from(ty.kind()));
    match ty.category() {
        Category::Real => [f64::NEG_INFINITY, f64::INFINITY].map(|end| Expression::real(ty, end)),
        Category::Unsigned => [0, -1].map(|end| Expression::whole(ty, end)),
        _ => [!greatest, greatest].map(|end| Expression::whole(ty, end)),
    }
}
