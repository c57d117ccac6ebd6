//! How an actual argument becomes the C value that a table entry's parameter takes.

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types};

use super::corrections::Declared;
use crate::abi::{CType, Layout};
use crate::call::{CValue, value::require_c_value};
use crate::clif::index::{constant_behind, integer, materialize};
use crate::clif::memory::{aligned_stack, resolve};
use crate::clif::{Emitter, integer_type, symbols::source_file, validate::require_value};
use crate::descriptor::literal::emit_literal;
use crate::descriptor::scalar::require_scalar;
use crate::descriptor::stored::{descriptor_slot, require_descriptor};
use crate::descriptor::{Actual, Descriptor, Element, Literal, Scalar, View, view::require_view};
use crate::error::{Error, Result, ensure, error};
use crate::layout::{Attribute, MAX_RANK};
use crate::table::{Parameter, Role};
use crate::types::{Category, ElementType};

/// An argument that suits its parameter, and what is left to emit for it.
#[derive(Clone, Copy)]
pub(super) enum Passing<'v> {
    Ready(CValue),
    /// An integer, a truth value or a null pointer.
    Constant(i64),
    /// A logical value of any kind, as 0 or 1.
    Truth(Value),
    /// The address of a view's data.
    Data(&'v View),
    Text(&'v str),
    View(&'v View),
    Descriptor(Descriptor),
    /// A descriptor of a copy of the value.
    Scalar(Scalar),
    /// A constant, by value or by descriptor.
    Literal(Literal),
    NewDescriptor,
    /// Room for the entry to store its result in.
    Place(Layout),
    SourceFile,
}

impl Passing<'_> {
    /// What is known of the object that a descriptor argument describes.
    pub fn declared(&self) -> Declared {
        let (ty, rank) = match self {
            Self::View(view) => (view.ty(), Some(view.rank())),
            Self::Descriptor(descriptor) => (descriptor.element().ty(), descriptor.rank()),
            Self::Scalar(scalar) => (scalar.ty(), Some(0)),
            Self::Literal(literal) => (literal.ty, Some(0)),
            Self::Text(_) => (ElementType::CHARACTER1, Some(0)),
            _ => return Declared::default(),
        };
        Declared { ty: (ty != ElementType::UNLIMITED).then_some(ty), rank }
    }
}

fn mismatch(actual: Actual) -> Error {
    let given = match actual {
        Actual::Absent => return error!(ArgumentCount, "it has no default, and needs an argument"),
        Actual::Constant(number) => format!("the constant {number}"),
        Actual::Logical(truth) => format!("the constant {truth}"),
        Actual::Real4(_) => "a constant of type REAL(4)".into(),
        Actual::Real8(_) => "a constant of type REAL(8)".into(),
        Actual::C(value) => format!("{value:?}"),
        Actual::Scalar(scalar) => format!("a scalar of type {}", scalar.ty()),
        Actual::View(view) => format!("a view of {}", view.ty()),
        Actual::Descriptor(_) => "a descriptor".into(),
        Actual::Text(_) => "text".into(),
    };
    error!(ArgumentType, "it cannot take {given}")
}

fn passing_literal(actual: Actual) -> Result<Passing<'static>> {
    actual.literal(ElementType::LOGICAL4)?.map(Passing::Literal).ok_or_else(|| mismatch(actual))
}

/// The parameter that an argument stands for in place of `...`.
pub(super) fn variadic_role(f: &Emitter, actual: Actual) -> Result<Role> {
    Ok(Role::Value(match actual {
        // On every target that has code, an `int` is read from the low half of a whole word.
        Actual::Constant(_) => CType::Isize,
        Actual::Logical(_) => CType::Bool,
        Actual::Real4(_) => CType::F32,
        Actual::Real8(_) => CType::F64,
        Actual::Text(_) | Actual::View(_) => CType::Pointer,
        Actual::Descriptor(_) => return Ok(Role::Descriptor),
        Actual::Scalar(it) if it.ty().category() == Category::Logical => CType::Bool,
        Actual::Scalar(it) => it.ty().c_type()?,
        Actual::C(CValue::Scalar(value)) => match require_value(f, value)? {
            types::I32 => CType::I32,
            types::I64 => CType::I64,
            types::F32 => CType::F32,
            types::F64 => CType::F64,
            _ => return Err(untyped(actual)),
        },
        Actual::C(_) | Actual::Absent => return Err(untyped(actual)),
    }))
}

fn untyped(actual: Actual) -> Error {
    error!(ArgumentType, "{actual:?} has no one C type; write its type after `...` in the entry")
}

/// Checks an argument against its parameter. Emits nothing.
pub(super) fn passing<'v>(
    f: &Emitter,
    parameter: &Parameter,
    actual: Actual<'v>,
) -> Result<Passing<'v>> {
    let role = parameter.role();
    let reads = matches!(role, Role::Descriptor | Role::OptionalDescriptor);
    Ok(match (role, actual) {
        (Role::SourceFile, _) => Passing::SourceFile,
        (Role::SourceLine, _) => Passing::Constant(f.line.min(i32::MAX as u32).into()),
        (Role::ResultPointer(ty), _) => Passing::Place(f.target().layout(ty)?),
        (Role::OptionalDescriptor, Actual::Absent) => Passing::Constant(0),
        (Role::ResultDescriptor, Actual::Absent) => Passing::NewDescriptor,
        (_, Actual::C(value)) => {
            require_c_value(f, f.target(), &role.c_type(), value)?;
            require_enumerator(f, parameter, actual)?;
            Passing::Ready(value)
        }
        (Role::Value(ty), _) => {
            let passing = passing_value(f, parameter, ty, actual)?;
            require_enumerator(f, parameter, actual).map(|()| passing)?
        }
        (_, Actual::Descriptor(descriptor)) => {
            ensure!(
                *role != Role::ResultDescriptor || descriptor.attribute() == Attribute::Allocatable,
                ArgumentType,
                "the entry allocates its result, so the descriptor must be an allocatable's"
            );
            Passing::Descriptor(require_descriptor(f, &descriptor)?)
        }
        (_, Actual::View(view)) => {
            ensure!(
                reads,
                ArgumentType,
                "the entry changes the descriptor, and a view cannot change; pass the \
                 descriptor that `Emitter::store` gives"
            );
            require_view(f, view).map(|()| Passing::View(view))?
        }
        (_, Actual::Scalar(scalar)) if reads => {
            require_scalar(f, scalar).map(|()| Passing::Scalar(scalar))?
        }
        (_, Actual::Text(text)) if reads => Passing::Text(text),
        // An integer has no kind here, and 0 is more likely meant as a null pointer.
        (_, Actual::Logical(_) | Actual::Real4(_) | Actual::Real8(_)) if reads => {
            passing_literal(actual)?
        }
        _ => return Err(mismatch(actual)),
    })
}

/// The runtime indexes tables by an `enum`, or takes an unknown one for another.
fn require_enumerator(f: &Emitter, parameter: &Parameter, actual: Actual) -> Result<()> {
    let number = match actual {
        Actual::Constant(number) => Some(number),
        Actual::C(CValue::Scalar(value)) => constant_behind(f, value),
        Actual::Scalar(scalar) => constant_behind(f, scalar.value()),
        _ => None,
    };
    let count = parameter.enumerator_count() as i64;
    let Some(number) = number.filter(|_| count > 0) else { return Ok(()) };
    let last = count - 1;
    ensure!((0..count).contains(&number), ArgumentValue, "{number} is not from 0 to {last}");
    Ok(())
}

fn passing_value<'v>(
    f: &Emitter,
    parameter: &Parameter,
    ty: &CType,
    actual: Actual<'v>,
) -> Result<Passing<'v>> {
    Ok(match (ty, actual) {
        (_, Actual::Absent) => {
            let default = parameter.default().ok_or_else(|| mismatch(actual))?;
            passing_value(f, parameter, ty, default.into())?
        }
        (CType::Pointer, Actual::Constant(0)) => Passing::Constant(0),
        (CType::Bool, Actual::Logical(truth)) => Passing::Constant(truth.into()),
        (_, Actual::Real4(_)) if with_format(f, ty)? == CType::F32 => passing_literal(actual)?,
        (_, Actual::Real8(_)) if with_format(f, ty)? == CType::F64 => passing_literal(actual)?,
        (CType::Pointer | CType::Character, Actual::Text(text)) => Passing::Text(text),
        (CType::Pointer, Actual::View(view)) => {
            require_view(f, view)?;
            ensure!(
                view.is_known_contiguous(),
                ArgumentType,
                "the view is not known to be contiguous"
            );
            Passing::Data(view)
        }
        (_, Actual::Text(name)) => {
            Passing::Constant(parameter.enumerator(name).ok_or_else(|| mismatch(actual))?)
        }
        (_, Actual::Constant(number)) => {
            let signed = ty.signed().ok_or_else(|| mismatch(actual))?;
            let bits = if *ty == CType::Bool { 1 } else { 8 * f.target().layout(ty)?.size };
            let rest = i128::from(number) >> (bits - u32::from(signed)).min(64);
            ensure!(
                rest == 0 || (signed && rest == -1),
                ArgumentValue,
                "{ty} cannot hold {number}"
            );
            Passing::Constant(number)
        }
        (_, Actual::Scalar(scalar)) => {
            require_scalar(f, scalar)?;
            let suits = match (scalar.ty().category(), ty) {
                (Category::Logical, CType::Bool) => return Ok(Passing::Truth(scalar.value())),
                (Category::Logical, _) => false,
                (Category::Integer, CType::Isize | CType::Usize) => {
                    u32::from(scalar.ty().kind()) == f.target().pointer_bytes()
                }
                _ => scalar.ty().c_type()? == with_format(f, ty)?,
            };
            if suits { Passing::Ready(scalar.into()) } else { return Err(mismatch(actual)) }
        }
        _ => return Err(mismatch(actual)),
    })
}

/// The type with `long double` replaced by what it is here.
fn with_format(f: &Emitter, ty: &CType) -> Result<CType> {
    match ty {
        CType::Float(float) => f.target().float_format(*float).map(CType::Float),
        CType::Complex(float) => f.target().float_format(*float).map(CType::Complex),
        _ => Ok(ty.clone()),
    }
}

pub(super) fn pass(f: &mut Emitter, role: &Role, passing: Passing) -> Result<CValue> {
    let value = match passing {
        Passing::Ready(value) => return Ok(value),
        Passing::Constant(number) => {
            let size = f.target().layout(&role.c_type())?.size;
            integer(f, number.into(), integer_type(size))
        }
        Passing::Truth(value) => f.ins().icmp_imm_s(IntCC::NotEqual, value, 0),
        Passing::Data(view) => resolve(f, view.base),
        Passing::Text(text) => return pass_text(f, role, text),
        Passing::View(view) => f.store(view, Attribute::Other)?.address(),
        Passing::Descriptor(descriptor) => descriptor.address(),
        Passing::Scalar(scalar) => {
            let view = f.spill(scalar)?;
            return pass(f, role, Passing::View(&view));
        }
        Passing::Literal(literal) => {
            let scalar = emit_literal(f, literal);
            return match role {
                Role::Value(_) => Ok(scalar.into()),
                _ => pass(f, role, Passing::Scalar(scalar)),
            };
        }
        Passing::NewDescriptor => descriptor_slot(f, MAX_RANK),
        Passing::Place(layout) => aligned_stack(f, layout.size, layout.align),
        Passing::SourceFile => source_file(f)?,
    };
    Ok(value.into())
}

fn pass_text(f: &mut Emitter, role: &Role, text: &str) -> Result<CValue> {
    let (address, length) = (f.text(text)?, text.len() as i64);
    match role {
        Role::Value(CType::Character) => Ok(CValue::Pair(address, materialize(f, length.into()))),
        Role::Value(_) => Ok(address.into()),
        _ => {
            let view =
                f.embox_scalar(address, Element::character(ElementType::CHARACTER1, length))?;
            pass(f, role, Passing::View(&view))
        }
    }
}
