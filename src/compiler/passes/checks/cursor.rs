//! Writes new operations for one place in a function. Arithmetic on known numbers is done at once.

use crate::compiler::fir::{
    Attribute, IntegerOperator as Integer, Module, Opcode, Operation, OperationId, Type, TypeId,
    ValueId,
};

/// A 64-bit integer, or a truth value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Word {
    Known(i64),
    Value(ValueId),
}

impl From<i64> for Word {
    fn from(number: i64) -> Self {
        Self::Known(number)
    }
}

/// By MLIR's numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Test {
    Equal = 0,
    Unequal = 1,
    Less = 2,
    AtMost = 3,
    /// Of numbers without a sign, as is the next.
    Below = 6,
    NotBelow = 9,
}

pub struct Cursor<'m> {
    pub fir: &'m mut Module,
    /// The operation that they belong to, whose line they have.
    at: OperationId,
    pub made: Vec<OperationId>,
}

/// Whether it only computes or reads, and so can be copied or left out.
pub fn is_inquiry(fir: &Module, operation: &Operation) -> bool {
    use Opcode::*;
    match operation.opcode {
        Load => operation.operands.iter().all(|from| !fir.types.is_volatile(fir.type_of(*from))),
        Integer(operator) => {
            !matches!(operator, self::Integer::Divide { .. } | self::Integer::Remainder { .. })
        }
        Constant | Convert | Choose | CoordinateOf | BoxAddr | BoxDims | Inquire(_) | IsPresent => {
            true
        }
        AssumedSizeExtent | UnboxChar => true,
        _ => false,
    }
}

/// The value of an integer constant, converted or not.
pub fn known(fir: &Module, value: ValueId) -> Option<i64> {
    let widens = |it: &Operation| {
        it.opcode == Opcode::Convert
            && it
                .results
                .iter()
                .all(|to| matches!(fir.kind_of(*to), Type::Integer { bits: 64, .. }))
    };
    let value = fir.trace(value, widens);
    match (fir.definition(value)?, fir.kind_of(value)) {
        (source, _) if source.opcode == Opcode::AssumedSizeExtent => Some(-1),
        (source, Type::Integer { unsigned: false, .. }) if source.opcode == Opcode::Constant => {
            source.integer("value").ok()
        }
        _ => None,
    }
}

impl<'m> Cursor<'m> {
    pub fn new(fir: &'m mut Module, at: OperationId) -> Self {
        Self { fir, at, made: Vec::new() }
    }

    pub fn operation(&self) -> &Operation {
        &self.fir[self.at]
    }

    pub fn ty(&mut self, ty: Type) -> TypeId {
        self.fir.types.intern(ty, false)
    }

    pub fn integer(&mut self, bits: u8) -> TypeId {
        self.ty(Type::Integer { bits, unsigned: false })
    }

    pub fn emit(
        &mut self,
        opcode: Opcode,
        operands: &[ValueId],
        types: &[TypeId],
        attributes: Vec<(&str, Attribute)>,
    ) -> Vec<ValueId> {
        let results: Vec<_> = types.iter().map(|ty| self.fir.new_value(*ty)).collect();
        self.made.push(self.fir.create(self.at, opcode, [operands, &results], attributes, vec![]));
        results
    }

    pub fn value(&mut self, opcode: Opcode, operands: &[ValueId], ty: TypeId) -> ValueId {
        self.emit(opcode, operands, &[ty], vec![])[0]
    }

    pub fn literal(&mut self, text: &str, ty: TypeId) -> ValueId {
        self.emit(Opcode::Constant, &[], &[ty], vec![("value", Attribute::Number(text.into()))])[0]
    }

    pub fn constant(&mut self, number: i64, bits: u8) -> ValueId {
        let ty = self.integer(bits);
        self.literal(&number.to_string(), ty)
    }

    pub fn call(
        &mut self,
        name: &str,
        operands: &[ValueId],
        result: Option<TypeId>,
    ) -> Option<ValueId> {
        let callee = vec![("callee", Attribute::Symbol(name.into()))];
        self.emit(Opcode::Call, operands, result.as_slice(), callee).pop()
    }

    /// An integer of any kind, or an address.
    pub fn word(&mut self, value: ValueId) -> Word {
        let wide = self.integer(64);
        match known(self.fir, value) {
            Some(number) => Word::Known(number),
            None if self.fir.type_of(value) == wide => Word::Value(value),
            None => Word::Value(self.value(Opcode::Convert, &[value], wide)),
        }
    }

    pub fn materialize(&mut self, word: Word, bits: u8) -> ValueId {
        match word {
            Word::Known(number) => self.constant(number, bits),
            Word::Value(value) => value,
        }
    }

    fn binary(&mut self, operator: Integer, [a, b]: [Word; 2], bits: u8) -> Word {
        let (operands, ty) = ([a, b].map(|word| self.materialize(word, bits)), self.integer(bits));
        Word::Value(self.value(Opcode::Integer(operator), &operands, ty))
    }

    pub fn add(&mut self, a: Word, b: impl Into<Word>) -> Word {
        match (a, b.into()) {
            (Word::Known(a), Word::Known(b)) => a.wrapping_add(b).into(),
            (Word::Known(0), other) | (other, Word::Known(0)) => other,
            (a, b) => self.binary(Integer::Add, [a, b], 64),
        }
    }

    pub fn subtract(&mut self, a: Word, b: Word) -> Word {
        match b {
            Word::Known(b) => self.add(a, b.wrapping_neg()),
            _ if a == b => 0.into(),
            _ => self.binary(Integer::Subtract, [a, b], 64),
        }
    }

    pub fn multiply(&mut self, a: Word, b: impl Into<Word>) -> Word {
        match (a, b.into()) {
            (Word::Known(a), Word::Known(b)) => a.wrapping_mul(b).into(),
            (Word::Known(1), other) | (other, Word::Known(1)) => other,
            (a, b) => self.binary(Integer::Multiply, [a, b], 64),
        }
    }

    /// Rounds towards zero. A divisor of zero counts as one.
    pub fn divide(&mut self, a: Word, b: Word) -> Word {
        let is_zero = self.test(Test::Equal, b, 0);
        match (a, self.choose(is_zero, 1.into(), b)) {
            (Word::Known(a), Word::Known(b)) => a.wrapping_div(b).into(),
            (a, Word::Known(b @ (1 | -1))) => self.multiply(a, b),
            (a, b) => self.binary(Integer::Divide { signed: true }, [a, b], 64),
        }
    }

    pub fn test(&mut self, test: Test, a: Word, b: impl Into<Word>) -> Word {
        let (a, b) = match (a, b.into()) {
            (a, b) if a == b => (0, 0),
            (Word::Known(a), Word::Known(b)) => (a, b),
            (a, b) => {
                let (operands, truth) =
                    ([a, b].map(|it| self.materialize(it, 64)), self.integer(1));
                let predicate = ("predicate", Attribute::Number((test as u8).to_string().into()));
                let compare = Opcode::Integer(Integer::Compare);
                return Word::Value(self.emit(compare, &operands, &[truth], vec![predicate])[0]);
            }
        };
        let holds = match test {
            Test::Equal => a == b,
            Test::Unequal => a != b,
            Test::Less => a < b,
            Test::AtMost => a <= b,
            Test::Below => a.cast_unsigned() < b.cast_unsigned(),
            Test::NotBelow => a.cast_unsigned() >= b.cast_unsigned(),
        };
        i64::from(holds).into()
    }

    pub fn and(&mut self, a: Word, b: Word) -> Word {
        match (a, b) {
            (Word::Known(0), _) | (_, Word::Known(0)) => 0.into(),
            (Word::Known(_), other) | (other, Word::Known(_)) => other,
            _ => self.binary(Integer::And, [a, b], 1),
        }
    }

    pub fn or(&mut self, a: Word, b: Word) -> Word {
        match (a, b) {
            (Word::Known(0), other) | (other, Word::Known(0)) => other,
            (Word::Known(_), _) | (_, Word::Known(_)) => 1.into(),
            _ if a == b => a,
            _ => self.binary(Integer::Or, [a, b], 1),
        }
    }

    pub fn not(&mut self, holds: ValueId) -> Word {
        self.binary(Integer::Xor, [Word::Value(holds), 1.into()], 1)
    }

    pub fn choose(&mut self, holds: Word, yes: Word, no: Word) -> Word {
        let Word::Value(holds) = holds else { return if holds == 0.into() { no } else { yes } };
        let ([yes, no], ty) = ([yes, no].map(|it| self.materialize(it, 64)), self.integer(64));
        Word::Value(self.value(Opcode::Choose, &[holds, yes, no], ty))
    }

    /// The extent of a box's dimension, from 0.
    pub fn extent(&mut self, boxed: ValueId, dimension: usize) -> Word {
        let (dimension, wide) = (self.constant(dimension as i64, 64), self.integer(64));
        Word::Value(self.emit(Opcode::BoxDims, &[boxed, dimension], &[wide; 3], vec![])[1])
    }

    /// The address of an element, from 0, of a `!fir.ref<!fir.array<?xT>>`.
    pub fn element(&mut self, vector: ValueId, position: ValueId) -> ValueId {
        let element = self.fir.types.object_element(self.fir.type_of(vector));
        let ty = self.ty(Type::Reference(element));
        self.value(Opcode::CoordinateOf, &[vector, position], ty)
    }

    pub fn vector_of(&mut self, element: TypeId) -> TypeId {
        let array = self.ty(Type::Array { extents: vec![None], element });
        self.ty(Type::Reference(array))
    }

    /// Each `{}` in the message stands for one of the values.
    pub fn fail_if(&mut self, is_wrong: Word, message: &str, values: &[Word]) {
        if is_wrong != Word::Known(0) {
            let mut operands = vec![self.materialize(is_wrong, 1)];
            operands.extend(values.iter().map(|value| self.materialize(*value, 64)));
            self.emit(
                Opcode::Check,
                &operands,
                &[],
                vec![("message", Attribute::String(message.into()))],
            );
        }
    }
}
