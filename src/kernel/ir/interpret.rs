//! What a kernel means: one element at a time, in order. Generated code is tested against this.
//! It knows no machine addresses, and so no gather, scatter or call.

use super::arithmetic::{as_real, as_signed, convert, from_real, wrap};
use super::{
    Class, Combine, Element, Graph, Kernel, Lane, NodeId, Operation, Operation::*, Order,
    Reduction, Term,
};

/// What a kernel is given.
#[derive(Clone, Debug, Default)]
pub struct Bindings {
    pub scalars: Vec<u128>,
    pub extents: Vec<i64>,
    /// For each operand: where its first element is in the memory, and its strides.
    pub operands: Vec<(i64, Vec<i64>)>,
}

type Values = [u128];

/// Gives the outcome, if the kernel returns it. The memory is little-endian.
pub fn interpret(kernel: &Kernel, bindings: &Bindings, memory: &mut [u8]) -> Vec<u128> {
    let (before, (inner, outer)) = (memory.to_vec(), bindings.extents.split_at(kernel.inner));
    let address = |operand: usize, at: &[i64]| {
        let (base, strides) = &bindings.operands[operand];
        base + strides.iter().zip(at).map(|(stride, index)| stride * index).sum::<i64>()
    };
    let place = |operand: usize, part: usize, at: &[i64]| {
        let size = usize::from(kernel.operands[operand].element.lane().bytes);
        let start = address(operand, at) as usize + part * size;
        start..start + size
    };
    let load = |operand, part, at: &[i64]| {
        before[place(operand, part, at)]
            .iter()
            .rev()
            .fold(0, |bits, byte| bits << 8 | u128::from(*byte))
    };
    let evaluate = |values: &mut Values, nodes: &[NodeId], at: &[i64]| {
        for id in nodes {
            values[id.index()] = match kernel.graph[*id].term {
                Term::Argument(number) => bindings.scalars[number],
                Term::Load { operand, .. }
                    if kernel.operands[operand].element == Element::Position =>
                {
                    (address(operand, at) as u64).into()
                }
                Term::Load { operand, part } => load(operand, part, at),
                Term::LoadIf { operand, mask } if values[mask.index()] != 0 => load(operand, 0, at),
                Term::LoadIf { .. } => 0,
                _ => computed(&kernel.graph, *id, values),
            };
        }
    };
    let mut store = |operand: usize, parts: &[NodeId], values: &Values, at: &[i64]| {
        for (part, node) in parts.iter().enumerate() {
            let bytes = &mut memory[place(operand, part, at)];
            bytes.copy_from_slice(&values[node.index()].to_le_bytes()[..bytes.len()]);
        }
    };

    let mut values = vec![0; kernel.graph.nodes().len()];
    for position in positions(outer) {
        let first = [vec![0; inner.len()], position.clone()].concat();
        for stage in &kernel.stages {
            let (nodes, mut order) = (kernel.graph.needed(stage.roots()), positions(inner));
            if kernel.is_backward {
                order.reverse();
            }
            let mut states = Vec::from_iter(stage.reductions.iter().map(|it| start(kernel, it)));
            for at in order.into_iter().map(|at| [at, position.clone()].concat()) {
                evaluate(&mut values, &nodes, &at);
                let selects =
                    |mask: Option<NodeId>| mask.is_none_or(|mask| values[mask.index()] != 0);
                for (reduction, state) in
                    stage.reductions.iter().zip(&mut states).filter(|it| selects(it.0.mask))
                {
                    step(kernel, reduction, state, &values);
                }
                for it in stage.stores.iter().filter(|it| selects(it.mask)) {
                    store(it.operand, &it.parts, &values, &at);
                }
            }
            for (reduction, state) in stage.reductions.iter().zip(states) {
                reduction
                    .totals
                    .iter()
                    .zip(state)
                    .for_each(|(total, [bits, _])| values[total.index()] = bits);
            }
            let Some(outcome) = &stage.outcome else { continue };
            evaluate(&mut values, &kernel.graph.needed(outcome.roots()), &first);
            match kernel.destination {
                _ if outcome.trusted.is_some_and(|trusted| values[trusted.index()] == 0) => {
                    continue;
                }
                Some(destination) => store(destination, &outcome.values, &values, &first),
                None => return outcome.values.iter().map(|node| values[node.index()]).collect(),
            }
            break;
        }
    }
    Vec::new()
}

/// The first index varies fastest.
fn positions(extents: &[i64]) -> Vec<Vec<i64>> {
    extents.iter().fold(vec![Vec::new()], |earlier, extent| {
        (0..*extent)
            .flat_map(|index| earlier.iter().map(move |at| [at, &[index][..]].concat()))
            .collect()
    })
}

/// For each term: its total, and what compensation has kept.
fn start(kernel: &Kernel, reduction: &Reduction) -> Vec<[u128; 2]> {
    let identity = |(part, term): (usize, &NodeId)| {
        [reduction.combine.identity(part, kernel.graph[*term].lane), 0]
    };
    reduction.terms.iter().enumerate().map(identity).collect()
}

fn step(kernel: &Kernel, reduction: &Reduction, state: &mut [[u128; 2]], values: &Values) {
    let terms = Vec::from_iter(reduction.terms.iter().map(|term| values[term.index()]));
    let lane = kernel.graph[reduction.terms[0]].lane;
    let on = |operation, a, b| apply(operation, lane, lane, [a, b, 0]);
    let next = match reduction.combine {
        Combine::Each(_) if reduction.order == Order::Compensated => {
            return state.iter_mut().zip(terms).for_each(|([sum, excess], term)| {
                let term = on(Subtract, term, *excess);
                let next = on(Add, *sum, term);
                (*sum, *excess) = (next, on(Subtract, on(Subtract, next, *sum), term));
            });
        }
        Combine::Each(operation) => {
            state.iter().zip(terms).map(|(total, term)| on(operation, total[0], term)).collect()
        }
        Combine::ComplexProduct => {
            let product = |x: usize, y: usize| on(Multiply, state[x][0], terms[y]);
            vec![on(Subtract, product(0, 0), product(1, 1)), on(Add, product(0, 1), product(1, 0))]
        }
        Combine::Best(Max) if on(Less, state[0][0], terms[0]) != 0 => terms,
        Combine::Best(Min) if on(Less, terms[0], state[0][0]) != 0 => terms,
        Combine::First if state[0][0] == 0 => terms,
        _ => return,
    };
    state.iter_mut().zip(next).for_each(|(total, next)| total[0] = next);
}

fn computed(graph: &Graph, id: NodeId, values: &Values) -> u128 {
    match &graph[id].term {
        Term::Constant(bits) => *bits,
        Term::Apply(operation, operands) => {
            let bits = [0, 1, 2]
                .map(|place| operands.get(place).map_or(0, |operand| values[operand.index()]));
            apply(*operation, graph[operands[0]].lane, graph[id].lane, bits)
        }
        _ => values[id.index()],
    }
}

fn apply(operation: Operation, from: Lane, to: Lane, bits: [u128; 3]) -> u128 {
    let [a, b, c] = bits;
    let order = match from.class {
        Class::Real => as_real(from, a).partial_cmp(&as_real(from, b)),
        Class::Signed => as_signed(from, a).partial_cmp(&as_signed(from, b)),
        _ => a.partial_cmp(&b),
    };
    let is = |test: fn(std::cmp::Ordering) -> bool| order.is_some_and(test);
    match operation {
        Select if a != 0 => b,
        Select => c,
        Convert => convert(a, from, to),
        Reinterpret => a,
        Shift(count @ 0..) => wrap(to, a << count),
        Shift(count) => a >> -count,
        ShiftLeft => wrap(to, a << (b % 128)),
        ShiftRight => a >> (b % 128),
        Divide if from.class == Class::Unsigned => a.checked_div(b).unwrap_or(0),
        Equal => is(|it| it.is_eq()).into(),
        Less => is(|it| it.is_lt()).into(),
        LessOrEqual => is(|it| it.is_le()).into(),
        Max if is(|it| it.is_lt()) => b,
        Min if is(|it| it.is_gt()) => b,
        Max | Min => a,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Not if from.is_mask() => a ^ 1,
        Not => wrap(to, !a),
        _ if from.is_real() => {
            from_real(to, on_reals(operation, from, bits.map(|it| as_real(from, it))))
        }
        _ => wrap(to, on_integers(operation, as_signed(from, a), as_signed(from, b)) as u128),
    }
}

/// A double has more than twice the digits of a single, so but for `Fused` its rounding is harmless.
fn on_reals(operation: Operation, lane: Lane, [a, b, c]: [f64; 3]) -> f64 {
    match operation {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Divide => a / b,
        Negate => -a,
        Abs => a.abs(),
        Floor => a.floor(),
        Ceiling => a.ceil(),
        Truncate => a.trunc(),
        Fused { negates_product, negates_addend } => {
            let (a, c) =
                (if negates_product { -a } else { a }, if negates_addend { -c } else { c });
            if lane.bytes == 4 {
                (a as f32).mul_add(b as f32, c as f32).into()
            } else {
                a.mul_add(b, c)
            }
        }
        _ => a.sqrt(),
    }
}

fn on_integers(operation: Operation, a: i128, b: i128) -> i128 {
    match operation {
        Add => a.wrapping_add(b),
        Subtract => a.wrapping_sub(b),
        Multiply => a.wrapping_mul(b),
        Divide if b == 0 => 0,
        Divide => a.wrapping_div(b),
        Negate => a.wrapping_neg(),
        _ => a.wrapping_abs(),
    }
}
