//! Compiles FIR with Cranelift. Every descriptor, call and signature comes from the library.

mod access;
mod addressing;
mod aggregates;
mod automatic;
mod boxes;
mod calls;
mod complex;
mod control;
mod conversions;
mod definitions;
mod dispatch;
mod embox;
pub(super) mod fault;
mod function;
mod globals;
mod inlining;
mod inquiry;
mod integers;
mod item;
mod known_attributes;
mod layout;
mod lengthy;
use super::fir::literals;
mod loops;
mod math;
mod memory;
mod names;
mod ordered;
mod polymorphism;
mod procedures;
mod program;
mod promote;
mod reals;
mod record_assignment;
mod reductions;
mod select;
mod shortcuts;
mod signatures;
mod stand_ins;
mod symbols;
mod vector_subscripts;

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use crate::Codegen;

use crate::compiler::fir::{Operation, TypeId, Unit};
pub use automatic::AUTOMATIC_STACK;
pub use definitions::Definitions;
pub(crate) use fault::Fault;
pub use program::{Options, Program, compile};
pub use symbols::Externals;

/// One file of FIR, and what has been worked out about it.
pub struct Source<'u> {
    name: &'u str,
    /// Whether the text came from the front end, so that the user has never seen it.
    generated: bool,
    /// Its position among the files of the program.
    number: usize,
    unit: &'u Unit<'u>,
    codegen: &'u Codegen,
    /// The operations at the top of the module, by name.
    definitions: HashMap<&'u str, &'u Operation<'u>>,
    layouts: RefCell<HashMap<TypeId, Rc<layout::Layout>>>,
}

impl<'u> Source<'u> {
    pub fn new(
        name: &'u str,
        generated: bool,
        number: usize,
        unit: &'u Unit<'u>,
        codegen: &'u Codegen,
    ) -> Self {
        let named =
            |operation: &'u Operation<'u>| Some((operation.text("sym_name").ok()?, operation));
        let definitions = unit.module.children().filter_map(named).collect();
        Self { name, generated, number, unit, codegen, definitions, layouts: RefCell::default() }
    }
}
