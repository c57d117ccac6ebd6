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

impl Positions {
    pub fn encode(&self, file: &str, line: u32) -> SourceLoc {
        let (pages, numbers) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let number = *numbers.entry((file.into(), line - line % PAGE)).or_insert_with_key(|page| {
            pages.push(page.clone());
            pages.len() - 1
        });
        // Only even numbers, since Cranelift takes the one before a function's first for unknown.
        let bits = 2 * (number as u64 * u64::from(PAGE) + u64::from(line % PAGE));
        u32::try_from(bits).map_or(SourceLoc::default(), SourceLoc::new)
    }

    #[cfg(feature = "jit")]
    pub fn decode(&self, location: SourceLoc) -> Option<Position> {
        let (pages, _) = &*self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (file, first) = pages.get((location.bits() / 2 / PAGE) as usize)?;
        Some((file.clone(), first + location.bits() / 2 % PAGE))
    }
}
