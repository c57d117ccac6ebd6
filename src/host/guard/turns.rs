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

#[expect(dead_code, reason = "they are only held")]
enum Connections {
    Changing(RwLockReadGuard<'static, ()>),
    Searching(RwLockWriteGuard<'static, ()>),
}

impl Connections {
    #[cold]
    fn wait(is_change: bool) -> Option<Box<Self>> {
        // Inside another statement, it would wait while it holds what the others wait for.
        if statements::any(|outer| outer.turn.action != Action::Internal) {
            return None;
        }
        Some(Box::new(match is_change {
            true => Self::Changing(CONNECTIONS.read().unwrap_or_else(PoisonError::into_inner)),
            false => Self::Searching(CONNECTIONS.write().unwrap_or_else(PoisonError::into_inner)),
        }))
    }
}

#[derive(Default)]
pub struct Turn {
    action: Action,
    unit: Option<MutexGuard<'static, ()>>,
    /// Boxed, to keep the turns of other statements small.
    _connections: Option<Box<Connections>>,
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
        // A nested statement is a child, or an error that the runtime reports.
        let held = unit.filter(|unit| !statements::is_using(unit)).map(|unit| {
            let held = unit.turn.lock().unwrap_or_else(PoisonError::into_inner);
            match action {
                Connect | Write => unit.transfer(action == Write),
                Inspect => unit.note_use(),
                _ => {}
            }
            held
        });
        let is_change = matches!(action, Open | OpenNew | Close);
        let _connections = (is_change || unit.is_none()).then(|| Connections::wait(is_change));
        (unit, Self { action, unit: held, _connections: _connections.flatten() })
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
