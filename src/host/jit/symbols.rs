//! Where a [`Jit`](super::Jit) finds the symbols that it does not define.

use std::{collections::HashMap, sync::OnceLock};

use crate::clif::symbols::C_PREFIX;
use crate::host::library::{Scope, is_allocator};
use crate::host::{Library, foreign, gfortran, hooks, origin::is_runtime_entry};

#[derive(Default)]
pub(super) struct Symbols {
    pub given: HashMap<String, usize>,
    pub libraries: Vec<Library>,
    #[cfg(feature = "runtime")]
    pub runtime: Option<crate::host::FlangRuntime>,
}

impl Symbols {
    /// Why code that refers to this symbol must not be linked.
    pub fn objection(&self, name: &str) -> Option<gfortran::Old> {
        let given = self.given.values().map(|&address| std::ptr::without_provenance(address));
        gfortran::objection(name, |symbol| self.find(symbol), &self.libraries, given)
    }

    pub fn find(&self, name: &str) -> Option<*const u8> {
        let name = name.strip_prefix(C_PREFIX).unwrap_or(name);
        let given = self.given.get(name).map(|&address| std::ptr::with_exposed_provenance(address));
        let from_runtime = || {
            cfg_select! {
                feature = "runtime" => { self.runtime.as_ref()?.symbol(name) }
                _ => { None }
            }
        };
        if is_runtime_entry(name) {
            // A library or the process may hold another release, whose entry would be a wrong call.
            return given.or_else(from_runtime);
        }
        let in_system = || system().iter().find_map(|library| library.symbol(name));
        if is_allocator(name) {
            return given.or_else(|| in_system().map(foreign::with_stack_probe));
        }
        // These two would pass over an allocator that was given.
        if ["fortlift_allocate", "fortlift_free"].contains(&name)
            && self.given.contains_key("malloc")
        {
            return None;
        }
        let in_libraries = || self.libraries.iter().rev().find_map(|library| library.symbol(name));
        (given.or_else(|| hooks::find(name)))
            // A gfortran library has these too, for descriptors of its own layout.
            .or_else(|| name.starts_with("CFI_").then(from_runtime)?)
            .or_else(|| in_libraries().map(|function| foreign::guarded(name, function)))
            .or_else(from_runtime)
            .or_else(in_system)
    }
}

/// The process, and the mathematical library, which a Rust program need not have loaded.
fn system() -> &'static [Library] {
    static SYSTEM: OnceLock<Vec<Library>> = OnceLock::new();
    SYSTEM.get_or_init(|| {
        let name = if cfg!(windows) { "ucrtbase.dll" } else { "libm.so.6" };
        // SAFETY: part of the C library.
        let mathematics = unsafe { Library::open_in(name.as_ref(), Scope::Local) };
        Library::process().into_iter().chain(mathematics).collect()
    })
}
