//! The intrinsics, as folds and searches of expressions.

use cranelift_codegen::ir::condcodes::IntCC;

use super::accumulate::{fold_kernel, fold_nest};
use super::evaluate::{evaluate_scalar, scalar_from};
use super::kinds::{check_counts, check_fit, check_positions};
use super::lanes::{Pack, Registers, is_floating, is_logical, store_pack};
use super::nest::{Nest, absorb_scalar_mask, bind, simplify};
use super::partial::{Step, partial_kernel};
use super::short::{locate_in_order, short_or_kernel};
use super::{expression::Expression, fold::Fold, outline, partial, recheck::Zeros, search};
use crate::clif::control::{branch, either};
use crate::clif::index::{
    add, compare, divide, integer, materialize, max, multiply, select, subtract,
};
use crate::clif::{Emitter, Flag, Index, symbols::require_machine};
use crate::descriptor::{Scalar, Temporary, View, temporary::temporary_of};
use crate::error::{Result, ensure, error};
use crate::table::Computes;
use crate::types::ElementType;

/// The intrinsics that have kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reduction {
    Fold(Fold),
    Maxloc,
    Minloc,
    Findloc,
    DotProduct,
}

impl Reduction {
    pub fn intrinsic(self) -> Computes {
        match self {
            Self::Fold(fold) => fold.intrinsic(),
            Self::Maxloc => Computes::Maxloc,
            Self::Minloc => Computes::Minloc,
            Self::Findloc => Computes::Findloc,
            Self::DotProduct => Computes::DotProduct,
        }
    }

    pub fn is_location(self) -> bool {
        matches!(self, Self::Maxloc | Self::Minloc | Self::Findloc)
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

/// How a request is computed from its expression.
#[derive(Clone, Copy)]
enum Method {
    Fold(Fold),
    /// A search for where the expression is true, or where it equals its own extremum. Two vector
    /// passes beat one that tracks positions, and they get ties and `BACK` right by construction.
    Search(Option<Fold>),
}

impl Request<'_> {
    /// Whether there is a kernel for these types.
    pub fn is_supported(&self) -> bool {
        self.plan().is_ok()
    }

    fn plan(&self) -> Result<(Method, Expression)> {
        let array = Expression::from(self.array);
        let other = self.second.map(Expression::from).or(self.value.map(Expression::from));
        let (method, value) = match (self.reduction, other) {
            (Reduction::Fold(fold), _) => (Method::Fold(fold), array),
            (Reduction::Maxloc, _) => (Method::Search(Some(Fold::Maxval)), array),
            (Reduction::Minloc, _) => (Method::Search(Some(Fold::Minval)), array),
            (Reduction::Findloc, Some(value)) => (Method::Search(None), array.equal(value)),
            (Reduction::DotProduct, Some(second)) if is_logical(self.array.ty()) => {
                (Method::Fold(Fold::Any), array & second)
            }
            (Reduction::DotProduct, Some(second)) => {
                (Method::Fold(Fold::Sum), array.conjugate() * second)
            }
            (_, None) => return Err(error!(ArgumentCount, "the second operand is absent")),
        };
        value.require_sound()?;
        match method {
            Method::Fold(fold) => fold.require_types(value.ty(), self.result)?,
            Method::Search(Some(fold)) => fold.require_types(value.ty(), value.ty())?,
            Method::Search(None) => {}
        }
        Ok((method, value))
    }
}

/// Where a nest's value is this extremum. Only NaN elements give an extremum of NaN.
fn look_for(nest: &mut Nest, extremum: &Expression) {
    let equal = nest.value.equal(extremum);
    nest.test(if is_floating(extremum.ty()) { equal | !extremum.equal(extremum) } else { equal });
}

/// A reduction whose result has rank 0.
pub(crate) fn kernel_scalar(f: &mut Emitter, request: &Request) -> Result<Scalar> {
    let (method, nest) = prepare(f, request)?;
    match method {
        Method::Fold(fold) => fold_whole(f, fold, nest, request.result),
        Method::Search(extremum) => {
            let position = locate(f, nest, extremum, request.back)?;
            position_as(f, request, position)
        }
    }
}

/// Any reduction, with its result in memory from `malloc`.
pub(crate) fn kernel_array(f: &mut Emitter, request: &Request) -> Result<Temporary> {
    let (ty, rank) = (request.result, request.array.rank());
    match request.dim {
        Some(dim) if rank > 1 => reduce_dimension(f, request, dim),
        None if request.reduction.is_location() => subscripts(f, request),
        _ => {
            let (value, result) = (kernel_scalar(f, request)?, temporary_of(f, ty, &[])?);
            f.set(&result, value).map(|()| result)
        }
    }
}

fn prepare(f: &mut Emitter, request: &Request) -> Result<(Method, Nest)> {
    require_machine(f, f.target())?;
    ensure!(request.array.rank() > 0, Rank, "a reduction needs an array");
    let ((method, mut value), mut mask) = (request.plan()?, request.mask.map(Expression::from));
    // An integer of a wider kind is sought in the array's own, so that no lane has to widen.
    let ty = request.array.ty();
    let is_wider = |sought: &Scalar| {
        !is_floating(ty)
            && sought.ty().category() == ty.category()
            && sought.ty().kind() > ty.kind()
    };
    if let Some(sought) = request.value.filter(is_wider).map(Expression::from) {
        let narrow = Expression::of_values(ty, &evaluate_scalar(f, &sought.convert(ty)));
        let fits = narrow.equal(sought);
        mask = Some(mask.map_or(fits.clone(), |mask| fits.convert(mask.ty()) & mask));
        value = Expression::from(request.array).equal(narrow);
    }
    Ok((method, bind(f, request.array, &value, mask.as_ref())?))
}

pub(super) fn fold_whole(
    f: &mut Emitter,
    fold: Fold,
    mut nest: Nest,
    ty: ElementType,
) -> Result<Scalar> {
    simplify(f, &mut nest);
    absorb_scalar_mask(f, &mut nest);
    if fold == Fold::Count {
        check_counts(f, &nest, nest.axes.len(), ty)?;
    }
    let pack = fold_kernel(f, fold, &nest, ty)?;
    Ok(scalar_from(f, ty, &pack))
}

/// A position in array element order.
pub(super) fn locate(
    f: &mut Emitter,
    mut nest: Nest,
    extremum: Option<Fold>,
    back: Flag,
) -> Result<Index> {
    simplify(f, &mut nest);
    absorb_scalar_mask(f, &mut nest);
    if extremum.is_none() {
        nest.test(nest.value.clone());
    }
    let word = [f.pointer];
    let kernel = |f: &mut Emitter, back: bool| {
        let sought = extremum.map_or("True", |fold| fold.intrinsic().stem());
        outline::kernel(f, format_args!("Search.{sought}.{back}"), &nest, &word, |f, nest| {
            let (mut nest, ty) = (nest.clone(), nest.value.ty());
            if let Some(fold) = extremum {
                let found = fold_nest(f, fold, &nest, ty, Zeros::Any)?;
                look_for(&mut nest, &Expression::of_values(ty, &found));
            }
            let position = search::search(f, &nest, back)?;
            Ok(smallvec::smallvec![materialize(f, position)])
        })
    };
    let way = |f: &mut Emitter, back: bool| {
        let short = |f: &mut Emitter, unsure| match extremum {
            Some(fold) => locate_in_order(f, fold, &nest, back, unsure),
            None => Ok(Pack::new()),
        };
        let applies = extremum.is_some() && nest.axes.len() == 1;
        short_or_kernel(f, &nest, applies, &word, short, |f| kernel(f, back)).map(Pack::into_vec)
    };
    Ok(branch(f, back, &word, |f| way(f, true), |f| way(f, false))?[0].into())
}

/// A location without `DIM`: one subscript for each dimension, or zeros.
fn subscripts(f: &mut Emitter, request: &Request) -> Result<Temporary> {
    let ((method, nest), ty, rank) = (prepare(f, request)?, request.result, request.array.rank());
    let extremum = if let Method::Search(extremum) = method { extremum } else { None };
    let position = locate(f, nest, extremum, request.back)?;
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
        subscripts.push(position_as(f, request, subscript)?.value());
    }
    let result = temporary_of(f, ty, &[(rank as i64).into()])?;
    store_pack(f, ty, &subscripts, result.base);
    Ok(result)
}

fn position_as(f: &mut Emitter, request: &Request, position: Index) -> Result<Scalar> {
    let ty = request.result;
    check_fit(f, request.reduction.intrinsic().name(), position, ty)?;
    Ok(Scalar::new(ty, integer(f, position, Registers::of(ty, 1).ty)))
}

fn reduce_dimension(f: &mut Emitter, request: &Request, dim: Index) -> Result<Temporary> {
    let (method, nest) = prepare(f, request)?;
    let mut partial = partial::partial(f, nest, dim);
    if let Method::Fold(Fold::Count) = method {
        check_counts(f, &partial.nest, 1, request.result)?;
    }
    let shape: Vec<_> = partial.shape().collect();
    let result = temporary_of(f, request.result, &shape)?;
    let extrema = match method {
        Method::Fold(fold) => {
            partial_kernel(f, &partial, Step::Fold(fold, Zeros::First), &result)?;
            return Ok(result);
        }
        Method::Search(Some(fold)) => {
            let extrema = temporary_of(f, request.array.ty(), &shape)?;
            partial_kernel(f, &partial, Step::Fold(fold, Zeros::Any), &extrema)?;
            let extremum = partial.push(&extrema);
            look_for(&mut partial.nest, &extremum);
            Some(extrema)
        }
        Method::Search(None) => {
            partial.nest.test(partial.nest.value.clone());
            None
        }
    };
    let search =
        |f: &mut Emitter, back| partial_kernel(f, &partial, Step::Search { back }, &result);
    either(f, request.back, |f| search(f, true), |f| search(f, false))?;
    extrema.into_iter().try_for_each(|extrema| f.free(extrema))?;
    check_positions(f, request.reduction.intrinsic().name(), &result, partial.nest.axes[0].extent)?;
    Ok(result)
}
