//! Leaving frames that have no unwind information, as `longjmp` does.
//!
//! Rust cannot call `setjmp`, which returns twice. Here the call that may be abandoned is made
//! inside one `asm!` block, which the compiler sees end once, with every register overwritten
//! but those few that it reserves; those are kept in the [`Landing`].

/// Where an abandoned call resumes: an address, the reserved registers and the rounding mode.
#[derive(Default)]
#[repr(C)]
pub(super) struct Landing([usize; 5]);

impl Landing {
    /// The frames of the call lie below this.
    pub fn stack_pointer(&self) -> usize {
        self.0[1]
    }
}

/// The registers from which a thread's frames can be walked.
#[derive(Clone, Copy, Default)]
pub(super) struct Site {
    pub counter: usize,
    pub stack: usize,
    pub frame: usize,
    /// The return address, on a processor that keeps it in a register.
    pub link: usize,
}

impl Site {
    #[inline(always)]
    pub fn here() -> Self {
        let mut site = Self::default();
        // SAFETY: it only reads registers.
        unsafe {
            cfg_select! {
                target_arch = "x86_64" => {
                    std::arch::asm!(
                        "lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
                        out("rax") site.counter, out("rcx") site.stack, out("rdx") site.frame,
                        options(nomem, nostack, preserves_flags),
                    )
                }
                target_arch = "aarch64" => {
                    std::arch::asm!(
                        "adr x0, .", "mov x1, sp", "mov x2, x29", "mov x3, x30",
                        out("x0") site.counter, out("x1") site.stack, out("x2") site.frame,
                        out("x3") site.link,
                        options(nomem, nostack, preserves_flags),
                    )
                }
                _ => { std::ptr::write(&mut site, Self::default()) }
            }
        }
        site
    }
}

/// Overflows the stack now if the next 7 KiB would. Later, `malloc` might be holding its lock, or a
/// list be half changed.
///
/// Its steps are less than a page: they must not pass over the guard page, and a load that is whole
/// pages from the return address would wait for the store of that.
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[unsafe(naked)]
#[unsafe(link_section = "fortlift_entries")]
pub(in crate::host) extern "C" fn probe_stack() {
    cfg_select! {
        target_arch = "x86_64" => {
            std::arch::naked_asm!(
                "sub rsp, 7168", "mov rax, [rsp + 3584]", "mov rax, [rsp]", "add rsp, 7168", "ret",
            )
        }
        _ => {
            std::arch::naked_asm!(
                "sub sp, sp, 3584", "ldr x0, [sp]", "sub sp, sp, 3584", "ldr x0, [sp]",
                "add sp, sp, 3584", "add sp, sp, 3584", "ret",
            )
        }
    }
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub(in crate::host) fn probe_stack() {}

/// Whether [`leave`] exists for this processor.
pub(super) const AVAILABLE: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

/// Calls `body(data)`. Returns when that returns, or when it calls [`leave`] with this landing.
///
/// # Safety
///
/// `landing` must be writable, and the call sound.
#[inline(never)]
pub(super) unsafe fn enter(
    landing: *mut Landing,
    body: unsafe extern "C" fn(*mut u8),
    data: *mut u8,
) {
    // SAFETY: both ways to the label leave the stack pointer and the reserved registers as they
    // were, and every other register is declared overwritten.
    unsafe {
        cfg_select! {
            target_arch = "x86_64" => {
                std::arch::asm!(
                    "lea rax, [rip + 2f]",
                    "mov [rdx], rax",
                    "mov [rdx + 8], rsp",
                    "mov [rdx + 16], rbp",
                    "mov [rdx + 24], rbx",
                    "stmxcsr [rdx + 32]",
                    "fnstcw [rdx + 36]",
                    // Windows takes the argument in rcx, and wants room to spill four.
                    ".if {windows}", "mov rcx, rdi", "sub rsp, 32", ".endif",
                    "call rsi",
                    ".if {windows}", "add rsp, 32", ".endif",
                    "2:",
                    windows = const cfg!(windows) as u8,
                    in("rdi") data, in("rsi") body, in("rdx") landing,
                    out("r12") _, out("r13") _, out("r14") _, out("r15") _,
                    clobber_abi("sysv64"),
                )
            }
            target_arch = "aarch64" => {
                std::arch::asm!(
                    "adr x3, 2f",
                    "mov x4, sp",
                    "mrs x5, fpcr",
                    "stp x3, x4, [x2]",
                    "stp x29, x19, [x2, 16]",
                    "str x5, [x2, 32]",
                    "blr x1",
                    "2:",
                    in("x0") data, in("x1") body, in("x2") landing,
                    out("x20") _, out("x21") _, out("x22") _, out("x23") _, out("x24") _,
                    out("x25") _, out("x26") _, out("x27") _, out("x28") _,
                    clobber_abi("C"),
                )
            }
            _ => {
                let _ = landing;
                body(data)
            }
        }
    }
}

/// Makes the [`enter`] that filled this landing return.
///
/// # Safety
///
/// That call must be under way on this thread, and no frame since may need to be dropped.
pub(super) unsafe fn leave(landing: *const Landing) -> ! {
    // SAFETY: restores what `enter` saved, whose frame is live.
    unsafe {
        cfg_select! {
            target_arch = "x86_64" => {
                std::arch::asm!(
                    "mov rsp, [rdi + 8]",
                    "mov rbp, [rdi + 16]",
                    "mov rbx, [rdi + 24]",
                    "ldmxcsr [rdi + 32]",
                    // A fault may have left values on the x87's stack, and an exception pending.
                    "fninit",
                    "fldcw [rdi + 36]",
                    "jmp [rdi]",
                    in("rdi") landing,
                    options(noreturn),
                )
            }
            target_arch = "aarch64" => {
                std::arch::asm!(
                    "ldp x3, x4, [x0]",
                    "ldp x29, x19, [x0, 16]",
                    "ldr x5, [x0, 32]",
                    "mov sp, x4",
                    "msr fpcr, x5",
                    // Unlike `br`, a return needs no BTI landing pad.
                    "ret x3",
                    in("x0") landing,
                    options(noreturn),
                )
            }
            _ => {
                let _ = landing;
                std::process::abort()
            }
        }
    }
}
