//! Typed memory, whether Rust's or Fortran's, and copies of it.

use std::{ptr, slice};

use smallvec::SmallVec;

use super::source::{Entity, Term, TypeId};
use crate::error::{Result, error};
use crate::host::ArrayElement;
use crate::types::{Category, ElementType};

/// The type that some data has at run time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ty {
    /// There is no data, so any type will do.
    #[default]
    Any,
    Intrinsic(ElementType),
    Address,
    Derived(TypeId),
    /// An extension of this type that the source does not show.
    Extension(TypeId),
    /// A struct of Rust's, or a derived type of which nothing is known.
    Struct,
    /// Rust's `bool`, which converts to any logical kind.
    Bool,
    /// Rust's `usize`, which converts to any integer kind that can hold it.
    Size,
    /// UTF-8, which converts to any character kind.
    Text,
}

impl Ty {
    #[inline]
    pub fn of<T: ArrayElement>() -> Self {
        match T::TYPE {
            ElementType::DERIVED => Self::Struct,
            ElementType::LOGICAL1 => Self::Bool,
            ty => Self::Intrinsic(ty),
        }
    }

    /// The Fortran type that it has where no declaration gives one, and the size of that.
    pub fn settled(self, bytes: usize) -> (Self, usize) {
        match self {
            Self::Bool => (Self::Intrinsic(ElementType::LOGICAL4), 4),
            Self::Size => (Self::Intrinsic(ElementType::INTEGER8), 8),
            Self::Text => (Self::Intrinsic(ElementType::CHARACTER1), bytes),
            other => (other, bytes),
        }
    }

    /// The nearest that has the same bytes.
    pub fn element_type(self) -> ElementType {
        match self {
            Self::Any => ElementType::UNLIMITED,
            Self::Intrinsic(ty) => ty,
            Self::Address | Self::Size => ElementType::INTEGER8,
            Self::Derived(_) | Self::Extension(_) | Self::Struct => ElementType::DERIVED,
            Self::Bool => ElementType::LOGICAL1,
            Self::Text => ElementType::CHARACTER1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Dimension {
    pub lower: isize,
    /// -1 for the last of an assumed size.
    pub extent: isize,
    /// In bytes.
    pub stride: isize,
}

/// A scalar or an array. It owns nothing.
#[derive(Clone, Debug, Default)]
pub struct Data {
    pub ty: Ty,
    /// Null if it is not allocated, not associated or absent.
    pub base: *mut u8,
    /// Of one element.
    pub bytes: usize,
    /// Flang's description of a derived type, or gfortran's virtual table; 0 until one is needed.
    pub description: usize,
    pub dimensions: SmallVec<[Dimension; 2]>,
}

impl Data {
    #[inline]
    pub fn scalar(ty: Ty, base: *const u8, bytes: usize) -> Self {
        Self { ty, base: base.cast_mut(), bytes, description: 0, dimensions: SmallVec::new() }
    }

    #[inline]
    pub fn vector(ty: Ty, base: *const u8, bytes: usize, length: usize) -> Self {
        let only =
            Dimension { lower: 1, extent: length.cast_signed(), stride: bytes.cast_signed() };
        Self {
            dimensions: SmallVec::from_buf_and_len([only; 2], 1),
            ..Self::scalar(ty, base, bytes)
        }
    }

    /// The same storage, in Fortran's order with these extents and lower bounds of 1.
    pub fn with_shape(mut self, extents: impl IntoIterator<Item = isize>) -> Self {
        let mut next = self.bytes.cast_signed();
        let dimension = |extent: isize| {
            let stride = next;
            next = next.wrapping_mul(extent);
            Dimension { lower: 1, extent, stride }
        };
        self.dimensions = extents.into_iter().map(dimension).collect();
        self
    }

    /// The same storage, with the constant bounds of a component or a variable.
    pub fn with_bounds(self, entity: &Entity) -> Self {
        let extents = entity.bounds.iter().map(|it| it.extent.as_ref().and_then(Term::constant));
        let mut data = self.with_shape(extents.map(|extent| extent.unwrap_or(0).max(0) as isize));
        for (dimension, bounds) in data.dimensions.iter_mut().zip(&entity.bounds) {
            dimension.lower = bounds.lower.constant().unwrap_or(1) as isize;
        }
        data
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.dimensions.len()
    }

    pub fn extents(&self) -> impl Iterator<Item = isize> + Clone {
        self.dimensions.iter().map(|dimension| dimension.extent)
    }

    /// Whether its last extent is not known.
    #[inline]
    pub fn is_assumed_size(&self) -> bool {
        self.dimensions.last().is_some_and(|last| last.extent < 0)
    }

    /// The number of elements. An assumed size counts as the most that there can be.
    #[inline]
    pub fn count(&self) -> usize {
        self.extents().fold(1, |count, extent| count.saturating_mul(extent.cast_unsigned()))
    }

    #[inline]
    pub fn is_contiguous(&self) -> bool {
        let mut next = self.bytes.cast_signed();
        let follows = |it: &Dimension| {
            let is_next = it.stride == next || it.extent == 1;
            next = next.wrapping_mul(it.extent);
            is_next
        };
        self.dimensions.iter().all(follows) || self.count() == 0
    }

    /// The address of an element, by its position in Fortran's order. A scalar is every element.
    #[inline]
    pub fn element(&self, mut position: usize) -> *mut u8 {
        let Some((last, others)) = self.dimensions.split_last() else { return self.base };
        let mut offset = 0;
        for &Dimension { extent, stride, .. } in others {
            let extent = extent.cast_unsigned().max(1);
            offset += (position % extent).cast_signed() * stride;
            position /= extent;
        }
        self.base.wrapping_offset(offset + position.cast_signed() * last.stride)
    }

    pub fn nth(&self, position: usize) -> Self {
        Self {
            description: self.description,
            ..Self::scalar(self.ty, self.element(position), self.bytes)
        }
    }

    /// The value of an integer or a logical scalar.
    ///
    /// # Safety
    ///
    /// It must be there to read.
    #[inline]
    pub unsafe fn integer(&self) -> i128 {
        // SAFETY: the caller's promise.
        unsafe {
            match self.bytes {
                1 => self.base.cast::<i8>().read().into(),
                2 => self.base.cast::<i16>().read_unaligned().into(),
                4 => self.base.cast::<i32>().read_unaligned().into(),
                8 if self.ty == Ty::Size => self.base.cast::<u64>().read_unaligned().into(),
                8 => self.base.cast::<i64>().read_unaligned().into(),
                _ => self.base.cast::<i128>().read_unaligned(),
            }
        }
    }

    /// Stores the low bytes of an integer in a scalar.
    ///
    /// # Safety
    ///
    /// It must be there to write.
    #[inline]
    pub unsafe fn set_integer(&self, value: i128) {
        let bytes = value.to_ne_bytes();
        let low = if cfg!(target_endian = "big") {
            &bytes[16 - self.bytes..]
        } else {
            &bytes[..self.bytes]
        };
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(low.as_ptr(), self.base, low.len()) }
    }

    /// The code of each character of a scalar.
    ///
    /// # Safety
    ///
    /// As for [`integer`](Self::integer).
    pub unsafe fn codes(&self) -> impl DoubleEndedIterator<Item = u32> + ExactSizeIterator {
        let kind = usize::from(self.ty.element_type().kind());
        let letters = Self::vector(self.ty, self.base, kind, self.bytes / kind);
        // SAFETY: the caller's promise.
        (0..letters.count()).map(
            move |at| unsafe { letters.nth(at).integer() } as u32 & (u32::MAX >> (32 - 8 * kind)),
        )
    }

    /// Stores characters in a scalar, cut short or followed by blanks.
    ///
    /// # Safety
    ///
    /// As for [`set_integer`](Self::set_integer).
    pub unsafe fn set_codes(&self, codes: impl Iterator<Item = u32>) {
        let kind = usize::from(self.ty.element_type().kind());
        let letters = Self::vector(self.ty, self.base, kind, self.bytes / kind);
        for (at, code) in (0..letters.count()).zip(codes.chain(std::iter::repeat(' '.into()))) {
            // SAFETY: the caller's promise.
            unsafe { letters.nth(at).set_integer(code.into()) }
        }
    }

    /// A character scalar. What is not Unicode becomes U+FFFD.
    ///
    /// # Safety
    ///
    /// As for [`integer`](Self::integer).
    pub unsafe fn text(&self) -> String {
        // SAFETY: the caller's promise.
        unsafe {
            match self.ty.element_type().kind() {
                1 => String::from_utf8_lossy(slice::from_raw_parts(self.base, self.bytes)).into(),
                _ => self.codes().map(|it| char::from_u32(it).unwrap_or('\u{fffd}')).collect(),
            }
        }
    }

    /// The length that it has as a character of that kind.
    ///
    /// # Safety
    ///
    /// As for [`integer`](Self::integer).
    pub unsafe fn length(&self, kind: usize) -> usize {
        // SAFETY: the caller's promise.
        let letters = |at| unsafe { self.nth(at).text() }.chars().count();
        match self.ty {
            Ty::Text if kind > 1 => (0..self.count()).map(letters).max().unwrap_or(0),
            _ => self.bytes / kind,
        }
    }

    /// Gives each element the value of that of `from`, or of the scalar that `from` is. Their types
    /// are alike, but for what [`Ty`] converts and for lengths. Components are shared, not copied.
    ///
    /// # Safety
    ///
    /// Both must be there, and have as many elements.
    pub unsafe fn copy_from(&self, from: &Self) {
        let (ty, count) = (self.ty.element_type(), self.count());
        let is_alike =
            (ty, self.bytes) == (from.ty.element_type(), from.bytes) && self.ty != Ty::Bool;
        // SAFETY: the caller's promise.
        unsafe {
            if is_alike && from.count() == count && self.is_contiguous() && from.is_contiguous() {
                return ptr::copy(from.base, self.base, count * self.bytes);
            }
            for at in 0..count {
                if is_alike {
                    ptr::copy(from.element(at), self.element(at), self.bytes);
                    continue;
                }
                let (to, from) = (self.nth(at), from.nth(at));
                match ty.category() {
                    Category::Character if from.ty == Ty::Text && ty.kind() > 1 => {
                        to.set_codes(from.text().chars().map(u32::from));
                    }
                    Category::Character if ty.kind() == 1 => {
                        let kept = to.bytes.min(from.bytes);
                        ptr::copy(from.base, to.base, kept);
                        to.base.add(kept).write_bytes(b' ', to.bytes - kept);
                    }
                    Category::Character => to.set_codes(from.codes()),
                    Category::Logical => to.set_integer((from.integer() != 0).into()),
                    _ => to.set_integer(from.integer()),
                }
            }
        }
    }
}

/// Memory from `malloc`, which is where every Fortran compiler gets an allocatable's.
#[derive(Debug)]
pub struct Block(pub *mut u8);

impl Block {
    /// Zeros for data of that shape, and one more, which ends a string for C.
    pub fn for_data(data: &mut Data) -> Result<Self> {
        let bytes = data.count().checked_mul(data.bytes).and_then(|bytes| bytes.checked_add(1));
        // SAFETY: it takes any size.
        let base = bytes.map_or(ptr::null_mut(), |bytes| unsafe { libc::calloc(bytes, 1) });
        if base.is_null() {
            return Err(error!(
                Limit,
                "there is no memory for {} elements of {} bytes",
                data.count(),
                data.bytes
            ));
        }
        data.base = base.cast();
        Ok(Self(base.cast()))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it is null, or this value's alone.
        unsafe { libc::free(self.0.cast()) }
    }
}

/// A contiguous stand-in for some data, of another kind or length if need be.
pub struct Temporary {
    _block: Block,
    /// The copy and the original, if changes go back.
    back: Option<(Data, Data)>,
}

impl Temporary {
    /// Makes `data` describe the stand-in.
    ///
    /// # Safety
    ///
    /// As for [`Data::copy_from`].
    pub unsafe fn new(data: &mut Data, ty: Ty, bytes: usize, goes_back: bool) -> Result<Self> {
        let mut copy = Data { ty, bytes, ..data.clone() }.with_shape(data.extents());
        let _block = Block::for_data(&mut copy)?;
        // SAFETY: the caller's promise.
        unsafe { copy.copy_from(data) };
        let original = std::mem::replace(data, copy);
        Ok(Self { _block, back: goes_back.then(|| (data.clone(), original)) })
    }

    /// # Safety
    ///
    /// The original must still be there.
    pub unsafe fn copy_back(&self) {
        if let Some((copy, original)) = &self.back {
            // SAFETY: the caller's promise.
            unsafe { original.copy_from(copy) }
        }
    }
}
