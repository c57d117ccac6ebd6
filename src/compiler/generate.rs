//! Compiles every function of some files, and the globals that they use.

use std::collections::{BTreeSet, HashSet};

use cranelift_codegen::ir::{self, UserFuncName};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_module::{DataId, FuncId, Linkage};

use super::analysis::{
    Definition, Definitions, Facts, Notes, Signature, Strength, Unit, global_data, names,
};
use super::fir::{self, Opcode, with_stack};
use super::lower::{self, Context, Symbols};
use super::passes::remarks::Remarks;
use super::passes::scalar::{Body, inline, inline::Inliner};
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
    (codegen.fuses, codegen.threads) = (options.fast_math, options.threads);
    let unit = |(number, mut fir)| {
        pipeline::rewrite_fir(&mut fir, options, &codegen)
            .map(|()| Unit::new(fir, number, &codegen))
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
        let called = if self.symbols.options.optimise { self.called() } else { HashSet::new() };
        for procedure in &procedures {
            let Procedure { facts, definition, id, .. } = procedure;
            let name = definition.operation.text("sym_name")?;
            let is_wanted = name != "_QQmain" && called.contains(&definition.unit.symbol(name));
            if is_wanted && facts.is_rewritten() && facts.operation_count <= inline::MAX_OPERATIONS
            {
                let body =
                    self.build_procedure(procedure).map_err(|error| definition.place(error))?;
                pipeline::verify(&body, self.module).map_err(|error| definition.place(error))?;
                self.inliner.offer(*id, body);
            }
        }
        for procedure @ Procedure { facts, definition, id, .. } in &procedures {
            (self.build_procedure(procedure))
                .and_then(|body| self.define(definition.unit, *id, facts, body))
                .map_err(|error| definition.place(error))?;
        }
        while let Some((data, definition)) = self.symbols.wanted.pop() {
            let id = self.global(data, definition).map_err(|error| definition.place(error))?;
            self.program.initialisers.extend(id.map(|id| (data, id)));
        }
        Ok(())
    }

    /// The symbols that are called by name.
    fn called(&self) -> HashSet<String> {
        let callees = |unit: &'u Unit| {
            let names = unit.fir.walk(unit.fir.root()).filter_map(|it| it.optional_text("callee"));
            names.filter(|name| !name.starts_with("_Fortran")).map(|name| unit.symbol(name))
        };
        self.symbols.definitions.units.iter().flat_map(callees).collect()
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

    fn build_procedure(&mut self, procedure: &Procedure<'u>) -> Result<Body> {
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
        let built = self.build(unit, id, &plan, &facts, |cx| {
            cx.f.enter(&plan)?;
            body(cx, &plan)?;
            cx.f.leave(&plan, None)
        })?;
        self.define(unit, id, &facts, built).map(|()| id)
    }

    fn build(
        &mut self,
        unit: &'u Unit,
        id: FuncId,
        plan: &CallPlan,
        facts: &Facts,
        body: impl FnOnce(&mut Context) -> Result<()>,
    ) -> Result<Body> {
        let name = UserFuncName::user(0, id.as_u32());
        let (mut func, mut notes) =
            (ir::Function::with_name_signature(name, plan.signature()), Notes::default());
        define::build(&unit.codegen, self.module, &mut func, |mut f| {
            let mut cx = Context::new(&mut f, unit, &mut self.symbols, facts);
            body(&mut cx).map(|()| notes = cx.notes)
        })?;
        Ok(Body { func, notes })
    }

    /// Takes a function through the rest of the pipeline.
    fn define(&mut self, unit: &Unit, id: FuncId, facts: &Facts, mut body: Body) -> Result<()> {
        let (options, remarks, codegen) =
            (self.symbols.options, &mut Remarks::default(), &unit.codegen);
        let (module, inliner, stage) = (&mut *self.module, &self.inliner, options.listing);
        pipeline::rewrite_function(Function {
            body: &mut body,
            facts,
            module,
            codegen,
            inliner,
            options,
            remarks,
        })?;
        if stage.is_some_and(|stage| stage.is_remarks()) {
            self.remark(codegen, id, facts, remarks);
            return Ok(());
        }
        let context = &mut self.context;
        self.module.clear_context(context);
        context.func = body.func;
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

    /// Lists what became of a function's loops, by line. A loop that was copied is listed once.
    fn remark(&mut self, codegen: &Codegen, id: FuncId, facts: &Facts, remarks: &Remarks) {
        let name = self.module.declarations().get_function_decl(id).name.as_deref().unwrap_or("?");
        let why = match facts {
            _ if !self.symbols.options.optimise => " not optimised without -O",
            Facts { operation_count: 0, .. } => return,
            Facts { is_optimised: false, .. } => {
                " not optimised: it has too many branches and calls"
            }
            Facts { is_strict: true, .. } => {
                " not optimised: it reads or sets the floating-point state"
            }
            _ => "",
        };
        self.program.listing += &format!("{}:{why}\n", names::describe(name));
        let locations = Vec::from_iter(remarks.0.iter().map(|(at, _)| (0, *at)));
        let lines = codegen.positions.iter().flat_map(|positions| positions.decode(&locations));
        let all =
            lines.zip(&remarks.0).map(|((_, line), (_, verdict))| (line, verdict.to_string()));
        for (position, verdict) in BTreeSet::from_iter(all) {
            let (file, line) = position.unwrap_or_default();
            self.program.listing += &format!("  {file}:{line}: {verdict}\n");
        }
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
