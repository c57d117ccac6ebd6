//! What comes before an expression's own loops: its shapes are found and compared, its scalars are
//! read, and the intrinsics that need a whole array are computed.

use std::collections::{HashMap, HashSet};

use cranelift_codegen::ir::types;

use super::expression::{Expression, Identity, Term, nodes};
use super::lower::{Lowered, lower_nest};
use super::reduce::{Reducing, scalar_from};
use super::settled::{Held, Settled};
use super::{extents::extents_of, fused::Fused, lanes::as_stored, store::store, whole::Whole};
use crate::clif::Emitter;
use crate::clif::index::{integer, widen};
use crate::descriptor::{Intent, Scalar};
use crate::descriptor::{temporary::temporary_of, view::check_extents};
use crate::error::Result;
use crate::kernel::ir::{Outcome, Stage};
use crate::types::ElementType;

/// Runs `body` once all is settled, and then frees what that took. `left` is not computed: `body`
/// will store it. Reports are in the name of a statement or an intrinsic.
pub(super) fn settle<T>(
    f: &mut Emitter,
    name: &'static str,
    (roots, left): (&[&Expression], Option<&Expression>),
    body: impl FnOnce(&mut Emitter, &mut Settled) -> Result<T>,
) -> Result<T> {
    let (mut it, nodes) = (Settled::named(name), nodes(roots)?);
    let is_elementwise =
        !nodes.iter().any(|node| matches!(node.term(), Term::Move(_) | Term::Whole(_)));
    let (mut checked, mut ends) = (HashSet::new(), ends(&nodes, roots, left));
    for (place, node) in nodes.iter().enumerate() {
        // Where all must have one shape, the first stands for them.
        if let Term::View(view) | Term::Place(view) = node.term()
            && view.rank() > 0
            && (checked.is_empty() || !is_elementwise)
            && checked.insert(Vec::from_iter(view.shape()))
        {
            check_extents(f, name, view)?;
        }
        let shape = extents_of(f, &mut it, node)?;
        it.shapes.insert(node.identity(), shape);
        if left.is_none_or(|left| left.identity() != node.identity()) {
            compute(f, &mut it, node)?;
        }
        ends.remove(&place).into_iter().flatten().try_for_each(|done| it.release(f, done))?;
    }
    let result = body(f, &mut it)?;
    it.release_all(f).map(|()| result)
}

/// For each node's place: the whole arrays that are not read once it has been computed.
fn ends(
    nodes: &[&Expression],
    roots: &[&Expression],
    left: Option<&Expression>,
) -> HashMap<usize, Vec<Identity>> {
    let is_whole = |node: &Expression| matches!(node.term(), Term::Whole(_));
    let mut ends = HashMap::<_, Vec<_>>::new();
    if !nodes.iter().any(|node| is_whole(node)) {
        return ends;
    }
    let mut last =
        HashMap::<_, _>::from_iter(roots.iter().map(|root| (root.identity(), usize::MAX)));
    for (place, node) in nodes.iter().enumerate().rev() {
        let (own, is_left) =
            (last[&node.identity()], left.is_some_and(|it| it.identity() == node.identity()));
        if is_whole(node) && node.rank() > 0 {
            ends.entry(own).or_default().push(node.identity());
        }
        let read = if is_whole(node) && !is_left { place } else { own };
        for operand in node.operands() {
            last.entry(operand.identity()).and_modify(|it| *it = read.max(*it)).or_insert(read);
        }
    }
    ends
}

fn compute(f: &mut Emitter, settled: &mut Settled, node: &Expression) -> Result<()> {
    let word = |f: &mut Emitter, index| {
        Held::Scalar(Scalar::new(ElementType::INTEGER8, integer(f, index, types::I64)))
    };
    let held = match (node.term(), node.operands()) {
        // It is read before anything is stored.
        (Term::View(view), _) if view.rank() == 0 => Held::Scalar(f.get(view)?),
        (Term::Index(index), _) => {
            let index = widen(f, *index);
            word(f, index)
        }
        (Term::Whole(Whole::Size { axis }), [array]) => word(f, settled.extents(array)[*axis]),
        (Term::Whole(Whole::Contiguous), [array]) if let Term::View(view) = array.term() => {
            Held::Copy(f.copy_in(view, Intent::In)?)
        }
        (Term::Whole(_), _) if node.rank() == 0 => Held::Scalar(value_of(f, settled, node)?),
        (Term::Whole(_), _) => {
            let result = temporary_of(f, node.ty(), &settled.extents(node))?;
            store(f, settled, &result, node, false)?;
            Held::Temporary(result)
        }
        _ => return Ok(()),
    };
    settled.hold(node, held);
    Ok(())
}

/// Computes an intrinsic of a whole array that has rank 0.
fn value_of(f: &mut Emitter, settled: &mut Settled, node: &Expression) -> Result<Scalar> {
    let (Term::Whole(Whole::Reduce { fold, .. }), operands) = (node.term(), node.operands()) else {
        return evaluate(f, settled, &node.operands()[0]);
    };
    let shape = settled.conform(f, &Vec::from_iter(operands))?;
    let lowered = lower_nest(f, settled, &Fused::new(&[&operands[0]], operands.get(1))?, &shape)?;
    Reducing::new(*fold, lowered).whole(f, node.ty())
}

pub(super) fn evaluate(f: &mut Emitter, settled: &Settled, value: &Expression) -> Result<Scalar> {
    let Lowered { mut job, values, .. } =
        lower_nest(f, settled, &Fused::new(&[value], None)?, &[])?;
    let outcome =
        Outcome { values: as_stored(&mut job.graph, value.ty(), &values[0]), trusted: None };
    let values =
        job.run(f, "Scalar", vec![Stage { outcome: Some(outcome), ..Stage::default() }], None)?;
    Ok(scalar_from(value.ty(), &values))
}
