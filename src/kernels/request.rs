//! The intrinsics, as folds and searches of expressions.

use cranelift_codegen::ir::condcodes::IntCC;

use super::expression::Expression;
use super::fold::Fold;
use super::kinds::{check_counts, check_fit, check_positions};
use super::lanes::{Pack, Registers, is_floating, is_logical};
use super::nest::Nest;
use super::partial::Step;
use super::recheck::Zeros;
use crate::clif::{Emitter, Flag, Index};
use crate::descriptor::{Scalar, Temporary, View};
use crate::error::{Result, ensure, error};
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
    fn name(self) -> String {
        match self {
            Self::Fold(fold) => fold.name(),
            Self::Maxloc => "MAXLOC".into(),
            Self::Minloc => "MINLOC".into(),
            Self::Findloc => "FINDLOC".into(),
            Self::DotProduct => "DOT_PRODUCT".into(),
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
            (other, None) => return Err(error!(ArgumentCount, "{other:?} lacks an operand")),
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

impl Emitter<'_, '_> {
    /// A reduction whose result has rank 0.
    pub(crate) fn kernel_scalar(&mut self, request: &Request) -> Result<Scalar> {
        let (method, nest) = self.prepare(request)?;
        match method {
            Method::Fold(fold) => self.fold_whole(fold, nest, request.result),
            Method::Search(extremum) => {
                let position = self.locate(nest, extremum, request.back)?;
                self.position_as(request, position)
            }
        }
    }

    /// Any reduction, with its result in memory from `malloc`.
    pub(crate) fn kernel_array(&mut self, request: &Request) -> Result<Temporary> {
        let (ty, rank) = (request.result, request.array.rank());
        match request.dim {
            Some(dim) if rank > 1 => self.reduce_dimension(request, dim),
            None if request.reduction.is_location() => self.subscripts(request),
            _ => {
                let (value, result) = (self.kernel_scalar(request)?, self.temporary_of(ty, &[])?);
                self.set(&result, value).map(|()| result)
            }
        }
    }

    fn prepare(&mut self, request: &Request) -> Result<(Method, Nest)> {
        self.require_machine(self.target())?;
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
            let narrow = Expression::held(ty, &self.evaluate_scalar(&sought.convert(ty)));
            let fits = narrow.equal(sought);
            mask = Some(mask.map_or(fits.clone(), |mask| fits.convert(mask.ty()) & mask));
            value = Expression::from(request.array).equal(narrow);
        }
        Ok((method, self.bind(request.array, &value, mask.as_ref())?))
    }

    pub(super) fn fold_whole(
        &mut self,
        fold: Fold,
        mut nest: Nest,
        ty: ElementType,
    ) -> Result<Scalar> {
        self.simplify(&mut nest);
        self.absorb_scalar_mask(&mut nest);
        if fold == Fold::Count {
            check_counts(self, &nest, nest.axes.len(), ty)?;
        }
        let pack = self.fold_kernel(fold, &nest, ty)?;
        Ok(self.scalar_from(ty, &pack))
    }

    /// A position in array element order.
    pub(super) fn locate(
        &mut self,
        mut nest: Nest,
        extremum: Option<Fold>,
        back: Flag,
    ) -> Result<Index> {
        self.simplify(&mut nest);
        self.absorb_scalar_mask(&mut nest);
        if extremum.is_none() {
            nest.test(nest.value.clone());
        }
        let word = [self.pointer];
        let kernel = |f: &mut Self, back: bool| {
            let position =
                f.kernel(format_args!("Search.{extremum:?}.{back}"), &nest, &word, |f, nest| {
                    let (mut nest, ty) = (nest.clone(), nest.value.ty());
                    if let Some(fold) = extremum {
                        let found = f.fold_nest(fold, &nest, ty, Zeros::Any)?;
                        look_for(&mut nest, &Expression::held(ty, &found));
                    }
                    let position = f.search(&nest, back)?;
                    Ok(smallvec::smallvec![f.materialize(position)])
                })?;
            Ok(position)
        };
        let way = |f: &mut Self, back: bool| {
            let short = |f: &mut Self, unsure| match extremum {
                Some(fold) => f.locate_in_order(fold, &nest, back, unsure),
                None => Ok(Pack::new()),
            };
            let applies = extremum.is_some() && nest.axes.len() == 1;
            f.shortcut(&nest, applies, &word, short, |f| kernel(f, back)).map(Pack::into_vec)
        };
        Ok(self.branch(back, &word, |f| way(f, true), |f| way(f, false))?[0].into())
    }

    /// A location without `DIM`: one subscript for each dimension, or zeros.
    fn subscripts(&mut self, request: &Request) -> Result<Temporary> {
        let ((method, nest), ty, rank) =
            (self.prepare(request)?, request.result, request.array.rank());
        let extremum = if let Method::Search(extremum) = method { extremum } else { None };
        let position = self.locate(nest, extremum, request.back)?;
        let mut subscripts = Vec::with_capacity(rank);
        let (found, mut rest) =
            (self.compare(IntCC::NotEqual, position, 0), self.subtract(position, 1));
        for (dimension, extent) in request.array.shape().enumerate() {
            let mut offset = rest;
            if dimension + 1 < rank {
                let extent = self.max(extent, 1);
                rest = self.divide(offset, extent);
                let whole = self.multiply(rest, extent);
                offset = self.subtract(offset, whole);
            }
            let subscript = self.add(offset, 1);
            let subscript = self.select(found, subscript, 0);
            subscripts.push(self.position_as(request, subscript)?.value());
        }
        let result = self.temporary_of(ty, &[(rank as i64).into()])?;
        self.store_pack(ty, &subscripts, result.base);
        Ok(result)
    }

    fn position_as(&mut self, request: &Request, position: Index) -> Result<Scalar> {
        let ty = request.result;
        check_fit(self, &request.reduction.name(), position, ty)?;
        Ok(Scalar::new(ty, self.integer(position, Registers::of(ty, 1).ty)))
    }

    fn reduce_dimension(&mut self, request: &Request, dim: Index) -> Result<Temporary> {
        let (method, nest) = self.prepare(request)?;
        let mut partial = self.partial(nest, dim);
        if let Method::Fold(Fold::Count) = method {
            check_counts(self, &partial.nest, 1, request.result)?;
        }
        let shape: Vec<_> = partial.shape().collect();
        let result = self.temporary_of(request.result, &shape)?;
        let extrema = match method {
            Method::Fold(fold) => {
                self.partial_kernel(&partial, Step::Fold(fold, Zeros::First), &result)?;
                return Ok(result);
            }
            Method::Search(Some(fold)) => {
                let extrema = self.temporary_of(request.array.ty(), &shape)?;
                self.partial_kernel(&partial, Step::Fold(fold, Zeros::Any), &extrema)?;
                let extremum = partial.push(&extrema);
                look_for(&mut partial.nest, &extremum);
                Some(extrema)
            }
            Method::Search(None) => {
                partial.nest.test(partial.nest.value.clone());
                None
            }
        };
        let search = |f: &mut Self, back| {
            f.partial_kernel(&partial, Step::Search { back }, &result).map(|()| Vec::new())
        };
        self.branch(request.back, &[], |f| search(f, true), |f| search(f, false))?;
        extrema.into_iter().try_for_each(|extrema| self.free(extrema))?;
        check_positions(self, &request.reduction.name(), &result, partial.nest.axes[0].extent)?;
        Ok(result)
    }
}
