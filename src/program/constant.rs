//! The values of named constants, from Flang's text of them. gfortran's libraries do not have them.

use std::{mem, sync::Arc};

use super::data::{Block, Data, Ty};
use super::source::{Entity, Expression, Term};
use super::{Variable, holder::declared_type, linked::Linked, objects};
use crate::error::{Result, error};
use crate::types::{Category, ElementType};

pub fn value(linked: &Arc<Linked>, entity: &Entity, text: &str) -> Result<Variable> {
    let expression = Expression::parse(text)?;
    let length = match (&entity.length, elements(&expression).first()) {
        (Some(length), _) => length.constant().unwrap_or(0).max(0) as usize,
        (None, Some(Expression::Text(codes))) => codes.len(),
        _ => 1,
    };
    let bytes = linked.catalog.size_of(&entity.ty)? * length;
    let mut data =
        Data::scalar(declared_type(&entity.ty), std::ptr::null(), bytes).with_bounds(entity);
    let block = Block::for_data(&mut data)?;
    // SAFETY: the memory is new, and of that type.
    let is_read = unsafe {
        objects::initialise(Some(linked), &data).map(|()| store(linked, &data, &expression))
    }?;
    is_read.ok_or_else(|| error!(Unsupported, "the value of {} cannot be read", entity.name))?;
    mem::forget(block);
    Ok(Variable::owning(Some(linked), data, false))
}

fn elements(expression: &Expression) -> &[Expression] {
    match expression {
        Expression::Array(elements) => elements,
        Expression::Call(name, arguments) if **name == Expression::Name("reshape".into()) => {
            arguments.first().map_or(&[], |(_, source)| elements(source))
        }
        scalar => std::slice::from_ref(scalar),
    }
}

pub fn integer(expression: &Expression) -> Option<i128> {
    match expression {
        Expression::Integer(value) => Some(*value),
        Expression::Logical(truth) => Some((*truth).into()),
        Expression::Operation("-", operands) if operands.len() == 1 => {
            integer(&operands[0]).map(|it| -it)
        }
        _ => None,
    }
}

/// An infinity or a NaN is a quotient.
fn real(expression: &Expression) -> Option<f64> {
    match expression {
        Expression::Real(value) => Some(*value),
        Expression::Operation(operator, operands) => match (*operator, &operands[..]) {
            ("-", [value]) => real(value).map(|it| -it),
            ("/", [left, right]) => Some(real(left)? / real(right)?),
            _ => None,
        },
        _ => None,
    }
}

/// # Safety
///
/// The data must be there to write.
unsafe fn store(linked: &Linked, data: &Data, expression: &Expression) -> Option<()> {
    let all = elements(expression);
    (all.len() == data.count() || all.len() == 1).then_some(())?;
    let mut pairs = (0..data.count()).map(|at| data.nth(at)).zip(all.iter().cycle());
    // SAFETY: the caller's promise.
    pairs.try_for_each(|(to, value)| unsafe {
        match (to.ty.element_type().category(), value) {
            (Category::Character, Expression::Text(codes)) => to.set_codes(codes.iter().copied()),
            (Category::Real, _) if to.ty == Ty::Intrinsic(ElementType::REAL4) => {
                *to.base.cast() = real(value)? as f32
            }
            (Category::Real, _) if to.ty == Ty::Intrinsic(ElementType::REAL8) => {
                *to.base.cast() = real(value)?
            }
            (Category::Complex, Expression::Complex(parts)) => {
                let ty = Ty::Intrinsic(to.ty.element_type().real_part()?);
                store(
                    linked,
                    &Data::vector(ty, to.base, to.bytes / 2, 2),
                    &Expression::Array(parts.to_vec()),
                )?;
            }
            (Category::Derived, Expression::Call(_, components)) => {
                let Ty::Derived(ty) = to.ty else { return None };
                for (name, value) in components {
                    let component = linked.catalog.component(ty, name).ok()?;
                    let entity = &component.entity;
                    if entity.is_dynamic() {
                        continue;
                    }
                    let length =
                        entity.length.as_ref().map_or(Some(1), Term::constant)?.max(0) as usize;
                    let bytes = linked.catalog.size_of(&entity.ty).ok()? * length;
                    let first = Data::scalar(
                        declared_type(&entity.ty),
                        to.base.add(component.offset),
                        bytes,
                    );
                    store(linked, &first.with_bounds(entity), value)?;
                }
            }
            // The only constant addresses are null.
            _ if to.ty == Ty::Address => {}
            (Category::Integer | Category::Unsigned | Category::Logical, _) => {
                to.set_integer(integer(value)?)
            }
            _ => return None,
        }
        Some(())
    })
}
