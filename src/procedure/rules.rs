//! What Fortran forbids in an interface, whoever compiles it.

use std::collections::HashMap;

use super::extent::{Inquiry, Leaf};
use super::{Dummy, Interface, dummy::Shape};
use crate::descriptor::Intent;
use crate::error::{Result, ensure, error};
use crate::layout::{Attribute, MAX_RANK};
use crate::types::Category;

/// The position of each dummy argument.
pub(super) type Names = HashMap<String, usize>;

pub(super) fn require_name(name: &str) -> Result<()> {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "_$".contains(letter);
    ensure!(
        name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.chars().all(allowed),
        ArgumentValue,
        "{name:?} is not a Fortran name"
    );
    Ok(())
}

/// Checks every declaration.
pub(super) fn check(interface: &Interface) -> Result<Names> {
    let mut names = Names::new();
    for (position, Dummy { name, .. }) in interface.dummies.iter().enumerate() {
        require_name(name)?;
        let repeated = names.insert(name.clone(), position).is_some();
        ensure!(!repeated, ArgumentValue, "two dummy arguments are named {name}");
    }
    for entity in interface.entities() {
        let check = || {
            check_attributes(entity)?;
            if interface.is_bind_c() {
                check_interoperable(entity)?;
            }
            let mut operands = entity.expressions().flat_map(|extent| extent.operands());
            operands.try_for_each(|operand| check_operand(interface, &names, operand))
        };
        check().map_err(|error| error.within(&entity.name))?;
    }
    if let Some(result) = &interface.result {
        check_result(interface, result)?;
    }
    Ok(names)
}

fn check_attributes(dummy: &Dummy) -> Result<()> {
    let Dummy { ty, shape, .. } = dummy;
    ensure!(shape.rank().unwrap_or(0) <= MAX_RANK, Rank, "the rank is above {MAX_RANK}");
    ensure!(
        ty.length.is_none() || ty.is_character(),
        ArgumentType,
        "{} has no length parameter",
        ty.ty
    );
    let extensible = matches!(ty.category(), Category::Derived | Category::Unlimited);
    ensure!(!ty.polymorphic || extensible, ArgumentType, "{} cannot be polymorphic", ty.ty);
    let forbidden = if dummy.procedure {
        (*shape != Shape::Scalar || dummy.value || dummy.attribute == Attribute::Allocatable)
            .then_some("a procedure cannot be an array, ALLOCATABLE or VALUE")
    } else if dummy.is_dynamic() && shape.is_sequence() {
        Some("a pointer or an allocatable must have a deferred shape or an assumed rank")
    } else if dummy.value && dummy.is_dynamic() {
        Some("a pointer or an allocatable cannot be VALUE")
    } else if dummy.value && matches!(shape, Shape::AssumedSize(_) | Shape::AssumedRank) {
        Some("an array of assumed size or rank cannot be VALUE")
    } else if dummy.value && dummy.intent.is_some_and(|intent| intent != Intent::In) {
        Some("a VALUE argument cannot be INTENT(OUT) or INTENT(INOUT)")
    } else if dummy.contiguous && !matches!(shape, Shape::Colons(_) | Shape::AssumedRank) {
        Some("CONTIGUOUS needs an assumed shape or rank, or an array pointer")
    } else if is_assumed_type(dummy) && (dummy.value || dummy.is_dynamic()) {
        Some("TYPE(*) cannot be a pointer, an allocatable or VALUE")
    } else {
        None
    };
    forbidden.map_or(Ok(()), |reason| Err(error!(ArgumentType, "{reason}")))
}

fn is_assumed_type(dummy: &Dummy) -> bool {
    dummy.ty.category() == Category::Unlimited && !dummy.ty.polymorphic
}

/// F2018 18.3.6.
fn check_interoperable(dummy: &Dummy) -> Result<()> {
    ensure!(!dummy.ty.polymorphic, ArgumentType, "BIND(C) allows nothing polymorphic");
    ensure!(
        !(dummy.value && (dummy.optional || dummy.shape != Shape::Scalar)),
        ArgumentType,
        "BIND(C) allows VALUE only on a scalar that is not OPTIONAL"
    );
    ensure!(
        dummy.ty.length.as_ref().is_none_or(|length| length.constant() == Some(1)),
        ArgumentType,
        "BIND(C) allows only the character lengths 1, * and :"
    );
    Ok(())
}

fn check_result(interface: &Interface, result: &Dummy) -> Result<()> {
    ensure!(
        !interface.is_bind_c() || result.is_plain_scalar(),
        ArgumentType,
        "the result of a BIND(C) function cannot be an array, a pointer or an allocatable"
    );
    ensure!(!is_assumed_type(result), ArgumentType, "a result cannot be TYPE(*)");
    ensure!(
        result.is_dynamic() || !result.ty.polymorphic,
        ArgumentType,
        "a polymorphic result must be a pointer or an allocatable"
    );
    ensure!(
        result.is_dynamic() || !result.ty.has_open_length(),
        ArgumentType,
        "the length of the result is not known: give it with `Type::character`"
    );
    Ok(())
}

/// An expression asks only what comes with an actual argument, so none depends on another.
fn check_operand(interface: &Interface, names: &Names, operand: &Leaf) -> Result<()> {
    let Leaf::Dummy(name, inquiry) = operand else { return Ok(()) };
    let dummy =
        (names.get(name).map(|position| &interface.dummies[*position])).ok_or_else(|| {
            error!(ArgumentValue, "an extent or length names {name}, which is not a dummy argument")
        })?;
    ensure!(
        !dummy.optional && !dummy.procedure,
        ArgumentType,
        "an extent or length cannot depend on {name}, which is OPTIONAL or a procedure"
    );
    match (*inquiry, &dummy.shape) {
        (Inquiry::Value, _) => ensure!(
            dummy.is_plain_scalar()
                && dummy.ty.category() == Category::Integer
                && dummy.intent != Some(Intent::Out),
            ArgumentType,
            "{name} must be an integer scalar that is not INTENT(OUT), a pointer or an allocatable"
        ),
        (Inquiry::Length, _) => ensure!(
            dummy.ty.has_open_length(),
            ArgumentType,
            "LEN({name}) needs a character of assumed or deferred length"
        ),
        (Inquiry::SizeAlong(dim), Shape::Colons(rank)) => ensure!(
            (1..=*rank).contains(&dim),
            OutOfBounds,
            "SIZE({name}): DIM={dim} is out of range for an array of rank {rank}"
        ),
        (Inquiry::Size, Shape::Colons(_)) => {}
        _ => return Err(error!(Shape, "SIZE({name}) needs an assumed or deferred shape")),
    }
    Ok(())
}
