//! Reductions generated as Cranelift IR, which need no runtime.

use crate::clif::{Emitter, Flag, Index};
use crate::descriptor::{Scalar, Temporary, View};
use crate::error::{Result, error};
use crate::types::ElementType;

/// The intrinsics that have kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reduction {
    Sum,
    Product,
    Maxval,
    Minval,
    Maxloc,
    Minloc,
    Findloc,
    Count,
    All,
    Any,
    Parity,
    Iall,
    Iany,
    Iparity,
    Norm2,
    DotProduct,
}

/// One reduction of operands that the caller has validated, and has checked at run time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'v> {
    pub reduction: Reduction,
    /// For `COUNT`, `ALL`, `ANY` and `PARITY`, the logical array.
    pub array: &'v View,
    /// The second vector of `DOT_PRODUCT`.
    pub second: Option<&'v View>,
    /// What `FINDLOC` looks for.
    pub value: Option<Scalar>,
    /// A scalar or an array, of any logical kind.
    pub mask: Option<&'v View>,
    /// Counts from 1.
    pub dim: Option<Index>,
    pub back: Flag,
    /// The type of the result, or of its elements.
    pub result: ElementType,
}

impl Request<'_> {
    /// Whether there is a kernel for these types.
    pub fn is_supported(&self) -> bool {
        false
    }
}

impl Emitter<'_, '_> {
    /// A reduction whose result has rank 0.
    pub(crate) fn kernel_scalar(&mut self, request: &Request) -> Result<Scalar> {
        Err(error!(Unsupported, "there is no kernel for {request:?}"))
    }

    /// Any reduction, with its result in memory from `malloc`.
    pub(crate) fn kernel_array(&mut self, request: &Request) -> Result<Temporary> {
        Err(error!(Unsupported, "there is no kernel for {request:?}"))
    }
}
