//! WHERE. Flang has a nest of loops for each assignment, and a temporary for the mask unless each
//! nest can compute it. They become one nest, if each element of every array is touched in one pass alone.
//!
//! If a right side reads its variable, Flang first pushes its values on a stack. In one nest, that
//! stack and the mask each need room for only one element.

use std::collections::HashSet;

use super::Scope;
use super::build::Builder;
use super::producer::{Loops, Producer, Uses, is_calculation, is_spare, nested};
use crate::compiler::analysis::places::number_bytes;
use crate::compiler::fir::{Module, Opcode, Operation, OperationId, ValueId};

/// How deep two addresses are compared.
const MAX_DEPTH: u32 = 24;

pub fn rewrite(
    fir: &mut Module,
    scope: &Scope,
    recent: &[OperationId],
    free: OperationId,
) -> Option<Vec<OperationId>> {
    let mask = Producer::of(fir, scope, recent, fir[free].first().ok()?)
        .filter(|it| it.uses.frees == [free])?;
    let later = &recent[recent.iter().position(|id| *id == mask.loops.id)? + 1..];
    let (mut nests, mut between, mut stacks, mut counters) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for it in later.iter().map(|id| &fir[*id]).filter(|it| !it.is_erased) {
        match (it.opcode, &it.operands[..]) {
            (Opcode::DoLoop, _) => nests.push(Loops::of(fir, it.id, mask.loops.extents.len())?),
            (Opcode::Load, &[from]) => between.push(from),
            (Opcode::Check, _) => {}
            (Opcode::AllocMem, _) if it.optional_text("bindc_name") == Some(".tmp.where") => {
                stacks.push((it.id, Uses::of(fir, it.result().ok()?)));
            }
            (Opcode::FreeMem, _) if stacks.iter().any(|(_, uses)| uses.frees.contains(&it.id)) => {}
            (Opcode::Store, &[_, to]) if is_spare(fir, scope, to) && !mask.reads.contains(&to) => {
                counters.push(to)
            }
            _ => is_plain(it).then_some(())?,
        }
    }
    let nest_of =
        |id: &OperationId| nests.iter().find(|nest| nest.walk(fir).any(|it| it.id == *id));
    let is_own =
        |id: &OperationId| nest_of(id).is_some_and(|nest| nest.is_own_element(fir, &fir[*id]));
    let is_stacked =
        |id: &OperationId| fir[*id].opcode == Opcode::ArrayCoor && nest_of(id).is_some();
    mask.uses.others.iter().all(is_own).then_some(())?;
    let temporaries = Vec::from_iter(
        [(mask.allocation, &mask.uses)].into_iter().chain(stacks.iter().map(|it| (it.0, &it.1))),
    );
    let elements = temporaries.iter().flat_map(|it| &it.1.others);
    let elements: HashSet<_> = elements.map(|it| fir[*it].result().ok()).collect::<Option<_>>()?;
    let is_number =
        |it: &ValueId| number_bytes(&fir.types, fir.types.pointee(fir.type_of(*it))).is_some();
    (stacks.iter().flat_map(|it| &it.1.others).all(is_stacked) && elements.iter().all(is_number))
        .then_some(())?;

    // The mask's own subscripts are loaded before its loops.
    let start = recent.len() - later.len() - 1;
    let is_quiet = |id: &&OperationId| {
        let it = &fir[**id];
        matches!(it.opcode, Opcode::Load | Opcode::Check)
            || it.id == mask.allocation
            || is_plain(it)
    };
    let all = recent[..start].iter().rev().take_while(is_quiet).chain(&recent[start..]);
    let operations = all.flat_map(|id| fir.walk(&fir[*id])).map(|it| it.id).collect();
    let all = Vec::from_iter(nests.iter().chain([&mask.loops]));
    Construct { fir, operations, elements, counters }
        .require_independence(scope, &all, &between)?;

    let to = &mut Builder::new(fir, nests.first()?.id);
    let variables = Vec::from_iter(
        temporaries.iter().map(|(allocation, uses)| as_scalar(to, *allocation, uses)),
    );
    to.nest(&nests[0].extents, &[], &mut |to, subscripts, _| {
        for (position, &variable) in variables.iter().enumerate() {
            let ty = to.fir.types.pointee(to.fir.type_of(variable));
            let first = if position == 0 {
                mask.compute(to, subscripts)
            } else {
                to.value(Opcode::ZeroBits, ty, &[], vec![])
            };
            to.statement(Opcode::Store, &[first, variable]);
        }
        nests.iter().for_each(|nest| _ = nest.repeat(to, &nest.body, subscripts));
        Vec::new()
    });
    nests.iter().chain([&mask.loops]).for_each(|it| to.fir.erase(it.id));
    Some(std::mem::take(&mut to.operations))
}

/// Joins a nest that computes its own mask to the one before it. The user's own loops store their
/// index in its variable, and so fail the test of independence.
pub fn join(
    fir: &mut Module,
    scope: &Scope,
    recent: &[OperationId],
    id: OperationId,
) -> Option<Vec<OperationId>> {
    let is_quiet = |it: &Operation| it.is_erased || it.opcode == Opcode::Load || is_plain(it);
    let start = recent.iter().rposition(|id| !is_quiet(&fir[*id]))?;
    let [first, second] = [recent[start], id].map(|id| {
        let loops = Loops::of(fir, id, nested(fir, id).len())?;
        (fir[*loops.body.last()?].opcode == Opcode::If).then_some(loops)
    });
    let nests = [&first?, &second?];
    (nests[0].extents == nests[1].extents).then_some(())?;

    let later = recent[start + 1..].iter().map(|id| &fir[*id]).filter(|it| !it.is_erased);
    let between = later.filter(|it| it.opcode == Opcode::Load).flat_map(|it| it.operands.clone());
    let earlier = recent[..start].iter().rev().take_while(|id| is_quiet(&fir[**id]));
    let all = earlier.chain(&recent[start..]).chain([&id]);
    let operations = all.flat_map(|id| fir.walk(&fir[*id])).map(|it| it.id).collect();
    Construct { fir, operations, elements: HashSet::new(), counters: Vec::new() }
        .require_independence(scope, &nests, &Vec::from_iter(between))?;

    let to = &mut Builder::new(fir, id);
    to.nest(&nests[0].extents, &[], &mut |to, subscripts, _| {
        nests.iter().for_each(|nest| _ = nest.repeat(to, &nest.body, subscripts));
        Vec::new()
    });
    nests.iter().for_each(|it| to.fir.erase(it.id));
    Some(std::mem::take(&mut to.operations))
}

/// Whether it is a calculation with no branch in it.
fn is_plain(operation: &Operation) -> bool {
    is_calculation(operation) && operation.regions.is_empty()
}

/// Puts one variable in the place of all of a temporary's elements.
fn as_scalar(to: &mut Builder, allocation: OperationId, uses: &Uses) -> ValueId {
    let element = to.fir.types.object_element(to.fir.type_of(to.fir[allocation].results[0]));
    let variable = to.variable(element);
    uses.others.iter().for_each(|it| to.fir.replace_uses(to.fir[*it].results[0], variable));
    let all = uses.others.iter().chain(&uses.aliases).chain(&uses.frees).chain([&allocation]);
    all.for_each(|id| to.fir.erase(*id));
    variable
}

/// The operations of a construct. No store among them changes what one of their loads of a subscript
/// or a descriptor gives, unless that load fails the test of independence.
struct Construct<'c> {
    fir: &'c Module,
    operations: HashSet<OperationId>,
    /// The addresses of the temporaries' elements.
    elements: HashSet<ValueId>,
    /// The variables that say how full the stacks are.
    counters: Vec<ValueId>,
}

impl Construct<'_> {
    /// `between` has the addresses that are loaded outside the loops.
    fn require_independence(
        &self,
        scope: &Scope,
        nests: &[&Loops],
        between: &[ValueId],
    ) -> Option<()> {
        let (fir, mut touched, mut written) = (self.fir, Vec::new(), Vec::new());
        for &nest in nests {
            let [mut reads, mut writes] = nest.effects(fir, scope)?;
            reads.retain(|it| !self.elements.contains(it) && !self.counters.contains(it));
            writes.retain(|it| !self.elements.contains(it));
            // It would be that of a stack of a FORALL around the construct.
            let is_counter = |it: &Operation| {
                it.opcode == Opcode::Load
                    && it.operands.iter().any(|it| reads.contains(it) && is_spare(fir, scope, *it))
            };
            (!nest.walk(fir).any(is_counter)).then_some(())?;
            touched.extend(
                reads.iter().chain(&writes).map(|it| (nest, *it, scope.places.of(fir, *it))),
            );
            written.extend(writes.into_iter().map(|it| (nest, it)));
        }
        for (nest, address) in written {
            let place = scope.places.of(fir, address);
            nest.strided(fir, address).filter(|it| !it.is_empty())?;
            let is_harmless =
                |other: &Loops, at| self.is_same([nest, other], [address, at], MAX_DEPTH);
            touched
                .iter()
                .all(|(other, at, theirs)| !theirs.overlaps(&place) || is_harmless(other, *at))
                .then_some(())?;
            (!between.iter().any(|it| scope.places.of(fir, *it).overlaps(&place))).then_some(())?;
        }
        Some(())
    }

    /// Whether two values are equal at the same subscripts.
    fn is_same(&self, nests: [&Loops; 2], [a, b]: [ValueId; 2], depth: u32) -> bool {
        let (fir, level) =
            (self.fir, |side: usize, value| nests[side].indices.iter().position(|it| *it == value));
        if a == b || level(0, a).is_some() {
            return a == b || level(0, a) == level(1, b);
        }
        let (Some(x), Some(y), Some(depth)) =
            (fir.definition(a), fir.definition(b), depth.checked_sub(1))
        else {
            return false;
        };
        let is_pure = match x.opcode {
            Opcode::Load => self.operations.contains(&x.id) && self.operations.contains(&y.id),
            opcode => is_calculation(x) && !matches!(opcode, Opcode::Alloca | Opcode::If),
        };
        let position = |it: &[ValueId], value| it.iter().position(|it| *it == value);
        is_pure
            && (x.opcode, &x.attributes, x.operands.len())
                == (y.opcode, &y.attributes, y.operands.len())
            && (fir.type_of(a), position(&x.results, a))
                == (fir.type_of(b), position(&y.results, b))
            && x.operands.iter().zip(&y.operands).all(|(a, b)| self.is_same(nests, [*a, *b], depth))
    }
}
