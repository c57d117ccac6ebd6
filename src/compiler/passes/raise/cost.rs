//! Whether vectors gain. They do little for elements that must be fetched one by one.

use cranelift_codegen::ir::{Opcode, Value, condcodes::IntCC};

use super::nest::Nest;
use super::translate::{Location, Work};
use super::{Attempt, Obstacle};
use crate::compiler::passes::scalar::Body;
use crate::compiler::passes::scalar::polynomial::{Factor, Polynomial};
use crate::kernel::ir::{Lane, NodeId, Operation, Term};

/// In simple operations: what it costs to start a kernel, to join a reduction's lanes, and to move
/// one element between a vector and an address of its own.
const START: i64 = 64;
const JOIN: i64 = 64;
const LANE: i64 = 3;
/// A transposition of fewer elements takes less time than a kernel needs to set up its tiles.
const TILED: i64 = 1 << 8;
/// Fewer passes than this leave most of a vector empty.
const LEAST_PASSES: i64 = 4;

pub struct Layout {
    /// The levels, in the order of the kernel's axes.
    pub axes: Vec<usize>,
    /// For each location that is part of a complex number, the real part's and the imaginary part's.
    pub pairs: Vec<Option<[usize; 2]>>,
    /// That strides are as the work now has them.
    pub tests: Vec<Value>,
    /// That there are passes enough.
    pub is_long: Value,
}

impl Work {
    pub fn roots(&self) -> Vec<NodeId> {
        let stores = self.locations.iter().filter_map(|it| it.store);
        let terms = self.accumulators.iter().map(|it| (it.term, it.mask));
        let positions = self.accumulators.iter().filter_map(|it| Some(it.position.as_ref()?.0));
        let masks = self.locations.iter().filter_map(|it| it.read_mask);
        let both = stores.chain(terms).flat_map(|(node, mask)| mask.into_iter().chain([node]));
        both.chain(positions).chain(masks).collect()
    }
}

impl Location {
    pub fn size(&self) -> i64 {
        self.lane.bytes.into()
    }

    fn stride(&self, level: usize) -> Option<i64> {
        self.affine.strides[level].constant()
    }

    fn uses(&self) -> i64 {
        i64::from(self.last_read.is_some()) + i64::from(self.store.is_some())
    }
}

fn weight(lane: Lane, term: &Term) -> i64 {
    match term {
        Term::Apply(Operation::Divide | Operation::Sqrt, _) if lane.is_real() => 12,
        Term::Apply(..) => 1,
        Term::Call { .. } => 60,
        _ => 0,
    }
}

/// It may take strides that are not known to be those of adjacent elements, and test that.
pub fn choose(body: &mut Body, nest: &Nest, work: &mut Work) -> Attempt<Layout> {
    let levels = nest.counts.len();
    let written = work.locations.iter().find(|it| it.store.is_some());
    let leader = written.or(work.locations.first());
    if written.is_none() && work.accumulators.is_empty() {
        return Err(Obstacle::Idle);
    }
    let is_adjacent =
        |it: &Location, level| it.stride(level).is_some_and(|by| by.abs() == it.size());
    let first =
        leader.and_then(|it| (0..levels).find(|level| is_adjacent(it, *level))).unwrap_or(0);
    let axes = Vec::from_iter([first].into_iter().chain((0..levels).filter(|it| *it != first)));

    let nodes = work.graph.needed(work.roots());
    let nodes = nodes.iter().map(|it| &work.graph[*it]);
    let gathers = nodes.clone().filter(|it| matches!(it.term, Term::Gather(_))).count() as i64;
    let joins = work.accumulators.len() as i64;
    let arithmetic = nodes.map(|it| weight(it.lane, &it.term)).sum::<i64>() + 3 * joins;

    let (pairs, mut open) = (pairs(&work.locations, first), Vec::new());
    // A scalar load computes a gathered element's address for nothing, and a vector does not.
    let (mut adjacent, mut apart, mut turned) = (0, 4 * gathers, 0);
    for (number, it) in work.locations.iter().enumerate() {
        match it.stride(first) {
            _ if pairs[number].is_some() => adjacent += it.uses(),
            Some(0) => {}
            // A kernel takes the axes in tiles, which suits the cache.
            _ if (0..levels).any(|level| is_adjacent(it, level)) => {
                turned += if is_adjacent(it, first) { 0 } else { it.uses() };
                adjacent += it.uses();
            }
            None if may_be_adjacent(body, &it.affine.strides[first]) => open.push(number),
            _ => apart += it.uses(),
        }
    }
    let doubtful: i64 = open.iter().map(|it| work.locations[*it].uses()).sum();
    if arithmetic + adjacent + doubtful <= LANE * apart {
        return Err(Obstacle::Strides);
    }
    let (maker, mut tests) = (&mut nest.maker(body), Vec::new());
    if arithmetic + adjacent <= 2 * LANE * (apart + doubtful) {
        for it in open {
            let it = &mut work.locations[it];
            let size = it.size();
            let stride =
                std::mem::replace(&mut it.affine.strides[first], size.into()).compute(maker);
            tests.push(maker.compare_with(IntCC::Equal, stride, size));
        }
    }

    let each = arithmetic + adjacent + doubtful + 2;
    let needs_tiles = first == 0 && arithmetic + adjacent + doubtful <= LANE * (apart + turned);
    let least =
        if needs_tiles { TILED } else { ((START + JOIN * joins.min(1)) / each).max(LEAST_PASSES) };
    let passes = nest.counts[1..]
        .iter()
        .fold(nest.counts[0], |all, it| maker.binary(Opcode::Imul, all, *it));
    let is_long = maker.compare_with(IntCC::SignedGreaterThanOrEqual, passes, least);
    if maker.body.constant(is_long) == Some(0) {
        return Err(Obstacle::Short);
    }
    Ok(Layout { axes, pairs, tests, is_long })
}

/// A descriptor's stride may be, or a step that the program computes. A multiple of an extent is not.
fn may_be_adjacent(body: &Body, stride: &Polynomial) -> bool {
    !stride.factors().any(|factor| match factor {
        Factor::Value(value) => body.operands_of(value, Opcode::Smax).is_some(),
        Factor::Passes(_) => true,
    })
}

fn pairs(locations: &[Location], level: usize) -> Vec<Option<[usize; 2]>> {
    let mut pairs = vec![None; locations.len()];
    for (first, real) in locations.iter().enumerate() {
        let is_partner = |it: &Location| {
            (it.lane, &it.affine.strides) == (real.lane, &real.affine.strides)
                && it.affine.start.plus(&real.affine.start, -1).constant() == Some(real.size())
                && it.store.map(|it| it.1) == real.store.map(|it| it.1)
                && it.read_mask.or(real.read_mask).is_none()
        };
        if real.lane.is_real()
            && real.stride(level) == Some(2 * real.size())
            && pairs[first].is_none()
            && let Some(second) =
                locations.iter().position(is_partner).filter(|it| pairs[*it].is_none())
        {
            (pairs[first], pairs[second]) = (Some([first, second]), Some([first, second]));
        }
    }
    pairs
}
