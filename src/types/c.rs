//! Target-neutral C types.

use std::{fmt, sync::Arc};

use crate::error::{Result, ensure};

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Float {
    /// IEEE binary16, `_Float16`.
    F16,
    /// `float`.
    F32,
    /// `double`.
    F64,
    /// The x87 extended format. In IR it is an `i128` that holds the value's bytes in memory.
    F80,
    /// IEEE binary128, `_Float128`.
    F128,
    /// PowerPC's pair of doubles.
    DoubleDouble,
    /// Whichever of the others the target calls `long double`.
    LongDouble,
}

/// The type of an argument, a result or a field. It displays in the table's grammar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CType {
    /// `_Bool`: an `i8` that is 0 or 1.
    Bool,
    /// `int8_t`.
    I8,
    /// `int16_t`.
    I16,
    /// `int32_t`.
    I32,
    /// `int64_t`.
    I64,
    /// `__int128`.
    I128,
    /// `uint8_t`.
    U8,
    /// `uint16_t`.
    U16,
    /// `uint32_t`.
    U32,
    /// `uint64_t`.
    U64,
    /// `unsigned __int128`.
    U128,
    /// `ptrdiff_t`.
    Isize,
    /// `size_t`.
    Usize,
    /// Any pointer, to data or to code.
    Pointer,
    /// A real number.
    Float(Float),
    /// A complex number. Several ABIs treat it differently from a struct of two fields.
    Complex(Float),
    /// A struct or a union, by value.
    Struct(StructType),
    /// Fortran's pair of an address and a length. As an argument, the address is passed in place
    /// and the length after all arguments; as a result, the pair is passed before them.
    Character,
}

impl CType {
    /// `float`.
    pub const F32: Self = Self::Float(Float::F32);
    /// `double`.
    pub const F64: Self = Self::Float(Float::F64);

    /// Whether this type, or that of a field at any depth, passes the test.
    pub(crate) fn holds(&self, test: &impl Fn(&Self) -> bool) -> bool {
        match self {
            _ if test(self) => true,
            Self::Struct(fields) => fields.fields().iter().any(|(field, _)| field.holds(test)),
            _ => false,
        }
    }

    /// C's default argument promotions: the type that is passed for this one in place of `...`.
    pub(crate) fn promoted(&self) -> &Self {
        match self {
            Self::Bool | Self::I8 | Self::U8 | Self::I16 | Self::U16 => &Self::I32,
            Self::Float(Float::F32) => &Self::Float(Float::F64),
            _ => self,
        }
    }

    /// The fields in all, which is what a walk over the type costs.
    pub(crate) fn weight(&self) -> u32 {
        if let Self::Struct(fields) = self { fields.weight } else { 0 }
    }

    pub(crate) fn has_declared_alignment(&self) -> bool {
        matches!(self, Self::Struct(fields) if fields.align > 1)
    }

    /// For an integer or `_Bool`, whether it is signed.
    pub(crate) fn signed(&self) -> Option<bool> {
        use CType::*;
        match self {
            I8 | I16 | I32 | I64 | I128 | Isize => Some(true),
            Bool | U8 | U16 | U32 | U64 | U128 | Usize => Some(false),
            Pointer | Float(_) | Complex(_) | Struct(_) | Character => None,
        }
    }
}

/// The fields of a struct or a union. Each is a type and a count: more than one makes an array.
///
/// ```
/// use fortlift::abi::{CType, StructType};
///
/// let point = StructType::new([(CType::I8, 1), (CType::F32, 3)])?;
/// assert_eq!(CType::from(point).to_string(), "{i8, [f32; 3]}");
///
/// let either = StructType::union([(CType::I64, 1), (CType::F32, 3)])?.packed(4)?;
/// assert_eq!(either.to_string(), "packed(4) union {i64, [f32; 3]}");
/// # Ok::<(), fortlift::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StructType {
    fields: Arc<[(CType, u32)]>,
    is_union: bool,
    align: u32,
    packing: Option<u32>,
    /// The only field is an array of one element.
    array_of_one: bool,
    depth: u32,
    /// Fields in all, those of nested structs included, an array counting once.
    weight: u32,
}

impl StructType {
    /// These bound every walk over a type, however its parts are shared.
    const MAX_DEPTH: u32 = 64;
    const MAX_FIELDS: u32 = 1 << 16;
    /// A page, so that aligning the stack cannot step over its guard.
    const MAX_ALIGNMENT: u32 = 4096;

    /// A struct with C's natural layout. It may nest 64 deep and hold 65,536 fields in all.
    pub fn new(fields: impl IntoIterator<Item = (CType, u32)>) -> Result<Self> {
        let (mut kept, mut depth, mut weight) = (Vec::new(), 1, 0);
        for (ty, count) in fields {
            ensure!(count > 0, Unsupported, "an array of no elements has no portable ABI");
            weight += 1;
            if let CType::Struct(inner) = &ty {
                depth = depth.max(inner.depth + 1);
                weight += inner.weight;
            }
            ensure!(
                depth <= Self::MAX_DEPTH,
                Limit,
                "structs nest {} deep at most",
                Self::MAX_DEPTH
            );
            ensure!(
                weight <= Self::MAX_FIELDS,
                Limit,
                "a struct holds {} fields at most",
                Self::MAX_FIELDS
            );
            kept.push((ty, count));
        }
        ensure!(!kept.is_empty(), Unsupported, "a struct with no fields has no portable ABI");
        let (fields, is_union, array_of_one) = (kept.into(), false, false);
        Ok(Self { fields, is_union, align: 1, packing: None, array_of_one, depth, weight })
    }

    /// A union: every field is at offset 0. It has the limits of a struct.
    pub fn union(fields: impl IntoIterator<Item = (CType, u32)>) -> Result<Self> {
        Ok(Self { is_union: true, ..Self::new(fields)? })
    }

    /// A struct whose only field is an array, even of one element: s390x passes
    /// `struct { float x[1]; }` in another register than `struct { float x; }`.
    pub fn array(element: CType, count: u32) -> Result<Self> {
        Ok(Self { array_of_one: count == 1, ..Self::new([(element, count)])? })
    }

    /// Raises the alignment, as `__attribute__((aligned(bytes)))` on the struct does, to 4,096
    /// at most.
    pub fn aligned(self, bytes: u32) -> Result<Self> {
        ensure!(bytes.is_power_of_two(), ArgumentValue, "alignment {bytes} is not a power of two");
        ensure!(
            bytes <= Self::MAX_ALIGNMENT,
            Limit,
            "alignment {bytes} is above the most, {}",
            Self::MAX_ALIGNMENT
        );
        Ok(Self { align: bytes, ..self })
    }

    /// Aligns no field to more than `bytes`, as `#pragma pack(bytes)` does. With 1 there is no
    /// padding, as with `__attribute__((packed))`.
    ///
    /// No field may be, or hold, an [`aligned`](Self::aligned) struct: compilers disagree on those.
    pub fn packed(self, bytes: u32) -> Result<Self> {
        ensure!(
            matches!(bytes, 1 | 2 | 4 | 8 | 16),
            ArgumentValue,
            "packing {bytes} is not 1, 2, 4, 8 or 16"
        );
        ensure!(
            !self.fields.iter().any(|(ty, _)| ty.holds(&CType::has_declared_alignment)),
            Unsupported,
            "a packed struct that holds an aligned one has no portable layout"
        );
        Ok(Self { packing: Some(bytes), ..self })
    }

    /// Whether it is a union.
    pub fn is_union(&self) -> bool {
        self.is_union
    }

    /// The number given to [`packed`](Self::packed), if any.
    pub fn packing(&self) -> Option<u32> {
        self.packing
    }

    /// Each field's type and count.
    pub fn fields(&self) -> &[(CType, u32)] {
        &self.fields
    }

    /// The alignment given to [`aligned`](Self::aligned), or 1.
    pub fn declared_alignment(&self) -> u32 {
        self.align
    }

    /// The type of a struct's only field, if that is not an array.
    pub(crate) fn only_member(&self) -> Option<&CType> {
        match self.fields() {
            [(only, 1)] if !self.array_of_one && !self.is_union => Some(only),
            _ => None,
        }
    }
}

impl From<StructType> for CType {
    fn from(fields: StructType) -> Self {
        Self::Struct(fields)
    }
}

impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::F16 => "f16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::F80 => "f80",
            Self::F128 => "f128",
            Self::DoubleDouble => "double_double",
            Self::LongDouble => "long_double",
        })
    }
}

impl fmt::Display for CType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "bool",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::I128 => "i128",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::U128 => "u128",
            Self::Isize => "isize",
            Self::Usize => "usize",
            Self::Pointer => "ptr",
            Self::Character => "character",
            Self::Float(float) => return float.fmt(f),
            Self::Complex(float) => return write!(f, "complex({float})"),
            Self::Struct(fields) => return fields.fmt(f),
        })
    }
}

impl fmt::Display for StructType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.align > 1 {
            write!(f, "align({}) ", self.align)?;
        }
        match self.packing {
            Some(1) => f.write_str("packed ")?,
            Some(bytes) => write!(f, "packed({bytes}) ")?,
            None => {}
        }
        if self.is_union {
            f.write_str("union ")?;
        }
        for (position, (ty, count)) in self.fields.iter().enumerate() {
            f.write_str(if position == 0 { "{" } else { ", " })?;
            match count {
                1 if !self.array_of_one => ty.fmt(f)?,
                _ => write!(f, "[{ty}; {count}]")?,
            }
        }
        f.write_str("}")
    }
}
