//! With `-O`, takes away the temporaries of array statements.
//!
//! Flang computes each array expression into a temporary, and then has the runtime assign or reduce
//! it, or masks with it. Here the expression's elements are computed where they are used, in loops
//! that the later passes can unroll or vectorise. What turns out to be unusual at run time, errors
//! included, is still left to the runtime.

mod absorb;
mod assign;
mod build;
mod masks;
mod producer;
mod reduce;
mod results;
mod small;
mod source;

use std::collections::HashSet;

use target_lexicon::Architecture;

use crate::Codegen;
use crate::compiler::analysis::places::Places;
use crate::compiler::fir::{Module, Opcode, OperationId};
use crate::compiler::pipeline::Options;
use crate::error::Result;

/// A statement's operations lie within so many of each other.
const REACH: usize = 400;

/// What the rewrites of one function share.
struct Scope<'s> {
    places: Places,
    options: Options,
    /// Whether it is known how the runtime rounds SUM and DOT_PRODUCT.
    knows_rounding: bool,
    /// The functions whose result depends on their scalar arguments alone.
    self_contained: &'s HashSet<String>,
}

pub fn run(fir: &mut Module, options: Options, codegen: &Codegen) -> Result<()> {
    let functions = fir.children(fir.root()).filter(|it| it.opcode == Opcode::Function);
    let functions = Vec::from_iter(functions.map(|it| it.id));
    let self_contained = &producer::self_contained(fir);
    // Only 22's rounding has been compared, and on other machines the runtime fuses its products.
    let knows_rounding = codegen.runtime().is_some_and(|runtime| runtime.version() == 22)
        && codegen.target().triple().architecture == Architecture::X86_64;
    for function in functions {
        let scope = Scope {
            places: Places::new(fir, &fir[function]),
            options,
            knows_rounding,
            self_contained,
        };
        for block in fir.blocks_in(&fir[function]).into_iter().rev() {
            // The operations so far, which a rewrite may erase, and then the one that it is given.
            let mut done: Vec<OperationId> = Vec::new();
            for id in std::mem::take(&mut fir[block].operations) {
                let recent = &done[done.len().saturating_sub(REACH)..];
                let replacement = match fir[id].opcode {
                    _ if fir[id].is_erased => continue,
                    Opcode::Call => assign::rewrite(fir, &scope, recent, id)
                        .or_else(|| reduce::rewrite(fir, &scope, recent, id))
                        .or_else(|| results::rewrite(fir, &scope, recent, id)),
                    Opcode::DoLoop => absorb::rewrite(fir, &scope, recent, id)
                        .map_or_else(|| masks::join(fir, &scope, recent, id), |()| None),
                    Opcode::FreeMem => masks::rewrite(fir, &scope, recent, id),
                    _ => None,
                };
                done.extend(replacement.unwrap_or_else(|| vec![id]));
            }
            done.retain(|id| !fir[*id].is_erased);
            fir[block].operations = done;
        }
        small::run(fir, function);
    }
    super::dead_code::run(fir)
}
