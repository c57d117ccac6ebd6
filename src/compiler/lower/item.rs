//! What each value of FIR has become.

use crate::Index;
use cranelift_codegen::ir::{self, InstBuilder, StackSlot, Value, immediates::*, types::*};
use cranelift_frontend::Variable;
use cranelift_module::DataId;

use super::boxes::Boxed;
use super::fault::{Fault, Required, Result, refuse, require};
use super::function::Lowering;
use super::layout::Form;
use crate::compiler::fir::{Operation, Real, Type, TypeId, ValueId};

/// Constants and addresses are emitted at each use. Flang puts them all at the top of a function,
/// where they would be live throughout and make register allocation quadratic.
#[derive(Clone)]
pub enum Item<'u> {
    Scalar(Value),
    /// A scalar's bits; those of an integer are extended as its type says.
    Constant(i128),
    /// A REAL(16) that is exactly this REAL(10). A Flang that has no REAL(16) still takes `ABS` and
    /// powers of REAL(10) through it.
    Widened(Value),
    Address(Place),
    /// The address of a local variable that lives in registers, one for each part.
    Variable(Vec<Variable>),
    Pair(Value, Value),
    Box(Boxed),
    /// An aggregate, in memory that nothing else writes.
    Stored(Place),
    /// A shape, a slice or a built-up aggregate: its uses read the operation that defines it.
    Deferred(&'u Operation<'u>),
    Undefined,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub base: Base,
    pub offset: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    Value(Value),
    Stack(StackSlot),
    Global(DataId),
}

impl From<Base> for Place {
    fn from(base: Base) -> Self {
        Self { base, offset: 0 }
    }
}

impl From<Value> for Place {
    fn from(address: Value) -> Self {
        Base::Value(address).into()
    }
}

impl Place {
    pub fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset.wrapping_add_unsigned(bytes), ..self }
    }
}

impl<'u> Lowering<'_, '_, 'u> {
    pub fn type_of(&self, value: ValueId) -> TypeId {
        self.source.unit.type_of(value)
    }

    pub fn kind_of(&self, value: ValueId) -> &'u Type<'u> {
        &self.types[self.type_of(value)]
    }

    pub fn form_of(&self, value: ValueId) -> Form {
        self.source.form(self.type_of(value))
    }

    pub fn machine_type(&mut self, value: Value) -> ir::Type {
        self.f.builder().func.dfg.value_type(value)
    }

    pub fn item(&self, value: ValueId) -> Result<&Item<'u>> {
        self.items.get(&value).map_or_else(|| refuse("a value is used before it is defined"), Ok)
    }

    pub fn define(&mut self, value: ValueId, item: Item<'u>) -> Result<()> {
        let form = self.form_of(value);
        require(match item {
            Item::Scalar(scalar) => form == Form::Scalar(self.machine_type(scalar)),
            Item::Pair(a, b) => {
                [a, b].iter().all(|part| form == Form::Pair(self.machine_type(*part)))
            }
            Item::Constant(_) => matches!(form, Form::Scalar(_)),
            Item::Widened(_) => *self.kind_of(value) == Type::Real(Real::Quad),
            Item::Address(_) | Item::Variable(_) => form == Form::Scalar(I64),
            Item::Box(_) => form == Form::Box,
            Item::Stored(_) => form == Form::Aggregate,
            Item::Deferred(_) => matches!(form, Form::Aggregate | Form::Abstract),
            Item::Undefined => true,
        })?;
        self.items.insert(value, item);
        Ok(())
    }

    pub fn define_all(&mut self, values: &[ValueId], items: Vec<Item<'u>>) -> Result<()> {
        require(values.len() == items.len())?;
        values.iter().zip(items).try_for_each(|(value, item)| self.define(*value, item))
    }

    pub fn deferred(&self, value: ValueId) -> Result<&'u Operation<'u>> {
        let Item::Deferred(operation) = self.item(value)? else { return Err(Fault::Malformed) };
        Ok(operation)
    }

    pub fn scalar(&mut self, value: ValueId) -> Result<Value> {
        let Form::Scalar(ty) = self.form_of(value) else { return Err(Fault::Malformed) };
        Ok(match *self.item(value)? {
            Item::Scalar(scalar) => scalar,
            Item::Constant(bits) => self.constant(ty, bits),
            Item::Widened(x) => self.change_kind(x, Real::Extended, Real::Quad)?,
            Item::Address(place) => self.address(place),
            Item::Undefined => self.constant(ty, 0),
            _ => return Err(Fault::Malformed),
        })
    }

    pub fn pair(&mut self, value: ValueId) -> Result<(Value, Value)> {
        match (self.form_of(value), self.item(value)?) {
            (_, &Item::Pair(first, second)) => Ok((first, second)),
            (Form::Pair(ty), Item::Undefined) => Ok((self.constant(ty, 0), self.constant(ty, 0))),
            _ => Err(Fault::Malformed),
        }
    }

    /// An integer of any width as a subscript or a size.
    pub fn index(&mut self, value: ValueId) -> Result<Index> {
        let &Type::Integer { unsigned, .. } = self.kind_of(value) else {
            return Err(Fault::Malformed);
        };
        if let Item::Constant(number) = *self.item(value)? {
            return Ok(Index::Constant(number as i64));
        }
        let scalar = self.scalar(value)?;
        Ok(self.resize(scalar, I64, !unsigned).into())
    }

    pub fn indices(&mut self, values: &[ValueId]) -> Result<Vec<Index>> {
        values.iter().map(|value| self.index(*value)).collect()
    }

    /// The same, always as a value.
    pub fn word(&mut self, value: ValueId) -> Result<Value> {
        let index = self.index(value)?;
        Ok(self.f.value(index)?)
    }

    /// A number that the library computed, as an integer of the result's type.
    pub fn integer_item(&mut self, index: Index, result: ValueId) -> Result<Item<'u>> {
        let (Type::Integer { .. }, Form::Scalar(ty)) = (self.kind_of(result), self.form_of(result))
        else {
            return Err(Fault::Malformed);
        };
        Ok(match index {
            Index::Constant(number) => Item::Constant(number.into()),
            Index::Value(value) => Item::Scalar(self.resize(value, ty, true)),
        })
    }

    pub fn place(&mut self, value: ValueId) -> Result<Place> {
        match *self.item(value)? {
            Item::Address(place) => Ok(place),
            _ if self.form_of(value) == Form::Scalar(I64) => Ok(self.scalar(value)?.into()),
            _ => Err(Fault::Malformed),
        }
    }

    pub fn address(&mut self, place: Place) -> Value {
        let base = match place.base {
            Base::Value(address) => address,
            Base::Stack(slot) => self.f.ins().stack_addr(I64, slot, 0),
            Base::Global(data) => self.global_address(data),
        };
        if place.offset == 0 { base } else { self.f.ins().iadd_imm_s(base, place.offset) }
    }

    pub fn constant(&mut self, ty: ir::Type, bits: i128) -> Value {
        match ty {
            F32 => self.f.ins().f32const(Ieee32::with_bits(bits as u32)),
            F64 => self.f.ins().f64const(Ieee64::with_bits(bits as u64)),
            F128 => {
                let bits =
                    self.f.builder().func.dfg.constants.insert(bits.to_le_bytes()[..].into());
                self.f.ins().f128const(bits)
            }
            I128 => {
                let (low, high) = (self.constant(I64, bits), self.constant(I64, bits >> 64));
                self.f.ins().iconcat(low, high)
            }
            _ => self.f.ins().iconst(ty, (bits as u64 & (u64::MAX >> (64 - ty.bits()))) as i64),
        }
    }

    /// The registers that carry values of these types from block to block.
    pub fn part_types(&self, values: &[ValueId]) -> Result<Vec<ir::Type>> {
        let mut types = Vec::new();
        for value in values {
            match self.form_of(*value) {
                Form::Scalar(ty) => types.push(ty),
                Form::Pair(ty) => types.extend([ty, ty]),
                Form::Box | Form::Aggregate => types.push(I64),
                Form::Abstract => return Err(Fault::Malformed),
            }
        }
        Ok(types)
    }

    pub fn parts(&mut self, values: &[ValueId]) -> Result<Vec<Value>> {
        let mut parts = Vec::new();
        for &value in values {
            match self.form_of(value) {
                Form::Pair(_) => parts.extend(<[_; 2]>::from(self.pair(value)?)),
                Form::Box => parts.push(self.box_address(value)?),
                Form::Aggregate => {
                    let place = self.stored(value)?;
                    parts.push(self.address(place));
                }
                _ => parts.push(self.scalar(value)?),
            }
        }
        Ok(parts)
    }

    /// The reverse of [`parts`](Self::parts).
    pub fn assemble(
        &self,
        value: ValueId,
        parts: &mut impl Iterator<Item = Value>,
    ) -> Result<Item<'u>> {
        let first = parts.next().required()?;
        Ok(match self.form_of(value) {
            Form::Pair(_) => Item::Pair(first, parts.next().required()?),
            Form::Box => Item::Box(Boxed::Stored(first)),
            Form::Aggregate => Item::Stored(first.into()),
            _ => Item::Scalar(first),
        })
    }

    pub fn define_from_parts(&mut self, values: &[ValueId], parts: &[Value]) -> Result<()> {
        let mut parts = parts.iter().copied();
        for &value in values {
            let item = self.assemble(value, &mut parts)?;
            self.define(value, item)?;
        }
        require(parts.next().is_none())
    }
}
