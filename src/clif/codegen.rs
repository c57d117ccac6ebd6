//! The settings that code is generated under.

use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::FunctionBuilder;
use cranelift_module::Module;

use super::Emitter;
use crate::abi::{CallPlan, Convention, Prototype};
use crate::error::Result;
use crate::layout::DescriptorLayout;
use crate::table::{Entry, Runtime, Table};
use crate::target::Target;

/// Who computes an intrinsic that both Flang's runtime and a generated kernel can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// Flang's runtime: bit for bit what `flang -O0` gives, except where that is wrong.
    Runtime,
    /// A generated vector loop: much faster, but it may reorder floating-point sums.
    Kernel,
}

/// A target and the settings for it. It holds no borrow, and threads can share it.
#[derive(Clone, Debug)]
pub struct Codegen {
    target: Target,
    runtime: Option<Runtime>,
    pub(crate) table: Table,
    pub(crate) checks: bool,
    /// Whether a subscript or size that is known to be wrong is left to run time, as it must be in a
    /// program that may never reach it.
    pub(crate) allows_dead_faults: bool,
    pub(crate) route: Route,
    pub(crate) vector_bits: u32,
    pub(crate) fuses: bool,
    pub(crate) threads: bool,
    /// Set by a JIT or an object file, which keeps the lines of its code.
    pub(crate) positions: Option<std::sync::Arc<super::positions::Positions>>,
}

impl Codegen {
    /// Settings for the target of an ISA, with no runtime and with checks off.
    pub fn new(isa: &dyn TargetIsa) -> Result<Self> {
        Target::new(isa.triple()).map(Self::for_target)
    }

    /// The same for any target. One that has no back end gets descriptors, but no calls.
    pub fn for_target(target: Target) -> Self {
        Self {
            target,
            runtime: None,
            table: Table::default(),
            checks: false,
            allows_dead_faults: false,
            route: Route::Runtime,
            vector_bits: if cfg!(feature = "wide") { 512 } else { 128 },
            fuses: false,
            threads: false,
            positions: None,
        }
    }

    /// Lets code call Flang's runtime: the one that is loaded, or a release named by [`Runtime::new`].
    #[must_use]
    pub fn with_runtime(self, runtime: impl Into<Runtime>) -> Self {
        Self { runtime: Some(runtime.into()), ..self }
    }

    /// Adds entries of your own, which take precedence over the built-in ones.
    #[must_use]
    pub fn with_table(self, table: Table) -> Self {
        Self { table, ..self }
    }

    /// Turns on run-time checks of subscripts, sizes, null addresses and incoming descriptors.
    #[must_use]
    pub fn with_checks(self, checks: bool) -> Self {
        Self { checks, ..self }
    }

    /// The route to prefer where both serve. The default is the runtime, if there is one.
    #[must_use]
    pub fn with_route(self, route: Route) -> Self {
        Self { route, ..self }
    }

    /// Whether kernels may use vectors of more than 128 bits. It is short for
    /// [`with_vector_bits`](Self::with_vector_bits) of 512 or 128.
    #[must_use]
    pub fn with_wide_vectors(self, wide_vectors: bool) -> Self {
        self.with_vector_bits(if wide_vectors { 512 } else { 128 })
    }

    /// The widest vectors that kernels may use, if the module's ISA has them: 512 for AVX-512, 256
    /// for AVX2, 128, or less for none. The default is 512 with the `wide` feature, and else 128.
    #[must_use]
    pub fn with_vector_bits(self, vector_bits: u32) -> Self {
        Self { vector_bits, ..self }
    }

    /// Lets expressions round a product and the sum that takes it once, where the processor can.
    /// That is faster, and changes last digits. It is off by default.
    #[must_use]
    pub fn with_fused_multiply_add(self, fuses: bool) -> Self {
        Self { fuses, ..self }
    }

    /// Lets large assignments and reductions in a JIT run on rayon's threads: those of the pool that
    /// the caller is in, or else the global one's. It is off by default.
    ///
    /// The work is cut into chunks by its shape alone, so a result does not depend on the number of
    /// threads. It needs the `threads` feature and `host::install`, or the work stays on one thread.
    #[must_use]
    pub fn with_threads(self, threads: bool) -> Self {
        Self { threads, ..self }
    }

    /// The target.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The runtime that code may call, if any.
    pub fn runtime(&self) -> Option<&Runtime> {
        self.runtime.as_ref()
    }

    /// The entry of that name, or the reason why code under these settings cannot call it.
    pub fn entry(&self, name: &str) -> Result<Entry> {
        let entry = self.table.resolve(self.runtime(), name)?;
        entry.check(&self.target).map(|()| entry)
    }

    /// The plan for calling or defining a C function on this target.
    pub fn plan(&self, prototype: &Prototype) -> Result<CallPlan> {
        CallPlan::new(&self.target, Convention::C, prototype)
    }

    /// Starts emitting at the builder's position. This is cheap: make one wherever you need it.
    pub fn emitter<'a, 'f>(
        &'a self,
        module: &'a mut dyn Module,
        builder: &'a mut FunctionBuilder<'f>,
    ) -> Emitter<'a, 'f> {
        Emitter::new(self, module, builder)
    }

    pub(crate) fn layout(&self) -> DescriptorLayout {
        DescriptorLayout::new(&self.target, self.runtime.as_ref())
    }
}
