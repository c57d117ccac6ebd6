//! A kernel's axes at run time, and the order in which they are best taken.

use super::code::{Code, Words};
use super::machine::{Relation::*, Shape, Test, Value, Values, Word};
use super::walk::{Axis, ahead};
use crate::kernel::ir::{Element, Geometry, Kernel, Operand, Stride};

#[derive(Clone, Debug)]
pub struct Nest {
    pub addresses: Words,
    pub inner: Vec<Axis>,
    pub outer: Vec<Axis>,
    /// How many elements of the first inner axis are taken before the second moves on.
    pub tile: Option<Word>,
}

impl Nest {
    /// `words` are those of the kernel's geometry.
    pub fn new(kernel: &Kernel, words: impl IntoIterator<Item = Word>) -> Self {
        let axis = |axis: usize| {
            let strides = kernel.operands.iter().map(|it| it.strides[axis].constant(it.element));
            Axis { extent: Word::ZERO, strides: strides.map(|it| it.unwrap_or(0).into()).collect() }
        };
        let mut inner = Vec::from_iter((0..kernel.inner + kernel.outer).map(axis));
        let mut addresses = Words::new();
        for (geometry, word) in kernel.geometry().zip(words) {
            match geometry {
                Geometry::Extent(axis) => inner[axis].extent = word,
                Geometry::Base(_) => addresses.push(word),
                Geometry::Stride { operand, axis } => inner[axis].strides[operand] = word,
            }
        }
        Self { addresses, outer: inner.split_off(kernel.inner), inner, tile: None }
    }

    pub fn axes(&self) -> impl Iterator<Item = &Axis> {
        self.inner.iter().chain(&self.outer)
    }

    /// The same inner axes, from other addresses.
    pub fn at(&self, addresses: &[Word]) -> Self {
        Self {
            addresses: addresses.into(),
            inner: self.inner.clone(),
            outer: Vec::new(),
            tile: self.tile,
        }
    }

    /// The outer axes. Where a line is read again along one of the first two, the shorter goes first,
    /// so that fewer lines have to stay in the cache.
    pub fn outer_for_reuse(&self, code: &mut Code, kernel: &Kernel) -> Vec<Axis> {
        let mut axes = self.outer.clone();
        let is_read_again = |it: &Operand| {
            it.strides[0] != Stride::Zero && it.strides[kernel.inner..][..2].contains(&Stride::Zero)
        };
        if let [first, second, ..] = &mut axes[..]
            && kernel.operands.iter().any(|it| it.element != Element::Position && is_read_again(it))
        {
            let is_shorter = Below
                .of(code.value_of(second.extent.plus(-2)), code.value_of(first.extent.plus(-2)));
            exchange_if(code, is_shorter, first, second);
        }
        axes
    }

    /// Adds an operand that has these strides.
    pub fn add_operand(&mut self, address: Word, strides: impl IntoIterator<Item = Word>) {
        self.addresses.push(address);
        let axes = self.inner.iter_mut().chain(&mut self.outer);
        axes.zip(strides).for_each(|(axis, stride)| axis.strides.push(stride));
    }

    fn words(&mut self) -> impl Iterator<Item = &mut Word> {
        let axes = self.inner.iter_mut().chain(&mut self.outer);
        axes.flat_map(Axis::words).chain(&mut self.addresses).chain(&mut self.tile)
    }

    /// Changes the nest if any test holds, which is not expected.
    pub fn alter(
        &mut self,
        code: &mut Code,
        tests: &[Test],
        change: impl FnOnce(&mut Code, &mut Self),
    ) {
        let mut words = Vec::from_iter(self.words().map(|word| *word));
        code.alter(tests, &mut words, |code, words| {
            let mut changed = self.clone();
            change(code, &mut changed);
            words.iter_mut().zip(changed.words()).for_each(|(word, changed)| *word = *changed);
        });
        self.words().zip(words).for_each(|(word, changed)| *word = changed);
    }

    /// If there is nothing to do, no axis is walked, however long it is.
    pub fn collapse_if_empty(&mut self, code: &mut Code, kernel: &Kernel) {
        // A destination has elements even where nothing is reduced.
        let skipped = if kernel.destination.is_some() { kernel.inner } else { 0 };
        let tests = Vec::from_iter(self.axes().skip(skipped).map(|axis| Less.of(axis.extent, 1)));
        if self.axes().count() > 1 {
            self.alter(code, &tests, |_, nest| {
                nest.inner.iter_mut().chain(&mut nest.outer).for_each(|it| it.extent = Word::ZERO);
            });
        }
    }

    /// Puts the axis with the least stride of the leading operand first, among the inner axes or the
    /// outer ones, and merges into it those that continue it.
    pub fn arrange(
        &mut self,
        code: &mut Code,
        kernel: &Kernel,
        axes: fn(&mut Self) -> &mut [Axis],
        leader: usize,
    ) {
        if let [first, _, ..] = axes(self) {
            let size = kernel.operands[leader].element.size();
            let is_apart = NotEqual.of(first.strides[leader], size);
            if first.strides[leader].constant().is_none_or(|stride| stride.abs() != size) {
                self.alter(code, &[is_apart], |code, nest| sort(code, axes(nest), leader));
            }
            merge(code, axes(self));
        }
    }
}

impl Axis {
    fn words(&mut self) -> impl Iterator<Item = &mut Word> {
        std::iter::once(&mut self.extent).chain(&mut self.strides)
    }

    /// Turns it round, so that the walk starts at its other end.
    pub fn turn(&mut self, code: &mut Code, addresses: &mut Words) {
        *addresses = ahead(code, addresses, &self.strides, self.extent.plus(-1));
        self.strides.iter_mut().for_each(|stride| *stride = code.difference(Word::ZERO, *stride));
    }

    /// The same, but the operands that are not used stand still.
    pub fn only(&self, uses: &[bool]) -> Self {
        let strides = self.strides.iter().zip(uses);
        let strides = strides.map(|(stride, is_used)| if *is_used { *stride } else { Word::ZERO });
        Self { extent: self.extent, strides: strides.collect() }
    }
}

/// The operand whose layout matters most among those that are used: one that moves on every axis.
pub fn leader(kernel: &Kernel, uses: impl Fn(usize) -> bool) -> usize {
    let rank = |number: &usize| {
        let operand = &kernel.operands[*number];
        let is_memory = uses(*number) && operand.element != Element::Position;
        let still = operand.strides.iter().filter(|stride| **stride == Stride::Zero).count();
        (!is_memory, still, kernel.written() != Some(*number))
    };
    (0..kernel.operands.len()).min_by_key(rank).unwrap_or(0)
}

/// How far apart an axis puts the leader's elements. One that does not move it comes last.
pub fn spacing(code: &mut Code, axis: &Axis, leader: usize) -> Word {
    let step = code.magnitude(axis.strides[leader]);
    code.pick(Less.of(axis.extent, 2), 0, step).plus(-1)
}

fn sort(code: &mut Code, axes: &mut [Axis], leader: usize) {
    let rank = axes.len();
    // Exchanges grow with the square of the rank, so a high one is only ever turned end to end.
    let pairs: Vec<_> = match rank {
        ..=4 => (0..rank).flat_map(|a| (a + 1..rank).map(move |b| (a, b))).collect(),
        _ => (0..rank / 2).map(|a| (a, rank - 1 - a)).collect(),
    };
    let mut ends = None;
    for (a, b) in pairs {
        let (before, after) = axes.split_at_mut(b);
        let is_closer = ends.filter(|_| rank > 4).unwrap_or_else(|| {
            let [first, second] = [&before[a], &after[0]].map(|axis| spacing(code, axis, leader));
            Below.of(code.value_of(second), code.value_of(first))
        });
        ends = Some(is_closer);
        exchange_if(code, is_closer, &mut before[a], &mut after[0]);
    }
}

fn exchange_if(code: &mut Code, test: Test, a: &mut Axis, b: &mut Axis) {
    for (x, y) in a.words().zip(b.words()) {
        (*x, *y) = (code.pick(test, *y, *x), code.pick(test, *x, *y));
    }
}

/// Tests that hold unless `axis` continues `extent` steps of these strides.
pub fn breaks(code: &mut Code, axis: &Axis, strides: &[Word], extent: Word) -> Vec<Test> {
    let mut spans: Vec<(Word, Word)> = Vec::new();
    let differs = axis.strides.iter().zip(strides).map(|(next, stride)| {
        let known = spans.iter().take(4).find(|(known, _)| known == stride).map(|it| it.1);
        let span = known.unwrap_or_else(|| code.product(*stride, extent));
        spans.push((*stride, span));
        NotEqual.of(*next, span)
    });
    differs.collect()
}

/// Merges into the first axis those that continue it, which then have an extent of 1. The order of
/// the elements stays.
pub fn merge(code: &mut Code, axes: &mut [Axis]) {
    if axes.len() < 2 {
        return;
    }
    let (done, merged) = code.label(&vec![Shape::WORD; axes.len()]);
    let mut extents: Values = axes.iter().map(|axis| code.value_of(axis.extent)).collect();
    for (place, axis) in axes.iter().enumerate().skip(1) {
        let tests = breaks(code, axis, &axes[0].strides, extents[0].into());
        code.jump_if_any(&tests, done, &extents);
        let whole = code.product(extents[0].into(), axis.extent);
        (extents[0], extents[place]) = (code.value_of(whole), code.word(1));
    }
    code.arrive_at(done, &extents);
    axes.iter_mut().zip(merged).for_each(|(axis, extent): (_, Value)| axis.extent = extent.into());
}
