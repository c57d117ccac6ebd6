//! `log(2**k * m) = k*log(2) + 2*atanh(s)`, where `m` is near 1 and `s = (m - 1)/(m + 1)`.

use std::f64::consts::FRAC_1_SQRT_2;

use super::coefficients::{LN_2, LOG, LOG_PRECISE, LOG10_E, TWO_THIRDS};
use super::formula::{Number, Operand};
use crate::kernel::ir::Operation::Shift;
use crate::kernel::ir::arithmetic::from_real;

/// `k` and `m`, for a number that is positive and finite. `m` is below twice `least`, which is below 1.
fn split(x: Number, least: f64) -> [Number; 2] {
    let (fraction, bias) = x.format();
    let (scale, is_subnormal) = (2_f64.powi(fraction.into()), x.less(2_f64.powf(1.0 - bias)));
    let [one, least, large] = [1.0, least, scale].map(|it| from_real(x.lane(), it));
    let bits = x.unless(is_subnormal, x * scale).reinterpret();
    let bits = bits + bits.pattern(one - least);
    let m = (bits & bits.pattern((1 << fraction) - 1)) + bits.pattern(least);
    // The exponent's field becomes the last digits of a large real.
    let k = (bits.unary(Shift(-fraction)) | bits.pattern(large)).reinterpret();
    let excess = (scale + bias).like(x).unless(is_subnormal, scale + bias + f64::from(fraction));
    [k - excess, m.reinterpret()]
}

impl Number<'_> {
    /// `FRACTION` and `EXPONENT`, as reals, of a number that is finite and not zero.
    pub fn fraction_and_exponent(self) -> [Self; 2] {
        let [k, m] = split(self.abs(), 0.5);
        [m.flipped(self.sign()), k]
    }
}

/// A logarithm, corrected where `x` is not positive and finite.
pub fn at_the_ends<'f>(x: Number<'f>, value: Number<'f>) -> Number<'f> {
    let end = x.unless(x.equal(0.0), f64::NEG_INFINITY).unless(x.less(0.0), f64::NAN);
    end.unless(x.greater(0.0) & x.less(f64::INFINITY), value)
}

pub fn log(x: Number) -> Number {
    let ([k, m], ln_2) = (split(x, FRAC_1_SQRT_2), x.by_kind(LN_2));
    let (f, s) = (m - 1.0, (m - 1.0) / (m + 1.0));
    // `2*s` is `f - s*f`, of which the larger term is exact.
    let rest = (k * ln_2[1]).minus_product(s, f.minus_product(s * s, (s * s).series(LOG)));
    at_the_ends(x, k.mul_add(ln_2[0], f + rest))
}

/// Of a double that is positive and finite: two doubles whose sum is right to 64 bits.
pub fn precisely(x: Number) -> [Number; 2] {
    let ([k, m], ln_2, two_thirds) = (split(x, FRAC_1_SQRT_2), LN_2[1], TWO_THIRDS);
    let (f, [sum, sum_low]) = (m - 1.0, 1.0.like(x).exact_sum(m));
    let reciprocal = 1.0 / sum;
    let s = f * reciprocal;
    let [back, back_low] = s.exact_product(sum);
    let s_low = (f - back - back_low).minus_product(s, sum_low) * reciprocal;

    let [square, square_low] = s.exact_product(s);
    let square_low = (s + s).mul_add(s_low, square_low);
    let cube = product([square, square_low], [s, s_low]);
    let series = square.polynomial(LOG_PRECISE.iter().copied());
    let [factor, factor_low] = two_thirds[0].like(x).exact_sum(square * series);
    let factor_low = square_low.mul_add(series, factor_low + two_thirds[1]);
    let [tail, tail_low] = product(cube, [factor, factor_low]);

    let [first, first_low] = (k * ln_2[0]).exact_sum(s + s);
    let [second, second_low] = first.exact_sum(tail);
    second.exact_sum(k.mul_add(ln_2[1], s_low + s_low + tail_low + first_low + second_low))
}

fn product<'f>(a: [Number<'f>; 2], b: [Number<'f>; 2]) -> [Number<'f>; 2] {
    let [high, low] = a[0].exact_product(b[0]);
    [high, a[0].mul_add(b[1], a[1].mul_add(b[0], low))]
}

/// Of a double. If the result is to be rounded to a single, it is quicker.
pub fn log10(x: Number, is_for_single: bool) -> Number {
    if is_for_single {
        return log(x) * LOG10_E[0];
    }
    let [high, low] = product(precisely(x), LOG10_E.map(|it| it.like(x)));
    at_the_ends(x, high + low)
}
