//! The reductions that combine elements, each described once.

use super::{expression::Expression, lanes::is_logical, typing::described};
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
    /// `MAXLOC` of integers or reals: a position that counts from 1, or 0 if there is no element.
    /// Without `DIM` it is one number, in array element order.
    Maxloc,
    /// `MINLOC`, likewise.
    Minloc,
    /// `FINDLOC` of the first logical value that is true, likewise.
    Findloc,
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
            Self::Maxloc => Computes::Maxloc,
            Self::Minloc => Computes::Minloc,
            Self::Findloc => Computes::Findloc,
        }
    }

    pub(crate) fn is_location(self) -> bool {
        matches!(self, Self::Maxloc | Self::Minloc | Self::Findloc)
    }

    /// Whether its result is a count or a position, which may not fit its kind.
    pub(super) fn counts(self) -> bool {
        self == Self::Count || self.is_location()
    }

    pub(super) fn result_type(self, value: &Expression) -> ElementType {
        if self.counts() { ElementType::INTEGER8 } else { value.result_type() }
    }

    /// Checks that the fold takes elements of one type to a result of the other.
    pub(super) fn require_types(self, element: ElementType, result: ElementType) -> Result<()> {
        use Category::*;
        let categories: &[_] = match self {
            Self::Sum | Self::Product => &[Integer, Unsigned, Real, Complex],
            Self::Maxval | Self::Minval | Self::Maxloc | Self::Minloc => &[Integer, Unsigned, Real],
            Self::Norm2 => &[Real],
            Self::Count | Self::All | Self::Any | Self::Parity | Self::Findloc => &[Logical],
            Self::Iall | Self::Iany | Self::Iparity => &[Integer, Unsigned],
        };
        ensure!(
            categories.contains(&element.category()),
            ArgumentType,
            "it does not take {}",
            described(element)
        );
        let fits = match self {
            _ if self.counts() => result.category() == Integer,
            _ if is_logical(element) => is_logical(result),
            _ => result == element,
        };
        ensure!(fits, ArgumentType, "its result for {element} cannot be {result}");
        Ok(())
    }
}
