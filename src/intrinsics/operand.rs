//! The arguments of typed intrinsics, once each has a Fortran type.

use std::borrow::Cow;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};

use crate::call::CValue;
use crate::clif::index::integer;
use crate::clif::memory::{resolve, stack, write};
use crate::clif::{Address, Emitter, Flag, Index, integer_type, validate::require_value};
use crate::descriptor::scalar::require_scalar;
use crate::descriptor::view::require_view;
use crate::descriptor::{Actual, Element, Literal, Scalar, View, literal::emit_literal};
use crate::error::{Result, ensure, error};
use crate::types::{Category, ElementType};

/// A data object that has been checked, and for which nothing has been emitted.
#[derive(Clone, Copy, Debug)]
pub(super) enum DataObject<'v> {
    View(&'v View),
    Scalar(Scalar),
    Text(&'v str),
    Literal(Literal),
    /// An integer or logical scalar.
    Index(ElementType, Index),
    /// An array constructor of `INTEGER(8)`.
    List(&'v [Index]),
}

impl DataObject<'_> {
    pub fn integer(index: impl Into<Index>) -> Self {
        Self::Index(ElementType::INTEGER8, index.into())
    }

    pub fn ty(&self) -> ElementType {
        match self {
            Self::View(view) => view.ty(),
            Self::Scalar(scalar) => scalar.ty(),
            Self::Text(_) => ElementType::CHARACTER1,
            Self::Literal(Literal { ty, .. }) | Self::Index(ty, _) => *ty,
            Self::List(_) => ElementType::INTEGER8,
        }
    }

    pub fn category(&self) -> Category {
        self.ty().category()
    }

    pub fn shape(&self) -> Vec<Index> {
        match self {
            Self::View(view) => view.shape().collect(),
            Self::List(list) => vec![(list.len() as i64).into()],
            _ => Vec::new(),
        }
    }

    pub fn rank(&self) -> usize {
        match self {
            Self::View(view) => view.rank(),
            _ => matches!(self, Self::List(_)).into(),
        }
    }
}

impl Category {
    /// Whether Cranelift holds a value of this category as a plain integer.
    pub(super) fn is_integral(self) -> bool {
        matches!(self, Self::Integer | Self::Unsigned | Self::Logical)
    }
}

/// Checks one of the user's arguments. A constant or an integer value has no Fortran type, so
/// it follows `context` where that is an integer or logical type. Emits nothing.
pub(super) fn operand<'v>(
    f: &Emitter,
    actual: Actual<'v>,
    context: ElementType,
) -> Result<Option<DataObject<'v>>> {
    let context = if context.category().is_integral() { context } else { ElementType::INTEGER4 };
    let operand = match actual {
        Actual::Absent => return Ok(None),
        Actual::View(view) => require_view(f, view).map(|()| DataObject::View(view))?,
        Actual::Scalar(scalar) => require_scalar(f, scalar).map(|()| DataObject::Scalar(scalar))?,
        Actual::Text(text) => DataObject::Text(text),
        Actual::Constant(_) | Actual::Logical(_) | Actual::Real4(_) | Actual::Real8(_) => {
            return Ok(actual.literal(context)?.map(DataObject::Literal));
        }
        Actual::C(CValue::Scalar(value)) => {
            let ty = require_value(f, value)?;
            ensure!(!ty.is_vector(), ArgumentType, "{value} is a vector, of type {ty}");
            let category = if ty.is_int() { context.category() } else { Category::Real };
            DataObject::Scalar(Scalar::new(ElementType::new(category, ty.bytes() as u8)?, value))
        }
        Actual::C(value) => {
            return Err(error!(ArgumentType, "{value:?} has no Fortran type; give a `Scalar`"));
        }
        Actual::Descriptor(_) => {
            return Err(error!(ArgumentType, "give the view that `Emitter::load` makes"));
        }
    };
    Ok(Some(operand))
}

/// The size in bytes of one element.
pub(super) fn bytes_of(f: &Emitter, operand: DataObject) -> Index {
    match operand {
        DataObject::View(view) => view.element_size(),
        DataObject::Text(text) => (text.len() as i64).into(),
        _ => operand.ty().size(f.target()).unwrap_or(0).into(),
    }
}

/// The operand in memory.
pub(super) fn view_of<'v>(f: &mut Emitter, operand: DataObject<'v>) -> Result<Cow<'v, View>> {
    Ok(Cow::Owned(match operand {
        DataObject::View(view) => return Ok(Cow::Borrowed(view)),
        DataObject::Text(text) => {
            let address = f.text(text)?;
            f.embox_scalar(address, Element::character(operand.ty(), text.len() as i64))?
        }
        DataObject::List(list) => {
            let place = stack(f, 8 * list.len() as u32, 8);
            for (position, index) in (0..).zip(list) {
                let value = integer(f, *index, types::I64);
                write(f, value, Address::from(place).plus(8 * position));
            }
            f.embox(place, operand.ty(), operand.shape())?
        }
        DataObject::Scalar(_) | DataObject::Literal(_) | DataObject::Index(..) => {
            let scalar = scalar_of(f, operand)?;
            f.spill(scalar)?
        }
    }))
}

/// The value of a number or a logical scalar.
pub(super) fn scalar_of(f: &mut Emitter, operand: DataObject) -> Result<Scalar> {
    match operand {
        DataObject::Scalar(scalar) => Ok(scalar),
        DataObject::Literal(literal) => Ok(emit_literal(f, literal)),
        DataObject::Index(ty, index) => {
            Ok(Scalar::new(ty, integer(f, index, integer_type(ty.kind().into()))))
        }
        _ => {
            let view = view_of(f, operand)?;
            f.get(&view)
        }
    }
}

/// The value of an integer or logical scalar.
pub(super) fn index_of(f: &mut Emitter, operand: DataObject) -> Result<Index> {
    match operand {
        DataObject::Index(_, index) => Ok(index),
        DataObject::Literal(literal) => Ok(literal.bits.into()),
        _ => scalar_of(f, operand).map(|scalar| scalar.value().into()),
    }
}

/// Whether a logical scalar is true.
pub(super) fn flag_of(f: &mut Emitter, operand: DataObject) -> Result<Flag> {
    Ok(match index_of(f, operand)? {
        Index::Constant(number) => Flag::Known(number != 0),
        Index::Value(value) => Flag::Value(f.ins().icmp_imm_u(IntCC::NotEqual, value, 0)),
    })
}

/// The address of the first element.
pub(super) fn address_of(f: &mut Emitter, operand: DataObject) -> Result<Value> {
    let base = view_of(f, operand)?.base;
    Ok(resolve(f, base))
}
