//! The operations that allocate, load, store and copy.

use cranelift_codegen::ir::{
    InstBuilder, Value,
    condcodes::IntCC,
    types::{I8, I64},
};

use super::aggregates::{copy, load_from, store_at};
use super::boxes::{has_rank, view};
use super::context::{Boxed, Context, Lowered};
use super::external::call_c;
use super::frame::{automatic, scratch, slot};
use super::labels::{Label, count_up};
use super::numbers::resize;
use super::operands::{address, condition, index, word};
use super::transfer::{assemble, parts};
use crate::Index;
use crate::abi::CType;
use crate::call::failure::report;
use crate::clif::index::{compare, materialize, max, multiply, or, select};
use crate::clif::memory::{advance, read, write};
use crate::clif::{Address, DATA, Flag, heap::allocate_object, integer_type};
use crate::compiler::analysis::{Representation, is_automatic};
use crate::compiler::fir::{Operation, Type, ValueId};
use crate::descriptor::{embox::overflows, temporary::require_memory};
use crate::error::{Result, ensure, error};

const MALLOC_ALIGNMENT: i64 = 16;

pub fn alloca(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let (variable, ty) = (operation.result()?, operation.ty("in_type")?);
    if let Some(address) = cx.frame.result_address.filter(|_| cx.facts.result.contains(&variable)) {
        return Ok(Lowered::Scalar(address));
    }
    if is_automatic(operation) {
        let bytes = allocation_size(cx, operation).map(|bytes| materialize(cx.f, bytes))?;
        return automatic(cx, operation, bytes).map(Lowered::Address);
    }
    if let Some((offset, automatics)) = cx.facts.large.get(&variable).zip(cx.frame.automatics) {
        return Ok(Lowered::Address(Address::from(automatics.base).plus(*offset as i64)));
    }
    let parts = match (cx.facts.in_registers.contains(&variable), cx.types().representation(ty)) {
        (true, Representation::Scalar(only)) => vec![only],
        (true, Representation::Pair(part)) => vec![part; 2],
        _ => return slot(cx, cx.unit.variable_size(ty)?).map(|slot| Lowered::Fixed(slot, 0)),
    };
    Ok(Lowered::Registers(parts.into_iter().map(|ty| cx.f.builder.declare_var(ty)).collect()))
}

/// With `unless_last`, it gives null if its last operand is true, as that is taken to be.
pub fn allocmem(cx: &mut Context, operation: &Operation) -> Result<Value> {
    let Some(unless) = operation.operands.last().filter(|_| operation.has("unless_last")) else {
        return allocate(cx, operation);
    };
    let (is_needless, null) = (condition(cx, *unless)?, materialize(cx.f, 0.into()));
    let join = Label::new(cx.f, &[I64]);
    join.jump_if(cx.f, is_needless, &[null])?;
    if let Some(block) = cx.f.builder.current_block() {
        cx.f.builder.set_cold_block(block);
    }
    let memory = allocate(cx, operation)?;
    Ok(join.join(cx.f, &[memory])?[0])
}

fn allocate(cx: &mut Context, operation: &Operation) -> Result<Value> {
    const PURPOSE: &str = "an array or a string";
    // An allocated array of no elements still has an address.
    let bytes = allocation_size(cx, operation).map(|bytes| max(cx.f, bytes, 1))?;
    let alignment = operation.integer_or("alignment", 1)?;
    if alignment <= MALLOC_ALIGNMENT {
        let memory = allocate_object(cx.f, bytes)?;
        return require_memory(cx.f, memory, bytes, PURPOSE);
    }
    ensure!(alignment.count_ones() == 1, InvalidFir, "its alignment is not a power of two");
    let [alignment_value, bytes] = [alignment.into(), bytes].map(|it| materialize(cx.f, it));
    let rounded = cx.f.ins().iadd_imm_s(bytes, alignment - 1);
    let rounded = cx.f.ins().band_imm_s(rounded, -alignment);
    let memory = call_c(
        cx,
        "aligned_alloc",
        &[alignment_value, rounded].map(|it| (CType::Usize, it)),
        CType::Pointer,
    )?;
    let failed = compare(cx.f, IntCC::Equal, memory, 0);
    report(cx.f, failed, &format!("there is no memory for {PURPOSE}"), &[]).map(|()| memory)
}

/// A size that overflows becomes one that no allocation can have.
fn allocation_size(cx: &mut Context, operation: &Operation) -> Result<Index> {
    let (ty, [lengths, extents]) = (operation.ty("in_type")?, operation.groups()?);
    let (unit, lengths) = match cx.types()[cx.types().element(ty)] {
        Type::Character { kind, length: None } => (kind.into(), lengths),
        _ => (cx.unit.size(cx.types().element(ty))?, &[][..]),
    };
    let mut factors: Vec<_> = cx.types().extents(ty).iter().flatten().map(Index::from).collect();
    for factor in lengths.iter().chain(extents) {
        factors.push(index(cx, *factor)?);
    }
    let (mut bytes, mut too_large) = (Index::from(unit), Flag::Known(false));
    for factor in &factors {
        let here = overflows(cx.f, bytes, *factor);
        (bytes, too_large) = (multiply(cx.f, bytes, *factor), or(cx.f, too_large, here));
    }
    bytes = select(cx.f, too_large, i64::MAX, bytes);
    // An overflow does not matter if a later factor is zero.
    for factor in factors.iter().skip(1).filter(|_| too_large != Flag::Known(false)) {
        let is_empty = compare(cx.f, IntCC::Equal, *factor, 0);
        bytes = select(cx.f, is_empty, 0, bytes);
    }
    Ok(bytes)
}

/// A variable's declaration says nothing that matters here. But a dummy argument that is sure to be
/// present can be read once, and not in each loop.
pub fn declare(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let variable = operation.first()?;
    let is_eager = cx.symbols.options.optimise && !operation.has_flag("fortran_attrs", "optional");
    Ok(match cx.get(variable)?.clone() {
        Lowered::Box(Boxed::Stored(address)) if is_eager && has_rank(cx, variable)? => {
            let (view, ty) = (view(cx, variable)?.into(), cx.fir().type_of(variable));
            Lowered::Box(Boxed::Viewed { view, ty, address: Some(address) })
        }
        same => same,
    })
}

pub fn load(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let ([from], result) = (operation.exactly()?, operation.result()?);
    if let Lowered::Registers(variables) = cx.get(from)?.clone() {
        let parts: Vec<_> = variables.into_iter().map(|part| cx.f.builder.use_var(part)).collect();
        return assemble(cx, result, &mut parts.into_iter());
    }
    // Cranelift has no volatile load, but reuses no earlier one across an atomic load.
    if cx.facts.is_optimised && cx.types().is_volatile(cx.fir().type_of(from)) {
        let anywhere = scratch(cx, 1)?;
        cx.f.ins().atomic_load(I8, DATA, anywhere);
    }
    let from = address(cx, from)?;
    match cx.fir().representation(result) {
        // The function's result was computed where the caller wants it.
        Representation::Aggregate if cx.facts.result.contains(&result) => Ok(Lowered::Stored(from)),
        _ => load_from(cx, from, cx.fir().type_of(result)),
    }
}

pub fn store(cx: &mut Context, value: ValueId, to: ValueId) -> Result<()> {
    let Lowered::Registers(variables) = cx.get(to)?.clone() else {
        return address(cx, to).and_then(|to| store_at(cx, value, to));
    };
    let (parts, unfit) = (parts(cx, &[value])?, "the value is not of the variable's type");
    ensure!(parts.len() == variables.len(), InvalidFir, "{unfit}");
    variables.into_iter().zip(parts).try_for_each(|(variable, part)| {
        cx.f.builder
            .try_def_var(variable, part)
            .map_err(|cause| error!(InvalidFir, "{unfit}: {cause}"))
    })
}

/// `fir.copy`.
pub fn copy_object(cx: &mut Context, operation: &Operation) -> Result<()> {
    let [from, to] = operation.exactly()?;
    let size = cx.unit.size(cx.types().pointee(cx.fir().type_of(from)))?;
    let (to, from) = (address(cx, to)?, address(cx, from)?);
    copy(cx.f, to, from, size.into())
}

/// `llvm.intr.memmove` and `llvm.intr.memcpy`.
pub fn copy_bytes(cx: &mut Context, operation: &Operation) -> Result<()> {
    let [to, from, size] = operation.exactly()?;
    let (to, from, size) = (address(cx, to)?, address(cx, from)?, index(cx, size)?);
    copy(cx.f, to, from, size)
}

/// `fir.char_convert`.
pub fn convert_characters(cx: &mut Context, operation: &Operation) -> Result<()> {
    let [from, count, to] = operation.exactly()?;
    let mut side = |value| match cx.types()[cx.types().object_element(cx.fir().type_of(value))] {
        Type::Character { kind, .. } => Ok((address(cx, value)?, u32::from(kind))),
        _ => Err(cx.needs("a string", value)),
    };
    let (sides, count) = ([side(from)?, side(to)?], word(cx, count)?);
    count_up(cx, count, |cx, position| {
        let [(from, narrow), (to, wide)] = sides.map(|(start, kind)| {
            let bytes = multiply(cx.f, position, kind);
            (advance(cx.f, start, bytes), integer_type(kind))
        });
        let code = read(cx.f, narrow, from);
        let code = resize(cx.f, code, wide, false);
        write(cx.f, code, to);
        Ok(())
    })
}
