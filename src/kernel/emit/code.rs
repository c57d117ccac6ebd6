//! The code under way: arithmetic on words, which folds constants, and control flow.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::machine::{Label, Machine, Relation, Shape, Test, Transfer, Value, Values, Word};
use super::machine::{WordOperation, WordOperation::*};
use crate::kernel::ir::{Lane, Operation};
use crate::kernel::schedule::Vectors;

pub type Words = SmallVec<[Word; 4]>;

impl From<i64> for Word {
    fn from(offset: i64) -> Self {
        Self { value: None, offset }
    }
}

impl From<Value> for Word {
    fn from(value: Value) -> Self {
        Self { value: Some(value), offset: 0 }
    }
}

impl Word {
    pub const ZERO: Self = Self { value: None, offset: 0 };

    pub fn constant(self) -> Option<i64> {
        self.value.is_none().then_some(self.offset)
    }

    pub fn plus(self, number: i64) -> Self {
        Self { offset: self.offset.wrapping_add(number), ..self }
    }
}

impl Relation {
    pub fn of(self, a: impl Into<Word>, b: impl Into<Word>) -> Test {
        Test::Words(a.into(), self, b.into())
    }
}

impl Test {
    /// Its answer, if that is known now.
    pub fn answer(self) -> Option<bool> {
        let Self::Words(a, relation, b) = self else { return None };
        let (a, b) = if a == b { (0, 0) } else { (a.constant()?, b.constant()?) };
        Some(match relation {
            Relation::Equal => a == b,
            Relation::NotEqual => a != b,
            Relation::Less => a < b,
            Relation::GreaterOrEqual => a >= b,
            Relation::Below => (a as u64) < b as u64,
        })
    }
}

pub struct Code<'m> {
    machine: &'m mut dyn Machine,
    pub vectors: Vectors,
    distance: u8,
    /// In straight code that may overlap, stores wait here until all loads are done.
    pub waiting: Option<Vec<(Value, Word)>>,
}

impl<'m> Deref for Code<'m> {
    type Target = dyn Machine + 'm;

    fn deref(&self) -> &Self::Target {
        self.machine
    }
}

impl DerefMut for Code<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.machine
    }
}

impl<'m> Code<'m> {
    pub fn new(machine: &'m mut dyn Machine, vectors: Vectors) -> Self {
        Self { machine, vectors, distance: 0, waiting: None }
    }

    pub fn value_of(&mut self, word: Word) -> Value {
        match word {
            Word { value: None, offset } => self.word(offset),
            Word { value: Some(value), offset: 0 } => value,
            Word { value: Some(value), offset } => {
                let offset = self.simple(offset.into());
                self.compute(Add, value, offset)
            }
        }
    }

    /// A value, or a constant that fits in an instruction.
    fn simple(&mut self, word: Word) -> Word {
        match word.constant().map(i32::try_from) {
            Some(Ok(_)) => word,
            _ => self.value_of(word).into(),
        }
    }

    pub fn operate(&mut self, operation: WordOperation, a: Word, b: Word) -> Word {
        match (operation, a.constant(), b.constant()) {
            (Or | Xor, Some(0), _) => b,
            (Or | Xor | ShiftRight, _, Some(0)) => a,
            (Xor, ..) if a == b => Word::ZERO,
            (And, Some(0), _) | (And, _, Some(0)) => Word::ZERO,
            (Xor, Some(a), Some(b)) => (a ^ b).into(),
            (Or, Some(a), Some(b)) => (a | b).into(),
            (Multiply | And | Or | Xor, Some(_), None) => self.operate(operation, b, a),
            _ => {
                let (a, b) = (self.value_of(a), self.simple(b));
                self.compute(operation, a, b).into()
            }
        }
    }

    pub fn sum(&mut self, a: Word, b: Word) -> Word {
        let value = match (a.value, b.value) {
            (Some(a), Some(b)) => Some(self.compute(Add, a, b.into())),
            (a, b) => a.or(b),
        };
        Word { value, offset: a.offset.wrapping_add(b.offset) }
    }

    pub fn difference(&mut self, a: Word, b: Word) -> Word {
        let value = match (a.value, b.value) {
            (a, None) => a,
            (a, b) if a == b => None,
            (a, Some(b)) => {
                let a = a.unwrap_or_else(|| self.word(0));
                Some(self.compute(Subtract, a, b.into()))
            }
        };
        Word { value, offset: a.offset.wrapping_sub(b.offset) }
    }

    pub fn product(&mut self, a: Word, b: impl Into<Word>) -> Word {
        let b = b.into();
        match (a.constant(), b.constant()) {
            (Some(a), Some(b)) => a.wrapping_mul(b).into(),
            (Some(0), _) | (_, Some(0)) => Word::ZERO,
            (Some(1), _) => b,
            (_, Some(1)) => a,
            // The offset may yet cancel.
            (None, Some(factor)) => self
                .operate(Multiply, a.plus(a.offset.wrapping_neg()), b)
                .plus(a.offset.wrapping_mul(factor)),
            _ => self.operate(Multiply, a, b),
        }
    }

    pub fn pick(&mut self, test: Test, yes: impl Into<Word>, no: impl Into<Word>) -> Word {
        let (yes, no) = (yes.into(), no.into());
        match test.answer() {
            Some(false) => no,
            None if yes != no => {
                let (yes, no, test) = (self.value_of(yes), self.value_of(no), self.prepare(test));
                self.choose(test, yes, no).into()
            }
            _ => yes,
        }
    }

    pub fn least(&mut self, a: Word, b: Word) -> Word {
        self.pick(Relation::Less.of(a, b), a, b)
    }

    pub fn greatest(&mut self, a: Word, b: Word) -> Word {
        self.pick(Relation::Less.of(a, b), b, a)
    }

    pub fn magnitude(&mut self, word: Word) -> Word {
        let negated = self.difference(Word::ZERO, word);
        self.greatest(word, negated)
    }

    fn prepare(&mut self, test: Test) -> Test {
        match test {
            Test::Words(a, relation, b) => {
                Test::Words(self.value_of(a).into(), relation, self.simple(b))
            }
            other => other,
        }
    }

    /// A base and an offset that fits in an instruction.
    pub fn reach(&mut self, address: Word) -> (Value, i32) {
        match (address.value, i32::try_from(address.offset)) {
            (Some(base), Ok(offset)) if offset.unsigned_abs() < 1 << 30 => (base, offset),
            _ => (self.value_of(address), 0),
        }
    }

    pub fn read(&mut self, shape: Shape, address: Word, how: Transfer) -> Value {
        let (base, offset) = self.reach(address);
        self.load(shape, base, offset, how)
    }

    pub fn write(&mut self, value: Value, address: Word, how: Transfer) {
        if let Some(waiting) = &mut self.waiting {
            return waiting.push((value, address));
        }
        let (base, offset) = self.reach(address);
        self.store(value, base, offset, how);
    }

    /// The same bits in every lane.
    pub fn uniform(&mut self, shape: Shape, bits: u128) -> Value {
        self.constant(shape, &|_| bits)
    }

    /// An operation on two values of one type.
    pub fn binary(&mut self, operation: Operation, a: Value, b: Value) -> Value {
        use Operation::*;
        let compares = matches!(operation, Equal | Less | LessOrEqual);
        self.apply(operation, if compares { a.shape.lane.mask() } else { a.shape.lane }, &[a, b])
    }

    pub fn converted(&mut self, value: Value, to: Lane) -> Value {
        if value.shape.lane == to { value } else { self.apply(Operation::Convert, to, &[value]) }
    }

    /// The mask may have any width.
    pub fn blend(&mut self, mask: Value, yes: Value, no: Value) -> Value {
        let mask = self.converted(mask, yes.shape.lane.mask());
        self.apply(Operation::Select, yes.shape.lane, &[mask, yes, no])
    }

    pub fn new_label(&mut self) -> Label {
        self.label(&[]).0
    }

    /// A label that takes values like these.
    pub fn label_like(&mut self, values: &[Value]) -> (Label, Values) {
        let shapes: SmallVec<[_; 16]> = values.iter().map(|value| value.shape).collect();
        self.label(&shapes)
    }

    pub fn resume_at(&mut self, label: Label) {
        self.machine.enter(label, self.distance);
    }

    /// Ends the block with a jump, and goes on where it leads.
    pub fn arrive_at(&mut self, label: Label, arguments: &[Value]) {
        self.jump(label, arguments);
        self.resume_at(label);
    }

    /// Jumps if the test holds. What follows a test that is known to hold is never reached.
    pub fn jump_if(&mut self, test: Test, label: Label, arguments: &[Value]) {
        match test.answer() {
            Some(false) => {}
            Some(true) => {
                self.jump(label, arguments);
                let unreached = self.new_label();
                self.resume_at(unreached);
            }
            None => {
                let test = self.prepare(test);
                self.branch(test, label, arguments);
            }
        }
    }

    /// A branch for each would make a kernel's cost grow with the square of its operands.
    pub fn jump_if_any(&mut self, tests: &[Test], label: Label, arguments: &[Value]) {
        if tests.len() <= 8 {
            return tests.iter().for_each(|test| self.jump_if(*test, label, arguments));
        }
        let any = tests.iter().fold(Word::ZERO, |any, test| self.pick(*test, 1, any));
        self.jump_if(Relation::NotEqual.of(any, 0), label, arguments);
    }

    /// Emits from a label that is seldom reached, or whose speed does not depend on a jump. The
    /// current block must have ended, and `body` must end its last.
    pub fn aside<T>(&mut self, label: Label, body: impl FnOnce(&mut Self) -> T) -> T {
        self.distance = self.distance.saturating_add(1);
        self.resume_at(label);
        let result = body(self);
        self.distance -= 1;
        result
    }

    /// Runs `change` aside if any test holds. Only the words that it changes become new values.
    pub fn alter(
        &mut self,
        tests: &[Test],
        words: &mut [Word],
        change: impl FnOnce(&mut Self, &mut [Word]),
    ) {
        if tests.iter().all(|test| test.answer() == Some(false)) {
            return;
        }
        let (rare, usual, mut changed) = (self.new_label(), self.new_label(), words.to_vec());
        self.jump_if_any(tests, rare, &[]);
        self.jump(usual, &[]);
        let (after, joined, places) = self.aside(rare, |code| {
            change(code, &mut changed);
            let places = Vec::from_iter((0..words.len()).filter(|it| words[*it] != changed[*it]));
            let values = Values::from_iter(places.iter().map(|it| code.value_of(changed[*it])));
            let (after, joined) = code.label_like(&values);
            code.jump(after, &values);
            (after, joined, places)
        });
        self.resume_at(usual);
        let values = Values::from_iter(places.iter().map(|it| self.value_of(words[*it])));
        self.arrive_at(after, &values);
        places.into_iter().zip(joined).for_each(|(place, value)| words[place] = value.into());
    }
}
