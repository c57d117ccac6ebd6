//! Counts and positions that are too large for the kind of their result.
//!
//! Only an array that is longer than the kind's `HUGE` can give one, so the work of finding out is
//! done for such arrays alone.

use cranelift_codegen::ir::{InstBuilder, condcodes::IntCC};
use smallvec::smallvec;

use super::evaluate::{Site, evaluate};
use super::lanes::{Pack, Registers};
use super::nest::Nest;
use crate::call::failure::report;
use crate::clif::control::{seldom, when};
use crate::clif::index::{add, compare, integer, materialize, multiply, select};
use crate::clif::walk::{Axis, Progress, walk};
use crate::clif::{Emitter, Flag, Index};
use crate::descriptor::{Temporary, elements::fold_integers};
use crate::error::Result;
use crate::types::ElementType;

fn exceeds(f: &mut Emitter, number: Index, ty: ElementType) -> Flag {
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

/// The same for each count of the nest's true elements over its first few axes.
pub(super) fn check_counts(
    f: &mut Emitter,
    nest: &Nest,
    counted: usize,
    ty: ElementType,
) -> Result<()> {
    let extents = nest.axes[..counted].iter().map(|axis| axis.extent);
    let most = extents.fold(1.into(), |most, extent| multiply(f, most, extent));
    let (is_long, is_true) = (exceeds(f, most, ty), nest.masked(nest.value.clone(), &false.into()));
    seldom(f, is_long, |f| {
        let axes: Vec<_> = nest.axes.iter().map(|axis| as_loop(f, axis)).collect();
        let check = |f: &mut Emitter, start: &Progress| {
            let zero = materialize(f, 0.into());
            let count = walk(f, &axes[..counted], &start.addresses, &[zero], &mut |f, now| {
                let is_true = evaluate(f, &is_true, &mut Site::one(&now.addresses))[0];
                let count = add(f, now.state[0], is_true);
                Ok(smallvec![materialize(f, count)])
            })?;
            check_fit(f, "COUNT", count[0].into(), ty).map(|()| Pack::new())
        };
        walk(f, &axes[counted..], &nest.addresses, &[], &mut { check }).map(drop)
    })
}

/// A constant extent would be unrolled.
fn as_loop(f: &mut Emitter, axis: &Axis) -> Axis {
    Axis { extent: materialize(f, axis.extent).into(), ..axis.clone() }
}

/// A position as a kernel stores it: -1 if it is too large, for [`check_positions`] to find.
pub(super) fn stored_position(f: &mut Emitter, position: Index, ty: ElementType) -> Pack {
    let too_large = exceeds(f, position, ty);
    let position = select(f, too_large, -1, position);
    smallvec![integer(f, position, Registers::of(ty, 1).ty)]
}

/// Frees the result and reports, if a position along an axis of that extent was too large.
pub(super) fn check_positions(
    f: &mut Emitter,
    name: &str,
    positions: &Temporary,
    extent: Index,
) -> Result<()> {
    let ty = positions.ty();
    let is_long = exceeds(f, extent, ty);
    seldom(f, is_long, |f| {
        let zero = integer(f, 0.into(), Registers::of(ty, 1).ty);
        let bits =
            fold_integers(f, positions, zero, |f, bits, position| f.ins().bor(bits, position))?;
        let too_large = compare(f, IntCC::SignedLessThan, bits, 0);
        when(f, too_large, |f| f.free(positions.clone()))?;
        let message = format!("{name}: a result does not fit in {ty}; give a larger KIND");
        report(f, too_large, &message, &[])
    })
}
