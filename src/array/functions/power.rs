//! `**`.

use cranelift_codegen::ir::{InstBuilder, Value, types};

use crate::array::Expression;
use crate::array::elemental::Method::{Library, Maths, Nodes};
use crate::array::typing::{Gives, NUMBERS, unify};
use crate::clif::Emitter;
use crate::clif::control::counted_loop;
use crate::clif::index::{integer, subtract};
use crate::error::Result;
use crate::kernel::ir::{Element, Lane, Parts, arithmetic};
use crate::kernel::{launch::Job, maths::Function, pattern, scalar_type};
use crate::types::{Category::*, ElementType};

const NAME: &str = "`**`";
/// Up to this exponent a few products are far quicker, and lose little.
const MOST_MULTIPLIED: u128 = 16;

impl Expression {
    /// `self**exponent`. A constant integer exponent from -16 to 16 is done by multiplication, as in
    /// Flang. Integer 0 to a negative power is a division by zero.
    #[must_use]
    pub fn pow(&self, exponent: impl Into<Self>) -> Self {
        let exponent = exponent.into();
        Self::or_fault(unify(NAME, NUMBERS, &[self, &exponent]).map(|both| {
            let (base, signature) = (&both[0], (NAME, NUMBERS, Gives::Same));
            match (base.ty().category(), exponent.ty().category()) {
                (_, Integer)
                    if let Some(n) =
                        exponent.constant().filter(|n| n.unsigned_abs() <= MOST_MULTIPLIED) =>
                {
                    base.multiplied(n)
                }
                (Real, Integer) => base.real_to_integer(&exponent),
                (Real, _) => {
                    Self::function(signature, &[base, &exponent], &[], Maths(Function::Power))
                }
                (Complex, Real | Complex) => {
                    Self::function(signature, &[base, &exponent], &[], Library("cpow"))
                }
                (Complex, _) => {
                    let power =
                        Self::function(signature, &[base], &[&exponent.abs()], Nodes(by_squaring));
                    (base.like(1) / &power).merge(&power, exponent.less(0))
                }
                (Unsigned, _) => {
                    Self::function(signature, &[base, &exponent], &[], Nodes(by_squaring))
                }
                _ => {
                    let is_negative = exponent.less(exponent.like(0));
                    let base = (base.like(1) / base.merge(base.like(1), &is_negative))
                        .merge(base, &is_negative);
                    Self::function(signature, &[&base, &exponent.abs()], &[], Nodes(by_squaring))
                }
            }
        }))
    }

    fn multiplied(&self, n: i128) -> Self {
        match n {
            // The mask is there for its shape.
            0 => self.like(1).merge(self.like(1), self.equal(self)),
            1 => self.rebased(),
            ..0 if self.ty().category() == Integer => (self.like(1) / self).multiplied(-n),
            ..0 => self.like(1) / self.multiplied(-n),
            _ if n % 2 == 0 => (self * self).multiplied(n / 2),
            _ => self * self.multiplied(n - 1),
        }
    }

    /// A real may not have all of an integer's digits, so the sign is found apart.
    fn real_to_integer(&self, exponent: &Self) -> Self {
        let size = self
            .abs()
            .convert(ElementType::REAL8)
            .pow(exponent.convert(ElementType::REAL8))
            .convert(self.ty());
        size.sign(self).merge(&size, exponent.btest(0))
    }
}

/// An integer or a complex number, to a power that is taken as unsigned.
fn by_squaring(f: &mut Emitter, job: &mut Job, operands: &[&Parts]) -> Result<Parts> {
    let (base, lane) = (operands[0], job.graph[operands[0][0]].lane);
    let result = if base.len() == 2 { Element::Pair(lane) } else { Element::Single(lane) };
    let product = |f: &mut Emitter, a: &[Value], b: &[Value]| match a {
        [a] => vec![f.ins().imul(*a, b[0])],
        _ => {
            let [ac, bd, ad, bc] =
                [(0, 0), (1, 1), (0, 1), (1, 0)].map(|(x, y)| f.ins().fmul(a[x], b[y]));
            vec![f.ins().fsub(ac, bd), f.ins().fadd(ad, bc)]
        }
    };
    job.call_helper(f, "power", result, (&[&base[..], operands[1]].concat(), None), |f, given| {
        let (base, exponent) = given.split_at(result.parts());
        let one =
            [1, 0].map(|it| pattern(f, scalar_type(lane), arithmetic::convert(it, Lane::I8, lane)));
        let (zeros, size) = (f.ins().clz(exponent[0]), f.type_of(exponent[0]).bits());
        let zeros = integer(f, zeros.into(), types::I64);
        let bits = subtract(f, i64::from(size), zeros);
        let last = counted_loop(f, bits, &[&one[..base.len()], base].concat(), |f, bit, state| {
            let (power, square) = state.split_at(base.len());
            let rest = f.ins().ushr(exponent[0], bit);
            let rest = integer(f, rest.into(), types::I8);
            let (is_odd, with_it) = (f.ins().band_imm_u(rest, 1), product(f, power, square));
            let power = Vec::from_iter(
                with_it.iter().zip(power).map(|(yes, no)| f.ins().select(is_odd, *yes, *no)),
            );
            Ok([power, product(f, square, square)].concat())
        })?;
        Ok(last[..base.len()].to_vec())
    })
}
