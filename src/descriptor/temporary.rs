//! Results that own their memory.

use std::ops::Deref;

use super::View;
use crate::clif::Emitter;
use crate::error::Result;

/// A contiguous result whose data came from `malloc`. Use it as a [`View`], then
/// [`free`](Emitter::free) it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a temporary owns memory at run time: pass it to `Emitter::free`"]
pub struct Temporary(pub(crate) View);

impl Deref for Temporary {
    type Target = View;

    fn deref(&self) -> &View {
        &self.0
    }
}

impl Emitter<'_, '_> {
    /// Releases a result's memory. Where control flow forks, free a clone on each path.
    pub fn free(&mut self, temporary: Temporary) -> Result<()> {
        self.require_view(&temporary)?;
        self.require_machine(self.target())?;
        let data = self.resolve(temporary.base);
        self.call_libc("free", &[data], 0).map(drop)
    }
}
