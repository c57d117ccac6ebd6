//! What lowering needs to know of a whole function before it starts.

use std::collections::{HashMap, HashSet};

use super::constants::MAX_SIZE;
use super::{Delivery, Unit, holdings::Holdings, places::Places, registers};
use crate::compiler::fir::{Module, Opcode, Operation, ValueId};
use crate::error::{Result, ensure};

/// A frame has each of its pages probed at each call, so variables of this size are kept elsewhere.
const LARGE: u64 = 4096;

/// Register allocation costs the number of live values times the branches and calls that they live
/// across. Variables in registers, and the addresses that Cranelift's optimiser shares, live across
/// most of a procedure, so beyond this its cost would grow as the square of its length.
const MAX_BRANCHES_AND_CALLS: usize = 3000;

/// The default is that of code which has no variables.
#[derive(Default)]
pub struct Facts {
    pub operation_count: usize,
    pub is_optimised: bool,
    pub has_automatics: bool,
    /// Whether it passes on an internal procedure, and so needs a scope for trampolines.
    pub is_host: bool,
    /// The variable that holds a result which goes back in memory, and the loads that return it.
    pub result: HashSet<ValueId>,
    /// The large variables of fixed size, each with its offset among them.
    pub large: HashMap<ValueId, u64>,
    pub large_bytes: u64,
    /// The variables that live in registers.
    pub in_registers: HashSet<ValueId>,
    pub holdings: Holdings,
    /// Whether it reads or sets the floating-point state, so that its arithmetic must stay in place.
    pub is_strict: bool,
    pub places: Places,
}

/// Whether it allocates a variable whose size is known only at run time.
pub fn is_automatic(operation: &Operation) -> bool {
    operation.opcode == Opcode::Alloca && !operation.operands.is_empty()
}

impl Facts {
    pub fn new(
        unit: &Unit,
        function: &Operation,
        delivery: Delivery,
        optimise: bool,
    ) -> Result<Self> {
        let (fir, mut facts, mut branches_and_calls) = (&unit.fir, Self::default(), 0);
        if delivery == Delivery::Hidden {
            facts
                .result
                .extend(fir.children(function).filter_map(|exit| returned(fir, exit)).flatten());
        }
        for operation in fir.walk(function).skip(1) {
            facts.operation_count += 1;
            // An array statement's own test costs little: its second arm is laid out of the way.
            let regions = if operation.has("rarely_false") { 0 } else { operation.regions.len() };
            branches_and_calls += operation.successors.len() + 2 * regions;
            branches_and_calls += usize::from(operation.opcode == Opcode::Call);
            facts.has_automatics |= is_automatic(operation);
            facts.is_host |= operation.opcode == Opcode::EmboxProc && operation.operands.len() > 1;
            if operation.opcode == Opcode::Alloca && operation.operands.is_empty() {
                facts
                    .note_variable(unit, operation)
                    .map_err(|error| fir.place(operation, error))?;
            }
        }
        facts.holdings = Holdings::new(unit, function);
        facts.is_optimised = optimise && branches_and_calls <= MAX_BRANCHES_AND_CALLS;
        facts.is_strict = fir.walk(function).any(registers::touches_floating_point_state);
        if facts.is_optimised && !facts.is_strict {
            facts.in_registers = registers::variables(fir, function);
        }
        if facts.is_optimised {
            facts.places = Places::new(fir, function);
            facts.places.borrowed = facts.result.clone();
        }
        Ok(facts)
    }

    fn note_variable(&mut self, unit: &Unit, alloca: &Operation) -> Result<()> {
        let (variable, size) = (alloca.result()?, unit.variable_size(alloca.ty("in_type")?)?);
        if size >= LARGE && !self.result.contains(&variable) {
            self.large.insert(variable, self.large_bytes);
            self.large_bytes += size.next_multiple_of(16);
        }
        ensure!(
            self.large_bytes <= MAX_SIZE,
            Limit,
            "a procedure's local variables take {MAX_SIZE} bytes at most"
        );
        Ok(())
    }
}

/// The load and the variable that a `func.return` returns. An array result may have a size that only
/// the caller knows, so it cannot be copied out: that variable has to be the caller's memory.
fn returned(fir: &Module, exit: &Operation) -> Option<[ValueId; 2]> {
    let value = *exit.operands.first().filter(|_| exit.opcode == Opcode::Return)?;
    let load = fir.definition(value).filter(|load| load.opcode == Opcode::Load)?;
    let is_alias =
        |it: &Operation| matches!(it.opcode, Opcode::Declare | Opcode::Convert | Opcode::Identity);
    let variable = fir.trace(*load.operands.first()?, is_alias);
    (fir.definition(variable)?.opcode == Opcode::Alloca).then_some([value, variable])
}
