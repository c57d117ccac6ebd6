//! The registers of an interrupted thread, on each processor.

use cranelift_codegen::gimli::{self, Register};
use libc::ucontext_t;

use super::Site;

type Recover = unsafe extern "C" fn() -> !;

/// A word of the stack between a site and its guard.
pub fn read(address: usize, site: Site, guard: usize) -> Option<usize> {
    /// An epilogue leaves saved registers just below the stack pointer.
    const RED_ZONE: usize = 128;
    let is_valid = (site.stack.saturating_sub(RED_ZONE)..guard).contains(&address);
    // SAFETY: the thread stored a register there.
    is_valid
        .then(|| unsafe { std::ptr::with_exposed_provenance::<usize>(address).read_unaligned() })
}

cfg_select! {
    target_arch = "x86_64" => {
        use libc::{REG_EFL, REG_RBP, REG_RIP, REG_RSP};

        pub const STACK: Register = gimli::X86_64::RSP;
        pub const FRAME: Register = gimli::X86_64::RBP;
        pub const RETURN: Register = gimli::X86_64::RA;

        pub fn site(context: &ucontext_t) -> Site {
            let [counter, stack, frame] = [REG_RIP, REG_RSP, REG_RBP]
                .map(|register| context.uc_mcontext.gregs[register as usize] as usize);
            Site { counter, stack, frame, link: 0 }
        }

        /// The caller of a function that has not yet done anything.
        pub fn before_call(site: Site, guard: usize) -> Option<Site> {
            Some(Site { counter: read(site.stack, site, guard)?, stack: site.stack + 8, ..site })
        }

        pub fn redirect(context: &mut ucontext_t, stack: usize, recover: Recover) {
            const DIRECTION_FLAG: i64 = 1 << 10;
            let registers = &mut context.uc_mcontext.gregs;
            registers[REG_RDI] = stack as i64;
            registers[REG_RSI] = recover as usize as i64;
            registers[REG_RIP as usize] = switch as *const () as i64;
            registers[REG_EFL as usize] &= !DIRECTION_FLAG;
        }

        const REG_RDI: usize = libc::REG_RDI as usize;
        const REG_RSI: usize = libc::REG_RSI as usize;

        /// Calls `recover` as the first frame of that stack. It uses none of the present one.
        #[unsafe(naked)]
        pub unsafe extern "C" fn switch(stack: usize, recover: Recover) -> ! {
            std::arch::naked_asm!("mov rsp, rdi", "xor ebp, ebp", "push rbp", "jmp rsi")
        }
    }
    _ => {
        pub const STACK: Register = gimli::AArch64::SP;
        pub const FRAME: Register = gimli::AArch64::X29;
        pub const RETURN: Register = gimli::AArch64::X30;

        pub fn site(context: &ucontext_t) -> Site {
            let machine = &context.uc_mcontext;
            let [counter, stack, frame, link] =
                [machine.pc, machine.sp, machine.regs[29], machine.regs[30]].map(|it| it as usize);
            Site { counter, stack, frame, link }
        }

        /// The caller of a function that has not yet done anything.
        pub fn before_call(site: Site, _: usize) -> Option<Site> {
            Some(Site { counter: site.link, ..site })
        }

        pub fn redirect(context: &mut ucontext_t, stack: usize, recover: Recover) {
            let machine = &mut context.uc_mcontext;
            machine.regs[0] = stack as u64;
            machine.regs[1] = recover as usize as u64;
            machine.pc = switch as *const () as u64;
        }

        /// Calls `recover` as the first frame of that stack. It uses none of the present one.
        #[unsafe(naked)]
        pub unsafe extern "C" fn switch(stack: usize, recover: Recover) -> ! {
            std::arch::naked_asm!("mov sp, x0", "mov x29, xzr", "mov x30, xzr", "mov x16, x1", "br x16")
        }
    }
}
