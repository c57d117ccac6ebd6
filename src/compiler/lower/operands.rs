//! The operands of an operation as Cranelift's values.

use cranelift_codegen::ir::{
    ExternalName, GlobalValueData, InstBuilder, UserExternalName, Value, types::I64,
};

use super::context::{Context, Lowered, Storage};
use super::kinds::change_kind;
use super::numbers::{constant, resize};
use crate::clif::{Address, index::materialize, memory::resolve};
use crate::compiler::analysis::Representation;
use crate::compiler::fir::{Operation, Real, Type, ValueId};
use crate::{Index, Result};

pub fn scalar(cx: &mut Context, value: ValueId) -> Result<Value> {
    Ok(match (cx.fir().representation(value), cx.get(value)?) {
        (_, &Lowered::Scalar(scalar)) => scalar,
        (_, &Lowered::Widened(x)) => change_kind(cx, x, Real::Extended, Real::Quad)?,
        (_, Lowered::Address(_) | Lowered::Fixed(..)) => {
            address(cx, value).map(|it| resolve(cx.f, it))?
        }
        (Representation::Scalar(ty), &Lowered::Constant(bits)) => constant(cx.f, ty, bits),
        (Representation::Scalar(ty), Lowered::Undefined) => constant(cx.f, ty, 0),
        _ => return Err(cx.needs("a scalar", value)),
    })
}

pub fn pair(cx: &mut Context, value: ValueId) -> Result<(Value, Value)> {
    match (cx.fir().representation(value), cx.get(value)?) {
        (_, &Lowered::Pair(first, second)) => Ok((first, second)),
        (Representation::Pair(ty), Lowered::Undefined) => Ok([constant(cx.f, ty, 0); 2].into()),
        _ => Err(cx.needs("a complex number or a `boxchar`", value)),
    }
}

pub fn condition(cx: &mut Context, value: ValueId) -> Result<Value> {
    let Type::Integer { bits: 1, .. } = cx.fir().kind_of(value) else {
        return Err(cx.needs("i1", value));
    };
    scalar(cx, value)
}

/// An integer of any width as a subscript or a size.
pub fn index(cx: &mut Context, value: ValueId) -> Result<Index> {
    let &Type::Integer { unsigned, .. } = cx.fir().kind_of(value) else {
        return Err(cx.needs("an integer", value));
    };
    if let Lowered::Constant(number) = *cx.get(value)? {
        return Ok(Index::Constant(number as i64));
    }
    scalar(cx, value).map(|scalar| resize(cx.f, scalar, I64, !unsigned).into())
}

pub fn indices(cx: &mut Context, values: &[ValueId]) -> Result<Vec<Index>> {
    values.iter().map(|value| index(cx, *value)).collect()
}

/// [`index`], always as a value.
pub fn word(cx: &mut Context, value: ValueId) -> Result<Value> {
    index(cx, value).map(|index| materialize(cx.f, index))
}

/// A number that the library computed, as an integer of the result's type.
pub fn integer_result(cx: &mut Context, number: Index, result: ValueId) -> Result<Lowered> {
    match (cx.fir().kind_of(result), cx.fir().representation(result), number) {
        (Type::Integer { .. }, _, Index::Constant(number)) => Ok(Lowered::Constant(number.into())),
        (Type::Integer { .. }, Representation::Scalar(ty), Index::Value(value)) => {
            Ok(Lowered::Scalar(resize(cx.f, value, ty, true)))
        }
        _ => Err(cx.needs("an integer", result)),
    }
}

pub fn address(cx: &mut Context, value: ValueId) -> Result<Address> {
    match *cx.get(value)? {
        Lowered::Address(address) => Ok(address),
        Lowered::Fixed(storage, offset) => {
            Ok(Address { base: storage_address(cx, storage), offset })
        }
        _ if cx.fir().representation(value) == Representation::Scalar(I64) => {
            Ok(scalar(cx, value)?.into())
        }
        _ => Err(cx.needs("an address", value)),
    }
}

pub fn storage_address(cx: &mut Context, storage: Storage) -> Value {
    let data = match storage {
        Storage::Stack(slot) => return cx.f.ins().stack_addr(I64, slot, 0),
        Storage::Global(data) => data,
    };
    let symbol = *cx.frame.globals.entry(data).or_insert_with(|| {
        // A module numbers its data in namespace 1.
        let (function, name) = (&mut *cx.f.builder.func, UserExternalName::new(1, data.as_u32()));
        let name = ExternalName::user(function.declare_imported_user_function(name));
        // A JIT's data may lie further from its code than a relative address reaches.
        let (offset, colocated) = (0.into(), false);
        function.create_global_value(GlobalValueData::Symbol {
            name,
            offset,
            colocated,
            tls: false,
        })
    });
    cx.f.ins().symbol_value(I64, symbol)
}

/// The operation that stands for a shape, a slice, a component's name or a built-up aggregate.
pub fn deferred<'u>(cx: &Context<'_, '_, '_, 'u>, value: ValueId) -> Result<Option<&'u Operation>> {
    Ok(if let Lowered::Deferred = cx.get(value)? { cx.fir().definition(value) } else { None })
}
