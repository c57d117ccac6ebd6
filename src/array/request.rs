//! The intrinsics, as folds and searches of expressions.

use cranelift_codegen::ir::condcodes::IntCC;

use super::lanes::{is_floating, is_logical, lane_of};
use super::lower::lower_checked;
use super::reduce::Reducing;
use super::{compute::compute_as, expression::Expression, fold::Fold, kinds::check_fit};
use crate::clif::index::{add, compare, divide, integer, max, multiply, select, subtract};
use crate::clif::{Emitter, Flag, Index, memory::write, symbols::require_machine};
use crate::descriptor::{Scalar, Temporary, View, temporary::temporary_of};
use crate::error::{Result, ensure, error};
use crate::kernel::scalar_type;
use crate::table::Computes;
use crate::types::ElementType;

/// The intrinsics that have kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reduction {
    Fold(Fold),
    DotProduct,
}

impl Reduction {
    pub fn intrinsic(self) -> Computes {
        match self {
            Self::Fold(fold) => fold.intrinsic(),
            Self::DotProduct => Computes::DotProduct,
        }
    }

    pub fn is_location(self) -> bool {
        matches!(self, Self::Fold(fold) if fold.is_location())
    }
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
        self.plan().is_ok()
    }

    fn plan(&self) -> Result<(Fold, Expression)> {
        let array = Expression::from(self.array);
        let other = self.second.map(Expression::from).or(self.value.map(Expression::from));
        let (fold, value) = match (self.reduction, other) {
            (Reduction::Fold(Fold::Findloc), Some(value)) => (Fold::Findloc, array.equal(value)),
            (Reduction::Fold(fold), _) => (fold, array),
            (_, Some(second)) if is_logical(self.array.ty()) => (Fold::Any, array & second),
            (_, Some(second)) => (Fold::Sum, array.conjugate() * second),
            (_, None) => return Err(error!(ArgumentCount, "the second operand is absent")),
        };
        value.require_sound()?;
        fold.require_types(value.ty(), self.result).map(|()| (fold, value))
    }
}

/// A reduction whose result has rank 0.
pub(crate) fn kernel_scalar(f: &mut Emitter, request: &Request) -> Result<Scalar> {
    prepare(f, request)?.whole(f, request.result)
}

/// Any reduction, with its result in memory from `malloc`.
pub(crate) fn kernel_array(f: &mut Emitter, request: &Request) -> Result<Temporary> {
    let (ty, rank) = (request.result, request.array.rank());
    match request.dim {
        Some(dim) if rank > 1 => {
            let mut reducing = prepare(f, request)?;
            reducing.along(f, dim);
            reducing.into_temporary(f, ty)
        }
        None if request.reduction.is_location() => subscripts(f, request),
        _ => {
            let (value, result) = (kernel_scalar(f, request)?, temporary_of(f, ty, &[])?);
            f.set(&result, value).map(|()| result)
        }
    }
}

fn prepare(f: &mut Emitter, request: &Request) -> Result<Reducing> {
    require_machine(f, f.target())?;
    ensure!(request.array.rank() > 0, Rank, "a reduction needs an array");
    let ((fold, mut value), mut mask) = (request.plan()?, request.mask.map(Expression::from));
    // An integer of a wider kind is sought in the array's own, so that no lane has to widen.
    let ty = request.array.ty();
    let is_wider = |sought: &Scalar| {
        !is_floating(ty)
            && sought.ty().category() == ty.category()
            && sought.ty().kind() > ty.kind()
    };
    if let Some(sought) = request.value.filter(is_wider).map(Expression::from) {
        let narrow = Expression::from(compute_as(f, "FINDLOC", &sought, ty)?);
        let fits = compute_as(f, "FINDLOC", &narrow.equal(sought), ElementType::LOGICAL1)?;
        let fits = Expression::from(fits);
        mask = Some(mask.map_or(fits.clone(), |mask| fits & mask));
        value = Expression::from(request.array).equal(narrow);
    }
    let reducing = Reducing::new(fold, lower_checked(f, request.array, &value, mask.as_ref())?);
    Ok(reducing.named(request.reduction.intrinsic(), request.back))
}

/// A location without `DIM`: one subscript for each dimension, or zeros.
fn subscripts(f: &mut Emitter, request: &Request) -> Result<Temporary> {
    let (ty, rank) = (request.result, request.array.rank());
    let position = prepare(f, request)?.whole(f, ElementType::INTEGER8)?.value();
    let mut subscripts = Vec::with_capacity(rank);
    let (found, mut rest) = (compare(f, IntCC::NotEqual, position, 0), subtract(f, position, 1));
    for (dimension, extent) in request.array.shape().enumerate() {
        let mut offset = rest;
        if dimension + 1 < rank {
            let extent = max(f, extent, 1);
            rest = divide(f, offset, extent);
            let whole = multiply(f, rest, extent);
            offset = subtract(f, offset, whole);
        }
        let subscript = add(f, offset, 1);
        let subscript = select(f, found, subscript, 0);
        check_fit(f, request.reduction.intrinsic().name(), subscript, ty)?;
        subscripts.push(integer(f, subscript, scalar_type(lane_of(ty))));
    }
    let result = temporary_of(f, ty, &[(rank as i64).into()])?;
    for (place, subscript) in (0..).zip(subscripts) {
        write(f, subscript, result.base.plus(place * i64::from(ty.kind())));
    }
    Ok(result)
}

/// Reports arrays of one rank whose extents differ.
#[cfg(feature = "compiler")]
pub(crate) fn check_conformance(
    f: &mut Emitter,
    name: &'static str,
    arrays: &[&View],
) -> Result<()> {
    let arrays = Vec::from_iter(arrays.iter().copied().map(Expression::from));
    let roots = Vec::from_iter(&arrays);
    super::settle::settle(f, name, (&roots, None), |f, settled| {
        settled.conform(f, &roots).map(drop)
    })
}
