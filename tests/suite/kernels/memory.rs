//! Operands between guard pages, and functions that run on them.

use fortlift::Route;
use fortlift::host::{Callable, Jit};

use super::case::Case;
use super::spec::Spec;
use crate::support::Outcome;

/// A multiple of any page size.
const GUARD: usize = 1 << 16;
const ROOM: usize = 1 << 22;

#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// This many bytes after a guard page.
    After(usize),
    /// Up against the next guard page.
    AtEnd,
}

/// Bytes that have a page with no access on each side.
pub struct Fenced(*mut u8, usize);

impl Fenced {
    pub fn new() -> Self {
        Self::holding(ROOM)
    }

    pub fn holding(bytes: usize) -> Self {
        let room = bytes.max(1).next_multiple_of(GUARD);
        // SAFETY: a new mapping, of which the middle is then opened.
        unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let all =
                libc::mmap(std::ptr::null_mut(), room + 2 * GUARD, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(all, libc::MAP_FAILED);
            assert_eq!(libc::mprotect(all.add(GUARD), room, libc::PROT_READ | libc::PROT_WRITE), 0);
            Self(all.add(GUARD).cast(), room)
        }
    }

    pub fn put(&mut self, bytes: &[u8], place: Place) -> &mut [u8] {
        let start = if let Place::After(start) = place { start } else { self.1 - bytes.len() };
        // SAFETY: that is the open part of the mapping.
        let room = unsafe { std::slice::from_raw_parts_mut(self.0, self.1) };
        let part = &mut room[start..][..bytes.len()];
        part.copy_from_slice(bytes);
        part
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: the whole of what `new` mapped.
        unsafe { libc::munmap(self.0.sub(GUARD).cast(), self.1 + 2 * GUARD) };
    }
}

pub type Function = Callable<fn(*const i64, *mut u8)>;

pub fn compile(jit: &mut Jit, spec: &Spec, route: Route) -> Outcome<Function> {
    let name = format!("case{}", jit.module().declarations().get_functions().count());
    let id = jit.define(&name, &Spec::prototype(), |f, arguments| spec.emit(f, arguments, route));
    Ok(jit.function(id.map_err(|error| format!("{spec:?}: {error}"))?)?)
}

/// Holds one case at a time.
pub struct Stage {
    rooms: [Fenced; 3],
    images: [(Vec<u8>, usize); 3],
    header: Vec<i64>,
    result: Vec<u8>,
}

impl Stage {
    pub fn new() -> Self {
        let (rooms, images) = ([(); 3].map(|()| Fenced::new()), Default::default());
        Self { rooms, images, header: vec![0; 128], result: vec![0; ROOM] }
    }

    pub fn set(&mut self, case: &Case) {
        self.images =
            case.operands.each_ref().map(|array| array.image(cfg!(target_endian = "big")));
    }

    /// Runs on the case that was set, and gives the result's bytes.
    pub fn run(&mut self, function: &Function, case: &Case, place: Place) -> &[u8] {
        let offsets = std::array::from_fn(|operand| {
            let (bytes, first) = &self.images[operand];
            let address =
                self.rooms[operand].put(bytes, place).as_ptr().expose_provenance() + first;
            address as isize - self.header.as_ptr() as isize
        });
        let header = case.header(offsets);
        self.header[..header.len()].copy_from_slice(&header);
        self.result[..256].fill(0x55);
        // SAFETY: the header describes the operands, and no result is larger than they can be.
        unsafe { function.call(self.header.as_ptr(), self.result.as_mut_ptr()) };
        &self.result
    }
}
