//! Whether the arguments of a call suit a procedure, as far as their types and ranks tell.

use super::Closure;
use super::argument::{Access, Argument, Code, Source};
use super::data::Ty;
use super::holder::is_polymorphic;
use super::source::{Callee, Catalog, Declared, Entity, Shape, Signature};
use super::wanted::{Form, Wanted, declared_name, entity_in_words, name_of, suits, with_rank};
use crate::descriptor::Intent;
use crate::error::{Error, ErrorKind, error};
use crate::layout::{Attribute, MAX_RANK};

/// Why a call does not suit a signature. It takes no memory, since a generic tries several.
#[derive(Clone, Copy)]
pub enum Mismatch {
    TooMany,
    /// These have the position of an actual argument.
    UnknownKeyword(usize),
    AfterKeyword(usize),
    /// The position of a dummy, and of its actual argument.
    Dummy(usize, Option<usize>, Fault),
    /// With the rank that it has.
    Result(Option<usize>),
}

#[derive(Clone, Copy)]
pub enum Fault {
    Type,
    Rank,
    Procedure,
    Other(ErrorKind, &'static str),
}

const TWICE: Fault = Fault::Other(ErrorKind::ArgumentCount, "it is given twice");
const ABSENT: Fault = Fault::Other(ErrorKind::ArgumentCount, "it is absent, but is not OPTIONAL");

const fn refusal(reason: &'static str) -> Result<(), Fault> {
    Err(Fault::Other(ErrorKind::ArgumentType, reason))
}

/// The position of a dummy's actual argument, where the first `positional` have no keywords.
#[inline]
pub fn actual_for(
    at: usize,
    dummy: &Entity,
    arguments: &[Argument],
    positional: usize,
) -> Option<usize> {
    let is_named =
        |it: &Argument| it.keyword.is_some_and(|it| it.eq_ignore_ascii_case(&dummy.name));
    if at < positional { Some(at) } else { arguments.iter().position(is_named) }
}

#[inline]
pub fn positional(arguments: &[Argument]) -> usize {
    arguments.iter().take_while(|it| it.keyword.is_none()).count()
}

/// Gives the rank of an elemental call, or else 0. A generic tells its specifics apart by rank, so
/// there an array cannot stand for one of another rank.
#[inline]
pub fn check_call(
    catalog: &Catalog,
    signature: &Signature,
    arguments: &[Argument],
    wanted: &Wanted,
    is_generic: bool,
) -> Result<usize, Mismatch> {
    let (dummies, positional) = (&signature.dummies, positional(arguments));
    if positional > dummies.len() {
        return Err(Mismatch::TooMany);
    }
    for (at, argument) in arguments.iter().enumerate().skip(positional) {
        let keyword = argument.keyword.ok_or(Mismatch::AfterKeyword(at))?;
        let dummy = dummies.iter().position(|it| it.name.eq_ignore_ascii_case(keyword));
        let dummy = dummy.ok_or(Mismatch::UnknownKeyword(at))?;
        if actual_for(dummy, &dummies[dummy], arguments, positional) != Some(at) {
            return Err(Mismatch::Dummy(dummy, Some(at), TWICE));
        }
    }
    let shaped = if signature.is_elemental {
        arguments.iter().find(|it| it.data.rank() > 0 && it.is_present())
    } else {
        None
    };
    for (at, dummy) in dummies.iter().enumerate() {
        let actual = actual_for(at, dummy, arguments, positional);
        match actual.map(|at| &arguments[at]).filter(|it| !matches!(it.source, Source::Absent)) {
            Some(argument) => check_argument(catalog, dummy, argument, shaped, is_generic),
            None if dummy.is_optional => Ok(()),
            None => Err(ABSENT),
        }
        .map_err(|fault| Mismatch::Dummy(at, actual, fault))?;
    }
    let rank = shaped.map_or(0, |it| it.data.rank());
    let is_wanted = match &signature.result {
        Some(result) => wanted.admits(Some(catalog), &result.ty, Some(rank + result.bounds.len())),
        None => wanted.ty == Ty::Any && wanted.form != Form::Procedure,
    };
    if is_wanted {
        Ok(rank)
    } else {
        Err(Mismatch::Result(signature.result.as_ref().map(|it| rank + it.bounds.len())))
    }
}

/// `shaped` is the array that gives an elemental call its shape.
#[inline]
fn check_argument(
    catalog: &Catalog,
    dummy: &Entity,
    argument: &Argument,
    shaped: Option<&Argument>,
    is_generic: bool,
) -> Result<(), Fault> {
    let data = &argument.data;
    if matches!(dummy.ty, Declared::Procedure(_))
        || matches!(argument.source, Source::Code(_) | Source::Closure(..))
    {
        return check_procedure(catalog, dummy, argument);
    } else if !suits(Some(catalog), &dummy.ty, data.ty, data.bytes) {
        return Err(Fault::Type);
    } else if data.base.is_null() && !dummy.is_dynamic() {
        let reason =
            Fault::Other(ErrorKind::ArgumentValue, "it is not allocated or not associated");
        return if dummy.is_optional { Ok(()) } else { Err(reason) };
    }
    let has_rank = match (dummy.shape, shaped) {
        (_, Some(shaped)) => {
            let conforms = data.extents().eq(shaped.data.extents()) && !data.is_assumed_size();
            if !(conforms || data.rank() == 0 && dummy.is_input()) {
                return Err(Fault::Other(
                    ErrorKind::Shape,
                    "its shape is not that of the other arguments",
                ));
            }
            true
        }
        (Shape::AssumedRank, _) => data.rank() <= MAX_RANK,
        (Shape::Explicit | Shape::AssumedSize, _) if !is_generic => {
            (1..=MAX_RANK).contains(&data.rank())
                || data.rank() == 0 && dummy.character_bytes().is_some()
        }
        _ => {
            data.rank() == dummy.bounds.len()
                || data.ty == Ty::Any
                || data.ty == Ty::Text && dummy.is_sequence() && dummy.bounds.len() == 1
        }
    };
    if !has_rank {
        return Err(Fault::Rank);
    } else if data.is_assumed_size()
        && (dummy.shape == Shape::Colons || dummy.is_value || dummy.is_dynamic())
    {
        return Err(Fault::Other(ErrorKind::Shape, "an assumed-size array has no shape"));
    }
    match (argument.access, dummy.intent) {
        (Access::Mutable, _) => {}
        (Access::Shared, _) if !dummy.is_input() => {
            return refusal(
                "the procedure may write to it, so it takes `&mut`, not a shared reference",
            );
        }
        (_, Some(Intent::Out | Intent::InOut)) => {
            return refusal("it is INTENT(OUT) or INTENT(INOUT), so it takes `&mut`, not a value");
        }
        _ => {}
    }
    if dummy.is_dynamic()
        || dummy.is_value && !matches!(dummy.ty, Declared::Intrinsic(_))
        || data.ty == Ty::Struct
    {
        return check_rarer(catalog, dummy, argument);
    }
    Ok(())
}

fn check_rarer(catalog: &Catalog, dummy: &Entity, argument: &Argument) -> Result<(), Fault> {
    let data = &argument.data;
    if let (Declared::Unlimited, Ty::Struct, 0) = (&dummy.ty, data.ty, data.description) {
        return Err(Fault::Type);
    } else if let (Declared::Type(ty), true) = (&dummy.ty, dummy.is_value && catalog.is_gfortran())
        && !catalog.derived(*ty).is_ok_and(|it| it.is_plain)
    {
        return Err(Fault::Other(
            ErrorKind::Unsupported,
            "gfortran shares the components of a VALUE argument with its caller",
        ));
    } else if !dummy.is_dynamic() {
        return Ok(());
    }
    let is_pointer = dummy.attribute == Attribute::Pointer;
    if dummy.is_input() {
        let is_shared =
            argument.access == Access::Shared && argument.attribute != Attribute::Pointer;
        return match is_pointer && is_shared && !data.base.is_null() {
            true => refusal(
                "the procedure may write to its target, so it takes `&mut`, not a shared reference",
            ),
            false => Ok(()),
        };
    }
    let is_deferred = dummy.character_bytes().is_some() && dummy.length.is_none();
    match &argument.source {
        Source::Text(_)
            if !is_pointer && dummy.shape == Shape::Scalar && dummy.character_bytes().is_some() =>
        {
            Ok(())
        }
        Source::Variable(_) if data.base.is_null() || argument.attribute == dummy.attribute => {
            Ok(())
        }
        Source::Holder(holder) if holder.attribute == dummy.attribute => {
            let is_same =
                holder.ty == super::holder::declared_type(&dummy.ty) || holder.ty == Ty::Struct;
            match is_same
                && holder.is_polymorphic == is_polymorphic(&dummy.ty)
                && (holder.bytes.is_none() || !is_deferred)
            {
                true => Ok(()),
                false => refusal(
                    "the procedure may give it a type or a length that the actual argument cannot have",
                ),
            }
        }
        _ if is_pointer => {
            refusal("it is a pointer, so it takes a `&mut Variable` that is empty or a pointer")
        }
        _ => refusal(
            "it is an allocatable, so it takes `&mut OwnedArray`, `&mut Variable` or `&mut String`",
        ),
    }
}

fn check_procedure(catalog: &Catalog, dummy: &Entity, argument: &Argument) -> Result<(), Fault> {
    let Declared::Procedure(callee) = &dummy.ty else { return Err(Fault::Type) };
    let is_pointer = matches!(&argument.source, Source::Code(code) if !code.pointer.is_null() && argument.access == Access::Mutable);
    if matches!(dummy.intent, Some(Intent::Out | Intent::InOut)) && !is_pointer {
        return refusal("it is a pointer that may change, so it takes `&mut Procedure`");
    } else if !argument.is_present() && !(is_pointer && (dummy.is_dynamic() || dummy.is_optional)) {
        return refusal("a generic, or a pointer that is not associated, is no procedure to pass");
    }
    misfit(catalog, callee, argument).map_or(Ok(()), |_| Err(Fault::Procedure))
}

/// Why a procedure or a closure cannot stand for a dummy procedure, or a procedure pointer.
pub fn misfit(catalog: &Catalog, callee: &Callee, argument: &Argument) -> Option<String> {
    let result = match callee {
        Callee::Explicit(signature) => signature.result.as_ref(),
        Callee::Implicit(result) => result.as_deref(),
    };
    match (&argument.source, callee) {
        (Source::Closure(Closure { body, .. }, _), Callee::Explicit(signature)) => {
            let (parameters, reply) = body.types.as_ref()?;
            let (count, given) = (signature.dummies.len(), parameters.len());
            if count != given {
                return Some(format!("it has {count} arguments, but the closure has {given}"));
            }
            let mut pairs = signature.dummies.iter().zip(parameters);
            pairs
                .find_map(|(dummy, wanted)| misfit_parameter(catalog, dummy, wanted))
                .or_else(|| misfit_reply(catalog, result, reply))
        }
        (Source::Closure(Closure { body, .. }, _), Callee::Implicit(_)) => {
            let is_told = |it: &Wanted| {
                let is_number =
                    matches!(it.ty, Ty::Intrinsic(ty) if ty.c_type().is_ok()) || it.ty == Ty::Bool;
                is_number && !it.is_optional && matches!(it.form, Form::Scalar | Form::Data)
            };
            match &body.types {
                Some((parameters, reply)) if parameters.iter().all(is_told) && (is_told(reply) || reply.form == Form::Nothing) => {
                    result.and_then(|_| misfit_reply(catalog, result, reply))
                }
                _ => Some("it has no explicit interface, so a closure can take only numbers, and raw pointers for arrays".into()),
            }
        }
        (Source::Code(Code { signature, .. }), _) => {
            let theirs =
                argument.linked.as_ref().map_or(catalog.compiler, |it| it.catalog.compiler);
            let actual = signature.as_ref()?;
            let differs = match callee {
                Callee::Explicit(wanted) => !is_alike(catalog, wanted, actual),
                Callee::Implicit(_) => {
                    result.is_some() && !is_same_result(catalog, result, actual.result.as_ref())
                }
            };
            match theirs == catalog.compiler {
                true => differs.then(|| format!("{} has another interface", actual.name)),
                false => Some(format!("{} is from another compiler", actual.name)),
            }
        }
        _ => Some("it is a procedure, so it takes a `Closure` or a `Procedure`".into()),
    }
}

fn misfit_parameter(catalog: &Catalog, dummy: &Entity, wanted: &Wanted) -> Option<String> {
    let (name, has_size) = (
        &dummy.name,
        dummy.shape != Shape::AssumedSize
            && !dummy.specifications().any(|it| *it == super::source::Term::Unknown),
    );
    if wanted.form == Form::Anything {
        None
    } else if !wanted.admits(Some(catalog), &dummy.ty, dummy.rank()) {
        Some(format!(
            "{name} is {}, but the closure takes {}",
            entity_in_words(catalog, dummy),
            wanted.in_words()
        ))
    } else if wanted.is_written && dummy.is_input() {
        Some(format!("{name} is INTENT(IN) or VALUE, but the closure takes `&mut`"))
    } else if dummy.is_optional && !wanted.is_optional {
        Some(format!("{name} is OPTIONAL, so the closure takes an `Option`"))
    } else {
        (!has_size && wanted.form != Form::Data)
            .then(|| format!("{name} has no known size, so the closure takes a raw pointer"))
    }
}

fn misfit_reply(catalog: &Catalog, result: Option<&Entity>, reply: &Wanted) -> Option<String> {
    let fits = match result {
        Some(result) => {
            reply.form != Form::Nothing && reply.admits(Some(catalog), &result.ty, result.rank())
        }
        None => reply.ty == Ty::Any,
    };
    let declared = || result.map_or("nothing".into(), |result| entity_in_words(catalog, result));
    (!fits)
        .then(|| format!("it returns {}, but the closure returns {}", declared(), reply.in_words()))
}

/// Whether a call through one signature is a sound call of the other.
fn is_alike(catalog: &Catalog, one: &Signature, other: &Signature) -> bool {
    let is_c = |it: &Signature| matches!(it.binding, super::source::Binding::C(_));
    let keeps_intent = |one: &Entity, other: &Entity| {
        !one.is_input() || other.is_input() || other.intent.is_none()
    };
    is_c(one) == is_c(other)
        && one.dummies.len() == other.dummies.len()
        && one
            .dummies
            .iter()
            .zip(&other.dummies)
            .all(|(a, b)| is_same_entity(catalog, a, b) && keeps_intent(a, b))
        && is_same_result(catalog, one.result.as_ref(), other.result.as_ref())
}

fn is_same_result(catalog: &Catalog, one: Option<&Entity>, other: Option<&Entity>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => {
            is_same_entity(catalog, one, other) && one.specifications().eq(other.specifications())
        }
        (one, other) => one.is_none() && other.is_none(),
    }
}

fn is_same_entity(catalog: &Catalog, one: &Entity, other: &Entity) -> bool {
    let is_same_type = match (&one.ty, &other.ty) {
        (Declared::Intrinsic(one), Declared::Intrinsic(other)) => one == other,
        (Declared::Type(one), Declared::Type(other))
        | (Declared::Class(one), Declared::Class(other)) => catalog.is_same_type(*one, *other),
        (
            Declared::Procedure(Callee::Explicit(one)),
            Declared::Procedure(Callee::Explicit(other)),
        ) => is_alike(catalog, one, other),
        (one, other) => std::mem::discriminant(one) == std::mem::discriminant(other),
    };
    let passing = |it: &Entity| {
        (it.attribute, it.is_value, it.is_optional, it.is_contiguous, it.length.is_some())
    };
    let is_same_shape = (one.shape, one.rank()) == (other.shape, other.rank());
    is_same_type
        && passing(one) == passing(other)
        && (is_same_shape || one.is_sequence() && other.is_sequence())
}

#[cold]
pub fn explain(
    catalog: &Catalog,
    signature: &Signature,
    arguments: &[Argument],
    wanted: &Wanted,
    mismatch: Mismatch,
) -> Error {
    let keyword = |at: usize| arguments[at].keyword.unwrap_or_default();
    let error = match mismatch {
        Mismatch::TooMany => error!(
            ArgumentCount,
            "there are {} actual arguments for {} dummy arguments",
            arguments.len(),
            signature.dummies.len()
        ),
        Mismatch::UnknownKeyword(at) => {
            error!(ArgumentValue, "it has no dummy argument {}", keyword(at))
        }
        Mismatch::AfterKeyword(at) => {
            error!(ArgumentValue, "argument {} needs a keyword, since it follows one", at + 1)
        }
        Mismatch::Result(rank) => {
            let declared =
                signature.result.as_ref().map(|it| with_rank(declared_name(catalog, &it.ty), rank));
            let declared = declared.unwrap_or("nothing".into());
            error!(ArgumentType, "it returns {declared}, but Rust asks for {}", wanted.in_words())
        }
        Mismatch::Dummy(at, actual, fault) => {
            let dummy = &signature.dummies[at];
            explain_fault(catalog, dummy, actual.map(|at| &arguments[at]), fault)
                .within(&dummy.name)
        }
    };
    error.within(&signature.name)
}

fn explain_fault(
    catalog: &Catalog,
    dummy: &Entity,
    argument: Option<&Argument>,
    fault: Fault,
) -> Error {
    match (fault, argument, &dummy.ty) {
        (Fault::Other(kind, reason), ..) => Error::new(kind, reason),
        (Fault::Procedure, Some(argument), Declared::Procedure(callee)) => Error::new(
            ErrorKind::ArgumentType,
            misfit(catalog, callee, argument).unwrap_or_default(),
        ),
        (Fault::Rank, Some(argument), _) => {
            let declared =
                dummy.rank().map_or(format!("{MAX_RANK} at most"), |rank| rank.to_string());
            error!(
                Rank,
                "the actual argument has rank {}, but the dummy has rank {declared}",
                argument.data.rank()
            )
        }
        (_, argument, declared) => {
            let actual = match argument.map(|it| (&it.source, &it.data)) {
                Some((Source::Code(_) | Source::Closure(..), _)) | None => "a procedure".into(),
                Some((_, data)) if data.ty == Ty::Struct => {
                    format!("a struct of {} bytes", data.bytes)
                }
                Some((_, data)) => name_of(Some(catalog), data.ty),
            };
            error!(
                ArgumentType,
                "the actual argument is {actual}, but the dummy is {}",
                declared_name(catalog, declared)
            )
        }
    }
}
