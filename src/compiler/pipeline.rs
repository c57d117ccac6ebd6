//! The stages from FIR to machine code, in order.

use cranelift_codegen::{Context, ir};
use cranelift_module::{Module, ModuleError};

use super::fir;
use super::passes::inline::Inliner;
use super::passes::{
    block_parameters, checks, concurrent, dead_code, loop_registers, records, x87,
};
use crate::error::{Result, error};

#[derive(Clone, Copy, Hash)]
pub struct Options {
    pub optimise: bool,
    /// Whether kernels may combine real and complex numbers in any order.
    pub reassociate: bool,
    /// Whether other files, a library or the host may name any procedure, variable or derived type.
    pub is_open: bool,
    pub checks: checks::Checks,
    /// The stage at which the program is wanted as text, and not to be run.
    pub listing: Option<Stage>,
}

/// A function in Cranelift's IR, and what a pass over it may use.
pub struct Function<'p> {
    pub context: &'p mut Context,
    pub module: &'p mut dyn Module,
    pub inliner: &'p mut Inliner,
    pub is_optimised: bool,
}

enum Step {
    /// Rewrites a file of FIR.
    Fir(fn(&mut fir::Module, Options) -> Result<()>),
    /// Rewrites a function that is optimised.
    Optimise(fn(&mut Function) -> Result<()>),
    /// Rewrites any function.
    Clif(fn(&mut Function) -> Result<()>),
    /// Cranelift's own work, which gives its IR after optimisation, and then instructions.
    Cranelift,
}

/// Each stage's name, and its step.
static PIPELINE: [(&str, Step); 12] = [
    ("fir", Step::Fir(|_, _| Ok(()))),
    ("records", Step::Fir(|fir, _| records::run(fir))),
    ("concurrent", Step::Fir(|fir, _| concurrent::run(fir))),
    ("checks", Step::Fir(|fir, it| checks::run(fir, it.checks, it.optimise))),
    ("dead-code", Step::Fir(|fir, _| dead_code::run(fir))),
    ("lower", Step::Clif(verify)),
    ("inline", Step::Optimise(|it| it.inliner.expand(it.context))),
    ("block-parameters", Step::Optimise(|it| pure(block_parameters::prune, it))),
    ("loop-registers", Step::Optimise(|it| pure(loop_registers::add, it))),
    ("x87", Step::Clif(expand_x87)),
    ("clif", Step::Cranelift),
    ("assembly", Step::Cranelift),
];

/// The passes trust their input. This does nothing unless the module's verifier is on.
fn verify(function: &mut Function) -> Result<()> {
    Ok(function.context.verify_if(function.module.isa()).map_err(ModuleError::from)?)
}

fn pure(pass: fn(&mut ir::Function), function: &mut Function) -> Result<()> {
    pass(&mut function.context.func);
    Ok(())
}

fn expand_x87(function: &mut Function) -> Result<()> {
    let Function { context: Context { func, .. }, module, .. } = function;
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
        matches!(PIPELINE[self.0].1, Step::Fir(_))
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
pub(super) fn rewrite_fir(fir: &mut fir::Module, options: Options) -> Result<()> {
    steps(options.listing)
        .try_for_each(|step| if let Step::Fir(pass) = step { pass(fir, options) } else { Ok(()) })
}

/// The same for the passes over Cranelift's IR.
pub(super) fn rewrite_function(mut function: Function, last: Option<Stage>) -> Result<()> {
    steps(last).try_for_each(|step| match step {
        Step::Optimise(pass) if function.is_optimised => pass(&mut function),
        Step::Clif(pass) => pass(&mut function),
        _ => Ok(()),
    })
}
