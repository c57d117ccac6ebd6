//! Conditions on an intrinsic's arguments: an error if constants break one, else a run-time report.

use cranelift_codegen::ir::condcodes::IntCC;

use crate::call::failure::report;
use crate::clif::index::{all_are, compare, or};
use crate::clif::{Emitter, Flag, Index};
use crate::descriptor::{View, view::check_extents};
use crate::error::{Error, ErrorKind, Result};

/// What is left to test at run time.
pub(super) enum Check<'v> {
    Range(Range),
    /// No extent is negative.
    Extents(&'v View),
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

pub(super) fn emit_check(f: &mut Emitter, name: &str, check: &Check) -> Result<()> {
    match *check {
        Check::Extents(view) => check_extents(f, name, view),
        Check::Range(Range { value, low, high, ref message, .. }) => {
            let failed = if high == Some(low) {
                compare(f, IntCC::NotEqual, value, low)
            } else {
                let below = compare(f, IntCC::SignedLessThan, value, low);
                let above = high.map(|high| compare(f, IntCC::SignedGreaterThan, value, high));
                or(f, below, above.unwrap_or(Flag::Known(false)))
            };
            let values: Vec<_> =
                [value, low].into_iter().take(message.matches("{}").count()).collect();
            report(f, failed, &format!("{name}: {message}"), &values)
        }
        Check::DerivedType(keyword, a, b) => {
            let failed = all_are(f, IntCC::NotEqual, [(a, b), (a, 0.into()), (b, 0.into())]);
            report(f, failed, &format!("{name}: {keyword} has another derived type"), &[])
        }
    }
}
