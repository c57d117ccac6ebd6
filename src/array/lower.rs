//! Turns expressions into a job's nodes and operands.

use std::collections::HashMap;

use super::division::check_divisors;
use super::elemental::{element_of, from_stored, lane_of};
use super::expression::{Expression, Identity, Term, nodes};
use crate::clif::Emitter;
use crate::descriptor::Scalar;
use crate::error::Result;
use crate::kernel::ir::{NodeId, Parts};
use crate::kernel::launch::{Array, Given, Job};

/// What each node of some expressions has become.
pub(super) type Lowered = HashMap<Identity, Parts>;

/// Gives the nodes for a value and its mask, which have the job's shape. First it reports any fault
/// in an element that counts.
pub(super) fn lower(
    f: &mut Emitter,
    job: &mut Job,
    value: &Expression,
    mask: Option<&Expression>,
) -> Result<(Parts, Option<NodeId>)> {
    let (nodes, mut lowered) =
        (nodes(&Vec::from_iter([value].into_iter().chain(mask))), Lowered::new());
    for node in &nodes {
        let ty = node.ty();
        let stored = match node.term() {
            Term::Apply(operation) => {
                let operands =
                    Vec::from_iter(node.operands().iter().map(|it| &lowered[&it.identity()]));
                let parts = operation.lower(&mut job.graph, ty, &operands);
                lowered.insert(node.identity(), parts);
                continue;
            }
            Term::View(view) if view.rank() > 0 => job.load(Array::of(view, element_of(ty))),
            // It is read before anything is stored.
            Term::View(view) => scalar(job, f.get(view)?),
            Term::Scalar(value) => scalar(job, *value),
            Term::Constant(bits) => {
                let parts = [*bits, 0].into_iter().take(element_of(ty).parts());
                parts.map(|bits| job.scalar(lane_of(ty), Given::Bits(bits))).collect()
            }
            Term::Fault(..) => return node.require_sound().map(|()| Default::default()),
        };
        lowered.insert(node.identity(), from_stored(&mut job.graph, ty, stored));
    }
    check_divisors(f, job, &nodes, &lowered, value, mask)?;
    Ok((lowered[&value.identity()].clone(), mask.map(|mask| lowered[&mask.identity()][0])))
}

fn scalar(job: &mut Job, mut value: Scalar) -> Parts {
    let lane = lane_of(value.ty());
    value.parts().map(|part| job.scalar(lane, Given::Value(*part))).collect()
}
