//! Values of any type in memory. A derived type, tuple, array or string that is built up part by part
//! is never made as such: its parts are written straight to where it is stored.

use cranelift_codegen::ir::{Value, types::I32};

use super::boxes::{load_box, store_box, write_parts};
use super::context::{Boxed, Context, Lowered};
use super::external::call_c;
use super::frame::temporary;
use super::labels::count_up;
use super::numbers::constant;
use super::operands::{deferred, pair, scalar};
use super::paths::{follow, position_in};
use crate::abi::CType;
use crate::call::pieces::write_c_value;
use crate::clif::Address;
use crate::clif::index::{materialize, multiply};
use crate::clif::memory::{advance, read, resolve};
use crate::clif::symbols::call_libc;
use crate::compiler::analysis::{Representation, string_bytes};
use crate::compiler::fir::{Attribute, Dense, Opcode, Operation, TypeId, ValueId, with_stack};
use crate::error::{Result, ensure, error};
use crate::{CValue, Emitter, Index};

/// The two may overlap.
pub fn copy(f: &mut Emitter, to: Address, from: Address, size: Index) -> Result<()> {
    let from = resolve(f, from);
    if let Some(Ok(size)) = size.constant().map(u32::try_from) {
        return write_c_value(f, CValue::Memory(from), size, to);
    }
    let arguments = [resolve(f, to), from, materialize(f, size)];
    call_libc(f, "memmove", &arguments, 1).map(drop)
}

fn clear(cx: &mut Context, address: Value, size: u64) -> Result<()> {
    let (zero, size) = (constant(cx.f, I32, 0), materialize(cx.f, size.into()));
    let arguments = [(CType::Pointer, address), (CType::I32, zero), (CType::Usize, size)];
    call_c(cx, "memset", &arguments, CType::Pointer).map(drop)
}

pub fn load_from(cx: &mut Context, from: Address, ty: TypeId) -> Result<Lowered> {
    Ok(match cx.types().representation(ty) {
        Representation::Scalar(machine) => Lowered::Scalar(read(cx.f, machine, from)),
        Representation::Pair(part) => {
            Lowered::Pair(read(cx.f, part, from), read(cx.f, part, from.plus(part.bytes())))
        }
        Representation::Box => load_box(cx, from, ty)?,
        Representation::Aggregate | Representation::Abstract => {
            let to = temporary(cx, ty)?.into();
            copy(cx.f, to, from, cx.unit.size(ty)?.into()).map(|()| Lowered::Stored(to))?
        }
    })
}

pub fn store_at(cx: &mut Context, value: ValueId, to: Address) -> Result<()> {
    let parts: &[Value] = match (cx.fir().representation(value), cx.get(value)?) {
        (_, Lowered::Undefined) => &[],
        (Representation::Box, _) => return store_box(cx, value, to),
        (Representation::Aggregate, _) => return with_stack(|| store_aggregate(cx, value, to)),
        (Representation::Pair(_), _) => &<[_; 2]>::from(pair(cx, value)?),
        _ => &[scalar(cx, value)?],
    };
    write_parts(cx.f, parts, to);
    Ok(())
}

/// Where an aggregate is, once it has been put somewhere.
pub fn stored(cx: &mut Context, value: ValueId) -> Result<Address> {
    if let Lowered::Stored(address) = cx.get(value)? {
        return Ok(*address);
    }
    let address = temporary(cx, cx.fir().type_of(value))?.into();
    store_aggregate(cx, value, address).map(|()| address)
}

/// `fir.zero_bits` and `fir.absent`.
pub fn zero(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let ty = cx.fir().type_of(operation.result()?);
    Ok(match cx.types().representation(ty) {
        Representation::Scalar(_) => Lowered::Constant(0),
        Representation::Pair(part) => {
            Lowered::Pair(constant(cx.f, part, 0), constant(cx.f, part, 0))
        }
        Representation::Box if operation.opcode == Opcode::Absent => Lowered::Box(Boxed::Absent),
        Representation::Box => {
            let address = temporary(cx, ty)?;
            clear(cx, address, cx.unit.size(ty)?).map(|()| Lowered::descriptor(address))?
        }
        Representation::Aggregate | Representation::Abstract => Lowered::Deferred,
    })
}

pub fn string(cx: &Context, operation: &Operation) -> Result<Lowered> {
    if cx.fir().representation(operation.result()?) == Representation::Aggregate {
        return Ok(Lowered::Deferred);
    }
    let bytes = string_bytes(cx.unit, operation)?;
    Ok(Lowered::Constant(bytes.iter().rev().fold(0, |code, byte| code << 8 | i128::from(*byte))))
}

pub fn insert(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let ([whole, part], fir) = (operation.exactly()?, cx.fir());
    ensure!(
        fir.type_of(whole) == fir.type_of(operation.result()?),
        InvalidFir,
        "its result has another type than its first operand"
    );
    match fir.representation(whole) {
        Representation::Scalar(_) => cx.get(part).cloned(),
        Representation::Pair(_) => {
            let ((first, second), part) = (pair(cx, whole)?, scalar(cx, part)?);
            let is_first = coordinates(cx, operation)? == [0.into()];
            Ok(if is_first { Lowered::Pair(part, second) } else { Lowered::Pair(first, part) })
        }
        // Both must be defined by now, or a value could contain itself.
        _ => cx.get(whole).and(cx.get(part)).map(|_| Lowered::Deferred),
    }
}

pub fn extract(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let ([whole], path) = (operation.exactly()?, coordinates(cx, operation)?);
    match cx.fir().representation(whole) {
        Representation::Scalar(_) => cx.get(whole).cloned(),
        Representation::Pair(_) => {
            let (first, second) = pair(cx, whole)?;
            Ok(Lowered::Scalar(if path == [0.into()] { first } else { second }))
        }
        _ => {
            let (address, (_, offset, ty)) =
                (stored(cx, whole)?, follow(cx, cx.fir().type_of(whole), &path)?);
            load_from(cx, address.plus(offset), ty)
        }
    }
}

/// The `coor` attribute, in which a component is its name followed by its derived type.
fn coordinates(cx: &Context, operation: &Operation) -> Result<Vec<Index>> {
    let (mut path, mut rest) = (Vec::new(), operation.list("coor")?.iter());
    let unfit = || error!(InvalidFir, "its `coor` is not a list of components and subscripts");
    while let Some(step) = rest.next() {
        path.push(match step.name() {
            Some(name) => {
                position_in(cx, rest.next().and_then(Attribute::ty).ok_or_else(unfit)?, name)?
                    .into()
            }
            None => step.integer().ok_or_else(unfit)?.into(),
        });
    }
    Ok(path)
}

fn store_aggregate(cx: &mut Context, value: ValueId, to: Address) -> Result<()> {
    let (ty, mut insertions, mut innermost) = (cx.fir().type_of(value), Vec::new(), value);
    let is_insertion =
        |it: &&Operation| matches!(it.opcode, Opcode::InsertValue | Opcode::InsertOnRange);
    while let Some(insertion) = deferred(cx, innermost)?.filter(is_insertion) {
        insertions.push(insertion);
        innermost = insertion.first()?;
    }
    let size = cx.unit.size(ty)?;
    match (deferred(cx, innermost)?, cx.get(innermost)?) {
        (Some(literal), _) if literal.opcode == Opcode::StringLiteral => {
            let text = cx.f.text(string_bytes(cx.unit, literal)?)?;
            copy(cx.f, to, text.into(), size.into())?;
        }
        (Some(_), _) => {
            let address = resolve(cx.f, to);
            clear(cx, address, size)?;
        }
        (_, &Lowered::Stored(from)) if from != to => copy(cx.f, to, from, size.into())?,
        _ => {}
    }
    insertions.into_iter().rev().try_for_each(|insertion| {
        let write = if insertion.opcode == Opcode::InsertValue { write_part } else { write_range };
        write(cx, insertion, ty, to).map_err(|error| cx.fir().place(insertion, error))
    })
}

fn write_part(cx: &mut Context, insertion: &Operation, whole: TypeId, to: Address) -> Result<()> {
    let ([_, part], path) = (insertion.exactly()?, coordinates(cx, insertion)?);
    let (_, offset, ty) = follow(cx, whole, &path)?;
    if ty == whole || cx.unit.size(ty)? != cx.unit.size(cx.fir().type_of(part))? {
        return Err(cx.needs(&format!("a part of type {}", cx.types().spell(ty)), part));
    }
    store_at(cx, part, to.plus(offset))
}

/// `fir.insert_on_range` fills all elements, in storage order, from one to another.
fn write_range(cx: &mut Context, insertion: &Operation, whole: TypeId, to: Address) -> Result<()> {
    let ([_, part], extents) = (insertion.exactly()?, cx.types().extents(whole));
    let position = |end: usize| {
        let Attribute::Dense(Dense::Numbers(bounds)) = insertion.attribute("coor")? else {
            return None;
        };
        extents.iter().enumerate().rev().try_fold(0_u64, |position, (dimension, extent)| {
            let text = bounds.get(if bounds.len() == 1 { 0 } else { 2 * dimension + end })?;
            let subscript =
                text.parse::<u64>().ok().filter(|subscript| Some(*subscript) < *extent)?;
            position.checked_mul((*extent)?)?.checked_add(subscript)
        })
    };
    let outside = || error!(InvalidFir, "its `coor` is not a range within the array");
    let (first, last) = position(0).zip(position(1)).ok_or_else(outside)?;
    if extents.is_empty() || cx.types().element(whole) != cx.fir().type_of(part) {
        return Err(cx.needs("an element of the array", part));
    }
    let size = cx.unit.size(cx.fir().type_of(part))?;
    let count = materialize(cx.f, (last + 1).saturating_sub(first).into());
    count_up(cx, count, |cx, position| {
        let bytes = multiply(cx.f, position, size);
        let element = advance(cx.f, to.plus((first * size) as i64), bytes);
        store_at(cx, part, element)
    })
}
