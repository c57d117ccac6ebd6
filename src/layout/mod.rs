//! Where Flang keeps each field of a descriptor, and its codes for types and attributes.

use std::fmt;

use crate::error::{Result, ensure};
use crate::table::Runtime;
use crate::target::Target;
use crate::types::{Category, ElementType, Float};

/// The version in a descriptor, since Flang 20 and before.
pub(crate) const CFI_VERSION: u32 = 20240719;
pub(crate) const CFI_VERSION_19: u32 = 20180515;

/// The most dimensions that an array can have.
pub const MAX_RANK: usize = 15;

/// What kind of object a descriptor describes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Attribute {
    /// Neither a pointer nor an allocatable.
    #[default]
    Other = 0,
    /// `POINTER`.
    Pointer = 1,
    /// `ALLOCATABLE`.
    Allocatable = 2,
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Other => "neither a pointer nor an allocatable",
            Self::Pointer => "a pointer",
            Self::Allocatable => "an allocatable",
        })
    }
}

/// A field of a descriptor. Dimensions count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Base,
    ElementLength,
    /// An `i32`, which with the next four bytes makes the header word.
    Version,
    Rank,
    TypeCode,
    Attribute,
    /// Bit 0 says that the addendum is there.
    Extra,
    LowerBound(usize),
    Extent(usize),
    Stride(usize),
    /// The addendum's first word, after that many dimensions.
    TypeInfo(usize),
    /// The addendum's second word, after that many dimensions.
    LengthParameter(usize),
}

/// The descriptors of one runtime release on one target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DescriptorLayout {
    word: i32,
    big_endian: bool,
    long_is_a_word: bool,
    /// The kind of C's `long double`, if it has one.
    long_double: Option<u8>,
    release: u32,
}

impl DescriptorLayout {
    /// Without a runtime, descriptors are those of the newest release in the table.
    pub fn new(target: &Target, runtime: Option<&Runtime>) -> Self {
        Self {
            word: target.pointer_bytes() as i32,
            big_endian: target.is_big_endian(),
            long_is_a_word: !target.is_windows(),
            long_double: long_double_kind(target),
            release: runtime.map_or(22, Runtime::version),
        }
    }

    /// The descriptors of this process, even on a machine that has no classifier.
    pub fn host(runtime: Option<&Runtime>) -> Self {
        Self {
            word: size_of::<usize>() as i32,
            big_endian: cfg!(target_endian = "big"),
            long_is_a_word: !cfg!(windows),
            long_double: Target::host().ok().as_ref().and_then(long_double_kind),
            release: runtime.map_or(22, Runtime::version),
        }
    }

    pub fn offset(self, field: Field) -> i32 {
        let header = 2 * self.word;
        let after =
            |dimensions: usize, words| header + 8 + (3 * dimensions as i32 + words) * self.word;
        match field {
            Field::Base => 0,
            Field::ElementLength => self.word,
            Field::Version => header,
            Field::Rank => header + 4,
            Field::TypeCode => header + 5,
            Field::Attribute => header + 6,
            Field::Extra => header + 7,
            Field::LowerBound(dimensions) | Field::TypeInfo(dimensions) => after(dimensions, 0),
            Field::Extent(dimensions) | Field::LengthParameter(dimensions) => after(dimensions, 1),
            Field::Stride(dimensions) => after(dimensions, 2),
        }
    }

    pub fn size(self, rank: usize, addendum: bool) -> u32 {
        (self.offset(Field::TypeInfo(rank)) + if addendum { 2 * self.word } else { 0 }) as u32
    }

    /// `CFI_VERSION`.
    pub fn version(self) -> u32 {
        if self.release >= 20 { CFI_VERSION } else { CFI_VERSION_19 }
    }

    /// The eight bytes from [`Field::Version`] on, as one integer in the target's byte order.
    pub fn header(self, rank: usize, type_code: i8, attribute: Attribute, addendum: bool) -> i64 {
        let rest = [rank as u8, type_code as u8, attribute as u8, addendum.into()];
        let (low, high) = match self.big_endian {
            true => (u32::from_be_bytes(rest), self.version()),
            false => (self.version(), u32::from_le_bytes(rest)),
        };
        (u64::from(high) << 32 | u64::from(low)) as i64
    }

    /// Refuses a type that this release has no code for.
    pub fn require(self, ty: ElementType) -> Result<()> {
        ensure!(
            ty.category() != Category::Unsigned || self.release >= 20,
            UnsupportedType,
            "the runtime of Flang {} does not have {ty}",
            self.release
        );
        Ok(())
    }

    /// Each code that means this type: C has names of its own, such as `CFI_type_int`.
    pub fn codes(self, ty: ElementType) -> impl Iterator<Item = i8> {
        let (word, long) = (self.word as u8, if self.long_is_a_word { self.word as u8 } else { 4 });
        // Not `int_least16_t` to `int_least64_t`, whose codes Flang uses for LOGICAL.
        let integers = [
            (1, 1),
            (2, 2),
            (3, 4),
            (4, long),
            (5, 8),
            (6, word),
            (12, 1),
            (17, 1),
            (20, 8),
            (22, 8),
            (23, word),
            (24, word),
        ];
        let integers = integers.into_iter().filter_map(move |(code, kind)| {
            (ty.category() == Category::Integer && kind == ty.kind()).then_some(code)
        });
        let other = match ty.category() {
            Category::Real if Some(ty.kind()) == self.long_double => Some(30),
            Category::Complex if Some(ty.kind()) == self.long_double => Some(37),
            Category::Derived => Some(41),
            _ => None,
        };
        [type_code(ty)].into_iter().chain(integers).chain(other)
    }
}

fn long_double_kind(target: &Target) -> Option<u8> {
    match target.float_format(Float::LongDouble).ok()? {
        Float::F64 => Some(8),
        Float::F80 => Some(10),
        Float::F128 => Some(16),
        _ => None,
    }
}

/// `CFI_type_t`, which is the same in every release and on every target.
pub(crate) fn type_code(ty: ElementType) -> i8 {
    let codes: &[i8] = match ty.category() {
        Category::Integer => &[7, 8, 9, 10, 11],
        Category::Unsigned => &[45, 46, 47, 48, 49],
        Category::Logical => &[39, 13, 14, 15],
        Category::Real => &[25, 26, 27, 28, 29, 31],
        Category::Complex => &[32, 33, 34, 35, 36, 38],
        Category::Character => &[40, 43, 44],
        Category::Derived => &[42],
        Category::Unlimited => &[-1],
    };
    let mut kinds = ty.category().kinds().iter().zip(codes);
    kinds.find(|(kind, _)| **kind == ty.kind()).map_or(-1, |(_, code)| *code)
}
