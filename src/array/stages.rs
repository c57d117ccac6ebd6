//! Each reduction as a kernel's stages.
//!
//! The first stage is quick, and ignores the corner cases of reals. Its result shows when one may
//! have occurred, and then a later stage goes over the elements again, in order.

use smallvec::smallvec;

use super::fold::Fold;
use crate::kernel::ir::{Class, Combine, Graph, Lane, NodeId, Operation, Operation::*};
use crate::kernel::ir::{Order, Outcome, Parts, Reduction, Stage};

/// What is reduced.
pub(super) struct Terms<'g> {
    pub graph: &'g mut Graph,
    pub value: Parts,
    pub mask: Option<NodeId>,
    /// Whether even a stage in any order takes the elements one by one.
    pub is_in_order: bool,
}

pub(super) fn reduction(
    graph: &mut Graph,
    combine: Combine,
    order: Order,
    terms: &[NodeId],
    mask: Option<NodeId>,
) -> Reduction {
    let totals = terms.iter().map(|term| graph.new_total(graph[*term].lane)).collect();
    Reduction { combine, order, terms: terms.into(), mask, totals }
}

pub(super) fn first(
    graph: &mut Graph,
    terms: &[NodeId],
    mask: Option<NodeId>,
    order: Order,
) -> Reduction {
    reduction(graph, Combine::First, order, terms, mask)
}

impl Reduction {
    fn giving(self, values: &[NodeId], trusted: Option<NodeId>) -> Stage {
        Stage {
            reductions: vec![self],
            outcome: Some(Outcome { values: values.into(), trusted }),
            ..Stage::default()
        }
    }

    pub(super) fn giving_totals(self) -> Stage {
        let totals = self.totals.clone();
        self.giving(&totals, None)
    }
}

/// `TINY` and `HUGE`.
fn range(lane: Lane) -> [f64; 2] {
    if lane.bytes == 4 {
        [f32::MIN_POSITIVE.into(), f32::MAX.into()]
    } else {
        [f64::MIN_POSITIVE, f64::MAX]
    }
}

impl Terms<'_> {
    /// A logical result is 0 or 1, and a count or a position is an `INTEGER(8)`. For a count, `extra`
    /// is the number of elements, and for a position, the element's own.
    pub fn fold(&mut self, fold: Fold, extra: NodeId) -> Vec<Stage> {
        let lane = self.graph[self.value[0]].lane;
        let operation = match fold {
            Fold::Sum if lane.is_real() => return self.sum(),
            Fold::Product if lane.is_real() => return self.product(),
            Fold::Maxval if lane.is_real() => return self.extremum(Max),
            Fold::Minval if lane.is_real() => return self.extremum(Min),
            Fold::Norm2 => return self.norm(),
            Fold::Count => return self.count(extra),
            Fold::Maxloc => return self.locate(Max, extra),
            Fold::Minloc => return self.locate(Min, extra),
            Fold::Findloc => return self.find(extra),
            Fold::All | Fold::Any => return vec![self.any(fold == Fold::All)],
            Fold::Parity => {
                self.value[0] = self.graph.convert(self.value[0], Lane::signed(lane.bytes));
                Xor
            }
            Fold::Sum => Add,
            Fold::Product => Multiply,
            Fold::Maxval => Max,
            Fold::Minval => Min,
            Fold::Iall => And,
            Fold::Iany => Or,
            Fold::Iparity => Xor,
        };
        vec![self.all(Combine::Each(operation), Order::Any).giving_totals()]
    }

    fn all(&mut self, combine: Combine, order: Order) -> Reduction {
        reduction(self.graph, combine, order, &self.value, self.mask)
    }

    /// Whether a real is at least this, and finite.
    fn is_between(&mut self, least: f64, number: NodeId) -> NodeId {
        let lane = self.graph[number].lane;
        let [least, most] = [least, range(lane)[1]].map(|end| self.graph.number(lane, end));
        let [above, below] =
            [(least, number), (number, most)].map(|(a, b)| self.graph.binary(LessOrEqual, a, b));
        self.graph.binary(And, above, below)
    }

    pub fn is_finite(&mut self, parts: &[NodeId]) -> NodeId {
        let lane = self.graph[parts[0]].lane;
        let most = self.graph.number(lane, range(lane)[1]);
        let finite = parts.iter().fold(None, |others, part| {
            let size = self.graph.unary(Abs, *part);
            let is_finite = self.graph.binary(LessOrEqual, size, most);
            Some(self.graph.within(others, is_finite))
        });
        finite.unwrap_or(most)
    }

    /// Terms that cancel in order may each overflow an accumulator of their own.
    fn sum(&mut self) -> Vec<Stage> {
        let quick = self.all(Combine::Each(Add), Order::Any);
        if self.is_in_order {
            return vec![quick.giving_totals()];
        }
        let (totals, trusted) = (quick.totals.clone(), self.is_finite(&quick.totals));
        vec![quick.giving(&totals, Some(trusted)), self.careful_sum()]
    }

    /// Compensation turns an infinity into NaN, so a plain sum runs beside it.
    fn careful_sum(&mut self) -> Stage {
        let [exact, plain] = [Order::Compensated, Order::Sequential]
            .map(|order| self.all(Combine::Each(Add), order));
        let values = exact.totals.iter().zip(&plain.totals).map(|(exact, plain)| {
            let is_finite = self.is_finite(&[*exact]);
            self.graph.select(is_finite, *exact, *plain)
        });
        let outcome = Some(Outcome { values: values.collect(), trusted: None });
        Stage { reductions: vec![exact, plain], outcome, ..Stage::default() }
    }

    /// One accumulator may overflow while another underflows, where in order neither would.
    fn product(&mut self) -> Vec<Stage> {
        let combine =
            if self.value.len() == 2 { Combine::ComplexProduct } else { Combine::Each(Multiply) };
        let (quick, careful) =
            (self.all(combine, Order::Any), self.all(combine, Order::Sequential).giving_totals());
        if self.is_in_order {
            return vec![careful];
        }
        let totals = quick.totals.clone();
        let sizes = Parts::from_iter(totals.iter().map(|part| self.graph.unary(Abs, *part)));
        let size = if let [a, b] = sizes[..] { self.graph.binary(Add, a, b) } else { sizes[0] };
        let trusted = self.is_between(range(self.graph[size].lane)[0], size);
        vec![quick.giving(&totals, Some(trusted)), careful]
    }

    /// Squares that underflowed count for nothing in a sum this far above them. A power of two
    /// scales exactly, and brings the square of any element that matters into range.
    fn norm(&mut self) -> Vec<Stage> {
        let (x, lane) = (self.value[0], self.graph[self.value[0]].lane);
        self.value[0] = self.graph.binary(Multiply, x, x);
        let quick = self.all(Combine::Each(Add), Order::Any);
        let (total, margin) = (quick.totals[0], if lane.bytes == 4 { 40 } else { 64 });
        let (trusted, root) = (
            self.is_between(range(lane)[0] * 2_f64.powi(margin), total),
            self.graph.unary(Sqrt, total),
        );

        let graph = &mut *self.graph;
        let exponent = if lane.bytes == 4 { 0 } else { 600 };
        let [up, down] =
            [exponent, -exponent].map(|exponent| graph.number(Lane::F64, 2_f64.powi(exponent)));
        let one = graph.number(lane, 1.0);
        let is_small = graph.binary(Less, total, one);
        let (scale, wide) = (graph.select(is_small, up, down), graph.convert(x, Lane::F64));
        let scaled = graph.binary(Multiply, wide, scale);
        self.value[0] = graph.binary(Multiply, scaled, scaled);
        let mut careful = self.careful_sum();
        for value in careful.outcome.iter_mut().flat_map(|outcome| &mut outcome.values) {
            let root = self.graph.unary(Sqrt, *value);
            let root = self.graph.binary(Divide, root, scale);
            *value = self.graph.convert(root, lane);
        }
        vec![quick.giving(&[root], Some(trusted)), careful]
    }

    /// The quick loop starts from an infinity and skips NaN, so that infinity may stand for no
    /// element, or for NaN alone. Of two zeros the first counts.
    fn extremum(&mut self, operation: Operation) -> Vec<Stage> {
        let (x, quick) = (self.value[0], self.all(Combine::Each(operation), Order::Any));
        let (total, lane) = (quick.totals[0], self.graph[x].lane);
        let size = self.graph.unary(Abs, total);
        let least = if lane.bytes == 4 { f32::from_bits(1).into() } else { f64::from_bits(1) };
        let trusted = self.is_between(least, size);
        let one = self.graph.constant(Lane::signed(lane.bytes), 1);
        let [equal, any] = self.ties(&[one, x], total);
        let [(found, tie), (has_any, element)] =
            [&equal, &any].map(|it| (it.totals[0], it.totals[1]));
        let [found, has_any] = [found, has_any].map(|flag| self.graph.convert(flag, lane.mask()));
        let empty =
            self.graph.number(lane, range(lane)[1] * if operation == Max { -1.0 } else { 1.0 });
        let last = self.graph.select(has_any, element, empty);
        vec![
            quick.giving(&[total], Some(trusted)),
            equal.giving(&[tie], Some(found)),
            any.giving(&[last], None),
        ]
    }

    /// Searches for the first element that equals a total, and for the first of all.
    fn ties(&mut self, terms: &[NodeId], total: NodeId) -> [Reduction; 2] {
        let is_equal = self.graph.binary(Equal, self.value[0], total);
        [Some(self.graph.within(self.mask, is_equal)), self.mask]
            .map(|mask| first(self.graph, terms, mask, Order::Sequential))
    }

    /// The quick loop finds nothing if no element is beyond its identity.
    fn locate(&mut self, operation: Operation, position: NodeId) -> Vec<Stage> {
        let x = self.value[0];
        let quick =
            reduction(self.graph, Combine::Best(operation), Order::Any, &[x, position], self.mask);
        let [equal, any] = self.ties(&[position], quick.totals[0]);
        let mut reductions = vec![quick, equal, any];
        reductions.truncate(if self.graph[x].lane.is_real() { 3 } else { 2 });
        let last = reductions.len() - 1;
        let stage = |(place, reduction): (usize, Reduction)| {
            let found = reduction.totals[reduction.totals.len() - 1];
            reduction.giving(
                &[found],
                (place < last).then(|| self.graph.convert(found, Lane::I64.mask())),
            )
        };
        reductions.into_iter().enumerate().map(stage).collect()
    }

    fn find(&mut self, position: NodeId) -> Vec<Stage> {
        let mask = self.graph.within(self.mask, self.value[0]);
        vec![first(self.graph, &[position], Some(mask), Order::Sequential).giving_totals()]
    }

    /// `ALL` is whether no element is false.
    fn any(&mut self, is_all: bool) -> Stage {
        let sought = if is_all { self.graph.unary(Not, self.value[0]) } else { self.value[0] };
        let mask = self.graph.within(self.mask, sought);
        let one = self.graph.constant(Lane::signed(self.graph[mask].lane.bytes), 1);
        let search = first(self.graph, &[one], Some(mask), Order::Any);
        let found = search.totals[0];
        search.giving(&[if is_all { self.graph.binary(Xor, found, one) } else { found }], None)
    }

    /// A vector has twice as many narrow counters.
    fn count(&mut self, size: NodeId) -> Vec<Stage> {
        let mask = self.graph.within(self.mask, self.value[0]);
        let stage = |graph: &mut Graph, lane, trusted| {
            let terms: Parts = smallvec![graph.constant(lane, 1)];
            let count = reduction(graph, Combine::Each(Add), Order::Any, &terms, Some(mask));
            let total = graph.convert(count.totals[0], Lane::I64);
            count.giving(&[total], trusted)
        };
        let narrow = (self.graph[mask].lane.bytes < 8 && !self.is_in_order).then(|| {
            let limit = self.graph.constant(Lane::I64, 1 << 32);
            let trusted = self.graph.binary(Less, size, limit);
            stage(self.graph, Lane { class: Class::Unsigned, bytes: 4 }, Some(trusted))
        });
        narrow.into_iter().chain([stage(self.graph, Lane::I64, None)]).collect()
    }
}
