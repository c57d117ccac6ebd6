//! Blocks, words and memory, as the loop generator asks for them.

use super::builder::{X64, by_size, raw, shaped};
use super::function::{Block, Callee, Home, Origin, Step};
use super::instruction::{Bank, Base, Instruction, Register, Source, Virtual};
use super::opcodes::*;
use super::places::KEPT;
use super::{arithmetic, lanes};
use crate::kernel::convention::Convention;
use crate::kernel::emit::machine::{
    Label, Machine, Shape, Test, Transfer, Value, Values, Word, WordOperation,
};
use crate::kernel::ir::{Lane, Operation};

impl Machine for X64<'_> {
    fn label(&mut self, shapes: &[Shape]) -> (Label, Values) {
        let label = self.function.blocks.len();
        let parameter = |(place, shape): (usize, &Shape)| {
            shaped(self.new_value(*shape, Origin::Parameter { label, place }), *shape)
        };
        let values: Values = shapes.iter().enumerate().map(parameter).collect();
        let parameters = values.iter().copied().map(raw).collect();
        self.function.blocks.push(Block { parameters, ..Block::default() });
        (Label(label as u32), values)
    }

    fn enter(&mut self, label: Label, distance: u8) {
        self.block = label.0 as usize;
        let (start, block) = (self.function.steps.len(), &mut self.function.blocks[self.block]);
        (block.steps, block.distance) = (start..start, distance);
    }

    fn jump(&mut self, label: Label, arguments: &[Value]) {
        self.go(None, label, arguments);
    }

    fn branch(&mut self, test: Test, label: Label, arguments: &[Value]) {
        let (condition, _) = self.test(test);
        self.go(Some(condition), label, arguments);
    }

    fn argument(&mut self, number: usize) -> Value {
        let shape = self.convention.arguments[number];
        match self.convention.offset(number) {
            Some(offset) => {
                self.load(shape, shaped(self.parameters[0], Shape::WORD), offset, Transfer::Plain)
            }
            None if shape == Shape::WORD || shape.lane.is_real() => {
                shaped(self.parameters[number], shape)
            }
            None => Value { shape, ..self.transfer(shaped(self.parameters[number], Shape::WORD)) },
        }
    }

    fn finish(&mut self, results: &[Value]) {
        let kept = (0..).map(Virtual::from_u32).zip(KEPT);
        let mut values = Vec::from_iter(kept.filter(|_| !self.function.may_unwind));
        let (mut words, mut reals) =
            ([Register::RAX, Register::RDX].into_iter(), (0..2).map(Register::vector));
        for (number, result) in results.iter().copied().enumerate() {
            if self.convention.uses_block {
                let block = shaped(self.parameters[0], Shape::WORD);
                self.store(result, block, Convention::result_offset(number), Transfer::Plain);
            } else if result.shape.lane.is_real() {
                values.extend(reals.next().map(|register| (raw(result), register)));
            } else {
                let word = if result.shape == Shape::WORD { result } else { self.transfer(result) };
                values.extend(words.next().map(|register| (raw(word), register)));
            }
        }
        self.push(Step::Return(values));
    }

    fn word(&mut self, number: i64) -> Value {
        let value = match i32::try_from(number) {
            Ok(number) => self.function.value(Bank::Word, 8, Origin::Home(Home::Number(number))),
            Err(_) => self.function.constant(number.to_le_bytes().into()),
        };
        shaped(value, Shape::WORD)
    }

    fn compute(&mut self, operation: WordOperation, a: Value, b: Word) -> Value {
        use WordOperation::*;
        let (first, number) = (raw(a), b.offset as i32);
        let in_place = |opcode, number| {
            Instruction::new(opcode, 8, None, Source::None).onto(first).with(number)
        };
        let forms = match operation {
            Add => &ADD,
            Subtract => &SUB,
            Multiply | SaturatingMultiply => &IMUL,
            And => &AND,
            Or => &OR,
            Xor => &XOR,
            ShiftRight => return self.emit_word(in_place(&SHR, number)),
        };
        let instruction = match (operation, b.value) {
            (_, Some(b)) => Instruction::unary(&forms[0], 8, raw(b)).onto(first),
            (Add, None) => {
                Instruction::new(&LEA, 8, None, Source::Memory(Base::Register(first), number))
            }
            (Multiply, None) if number > 0 && number.count_ones() == 1 => {
                in_place(&SHL, number.ilog2() as i32)
            }
            (Multiply | SaturatingMultiply, None) => {
                Instruction::unary(&forms[1], 8, first).with(number)
            }
            (_, None) => in_place(&forms[1], number),
        };
        if operation != SaturatingMultiply {
            return self.emit_word(instruction);
        }
        let (most, product) =
            (self.word(i64::MAX), self.emit(Shape::WORD, instruction.spanning(8)));
        self.emit(
            Shape::WORD,
            Instruction::unary(&CMOVO, 8, raw(most)).spanning(8).onto(raw(product)),
        )
    }

    fn choose(&mut self, test: Test, yes: Value, no: Value) -> Value {
        let (_, opcode) = self.test(test);
        self.emit(Shape::WORD, Instruction::unary(opcode, 8, raw(yes)).spanning(8).onto(raw(no)))
    }

    fn transfer(&mut self, value: Value) -> Value {
        self.other_bank(value)
    }

    fn constant(&mut self, shape: Shape, bits: &dyn Fn(usize) -> u128) -> Value {
        self.pooled(shape, bits)
    }

    fn stack(&mut self, bytes: u32) -> Value {
        let offset = self.function.reserve(bytes.next_multiple_of(8));
        self.local(offset)
    }

    fn scratch(&mut self, bytes: u32) -> Value {
        if self.scratch.1 < bytes {
            self.scratch = (self.function.reserve(bytes), bytes);
        }
        self.local(self.scratch.0)
    }

    fn call(&mut self, function: Value, argument: Value) {
        self.push(Step::Call {
            function: Callee::At(raw(function)),
            argument: raw(argument),
            result: None,
        });
    }

    fn allocate(&mut self, bytes: Value) -> Value {
        let block = self.new_value(Shape::WORD, Origin::Step(self.function.steps.len()));
        self.push(Step::Call {
            function: Callee::Heap(0),
            argument: raw(bytes),
            result: Some(block),
        });
        shaped(block, Shape::WORD)
    }

    fn free(&mut self, block: Value) {
        self.push(Step::Call { function: Callee::Heap(1), argument: raw(block), result: None });
    }

    fn apply(&mut self, operation: Operation, lane: Lane, operands: &[Value]) -> Value {
        arithmetic::apply(self, operation, lane, operands)
    }

    fn load(&mut self, shape: Shape, base: Value, offset: i32, how: Transfer) -> Value {
        let (memory, size) = (self.memory(base, offset), by_size(shape.lane));
        let instruction = match how {
            _ if shape == Shape::WORD => Instruction::new(&MOV, 8, None, memory).spanning(8),
            Transfer::Masked(mask) => {
                let opcode = if self.has_masks { &VMOVDQU[size] } else { &VMASKMOV[size - 2] };
                Instruction::new(opcode, shape.bytes(), None, memory)
                    .under(self.exact_mask(mask, shape))
            }
            _ => Instruction::load(shape.bytes(), memory),
        };
        self.emit(shape, instruction)
    }

    fn store(&mut self, value: Value, base: Value, offset: i32, how: Transfer) {
        let (memory, shape) = (self.memory(base, offset), value.shape);
        let plain = |opcode| Instruction::new(opcode, shape.bytes(), Some(raw(value)), memory);
        let instruction = match how {
            _ if shape == Shape::WORD => plain(&MOV_TO),
            Transfer::Masked(mask) => {
                let size = by_size(shape.lane);
                let opcode =
                    if self.has_masks { &VMOVDQU_TO[size] } else { &VMASKMOV_TO[size - 2] };
                plain(opcode).under(self.exact_mask(mask, shape))
            }
            Transfer::Streaming => plain(&VMOVNTPS),
            _ => Instruction::store(shape.bytes(), raw(value), memory),
        };
        self.push(Step::Do(instruction));
    }

    fn gather(&mut self, lane: Lane, addresses: Value, mask: Option<Value>) -> Option<Value> {
        let (shape, bytes) = (addresses.shape.of(lane), addresses.shape.bytes());
        let opcode = VPGATHER
            .get(by_size(lane).checked_sub(2)?)
            .filter(|_| self.has_masks && bytes == 64)?;
        // Each of these gives a mask that nothing else has.
        let spent = match mask {
            Some(mask) => {
                self.emit(mask.shape, Instruction::unary(&KMOVQ, 16, raw(mask)).spanning(0))
            }
            None => arithmetic::compare(self, Operation::Equal, addresses, addresses),
        };
        let (zero, memory) =
            (self.pooled(shape, &|_| 0), Source::Memory(Base::Lanes(raw(addresses)), 0));
        Some(self.emit(
            shape,
            Instruction::new(opcode, bytes, None, memory).onto(raw(zero)).under(raw(spent)),
        ))
    }

    fn fence(&mut self) {
        self.push(Step::Do(Instruction::new(&SFENCE, 8, None, Source::None)));
    }

    fn splat(&mut self, scalar: Value, count: usize) -> Value {
        let (shape, size) = (Shape::new(scalar.shape.lane, count), scalar.shape.bytes());
        let opcode = &VPBROADCAST[by_size(shape.lane)];
        self.emit(shape, Instruction::unary(opcode, shape.bytes(), raw(scalar)).spanning(size))
    }

    fn halves(&mut self, vector: Value) -> [Value; 2] {
        lanes::halves(self, vector)
    }

    fn concatenate(&mut self, low: Value, high: Value) -> Value {
        lanes::concatenate(self, low, high)
    }

    fn reverse(&mut self, vector: Value) -> Value {
        let last = usize::from(vector.shape.count) - 1;
        lanes::permute(self, vector, vector.shape.lane.bytes.into(), |lane| lane ^ last)
    }

    fn separate(&mut self, vectors: [Value; 2], in_order: bool) -> [Value; 2] {
        lanes::separate(self, vectors, in_order)
    }

    fn interleave(&mut self, parts: [Value; 2], in_order: bool) -> [Value; 2] {
        lanes::interleave(self, parts, in_order)
    }
}
