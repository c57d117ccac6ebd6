//! Who keeps linked code alive.

use std::sync::{Arc, Mutex};

use super::code_map::Listing;
use super::debugger::Record;
use super::memory::{Block, Variables};

/// The functions and constants of one link, which are freed together. A group needs only earlier
/// ones, so there is no cycle.
pub(super) struct Group {
    pub link: u64,
    pub needs: Vec<Arc<Group>>,
    pub _listing: Listing,
    pub _frames: Registered,
    pub _record: Option<Record>,
    /// Last, so that nothing still describes the addresses when another link gets them.
    pub _blocks: [Option<Block>; 2],
}

impl Drop for Group {
    /// A chain of groups may be longer than the stack is deep.
    fn drop(&mut self) {
        while let Some(needed) = self.needs.pop() {
            if let Some(mut last) = Arc::into_inner(needed) {
                self.needs.append(&mut last.needs);
            }
        }
    }
}

/// What lives for as long as a JIT or any of its callables.
#[derive(Default)]
pub(super) struct Estate {
    pub groups: Vec<Arc<Group>>,
    pub variables: Variables,
}

impl Drop for Estate {
    /// The last link goes first, which is the order of libgcc's list.
    fn drop(&mut self) {
        self.groups.sort_unstable_by_key(|group| std::cmp::Reverse(group.link));
    }
}

/// What a callable keeps alive.
#[derive(Clone)]
pub(super) struct Hold {
    pub _group: Option<Arc<Group>>,
    pub _estate: Arc<Mutex<Estate>>,
}

/// An `.eh_frame` section that libgcc's unwinder knows for as long as this lives.
pub(super) struct Registered(pub Arc<[u8]>);

#[cfg(all(target_os = "linux", target_env = "gnu"))]
unsafe extern "C" {
    fn __register_frame(section: *const u8);
    fn __deregister_frame(section: *const u8);
}

impl Registered {
    pub fn new(mut section: Vec<u8>) -> Self {
        section.extend([0; 4]);
        let section: Arc<[u8]> = section.into();
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: the section ends in a length of zero, and stays where it is until `drop`.
        unsafe {
            __register_frame(section.as_ptr())
        };
        Self(section)
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
impl Drop for Registered {
    fn drop(&mut self) {
        // SAFETY: `new` registered it.
        unsafe { __deregister_frame(self.0.as_ptr()) }
    }
}
