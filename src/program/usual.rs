//! A short way for the usual call: numbers and arrays of numbers, by position, with no copy.
//!
//! It refuses nothing. A call that it does not recognise takes the full checks, which say what is wrong.

use std::{mem::MaybeUninit, ptr, sync::Arc};

use super::argument::{Access, Argument, Source};
use super::data::{Data, Ty};
use super::procedure::Specific;
use super::source::{Catalog, Declared, Entity, Shape, Signature};
use super::wanted::{Form, Wanted};
use super::{closure, descriptors, glue, linked::Linked, select};
use crate::descriptor::Intent;
use crate::error::Result;
use crate::host::{guard, traps::with_traps};
use crate::layout::Attribute;
use crate::types::{Category, ElementType};

/// The most words that a frame and its descriptors may take.
const WORDS: usize = 128;

/// What a signature asks of such a call.
pub struct Plan {
    slots: Vec<Slot>,
    /// With its size.
    result: Option<(ElementType, usize)>,
    /// The dummies whose explicit shapes must be compared with their arguments.
    sized: Vec<usize>,
}

struct Slot {
    ty: ElementType,
    /// 1 for a dummy that takes a sequence of elements.
    rank: usize,
    needs_order: bool,
    is_input: bool,
    is_output: bool,
}

fn number_type(entity: &Entity) -> Option<ElementType> {
    let Declared::Intrinsic(ty) = entity.ty else { return None };
    (!entity.is_dynamic() && entity.character_bytes().is_none()).then_some(ty)
}

impl Slot {
    fn of(dummy: &Entity) -> Option<Self> {
        let rank = if dummy.is_sequence() { 1 } else { dummy.rank()? };
        (!dummy.is_optional && (rank == 0 || !dummy.is_value)).then_some(Self {
            ty: number_type(dummy)?,
            rank,
            needs_order: dummy.is_sequence() || dummy.is_contiguous,
            is_input: dummy.is_input(),
            is_output: matches!(dummy.intent, Some(Intent::Out | Intent::InOut)),
        })
    }

    #[inline(always)]
    fn takes(&self, Argument { data, source, access, keyword, .. }: &Argument) -> bool {
        let has_type = match (data.ty, source) {
            (Ty::Intrinsic(ty), Source::Number(_) | Source::Memory) => ty == self.ty,
            // A number that fits has the same first bytes in every kind.
            (Ty::Size, Source::Number(bits)) if cfg!(target_endian = "little") => {
                self.ty.category() == Category::Integer && bits >> (8 * self.ty.kind() - 1) == 0
            }
            _ => false,
        };
        let has_access = match access {
            Access::Mutable => true,
            Access::Owned => !self.is_output,
            Access::Shared | Access::Constant => self.is_input,
        };
        let has_shape = data.rank() == self.rank
            && !data.is_assumed_size()
            && (!self.needs_order || data.is_contiguous());
        has_type && has_access && has_shape && keyword.is_none() && !data.base.is_null()
    }
}

impl Plan {
    pub fn of(catalog: &Catalog, Signature { dummies, result, .. }: &Signature) -> Option<Self> {
        let slots: Vec<_> = dummies.iter().map(Slot::of).collect::<Option<_>>()?;
        let described = slots.iter().filter(|it| it.rank > 0).map(|it| descriptors::words(it.rank));
        (slots.len() + 1 + described.sum::<usize>() <= WORDS).then_some(())?;
        let result = match result {
            Some(result) => {
                let bytes =
                    catalog.size_of(&result.ty).ok().filter(|it| *it <= size_of::<u128>())?;
                Some((number_type(result).filter(|_| result.is_plain_scalar())?, bytes))
            }
            None => None,
        };
        let sized = (0..slots.len()).filter(|at| dummies[*at].shape == Shape::Explicit).collect();
        Some(Self { slots, result, sized })
    }

    /// Makes the call, if it is a usual one.
    ///
    /// # Safety
    ///
    /// The plan must be the procedure's, and the procedure must be sound for the arguments.
    #[inline(always)]
    pub unsafe fn call(
        &self,
        linked: &Arc<Linked>,
        Specific { signature, code, .. }: &Specific,
        arguments: &mut [Argument],
        wanted: &Wanted,
    ) -> Option<Result<Argument<'static>>> {
        let is_wanted = match (self.result, wanted.form) {
            (None, Form::Nothing) => true,
            (Some((ty, bytes)), Form::Scalar) => {
                (wanted.ty, wanted.bytes) == (Ty::Intrinsic(ty), bytes)
            }
            _ => false,
        };
        (is_wanted && *code != 0 && arguments.len() == self.slots.len()).then_some(())?;
        let mut frame = MaybeUninit::<[usize; WORDS]>::uninit();
        let (frame, count) = (frame.as_mut_ptr().cast::<usize>(), arguments.len());
        let (mut next, mut bits) = (frame.wrapping_add(count + 1), 0_u128);
        // SAFETY: the plan has counted the frame's words, and the rest is the caller's promise.
        unsafe {
            for (at, (argument, slot)) in arguments.iter_mut().zip(&self.slots).enumerate() {
                slot.takes(argument).then_some(())?;
                argument.pin();
                let mut address = argument.data.base;
                if slot.rank > 0 {
                    descriptors::write(next, &argument.data, Attribute::Other, false);
                    (address, next) = (next.cast(), next.add(descriptors::words(slot.rank)));
                }
                frame.add(at).write(address.expose_provenance());
            }
            for &at in &self.sized {
                let needed = select::explicit_size(linked, &signature.dummies, arguments, at);
                (arguments[at].data.count() >= needed.ok()??).then_some(())?;
            }
            let trampoline = glue::trampoline(linked, signature).ok()?;
            frame.add(count).write((&raw mut bits).expose_provenance());
            if let Err(failure) =
                with_traps(linked.traps, true, || guard(|| trampoline(frame, *code)))
            {
                return Some(Err(closure::cause_of(failure.into())));
            }
        }
        let data = Data::scalar(wanted.ty, ptr::dangling(), wanted.bytes);
        Some(Ok(Argument::new(data, Source::Number(bits), Access::Owned)))
    }
}
