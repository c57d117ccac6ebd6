//! What is at each address of the generated code in this process.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use cranelift_codegen::{MachTrap, ir::TrapCode};

use crate::clif::positions::Lines;

/// What is at an address in a [`Jit`](super::Jit)'s code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The symbol of the function.
    pub function: Arc<str>,
    /// The file and line that [`Emitter::at`](crate::Emitter::at) gave.
    pub position: Option<(Arc<str>, u32)>,
    /// Why the instruction that starts here may trap.
    pub trap: Option<TrapCode>,
}

/// A linked function. Traps and lines are in the order of their offsets.
pub(in crate::host) struct Code {
    pub(super) name: Arc<str>,
    pub(super) start: usize,
    pub(super) length: usize,
    pub(super) traps: Vec<MachTrap>,
    pub(super) lines: Lines,
    /// The `.eh_frame` section of its link.
    pub frames: Arc<[u8]>,
    /// The number of that link, which no other in the process has.
    pub link: u64,
    /// The address of its JIT's `XERBLA`, or 0. Each JIT has one of these, so it also tells the JIT.
    pub(super) xerbla: Arc<AtomicUsize>,
}

impl Code {
    pub fn locate(&self, address: usize) -> Location {
        let Self { name, start, traps, lines, .. } = self;
        let offset = (address - start) as u32;
        let line = lines[..lines.partition_point(|(at, _)| *at <= offset)].last();
        let trap = traps.binary_search_by_key(&offset, |trap| trap.offset).map(|at| traps[at].code);
        let position = line.and_then(|line| line.1.clone());
        Location { function: name.clone(), position, trap: trap.ok() }
    }
}

static LINKED: RwLock<BTreeMap<usize, Code>> = RwLock::new(BTreeMap::new());

/// Keeps functions on the map, by their first addresses.
pub(super) struct Listing(Vec<usize>);

impl Listing {
    pub fn new(functions: Vec<Code>) -> Self {
        let starts = functions.iter().map(|code| code.start).collect();
        let mut linked = LINKED.write().unwrap_or_else(PoisonError::into_inner);
        linked.extend(functions.into_iter().map(|code| (code.start, code)));
        Self(starts)
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let mut linked = LINKED.write().unwrap_or_else(PoisonError::into_inner);
        self.0.iter().for_each(|start| drop(linked.remove(start)));
    }
}

/// Looks at the function that holds an address, if that is generated code.
pub(in crate::host) fn with_code_at<T>(address: usize, look: impl FnOnce(&Code) -> T) -> Option<T> {
    let linked = LINKED.read().unwrap_or_else(PoisonError::into_inner);
    let (start, code) = linked.range(..=address).next_back()?;
    (address - start < code.length).then(|| look(code))
}

/// What is at an address, and the `XERBLA` of the JIT that it is in, if that has one.
pub(in crate::host) fn generated_at(address: usize) -> Option<(Location, Option<usize>)> {
    with_code_at(address, |code| {
        let xerbla = code.xerbla.load(Ordering::Acquire);
        (code.locate(address), (xerbla != 0).then_some(xerbla))
    })
}
