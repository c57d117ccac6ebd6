//! Counted loops over addresses. Over a constant count they unroll into straight code.

use smallvec::SmallVec;

use super::code::{Code, Words};
use super::machine::{Label, Relation::*, Shape, Value, Values, Word};

/// One loop: its count, and how far each operand moves.
#[derive(Clone, Debug)]
pub struct Axis {
    pub extent: Word,
    pub strides: Words,
}

/// A place on an axis, and the values that are carried along it.
#[derive(Clone, Debug)]
pub struct Cursor {
    /// How many elements are still to come.
    pub left: Word,
    pub addresses: Words,
    pub state: Values,
}

impl Cursor {
    pub fn new(axis: &Axis, addresses: &[Word], state: &[Value]) -> Self {
        Self { left: axis.extent, addresses: addresses.into(), state: state.into() }
    }

    pub fn with(&self, state: Values) -> Self {
        Self { state, ..self.clone() }
    }

    /// The same place, that many elements on.
    pub fn after(&self, code: &mut Code, strides: &[Word], count: impl Into<Word>) -> Self {
        let count = count.into();
        let addresses = ahead(code, &self.addresses, strides, count);
        Self { left: code.difference(self.left, count), addresses, state: self.state.clone() }
    }
}

pub fn ahead(code: &mut Code, addresses: &[Word], strides: &[Word], count: Word) -> Words {
    let moved = addresses.iter().zip(strides).map(|(address, stride)| {
        let distance = code.product(*stride, count);
        code.sum(*address, distance)
    });
    moved.collect()
}

/// A label that takes a cursor, but for the addresses that do not move.
pub struct Junction {
    pub label: Label,
    /// The cursor that it takes.
    pub cursor: Cursor,
    moves: SmallVec<[bool; 16]>,
}

impl Junction {
    pub fn new(code: &mut Code, like: &Cursor, strides: &[Word]) -> Self {
        let moves: SmallVec<_> = strides.iter().map(|stride| *stride != Word::ZERO).collect();
        let words = 1 + moves.iter().filter(|moves| **moves).count();
        let shapes = like.state.iter().map(|value| value.shape);
        let shapes: SmallVec<[_; 16]> =
            shapes.chain(std::iter::repeat_n(Shape::WORD, words)).collect();
        let (label, values) = code.label(&shapes);
        let (state, words) = values.split_at(like.state.len());
        let mut cursor = Cursor { left: words[0].into(), state: state.into(), ..like.clone() };
        let moving = cursor.addresses.iter_mut().zip(&moves).filter(|(_, moves)| **moves);
        moving.zip(&words[1..]).for_each(|((address, _), value)| *address = (*value).into());
        Self { label, cursor, moves }
    }

    /// The arguments of a jump to it. The cursor is left holding them, so that they are made once.
    pub fn arguments(&self, code: &mut Code, cursor: &mut Cursor) -> Values {
        let moving = cursor.addresses.iter_mut().zip(&self.moves).filter(|(_, moves)| **moves);
        let words = std::iter::once(&mut cursor.left).chain(moving.map(|(address, _)| address));
        let mut arguments = cursor.state.clone();
        arguments.extend(words.map(|word| {
            let value = code.value_of(*word);
            *word = value.into();
            value
        }));
        arguments
    }

    pub fn go(&self, code: &mut Code, mut cursor: Cursor) {
        let arguments = self.arguments(code, &mut cursor);
        code.jump(self.label, &arguments);
    }

    /// Goes there, and on from there.
    pub fn arrive(self, code: &mut Code, cursor: Cursor) -> Cursor {
        self.go(code, cursor);
        code.resume_at(self.label);
        self.cursor
    }
}

/// Gives the next state.
pub type Body<'b> = &'b mut dyn FnMut(&mut Code, &Cursor) -> Values;

/// Takes `step` elements, and again for as long as `floor` are left.
pub fn repeat(
    code: &mut Code,
    start: Cursor,
    strides: &[Word],
    step: Word,
    floor: Word,
    body: Body,
) -> Cursor {
    let distances: Words = strides.iter().map(|stride| code.product(*stride, step)).collect();
    let top = Junction::new(code, &start, strides);
    top.go(code, start);
    code.resume_at(top.label);
    let state = body(code, &top.cursor);
    let addresses = ahead(code, &top.cursor.addresses, &distances, 1.into());
    let mut next = Cursor { left: code.difference(top.cursor.left, step), addresses, state };
    let arguments = top.arguments(code, &mut next);
    code.jump_if(GreaterOrEqual.of(next.left, floor), top.label, &arguments);
    next
}

/// Lets `stretch` move the cursor on, unless fewer than `least` elements are left.
pub fn unless_short(
    code: &mut Code,
    mut start: Cursor,
    strides: &[Word],
    least: i64,
    stretch: impl FnOnce(&mut Code, Cursor) -> Cursor,
) -> Cursor {
    let after = Junction::new(code, &start, strides);
    let arguments = after.arguments(code, &mut start);
    code.jump_if(Less.of(start.left, least), after.label, &arguments);
    let end = stretch(code, start);
    after.arrive(code, end)
}

/// Visits each element that is left, and gives the last state.
pub fn each(code: &mut Code, start: Cursor, strides: &[Word], body: Body) -> Values {
    if let Some(count) = start.left.constant() {
        let step = |at: Cursor, _| at.with(body(code, &at)).after(code, strides, 1);
        return (0..count).fold(start, step).state;
    }
    let stretch = |code: &mut Code, start| repeat(code, start, strides, 1.into(), 1.into(), body);
    unless_short(code, start, strides, 1, stretch).state
}

/// Visits every position on these axes, the first fastest.
pub fn walk(
    code: &mut Code,
    axes: &[Axis],
    addresses: &[Word],
    state: &[Value],
    body: Body,
) -> Values {
    match axes.split_last() {
        None => {
            body(code, &Cursor { left: 1.into(), addresses: addresses.into(), state: state.into() })
        }
        Some((last, inner)) => {
            each(code, Cursor::new(last, addresses, state), &last.strides, &mut |code, at| {
                walk(code, inner, &at.addresses, &at.state, body)
            })
        }
    }
}

/// Cuts an axis into pieces of at most `length`, of which there is at least one.
pub fn in_pieces(
    code: &mut Code,
    axis: &Axis,
    addresses: &[Word],
    length: Word,
    body: &mut dyn FnMut(&mut Code, Axis, &Cursor),
) {
    let start = Cursor::new(axis, addresses, &[]);
    repeat(code, start, &axis.strides, length, 1.into(), &mut |code, at| {
        let extent = code.least(at.left, length);
        body(code, Axis { extent, strides: axis.strides.clone() }, at);
        Values::new()
    });
}
