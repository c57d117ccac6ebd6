//! gdb's JIT interface: a list of ELF files in memory, and a function that gdb stops in to read it.
//!
//! Its two symbols are weak, so another JIT in the program may define them too. That one has a lock
//! of its own for the list, so we leave the list alone unless a debugger wants it.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, ptr, thread};

use cranelift_codegen::gimli::LittleEndian;
use cranelift_codegen::gimli::write::{Address, EndianVec};
use elf::abi;

use super::code_map::Code;
use crate::error::Result;
use crate::host::debug_lines::{Described, debug_sections};

// Link-time optimisation joins the assembly of two copies of this crate.
std::arch::global_asm!(
    ".ifndef __fortlift_jit_debug_lock",
    ".weak __jit_debug_register_code, __jit_debug_descriptor, __fortlift_jit_debug_lock",
    ".pushsection .text.__jit_debug_register_code, \"ax\", %progbits",
    ".balign 4",
    ".type __jit_debug_register_code, %function",
    "__jit_debug_register_code: ret",
    ".size __jit_debug_register_code, . - __jit_debug_register_code",
    ".popsection",
    ".pushsection .data.__jit_debug_descriptor, \"aw\", %progbits",
    ".balign 8",
    ".type __jit_debug_descriptor, %object",
    "__jit_debug_descriptor: .long 1, 0",
    ".quad 0, 0",
    ".size __jit_debug_descriptor, 24",
    "__fortlift_jit_debug_lock: .byte 0",
    ".popsection",
    ".endif",
);

unsafe extern "C" {
    fn __jit_debug_register_code();
    static mut __jit_debug_descriptor: Descriptor;
    /// All copies of this crate share it, as they do the list.
    safe static __fortlift_jit_debug_lock: AtomicBool;
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: Action,
    changed: *mut Entry,
    first: *mut Entry,
}

#[repr(transparent)]
struct Action(u32);

const REGISTER: Action = Action(1);
const UNREGISTER: Action = Action(2);

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    length: u64,
}

/// Keeps a file on the list.
pub(super) struct Record {
    entry: *mut Entry,
    _file: Vec<u8>,
}

// SAFETY: the entry is touched only under the lock.
unsafe impl Send for Record {}
// SAFETY: as above.
unsafe impl Sync for Record {}

/// A debugger that follows the interface has a breakpoint in the function, which costs no system
/// call to see.
fn is_wanted() -> bool {
    const BREAKPOINT: &[u8] = if cfg!(target_arch = "x86_64") { &[0xcc] } else { &[0, 0, 0x20, 0xd4] };
    static IS_FORCED: LazyLock<bool> =
        LazyLock::new(|| env::var_os("FORTLIFT_GDB").is_some_and(|choice| choice == "1"));
    let code = __jit_debug_register_code as *const u8;
    // SAFETY: the function has an instruction, and code is readable.
    let is_same = |(at, byte): (usize, &u8)| unsafe { code.add(at).read_volatile() } == *byte;
    *IS_FORCED || BREAKPOINT.iter().enumerate().all(is_same)
}

/// Changes the list, and then lets the debugger look.
fn change(action: Action, entry: *mut Entry, edit: impl FnOnce(&mut *mut Entry)) {
    while __fortlift_jit_debug_lock.swap(true, Ordering::Acquire) {
        thread::yield_now();
    }
    // SAFETY: we hold the lock, and the function does nothing.
    unsafe {
        let descriptor = &raw mut __jit_debug_descriptor;
        edit(&mut (*descriptor).first);
        ((*descriptor).action, (*descriptor).changed) = (action, entry);
        __jit_debug_register_code();
    }
    __fortlift_jit_debug_lock.store(false, Ordering::Release);
}

impl Record {
    /// Describes the functions of one link, which are in order, if a debugger wants them.
    pub fn new(functions: &[Code]) -> Result<Option<Self>> {
        if functions.is_empty() || !is_wanted() {
            return Ok(None);
        }
        let (file, null) = (elf_file(functions)?, ptr::null_mut());
        let entry = Entry { next: null, previous: null, file: file.as_ptr(), length: file.len() as u64 };
        let entry = Box::into_raw(Box::new(entry));
        // SAFETY: the entries on the list are live.
        change(REGISTER, entry, |first| unsafe {
            (*entry).next = std::mem::replace(first, entry);
            (*entry).next.as_mut().into_iter().for_each(|next| next.previous = entry);
        });
        Ok(Some(Self { entry, _file: file }))
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        // SAFETY: the entries on the list are live, and this one is freed once it is off it.
        unsafe {
            change(UNREGISTER, self.entry, |first| {
                let Entry { next, previous, .. } = *self.entry;
                *previous.as_mut().map_or(first, |previous| &mut previous.next) = next;
                next.as_mut().into_iter().for_each(|next| next.previous = previous);
            });
            drop(Box::from_raw(self.entry));
        }
    }
}

/// A file of DWARF's sections, and an empty one that stands where the code is.
fn elf_file(functions: &[Code]) -> Result<Vec<u8>> {
    const HEADER: u16 = 64;
    let described = Vec::from_iter(functions.iter().map(|code| Described {
        symbol: &code.name,
        start: Address::Constant(code.start as u64),
        length: code.length as u64,
        lines: &code.lines,
    }));
    let mut sections = vec![(".eh_frame", functions[0].frames.to_vec())];
    let debug = debug_sections(&described, EndianVec::new(LittleEndian))?;
    sections.extend(debug.into_iter().map(|(id, bytes)| (id.name(), bytes.into_vec())));

    let (mut file, mut table, mut names) = (vec![0; HEADER.into()], vec![0; HEADER.into()], vec![0]);
    let mut header = |name: &str, kind: u32, flags: u32, [address, offset, size]: [usize; 3]| {
        table.extend([names.len() as u32, kind].map(u32::to_le_bytes).as_flattened());
        let rest = [flags as usize, address, offset, size, 0, 1, 0];
        table.extend(rest.map(usize::to_le_bytes).as_flattened());
        names.extend(name.bytes().chain([0]));
        names.clone()
    };
    let (start, last) = (functions[0].start, &functions[functions.len() - 1]);
    let text = [start, 0, last.start + last.length - start];
    header(".text", abi::SHT_NOBITS, abi::SHF_ALLOC | abi::SHF_EXECINSTR, text);
    let mut length = 0;
    for (name, bytes) in &sections {
        length = header(name, abi::SHT_PROGBITS, 0, [0, file.len(), bytes.len()]).len();
        file.extend(bytes);
    }
    file.extend(header("", abi::SHT_STRTAB, 0, [0, file.len(), length + 1]));
    file.resize(file.len().next_multiple_of(8), 0);

    let machine = if cfg!(target_arch = "x86_64") { abi::EM_X86_64 } else { abi::EM_AARCH64 };
    let count = (table.len() / usize::from(HEADER)) as u16;
    let start: [&[u8]; _] = [
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0",
        &[abi::ET_REL, machine, abi::EV_CURRENT.into(), 0].map(u16::to_le_bytes).concat(),
        &[0, 0, file.len()].map(usize::to_le_bytes).concat(),
        &[0, 0, HEADER, 0, 0, HEADER, count, count - 1].map(u16::to_le_bytes).concat(),
    ];
    file[..HEADER.into()].copy_from_slice(&start.concat());
    Ok([file, table].concat())
}
