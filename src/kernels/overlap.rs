//! Fortran evaluates the whole right side before it stores, so a destination that overlaps an
//! operand needs a temporary.

use cranelift_codegen::ir::condcodes::IntCC;

use super::{assign::assign_kernel, expression::Expression, nest::all_equal};
use crate::clif::control::{branch, seldom};
use crate::clif::index::{add, and, compare, max, multiply, not, or, select, subtract};
use crate::clif::{Emitter, Flag, Index, memory::resolve};
use crate::descriptor::{Temporary, View, temporary::temporary_of};
use crate::error::Result;

/// Whether the destination may share bytes with an operand. If `in_step`, each element is read
/// just before the same one is written, so an operand that is the destination does not count.
pub(super) fn overlaps_any(
    f: &mut Emitter,
    destination: &View,
    arrays: &[&View],
    in_step: bool,
) -> Flag {
    if arrays.is_empty() {
        return Flag::Known(false);
    }
    let (start, end) = span(f, destination);
    let own = in_step.then(|| placement(f, destination));
    arrays.iter().fold(Flag::Known(false), |any, array| {
        let (other_start, other_end) = span(f, array);
        let below = compare(f, IntCC::UnsignedLessThan, start, other_end);
        let above = compare(f, IntCC::UnsignedLessThan, other_start, end);
        let mut overlaps = and(f, below, above);
        if let Some(own) = &own {
            let other = placement(f, array);
            let same = all_equal(f, own, &other);
            let differs = not(f, same);
            overlaps = and(f, overlaps, differs);
        }
        or(f, any, overlaps)
    })
}

/// All that decides where each element is.
fn placement(f: &mut Emitter, view: &View) -> Vec<Index> {
    let strides = view.dimensions.iter().map(|dimension| dimension.stride);
    strides.chain([view.element_size(), resolve(f, view.base).into()]).collect()
}

/// The lowest address of an array that has elements, and the one past its highest.
fn span(f: &mut Emitter, view: &View) -> (Index, Index) {
    let mut start = Index::from(resolve(f, view.base));
    let mut end = add(f, start, view.element_size());
    for dimension in &view.dimensions {
        let last = subtract(f, dimension.extent, 1);
        let reach = multiply(f, last, dimension.stride);
        let (down, up) = match dimension.stride.constant() {
            Some(0..) => (0.into(), reach),
            _ => {
                let up = max(f, reach, 0);
                (subtract(f, reach, up), up)
            }
        };
        (start, end) = (add(f, start, down), add(f, end, up));
    }
    (start, end)
}

/// Lets `write` fill the destination, by way of a temporary if it overlaps.
pub(super) fn write_apart(
    f: &mut Emitter,
    destination: &View,
    overlaps: Flag,
    write: impl FnOnce(&mut Emitter, &View) -> Result<()>,
) -> Result<()> {
    if overlaps == Flag::Known(false) {
        return write(f, destination);
    }
    let (ty, shape) = (destination.ty(), destination.shape().collect::<Vec<_>>());
    let allocate = |f: &mut Emitter| {
        f.builder.current_block().into_iter().for_each(|block| f.builder.set_cold_block(block));
        Ok(vec![temporary_of(f, ty, &shape)?.base.base])
    };
    let base =
        branch(f, overlaps, &[f.pointer], allocate, |f| Ok(vec![resolve(f, destination.base)]))?;
    let mut to = View { base: base[0].into(), ..destination.clone() };
    let mut packed = destination.element_size();
    for dimension in to.dimensions.iter_mut() {
        dimension.stride = select(f, overlaps, packed, dimension.stride);
        packed = multiply(f, packed, dimension.extent);
    }
    write(f, &to)?;
    seldom(f, overlaps, |f| {
        assign_kernel(f, destination, &Expression::from(&to))?;
        f.free(Temporary::shallow(to))
    })
}
