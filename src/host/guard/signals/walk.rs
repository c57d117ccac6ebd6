//! Walks the stack by unwind tables. libgcc's unwinder would allocate, to sort those of JITs, and
//! would follow a damaged stack anywhere. Here only the stack below the guard is read.

use std::sync::{Mutex, PoisonError};

use cranelift_codegen::gimli::{
    self, BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindSection, UnwindTableRow,
};

use super::{Site, context};
use crate::host::guard::backtrace::{MOST_FRAMES, Trace};
use crate::host::{foreign::Object, jit::with_code_at};

/// How to get from an instruction to its function's caller.
#[derive(Clone, Copy)]
pub struct Rule {
    /// The caller's stack pointer is a register's value and an offset.
    stack: (Register, i64),
    /// Where these are saved, from that stack pointer, unless they are still in their registers.
    counter: Option<i64>,
    frame: Option<i64>,
}

const BY_FRAME_POINTER: Rule = Rule { stack: (context::FRAME, 16), counter: Some(-8), frame: Some(-16) };

struct OnStack;

impl UnwindContextStorage<usize> for OnStack {
    type Rules = [(Register, RegisterRule<usize>); 32];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

impl Rule {
    /// It allocates nothing, so a fault's handler may call it.
    pub fn in_object(object: &Object, counter: usize) -> Option<Self> {
        let index = object.unwind_index()?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index.as_ptr().addr() as u64);
        let index = EhFrameHdr::new(index, NativeEndian).parse(&bases, 8).ok()?;
        let gimli::Pointer::Direct(start) = index.eh_frame_ptr() else { return None };
        let tables = EhFrame::new(object.bytes_from(start as usize)?, NativeEndian);
        let (bases, mut scratch) = (bases.set_eh_frame(start), UnwindContext::new_in());
        let (index, find) = (index.table()?, EhFrame::cie_from_offset);
        let row = index.unwind_info_for_address(&tables, &bases, &mut scratch, counter as u64, find);
        Self::of_row(row.ok()?)
    }

    fn in_section(section: &[u8], counter: usize) -> Option<Self> {
        let (tables, mut scratch) = (EhFrame::new(section, NativeEndian), UnwindContext::new_in());
        let (bases, find) = (BaseAddresses::default(), EhFrame::cie_from_offset);
        Self::of_row(tables.unwind_info_for_address(&bases, &mut scratch, counter as u64, find).ok()?)
    }

    fn of_row(row: &UnwindTableRow<usize, OnStack>) -> Option<Self> {
        let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { return None };
        let [counter, frame] = [context::RETURN, context::FRAME].map(|it| match row.register(it) {
            Some(RegisterRule::Offset(offset)) => Some(offset),
            _ => None,
        });
        Some(Self { stack: (register, offset), counter, frame })
    }

    pub fn caller(self, site: Site, guard: usize) -> Option<Site> {
        let stack = match self.stack {
            (context::STACK, offset) => site.stack.wrapping_add_signed(offset as isize),
            (context::FRAME, offset) => site.frame.wrapping_add_signed(offset as isize),
            _ => return None,
        };
        let restored = |saved: Option<i64>, present| match saved {
            Some(offset) => context::read(stack.wrapping_add_signed(offset as isize), site, guard),
            None => Some(present),
        };
        let (counter, frame) = (restored(self.counter, site.link)?, restored(self.frame, site.frame)?);
        // AArch64 may sign a return address in its upper bits.
        let counter = if cfg!(target_arch = "aarch64") { counter & ((1 << 48) - 1) } else { counter };
        (stack < guard).then_some(Site { counter, stack, frame, link: 0 })
    }
}

/// What makes a rule out of date, if it changes.
#[derive(Clone, Copy, PartialEq)]
enum Version {
    Link(u64),
    LibrariesUnloaded(u64),
}

/// Reading a table takes far longer than the rest of a failure, and failures recur in few places.
fn remembered(counter: usize, version: Version, find: impl FnOnce() -> Option<Rule>) -> Option<Rule> {
    const PLACES: usize = 509;
    type Place = Mutex<Option<(usize, Version, Option<Rule>)>>;
    static RULES: [Place; PLACES] = [const { Mutex::new(None) }; PLACES];
    let mut place = RULES[counter % PLACES].lock().unwrap_or_else(PoisonError::into_inner);
    match *place {
        Some((at, known, rule)) if at == counter && known == version => rule,
        _ => place.insert((counter, version, find())).2,
    }
}

/// The calls between the site of a failure and a guard. `refused` is the address of a fault.
pub fn trace(mut site: Site, refused: Option<usize>, guard: usize) -> Trace {
    /// Room for this library's own frames, which a backtrace leaves out.
    const OWN_FRAMES: usize = 16;
    let unloaded = Version::LibrariesUnloaded(Object::unloaded_count());
    let mut calls = Vec::with_capacity(OWN_FRAMES);
    while calls.len() < MOST_FRAMES + OWN_FRAMES && (site.counter != 0 || calls.is_empty()) {
        // A call may be the last instruction of its function.
        let counter = site.counter - usize::from(!calls.is_empty());
        let generated = with_code_at(counter, |code| {
            let find = || Rule::in_section(&code.frames, counter);
            (remembered(counter, Version::Link(code.link), find), Some(code.locate(counter)))
        });
        // Code in no object is a trampoline or another JIT's, and Cranelift keeps frame pointers.
        let find = || Object::at(counter).map_or(Some(BY_FRAME_POINTER), |it| Rule::in_object(&it, counter));
        let (rule, location) = generated.unwrap_or_else(|| (remembered(counter, unloaded, find), None));
        // A call to a wild address has made no frame, nor has a routine that came as bare bytes.
        let has_no_frame = refused == Some(counter) || rule.is_none() && location.is_some();
        let caller = match rule {
            _ if calls.is_empty() && has_no_frame => context::before_call(site, guard),
            // A probe of the stack has no tables.
            None if calls.is_empty() => BY_FRAME_POINTER.caller(site, guard),
            _ => rule.and_then(|rule| rule.caller(site, guard)),
        };
        calls.push((counter, location));
        let Some(caller) = caller else { break };
        site = caller;
    }
    Trace(calls)
}
