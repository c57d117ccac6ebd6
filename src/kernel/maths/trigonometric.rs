//! `SIN`, `COS` and `ATAN2`.

use std::f64::consts::FRAC_2_PI;

use super::coefficients::{ATAN, COS, HALF_PI, QUARTER_PI, SIN};
use super::formula::{Number, Operand};
use crate::kernel::ir::Operation::{LessOrEqual, Shift};

/// Whether an angle is too large for the digits of π that [`sine`] has.
pub fn is_beyond(x: Number) -> Number {
    x.abs().greater(x.by_kind([32_768.0, 1e8]))
}

/// `|x| = n*π/2 + r`. The two last bits of `n` choose between `sin(r)` and `cos(r)`, and the sign.
pub fn sine(x: Number, is_cosine: bool) -> Number {
    let (size, half_pi, top) = (x.abs(), x.by_kind(HALF_PI), 8 * x.lane().bytes as i8 - 1);
    let [n, quadrant] = size.nearest(FRAC_2_PI, is_cosine.into());
    let exact = match (x.formula.has_fma, n.exact_product(half_pi[0])) {
        (true, _) => size.minus_product(n, half_pi[0]),
        (false, [high, low]) => size - high - low,
    };
    let [next, next_low] = n.exact_product(-half_pi[1]);
    let [r, lost] = exact.exact_sum(next);
    let (r_low, square) = ((lost + next_low).minus_product(n, half_pi[2]), r * r);

    let is_odd = quadrant.unary(Shift(top)).less(0.0);
    let pairs = x.by_kind(SIN).iter().zip(x.by_kind(COS));
    let series = square.polynomial(pairs.map(|(sin, cos)| sin.like(x).unless(is_odd, *cos)));
    let (first, correction) = (r.unless(is_odd, 1.0), r_low.unless(is_odd, -r * r_low));
    let value = first + (first * square).mul_add(series, correction);
    let sign = quadrant.unary(Shift(top - 1)).reinterpret().sign();
    value.flipped(if is_cosine { sign } else { sign ^ x.sign() })
}

/// The angle is a multiple of π/4, plus or minus the arctangent of at most 0.6.
pub fn atan2<'f>(y: Number<'f>, x: Number<'f>) -> Number<'f> {
    let (is_steep, is_left) = (x.abs().less(y.abs()), x.reinterpret().less(0.0));
    let [small, large] = [(y, x), (x, y)].map(|(a, b)| a.abs().unless(is_steep, b.abs()));
    let is_diagonal = (large * 0.6).binary(LessOrEqual, small) & small.greater(0.0);
    // A sum of two such numbers might overflow.
    let scale = 1.0.like(x).unless(large.greater(1e30), 0.25);
    let (above, below) = ((small - large) * scale, small * scale + large * scale);
    let t = small.unless(is_diagonal, above) / large.unless(is_diagonal, below);
    let t = t.unless(small.equal(large), 0.0);

    let eighths = 0.0.like(x).unless(is_diagonal, 1.0);
    let eighths = eighths.unless(is_steep, 2.0 - eighths);
    let eighths = eighths.unless(is_left, 4.0 - eighths);
    let (t, quarter_pi) = (t.unless(is_steep ^ is_left, -t), x.by_kind(QUARTER_PI));
    let tail = (t * (t * t)).mul_add((t * t).series(ATAN), eighths * quarter_pi[1]);
    eighths.mul_add(quarter_pi[0], t + tail).flipped(y.sign())
}
