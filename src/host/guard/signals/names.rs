//! Names and lines for the addresses of a backtrace, from the files of loaded libraries.

use std::{env, ffi::CStr, fs::File, mem, path::Path, ptr};

use cranelift_codegen::gimli::{Dwarf, EndianSlice, NativeEndian, SectionId};
use elf::{ElfBytes, abi, endian::AnyEndian};

use crate::host::foreign::Object;
use crate::host::guard::backtrace::{MOST_FRAMES, StackFrame, Trace};

/// The frames, without the host's at either end: those are the guard's and this library's.
pub fn stack_frames(Trace(calls): &Trace) -> Vec<StackFrame> {
    let own = Object::at(stack_frames as *const () as usize);
    let is_foreign = |(address, _): &(usize, _)| own.is_none_or(|own| !own.contains(*address));
    let start = calls.iter().position(is_foreign).unwrap_or_default();
    let end = calls.iter().rposition(is_foreign).map_or(0, |last| last + 1);
    let mut frames = Vec::from_iter(calls[start..end].iter().take(MOST_FRAMES).map(|call| match call {
        (address, Some(location)) => StackFrame::generated(*address, location),
        &(address, None) => StackFrame { address, symbol: exported(address).0, ..Default::default() },
    }));
    for position in 0..frames.len() {
        let StackFrame { address, ref library, .. } = frames[position];
        let is_new = library.is_none() && calls[start + position].1.is_none();
        let Some(object) = Object::at(address).filter(|_| is_new) else { continue };
        let path = match object.is_program() {
            true => env::current_exe().unwrap_or_default(),
            false => object.path().into(),
        };
        let mut inside = Vec::from_iter(frames.iter_mut().filter(|it| object.contains(it.address)));
        inside.iter_mut().for_each(|frame| frame.library = Some(path.display().to_string()));
        read_file(&path, object.bias, inside);
    }
    frames
}

/// The symbol that holds an address and its library's path, as far as the loader knows them.
pub fn exported(address: usize) -> (Option<String>, Option<String>) {
    // SAFETY: `dladdr` takes any address, and leaves null the names that it does not find.
    unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        libc::dladdr(ptr::without_provenance(address), &mut found);
        [found.dli_sname, found.dli_fname]
            .map(|name| (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into()))
            .into()
    }
}

/// Adds the lines, and the symbols that are not exported. A file need have neither, or may be gone.
fn read_file(path: &Path, bias: usize, frames: Vec<&mut StackFrame>) -> Option<()> {
    // SAFETY: the loader has the same file mapped, so it must not change.
    let bytes = unsafe { memmap2::Mmap::map(&File::open(path).ok()?) }.ok()?;
    let file = ElfBytes::<AnyEndian>::minimal_parse(&bytes).ok()?;
    let plain = |id: SectionId| {
        let header = file.section_header_by_name(id.name()).ok()??;
        let (bytes, compression) = file.section_data(&header).ok()?;
        compression.is_none().then_some(bytes)
    };
    let section = |id| Ok::<_, ()>(EndianSlice::new(plain(id).unwrap_or_default(), NativeEndian));
    let lines = addr2line::Context::from_dwarf(Dwarf::load(section).ok()?).ok();
    let symbols = file.symbol_table().ok().flatten();
    for frame in frames {
        let address = frame.address.wrapping_sub(bias) as u64;
        frame.symbol = frame.symbol.take().or_else(|| {
            let (symbols, names) = symbols.as_ref()?;
            let mut functions = symbols.iter().filter(|it| it.st_symtype() == abi::STT_FUNC);
            let symbol = functions.find(|it| address.wrapping_sub(it.st_value) < it.st_size)?;
            names.get(symbol.st_name as usize).ok().map(String::from)
        });
        let location = lines.as_ref().and_then(|lines| lines.find_location(address).ok()?);
        frame.position = location.and_then(|it| Some((it.file?.into(), it.line?)));
    }
    Some(())
}
