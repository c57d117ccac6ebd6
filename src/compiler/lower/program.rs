//! Compiles every function of a program, and the globals that they use.

use std::fmt::Write;

use crate::abi::{CallPlan, Convention, Prototype};
use cranelift_codegen::{Context, ir::UserFuncName};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{DataId, FuncId, FuncOrDataId, Init, Linkage, Module, ModuleError};

use super::definitions::{Definition, Definitions, each_definition};
use super::fault::{Fault, Result};
use super::function::Lowering;
use super::inlining::Inliner;
use super::item::Base;
use super::lengthy::Unoptimised;
use super::signatures::Plans;
use super::symbols::{Externals, Symbols};
use super::{Source, globals};
use crate::compiler::passes::{block_parameters as parameters, loop_registers as anchors, x87};

/// The JIT would touch every page of a zeroed global, where a program may use few of them.
const LARGE: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Options {
    pub optimise: bool,
    /// Whether kernels may combine real and complex numbers in any order.
    pub reassociate: bool,
    /// Whether the IR is wanted as text, and not to be run.
    pub listing: bool,
}

pub struct Program {
    /// Gives globals the values that are not plain bytes. It must run before anything else.
    pub initialise: FuncId,
    /// C's `main`, which Flang writes for a main program.
    pub main: Option<FuncId>,
    /// The symbols and sizes of large globals, for which the caller must supply zeroed memory.
    pub zeroed: Vec<(String, usize)>,
    pub listing: String,
}

struct Compiler<'m, 'u> {
    module: &'m mut dyn Module,
    symbols: Symbols<'u>,
    plans: Plans,
    inliner: Inliner,
    /// With `-O`, what compiles the functions that are not optimised.
    unoptimised: Option<Unoptimised>,
    options: Options,
    zeroed: Vec<(String, usize)>,
    listing: String,
    scratch: (Context, FunctionBuilderContext),
}

pub fn compile<'u>(
    module: &mut dyn Module,
    definitions: &'u Definitions<'u>,
    externals: &'u dyn Externals,
    options: Options,
) -> Result<Program> {
    let (sources, symbols) =
        (definitions.sources, Symbols::new(definitions, externals, !options.listing));
    let scratch = (module.make_context(), FunctionBuilderContext::new());
    let unoptimised = options.optimise.then(|| Unoptimised::new(module.isa())).transpose()?;
    let mut compiler = Compiler {
        module,
        symbols,
        plans: Plans::default(),
        inliner: Inliner::default(),
        unoptimised,
        options,
        zeroed: Vec::new(),
        listing: String::new(),
        scratch,
    };

    let mut functions = Vec::new();
    each_definition(sources, |source, operation| {
        let name = operation.text("sym_name")?;
        let symbol = source.symbol(name);
        let is_chosen =
            definitions.get(&symbol).is_some_and(|own| std::ptr::eq(own.operation, operation));
        if is_chosen && operation.name == "func.func" {
            let rules = compiler.symbols.rules(name, &symbol);
            let interface = source.interface_of(&mut compiler.plans, operation, rules)?;
            let id = compiler.module.declare_function(
                &symbol,
                Linkage::Export,
                &interface.plan.signature(),
            )?;
            functions.push((source, operation, id, interface));
        } else if is_chosen && externals.is_exported(&symbol) {
            let data = compiler.symbols.global(compiler.module, source, name)?;
            compiler.symbols.touch(data);
        }
        Ok(())
    })?;
    for &(source, operation, id, ref interface) in &functions {
        if options.optimise && Inliner::is_candidate(operation) {
            (compiler
                .build(source, id, &interface.plan, |this| this.function(operation, interface)))
            .map_err(|fault| source.place(operation, fault))?;
            compiler.inliner.offer(id, &compiler.scratch.0.func, compiler.module.isa());
        }
    }
    for (source, operation, id, interface) in functions {
        (compiler.build(source, id, &interface.plan, |this| this.function(operation, &interface)))
            .and_then(|()| compiler.define(id, operation.is_lengthy()))
            .map_err(|fault| source.place(operation, fault))?;
    }
    while let Some(own) = compiler.symbols.stand_ins.pop() {
        (compiler.build(own.source, own.id, &own.plan, |this| this.stand_in(&own)))
            .and_then(|()| compiler.define(own.id, false))
            .map_err(|fault| own.source.place(own.call, fault))?;
    }
    let mut initialisers = Vec::new();
    while let Some((data, definition)) = compiler.symbols.wanted.pop() {
        let defined = compiler.global(data, definition);
        initialisers
            .extend(defined.map_err(|fault| definition.source.place(definition.operation, fault))?);
    }
    let first = sources.first().ok_or(Fault::Malformed)?;
    let initialise = compiler.subroutine(first, "fortlift.initialise", |this, plan| {
        initialisers
            .iter()
            .try_for_each(|id| this.f.call(*id, plan, &[]).map(drop))
            .map_err(Fault::from)
    })?;
    let main = match (definitions.get("main"), compiler.module.get_name("main")) {
        (Some(_), Some(FuncOrDataId::Func(main))) => Some(main),
        _ => None,
    };
    Ok(Program { initialise, main, zeroed: compiler.zeroed, listing: compiler.listing })
}

impl<'u> Compiler<'_, 'u> {
    /// Defines a global, and the function that completes it if it needs one.
    fn global(&mut self, data: DataId, definition: Definition<'u>) -> Result<Option<FuncId>> {
        let Definition { source, operation, .. } = definition;
        let symbol = source.symbol(operation.text("sym_name")?);
        let least_size = self.symbols.definitions.least_size(&symbol);
        let (description, is_complete) = globals::describe(source, operation, least_size)?;
        match description.init {
            _ if self.symbols.is_exported(&symbol) => {}
            Init::Zeros { size } if size >= LARGE => self.zeroed.push((symbol.clone(), size)),
            _ => {
                self.module.declare_data(&symbol, Linkage::Local, true, false)?;
                self.module.define_data(data, &description)?;
            }
        }
        if is_complete {
            return Ok(None);
        }
        let name = format!("fortlift.initialise.{symbol}");
        self.subroutine(source, &name, |this, _| {
            this.initialise(operation, Base::Global(data).into())
        })
        .map(Some)
    }

    /// One that runs once, and has no need of optimisation.
    fn subroutine(
        &mut self,
        source: &'u Source<'u>,
        name: &str,
        body: impl FnOnce(&mut Lowering<'_, '_, 'u>, &CallPlan) -> Result<()>,
    ) -> Result<FuncId> {
        let plan = self.plans.get(source.codegen, Convention::C, Prototype::new([]))?;
        let id = self.module.declare_function(name, Linkage::Local, &plan.signature())?;
        self.build(source, id, &plan, |this| {
            this.f.enter(&plan)?;
            body(this, &plan)?;
            Ok(this.f.leave(&plan, None)?)
        })?;
        self.define(id, true).map(|()| id)
    }

    fn build(
        &mut self,
        source: &'u Source<'u>,
        id: FuncId,
        plan: &CallPlan,
        body: impl FnOnce(&mut Lowering<'_, '_, 'u>) -> Result<()>,
    ) -> Result<()> {
        let (context, scratch) = &mut self.scratch;
        self.module.clear_context(context);
        (context.func.name, context.func.signature) =
            (UserFuncName::user(0, id.as_u32()), plan.signature());
        let mut builder = FunctionBuilder::new(&mut context.func, scratch);
        let emitter = source.codegen.emitter(self.module, &mut builder);
        body(&mut Lowering::new(
            emitter,
            source,
            &mut self.symbols,
            &mut self.plans,
            self.options,
        ))?;
        builder.seal_all_blocks();
        builder.finalize(self.module.target_config());
        Ok(())
    }

    /// Compiles the function that was built last. One that is `plain` is never optimised.
    fn define(&mut self, id: FuncId, plain: bool) -> Result<()> {
        let context = &mut self.scratch.0;
        // These passes trust their input.
        if self.options.optimise && !plain {
            context.verify_if(self.module.isa()).map_err(ModuleError::from)?;
            self.inliner.expand(context)?;
            parameters::prune(&mut context.func);
            anchors::add(&mut context.func);
        }
        if x87::is_needed(&context.func) {
            context.verify_if(self.module.isa()).map_err(ModuleError::from)?;
            x87::expand(&mut context.func, self.module)?;
        }
        match &self.unoptimised {
            Some(unoptimised) if plain => unoptimised.define(self.module, id, context)?,
            _ => self.module.define_function(id, context)?,
        }
        if self.options.listing {
            self.list(id);
        }
        Ok(())
    }

    /// The IR as it was compiled, after a key to the numbers that stand for symbols in it.
    fn list(&mut self, id: FuncId) {
        let (function, declarations) = (&self.scratch.0.func, self.module.declarations());
        let used =
            function.params.user_named_funcs().values().map(|name| (name.namespace, name.index));
        for (namespace, index) in [(0, id.as_u32())].into_iter().chain(used) {
            let name = match namespace {
                0 => &declarations.get_function_decl(FuncId::from_u32(index)).name,
                _ => &declarations.get_data_decl(DataId::from_u32(index)).name,
            };
            let _ = writeln!(
                self.listing,
                "; u{namespace}:{index} = {}",
                name.as_deref().unwrap_or("?")
            );
        }
        let _ = writeln!(self.listing, "{}", function.display());
    }
}
