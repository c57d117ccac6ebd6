//! Files and lines as Cranelift's source locations, which have 32 bits for both.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use cranelift_codegen::ir::SourceLoc;

/// A location is the number of a page of this many lines of one file, and a line on that page.
const PAGE: u32 = 256;

/// The pages that a module's code has named. A location means the same in all of its functions,
/// and so survives inlining.
#[derive(Debug, Default)]
pub(crate) struct Positions(Mutex<(Vec<Position>, HashMap<Position, usize>)>);

/// A file and a line. A page is known by its first.
pub(crate) type Position = (Arc<str>, u32);

/// The offset in a function's code at which each position begins, in order.
#[cfg(any(feature = "jit", feature = "object"))]
pub(crate) type Lines = Vec<(u32, Option<Position>)>;

/// A page's number and first line. With it, the page's other lines need no lock.
#[derive(Clone, Copy)]
pub(crate) struct Page(usize, u32);

impl Page {
    pub fn holds(self, line: u32) -> bool {
        line - line % PAGE == self.1
    }

    pub fn location(self, line: u32) -> SourceLoc {
        // Only even numbers, since Cranelift takes the one before a function's first for unknown.
        let bits = 2 * (self.0 as u64 * u64::from(PAGE) + u64::from(line % PAGE));
        u32::try_from(bits).map_or(SourceLoc::default(), SourceLoc::new)
    }
}

impl Positions {
    pub fn page(&self, file: &str, line: u32) -> Page {
        let (pages, numbers) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let number = *numbers.entry((file.into(), line - line % PAGE)).or_insert_with_key(|page| {
            pages.push(page.clone());
            pages.len() - 1
        });
        Page(number, line - line % PAGE)
    }

    #[cfg(any(feature = "jit", feature = "object"))]
    pub fn decode(&self, locations: &[(u32, SourceLoc)]) -> Lines {
        let (pages, _) = &*self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let position = |number: u32| {
            let (file, first) = pages.get((number / PAGE) as usize)?;
            Some((file.clone(), first + number % PAGE))
        };
        locations.iter().map(|(offset, it)| (*offset, position(it.bits() / 2))).collect()
    }

    #[cfg(feature = "jit")]
    pub fn page_count(&self) -> usize {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0.len()
    }

    /// Forgets the later pages, once the functions that name them are decoded.
    #[cfg(feature = "jit")]
    pub fn truncate(&self, count: usize) {
        let (pages, numbers) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for page in pages.drain(count..) {
            numbers.remove(&page);
        }
    }
}
