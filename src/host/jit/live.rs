//! The JITs of this process, for those who have only an address in some generated code.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::{Location, memory::Pages};

type Live = BTreeMap<usize, Weak<Mutex<Pages>>>;

fn live() -> MutexGuard<'static, Live> {
    static LIVE: Mutex<Live> = Mutex::new(BTreeMap::new());
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps a JIT on the list.
pub(super) struct Listing(usize);

impl Listing {
    pub fn new(pages: &Weak<Mutex<Pages>>) -> Self {
        live().insert(pages.as_ptr().addr(), pages.clone());
        Self(pages.as_ptr().addr())
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        live().remove(&self.0);
    }
}

/// What is at an address, and the `XERBLA` of the JIT that it is in, if that has one.
pub(in crate::host) fn generated_at(address: usize) -> Option<(Location, Option<usize>)> {
    // The list is released first, since dropping one of these may take a JIT off it.
    let jits: Vec<Arc<_>> = live().values().filter_map(Weak::upgrade).collect();
    jits.iter().find_map(|pages| {
        let pages = pages.lock().unwrap_or_else(PoisonError::into_inner);
        Some((pages.code_map.locate(address)?, pages.xerbla))
    })
}
