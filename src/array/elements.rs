//! Reducing and assigning an expression.

use cranelift_codegen::ir::condcodes::IntCC;

use super::expression::{Expression, Term};
use super::overlap::{Served, detach, into_temporary_if};
use super::shape::{Shape, conform, require_axis, require_closed, shape_of, without};
use super::store::{scatter, store};
use super::{compute::compute_as, fold::Fold, fused::Fused, lower::lower_nest, movement::Move};
use super::{reduce::Reducing, settle::settle, validate::require_expressions};
use crate::call::failure::report;
use crate::clif::index::{compare, require_index, subtract};
use crate::clif::{Emitter, Index};
use crate::descriptor::{Scalar, View, view::require_view};
use crate::error::{Result, ensure, error};
use crate::types::ElementType;

const ASSIGNMENT: &str = "assignment";

impl Emitter<'_, '_> {
    /// Reduces the elements of an expression at which `mask` is true, in one vector loop.
    ///
    /// The result has the expression's type, but a count or a position is `INTEGER(8)` and a logical result is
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
        let (name, ty) = (fold.intrinsic().name(), fold.result_type(value));
        require_reduction(self, fold, value, mask, ty)?;
        let roots = Vec::from_iter([value].into_iter().chain(mask));
        settle(self, name, (&roots, None), |f, settled| {
            let shape = settled.conform(f, &roots)?;
            Reducing::new(fold, lower_nest(f, settled, &Fused::new(&[value], mask)?, &shape)?)
                .whole(f, ty)
        })
    }

    /// The same along one dimension, which counts from 1, into an array that lacks that dimension.
    ///
    /// The destination has the expression's type, or any kind that a count, a position or a logical
    /// result can have. A temporary is made only if it turns out at run time to overlap an operand.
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
        let shape = require_reduction(self, fold, value, mask, ty)?;
        let (dim, rank) = (require_index(self, "DIM", dim.into())?, shape.len());
        ensure!(
            destination.rank() + 1 == rank,
            Rank,
            "{name}: the destination has rank {}, and the result rank {}",
            destination.rank(),
            rank - 1
        );
        let out_of_range = format!("{name}: DIM={{}} is out of range for an array of rank {rank}");
        if let Index::Constant(dim) = dim {
            ensure!(dim > 0, OutOfBounds, "{}", out_of_range.replace("{}", &dim.to_string()));
            let kept =
                require_axis(dim as usize, rank).map(|axis| without::<_, Shape>(&shape, axis));
            kept.and_then(|kept| conform(&shape_of(destination), &kept))
                .map_err(|fault| fault.within(name))?;
        }

        let position = subtract(self, dim, 1);
        let outside = compare(self, IntCC::UnsignedGreaterThanOrEqual, position, rank as i64);
        report(self, outside, &out_of_range, &[dim])?;
        let roots = Vec::from_iter([value].into_iter().chain(mask));
        settle(self, name, (&roots, None), |f, settled| {
            let (shape, fused) = (settled.conform(f, &roots)?, Fused::new(&[value], mask)?);
            if rank == 1 {
                let total =
                    Reducing::new(fold, lower_nest(f, settled, &fused, &shape)?).whole(f, ty)?;
                return f.set(destination, total);
            }
            let waits = detach(f, settled, &fused, destination, Served::Strided)?;
            let mut reducing = Reducing::new(fold, lower_nest(f, settled, &fused, &shape)?);
            let shape = reducing.along(f, dim);
            destination.shape().zip(shape).try_for_each(|(a, b)| settled.check_equal(f, a, b))?;
            into_temporary_if(f, waits, destination, |f, to| reducing.clone().into_array(f, to))
        })
    }

    /// `destination = value`, in one vector loop, converting as Fortran's assignment does.
    ///
    /// The destination may be an operand too. A temporary is made only if it turns out at run time
    /// to overlap one in a way that no direction of the loops can serve. For `WHERE`, assign
    /// `value.merge(&destination, mask)`: the elements that the mask leaves out are not written.
    pub fn assign_elements(&mut self, destination: &View, value: &Expression) -> Result<()> {
        if destination.rank() == 0 {
            require_expressions(self, ASSIGNMENT, &[&destination.into()], None)?;
            let scalar = compute_as(self, ASSIGNMENT, value, destination.ty())?;
            return self.set(destination, scalar);
        }
        assign(self, ASSIGNMENT, destination, value, true)
    }

    /// An assignment with vector subscripts on the left, as in `a(:, columns) = value`.
    ///
    /// The target is a view with [`subscript`](Expression::subscript) applied to it, once or more. If
    /// it names an element twice, either value may be stored. With checks off, nothing is stored for a
    /// subscript that is out of bounds.
    pub fn scatter_elements(&mut self, target: &Expression, value: &Expression) -> Result<()> {
        let value = &require_assignment(self, target, value)?;
        let outwards = std::iter::successors(Some(target), |it| match (it.term(), it.operands()) {
            (Term::Move(Move::Subscript { .. }), [_, array]) => Some(array),
            _ => None,
        });
        let mut chain = Vec::from_iter(outwards);
        let Some(Term::View(view)) =
            chain.pop().map(Expression::term).filter(|_| !chain.is_empty())
        else {
            return Err(error!(
                ArgumentValue,
                "{ASSIGNMENT}: the target must be a view with subscripts"
            ));
        };
        let place = &chain.into_iter().rev().try_fold(
            Expression::leaf(view.ty(), Term::Place(view.clone())),
            |array, it| {
                Expression::new(
                    it.ty(),
                    it.term().clone(),
                    it.shape().clone(),
                    [it.operands()[0].clone(), array][..].into(),
                )
            },
        )?;
        settle(self, ASSIGNMENT, (&[place, value], None), |f, settled| {
            scatter(f, settled, view, place, value)
        })
    }
}

/// Assigns to an array in new memory. Reports are in that name.
pub(crate) fn fill(
    f: &mut Emitter,
    name: &'static str,
    destination: &View,
    value: &Expression,
) -> Result<()> {
    assign(f, name, destination, value, false)
}

fn assign(
    f: &mut Emitter,
    name: &'static str,
    destination: &View,
    value: &Expression,
    may_overlap: bool,
) -> Result<()> {
    let target = &Expression::from(destination);
    let value = &require_assignment(f, target, value)?;
    settle(f, name, (&[target, value], Some(value).filter(|it| it.rank() > 0)), |f, settled| {
        settled.conform(f, &[target, value])?;
        store(f, settled, destination, value, may_overlap)
    })
}

/// Gives the value in the target's type.
fn require_assignment(f: &Emitter, target: &Expression, value: &Expression) -> Result<Expression> {
    let converted =
        Expression::or_fault(target.require_sound().and_then(|()| value.assigned_to(target.ty())));
    require_expressions(f, ASSIGNMENT, &[target, &converted], None)?;
    let rank = converted.rank();
    ensure!(
        target.rank() > 0 || rank == 0,
        Rank,
        "{ASSIGNMENT}: an array of rank {rank} stands where a scalar is needed"
    );
    let shape = conform(target.shape(), converted.shape());
    shape.and_then(|it| require_closed(&it)).map_err(|fault| fault.within(ASSIGNMENT))?;
    Ok(converted)
}

/// Gives the shape that is reduced.
fn require_reduction(
    f: &Emitter,
    fold: Fold,
    value: &Expression,
    mask: Option<&Expression>,
    result: ElementType,
) -> Result<Shape> {
    let name = fold.intrinsic().name();
    require_expressions(f, name, &[value], mask)?;
    let shape = fold.require_types(value.ty(), result).and_then(|()| value.require_reduction(mask));
    shape.map_err(|fault| fault.within(name))
}
