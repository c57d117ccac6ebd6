//! The intrinsics that move elements. They copy nothing: they change which element is read.

use super::expression::{Expression, Operands, Term};
use super::shape::{Extent, Shape, conform, known_size, require_axis, require_closed, without};
use super::typing::unify;
use super::whole::Whole;
use crate::clif::Index;
use crate::error::{Result, ensure};
use crate::layout::MAX_RANK;
use crate::types::{Category, ElementType};

/// The array is the last operand. Integers before it have kind 8.
#[derive(Clone, Copy, Debug)]
pub(super) enum Move {
    Transpose,
    /// After the number of copies, unless it is a broadcast.
    Spread {
        axis: usize,
    },
    /// After the extents. The array has rank 1, or its elements are evenly spaced.
    Reshape,
    /// After the amount, which is from 0 to the extent.
    Shift {
        axis: usize,
    },
    /// After the subscripts.
    Subscript {
        axis: usize,
        lower_bound: Index,
    },
    /// The elements at one place on an axis, which is in bounds.
    Slice {
        axis: usize,
        place: i64,
    },
}

impl Expression {
    /// The array `[1, 2, ..., n]` of `INTEGER(8)`. To number another dimension of an array,
    /// [`broadcast`](Self::broadcast) it.
    pub fn indices(n: impl Into<Self>) -> Self {
        let n = n.into();
        Self::intrinsic("indices", &[&n], || {
            let (n, extent) = n.as_extent()?;
            Self::new(ElementType::INTEGER8, Term::Indices, [extent][..].into(), [n][..].into())
        })
    }

    /// `TRANSPOSE` of a matrix.
    #[must_use]
    pub fn transpose(&self) -> Self {
        Self::intrinsic("TRANSPOSE", &[self], || {
            ensure!(
                self.rank() == 2,
                Rank,
                "MATRIX must have rank 2, but has rank {}",
                self.rank()
            );
            self.moved(Move::Transpose, self.shape().iter().rev().copied().collect(), [])
        })
    }

    /// `SPREAD(self, dim, ncopies)`.
    #[must_use]
    pub fn spread(&self, dim: usize, ncopies: impl Into<Self>) -> Self {
        let copies = ncopies.into();
        Self::intrinsic("SPREAD", &[self, &copies], || {
            let (copies, extent) = copies.as_extent()?;
            self.repeated(dim, extent, Some(copies))
        })
    }

    /// [`spread`](Self::spread), with as many copies as the other operands or the destination have
    /// elements in that dimension.
    #[must_use]
    pub fn broadcast(&self, dim: usize) -> Self {
        Self::intrinsic("broadcast", &[self], || self.repeated(dim, Extent::Open, None))
    }

    fn repeated(&self, dim: usize, extent: Extent, copies: Option<Self>) -> Result<Self> {
        let (axis, mut shape) = (require_axis(dim, self.rank() + 1)?, self.shape().clone());
        // Otherwise each copy would be computed again.
        let is_kept =
            self.traits().is_costly && !self.traits().is_delicate && !shape.contains(&Extent::Open);
        shape.insert(axis, extent);
        let array = if is_kept { self.kept(Whole::Kept)? } else { self.clone() };
        array.moved(Move::Spread { axis }, shape, copies)
    }

    /// `RESHAPE(self, shape)`.
    #[must_use]
    pub fn reshape(&self, shape: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let extents = Vec::from_iter(shape.into_iter().take(MAX_RANK + 1).map(Into::into));
        Self::intrinsic("RESHAPE", &Vec::from_iter(extents.iter().chain([self])), || {
            ensure!(
                self.rank() > 0 && !extents.is_empty(),
                Rank,
                "SOURCE and the result must be arrays"
            );
            require_closed(self.shape())?;
            let least = extents.iter().filter_map(Self::constant).min().unwrap_or(0);
            ensure!(least >= 0, Shape, "SHAPE has the negative extent {least}");
            let (extents, shape): (Vec<_>, Shape) =
                extents.iter().map(Self::as_extent).collect::<Result<_>>()?;
            if let (Some(size), Some(needed)) = (known_size(self.shape()), known_size(&shape)) {
                ensure!(size >= needed, Shape, "SOURCE has {size} of the {needed} elements");
            }
            let is_regular = self.rank() == 1 || !self.traits().is_irregular;
            let array = if is_regular { self.clone() } else { self.kept(Whole::Contiguous)? };
            array.moved(Move::Reshape, shape, extents)
        })
    }

    /// `CSHIFT(self, shift, dim)`. The shift is a scalar, or an array that lacks that dimension.
    #[must_use]
    pub fn cshift(&self, shift: impl Into<Self>, dim: usize) -> Self {
        let shift = shift.into();
        Self::intrinsic("CSHIFT", &[self, &shift], || self.rotated(&shift, dim))
    }

    fn rotated(&self, shift: &Self, dim: usize) -> Result<Self> {
        let axis = require_axis(dim, self.rank())?;
        require_closed(self.shape())?;
        unify("SHIFT", &[Category::Integer], &[shift])?;
        self.require_across(axis, shift).map_err(|error| error.within("SHIFT"))?;
        let amount = shift.modulo(self.size(dim).max(1)).convert(ElementType::INTEGER8);
        self.moved(Move::Shift { axis }, self.shape().clone(), [amount.kept(Whole::Kept)?])
    }

    /// `EOSHIFT(self, shift, boundary, dim)`. The boundary may have the same shapes as the shift.
    #[must_use]
    pub fn eoshift(&self, shift: impl Into<Self>, boundary: impl Into<Self>, dim: usize) -> Self {
        let (shift, boundary) = (shift.into(), boundary.into());
        Self::intrinsic("EOSHIFT", &[self, &shift, &boundary], || {
            let (rotated, extent) = (self.rotated(&shift, dim)?, self.size(dim));
            self.require_across(dim - 1, &boundary).map_err(|error| error.within("BOUNDARY"))?;
            let across = |it: Self| if it.rank() > 0 { it.broadcast(dim) } else { it };
            let others = (1..=self.rank()).filter(|other| *other != dim);
            let own = others.fold(Self::indices(&extent), |it, other| it.broadcast(other));
            let shift = across(shift.max(-&extent).min(&extent).convert(ElementType::INTEGER8));
            let is_inside = own.greater(-&shift) & own.less_or_equal(&extent - &shift);
            Ok(rotated.merge(across(boundary.assigned_to(self.ty())?), is_inside))
        })
    }

    /// Requires a scalar, or an array of its own shape without that axis.
    fn require_across(&self, axis: usize, other: &Self) -> Result<()> {
        let (rank, needed) = (other.rank(), self.rank() - 1);
        ensure!(
            rank == 0 || rank == needed,
            Rank,
            "it has rank {rank}, where rank {needed} or a scalar is needed"
        );
        conform(&without::<_, Shape>(self.shape(), axis), other.shape()).map(drop)
    }

    /// A vector subscript: `self(:, subscripts, :)`, with the subscripts in dimension `dim`.
    ///
    /// They count from the lower bound of a view, and otherwise from 1. They may have any rank, and
    /// their dimensions take the place of that one. With checks on, one that is out of bounds is
    /// reported. With checks off it gives any value, and touches no memory.
    #[must_use]
    pub fn subscript(&self, dim: usize, subscripts: impl Into<Self>) -> Self {
        let subscripts = subscripts.into();
        Self::intrinsic("subscript", &[self, &subscripts], || {
            let axis = require_axis(dim, self.rank())?;
            require_closed(self.shape())?;
            unify("a subscript", &[Category::Integer], &[&subscripts])?;
            let is_wide = subscripts.ty().kind() > 8;
            let subscripts =
                if is_wide { subscripts.max(i64::MIN).min(i64::MAX) } else { subscripts.clone() };
            let shape = [&self.shape()[..axis], subscripts.shape(), &self.shape()[dim..]].concat();
            let movement = Move::Subscript { axis, lower_bound: self.lower_bound(axis) };
            self.moved(movement, shape.into(), [subscripts.convert(ElementType::INTEGER8)])
        })
    }

    /// A view's dimension keeps its bounds until it is subscripted.
    pub(super) fn lower_bound(&self, mut axis: usize) -> Index {
        let mut array = self;
        while let (Term::Move(Move::Subscript { axis: own, .. }), [subscripts, inner]) =
            (array.term(), array.operands())
        {
            if array.is_rebased() || (*own..own + subscripts.rank()).contains(&axis) {
                return 1.into();
            }
            (array, axis) = (inner, if axis < *own { axis } else { axis + 1 - subscripts.rank() });
        }
        match array.term() {
            Term::View(view) if !array.is_rebased() => view.dimensions[axis].lower_bound,
            _ => 1.into(),
        }
    }

    pub(super) fn slice(&self, axis: usize, place: i64) -> Result<Self> {
        self.moved(Move::Slice { axis, place }, without(self.shape(), axis), [])
    }

    fn moved(
        &self,
        movement: Move,
        shape: Shape,
        before: impl IntoIterator<Item = Self>,
    ) -> Result<Self> {
        let operands = Operands::from_iter(before.into_iter().chain([self.clone()]));
        Self::new(self.ty(), Term::Move(movement), shape, operands)
    }

    /// A scalar integer whose value is known before the loops, and the extent that it stands for.
    fn as_extent(&self) -> Result<(Self, Extent)> {
        unify("an extent", &[Category::Integer], &[self])?;
        ensure!(self.rank() == 0, Rank, "an extent must be a scalar, but has rank {}", self.rank());
        let number = self.convert(ElementType::INTEGER8);
        let extent =
            number.constant().map_or(Extent::Unknown, |it| Extent::Known(it.max(0) as i64));
        Ok((number.kept(Whole::Kept)?, extent))
    }
}
