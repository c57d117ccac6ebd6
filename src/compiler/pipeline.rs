//! The stages from FIR to machine code, in order.

use cranelift_codegen::verifier::verify_function;
use cranelift_module::{Module, ModuleError};

use super::analysis::Facts;
use super::fir;
use super::passes::raise::Raiser;
use super::passes::remarks::Remarks;
use super::passes::scalar::{self, Body, inline::Inliner};
use super::passes::{
    checks, concurrent, dead_code, loop_registers, records, rotate, statements, x87,
};
use crate::Codegen;
use crate::error::{Result, error};

#[derive(Clone, Copy, Hash)]
pub struct Options {
    pub optimise: bool,
    /// Whether real and complex sums and products may be taken in any order.
    pub reassociate: bool,
    /// Whether products may be fused with sums, and mathematical functions be those of the kernels.
    pub fast_math: bool,
    /// Whether large kernels are offered to threads.
    pub threads: bool,
    /// Whether other files, a library or the host may name any procedure, variable or derived type.
    pub is_open: bool,
    pub checks: checks::Checks,
    /// The stage at which the program is wanted as text, and not to be run.
    pub listing: Option<Stage>,
}

/// A function in Cranelift's IR, and what a pass over it may use.
pub struct Function<'p> {
    pub body: &'p mut Body,
    pub facts: &'p Facts,
    pub module: &'p mut dyn Module,
    pub codegen: &'p Codegen,
    pub inliner: &'p Inliner,
    pub options: Options,
    pub remarks: &'p mut Remarks,
}

enum Step {
    /// Rewrites a file of FIR.
    Fir(fn(&mut fir::Module, Options) -> Result<()>),
    /// The same with `-O`.
    OptimiseFir(fn(&mut fir::Module, Options, &Codegen) -> Result<()>),
    /// Rewrites a function that is optimised.
    Optimise(fn(&mut Function)),
    /// Rewrites any function.
    Clif(fn(&mut Function) -> Result<()>),
    /// Changes nothing, and lists what became of each loop.
    Remarks,
    /// Cranelift's own work, which gives its IR after optimisation, and then instructions.
    Cranelift,
}

/// Each stage's name, and its step.
static PIPELINE: &[(&str, Step)] = &[
    ("fir", Step::Fir(|_, _| Ok(()))),
    ("records", Step::Fir(|fir, _| records::run(fir))),
    ("concurrent", Step::Fir(|fir, _| concurrent::run(fir))),
    ("checks", Step::Fir(|fir, it| checks::run(fir, it.checks, it.optimise))),
    ("dead-code", Step::Fir(|fir, _| dead_code::run(fir))),
    ("statements", Step::OptimiseFir(statements::run)),
    ("rotate", Step::OptimiseFir(|fir, _, _| rotate::run(fir))),
    ("lower", Step::Clif(|_| Ok(()))),
    ("inline", Step::Optimise(|it| it.inliner.expand(it.body))),
    ("simplify", Step::Optimise(|it| scalar::simplify(it.body))),
    ("promote", Step::Optimise(|it| scalar::promote::run(it.body))),
    ("hoist", Step::Optimise(|it| scalar::hoist::run(it.body))),
    ("unroll", Step::Optimise(|it| scalar::unroll::run(it.body, it.remarks))),
    ("raise", Step::Clif(raise)),
    ("remarks", Step::Remarks),
    ("strides", Step::Optimise(|it| scalar::strides::run(it.body))),
    ("fuse", Step::Optimise(fuse)),
    ("loop-registers", Step::Optimise(|it| loop_registers::add(&mut it.body.func))),
    ("x87", Step::Clif(expand_x87)),
    ("clif", Step::Cranelift),
    ("assembly", Step::Cranelift),
];

impl Facts {
    /// Whether its instructions may be moved.
    pub fn is_rewritten(&self) -> bool {
        self.is_optimised && !self.is_strict
    }
}

/// The passes trust their input. This does nothing unless the module's verifier is on.
pub(super) fn verify(body: &Body, module: &dyn Module) -> Result<()> {
    let check = || verify_function(&body.func, module.isa());
    let checked = if module.isa().flags().enable_verifier() { check() } else { Ok(()) };
    Ok(checked.map_err(|errors| ModuleError::Compilation(errors.into()))?)
}

fn raise(function: &mut Function) -> Result<()> {
    let Function { body, facts, module, codegen, options, remarks, .. } = function;
    let mut raiser = Raiser { module: *module, codegen, options: *options };
    if facts.is_rewritten() { raiser.run(body, remarks) } else { Ok(()) }
}

fn fuse(function: &mut Function) {
    if function.options.fast_math && function.module.isa().has_native_fma() {
        scalar::fuse::run(function.body);
    }
}

fn expand_x87(function: &mut Function) -> Result<()> {
    let Function { body: Body { func, .. }, module, .. } = function;
    if x87::is_needed(func) { x87::expand(func, *module) } else { Ok(()) }
}

/// A point in the pipeline, at which the program can be listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stage(usize);

impl Stage {
    pub fn names() -> impl Iterator<Item = &'static str> {
        PIPELINE.iter().map(|(name, _)| *name)
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::names().position(|known| known == name).map(Self).ok_or_else(|| {
            let all = Vec::from_iter(Self::names()).join(", ");
            error!(ArgumentValue, "there is no stage `{name}`; the stages are {all}")
        })
    }

    pub(super) fn is_fir(self) -> bool {
        matches!(PIPELINE[self.0].1, Step::Fir(_) | Step::OptimiseFir(_))
    }

    pub(super) fn is_remarks(self) -> bool {
        matches!(PIPELINE[self.0].1, Step::Remarks)
    }

    pub(super) fn is_compiled(self) -> bool {
        matches!(PIPELINE[self.0].1, Step::Cranelift)
    }

    pub(super) fn is_assembly(self) -> bool {
        self.0 == PIPELINE.len() - 1
    }
}

fn steps(last: Option<Stage>) -> impl Iterator<Item = &'static Step> {
    PIPELINE.iter().take(last.map_or(usize::MAX, |last| last.0 + 1)).map(|(_, step)| step)
}

/// Runs the passes over FIR, up to the stage that is to be listed.
pub(super) fn rewrite_fir(
    fir: &mut fir::Module,
    options: Options,
    codegen: &Codegen,
) -> Result<()> {
    steps(options.listing).try_for_each(|step| match step {
        Step::Fir(pass) => pass(fir, options),
        Step::OptimiseFir(pass) if options.optimise => pass(fir, options, codegen),
        _ => Ok(()),
    })
}

/// The same for the passes over Cranelift's IR.
pub(super) fn rewrite_function(mut function: Function) -> Result<()> {
    verify(function.body, function.module)?;
    for step in steps(function.options.listing) {
        match step {
            Step::Optimise(pass) if function.facts.is_rewritten() => pass(&mut function),
            Step::Clif(pass) => pass(&mut function)?,
            _ => continue,
        }
        if function.facts.is_rewritten() {
            verify(function.body, function.module)?;
        }
    }
    Ok(())
}
