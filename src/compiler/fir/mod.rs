//! FIR, Flang's intermediate form, as an arena that passes can rewrite.

mod attributes;
mod check;
mod edit;
pub mod literals;
mod opcode;
mod operation;
mod parse;
mod print;
mod types;

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use cranelift_codegen::entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use crate::error::{Error, ErrorKind};
pub use attributes::{Attribute, Dense};
pub use opcode::{Arithmetic, Inquiry, IntegerOperator, Logic, Math, Opcode};
pub use operation::Operation;
pub use types::{Extent, Real, Type, TypeId, Types};

/// The most bytes of FIR in one file.
pub const MAX_BYTES: usize = 1 << 31;
/// How deep regions and types may nest, counted together.
pub const MAX_DEPTH: u32 = 2000;

/// Runs one step of a recursion, on a new piece of stack if little is left of the caller's.
pub fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 8 << 20, step)
}

/// Text of the file. Equal ones are shared.
pub type Name = Arc<str>;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(u32);
entity_impl!(ValueId, "%");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct OperationId(u32);
entity_impl!(OperationId, "operation ");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BlockId(u32);
entity_impl!(BlockId, "block ");

pub type Values = SmallVec<[ValueId; 4]>;
pub type Region = Vec<BlockId>;

#[derive(Default)]
pub struct Block {
    pub arguments: Values,
    pub operations: Vec<OperationId>,
}

struct ValueData {
    ty: TypeId,
    /// `None` for the argument of a block.
    definition: Option<OperationId>,
    /// An entry for each operand that is this value. Those of erased operations are skipped.
    uses: SmallVec<[OperationId; 4]>,
    use_count: u32,
}

/// A line of Fortran.
pub struct SourceLine {
    pub file: Name,
    pub line: u32,
}

/// One file of FIR.
pub struct Module {
    /// The file that the user named.
    pub name: String,
    /// Whether the text came from the front end, so that the user has never seen it.
    pub is_generated: bool,
    pub types: Types,
    root: OperationId,
    operations: PrimaryMap<OperationId, Operation>,
    blocks: PrimaryMap<BlockId, Block>,
    values: PrimaryMap<ValueId, ValueData>,
    /// One for each distinct `loc(..)`.
    locations: Vec<Option<SourceLine>>,
}

impl Index<OperationId> for Module {
    type Output = Operation;

    fn index(&self, id: OperationId) -> &Operation {
        &self.operations[id]
    }
}

impl Index<BlockId> for Module {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id]
    }
}

impl IndexMut<BlockId> for Module {
    fn index_mut(&mut self, id: BlockId) -> &mut Block {
        &mut self.blocks[id]
    }
}

impl Module {
    /// The `builtin.module` that holds all else.
    pub fn root(&self) -> &Operation {
        &self[self.root]
    }

    pub fn type_of(&self, value: ValueId) -> TypeId {
        self.values[value].ty
    }

    pub fn kind_of(&self, value: ValueId) -> &Type {
        &self.types[self.type_of(value)]
    }

    /// The operation that gives a value, unless it is the argument of a block.
    pub fn definition(&self, value: ValueId) -> Option<&Operation> {
        self.values[value].definition.map(|id| &self[id])
    }

    /// The operations that take a value, once for each time that they do.
    pub fn uses(&self, value: ValueId) -> impl Iterator<Item = &Operation> {
        self.values[value].uses.iter().map(|id| &self[*id]).filter(|user| !user.is_erased)
    }

    pub fn is_used(&self, value: ValueId) -> bool {
        self.values[value].use_count > 0
    }

    /// What a variable of the front end's holds, if it is set once and then only handed to a call.
    pub fn only_stored(&self, variable: ValueId) -> Option<ValueId> {
        self.definition(variable)
            .filter(|it| it.opcode == Opcode::Alloca && !it.has("uniq_name"))?;
        let mut users = self.uses(variable).filter(|it| it.opcode != Opcode::Convert);
        let store =
            users.next().filter(|it| it.opcode == Opcode::Store && users.next().is_none())?;
        let [value, to] = store.exactly().ok()?;
        // The runtime may give an allocatable one other memory.
        let is_allocatable = matches!(self.kind_of(value), Type::Box { inner, .. } if matches!(self.types[*inner], Type::Heap(_)));
        (to == variable && !is_allocatable).then_some(value)
    }

    /// The value that this one comes from, by way of operations that pass on their first operand.
    pub fn trace(&self, value: ValueId, passes_on: impl Fn(&Operation) -> bool) -> ValueId {
        let step = |value: &ValueId| {
            self.definition(*value)
                .filter(|operation| passes_on(operation))?
                .operands
                .first()
                .copied()
        };
        // In faulty FIR a value can come from itself.
        std::iter::successors(Some(value), step).take(64).last().unwrap_or(value)
    }

    pub fn operations(&self, block: BlockId) -> impl DoubleEndedIterator<Item = &Operation> {
        self[block].operations.iter().map(|id| &self[*id])
    }

    /// The operations directly inside one.
    pub fn children<'m>(
        &'m self,
        parent: &'m Operation,
    ) -> impl DoubleEndedIterator<Item = &'m Operation> {
        parent.regions.iter().flatten().flat_map(|block| self.operations(*block))
    }

    /// An operation and all that are inside it, in the order of the text.
    pub fn walk<'m>(&'m self, from: &'m Operation) -> impl Iterator<Item = &'m Operation> {
        let mut waiting = vec![from];
        std::iter::from_fn(move || {
            waiting.pop().inspect(|next| waiting.extend(self.children(next).rev()))
        })
    }

    pub fn source_line(&self, operation: &Operation) -> Option<&SourceLine> {
        self.locations[operation.origin.location as usize].as_ref()
    }

    /// Gives an error the position of an operation, unless it has that of an inner one.
    pub fn place(&self, operation: &Operation, mut error: Error) -> Error {
        use ErrorKind::{InvalidProgram, Limit, UnresolvedSymbol, Unsupported};
        if error.file().is_some() {
            return error;
        }
        if !matches!(error.kind(), InvalidProgram | Limit | UnresolvedSymbol | Unsupported) {
            error = error.within(format_args!("`{}`", operation.name));
        }
        match self.source_line(operation) {
            Some(source) if self.is_generated => {
                return error.in_file(&*source.file).at(source.line, 0);
            }
            Some(source) => {
                error = error.within(format_args!("from {}:{}", source.file, source.line))
            }
            None => {}
        }
        error.in_file(&self.name).at(operation.origin.line, operation.origin.column)
    }
}
