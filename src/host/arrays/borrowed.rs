//! Descriptors over Rust's own arrays.

use std::{ffi::c_void, fmt, marker::PhantomData};

use super::{ArrayElement, storage::Storage};
use crate::error::{Result, ensure, error};
use crate::layout::{Attribute, DescriptorLayout, Field};
use crate::table::Runtime;

/// A Fortran descriptor of memory that Rust owns. Nothing is copied.
///
/// It is made from a slice or an `ndarray` view, and borrows that for its lifetime. Fortran may
/// write to the elements only if the borrow is mutable.
///
/// ```
/// use fortlift::host::{BorrowedArray, Order};
///
/// let numbers = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
/// let matrix = BorrowedArray::from(&numbers[..]).reshaped(&[2, 3], Order::RowMajor)?;
/// assert_eq!(matrix.shape(), [2, 3]);
/// // 6, 4, 2: from the last element, three of them, two apart.
/// let backwards = BorrowedArray::from(&numbers[..]).strided(5, &[(3, -2)])?;
/// let argument = backwards.as_ptr();
/// # Ok::<(), fortlift::Error>(())
/// ```
pub struct BorrowedArray<'a> {
    storage: Storage,
    /// The elements' type is erased, and need not be `Send` or `Sync`.
    borrow: PhantomData<&'a *mut ()>,
}

/// Which subscript varies fastest in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The first, as in Fortran.
    ColumnMajor,
    /// The last, as in C and Rust.
    RowMajor,
}

impl BorrowedArray<'_> {
    /// `steps` are in elements, and are those of an array that exists.
    #[cfg(feature = "ndarray")]
    fn of_view<T: ArrayElement>(first: *const T, shape: &[usize], steps: &[isize]) -> Result<Self> {
        let dimensions = shape.iter().copied().zip(steps.iter().copied());
        Self::of_slice(first, 0).with_dimensions(dimensions, size_of::<T>().cast_signed())
    }

    fn with_dimensions(
        mut self,
        dimensions: impl Iterator<Item = (usize, isize)>,
        unit: isize,
    ) -> Result<Self> {
        let convert = |(extent, step): (usize, isize)| {
            // A step that is never taken may be anything.
            let stride = step.checked_mul(unit).or((extent <= 1).then_some(unit));
            isize::try_from(extent).ok().zip(stride)
        };
        let dimensions: Option<Vec<_>> = dimensions.map(convert).collect();
        let dimensions =
            dimensions.ok_or_else(|| error!(Limit, "an extent or stride is too large"))?;
        self.storage.set_dimensions(dimensions.into_iter())?;
        Ok(self)
    }

    fn of_slice<T: ArrayElement>(first: *const T, length: usize) -> Self {
        let mut storage = Storage::new::<T>(Attribute::Other);
        storage.set_base(first);
        // Only a slice of empty strings can be longer.
        let extent = isize::try_from(length).unwrap_or(isize::MAX);
        _ = storage.set_dimensions([(extent, size_of::<T>().cast_signed())].into_iter());
        Self { storage, borrow: PhantomData }
    }

    /// The extent and byte stride of a vector.
    fn vector(&self) -> Result<(usize, isize)> {
        let rank = self.storage.rank();
        ensure!(
            rank == 1,
            Rank,
            "only a vector can be given a new shape, and this array has rank {rank}"
        );
        Ok((self.storage.get(Field::Extent(0)).cast_unsigned(), self.storage.get(Field::Stride(0))))
    }

    /// All the elements of a vector, as an array of this shape. An empty shape makes a scalar.
    pub fn reshaped(self, shape: &[usize], order: Order) -> Result<Self> {
        let (length, unit) = self.vector()?;
        let size = match shape.contains(&0) {
            true => Some(0),
            false => shape.iter().try_fold(1_usize, |size, extent| size.checked_mul(*extent)),
        };
        ensure!(size == Some(length), Shape, "the shape {shape:?} does not hold {length} elements");
        let mut dimensions: Vec<_> = shape.iter().map(|&extent| (extent, 0)).collect();
        let mut step = isize::from(length > 0);
        let mut next = |dimension: &mut (usize, isize)| {
            dimension.1 = step;
            step = step.wrapping_mul(dimension.0.cast_signed());
        };
        match order {
            Order::ColumnMajor => dimensions.iter_mut().for_each(&mut next),
            Order::RowMajor => dimensions.iter_mut().rev().for_each(&mut next),
        }
        self.with_dimensions(dimensions.into_iter(), unit)
    }

    /// Some of the elements of a vector: from the one at position `first`, counted from 0, with an
    /// extent and a step for each dimension. Steps are in elements, and may be negative or zero.
    pub fn strided(mut self, first: usize, dimensions: &[(usize, isize)]) -> Result<Self> {
        let (length, unit) = self.vector()?;
        if dimensions.iter().all(|&(extent, _)| extent > 0) {
            let (mut lowest, mut highest) = (first as i128, first as i128);
            for &(extent, step) in dimensions {
                let reach = (extent as i128 - 1) * step as i128;
                lowest = lowest.saturating_add(reach.min(0));
                highest = highest.saturating_add(reach.max(0));
            }
            ensure!(
                lowest >= 0 && highest < length as i128,
                OutOfBounds,
                "the steps reach positions {lowest} to {highest}, in a vector of {length} elements"
            );
            let base = self.storage.base::<u8>().wrapping_offset(first.cast_signed() * unit);
            self.storage.set_base(base);
        }
        self.with_dimensions(dimensions.iter().copied(), unit)
    }

    /// Sets the lower bounds, which start as 1. A `BIND(C)` procedure expects 0.
    pub fn with_lower_bounds(mut self, bounds: &[isize]) -> Result<Self> {
        let (rank, count) = (self.storage.rank(), bounds.len());
        ensure!(count == rank, SubscriptCount, "{count} lower bounds for an array of rank {rank}");
        for (dimension, &bound) in bounds.iter().enumerate() {
            let extent = self.storage.get(Field::Extent(dimension));
            ensure!(
                bound.checked_add(extent).is_some(),
                Limit,
                "the lower bound {bound} is too large"
            );
            // An empty dimension has the lower bound 1 (F2018 16.9.109).
            self.storage.set(Field::LowerBound(dimension), if extent == 0 { 1 } else { bound });
        }
        Ok(self)
    }

    /// Marks the descriptor with the `CFI_VERSION` of that runtime, in place of Flang 22's.
    #[must_use]
    pub fn with_runtime(mut self, runtime: impl Into<Runtime>) -> Self {
        self.storage.set_layout(DescriptorLayout::host(Some(&runtime.into())));
        self
    }

    /// The extent of each dimension.
    pub fn shape(&self) -> Vec<usize> {
        self.storage.shape()
    }

    /// The descriptor's address, to pass for an assumed-shape or assumed-rank dummy. It is valid
    /// until this value is moved or dropped.
    pub fn as_ptr(&self) -> *const c_void {
        self.storage.as_ptr()
    }
}

impl<'a, T: ArrayElement> From<&'a [T]> for BorrowedArray<'a> {
    fn from(elements: &'a [T]) -> Self {
        Self::of_slice(elements.as_ptr(), elements.len())
    }
}

impl<'a, T: ArrayElement> From<&'a mut [T]> for BorrowedArray<'a> {
    fn from(elements: &'a mut [T]) -> Self {
        Self::of_slice(elements.as_mut_ptr(), elements.len())
    }
}

/// `view[[i, j]]` is Fortran's `a(i + 1, j + 1)`, whatever the order in memory.
#[cfg(feature = "ndarray")]
impl<'a, T: ArrayElement, D: ndarray::Dimension> TryFrom<ndarray::ArrayView<'a, T, D>>
    for BorrowedArray<'a>
{
    type Error = crate::Error;

    fn try_from(view: ndarray::ArrayView<'a, T, D>) -> Result<Self> {
        Self::of_view(view.as_ptr(), view.shape(), view.strides())
    }
}

/// `view[[i, j]]` is Fortran's `a(i + 1, j + 1)`, whatever the order in memory.
#[cfg(feature = "ndarray")]
impl<'a, T: ArrayElement, D: ndarray::Dimension> TryFrom<ndarray::ArrayViewMut<'a, T, D>>
    for BorrowedArray<'a>
{
    type Error = crate::Error;

    fn try_from(mut view: ndarray::ArrayViewMut<'a, T, D>) -> Result<Self> {
        Self::of_view(view.as_mut_ptr(), view.shape(), view.strides())
    }
}

impl fmt::Debug for BorrowedArray<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BorrowedArray").field("shape", &self.shape()).finish_non_exhaustive()
    }
}
