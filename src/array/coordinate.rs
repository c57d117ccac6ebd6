//! Where on one of an array's axes the loops are.

use smallvec::SmallVec;

use crate::clif::index::{add, multiply};
use crate::clif::{Emitter, Index};
use crate::kernel::ir::{Element, NodeId, Operation};
use crate::kernel::launch::{Array, Job};

/// It counts from 0: an offset, a step for each of the job's axes, and a part that is computed.
#[derive(Clone, Debug)]
pub(super) struct Coordinate {
    pub offset: Index,
    pub steps: SmallVec<[Index; 4]>,
    pub computed: Option<NodeId>,
    /// Where it is in bounds, unless that is everywhere.
    pub valid: Option<NodeId>,
}

impl Coordinate {
    pub fn fixed(job: &Job, offset: impl Into<Index>) -> Self {
        let steps = SmallVec::from_elem(0.into(), job.extents.len());
        Self { offset: offset.into(), steps, computed: None, valid: None }
    }

    pub fn along(job: &Job, axis: usize, offset: Index) -> Self {
        let mut coordinate = Self::fixed(job, offset);
        coordinate.steps[axis] = 1.into();
        coordinate
    }

    pub fn computed(job: &Job, node: NodeId, valid: Option<NodeId>) -> Self {
        Self { computed: Some(node), valid, ..Self::fixed(job, 0) }
    }

    /// The job's axis, if it moves one for one with that alone.
    pub fn axis(&self) -> Option<usize> {
        let mut moving = self.steps.iter().enumerate().filter(|(_, step)| **step != 0.into());
        let (axis, step) = moving.next()?;
        (*step == 1.into() && moving.next().is_none() && self.computed.is_none()).then_some(axis)
    }

    /// Itself, plus each of these times its factor.
    pub fn plus<'c>(
        mut self,
        f: &mut Emitter,
        job: &mut Job,
        terms: impl IntoIterator<Item = (&'c Self, Index)>,
    ) -> Self {
        for (other, factor) in terms {
            let own = std::iter::once(&mut self.offset).chain(&mut self.steps);
            for (own, other) in own.zip(std::iter::once(&other.offset).chain(&other.steps)) {
                let product = multiply(f, *other, factor);
                *own = add(f, *own, product);
            }
            if let Some(computed) = other.computed {
                let product = scaled(job, computed, factor);
                self.computed = Some(
                    self.computed
                        .map_or(product, |own| job.graph.binary(Operation::Add, own, product)),
                );
            }
            self.valid =
                other.valid.map(|valid| job.graph.within(self.valid, valid)).or(self.valid);
        }
        self
    }

    /// Its value, as an `INTEGER(8)`.
    pub fn node(&self, job: &mut Job) -> NodeId {
        let affine = match self.computed {
            Some(computed) if self.offset == 0.into() && self.stands_still() => return computed,
            _ if self.stands_still() => job.index(self.offset),
            _ => job.load(self.array(Element::Position))[0],
        };
        self.computed.map_or(affine, |computed| job.graph.binary(Operation::Add, affine, computed))
    }

    fn stands_still(&self) -> bool {
        self.steps.iter().all(|step| *step == 0.into())
    }

    /// For an address that has no computed part.
    pub fn array(&self, element: Element) -> Array {
        Array { element, base: self.offset, offset: 0, strides: self.steps.clone(), continues: 0 }
    }
}

fn scaled(job: &mut Job, node: NodeId, factor: Index) -> NodeId {
    match factor.constant() {
        Some(1) => node,
        Some(power @ 2..) if power.count_ones() == 1 => {
            job.graph.unary(Operation::Shift(power.ilog2() as i8), node)
        }
        _ => {
            let factor = job.index(factor);
            job.graph.binary(Operation::Multiply, node, factor)
        }
    }
}
