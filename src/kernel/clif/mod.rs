//! The back end that writes Cranelift's IR, for every machine and every operation.
//!
//! A vector has 128 bits, of which a narrow one uses the first lanes. A mask is a vector of integers
//! that are 0 or -1, or one `i8` that is 0 or 1.

mod arithmetic;
mod lanes;

use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::ir::{
    self, Block, BlockArg, InstBuilder, MemFlagsData, condcodes::IntCC, types,
};

use super::convention::Convention;
use super::emit::machine::{
    Label, Machine, Relation, Shape, Test, Transfer, Value, Values, Word, WordOperation,
};
use super::ir::{Lane, Operation};
use crate::clif::control::leave_if;
use crate::clif::memory::{passing_block, stack};
use crate::clif::symbols::{call_address, signature};
use crate::clif::{DATA, Emitter, OWN, heap};
use crate::error::Result;
use lanes::{next_bytes, shuffle, type_for};
pub(crate) use lanes::{pattern, scalar_type};

/// Where a kernel's arguments come from, and where its results go.
pub enum Frame<'a> {
    /// It is straight code in another function.
    Inline(&'a [ir::Value], &'a [Lane]),
    Function(&'a [ir::Value], &'a Convention),
}

pub struct Cranelift<'a, 'e, 'f> {
    f: &'a mut Emitter<'e, 'f>,
    frame: Frame<'a>,
    /// The builder may be the user's, so these alone are sealed.
    blocks: Vec<Block>,
    outcome: Result<()>,
    /// Where the arguments were put before the call of `malloc`, which the rest of the function follows.
    saved: Option<ir::Value>,
}

pub fn raw(value: Value) -> ir::Value {
    ir::Value::new(value.number as usize)
}

pub fn shaped(value: ir::Value, shape: Shape) -> Value {
    Value { number: value.as_u32(), shape }
}

fn arguments(values: &[Value]) -> Vec<BlockArg> {
    values.iter().map(|value| raw(*value).into()).collect()
}

impl<'a, 'e, 'f> Cranelift<'a, 'e, 'f> {
    pub fn run<T>(
        f: &'a mut Emitter<'e, 'f>,
        frame: Frame<'a>,
        body: impl FnOnce(&mut Self) -> T,
    ) -> Result<T> {
        let mut machine = Self { f, frame, blocks: Vec::new(), outcome: Ok(()), saved: None };
        let result = body(&mut machine);
        machine.blocks.iter().for_each(|block| machine.f.builder.seal_block(*block));
        machine.outcome.map(|()| result)
    }

    fn operand(&mut self, word: Word) -> ir::Value {
        word.value.map_or_else(|| self.f.ins().iconst(types::I64, word.offset), raw)
    }

    /// An `i8` that is not zero if the test holds.
    fn condition(&mut self, test: Test) -> ir::Value {
        let mask = match test {
            Test::AnyLane(mask) | Test::NoLane(mask) => mask,
            Test::Words(a, relation, b) => {
                let (a, b) = (self.operand(a), self.operand(b));
                let how = match relation {
                    Relation::Equal => IntCC::Equal,
                    Relation::NotEqual => IntCC::NotEqual,
                    Relation::Less => IntCC::SignedLessThan,
                    Relation::GreaterOrEqual => IntCC::SignedGreaterThanOrEqual,
                    Relation::Below => IntCC::UnsignedLessThan,
                };
                return self.f.ins().icmp(how, a, b);
            }
        };
        let (mut any, Shape { lane, count }) = (raw(mask), mask.shape);
        if count > 1 {
            if mask.shape.bytes() < 16 {
                let shape = Shape::new(Lane::signed(lane.bytes), usize::from(16 / lane.bytes));
                let used =
                    self.constant(shape, &|it| if it < count.into() { u128::MAX } else { 0 });
                any = self.f.ins().band(any, raw(used));
            }
            any = self.f.ins().vany_true(any);
        }
        if let Test::NoLane(_) = test { self.f.ins().icmp_imm_u(IntCC::Equal, any, 0) } else { any }
    }

    /// Reads the same bytes of memory as another type.
    fn as_in_memory(&mut self, ty: ir::Type, value: ir::Value) -> ir::Value {
        let flags = MemFlagsData::new().with_endianness(self.f.module.isa().endianness());
        if self.f.type_of(value) == ty { value } else { self.f.ins().bitcast(ty, flags, value) }
    }

    fn keep<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.outcome = Err(error)).ok()
    }
}

impl Machine for Cranelift<'_, '_, '_> {
    fn label(&mut self, shapes: &[Shape]) -> (Label, Values) {
        let block = self.f.builder.create_block();
        self.blocks.push(block);
        let parameter = |shape: &Shape| {
            shaped(self.f.builder.append_block_param(block, type_for(*shape)), *shape)
        };
        (Label(block.as_u32()), shapes.iter().map(parameter).collect())
    }

    fn enter(&mut self, label: Label, _: u8) {
        self.f.builder.switch_to_block(Block::from_u32(label.0));
    }

    fn jump(&mut self, label: Label, values: &[Value]) {
        self.f.ins().jump(Block::from_u32(label.0), &arguments(values));
    }

    fn branch(&mut self, test: Test, label: Label, values: &[Value]) {
        let condition = self.condition(test);
        leave_if(self.f, condition, Block::from_u32(label.0), &arguments(values));
    }

    fn argument(&mut self, number: usize) -> Value {
        match self.frame {
            Frame::Inline(values, lanes) => shaped(values[number], Shape::new(lanes[number], 1)),
            Frame::Function(parameters, convention) => {
                let shape = convention.arguments[number];
                let place = convention.offset(number).map(|offset| (parameters[0], offset));
                let place = place.or(self.saved.map(|saved| (saved, 8 * number as i32)));
                let load = |(base, offset)| self.f.ins().load(type_for(shape), OWN, base, offset);
                shaped(place.map(load).unwrap_or_else(|| parameters[number]), shape)
            }
        }
    }

    fn finish(&mut self, results: &[Value]) {
        let mut results = Vec::from_iter(results.iter().copied().map(raw));
        if let Frame::Function(parameters, convention) = self.frame
            && convention.uses_block
        {
            for (number, result) in results.drain(..).enumerate() {
                self.f.ins().store(OWN, result, parameters[0], Convention::result_offset(number));
            }
        }
        self.f.ins().return_(&results);
    }

    fn word(&mut self, number: i64) -> Value {
        shaped(self.operand(number.into()), Shape::WORD)
    }

    fn compute(&mut self, operation: WordOperation, a: Value, b: Word) -> Value {
        let (a, b, f) = (raw(a), self.operand(b), &mut *self.f);
        let result = match operation {
            WordOperation::Add => f.ins().iadd(a, b),
            WordOperation::Subtract => f.ins().isub(a, b),
            WordOperation::Multiply => f.ins().imul(a, b),
            WordOperation::SaturatingMultiply => {
                let (low, high) = (f.ins().imul(a, b), f.ins().umulhi(a, b));
                let most = f.ins().iconst(types::I64, i64::MAX);
                let low = f.ins().umin(low, most);
                f.ins().select(high, most, low)
            }
            WordOperation::And => f.ins().band(a, b),
            WordOperation::Or => f.ins().bor(a, b),
            WordOperation::Xor => f.ins().bxor(a, b),
            WordOperation::ShiftRight => f.ins().ushr(a, b),
        };
        shaped(result, Shape::WORD)
    }

    fn choose(&mut self, test: Test, yes: Value, no: Value) -> Value {
        let condition = self.condition(test);
        shaped(self.f.ins().select(condition, raw(yes), raw(no)), Shape::WORD)
    }

    fn transfer(&mut self, value: Value) -> Value {
        Value { shape: Shape::new(Lane::I64, usize::from(1 - value.shape.count)), ..value }
    }

    fn stack(&mut self, bytes: u32) -> Value {
        shaped(stack(self.f, bytes, 16), Shape::WORD)
    }

    fn scratch(&mut self, bytes: u32) -> Value {
        shaped(passing_block(self.f, bytes), Shape::WORD)
    }

    fn call(&mut self, function: Value, argument: Value) {
        let signature = signature(self.f, &[types::I64], &[]);
        call_address(self.f, raw(function), signature, &[raw(argument)]);
    }

    fn allocate(&mut self, bytes: Value) -> Value {
        // Of a real that lives across a call, Cranelift would keep a copy in memory in every loop.
        if let Frame::Function(parameters, _) = self.frame {
            let saved = *self.saved.insert(stack(self.f, 8 * parameters.len() as u32, 8));
            (0..)
                .zip(parameters)
                .for_each(|(number, it)| _ = self.f.ins().store(OWN, *it, saved, 8 * number));
        }
        let block = heap::allocate_temporary(self.f, raw(bytes).into());
        self.keep(block).map_or(bytes, |block| shaped(block, Shape::WORD))
    }

    fn free(&mut self, block: Value) {
        let outcome = heap::free_temporary(self.f, raw(block));
        self.keep(outcome);
    }

    fn constant(&mut self, shape: Shape, bits: &dyn Fn(usize) -> u128) -> Value {
        let (ty, size) = (type_for(shape), usize::from(shape.lane.bytes));
        if shape.count == 1 {
            return shaped(pattern(self.f, ty, bits(0)), shape);
        }
        let lanes = (0..16 / size).map(|lane| bits(lane % usize::from(shape.count)).to_le_bytes());
        let bytes = Vec::from_iter(lanes.flat_map(|lane| lane.into_iter().take(size)));
        let constant = self.f.builder.func.dfg.constants.insert(bytes.into());
        shaped(self.f.ins().vconst(ty, constant), shape)
    }

    fn apply(&mut self, operation: Operation, lane: Lane, operands: &[Value]) -> Value {
        let shape = operands[0].shape.of(lane);
        shaped(arithmetic::apply(self.f, operation, shape, operands), shape)
    }

    fn load(&mut self, shape: Shape, base: Value, offset: i32, how: Transfer) -> Value {
        // Otherwise Cranelift keeps all of a body's loads ahead of its arithmetic, and spills.
        let is_movable = how == Transfer::Movable && shape.count > 1;
        let flags = if is_movable { DATA.with_readonly().with_can_move() } else { DATA };
        let ty = type_for(shape);
        let Some(whole) = part_of_vector(shape) else {
            return shaped(self.f.ins().load(ty, flags, raw(base), offset), shape);
        };
        // A real is loaded straight into a vector register.
        let whole = if shape.bytes() == 8 { types::F64X2 } else { whole };
        let bits = self.f.ins().load(whole.lane_type(), flags, raw(base), offset);
        let vector = self.f.ins().splat(whole, bits);
        shaped(self.as_in_memory(ty, vector), shape)
    }

    fn store(&mut self, value: Value, base: Value, offset: i32, _: Transfer) {
        let bits = part_of_vector(value.shape).map_or(raw(value), |whole| {
            let vector = self.as_in_memory(whole, raw(value));
            self.f.ins().extractlane(vector, 0)
        });
        self.f.ins().store(DATA, bits, raw(base), offset);
    }

    fn splat(&mut self, scalar: Value, count: usize) -> Value {
        let shape = Shape::new(scalar.shape.lane, count);
        shaped(self.f.ins().splat(type_for(shape), raw(scalar)), shape)
    }

    fn halves(&mut self, vector: Value) -> [Value; 2] {
        let shape = Shape { count: vector.shape.count / 2, ..vector.shape };
        let halves = match shape.count {
            1 => [0, 1].map(|lane| self.f.ins().extractlane(raw(vector), lane)),
            _ => [raw(vector), next_bytes(self.f, raw(vector), shape.bytes())],
        };
        halves.map(|half| shaped(half, shape))
    }

    fn concatenate(&mut self, low: Value, high: Value) -> Value {
        let (shape, width) = (Shape { count: 2 * low.shape.count, ..low.shape }, low.shape.bytes());
        if low.shape.count == 1 {
            let vector = self.f.ins().splat(type_for(shape), raw(low));
            return shaped(self.f.ins().insertlane(vector, raw(high), 1), shape);
        }
        let pick = |lane: usize| lane / 2 + lane % 2 * 16 / width;
        shaped(shuffle(self.f, [low, high].map(raw), width, pick), shape)
    }

    fn reverse(&mut self, vector: Value) -> Value {
        let (width, last) = (vector.shape.lane.bytes.into(), usize::from(vector.shape.count) - 1);
        shaped(shuffle(self.f, [raw(vector); 2], width, |lane| lane ^ last), vector.shape)
    }

    fn separate(&mut self, vectors: [Value; 2], _: bool) -> [Value; 2] {
        let shape = vectors[0].shape;
        [0, 1].map(|part| {
            shaped(
                shuffle(self.f, vectors.map(raw), shape.lane.bytes.into(), |lane| 2 * lane + part),
                shape,
            )
        })
    }

    fn interleave(&mut self, parts: [Value; 2], _: bool) -> [Value; 2] {
        let (shape, count) = (parts[0].shape, usize::from(parts[0].shape.count));
        [0, count / 2].map(|first| {
            let pick = |lane| first + lane / 2 + lane % 2 * count;
            shaped(shuffle(self.f, parts.map(raw), shape.lane.bytes.into(), pick), shape)
        })
    }
}

/// For lanes that do not fill a vector: the vector type that has all of them in its first lane.
fn part_of_vector(shape: Shape) -> Option<ir::Type> {
    let bytes = shape.bytes() as u8;
    (shape.count > 1 && bytes < 16).then(|| type_for(Shape::new(Lane::signed(bytes), 2)))
}
