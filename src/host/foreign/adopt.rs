//! Which imports of which libraries are rebound.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::{Mutex, PoisonError};
use std::{os::unix::ffi::OsStrExt, path::Path, ptr};

use super::libgfortran::{self, Runtime};
use super::object::Loaded;
use super::thunk::{Thunk, Unused};
use super::{defined_io, mutexes, transfers, xerbla};
use crate::error::{Result, error};
use crate::host::guard;

/// Gives what to bind an import to, from its name and the function that it leads to.
type Choice<'a> = &'a dyn Fn(&[u8], &dyn Fn() -> Option<usize>) -> Option<Thunk>;

/// The libraries that have been rebound: for each handle, the name that it was loaded by.
static ADOPTED: Mutex<BTreeMap<usize, CString>> = Mutex::new(BTreeMap::new());

/// Brings the library that was loaded by this name under guards, with all that it needs. The
/// caller keeps it loaded.
pub fn adopt(name: &Path) -> Result<()> {
    let Some(root) = loaded(name) else { return Ok(()) };
    let mut adopted = ADOPTED.lock().unwrap_or_else(PoisonError::into_inner);
    let (mut libraries, mut next) = (Vec::<Loaded>::new(), vec![root]);
    let mut opened = Vec::new();
    while let Some(library) = next.pop() {
        opened.push(library);
        let is_known = adopted.contains_key(&library.handle.addr())
            || libraries.iter().any(|known| known.handle == library.handle);
        if !is_known && !library.object.is_system() {
            next.extend(library.object.needed().filter_map(Loaded::named));
            // The loader may have bound it to a copy of gfortran's runtime that it does not name.
            let imports = library.object.imports();
            let entry = imports.iter().find(|it| it.name.to_bytes().starts_with(b"_gfortran_"));
            next.extend(entry.and_then(|it| library.resolve(it, &root)).and_then(Loaded::at));
            libraries.push(library);
        }
    }
    let runtimes: Vec<_> = libraries.iter().map(Runtime::of).collect();
    // The root comes last, so that its `XERBLA` is the one that counts.
    for (library, runtime) in libraries.iter().zip(runtimes).rev() {
        xerbla::note(library);
        rebind(library, &root, &|name, target| {
            let inside = |runtime| {
                libgfortran::inner_stand_in(runtime, name, target)
                    .or_else(|| mutexes::stand_in(mutexes::Owner::Gfortran, name, target))
            };
            runtime.and_then(inside).or_else(|| stand_in(name, target))
        })?;
        runtime.inspect(|runtime| runtime.find_error_flag(library));
        adopted.insert(library.handle.addr(), library.object.name.into());
    }
    // What guards know of a runtime of gfortran's lasts, so that stays loaded.
    for library in opened.into_iter().filter(|library| Runtime::of(library).is_none()) {
        // SAFETY: the caller's own handle keeps it.
        unsafe { libc::dlclose(library.handle) };
    }
    Ok(())
}

/// Does `close`, and forgets the libraries that it has unloaded.
#[cfg(feature = "compiler")]
pub fn unloading(close: impl FnOnce()) {
    let mut adopted = ADOPTED.lock().unwrap_or_else(PoisonError::into_inner);
    close();
    adopted.retain(|handle, name| {
        Loaded::named(name).is_some_and(|library| {
            // SAFETY: it has just been opened.
            unsafe { libc::dlclose(library.handle) };
            library.handle.addr() == *handle
        })
    });
    xerbla::forget_unloaded();
}

fn stand_in(name: &[u8], target: &dyn Fn() -> Option<usize>) -> Option<Thunk> {
    (libgfortran::stand_in(name, target))
        .or_else(|| transfers::stand_in(name, target))
        .or_else(|| defined_io::stand_in(name, target))
        .or_else(|| xerbla::stand_in(name, target))
}

/// What generated code calls for a library's function: the same as another library would.
pub fn guarded(name: &str, function: *const u8) -> *const u8 {
    let thunk = stand_in(name.as_bytes(), &|| Some(function.expose_provenance()));
    thunk.map_or(function, |thunk| or_else_direct(thunk, function))
}

/// With no memory for a thunk, linking is about to fail for the same reason, and will say so.
fn or_else_direct(thunk: Thunk, function: *const u8) -> *const u8 {
    thunk.address().map_or(function, ptr::with_exposed_provenance)
}

/// Has Flang's runtime tell guards of its locks and its failed writes.
#[cfg(feature = "runtime")]
pub fn adopt_flang_runtime(name: &Path) -> Result<()> {
    let Some(runtime) = loaded(name) else { return Ok(()) };
    let mut adopted = ADOPTED.lock().unwrap_or_else(PoisonError::into_inner);
    if adopted.insert(runtime.handle.addr(), runtime.object.name.into()).is_none() {
        let choose: Choice = &|name, target| match name {
            b"write" => Some(Thunk::new(super::writes::write as *const (), target()?)),
            _ => mutexes::stand_in(mutexes::Owner::Flang, name, target),
        };
        rebind(&runtime, &runtime, choose)?;
    }
    Ok(())
}

fn loaded(name: &Path) -> Option<Loaded> {
    Loaded::named(&CString::new(name.as_os_str().as_bytes()).ok()?)
}

fn rebind(library: &Loaded, root: &Loaded, choose: Choice) -> Result<()> {
    for import in library.object.imports() {
        let (name, target) = (import.name.to_bytes(), || library.resolve(&import, root));
        let Some(thunk) = choose(name, &target).or_else(|| for_every_library(import.name, &target))
        else {
            continue;
        };
        // SAFETY: each stand-in has the type of its name, and the caller holds `ADOPTED`.
        let rebound = thunk.address().and_then(|it| unsafe { library.object.rebind(&import, it) });
        rebound
            .map_err(|cause| error!(Load, "cannot rebind {:?} for guards: {cause}", import.name))?;
    }
    Ok(())
}

fn for_every_library(name: &CStr, target: &dyn Fn() -> Option<usize>) -> Option<Thunk> {
    match name.to_str().ok()? {
        // `EXECUTE_COMMAND_LINE` forks, and its child ends through the runtime.
        "fork" => Some(Thunk::new(fork as *const (), target()?)),
        // These hold the allocator's lock for a while.
        "malloc" | "calloc" | "realloc" | "aligned_alloc" | "posix_memalign" | "free"
        | "strdup" | "strndup" => Some(Thunk::probing(target()?)),
        _ => None,
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn fork(
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    original: unsafe extern "C" fn() -> libc::pid_t,
) -> libc::pid_t {
    // SAFETY: the library's own call.
    let child = unsafe { original() };
    if child == 0 {
        guard::forget_guards();
    }
    child
}

/// An allocator's function, behind a probe so that the stack cannot overflow while it holds its
/// lock.
pub fn with_stack_probe(function: *const u8) -> *const u8 {
    or_else_direct(Thunk::probing(function.expose_provenance()), function)
}

/// Flushes the units of the gfortran runtime that has this entry.
pub fn flush_runtime_at(entry: *const u8) -> Result<()> {
    Runtime::at(entry.addr()).map_or(Ok(()), |runtime| runtime.units.flush())
}
