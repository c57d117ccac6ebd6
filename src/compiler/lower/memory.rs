//! Allocation, loads, stores and copies.

use crate::abi::CType;
use cranelift_codegen::ir::{
    self, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Value, types::*,
};

use super::fault::{Fault, Required, Result, refuse, require};
use super::function::Lowering;
use super::item::{Base, Item, Place};
use super::layout::{Form, integer_type};
use crate::compiler::fir::{Operation, Type, TypeId, ValueId};

/// COMMON and EQUIVALENCE can misalign anything.
const FLAGS: MemFlagsData = MemFlagsData::new().with_notrap();
/// The largest copy that is made in line.
const SMALL: u64 = 64;
const MALLOC_ALIGNMENT: i64 = 16;
/// The most bytes that the small variables and the temporaries of one procedure take.
const MAX_FRAME: u64 = 1 << 30;

/// The offsets and types of the fewest words that cover a size.
fn words(size: u64) -> impl Iterator<Item = (u64, ir::Type)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let bytes = 1 << (size - end).min(8).checked_ilog2()?;
        end += bytes;
        Some((end - bytes, integer_type(8 * bytes as u32)))
    })
}

impl<'u> Lowering<'_, '_, 'u> {
    pub fn alloca(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let (result, ty) = (operation.result()?, operation.ty("in_type")?);
        if let Some(address) = self.result_address.filter(|_| self.in_place.contains(&result)) {
            return Ok(Item::Scalar(address));
        }
        if !operation.operands.is_empty() {
            let bytes = self.allocation_size(operation)?;
            self.locate(operation);
            return self.automatic(bytes).map(Item::Address);
        }
        if let Some(place) = self.large.get(&result) {
            return Ok(Item::Address(*place));
        }
        if self.in_registers.contains(&result) {
            let parts = match self.source.form(ty) {
                Form::Pair(part) => vec![part; 2],
                Form::Scalar(machine) => vec![machine],
                _ => return Err(Fault::Malformed),
            };
            return Ok(Item::Variable(
                parts.into_iter().map(|ty| self.f.builder().declare_var(ty)).collect(),
            ));
        }
        // The dummy arguments of another ENTRY get a place, but may have no size.
        let is_sized =
            !matches!(self.types[self.types.element(ty)], Type::Character { length: None, .. })
                && !self.types.extents(ty).contains(&None);
        Ok(Item::Address(if is_sized { self.temporary_for(ty)? } else { self.temporary(0)? }))
    }

    pub fn allocmem(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        // An allocated array of no elements still has an address.
        let (bytes, one) = (self.allocation_size(operation)?, self.constant(I64, 1));
        let bytes = self.f.ins().smax(bytes, one);
        let address = match operation.integer("alignment") {
            Ok(alignment) if alignment > MALLOC_ALIGNMENT => {
                require(alignment.count_ones() == 1)?;
                let bytes = self.f.ins().iadd_imm_s(bytes, alignment - 1);
                let bytes = self.f.ins().band_imm_s(bytes, -alignment);
                let arguments = [self.constant(I64, alignment.into()), bytes];
                self.call_c(
                    "aligned_alloc",
                    &arguments.map(|it| (CType::Usize, it)),
                    CType::Pointer,
                )
            }
            _ => self.call_c("malloc", &[(CType::Usize, bytes)], CType::Pointer),
        };
        address.map(Item::Scalar)
    }

    pub fn free(&mut self, address: Value) -> Result<()> {
        self.run_c("free", &[(CType::Pointer, address)])
    }

    fn allocation_size(&mut self, operation: &Operation<'_>) -> Result<Value> {
        let ty = operation.ty("in_type")?;
        let ([lengths, extents], element) = (operation.groups()?, self.types.element(ty));
        let (unit, lengths) = match self.types[element] {
            Type::Character { kind, length: None } => (kind.into(), lengths),
            _ => (self.source.size(element)?, &[][..]),
        };
        let known =
            self.types.extents(ty).iter().flatten().try_fold(unit, |size, n| size.checked_mul(*n));
        let mut bytes = self.constant(I64, known.required()?.into());
        for factor in lengths.iter().chain(extents) {
            let factor = self.word(*factor)?;
            bytes = self.f.ins().imul(bytes, factor);
        }
        Ok(bytes)
    }

    pub fn temporary_for(&mut self, ty: TypeId) -> Result<Place> {
        self.temporary(self.source.size(ty)?)
    }

    pub fn temporary(&mut self, size: u64) -> Result<Place> {
        self.frame_size += size.next_multiple_of(16);
        if self.frame_size > MAX_FRAME {
            return refuse(format!("a procedure's temporaries take {MAX_FRAME} bytes at most"));
        }
        let align = if size > 8 { 4 } else { 3 };
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, size.max(1) as u32, align);
        Ok(Base::Stack(self.f.builder().create_sized_stack_slot(slot)).into())
    }

    pub fn load(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let ([address], result) = (operation.exactly()?, operation.result()?);
        if let Item::Variable(variables) = self.item(address)?.clone() {
            let parts: Vec<_> =
                variables.into_iter().map(|part| self.f.builder().use_var(part)).collect();
            return self.assemble(result, &mut parts.into_iter());
        }
        let place = self.place(address)?;
        // Cranelift has no volatile load, but reuses no earlier one across an atomic load.
        if self.options.optimise && self.types.is_volatile(self.type_of(address)) {
            let anywhere = self.temporary(1).map(|place| self.address(place))?;
            self.f.ins().atomic_load(I8, FLAGS, anywhere);
        }
        match self.form_of(result) {
            // The function's result was computed where the caller wants it.
            Form::Aggregate if self.in_place.contains(&result) => Ok(Item::Stored(place)),
            _ => self.load_from(place, self.type_of(result)),
        }
    }

    pub fn load_from(&mut self, place: Place, ty: TypeId) -> Result<Item<'u>> {
        Ok(match self.source.form(ty) {
            Form::Scalar(machine) => Item::Scalar(self.read(machine, place)),
            Form::Pair(part) => {
                Item::Pair(self.read(part, place), self.read(part, place.plus(part.bytes().into())))
            }
            Form::Box => Item::Box(self.load_box(place, ty)?),
            Form::Aggregate | Form::Abstract => {
                let copy = self.temporary_for(ty)?;
                self.copy(copy, place, self.source.size(ty)?)?;
                Item::Stored(copy)
            }
        })
    }

    pub fn store(&mut self, value: ValueId, address: ValueId) -> Result<()> {
        let Item::Variable(variables) = self.item(address)?.clone() else {
            let place = self.place(address)?;
            return self.store_at(value, place);
        };
        let parts = self.parts(&[value])?;
        require(parts.len() == variables.len())?;
        let mut pairs = variables.into_iter().zip(parts);
        pairs.try_for_each(|(variable, part)| {
            self.f.builder().try_def_var(variable, part).ok().required()
        })
    }

    pub fn store_at(&mut self, value: ValueId, place: Place) -> Result<()> {
        match (self.form_of(value), self.item(value)?) {
            (_, Item::Undefined) => {}
            (Form::Box, _) => self.store_box(value, place)?,
            (Form::Aggregate, _) => self.store_aggregate(value, place)?,
            _ => self.parts(&[value]).map(|parts| self.write_parts(&parts, place))?,
        }
        Ok(())
    }

    pub fn write_parts(&mut self, parts: &[Value], place: Place) {
        for (position, part) in (0..).zip(parts) {
            let size = u64::from(self.machine_type(*part).bytes());
            self.write(*part, place.plus(position * size));
        }
    }

    /// `fir.copy`.
    pub fn copy_object(&mut self, operation: &Operation<'_>) -> Result<()> {
        let [from, to] = operation.exactly()?;
        let size = self.source.size(self.types.pointee(self.type_of(from)))?;
        let (to, from) = (self.place(to)?, self.place(from)?);
        self.copy(to, from, size)
    }

    /// `llvm.intr.memmove` and `llvm.intr.memcpy`.
    pub fn copy_bytes(&mut self, operation: &Operation<'_>) -> Result<()> {
        let [to, from, size] = operation.exactly()?;
        let (to, from) = (self.place(to)?, self.place(from)?);
        match self.index(size)?.constant() {
            Some(size) => self.copy(to, from, size as u64),
            None => self.word(size).and_then(|size| self.memmove(to, from, size)),
        }
    }

    /// The two may overlap.
    pub fn copy(&mut self, to: Place, from: Place, size: u64) -> Result<()> {
        if size > SMALL {
            let size = self.constant(I64, size.into());
            return self.memmove(to, from, size);
        }
        let loaded: Vec<_> =
            words(size).map(|(offset, ty)| (offset, self.read(ty, from.plus(offset)))).collect();
        loaded.into_iter().for_each(|(offset, word)| self.write(word, to.plus(offset)));
        Ok(())
    }

    pub fn memmove(&mut self, to: Place, from: Place, size: Value) -> Result<()> {
        let (to, from) = (self.address(to), self.address(from));
        self.run_c("memmove", &[(CType::Pointer, to), (CType::Pointer, from), (CType::Usize, size)])
    }

    pub fn clear(&mut self, place: Place, size: u64) -> Result<()> {
        let (address, zero, size) =
            (self.address(place), self.constant(I32, 0), self.constant(I64, size.into()));
        self.run_c("memset", &[(CType::Pointer, address), (CType::I32, zero), (CType::Usize, size)])
    }

    /// `fir.char_convert`.
    pub fn convert_characters(&mut self, operation: &Operation<'_>) -> Result<()> {
        let [from, count, to] = operation.exactly()?;
        let mut side =
            |value| match self.types[self.types.element(self.types.object(self.type_of(value)))] {
                Type::Character { kind, .. } => Ok((self.place(value)?, kind)),
                _ => Err(Fault::Malformed),
            };
        let ((from, from_kind), (to, to_kind)) = (side(from)?, side(to)?);
        let count = self.word(count)?;
        self.count_up(count, |this, position| {
            let from = this.advance(from, position.into(), from_kind.into());
            let code = this.read(integer_type(8 * u32::from(from_kind)), from);
            let code = this.resize(code, integer_type(8 * u32::from(to_kind)), false);
            let to = this.advance(to, position.into(), to_kind.into());
            this.write(code, to);
            Ok(())
        })
    }

    pub fn read(&mut self, ty: ir::Type, place: Place) -> Value {
        let (base, offset) = self.reach(place);
        self.f.ins().load(ty, FLAGS, base, offset)
    }

    pub fn write(&mut self, value: Value, place: Place) {
        let (base, offset) = self.reach(place);
        self.f.ins().store(FLAGS, value, base, offset);
    }

    fn reach(&mut self, place: Place) -> (Value, i32) {
        match i32::try_from(place.offset) {
            Ok(offset) if offset.unsigned_abs() < 1 << 30 => {
                (self.address(place.base.into()), offset)
            }
            _ => (self.address(place), 0),
        }
    }
}
