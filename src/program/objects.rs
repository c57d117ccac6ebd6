//! Initialises, copies and finalizes derived types, with the code that their compiler has for it.

use std::{ffi::c_char, mem, ptr};

use super::data::{Block, Data, Ty};
use super::descriptors::{self, Room};
use super::holder::{Format, Holder};
use super::linked::Linked;
use super::source::{Declared, Term};
use crate::error::{Result, ensure, error};
use crate::host::guard;
use crate::layout::Attribute;

/// The start of gfortran's virtual table.
#[repr(C)]
pub struct VirtualTable {
    hash: i32,
    pub size: usize,
    parent: *const Self,
    initial: *const u8,
    copy: Option<unsafe extern "C-unwind" fn(*const u8, *mut u8)>,
    /// It takes the size of an element, and whether to finalize coarrays. It frees components too.
    finalize: Option<unsafe extern "C-unwind" fn(*mut usize, usize, bool) -> i32>,
}

/// The data with its description, if its bytes are not all there is to it.
fn described<'a>(
    linked: Option<&'a Linked>,
    data: &Data,
    is_new: bool,
) -> Result<Option<(&'a Linked, Data)>> {
    let (Some(linked), mut data) = (linked, data.clone()) else { return Ok(None) };
    if let Ty::Derived(ty) = data.ty {
        let derived = linked.catalog.derived(ty)?;
        if if is_new { !derived.needs_initialising } else { derived.is_plain } {
            return Ok(None);
        }
        linked.describe(&mut data)?;
        ensure!(data.description != 0, Unsupported, "TYPE({}) is not in a module", derived.name);
    }
    Ok((data.description != 0 && !data.base.is_null()).then_some((linked, data)))
}

/// Calls an entry of Flang's runtime that takes one or two descriptors, and then no position.
unsafe fn call_entry(
    linked: &Linked,
    entry: &str,
    first: &Data,
    second: Option<&Data>,
) -> Result<()> {
    type Entry = unsafe extern "C-unwind" fn(*mut usize, *const usize, *const c_char, i32);
    let address = linked.runtime.as_ref().and_then(|runtime| runtime.symbol(entry));
    let address =
        address.ok_or_else(|| error!(NoRuntime, "a derived type needs Flang's runtime"))?;
    let mut rooms: [Room; 2] = [[0; _]; 2];
    let [one, other] = rooms.each_mut().map(|room| room.as_mut_ptr());
    // SAFETY: the data is the caller's to vouch for. C ignores the arguments that an entry lacks.
    unsafe {
        descriptors::write(one, first, Attribute::Other, true);
        second.inspect(|data| descriptors::write(other, data, Attribute::Other, true));
        let (entry, other) = (
            mem::transmute::<*const u8, Entry>(address),
            second.map_or(ptr::null_mut(), |_| other),
        );
        Ok(guard(|| entry(one, other, ptr::null(), 0))?)
    }
}

/// # Safety
///
/// The data must have one of gfortran's tables for its description.
pub unsafe fn table<'a>(data: &Data) -> &'a VirtualTable {
    // SAFETY: the caller's promise.
    unsafe { &*ptr::with_exposed_provenance(data.description) }
}

/// Gives zeroed memory its default values.
///
/// # Safety
///
/// It must be there to write.
pub unsafe fn initialise(linked: Option<&Linked>, data: &Data) -> Result<()> {
    let Some((linked, data)) = described(linked, data, true)? else { return Ok(()) };
    // SAFETY: the caller's promise.
    unsafe {
        if !linked.catalog.is_gfortran() {
            return call_entry(linked, "_FortranAInitialize", &data, None);
        }
        if !table(&data).initial.is_null() {
            data.copy_from(&Data::scalar(data.ty, table(&data).initial, data.bytes));
        }
    }
    Ok(())
}

/// Gives memory that holds no components a value, with components of its own.
///
/// # Safety
///
/// As for [`Data::copy_from`].
pub unsafe fn duplicate(linked: Option<&Linked>, from: &Data, to: &Data) -> Result<()> {
    let Some((linked, from)) = described(linked, from, false)? else {
        // SAFETY: the caller's promise.
        unsafe { to.copy_from(from) };
        return Ok(());
    };
    for at in 0..to.count() {
        let (from, to) = (from.nth(at), Data { description: from.description, ..to.nth(at) });
        // SAFETY: the caller's promise.
        unsafe {
            to.base.write_bytes(0, to.bytes);
            match linked.catalog.is_gfortran().then(|| table(&from).copy) {
                None => call_entry(linked, "_FortranAAssignTemporary", &to, Some(&from))?,
                Some(_) if copy_by_layout(linked, &from, &to)? => {}
                Some(Some(copy)) => guard(|| copy(from.base, to.base))?,
                Some(None) => to.copy_from(&from),
            }
        }
    }
    Ok(())
}

/// Copies one of gfortran's objects, and says whether it could. gfortran 12's own code for that
/// overruns an array of strings of deferred length.
unsafe fn copy_by_layout(linked: &Linked, from: &Data, to: &Data) -> Result<bool> {
    let Ty::Derived(ty) = from.ty else { return Ok(false) };
    let components = &linked.catalog.derived(ty)?.components;
    if components.iter().any(|it| matches!(it.entity.ty, Declared::Unlimited)) {
        return Ok(false);
    }
    // SAFETY: as for `duplicate`, and each component is where the layout says.
    unsafe {
        to.copy_from(from);
        for component in components {
            let entity = &component.entity;
            let length =
                entity.length.as_ref().and_then(Term::constant).map(|it| it.max(0) as usize);
            if entity.attribute == Attribute::Allocatable {
                let deferred =
                    component.length_offset.map_or(ptr::null_mut(), |it| to.base.add(it).cast());
                let holder = Holder::new(
                    linked,
                    entity,
                    length,
                    to.base.add(component.offset).cast(),
                    Format::Gfortran(deferred),
                )?;
                let (shared, mut own) =
                    (holder.contents(Some(linked)), holder.contents(Some(linked)));
                if !shared.base.is_null() {
                    let block = Block::for_data(&mut own)?;
                    duplicate(Some(linked), &shared, &own)?;
                    holder.hold(&own);
                    mem::forget(block);
                }
            } else if let (Declared::Type(ty), false) = (&entity.ty, entity.is_dynamic()) {
                let bytes = linked.catalog.derived(*ty)?.size;
                let [from, to] = [from, to].map(|it| {
                    Data::scalar(Ty::Derived(*ty), it.base.add(component.offset), bytes)
                        .with_bounds(entity)
                });
                duplicate(Some(linked), &from, &to)?;
            }
        }
    }
    Ok(true)
}

/// Finalizes data, and frees its allocatable components.
///
/// # Safety
///
/// It must be whole, and its finalizers sound.
pub unsafe fn destroy(linked: Option<&Linked>, data: &Data) -> Result<()> {
    let Some((linked, data)) = described(linked, data, false)? else { return Ok(()) };
    // SAFETY: the caller's promise.
    unsafe {
        if !linked.catalog.is_gfortran() {
            return call_entry(linked, "_FortranADestroy", &data, None);
        } else if !data.is_contiguous() {
            return (0..data.count()).try_for_each(|at| destroy(Some(linked), &data.nth(at)));
        }
        let (Some(finalize), mut room): (_, Room) = (table(&data).finalize, [0; _]) else {
            return Ok(());
        };
        descriptors::write_gfortrans(room.as_mut_ptr(), &data);
        Ok(guard(|| _ = finalize(room.as_mut_ptr(), data.bytes, false))?)
    }
}
