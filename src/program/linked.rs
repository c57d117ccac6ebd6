//! What all the handles to one program share: its declarations, and where its code is.

use std::collections::HashMap;
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use super::data::{Data, Ty};
use super::source::{Catalog, Signature, TypeId};
use crate::compiler::{Build, Diagnostic, Executable};
use crate::error::{Result, error};
use crate::host::{FlangRuntime, Jit, Library};

pub enum Code {
    Compiled(Box<Executable>),
    Library {
        library: Library,
        /// With optimisation, Flang drops the descriptions of types that a library's code does not
        /// use. This build makes them again from the module files, if it is ever needed.
        descriptions: Box<(Build, OnceLock<Executable>)>,
    },
    /// There are only declarations.
    Missing,
}

/// A procedure that Fortran can call, and that calls whichever closure holds it.
pub struct Stub {
    pub linked: Weak<Linked>,
    pub signature: Arc<Signature>,
    /// Whether the signature was made from a closure's types.
    pub is_implicit: bool,
    pub code: AtomicUsize,
    /// The thread of that closure, or 0 while it is free.
    pub thread: AtomicUsize,
    pub closure: AtomicPtr<()>,
}

/// The code that joins Rust to the program.
pub struct Glue {
    pub jit: Jit,
    pub stubs: Vec<Arc<Stub>>,
    /// Gives each function a name.
    pub count: usize,
}

pub struct Linked {
    pub catalog: Catalog,
    pub code: Code,
    pub runtime: Option<FlangRuntime>,
    pub warnings: Vec<Diagnostic>,
    /// The floating-point exceptions that end a call.
    pub traps: i32,
    glue: Mutex<Glue>,
    descriptions: Mutex<HashMap<TypeId, usize>>,
}

impl Linked {
    pub fn new(
        catalog: Catalog,
        code: Code,
        runtime: Option<FlangRuntime>,
        warnings: Vec<Diagnostic>,
    ) -> Result<Self> {
        let mut jit = runtime.iter().fold(Jit::new()?, Jit::with_runtime);
        if let Code::Library { library, .. } = &code {
            jit = jit.with_library(library);
        }
        let glue = Glue { jit, stubs: Vec::new(), count: 0 }.into();
        Ok(Self {
            catalog,
            code,
            runtime,
            warnings,
            traps: 0,
            glue,
            descriptions: Mutex::default(),
        })
    }

    pub fn glue(&self) -> MutexGuard<'_, Glue> {
        self.glue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find_symbol(&self, symbol: &str) -> Result<Option<usize>> {
        let address = match &self.code {
            // SAFETY: the code that runs first only stores initial values, and `self` keeps it all.
            Code::Compiled(executable) => unsafe { executable.address_of(symbol) }?,
            Code::Library { library, .. } => library.symbol(symbol),
            Code::Missing => None,
        };
        Ok(address.map(<*const u8>::expose_provenance))
    }

    /// The address of a symbol, which is that of `name`.
    pub fn locate_symbol(&self, name: &str, symbol: &str) -> Result<usize> {
        self.find_symbol(symbol)?.ok_or_else(|| {
            let place = match &self.code {
                Code::Compiled(_) => "neither the source nor its libraries define".into(),
                Code::Library { library, .. } => {
                    format!("{} does not have", library.path().display())
                }
                Code::Missing => "the program was only declared, so it does not have".into(),
            };
            error!(UnresolvedSymbol, "{name}: {place} `{symbol}`")
        })
    }

    /// Flang's description of a type, or gfortran's virtual table; 0 for a type outside modules.
    pub fn description_of(&self, ty: TypeId) -> Result<usize> {
        let known = || self.descriptions.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(address) = known().get(&ty) {
            return Ok(*address);
        }
        let Some(symbol) = self.catalog.description_symbol(ty)? else { return Ok(0) };
        let name = format!("TYPE({})", self.catalog.type_name(ty));
        let address = match (self.locate_symbol(&name, &symbol), &self.code) {
            (Err(missing), Code::Library { descriptions, .. }) if !self.catalog.is_gfortran() => {
                let (build, built) = &**descriptions;
                let executable = match built.get() {
                    Some(executable) => executable,
                    None => build
                        .compile()
                        .map(|it| built.get_or_init(|| it.output))
                        .map_err(|it| it.within(&name))?,
                };
                // SAFETY: as in `find_symbol`.
                unsafe { executable.address_of(&symbol) }?.ok_or(missing)?.expose_provenance()
            }
            (found, _) => found?,
        };
        // The size is the second word of gfortran's table, and follows two descriptors in Flang's.
        let offset = if self.catalog.is_gfortran() { 1 } else { 11 };
        // SAFETY: the symbol is that of such a record.
        let theirs = unsafe { *std::ptr::with_exposed_provenance::<usize>(address).add(offset) };
        let ours = self.catalog.derived(ty)?.size;
        if theirs != ours {
            return Err(error!(
                InvalidProgram,
                "{name} has {ours} bytes in the source, but {theirs} in the library; was it built from other source, or with other options?"
            ));
        }
        known().insert(ty, address);
        Ok(address)
    }

    /// Gives data of a derived type its description.
    pub fn describe(&self, data: &mut Data) -> Result<()> {
        if let (Ty::Derived(ty), 0) = (data.ty, data.description) {
            data.description = self.description_of(ty)?;
        }
        Ok(())
    }

    /// Gives polymorphic data, which has its declared type, the type that its description is of.
    pub fn identify(&self, data: &mut Data) {
        let is_it = |ty: &TypeId| self.description_of(*ty).is_ok_and(|it| it == data.description);
        data.ty = match data.ty {
            ty if data.description == 0 => ty,
            Ty::Derived(declared) => {
                let extends = |ty: &TypeId| self.catalog.ancestors(*ty).any(|it| it == declared);
                let mut all =
                    [declared].into_iter().chain(self.catalog.derived_types().filter(extends));
                all.find(is_it).map_or(Ty::Extension(declared), Ty::Derived)
            }
            Ty::Struct => self.catalog.derived_types().find(is_it).map_or(Ty::Struct, Ty::Derived),
            other => other,
        };
    }
}
