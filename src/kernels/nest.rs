//! A loop nest as data: the operands, the axes that they share, and what to compute from them.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use smallvec::SmallVec;

use super::evaluate::{evaluate_scalar, loaded};
use super::expression::{Expression, Term};
use super::lanes::bytes;
use crate::clif::index::{and, compare, materialize, multiply, select, subtract};
use crate::clif::walk::{Addresses, Axis, Strides};
use crate::clif::{Address, Emitter, Flag, Index, memory::advance};
use crate::descriptor::View;
use crate::error::Result;
use crate::types::ElementType;

/// Conformable arrays, and an expression of their elements. A destination is the last operand.
#[derive(Clone, Debug)]
pub(super) struct Nest {
    pub types: SmallVec<[ElementType; 3]>,
    pub addresses: Addresses,
    /// The innermost first. There is at least one.
    pub axes: Vec<Axis>,
    /// How many leading axes every operand is known to be contiguous over.
    contiguous: usize,
    pub value: Expression,
    pub mask: Option<Expression>,
}

impl Nest {
    /// Adds an operand with these strides, and gives its element.
    pub fn push(&mut self, view: &View, strides: impl Iterator<Item = Index>) -> Expression {
        self.types.push(view.ty());
        self.addresses.push(view.base);
        self.axes.iter_mut().zip(strides).for_each(|(axis, stride)| axis.strides.push(stride));
        Expression::operand(view.ty(), self.types.len() - 1)
    }

    pub fn push_conformable(&mut self, view: &View) -> Expression {
        self.contiguous = self.contiguous.min(view.contiguous_dimensions());
        self.push(view, view.dimensions.iter().map(|dimension| dimension.stride))
    }

    /// The last operand's element.
    pub fn destination(&self) -> Expression {
        let last = self.types.len() - 1;
        Expression::operand(self.types[last], last)
    }

    /// The same operands over one axis, from other addresses.
    pub fn line(&self, axis: &Axis, addresses: &[Address]) -> Self {
        Self { addresses: addresses.into(), axes: vec![axis.clone()], ..self.clone() }
    }

    pub fn without_destination(&self) -> Self {
        self.with_operands(0..self.types.len() - 1)
    }

    /// Enough to assign a scalar.
    pub fn only_destination(&self) -> Self {
        self.with_operands(self.types.len() - 1..self.types.len())
    }

    fn with_operands(&self, places: std::ops::Range<usize>) -> Self {
        let mut nest = self.clone();
        nest.types = self.types[places.clone()].into();
        nest.addresses = self.addresses[places.clone()].into();
        nest.axes.iter_mut().for_each(|axis| axis.strides = axis.strides[places.clone()].into());
        nest
    }

    /// `value` where the mask is true, else `otherwise`.
    pub fn masked(&self, value: Expression, otherwise: &Expression) -> Expression {
        match &self.mask {
            Some(mask) => value.merge(otherwise, mask),
            None => value,
        }
    }

    /// Replaces the value by a condition on it, which takes in the mask.
    pub fn test(&mut self, condition: Expression) {
        self.value = match self.mask.take() {
            Some(mask) => condition & mask,
            None => condition,
        };
    }

    /// The strides that the innermost axis has when vectors can run along it, forwards for a
    /// `direction` of 1 and backwards for -1.
    pub fn adjacent_strides(&self, direction: i64) -> Strides {
        let adjacent = |(ty, stride): (&ElementType, &Index)| match stride {
            Index::Constant(0) => *stride,
            _ => (direction * bytes(*ty)).into(),
        };
        self.types.iter().zip(&self.axes[0].strides).map(adjacent).collect()
    }
}

/// The nest over a shape for expressions that are sound, and whose arrays have that shape.
pub(super) fn bind(
    f: &mut Emitter,
    shape: &View,
    value: &Expression,
    mask: Option<&Expression>,
) -> Result<Nest> {
    let axes: Vec<_> =
        shape.shape().map(|extent| Axis { extent, strides: Strides::new() }).collect();
    let (types, addresses) = Default::default();
    let contiguous = axes.len();
    let mut nest = Nest { types, addresses, axes, contiguous, value: value.clone(), mask: None };
    let mut bound: Vec<View> = Vec::new();
    let mut bind = |leaf: &Expression| {
        let Term::View(view) = leaf.term() else { return Ok(None) };
        if view.rank() == 0 {
            return loaded(f, view).map(Some);
        }
        let place = bound.iter().position(|known| known == &**view).unwrap_or_else(|| {
            nest.push_conformable(view);
            bound.push(View::clone(view));
            bound.len() - 1
        });
        Ok(Some(Term::Operand(place)))
    };
    let (value, mask) = (value.replace(&mut bind)?, mask.map(|mask| mask.replace(&mut bind)));
    Ok(Nest { value, mask: mask.transpose()?, ..nest })
}

/// Turns a scalar mask into the innermost extent, so that it needs no kernel of its own.
pub(super) fn absorb_scalar_mask(f: &mut Emitter, nest: &mut Nest) {
    if let Some(mask) = nest.mask.take_if(|mask| !mask.varies()) {
        let chosen = Flag::Value(evaluate_scalar(f, &mask)[0]);
        nest.axes[0].extent = select(f, chosen, nest.axes[0].extent, 0);
    }
}

/// Merges the axes that are known to be contiguous, and drops those known to have one element.
pub(super) fn simplify(f: &mut Emitter, nest: &mut Nest) {
    for _ in 1..std::mem::take(&mut nest.contiguous) {
        let next = nest.axes.remove(1);
        nest.axes[0].extent = multiply(f, nest.axes[0].extent, next.extent);
    }
    if nest.axes.iter().any(|axis| axis.extent != 1.into()) {
        nest.axes.retain(|axis| axis.extent != 1.into());
    }
}

/// Merges into the first axis those that turn out at run time to continue it, which then have
/// an extent of 1. The order of the elements stays.
pub(super) fn collapse(f: &mut Emitter, axes: &mut [Axis]) {
    let Some((first, rest)) = axes.split_first_mut() else { return };
    if first.extent.constant().is_some() {
        return;
    }
    let mut continues = Flag::Known(true);
    for axis in rest {
        let spans: Strides =
            first.strides.iter().map(|stride| multiply(f, *stride, first.extent)).collect();
        let in_step = all_equal(f, &axis.strides, &spans);
        continues = and(f, continues, in_step);
        let factor = select(f, continues, axis.extent, 1);
        first.extent = multiply(f, first.extent, factor);
        axis.extent = select(f, continues, 1, axis.extent);
    }
}

/// Axes for a nest whose order is free: a row-major array is walked in its memory's order too.
pub(super) fn in_memory_order(f: &mut Emitter, nest: &Nest) -> Vec<Axis> {
    let mut axes = nest.axes.clone();
    if let [first, .., last] = &nest.axes[..]
        && first.extent.constant().is_none()
        && first.strides[0].constant().is_none()
    {
        let row_major = compare(f, IntCC::Equal, last.strides[0], bytes(nest.types[0]));
        for (axis, opposite) in axes.iter_mut().zip(nest.axes.iter().rev()) {
            *axis = select_axis(f, row_major, opposite, axis);
        }
    }
    collapse(f, &mut axes);
    axes
}

pub(super) fn select_axis(f: &mut Emitter, flag: Flag, yes: &Axis, no: &Axis) -> Axis {
    let strides = yes.strides.iter().zip(&no.strides);
    let strides = strides.map(|(yes, no)| select(f, flag, *yes, *no)).collect();
    Axis { extent: select(f, flag, yes.extent, no.extent), strides }
}

/// Turns an axis round, so that the walk starts at its other end.
pub(super) fn reverse(f: &mut Emitter, axis: &mut Axis, addresses: &mut [Address]) {
    let last = subtract(f, axis.extent, 1);
    for (stride, address) in axis.strides.iter_mut().zip(addresses) {
        let span = multiply(f, *stride, last);
        (*address, *stride) = (advance(f, *address, span), subtract(f, 0, *stride));
    }
}

/// Whether an axis has these strides. Straight code is not worth a second version.
pub(super) fn has_strides(f: &mut Emitter, axis: &Axis, strides: &[Index]) -> Flag {
    match axis.extent {
        Index::Constant(_) => Flag::Known(axis.strides[..] == *strides),
        Index::Value(_) => all_equal(f, &axis.strides, strides),
    }
}

/// With one comparison, however many pairs there are.
pub(super) fn all_equal(f: &mut Emitter, a: &[Index], b: &[Index]) -> Flag {
    let open: SmallVec<[_; 3]> = a.iter().zip(b).filter(|(a, b)| a != b).collect();
    if open.iter().any(|(a, b)| a.constant().is_some() && b.constant().is_some()) {
        return Flag::Known(false);
    }
    if let [(a, b)] = open[..] {
        return compare(f, IntCC::Equal, *a, *b);
    }
    let differences: SmallVec<[_; 3]> = (open.into_iter())
        .map(|(a, b)| {
            let (a, b) = (materialize(f, *a), materialize(f, *b));
            f.ins().bxor(a, b)
        })
        .collect();
    let any = differences.into_iter().reduce(|a, b| f.ins().bor(a, b));
    any.map_or(Flag::Known(true), |any| compare(f, IntCC::Equal, any, 0))
}
