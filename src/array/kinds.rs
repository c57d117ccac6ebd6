//! Counts and positions that are too large for the kind of their result.
//!
//! Only an array that is longer than the kind's `HUGE` can give one, so the work of finding out is
//! done for such arrays alone.

use cranelift_codegen::ir::{InstBuilder, condcodes::IntCC};

use super::lanes::lane_of;
use crate::call::failure::report;
use crate::clif::control::seldom;
use crate::clif::index::{compare, integer};
use crate::clif::{Emitter, Flag, Index};
use crate::descriptor::{Temporary, elements::fold_integers};
use crate::error::Result;
use crate::kernel::ir::{Graph, NodeId, Operation, arithmetic::limits};
use crate::kernel::scalar_type;
use crate::types::ElementType;

pub(super) fn exceeds(f: &mut Emitter, number: Index, ty: ElementType) -> Flag {
    match ty.kind() {
        8.. => Flag::Known(false),
        kind => compare(f, IntCC::SignedGreaterThan, number, (1_i64 << (8 * kind - 1)) - 1),
    }
}

/// Reports a count or a position that an integer type cannot hold.
pub(crate) fn check_fit(f: &mut Emitter, name: &str, number: Index, ty: ElementType) -> Result<()> {
    let too_large = exceeds(f, number, ty);
    let message = format!("{name}: the result {{}} does not fit in {ty}; give a larger KIND");
    report(f, too_large, &message, &[number])
}

/// A count or a position as a kernel stores it: -1 if it is too large, for [`check_stored`] to find.
pub(super) fn as_stored(graph: &mut Graph, number: NodeId, ty: ElementType) -> NodeId {
    let (from, to) = (graph[number].lane, lane_of(ty));
    let narrow = graph.convert(number, to);
    if to.bytes >= from.bytes {
        return narrow;
    }
    let (most, mark) = (graph.constant(from, limits(to)[1]), graph.constant(to, u128::MAX));
    let is_too_large = graph.binary(Operation::Less, most, number);
    graph.select(is_too_large, mark, narrow)
}

/// Frees the results and reports, if one along an axis of that extent was too large.
pub(super) fn check_stored(
    f: &mut Emitter,
    name: &str,
    results: &Temporary,
    extent: Index,
) -> Result<()> {
    let ty = results.ty();
    let is_long = exceeds(f, extent, ty);
    seldom(f, is_long, |f| {
        let zero = integer(f, 0.into(), scalar_type(lane_of(ty)));
        let bits = fold_integers(f, results, zero, |f, bits, result| f.ins().bor(bits, result))?;
        let too_large = compare(f, IntCC::SignedLessThan, bits, 0);
        seldom(f, too_large, |f| f.free(results.clone()))?;
        let message = format!("{name}: a result does not fit in {ty}; give a larger KIND");
        report(f, too_large, &message, &[])
    })
}
