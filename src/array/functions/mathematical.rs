//! The mathematical functions of F2018 16.9.

use std::f64::consts::FRAC_2_SQRT_PI;

use crate::array::elemental::Method::{Formula, Library, Maths};
use crate::array::typing::{Gives, unify};
use crate::array::{Expression, elemental::Elemental, expression::Term};
use crate::kernel::ir::Operation;
use crate::kernel::maths::Function::*;
use crate::types::{Category::*, ElementType};

/// Each row has the method for a real, and the C function for a complex number if it takes one.
macro_rules! functions {
    ($($method:ident $name:literal $real:expr $(, $complex:literal)?;)*) => {$(
        #[doc = concat!("`", $name, "` of a real", $(" or, by C's `", $complex, "`, of a complex number",)? ".")]
        #[must_use]
        pub fn $method(&self) -> Self {
            $(if self.ty().category() == Complex {
                return Self::function(($name, &[Complex], Gives::Same), &[self], &[], Library($complex));
            })?
            Self::function(($name, &[Real], Gives::Same), &[self], &[], $real)
        }
    )*};
}

impl Expression {
    functions! {
        exp "EXP" Maths(Exp), "cexp";
        log "LOG" Maths(Log), "clog";
        log10 "LOG10" Maths(Log10);
        sin "SIN" Maths(Sin), "csin";
        cos "COS" Maths(Cos), "ccos";
        tan "TAN" Library("tan"), "ctan";
        asin "ASIN" Library("asin"), "casin";
        acos "ACOS" Library("acos"), "cacos";
        atan "ATAN" Library("atan"), "catan";
        sinh "SINH" Library("sinh"), "csinh";
        cosh "COSH" Library("cosh"), "ccosh";
        tanh "TANH" Maths(Tanh), "ctanh";
        asinh "ASINH" Library("asinh"), "casinh";
        acosh "ACOSH" Library("acosh"), "cacosh";
        atanh "ATANH" Library("atanh"), "catanh";
        erf "ERF" Maths(Erf);
        erfc "ERFC" Library("erfc");
        gamma "GAMMA" Library("tgamma");
        log_gamma "LOG_GAMMA" Library("lgamma");
        bessel_j0 "BESSEL_J0" Library("j0");
        bessel_j1 "BESSEL_J1" Library("j1");
        bessel_y0 "BESSEL_Y0" Library("y0");
        bessel_y1 "BESSEL_Y1" Library("y1");
    }

    /// `SQRT` of a real or, by C's `csqrt`, of a complex number.
    #[must_use]
    pub fn sqrt(&self) -> Self {
        match self.ty().category() {
            Complex => {
                Self::function(("SQRT", &[Complex], Gives::Same), &[self], &[], Library("csqrt"))
            }
            _ => Self::apply(Operation::Sqrt, &[self]),
        }
    }

    /// `ATAN2(self, x)` of reals.
    #[must_use]
    pub fn atan2(&self, x: impl Into<Self>) -> Self {
        Self::function(("ATAN2", &[Real], Gives::Same), &[self, &x.into()], &[], Maths(Atan2))
    }

    /// `HYPOT(self, y)` of reals.
    #[must_use]
    pub fn hypot(&self, y: impl Into<Self>) -> Self {
        Self::function(("HYPOT", &[Real], Gives::Same), &[self, &y.into()], &[], Library("hypot"))
    }

    /// `BESSEL_JN(n, self)` of a real.
    #[must_use]
    pub fn bessel_jn(&self, n: impl Into<Self>) -> Self {
        self.with_count("BESSEL_JN", "jn", &n.into(), 0)
    }

    /// `BESSEL_YN(n, self)` of a real.
    #[must_use]
    pub fn bessel_yn(&self, n: impl Into<Self>) -> Self {
        self.with_count("BESSEL_YN", "yn", &n.into(), 0)
    }

    /// A C function of a real, and of an `int` in that place.
    pub(super) fn with_count(
        &self,
        name: &str,
        function: &'static str,
        count: &Self,
        place: usize,
    ) -> Self {
        Self::or_fault(unify(name, &[Real], &[self]).and_then(|mut operands| {
            unify(name, &[Integer], &[count])?;
            operands
                .insert(place, count.max(-i32::MAX).min(i32::MAX).convert(ElementType::INTEGER4));
            Self::elementwise(
                self.ty(),
                Term::Apply(Elemental::Function(Library(function))),
                operands,
            )
        }))
    }

    /// `ERFC_SCALED` of a real.
    #[must_use]
    pub fn erfc_scaled(&self) -> Self {
        Self::or_fault(unify("ERFC_SCALED", &[Real], &[self]).map(|_| {
            let (x, signature) =
                (self.convert(ElementType::REAL8), ("ERFC_SCALED", &[Real][..], Gives::Same));
            // The square's rounding would grow with its size.
            let lost = Formula(|x| {
                1.0 + x[0].clamp(-27.0, 27.0).exact_product(x[0].clamp(-27.0, 27.0))[1]
            });
            let near = (&x * &x).exp() * x.erfc() * Self::function(signature, &[&x], &[], lost);
            // Abramowitz and Stegun, 7.1.23.
            let asymptotic = Formula(|x| {
                let series = [1.0, -1.0, 3.0, -15.0, 105.0, -945.0, 10395.0, -135_135.0];
                (0.5 / x[0] / x[0]).polynomial(series) * (0.5 * FRAC_2_SQRT_PI) / x[0]
            });
            near.merge(Self::function(signature, &[&x], &[], asymptotic), x.less(25.0))
                .convert(self.ty())
        }))
    }
}
