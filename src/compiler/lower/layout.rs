//! How values of FIR's types lie in memory and in registers.

use std::rc::Rc;

use cranelift_codegen::ir::{self, types::*};

use super::Source;
use super::fault::{Fault, Required, Result, refuse};
use crate::compiler::fir::{MAX_DEPTH, Real, Type, TypeId};

/// What holds a value while code runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// One register. A real of kind 2, 3 or 16 is an integer of its bits, and one of kind 10 an `f128`.
    Scalar(ir::Type),
    /// The parts of a complex number, or a character's address and length.
    Pair(ir::Type),
    Box,
    Aggregate,
    /// Nothing: a shape, a slice, a scope.
    Abstract,
}

pub struct Layout {
    pub size: u64,
    pub align: u64,
    /// Of each part of a derived type, a tuple or a complex number.
    pub offsets: Vec<u64>,
    /// Bounds every walk over the type.
    depth: u32,
}

/// The address space that a process has.
const MAX_SIZE: u64 = 1 << 47;

pub fn integer_type(bits: u32) -> ir::Type {
    u16::try_from(bits.next_power_of_two()).ok().and_then(ir::Type::int).unwrap_or(I8)
}

impl Real {
    pub(super) fn machine_type(self) -> ir::Type {
        match self {
            Self::Half | Self::Brain => I16,
            Self::Single => F32,
            Self::Double => F64,
            Self::Extended => F128,
            Self::Quad => I128,
        }
    }
}

impl Source<'_> {
    pub(super) fn form(&self, ty: TypeId) -> Form {
        match self.unit.types[ty] {
            Type::Integer { bits, .. } => Form::Scalar(integer_type(bits.into())),
            Type::Logical { kind } | Type::Character { kind, length: Some(1) } => {
                Form::Scalar(integer_type(8 * u32::from(kind)))
            }
            Type::Real(format) => Form::Scalar(format.machine_type()),
            Type::Reference(_) | Type::Pointer(_) | Type::Heap(_) | Type::Address => {
                Form::Scalar(I64)
            }
            Type::ProcedureBox | Type::Function { .. } => Form::Scalar(I64),
            Type::Complex(part) => match self.unit.types[part] {
                Type::Real(format) => Form::Pair(format.machine_type()),
                _ => Form::Abstract,
            },
            Type::CharacterBox { .. } => Form::Pair(I64),
            Type::Box { .. } => Form::Box,
            Type::Character { .. } | Type::Array { .. } | Type::Record(_) | Type::Tuple(_) => {
                Form::Aggregate
            }
            Type::None | Type::AssumedRank(_) | Type::Other(_) => Form::Abstract,
        }
    }

    pub(super) fn size(&self, ty: TypeId) -> Result<u64> {
        Ok(self.layout(ty)?.size)
    }

    pub(super) fn layout(&self, ty: TypeId) -> Result<Rc<Layout>> {
        self.layout_within(ty, MAX_DEPTH)
    }

    fn layout_within(&self, ty: TypeId, room: u32) -> Result<Rc<Layout>> {
        let known = self.layouts.borrow().get(&ty).cloned();
        let layout = match known {
            Some(layout) if layout.depth <= room => return Ok(layout),
            None if room > 0 => Rc::new(self.compute_layout(ty, room - 1)?),
            _ => return refuse(format!("a type contains itself, or nests over {MAX_DEPTH} deep")),
        };
        self.layouts.borrow_mut().insert(ty, layout.clone());
        Ok(layout)
    }

    fn compute_layout(&self, ty: TypeId, room: u32) -> Result<Layout> {
        let plain = |size, align| Layout { size, align, offsets: Vec::new(), depth: 1 };
        let limited = |size: Option<u64>| {
            let excess = || Fault::Refused(format!("an object takes {MAX_SIZE} bytes at most"));
            size.filter(|size| *size <= MAX_SIZE).ok_or_else(excess)
        };
        Ok(match (self.form(ty), &self.unit.types[ty]) {
            (Form::Scalar(machine), _) => plain(machine.bytes().into(), machine.bytes().into()),
            (Form::Pair(part), _) => {
                let part = part.bytes().into();
                Layout { offsets: vec![0, part], ..plain(2 * part, part) }
            }
            (Form::Box, _) => plain(self.descriptor_size(ty)?, 8),
            (_, &Type::Character { kind, length }) => {
                plain(limited(length.required()?.checked_mul(kind.into()))?, kind.into())
            }
            (_, Type::Array { extents, element }) => {
                let element = self.layout_within(*element, room)?;
                let mut size = element.size;
                for extent in extents {
                    size = limited(size.checked_mul(extent.required()?))?;
                }
                Layout { depth: element.depth + 1, ..plain(size, element.align) }
            }
            (_, Type::Record(_) | Type::Tuple(_)) => {
                let mut whole = plain(0, 1);
                for field in self.unit.types.fields(ty) {
                    let field = self.layout_within(*field, room)?;
                    let align = if self.unit.types.is_packed(ty) { 1 } else { field.align };
                    let offset = whole.size.next_multiple_of(align);
                    whole.offsets.push(offset);
                    whole.size = limited(Some(offset + field.size))?;
                    whole.align = whole.align.max(align);
                    whole.depth = whole.depth.max(field.depth + 1);
                }
                Layout { size: whole.size.next_multiple_of(whole.align), ..whole }
            }
            (_, Type::Other(name)) => return refuse(format!("the type `{name}` is not supported")),
            _ => return Err(Fault::Malformed),
        })
    }
}
