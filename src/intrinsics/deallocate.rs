//! `DEALLOCATE` and `MOVE_ALLOC`.

use std::fmt;

use cranelift_codegen::ir::{InstBuilder, condcodes::IntCC};

use super::status::{Exit, Fault};
use crate::clif::Emitter;
use crate::descriptor::{Descriptor, Scalar, View};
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
        let request = f.plan_deallocation(self.request).map_err(|it| it.within(name))?;
        f.emit_deallocation(&request, Exit::reporting(name))
    }

    /// The same, but it gives `STAT`, an `INTEGER(4)`, and fills `errmsg` unless that is 0.
    ///
    /// As in Flang, it is 11 if the object is null, 110 if a pointer's target is not the whole of
    /// an allocation, and 109 if `FROM` and `TO` are the same allocated object.
    pub fn emit_with_stat(self, errmsg: Option<&View>) -> Result<Scalar> {
        let (name, f) = (self.request.name, self.emitter);
        let request = f.plan_deallocation(self.request).map_err(|it| it.within(name))?;
        f.with_stat(name, errmsg, |f, exit| f.emit_deallocation(&request, exit))
    }
}

impl fmt::Debug for Deallocation<'_, '_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.request.fmt(f)
    }
}

impl Emitter<'_, '_> {
    fn plan_deallocation(&self, request: Request) -> Result<Request> {
        let object = self.require_descriptor(&request.object)?;
        let (rank, to) = (object.require_changeable()?, object.element);
        let from = request.from.map(|from| self.require_descriptor(&from)).transpose()?;
        if let Some(from) = &from {
            from.require_attribute(Attribute::Allocatable).map_err(|it| it.within("FROM"))?;
            object.require_attribute(Attribute::Allocatable).map_err(|it| it.within("TO"))?;
            ensure!(from.rank == Some(rank), Rank, "FROM must have the rank of TO, {rank}");
            let (element, bytes) = (from.element, self.constant_size(&from.element));
            self.require_same_length(&to, element.ty, bytes)?;
            ensure!(
                to.polymorphic || !element.polymorphic,
                ArgumentType,
                "FROM is polymorphic, so TO must be"
            );
            ensure!(
                to.polymorphic || bytes.zip(self.constant_size(&to)).is_none_or(|(a, b)| a == b),
                ArgumentType,
                "FROM has an extended type, so TO must be polymorphic"
            );
        }
        self.require_entries(&[to], &["ClassIs", "Destroy"])?;
        Ok(Request { object, from, ..request })
    }

    fn emit_deallocation(&mut self, request: &Request, exit: Exit) -> Result<()> {
        let object = &request.object;
        let old = self.snapshot(object)?;
        if let Some(from) = &request.from {
            return self.emit_move(from, object, &old, exit);
        }
        let null = self.compare(IntCC::Equal, old.base.base, 0);
        self.fault_if(null, exit, Fault::NULL)?;
        if object.attribute == Attribute::Pointer {
            // Where the footer of a scattered target would be, there may be no memory.
            let contiguous = self.contiguity(&old);
            let scattered = self.not(contiguous);
            self.fault_if(scattered, exit, Fault::PART)?;
            let count = self.element_count(&old);
            let bytes = self.multiply(count, old.element_size());
            let offset = self.footer_offset(bytes);
            let place = self.advance(old.base, offset);
            let (footer, mark) = (self.read(self.pointer, place), self.ins().bnot(old.base.base));
            let unmarked = self.compare(IntCC::NotEqual, footer, mark);
            self.fault_if(unmarked, exit, Fault::PART)?;
        }
        self.finalise_and_free(exit.name, object, &old)
    }

    fn emit_move(
        &mut self,
        from: &Descriptor,
        to: &Descriptor,
        old: &View,
        exit: Exit,
    ) -> Result<()> {
        let moved = self.snapshot(from)?;
        let has_data = self.compare(IntCC::NotEqual, moved.base.base, 0);
        let equal = self.compare(IntCC::Equal, moved.base.base, old.base.base);
        let same = self.and(has_data, equal);
        self.fault_if(same, exit, Fault::SAME)?;
        let declared = &to.element;
        let release = |f: &mut Self| {
            let allocated = f.compare(IntCC::NotEqual, old.base.base, 0);
            f.when(allocated, |f| f.finalise_and_free(exit.name, to, old)).map(|()| Vec::new())
        };
        let transfer = |f: &mut Self| {
            if declared.ty.category() == Category::Character {
                f.check_length(exit.name, declared, moved.element_size())?;
            }
            let taken = f.conform_to(exit.name, &moved, to)?;
            let cut = f.compare(IntCC::NotEqual, taken.element_size(), moved.element_size());
            f.report(cut, "MOVE_ALLOC: FROM and TO have elements of different sizes", &[])?;
            // First, since FROM may be a component of TO, as in dropping the head of a list.
            f.reset(from);
            release(f)?;
            f.write_descriptor(&taken, Attribute::Allocatable, to.address);
            Ok(Vec::new())
        };
        self.branch(has_data, &[], transfer, release).map(drop)
    }

    fn finalise_and_free(&mut self, name: &str, object: &Descriptor, old: &View) -> Result<()> {
        let described = self.needs_runtime(&object.element, old);
        let destroy = |f: &mut Self| f.call_entry("Destroy", &[old.into()]).map(drop);
        self.by_description(name, described, destroy, |_| Ok(()))?;
        // Before `free`, since a pointer may lie in its own target.
        self.reset(object);
        self.call_libc("free", &[old.base.base], 0).map(drop)
    }

    /// What `INTENT(OUT)` does to an allocatable of any rank, allocated or not. Only the base
    /// changes: an assumed length is recorded nowhere else.
    pub(crate) fn empty_allocatable(&mut self, object: &Descriptor, finalises: bool) -> Result<()> {
        let base = self.read_field(object.address, Field::Base);
        let allocated = self.compare(IntCC::NotEqual, base, 0);
        self.when(allocated, |f| {
            if finalises {
                f.call_entry("Destroy", &[(*object).into()])?;
            }
            f.write_field(object.address, Field::Base, 0);
            f.call_libc("free", &[base], 0).map(drop)
        })
    }

    /// A null object has its declared type again (F2018 7.3.2.3).
    fn reset(&mut self, object: &Descriptor) {
        let contents = self.declared_contents(object);
        self.write_null(object, contents);
    }

    /// [`load`](Self::load) for an object of known rank that may be null.
    pub(super) fn snapshot(&mut self, object: &Descriptor) -> Result<View> {
        self.check_object(object)?;
        Ok(self.read_descriptor(object, object.rank.unwrap_or(0)))
    }

    /// With checks on, reports a descriptor that is absent, or of the wrong rank or type.
    pub(super) fn check_object(&mut self, object: &Descriptor) -> Result<()> {
        match object.rank.filter(|_| self.codegen.checks) {
            Some(rank) => self.check_header(object, rank),
            None => Ok(()),
        }
    }
}
