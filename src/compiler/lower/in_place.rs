//! The operations by which an array statement decides at run time to do without its temporary.

use cranelift_codegen::ir::condcodes::IntCC::*;

use super::boxes::view;
use super::context::{Context, Lowered};
use super::operands::{condition, scalar};
use crate::clif::index::{
    add, all_are, and, compare, materialize, max, min, multiply, or, select, subtract, truth,
};
use crate::clif::{Flag, memory::resolve};
use crate::compiler::fir::Operation;
use crate::error::{Result, ensure};
use crate::{Emitter, Index, View};

/// `fortlift.target`: the second box, or if the condition holds, the first with the second's shape.
pub fn target(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let [variable, temporary, fits] = operation.exactly()?;
    let (own, mut chosen) = (view(cx, variable)?, view(cx, temporary)?);
    let (fits, f) = (Flag::Value(condition(cx, fits)?), &mut *cx.f);
    let [yes, no] = [&own, &chosen].map(|it| resolve(f, it.base));
    let base = select(f, fits, yes, no);
    chosen.base = materialize(f, base).into();
    for (dimension, own) in chosen.dimensions.iter_mut().zip(&own.dimensions) {
        dimension.stride = select(f, fits, own.stride, dimension.stride);
    }
    chosen.contiguous = chosen.contiguous.min(own.contiguous_dimensions());
    Ok(Lowered::viewed(chosen, cx.fir().type_of(operation.result()?)))
}

/// `fortlift.apart`: whether a box's elements can be written in order, each after a source's element
/// is read. The source is given by the address of its first element, and of the next in each dimension.
pub fn apart(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let own: View = view(cx, operation.first()?)?;
    ensure!(
        operation.operands.len() == own.rank() + 2,
        InvalidFir,
        "it needs an address for each dimension"
    );
    let addresses =
        operation.operands[1..].iter().map(|it| scalar(cx, *it)).collect::<Result<Vec<_>>>()?;
    let source = cx.types().pointee(cx.fir().type_of(operation.operands[1]));
    let (size, own_size, f) = (Index::from(cx.unit.size(source)?), own.element_size(), &mut *cx.f);
    let (start, extents) = (Index::from(resolve(f, own.base)), Vec::from_iter(own.shape()));
    let strides = Vec::from_iter(addresses[1..].iter().map(|it| subtract(f, *it, addresses[0])));
    let own_strides = Vec::from_iter(own.dimensions().iter().map(|it| it.stride));

    let (low, high) = bounds(f, start, &own_strides, &extents, own_size);
    let (from, to) = bounds(f, addresses[0].into(), &strides, &extents, size);
    let (below, above) =
        (compare(f, SignedLessThanOrEqual, to, low), compare(f, SignedLessThanOrEqual, high, from));
    let are_disjoint = or(f, below, above);

    let lead = subtract(f, addresses[0], start);
    let mut is_harmless = compare(f, Equal, lead, 0);
    if let [stride] = own_strides[..] {
        // Two rows of a matrix lie between each other.
        let opposite = subtract(f, 0, lead);
        let distance = max(f, lead, opposite);
        let room = subtract(f, stride, size);
        let is_between = all_are(f, SignedLessThanOrEqual, [(size, distance), (distance, room)]);
        is_harmless = or(f, is_harmless, is_between);
        // Threads would not keep to the order.
        if !cx.symbols.options.threads {
            let is_ahead = all_are(f, SignedGreaterThan, [(lead, 0), (stride, 0)]);
            is_harmless = or(f, is_harmless, is_ahead);
        }
    }
    let alike = strides.into_iter().zip(own_strides).chain([(size, own_size)]);
    let is_alike = all_are(f, Equal, alike);
    let is_harmless = and(f, is_alike, is_harmless);
    let is_apart = or(f, are_disjoint, is_harmless);
    Ok(Lowered::Scalar(truth(f, is_apart)))
}

/// The lowest address of an array that has elements, and the one after its highest.
fn bounds(
    f: &mut Emitter,
    start: Index,
    strides: &[Index],
    extents: &[Index],
    size: Index,
) -> (Index, Index) {
    let (mut low, mut high) = (start, add(f, start, size));
    for (stride, extent) in strides.iter().zip(extents) {
        let steps = subtract(f, *extent, 1);
        let reach = multiply(f, *stride, steps);
        let (down, up) = (min(f, reach, 0), max(f, reach, 0));
        (low, high) = (add(f, low, down), add(f, high, up));
    }
    (low, high)
}
