//! Whether a kernel gives what the loops would.
//!
//! A kernel of one axis takes the passes in order, a vector at a time. For each vector it makes all
//! the loads, and then the stores. A kernel of several axes takes them in any order.

use cranelift_codegen::ir::{Opcode::*, Value, condcodes::IntCC};

use super::nest::Nest;
use super::translate::{Location, Work};
use super::{Attempt, Obstacle};
use crate::compiler::analysis::any_overlap;
use crate::compiler::passes::scalar::{Body, Maker};

/// More would take longer than a short loop.
const MOST_TESTS: usize = 32;
/// A larger graph has work enough for each load and store.
const MOST_REPEATED: usize = 24;
/// The bytes in the widest vector.
const VECTOR: i64 = 64;

pub struct Safety {
    /// All must hold.
    pub tests: Vec<Value>,
    /// Whether no pass then touches what another writes, so that threads may share them.
    pub is_parallel: bool,
    /// Whether each pass of the outer of two loops updates the same elements, as in a matrix product.
    /// Those passes then stay in order, and one kernel makes several.
    pub is_repeated: bool,
}

struct Tester<'t, 'm> {
    maker: Maker<'m, 'm>,
    nest: &'t Nest<'t>,
    safety: Safety,
}

pub fn test(body: &mut Body, nest: &Nest, work: &Work) -> Attempt<Safety> {
    let stays =
        |it: &Location| matches!(&it.affine.strides[..], [_, outer] if outer.constant() == Some(0));
    let mut stores = work.locations.iter().filter(|it| it.store.is_some()).peekable();
    let is_repeated = stores.peek().is_some()
        && work.accumulators.is_empty()
        && work.graph.nodes().len() <= MOST_REPEATED
        && stores.all(|it| stays(it) && it.store.is_some_and(|it| it.1.is_none()));
    let safety = Safety { tests: Vec::new(), is_parallel: true, is_repeated };
    let levels = if is_repeated { 1 } else { nest.counts.len() };
    let mut tester = Tester { maker: nest.maker(body), nest, safety };
    for (number, store) in work.locations.iter().enumerate().filter(|it| it.1.store.is_some()) {
        if store.affine.strides[..levels]
            .iter()
            .any(|it| it.constant().is_some_and(|it| it.abs() < store.size()))
        {
            return Err(Obstacle::Dependence);
        }
        if nest.is_independent {
            continue;
        }
        if any_overlap(&work.gathered, &store.places) {
            return Err(Obstacle::Dependence);
        }
        tester.require_distinct_elements(store, levels);
        for (position, other) in work.locations.iter().enumerate() {
            let is_done = position == number || position < number && other.store.is_some();
            if !is_done && any_overlap(&other.places, &store.places) {
                tester.pair(store, other)?;
            }
        }
        if tester.safety.tests.len() > MOST_TESTS {
            return Err(Obstacle::Overlaps);
        }
    }
    Ok(tester.safety)
}

impl Tester<'_, '_> {
    fn require(&mut self, test: Value) -> Attempt<()> {
        match self.maker.body.constant(test) {
            Some(0) => return Err(Obstacle::Dependence),
            None if !self.safety.tests.contains(&test) => self.safety.tests.push(test),
            _ => {}
        }
        Ok(())
    }

    /// Each level must step over all of those within it, from the innermost or from the outermost.
    fn require_distinct_elements(&mut self, store: &Location, count: usize) {
        let maker = &mut self.maker;
        let levels = Vec::from_iter(
            store.affine.strides[..count].iter().zip(&self.nest.counts).map(|(stride, count)| {
                let stride = stride.compute(maker);
                let opposite = maker.with_number(Imul, stride, -1);
                (maker.binary(Smax, stride, opposite), *count)
            }),
        );
        let [outwards, inwards] =
            [levels.clone(), levels.into_iter().rev().collect()].map(|levels| {
                let (mut span, mut tests) =
                    (maker.integer(cranelift_codegen::ir::types::I64, store.size()), Vec::new());
                for (stride, count) in levels {
                    tests.push(maker.compare(IntCC::SignedGreaterThanOrEqual, stride, span));
                    let steps = maker.with_number(Iadd, count, -1);
                    let reach = maker.binary(Imul, stride, steps);
                    span = maker.binary(Iadd, span, reach);
                }
                maker.conjunction(tests)
            });
        let test = if count == 1 { outwards } else { maker.binary(Bor, outwards, inwards) };
        if maker.body.constant(test) != Some(1) {
            self.safety.tests.push(test);
        }
    }

    fn pair(&mut self, store: &Location, other: &Location) -> Attempt<()> {
        let distance = store.affine.start.plus(&other.affine.start, -1);
        let stride = store.affine.strides[0]
            .constant()
            .filter(|_| store.affine.strides == other.affine.strides);
        // Components of an array of records lie between each other.
        if let Some((stride, distance)) = stride.zip(distance.constant())
            && store.affine.strides.iter().all(|it| it.is_multiple_of(stride))
            && (other.size()..=stride.abs() - store.size())
                .contains(&distance.rem_euclid(stride.abs()))
        {
            return Ok(());
        }
        if self.nest.counts.len() > 1 {
            // The innermost loop alone is likelier to pass its test.
            return Err(Obstacle::Dependence);
        }
        let Some(stride) = stride.filter(|it| it.abs() >= other.size()) else {
            let [own, theirs] = [store, other].map(|it| self.bounds(it));
            let [before, after] = [(own.1, theirs.0), (theirs.1, own.0)]
                .map(|(end, start)| self.maker.compare(IntCC::UnsignedLessThanOrEqual, end, start));
            let apart = self.maker.binary(Bor, before, after);
            return self.require(apart);
        };
        self.safety.is_parallel = false;

        // How far the store is ahead, in the direction of the loop. What is behind it was stored in an
        // earlier pass, and that is harmless only if a whole vector, or the whole loop, lies between.
        let maker = &mut self.maker;
        let ahead = match distance.constant() {
            Some(_) => distance.compute(maker),
            None => {
                let [own, theirs] = [store, other].map(|it| start(maker, self.nest, it));
                maker.binary(Isub, own, theirs)
            }
        };
        let ahead = maker.with_number(Imul, ahead, stride.signum());
        let lanes = VECTOR / store.size().max(other.size());
        let passes = match distance.constant() {
            Some(_) => maker.integer(maker.body.type_of(ahead), lanes),
            None => maker.with_number(Smin, self.nest.counts[0], lanes),
        };
        let reach = maker.with_number(Imul, passes, stride.abs());
        let far_ahead = maker.compare(IntCC::SignedGreaterThanOrEqual, ahead, reach);
        let is_read_first =
            other.last_read < store.writes.map(|it| it.0) && store.size() == other.size();
        let behind = match other.store {
            Some(_) => maker.with_number(Imul, reach, -1),
            None => maker
                .integer(maker.body.type_of(ahead), if is_read_first { 0 } else { -stride.abs() }),
        };
        let behind = maker.compare(IntCC::SignedLessThanOrEqual, ahead, behind);
        let test = maker.binary(Bor, far_ahead, behind);
        self.require(test)
    }

    /// The lowest address that it has in any pass, and the one after the highest.
    fn bounds(&mut self, location: &Location) -> (Value, Value) {
        let maker = &mut self.maker;
        let (first, stride) =
            (start(maker, self.nest, location), location.affine.strides[0].compute(maker));
        let steps = maker.with_number(Iadd, self.nest.counts[0], -1);
        let reach = maker.binary(Imul, stride, steps);
        let last = maker.binary(Iadd, first, reach);
        let (low, high) = match maker.body.constant(stride) {
            Some(0..) => (first, last),
            Some(_) => (last, first),
            None => (maker.binary(Smin, first, last), maker.binary(Smax, first, last)),
        };
        (low, maker.with_number(Iadd, high, location.size()))
    }
}

/// Its address in the first pass.
pub fn start(maker: &mut Maker, nest: &Nest, location: &Location) -> Value {
    let base = nest.evolution.first_address(maker, &location.access, &location.affine);
    maker.with_number(Iadd, base, location.access.offset)
}
