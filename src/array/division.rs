//! Integer division by zero. A search for zero divisors runs before the loop that divides, so the
//! report comes before anything is stored, and the loop itself has no way out.

use std::collections::{HashMap, HashSet};

use cranelift_codegen::ir::condcodes::IntCC;

use super::elemental::{Elemental, is_floating};
use super::expression::{Expression, Term};
use super::lower::Lowered;
use super::stages::first;
use crate::call::failure::report;
use crate::clif::index::{and, compare, constant_behind};
use crate::clif::{Emitter, Flag};
use crate::error::{Result, ensure};
use crate::kernel::ir::{self, Lane, NodeId, Operation, Order, Outcome, Stage};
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

/// Reports a zero divisor at any element whose quotient is used.
pub(super) fn check_divisors(
    f: &mut Emitter,
    job: &Job,
    nodes: &[&Expression],
    lowered: &Lowered,
    value: &Expression,
    mask: Option<&Expression>,
) -> Result<()> {
    let doubted = |node| divisor(node).filter(|it| is_zero(f, it).is_none());
    let mut leads_to_one = HashSet::new();
    for node in nodes {
        if doubted(node).is_some()
            || node.operands().iter().any(|it| leads_to_one.contains(&it.identity()))
        {
            leads_to_one.insert(node.identity());
        }
    }
    if leads_to_one.is_empty() {
        return Ok(());
    }

    // Where each node is used: under a mask, or everywhere. Users come before their operands.
    let (mut job, node_of) = (job.clone(), |node: &Expression| lowered[&node.identity()][0]);
    let mut used = HashMap::from([(value.identity(), mask.map(node_of))]);
    used.extend(mask.map(|mask| (mask.identity(), None)));
    let (graph, mut fails) = (&mut job.graph, None);
    for node in nodes.iter().rev().filter(|node| leads_to_one.contains(&node.identity())) {
        let within = used[&node.identity()];
        for (place, operand) in node.operands().iter().enumerate() {
            let here = match (node.term(), node.operands()) {
                (Term::Apply(Elemental::Merge), [.., mask]) if place < 2 => {
                    let chosen = if place == 0 {
                        node_of(mask)
                    } else {
                        graph.unary(Operation::Not, node_of(mask))
                    };
                    Some(graph.within(within, chosen))
                }
                _ => within,
            };
            let either = |known: &mut Option<NodeId>| {
                *known = known.zip(here).map(|(a, b)| graph.binary(Operation::Or, a, b))
            };
            used.entry(operand.identity()).and_modify(either).or_insert(here);
        }
        if let Some(divisor) = doubted(node).map(node_of) {
            let zero = graph.constant(graph[divisor].lane, 0);
            let is_zero = graph.binary(Operation::Equal, divisor, zero);
            let here = graph.within(within, is_zero);
            fails = Some(fails.map_or(here, |others| graph.binary(Operation::Or, others, here)));
        }
    }
    fails.map_or(Ok(()), |fails| report_first(f, job, fails))
}

fn report_first(f: &mut Emitter, mut job: Job, fails: NodeId) -> Result<()> {
    let is_load = |node: &NodeId| matches!(job.graph[*node].term, ir::Term::Load { .. });
    if job.graph.needed([fails]).iter().any(is_load) {
        let position = job.position(f);
        let stage =
            first(&mut job.graph, &[position], Some(fails), Order::Sequential).giving_totals();
        let position = job.run(f, "Search", vec![stage], None)?[0];
        let found = compare(f, IntCC::NotEqual, position, 0);
        return report(f, found, &format!("{MESSAGE} in element {{}}"), &[position.into()]);
    }
    let extents = job.without_axes();
    let outcome =
        Outcome { values: [job.graph.convert(fails, Lane::I8)][..].into(), trusted: None };
    let stage = Stage { outcome: Some(outcome), ..Stage::default() };
    let fails = Flag::Value(job.run(f, "Scalar", vec![stage], None)?[0]);
    let fails = extents.into_iter().fold(fails, |fails, extent| {
        let has_elements = compare(f, IntCC::SignedGreaterThan, extent, 0);
        and(f, fails, has_elements)
    });
    report(f, fails, MESSAGE, &[])
}
