//! Reducing and assigning an element expression, and the checks that come first.

use std::collections::HashSet;

use cranelift_codegen::ir::condcodes::IntCC;

use super::assign::assign;
use super::division::require_divisors;
use super::elemental::is_logical;
use super::expression::{Expression, Term, require_nodes};
use super::reduce::Reducing;
use super::stages::Method;
use super::{compute::compute_as, fold::Fold};
use crate::call::failure::report;
use crate::clif::index::{compare, require_index, subtract};
use crate::clif::{Emitter, Flag, Index, symbols::require_machine, validate::require_open_block};
use crate::descriptor::view::{check_extents, require_view};
use crate::descriptor::{Scalar, View, scalar::require_scalar};
use crate::error::{Result, ensure, error};
use crate::types::ElementType;

impl Emitter<'_, '_> {
    /// Reduces the elements of an expression at which `mask` is true, in one vector loop.
    ///
    /// The result has the expression's type, but `COUNT` gives `INTEGER(8)` and a logical result is
    /// `LOGICAL(4)`. Floating sums and products are reordered. Arrays that turn out at run time not
    /// to conform are reported, whether checks are on or not.
    ///
    /// ```
    /// use fortlift::abi::{CType, Prototype};
    /// use fortlift::{ElementType, Expression, Fold, host::Jit};
    ///
    /// let mut jit = Jit::new()?;
    /// let parameters = [CType::Pointer, CType::Pointer, CType::I64];
    /// let id = jit.define("total", &Prototype::new(parameters).returning(CType::F64), |f, given| {
    ///     let n = given[2].scalar()?;
    ///     let a = Expression::from(&f.embox(given[0].scalar()?, ElementType::REAL8, [n])?);
    ///     let b = Expression::from(&f.embox(given[1].scalar()?, ElementType::REAL8, [n])?);
    ///     // sum(a*b + 1, mask = a > 0)
    ///     Ok(Some(f.reduce_elements(Fold::Sum, &(&a * b + 1), Some(&a.greater(0)))?.into()))
    /// })?;
    /// let total = jit.function::<fn(*const f64, *const f64, i64) -> f64>(id)?;
    /// let (a, b) = ([2.0, -3.0, 4.0], [10.0, 20.0, 30.0]);
    /// // SAFETY: both arrays have three elements.
    /// assert_eq!(unsafe { total.call(a.as_ptr(), b.as_ptr(), 3) }, 142.0);
    /// # Ok::<(), fortlift::Error>(())
    /// ```
    pub fn reduce_elements(
        &mut self,
        fold: Fold,
        value: &Expression,
        mask: Option<&Expression>,
    ) -> Result<Scalar> {
        let result = match fold {
            Fold::Count => ElementType::INTEGER8,
            _ => value.result_type(),
        };
        let arrays = require_reduction(self, fold, value, mask, result)?;
        check_conformance(self, fold.intrinsic().name(), &arrays)?;
        Reducing::new(self, Method::Fold(fold), arrays[0], value, mask)?.whole(self, result)
    }

    /// The same along one dimension, which counts from 1, into an array that lacks that dimension.
    ///
    /// The destination has the expression's type, or any kind that `COUNT` or a logical result can
    /// have. A temporary is made only if it turns out at run time to overlap an operand.
    pub fn reduce_elements_into(
        &mut self,
        destination: &View,
        fold: Fold,
        value: &Expression,
        dim: impl Into<Index>,
        mask: Option<&Expression>,
    ) -> Result<()> {
        let (name, ty) = (fold.intrinsic().name(), destination.ty());
        require_view(self, destination)?;
        destination.require_shape(name)?;
        let arrays = require_reduction(self, fold, value, mask, ty)?;
        let (dim, rank) = (require_index(self, "DIM", dim.into())?, arrays[0].rank());
        ensure!(
            destination.rank() + 1 == rank,
            Rank,
            "{name}: the destination has rank {}, and the result rank {}",
            destination.rank(),
            rank - 1
        );
        let out_of_range = format!("{name}: DIM={{}} is out of range for an array of rank {rank}");
        if let Index::Constant(dim) = dim {
            let message = || out_of_range.replace("{}", &dim.to_string());
            ensure!((1..=rank as i64).contains(&dim), OutOfBounds, "{}", message());
            let kept = (1..).zip(arrays[0].shape()).filter(|(position, _)| *position != dim);
            require_extents(name, destination.shape().zip(kept.map(|(_, extent)| extent)))?;
        }

        let position = subtract(self, dim, 1);
        let outside = compare(self, IntCC::UnsignedGreaterThanOrEqual, position, rank as i64);
        report(self, outside, &out_of_range, &[dim])?;
        check_conformance(self, name, &arrays)?;
        let mut reducing = Reducing::new(self, Method::Fold(fold), arrays[0], value, mask)?;
        if rank == 1 {
            let total = reducing.whole(self, ty)?;
            return self.set(destination, total);
        }
        let shape = reducing.along(self, dim);
        check_equal_extents(self, name, destination.shape().zip(shape))?;
        reducing.into_array(self, destination)
    }

    /// `destination = value`, in one vector loop, converting as Fortran's assignment does.
    ///
    /// The destination may be an operand too. A temporary is made only if it turns out at run time
    /// to overlap one in a way that no direction of the loops can serve. For `WHERE`, assign
    /// `value.merge(&destination, mask)`: the elements that the mask leaves out are not written.
    pub fn assign_elements(&mut self, destination: &View, value: &Expression) -> Result<()> {
        const NAME: &str = "assignment";
        let target = Expression::from(destination);
        let arrays =
            require_expressions(self, &[&target, value]).map_err(|fault| fault.within(NAME))?;
        let converted = value.convert(destination.ty());
        converted.require_sound().map_err(|fault| fault.within(NAME))?;
        if destination.rank() == 0 {
            let scalar =
                compute_as(self, value, destination.ty()).map_err(|fault| fault.within(NAME))?;
            return self.set(destination, scalar);
        }
        require_conformance(NAME, &arrays)?;

        check_conformance(self, NAME, &arrays)?;
        assign(self, destination, &converted, true)
    }
}

/// Checks a reduction's operands, and gives its arrays, of which there is at least one.
fn require_reduction<'e>(
    f: &Emitter,
    fold: Fold,
    value: &'e Expression,
    mask: Option<&'e Expression>,
    result: ElementType,
) -> Result<Vec<&'e View>> {
    let require = || {
        let arrays =
            require_expressions(f, &std::iter::once(value).chain(mask).collect::<Vec<_>>())?;
        fold.require_types(value.ty(), result)?;
        if let Some(mask) = mask.filter(|mask| !is_logical(mask.ty())) {
            return Err(error!(ArgumentType, "MASK must be logical, but is {}", mask.ty()));
        }
        ensure!(!arrays.is_empty(), Rank, "the expression has no array in it");
        Ok(arrays)
    };
    let arrays = require().map_err(|fault| fault.within(fold.intrinsic().name()))?;
    require_conformance(fold.intrinsic().name(), &arrays).map(|()| arrays)
}

/// Checks every leaf, and gives an array of each shape among them.
pub(super) fn require_expressions<'e>(
    f: &Emitter,
    expressions: &[&'e Expression],
) -> Result<Vec<&'e View>> {
    require_open_block(f)?;
    require_machine(f, f.target())?;
    let (nodes, mut arrays, mut shapes) = (require_nodes(expressions)?, Vec::new(), HashSet::new());
    for node in &nodes {
        match node.term() {
            Term::View(view) => {
                require_view(f, view)?;
                let shape = (view.extents, Vec::from_iter(view.shape()));
                arrays.extend((view.rank() > 0 && shapes.insert(shape)).then_some(&**view));
            }
            Term::Scalar(scalar) => require_scalar(f, *scalar)?,
            _ => {}
        }
    }
    require_divisors(f, &nodes).map(|()| arrays)
}

pub(crate) fn check_conformance(f: &mut Emitter, name: &str, arrays: &[&View]) -> Result<()> {
    check_extents(f, name, arrays[0])?;
    let pairs = arrays[1..].iter().flat_map(|other| arrays[0].shape().zip(other.shape()));
    check_equal_extents(f, name, pairs)
}

fn check_equal_extents(
    f: &mut Emitter,
    name: &str,
    mut pairs: impl Iterator<Item = (Index, Index)>,
) -> Result<()> {
    let message = format!("{name}: the shapes do not conform: extents {{}} and {{}}");
    pairs.try_for_each(|(a, b)| match compare(f, IntCC::NotEqual, a, b) {
        Flag::Known(false) => Ok(()),
        differ => report(f, differ, &message, &[a, b]),
    })
}

/// Refuses shapes that are known not to conform.
pub(super) fn require_conformance(name: &str, arrays: &[&View]) -> Result<()> {
    arrays.iter().try_for_each(|array| {
        array.require_shape(name)?;
        let (rank, other) = (arrays[0].rank(), array.rank());
        ensure!(rank == other, Rank, "{name}: arrays of rank {rank} and {other} do not conform");
        require_extents(name, arrays[0].shape().zip(array.shape()))
    })
}

fn require_extents(name: &str, pairs: impl Iterator<Item = (Index, Index)>) -> Result<()> {
    for (a, b) in pairs.filter_map(|(a, b)| a.constant().zip(b.constant())) {
        ensure!(a == b, Shape, "{name}: the shapes do not conform: extents {a} and {b}");
    }
    Ok(())
}
