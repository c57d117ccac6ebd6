//! Fortran's types as a kernel's lanes.

use crate::error::{Result, ensure};
use crate::kernel::ir::{Class, Element, Graph, Lane, NodeId, Parts};
use crate::kernel::maths::{formula::Number, formula::with_formula};
use crate::types::{Category, ElementType};
use smallvec::smallvec;

pub(super) fn by_formula(
    graph: &mut Graph,
    operands: &[NodeId],
    formula: impl for<'f> FnOnce(&[Number<'f>]) -> Number<'f>,
) -> NodeId {
    with_formula(graph, false, |it| {
        formula(&Vec::from_iter(operands.iter().map(|node| it.number(*node)))).node
    })
}

pub(super) fn is_logical(ty: ElementType) -> bool {
    ty.category() == Category::Logical
}

pub(super) fn is_floating(ty: ElementType) -> bool {
    matches!(ty.category(), Category::Real | Category::Complex)
}

/// Of a value in memory, or of a complex number's parts.
pub(super) fn lane_of(ty: ElementType) -> Lane {
    let class = match ty.category() {
        Category::Real | Category::Complex => Class::Real,
        Category::Unsigned => Class::Unsigned,
        _ => Class::Signed,
    };
    Lane { class, bytes: ty.kind() }
}

pub(super) fn element_of(ty: ElementType) -> Element {
    if ty.category() == Category::Complex {
        Element::Pair(lane_of(ty))
    } else {
        Element::Single(lane_of(ty))
    }
}

/// What stands for a value that came from memory: for a logical one, a mask.
pub(super) fn from_stored(graph: &mut Graph, ty: ElementType, parts: Parts) -> Parts {
    if is_logical(ty) { smallvec![graph.convert(parts[0], lane_of(ty).mask())] } else { parts }
}

pub(super) fn as_stored(graph: &mut Graph, ty: ElementType, parts: &Parts) -> Parts {
    parts.iter().map(|part| graph.convert(*part, lane_of(ty))).collect()
}

pub(super) fn require_computable(ty: ElementType) -> Result<()> {
    use Category::*;
    let computable = match ty.category() {
        Integer | Unsigned | Logical => true,
        Real | Complex => matches!(ty.kind(), 4 | 8),
        _ => false,
    };
    ensure!(computable, UnsupportedType, "generated loops cannot compute with {ty}");
    Ok(())
}
