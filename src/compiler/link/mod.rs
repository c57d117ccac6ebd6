//! Gives a compiled program its memory and its libraries.
#![allow(unsafe_code)]

mod address_space;
mod agreement;
mod automatic_stack;
mod exports;
mod libraries;
mod objects;
mod resolve;
mod table;
cfg_select! {
    all(target_os = "linux", target_env = "gnu", target_endian = "little",
        any(target_arch = "x86_64", target_arch = "aarch64")) => {
        mod loader;
        mod symbol_library;
    }
    _ => {
        #[path = "other_loaders.rs"]
        mod loader;
    }
}

use std::cell::Cell;
use std::ffi::{CString, OsString, c_char};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use cranelift_module::FuncOrDataId;

use super::lower::AUTOMATIC_STACK;
use super::passes::checks::{OFFER_COUNT, OFFERS};
use crate::error::{Result, error};
use crate::host::{Callable, FlangRuntime, FunctionType, Jit, Library, guard::guard_program};
pub use agreement::compare_calls;
use libraries::Libraries;
use resolve::Resolved;
pub use table::Table;

type Main = fn(i32, *const *const c_char, *const *const c_char) -> i32;

/// What a program is linked with.
#[derive(Clone, Debug, Default)]
pub struct Outside {
    pub libraries: Vec<PathBuf>,
    pub linker_inputs: Vec<OsString>,
    /// A library that was built from these sources. The build then only describes their types.
    pub loaded: Option<Library>,
    /// Whether the host may name any procedure, module variable or derived type.
    pub is_hosted: bool,
}

/// A linked program. Dropping it frees its code and its variables, and unloads its libraries.
#[derive(Debug)]
pub struct Executable {
    /// First to be dropped, since a library's finalisers may call the program.
    libraries: Libraries,
    jit: Mutex<Jit>,
    program: Resolved,
    initialised: Once,
}

impl Executable {
    pub(super) fn link(table: &Table, runtime: FlangRuntime, outside: &Outside) -> Result<Self> {
        let code_bytes = address_space::share(16).min(1 << 30);
        let mut jit = Jit::new()?.with_near_code(code_bytes)?.with_runtime(&runtime);
        let linked = objects::link(&outside.linker_inputs, table)?;
        let paths: Vec<_> =
            linked.iter().map(|(_, path)| path).chain(&outside.libraries).cloned().collect();
        let mut libraries = Libraries::load(runtime, &paths, &mut jit, table)?;
        drop(linked);
        libraries.loaded = outside.loaded.clone();
        let program = resolve::resolve(table, &libraries, &mut jit, outside.is_hosted)?;
        jit = libraries
            .supply(jit)
            .with_symbol(AUTOMATIC_STACK, automatic_stack::limits as *const u8)
            .with_symbol(OFFERS, offers as *const u8);
        jit = program.large_globals.iter().fold(jit, |jit, variable| variable.supply(jit));
        let this = Self { libraries, jit: jit.into(), program, initialised: Once::new() };
        this.libraries.exports.connect(&mut this.lock_jit())?;
        Ok(this)
    }

    fn lock_jit(&self) -> MutexGuard<'_, Jit> {
        self.jit.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The stack to give a thread that runs a program: 256 MiB, or an eighth of `ulimit -v`.
    pub fn stack_bytes() -> usize {
        address_space::share(8).min(256 << 20)
    }

    /// Runs the main program with these arguments, of which the first is its name, and gives its status.
    ///
    /// `STOP` and its like end the process. A run-time error or a signal is an error whose `source()`
    /// is the [`Failure`](crate::host::Failure). What the program has written is then saved, but its memory
    /// is not freed. The program's exit handlers need this executable until the process has ended.
    ///
    /// # Safety
    ///
    /// Nothing checks what the program does. It sets up the runtime for the whole process, so no other
    /// thread may be using that.
    pub unsafe fn run(&self, arguments: impl IntoIterator<Item = OsString>) -> Result<i32> {
        let main = self.program.procedures.get("main");
        let (id, _) = main.ok_or_else(|| error!(InvalidProgram, "there is no main program"))?;
        // With `-fdefault-integer-8` Flang gives it 64-bit integers, and uses their lower halves.
        let main = self.lock_jit().unchecked_function::<Main>(*id)?;
        let environment = std::env::vars_os().map(|(name, value)| [name, value].join("=".as_ref()));
        let (arguments, environment) = (c_strings(arguments)?, c_strings(environment)?);
        let count = i32::try_from(arguments.len() - 1).unwrap_or(i32::MAX);
        // SAFETY: the caller's promise. These are the arguments of C's `main`, and the closure owns nothing.
        unsafe {
            self.initialise(&mut self.lock_jit())?;
            Ok(guard_program(|| main.call(count, arguments.as_ptr(), environment.as_ptr()))?)
        }
    }

    /// A `BIND(C)` procedure, by its binding name.
    ///
    /// # Safety
    ///
    /// The first request runs the code that gives the program's variables their initial values.
    /// The result must not be called once this executable is dropped.
    pub unsafe fn function<F: FunctionType>(&self, name: &str) -> Result<Callable<F>> {
        let (id, signature) = (self.program.procedures.get(name))
            .ok_or_else(|| error!(UnresolvedSymbol, "the program has no procedure `{name}`"))?;
        let jit = &mut *self.lock_jit();
        jit.require_signature::<F>(name, signature)?;
        let function = jit.unchecked_function(*id)?;
        // SAFETY: the caller's promise.
        unsafe { self.initialise(jit) }.map(|()| function)
    }

    unsafe fn initialise(&self, jit: &mut Jit) -> Result<()> {
        let list = self.program.initialisers.filter(|_| !self.initialised.is_completed());
        let Some((list, count)) = list else { return Ok(()) };
        let list = jit.data_address(list)?.cast::<extern "C" fn()>();
        // SAFETY: the list has so many, and the caller's promise covers running them.
        let all = unsafe { std::slice::from_raw_parts(list, count) };
        self.initialised.call_once(|| all.iter().for_each(|initialise| initialise()));
        Ok(())
    }

    pub(crate) fn runtime(&self) -> &FlangRuntime {
        &self.libraries.runtime
    }

    /// The address of a procedure or a variable, in the program or else in its libraries.
    ///
    /// # Safety
    ///
    /// As for [`function`](Self::function).
    pub(crate) unsafe fn address_of(&self, symbol: &str) -> Result<Option<*const u8>> {
        let jit = &mut *self.lock_jit();
        // SAFETY: the caller's promise.
        unsafe { self.initialise(jit) }?;
        let declarations = jit.module().declarations();
        match declarations.get_name(symbol) {
            Some(FuncOrDataId::Func(id))
                if declarations.get_function_decl(id).linkage.is_definable() =>
            {
                jit.address(id).map(Some)
            }
            Some(FuncOrDataId::Data(id))
                if declarations.get_data_decl(id).linkage.is_definable() =>
            {
                jit.data_address(id).map(Some)
            }
            _ => {
                let mut mapped =
                    self.program.large_globals.iter().chain(&self.libraries.exports.variables);
                let linked = || self.libraries.of_user().find_map(|library| library.symbol(symbol));
                Ok(mapped.find_map(|variable| variable.address_if_named(symbol)).or_else(linked))
            }
        }
    }
}

/// A list as C has them. The runtime keeps it, so it is never freed.
fn c_strings(strings: impl IntoIterator<Item = OsString>) -> Result<&'static [*const c_char]> {
    let leak = |string: OsString| match CString::new(string.into_encoded_bytes()) {
        Ok(string) => Ok(string.into_raw().cast_const()),
        Err(_) => Err(error!(ArgumentValue, "an argument of a program cannot have a zero byte")),
    };
    Ok(strings
        .into_iter()
        .map(leak)
        .chain([Ok(std::ptr::null())])
        .collect::<Result<Vec<_>>>()?
        .leak())
}

/// What [`OFFERS`] names.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
extern "C" fn offers() -> *mut [[usize; 2]; OFFER_COUNT] {
    thread_local!(static TABLE: Cell<[[usize; 2]; OFFER_COUNT]> = const { Cell::new([[0; 2]; _]) });
    TABLE.with(Cell::as_ptr)
}
