//! Compiles every function of some files, and the globals that they use.

use cranelift_codegen::{ir::UserFuncName, isa::OwnedTargetIsa};
use cranelift_module::{DataId, FuncId, Linkage};

use super::analysis::{
    Definition, Definitions, Facts, Signature, Strength, Unit, global_data, names,
};
use super::fir::{self, Opcode, with_stack};
use super::lower::{self, Context, Symbols};
use super::passes::inline::{self, Inliner};
use super::pipeline::{self, Function, Options};
use crate::Codegen;
use crate::abi::{CallPlan, Convention, Prototype};
use crate::clif::define::{self, Definer, isa_with};
use crate::error::Result;

#[derive(Default)]
pub struct Program {
    /// The functions that give globals the values that are not plain bytes.
    pub initialisers: Vec<(DataId, FuncId)>,
    pub listing: String,
}

/// Runs the passes over each file's FIR.
pub fn units(files: Vec<fir::Module>, codegen: &Codegen, options: Options) -> Result<Vec<Unit>> {
    let mut codegen = codegen.clone();
    codegen.allows_dead_faults = true;
    let unit = |(number, mut fir)| {
        pipeline::rewrite_fir(&mut fir, options).map(|()| Unit::new(fir, number, &codegen))
    };
    files.into_iter().enumerate().map(unit).collect()
}

struct Generator<'m, 'u> {
    module: &'m mut dyn Definer,
    symbols: Symbols<'u>,
    inliner: Inliner,
    /// With `-O`, the module's ISA with its optimiser off.
    unoptimised: Option<OwnedTargetIsa>,
    program: Program,
    /// Holds the function that was built last.
    context: cranelift_codegen::Context,
}

struct Procedure<'u> {
    definition: Definition<'u>,
    id: FuncId,
    signature: Signature,
    facts: Facts,
}

pub fn compile<'u>(
    module: &mut dyn Definer,
    definitions: &'u Definitions<'u>,
    options: Options,
) -> Result<Program> {
    if options.listing.is_some_and(|stage| stage.is_fir()) {
        let listing = definitions.units.iter().map(|unit| unit.fir.to_string()).collect();
        return Ok(Program { listing, ..Program::default() });
    }
    let unoptimised = || isa_with(module.isa(), &[("opt_level", "none")]);
    let mut generator = Generator {
        symbols: Symbols::new(definitions, options),
        inliner: Inliner::default(),
        unoptimised: options.optimise.then(unoptimised).transpose()?,
        program: Program::default(),
        context: module.make_context(),
        module,
    };
    with_stack(|| generator.all()).map(|()| generator.program)
}

impl<'u> Generator<'_, 'u> {
    fn all(&mut self) -> Result<()> {
        let mut procedures = Vec::new();
        for (symbol, definition) in self.symbols.definitions.all() {
            procedures
                .extend(self.declare(symbol, definition).map_err(|error| definition.place(error))?);
        }
        procedures
            .sort_by_key(|it| (it.definition.unit.number, it.definition.operation.id.as_u32()));
        for procedure in &procedures {
            let Procedure { facts, definition, id, .. } = procedure;
            let is_main = matches!(definition.operation.text("sym_name")?, "_QQmain" | "main");
            if facts.is_optimised && facts.operation_count <= inline::MAX_OPERATIONS && !is_main {
                self.build_procedure(procedure).map_err(|error| definition.place(error))?;
                self.inliner.offer(*id, &self.context.func, self.module.isa());
            }
        }
        for procedure in &procedures {
            (self
                .build_procedure(procedure)
                .and_then(|()| self.define(procedure.id, &procedure.facts)))
            .map_err(|error| procedure.definition.place(error))?;
        }
        while let Some((data, definition)) = self.symbols.wanted.pop() {
            let id = self.global(data, definition).map_err(|error| definition.place(error))?;
            self.program.initialisers.extend(id.map(|id| (data, id)));
        }
        Ok(())
    }

    fn declare(
        &mut self,
        symbol: &str,
        definition: Definition<'u>,
    ) -> Result<Option<Procedure<'u>>> {
        let Definition { unit, operation, .. } = definition;
        let name = operation.text("sym_name")?;
        if operation.opcode == Opcode::Global {
            // Each file has its own copy of a literal, and of what describes Flang's own types.
            let is_copy = name.starts_with("_QQ") || names::is_intrinsic(name);
            let is_shared = definition.strength == Strength::Shared && is_copy;
            if self.symbols.options.is_open && !operation.is_internal() && !is_shared {
                self.symbols.global(self.module, unit, name)?;
            }
            return Ok(None);
        }
        let rules = self.symbols.rules(name, symbol);
        let signature = unit.signature_of(&mut self.symbols.plans, operation, rules)?;
        let id =
            self.module.declare_function(symbol, Linkage::Export, &signature.plan.signature())?;
        let facts = Facts::new(unit, operation, signature.delivery, self.symbols.options.optimise)?;
        Ok(Some(Procedure { definition, id, signature, facts }))
    }

    fn build_procedure(&mut self, procedure: &Procedure<'u>) -> Result<()> {
        let Procedure { definition: Definition { unit, operation, .. }, id, signature, facts } =
            procedure;
        self.build(unit, *id, &signature.plan, facts, |cx| {
            lower::function(cx, operation, signature)
        })
    }

    /// Defines a global, and the function that completes it if it needs one.
    fn global(&mut self, data: DataId, definition: Definition<'u>) -> Result<Option<FuncId>> {
        let Definition { unit, operation, .. } = definition;
        let symbol = unit.symbol(operation.text("sym_name")?);
        let (description, is_complete) =
            global_data(unit, operation, self.symbols.definitions.least_size(&symbol))?;
        self.module.declare_data(&symbol, Linkage::Local, true, false)?;
        self.module.define_data(data, &description)?;
        let name = format!("fortlift.initialise.{symbol}");
        let complete =
            || self.subroutine(unit, &name, |cx, _| lower::initialiser(cx, operation, data));
        (!is_complete).then(complete).transpose()
    }

    /// One that runs once, and has no need of optimisation.
    fn subroutine(
        &mut self,
        unit: &'u Unit,
        name: &str,
        body: impl FnOnce(&mut Context, &CallPlan) -> Result<()>,
    ) -> Result<FuncId> {
        let (plan, facts) = (
            self.symbols.plans.get(&unit.codegen, Convention::C, Prototype::new([]))?,
            Facts::default(),
        );
        let id = self.module.declare_function(name, Linkage::Local, &plan.signature())?;
        self.build(unit, id, &plan, &facts, |cx| {
            cx.f.enter(&plan)?;
            body(cx, &plan)?;
            cx.f.leave(&plan, None)
        })?;
        self.define(id, &facts).map(|()| id)
    }

    fn build(
        &mut self,
        unit: &'u Unit,
        id: FuncId,
        plan: &CallPlan,
        facts: &Facts,
        body: impl FnOnce(&mut Context) -> Result<()>,
    ) -> Result<()> {
        let context = &mut self.context;
        self.module.clear_context(context);
        (context.func.name, context.func.signature) =
            (UserFuncName::user(0, id.as_u32()), plan.signature());
        define::build(&unit.codegen, self.module, &mut context.func, |mut f| {
            body(&mut Context::new(&mut f, unit, &mut self.symbols, facts))
        })
    }

    /// Takes the function that was built last through the rest of the pipeline.
    fn define(&mut self, id: FuncId, facts: &Facts) -> Result<()> {
        let (context, stage) = (&mut self.context, self.symbols.options.listing);
        let (module, inliner) = (&mut *self.module, &mut self.inliner);
        pipeline::rewrite_function(
            Function { context, module, inliner, is_optimised: facts.is_optimised },
            stage,
        )?;
        if stage.is_none_or(|stage| stage.is_compiled()) {
            context.set_disasm(stage.is_some_and(|stage| stage.is_assembly()));
            match self.unoptimised.as_ref().filter(|_| !facts.is_optimised) {
                Some(isa) => self
                    .module
                    .define_compiled(id, define::compile(&**isa, id, context, |_| false)?)?,
                None => self.module.define_function(id, context)?,
            }
        }
        if stage.is_some() {
            self.list(id);
        }
        Ok(())
    }

    /// Adds the function to the listing, after a key to the numbers that stand for symbols in it.
    fn list(&mut self, id: FuncId) {
        let (context, declarations) = (&self.context, self.module.declarations());
        let used = context
            .func
            .params
            .user_named_funcs()
            .values()
            .map(|name| (name.namespace, name.index));
        for (namespace, index) in [(0, id.as_u32())].into_iter().chain(used) {
            let name = match namespace {
                0 => &declarations.get_function_decl(FuncId::from_u32(index)).name,
                _ => &declarations.get_data_decl(DataId::from_u32(index)).name,
            };
            self.program.listing +=
                &format!("; u{namespace}:{index} = {}\n", name.as_deref().unwrap_or("?"));
        }
        let assembly = context.compiled_code().and_then(|code| code.vcode.clone());
        self.program.listing += &(assembly.unwrap_or_else(|| context.func.to_string()) + "\n");
    }
}
