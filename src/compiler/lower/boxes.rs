//! Boxes as views and as descriptors.

use std::rc::Rc;

use cranelift_codegen::ir::Value;

use super::context::{Boxed, Context, Lowered, Storage};
use super::frame::temporary;
use super::operands::{index, scalar, storage_address};
use crate::clif::index::materialize;
use crate::clif::{Address, memory::resolve, memory::write};
use crate::compiler::analysis::{Representation, names};
use crate::compiler::fir::{Type, TypeId, ValueId};
use crate::error::{Result, error};
use crate::{Attribute, Descriptor, Element, ElementType, Emitter, Index, View};

/// The runtime's description of a derived type. The types that describe types have none.
pub fn type_info(cx: &mut Context, ty: TypeId) -> Result<Option<Value>> {
    let Type::Record(record) = &cx.types()[ty] else { return Ok(None) };
    let name = names::type_info(record).filter(|_| !record.starts_with("_QM__fortran_type_infoT"));
    let data = name.map(|name| cx.symbols.global(cx.f.module, cx.unit, &name)).transpose()?;
    Ok(data.map(|data| storage_address(cx, Storage::Global(data))))
}

/// An element whose size is known, from its type or from a length parameter.
pub fn sized_element(
    cx: &mut Context,
    ty: TypeId,
    lengths: &[ValueId],
    type_info: Option<Value>,
) -> Result<Element> {
    let element = cx.types().element_type(ty)?;
    Ok(match (&cx.types()[ty], lengths.first()) {
        (Type::Character { length: Some(length), .. }, _) => Element::character(element, *length),
        (Type::Character { .. }, Some(length)) => Element::character(element, index(cx, *length)?),
        (Type::Character { .. }, None) => {
            return Err(error!(InvalidFir, "it lacks a character length"));
        }
        _ if element == ElementType::DERIVED => Element::derived(cx.unit.size(ty)?, type_info),
        _ => element.into(),
    })
}

/// The same, with the type information that the runtime will want.
pub fn described_element(cx: &mut Context, ty: TypeId, lengths: &[ValueId]) -> Result<Element> {
    let type_info = type_info(cx, ty)?;
    sized_element(cx, ty, lengths, type_info)
}

pub fn write_parts(f: &mut Emitter, parts: &[Value], to: Address) {
    for (position, part) in (0..).zip(parts) {
        write(f, *part, to.plus(position * f.type_of(*part).bytes()));
    }
}

pub fn box_address(cx: &mut Context, value: ValueId) -> Result<Value> {
    Ok(match cx.get(value)?.clone() {
        Lowered::Box(Boxed::Stored(address) | Boxed::Viewed { address: Some(address), .. }) => {
            address
        }
        Lowered::Box(Boxed::Viewed { view, ty, .. }) => {
            cx.f.store(&view, cx.types().attribute(ty))?.address
        }
        Lowered::Box(Boxed::Registers(variable))
            if let Lowered::Registers(parts) = cx.get(variable)?.clone() =>
        {
            let ty = cx.types().pointee(cx.fir().type_of(variable));
            let (copy, element) = (temporary(cx, ty)?, sized_element(cx, ty, &[], None)?);
            let parts: Vec<_> = parts.iter().map(|part| cx.f.builder.use_var(*part)).collect();
            write_parts(cx.f, &parts, copy.into());
            let view = cx.f.embox_scalar(copy, element)?;
            cx.f.store(&view, Attribute::Other)?.address
        }
        Lowered::Box(Boxed::Absent) | Lowered::Undefined => materialize(cx.f, 0.into()),
        _ => return Err(cx.needs("a box", value)),
    })
}

pub fn descriptor_at(cx: &Context, address: Value, ty: TypeId) -> Result<Descriptor> {
    let (element, rank) = cx.types().declaration(ty)?;
    Ok(Descriptor { rank, ..Descriptor::assumed_rank(address, element) })
}

/// Of a box, or of the address of one.
pub fn descriptor(cx: &mut Context, value: ValueId) -> Result<Descriptor> {
    let is_box = cx.fir().representation(value) == Representation::Box;
    let address = if is_box { box_address(cx, value)? } else { scalar(cx, value)? };
    descriptor_at(cx, address, cx.types().pointee(cx.fir().type_of(value)))
}

pub fn has_rank(cx: &Context, boxed: ValueId) -> Result<bool> {
    Ok(cx.types().declaration(cx.fir().type_of(boxed))?.1.is_some())
}

/// The view that a box was made from, whatever it has been converted to since.
pub fn original_view(cx: &Context, value: ValueId) -> Result<Option<Rc<View>>> {
    let Lowered::Box(Boxed::Viewed { view, .. }) = cx.get(value)? else { return Ok(None) };
    Ok(Some(view.clone()))
}

/// The same, if the box's present type agrees with it.
fn matching_view(cx: &Context, value: ValueId) -> Result<Option<Rc<View>>> {
    let declared = cx.types().declaration(cx.fir().type_of(value))?;
    Ok(original_view(cx, value)?.filter(|view| (view.ty(), Some(view.rank())) == declared))
}

pub fn view(cx: &mut Context, value: ValueId) -> Result<View> {
    match matching_view(cx, value)? {
        Some(view) => Ok(View::clone(&view)),
        None => descriptor(cx, value).and_then(|descriptor| cx.f.load(&descriptor)),
    }
}

/// FIR reads a box from the lower bounds that it gives, or from 1, whatever the box holds.
pub fn shifted_view(cx: &mut Context, value: ValueId, lower_bounds: &[Index]) -> Result<View> {
    let view = view(cx, value)?;
    let ones = vec![Index::Constant(1); view.rank()];
    cx.f.rebound(&view, if lower_bounds.is_empty() { &ones } else { lower_bounds })
}

/// A snapshot of a descriptor that may change.
pub fn load_box(cx: &mut Context, from: Address, ty: TypeId) -> Result<Lowered> {
    let address = resolve(cx.f, from);
    let descriptor = descriptor_at(cx, address, ty)?;
    if descriptor.rank.is_some() {
        return Ok(Lowered::viewed(cx.f.load(&descriptor)?, ty));
    }
    let copy = temporary(cx, ty)?;
    cx.f.copy_descriptor(&descriptor, copy).map(|_| Lowered::descriptor(copy))
}

pub fn store_box(cx: &mut Context, value: ValueId, to: Address) -> Result<()> {
    let to = resolve(cx.f, to);
    match (matching_view(cx, value)?, cx.get(value)?) {
        (Some(view), &Lowered::Box(Boxed::Viewed { ty, address: None, .. })) => {
            cx.f.store_at(&view, cx.types().attribute(ty), to)
        }
        _ => descriptor(cx, value).and_then(|descriptor| cx.f.copy_descriptor(&descriptor, to)),
    }
    .map(drop)
}
