//! From one actual argument to what is passed for it, and what is left to do after the call.

use cranelift_codegen::ir::Value;

use super::checks::{check_derived_size, check_descriptor, check_view};
use super::effective::{Declared, Effective, as_declared};
use super::gfortran::{
    Foreign, element_bytes, export, foreign_slot, has_whole_strides, import_foreign,
};
use super::lowering::{Hidden, Passing, Placement};
use super::{Compiler, Dummy, Interface};
use crate::call::CValue;
use crate::call::pieces::{read_c_value, write_c_value};
use crate::clif::index::{divide, materialize, multiply, select};
use crate::clif::memory::{read, resolve, stack, write};
use crate::clif::{Emitter, Flag, Index, control::when, heap::free_temporary, symbols::call_libc};
use crate::descriptor::element::constant_size;
use crate::descriptor::inquiry::element_count;
use crate::descriptor::stored::read_descriptor;
use crate::descriptor::temporary::{allocate_bytes, destroy, may_be_described};
use crate::descriptor::{
    Components, Descriptor, Element, Extents, Intent, LowerBounds, Packed, View,
};
use crate::error::Result;
use crate::intrinsics::deallocate::empty_allocatable;
use crate::layout::Attribute;
use crate::types::Category;

/// The most bytes that a `VALUE` copy takes on the stack.
const STACK_COPY: i64 = 1024;

/// One argument of one call.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub interface: &'a Interface,
    pub dummy: &'a Dummy,
    pub place: &'a Placement,
    pub present: Flag,
}

/// What stands in the prototype for an argument.
pub(super) struct Passed {
    pub value: CValue,
    /// For a character, its length or the address of that.
    pub length: Index,
}

/// Work for after the call.
pub(super) enum Afterwards {
    Unpack(Packed),
    UnpackDescriptor(Packed<Descriptor>),
    Free(Value),
    /// Frees the allocatable components of a `VALUE` copy, if the argument is present.
    Destroy(Flag, View),
    /// Takes back what gfortran made of a pointer or an allocatable.
    Import {
        format: Foreign,
        from: Value,
        to: Descriptor,
        length: Option<Value>,
        deferred: bool,
    },
}

/// An argument that is absent only at run time is prepared all the same, from a stand-in.
pub(super) fn pass_argument(
    f: &mut Emitter,
    site: Site,
    effective: &Effective,
    declared: &Declared,
    afterwards: &mut Vec<Afterwards>,
) -> Result<Passed> {
    if let (Effective::Descriptor(actual), true) = (effective, f.codegen.checks) {
        check_descriptor(f, site, actual)?;
    }
    let mut passed = match effective {
        Effective::Absent => return pass_nothing(f, site),
        Effective::Procedure(code, length) => {
            Passed { value: (*code).into(), length: pass_length(f, site, *length) }
        }
        Effective::Scalar(scalar) if matches!(site.place.passing, Passing::Value(_)) => {
            Passed { value: (*scalar).into(), length: 0.into() }
        }
        Effective::Scalar(scalar) => {
            let view = f.spill(*scalar)?;
            pass_view(f, site, view, declared, afterwards)?
        }
        Effective::View(view) => pass_view(f, site, view.clone(), declared, afterwards)?,
        Effective::Descriptor(it) if site.dummy.is_dynamic() => {
            pass_dynamic(f, site, it, afterwards)?
        }
        Effective::Descriptor(it) => pass_any_rank(f, site, *it, afterwards)?,
    };
    if let (CValue::Scalar(address), false) =
        (passed.value, matches!(site.place.passing, Passing::Value(_)))
    {
        let address = select(f, site.present, address, 0);
        passed.value = materialize(f, address).into();
    }
    Ok(passed)
}

fn pass_nothing(f: &mut Emitter, site: Site) -> Result<Passed> {
    let value = match &site.place.passing {
        Passing::Value(_) => {
            // The callee ignores it: the hidden flag says that it is absent.
            CValue::Memory(stack(f, 32, 16))
        }
        _ => materialize(f, 0.into()).into(),
    };
    let length = hidden_length(f, site, 0.into());
    Ok(Passed { value, length })
}

fn hidden_length(f: &mut Emitter, site: Site, bytes: Index) -> Index {
    let length = divide(f, bytes, site.dummy.ty.kind());
    pass_length(f, site, length)
}

/// A deferred length has an address even if the argument is absent.
fn pass_length(f: &mut Emitter, site: Site, length: Index) -> Index {
    if !matches!(site.place.hidden, Some((Hidden::LengthAddress, _))) {
        return length;
    }
    let (cell, length) = (stack(f, f.pointer.bytes(), 8), materialize(f, length));
    write(f, length, cell);
    cell.into()
}

fn pass_view(
    f: &mut Emitter,
    site: Site,
    mut view: View,
    declared: &Declared,
    afterwards: &mut Vec<Afterwards>,
) -> Result<Passed> {
    let Site { dummy, place, .. } = site;
    // Flang's descriptor of a parent part would need the description of the parent type.
    let takes_parent = place.passing != Passing::Descriptor && view.extents != Extents::AssumedSize;
    // Only the whole of an extended type has a description to copy its components by.
    let is_copied_whole = dummy.value
        && place.passing == Passing::Address
        && may_be_described(f, &view)
        && constant_size(f, &place.element).is_some_and(|it| view.element_size() != it.into());
    if is_copied_whole {
        let packed = f.copy_in(&view, Intent::In)?;
        view = (*packed).clone();
        afterwards.push(Afterwards::Unpack(packed));
        view = copy_deeply(f, site, &view, afterwards)?;
    }
    check_derived_size(f, site, &mut view, takes_parent)?;
    if f.codegen.checks {
        check_view(f, site, &view, declared)?;
    }
    if dummy.is_dynamic() {
        let pointer = store_for(f, site, &view, Attribute::Pointer)?;
        return pass_dynamic(f, site, &pointer, afterwards);
    }
    if dummy.needs_contiguous_data() {
        // Even for INTENT(OUT): libraries that say so often define only part of an array.
        let is_input = dummy.effect() == Intent::In && !is_copied_whole;
        let intent = if is_input { Intent::In } else { Intent::InOut };
        let packed = f.copy_in(&view, intent)?;
        view = (*packed).clone();
        afterwards.push(Afterwards::Unpack(packed));
    }
    let length = hidden_length(f, site, view.element_size());
    if let Passing::Value(ty) = &place.passing {
        let parts = f.target().part_types(ty)?;
        return Ok(Passed { value: read_c_value(f, &parts, view.base), length });
    }
    if dummy.value && !is_copied_whole {
        view = copy_deeply(f, site, &view, afterwards)?;
    }
    if place.passing == Passing::Address {
        return Ok(Passed { value: resolve(f, view.base).into(), length });
    }

    if dummy.shape.is_sequence() {
        view = as_declared(f, &view, declared)?;
    }
    let from_zero = place.passing == Passing::Descriptor && site.interface.is_bind_c();
    let view = f.rebound(&view, vec![i32::from(!from_zero); view.rank()])?;
    let descriptor = store_for(f, site, &view, Attribute::Other)?;
    let whole = |stride: Index| {
        let both = stride.constant().zip(view.element_size().constant());
        both.is_some_and(|(stride, bytes)| stride != 0 && stride.checked_rem(bytes) == Some(0))
    };
    let fits = view.is_known_contiguous() || view.dimensions().iter().all(|d| whole(d.stride));
    let value = describe(f, site, descriptor, fits, afterwards)?.into();
    Ok(Passed { value, length })
}

/// gfortran has no `CLASS(*)`, so there the descriptor keeps the actual argument's own type.
fn store_for(f: &mut Emitter, site: Site, view: &View, attribute: Attribute) -> Result<Descriptor> {
    let unlimited = site.dummy.ty.category() == Category::Unlimited
        && site.place.passing == Passing::Descriptor;
    let stored = f.store(&if unlimited { view.unlimited() } else { view.clone() }, attribute)?;
    Ok(match (view.category(), view.element_size().constant()) {
        (Category::Derived, Some(bytes)) if !unlimited => {
            Descriptor { element: Element::derived(bytes, None), ..stored }
        }
        _ => stored,
    })
}

fn pass_any_rank(
    f: &mut Emitter,
    site: Site,
    mut actual: Descriptor,
    afterwards: &mut Vec<Afterwards>,
) -> Result<Passed> {
    let Site { dummy, place, .. } = site;
    let mut first = read_descriptor(f, &actual, 0);
    check_derived_size(f, site, &mut first, false)?;
    if dummy.contiguous {
        let packed = f.copy_in_descriptor(&actual, dummy.effect())?;
        actual = *packed;
        afterwards.push(Afterwards::UnpackDescriptor(packed));
    }
    let is_flang = place.passing == Passing::Descriptor;
    let bounds = match is_flang && site.interface.is_bind_c() {
        true => LowerBounds::Zeros,
        false => LowerBounds::Ones,
    };
    let unlimited = is_flang && dummy.ty.category() == Category::Unlimited;
    let element = if unlimited { place.element } else { actual.element };
    let descriptor = f.rebox(&actual, element, bounds, Attribute::Other)?;
    let length = hidden_length(f, site, first.element_size());
    let value = describe(f, site, descriptor, dummy.contiguous, afterwards)?.into();
    Ok(Passed { value, length })
}

/// The address of the descriptor in the callee's form. Unless it `fits` gfortran's strides,
/// the array is packed if it turns out not to.
fn describe(
    f: &mut Emitter,
    site: Site,
    mut descriptor: Descriptor,
    fits: bool,
    afterwards: &mut Vec<Afterwards>,
) -> Result<Value> {
    let Passing::Foreign(format) = site.place.passing else { return Ok(descriptor.address) };
    if !fits {
        // A null descriptor is not copied.
        let fits = has_whole_strides(f, &descriptor)?;
        let address = select(f, fits, 0, descriptor.address);
        let misfit = Descriptor { address: materialize(f, address), ..descriptor };
        let packed = f.copy_in_descriptor(&misfit, site.dummy.effect())?;
        let address = select(f, fits, descriptor.address, packed.address);
        descriptor.address = materialize(f, address);
        afterwards.push(Afterwards::UnpackDescriptor(packed));
    }
    let foreign = foreign_slot(f, descriptor.rank);
    export(f, &descriptor, format, foreign).map(|()| foreign)
}

fn pass_dynamic(
    f: &mut Emitter,
    site: Site,
    actual: &Descriptor,
    afterwards: &mut Vec<Afterwards>,
) -> Result<Passed> {
    let Site { interface, dummy, place, .. } = site;
    // Flang leaves this to the callee, unless that may be C.
    let is_callers_job = interface.is_bind_c() || interface.compiler == Compiler::Gfortran;
    if is_callers_job && dummy.is_emptied_on_entry() {
        empty_allocatable(f, actual, false)?;
    }
    let Passing::Foreign(format) = place.passing else {
        return Ok(Passed { value: actual.address.into(), length: 0.into() });
    };
    let (from, bytes) = (foreign_slot(f, actual.rank), element_bytes(f, actual));
    export(f, actual, format, from)?;
    let length = hidden_length(f, site, bytes);
    if dummy.effect() != Intent::In {
        let by_address = matches!(place.hidden, Some((Hidden::LengthAddress, _)));
        let length = by_address.then(|| materialize(f, length));
        let deferred = dummy.has_deferred_length();
        afterwards.push(Afterwards::Import { format, from, to: *actual, length, deferred });
    }
    Ok(Passed { value: from.into(), length })
}

/// A copy of contiguous data, which the callee is free to change.
fn copy_deeply(
    f: &mut Emitter,
    site: Site,
    view: &View,
    afterwards: &mut Vec<Afterwards>,
) -> Result<View> {
    let copy = View { base: copy_value(f, site, view, afterwards)?.into(), ..view.clone() };
    copy_components(f, site, &copy, view, afterwards).map(|()| copy)
}

fn copy_value(
    f: &mut Emitter,
    site: Site,
    view: &View,
    afterwards: &mut Vec<Afterwards>,
) -> Result<Value> {
    let count = element_count(f, view);
    let bytes = multiply(f, count, view.element_size());
    let small = bytes.constant().filter(|bytes| (0..=STACK_COPY).contains(bytes));
    let copy = match small {
        Some(bytes) => stack(f, bytes as u32, 16),
        None => {
            let copy = allocate_bytes(f, bytes, "a VALUE argument")?;
            afterwards.push(Afterwards::Free(copy));
            copy
        }
    };
    // An absent argument has no data, so the copy is then made from itself.
    let base = resolve(f, view.base);
    let source = select(f, site.present, base, copy);
    let (source, count) = (materialize(f, source), materialize(f, bytes));
    match small {
        Some(bytes) => write_c_value(f, CValue::Memory(source), bytes as u32, copy)?,
        None => drop(call_libc(f, "memmove", &[copy, source, count], 1)?),
    }
    Ok(copy)
}

/// Gives a copy allocatable components of its own, which the callee may change or reallocate.
fn copy_components(
    f: &mut Emitter,
    site: Site,
    copy: &View,
    original: &View,
    afterwards: &mut Vec<Afterwards>,
) -> Result<()> {
    if !may_be_described(f, original) {
        return Ok(());
    }
    afterwards.push(Afterwards::Destroy(site.present, copy.clone()));
    when(f, site.present, |f| {
        let copy = f.store(copy, Attribute::Other)?;
        f.call_runtime("_FortranAAssignTemporary", [copy.into(), original.into()]).map(drop)
    })
}

pub(super) fn finish_argument(f: &mut Emitter, work: Afterwards) -> Result<()> {
    match work {
        Afterwards::Unpack(packed) => f.copy_out(packed),
        Afterwards::UnpackDescriptor(packed) => f.copy_out(packed),
        Afterwards::Free(memory) => free_temporary(f, memory),
        Afterwards::Destroy(present, copy) => {
            when(f, present, |f| destroy(f, &copy, Components::Owned))
        }
        Afterwards::Import { format, from, to, length, deferred } => {
            let bytes = match length {
                Some(cell) => {
                    let length = read(f, f.pointer, cell);
                    Some(multiply(f, length, i64::from(to.element.ty.kind())))
                }
                None => (!deferred).then(|| element_bytes(f, &to)),
            };
            import_foreign(f, format, from, &to, bytes)
        }
    }
}
