//! Conditions on an intrinsic's arguments: an error if constants break one, else a run-time report.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;

use crate::clif::{Emitter, Flag, Index};
use crate::descriptor::View;
use crate::error::{Error, ErrorKind, Result, ensure};

/// What is left to test at run time.
pub(super) enum Check<'v> {
    Range(Range),
    /// No extent is negative.
    Extents(&'v View),
    /// The product of these numbers, of which a negative one counts as zero, is a size in bytes.
    Size(Vec<Index>),
    /// Two addresses of type information are equal, unless one is null.
    DerivedType(&'static str, Index, Index),
}

/// `low <= value <= high`.
pub(super) struct Range {
    pub value: Index,
    pub low: Index,
    pub high: Option<Index>,
    /// The first `{}` stands for `value`, and a second for `low`.
    pub message: String,
    /// Flang's runtime tests this too, so only a kernel needs it.
    pub in_runtime: bool,
}

impl Range {
    pub fn at_least(value: Index, low: impl Into<Index>, message: impl Into<String>) -> Self {
        Self { value, low: low.into(), high: None, message: message.into(), in_runtime: false }
    }

    pub fn equal(value: Index, expected: Index, message: String) -> Self {
        Self { high: Some(expected), ..Self::at_least(value, expected, message) }
    }

    pub fn in_runtime(self, in_runtime: bool) -> Self {
        Self { in_runtime, ..self }
    }

    /// The check, unless it can be settled now.
    pub fn settle<'v>(self, kind: ErrorKind) -> Result<Option<Check<'v>>> {
        let high = self.high.map_or(Some(i64::MAX), Index::constant);
        let (Some(value), Some(low), Some(high)) =
            (self.value.constant(), self.low.constant(), high)
        else {
            return Ok(Some(Check::Range(self)));
        };
        if (low..=high).contains(&value) {
            return Ok(None);
        }
        let fill = |text: String, number: i64| text.replacen("{}", &number.to_string(), 1);
        Err(Error::new(kind, [value, low].into_iter().fold(self.message, fill)))
    }
}

const TOO_LARGE: &str = "the size of the result overflows the address space";

impl Emitter<'_, '_> {
    /// The runtime would allocate the wrapped size of a result, and write past it.
    pub(super) fn settle_size<'v>(&self, factors: Vec<Index>) -> Result<Option<Check<'v>>> {
        let size = factors.iter().try_fold(1_i128, |size, factor| {
            Some(size.saturating_mul(factor.constant()?.max(0).into()))
        });
        let Some(size) = size else { return Ok(Some(Check::Size(factors))) };
        ensure!(i64::try_from(size).is_ok_and(|size| self.fits(size)), Limit, "{TOO_LARGE}");
        Ok(None)
    }

    pub(super) fn emit_check(&mut self, name: &str, check: &Check) -> Result<()> {
        match *check {
            Check::Extents(view) => self.check_extents(name, view),
            Check::Range(Range { value, low, high, ref message, .. }) => {
                let failed = if high == Some(low) {
                    self.compare(IntCC::NotEqual, value, low)
                } else {
                    let below = self.compare(IntCC::SignedLessThan, value, low);
                    let above =
                        high.map(|high| self.compare(IntCC::SignedGreaterThan, value, high));
                    self.or(below, above.unwrap_or(Flag::Known(false)))
                };
                let values: Vec<_> =
                    [value, low].into_iter().take(message.matches("{}").count()).collect();
                self.report(failed, &format!("{name}: {message}"), &values)
            }
            Check::Size(ref factors) => {
                let failed = self.product_overflows(factors);
                self.report(failed, &format!("{name}: {TOO_LARGE}"), &[])
            }
            Check::DerivedType(keyword, a, b) => {
                let failed = [(a, b), (a, 0.into()), (b, 0.into())].into_iter().fold(
                    Flag::Known(true),
                    |failed, (x, y)| {
                        let differ = self.compare(IntCC::NotEqual, x, y);
                        self.and(failed, differ)
                    },
                );
                self.report(failed, &format!("{name}: {keyword} has another derived type"), &[])
            }
        }
    }

    fn product_overflows(&mut self, factors: &[Index]) -> Flag {
        let (mut overflows, mut populated) = (Flag::Known(false), Flag::Known(true));
        let mut product = self.materialize(1.into());
        for factor in factors {
            let positive = self.compare(IntCC::SignedGreaterThan, *factor, 0);
            populated = self.and(populated, positive);
            let factor = self.materialize(*factor);
            let high = self.ins().umulhi(product, factor);
            product = self.ins().imul(product, factor);
            for (how, part) in [(IntCC::NotEqual, high), (IntCC::SignedLessThan, product)] {
                let here = self.compare(how, part, 0);
                overflows = self.or(overflows, here);
            }
        }
        self.and(overflows, populated)
    }
}
