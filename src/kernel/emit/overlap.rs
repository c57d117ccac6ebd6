//! Fortran evaluates the whole right side before it stores. Where a destination overlaps a source,
//! the loops run in the direction that keeps to that, or else by way of a temporary.

use super::code::Code;
use super::machine::{Label, Relation::*, Test, Word, WordOperation};
use super::nest::Nest;
use super::walk::Axis;
use crate::kernel::ir::{Element, Kernel};

/// The lowest address of an operand that has elements, and how many bytes it spans.
#[derive(Clone, Copy)]
struct Span {
    start: Word,
    bytes: Word,
}

impl Span {
    /// `rises` says that no stride is negative, unless it is a constant.
    fn of(code: &mut Code, kernel: &Kernel, nest: &Nest, operand: usize, rises: bool) -> Self {
        let (mut start, mut bytes) =
            (nest.addresses[operand], kernel.operands[operand].element.size().into());
        for Axis { extent, strides } in nest.axes() {
            let reach = code.product(extent.plus(-1), strides[operand]);
            let (down, length) = match strides[operand].constant() {
                Some(0..) => (Word::ZERO, reach),
                None if rises => (Word::ZERO, reach),
                _ => (code.least(reach, Word::ZERO), code.magnitude(reach)),
            };
            (start, bytes) = (code.sum(start, down), code.sum(bytes, length));
        }
        Self { start, bytes }
    }

    fn meets(self, code: &mut Code, other: Self) -> Test {
        let (end, both) =
            (code.sum(self.start, self.bytes.plus(-1)), code.sum(other.bytes, self.bytes.plus(-1)));
        let distance = code.difference(end, other.start);
        Below.of(code.value_of(distance), code.value_of(both))
    }
}

fn sources(kernel: &Kernel, written: usize) -> impl Iterator<Item = usize> {
    let is_memory = |it: &usize| kernel.operands[*it].element != Element::Position;
    (0..kernel.operands.len()).filter(move |it| *it != written).filter(is_memory)
}

/// Goes to `otherwise` if taking the elements in order might go wrong, or if that is hard to tell.
pub fn leave_if_hazardous(
    code: &mut Code,
    kernel: &Kernel,
    nest: &Nest,
    written: usize,
    otherwise: Label,
) {
    let strides =
        nest.axes().flat_map(|axis| &axis.strides).filter(|stride| stride.value.is_some());
    let signs =
        strides.fold(Word::ZERO, |signs, stride| code.operate(WordOperation::Or, signs, *stride));
    code.jump_if(Less.of(signs, 0), otherwise, &[]);
    let (line, size) = (&nest.inner[0], kernel.operands[written].element.size());
    let (own, mut limit) = (Span::of(code, kernel, nest, written, true), None);
    let mut hazard = |code: &mut Code, source: usize| {
        let is_forward = nest.axes().count() == 1
            && [written, source].map(|it| line.strides[it]) == [size.into(); 2];
        if !is_forward || kernel.operands[source].element.size() != size {
            let span = Span::of(code, kernel, nest, source, true);
            return own.meets(code, span);
        }
        // Only a source that starts below the destination is overwritten before it is read.
        let [last, below] = *limit
            .get_or_insert_with(|| [own.bytes, own.start].map(|it| code.value_of(it.plus(-1))));
        Below.of(code.difference(below.into(), nest.addresses[source]), last)
    };
    // A test at a time keeps few words alive, but many branches would be slow to compile.
    let sources = Vec::from_iter(sources(kernel, written));
    for some in sources.chunks(if sources.len() > 8 { sources.len() } else { 1 }) {
        let tests = Vec::from_iter(some.iter().map(|source| hazard(code, *source)));
        code.jump_if_any(&tests, otherwise, &[]);
    }
}

/// Turns the axes of a nest that has elements so that its overlaps do no harm, or goes to `tangled`.
pub fn untangle(code: &mut Code, kernel: &Kernel, nest: &mut Nest, written: usize, tangled: Label) {
    let own = Span::of(code, kernel, nest, written, false);
    let meetings = Vec::from_iter(sources(kernel, written).map(|source| {
        let span = Span::of(code, kernel, nest, source, false);
        own.meets(code, span)
    }));
    if kernel.outer > 0 {
        return code.jump_if_any(&meetings, tangled, &[]);
    }
    nest.alter(code, &meetings, |code, nest| {
        // Bit 0 asks for rising addresses, and bit 1 for falling ones.
        let (mut needs, size) = (Word::ZERO, kernel.operands[written].element.size());
        for (source, meets) in sources(kernel, written).zip(&meetings) {
            let (to, from) = (nest.addresses[written], nest.addresses[source]);
            let need = code.pick(Below.of(to, from), 1, 2);
            let mut need = code.pick(Equal.of(to, from), 0, need);
            for axis in &nest.inner {
                need = code.pick(Equal.of(axis.strides[source], axis.strides[written]), need, 3);
            }
            let is_alike = kernel.operands[source].element.size() == size;
            let need = code.pick(*meets, if is_alike { need } else { 3.into() }, 0);
            needs = code.operate(WordOperation::Or, needs, need);
        }
        // The order of the loops is that of the addresses only if each axis steps over the others.
        let (mut spanned, mut ordered) = (Word::from(size), needs);
        for axis in &nest.inner {
            let step = code.magnitude(axis.strides[written]);
            let if_long = code.pick(Less.of(step, spanned), 3, ordered);
            ordered = code.pick(Less.of(axis.extent, 2), ordered, if_long);
            let reach = code.product(axis.extent.plus(-1), step);
            spanned = code.sum(spanned, reach);
        }
        let needs = code.pick(Equal.of(needs, 0), 0, ordered);
        code.jump_if(Equal.of(needs, 3), tangled, &[]);
        let sign = code.pick(Equal.of(needs, 2), -1, 0);
        for axis in &mut nest.inner {
            let direction = code.operate(WordOperation::Xor, axis.strides[written], sign);
            let (is_wrong, mut turned, mut ends) =
                (Less.of(direction, 0), axis.clone(), nest.addresses.clone());
            turned.turn(code, &mut ends);
            let words = axis.strides.iter_mut().chain(&mut nest.addresses);
            for (word, other) in words.zip(turned.strides.into_iter().chain(ends)) {
                *word = code.pick(is_wrong, other, *word);
            }
        }
        nest.tile = nest.tile.map(|_| i64::MAX.into());
    });
}

/// Adds the operands of [`through_temporary`](crate::kernel::rewrite::through_temporary) to a nest,
/// and gives their block. If there is no memory, the kernel returns the bytes that it wanted.
pub fn add_temporaries(code: &mut Code, fill: &Kernel, nest: &mut Nest) -> Word {
    let is_kept = |axis: usize| fill.outer == 0 || axis >= fill.inner;
    let extents = Vec::from_iter(nest.axes().map(|axis| axis.extent));
    let elements =
        Vec::from_iter(fill.operands[nest.addresses.len()..].iter().map(|it| it.element));
    let mut bytes = Word::from(elements.iter().map(|element| element.size()).sum::<i64>());
    for (_, extent) in extents.iter().enumerate().filter(|(axis, _)| is_kept(*axis)) {
        bytes = code.operate(WordOperation::SaturatingMultiply, bytes, *extent);
    }
    let (bytes, refused, granted) = (code.value_of(bytes), code.new_label(), code.new_label());
    let block = code.allocate(bytes);
    code.jump_if(Equal.of(block, 0), refused, &[]);
    code.jump(granted, &[]);
    code.aside(refused, |code| code.finish(&[bytes]));
    code.resume_at(granted);

    let mut address = Word::from(block);
    for element in elements {
        let mut span = Word::from(element.size());
        let strides = Vec::from_iter(extents.iter().enumerate().map(|(axis, extent)| {
            let next = if is_kept(axis) { code.product(span, *extent) } else { return Word::ZERO };
            std::mem::replace(&mut span, next)
        }));
        nest.add_operand(address, strides);
        address = code.sum(address, span);
    }
    block.into()
}
