//! The reductions that combine elements, each described once.

use super::elemental::is_logical;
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
}
