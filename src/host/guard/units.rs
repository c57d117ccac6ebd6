//! Which units a runtime has open and has written to. Neither runtime will list them.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::{cell::Cell, fmt, ptr};

use super::frame::{peek_notes, with_notes};

/// A runtime's statements, with `IOSTAT`.
pub trait Io: Sync + std::panic::RefUnwindSafe {
    /// False if it failed, for the reason in `message`, which is padded with blanks.
    fn flush(&self, unit: &'static Unit, message: &mut [u8]) -> bool;
    fn close(&self, unit: &'static Unit);
}

/// The units of one runtime, as a tree that takes two bits of the number at each level. It only
/// grows, so statements search it with no lock.
pub struct Units {
    io: &'static dyn Io,
    pub(super) roots: [Branch; 64],
}

pub(super) type Branch = OnceLock<Box<Unit>>;

pub struct Unit {
    pub number: i32,
    pub(super) io: &'static dyn Io,
    /// Odd while it is open. It only rises, so it tells one connection from the next.
    connection: AtomicU64,
    is_written: AtomicBool,
    #[cfg(feature = "runtime")]
    pub(super) turn: std::sync::Mutex<()>,
    pub(super) branches: [Branch; 4],
}

impl Units {
    pub fn new(io: impl Io + 'static) -> &'static Self {
        let (io, roots) = (Box::leak(Box::new(io)), [const { Branch::new() }; 64]);
        let units = Box::leak(Box::new(Self { io, roots }));
        for preconnected in [0, 5, 6] {
            units.get(preconnected).connection.store(1, Relaxed);
        }
        units
    }

    /// The branch that holds the number, or else where it would go.
    #[inline]
    fn branch(&'static self, number: i32) -> &'static Branch {
        let mut bits = number.cast_unsigned() as usize;
        let mut branch = &self.roots[bits % 64];
        bits /= 64;
        while let Some(other) = branch.get().filter(|unit| unit.number != number) {
            branch = &other.branches[bits % 4];
            bits /= 4;
        }
        branch
    }

    #[inline]
    pub fn find(&'static self, number: i32) -> Option<&'static Unit> {
        self.branch(number).get().map(Box::as_ref).filter(|unit| unit.number == number)
    }

    #[inline]
    pub fn get(&'static self, number: i32) -> &'static Unit {
        self.find(number).unwrap_or_else(|| self.add(number))
    }

    #[cold]
    fn add(&'static self, number: i32) -> &'static Unit {
        loop {
            let unit = self.branch(number).get_or_init(|| {
                Box::new(Unit {
                    number,
                    io: self.io,
                    connection: AtomicU64::new(0),
                    is_written: AtomicBool::new(false),
                    #[cfg(feature = "runtime")]
                    turn: Default::default(),
                    branches: Default::default(),
                })
            });
            // Another thread may have taken the branch for another number.
            if unit.number == number {
                return unit;
            }
        }
    }
}

impl Unit {
    pub(super) fn is_written(&self) -> bool {
        self.is_written.load(Relaxed)
    }

    pub(super) fn is_open(&self) -> bool {
        self.connection.load(Relaxed) % 2 == 1
    }

    /// An `OPEN` has succeeded. One that only changes an open unit does not make it the call's.
    pub fn opened(&'static self) {
        let before = self.connection.fetch_or(1, Relaxed);
        if before.is_multiple_of(2) {
            with_notes(|notes| notes.units.add(self, Some(before + 1)));
        }
    }

    pub fn closed(&self) {
        self.is_written.store(false, Relaxed);
        self.connection.update(Relaxed, Relaxed, |connection| connection.next_multiple_of(2));
    }

    /// A statement begins that opens `fort.N` if it must.
    #[inline]
    pub fn transfer(&'static self, writes: bool) {
        if !self.is_open() && self.number >= 0 {
            self.opened();
        }
        if writes && self.is_open() {
            self.is_written.store(true, Relaxed);
            self.note_use();
        }
    }

    /// If the call fails, this unit is to be flushed.
    #[inline]
    pub fn note_use(&'static self) {
        if peek_notes(|notes| notes.is_none_or(|notes| notes.units.latest != Some(self))) {
            self.note_first_use();
        }
    }

    #[cold]
    fn note_first_use(&'static self) {
        with_notes(|notes| notes.units.add(self, None));
    }
}

thread_local!(static IS_DISCARDING: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is closing a unit, and giving up the data that cannot be written.
pub fn is_discarding() -> bool {
    IS_DISCARDING.get()
}

/// `close` must return, so it has a guard of its own.
pub(super) fn discarding(close: impl FnOnce()) {
    IS_DISCARDING.set(true);
    close();
    IS_DISCARDING.set(false);
}

impl PartialEq for Unit {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl Eq for Unit {}

/// The units that a guarded call has used, each with the connection that it made, if any.
#[derive(Clone, Default)]
pub(super) struct Used {
    pub units: BTreeMap<(i32, *const Unit), (&'static Unit, Option<u64>)>,
    /// Spares a loop of statements the search.
    latest: Option<&'static Unit>,
}

impl Used {
    fn add(&mut self, unit: &'static Unit, connection: Option<u64>) {
        if self.latest.replace(unit) != Some(unit) || connection.is_some() {
            let entry = self.units.entry((unit.number, unit)).or_insert((unit, None));
            entry.1 = connection.or(entry.1);
        }
    }

    /// Takes over from a guard inside this one.
    pub fn absorb(&mut self, inner: Self) {
        inner.units.into_values().for_each(|(unit, connection)| self.add(unit, connection));
    }

    pub fn opened(&self) -> Vec<Opened> {
        let opened =
            |&(unit, connection): &(_, Option<u64>)| Some(Opened { unit, connection: connection? });
        self.units.values().filter_map(opened).filter(Opened::is_open).collect()
    }
}

/// One connection of a unit. A later one under the same number is somebody else's.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Opened {
    pub unit: &'static Unit,
    connection: u64,
}

impl Opened {
    pub fn number(&self) -> i32 {
        self.unit.number
    }

    pub fn is_open(&self) -> bool {
        self.unit.connection.load(Relaxed) == self.connection
    }
}

impl fmt::Debug for Opened {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(f)
    }
}
