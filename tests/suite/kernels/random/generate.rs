//! Random kernels whose results do not depend on the order of their elements.

use fastrand::Rng;
use fortlift::internals::{
    Class, Combine, Element, Kernel, Lane, NodeId, Operand, Operation, Operation::*,
};
use fortlift::internals::{
    Order, Outcome, Parts, Reduction, Stage, Store, Stride, Term, arithmetic,
};

struct Generator<'r> {
    rng: &'r mut Rng,
    kernel: Kernel,
    /// The types that this kernel keeps to, so that some have many lanes.
    lanes: Vec<Lane>,
    numbers: Vec<NodeId>,
    masks: Vec<NodeId>,
    /// Whether its strides are left to run time.
    is_open: bool,
}

fn any_lane(rng: &mut Rng) -> Lane {
    let bytes = 1 << rng.u8(..4);
    match rng.u8(..40) {
        0 => Lane::signed(16),
        1..6 => Lane { class: Class::Unsigned, bytes },
        6..20 => Lane::signed(bytes),
        _ => Lane { class: Class::Real, bytes: 4 << rng.u8(..2) },
    }
}

/// `fuses` says whether the machine has FMA.
pub fn kernel(rng: &mut Rng, fuses: bool) -> Kernel {
    let (inner, outer) = [(1, 0), (1, 0), (1, 0), (2, 0), (3, 0), (1, 1), (1, 2)][rng.usize(..7)];
    let is_assignment = outer == 0 && rng.u8(..5) < 3;
    let may_overlap = (is_assignment || outer > 0) && rng.bool();
    let lanes = (0..rng.usize(1..4)).map(|_| any_lane(rng)).collect();
    let (kernel, is_open) = (Kernel { inner, outer, may_overlap, ..Kernel::default() }, rng.bool());
    let mut it = Generator { rng, kernel, lanes, numbers: Vec::new(), masks: Vec::new(), is_open };
    // Now and then there are more values than registers.
    let is_large = it.rng.u8(..8) == 0;
    for _ in 0..it.rng.usize(1..if is_large { 24 } else { 4 }) {
        it.leaf();
    }
    for _ in 0..it.rng.usize(..if is_large { 250 } else { 12 }) {
        it.operation(fuses);
    }
    let stage = if is_assignment { it.assignment(is_large) } else { it.reduction(is_large) };
    it.kernel.stages.push(stage);
    it.kernel
}

impl Generator<'_> {
    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.rng.usize(..all.len())]
    }

    fn lane(&mut self) -> Lane {
        self.lanes[self.rng.usize(..self.lanes.len())]
    }

    fn element(&mut self) -> Element {
        let lane = self.lane();
        if lane.is_real() && self.rng.u8(..5) == 0 {
            Element::Pair(lane)
        } else {
            Element::Single(lane)
        }
    }

    fn operand(&mut self, element: Element, is_written: bool) -> usize {
        let Kernel { inner, outer, .. } = self.kernel;
        let first = if is_written && outer > 0 { inner } else { 0 };
        let strides = (0..inner + outer).map(|axis| match self.rng.u8(..12) {
            _ if axis < first => Stride::Zero,
            0 if !is_written => Stride::Zero,
            _ if self.is_open || axis > first => Stride::Any,
            1 => Stride::Reversed,
            _ => Stride::Unit,
        });
        let strides = strides.collect();
        self.kernel.operands.push(Operand { element, strides });
        self.kernel.operands.len() - 1
    }

    fn leaf(&mut self) {
        let element = self.element();
        let (lane, operand) = (element.lane(), self.operand(element, false));
        let mut terms =
            Vec::from_iter((0..element.parts()).map(|part| Term::Load { operand, part }));
        if self.rng.bool() {
            terms.push(Term::Argument(self.kernel.scalars.len()));
            self.kernel.scalars.push(lane);
        }
        self.numbers.extend(terms.into_iter().map(|term| self.kernel.graph.node(lane, term)));
    }

    /// Late nodes are the likeliest, so that most are used.
    fn number(&mut self) -> NodeId {
        let count = self.numbers.len();
        self.numbers[self.rng.usize(..count).max(self.rng.usize(..count))]
    }

    fn number_as(&mut self, to: Lane) -> NodeId {
        let number = self.number();
        let from = self.kernel.graph[number].lane;
        let is_plain = |lane: Lane| lane.class != Class::Unsigned && lane.bytes < 16;
        let is_direct = from.is_real() == to.is_real() || is_plain(from) && is_plain(to);
        let number = if is_direct { number } else { self.kernel.graph.convert(number, Lane::I32) };
        self.kernel.graph.convert(number, to)
    }

    fn mask(&mut self) -> NodeId {
        if self.masks.is_empty() || self.rng.bool() {
            let (a, how) = (self.number(), self.pick(&[Equal, Less, Less, LessOrEqual]));
            let b = self.number_as(self.kernel.graph[a].lane);
            self.masks.push(self.kernel.graph.binary(how, a, b));
        }
        let [a, b] = [(); 2].map(|()| self.masks[self.rng.usize(..self.masks.len())]);
        match self.rng.u8(..4) {
            0 => self.kernel.graph.unary(Not, a),
            1 => {
                let how = self.pick(&[And, Or, Xor]);
                self.kernel.graph.binary(how, a, b)
            }
            _ => a,
        }
    }

    fn operation(&mut self, fuses: bool) {
        let lane = self.lane();
        let [a, b, c] = [(); 3].map(|()| self.number_as(lane));
        let fused = Fused { negates_product: self.rng.bool(), negates_addend: self.rng.bool() };
        let mut all = vec![Add, Subtract, Multiply, Negate, Max, Min, Select];
        all.extend(match lane.class {
            Class::Real => [Divide, Abs, Sqrt, if fuses { fused } else { Add }],
            Class::Signed if lane.bytes < 16 => [Divide, Abs, Xor, Not],
            _ if lane.bytes < 16 => [And, Or, Divide, Not],
            _ => [And, Or, Xor, Not],
        });
        let bits = 8 * i16::from(lane.bytes);
        if lane.is_real() {
            all.extend([self.pick(&[Floor, Ceiling, Truncate]), Reinterpret]);
        } else if lane.bytes >= 4 {
            all.extend([Shift(self.rng.i16(1 - bits..bits) as i8), ShiftLeft, ShiftRight]);
        }
        let (operation, mask) = (self.pick(&all), self.mask());
        let graph = &mut self.kernel.graph;
        self.numbers.push(match operation {
            Negate | Abs | Sqrt | Not | Floor | Ceiling | Truncate | Shift(_) => {
                graph.unary(operation, a)
            }
            ShiftLeft | ShiftRight => {
                let most = graph.constant(lane, bits as u128 - 1);
                let count = graph.binary(And, b, most);
                graph.binary(operation, a, count)
            }
            Reinterpret => {
                let whole = graph.convert(a, Lane::signed(lane.bytes));
                let positive = graph.unary(Shift(-2), whole);
                graph.reinterpret(positive, lane)
            }
            Select => graph.select(mask, a, b),
            Fused { .. } => graph.node(lane, Term::Apply(operation, [a, b, c].into())),
            Divide if !lane.is_real() => {
                let one = graph.constant(lane, 1);
                let odd = graph.binary(Or, b, one);
                graph.binary(Divide, a, odd)
            }
            _ => graph.binary(operation, a, b),
        });
    }

    /// Machines differ in which NaN they give.
    fn without_nan(&mut self, number: NodeId) -> NodeId {
        let graph = &mut self.kernel.graph;
        let (is_number, mark) =
            (graph.binary(Equal, number, number), graph.constant(graph[number].lane, 77));
        if graph[number].lane.is_real() { graph.select(is_number, number, mark) } else { number }
    }

    fn result(&mut self, lane: Lane, is_large: bool) -> NodeId {
        let many = Vec::from_iter((0..if is_large { 12 } else { 1 }).map(|_| self.number_as(lane)));
        let sum = many.into_iter().reduce(|a, b| self.kernel.graph.binary(Add, a, b));
        self.without_nan(sum.unwrap())
    }

    fn assignment(&mut self, is_large: bool) -> Stage {
        let count = if self.kernel.may_overlap { 1 } else { self.rng.usize(1..3) };
        let stores = (0..count).map(|_| {
            let element =
                if self.rng.bool() { self.kernel.operands[0].element } else { self.element() };
            let parts =
                (0..element.parts()).map(|_| self.result(element.lane(), is_large)).collect();
            Store {
                operand: self.operand(element, true),
                parts,
                mask: (self.rng.u8(..3) == 0).then(|| self.mask()),
            }
        });
        Stage { stores: stores.collect(), ..Stage::default() }
    }

    fn position(&mut self) -> NodeId {
        let Kernel { inner, outer, .. } = self.kernel;
        let stride = |axis| {
            [Stride::Unit, Stride::Any, Stride::Zero]
                [usize::from(axis > 0) + usize::from(axis >= inner)]
        };
        self.kernel.operands.push(Operand {
            element: Element::Position,
            strides: (0..inner + outer).map(stride).collect(),
        });
        self.kernel
            .graph
            .node(Lane::I64, Term::Load { operand: self.kernel.operands.len() - 1, part: 0 })
    }

    fn reduction(&mut self, is_large: bool) -> Stage {
        let kind = self.rng.u8(..4);
        self.kernel.is_backward = kind < 2 && self.rng.bool();
        let count = if kind == 0 { 1 } else { self.rng.usize(1..3) };
        let reductions = Vec::from_iter((0..count).map(|_| {
            let lane = self.lane();
            let term = self.result(lane, is_large);
            let (combine, order, terms) = match kind {
                0 => (Combine::First, Order::Sequential, vec![self.position(), term]),
                1 => {
                    (Combine::Best(self.pick(&[Max, Min])), Order::Any, vec![term, self.position()])
                }
                _ => self.each(lane, term),
            };
            let totals = terms
                .iter()
                .map(|it| self.kernel.graph.new_total(self.kernel.graph[*it].lane))
                .collect();
            let mask = (kind == 0 || self.rng.bool()).then(|| self.mask());
            Reduction { combine, order, terms: terms.into(), mask, totals }
        }));
        // Adding 0 hides which of two zeros was the extremum.
        let mut values =
            Parts::from_iter(reductions.iter().flat_map(|it| &it.totals).map(|total| {
                let zero = self.kernel.graph.constant(self.kernel.graph[*total].lane, 0);
                let sum = self.kernel.graph.binary(Add, *total, zero);
                self.without_nan(sum)
            }));
        if self.kernel.outer > 0 {
            values = [self.pick(&values)][..].into();
            self.kernel.destination =
                Some(self.operand(Element::Single(self.kernel.graph[values[0]].lane), true));
        }
        Stage { reductions, outcome: Some(Outcome { values, trusted: None }), ..Stage::default() }
    }

    fn each(&mut self, lane: Lane, term: NodeId) -> (Combine, Order, Vec<NodeId>) {
        let all: &[Operation] = if lane.is_real() {
            &[Add, Add, Max, Min]
        } else {
            &[Add, Multiply, Max, Min, And, Or, Xor]
        };
        let (operation, orders) =
            (self.pick(all), [Order::Any, Order::Any, Order::Sequential, Order::Compensated]);
        let is_sum = lane.is_real() && operation == Add;
        let order = if is_sum { self.pick(&orders) } else { Order::Any };
        // Small whole numbers have the same sum in any order.
        let small = self
            .kernel
            .graph
            .convert(term, if is_sum && order == Order::Any { Lane::I8 } else { lane });
        (Combine::Each(operation), order, vec![self.kernel.graph.convert(small, lane)])
    }
}

/// Small numbers, the ends of the range, and any bits at all.
pub fn number(rng: &mut Rng, lane: Lane) -> u128 {
    let reals = [0.0, -0.0, f64::NAN, 0.5, -2.5, 127.9, 2147483648.0, -2147483904.0, 9.3e18, 1e-40];
    match rng.u8(..8) {
        0 => arithmetic::limits(lane)[rng.usize(..2)],
        1 | 2 if lane.is_real() => arithmetic::from_real(lane, reals[rng.usize(..reals.len())]),
        1..4 => arithmetic::wrap(lane, rng.u128(..)),
        _ => arithmetic::convert(rng.i8(-9..10) as u8 as u128, Lane::I8, lane),
    }
}
