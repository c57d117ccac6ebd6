//! The functions of a real's digits and exponent (F2018 16.4).

use crate::array::elemental::Method::{Formula, Library};
use crate::array::{Expression, typing::Gives};
use crate::kernel::ir::Operation::Max;
use crate::kernel::maths::formula::{Number, Operand};
use crate::types::{Category::*, ElementType};

fn is_finite(x: Number) -> Number {
    x.abs().less(f64::INFINITY)
}

fn fraction(x: Number) -> Number {
    x.fraction_and_exponent()[0].unless(x.equal(0.0), x).unless(!is_finite(x), f64::NAN)
}

impl Expression {
    /// `EXPONENT` of a real.
    #[must_use]
    pub fn exponent(&self) -> Self {
        let formula = Formula(|x| {
            x[0].fraction_and_exponent()[1]
                .unless(x[0].equal(0.0), 0.0)
                .unless(!is_finite(x[0]), f64::INFINITY)
        });
        Self::function(
            ("EXPONENT", &[Real], Gives::Type(ElementType::INTEGER4)),
            &[self],
            &[],
            formula,
        )
    }

    /// `FRACTION` of a real.
    #[must_use]
    pub fn fraction(&self) -> Self {
        Self::function(
            ("FRACTION", &[Real], Gives::Same),
            &[self],
            &[],
            Formula(|x| fraction(x[0])),
        )
    }

    /// `SCALE(self, i)` of a real.
    #[must_use]
    pub fn scale(&self, i: impl Into<Self>) -> Self {
        self.with_count("SCALE", "scalbn", &i.into(), 1)
    }

    /// `SET_EXPONENT(self, i)` of a real.
    #[must_use]
    pub fn set_exponent(&self, i: impl Into<Self>) -> Self {
        let name = "SET_EXPONENT";
        let digits =
            Self::function((name, &[Real], Gives::Same), &[self], &[], Formula(|x| fraction(x[0])));
        digits.with_count(name, "scalbn", &i.into(), 1)
    }

    /// `SPACING` of a real.
    #[must_use]
    pub fn spacing(&self) -> Self {
        let formula = Formula(|x| {
            let [epsilon, tiny] = x[0].by_kind([
                [f32::EPSILON, f32::MIN_POSITIVE].map(f64::from),
                [f64::EPSILON, f64::MIN_POSITIVE],
            ]);
            let power = (x[0].reinterpret() & f64::INFINITY.like(x[0]).reinterpret()).reinterpret();
            (power * epsilon).binary(Max, tiny).unless(!is_finite(x[0]), f64::NAN)
        });
        Self::function(("SPACING", &[Real], Gives::Same), &[self], &[], formula)
    }

    /// `RRSPACING` of a real.
    #[must_use]
    pub fn rrspacing(&self) -> Self {
        let formula = Formula(|x| fraction(x[0]).abs() * 2_f64.powi(x[0].by_kind([24, 53])));
        Self::function(("RRSPACING", &[Real], Gives::Same), &[self], &[], formula)
    }

    /// `NEAREST(self, s)` of a real.
    #[must_use]
    pub fn nearest(&self, s: impl Into<Self>) -> Self {
        let towards = Self::function(
            ("NEAREST", &[Real], Gives::Same),
            &[&s.into()],
            &[],
            Formula(|s| f64::INFINITY.like(s[0]).flipped(s[0].sign())),
        );
        let towards =
            if self.ty().category() == Real { towards.convert(self.ty()) } else { self.clone() };
        Self::function(
            ("NEAREST", &[Real], Gives::Same),
            &[self, &towards],
            &[],
            Library("nextafter"),
        )
    }
}
