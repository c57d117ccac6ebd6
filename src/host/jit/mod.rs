//! A ready-made JIT: define a function, get a callable.

mod callable;
mod code_map;
mod live;
mod memory;
mod module;
mod near;
mod relocations;
mod symbols;

use std::{collections::HashMap, fmt};

use cranelift_module::{DataId, FuncId, FuncOrDataId, Module};

use super::{Library, define};
use crate::abi::{CType, CallPlan, Prototype};
use crate::error::{Result, ensure, error};
use crate::{CValue, Codegen, Emitter};
pub use callable::{CCompatible, Callable, FunctionType};
pub use code_map::Location;
pub(super) use live::generated_at;
use module::LazyModule;

/// Compiles functions for this process. Use it unless you have a `JITModule` already.
///
/// Its code is freed once it and every [`Callable`] from it are dropped.
///
/// ```
/// use fortlift::abi::{CType, Prototype};
/// use fortlift::cranelift_codegen::ir::InstBuilder;
/// use fortlift::host::Jit;
///
/// let mut jit = Jit::new()?;
/// let prototype = Prototype::new([CType::I64]).returning(CType::I64);
/// let id = jit.define("square", &prototype, |f, arguments| {
///     let x = arguments[0].scalar()?;
///     f.at("square.f90", 3).fail_if(x, "{} is not zero", &[x.into()])?;
///     Ok(Some(f.ins().imul(x, x).into()))
/// })?;
/// let square = jit.function::<fn(i64) -> i64>(id)?;
/// // SAFETY: the function touches no memory.
/// let (zero, seven) = unsafe { (square.try_call(0), square.try_call(7)) };
/// assert_eq!(zero, Ok(0));
/// assert_eq!(seven.unwrap_err().to_string(), "square.f90:3: 7 is not zero");
/// # Ok::<(), fortlift::Error>(())
/// ```
pub struct Jit {
    module: LazyModule,
    codegen: Codegen,
    prototypes: HashMap<FuncId, Prototype>,
}

impl Jit {
    /// A JIT that optimises for this processor, with stack probes and Cranelift's verifier on.
    pub fn new() -> Result<Self> {
        Self::with_flags(&[])
    }

    /// The same with some of Cranelift's settings changed, such as `("opt_level", "none")`.
    pub fn with_flags(flags: &[(&str, &str)]) -> Result<Self> {
        let backend = cranelift_native::builder().map_err(|cause| {
            error!(NoBackend, "Cranelift cannot compile for this machine: {cause}")
        })?;
        let isa = super::flags::isa(backend, flags)?;
        ensure!(
            !isa.flags().is_pic() && !isa.flags().use_colocated_libcalls(),
            ArgumentValue,
            "a JIT needs is_pic and use_colocated_libcalls off"
        );
        let (mut codegen, module) = (Codegen::new(&*isa)?, LazyModule::new(isa));
        codegen.positions = Some(module.backend.positions.clone());
        Ok(Self { module, codegen, prototypes: HashMap::new() })
    }

    /// Lets code call Flang's runtime. A JIT has one: after another release, defining is an error.
    #[cfg(feature = "runtime")]
    #[must_use]
    pub fn with_runtime(self, runtime: &super::FlangRuntime) -> Self {
        self.module.symbols().runtime.get_or_insert_with(|| runtime.clone());
        self.configure(|codegen| codegen.with_runtime(runtime))
    }

    /// Lets code call a library. The one given last is searched first, and the process after all.
    ///
    /// If another release of Flang built it than this JIT's runtime, defining and linking are errors.
    #[must_use]
    pub fn with_library(self, library: &Library) -> Self {
        self.module.symbols().libraries.push(library.clone());
        self
    }

    /// Lets code refer to an address, such as that of an `extern "C" fn`, by name.
    #[must_use]
    pub fn with_symbol(self, name: impl Into<String>, address: *const u8) -> Self {
        self.module.symbols().given.insert(name.into(), address.expose_provenance());
        self
    }

    define::common_methods!();

    #[cfg(feature = "compiler")]
    pub(crate) fn definer(&mut self) -> &mut dyn crate::clif::define::Definer {
        &mut self.module
    }

    /// [`define`](Self::define) for a plan of any convention.
    pub fn define_planned(
        &mut self,
        name: &str,
        plan: &CallPlan,
        body: impl FnOnce(&mut Emitter, &[CValue]) -> Result<Option<CValue>>,
    ) -> Result<FuncId> {
        self.require_one_release()?;
        let id = define::function(&mut self.module, &self.codegen, name, plan, body)?;
        self.prototypes.insert(id, plan.prototype().clone());
        Ok(id)
    }

    /// Code for one release would call the other's entries with the wrong arguments.
    fn require_one_release(&self) -> Result<()> {
        let Some(named) = self.codegen.runtime().map(|runtime| runtime.version()) else {
            return Ok(());
        };
        let symbols = self.module.symbols();
        let loaded = cfg_select! {
            feature = "runtime" => { symbols.runtime.as_ref().map_or(named, |one| one.version()) }
            _ => { named }
        };
        ensure!(
            loaded == named,
            RuntimeVersion,
            "the settings are for Flang {named}, but this JIT has the runtime of Flang {loaded}"
        );
        symbols.libraries.iter().try_for_each(|library| library.require_release(named))
    }

    /// Links a function, as [`address`](Self::address) does, and checks that `F` is its type.
    ///
    /// Of a function defined through [`module`](Self::module), only the signature can be checked.
    pub fn function<F: FunctionType>(&mut self, id: FuncId) -> Result<Callable<F>> {
        let (name, _) = self.module.declaration(FuncOrDataId::Func(id))?;
        let wanted = F::prototype()?;
        if let Some(actual) = self.prototypes.get(&id) {
            ensure!(
                sized(actual) == sized(&wanted),
                ArgumentType,
                "`{name}` is {actual}, not {wanted}"
            );
        }
        let actual = &self.module.declarations().get_function_decl(id).signature;
        let planned = self.codegen.plan(&wanted)?.signature();
        ensure!(
            *actual == planned,
            ArgumentType,
            "`{name}` has the signature {actual}, but Rust calls {wanted} as {planned}"
        );
        Callable::new(self.address(id)?, self.module.backend.memory.clone())
    }

    /// Links a function, with all that it refers to, and gives its address, which
    /// is valid while this JIT or one of its callables lives.
    ///
    /// A missing symbol is an [`UnresolvedSymbol`](crate::ErrorKind::UnresolvedSymbol) that changes
    /// nothing: other functions still link, and so does this one once the symbol is there.
    pub fn address(&mut self, id: FuncId) -> Result<*const u8> {
        self.require_one_release()?;
        self.module.offer_xerbla()?;
        self.module.link(FuncOrDataId::Func(id))
    }

    /// What is at an address in the code that has been linked. For a return address, ask for the
    /// byte before it.
    pub fn locate(&self, address: *const u8) -> Option<Location> {
        self.module.backend.memory.pages().code_map.locate(address.addr())
    }

    /// [`address`](Self::address) for a data object.
    pub fn data_address(&mut self, id: DataId) -> Result<*const u8> {
        self.require_one_release()?;
        self.module.link(FuncOrDataId::Data(id))
    }
}

/// Every machine that has a JIT has 64-bit pointers.
fn sized(prototype: &Prototype) -> Prototype {
    let sized = |ty: &CType| match ty {
        CType::Isize => CType::I64,
        CType::Usize => CType::U64,
        other => other.clone(),
    };
    Prototype::new(prototype.parameters().iter().map(sized))
        .returning(prototype.result().map(sized))
}

impl fmt::Debug for Jit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jit").field("codegen", &self.codegen).finish_non_exhaustive()
    }
}
