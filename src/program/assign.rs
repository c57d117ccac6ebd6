//! Fortran's assignment, from a Rust value to a variable, a component or a dummy argument.

use super::argument::{Access, Argument, Source};
use super::data::{Data, Ty};
use super::source::{Catalog, Declared};
use super::wanted::{name_of, suits};
use super::{Variable, objects};
use crate::error::{Result, ensure, error};
use crate::layout::Attribute;
use crate::types::Category;

/// Refuses a `usize` that an integer of so many bytes cannot hold.
///
/// # Safety
///
/// It must be there to read.
#[inline]
pub unsafe fn require_range(data: &Data, bytes: usize) -> Result<()> {
    if data.ty == Ty::Size && bytes <= 8 {
        // SAFETY: the caller's promise.
        let value = unsafe { data.integer() };
        ensure!(
            value < 1 << (8 * bytes - 1),
            ArgumentValue,
            "INTEGER({bytes}) cannot hold {value}"
        );
    }
    Ok(())
}

/// An allocatable takes the value's shape, length and type; and an absent value deallocates it, or
/// nullifies a pointer. Otherwise a pointer stands for its target.
pub fn assign_data(target: &mut Argument, mut value: Argument) -> Result<()> {
    ensure!(target.access == Access::Mutable, ArgumentType, "it cannot be changed");
    ensure!(!matches!(target.source, Source::Absent), ArgumentValue, "it is absent");
    ensure!(
        !matches!(value.source, Source::Code(_) | Source::Closure(..)),
        ArgumentType,
        "it cannot hold a procedure"
    );
    ensure!(
        !value.data.is_assumed_size() && !target.data.is_assumed_size(),
        Shape,
        "it has an assumed size"
    );
    let is_held = matches!(target.source, Source::Holder(_) | Source::Variable(_));
    value.pin();
    // SAFETY: an argument's data is there for its lifetime. The types and shapes are checked first.
    unsafe {
        if let Source::Text(text) = &mut target.source {
            **text = super::output::read_as(&mut value)?;
            target.data = Data::scalar(Ty::Text, text.as_ptr(), text.len());
            return Ok(());
        } else if !value.is_present() {
            ensure!(is_held, ArgumentValue, "it needs a value");
            return empty(target);
        }
        let is_spread = value.data.rank() == 0 && target.data.rank() > 0 && target.is_present();
        if is_held && target.attribute == Attribute::Allocatable && !is_spread {
            return reallocate(target, &mut value);
        }
        ensure!(target.is_present(), ArgumentValue, "the pointer is not associated");
        require_conformable(target, &value)?;
        let (to, from, linked) = (&target.data, &value.data, target.linked.as_deref());
        require_range(from, to.bytes)?;
        if !matches!(from.ty, Ty::Derived(_)) {
            to.copy_from(from);
            return Ok(());
        }
        // The value may be reached from the variable, so it is copied before that is finalized.
        let mut copy = Data { ty: from.ty, ..to.clone() }.with_shape(to.extents());
        let _block = super::data::Block::for_data(&mut copy)?;
        objects::duplicate(linked, from, &copy)?;
        let finalized = objects::destroy(linked, to);
        to.copy_from(&copy);
        finalized
    }
}

/// For a result of a derived type, which holds no components yet and so has nothing to finalize.
pub fn initialise_with(target: &mut Argument, value: Argument) -> Result<()> {
    ensure!(value.is_present(), ArgumentValue, "it needs a value");
    require_conformable(target, &value)?;
    // SAFETY: an argument's data is there, and they have been checked.
    unsafe { objects::duplicate(target.linked.as_deref(), &value.data, &target.data) }
}

/// `target => value`, for two pointers.
pub fn point_at(target: &mut Argument, value: &Argument) -> Result<()> {
    let (Source::Holder(holder), linked) = (&target.source, target.linked.clone()) else {
        return Err(error!(ArgumentType, "it is not a pointer"));
    };
    let (catalog, mut data) = (linked.as_ref().map(|it| &it.catalog), value.data.clone());
    require_type(catalog, (holder.ty, holder.is_polymorphic, data.bytes), &data)?;
    let has_length = holder.is_polymorphic || holder.bytes.is_none_or(|bytes| bytes == data.bytes);
    ensure!(
        data.rank() == target.data.rank() && has_length,
        Rank,
        "the pointers differ in rank or in length"
    );
    linked.as_ref().map_or(Ok(()), |linked| linked.describe(&mut data))?;
    // SAFETY: it suits the pointer.
    unsafe { target.rebind(linked.as_ref(), data, true) };
    Ok(())
}

/// A vector stands for the elements of any array, in order.
fn require_conformable(target: &Argument, value: &Argument) -> Result<()> {
    let (to, from) = (&target.data, &value.data);
    require_type(target.linked.as_ref().map(|it| &it.catalog), (to.ty, false, to.bytes), from)?;
    let is_flat = from.rank() == 1 && to.rank() > 0 && from.count() == to.count();
    ensure!(
        from.rank() == 0 || is_flat || from.extents().eq(to.extents()),
        Shape,
        "it has the shape {:?}, but the value has {:?}",
        target.shape(),
        value.shape()
    );
    Ok(())
}

/// The target has a type, is polymorphic or not, and has a size.
fn require_type(
    catalog: Option<&Catalog>,
    (ty, is_polymorphic, bytes): (Ty, bool, usize),
    value: &Data,
) -> Result<()> {
    let declared = match ty {
        Ty::Any => Declared::Unlimited,
        Ty::Derived(ty) if is_polymorphic => Declared::Class(ty),
        Ty::Derived(ty) => Declared::Type(ty),
        Ty::Address => Declared::Address,
        Ty::Struct if value.ty == Ty::Struct && value.bytes == bytes => Declared::Assumed,
        other => Declared::Intrinsic(other.element_type()),
    };
    ensure!(
        suits(catalog, &declared, value.ty, value.bytes),
        ArgumentType,
        "it is {}, but the value is {}",
        name_of(catalog, ty),
        name_of(catalog, value.ty)
    );
    Ok(())
}

/// Deallocates an allocatable, or nullifies a pointer.
///
/// # Safety
///
/// It must be one of those, and there to write.
pub unsafe fn empty(target: &mut Argument) -> Result<()> {
    let mut none = Data { base: std::ptr::null_mut(), ..target.data.clone() };
    if let Source::Holder(holder) = &target.source {
        none = Data { ty: holder.ty, description: 0, bytes: holder.bytes.unwrap_or(0), ..none };
        target.linked.as_ref().map_or(Ok(()), |linked| linked.describe(&mut none))?;
    }
    let (linked, is_pointer) = (target.linked.clone(), target.attribute == Attribute::Pointer);
    let mut old = Variable::owning(linked.as_ref(), target.data.clone(), is_pointer);
    // SAFETY: the caller's promise.
    unsafe { target.rebind(linked.as_ref(), none, false) };
    old.clear()
}

/// # Safety
///
/// The target must be an allocatable that is there to write.
unsafe fn reallocate(target: &mut Argument, value: &mut Argument) -> Result<()> {
    let (mut from, mut element) = (value.data.clone(), value.data.ty.settled(value.data.bytes));
    let mut linked = value.linked.clone();
    if let Source::Holder(holder) = &target.source {
        linked = target.linked.clone();
        let catalog = linked.as_ref().map(|it| &it.catalog);
        require_type(
            catalog,
            (holder.ty, holder.is_polymorphic, holder.bytes.unwrap_or(0)),
            &from,
        )?;
        let (rank, actual) = (target.data.rank(), from.rank());
        ensure!(rank == actual, Rank, "it has rank {rank}, but the value has rank {actual}");
        let ty = holder.ty.element_type();
        if !holder.is_polymorphic || from.ty == Ty::Struct && holder.ty != Ty::Any {
            let kind = if ty.category() == Category::Character { ty.kind().into() } else { 1 };
            // SAFETY: an argument's data is there.
            element =
                (holder.ty, holder.bytes.unwrap_or_else(|| unsafe { from.length(kind) } * kind));
        }
        if target.is_present() && from.extents().eq(target.data.extents()) {
            from.dimensions
                .iter_mut()
                .zip(&target.data.dimensions)
                .for_each(|(new, old)| new.lower = old.lower);
        }
    }
    // SAFETY: the caller's promise, and the copy is from `malloc`.
    unsafe {
        require_range(&from, element.1)?;
        let mut copy = Variable::copy_of(linked.as_ref(), &from, element)?;
        linked.as_ref().map_or(Ok(()), |linked| linked.describe(&mut copy.data))?;
        let finalized = empty(target);
        target.rebind(linked.as_ref(), copy.surrender(), false);
        finalized
    }
}
