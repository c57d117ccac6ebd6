//! A function under construction, to which instructions are added.

use super::function::{Block, Function, Home, Origin, Step};
use super::instruction::{Bank, Base, Condition, Instruction, Register, Source, Virtual};
use super::opcodes::*;
use super::places::KEPT;
use crate::kernel::convention::Convention;
use crate::kernel::emit::machine::{Label, Relation, Shape, Test, Value};
use crate::kernel::ir::Lane;
use crate::kernel::schedule::Vectors;

/// System V's, for integers: `rdi`, `rsi`, `rdx`, `rcx`, `r8`, `r9`.
const ARGUMENT_REGISTERS: [u8; 6] = [7, 6, 2, 1, 8, 9];

/// How many steps back a word is looked for, before it is computed again.
const RECALLED: usize = 24;

pub struct X64<'c> {
    pub function: Function,
    /// Whether it has AVX-512.
    pub has_masks: bool,
    pub convention: &'c Convention,
    pub parameters: Vec<Virtual>,
    pub block: usize,
    /// The offset of its scratch memory, and its size.
    pub scratch: (i32, u32),
}

pub fn raw(value: Value) -> Virtual {
    Virtual::from_u32(value.number)
}

pub fn shaped(value: Virtual, shape: Shape) -> Value {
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

    pub fn new_value(&mut self, shape: Shape, origin: Origin) -> Virtual {
        let bank = match shape.count {
            0 => Bank::Word,
            _ if shape.lane.is_mask() && self.has_masks => Bank::Mask,
            _ => Bank::Vector,
        };
        self.function.value(bank, shape.bytes(), origin)
    }

    pub fn push(&mut self, step: Step) {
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
    pub fn emit_word(&mut self, instruction: Instruction<Virtual>) -> Value {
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
    pub fn test(&mut self, test: Test) -> (Condition, &'static Opcode) {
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
    pub fn exact_mask(&mut self, mask: Value, shape: Shape) -> Virtual {
        match shape.bytes() {
            ..16 => {
                raw(self.emit(mask.shape, Instruction::unary(&KMOVB, 16, raw(mask)).spanning(0)))
            }
            _ => raw(mask),
        }
    }

    pub fn go(&mut self, condition: Option<Condition>, label: Label, arguments: &[Value]) {
        let arguments = arguments.iter().copied().map(raw).collect();
        self.push(Step::Jump { condition, label: label.0 as usize, arguments });
    }

    pub fn local(&mut self, offset: i32) -> Value {
        self.emit(
            Shape::WORD,
            Instruction::new(&LEA, 8, None, Source::Memory(Base::Locals, offset)),
        )
    }

    /// The memory at an offset from a word. For the function's own, or a sum, that word is not needed.
    pub fn memory(&self, base: Value, offset: i32) -> Source<Virtual> {
        match self.function.instruction(raw(base)).map(|it| (it.opcode, it.tied, it.b)) {
            Some((&LEA, _, Source::Memory(Base::Locals, start))) => {
                Source::Memory(Base::Locals, start + offset)
            }
            Some((opcode, Some(a), Source::Register(b)))
                if *opcode == ADD[0] && !self.is_invariant(base) =>
            {
                Source::Memory(Base::Sum(a, b), offset)
            }
            _ => Source::Memory(Base::Register(raw(base)), offset),
        }
    }

    /// From a word to one lane, or back.
    pub fn other_bank(&mut self, value: Value) -> Value {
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

    pub fn pooled(&mut self, shape: Shape, bits: &dyn Fn(usize) -> u128) -> Value {
        let size = usize::from(shape.lane.bytes);
        let mut bytes = vec![0; shape.bytes().max(16)];
        for (lane, bytes) in bytes.chunks_mut(size).enumerate() {
            bytes.copy_from_slice(&bits(lane % usize::from(shape.count)).to_le_bytes()[..size]);
        }
        shaped(self.function.constant(bytes), shape)
    }
}
