//! Loops for the usual layouts, which a kernel tries before it sorts axes or weighs overlaps. They
//! have constant strides and little to test, which is what counts for short arrays and short lines.

use super::code::{Code, Words};
use super::machine::{Label, Relation::*, Shape, Word};
use super::nest::{Nest, breaks};
use super::walk::Axis;
use super::{overlap, rows::FEW_ROWS, rows::has_rows};
use crate::kernel::ir::{Element, Kernel, Operand, Stride};
use crate::kernel::schedule::{Effort, MANY_NODES, SHORT_LINE, Schedule, Vectors};

/// Below this length, elements that are apart are quicker one by one.
const FEW: i64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shortcut {
    /// All axes make one line of adjacent elements.
    OneLine,
    /// Short lines of adjacent elements run along this axis, which is one of the first two.
    ShortLines(usize),
    /// Lines of a few elements, at any strides.
    Few,
    /// A reduction of a few rows of adjacent elements.
    FewRows,
}

/// Those that are worth their code, the likeliest first.
pub fn shortcuts(kernel: &Kernel, vectors: Vectors) -> Vec<Shortcut> {
    use Shortcut::*;
    let is_assignment = kernel.outer == 0 && kernel.stages[0].reductions.is_empty();
    let all: &[_] = match (kernel.inner, kernel.outer) {
        _ if !vectors.is_wide() || kernel.graph.nodes().len() > MANY_NODES => &[],
        (1, 0) if is_assignment && kernel.may_overlap => &[OneLine, Few],
        (2, 0) if is_assignment => &[OneLine, ShortLines(0), ShortLines(1), Few],
        (3.., 0) if is_assignment && kernel.may_overlap => &[OneLine],
        (1, 1) if has_rows(kernel) && !kernel.is_backward => &[ShortLines(0), FewRows],
        (1, _) if has_rows(kernel) && !kernel.is_backward => &[ShortLines(0)],
        _ => &[],
    };
    let is_open = |axis: usize| kernel.operands.iter().any(|it| it.strides[axis] == Stride::Any);
    // An operand that is known to be adjacent along the other axis is not so along this one.
    let may_be_adjacent = |axis: usize| {
        let is_apart =
            |it: &Operand| it.strides[axis] == Stride::Any && it.strides[1 - axis] == Stride::Unit;
        !kernel.operands.iter().any(|it| it.element != Element::Position && is_apart(it))
    };
    let is_possible = |shortcut: &Shortcut| match *shortcut {
        OneLine => kernel.operands.iter().all(|operand| whole_stride(operand).is_some()),
        ShortLines(axis) => may_be_adjacent(axis),
        Few => is_open(0),
        FewRows => may_be_adjacent(1),
    };
    all.iter().copied().filter(is_possible).collect()
}

/// An operand's stride if all axes make one line.
fn whole_stride(operand: &Operand) -> Option<i64> {
    match operand.strides[..] {
        _ if operand.element == Element::Position => None,
        [only] if only != Stride::Any => only.constant(operand.element),
        ref all if all.iter().all(|it| matches!(it, Stride::Unit | Stride::Any)) => {
            Some(operand.element.size())
        }
        _ => None,
    }
}

impl Shortcut {
    /// Goes to `otherwise` unless it serves. Gives the nest as it then is, and its schedule.
    pub fn enter(
        self,
        code: &mut Code,
        kernel: &Kernel,
        schedule: &Schedule,
        nest: &Nest,
        otherwise: Label,
    ) -> (Nest, Schedule) {
        let mut nest = nest.clone();
        let schedule = match self {
            Self::OneLine => {
                nest.inner = vec![one_line(code, kernel, &nest, otherwise)];
                schedule.clone()
            }
            Self::ShortLines(axis) => {
                nest.inner.swap(0, axis);
                require_adjacent(code, kernel, &mut nest.inner[0], axis, otherwise);
                code.jump_if(GreaterOrEqual.of(nest.inner[0].extent, SHORT_LINE), otherwise, &[]);
                schedule.for_short_lines()
            }
            Self::FewRows => {
                require_adjacent(code, kernel, &mut nest.outer[0], 1, otherwise);
                code.jump_if(GreaterOrEqual.of(nest.inner[0].extent, FEW_ROWS + 1), otherwise, &[]);
                schedule.clone()
            }
            Self::Few => {
                code.jump_if(GreaterOrEqual.of(nest.inner[0].extent, FEW), otherwise, &[]);
                Schedule::new(kernel, code.vectors, Effort::Least)
            }
        };
        if nest.inner.len() > 1 {
            code.jump_if(Less.of(nest.inner[0].extent, 1), otherwise, &[]);
        }
        if let Some(written) = kernel.written().filter(|_| kernel.may_overlap) {
            overlap::leave_if_hazardous(code, kernel, &nest, written, otherwise);
        }
        (nest, schedule)
    }
}

/// Makes constants of the strides along the kernel's axis `number`.
fn require_adjacent(
    code: &mut Code,
    kernel: &Kernel,
    axis: &mut Axis,
    number: usize,
    otherwise: Label,
) {
    for (stride, operand) in axis.strides.iter_mut().zip(&kernel.operands) {
        if operand.strides[number] == Stride::Any && operand.element != Element::Position {
            code.jump_if(NotEqual.of(*stride, operand.element.size()), otherwise, &[]);
            *stride = operand.element.size().into();
        }
    }
}

/// In column-major or in row-major order.
fn one_line(code: &mut Code, kernel: &Kernel, nest: &Nest, otherwise: Label) -> Axis {
    let strides = Words::from_iter(kernel.operands.iter().filter_map(whole_stride).map(Word::from));
    let length = |code: &mut Code, axes: &mut dyn Iterator<Item = &Axis>, otherwise| {
        axes.fold(Word::from(1), |length, axis| {
            let tests = breaks(code, axis, &strides, length);
            code.jump_if_any(&tests, otherwise, &[]);
            code.product(length, axis.extent)
        })
    };
    if kernel.inner == 1 {
        return Axis { extent: length(code, &mut nest.inner.iter(), otherwise), strides };
    }
    let (turned, (found, joined)) = (code.new_label(), code.label(&[Shape::WORD]));
    let take = |code: &mut Code, axes: &mut dyn Iterator<Item = &Axis>, otherwise| {
        let length = length(code, axes, otherwise);
        let length = code.value_of(length);
        code.jump(found, &[length]);
    };
    take(code, &mut nest.inner.iter(), turned);
    code.aside(turned, |code| take(code, &mut nest.inner.iter().rev(), otherwise));
    code.resume_at(found);
    Axis { extent: joined[0].into(), strides }
}
