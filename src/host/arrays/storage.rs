//! A descriptor in Rust's memory.

use std::ffi::c_void;

use super::ArrayElement;
use crate::error::{Result, ensure};
use crate::layout::{Attribute, DescriptorLayout, Field, MAX_RANK, type_code};
use crate::types::Category;

/// Room for the highest rank and the addendum, since the runtime may fill in either.
#[derive(Clone)]
#[repr(C, align(8))]
pub(super) struct Storage {
    bytes: [u8; 8 + (4 + 3 * MAX_RANK) * WORD],
    pub layout: DescriptorLayout,
}

const WORD: usize = size_of::<isize>();

impl Storage {
    /// A scalar with no address.
    pub fn new<T: ArrayElement>(attribute: Attribute) -> Self {
        let layout = DescriptorLayout::host(None);
        let mut storage = Self { bytes: [0; _], layout };
        let addendum = T::TYPE.category() == Category::Derived;
        let header = layout.header(0, type_code(T::TYPE), attribute, addendum);
        storage.write(Field::Version, &header.to_ne_bytes());
        storage.set(Field::ElementLength, size_of::<T>().cast_signed());
        storage
    }

    pub fn set_layout(&mut self, layout: DescriptorLayout) {
        self.layout = layout;
        self.write(Field::Version, &layout.version().to_ne_bytes());
    }

    /// Sets the rank, and each dimension's extent and byte stride, with a lower bound of 1.
    pub fn set_dimensions(
        &mut self,
        dimensions: impl ExactSizeIterator<Item = (isize, isize)>,
    ) -> Result<()> {
        let rank = dimensions.len();
        ensure!(
            rank <= MAX_RANK,
            Rank,
            "rank {rank} is above {MAX_RANK}, the most that Fortran has"
        );
        self.write(Field::Rank, &[rank as u8]);
        for (dimension, (extent, stride)) in dimensions.enumerate() {
            self.set(Field::LowerBound(dimension), 1);
            self.set(Field::Extent(dimension), extent);
            self.set(Field::Stride(dimension), stride);
        }
        self.set(Field::TypeInfo(rank), 0);
        self.set(Field::LengthParameter(rank), 0);
        Ok(())
    }

    fn write(&mut self, field: Field, bytes: &[u8]) {
        self.bytes[self.layout.offset(field) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn set(&mut self, field: Field, value: isize) {
        self.write(field, &value.to_ne_bytes());
    }

    pub fn get(&self, field: Field) -> isize {
        let bytes = &self.bytes[self.layout.offset(field) as usize..];
        isize::from_ne_bytes(std::array::from_fn(|position| bytes[position]))
    }

    pub fn byte(&self, field: Field) -> u8 {
        self.bytes[self.layout.offset(field) as usize]
    }

    pub fn rank(&self) -> usize {
        usize::from(self.byte(Field::Rank)).min(MAX_RANK)
    }

    pub fn shape(&self) -> Vec<usize> {
        let extent = |dimension| self.get(Field::Extent(dimension)).max(0).cast_unsigned();
        (0..self.rank()).map(extent).collect()
    }

    pub fn base<T>(&self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.get(Field::Base).cast_unsigned())
    }

    pub fn set_base<T>(&mut self, base: *const T) {
        self.set(Field::Base, base.expose_provenance().cast_signed());
    }

    pub fn as_ptr(&self) -> *const c_void {
        self.bytes.as_ptr().cast()
    }

    pub fn as_mut_ptr(&mut self) -> *mut c_void {
        self.bytes.as_mut_ptr().cast()
    }
}
