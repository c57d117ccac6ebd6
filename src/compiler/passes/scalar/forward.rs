//! What is known to be in memory, so that it need not be loaded again.

use cranelift_codegen::ir::{Inst, Value};

use super::{Access, Body};

/// The oldest are forgotten, which keeps the cost linear.
const MOST: usize = 96;

#[derive(Clone, Default)]
pub struct Contents(Vec<(Access, Value)>);

impl Contents {
    /// What is there, as any type of the same size.
    pub fn find(&self, load: &Access) -> Option<Value> {
        let is_it = |known: &Access| {
            (known.base, known.offset) == (load.base, load.offset)
                && (known.ty == load.ty
                    || known.ty.bits() == load.ty.bits() && load.ty.bits() <= 64)
        };
        self.0.iter().rev().find(|(known, _)| is_it(known)).map(|(_, value)| *value)
    }

    pub fn learn(&mut self, access: Access, value: Value) {
        if self.0.len() == MOST {
            self.0.remove(0);
        }
        self.0.push((access, value));
    }

    /// Forgets what an instruction may overwrite.
    pub fn forget(&mut self, body: &Body, inst: Inst) {
        if !self.0.is_empty() && body.is_writer(inst) {
            // Two names for one address may be a breach of Fortran's rules, but it is plain to see.
            let store = body.access(inst);
            let is_hit = |known: &Access| store.is_some_and(|it: Access| it.is_at(known));
            self.0.retain(|(known, _)| !body.may_write(inst, known) && !is_hit(known));
        }
    }

    /// Keeps what is known on another path too.
    pub fn meet(&mut self, other: &Self) {
        self.0.retain(|known| other.0.contains(known));
    }
}
