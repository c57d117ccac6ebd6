//! Arrays that Fortran allocates and Rust frees.

use std::{ffi::c_void, fmt, marker::PhantomData, slice};

use super::{ArrayElement, storage::Storage};
use crate::error::{Result, ensure};
use crate::layout::{Attribute, DescriptorLayout, Field};
use crate::table::Runtime;
use crate::types::Category;

unsafe extern "C" {
    /// Flang's runtime, compiled Fortran and generated code all allocate with `malloc`.
    fn free(address: *mut c_void);
}

/// A Fortran `ALLOCATABLE` that Rust holds, and that frees its elements when dropped.
///
/// It starts unallocated. Pass [`as_mut_ptr`](Self::as_mut_ptr) for an allocatable dummy or
/// result, or for the result of a runtime entry, and then read it in place. Components of a derived
/// type are neither finalized nor freed.
pub struct OwnedArray<T> {
    storage: Storage,
    elements: PhantomData<Box<[T]>>,
}

impl<T: ArrayElement> OwnedArray<T> {
    /// An unallocated array of that rank, or a scalar for 0.
    pub fn unallocated(rank: usize) -> Result<Self> {
        let mut storage = Storage::new::<T>(Attribute::Allocatable);
        storage.set_dimensions(std::iter::repeat_n((0, 0), rank))?;
        Ok(Self { storage, elements: PhantomData })
    }

    #[cfg(feature = "compiler")]
    pub(crate) fn rank(&self) -> usize {
        self.storage.rank()
    }

    /// Marks the descriptor with the `CFI_VERSION` of that runtime, in place of Flang 22's.
    #[must_use]
    pub fn with_runtime(mut self, runtime: impl Into<Runtime>) -> Self {
        self.storage.set_layout(DescriptorLayout::host(Some(&runtime.into())));
        self
    }

    /// The descriptor's address, for code that only reads it. It is valid until this value is moved
    /// or dropped.
    pub fn as_ptr(&self) -> *const c_void {
        self.storage.as_ptr()
    }

    /// The descriptor's address, for code that allocates it. That code must leave it unallocated,
    /// or describing memory that is this value's alone and whose every element is defined.
    pub fn as_mut_ptr(&mut self) -> *mut c_void {
        self.storage.as_mut_ptr()
    }

    /// Fortran's `ALLOCATED`.
    pub fn is_allocated(&self) -> bool {
        !self.storage.base::<T>().is_null()
    }

    /// The extent of each dimension, if it is allocated.
    pub fn shape(&self) -> Vec<usize> {
        self.storage.shape()
    }

    /// The lower bound of each dimension, if it is allocated.
    pub fn lower_bounds(&self) -> Vec<isize> {
        (0..self.storage.rank())
            .map(|dimension| self.storage.get(Field::LowerBound(dimension)))
            .collect()
    }

    /// The elements in Fortran's order, if it is allocated and they are of type `T`.
    ///
    /// Strings whose length is known only at run time can be read as `[u8; 1]`, a character each.
    pub fn as_slice(&self) -> Result<&[T]> {
        let (first, length) = self.elements()?;
        // SAFETY: whoever allocated it vouched for the elements, whose type has been checked.
        Ok(unsafe { slice::from_raw_parts(first, length) })
    }

    /// [`as_slice`](Self::as_slice), to change them.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        let (first, length) = self.elements()?;
        // SAFETY: as above, and the borrow is exclusive.
        Ok(unsafe { slice::from_raw_parts_mut(first, length) })
    }

    /// The elements, with `view[[i, j]]` for the one that is `i` and `j` past the lower bounds.
    #[cfg(feature = "ndarray")]
    pub fn view(&self) -> Result<ndarray::ArrayViewD<'_, T>> {
        use ndarray::ShapeBuilder;
        let (shape, elements) = (self.shape(), self.as_slice()?);
        let whole = self.storage.get(Field::ElementLength).cast_unsigned() == size_of::<T>();
        ensure!(whole, ArgumentType, "the strings do not have length {}", size_of::<T>());
        ndarray::ArrayView::from_shape(ndarray::IxDyn(&shape).f(), elements).map_err(|cause| {
            crate::error::error!(Shape, "ndarray cannot hold the shape {shape:?}: {cause}")
        })
    }

    fn elements(&self) -> Result<(*mut T, usize)> {
        ensure!(self.is_allocated(), ArgumentValue, "the array is not allocated");
        let (code, size) =
            (self.storage.byte(Field::TypeCode), self.storage.get(Field::ElementLength));
        let by_character = T::TYPE.category() == Category::Character && size_of::<T>() == 1;
        ensure!(
            self.storage.layout.codes(T::TYPE).any(|right| right.cast_unsigned() == code)
                && (by_character || size.cast_unsigned() == size_of::<T>()),
            ArgumentType,
            "the array's elements have type code {code} and {size} bytes, so they are not {} of {}",
            T::TYPE,
            size_of::<T>(),
        );
        let shape = self.shape();
        let count = shape.iter().fold(1_usize, |count, extent| count.wrapping_mul(*extent));
        let length = if by_character { count * size.cast_unsigned() } else { count };
        Ok((self.storage.base(), length))
    }
}

impl<T> Drop for OwnedArray<T> {
    fn drop(&mut self) {
        // SAFETY: null, or memory from `malloc` that whoever allocated it gave to this value.
        unsafe { free(self.storage.base()) }
    }
}

impl<T: ArrayElement> fmt::Debug for OwnedArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = self.is_allocated().then(|| self.shape());
        f.debug_struct("OwnedArray").field("type", &T::TYPE).field("shape", &shape).finish()
    }
}
