//! What the source declares, read from Flang's table of symbols. Nothing here touches memory.

mod entity;
mod interface;
mod layout;
mod names;
mod print;
mod symbols;
mod syntax;
mod term;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use crate::procedure::Compiler;
use crate::target::Target;
pub(super) use entity::{Binding, Callee, Declared, Entity, Shape, Signature};
pub(super) use interface::Purpose;
use layout::Derived;
pub(super) use symbols::{Reference, Symbols};
pub(super) use syntax::Expression;
pub(super) use term::{Designator, Inquiry, Root, Step, Term};

/// A derived type of one program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TypeId {
    program: u32,
    scope: u32,
}

/// The declarations of a program, as one compiler lays them out. Each is worked out when it is
/// first asked for, so that one which is not supported troubles only those who use it.
pub(super) struct Catalog {
    pub compiler: Compiler,
    pub target: Target,
    symbols: Symbols,
    number: u32,
    signatures: Mutex<HashMap<Reference, Arc<Signature>>>,
    /// One for each scope.
    layouts: Vec<OnceLock<Box<Derived>>>,
}

impl Catalog {
    pub fn new(symbols: Symbols, compiler: Compiler, target: Target) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let layouts = symbols.scopes.iter().map(|_| OnceLock::new()).collect();
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        Self { compiler, target, symbols, number, signatures: Mutex::default(), layouts }
    }

    pub fn is_gfortran(&self) -> bool {
        self.compiler == Compiler::Gfortran
    }

    pub fn has_type(&self, ty: TypeId) -> bool {
        ty.program == self.number
    }

    fn type_of_scope(&self, scope: usize) -> TypeId {
        TypeId { program: self.number, scope: scope as u32 }
    }
}
