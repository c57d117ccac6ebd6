//! Complex numbers, as pairs of reals.

use smallvec::smallvec;

use crate::array::Expression;
use crate::array::elemental::Method::{Formula, Nodes};
use crate::array::typing::{Gives, NUMBERS, unify};
use crate::kernel::ir::{Graph, Operation::*, Parts};
use crate::kernel::maths::formula::{Operand, with_formula};
use crate::types::Category::{Complex, Real};

impl Expression {
    /// `CMPLX(self, imaginary)` of reals, in their kind.
    #[must_use]
    pub fn cmplx(&self, imaginary: impl Into<Self>) -> Self {
        let pair = Nodes(|_, _, parts| Ok(smallvec![parts[0][0], parts[1][0]]));
        Self::function(
            ("CMPLX", &[Real], Gives::Category(Complex)),
            &[self, &imaginary.into()],
            &[],
            pair,
        )
    }

    /// `AIMAG` of a complex number. For the real part, [`convert`](Self::convert) it.
    #[must_use]
    pub fn aimag(&self) -> Self {
        Self::function(
            ("AIMAG", &[Complex], Gives::Category(Real)),
            &[self],
            &[],
            Formula(|z| z[1]),
        )
    }

    /// `CONJG`. Any other number stays as it is.
    #[must_use]
    pub fn conjugate(&self) -> Self {
        match self.ty().real_part() {
            Some(part) => self.convert(part).cmplx(-self.aimag()),
            None => Self::or_fault(unify("CONJG", NUMBERS, &[self]).map(|_| self.rebased())),
        }
    }
}

pub(in crate::array) fn product(graph: &mut Graph, a: &Parts, b: &Parts) -> Parts {
    let [ac, bd, ad, bc] =
        [(0, 0), (1, 1), (0, 1), (1, 0)].map(|(x, y)| graph.binary(Multiply, a[x], b[y]));
    smallvec![graph.binary(Subtract, ac, bd), graph.binary(Add, ad, bc)]
}

/// Smith's method, which squares nothing. Very large and very small operands are scaled first.
pub(in crate::array) fn quotient(graph: &mut Graph, dividend: &Parts, divisor: &Parts) -> Parts {
    with_formula(graph, false, |formula| {
        let [([a, b], up), ([c, d], down)] = [dividend, divisor].map(|z| {
            let parts = [z[0], z[1]].map(|part| formula.number(part));
            let (size, far) = (
                parts[0].abs().binary(Max, parts[1].abs()),
                2_f64.powi(parts[0].by_kind([100, 960])),
            );
            let step = 2_f64.powi(size.by_kind([32, 64]));
            let scale =
                1.0.like(size).unless(size.greater(far), 0.25).unless(size.less(1.0 / far), step);
            (parts.map(|part| part * scale), scale)
        });
        // Both are turned by a right angle, if that makes the divisor's real part the larger.
        let is_steep = c.abs().less(d.abs());
        let [a, b, c, d] =
            [(a, b), (b, -a), (c, d), (d, -c)].map(|(it, turned)| it.unless(is_steep, turned));
        let ratio = (d / c).unless(d.equal(0.0), 0.0);
        let parts = [a + b * ratio, b - a * ratio].map(|part| part / (c + d * ratio) * (down / up));
        parts.iter().map(|part| part.node).collect()
    })
}
