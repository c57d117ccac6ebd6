//! Loading the user's libraries and starting the user's program: the two things here that are
//! `unsafe`, since either runs code that nothing has checked.

use std::{
    env,
    ffi::{CString, OsString, c_char},
    path::PathBuf,
    process, ptr,
};

use fortlift::host::{FlangRuntime, Jit, Library};

use super::automatic_stack;
use crate::Outcome;
use crate::lower::{AUTOMATIC_STACK, Externals, Program};

pub struct Libraries {
    runtime: FlangRuntime,
    /// The user's, in the order of the command line.
    linked: Vec<Library>,
    /// Has the routines for 128-bit integers, complex division and the rarer reals.
    compiler_support: Option<Library>,
}

impl Libraries {
    pub fn load(flang_version: Option<u32>, paths: &[PathBuf]) -> Outcome<Self> {
        let is_chosen = env::var_os("FORTLIFT_RUNTIME").is_some_and(|setting| !setting.is_empty());
        let runtime = match flang_version {
            Some(version) if !is_chosen => FlangRuntime::discover_version(version)?,
            _ => FlangRuntime::discover()?,
        };
        if let Some(version) = flang_version.filter(|version| *version != runtime.version()) {
            let found = runtime.version();
            return Err(format!(
                "Flang {version} compiled this, but FORTLIFT_RUNTIME names the runtime of {found}"
            )
            .into());
        }
        let load = |path: &PathBuf| {
            let is_the_systems = path.components().count() == 1 && !path.exists();
            // SAFETY: the user asked for this library to be run.
            unsafe { if is_the_systems { Library::open(path) } else { runtime.load_library(path) } }
        };
        let linked = paths.iter().map(load).collect::<Result<_, _>>()?;
        // SAFETY: it is the system's, and has no initialiser that matters.
        let compiler_support = unsafe { Library::open("libgcc_s.so.1") }.ok();
        Ok(Self { runtime, linked, compiler_support })
    }

    pub fn install(&self, jit: Jit) -> Jit {
        let last_first = self.compiler_support.iter().chain(self.linked.iter().rev());
        let jit = jit.with_symbol(AUTOMATIC_STACK, automatic_stack::limits as *const u8);
        last_first.fold(jit.with_runtime(&self.runtime), Jit::with_library)
    }
}

impl Externals for Libraries {
    fn is_linked(&self, symbol: &str) -> bool {
        // A library also offers the symbols of the C library, as the runtime does.
        let mut addresses = self.linked.iter().filter_map(|library| library.symbol(symbol));
        addresses.any(|address| Some(address) != self.runtime.symbol(symbol))
    }

    fn exists(&self, symbol: &str) -> bool {
        let mut libraries = self.linked.iter().chain(&self.compiler_support);
        self.runtime.symbol(symbol).is_some()
            || libraries.any(|library| library.symbol(symbol).is_some())
    }
}

/// Runs a program and ends the process, with the code still in place for its exit handlers.
pub fn start(mut jit: Jit, program: &Program, arguments: Vec<OsString>) -> Outcome {
    type Strings = *const *const c_char;
    let main = program.main.ok_or("there is no main program")?;
    for (symbol, size) in &program.zeroed {
        // SAFETY: `calloc` has no precondition.
        let memory = unsafe { libc::calloc(*size, 1) };
        if memory.is_null() {
            return Err(format!("there is no memory for the {size} bytes of {symbol}").into());
        }
        jit = jit.with_symbol(symbol, memory.cast());
    }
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
