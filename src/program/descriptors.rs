//! Flang's and gfortran's descriptors in this process, whose addresses have 64 bits.

use std::{ptr, slice};

use super::data::{Data, Dimension, Ty};
use crate::layout::{Attribute, CFI_VERSION, MAX_RANK, type_code};
use crate::procedure::native_type;
use crate::types::{Category, ElementType};

/// The words in the larger kind of descriptor, of that rank.
pub const fn words(rank: usize) -> usize {
    5 + 3 * rank
}

pub type Room = [usize; words(MAX_RANK)];

/// Its dimensions follow, and then the addendum.
#[repr(C)]
struct Flang {
    base: *mut u8,
    bytes: usize,
    version: u32,
    rank: u8,
    code: i8,
    attribute: u8,
    has_addendum: u8,
}

/// The stride in elements and the two bounds of each dimension follow.
#[repr(C)]
struct Gfortran {
    base: *mut u8,
    offset: isize,
    bytes: usize,
    version: i32,
    rank: u8,
    code: u8,
    attribute: i16,
    span: usize,
}

/// There is an addendum for a derived type, and where the declaration `is_polymorphic`.
///
/// # Safety
///
/// There must be room for it.
#[inline]
pub unsafe fn write(to: *mut usize, data: &Data, attribute: Attribute, is_polymorphic: bool) {
    let (ty, rank) = (data.ty.element_type(), data.rank());
    let has_addendum = is_polymorphic || ty == ElementType::DERIVED;
    let head = Flang {
        base: data.base,
        bytes: data.bytes,
        version: CFI_VERSION,
        rank: rank as u8,
        code: type_code(if data.ty == Ty::Address { ElementType::DERIVED } else { ty }),
        attribute: attribute as u8,
        has_addendum: has_addendum.into(),
    };
    // SAFETY: the caller's promise.
    unsafe {
        to.cast::<Flang>().write(head);
        let dimensions = to.add(3).cast::<Dimension>();
        data.dimensions.iter().enumerate().for_each(|(at, it)| dimensions.add(at).write(*it));
        if has_addendum {
            dimensions.add(rank).cast::<[usize; 2]>().write([data.description, 0]);
        }
    }
}

/// For [`Ty::Any`], the type is the descriptor's own.
///
/// # Safety
///
/// It must be one of Flang's.
pub unsafe fn read(from: *const usize, ty: Ty) -> Data {
    // SAFETY: the caller's promise.
    unsafe {
        let Flang { base, bytes, rank, code, has_addendum, .. } = from.cast::<Flang>().read();
        let dimensions = slice::from_raw_parts(from.add(3).cast(), usize::from(rank).min(MAX_RANK));
        let description =
            if has_addendum & 1 == 1 { *from.add(3 + 3 * dimensions.len()) } else { 0 };
        let ty = if ty == Ty::Any && !base.is_null() { type_of(code) } else { ty };
        Data { ty, base, bytes, description, dimensions: dimensions.into() }
    }
}

fn type_of(code: i8) -> Ty {
    use Category::{Character, Complex, Integer, Logical, Real, Unsigned};
    let all = [Integer, Real, Complex, Logical, Character, Unsigned].into_iter();
    let mut all =
        all.flat_map(|it| it.kinds().iter().flat_map(move |kind| ElementType::new(it, *kind)));
    all.find(|ty| type_code(*ty) == code).map_or(Ty::Struct, Ty::Intrinsic)
}

/// # Safety
///
/// There must be room for it. The data's strides must be whole elements.
pub unsafe fn write_gfortrans(to: *mut usize, data: &Data) {
    let (&Data { base, bytes, .. }, mut offset) = (data, 0);
    // SAFETY: the caller's promise.
    unsafe {
        for (at, it) in data.dimensions.iter().enumerate() {
            let stride = it.stride / bytes.max(1).cast_signed();
            to.add(words(at)).cast::<[isize; 3]>().write([
                stride,
                it.lower,
                it.lower + it.extent - 1,
            ]);
            offset -= stride * it.lower;
        }
        let (rank, code) = (data.rank() as u8, native_type(data.ty.element_type()) as u8);
        ptr::write(
            to.cast(),
            Gfortran { base, offset, bytes, version: 0, rank, code, attribute: 0, span: bytes },
        );
    }
}

/// Completes `data`, which has its type, size and base, with the dimensions.
///
/// # Safety
///
/// It must be one of gfortran's, of that rank, that has data.
pub unsafe fn read_gfortrans(
    from: *const usize,
    rank: usize,
    attribute: Attribute,
    data: &mut Data,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let unit = if attribute == Attribute::Pointer {
            (*from.cast::<Gfortran>()).span
        } else {
            data.bytes
        };
        let dimension = |at| {
            let [stride, lower, upper] = from.add(words(at)).cast::<[isize; 3]>().read();
            Dimension {
                lower,
                extent: (upper - lower + 1).max(0),
                stride: stride * unit.cast_signed(),
            }
        };
        data.dimensions = (0..rank).map(dimension).collect();
    }
}
