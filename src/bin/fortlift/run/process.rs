//! Gives the user's program its memory and its place among the process's symbols, and starts it.

use std::{
    env,
    ffi::{CString, OsString, c_char},
    path::Path,
    process, ptr,
};

use fortlift::host::Jit;

use super::automatic_stack;
use crate::Outcome;
use crate::lower::{AUTOMATIC_STACK, Program};

/// Memory for a global: these bytes, then zeros, whose pages stay untouched. It is never freed.
pub fn memory_for(symbol: &str, size: usize, start: &[u8]) -> Outcome<*const u8> {
    let mut map = memmap2::MmapMut::map_anon(size.max(start.len()))
        .map_err(|_| format!("there is no memory for the {size} bytes of {symbol}"))?;
    map[..start.len()].copy_from_slice(start);
    Ok(Box::leak(Box::new(map)).as_mut_ptr())
}

/// Makes the symbols of a library that has no code visible to every library loaded later.
pub fn load_symbols(library: &Path) -> Outcome<()> {
    #[cfg(unix)]
    {
        use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
        // SAFETY: it has no initialiser.
        std::mem::forget(unsafe { Library::open(Some(library), RTLD_NOW | RTLD_GLOBAL) }?);
    }
    Ok(())
}

/// Supplies what a compiled program leaves to its host.
pub fn supply(mut jit: Jit, program: &Program) -> Outcome<Jit> {
    for (symbol, size) in &program.zeroed {
        jit = jit.with_symbol(symbol, memory_for(symbol, *size, &[])?);
    }
    Ok(jit.with_symbol(AUTOMATIC_STACK, automatic_stack::limits as *const u8))
}

/// Runs a program and ends the process, with the code still in place for its exit handlers.
pub fn start(mut jit: Jit, program: &Program, arguments: Vec<OsString>) -> Outcome {
    type Strings = *const *const c_char;
    let main = program.main.ok_or("there is no main program")?;
    let initialise = jit.function::<fn()>(program.initialise)?;
    let main = jit.function::<fn(i32, Strings, Strings) -> i32>(main)?;

    // A new thread has a stack and a heap that the compiler has not used. Programs that forget to
    // zero a variable then find zeros about as often as they do in a process of their own.
    super::on_large_stack(move || {
        let environment = env::vars_os().map(|(name, value)| [name, value].join("=".as_ref()));
        let (arguments, environment) = (c_strings(arguments.into_iter())?, c_strings(environment)?);
        let count = i32::try_from(arguments.len() - 1)?;
        // SAFETY: the user asked for this program to be run, and the arguments are those of C's
        // `main`. Rust ignores SIGPIPE, but a Fortran program expects to end at a closed pipe.
        process::exit(unsafe {
            #[cfg(unix)]
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            initialise.call();
            main.call(count, arguments.as_ptr(), environment.as_ptr())
        })
    })
}

/// A list as C has them, which is never freed.
fn c_strings(strings: impl Iterator<Item = OsString>) -> Outcome<Vec<*const c_char>> {
    let leak =
        |string: OsString| Ok(CString::new(string.into_encoded_bytes())?.into_raw().cast_const());
    strings.map(leak).chain([Ok(ptr::null())]).collect()
}
