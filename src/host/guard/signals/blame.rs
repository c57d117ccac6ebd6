//! Whose code a fault is in. It runs in the signal handler, so it allocates nothing.
//!
//! A fault in the C library is that of its caller. One in the program that holds this library is
//! the host's, unless it is under one of the functions that we give Fortran to call: those are in
//! the section `fortlift_entries`.

use cranelift_codegen::gimli::{
    self, BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindSection, UnwindTableRow,
};

use super::{Site, context};
use crate::host::foreign::Object;

/// More than the C library or one of our entries ever has.
const MOST_FRAMES: usize = 64;

/// If `has_called`, the counter is a return address.
pub fn is_the_hosts(mut site: Site, mut has_called: bool, guard: usize) -> bool {
    unsafe extern "C" {
        static __start_fortlift_entries: u8;
        static __stop_fortlift_entries: u8;
    }
    let entries =
        (&raw const __start_fortlift_entries).addr()..(&raw const __stop_fortlift_entries).addr();
    let mut is_in_host = false;
    for _ in 0..MOST_FRAMES {
        // A call may be the last instruction of its function.
        let counter = site.counter.wrapping_sub(has_called.into());
        if entries.contains(&counter) {
            return false;
        }
        let Some(object) = Object::at(counter) else { break };
        let is_host = object.is_program() || object.contains(entries.start) || object.is_rusts();
        if !is_host && !object.is_system() {
            break;
        }
        is_in_host |= is_host;
        let Some(next) = caller(&object, counter, site, guard) else { break };
        (site, has_called) = (next, true);
    }
    is_in_host
}

struct OnStack;

impl UnwindContextStorage<usize> for OnStack {
    type Rules = [(Register, RegisterRule<usize>); 32];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

/// One step by the object's unwind tables. libgcc's unwinder would allocate, to sort those of JITs.
fn caller(object: &Object, counter: usize, site: Site, guard: usize) -> Option<Site> {
    let index = object.unwind_index()?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(index.as_ptr().addr() as u64);
    let index = EhFrameHdr::new(index, NativeEndian).parse(&bases, 8).ok()?;
    let gimli::Pointer::Direct(start) = index.eh_frame_ptr() else { return None };
    let tables = EhFrame::new(object.bytes_from(start as usize)?, NativeEndian);
    let (bases, mut scratch) = (bases.set_eh_frame(start), UnwindContext::<_, OnStack>::new_in());
    let find = EhFrame::cie_from_offset;
    let row = (index.table()?)
        .unwind_info_for_address(&tables, &bases, &mut scratch, counter as u64, find)
        .ok()?;
    let stack = match *row.cfa() {
        CfaRule::RegisterAndOffset { register: context::STACK, offset } => (site.stack, offset),
        CfaRule::RegisterAndOffset { register: context::FRAME, offset } => (site.frame, offset),
        _ => return None,
    };
    let stack = stack.0.wrapping_add_signed(stack.1 as isize);
    let restored = |register, present| match row.register(register) {
        Some(RegisterRule::Offset(offset)) => {
            context::read(stack.wrapping_add_signed(offset as isize), site, guard)
        }
        _ => Some(present),
    };
    let (counter, frame) =
        (restored(context::RETURN, site.link)?, restored(context::FRAME, site.frame)?);
    // AArch64 may sign a return address in its upper bits.
    let counter = if cfg!(target_arch = "aarch64") { counter & ((1 << 48) - 1) } else { counter };
    (stack < guard).then_some(Site { counter, stack, frame, link: 0 })
}
