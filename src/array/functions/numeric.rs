//! Signs, remainders and roundings.

use crate::array::Expression;
use crate::array::elemental::Method::{Formula, Library};
use crate::array::typing::{Gives, ORDERED, unify};
use crate::kernel::ir::Operation::{self, Ceiling, Floor, Truncate};
use crate::kernel::maths::formula::Number;
use crate::types::{Category::*, ElementType};

impl Expression {
    /// `ABS` of an integer, a real or a complex number.
    #[must_use]
    pub fn abs(&self) -> Self {
        match self.ty().real_part() {
            Some(part) => self.convert(part).hypot(self.aimag()),
            None => Self::apply(Operation::Abs, &[self]),
        }
    }

    /// `SIGN(self, b)` of integers or reals.
    #[must_use]
    pub fn sign(&self, b: impl Into<Self>) -> Self {
        let formula = Formula(|x| match x[0].lane().is_real() {
            true => x[0].abs().flipped(x[1].sign()),
            false => x[0].abs().unless(x[1].less(0.0), -x[0].abs()),
        });
        Self::function(("SIGN", &[Integer, Real], Gives::Same), &[self, &b.into()], &[], formula)
    }

    /// `DIM(self, y)` of integers or reals: the difference if that is positive, and else 0.
    #[must_use]
    pub fn dim(&self, y: impl Into<Self>) -> Self {
        let formula = Formula(|x| (x[0] - x[1]).unless(!x[0].greater(x[1]), 0.0));
        Self::function(("DIM", &[Integer, Real], Gives::Same), &[self, &y.into()], &[], formula)
    }

    /// `MOD(self, p)` of integers or reals, which has the sign of `self`.
    #[must_use]
    pub fn remainder(&self, p: impl Into<Self>) -> Self {
        self.remainder_in("MOD", &p.into())
    }

    fn remainder_in(&self, name: &str, p: &Self) -> Self {
        Self::or_fault(unify(name, ORDERED, &[self, p]).map(|both| match both[0].ty().category() {
            Real => Self::function((name, &[Real], Gives::Same), &[self, p], &[], Library("fmod")),
            _ => &both[0] - &both[0] / &both[1] * &both[1],
        }))
    }

    /// `MODULO(self, p)` of integers or reals, which has the sign of `p`.
    #[must_use]
    pub fn modulo(&self, p: impl Into<Self>) -> Self {
        let p = p.into();
        let formula = Formula(|x| {
            x[0].unless(!x[0].equal(0.0) & (x[0].less(0.0) ^ x[1].less(0.0)), x[0] + x[1])
        });
        Self::function(
            ("MODULO", ORDERED, Gives::Same),
            &[&self.remainder_in("MODULO", &p), &p],
            &[],
            formula,
        )
    }

    /// `AINT` of a real: it is rounded towards zero.
    #[must_use]
    pub fn aint(&self) -> Self {
        self.rounded("AINT", |x| x[0].unary(Truncate))
    }

    /// `ANINT` of a real: a half is rounded away from zero.
    #[must_use]
    pub fn anint(&self) -> Self {
        self.rounded("ANINT", nearest)
    }

    /// `NINT(self, kind)` of a real.
    #[must_use]
    pub fn nint(&self, kind: u8) -> Self {
        self.rounded("NINT", nearest).as_integer(kind)
    }

    /// `FLOOR(self, kind)` of a real.
    #[must_use]
    pub fn floor(&self, kind: u8) -> Self {
        self.rounded("FLOOR", |x| x[0].unary(Floor)).as_integer(kind)
    }

    /// `CEILING(self, kind)` of a real.
    #[must_use]
    pub fn ceiling(&self, kind: u8) -> Self {
        self.rounded("CEILING", |x| x[0].unary(Ceiling)).as_integer(kind)
    }

    fn rounded(&self, name: &str, formula: for<'f> fn(&[Number<'f>]) -> Number<'f>) -> Self {
        Self::function((name, &[Real], Gives::Same), &[self], &[], Formula(formula))
    }

    fn as_integer(&self, kind: u8) -> Self {
        Self::or_fault(ElementType::new(Integer, kind).map(|ty| self.convert(ty)))
    }

    /// `OUT_OF_RANGE(self, mold)` of integers or reals. For `ROUND`, take [`anint`](Self::anint) first.
    #[must_use]
    pub fn out_of_range(&self, mold: ElementType) -> Self {
        let converted = self.convert(mold);
        let checked = [self, &converted].map(|it| unify("OUT_OF_RANGE", &[Integer, Real], &[it]));
        Self::or_fault(checked.into_iter().try_for_each(|it| it.map(drop)).map(|()| {
            match (self.ty().category(), mold.category()) {
                (Integer, Integer) => converted.not_equal(self),
                (Real, Integer) => {
                    let end = 2_f64.powi(8 * i32::from(mold.kind()) - 1);
                    !(self.aint().greater_or_equal(-end) & self.less(end))
                }
                _ => converted.abs().equal(f64::INFINITY) & self.abs().less(f64::INFINITY),
            }
        }))
    }
}

/// A whole half would carry the number just below it up to 1.
fn nearest<'f>(x: &[Number<'f>]) -> Number<'f> {
    let almost_half = x[0].by_kind([0.5_f32.next_down().into(), 0.5_f64.next_down()]);
    (x[0].abs() + almost_half).unary(Truncate).flipped(x[0].sign())
}
