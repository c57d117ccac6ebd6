//! What FIR knew of each of Cranelift's instructions, for the passes that follow the lowering.

use std::{collections::HashMap, rc::Rc};

use cranelift_codegen::{entity::SecondaryMap, ir::Inst};
use smallvec::SmallVec;

use super::places::{Key, Place};

pub type PlaceList = SmallVec<[Place; 1]>;

/// An instruction that has none may do anything that its opcode allows, and stays where it is.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Note {
    pub reads: PlaceList,
    pub writes: PlaceList,
    /// Of a call: where each of the procedure's dummy arguments is.
    pub arguments: Vec<Place>,
    /// Of a call: whether it is a function of its operands alone.
    pub is_pure: bool,
    /// Of the branch that repeats a loop: whether no pass touches what an earlier one wrote.
    pub is_independent: bool,
}

#[derive(Clone, Default)]
pub struct Notes {
    pub instructions: SecondaryMap<Inst, Option<Rc<Note>>>,
    /// The function's variables, which its internal procedures know by name.
    pub variables: HashMap<Key, Place>,
    /// Whether it is an internal procedure itself.
    pub is_internal: bool,
}

pub fn any_overlap(some: &[Place], others: &[Place]) -> bool {
    some.iter().any(|one| others.iter().any(|other| one.overlaps(other)))
}
