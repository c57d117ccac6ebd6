//! A kernel's stages at one outer position, with vectors along the first inner axis.

use super::code::Code;
use super::indirect::scatter;
use super::line::{Round, Task};
use super::machine::{Label, Relation::*, Shape, Test, Value, Values, Word};
use super::nest::{Nest, leader, merge};
use super::site::{Scope, Site};
use super::sweep::sweep;
use super::tally::Tally;
use super::walk::{Axis, in_pieces, walk};
use crate::kernel::ir::{Element, Reduction, Stage, Term};
use crate::kernel::schedule::{Schedule, Sweep};

/// Runs the stages, and gives the outcome.
pub fn outcome(code: &mut Code, scope: &Scope, schedule: &Schedule, nest: &Nest) -> Values {
    let kernel = scope.kernel;
    let last = kernel.stages.last().and_then(|stage| stage.outcome.as_ref());
    let shapes =
        last.iter().flat_map(|it| &it.values).map(|it| Shape::new(kernel.graph[*it].lane, 1));
    let (done, values) = code.label(&Vec::from_iter(shapes));
    attempt(code, scope.clone(), schedule, nest, 0, done);
    code.resume_at(done);
    values
}

/// Goes to `done` with the first outcome that is trusted.
fn attempt(
    code: &mut Code,
    mut scope: Scope,
    schedule: &Schedule,
    nest: &Nest,
    first: usize,
    done: Label,
) {
    let kernel = scope.kernel;
    for (number, stage) in kernel.stages.iter().enumerate().skip(first) {
        // In rows, the first stage is over, and has left its totals in memory.
        let is_over = stage
            .reductions
            .iter()
            .flat_map(|it| &it.totals)
            .any(|total| matches!(kernel.graph[*total].term, Term::Load { .. }));
        if !is_over {
            let totals = run(code, &scope, stage, schedule, &schedule.sweeps[number], nest.clone());
            let nodes = stage.reductions.iter().flat_map(|reduction| &reduction.totals);
            scope.totals.extend(nodes.copied().zip(totals));
        }
        let Some(outcome) = &stage.outcome else { continue };
        let (mut site, again) = (Site::one(&scope, &nest.addresses), code.new_label());
        if let Some(trusted) = outcome.trusted {
            let trusted = site.evaluate(code, trusted);
            code.jump_if(Test::NoLane(trusted), again, &[]);
        }
        let values = site.evaluate_all(code, &outcome.values);
        code.jump(done, &values);
        if outcome.trusted.is_some() {
            code.aside(again, |code| {
                attempt(code, scope.clone(), schedule, nest, number + 1, done)
            });
        }
        return;
    }
    code.jump(done, &[]);
}

/// Gives the stage's totals.
fn run(
    code: &mut Code,
    scope: &Scope,
    stage: &Stage,
    schedule: &Schedule,
    plan: &Sweep,
    mut nest: Nest,
) -> Values {
    let kernel = scope.kernel;
    if kernel.is_backward {
        nest.inner.iter_mut().for_each(|axis| axis.turn(code, &mut nest.addresses));
    }
    nest.inner.iter_mut().for_each(|axis| *axis = axis.only(&plan.uses));
    // Assignments are arranged before their overlaps are judged.
    if schedule.arranges_axes && !plan.versions.is_empty() && !stage.reductions.is_empty() {
        match stage.is_free() {
            true => {
                nest.arrange(code, kernel, |it| &mut it.inner, leader(kernel, |it| plan.uses[it]))
            }
            false => merge(code, &mut nest.inner),
        }
    }
    if nest.inner.is_empty() {
        nest.inner.push(Axis {
            extent: 1.into(),
            strides: vec![Word::ZERO; nest.addresses.len()].into(),
        });
    }
    if let Some(search) = stage.search() {
        return find(code, scope, search, plan, &nest);
    }

    let tally = Tally { kernel, reductions: &stage.reductions };
    let body = |code: &mut Code, round: &mut Round| {
        if plan.interleaves {
            stage.roots().for_each(|root| _ = Site::evaluate_at_each(round.sites, code, root));
        }
        for (site, state) in round.sites.iter_mut().zip(&mut *round.states) {
            *state = tally.take(code, site, state);
            let totals = stage.reductions.iter().flat_map(|reduction| &reduction.totals);
            totals.zip(&*state).for_each(|(total, value)| site.define(*total, *value));
            let scatters = Vec::from_iter(stage.scatters.iter().map(|it| {
                let mask = it.mask.map(|mask| site.evaluate(code, mask));
                let mask = site.within_tail(code, mask);
                (site.evaluate(code, it.address), site.evaluate_all(code, &it.parts), mask)
            }));
            let values = Vec::from_iter(stage.stores.iter().map(|store| {
                (
                    site.evaluate_all(code, &store.parts),
                    store.mask.map(|it| site.evaluate(code, it)),
                )
            }));
            for (store, (parts, mask)) in stage.stores.iter().zip(values) {
                site.store_element(code, store.operand, &parts, mask);
            }
            for (address, parts, mask) in scatters {
                scatter(code, address, &parts, mask);
            }
        }
    };
    let is_read_only = kernel.written().is_none() || stage.stores.is_empty() && kernel.outer > 0;
    let is_read_only = is_read_only && !kernel.scatters();
    let task =
        Task { scope, plan, tally, retreats: false, goes_across: false, is_read_only, body: &body };
    let (line, others) = (&nest.inner[0], &nest.inner[1..]);
    if let (Some(tile), [second, others @ ..]) = (nest.tile, others) {
        return walk(code, others, &nest.addresses, &[], &mut |code, at| {
            in_pieces(code, line, &at.addresses, tile, &mut |code, piece, at| {
                walk(code, std::slice::from_ref(second), &at.addresses, &[], &mut |code, at| {
                    sweep(code, &task, &piece, &at.addresses, &[])
                });
            });
            Values::new()
        });
    }
    let identity = tally.identity(code, 1);
    if plan.versions.is_empty() || others.is_empty() {
        return walk(code, others, &nest.addresses, &identity, &mut |code, at| {
            sweep(code, &task, line, &at.addresses, &at.state)
        });
    }
    let running = tally.running(code, identity.clone());
    walk(code, others, &nest.addresses, &running, &mut |code, at| {
        let part = sweep(code, &task, line, &at.addresses, &identity);
        tally.absorb(code, &at.state, &part)
    })
}

/// Vectors skip the elements at which the mask is false, and the scalar loop takes the first other.
fn find(code: &mut Code, scope: &Scope, search: &Reduction, plan: &Sweep, nest: &Nest) -> Values {
    let kernel = scope.kernel;
    let nothing = Tally { kernel, reductions: std::slice::from_ref(search) }.identity(code, 1);
    let (done, found) = code.label_like(&nothing);
    let body = |code: &mut Code, round: &mut Round| {
        let Some(mask) = search.mask else {
            let terms = round.sites[0].evaluate_all(code, &search.terms);
            return code.jump_if(Equal.of(0, 0), done, &terms);
        };
        if !round.is_last_resort() {
            return round.retreat_if(code, |code, site| site.evaluate(code, mask));
        }
        let (site, hit, miss) = (&mut round.sites[0], code.new_label(), code.new_label());
        let mask: Value = site.evaluate(code, mask);
        code.jump_if(Test::AnyLane(mask), hit, &[]);
        code.jump(miss, &[]);
        code.aside(hit, |code| {
            let terms = site.evaluate_all(code, &search.terms);
            code.jump(done, &terms);
        });
        code.resume_at(miss);
    };
    let tally = Tally { kernel, reductions: &[] };
    let is_read_only = kernel.operands.iter().all(|it| !matches!(it.element, Element::Scratch(_)));
    let task =
        Task { scope, plan, tally, retreats: true, goes_across: false, is_read_only, body: &body };
    walk(code, &nest.inner[1..], &nest.addresses, &[], &mut |code, at| {
        sweep(code, &task, &nest.inner[0], &at.addresses, &[])
    });
    code.arrive_at(done, &nothing);
    found
}
