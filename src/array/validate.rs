//! What must hold of expressions before anything is emitted for them.

use super::expression::{Expression, Term, nodes, require_size};
use super::{faults::require_divisors, fused::Fused, whole::Whole};
use crate::clif::Emitter;
use crate::clif::index::require_index;
use crate::clif::symbols::require_machine;
use crate::clif::validate::{require_open_block, require_value};
use crate::descriptor::{scalar::require_scalar, view::require_view};
use crate::error::{Result, ensure};

/// The values are to be computed in one nest, under the mask.
pub(super) fn require_expressions(
    f: &Emitter,
    name: &str,
    values: &[&Expression],
    mask: Option<&Expression>,
) -> Result<()> {
    require_open_block(f)?;
    require_machine(f, f.target())?;
    let within = |error: crate::Error| error.within(name);
    let nodes = nodes(&Vec::from_iter(values.iter().copied().chain(mask))).map_err(within)?;
    for node in &nodes {
        match node.term() {
            Term::View(view) | Term::Place(view) => {
                require_view(f, view).map_err(within)?;
                view.require_shape(name)?;
            }
            Term::Scalar(scalar) => require_scalar(f, *scalar).map_err(within)?,
            Term::Index(index) => drop(require_index(f, "an index", *index).map_err(within)?),
            Term::Call(address) => {
                let is_ours = require_value(f, *address).is_ok_and(|ty| ty == f.pointer);
                ensure!(
                    is_ours,
                    Builder,
                    "{name}: the element function was made in another function"
                );
            }
            _ => {}
        }
    }
    require_divisors(f, &nodes).and_then(|()| require_nests(&nodes, values, mask)).map_err(within)
}

/// A node may be in several nests, and several times in one.
fn require_nests(
    nodes: &[&Expression],
    values: &[&Expression],
    mask: Option<&Expression>,
) -> Result<()> {
    if !nodes
        .iter()
        .any(|node| matches!(node.term(), Term::Move(_) | Term::Whole(_) | Term::Call(_)))
    {
        return Ok(());
    }
    let mut counted = Fused::new(values, mask)?.counted();
    for node in nodes {
        let nest = match (node.term(), node.operands()) {
            (Term::Whole(Whole::Size { .. }), _) => continue,
            (Term::Whole(Whole::Reduce { .. } | Whole::Pack), [value, mask])
            | (Term::Whole(Whole::Unpack), [mask, value, _]) => Fused::new(&[value], Some(mask))?,
            (Term::Whole(_), operands) => Fused::new(&Vec::from_iter(operands), None)?,
            _ => continue,
        };
        counted += nest.counted();
        require_size(counted, counted)?;
    }
    Ok(())
}
