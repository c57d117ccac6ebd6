//! `EXP`, and the functions that end in it.

use std::f64::consts::LOG2_E;

use super::coefficients::{ERF_FAR, ERF_NEAR, EXP, LN_2, TANH};
use super::formula::Number;
use super::logarithm;
use crate::kernel::ir::Operation::{Min, Shift, Truncate};

/// `exp(x) = 2**n * exp(r)`. Gives `n`, the larger part of `r`, and two powers of 2 whose product is
/// `2**n`, so that each is in range even if the result is not.
fn reduced(x: Number) -> (Number, Number, [Number; 2]) {
    let ((fraction, bias), [least, most]) =
        (x.format(), x.by_kind([[-104.0, 89.0], [-746.0, 710.0]]));
    let x = x.clamp(least, most);
    let [n, exponents] = x.nearest(LOG2_E, 2.0 * bias);
    let half = exponents.unary(Shift(-1)).unary(Shift(fraction));
    let powers = [half, exponents.unary(Shift(fraction)) - half].map(Number::reinterpret);
    (n, x.minus_product(n, x.by_kind(LN_2)[0]), powers)
}

pub fn exp(x: Number) -> Number {
    let (n, r, [a, b]) = reduced(x);
    let r = r.minus_product(n, x.by_kind(LN_2)[1]);
    r.series(EXP).mul_add(r, 1.0).mul_add(r, 1.0) * a * b
}

/// Of `high + low`, within less than 1 ULP.
fn exp_of_sum<'f>(high: Number<'f>, low: Number<'f>) -> Number<'f> {
    let (n, larger, [a, b]) = reduced(high);
    let smaller = low.minus_product(n, high.by_kind(LN_2)[1]);
    let r = larger + smaller;
    (1.0 + (larger + (r * r).mul_add(r.series(EXP), smaller))) * a * b
}

/// C's `pow`, of doubles. If the result is to be rounded to a single, it is quicker.
pub fn power<'f>(x: Number<'f>, y: Number<'f>, is_for_single: bool) -> Number<'f> {
    // Beyond this every base but 1 overflows or underflows.
    let (size, exponent) = (x.abs(), y.clamp(-1e20, 1e20));
    let magnitude = if is_for_single {
        exp(exponent * logarithm::log(size))
    } else {
        let [high, low] = logarithm::precisely(size);
        let [product, lost] = exponent.exact_product(logarithm::at_the_ends(size, high));
        exp_of_sum(product, exponent.mul_add(low, lost).unless(!product.abs().less(800.0), 0.0))
    };
    let [is_whole, is_even] = [y, y * 0.5].map(|it| it.unary(Truncate).equal(it));
    let is_undefined = x.less(0.0) & size.less(f64::INFINITY) & !is_whole;
    let signed = magnitude.unless(is_whole & !is_even, magnitude.flipped(x.sign()));
    signed.unless(is_undefined, f64::NAN).unless(x.equal(1.0) | y.equal(0.0), 1.0)
}

pub fn tanh(x: Number) -> Number {
    let (size, square) = (x.abs(), x * x);
    let near = (size * square).mul_add(square.series(TANH), size);
    let far = 1.0 - 2.0 / (exp((size + size).binary(Min, 50.0)) + 1.0);
    far.unless(size.less(0.75), near).flipped(x.sign())
}

pub fn erf(x: Number) -> Number {
    let size = x.abs().binary(Min, x.by_kind([4.0, 6.0]));
    let near = size.mul_add((size * size).series(ERF_NEAR), size);
    let far = 1.0 - exp((size - 1.0).series(ERF_FAR));
    far.unless(size.less(1.0), near).flipped(x.sign())
}
