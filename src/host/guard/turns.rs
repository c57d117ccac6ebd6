//! Makes threads take turns on the units of Flang's runtime.
//!
//! That runtime finds a unit, changes it, and only then locks it. Meanwhile another thread's
//! `CLOSE` may free it. A turn starts before the search and ends after the statement.

use std::sync::{MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::statements;
use super::units::{Unit, Units};

/// What a statement does to its unit: `enum action` in `interposer.c`.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
#[allow(dead_code, reason = "C makes them")]
pub enum Action {
    #[default]
    Internal,
    /// It opens the unit if need be, and writes nothing.
    Connect,
    Write,
    /// It leaves a closed unit closed.
    Inspect,
    InspectFile,
    Open,
    OpenNew,
    Close,
}

/// Shared by the statements that may free a unit. One whose unit is not known, such as an `INQUIRE`
/// by file, keeps them all out.
static CONNECTIONS: RwLock<()> = RwLock::new(());

#[derive(Default)]
pub struct Turn {
    action: Action,
    unit: Option<MutexGuard<'static, ()>>,
    _changing: Option<RwLockReadGuard<'static, ()>>,
    _searching: Option<RwLockWriteGuard<'static, ()>>,
}

impl Turn {
    #[inline(always)]
    pub fn wait(
        units: &'static Units,
        action: Action,
        number: i32,
    ) -> (Option<&'static Unit>, Self) {
        use Action::*;
        let unit = match action {
            Internal => return (None, Self::default()),
            InspectFile | OpenNew => None,
            // A search for a free unit must not fill the table.
            Inspect => units.find(number),
            Connect | Write | Open | Close => Some(units.get(number)),
        };
        let mut turn = Self { action, ..Self::default() };
        // A nested statement is a child, or an error that the runtime reports.
        if let Some(unit) = unit.filter(|unit| !statements::is_using(unit)) {
            turn.unit = Some(unit.turn.lock().unwrap_or_else(PoisonError::into_inner));
            match action {
                Connect | Write => unit.transfer(action == Write),
                Inspect => unit.note_use(),
                _ => {}
            }
        }
        // Inside another statement, it would wait while it holds what the others wait for.
        let may_wait = || !statements::any(|outer| outer.turn.action != Internal);
        if matches!(action, Open | OpenNew | Close) && may_wait() {
            turn._changing = Some(CONNECTIONS.read().unwrap_or_else(PoisonError::into_inner));
        } else if unit.is_none() && may_wait() {
            turn._searching = Some(CONNECTIONS.write().unwrap_or_else(PoisonError::into_inner));
        }
        (unit, turn)
    }

    /// One that is nested in a statement on the same unit does neither.
    #[inline]
    pub(super) fn opens_or_closes(&self) -> bool {
        match self.action {
            Action::Open | Action::Close => self.unit.is_some(),
            action => action == Action::OpenNew,
        }
    }

    #[inline]
    pub(super) fn finish(self, unit: Option<&'static Unit>, succeeded: bool) {
        match (self.action, unit) {
            (Action::Open, Some(unit)) if succeeded => unit.opened(),
            (Action::OpenNew, Some(unit)) if succeeded => {
                // The number's last user may not have finished its turn.
                drop(self);
                let is_free = !statements::any(|outer| outer.turn.action != Action::Internal);
                let _turn = is_free.then(|| unit.turn.lock());
                unit.opened();
            }
            (Action::Close, Some(unit)) if self.unit.is_some() => unit.closed(),
            _ => {}
        }
    }
}
