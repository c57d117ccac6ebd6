//! `variable = expression`, for arrays of numbers or logical values.
//!
//! One nest of loops computes the elements. They go straight to the variable if it has their shape,
//! and if no element is overwritten before it is read. Otherwise they go to a temporary, which the
//! runtime assigns.

use std::collections::HashMap;

use super::Scope;
use super::build::{Builder, EQUAL};
use super::producer::Producer;
use super::source::{Source, declaration, unconverted};
use crate::compiler::analysis::places::{Base, Holds, Place, Step};
use crate::compiler::fir::{Module, Opcode, OperationId, Type, ValueId};

/// With more, the tests would cost as much as the temporary.
const MOST_OVERLAPS: usize = 12;
/// A temporary of so few elements ends in registers, and needs no test.
const FEW: u64 = 16;

/// The left side.
struct Variable {
    /// Its box, or with `is_loaded` the address of its descriptor.
    value: ValueId,
    is_loaded: bool,
    place: Place,
}

pub fn rewrite(
    fir: &mut Module,
    scope: &Scope,
    recent: &[OperationId],
    call: OperationId,
) -> Option<Vec<OperationId>> {
    (fir[call].optional_text("callee")? == "_FortranAAssign").then_some(())?;
    let [to, from, _, _] = fir[call].exactly().ok()?;
    let (mut source, address) = (Source::of(fir, scope, recent, call, from)?, unconverted(fir, to));
    let (element, rank) = declaration(fir, fir.types.pointee(fir.type_of(address)))?;
    let variable = Variable::of(fir, scope, address)?;
    (element == source.element && rank > 0 && [0, rank].contains(&source.rank)).then_some(())?;

    // The reads that may be of the variable, each with what computes its address.
    let overlaps = source.producer.as_ref().and_then(|producer| {
        let doubtful =
            producer.reads.iter().filter(|it| scope.places.of(fir, **it).overlaps(&variable.place));
        let all: Vec<_> = doubtful
            .map(|it| Some((*it, producer.loops.slice(fir, *it)?)))
            .collect::<Option<_>>()?;
        let is_few = producer.size(fir).is_some_and(|it| it <= FEW);
        (all.len() <= if is_few { 0 } else { MOST_OVERLAPS }).then_some(all)
    });
    let producer = source.producer.take().filter(|_| overlaps.is_some());
    let to = &mut Builder::new(fir, call);
    match producer.zip(overlaps) {
        Some((producer, overlaps)) => compute(to, call, &variable, &producer, &overlaps),
        None => copy(to, scope, call, &variable, &source),
    }
    Some(std::mem::take(&mut to.operations))
}

impl Variable {
    fn of(fir: &Module, scope: &Scope, address: ValueId) -> Option<Self> {
        let own = match fir.only_stored(address) {
            Some(boxed) => {
                Self { value: boxed, is_loaded: false, place: scope.places.of(fir, boxed) }
            }
            None => {
                let Type::Box { inner, .. } = fir.types[fir.types.pointee(fir.type_of(address))]
                else {
                    return None;
                };
                let mut place = scope.places.of(fir, address);
                (matches!(fir.types[inner], Type::Heap(_)) && !place.is_volatile).then_some(())?;
                place.path.push(Step::Allocation);
                let place = if place.is_owner { place } else { Base::Anywhere.into() };
                Self {
                    value: address,
                    is_loaded: true,
                    place: Place { holds: Holds::Data, ..place },
                }
            }
        };
        (!own.place.is_volatile).then_some(own)
    }

    /// Gives its box, its extents, and what must hold for it to have memory.
    fn read(&self, to: &mut Builder) -> (ValueId, Vec<ValueId>, Vec<ValueId>) {
        let mut boxed = if self.is_loaded { to.load(self.value) } else { self.value };
        let extents = to.extents(boxed);
        let conditions =
            Vec::from_iter(self.place.may_be_unallocated().then(|| to.is_allocated(boxed)));
        if self.is_loaded {
            // An allocatable array is contiguous.
            let address = to.base_address(boxed);
            boxed = to.embox(address, &extents);
        }
        (boxed, extents, conditions)
    }
}

/// Whether the variable may be written as an array is read, given the address of each of its elements.
fn is_apart(
    to: &mut Builder,
    variable: ValueId,
    rank: usize,
    mut address: impl FnMut(&mut Builder, &[ValueId]) -> ValueId,
) -> ValueId {
    let mut operands = vec![variable];
    for moved in [None].into_iter().chain((0..rank).map(Some)) {
        let subscripts =
            Vec::from_iter((0..rank).map(|it| to.index(if Some(it) == moved { 2 } else { 1 })));
        operands.push(address(to, &subscripts));
    }
    let ty = to.truth_type();
    to.value(Opcode::Apart, ty, &operands, vec![])
}

fn fill(
    to: &mut Builder,
    boxed: ValueId,
    extents: &[ValueId],
    element: impl Fn(&mut Builder, &[ValueId]) -> ValueId,
) {
    to.nest(extents, &[], &mut |to, subscripts, _| {
        let (value, address) = (element(to, subscripts), to.element(boxed, subscripts));
        to.statement(Opcode::Store, &[value, address]);
        Vec::new()
    });
}

/// From a scalar, or from an array that is in memory.
fn copy(to: &mut Builder, scope: &Scope, call: OperationId, variable: &Variable, source: &Source) {
    let (boxed, extents, mut conditions) = variable.read(to);
    conditions.extend(source.conditions(to, scope, &extents));
    let may_overlap =
        source.rank > 0 && scope.places.of(to.fir, source.boxed).overlaps(&variable.place);
    if may_overlap {
        conditions.push(is_apart(to, boxed, source.rank, |to, subscripts| {
            to.element(source.boxed, subscripts)
        }));
        to.fir.mark(call, "may_overlap");
    }
    let in_place = |to: &mut Builder| {
        let scalar = (source.rank == 0).then(|| source.scalar(to));
        fill(to, boxed, &extents, |to, subscripts| {
            scalar.unwrap_or_else(|| source.compute(to, subscripts))
        });
        Vec::new()
    };
    let fits = to.all(&conditions);
    to.branch(fits, true, in_place, |to| by_runtime(to, call, &mut HashMap::new()));
}

/// Makes the call here, with the store of its variable's box, which the usual path has no need of.
fn by_runtime(
    to: &mut Builder,
    call: OperationId,
    renamed: &mut HashMap<ValueId, ValueId>,
) -> Vec<ValueId> {
    let address = unconverted(to.fir, to.fir[call].operands[0]);
    let store = to.fir.uses(address).find(|it| it.opcode == Opcode::Store).map(|it| it.id);
    for id in store.filter(|_| to.fir.only_stored(address).is_some()).into_iter().chain([call]) {
        to.copy(id, renamed);
        to.fir.erase(id);
    }
    Vec::new()
}

fn compute(
    to: &mut Builder,
    call: OperationId,
    variable: &Variable,
    producer: &Producer,
    overlaps: &[(ValueId, Vec<OperationId>)],
) {
    let (boxed, own, mut conditions) = variable.read(to);
    let (loops, extents) = (&producer.loops, &producer.loops.extents);
    conditions.extend(own.iter().zip(extents).map(|(a, b)| to.compare(EQUAL, *a, *b)));
    for (address, slice) in overlaps {
        conditions.push(is_apart(to, boxed, extents.len(), |to, subscripts| {
            loops.repeat(to, slice, subscripts).get(address).copied().unwrap_or(*address)
        }));
    }
    let (fits, element) = (to.all(&conditions), to.fir.type_of(producer.element));
    let block = to.temporary(element, extents, vec![None; extents.len()], Some(fits));
    if !overlaps.is_empty() {
        to.fir.mark(call, "may_overlap");
    }
    let temporary = to.embox(block, extents);
    let target =
        to.value(Opcode::Target, to.fir.type_of(temporary), &[boxed, temporary, fits], vec![]);
    fill(to, target, extents, |to, subscripts| producer.compute(to, subscripts));
    to.branch(
        fits,
        true,
        |_| Vec::new(),
        |to| {
            let from = to.fir[call].operands[1];
            let given = to.convert(temporary, to.fir.type_of(from));
            by_runtime(to, call, &mut HashMap::from([(from, given)]));
            to.statement(Opcode::FreeMem, &[block]);
            Vec::new()
        },
    );
    producer.erase(to.fir);
}
