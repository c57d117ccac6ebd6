//! `DEALLOCATE` and `MOVE_ALLOC`.

use std::fmt;

use cranelift_codegen::ir::{InstBuilder, condcodes::IntCC};

use super::allocate::footer_offset;
use super::derived::{
    by_description, call_entry, conform_to, declared_contents, needs_runtime, require_entries,
};
use super::status::{Exit, Fault, fault_if, with_stat};
use crate::call::failure::report;
use crate::clif::control::{either, when};
use crate::clif::index::{and, compare, multiply, not};
use crate::clif::memory::{advance, read};
use crate::clif::{Emitter, heap::free_object};
use crate::descriptor::compatible::{check_length, require_same_length};
use crate::descriptor::inquiry::{contiguity, element_count};
use crate::descriptor::stored::{
    check_header, read_descriptor, read_field, require_descriptor, write_descriptor, write_field,
};
use crate::descriptor::{Descriptor, Scalar, View, element::constant_size, pointer::write_null};
use crate::error::{Result, ensure};
use crate::layout::{Attribute, Field};
use crate::types::Category;

/// A `DEALLOCATE` statement or a call of `MOVE_ALLOC`. Nothing is checked or emitted before `emit`.
///
/// Only a derived type with type information needs the runtime, which finalises it and deallocates
/// its components.
#[must_use = "a statement does nothing until `emit` is called"]
pub struct Deallocation<'e, 'a, 'f> {
    emitter: &'e mut Emitter<'a, 'f>,
    request: Request,
}

#[derive(Clone, Copy, Debug)]
struct Request {
    name: &'static str,
    /// What is deallocated: `TO`, for `MOVE_ALLOC`.
    object: Descriptor,
    from: Option<Descriptor>,
}

impl<'a, 'f> Emitter<'a, 'f> {
    /// `DEALLOCATE` for an allocatable or a pointer, whether this library or Flang allocated it.
    ///
    /// For an allocatable that goes out of scope, ask for `STAT` and ignore it.
    pub fn deallocate<'e>(&'e mut self, object: &Descriptor) -> Deallocation<'e, 'a, 'f> {
        let request = Request { name: "DEALLOCATE", object: *object, from: None };
        Deallocation { emitter: self, request }
    }

    /// `CALL MOVE_ALLOC(FROM, TO)`, for two allocatables of the same rank.
    pub fn move_alloc<'e>(
        &'e mut self,
        from: &Descriptor,
        to: &Descriptor,
    ) -> Deallocation<'e, 'a, 'f> {
        let request = Request { name: "MOVE_ALLOC", object: *to, from: Some(*from) };
        Deallocation { emitter: self, request }
    }
}

impl Deallocation<'_, '_, '_> {
    /// Checks the statement and emits it. An error condition is reported at run time.
    pub fn emit(self) -> Result<()> {
        let (name, f) = (self.request.name, self.emitter);
        let request = plan_deallocation(f, self.request).map_err(|it| it.within(name))?;
        emit_deallocation(f, &request, Exit::reporting(name))
    }

    /// The same, but it gives `STAT`, an `INTEGER(4)`, and fills `errmsg` unless that is 0.
    ///
    /// As in Flang, it is 11 if the object is null, 110 if a pointer's target is not the whole of
    /// an allocation, and 109 if `FROM` and `TO` are the same allocated object.
    pub fn emit_with_stat(self, errmsg: Option<&View>) -> Result<Scalar> {
        let (name, f) = (self.request.name, self.emitter);
        let request = plan_deallocation(f, self.request).map_err(|it| it.within(name))?;
        with_stat(f, name, errmsg, |f, exit| emit_deallocation(f, &request, exit))
    }
}

impl fmt::Debug for Deallocation<'_, '_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.request.fmt(f)
    }
}

fn plan_deallocation(f: &Emitter, request: Request) -> Result<Request> {
    let object = require_descriptor(f, &request.object)?;
    let (rank, to) = (object.require_changeable()?, object.element);
    let from = request.from.map(|from| require_descriptor(f, &from)).transpose()?;
    if let Some(from) = &from {
        from.require_attribute(Attribute::Allocatable).map_err(|it| it.within("FROM"))?;
        object.require_attribute(Attribute::Allocatable).map_err(|it| it.within("TO"))?;
        ensure!(from.rank == Some(rank), Rank, "FROM must have the rank of TO, {rank}");
        let (element, bytes) = (from.element, constant_size(f, &from.element));
        require_same_length(f, &to, element.ty, bytes)?;
        ensure!(
            to.polymorphic || !element.polymorphic,
            ArgumentType,
            "FROM is polymorphic, so TO must be"
        );
        ensure!(
            to.polymorphic || bytes.zip(constant_size(f, &to)).is_none_or(|(a, b)| a == b),
            ArgumentType,
            "FROM has an extended type, so TO must be polymorphic"
        );
    }
    require_entries(f, &[to], &["ClassIs", "Destroy"])?;
    Ok(Request { object, from, ..request })
}

fn emit_deallocation(f: &mut Emitter, request: &Request, exit: Exit) -> Result<()> {
    let object = &request.object;
    let old = snapshot(f, object)?;
    if let Some(from) = &request.from {
        return emit_move(f, from, object, &old, exit);
    }
    let null = compare(f, IntCC::Equal, old.base.base, 0);
    fault_if(f, null, exit, Fault::NULL)?;
    if object.attribute == Attribute::Pointer {
        // Where the footer of a scattered target would be, there may be no memory.
        let contiguous = contiguity(f, &old);
        let scattered = not(f, contiguous);
        fault_if(f, scattered, exit, Fault::PART)?;
        let count = element_count(f, &old);
        let bytes = multiply(f, count, old.element_size());
        let offset = footer_offset(f, bytes);
        let place = advance(f, old.base, offset);
        let (footer, mark) = (read(f, f.pointer, place), f.ins().bnot(old.base.base));
        let unmarked = compare(f, IntCC::NotEqual, footer, mark);
        fault_if(f, unmarked, exit, Fault::PART)?;
    }
    finalise_and_free(f, exit.name, object, &old)
}

fn emit_move(
    f: &mut Emitter,
    from: &Descriptor,
    to: &Descriptor,
    old: &View,
    exit: Exit,
) -> Result<()> {
    let moved = snapshot(f, from)?;
    let has_data = compare(f, IntCC::NotEqual, moved.base.base, 0);
    let equal = compare(f, IntCC::Equal, moved.base.base, old.base.base);
    let same = and(f, has_data, equal);
    fault_if(f, same, exit, Fault::SAME)?;
    let declared = &to.element;
    let release = |f: &mut Emitter| {
        let allocated = compare(f, IntCC::NotEqual, old.base.base, 0);
        when(f, allocated, |f| finalise_and_free(f, exit.name, to, old))
    };
    let transfer = |f: &mut Emitter| {
        if declared.ty.category() == Category::Character {
            check_length(f, exit.name, declared, moved.element_size())?;
        }
        let taken = conform_to(f, exit.name, &moved, to)?;
        let cut = compare(f, IntCC::NotEqual, taken.element_size(), moved.element_size());
        report(f, cut, "MOVE_ALLOC: FROM and TO have elements of different sizes", &[])?;
        // First, since FROM may be a component of TO, as in dropping the head of a list.
        reset(f, from);
        release(f)?;
        write_descriptor(f, &taken, Attribute::Allocatable, to.address);
        Ok(())
    };
    either(f, has_data, transfer, release)
}

fn finalise_and_free(f: &mut Emitter, name: &str, object: &Descriptor, old: &View) -> Result<()> {
    let described = needs_runtime(f, &object.element, old);
    let destroy = |f: &mut Emitter| call_entry(f, "Destroy", &[old.into()]).map(drop);
    by_description(f, name, described, destroy, |_| Ok(()))?;
    // Before `free`, since a pointer may lie in its own target.
    reset(f, object);
    free_object(f, old.base.base)
}

/// What `INTENT(OUT)` does to an allocatable of any rank, allocated or not. Only the base
/// changes: an assumed length is recorded nowhere else.
pub(crate) fn empty_allocatable(
    f: &mut Emitter,
    object: &Descriptor,
    finalises: bool,
) -> Result<()> {
    let base = read_field(f, object.address, Field::Base);
    let allocated = compare(f, IntCC::NotEqual, base, 0);
    when(f, allocated, |f| {
        if finalises {
            call_entry(f, "Destroy", &[(*object).into()])?;
        }
        write_field(f, object.address, Field::Base, 0);
        free_object(f, base)
    })
}

/// A null object has its declared type again (F2018 7.3.2.3).
fn reset(f: &mut Emitter, object: &Descriptor) {
    let contents = declared_contents(f, object);
    write_null(f, object, contents);
}

/// [`load`](Emitter::load) for an object of known rank that may be null.
pub(super) fn snapshot(f: &mut Emitter, object: &Descriptor) -> Result<View> {
    check_object(f, object)?;
    Ok(read_descriptor(f, object, object.rank.unwrap_or(0)))
}

/// With checks on, reports a descriptor that is absent, or of the wrong rank or type.
pub(super) fn check_object(f: &mut Emitter, object: &Descriptor) -> Result<()> {
    match object.rank.filter(|_| f.codegen.checks) {
        Some(rank) => check_header(f, object, rank),
        None => Ok(()),
    }
}
