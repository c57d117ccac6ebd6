//! A program or shared library as the loader has mapped it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{self, with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, ops::Range, slice};

use elf::abi;
use libc::{Elf64_Phdr, Elf64_Sym};

/// It is valid while the library stays loaded.
#[derive(Clone, Copy)]
pub struct Object {
    /// What the loader has added to the file's addresses.
    pub bias: usize,
    pub(super) name: &'static CStr,
    headers: &'static [Elf64_Phdr],
}

/// An entry of the table through which an object reaches a function.
pub struct Import {
    pub name: &'static CStr,
    slot: &'static AtomicUsize,
}

impl Import {
    pub fn target(&self) -> usize {
        self.slot.load(Ordering::Relaxed)
    }
}

impl Object {
    /// It allocates nothing, and the loader's lock is recursive, so a fault's handler may call it.
    pub fn at(address: usize) -> Option<Self> {
        type Search = (usize, Option<Object>);
        unsafe extern "C" fn visit(
            about: *mut libc::dl_phdr_info,
            _: usize,
            search: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader describes an object, and `search` is the one below.
            let (object, (address, found)) = unsafe {
                let about = &*about;
                let name =
                    if about.dlpi_name.is_null() { c"" } else { CStr::from_ptr(about.dlpi_name) };
                let headers = slice::from_raw_parts(about.dlpi_phdr, about.dlpi_phnum.into());
                (
                    Object { bias: about.dlpi_addr as usize, name, headers },
                    &mut *search.cast::<Search>(),
                )
            };
            *found = object.contains(*address).then_some(object);
            found.is_some().into()
        }
        let mut search: Search = (address, None);
        // SAFETY: the types match.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        search.1
    }

    /// How many objects the loader has unloaded. Until that changes, an address stays one object's.
    pub fn unloaded_count() -> u64 {
        unsafe extern "C" fn visit(about: *mut libc::dl_phdr_info, _: usize, count: *mut c_void) -> c_int {
            // SAFETY: the loader describes an object, and `count` is the one below.
            unsafe { *count.cast() = (*about).dlpi_subs };
            1
        }
        let mut count = 0_u64;
        // SAFETY: the types match.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut count).cast()) };
        count
    }

    /// The program's is empty.
    pub fn path(&self) -> &std::ffi::OsStr {
        std::os::unix::ffi::OsStrExt::from_bytes(self.name.to_bytes())
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.bias.wrapping_add(header.p_vaddr as usize);
            (start..start + header.p_memsz as usize, header.p_flags)
        })
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segments(abi::PT_LOAD).any(|(range, _)| range.contains(&address))
    }

    /// The readable segments that are writable, or those that are not.
    pub fn memory(&self, writable: bool) -> impl Iterator<Item = Range<usize>> {
        let wanted = if writable { abi::PF_R | abi::PF_W } else { abi::PF_R };
        let segments = self.segments(abi::PT_LOAD);
        segments.filter_map(move |(range, flags)| (flags & !abi::PF_X == wanted).then_some(range))
    }

    /// Constant data, from an address to the end of its segment.
    pub fn bytes_from(&self, start: usize) -> Option<&'static [u8]> {
        let end = self.memory(false).find(|range| range.contains(&start))?.end;
        // SAFETY: it is mapped, and nothing writes it.
        Some(unsafe { slice::from_raw_parts(with_exposed_provenance(start), end - start) })
    }

    /// Starts with `.eh_frame_hdr`.
    pub fn unwind_index(&self) -> Option<&'static [u8]> {
        self.bytes_from(self.segments(abi::PT_GNU_EH_FRAME).next()?.0.start)
    }

    pub fn is_named(&self, starts: &[&str]) -> bool {
        let file = self.name.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        starts.iter().any(|start| file.starts_with(start.as_bytes()))
    }

    pub fn is_program(&self) -> bool {
        // SAFETY: it only reads.
        self.contains(unsafe { libc::getauxval(libc::AT_PHDR) } as usize)
    }

    /// Rust's standard library, if that is linked dynamically.
    pub fn is_rusts(&self) -> bool {
        self.is_named(&["libstd-"])
    }

    /// What both the host and Fortran call.
    pub fn is_system(&self) -> bool {
        self.is_named(&["libc.so", "libm.so", "libpthread.so", "libgcc_s.so", "ld-", "linux-vdso"])
    }

    /// The values of the dynamic section's entries with that tag.
    fn dynamic(&self, tag: i64) -> impl Iterator<Item = usize> {
        let entries = self.segments(abi::PT_DYNAMIC).flat_map(|(range, _)| range.step_by(16));
        // SAFETY: the segment is an array of these.
        let entries = entries.map(|at| unsafe { *with_exposed_provenance::<[usize; 2]>(at) });
        let entries = entries.take_while(|&[tag, _]| tag != 0);
        entries.filter_map(move |[found, value]| (found as i64 == tag).then_some(value))
    }

    /// Some loaders add the bias to these entries in place, and some do not.
    fn table<T>(&self, tag: i64) -> Option<*const T> {
        let value = self.dynamic(tag).next()?;
        Some(with_exposed_provenance(if self.contains(value) { value } else { value + self.bias }))
    }

    fn string(&self, offset: usize) -> Option<&'static CStr> {
        // SAFETY: the loader has used the same offsets.
        Some(unsafe { CStr::from_ptr(self.table::<c_char>(abi::DT_STRTAB)?.add(offset)) })
    }

    pub fn needed(&self) -> impl Iterator<Item = &'static CStr> {
        self.dynamic(abi::DT_NEEDED).filter_map(|offset| self.string(offset))
    }

    pub fn imports(&self) -> Vec<Import> {
        const KINDS: [u32; 2] = cfg_select! {
            target_arch = "x86_64" => { [abi::R_X86_64_JUMP_SLOT, abi::R_X86_64_GLOB_DAT] }
            _ => { [abi::R_AARCH64_JUMP_SLOT, abi::R_AARCH64_GLOB_DAT] }
        };
        let (Some(symbols), Some(strings)) =
            (self.table::<Elf64_Sym>(abi::DT_SYMTAB), self.table::<c_char>(abi::DT_STRTAB))
        else {
            return Vec::new();
        };
        let tables = [(abi::DT_JMPREL, abi::DT_PLTRELSZ), (abi::DT_RELA, abi::DT_RELASZ)];
        // SAFETY: the loader has applied these relocations: an offset, a symbol and kind, an addend.
        unsafe {
            let tables = tables.into_iter().filter_map(|(start, size)| {
                let count = self.dynamic(size).next()? / size_of::<[usize; 3]>();
                Some(slice::from_raw_parts(self.table::<[usize; 3]>(start)?, count))
            });
            let relocations =
                tables.flatten().filter(|[_, about, _]| KINDS.contains(&(*about as u32)));
            let import = |&[offset, about, _]: &[usize; 3]| Import {
                name: CStr::from_ptr(strings.add((*symbols.add(about >> 32)).st_name as usize)),
                slot: AtomicUsize::from_ptr(with_exposed_provenance_mut(self.bias + offset)),
            };
            relocations.map(import).collect()
        }
    }

    /// # Safety
    ///
    /// The target must do for the function, and no other thread be rebinding in this object.
    pub unsafe fn rebind(&self, import: &Import, target: usize) -> io::Result<()> {
        // SAFETY: it only reads.
        let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page = import.slot.as_ptr().addr() / size * size;
        // The loader has made the whole pages of this segment read-only.
        let is_sealed = (self.segments(abi::PT_GNU_RELRO))
            .any(|(range, _)| (range.start / size..range.end / size).contains(&(page / size)));
        let protect = |access| {
            let page = ptr::without_provenance_mut(page);
            // SAFETY: the page stays readable.
            let has_failed = is_sealed && unsafe { libc::mprotect(page, size, access) } != 0;
            if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
        };
        protect(libc::PROT_READ | libc::PROT_WRITE)?;
        import.slot.store(target, Ordering::Release);
        protect(libc::PROT_READ)
    }
}

/// An object with the loader's handle, which keeps it loaded unless it is closed.
#[derive(Clone, Copy)]
pub struct Loaded {
    pub object: Object,
    pub handle: *mut c_void,
}

impl Loaded {
    /// The library that was loaded by that name.
    pub fn named(name: &CStr) -> Option<Self> {
        // SAFETY: nothing new is loaded. A `link_map` starts with the bias, the name, and the
        // address of the dynamic section.
        unsafe {
            let handle = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            let handle = ptr::NonNull::new(handle)?.as_ptr();
            let mut map: *const [usize; 3] = ptr::null();
            libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
            Some(Self { object: Object::at(map.as_ref()?[2])?, handle })
        }
    }

    /// The library that holds an address.
    pub fn at(address: usize) -> Option<Self> {
        Self::named(Object::at(address).filter(|object| !object.is_program())?.name)
    }

    /// A symbol of this library or of one that it needs.
    pub fn find(&self, name: &CStr) -> Option<usize> {
        find(self.handle, name)
    }

    /// A symbol of this library itself.
    pub fn own(&self, name: &CStr) -> Option<usize> {
        self.find(name).filter(|&address| self.object.contains(address))
    }

    /// The function that one of its imports leads to. If the library was loaded lazily, the entry
    /// may still lead to the loader, which would overwrite it.
    pub fn resolve(&self, import: &Import, root: &Self) -> Option<usize> {
        let target = import.target();
        match self.object.contains(target) && self.own(import.name) != Some(target) {
            true => find(libc::RTLD_DEFAULT, import.name).or_else(|| root.find(import.name)),
            false => (target != 0).then_some(target),
        }
    }
}

fn find(handle: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: the handle is open.
    Some(unsafe { libc::dlsym(handle, name.as_ptr()) }.expose_provenance()).filter(|&it| it != 0)
}
