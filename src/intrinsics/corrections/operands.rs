//! Arguments that the runtime mishandles, replaced by equivalent ones that it gets right.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};

use super::RuntimeCall;
use crate::abi::{CType, Prototype};
use crate::clif::index::{compare, constant_behind};
use crate::clif::memory::{stack, write};
use crate::clif::{Address, Emitter, control::branch};
use crate::descriptor::any_rank::{fold_dimensions, read_rank, skip_dimensions};
use crate::descriptor::stored::{descriptor_slot, read_descriptor, read_field, write_field};
use crate::descriptor::{Descriptor, Scalar, View};
use crate::error::{Result, error};
use crate::layout::{Attribute, Field, MAX_RANK, type_code};
use crate::table::Computes;
use crate::types::{Category, ElementType};

pub(super) fn adapt(f: &mut Emitter, intrinsic: Computes, call: &mut RuntimeCall) -> Result<()> {
    match (intrinsic, call.descriptor("array"), call.entry.named_type()) {
        (Computes::Findloc, Some(array), _) => adapt_findloc(f, call, array),
        // These entries pass the array on to those for integers, which abort on its type.
        (Computes::Reduce, Some(array), Some(ty)) if ty.category() == Category::Logical => {
            let (copy, integer) =
                (descriptor_slot(f, MAX_RANK), ElementType::new(Category::Integer, ty.kind())?);
            f.copy_descriptor(&array, copy)?;
            write_field(f, copy, Field::TypeCode, i32::from(type_code(integer)));
            call.replace("array", copy);
            Ok(())
        }
        _ => Ok(()),
    }
}

fn adapt_findloc(f: &mut Emitter, call: &mut RuntimeCall, array: Descriptor) -> Result<()> {
    if let Some(sought) = call.descriptor("target")
        && let Some(converted) = comparable(f, &sought, array.element.ty)?
    {
        call.replace("target", f.store(&converted, Attribute::Other)?.address);
    }
    let mask = call.descriptor("mask").filter(|mask| mask.rank.is_none_or(|rank| rank == 0));
    if let (Some(mask), Some(_)) = (mask, call.position("dim"))
        && constant_behind(f, mask.address) != Some(0)
    {
        call.replace("mask", spread_if_scalar(f, &mask, &array)?);
    }
    Ok(())
}

/// Runtime 22's `FINDLOC` compares an integer and a real number in the type of the larger kind, and
/// so finds `1_8` in `[1.5]`. Its comparisons with a complex number are right.
fn comparable(f: &mut Emitter, sought: &Descriptor, element: ElementType) -> Result<Option<View>> {
    let ty = sought.element.ty;
    let value = |f: &mut Emitter| {
        let view = read_descriptor(f, sought, 0);
        f.get(&view).map(Scalar::value)
    };
    match (element.category(), ty.category()) {
        (Category::Integer, Category::Real) => {
            let (place, zero) = (stack(f, 32, 16), f.ins().iconst(types::I64, 0));
            (0..4).for_each(|word| write(f, zero, Address::from(place).plus(8 * word)));
            let real_part = value(f)?;
            write(f, real_part, place);
            f.embox_scalar(place, ElementType::new(Category::Complex, ty.kind())?).map(Some)
        }
        (Category::Real, Category::Integer) if ty.kind() > element.kind() => {
            let whole = value(f)?;
            let real = as_real(f, whole, element)?;
            f.spill(Scalar::new(element, real)).map(Some)
        }
        _ => Ok(None),
    }
}

/// Cranelift converts no 16-byte integer, but the runtime itself needs the library that does.
fn as_real(f: &mut Emitter, whole: Value, ty: ElementType) -> Result<Value> {
    let routine = match ty.kind() {
        4 if f.type_of(whole) == types::I64 => {
            return Ok(f.ins().fcvt_from_sint(types::F32, whole));
        }
        4 => "__floattisf",
        8 => "__floattidf",
        10 => "__floattixf",
        _ => return Err(error!(UnsupportedType, "Flang's runtime does not compute with {ty}")),
    };
    let plan = f.codegen.plan(&Prototype::new([CType::I128]).returning(ty.c_type()?))?;
    let real = f.call(routine, &plan, &[whole.into()])?;
    real.ok_or_else(|| error!(ArgumentCount, "{routine} returns nothing"))?.scalar()
}

/// Given a scalar mask that is false, `FindlocDim` clears more than its result. So it gets an array
/// whose elements are all that scalar.
fn spread_if_scalar(f: &mut Emitter, mask: &Descriptor, array: &Descriptor) -> Result<Value> {
    let as_given = |_: &mut Emitter| Ok(vec![mask.address]);
    let spread = |f: &mut Emitter| {
        let place = descriptor_slot(f, array.rank.unwrap_or(MAX_RANK));
        f.copy_descriptor(array, place)?;
        for field in [Field::Base, Field::ElementLength, Field::TypeCode] {
            let value = read_field(f, mask.address, field);
            write_field(f, place, field, value);
        }
        fold_dimensions(f, array, [], |f, position, _, []| {
            let (place, position) = skip_dimensions(f, place, position);
            write_field(f, place, Field::Stride(position), 0);
            []
        })?;
        Ok(vec![place])
    };
    let present = |f: &mut Emitter| {
        let rank = read_rank(f, mask);
        let is_scalar = compare(f, IntCC::Equal, rank, 0);
        branch(f, is_scalar, &[f.pointer], spread, as_given)
    };
    let is_present = compare(f, IntCC::NotEqual, mask.address, 0);
    Ok(branch(f, is_present, &[f.pointer], present, as_given)?[0])
}
