//! The state that the operations of one function share, and what each value of FIR has become.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use cranelift_codegen::ir::{GlobalValue, StackSlot, Value, types::I64};
use cranelift_frontend::Variable;
use cranelift_module::DataId;

use super::symbols::Symbols;
use crate::clif::Address;
use crate::compiler::analysis::{Facts, Notes, Representation, Signature, Unit};
use crate::compiler::fir::{Module, Operation, Real, Type, TypeId, Types, ValueId};
use crate::error::{Error, Result, ensure, error};
use crate::{Emitter, HostScope, View};

pub struct Context<'c, 'e, 'f, 'u> {
    pub f: &'c mut Emitter<'e, 'f>,
    pub(super) unit: &'u Unit,
    pub(super) symbols: &'c mut Symbols<'u>,
    pub(super) facts: &'c Facts,
    pub(super) frame: Frame,
    pub notes: Notes,
    values: HashMap<ValueId, Lowered>,
}

/// What the function has set up for itself.
#[derive(Default)]
pub(super) struct Frame {
    pub signature: Option<Signature>,
    /// Where a result that goes back in memory belongs.
    pub result_address: Option<Value>,
    /// The bytes of its stack slots.
    pub size: u64,
    pub automatics: Option<Automatics>,
    pub host: Option<HostScope>,
    pub record: Option<Record>,
    /// Whether the code that is being lowered is not expected to run.
    pub is_rare: bool,
    pub globals: HashMap<DataId, GlobalValue>,
    /// The results of calls that were computed where `fir.save_result` wants them.
    pub saved_in_place: HashSet<ValueId>,
}

/// Where the function lists the memory that it holds.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub storage: Storage,
    /// The address of the word that heads the guard's list of such records.
    pub list: Value,
}

/// The function's part of the thread's stack of automatic objects.
#[derive(Clone, Copy)]
pub(super) struct Automatics {
    /// The address of two words: the stack's first free address, and its end.
    pub limits: Address,
    /// The first free address on entry. The large variables are there.
    pub base: Value,
}

/// Constants and fixed addresses are emitted at each use. Flang puts them all at the top of a
/// function, where they would be live throughout and make register allocation quadratic.
#[derive(Clone)]
pub(super) enum Lowered {
    Scalar(Value),
    /// A scalar's bits; those of an integer are extended as its type says.
    Constant(i128),
    /// A REAL(16) that is exactly this REAL(10). A Flang that has no REAL(16) still takes `ABS` and
    /// powers of REAL(10) through it.
    Widened(Value),
    Address(Address),
    /// The address at an offset in a variable that does not move.
    Fixed(Storage, i64),
    /// The address of a local variable that lives in registers, one for each part.
    Registers(Vec<Variable>),
    Pair(Value, Value),
    Box(Boxed),
    /// An aggregate, in memory that nothing else writes.
    Stored(Address),
    /// A shape, a slice or a built-up aggregate: its uses read the operation that defines it.
    Deferred,
    Undefined,
}

#[derive(Clone, Copy)]
pub(super) enum Storage {
    Stack(StackSlot),
    Global(DataId),
}

/// A box stays a view, in registers, until something needs its descriptor.
#[derive(Clone)]
pub(super) enum Boxed {
    /// An absent optional argument.
    Absent,
    /// The address of a descriptor that will not change, or null if the argument is absent.
    Stored(Value),
    /// Of a variable that lives in registers. Its descriptor is that of a copy.
    Registers(ValueId),
    Viewed {
        view: Rc<View>,
        /// The type that it was made with. A conversion changes nothing in a descriptor.
        ty: TypeId,
        /// The descriptor that it was read from, if that will not change.
        address: Option<Value>,
    },
}

impl Lowered {
    pub fn viewed(view: View, ty: TypeId) -> Self {
        Self::Box(Boxed::Viewed { view: view.into(), ty, address: None })
    }

    pub fn descriptor(address: Value) -> Self {
        Self::Box(Boxed::Stored(address))
    }
}

impl<'c, 'e, 'f, 'u> Context<'c, 'e, 'f, 'u> {
    pub fn new(
        f: &'c mut Emitter<'e, 'f>,
        unit: &'u Unit,
        symbols: &'c mut Symbols<'u>,
        facts: &'c Facts,
    ) -> Self {
        let (frame, notes, values) = Default::default();
        Self { f, unit, symbols, facts, frame, notes, values }
    }

    pub(super) fn fir(&self) -> &'u Module {
        &self.unit.fir
    }

    pub(super) fn types(&self) -> &'u Types {
        &self.unit.fir.types
    }

    pub(super) fn is_defined(&self, value: ValueId) -> bool {
        self.values.contains_key(&value)
    }

    pub(super) fn get(&self, value: ValueId) -> Result<&Lowered> {
        self.values
            .get(&value)
            .ok_or_else(|| error!(InvalidFir, "a value is used before it is defined"))
    }

    pub(super) fn define(&mut self, value: ValueId, lowered: Lowered) -> Result<()> {
        use Representation::*;
        let expected = self.fir().representation(value);
        let fits = match lowered {
            Lowered::Scalar(scalar) => expected == Scalar(self.f.type_of(scalar)),
            Lowered::Pair(a, b) => {
                [a, b].iter().all(|part| expected == Pair(self.f.type_of(*part)))
            }
            Lowered::Constant(_) => matches!(expected, Scalar(_)),
            Lowered::Widened(_) => *self.fir().kind_of(value) == Type::Real(Real::Quad),
            Lowered::Address(_) | Lowered::Fixed(..) | Lowered::Registers(_) => {
                expected == Scalar(I64)
            }
            Lowered::Box(_) => expected == Box,
            Lowered::Stored(_) => expected == Aggregate,
            Lowered::Deferred => matches!(expected, Aggregate | Abstract),
            Lowered::Undefined => true,
        };
        ensure!(
            fits,
            InvalidFir,
            "it cannot give {}",
            self.types().spell(self.fir().type_of(value))
        );
        self.values.insert(value, lowered);
        Ok(())
    }

    pub(super) fn define_all(&mut self, values: &[ValueId], lowered: Vec<Lowered>) -> Result<()> {
        ensure!(
            values.len() == lowered.len(),
            InvalidFir,
            "it gives {} values, not {}",
            lowered.len(),
            values.len()
        );
        values.iter().zip(lowered).try_for_each(|(value, lowered)| self.define(*value, lowered))
    }

    /// The error for an operand of the wrong type.
    pub(super) fn needs(&self, what: &str, value: ValueId) -> Error {
        error!(
            InvalidFir,
            "{} stands where {what} is needed",
            self.types().spell(self.fir().type_of(value))
        )
    }

    /// Gives the code that follows, and its run-time reports, the operation's Fortran line.
    pub(super) fn locate(&mut self, operation: &Operation) {
        match self.fir().source_line(operation) {
            Some(position) => self.f.at(&position.file, position.line),
            None => self.f.at(&self.unit.fir.name, 0),
        };
    }
}
