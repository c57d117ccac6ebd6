//! Adds the run-time checks that `-fcheck` asks for, as operations of FIR.
//!
//! Flang has turned sections, substrings and array expressions into addresses and loops by now, so each
//! is known by the form that Flang gives it. What is not recognised is left unchecked.

mod bounds;
pub mod calls;
mod cursor;
mod loops;
mod origin;
mod pointers;
mod sizes;
mod unset;

use crate::compiler::fir::{Module, Opcode, OperationId};
use crate::error::Result;
use cursor::Cursor;
pub use sizes::{OFFER_COUNT, OFFERS};
pub use unset::{Unset, UnsetReal};

/// What a build is to look for.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Checks {
    /// Subscripts, sections, substrings, shapes, and the sizes of actual arguments.
    pub bounds: bool,
    /// Variables that are not associated, allocated or present.
    pub pointers: bool,
    /// Calls that disagree with the definition of an external procedure.
    pub calls: bool,
    pub unset: Unset,
    /// The floating-point exceptions that end a main program, as C's `FE_` bits.
    pub traps: i32,
}

pub fn run(fir: &mut Module, checks: Checks, optimise: bool) -> Result<()> {
    if !(checks.bounds || checks.pointers || checks.unset != Unset::default() || checks.traps != 0)
    {
        return Ok(());
    }
    unset::fill_globals(fir, checks.unset);
    let declared = pointers::Declared::new(fir);
    let functions = fir.children(fir.root()).filter(|it| it.opcode == Opcode::Function);
    for function in Vec::from_iter(functions.map(|function| function.id)) {
        let Some(&entry) = fir[function].regions.first().and_then(|body| body.first()) else {
            continue;
        };
        let mut start = Cursor::new(fir, function);
        if checks.traps != 0 && start.operation().optional_text("sym_name") == Some("_QQmain") {
            let traps = start.constant(checks.traps.into(), 32);
            start.call("feenableexcept", &[traps], None);
        }
        let mut known = bounds::Known::new(start.fir, function);
        let offers = checks.bounds.then(|| sizes::Offers::take(&mut start, entry));
        let mut operations = start.made;
        for block in fir.blocks_in(&fir[function]) {
            let mut verified = pointers::Verified::default();
            for id in fir[block].operations.clone() {
                let mut before = Cursor::new(fir, id);
                if checks.pointers {
                    pointers::check(&mut before, &declared, &mut verified);
                }
                let offered = offers.as_ref().map(|offers| {
                    bounds::check(&mut before, &known);
                    offers.check(&mut before, &mut known)
                });
                operations.extend(before.made.into_iter().chain([id]));
                let mut after = Cursor::new(fir, id);
                offered.into_iter().flatten().for_each(|slot| sizes::withdraw(&mut after, slot));
                unset::fill_variable(&mut after, checks.unset);
                operations.extend(after.made);
            }
            fir[block].operations = std::mem::take(&mut operations);
        }
        if optimise {
            loops::hoist(fir, function);
        }
        remove_unused(fir, function);
    }
    fir.sweep();
    Ok(())
}

/// Erases what was computed for a check that has proved needless, or has moved.
fn remove_unused(fir: &mut Module, function: OperationId) {
    let all: Vec<_> = fir.walk(&fir[function]).map(|it| it.id).collect();
    for id in all.into_iter().rev() {
        let operation = &fir[id];
        let is_ours = operation.optional_text("callee") == Some(OFFERS);
        if (is_ours || cursor::is_inquiry(fir, operation))
            && operation.results.iter().all(|result| !fir.is_used(*result))
        {
            fir.erase(id);
        }
    }
}
