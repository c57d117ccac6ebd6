//! Overlaps that a kernel cannot judge for itself. The source is then copied first, if at run time it
//! shares memory with the destination.

use cranelift_codegen::ir::condcodes::IntCC;

use super::expression::Expression;
use super::fused::Fused;
use super::settled::{Leaf, Settled};
use crate::clif::index::{add, all_are, and, max, min, multiply, subtract};
use crate::clif::{Emitter, Flag, Index, memory::resolve};
use crate::descriptor::{View, packed::copy_if};
use crate::error::Result;

/// The sources that the loops can serve as they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Served {
    /// All but those that are gathered.
    Strided,
    /// The destination itself, where it has not been moved.
    InPlace,
    None,
}

pub(super) fn detach(
    f: &mut Emitter,
    settled: &mut Settled,
    fused: &Fused,
    destination: &View,
    served: Served,
) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for instance in &fused.instances {
        let scope = instance.context.scope.map(|scope| &fused.scopes[scope]);
        let is_served = match (served, settled.leaf(instance.node)) {
            (Served::Strided, _) => scope.is_none_or(|scope| !scope.is_indirect),
            (Served::InPlace, Some(Leaf::View(view))) => scope.is_none() && view == destination,
            _ => false,
        };
        if !is_served && seen.insert(instance.node.identity()) {
            detach_one(f, settled, instance.node, destination)?;
        }
    }
    Ok(())
}

pub(super) fn detach_one(
    f: &mut Emitter,
    settled: &mut Settled,
    node: &Expression,
    destination: &View,
) -> Result<()> {
    let (Some(Leaf::View(view)), false) = (settled.leaf(node), settled.is_private(node)) else {
        return Ok(());
    };
    let overlaps = overlaps(f, view, destination);
    let copy = copy_if(f, view, overlaps)?;
    settled.replace(node, copy);
    Ok(())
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
