//! What is known of an expression's shape while it is built.

use smallvec::SmallVec;

use crate::descriptor::View;
use crate::error::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Extent {
    Known(i64),
    Unknown,
    /// It was broadcast, and is that of whatever it meets.
    Open,
}

pub(super) type Shape = SmallVec<[Extent; 2]>;

pub(super) fn shape_of(view: &View) -> Shape {
    let known = view.shape().map(|extent| extent.constant().filter(|it| *it >= 0));
    known.map(|extent| extent.map_or(Extent::Unknown, Extent::Known)).collect()
}

/// The shape of two operands together. A scalar conforms to any.
pub(super) fn conform(a: &[Extent], b: &[Extent]) -> Result<Shape> {
    use Extent::*;
    if a.is_empty() || b.is_empty() {
        return Ok(a.iter().chain(b).copied().collect());
    }
    let (rank, other) = (a.len(), b.len());
    ensure!(rank == other, Rank, "arrays of rank {rank} and {other} do not conform");
    let both = a.iter().zip(b).map(|pair| match pair {
        (Known(a), Known(b)) => {
            ensure!(a == b, Shape, "the shapes do not conform: extents {a} and {b}");
            Ok(Known(*a))
        }
        (Open, other) | (Unknown, other @ Known(_)) | (other, _) => Ok(*other),
    });
    both.collect()
}

pub(super) fn require_closed(shape: &[Extent]) -> Result<()> {
    let Some(open) = shape.iter().position(|extent| *extent == Extent::Open) else { return Ok(()) };
    Err(crate::error::error!(
        Shape,
        "dimension {} is broadcast, and no other operand gives its extent; use `spread`",
        open + 1
    ))
}

/// From a `DIM`, which counts from 1, to an axis.
pub(super) fn require_axis(dim: usize, rank: usize) -> Result<usize> {
    ensure!(
        (1..=rank).contains(&dim),
        OutOfBounds,
        "DIM={dim} is out of range for an array of rank {rank}"
    );
    Ok(dim - 1)
}

pub(super) fn without<T: Copy, C: FromIterator<T>>(all: &[T], axis: usize) -> C {
    all[..axis].iter().chain(&all[axis + 1..]).copied().collect()
}

pub(super) fn known_size(shape: &[Extent]) -> Option<i64> {
    let product = |size: i64, extent: &Extent| match extent {
        Extent::Known(extent) => Some(size.saturating_mul(*extent)),
        _ => None,
    };
    shape.iter().try_fold(1, product)
}
