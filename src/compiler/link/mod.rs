//! Gives a compiled program its memory and its libraries.
#![allow(unsafe_code)]

pub mod address_space;
mod automatic_stack;
mod exports;
mod libraries;
pub mod objects;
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

use std::ffi::c_char;
use std::sync::{Mutex, Once, PoisonError};

use cranelift_module::{FuncId, FuncOrDataId};

use super::{generate::Program, lower::AUTOMATIC_STACK};
use crate::error::{Result, error};
use crate::host::{Callable, FlangRuntime, FunctionType, Jit};
use exports::Variable;
pub use libraries::Libraries;

type Main = fn(i32, *const *const c_char, *const *const c_char) -> i32;

/// A linked program. Dropping it frees its code and its variables, and unloads its libraries.
#[derive(Debug)]
pub struct Executable {
    /// First to be dropped, since a library's finalisers may call the program.
    libraries: Libraries,
    jit: Mutex<Jit>,
    large_globals: Vec<Variable>,
    initialise: (Option<FuncId>, Once),
    main: Option<FuncId>,
}

impl Executable {
    pub(super) fn new(libraries: Libraries, mut jit: Jit, program: &Program) -> Result<Self> {
        jit = libraries
            .supply(jit)
            .with_symbol(AUTOMATIC_STACK, automatic_stack::limits as *const u8);
        let large = program.zeroed.iter().map(|(symbol, size)| Variable::new(symbol, *size, &[]));
        let large = large.collect::<Result<Vec<_>>>();
        jit = large.iter().flatten().fold(jit, |jit, variable| variable.supply(jit));
        // Rebound so that, after an error, it is dropped before the JIT.
        let libraries = libraries;
        let large_globals = large?;
        libraries.exports.connect(&mut jit)?;
        let (initialise, main) = ((program.initialise, Once::new()), program.main);
        Ok(Self { libraries, jit: jit.into(), large_globals, initialise, main })
    }

    /// The stack to give a thread that runs a program: 256 MiB, or an eighth of `ulimit -v`.
    pub fn stack_bytes() -> usize {
        address_space::share(8).min(256 << 20)
    }

    /// The main program, as C's `main`: it takes the count of arguments, the arguments and the
    /// environment. The runtime keeps both lists, and `STOP` ends the process.
    ///
    /// # Safety
    ///
    /// As for [`function`](Self::function).
    pub unsafe fn main(&self) -> Result<Callable<Main>> {
        let main = self.main.ok_or_else(|| error!(InvalidProgram, "there is no main program"))?;
        let jit = &mut *self.jit.lock().unwrap_or_else(PoisonError::into_inner);
        // With `-fdefault-integer-8` Flang gives it 64-bit integers, and uses their lower halves.
        let function = jit.unchecked_function(main)?;
        // SAFETY: the caller's promise.
        unsafe { self.initialise(jit) }.map(|()| function)
    }

    /// A `BIND(C)` procedure, by its binding name.
    ///
    /// # Safety
    ///
    /// The first request runs the code that gives the program's variables their initial values.
    /// The result must not be called once this executable is dropped.
    pub unsafe fn function<F: FunctionType>(&self, name: &str) -> Result<Callable<F>> {
        let find = |jit: &mut Jit| match jit.module().get_name(name) {
            Some(FuncOrDataId::Func(id))
                if jit.module().declarations().get_function_decl(id).linkage.is_definable() =>
            {
                Ok(id)
            }
            _ => Err(error!(UnresolvedSymbol, "the program has no procedure `{name}`")),
        };
        // SAFETY: the caller's promise.
        unsafe { self.callable(find) }
    }

    unsafe fn callable<F: FunctionType>(
        &self,
        find: impl FnOnce(&mut Jit) -> Result<FuncId>,
    ) -> Result<Callable<F>> {
        let jit = &mut *self.jit.lock().unwrap_or_else(PoisonError::into_inner);
        let function = find(jit).and_then(|id| jit.function(id))?;
        // SAFETY: the caller's promise.
        unsafe { self.initialise(jit) }.map(|()| function)
    }

    unsafe fn initialise(&self, jit: &mut Jit) -> Result<()> {
        if let Some(id) = self.initialise.0.filter(|_| !self.initialise.1.is_completed()) {
            let initialise = jit.function::<fn()>(id)?;
            // SAFETY: the caller's promise.
            self.initialise.1.call_once(|| unsafe { initialise.call() });
        }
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
        let jit = &mut *self.jit.lock().unwrap_or_else(PoisonError::into_inner);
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
                let mut mapped = self.large_globals.iter().chain(&self.libraries.exports.variables);
                let linked = || self.libraries.of_user().find_map(|library| library.symbol(symbol));
                Ok(mapped.find_map(|variable| variable.address_if_named(symbol)).or_else(linked))
            }
        }
    }
}
