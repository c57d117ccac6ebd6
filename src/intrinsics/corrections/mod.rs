//! Every call of the runtime passes through here, and is guarded against the runtime's faults.
//!
//! `operands` avoids arguments that the runtime mishandles, `limits` reports results that it would
//! let overflow, and `values` mends results that it gets wrong. All else is the runtime's, bit for bit.

mod call;
mod limits;
mod operands;
mod values;

use crate::call::CValue;
use crate::clif::Emitter;
use crate::error::Result;
use crate::table::{Computes, Entry};
pub(crate) use call::{Declared, RuntimeCall};
pub(super) use limits::TOO_LARGE;

impl RuntimeCall<'_> {
    /// Emits the call with its corrections.
    pub fn emit(mut self, f: &mut Emitter) -> Result<Option<CValue>> {
        let Some(intrinsic) = corrected_as(f, self.entry) else { return self.emit_plain(f) };
        operands::adapt(f, intrinsic, &mut self)?;
        limits::check_size(f, intrinsic, &self)?;
        limits::check_kind(f, intrinsic, &self)?;
        let returned = self.emit_plain(f)?;
        values::mend(f, intrinsic, &self, returned)
    }
}

/// Checks that the corrections of an entry can be emitted. Emits nothing.
pub(super) fn require(f: &Emitter, entry: &Entry) -> Result<()> {
    corrected_as(f, entry).map_or(Ok(()), |intrinsic| values::require(f, intrinsic, entry))
}

/// An entry that the user's table has given other parameters is no longer one that we know.
fn corrected_as(f: &Emitter, entry: &Entry) -> Option<Computes> {
    Computes::of(entry.symbol())
        .filter(|_| f.codegen.table.require_like_built_in(entry.symbol()).is_ok())
}
