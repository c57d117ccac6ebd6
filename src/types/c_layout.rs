//! Sizes, alignments and field offsets of C types on a target.

use super::{CType, Float, StructType};
use crate::error::{Result, error};
use crate::target::{Abi, Target};

/// The size and alignment of a type, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Layout {
    /// `sizeof`.
    pub size: u32,
    /// `_Alignof`.
    pub align: u32,
}

/// Far above any struct in use, and small enough that an offset is always an `i32`.
const MAX_SIZE: u32 = 1 << 30;

impl Target {
    /// The size and alignment of a type, or an error if this target lacks it.
    pub fn layout(&self, ty: &CType) -> Result<Layout> {
        use CType::*;
        let scalar = |size| Ok(self.scalar_layout(size));
        let pair = |one: Layout| Ok(Layout { size: 2 * one.size, ..one });
        match ty {
            Bool | I8 | U8 => scalar(1),
            I16 | U16 => scalar(2),
            I32 | U32 => scalar(4),
            I64 | U64 => scalar(8),
            I128 | U128 if self.abi() == Abi::I386 => Err(self.lacks("128-bit integers")),
            I128 | U128 => scalar(16),
            Isize | Usize | Pointer => scalar(self.pointer_bytes()),
            Float(float) => self.float_layout(*float),
            Complex(float) => pair(self.float_layout(*float)?),
            Character => pair(self.scalar_layout(self.pointer_bytes())),
            Struct(fields) => self.place_fields(fields, |_| ()),
        }
    }

    /// The offset of each field of a struct.
    pub fn field_offsets(&self, fields: &StructType) -> Result<Vec<u32>> {
        let mut offsets = Vec::with_capacity(fields.fields().len());
        self.place_fields(fields, |offset| offsets.push(offset))?;
        Ok(offsets)
    }

    /// The alignment that a struct's fields give it, before any of its own.
    pub(crate) fn natural_alignment(&self, fields: &StructType) -> Result<u32> {
        (fields.fields().iter())
            .try_fold(1, |align, (ty, _)| Ok(self.field_layout(fields, ty)?.align.max(align)))
    }

    fn field_layout(&self, fields: &StructType, ty: &CType) -> Result<Layout> {
        let Layout { size, align } = self.layout(ty)?;
        Ok(Layout { size, align: fields.packing().map_or(align, |most| align.min(most)) })
    }

    fn scalar_layout(&self, size: u32) -> Layout {
        let align = match (self.abi(), size) {
            (Abi::I386, 8 | 12) => 4,
            (Abi::S390x, 16) => 8,
            _ => size,
        };
        Layout { size, align }
    }

    fn float_layout(&self, float: Float) -> Result<Layout> {
        Ok(self.scalar_layout(match self.float_format(float)? {
            Float::F16 if self.abi() == Abi::Ppc64le => return Err(self.lacks("f16, REAL(2)")),
            Float::F128 if matches!(self.abi(), Abi::Arm64Apple | Abi::Arm64Windows) => {
                return Err(self.lacks("f128, REAL(16)"));
            }
            Float::F16 => 2,
            Float::F32 => 4,
            Float::F64 => 8,
            Float::F80 if self.abi() == Abi::I386 => 12,
            _ => 16,
        }))
    }

    fn place_fields(&self, fields: &StructType, mut visit: impl FnMut(u32)) -> Result<Layout> {
        let (mut end, mut align) = (0_u32, fields.declared_alignment());
        for (ty, count) in fields.fields() {
            let field = self.field_layout(fields, ty)?;
            let offset = if fields.is_union() { 0 } else { end.next_multiple_of(field.align) };
            visit(offset);
            align = align.max(field.align);
            end = (field.size.checked_mul(*count))
                .and_then(|bytes| bytes.checked_add(offset))
                .filter(|end| *end <= MAX_SIZE)
                .ok_or_else(|| error!(Limit, "a struct takes {MAX_SIZE} bytes at most"))?
                .max(end);
        }
        Ok(Layout { size: end.next_multiple_of(align), align })
    }
}
