//! Blocks, words and memory, as the loop generator asks for them.

use super::function::{Block, Callee, Function, Home, Origin, Step};
use super::instruction::{Bank, Base, Condition, Instruction, Register, Source, Virtual};
use super::opcodes::*;
use super::places::KEPT;
use super::{arithmetic, lanes};
use crate::kernel::convention::Convention;
use crate::kernel::emit::machine::{
    Label, Machine, Relation, Shape, Test, Transfer, Value, Values, Word, WordOperation,
};
use crate::kernel::ir::{Lane, Operation};
use crate::kernel::schedule::Vectors;

/// System V's, for integers: `rdi`, `rsi`, `rdx`, `rcx`, `r8`, `r9`.
const ARGUMENT_REGISTERS: [u8; 6] = [7, 6, 2, 1, 8, 9];
/// How many steps back a word is looked for, before it is computed again.
const RECALLED: usize = 24;

pub struct X64<'c> {
    pub function: Function,
    /// Whether it has AVX-512.
    pub has_masks: bool,
    convention: &'c Convention,
    parameters: Vec<Virtual>,
    block: usize,
    /// The offset of its scratch memory, and its size.
    scratch: (i32, u32),
}

pub fn raw(value: Value) -> Virtual {
    Virtual::from_u32(value.number)
}

fn shaped(value: Virtual, shape: Shape) -> Value {
    Value { number: value.as_u32(), shape }
}

/// A lane's place in a family of integers.
pub fn by_size(lane: Lane) -> usize {
    lane.bytes.ilog2() as usize
}

impl<'c> X64<'c> {
    pub fn new(vectors: Vectors, convention: &'c Convention, may_unwind: bool) -> Self {
        let mut function = Function::default();
        function.may_unwind = may_unwind;
        function.blocks.push(Block::default());
        KEPT.iter()
            .for_each(|register| _ = function.value(Bank::Word, 8, Origin::Entry(*register)));
        let mut words = ARGUMENT_REGISTERS.into_iter().map(Register);
        let (mut reals, mut stack) = ((0..8).map(Register::vector), (0..).step_by(8));
        let shapes = if convention.uses_block { &[Shape::WORD][..] } else { &convention.arguments };
        let parameters = Vec::from_iter(shapes.iter().map(|shape| {
            let (bank, register) = if shape.lane.is_real() {
                (Bank::Vector, reals.next())
            } else {
                (Bank::Word, words.next())
            };
            let on_stack = || Origin::Home(Home::Argument(stack.next().unwrap_or(0)));
            function.value(bank, 8, register.map_or_else(on_stack, Origin::Entry))
        }));
        Self {
            function,
            has_masks: vectors == Vectors::Avx512,
            convention,
            parameters,
            block: 0,
            scratch: (0, 0),
        }
    }

    pub fn into_function(self) -> Function {
        self.function
    }

    fn new_value(&mut self, shape: Shape, origin: Origin) -> Virtual {
        let bank = match shape.count {
            0 => Bank::Word,
            _ if shape.lane.is_mask() && self.has_masks => Bank::Mask,
            _ => Bank::Vector,
        };
        self.function.value(bank, shape.bytes(), origin)
    }

    fn push(&mut self, step: Step) {
        self.function.steps.push(step);
        self.function.blocks[self.block].steps.end = self.function.steps.len();
    }

    /// Adds an instruction, and gives its result.
    pub fn emit(&mut self, shape: Shape, instruction: Instruction<Virtual>) -> Value {
        let result = self.new_value(shape, Origin::Step(self.function.steps.len()));
        self.push(Step::Do(instruction.giving(result)));
        shaped(result, shape)
    }

    /// Whether a value is a constant, or was computed in an earlier block.
    pub fn is_invariant(&self, value: Value) -> bool {
        match self.function.values[raw(value)].origin {
            Origin::Step(step) => step < self.function.blocks[self.block].steps.start,
            Origin::Parameter { .. } => false,
            Origin::Entry(_) | Origin::Home(_) => true,
        }
    }

    /// The last steps of this block, the latest first.
    fn recent(&self) -> impl Iterator<Item = &Step> {
        self.function.steps[self.function.blocks[self.block].steps.clone()]
            .iter()
            .rev()
            .take(RECALLED)
    }

    /// The same for a word that depends on registers alone, and so may be known.
    fn emit_word(&mut self, instruction: Instruction<Virtual>) -> Value {
        let instruction = instruction.spanning(8);
        let known = self.recent().find_map(|step| match step {
            Step::Do(it)
                if it.b == instruction.b
                    && (Instruction { result: None, ..*it }) == instruction =>
            {
                it.result
            }
            _ => None,
        });
        known
            .map_or_else(|| self.emit(Shape::WORD, instruction), |known| shaped(known, Shape::WORD))
    }

    /// Sets the flags. Gives the condition under which the test holds, and the move for it.
    fn test(&mut self, test: Test) -> (Condition, &'static Opcode) {
        let (instruction, relation) = match test {
            Test::Words(a, relation, b) => {
                let a = raw(a.value.expect("a test's first word is a value"));
                let compare = match b.value {
                    Some(b) => Instruction::binary(&CMP[0], 8, a, raw(b)),
                    None => Instruction::unary(&CMP[1], 8, a).with(b.offset as i32),
                };
                (compare.spanning(8), relation)
            }
            Test::AnyLane(mask) => (self.lanes_test(mask), Relation::NotEqual),
            Test::NoLane(mask) => (self.lanes_test(mask), Relation::Equal),
        };
        let is_move =
            |step: &&Step| matches!(step, Step::Do(it) if it.opcode.role == Role::ReadsFlags);
        if !matches!(self.recent().find(|step| !is_move(step)), Some(Step::Do(last)) if *last == instruction)
        {
            self.push(Step::Do(instruction));
        }
        let opcode = match relation {
            Relation::Equal => &CMOVE,
            Relation::NotEqual => &CMOVNE,
            Relation::Less => &CMOVL,
            Relation::GreaterOrEqual => &CMOVGE,
            Relation::Below => &CMOVB,
        };
        (Condition(opcode.code as u8 & 15), opcode)
    }

    /// What sets the zero flag if no lane is true.
    fn lanes_test(&mut self, mask: Value) -> Instruction<Virtual> {
        let (count, bytes) = (usize::from(mask.shape.count), mask.shape.bytes());
        let (gather, bits) = match self.has_masks {
            true if count >= 8 => {
                return Instruction::binary(
                    &KORTEST[count.ilog2() as usize - 3],
                    16,
                    raw(mask),
                    raw(mask),
                )
                .spanning(0);
            }
            true => (Instruction::unary(&KMOVB_TO_WORD, 16, raw(mask)), count),
            false => (Instruction::unary(&VPMOVMSKB, bytes, raw(mask)), bytes),
        };
        let flags = self.emit(Shape::WORD, gather.spanning(0));
        Instruction::unary(&TEST_NUMBER, 8, raw(flags))
            .spanning(8)
            .with(((1_u64 << bits) - 1) as i32)
    }

    /// Without the bits for lanes that a register has beyond those of the shape.
    fn exact_mask(&mut self, mask: Value, shape: Shape) -> Virtual {
        match shape.bytes() {
            ..16 => {
                raw(self.emit(mask.shape, Instruction::unary(&KMOVB, 16, raw(mask)).spanning(0)))
            }
            _ => raw(mask),
        }
    }

    fn go(&mut self, condition: Option<Condition>, label: Label, arguments: &[Value]) {
        let arguments = arguments.iter().copied().map(raw).collect();
        self.push(Step::Jump { condition, label: label.0 as usize, arguments });
    }

    fn local(&mut self, offset: i32) -> Value {
        self.emit(
            Shape::WORD,
            Instruction::new(&LEA, 8, None, Source::Memory(Base::Locals, offset)),
        )
    }

    /// The memory at an offset from a word. For the function's own, that word is not needed.
    fn memory(&self, base: Value, offset: i32) -> Source<Virtual> {
        match self.function.instruction(raw(base)).filter(|it| *it.opcode == LEA).map(|it| it.b) {
            Some(Source::Memory(Base::Locals, start)) => {
                Source::Memory(Base::Locals, start + offset)
            }
            _ => Source::Memory(Base::Register(raw(base)), offset),
        }
    }
}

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
        match value.shape {
            Shape::WORD => self.emit(
                Shape::new(Lane::I64, 1),
                Instruction::unary(&VMOVQ_FROM_WORD, 8, raw(value)).spanning(8),
            ),
            _ => self.emit(
                Shape::WORD,
                Instruction::new(&VMOVQ_TO_WORD, 8, Some(raw(value)), Source::None),
            ),
        }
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

    fn constant(&mut self, shape: Shape, bits: &dyn Fn(usize) -> u128) -> Value {
        let size = usize::from(shape.lane.bytes);
        let mut bytes = vec![0; shape.bytes().max(16)];
        for (lane, bytes) in bytes.chunks_mut(size).enumerate() {
            bytes.copy_from_slice(&bits(lane % usize::from(shape.count)).to_le_bytes()[..size]);
        }
        shaped(self.function.constant(bytes), shape)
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
