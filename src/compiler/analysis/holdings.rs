//! When a procedure holds memory that a guard must free if the procedure is abandoned.
//!
//! The procedure has a row of cells. Each names a block, or a descriptor, from the operation that
//! makes it whole to the one that releases it. Only the procedure's own variables and temporaries
//! are named, so what has been moved to a dummy, saved or module variable is spared.

use std::collections::{HashMap, HashSet};

use super::{Unit, names};
use crate::compiler::fir::{Module, Opcode, Operation, OperationId, Type, TypeId, ValueId};

#[derive(Clone, Copy)]
pub enum Held {
    Block(ValueId),
    /// The address of a descriptor that owns its data, and maybe that data's components.
    Allocatable {
        address: ValueId,
        has_components: bool,
    },
    /// A box of elements whose components alone are owned.
    Components(ValueId),
    /// The same for a variable of fixed size.
    Record(ValueId),
    Nothing,
}

#[derive(Default)]
pub struct Holdings {
    /// The cell that changes after an operation, and what it then holds.
    pub changes: HashMap<OperationId, (usize, Held)>,
    pub cell_count: usize,
    pub has_components: bool,
}

/// An allocation, and whether it is its components that are meant.
type Owner = (ValueId, bool);

impl Holdings {
    pub fn new(unit: &Unit, function: &Operation) -> Self {
        let (fir, mut holdings) = (&unit.fir, Self::default());
        let releases = fir.walk(function).filter_map(|it| Some((released(fir, it)?, it.id)));
        let last_releases: HashMap<Owner, OperationId> = releases.collect();
        let (mut cells, mut spare) = (HashMap::new(), Vec::new());
        for operation in fir.walk(function) {
            if let Some((owner, held)) = acquired(unit, operation, &last_releases) {
                let cell = *cells.entry(owner).or_insert_with(|| {
                    spare.pop().unwrap_or_else(|| {
                        holdings.cell_count += 1;
                        holdings.cell_count - 1
                    })
                });
                holdings.changes.insert(operation.id, (cell, held));
                holdings.has_components |= !matches!(
                    held,
                    Held::Block(_) | Held::Allocatable { has_components: false, .. }
                );
            } else if let Some(owner) = released(fir, operation)
                && last_releases[&owner] == operation.id
            {
                spare.extend(cells.get(&owner));
            }
        }
        // A release may be written before the allocation that it follows at run time.
        holdings.changes.extend(fir.walk(function).filter_map(|operation| {
            Some((operation.id, (*cells.get(&released(fir, operation)?)?, Held::Nothing)))
        }));
        holdings
    }
}

/// The allocation that a value stands for: a block, a variable, or the descriptor that holds it.
fn origin(fir: &Module, value: ValueId) -> Option<&Operation> {
    use Opcode::*;
    let is_alias = |it: &Operation| {
        matches!(
            it.opcode,
            Convert | Declare | Identity | BoxAddr | Embox | Rebox | EmboxChar | UnboxChar
        )
    };
    let found = fir.definition(fir.trace(value, is_alias))?;
    match found.opcode {
        Alloca | AllocMem => Some(found),
        Load => fir
            .definition(fir.trace(*found.operands.first()?, is_alias))
            .filter(|variable| allocatable(fir, variable).is_some()),
        _ => None,
    }
}

/// The type of the descriptor, if the operation makes room for an allocatable one.
fn allocatable(fir: &Module, operation: &Operation) -> Option<TypeId> {
    let ty = operation.attribute("in_type").filter(|_| operation.opcode == Opcode::Alloca)?.ty()?;
    is_allocatable(fir, ty).then_some(ty)
}

fn is_allocatable(fir: &Module, ty: TypeId) -> bool {
    matches!(fir.types[ty], Type::Box { inner, .. } if matches!(fir.types[inner], Type::Heap(_)))
}

/// A variable of the source, which is always whole. Flang leaves a temporary's descriptor dangling.
fn is_variable(allocation: &Operation) -> bool {
    allocation.opcode == Opcode::Alloca
        && allocation.optional_text("uniq_name").is_some_and(|name| name.starts_with("_Q"))
}

fn released(fir: &Module, operation: &Operation) -> Option<Owner> {
    let (value, is_components) = match (operation.opcode, callee(operation)) {
        (Opcode::FreeMem, _) => (operation.operands.first()?, false),
        (_, "_FortranACopyOutAssign") => (operation.operands.get(1)?, false),
        (_, "_FortranADestroy" | "_FortranADestroyWithoutFinalization") => {
            (operation.operands.first()?, true)
        }
        _ => return None,
    };
    let allocation = origin(fir, *value)?;
    // An allocatable variable may be allocated again, and the other is the memory of one.
    let is_kept = is_variable(allocation) && allocatable(fir, allocation).is_some()
        || allocation.has("fir.must_be_heap");
    (!is_kept).then_some((*allocation.results.first()?, is_components))
}

fn callee(operation: &Operation) -> &str {
    let name = (operation.opcode == Opcode::Call).then(|| operation.optional_text("callee"));
    name.flatten().unwrap_or_default()
}

fn acquired(
    unit: &Unit,
    operation: &Operation,
    releases: &HashMap<Owner, OperationId>,
) -> Option<(Owner, Held)> {
    use Opcode::*;
    let fir = &unit.fir;
    let is_constant = |from| {
        let source = fir.trace(from, |it| matches!(it.opcode, Convert | Declare));
        fir.definition(source).is_some_and(|it| it.opcode == AddressOf)
    };
    let value = match (operation.opcode, callee(operation), &operation.operands[..]) {
        (AllocMem | Load, ..) => *operation.results.first()?,
        (Store | SaveResult, _, &[_, to, ..]) => to,
        (Copy, _, &[from, to]) if is_constant(from) => to,
        (_, "_FortranAInitialize" | "_FortranACopyInAssign", &[object, ..]) => object,
        // It takes the address of a box, which has just been stored.
        (_, "_FortranAAssignTemporary", &[to, ..]) => {
            let mut stores =
                fir.uses(fir.trace(to, |it| it.opcode == Convert)).filter(|it| it.opcode == Store);
            let boxed = *stores.next().filter(|_| stores.next().is_none())?.operands.first()?;
            matches!(fir.kind_of(boxed), Type::Box { .. }).then_some(boxed)?
        }
        _ => return None,
    };
    let allocation = origin(fir, value)?;
    let (made, ty) = (*allocation.results.first()?, allocation.attribute("in_type")?.ty()?);
    let owns =
        |is_components| is_variable(allocation) || releases.contains_key(&(made, is_components));
    let has_components = || owns(true) && may_have_components(unit, ty);
    let is_descriptor = allocatable(fir, allocation).is_some();
    let is_fixed = allocation.opcode == Alloca && allocation.operands.is_empty();
    Some(match (operation.opcode, callee(operation)) {
        (AllocMem, _) if owns(false) => ((made, false), Held::Block(made)),
        // Only the first store goes to a variable by this value, and not by its declaration.
        (Store | SaveResult, _) | (_, "_FortranACopyInAssign")
            if is_descriptor && owns(false) && (value == made || operation.opcode == Call) =>
        {
            // The runtime builds a result from shallow copies.
            let is_whole = is_variable(allocation) || operation.opcode == SaveResult;
            let has_components = is_whole && has_components();
            ((made, false), Held::Allocatable { address: made, has_components })
        }
        (Load, _) if is_descriptor && !is_variable(allocation) && has_components() => {
            let is_box = matches!(fir.kind_of(value), Type::Box { .. });
            let release = &fir[releases[&(made, true)]];
            let destroyed = fir.trace(*release.operands.first()?, |it| it.opcode != Load);
            (is_box && destroyed == value).then_some(((made, true), Held::Components(value)))?
        }
        (_, "_FortranAInitialize" | "_FortranAAssignTemporary")
            if !is_descriptor && has_components() =>
        {
            ((made, true), Held::Components(value))
        }
        (Copy | SaveResult, _) if is_fixed && !is_descriptor && has_components() => {
            ((made, true), Held::Record(made))
        }
        _ => return None,
    })
}

/// Whether the elements may have allocatable components, and the runtime can find them.
fn may_have_components(unit: &Unit, ty: TypeId) -> bool {
    let types = &unit.fir.types;
    let is_box = matches!(types[ty], Type::Box { .. });
    if is_box && types.is_polymorphic(ty) {
        return true;
    }
    let element = if is_box { types.object_element(ty) } else { types.element(ty) };
    let Type::Record(name) = &types[element] else { return false };
    let (mut seen, mut next) = (HashSet::new(), vec![element]);
    while let Some(part) = next.pop() {
        if is_allocatable(&unit.fir, part) {
            return names::type_info(name).is_some_and(|name| unit.named(&name).is_some());
        }
        next.extend(types.fields(types.element(part)).iter().filter(|field| seen.insert(**field)));
    }
    false
}
