//! A ready-made JIT: define a function, get a callable.

mod callable;
mod code_map;
mod group;
#[cfg(feature = "compiler")]
pub(crate) mod image;
mod link;
mod memory;
mod module;
mod near;
mod profiler;
mod relocations;
mod slots;
mod symbols;
cfg_select! {
    all(target_os = "linux", target_endian = "little",
        any(target_arch = "x86_64", target_arch = "aarch64")) => {
        mod debugger;
    }
    _ => {
        #[path = "no_debugger.rs"]
        mod debugger;
    }
}

use std::sync::{Arc, atomic::Ordering};
use std::{collections::HashMap, fmt, ptr};

use cranelift_codegen::ir::{AbiParam, Signature};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_module::Linkage;
use cranelift_module::{DataId, FuncId, FuncOrDataId, Module};

use super::{Library, define, definitions::Checked};
use crate::abi::{CType, CallPlan, Prototype};
use crate::call::failure;
use crate::clif::symbols::C_PREFIX;
use crate::error::{Result, ensure, error};
use crate::{CValue, Codegen, Emitter};
pub use callable::{CCompatible, Callable, FunctionType};
pub use code_map::Location;
pub(super) use code_map::{generated_at, with_code_at};
use {group::Hold, link::link, module::Lazy, slots::Slot, slots::State};

/// Compiles functions for this process. Use it unless you have a `JITModule` already.
///
/// Its code is freed once it and every [`Callable`] from it are dropped. One function goes
/// sooner by [`free`](Self::free) or [`redefine`](Self::redefine).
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
    module: Checked<Lazy>,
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
        let isa = native_isa(flags)?;
        ensure!(
            !isa.flags().is_pic() && !isa.flags().use_colocated_libcalls(),
            ArgumentValue,
            "a JIT needs is_pic and use_colocated_libcalls off"
        );
        let (mut codegen, mut module) = (Codegen::new(&*isa)?, Checked::new(Lazy::new(isa)));
        let words = vec![AbiParam::new(module.isa().pointer_type()); 3 + failure::MAX_VALUES];
        module.declare_function(
            failure::REPORTER,
            Linkage::Import,
            &Signature { params: words, ..module.make_signature() },
        )?;
        module.declare_function(C_PREFIX, Linkage::Import, &module.make_signature())?;
        codegen.positions = Some(module.positions.clone());
        Ok(Self { module, codegen, prototypes: HashMap::new() })
    }

    /// Lets code call Flang's runtime. A JIT has one: after another release, defining is an error.
    #[cfg(feature = "runtime")]
    #[must_use]
    pub fn with_runtime(mut self, runtime: &super::FlangRuntime) -> Self {
        self.module.backend.symbols.runtime.get_or_insert_with(|| runtime.clone());
        self.configure(|codegen| codegen.with_runtime(runtime))
    }

    /// Lets code call a library. The one given last is searched first, and the process after all.
    ///
    /// If another release of Flang built it than this JIT's runtime, defining and linking are errors.
    #[must_use]
    pub fn with_library(mut self, library: &Library) -> Self {
        self.module.backend.symbols.libraries.push(library.clone());
        self
    }

    /// Lets code refer to an address, such as that of an `extern "C" fn`, by name.
    #[must_use]
    pub fn with_symbol(mut self, name: impl Into<String>, address: *const u8) -> Self {
        self.module.backend.symbols.given.insert(name.into(), address.expose_provenance());
        self
    }

    define::common_methods!();

    /// [`define`](Self::define) for a plan of any convention.
    pub fn define_planned(
        &mut self,
        name: &str,
        plan: &CallPlan,
        body: impl FnOnce(&mut Emitter, &[CValue]) -> Result<Option<CValue>>,
    ) -> Result<FuncId> {
        self.require_one_release()?;
        // The texts and positions that the body names need last no longer than its code.
        let pages = self.module.positions.page_count();
        self.module.backend.slots.is_defining = true;
        let id = define::function(&mut self.module, &self.codegen, name, plan, body);
        self.module.backend.slots.is_defining = false;
        self.module.positions.truncate(pages);
        id.inspect(|id| drop(self.prototypes.insert(*id, plan.prototype().clone())))
    }

    /// [`define`](Self::define) for a name that may have a function already, of any prototype.
    /// That one is then [freed](Self::free). After an error it stays as it was.
    ///
    /// The name means the new function in its own body and in those defined later. Functions that
    /// were defined earlier go on calling the old one.
    pub fn redefine(
        &mut self,
        name: &str,
        prototype: &Prototype,
        body: impl FnOnce(&mut Emitter, &[CValue]) -> Result<Option<CValue>>,
    ) -> Result<FuncId> {
        let slots = &mut self.module.backend.slots;
        let old = match slots.names.get(name) {
            Some(&id @ FuncOrDataId::Func(old)) if self.module.defined.contains(&id) => old,
            _ => return self.define(name, prototype, body),
        };
        slots.is_recycling = true;
        slots.names.remove(name);
        let outcome = self.define(name, prototype, body);
        if outcome.is_ok() {
            self.free(old)?;
        } else if let Some(unfinished) =
            self.module.backend.slots.names.insert(name.into(), FuncOrDataId::Func(old))
        {
            self.release(unfinished);
        }
        outcome
    }

    /// Gives up a function. Its name is free at once, and a later function may get its `FuncId`.
    ///
    /// Its code stays for as long as a [`Callable`] of it lives, or a function that refers to it or
    /// was linked along with it. A bare [`address`](Self::address) does not keep it.
    pub fn free(&mut self, id: FuncId) -> Result<()> {
        let Slot { name, state, .. } = self.slot(FuncOrDataId::Func(id))?;
        ensure!(!matches!(state, State::Declared), ArgumentValue, "`{name}` is not defined here");
        self.prototypes.remove(&id);
        self.release(FuncOrDataId::Func(id));
        Ok(())
    }

    fn release(&mut self, id: FuncOrDataId) {
        for gone in self.module.backend.slots.release(id) {
            self.module.defined.remove(&gone);
        }
    }

    fn slot(&self, id: FuncOrDataId) -> Result<&Slot> {
        let slot = self.module.backend.slots.all.get(&id).filter(|slot| slot.is_kept.get());
        slot.ok_or_else(|| error!(ArgumentValue, "{id:?} is not from this module, or was freed"))
    }

    /// Gives LAPACK and BLAS the `XERBLA` that was defined or given here, if there is one. No
    /// relocation leads to it, since only the libraries call it, so it is never freed on its own.
    fn offer_xerbla(&mut self) -> Result<()> {
        let own = self.module.get_name("xerbla_").filter(|id| self.module.defined.contains(id));
        let jit = &mut self.module.backend;
        let address = match own {
            Some(id) => link(jit, id)?,
            None => jit.symbols.given.get("xerbla_").copied().unwrap_or(0),
        };
        if jit.xerbla.swap(address, Ordering::Release) != address {
            jit.lock_estate().groups.extend(own.and_then(|id| jit.slots.all[&id].group().cloned()));
        }
        Ok(())
    }

    /// Code for one release would call the other's entries with the wrong arguments.
    fn require_one_release(&self) -> Result<()> {
        let Some(named) = self.codegen.runtime().map(|runtime| runtime.version()) else {
            return Ok(());
        };
        let symbols = &self.module.backend.symbols;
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
        let name = &self.slot(FuncOrDataId::Func(id))?.name;
        let wanted = F::prototype()?;
        if let Some(actual) = self.prototypes.get(&id) {
            ensure!(
                sized(actual) == sized(&wanted),
                ArgumentType,
                "`{name}` is {actual}, not {wanted}"
            );
        }
        let actual = &self.module.declarations().get_function_decl(id).signature;
        self.require_signature::<F>(name, &actual.to_string())?;
        self.unchecked_function(id)
    }

    pub(crate) fn require_signature<F: FunctionType>(
        &self,
        name: &str,
        actual: &str,
    ) -> Result<()> {
        let wanted = F::prototype()?;
        let planned = self.codegen.plan(&wanted)?.signature().to_string();
        ensure!(
            actual == planned,
            ArgumentType,
            "`{name}` has the signature {actual}, but Rust calls {wanted} as {planned}"
        );
        Ok(())
    }

    pub(crate) fn unchecked_function<F: FunctionType>(
        &mut self,
        id: FuncId,
    ) -> Result<Callable<F>> {
        let address = self.address(id)?;
        let _group = self.slot(FuncOrDataId::Func(id))?.group().cloned();
        Callable::new(address, Hold { _group, _estate: self.module.backend.estate.clone() })
    }

    /// Links a function, with all that it refers to, and gives its address, which is valid while
    /// this JIT or one of its callables lives, unless the function is [freed](Self::free).
    ///
    /// A missing symbol is an [`UnresolvedSymbol`](crate::ErrorKind::UnresolvedSymbol) that changes
    /// nothing: other functions still link, and so does this one once the symbol is there.
    pub fn address(&mut self, id: FuncId) -> Result<*const u8> {
        self.require_one_release()?;
        self.offer_xerbla()?;
        self.linked(FuncOrDataId::Func(id))
    }

    fn linked(&mut self, id: FuncOrDataId) -> Result<*const u8> {
        self.slot(id)?;
        link(&mut self.module.backend, id).map(ptr::with_exposed_provenance)
    }

    /// What is at an address in the code that has been linked. For a return address, ask for the
    /// byte before it.
    pub fn locate(&self, address: *const u8) -> Option<Location> {
        let is_own = |code: &code_map::Code| Arc::ptr_eq(&code.xerbla, &self.module.backend.xerbla);
        with_code_at(address.addr(), |code| is_own(code).then(|| code.locate(address.addr())))?
    }

    /// [`address`](Self::address) for a data object.
    pub fn data_address(&mut self, id: DataId) -> Result<*const u8> {
        self.require_one_release()?;
        self.linked(FuncOrDataId::Data(id))
    }
}

fn native_isa(flags: &[(&str, &str)]) -> Result<OwnedTargetIsa> {
    let backend = cranelift_native::builder()
        .map_err(|cause| error!(NoBackend, "Cranelift cannot compile for this machine: {cause}"))?;
    let isa = super::flags::isa(backend, flags)?;
    if !flags.is_empty() {
        for (asked, present) in isa.isa_flags().iter().zip(native_isa(&[])?.isa_flags()) {
            ensure!(
                !asked.name.starts_with("has_") || asked.as_bool() <= present.as_bool(),
                ArgumentValue,
                "the flags turn on {}, which this processor lacks",
                asked.name
            );
        }
    }
    Ok(isa)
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
