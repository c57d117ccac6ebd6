//! Overlaps that a kernel cannot judge for itself. The source is then copied first, if at run time it
//! shares memory with the destination. But one that is subscripted may be far larger than the job, so
//! for its sake the results wait in a temporary.

use std::collections::HashSet;

use cranelift_codegen::ir::condcodes::IntCC;

use super::expression::Expression;
use super::fused::{Fused, Instance};
use super::settled::{Leaf, Settled};
use super::{lanes::element_of, lower::Lowered};
use crate::clif::index::{add, all_are, and, max, min, multiply, or, subtract};
use crate::clif::{Emitter, Flag, Index, control::either, memory::resolve};
use crate::descriptor::{View, packed::copy_if, temporary::temporary_of};
use crate::error::Result;
use crate::kernel::ir::{Element, Lane, Parts, Stage, Store};
use crate::kernel::launch::{Array, Job};
use crate::types::{Category, ElementType};

/// The sources that the loops can serve as they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Served {
    /// All but those that are gathered.
    Strided,
    /// The destination itself, where it has not been moved.
    InPlace,
    None,
}

/// Gives whether the results must wait, by [`into_temporary_if`] or [`staged`].
pub(super) fn detach(
    f: &mut Emitter,
    settled: &mut Settled,
    fused: &Fused,
    destination: &View,
    served: Served,
) -> Result<Flag> {
    let scope = |instance: &Instance| instance.context.scope.map(|scope| &fused.scopes[scope]);
    let (subscripted, others): (Vec<_>, Vec<_>) =
        fused.instances.iter().partition(|it| scope(it).is_some_and(|it| it.is_subscripted));
    let mut seen = HashSet::new();
    for instance in others {
        let scope = scope(instance);
        let is_served = match (served, settled.leaf(instance.node)) {
            (Served::Strided, _) => scope.is_none_or(|scope| !scope.is_indirect),
            (Served::InPlace, Some(Leaf::View(view))) => scope.is_none() && view == destination,
            _ => false,
        };
        if !is_served && seen.insert(instance.node.identity()) {
            detach_one(f, settled, instance.node, destination)?;
        }
    }
    let left = subscripted.into_iter().filter(|it| seen.insert(it.node.identity()));
    Ok(left.filter_map(|it| shared(settled, it.node)).fold(Flag::Known(false), |any, view| {
        let here = overlaps(f, view, destination);
        or(f, any, here)
    }))
}

pub(super) fn detach_one(
    f: &mut Emitter,
    settled: &mut Settled,
    node: &Expression,
    destination: &View,
) -> Result<()> {
    let Some(view) = shared(settled, node) else { return Ok(()) };
    let overlaps = overlaps(f, view, destination);
    let copy = copy_if(f, view, overlaps)?;
    settled.replace(node, copy);
    Ok(())
}

/// A node's memory, if that may be the user's.
fn shared<'s>(settled: &'s Settled, node: &'s Expression) -> Option<&'s View> {
    let Some(Leaf::View(view)) = settled.leaf(node) else { return None };
    (!settled.is_private(node)).then_some(view)
}

/// `store` fills the destination, or a temporary that is then copied there.
pub(super) fn into_temporary_if(
    f: &mut Emitter,
    waits: Flag,
    destination: &View,
    store: impl Fn(&mut Emitter, &View) -> Result<()>,
) -> Result<()> {
    let by_temporary = |f: &mut Emitter| {
        let (mut job, element) = (Job::new(destination.shape()), element_of(destination.ty()));
        let temporary = temporary_of(f, destination.ty(), &job.extents)?;
        store(f, &temporary)?;
        let (parts, operand) = (
            job.load(Array::of(&temporary, element)),
            job.operand(Array::of(destination, element)),
        );
        let stores = vec![Store { operand, parts, mask: None }];
        job.run(f, "Assign", vec![Stage { stores, ..Stage::default() }], None)?;
        f.free(temporary)
    };
    either(f, waits, by_temporary, |f| store(f, destination))
}

/// Computes a nest's values and its mask into temporaries, and gives `store` a nest that reads those.
pub(super) fn staged(
    f: &mut Emitter,
    Lowered { mut job, values, mask }: Lowered,
    store: impl FnOnce(&mut Emitter, Lowered) -> Result<()>,
) -> Result<()> {
    let (mut later, mut stores, mut temporaries) =
        (Job::new(job.extents.clone()), Vec::new(), Vec::new());
    let mut keep = |node| -> Result<_> {
        let own: Lane = job.graph[node].lane;
        let lane = if own.is_mask() { Lane::I8 } else { own };
        let temporary =
            temporary_of(f, ElementType::new(Category::Integer, lane.bytes)?, &job.extents)?;
        let array = Array::of(&temporary, Element::Single(lane));
        let parts = Parts::from_elem(job.graph.convert(node, lane), 1);
        stores.push(Store { operand: job.operand(array.clone()), parts, mask: None });
        temporaries.push(temporary);
        let loaded = later.load(array)[0];
        Ok(later.graph.convert(loaded, own))
    };
    let values = values.iter().map(|parts| parts.iter().map(|it| keep(*it)).collect());
    let (values, mask) = (values.collect::<Result<_>>()?, mask.map(keep).transpose()?);
    job.run(f, "Assign", vec![Stage { stores, ..Stage::default() }], None)?;
    store(f, Lowered { job: later, values, mask })?;
    temporaries.into_iter().try_for_each(|temporary| f.free(temporary))
}

fn overlaps(f: &mut Emitter, a: &View, b: &View) -> Flag {
    let [[a_start, a_end], [b_start, b_end]] = [a, b].map(|view| span(f, view));
    let has_elements =
        all_are(f, IntCC::SignedGreaterThan, a.shape().chain(b.shape()).map(|it| (it, 0)));
    let meet = all_are(f, IntCC::UnsignedLessThan, [(a_start, b_end), (b_start, a_end)]);
    and(f, has_elements, meet)
}

/// The lowest address of a view that has elements, and that after its highest.
fn span(f: &mut Emitter, view: &View) -> [Index; 2] {
    let base = resolve(f, view.base).into();
    view.dimensions.iter().fold([base, add(f, base, view.element_size())], |[start, end], it| {
        let last = subtract(f, it.extent, 1);
        let reach = multiply(f, last, it.stride);
        let [down, up] = [min(f, reach, 0), max(f, reach, 0)];
        [add(f, start, down), add(f, end, up)]
    })
}
