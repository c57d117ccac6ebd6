//! Makes a call whose arguments have the right types: checks their sizes, passes them, and takes
//! back what the procedure made of them.

use std::{mem, ptr, sync::Arc};

use smallvec::SmallVec;

use super::argument::{Access, Argument, Source};
use super::data::{Block, Data, Temporary, Ty};
use super::descriptors::{self, Room};
use super::glue::{self, Trampoline, is_bare, is_stored_in_place};
use super::holder::{declared_type, is_polymorphic};
use super::procedure::Specific;
use super::source::{Declared, Entity, Shape, Signature, Term};
use super::{Closure, Variable, assign, closure, linked::Linked, select};
use crate::descriptor::Intent;
use crate::error::{Result, ensure, error};
use crate::host::{guard, traps::with_traps};
use crate::layout::Attribute;

/// One call, with an argument for each dummy.
pub struct Call<'c, 'a> {
    linked: &'c Arc<Linked>,
    signature: &'c Signature,
    arguments: &'c mut [Argument<'a>],
    temporaries: Vec<Temporary>,
    /// The words that [`glue`] describes, and then what they point to.
    frame: SmallVec<[usize; 48]>,
}

/// `rank` is that of an elemental call.
///
/// # Safety
///
/// The arguments must have passed the checks of their types, and be in the dummies' order. The
/// procedure must be sound for them.
#[inline]
pub unsafe fn invoke(
    linked: &Arc<Linked>,
    specific: &Specific,
    arguments: &mut [Argument],
    rank: usize,
) -> Result<Argument<'static>> {
    let signature = &*specific.signature;
    let trampoline = glue::trampoline(linked, signature)?;
    let mut call =
        Call { linked, signature, arguments, temporaries: Vec::new(), frame: SmallVec::new() };
    // SAFETY: the caller's promise.
    unsafe {
        let mut result = call.prepare().map_err(|error| error.within(&signature.name))?;
        let outcome = match rank {
            0 => call.once(trampoline, specific.code, &mut result),
            _ => call.for_each_element(trampoline, specific.code, &mut result),
        };
        call.finish(outcome.is_ok());
        outcome.map(|()| result).map_err(closure::cause_of)
    }
}

impl Call<'_, '_> {
    /// Checks all that is left to check, and only then changes an argument. Gives a stand-in for the
    /// result, which has its type and its size.
    #[inline]
    unsafe fn prepare(&mut self) -> Result<Argument<'static>> {
        let Signature { dummies, result, .. } = self.signature;
        self.arguments.iter_mut().for_each(Argument::pin);
        self.frame.extend(std::iter::repeat_n(0, dummies.len() + 1));
        let mut words = 0;
        // SAFETY: as for `invoke`.
        unsafe {
            for (at, dummy) in dummies.iter().enumerate() {
                let argument = &self.arguments[at];
                if !is_ready(dummy, argument) {
                    self.conform(at, dummy).map_err(|error| error.within(&dummy.name))?;
                }
                words += descriptors::words(if dummy.shape == Shape::AssumedRank {
                    15
                } else {
                    dummy.bounds.len()
                });
            }
            let stand_in = match result {
                Some(result) => self.measure(result).map_err(|error| error.within(&result.name))?,
                None => Argument::absent(),
            };
            // It must not move once it points into itself.
            self.frame.reserve(words);
            for (at, dummy) in dummies.iter().enumerate() {
                self.frame[at] = self.pass(at, dummy).map_err(|error| error.within(&dummy.name))?;
            }
            Ok(stand_in)
        }
    }

    /// `None` if only Fortran can tell.
    #[inline]
    unsafe fn size(&self, term: &Term) -> Result<Option<usize>> {
        // SAFETY: as for `invoke`, and they are pinned.
        let value = unsafe {
            select::evaluate(self.linked, &self.signature.dummies, self.arguments, term)
        }?;
        Ok(value.map(|value| value.max(0) as usize))
    }

    /// Makes an argument what its dummy needs, by a copy if it must.
    unsafe fn conform(&mut self, at: usize, dummy: &Entity) -> Result<()> {
        let (linked, argument) = (self.linked, &mut self.arguments[at]);
        if let Declared::Procedure(callee) = &dummy.ty {
            if let Source::Closure(Closure { body, .. }, address) = &mut argument.source {
                *address = closure::address_for(linked, &dummy.name, callee, body)?;
            }
            return Ok(());
        } else if matches!(argument.source, Source::Absent)
            || argument.data.base.is_null() && !dummy.is_dynamic()
        {
            return Ok(());
        }
        // SAFETY: as for `invoke`.
        unsafe {
            let (ty, bytes) = self.element_for(at, dummy)?;
            if dummy.shape == Shape::Explicit {
                self.require_size(at, dummy, bytes)?;
            }
            let argument = &mut self.arguments[at];
            let data = &mut argument.data;
            let is_converted = bytes != data.bytes || ty.element_type() != data.ty.element_type();
            let is_text = matches!(argument.source, Source::Text(_));
            let may_write = !dummy.is_input() || dummy.attribute == Attribute::Pointer;
            let is_protected = may_write
                && (argument.access == Access::Constant
                    || is_text
                    || data.ty == Ty::Bool && data.rank() > 0);
            let needs_order = dummy.is_sequence()
                || dummy.is_contiguous
                || dummy.attribute == Attribute::Allocatable;
            // C expects a zero after a string.
            let needs_end = data.ty == Ty::Text && dummy.is_sequence();
            if data.base.is_null() {
                let rank = dummy.rank().unwrap_or(data.rank());
                *data = Data::scalar(ty, ptr::null(), bytes).with_shape(vec![0; rank]);
            } else if let (Source::Number(bits), true) = (&argument.source, is_converted) {
                assign::require_range(data, bytes)?;
                let bits = *bits;
                Data::scalar(ty, data.base, bytes).copy_from(&Data::scalar(
                    data.ty,
                    (&raw const bits).cast(),
                    data.bytes,
                ));
            } else if is_converted
                || is_protected
                || needs_end
                || needs_order && !data.is_contiguous()
            {
                ensure!(!data.is_assumed_size(), Shape, "an assumed-size array cannot be copied");
                let is_whole = dummy.is_input() || !dummy.is_dynamic() || is_text;
                ensure!(is_whole, ArgumentValue, "the actual argument is not contiguous");
                let goes_back = may_write && argument.access == Access::Mutable && !is_text;
                self.temporaries.push(Temporary::new(data, ty, bytes, goes_back)?);
            }
            (data.ty, data.bytes) = (ty, bytes);
            let is_described = !dummy.is_plain_scalar() && !dummy.is_sequence() || dummy.is_value;
            if is_polymorphic(&dummy.ty) && !matches!(dummy.ty, Declared::Assumed)
                || is_described
                    && !linked.catalog.is_gfortran()
                    && !matches!(dummy.ty, Declared::Assumed)
            {
                linked.describe(data)?;
            }
        }
        Ok(())
    }

    /// The type and the size that an argument's elements must have in the call.
    unsafe fn element_for(&self, at: usize, dummy: &Entity) -> Result<(Ty, usize)> {
        let Argument { data, source, access, .. } = &self.arguments[at];
        let unit = self.linked.catalog.size_of(&dummy.ty)?;
        let Some(kind) = dummy.character_bytes() else {
            return Ok(match (&dummy.ty, data.ty) {
                (Declared::Class(_), Ty::Derived(_) | Ty::Extension(_)) if !data.base.is_null() => {
                    (data.ty, data.bytes)
                }
                (Declared::Assumed, ty) => (ty, data.bytes),
                (Declared::Unlimited, ty) => ty.settled(data.bytes),
                (declared, _) => (declared_type(declared), unit),
            });
        };
        // SAFETY: as for `invoke`.
        let (actual, declared) = unsafe {
            (
                data.length(kind),
                dummy.length.as_ref().map(|it| self.size(it)).transpose()?.flatten(),
            )
        };
        let is_padded =
            *access != Access::Mutable && data.ty == Ty::Text || matches!(source, Source::Text(_));
        let length = match declared {
            None => actual,
            Some(declared) if data.base.is_null() => declared,
            // A string stands for as many elements as its characters fill.
            Some(_) if dummy.is_sequence() && (data.rank() == 0 || !is_padded) => actual,
            Some(declared) if dummy.is_plain_scalar() && actual >= declared && data.rank() == 0 => {
                actual
            }
            Some(declared) if actual == declared || actual < declared && is_padded => declared,
            Some(declared) => {
                return Err(error!(
                    Shape,
                    "the actual argument has the length {actual}, but the dummy has {declared}"
                ));
            }
        };
        let bytes = length
            .checked_mul(kind)
            .ok_or_else(|| error!(Limit, "a length of {length} is too large"))?;
        Ok((declared_type(&dummy.ty), bytes))
    }

    /// Refuses an array that is shorter than its explicit shape. Its elements will have `bytes`.
    #[inline]
    unsafe fn require_size(&self, at: usize, dummy: &Entity, bytes: usize) -> Result<()> {
        let dummies = &self.signature.dummies;
        // SAFETY: as for `invoke`, and they are pinned.
        let needed = unsafe { select::explicit_size(self.linked, dummies, self.arguments, at) }?;
        let Some(needed) = needed else { return Ok(()) };
        let (unit, each) = match dummy.length.as_ref().and(dummy.character_bytes()) {
            Some(kind) => ("characters", bytes / kind),
            None => ("elements", 1),
        };
        let actual = self.arguments[at].data.count().saturating_mul(each);
        ensure!(
            actual >= needed,
            Shape,
            "the actual argument has {actual} {unit}, but the dummy has {needed}"
        );
        Ok(())
    }

    /// Puts the result's extents and length in the frame.
    #[inline]
    unsafe fn measure(&mut self, result: &Entity) -> Result<Argument<'static>> {
        let mut bytes = self.linked.catalog.size_of(&result.ty)?;
        for term in result.specifications() {
            // SAFETY: as for `invoke`.
            let size = unsafe { self.size(term) }?;
            self.frame.push(
                size.ok_or_else(|| error!(Unsupported, "only Fortran can work out its size"))?,
            );
        }
        if let (Some(_), Some(length)) = (&result.length, self.frame.last()) {
            bytes = bytes.saturating_mul(*length);
        }
        Ok(Argument::new(
            Data::scalar(declared_type(&result.ty), ptr::null(), bytes),
            Source::Number(0),
            Access::Owned,
        ))
    }

    /// Gives an argument's word of the frame.
    #[inline]
    unsafe fn pass(&mut self, at: usize, dummy: &Entity) -> Result<usize> {
        let (argument, start) = (&mut self.arguments[at], self.frame.len());
        let to = self.frame.as_mut_ptr().wrapping_add(start);
        match &mut argument.source {
            Source::Absent => return Ok(0),
            Source::Closure(_, address) if !dummy.is_dynamic() => return Ok(*address),
            Source::Closure(_, address) => return Ok(ptr::from_mut(address).expose_provenance()),
            Source::Code(code) if !dummy.is_dynamic() => return Ok(code.address),
            Source::Code(code) => {
                let is_changed = argument.access == Access::Mutable && !code.pointer.is_null();
                return Ok(if is_changed { code.pointer } else { &raw mut code.address }
                    .expose_provenance());
            }
            _ if argument.data.base.is_null() && !dummy.is_dynamic() => return Ok(0),
            _ => {}
        }
        // SAFETY: as for `invoke`, and the frame has room.
        unsafe {
            if dummy.is_dynamic() && !dummy.is_input() {
                lend(dummy, argument)?;
            }
            let data = &argument.data;
            if self.linked.catalog.is_container(dummy) {
                to.cast::<[usize; 2]>().write([data.base.expose_provenance(), data.description]);
                self.frame.set_len(start + 2);
            } else if is_bare(&self.linked.catalog, dummy) {
                return Ok(data.base.expose_provenance());
            } else {
                let reshaped;
                let data = match dummy.shape {
                    Shape::Scalar if data.rank() > 0 => {
                        reshaped = data.nth(0);
                        &reshaped
                    }
                    Shape::Explicit | Shape::AssumedSize if data.rank() != 1 => {
                        reshaped = data.clone().with_shape([data.count().cast_signed()]);
                        &reshaped
                    }
                    _ => data,
                };
                let words = descriptors::words(if dummy.shape == Shape::AssumedRank {
                    15
                } else {
                    data.rank()
                });
                to.write_bytes(0, words);
                descriptors::write(to, data, dummy.attribute, is_polymorphic(&dummy.ty));
                self.frame.set_len(start + words);
            }
        }
        Ok(to.expose_provenance())
    }

    /// Calls the procedure, and makes `result` its result.
    #[inline]
    unsafe fn once(
        &mut self,
        trampoline: Trampoline,
        code: usize,
        result: &mut Argument<'static>,
    ) -> Result<()> {
        let (frame, count) = (self.frame.as_mut_ptr(), self.arguments.len());
        // SAFETY: as for `invoke`. The closure owns nothing.
        let run = |to: *mut u8| unsafe {
            frame.add(count).write(to.expose_provenance());
            with_traps(self.linked.traps, true, || guard(|| trampoline(frame, code)))
        };
        let Some(entity) = &self.signature.result else { return Ok(run(ptr::null_mut())?) };
        let (mut data, is_in_place) =
            (result.data.clone(), is_stored_in_place(self.signature, entity));
        if is_in_place && matches!(data.ty, Ty::Intrinsic(_) | Ty::Address) && data.bytes <= 16 {
            result.pin();
            return Ok(run(result.data.base)?);
        } else if is_in_place {
            let block = Block::for_data(&mut data)?;
            run(block.0)?;
            mem::forget(block);
        } else {
            let mut room: Room = [0; _];
            run(room.as_mut_ptr().cast())?;
            // SAFETY: the trampoline has written it.
            data = unsafe { self.changed(entity, room.as_ptr()) };
        }
        *result = Variable::owning(Some(self.linked), data, entity.attribute == Attribute::Pointer)
            .into();
        Ok(())
    }

    /// Calls an elemental procedure for each element, under one guard.
    unsafe fn for_each_element(
        &mut self,
        trampoline: Trampoline,
        code: usize,
        result: &mut Argument<'static>,
    ) -> Result<()> {
        let (frame, count) = (self.frame.as_mut_ptr(), self.arguments.len());
        // Where the address of each array's element goes: its word, or the start of what that points to.
        let mut arrays = Vec::new();
        for (at, (dummy, argument)) in
            self.signature.dummies.iter().zip(&*self.arguments).enumerate()
        {
            let is_direct =
                is_bare(&self.linked.catalog, dummy) && !self.linked.catalog.is_container(dummy);
            // SAFETY: the frame has a word for each.
            let place = unsafe {
                if is_direct {
                    frame.add(at)
                } else {
                    ptr::with_exposed_provenance_mut(*frame.add(at))
                }
            };
            arrays.extend(
                (argument.data.rank() > 0 && argument.is_present())
                    .then_some((place, &argument.data)),
            );
        }
        let mut all = result
            .data
            .clone()
            .with_shape(arrays.first().into_iter().flat_map(|it| it.1.extents()));
        let entity = self.signature.result.as_ref();
        let block = entity.map(|_| Block::for_data(&mut all)).transpose()?;
        let is_in_place = entity.is_none_or(|it| is_stored_in_place(self.signature, it));
        let mut room: Room = [0; _];
        // SAFETY: as for `invoke`. The closure owns nothing during a call.
        unsafe {
            let mut each = || {
                for at in 0..all.count() {
                    arrays.iter().for_each(|(place, data)| {
                        place.write(data.element(at).expose_provenance())
                    });
                    let to = all.base.wrapping_add(at * all.bytes);
                    frame.add(count).write(
                        if is_in_place { to } else { room.as_mut_ptr().cast() }.expose_provenance(),
                    );
                    trampoline(frame, code);
                    if !is_in_place {
                        let text = ptr::with_exposed_provenance_mut::<u8>(room[0]);
                        text.copy_to(to, all.bytes);
                        crate::host::guard::owned::free(text.cast());
                    }
                }
            };
            with_traps(self.linked.traps, true, || guard(&mut each))?;
        }
        if let Some(block) = block {
            mem::forget(block);
            *result = Variable::owning(Some(self.linked), all, false).into();
        }
        Ok(())
    }

    /// What a descriptor holds after the call.
    unsafe fn changed(&self, entity: &Entity, descriptor: *const usize) -> Data {
        // SAFETY: as for `invoke`.
        let mut data = unsafe { descriptors::read(descriptor, declared_type(&entity.ty)) };
        match is_polymorphic(&entity.ty) {
            true => self.linked.identify(&mut data),
            false if self.linked.catalog.is_gfortran() => data.description = 0,
            false => {}
        }
        data
    }

    /// Takes back what the procedure made of its arguments, even if it failed.
    #[inline]
    unsafe fn finish(&mut self, has_returned: bool) {
        // SAFETY: as for `invoke`.
        unsafe {
            self.temporaries.iter().for_each(|temporary| temporary.copy_back());
            for (at, dummy) in self.signature.dummies.iter().enumerate() {
                if matches!(
                    self.arguments[at].source,
                    Source::Text(_) | Source::Holder(_) | Source::Variable(_)
                ) && !dummy.is_input()
                {
                    self.take_back(at, dummy, has_returned);
                }
            }
        }
    }

    unsafe fn take_back(&mut self, at: usize, dummy: &Entity, has_returned: bool) {
        let mut data = self.arguments[at].data.clone();
        // SAFETY: as for `invoke`.
        unsafe {
            if dummy.is_dynamic() {
                data = self.changed(dummy, ptr::with_exposed_provenance(self.frame[at]));
                // gfortran's code had a descriptor of its own, and may have freed what ours holds.
                if !has_returned && self.linked.catalog.is_gfortran() {
                    data.base = ptr::null_mut();
                }
            }
            let argument = &mut self.arguments[at];
            if let Source::Text(text) = &mut argument.source {
                **text = if data.base.is_null() { String::new() } else { data.text() };
                drop(dummy.is_dynamic().then(|| Block(data.base)));
            } else if dummy.is_dynamic() {
                argument.rebind(Some(self.linked), data, dummy.attribute == Attribute::Pointer);
            }
        }
    }
}

/// Whether an argument of the right type needs no copy and no further check, as most do.
#[inline]
fn is_ready(dummy: &Entity, argument: &Argument) -> bool {
    matches!(argument.data.ty, Ty::Intrinsic(_))
        && matches!(dummy.ty, Declared::Intrinsic(_))
        && dummy.character_bytes().is_none()
        && !dummy.is_dynamic()
        && (dummy.shape == Shape::Scalar || dummy.shape == Shape::Colons && !dummy.is_contiguous)
}

/// Readies a pointer or an allocatable that the procedure may change.
unsafe fn lend(dummy: &Entity, argument: &mut Argument) -> Result<()> {
    let is_emptied = dummy.intent == Some(Intent::Out) && dummy.attribute == Attribute::Allocatable;
    let mut kept = argument.data.clone();
    // SAFETY: as for `invoke`.
    unsafe {
        match argument.source {
            Source::Text(_) if !is_emptied => {
                kept = Variable::copy_of(None, &kept, (kept.ty, kept.bytes))?.surrender()
            }
            Source::Text(_) => kept.base = ptr::null_mut(),
            // gfortran leaves it to the caller to finalize what it held.
            _ if is_emptied
                && matches!(kept.ty, Ty::Derived(_))
                && matches!(dummy.ty, Declared::Type(_)) =>
            {
                assign::empty(argument)?;
                kept.base = ptr::null_mut();
            }
            _ => {}
        }
    }
    argument.data = kept;
    Ok(())
}
