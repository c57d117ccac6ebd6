//! Plain loops over the elements of views.

use cranelift_codegen::ir::Value;

use super::View;
use crate::clif::walk::{Addresses, Axis, Body, Values, walk};
use crate::clif::{Address, Emitter, index::materialize, integer_type, memory::read};
use crate::error::Result;

impl View {
    /// The scalar at one of this array's addresses.
    pub(crate) fn element_at(&self, base: Address) -> Self {
        Self { base, dimensions: Default::default(), contiguous: 0, ..*self }
    }
}

/// Visits corresponding elements in array element order, and gives the last state. Each view is a
/// scalar, or has the first one's shape.
pub(crate) fn each_element(
    f: &mut Emitter,
    views: &[&View],
    state: &[Value],
    body: Body,
) -> Result<Values> {
    let axis = |(at, extent): (usize, _)| {
        let stride = |view: &&View| view.dimensions.get(at).map_or(0.into(), |it| it.stride);
        // A constant extent would be unrolled.
        Axis { extent: materialize(f, extent).into(), strides: views.iter().map(stride).collect() }
    };
    let axes: Vec<_> = views[0].shape().enumerate().map(axis).collect();
    walk(f, &axes, &views.iter().map(|view| view.base).collect::<Addresses>(), state, body)
}

/// `state = step(state, element)` over an array of integers.
pub(crate) fn fold_integers(
    f: &mut Emitter,
    array: &View,
    state: Value,
    step: impl Fn(&mut Emitter, Value, Value) -> Value,
) -> Result<Value> {
    let last = each_element(f, &[array], &[state], &mut |f, at| {
        let element = read(f, integer_type(array.ty().kind().into()), at.addresses[0]);
        Ok(smallvec::smallvec![step(f, at.state[0], element)])
    })?;
    Ok(last[0])
}
