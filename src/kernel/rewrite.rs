//! Kernels that are made from others. The operands of the original keep their numbers.

use smallvec::smallvec;

use super::convention::RESULT_CELLS;
use super::ir::{
    Element, Graph, Kernel, Lane, Operand, Outcome, Parts, Stage, Store, Stride, Term,
};

fn add_operand(kernel: &mut Kernel, element: Element, stride: impl Fn(usize) -> Stride) -> usize {
    let strides = (0..kernel.inner + kernel.outer).map(stride).collect();
    kernel.operands.push(Operand { element, strides });
    kernel.operands.len() - 1
}

/// A kernel that writes to a temporary in place of an operand, and one that copies from there.
///
/// The temporary is a new operand, and another takes the mask if there is one. They are contiguous
/// over the outer axes if there are any, which are then the copy's inner ones.
pub fn through_temporary(kernel: &Kernel, written: usize) -> [Kernel; 2] {
    let mut fill = Kernel { may_overlap: false, ..kernel.clone() };
    let first = if kernel.outer > 0 { kernel.inner } else { 0 };
    let stride = |axis: usize| match axis.cmp(&first) {
        std::cmp::Ordering::Less => Stride::Zero,
        std::cmp::Ordering::Equal => Stride::Unit,
        std::cmp::Ordering::Greater => Stride::Any,
    };
    let element = kernel.operands[written].element;
    let temporary = add_operand(&mut fill, element, stride);
    let mut graph = Graph::default();
    let mut load = |lane, operand, part| graph.node(lane, Term::Load { operand, part });
    let parts = (0..element.parts()).map(|part| load(element.lane(), temporary, part)).collect();
    let mut copy = Store { operand: written, parts, mask: None };

    fill.destination = fill.destination.map(|_| temporary);
    if let Some(store) = fill.stages[0].stores.first_mut() {
        store.operand = temporary;
        if let Some(mask) = store.mask.take() {
            let operand = add_operand(&mut fill, Element::Single(Lane::I8), stride);
            let parts = smallvec![fill.graph.convert(mask, Lane::I8)];
            fill.stages[0].stores.push(Store { operand, parts, mask: None });
            let kept = load(Lane::I8, operand, 0);
            copy.mask = Some(graph.convert(kept, Lane::I8.mask()));
        }
    }
    let mut operands = fill.operands.clone();
    operands.iter_mut().for_each(|operand| drop(operand.strides.drain(..first)));
    let stages = vec![Stage { stores: vec![copy], ..Stage::default() }];
    let inner = kernel.inner + kernel.outer - first;
    [fill, Kernel { graph, operands, inner, stages, ..Kernel::default() }]
}

/// The same kernel, with the first stage's totals read from a row of scratch memory each. One more
/// row follows for each of `spare`.
pub fn with_totals_in_rows(kernel: &Kernel, spare: &[Lane]) -> Kernel {
    let mut rows = kernel.clone();
    let stride = |axis| if axis == kernel.inner { Stride::Unit } else { Stride::Zero };
    for total in kernel.stages[0].reductions.iter().flat_map(|reduction| &reduction.totals) {
        let operand = add_operand(&mut rows, Element::Scratch(kernel.graph[*total].lane), stride);
        rows.graph.redefine(*total, Term::Load { operand, part: 0 });
    }
    for lane in spare {
        add_operand(&mut rows, Element::Scratch(*lane), stride);
    }
    rows
}

/// A kernel for a chunk of one axis, if the axis can be cut. For a reduction to a scalar it gives
/// its first stage's totals, and a second kernel takes a list of each. That one gives the outcome,
/// and then whether it is trusted.
pub fn in_chunks(kernel: &Kernel) -> Option<(Kernel, Option<Kernel>)> {
    let first = &kernel.stages[0];
    let strides = |store: &Store| &kernel.operands[store.operand].strides[kernel.inner..];
    if kernel.scatters() || first.stores.iter().any(|store| strides(store).contains(&Stride::Zero))
    {
        return None;
    }
    if kernel.outer > 0 || first.reductions.is_empty() {
        return Some((kernel.clone(), None));
    }
    let totals = Parts::from_iter(first.reductions.iter().flat_map(|it| it.totals.clone()));
    let can_join = first.is_free() && first.search().is_none() && first.stores.is_empty();
    let mut outcome = first.outcome.clone().filter(|_| can_join && totals.len() <= RESULT_CELLS)?;

    let mut join =
        Kernel { operands: Vec::new(), inner: 1, stages: vec![first.clone()], ..kernel.clone() };
    for place in 0..first.reductions.len() {
        let terms = Parts::from_iter(first.reductions[place].totals.iter().map(|total| {
            let lane = kernel.graph[*total].lane;
            let operand = add_operand(&mut join, Element::Single(lane), |_| Stride::Any);
            join.graph.node(lane, Term::Load { operand, part: 0 })
        }));
        let reduction = &mut join.stages[0].reductions[place];
        (reduction.terms, reduction.mask) = (terms, None);
    }
    outcome.values.push(match outcome.trusted.take() {
        Some(trusted) => join.graph.convert(trusted, Lane::I8),
        None => join.graph.constant(Lane::I8, 1),
    });
    join.stages[0].outcome = Some(outcome);
    let stage = Stage { outcome: Some(Outcome { values: totals, trusted: None }), ..first.clone() };
    Some((Kernel { stages: vec![stage], ..kernel.clone() }, Some(join)))
}
