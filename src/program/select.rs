//! Finds the variables, components and elements that designators name, and evaluates extents.

use std::{ptr, sync::Arc};

use super::argument::{Access, Argument, Code, Source};
use super::data::{Data, Ty};
use super::holder::{Format, Holder, declared_type};
use super::source::{
    Callee, Declared, Designator, Entity, Expression, Inquiry, Reference, Root, Step, Term,
};
use super::{constant, linked::Linked};
use crate::error::{Result, ensure, error};
use crate::layout::Attribute;
use crate::types::Category;

/// A component or a variable that is at an address. `length` is where gfortran keeps a deferred one.
///
/// # Safety
///
/// It must be there for the result's lifetime.
unsafe fn entity_at<'a>(
    linked: &Arc<Linked>,
    entity: &Entity,
    address: *mut u8,
    length: *mut u8,
    access: Access,
) -> Result<Argument<'a>> {
    let constant = |term: &Term| term.constant().unwrap_or(0).max(0) as usize;
    let declared = entity.length.as_ref().map(constant);
    let found = if let Declared::Procedure(callee) = &entity.ty {
        let signature =
            if let Callee::Explicit(signature) = callee { Some(signature.clone()) } else { None };
        // SAFETY: the caller's promise.
        let code = Code { signature, address: unsafe { *address.cast() }, pointer: address.cast() };
        Argument::new(Data::default(), Source::Code(code), access)
    } else if entity.is_dynamic() {
        let format = if linked.catalog.is_gfortran() {
            Format::Gfortran(length.cast())
        } else {
            Format::Flang
        };
        let holder = Holder::new(linked, entity, declared, address.cast(), format)?;
        // SAFETY: the caller's promise.
        unsafe { Argument::of_holder(Some(linked), holder, access) }
    } else {
        let bytes = linked.catalog.size_of(&entity.ty)? * declared.unwrap_or(1);
        Argument::new(
            Data::scalar(declared_type(&entity.ty), address, bytes).with_bounds(entity),
            Source::Memory,
            access,
        )
    };
    Ok(Argument { linked: Some(linked.clone()), ..found })
}

/// A module's variable, or a copy of its constant.
///
/// # Safety
///
/// Nothing else may change a variable for the result's lifetime.
pub unsafe fn global<'a>(linked: &Arc<Linked>, at: Reference) -> Result<Argument<'a>> {
    let global = linked.catalog.global(at)?;
    let entity = &global.entity;
    if let Some(text) = global.constant {
        let value = Argument::from(constant::value(linked, entity, text)?);
        return Ok(Argument { access: Access::Shared, attribute: Attribute::Other, ..value });
    }
    let address = |symbol| {
        linked.locate_symbol(&entity.name, symbol).map(ptr::with_exposed_provenance_mut::<u8>)
    };
    let is_deferred = linked.catalog.is_gfortran()
        && entity.character_bytes().is_some()
        && entity.length.is_none();
    let length = if is_deferred { address(&global.length_symbol)? } else { ptr::null_mut() };
    let access = if global.is_protected { Access::Shared } else { Access::Mutable };
    // SAFETY: the caller's promise.
    unsafe {
        entity_at(
            linked,
            entity,
            address(&global.symbol)?.wrapping_add(global.offset),
            length,
            access,
        )
    }
}

fn component<'a>(whole: &Argument, name: &str, is_users: bool) -> Result<Argument<'a>> {
    let (Ty::Derived(ty) | Ty::Extension(ty), Some(linked)) = (whole.data.ty, &whole.linked) else {
        return Err(error!(ArgumentType, "only a derived type has a component {name}"));
    };
    let found = linked.catalog.component(ty, name)?;
    ensure!(!found.is_private || !is_users, ArgumentValue, "the component {name} is PRIVATE");
    let is_array = whole.data.rank() > 0;
    ensure!(
        !is_array || found.entity.is_plain_scalar(),
        Rank,
        "{name} is an array, a pointer or an allocatable, so it needs one element of its object"
    );
    let at = |offset| whole.data.base.wrapping_add(offset);
    let length = found.length_offset.map_or(ptr::null_mut(), at);
    // SAFETY: it is a part of data that is there, and of a type that has it.
    let mut part =
        unsafe { entity_at(linked, &found.entity, at(found.offset), length, whole.access) }?;
    if is_array {
        part.data.dimensions = whole.data.dimensions.clone();
    }
    Ok(part)
}

fn element<'a>(whole: &Argument, subscripts: &[i64]) -> Result<Argument<'a>> {
    let (data, mut base) = (&whole.data, whole.data.base);
    ensure!(
        subscripts.len() == data.rank(),
        SubscriptCount,
        "{} subscripts for rank {}",
        subscripts.len(),
        data.rank()
    );
    for (at, (subscript, it)) in subscripts.iter().zip(&data.dimensions).enumerate() {
        let (position, upper) =
            ((*subscript as isize).saturating_sub(it.lower), it.lower + it.extent - 1);
        ensure!(
            (0..it.extent).contains(&position),
            OutOfBounds,
            "subscript {subscript} is outside the bounds {}:{upper} of dimension {}",
            it.lower,
            at + 1
        );
        base = base.wrapping_offset(position * it.stride);
    }
    Ok(with_data(whole, Data { base, ..data.nth(0) }))
}

fn with_data<'a>(whole: &Argument, data: Data) -> Argument<'a> {
    Argument { linked: whole.linked.clone(), ..Argument::new(data, Source::Memory, whole.access) }
}

/// The part that a path such as `items(2)%x` names, or `None` for the whole.
///
/// # Safety
///
/// The result must not outlive the whole, nor be written unless that is borrowed to be.
pub unsafe fn part<'a>(whole: &Argument, path: &str) -> Result<Option<Argument<'a>>> {
    fn follow<'a>(whole: &Argument, path: &Expression) -> Result<Option<Argument<'a>>> {
        let (Expression::Component(base, _) | Expression::Call(base, _)) = path else {
            return Ok(None);
        };
        let inner = follow(whole, base)?;
        let inner = inner.as_ref().unwrap_or(whole);
        ensure!(
            inner.is_present(),
            ArgumentValue,
            "a part is named of what is not allocated or associated"
        );
        let subscript =
            |(_, it): &(_, Expression)| constant::integer(it).and_then(|it| it.try_into().ok());
        Ok(Some(match path {
            Expression::Call(_, subscripts) => {
                let subscripts: Option<Vec<_>> = subscripts.iter().map(subscript).collect();
                element(
                    inner,
                    &subscripts.ok_or_else(|| error!(Syntax, "a subscript must be a number"))?,
                )?
            }
            Expression::Component(_, name) => component(inner, name, true)?,
            _ => return Ok(None),
        }))
    }
    let path = path.trim();
    let joint = if path.is_empty() || path.starts_with(['(', '%']) { "" } else { "%" };
    let parsed =
        Expression::parse(&format!("it{joint}{path}")).ok().filter(Expression::is_designator);
    follow(whole, &parsed.ok_or_else(|| error!(Syntax, "it is not a path such as `items(2)%x`"))?)
}

/// The value of a specification expression over the arguments of a call; `None` if only Fortran
/// can tell it.
///
/// # Safety
///
/// The arguments must suit their dummies, and be pinned.
#[inline]
pub unsafe fn evaluate(
    linked: &Arc<Linked>,
    dummies: &[Entity],
    arguments: &[Argument],
    term: &Term,
) -> Result<Option<i64>> {
    match term {
        Term::Constant(value) => Ok(Some(*value)),
        Term::Ask(Inquiry::Value, Designator { root: Root::Dummy(at), steps })
            if steps.is_empty()
                && arguments[*at].data.bytes <= 8
                && arguments[*at].is_present() =>
        {
            // SAFETY: the caller's promise.
            Ok(Some(unsafe { arguments[*at].data.integer() }.min(i64::MAX.into()) as i64))
        }
        _ => Evaluation { linked, dummies, arguments }.term(term),
    }
}

/// How many elements, or characters, an explicit-shape dummy has; `None` if only Fortran can tell.
///
/// # Safety
///
/// As for [`evaluate`].
#[inline]
pub unsafe fn explicit_size(
    linked: &Arc<Linked>,
    dummies: &[Entity],
    arguments: &[Argument],
    at: usize,
) -> Result<Option<usize>> {
    let mut size = 1_usize;
    for term in dummies[at].specifications() {
        // SAFETY: the caller's promise.
        let Some(factor) = (unsafe { evaluate(linked, dummies, arguments, term) })? else {
            return Ok(None);
        };
        size = size.saturating_mul(factor.max(0) as usize);
    }
    Ok(Some(size))
}

struct Evaluation<'e, 'a> {
    linked: &'e Arc<Linked>,
    dummies: &'e [Entity],
    arguments: &'e [Argument<'a>],
}

impl Evaluation<'_, '_> {
    fn term(&self, term: &Term) -> Result<Option<i64>> {
        match term {
            Term::Constant(value) => Ok(Some(*value)),
            Term::Unknown => Ok(None),
            Term::Ask(inquiry, designator) => self.ask(*inquiry, designator),
            Term::Apply(operator, operands) => {
                let Some(values) = self.all(operands)? else { return Ok(None) };
                let value = Term::operate(operator, &values);
                value.map(Some).ok_or_else(|| {
                    error!(ArgumentValue, "its size overflows, or is divided by zero")
                })
            }
        }
    }

    fn all(&self, terms: &[Term]) -> Result<Option<smallvec::SmallVec<[i64; 4]>>> {
        terms.iter().map(|term| self.term(term)).collect()
    }

    fn ask(
        &self,
        inquiry: Inquiry,
        Designator { root, steps }: &Designator,
    ) -> Result<Option<i64>> {
        let (variable, mut part, mut kind): (_, Option<Argument>, _) = match *root {
            Root::Dummy(at) => (None, None, self.dummies[at].character_bytes()),
            // SAFETY: the call is about to read it too. A library may hide a private one.
            Root::Global(at) => match unsafe { global(self.linked, at) } {
                Ok(variable) => (Some(variable), None, None),
                Err(_) => return Ok(None),
            },
        };
        let whole = match (root, &variable) {
            (Root::Dummy(at), _) => &self.arguments[*at],
            (_, Some(variable)) => variable,
            _ => return Ok(None),
        };
        if inquiry == Inquiry::IsPresent {
            let is_dynamic = matches!(root, Root::Dummy(at) if self.dummies[*at].is_dynamic());
            return Ok(Some(
                (whole.is_present() || is_dynamic && !matches!(whole.source, Source::Absent))
                    .into(),
            ));
        }
        let missing =
            || error!(ArgumentValue, "its size depends on what is not allocated or associated");
        for step in steps {
            let inner = Some(part.as_ref().unwrap_or(whole))
                .filter(|it| it.is_present())
                .ok_or_else(missing)?;
            let Some(next) = self.step(inner, step)? else { return Ok(None) };
            (part, kind) = (Some(next), kind.filter(|_| !matches!(step, Step::Component(_))));
        }
        let data = &Some(part.as_ref().unwrap_or(whole))
            .filter(|it| it.is_present())
            .ok_or_else(missing)?
            .data;
        let (ty, dimension) = (data.ty.element_type(), |at: usize| data.dimensions.get(at));
        let kind = kind.unwrap_or(ty.kind().max(1).into());
        // SAFETY: it is there, and Flang has checked its type.
        Ok(unsafe {
            match inquiry {
                Inquiry::Value
                    if ty.category() == Category::Integer || ty.category() == Category::Logical =>
                {
                    data.integer().try_into().ok()
                }
                Inquiry::Size(None) => data.count().try_into().ok(),
                Inquiry::Size(Some(at)) => dimension(at).map(|it| it.extent as i64),
                Inquiry::LowerBound(at) => dimension(at).map(|it| it.lower as i64),
                Inquiry::Length => Some(data.length(kind) as i64),
                Inquiry::TrimmedLength if kind == usize::from(ty.kind()) => Some(
                    data.codes()
                        .rposition(|code| code != u32::from(' '))
                        .map_or(0, |at| at as i64 + 1),
                ),
                _ => None,
            }
        })
    }

    fn step<'p>(&self, whole: &Argument, step: &Step) -> Result<Option<Argument<'p>>> {
        let data = &whole.data;
        Ok(match step {
            Step::Component(_) if data.ty == Ty::Struct => None,
            Step::Component(name) => Some(component(whole, name, false)?),
            Step::Subscripts(terms) => {
                self.all(terms)?.map(|it| element(whole, &it)).transpose()?
            }
            Step::Nth(position) => {
                let Some(position) = self.term(position)? else { return Ok(None) };
                let position = usize::try_from(position).ok().filter(|it| *it < data.count());
                let missing =
                    || error!(OutOfBounds, "its size depends on an element that is not there");
                Some(with_data(whole, data.nth(position.ok_or_else(missing)?)))
            }
            Step::Prefix(length) => self.term(length)?.map(|length| {
                let bytes =
                    (length.max(0) as usize).saturating_mul(data.ty.element_type().kind().into());
                with_data(whole, Data { bytes: bytes.min(data.bytes), ..data.clone() })
            }),
        })
    }
}
