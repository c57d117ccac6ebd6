//! Writes out and closes units on the host's behalf.

use super::units::{Branch, Opened, Unit, Units, Used, discarding};
use super::{frame, statements};
use crate::error::{Result, ensure, error};

impl Units {
    /// Visits the units that may hold unwritten data. It owns nothing meanwhile.
    pub fn each_written(&'static self, visit: &mut dyn FnMut(&'static Unit)) {
        fn walk(branches: &'static [Branch], visit: &mut dyn FnMut(&'static Unit)) {
            for unit in branches.iter().filter_map(Branch::get) {
                if unit.can_be_flushed() {
                    visit(unit);
                }
                walk(&unit.branches, visit);
            }
        }
        walk(&self.roots, visit);
    }

    pub fn flush(&'static self) -> Result<()> {
        let mut outcome = Ok(());
        self.each_written(&mut |unit| {
            outcome = std::mem::replace(&mut outcome, Ok(())).and(unit.flush())
        });
        outcome
    }
}

impl Unit {
    fn can_be_flushed(&'static self) -> bool {
        self.is_written() && !statements::is_using(self)
    }

    fn flush(&'static self) -> Result<()> {
        let (mut message, mut is_saved) = ([b' '; 256], false);
        // SAFETY: the closure owns nothing.
        let failure = unsafe { frame::run(&mut || is_saved = self.io.flush(self, &mut message)) };
        // Another thread may have closed it meanwhile.
        if is_saved || !self.is_open() {
            return Ok(());
        }
        let message = String::from_utf8_lossy(message.trim_ascii_end());
        let cause = failure.map_or(message.into_owned(), |failure| failure.message);
        Err(error!(Io, "cannot write out unit {}: {cause}", self.number))
    }

    /// Closes it, whether or not its data can be written.
    pub fn discard(&'static self) {
        if self.is_open() && !statements::is_using(self) {
            // SAFETY: the closure owns nothing.
            discarding(|| _ = unsafe { frame::run(&mut || self.io.close(self)) });
        }
    }
}

impl Used {
    pub fn flush(&self) {
        for (unit, _) in self.units.values().filter(|(unit, _)| unit.can_be_flushed()) {
            // The call's own failure is the one to report. The host's next flush meets this again.
            _ = unit.flush();
        }
    }
}

impl Opened {
    pub fn close(&self) -> Result<()> {
        if !self.is_open() {
            return Ok(());
        }
        let (unit, number) = (self.unit, self.number());
        ensure!(
            !statements::is_using(unit),
            Io,
            "cannot close unit {number} inside a statement on it"
        );
        let flushed = if unit.can_be_flushed() { unit.flush() } else { Ok(()) };
        unit.discard();
        flushed
    }
}
