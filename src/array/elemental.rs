//! The operations on elements: the types that each takes, and the nodes that compute it.

use smallvec::smallvec;

use crate::kernel::ir::{Class, Element, Graph, Lane, Operation, Parts};
use crate::types::{Category, ElementType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Elemental {
    /// What a kernel has a node for, if the operands are not complex.
    Basic(Operation),
    Conjugate,
    /// Takes the value for true, that for false, and the mask.
    Merge,
    Convert,
}

impl Elemental {
    pub fn takes(self, category: Category) -> bool {
        use {Category::*, Operation::*};
        let categories: &[_] = match self {
            Self::Basic(Add | Subtract | Multiply | Negate) | Self::Conjugate => {
                &[Integer, Unsigned, Real, Complex]
            }
            Self::Basic(Divide | Abs) => &[Integer, Real],
            Self::Basic(Sqrt) => &[Real],
            Self::Basic(Max | Min | Less | LessOrEqual) => &[Integer, Unsigned, Real],
            Self::Basic(And | Or | Xor | Not) => &[Integer, Unsigned, Logical],
            _ => return true,
        };
        categories.contains(&category)
    }

    pub fn name(self) -> String {
        match self {
            Self::Basic(operation) => format!("{operation:?}"),
            other => format!("{other:?}"),
        }
    }

    /// The operands have been converted to one type, and `ty` is the result's.
    pub fn lower(self, graph: &mut Graph, ty: ElementType, operands: &[&Parts]) -> Parts {
        use Operation::*;
        let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
        let pairs = a.iter().copied().zip(b.iter().copied());
        match self {
            Self::Convert if is_logical(ty) => a.clone(),
            Self::Convert => {
                let (lane, zero) = (lane_of(ty), graph.constant(lane_of(ty), 0));
                let parts = a.iter().map(|part| graph.convert(*part, lane)).chain([zero]);
                parts.take(element_of(ty).parts()).collect()
            }
            Self::Merge => pairs.map(|(yes, no)| graph.select(operands[2][0], yes, no)).collect(),
            Self::Conjugate => smallvec![a[0], graph.unary(Negate, a[1])],
            Self::Basic(Multiply) if a.len() == 2 => {
                let [ac, bd, ad, bc] = [(0, 0), (1, 1), (0, 1), (1, 0)]
                    .map(|(x, y)| graph.binary(Multiply, a[x], b[y]));
                smallvec![graph.binary(Subtract, ac, bd), graph.binary(Add, ad, bc)]
            }
            Self::Basic(Equal) if a.len() == 2 => {
                let [real, imaginary] = [0, 1].map(|part| graph.binary(Equal, a[part], b[part]));
                smallvec![graph.binary(And, real, imaginary)]
            }
            Self::Basic(operation) if operands.len() == 1 => {
                a.iter().map(|part| graph.unary(operation, *part)).collect()
            }
            Self::Basic(operation) => pairs.map(|(a, b)| graph.binary(operation, a, b)).collect(),
        }
    }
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
