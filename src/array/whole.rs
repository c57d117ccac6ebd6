//! The intrinsics that need all of an array. Each has loops of its own, which run before those of
//! the expression that uses it.

use super::expression::{Expression, Operands, Term};
use super::fold::Fold;
use super::lanes::is_logical;
use super::movement::Move;
use super::shape::{Extent, Shape, conform, known_size, require_axis, require_closed, without};
use super::typing::{NUMBERS, unify};
use crate::error::{Result, ensure};
use crate::types::{Category, ElementType};

/// A reduction over so few elements is written out, and so needs no loops of its own.
const MOST_UNROLLED: i64 = 8;

#[derive(Clone, Copy, Debug)]
pub(super) enum Whole {
    /// Its operand, computed once.
    Kept,
    /// The same, but a view that turns out to be contiguous is not copied.
    Contiguous,
    Size {
        axis: usize,
    },
    /// A mask may follow the array.
    Reduce {
        fold: Fold,
        axis: Option<usize>,
    },
    Prefix {
        axis: usize,
    },
    /// Of an array and a mask.
    Pack,
    /// Of a mask, a field, and a vector in memory.
    Unpack,
    /// Of two arrays in memory, which may have been transposed.
    Matmul,
}

impl Expression {
    /// `SIZE(self, dim)`, as an `INTEGER(8)`.
    #[must_use]
    pub fn size(&self, dim: usize) -> Self {
        Self::intrinsic("SIZE", &[self], || {
            let axis = require_axis(dim, self.rank())?;
            require_closed(self.shape())?;
            match self.shape()[axis] {
                Extent::Known(extent) => Ok(extent.into()),
                _ => Self::gathered(
                    ElementType::INTEGER8,
                    Whole::Size { axis },
                    Shape::new(),
                    [self.clone()],
                ),
            }
        })
    }

    /// Reduces the elements at which `mask` is true to a scalar, as
    /// [`reduce_elements`](crate::Emitter::reduce_elements) does.
    #[must_use]
    pub fn reduce(&self, fold: Fold, mask: Option<&Self>) -> Self {
        self.reduced(fold, None, mask)
    }

    /// The same along one dimension, to an array that lacks it.
    #[must_use]
    pub fn reduce_along(&self, fold: Fold, dim: usize, mask: Option<&Self>) -> Self {
        self.reduced(fold, Some(dim), mask)
    }

    fn reduced(&self, fold: Fold, dim: Option<usize>, mask: Option<&Self>) -> Self {
        let operands = Vec::from_iter([self].into_iter().chain(mask));
        Self::intrinsic(fold.intrinsic().name(), &operands, || {
            let (ty, shape) = (fold.result_type(self), self.require_reduction(mask)?);
            fold.require_types(self.ty(), ty)?;
            let axis = dim.map(|dim| require_axis(dim, shape.len())).transpose()?;
            if let (Some(axis), Fold::Sum, None) = (axis, fold, mask)
                && let Extent::Known(extent @ 1..=MOST_UNROLLED) = shape[axis]
                && self.is_small()
            {
                return (0..extent)
                    .try_fold(self.like(0), |sum, place| Ok(sum + self.slice(axis, place)?));
            }
            let whole = Whole::Reduce { fold, axis: axis.filter(|_| shape.len() > 1) };
            let shape = axis.map_or(Shape::new(), |axis| without(&shape, axis));
            Self::gathered(ty, whole, shape, operands.iter().copied().cloned())
        })
    }

    /// The shape that is reduced.
    pub(super) fn require_reduction(&self, mask: Option<&Self>) -> Result<Shape> {
        mask.map(require_mask).transpose()?;
        let shape = conform(self.shape(), mask.map_or(&[], |mask| mask.shape()))?;
        ensure!(!shape.is_empty(), Rank, "the expression has no array in it");
        require_closed(&shape).map(|()| shape)
    }

    /// The running sum along a dimension: each element is the sum of those up to it, added in order.
    /// Kind 4 is accumulated in kind 8.
    #[must_use]
    pub fn sum_prefix(&self, dim: usize) -> Self {
        Self::intrinsic("SUM_PREFIX", &[self], || {
            let axis = require_axis(dim, self.rank())?;
            require_closed(self.shape())?;
            Self::gathered(
                self.ty(),
                Whole::Prefix { axis },
                self.shape().clone(),
                unify("it", NUMBERS, &[self])?,
            )
        })
    }

    /// `PACK(self, mask)`.
    #[must_use]
    pub fn pack(&self, mask: impl Into<Self>) -> Self {
        let mask = mask.into();
        Self::intrinsic("PACK", &[self, &mask], || {
            self.require_reduction(Some(&mask))?;
            Self::gathered(
                self.ty(),
                Whole::Pack,
                [Extent::Unknown][..].into(),
                [self.clone(), mask.clone()],
            )
        })
    }

    /// `UNPACK(self, mask, field)`. A vector that is too short is reported.
    #[must_use]
    pub fn unpack(&self, mask: impl Into<Self>, field: impl Into<Self>) -> Self {
        let (mask, field) = (mask.into(), field.into());
        Self::intrinsic("UNPACK", &[self, &mask, &field], || {
            ensure!(
                self.rank() == 1,
                Rank,
                "VECTOR must have rank 1, but has rank {}",
                self.rank()
            );
            let shape = field.require_reduction(Some(&mask))?;
            let operands = [mask.clone(), field.assigned_to(self.ty())?, self.in_memory()?];
            Self::gathered(self.ty(), Whole::Unpack, shape, operands)
        })
    }

    /// `MATMUL(self, other)`, of any two numeric types or two logical ones. Sums are reordered, and
    /// use FMA where the processor has it.
    #[must_use]
    pub fn matmul(&self, other: impl Into<Self>) -> Self {
        let other = other.into();
        Self::intrinsic("MATMUL", &[self, &other], || {
            let ranks = [self.rank(), other.rank()];
            let fits = matches!(ranks, [1 | 2, 2] | [2, 1]);
            ensure!(
                fits,
                Rank,
                "it takes two matrices, or a matrix and a vector, not ranks {ranks:?}"
            );
            let mut shape = Shape::from_iter(self.shape().iter().chain(other.shape()).copied());
            require_closed(&shape)?;
            let inner = Shape::from_iter(shape.drain(ranks[0] - 1..=ranks[0]));
            conform(&inner[..1], &inner[1..])?;
            let takes = [NUMBERS, &[Category::Logical]].concat();
            let both = unify("it", &takes, &[self, &other])?;
            let (this, other, ty) = (&both[0], &both[1], both[0].ty());
            let (a, b) = match ranks {
                [1, _] => (this.broadcast(2), other.clone()),
                [_, 1] => (this.clone(), other.broadcast(1)),
                _ if is_blocked(ty, &[&shape[..], &inner[..1]].concat()) => {
                    return Self::gathered(
                        ty,
                        Whole::Matmul,
                        shape,
                        [this.in_memory()?, other.in_memory()?],
                    );
                }
                _ => (this.broadcast(3), other.broadcast(1)),
            };
            Ok(match is_logical(ty) {
                true => (a & b).reduce_along(Fold::Any, ranks[0], None).convert(ty),
                false => (a * b).reduce_along(Fold::Sum, ranks[0], None),
            })
        })
    }

    /// One that is a view once it has been settled.
    fn in_memory(&self) -> Result<Self> {
        let stored = |it: &Self| matches!(it.term(), Term::View(_) | Term::Whole(_));
        match (self.term(), self.operands()) {
            (Term::Move(Move::Transpose), [matrix]) if stored(matrix) => Ok(self.clone()),
            _ => self.kept(Whole::Kept),
        }
    }

    /// `how` is `Kept` or `Contiguous`.
    pub(super) fn kept(&self, how: Whole) -> Result<Self> {
        require_closed(self.shape())?;
        match (self.term(), how) {
            (Term::Constant(_) | Term::Index(_) | Term::Whole(_), _)
            | (Term::View(_), Whole::Kept) => Ok(self.clone()),
            _ => Self::gathered(self.ty(), how, self.shape().clone(), [self.clone()]),
        }
    }

    fn gathered(
        ty: ElementType,
        whole: Whole,
        shape: Shape,
        operands: impl IntoIterator<Item = Self>,
    ) -> Result<Self> {
        Self::new(ty, Term::Whole(whole), shape, Operands::from_iter(operands))
    }
}

fn require_mask(mask: &Expression) -> Result<()> {
    ensure!(is_logical(mask.ty()), ArgumentType, "MASK must be logical, but is {}", mask.ty());
    Ok(())
}

/// For a product that is known to be this small, blocks cost more than they gain.
const FEW_PRODUCTS: i64 = 512;

/// Whether a product of these three extents goes in blocks. Otherwise it is a reduction.
fn is_blocked(ty: ElementType, extents: &[Extent]) -> bool {
    let is_small = known_size(extents).is_some_and(|products| products <= FEW_PRODUCTS);
    !is_small && !is_logical(ty) && ty.kind() < 16
}
