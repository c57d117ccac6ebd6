//! What Cranelift cannot do with integers of 16 bytes.

use cranelift_codegen::ir::{InstBuilder, condcodes::IntCC, types};
use smallvec::smallvec;

use super::bits::Bits;
use crate::array::lanes::by_formula;
use crate::clif::control::{branch, counted_loop};
use crate::clif::{Emitter, Flag};
use crate::error::Result;
use crate::kernel::ir::{
    Class, Element, Graph, Lane, NodeId, Operation::*, Parts, arithmetic::limits,
};
use crate::kernel::maths::formula::Number;
use crate::kernel::{launch::Job, pattern};

const WIDE: Lane = Lane::signed(16);

/// Any conversion of a number.
pub(in crate::array) fn convert(graph: &mut Graph, node: NodeId, to: Lane) -> NodeId {
    match graph[node].lane {
        WIDE if to.is_real() => by_formula(graph, &[node], |x| to_real(x[0], to)),
        from if from.is_real() && to == WIDE => {
            by_formula(graph, &[node], |x| from_real(x[0].convert(Lane::F64)))
        }
        _ => graph.convert(node, to),
    }
}

/// The leading 63 bits round as all would, if the last of them says whether any other was set.
fn to_real(x: Number, to: Lane) -> Number {
    let size = Bits::of(x.abs());
    let excess = (65.0 - size.leading_zeros()).binary(Max, 0.0);
    let leading = size.right(excess);
    let leading = leading.unless(!Bits::of(leading).left(excess).equal(size.value), leading | 1.0);
    let scale = (excess.convert(Lane::I64) + 1023.0).unary(Shift(52)).reinterpret();
    let real = leading.convert(Lane::I64).convert(to) * scale.convert(to);
    real.unless(x.less(0.0), -real)
}

fn from_real(x: Number) -> Number {
    let [fraction, exponent] = x.abs().fraction_and_exponent();
    let digits = Bits::of((fraction * 2_f64.powi(53)).convert(Lane::I64).convert(WIDE));
    let shift = (exponent - 53.0).convert(Lane::I64).convert(WIDE);
    let size = (digits.left(shift) | digits.right(-shift)).unless(!x.abs().greater(0.5), 0.0);
    let [least, most] = limits(WIDE).map(|end| size.pattern(end));
    let is_beyond = x.abs().greater(2_f64.powi(127).next_down());
    size.unless(is_beyond, most).unless(x.less(0.0), (-size).unless(is_beyond, least))
}

pub(in crate::array) fn quotient(
    f: &mut Emitter,
    job: &mut Job,
    a: NodeId,
    b: NodeId,
) -> Result<Parts> {
    let lane = job.graph[a].lane;
    if lane.class == Class::Unsigned {
        return unsigned_quotient(f, job, lane, [a, b]);
    }
    let sizes = [a, b].map(|it| job.graph.unary(Abs, it));
    let size = unsigned_quotient(f, job, lane, sizes)?[0];
    Ok(smallvec![
        by_formula(&mut job.graph, &[size, a, b], |x| x[0].unless((x[1] ^ x[2]).less(0.0), -x[0]))
    ])
}

/// A bit at a time, unless both fit in a word. A divisor of zero gives any value.
fn unsigned_quotient(
    f: &mut Emitter,
    job: &mut Job,
    lane: Lane,
    operands: [NodeId; 2],
) -> Result<Parts> {
    job.call_helper(f, "divide", Element::Single(lane), (&operands, None), |f, given| {
        let [(a_low, a_high), (b_low, b_high)] = [given[0], given[1]].map(|it| f.ins().isplit(it));
        let high = f.ins().bor(a_high, b_high);
        let in_a_word = |f: &mut Emitter| {
            let one = pattern(f, types::I64, 1);
            let divisor = f.ins().umax(b_low, one);
            let quotient = f.ins().udiv(a_low, divisor);
            Ok(vec![f.ins().uextend(types::I128, quotient)])
        };
        let by_bits = |f: &mut Emitter| {
            let zero = pattern(f, types::I128, 0);
            // The dividend's bits move into the remainder, and the quotient's take their place.
            let last = counted_loop(f, 128.into(), &[given[0], zero], |f, _, state| {
                let (bit, doubled) =
                    (f.ins().ushr_imm_u(state[0], 127), f.ins().iadd(state[1], state[1]));
                let rest = f.ins().bor(doubled, bit);
                let fits = f.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, rest, given[1]);
                let (fits, shifted) =
                    (f.ins().uextend(types::I128, fits), f.ins().iadd(state[0], state[0]));
                let taken = f.ins().imul(fits, given[1]);
                Ok(vec![f.ins().bor(shifted, fits), f.ins().isub(rest, taken)])
            })?;
            Ok(vec![last[0]])
        };
        branch(f, Flag::Value(high), &[types::I128], by_bits, in_a_word)
    })
}
