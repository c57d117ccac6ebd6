//! The arithmetic of a stage's reductions.
//!
//! Their *state* is a list with a value for each term, and then one more for each term of a
//! compensated sum: what the last addition rounded away.

use super::code::Code;
use super::machine::{Shape, Value, Values};
use super::site::Site;
use crate::kernel::ir::{
    Combine, Kernel, Lane, NodeId, Operation, Operation::*, Order, Reduction, Term,
};
use crate::kernel::schedule::Vectors;

/// No accumulator of a real sum takes more terms than this. With the few additions that join
/// accumulators, the relative error of a `REAL(4)` sum of one sign stays under 160 roundings, or 1e-5.
pub const CHAIN: i64 = 128;

#[derive(Clone, Copy)]
pub struct Tally<'k> {
    pub kernel: &'k Kernel,
    pub reductions: &'k [Reduction],
}

impl<'k> Tally<'k> {
    /// Each term's reduction, its place there, and its type.
    fn terms(self) -> impl Iterator<Item = (&'k Reduction, usize, Lane)> {
        self.reductions.iter().flat_map(move |reduction| {
            let terms = reduction.terms.iter().enumerate();
            terms.map(move |(part, term)| (reduction, part, self.kernel.graph[*term].lane))
        })
    }

    /// The places and types of the terms that are real sums in this order.
    pub fn sums(self, order: Order) -> impl Iterator<Item = (usize, Lane)> {
        self.terms().enumerate().filter_map(move |(place, (reduction, _, lane))| {
            let is_sum = reduction.combine == Combine::Each(Add) && lane.is_real();
            (is_sum && reduction.order == order).then_some((place, lane))
        })
    }

    /// Whether terms must be added in blocks, whose sums are then added with compensation.
    pub fn needs_blocks(self) -> bool {
        self.sums(Order::Any).next().is_some()
    }

    /// The state for no elements.
    pub fn identity(self, code: &mut Code, count: usize) -> Values {
        let terms = self.terms().map(|(it, part, lane)| (lane, it.combine.identity(part, lane)));
        let all = terms.chain(self.sums(Order::Compensated).map(|(_, lane)| (lane, 0)));
        all.map(|(lane, bits)| code.uniform(Shape::new(lane, count), bits)).collect()
    }

    /// The state after the elements at a site.
    pub fn take(self, code: &mut Code, site: &mut Site, state: &[Value]) -> Values {
        let (mut next, mut place) = (Values::from(state), 0);
        let mut excess = self.terms().count();
        for reduction in self.reductions {
            let places = place..place + reduction.terms.len();
            let mut changed: smallvec::SmallVec<[usize; 4]> = places.clone().collect();
            place = places.end;
            let mut mask = reduction.mask;
            if let Some(sum) = self.fused_sum(code, site, reduction, state[places.start]) {
                next[places.start] = sum;
            } else if reduction.order == Order::Compensated {
                for (place, term) in places.zip(site.evaluate_all(code, &reduction.terms)) {
                    [next[place], next[excess]] = kahan(code, state[place], state[excess], term);
                    changed.push(excess);
                    excess += 1;
                }
            } else {
                let mut terms = site.evaluate_all(code, &reduction.terms);
                if let Some(mask) = mask.take_if(|_| masks_terms(code, site, reduction)) {
                    self.leave_out(code, site, reduction.combine, mask, &mut terms);
                }
                let combined = self.combine(code, reduction, &state[places.clone()], &terms, true);
                next[places].copy_from_slice(&combined);
            }
            let mask = mask.map(|mask| site.evaluate(code, mask));
            for (mask, place) in
                mask.iter().chain(&site.tail).flat_map(|it| changed.iter().map(move |at| (it, at)))
            {
                next[*place] = code.blend(*mask, next[*place], state[*place]);
            }
        }
        next
    }

    /// Puts the identity in the lanes where the mask is false.
    fn leave_out(
        self,
        code: &mut Code,
        site: &mut Site,
        combine: Combine,
        mask: NodeId,
        terms: &mut [Value],
    ) {
        let opposite = self.kernel.graph.negated(mask);
        let mask = site.evaluate(code, opposite.unwrap_or(mask));
        for (part, term) in terms.iter_mut().enumerate() {
            let identity = code.uniform(term.shape, combine.identity(part, term.shape.lane));
            let [yes, no] = if opposite.is_some() { [identity, *term] } else { [*term, identity] };
            *term = code.blend(mask, yes, no);
        }
    }

    /// A sum of products, if the kernel fuses those.
    fn fused_sum(
        self,
        code: &mut Code,
        site: &mut Site,
        reduction: &Reduction,
        sum: Value,
    ) -> Option<Value> {
        let is_sum = reduction.combine == Combine::Each(Add) && reduction.order == Order::Any;
        let (true, [term]) = (is_sum && self.kernel.fuses, &reduction.terms[..]) else {
            return None;
        };
        let Term::Apply(Multiply, factors) = &self.kernel.graph[*term].term else { return None };
        sum.shape.lane.is_real().then(|| {
            let factors = site.evaluate_all(code, factors);
            let fused = Fused { negates_product: false, negates_addend: false };
            code.apply(fused, sum.shape.lane, &[factors[0], factors[1], sum])
        })
    }

    /// The state of two sets of elements together. For a search, those of `a` come first.
    pub fn merged(self, code: &mut Code, a: &[Value], b: &[Value]) -> Values {
        let (mut merged, mut place) = (Values::new(), 0);
        for reduction in self.reductions {
            let places = place..place + reduction.terms.len();
            place = places.end;
            merged.extend(self.combine(code, reduction, &a[places.clone()], &b[places], false));
        }
        merged
    }

    /// In pairs, so that the chain of dependent operations is short.
    pub fn merged_all(self, code: &mut Code, states: &[Values]) -> Values {
        let [first, second] = match states.split_at(states.len() / 2) {
            ([], only) => return only[0].clone(),
            (first, second) => [first, second].map(|half| self.merged_all(code, half)),
        };
        self.merged(code, &first, &second)
    }

    /// One state from those of all lanes.
    pub fn across_lanes(self, code: &mut Code, mut state: Values) -> Values {
        while state.first().is_some_and(|value| value.shape.count > 1) {
            let halves = Vec::from_iter(state.iter().map(|value| code.halves(*value)));
            let [low, high] =
                [0, 1].map(|half| Values::from_iter(halves.iter().map(|it| it[half])));
            state = self.merged(code, &low, &high);
        }
        state
    }

    /// What [`absorb`](Self::absorb) starts from: a state, and an excess for each real sum.
    pub fn running(self, code: &mut Code, mut state: Values) -> Values {
        for (place, _) in self.sums(Order::Any) {
            state.push(code.uniform(state[place].shape, 0));
        }
        state
    }

    /// Merges a block's state into a running one, and compensates the real sums.
    pub fn absorb(self, code: &mut Code, running: &[Value], block: &[Value]) -> Values {
        let mut next = self.merged(code, running, block);
        for ((place, _), excess) in self.sums(Order::Any).zip(&running[block.len()..]) {
            let [sum, excess] = kahan(code, running[place], *excess, block[place]);
            next[place] = sum;
            next.push(excess);
        }
        next
    }

    fn combine(
        self,
        code: &mut Code,
        reduction: &Reduction,
        a: &[Value],
        b: &[Value],
        is_later: bool,
    ) -> Values {
        let blend = |code: &mut Code, mask| {
            a.iter().zip(b).map(|(a, b)| code.blend(mask, *b, *a)).collect()
        };
        match reduction.combine {
            Combine::Each(operation) => {
                a.iter().zip(b).map(|(a, b)| code.binary(operation, *a, *b)).collect()
            }
            Combine::ComplexProduct => {
                let [ac, bd, ad, bc] = [(0, 0), (1, 1), (0, 1), (1, 0)]
                    .map(|(x, y)| code.binary(Multiply, a[x], b[y]));
                [code.binary(Subtract, ac, bd), code.binary(Add, ad, bc)][..].into()
            }
            Combine::First => {
                let zero = code.uniform(a[0].shape, 0);
                let is_open = code.binary(Equal, a[0], zero);
                blend(code, is_open)
            }
            Combine::Best(operation) => {
                let ordered = |code: &mut Code, is_rising: bool, place: usize| match is_rising {
                    true => code.binary(Less, a[place], b[place]),
                    false => code.binary(Less, b[place], a[place]),
                };
                let better = ordered(code, operation == Operation::Max, 0);
                let mut wins = code.converted(better, Lane::I64.mask());
                if !is_later {
                    let (tie, is_earlier) =
                        (code.binary(Equal, a[0], b[0]), ordered(code, self.kernel.is_backward, 1));
                    let tie = code.converted(tie, Lane::I64.mask());
                    let wins_tie = code.binary(And, tie, is_earlier);
                    wins = code.binary(Or, wins, wins_tie);
                }
                [code.binary(operation, a[0], b[0]), code.blend(wins, b[1], a[1])][..].into()
            }
        }
    }
}

/// Whether to mask the terms and not the state, which keeps the mask off the chain from round to
/// round. AVX-512 masks the step itself, at no cost.
fn masks_terms(code: &Code, site: &Site, reduction: &Reduction) -> bool {
    let is_plain = matches!(reduction.combine, Combine::Each(_)) && reduction.order == Order::Any;
    is_plain && site.count() > 1 && code.vectors != Vectors::Avx512
}

/// The next sum, and what the addition rounded away.
fn kahan(code: &mut Code, sum: Value, excess: Value, term: Value) -> [Value; 2] {
    let term = code.binary(Subtract, term, excess);
    let next = code.binary(Add, sum, term);
    let added = code.binary(Subtract, next, sum);
    [next, code.binary(Subtract, added, term)]
}
