//! How values of FIR's types lie in memory and in registers.

use std::rc::Rc;

use cranelift_codegen::ir::{self, types::*};

use super::Unit;
use crate::clif::integer_type;
use crate::compiler::fir::{MAX_DEPTH, Module, Real, Type, TypeId, Types, ValueId, with_stack};
use crate::error::{Result, error};
use crate::{Attribute, Category, ElementType};

/// What holds a value while code runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Representation {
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

impl Real {
    pub fn machine_type(self) -> ir::Type {
        match self {
            Self::Half | Self::Brain => I16,
            Self::Single => F32,
            Self::Double => F64,
            Self::Extended => F128,
            Self::Quad => I128,
        }
    }
}

impl Module {
    pub fn representation(&self, value: ValueId) -> Representation {
        self.types.representation(self.type_of(value))
    }
}

impl Types {
    pub fn representation(&self, ty: TypeId) -> Representation {
        match self[ty] {
            Type::Integer { bits, .. } => {
                Representation::Scalar(integer_type(bits.div_ceil(8).into()))
            }
            Type::Logical { kind } | Type::Character { kind, length: Some(1) } => {
                Representation::Scalar(integer_type(kind.into()))
            }
            Type::Real(format) => Representation::Scalar(format.machine_type()),
            Type::Reference(_) | Type::Pointer(_) | Type::Heap(_) | Type::Address => {
                Representation::Scalar(I64)
            }
            Type::ProcedureBox | Type::Function { .. } => Representation::Scalar(I64),
            Type::Complex(part) => match self[part] {
                Type::Real(format) => Representation::Pair(format.machine_type()),
                _ => Representation::Abstract,
            },
            Type::CharacterBox { .. } => Representation::Pair(I64),
            Type::Box { .. } => Representation::Box,
            Type::Character { .. } | Type::Array { .. } | Type::Record(_) | Type::Tuple(_) => {
                Representation::Aggregate
            }
            Type::None | Type::AssumedRank(_) | Type::Other(_) => Representation::Abstract,
        }
    }

    /// The library's name for the type of a scalar.
    pub fn element_type(&self, ty: TypeId) -> Result<ElementType> {
        let real_kind = |ty| match self[ty] {
            Type::Real(Real::Brain) => 3,
            Type::Real(format) => (format.sign_bit().ilog2() as u8 + 1) / 8,
            _ => 0,
        };
        let (category, kind) = match self[ty] {
            Type::None => return Ok(ElementType::UNLIMITED),
            Type::Integer { bits: 1, .. } => (Category::Logical, 1),
            Type::Integer { bits, unsigned: false } => (Category::Integer, bits / 8),
            Type::Integer { bits, unsigned: true } => (Category::Unsigned, bits / 8),
            Type::Logical { kind } => (Category::Logical, kind),
            Type::Character { kind, .. } => (Category::Character, kind),
            Type::Real(_) => (Category::Real, real_kind(ty)),
            Type::Complex(part) => (Category::Complex, real_kind(part)),
            _ => return Ok(ElementType::DERIVED),
        };
        ElementType::new(category, kind)
    }

    /// The declared type and the rank of a box.
    pub fn declaration(&self, boxed: TypeId) -> Result<(ElementType, Option<usize>)> {
        let Type::Box { polymorphic, .. } = self[boxed] else {
            return Err(error!(InvalidFir, "{} stands where a box is needed", self.spell(boxed)));
        };
        let element = match self.element_type(self.object_element(boxed))? {
            declared if polymorphic && declared != ElementType::DERIVED => ElementType::UNLIMITED,
            declared => declared,
        };
        Ok((element, self.rank(self.object(boxed))))
    }

    pub fn attribute(&self, boxed: TypeId) -> Attribute {
        let Type::Box { inner, .. } = self[boxed] else { return Attribute::Other };
        match self[inner] {
            Type::Pointer(_) => Attribute::Pointer,
            Type::Heap(_) => Attribute::Allocatable,
            _ => Attribute::Other,
        }
    }

    /// Whether a box is of `CLASS(..)` or `TYPE(*)`.
    pub fn is_polymorphic(&self, boxed: TypeId) -> bool {
        self[self.object_element(boxed)] == Type::None
            || matches!(self[boxed], Type::Box { polymorphic: true, .. })
    }
}

impl Unit {
    /// The dummy arguments of another ENTRY get a variable, which may have no size.
    pub fn variable_size(&self, ty: TypeId) -> Result<u64> {
        let types = &self.fir.types;
        let has_length = !matches!(types[types.element(ty)], Type::Character { length: None, .. });
        if has_length && !types.extents(ty).contains(&None) { self.size(ty) } else { Ok(0) }
    }

    pub fn size(&self, ty: TypeId) -> Result<u64> {
        Ok(self.layout(ty)?.size)
    }

    pub fn layout(&self, ty: TypeId) -> Result<Rc<Layout>> {
        self.layout_within(ty, MAX_DEPTH)
    }

    fn layout_within(&self, ty: TypeId, room: u32) -> Result<Rc<Layout>> {
        let known = self.layouts.borrow().get(&ty).cloned();
        let layout = match known {
            Some(layout) if layout.depth <= room => return Ok(layout),
            None if room > 0 => Rc::new(with_stack(|| self.compute_layout(ty, room - 1))?),
            _ => {
                return Err(error!(
                    Limit,
                    "a type contains itself, or nests over {MAX_DEPTH} deep"
                ));
            }
        };
        self.layouts.borrow_mut().insert(ty, layout.clone());
        Ok(layout)
    }

    fn compute_layout(&self, ty: TypeId, room: u32) -> Result<Layout> {
        let types = &self.fir.types;
        let unknown = || error!(InvalidFir, "{} has no size that is known", types.spell(ty));
        let plain = |size, align| Layout { size, align, offsets: Vec::new(), depth: 1 };
        let limited = |size: Option<u64>| {
            let excess = || error!(Limit, "an object takes {MAX_SIZE} bytes at most");
            size.filter(|size| *size <= MAX_SIZE).ok_or_else(excess)
        };
        Ok(match (types.representation(ty), &types[ty]) {
            (Representation::Scalar(machine), _) => {
                plain(machine.bytes().into(), machine.bytes().into())
            }
            (Representation::Pair(part), _) => {
                let part = part.bytes().into();
                Layout { offsets: vec![0, part], ..plain(2 * part, part) }
            }
            (Representation::Box, _) => {
                let (element, rank) = types.declaration(ty)?;
                plain(self.codegen.descriptor_size(element, rank)?.into(), 8)
            }
            (_, &Type::Character { kind, length }) => {
                plain(limited(length.ok_or_else(unknown)?.checked_mul(kind.into()))?, kind.into())
            }
            (_, Type::Array { extents, element }) => {
                let element = self.layout_within(*element, room)?;
                let mut size = element.size;
                for extent in extents {
                    size = limited(size.checked_mul(extent.ok_or_else(unknown)?))?;
                }
                Layout { depth: element.depth + 1, ..plain(size, element.align) }
            }
            (_, Type::Record(_) | Type::Tuple(_)) => {
                let mut whole = plain(0, 1);
                for field in types.fields(ty) {
                    let field = self.layout_within(*field, room)?;
                    let align = if types.is_packed(ty) { 1 } else { field.align };
                    let offset = whole.size.next_multiple_of(align);
                    whole.offsets.push(offset);
                    whole.size = limited(Some(offset + field.size))?;
                    whole.align = whole.align.max(align);
                    whole.depth = whole.depth.max(field.depth + 1);
                }
                Layout { size: whole.size.next_multiple_of(whole.align), ..whole }
            }
            (_, Type::Other(name)) => {
                return Err(error!(Unsupported, "the type `{name}` is not supported"));
            }
            _ => return Err(unknown()),
        })
    }
}
