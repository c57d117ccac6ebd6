//! Learns that a panic will leave a guarded call, while the frames of that call are still intact.
//!
//! The unwinder first searches for a frame that catches, and only then unwinds. It asks each frame's
//! personality routine on the way, so a frame of ours just inside the guard's `catch_unwind` is told.

/// Calls `body`. If a panic is about to unwind out of that, [`tidy`](super::tidy) runs first.
#[inline(always)]
pub(super) fn watching<F: FnMut()>(body: &mut F) {
    extern "C-unwind" fn call<F: FnMut()>(body: *mut u8) {
        // SAFETY: the address of `body`, passed below.
        unsafe { (*body.cast::<F>())() }
    }
    watched(std::ptr::from_mut(body).cast(), call::<F>);
}

type Body = extern "C-unwind" fn(*mut u8);

cfg_select! {
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")) => {
        #[unsafe(naked)]
        extern "C-unwind" fn watched(data: *mut u8, body: Body) {
            std::arch::naked_asm!(
                ".cfi_startproc",
                // A signed offset of four bytes from where it is stored.
                ".cfi_personality 0x1b, {personality}",
                cfg_select! {
                    target_arch = "x86_64" => {
                        "push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; mov rbp, rsp
                         call rsi
                         pop rbp; .cfi_def_cfa_offset 8; .cfi_restore rbp"
                    }
                    _ => {
                        "stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16
                         .cfi_offset x29, -16; .cfi_offset x30, -8; mov x29, sp
                         blr x1
                         ldp x29, x30, [sp], 16; .cfi_def_cfa_offset 0
                         .cfi_restore x29; .cfi_restore x30"
                    }
                },
                "ret",
                ".cfi_endproc",
                personality = sym personality,
            )
        }

        extern "C" fn personality(_version: i32, actions: i32) -> i32 {
            const SEARCH_PHASE: i32 = 1;
            const CONTINUE_UNWIND: i32 = 8;
            if actions & SEARCH_PHASE != 0 && super::is_guarded() {
                // SAFETY: nothing has been unwound, and the next frame that catches is the guard's.
                unsafe { super::tidy() }
            }
            CONTINUE_UNWIND
        }
    }
    _ => {
        fn watched(data: *mut u8, body: Body) {
            body(data);
        }
    }
}
