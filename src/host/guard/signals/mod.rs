//! Turns a fault in guarded code into an incident, and passes every other signal on.
//!
//! The handler allocates nothing. It records the incident and returns, with the thread's registers
//! changed so that it goes on in [`recover`].

mod blame;
mod context;
mod damage;
mod explain;
mod names;
mod stack;
mod walk;

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Once, OnceLock};
use std::{cell::Cell, mem, ptr};

use libc::{SIG_DFL, SIG_IGN, SIGBUS, SIGFPE, SIGILL, SIGSEGV, sigaction, siginfo_t, ucontext_t};

use super::frame::{Cause, Frame, INNERMOST, Incident};
use super::jump::Site;
use super::{FailureKind, recover};

pub use damage::{interrupts, is_overrun};
pub use {explain::explain, names::stack_frames, walk::trace};

const SIGNALS: [c_int; 4] = [SIGSEGV, SIGBUS, SIGFPE, SIGILL];

/// What was to be done with each of them before.
static PREVIOUS: OnceLock<[Previous; 4]> = OnceLock::new();
static IS_DECLINED: AtomicBool = AtomicBool::new(false);

struct Previous {
    action: sigaction,
    /// The handler has run, and has asked for the default from then on.
    is_spent: AtomicBool,
}

thread_local!(static IS_PREPARED: Cell<bool> = const { Cell::new(false) });

pub fn decline() {
    IS_DECLINED.store(true, Relaxed);
}

#[inline]
pub fn prepare() {
    if !IS_PREPARED.get() {
        prepare_thread();
    }
}

#[cold]
fn prepare_thread() {
    static INSTALL: Once = Once::new();
    if !IS_DECLINED.load(Relaxed) {
        INSTALL.call_once(|| {
            // These are known before the handler can run.
            PREVIOUS.get_or_init(|| {
                SIGNALS.map(|signal| Previous { action: action(signal), is_spent: false.into() })
            });
            SIGNALS.into_iter().for_each(|signal| set_action(signal, handle as *const () as usize));
        });
        // With no memory for a stack, the next guard tries again.
        if !stack::provide() {
            return;
        }
    }
    IS_PREPARED.set(true);
}

fn action(signal: c_int) -> sigaction {
    // SAFETY: it only reads, into a structure of integers.
    unsafe {
        let mut action = mem::zeroed();
        sigaction(signal, ptr::null(), &mut action);
        action
    }
}

fn set_action(signal: c_int, handler: usize) {
    // SAFETY: the handler is `handle` or the default.
    unsafe {
        let mut action: sigaction = mem::zeroed();
        action.sa_sigaction = handler;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        sigaction(signal, &action, ptr::null_mut());
    }
}

/// It is among the entries so that their section exists in every program that looks for it.
#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn handle(signal: c_int, about: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both, and a listed frame is live.
    unsafe {
        let is_fault = (*about).si_code > 0;
        let frame = INNERMOST.get().as_mut().filter(|_| is_fault && !IS_DECLINED.load(Relaxed));
        if !frame.is_some_and(|frame| catch(frame, &*about, &mut *context.cast())) {
            pass_on(signal, about, context, is_fault);
        }
    }
}

/// Apart from `handle`, which may run on the small alternate stack of a thread that has no guard.
#[inline(never)]
fn catch(frame: &mut Frame, about: &siginfo_t, context: &mut ucontext_t) -> bool {
    let (site, guard) = (context::site(context), frame.landing.stack_pointer());
    // SAFETY: every fault has an address.
    let address = unsafe { about.si_addr() }.addr();
    let is_jump = matches!(about.si_signo, SIGSEGV | SIGBUS) && address == site.counter;
    let start = if is_jump { context::before_call(site, guard) } else { Some(site) };
    if start.is_some_and(|start| blame::is_the_hosts(start, is_jump, guard)) {
        return false;
    }
    frame.incident = Some(Incident { cause: cause(about, address, site, guard), site });
    context::redirect(context, stack::for_recovery(site.stack), recover);
    true
}

fn cause(about: &siginfo_t, address: usize, site: Site, guard: usize) -> Cause<'static> {
    use FailureKind::*;
    /// `FPE_INTDIV` and `FPE_INTOVF` are followed by the floating-point exceptions.
    const FLOATING: [&str; 5] = [
        "floating-point division by zero",
        "floating-point overflow",
        "floating-point underflow",
        "inexact floating-point result",
        "invalid floating-point operation",
    ];
    /// How far below the stack pointer a push, the red zone or a probe may reach.
    const REACH: usize = 64 << 10;
    let plain = |kind, message: &'static str| Cause::new(kind, None, message.as_bytes());
    let is_in_stack = (site.stack.saturating_sub(REACH)..guard).contains(&address);
    match (about.si_signo, about.si_code) {
        (SIGFPE, 1 | 2) => plain(DivisionByZero, "integer division by zero or overflow"),
        (SIGFPE, code) => {
            let name = FLOATING.get(code as usize - 3);
            plain(FloatingPoint, name.unwrap_or(&"floating-point exception"))
        }
        (SIGILL, _) => plain(Trap, "trap or illegal instruction"),
        // The processor does not say which address, if it is outside the address space or misaligned.
        (_, libc::SI_KERNEL) => plain(InvalidAddress, "invalid address"),
        _ if is_in_stack && address != site.counter => plain(StackOverflow, "stack overflow"),
        _ => Cause { address: Some(address), ..plain(InvalidAddress, "invalid address") },
    }
}

/// Does what would have been done with no guard.
///
/// # Safety
///
/// The arguments must be those of a handler.
unsafe fn pass_on(signal: c_int, about: *mut siginfo_t, context: *mut c_void, is_fault: bool) {
    type Full = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
    type Plain = unsafe extern "C" fn(c_int);
    let mut all = SIGNALS.iter().zip(PREVIOUS.get().into_iter().flatten());
    let Some((_, Previous { action: previous, is_spent })) = all.find(|(it, _)| **it == signal)
    else {
        return;
    };
    let handler = if is_spent.load(Relaxed) { SIG_DFL } else { previous.sa_sigaction };
    // SAFETY: a handler is called as its flags say. Returning from this one restores the mask.
    unsafe {
        if handler == SIG_DFL || handler == SIG_IGN && is_fault {
            set_action(signal, SIG_DFL);
            // A fault recurs by itself, and a core file then shows where.
            if !is_fault {
                libc::raise(signal);
            }
        } else if handler != SIG_IGN {
            is_spent.fetch_or(previous.sa_flags & libc::SA_RESETHAND != 0, Relaxed);
            if previous.sa_flags & libc::SA_NODEFER != 0 {
                let interrupted = &raw const (*context.cast::<ucontext_t>()).uc_sigmask;
                libc::pthread_sigmask(libc::SIG_SETMASK, interrupted, ptr::null_mut());
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &previous.sa_mask, ptr::null_mut());
            let installed = action(signal).sa_sigaction;
            match previous.sa_flags & libc::SA_SIGINFO {
                0 => mem::transmute::<usize, Plain>(handler)(signal),
                _ => mem::transmute::<usize, Full>(handler)(signal, about, context),
            }
            // Rust's handler removes what it takes for itself, and guards must outlive a `kill`.
            if action(signal).sa_sigaction == SIG_DFL && installed == handle as *const () as usize {
                is_spent.store(true, Relaxed);
                set_action(signal, installed);
            }
        }
    }
}

/// Calls `recover` where it has room and overwrites none of the frames above `site`.
///
/// # Safety
///
/// The call must be sound.
#[inline(always)]
pub unsafe fn on_recovery_stack(site: Site, recover: unsafe extern "C" fn() -> !) -> ! {
    // SAFETY: the caller's promise, and nothing is using that stack.
    unsafe { context::switch(stack::for_recovery(site.stack), recover) }
}
