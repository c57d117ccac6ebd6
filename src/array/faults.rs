//! Integer division by zero, and subscripts out of bounds. A search for them runs before the loop
//! itself, so the report comes before anything is stored, and that loop has no way out.

use cranelift_codegen::ir::{Value, condcodes::IntCC};

use super::elemental::Elemental;
use super::expression::{Expression, Term};
use super::fused::Fused;
use super::lanes::is_floating;
use super::lower::{Lowering, locate};
use super::{movement::Move, stages::first};
use crate::call::failure::report;
use crate::clif::index::{add, and, compare, constant_behind, subtract};
use crate::clif::{Emitter, Flag};
use crate::error::{Result, ensure};
use crate::kernel::ir::{self, Graph, Lane, NodeId, Operation, Order, Outcome, Stage};
use crate::kernel::launch::Job;

const MESSAGE: &str = "integer division by zero";

fn divisor(node: &Expression) -> Option<&Expression> {
    let divides = matches!(node.term(), Term::Apply(Elemental::Basic(Operation::Divide)));
    node.operands().get(1).filter(|_| divides && !is_floating(node.ty()))
}

/// Whether an integer is zero, if that is known now.
fn is_zero(f: &Emitter, mut number: &Expression) -> Option<bool> {
    loop {
        let widens =
            |from: &Expression| !is_floating(from.ty()) && from.ty().kind() <= number.ty().kind();
        number = match (number.term(), number.operands()) {
            (Term::Constant(bits), _) => return Some(*bits == 0),
            (Term::Scalar(scalar), _) => {
                return constant_behind(f, scalar.value()).map(|it| it == 0);
            }
            (Term::Apply(Elemental::Basic(Operation::Max)), [floor, _]) => {
                return floor.constant().filter(|it| *it > 0).map(|_| false);
            }
            (Term::Apply(Elemental::Convert | Elemental::Basic(Operation::Negate)), [from])
                if widens(from) =>
            {
                from
            }
            _ => return None,
        };
    }
}

/// Refuses a divisor that is the constant zero. Emits nothing.
pub(super) fn require_divisors(f: &Emitter, nodes: &[&Expression]) -> Result<()> {
    let mut divisors = nodes.iter().filter_map(|node| divisor(node));
    ensure!(divisors.all(|it| is_zero(f, it) != Some(true)), ArgumentValue, "{MESSAGE}");
    Ok(())
}

fn is_doubted(f: &Emitter, node: &Expression) -> bool {
    f.codegen.checks && matches!(node.term(), Term::Move(Move::Subscript { .. }))
        || divisor(node).is_some_and(|it| is_zero(f, it).is_none())
}

pub(super) fn may_fail(f: &Emitter, fused: &Fused) -> bool {
    fused.instances.iter().any(|instance| is_doubted(f, instance.node))
}

/// Reports a fault at any element that is used.
pub(super) fn check_faults(f: &mut Emitter, lowering: &Lowering) -> Result<()> {
    let Lowering { settled, fused, parts, .. } = lowering;
    if !may_fail(f, fused) {
        return Ok(());
    }
    let mut job = lowering.job.clone();
    let (mut by_zero, mut outside) = (None, None::<(NodeId, [NodeId; 3])>);
    for (instance, within) in fused.instances.iter().zip(uses(&mut job.graph, fused, parts)) {
        let (Some(within), true) = (within, is_doubted(f, instance.node)) else { continue };
        let [first, second] = [0, 1].map(|place| parts[instance.operands[place]][0]);
        let either = |graph: &mut Graph, others: Option<NodeId>, here| {
            others.map_or(here, |it| graph.binary(Operation::Or, it, here))
        };
        let Some(bounds) = settled.bounds(&mut job, instance.node) else {
            let zero = job.graph.constant(job.graph[second].lane, 0);
            let is_zero = job.graph.binary(Operation::Equal, second, zero);
            let here = job.graph.within(within, is_zero);
            by_zero = Some(either(&mut job.graph, by_zero, here));
            continue;
        };
        let ([_, is_inside], graph) = (locate(&mut job, first, bounds), &mut job.graph);
        let is_outside = graph.unary(Operation::Not, is_inside);
        let (here, mut told) = (graph.within(within, is_outside), [first, bounds[0], bounds[1]]);
        // An earlier subscript may be what made this one wrong.
        if let Some((earlier, others)) = outside {
            told = [0, 1, 2].map(|place| graph.select(earlier, others[place], told[place]));
        }
        outside = Some((either(graph, outside.map(|it| it.0), here), told));
    }
    if let Some((fails, told)) = outside {
        let (fails, found) = search(f, job.clone(), fails, &told)?;
        let end = add(f, found[2], found[3]);
        let values = [found[1].into(), found[2].into(), subtract(f, end, 1)];
        report(f, fails, "the subscript {} is outside the bounds {}:{}", &values)?;
    }
    let Some(fails) = by_zero else { return Ok(()) };
    let varies = varies(&job, [fails]);
    match search(f, job, fails, &[])? {
        (fails, found) if varies => {
            report(f, fails, &format!("{MESSAGE} in element {{}}"), &[found[0].into()])
        }
        (fails, _) => report(f, fails, MESSAGE, &[]),
    }
}

/// Where each instance that may fail is used: under a mask, or everywhere.
fn uses(graph: &mut Graph, fused: &Fused, parts: &[ir::Parts]) -> Vec<Option<Option<NodeId>>> {
    let mut used = vec![None; parts.len()];
    fused
        .values
        .iter()
        .for_each(|value| used[*value] = Some(fused.mask.map(|mask| parts[mask][0])));
    fused.mask.inspect(|mask| used[*mask] = Some(None));
    for (number, instance) in fused.instances.iter().enumerate().rev() {
        let Some(within) = used[number] else { continue };
        let operands = instance.operands.iter().enumerate();
        for (place, operand) in
            operands.filter(|(_, it)| fused.instances[**it].node.traits().is_delicate)
        {
            let here = match (instance.node.term(), place) {
                (Term::Apply(Elemental::Merge), 1 | 2) => {
                    let mask = parts[instance.operands[0]][0];
                    let chosen = if place == 1 { mask } else { graph.unary(Operation::Not, mask) };
                    Some(graph.within(within, chosen))
                }
                _ => within,
            };
            let either = |known: Option<NodeId>| {
                known.zip(here).map(|(a, b)| graph.binary(Operation::Or, a, b))
            };
            used[*operand] = Some(used[*operand].map_or(here, either));
        }
    }
    used
}

fn varies(job: &Job, nodes: impl IntoIterator<Item = NodeId>) -> bool {
    job.graph
        .needed(nodes)
        .iter()
        .any(|node| matches!(job.graph[*node].term, ir::Term::Load { .. }))
}

/// Whether any element fails; and for the first that does, its position and then what is `told`.
fn search(
    f: &mut Emitter,
    mut job: Job,
    fails: NodeId,
    told: &[NodeId],
) -> Result<(Flag, Vec<Value>)> {
    if varies(&job, told.iter().copied().chain([fails])) {
        let terms = [&[job.position(f)], told].concat();
        let stage = first(&mut job.graph, &terms, Some(fails), Order::Sequential).giving_totals();
        let found = job.run(f, "Search", vec![stage], None)?;
        return Ok((compare(f, IntCC::NotEqual, found[0], 0), found));
    }
    let extents = job.without_axes();
    let values =
        [job.graph.convert(fails, Lane::I8)].into_iter().chain(told.iter().copied()).collect();
    let stage = Stage { outcome: Some(Outcome { values, trusted: None }), ..Stage::default() };
    let found = job.run(f, "Scalar", vec![stage], None)?;
    let fails = extents.into_iter().fold(Flag::Value(found[0]), |fails, extent| {
        let has_elements = compare(f, IntCC::SignedGreaterThan, extent, 0);
        and(f, fails, has_elements)
    });
    Ok((fails, found))
}
