//! A few instructions that give a function a fifth argument, so that one function can stand in for
//! those of many libraries.
//!
//! They first touch the stack a page further down. If it is about to overflow, it then does so
//! here, and not in `malloc` or with a lock half taken.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::{io, ptr};

/// A register that a function does not take, before the fifth.
pub type Unused = std::mem::MaybeUninit<usize>;

/// What an import is to be bound to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Thunk {
    function: usize,
    fifth: usize,
}

impl Thunk {
    pub fn new(function: *const (), fifth: usize) -> Self {
        Self { function: function.expose_provenance(), fifth }
    }

    /// Only the probe, for a function of at most four integers and pointers.
    pub fn probing(function: usize) -> Self {
        Self { function, fifth: 0 }
    }

    fn code(self) -> Vec<u8> {
        let [function, fifth] = [self.function, self.fifth].map(usize::to_ne_bytes);
        cfg_select! {
            target_arch = "x86_64" => {
                let parts: [&[u8]; _] = [
                    b"\x48\x81\xec\x00\x10\x00\x00", // sub rsp, 4096
                    b"\x4c\x8b\x1c\x24",             // mov r11, [rsp]
                    b"\x48\x81\xc4\x00\x10\x00\x00", // add rsp, 4096
                    b"\x49\xb8", &fifth,             // mov r8, fifth
                    b"\x49\xbb", &function,          // mov r11, function
                    b"\x41\xff\xe3",                 // jmp r11
                ];
                parts.concat()
            }
            _ => {
                let words: [u32; _] = [
                    0xd140_07ff, // sub sp, sp, 4096
                    0xf940_03f0, // ldr x16, [sp]
                    0x9140_07ff, // add sp, sp, 4096
                    0x5800_0064, // ldr x4, fifth
                    0x5800_0090, // ldr x16, function
                    0xd61f_0200, // br x16
                ];
                [words.map(u32::to_le_bytes).as_flattened(), &fifth, &function].concat()
            }
        }
    }

    /// Where its code is. That is made once, and never freed.
    pub fn address(self) -> io::Result<usize> {
        static MADE: Mutex<BTreeMap<Thunk, usize>> = Mutex::new(BTreeMap::new());
        let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&address) = made.get(&self) {
            return Ok(address);
        }
        let (code, flags) = (self.code(), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the page is new, and is never writable and executable at once. Making it
        // executable also brings the instruction cache up to date.
        let address = unsafe {
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let page = libc::mmap(ptr::null_mut(), code.len(), access, flags, -1, 0);
            if page == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            ptr::copy_nonoverlapping(code.as_ptr(), page.cast(), code.len());
            if libc::mprotect(page, code.len(), libc::PROT_READ | libc::PROT_EXEC) != 0 {
                let cause = io::Error::last_os_error();
                libc::munmap(page, code.len());
                return Err(cause);
            }
            page.expose_provenance()
        };
        made.insert(self, address);
        Ok(address)
    }
}

/// Records to pass as the fifth argument, one for each original function. They are never freed.
pub struct Records<T: 'static>(Mutex<BTreeMap<usize, &'static T>>);

impl<T> Records<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn address(&self, original: usize, make: impl FnOnce() -> T) -> usize {
        let mut records = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let record = *records.entry(original).or_insert_with(|| Box::leak(Box::new(make())));
        ptr::from_ref(record).expose_provenance()
    }
}
