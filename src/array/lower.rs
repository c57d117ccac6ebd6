//! Turns the instances of a nest into a job's nodes and operands.

use cranelift_codegen::ir::condcodes::IntCC;
use smallvec::{SmallVec, smallvec};

use super::coordinate::Coordinate;
use super::expression::{Expression, Term};
use super::fused::{Fused, Instance, Scope};
use super::lanes::{as_stored, by_formula, element_of, from_stored, lane_of};
use super::settled::{Leaf, Settled};
use super::{faults::check_faults, movement::Move};
use crate::clif::index::{add, compare, min, multiply, select, subtract};
use crate::clif::{Emitter, Index, memory::resolve};
use crate::descriptor::{Scalar, View};
use crate::error::Result;
use crate::kernel::ir::{Class, Element, Lane, NodeId, Operation, Parts};
use crate::kernel::launch::{Array, Given, Job};

type Coordinates = SmallVec<[Coordinate; 2]>;

/// A job that has a nest's nodes, and no stage yet.
#[derive(Clone)]
pub(super) struct Lowered {
    pub job: Job,
    pub values: Vec<Parts>,
    pub mask: Option<NodeId>,
}

/// First it reports any fault in an element that counts.
pub(super) fn lower_nest(
    f: &mut Emitter,
    settled: &Settled,
    fused: &Fused,
    shape: &[Index],
) -> Result<Lowered> {
    let lowering = Lowering::new(f, settled, fused, shape, None)?;
    check_faults(f, &lowering)?;
    Ok(lowering.finish())
}

/// The same for views and scalars that are known to have the shape of `like`.
pub(super) fn lower_checked(
    f: &mut Emitter,
    like: &View,
    value: &Expression,
    mask: Option<&Expression>,
) -> Result<Lowered> {
    lower_nest(f, &Settled::default(), &Fused::new(&[value], mask)?, &Vec::from_iter(like.shape()))
}

/// The part of the nest that starts at `origin`, and ends where some shift wraps round. It has no
/// gather for the sake of a shift by a scalar. Gives the coordinates of its elements too.
pub(super) fn lower_piece(
    f: &mut Emitter,
    settled: &Settled,
    fused: &Fused,
    shape: &[Index],
    origin: &[Index],
) -> Result<(Lowered, Coordinates)> {
    let left = Vec::from_iter(
        shape.iter().zip(origin).map(|(extent, start)| subtract(f, *extent, *start)),
    );
    let lowering = Lowering::new(f, settled, fused, &left, Some(origin))?;
    let own = lowering.own.clone();
    Ok((lowering.finish(), own))
}

/// The address of a view's element.
pub(super) fn address(
    f: &mut Emitter,
    job: &mut Job,
    view: &View,
    at: &[Coordinate],
) -> Coordinate {
    let (base, strides) = (resolve(f, view.base), view.dimensions.iter().map(|it| it.stride));
    Coordinate::fixed(job, base).plus(f, job, at.iter().zip(strides))
}

pub(super) struct Lowering<'l> {
    pub settled: &'l Settled,
    pub fused: &'l Fused<'l>,
    pub job: Job,
    /// What each instance has become.
    pub parts: Vec<Parts>,
    own: Coordinates,
    is_piece: bool,
    scopes: Vec<Option<Coordinates>>,
    guards: Vec<NodeId>,
}

impl<'l> Lowering<'l> {
    fn new(
        f: &mut Emitter,
        settled: &'l Settled,
        fused: &'l Fused,
        shape: &[Index],
        origin: Option<&[Index]>,
    ) -> Result<Self> {
        let job = Job::new(shape.iter().copied());
        let own = (0..shape.len())
            .map(|axis| Coordinate::along(&job, axis, origin.map_or(0.into(), |it| it[axis])))
            .collect();
        let (parts, scopes, guards) = (Vec::new(), vec![None; fused.scopes.len()], Vec::new());
        let mut it =
            Self { settled, fused, job, parts, own, is_piece: origin.is_some(), scopes, guards };
        for instance in &fused.instances {
            let parts = it.instance(f, instance)?;
            it.parts.push(parts);
        }
        Ok(it)
    }

    fn finish(self) -> Lowered {
        let values = self.fused.values.iter().map(|value| self.parts[*value].clone()).collect();
        Lowered { mask: self.fused.mask.map(|mask| self.parts[mask][0]), values, job: self.job }
    }

    fn instance(&mut self, f: &mut Emitter, instance: &Instance) -> Result<Parts> {
        let (node, ty, scope) = (instance.node, instance.node.ty(), instance.context.scope);
        let stored = match (node.term(), self.settled.leaf(node)) {
            (Term::Place(view), _) => {
                let at = self.coordinates(f, scope);
                let place = address(f, &mut self.job, view, &at);
                return Ok([place.node(&mut self.job)].into_iter().chain(place.valid).collect());
            }
            (_, Some(Leaf::View(view))) if view.rank() == 0 => self.scalar(f.get(view)?),
            (_, Some(Leaf::View(view))) if scope.is_none() && !self.is_piece => {
                self.job.load(Array::of(view, element_of(ty)))
            }
            (_, Some(Leaf::View(view))) => {
                let at = self.coordinates(f, scope);
                let place = address(f, &mut self.job, view, &at);
                self.load(&place, element_of(ty))
            }
            (_, Some(Leaf::Scalar(value))) => self.scalar(value),
            (Term::Constant(bits), _) => {
                let parts = [*bits, 0].into_iter().take(element_of(ty).parts());
                parts.map(|bits| self.job.scalar(lane_of(ty), Given::Bits(bits))).collect()
            }
            (Term::Indices, _) => {
                let mut at = self.coordinates(f, scope).swap_remove(0);
                at.offset = add(f, at.offset, 1);
                smallvec![at.node(&mut self.job)]
            }
            (Term::Apply(operation), _) => {
                let operands = Vec::from_iter(instance.operands.iter().map(|it| &self.parts[*it]));
                return operation.lower(f, &mut self.job, ty, &operands);
            }
            (Term::Call(function), _) => {
                let given = node.operands().iter().zip(&instance.operands);
                let given = Vec::from_iter(given.flat_map(|(it, at)| {
                    as_stored(&mut self.job.graph, it.ty(), &self.parts[*at])
                }));
                let mask = instance.context.guard.map(|guard| self.guard(guard));
                self.job.call_at(*function, element_of(ty), &given, mask)
            }
            _ => {
                return Ok(instance
                    .operands
                    .last()
                    .map(|array| self.parts[*array].clone())
                    .unwrap_or_default());
            }
        };
        Ok(from_stored(&mut self.job.graph, ty, stored))
    }

    fn scalar(&mut self, mut value: Scalar) -> Parts {
        let lane = lane_of(value.ty());
        value.parts().map(|part| self.job.scalar(lane, Given::Value(*part))).collect()
    }

    fn load(&mut self, place: &Coordinate, element: Element) -> Parts {
        if place.computed.is_none() {
            return self.job.load(place.array(element));
        }
        let address = place.node(&mut self.job);
        self.job.graph.gather(element, address, place.valid)
    }

    /// Guards are numbered in the order in which their masks were lowered.
    fn guard(&mut self, number: usize) -> NodeId {
        for guard in &self.fused.guards[self.guards.len().min(number + 1)..=number] {
            let (graph, mask) = (&mut self.job.graph, self.parts[guard.mask][0]);
            let chosen = if guard.is_true { mask } else { graph.unary(Operation::Not, mask) };
            self.guards.push(graph.within(guard.parent.map(|parent| self.guards[parent]), chosen));
        }
        self.guards[number]
    }

    fn coordinates(&mut self, f: &mut Emitter, scope: Option<usize>) -> Coordinates {
        let outwards = std::iter::successors(scope, |scope| self.fused.scopes[*scope].parent);
        let missing = Vec::from_iter(outwards.take_while(|scope| self.scopes[*scope].is_none()));
        let known = |it: &Self, scope: Option<usize>| {
            scope.and_then(|scope| it.scopes[scope].clone()).unwrap_or_else(|| it.own.clone())
        };
        for number in missing.into_iter().rev() {
            let scope = &self.fused.scopes[number];
            let outer =
                if scope.node.rank() > 0 { known(self, scope.parent) } else { Coordinates::new() };
            self.scopes[number] = Some(self.moved(f, scope, outer));
        }
        known(self, scope)
    }

    /// From the coordinates of a move's result to those of one of its operands.
    fn moved(&mut self, f: &mut Emitter, scope: &Scope, mut at: Coordinates) -> Coordinates {
        let (node, operands) = (scope.node, scope.node.operands());
        match (scope.movement, scope.first) {
            (Move::Transpose, _) => at.reverse(),
            (Move::Spread { axis }, _) | (Move::Shift { axis }, None) => drop(at.remove(axis)),
            (Move::Slice { axis, place }, _) => {
                at.insert(axis, Coordinate::fixed(&self.job, place))
            }
            (Move::Reshape, _) => {
                let (zero, mut span) = (Coordinate::fixed(&self.job, 0), Index::from(1));
                let spans = self.settled.extents(node).into_iter().map(|extent| {
                    let next = multiply(f, span, extent);
                    std::mem::replace(&mut span, next)
                });
                let spans = Vec::from_iter(spans);
                let linear = zero.clone().plus(f, &mut self.job, at.iter().zip(spans));
                at = smallvec![zero; operands[operands.len() - 1].rank()];
                at[0] = linear;
            }
            (Move::Shift { axis }, Some(amount)) => {
                at[axis] = self.shifted(f, node, axis, &at[axis], amount);
                // A line that is out of bounds has any amount, and a spread may drop its coordinate.
                let lines = at.iter().filter_map(|it| it.valid).filter(|_| operands[0].rank() > 0);
                let valid = lines.reduce(|a, b| self.job.graph.within(Some(a), b));
                at[axis].valid = valid.or(at[axis].valid);
            }
            (Move::Subscript { axis, .. }, None) => at = at[axis..axis + operands[0].rank()].into(),
            (Move::Subscript { axis, .. }, Some(subscripts)) => {
                let Some(bounds) = self.settled.bounds(&mut self.job, node) else { return at };
                let [place, is_within] = locate(&mut self.job, self.parts[subscripts][0], bounds);
                let own = Coordinates::from_iter(at.drain(axis..axis + operands[0].rank()));
                let valid =
                    own.iter().fold(is_within, |valid, it| self.job.graph.within(it.valid, valid));
                at.insert(axis, Coordinate::computed(&self.job, place, Some(valid)));
            }
        }
        at
    }

    fn shifted(
        &mut self,
        f: &mut Emitter,
        node: &Expression,
        axis: usize,
        at: &Coordinate,
        amount: usize,
    ) -> Coordinate {
        let extent = self.settled.extents(node)[axis];
        if let (true, Some(own), Some(amount)) =
            (self.is_piece, at.axis(), self.settled.index(&node.operands()[0]))
        {
            let ahead = add(f, at.offset, amount);
            let (wraps, back) = (
                compare(f, IntCC::SignedGreaterThanOrEqual, ahead, extent),
                subtract(f, ahead, extent),
            );
            let offset = select(f, wraps, back, ahead);
            let room = subtract(f, extent, offset);
            self.job.extents[own] = min(f, self.job.extents[own], room);
            return Coordinate { offset, ..at.clone() };
        }
        let given = [at.node(&mut self.job), self.parts[amount][0], self.job.index(extent)];
        let place = by_formula(&mut self.job.graph, &given, |x| {
            (x[0] + x[1] - x[2]).unless((x[0] + x[1]).less(x[2]), x[0] + x[1])
        });
        Coordinate::computed(&self.job, place, at.valid)
    }
}

/// A subscript's distance from its lower bound, and whether it is in bounds.
pub(super) fn locate(
    job: &mut Job,
    subscript: NodeId,
    [lower_bound, extent]: [NodeId; 2],
) -> [NodeId; 2] {
    let (graph, unsigned) = (&mut job.graph, Lane { class: Class::Unsigned, bytes: 8 });
    let place = graph.binary(Operation::Subtract, subscript, lower_bound);
    let [distance, extent] = [place, extent].map(|it| graph.convert(it, unsigned));
    [place, graph.binary(Operation::Less, distance, extent)]
}
