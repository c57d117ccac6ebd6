//! Each guarded thread's second stack. The handler runs on it, and after that the recovery.

use std::{cell::Cell, ffi::c_void, mem, ptr, sync::OnceLock};

use libc::{SS_DISABLE, sigaltstack, stack_t};

const SIZE: usize = 256 << 10;
/// Inaccessible, below the stack. It is a whole page of any size.
const FENCE: usize = 64 << 10;

thread_local!(static BOTTOM: Cell<usize> = const { Cell::new(0) });

/// Gives this thread its stack, or returns false.
pub fn provide() -> bool {
    // A key's destructor runs after those of Rust's thread-locals, which may use guards.
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    // SAFETY: the mapping is new, and only `withdraw` unmaps it.
    unsafe {
        let key = KEY.get_or_init(|| {
            let mut key = 0;
            (libc::pthread_key_create(&mut key, Some(withdraw)) == 0).then_some(key)
        });
        let Some(key) = *key else { return false };
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK;
        let mapping = libc::mmap(ptr::null_mut(), FENCE + SIZE, libc::PROT_NONE, flags, -1, 0);
        if mapping == libc::MAP_FAILED {
            return false;
        }
        let bottom = mapping.byte_add(FENCE);
        if libc::mprotect(bottom, SIZE, libc::PROT_READ | libc::PROT_WRITE) != 0
            || libc::pthread_setspecific(key, mapping) != 0
        {
            libc::munmap(mapping, FENCE + SIZE);
            return false;
        }
        BOTTOM.set(bottom.expose_provenance());
        // Rust's own alternate stack has room for little more than the kernel's record.
        let present = alternate();
        if present.ss_flags & SS_DISABLE != 0 || present.ss_size < SIZE {
            sigaltstack(&stack_t { ss_sp: bottom, ss_flags: 0, ss_size: SIZE }, ptr::null_mut());
        }
    }
    true
}

fn alternate() -> stack_t {
    // SAFETY: it only reads, into a structure of integers.
    unsafe {
        let mut present = mem::zeroed();
        sigaltstack(ptr::null(), &mut present);
        present
    }
}

unsafe extern "C" fn withdraw(mapping: *mut c_void) {
    let present = alternate();
    // SAFETY: the thread is ending, and is not running on this stack.
    unsafe {
        if present.ss_sp.addr() == BOTTOM.replace(0) {
            sigaltstack(&stack_t { ss_flags: SS_DISABLE, ..present }, ptr::null_mut());
        }
        libc::munmap(mapping, FENCE + SIZE);
    }
    super::IS_PREPARED.set(false);
}

/// A stack pointer for recovering from a failure that arose at this one.
pub fn for_recovery(stack_pointer: usize) -> usize {
    /// Clears the red zone.
    const GAP: usize = 256;
    let bottom = BOTTOM.get();
    // The recovery makes guarded calls of its own, which may fail too.
    match bottom == 0 || (bottom..bottom + SIZE).contains(&stack_pointer) {
        true => stack_pointer.wrapping_sub(GAP) & !15,
        false => bottom + SIZE,
    }
}
