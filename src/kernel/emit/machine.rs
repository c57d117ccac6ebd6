//! What the loop generator asks of a back end: blocks with parameters, words, and vectors.

use smallvec::SmallVec;

use crate::kernel::ir::{Lane, Operation};

/// `count` lanes in one register. A count of 0 is a word: an address or a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub lane: Lane,
    pub count: u8,
}

impl Shape {
    pub const WORD: Self = Self { lane: Lane::I64, count: 0 };

    pub fn new(lane: Lane, count: usize) -> Self {
        Self { lane, count: count as u8 }
    }

    pub fn of(self, lane: Lane) -> Self {
        Self { lane, ..self }
    }

    pub fn bytes(self) -> usize {
        usize::from(self.lane.bytes) * usize::from(self.count)
    }
}

/// It is defined once. The number is the back end's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub number: u32,
    pub shape: Shape,
}

pub type Values = SmallVec<[Value; 4]>;

/// A value plus a constant, either of which may be missing. They are added only when they must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub value: Option<Value>,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WordOperation {
    Add,
    Subtract,
    Multiply,
    /// Of numbers that are not negative. It gives `i64::MAX` in place of a greater one.
    SaturatingMultiply,
    And,
    Or,
    Xor,
    /// By a constant.
    ShiftRight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    GreaterOrEqual,
    /// Unsigned.
    Below,
}

/// A back end gets a word that is a value or a 32-bit constant, and the first is a value.
#[derive(Clone, Copy, Debug)]
pub enum Test {
    Words(Word, Relation, Word),
    /// Whether some lane of a mask is true.
    AnyLane(Value),
    NoLane(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// How adjacent lanes go to or from memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Plain,
    /// A load that no store can affect, from an address that changes in each round of its loop.
    Movable,
    /// The other lanes are not touched. Only for lanes that the machine can mask.
    Masked(Value),
    /// An aligned store that need not stay in the cache. A fence must follow the last.
    Streaming,
}

pub trait Machine {
    /// A block, and its parameters.
    fn label(&mut self, shapes: &[Shape]) -> (Label, Values);
    /// Goes on in a block, once the last has ended. Blocks are laid out by `distance`, least first.
    fn enter(&mut self, label: Label, distance: u8);
    fn jump(&mut self, label: Label, arguments: &[Value]);
    /// Jumps if the test holds, and otherwise carries on.
    fn branch(&mut self, test: Test, label: Label, arguments: &[Value]);

    fn argument(&mut self, number: usize) -> Value;
    /// Returns from the kernel.
    fn finish(&mut self, results: &[Value]);

    fn word(&mut self, number: i64) -> Value;
    /// `b` is a value or a 32-bit constant.
    fn compute(&mut self, operation: WordOperation, a: Value, b: Word) -> Value;
    /// Of words.
    fn choose(&mut self, test: Test, yes: Value, no: Value) -> Value;
    /// From a word to one `I64` lane, or back.
    fn transfer(&mut self, value: Value) -> Value;

    /// The address of new stack memory.
    fn stack(&mut self, bytes: u32) -> Value;
    /// The address of stack memory that is not needed once this is next called.
    fn scratch(&mut self, bytes: u32) -> Value;
    /// Calls the function at an address with one word.
    fn call(&mut self, function: Value, argument: Value);
    /// A temporary block, or null.
    fn allocate(&mut self, bytes: Value) -> Value;
    fn free(&mut self, block: Value);

    fn constant(&mut self, shape: Shape, bits: &dyn Fn(usize) -> u128) -> Value;
    /// Lane by lane, with a result of this type.
    fn apply(&mut self, operation: Operation, lane: Lane, operands: &[Value]) -> Value;

    /// The offset has 31 bits at most.
    fn load(&mut self, shape: Shape, base: Value, offset: i32, how: Transfer) -> Value;
    fn store(&mut self, value: Value, base: Value, offset: i32, how: Transfer);
    fn fence(&mut self) {}
    /// What is at a vector of addresses, if one instruction can load that. Lanes that the mask leaves
    /// out are not read.
    fn gather(&mut self, _lane: Lane, _addresses: Value, _mask: Option<Value>) -> Option<Value> {
        None
    }

    // These move lanes about. None takes a mask.

    fn splat(&mut self, scalar: Value, count: usize) -> Value;
    fn halves(&mut self, vector: Value) -> [Value; 2];
    fn concatenate(&mut self, low: Value, high: Value) -> Value;
    /// Of lanes of 4 or 8 bytes.
    fn reverse(&mut self, vector: Value) -> Value;
    /// The even and the odd lanes of two vectors of reals, of 16 bytes or more. Unless `in_order`,
    /// they may come in any order that `interleave` undoes.
    fn separate(&mut self, vectors: [Value; 2], in_order: bool) -> [Value; 2];
    fn interleave(&mut self, parts: [Value; 2], in_order: bool) -> [Value; 2];
}
