//! Reductions along an axis whose elements are far apart, as for `DIM=2`.
//!
//! Vectors run along the first outer axis instead, and each lane has a total of its own. A tile of
//! that axis keeps its totals on the stack, and takes a few rows at a time in registers.

use super::code::{Code, Words};
use super::line::{Round, Task};
use super::machine::{Relation::*, Values, Word};
use super::nest::Nest;
use super::site::{Scope, Site};
use super::stages::outcome;
use super::sweep::sweep;
use super::tally::Tally;
use super::walk::{Axis, Cursor, ahead, each, in_pieces, walk};
use crate::kernel::ir::{Kernel, Operation, Order};
use crate::kernel::rewrite::with_totals_in_rows;
use crate::kernel::schedule::{Effort, Rows, Schedule};

/// The bytes of a tile's widest row of totals. Shorter runs of memory would not be prefetched.
const TILE_BYTES: i64 = 8192;
/// How many rows are read side by side: all, if they are few, and otherwise as many as a prefetcher
/// can follow.
pub const FEW_ROWS: i64 = 32;
const ROWS: i64 = 8;

/// Whether a kernel has the form that [`by_rows`] takes.
pub fn has_rows(kernel: &Kernel) -> bool {
    let first = &kernel.stages[0];
    let is_plain =
        first.stores.is_empty() && first.outcome.is_some() && !first.reductions.is_empty();
    is_plain && kernel.inner == 1 && kernel.outer > 0 && kernel.destination.is_some()
}

pub fn by_rows(code: &mut Code, original: &Kernel, mut nest: Nest) {
    let reductions = &original.stages[0].reductions;
    let sums =
        Vec::from_iter(Tally { kernel: original, reductions }.sums(Order::Any).map(|it| it.1));
    let kernel = &with_totals_in_rows(original, &sums);
    let Some(plan) = Rows::new(kernel, code.vectors) else { return };
    let later = Schedule::new(kernel, code.vectors, Effort::Least);
    let (scope, tally) = (&Scope { kernel, totals: Vec::new() }, Tally { kernel, reductions });

    let scratch = original.operands.len()..kernel.operands.len();
    let sizes = Vec::from_iter(kernel.operands[scratch.clone()].iter().map(|it| it.element.size()));
    let tile = TILE_BYTES / sizes.iter().sum::<i64>().max(8) / 64 * 64;
    for size in &sizes {
        let row = code.stack(((tile + 64) * size) as u32);
        nest.add_operand(row.into(), std::iter::repeat(Word::ZERO));
    }
    let mut down = nest.inner[0].clone();
    let mut start = nest.addresses.clone();
    if kernel.is_backward {
        down.turn(code, &mut start);
    }
    let is_in_order = !kernel.stages[0].is_free() && kernel.stages[0].search().is_none();
    let height = code.pick(Less.of(down.extent, FEW_ROWS + 1), FEW_ROWS, ROWS);
    let height = if is_in_order { i64::MAX.into() } else { height };
    // From where a position's rows begin to where they are first read.
    let turned: Words =
        start.iter().zip(&nest.addresses).map(|(a, b)| code.difference(*a, *b)).collect();

    let accumulate = |code: &mut Code, row: &Axis, rows: Axis, at: &Cursor| {
        let body = |code: &mut Code, round: &mut Round| {
            let states = columns(code, tally, round.sites, &rows.only(&plan.accumulate.uses));
            let (later, after) = (code.new_label(), code.new_label());
            code.jump_if(NotEqual.of(at.left, down.extent), later, &[]);
            let keep = |code: &mut Code, site: &Site, running: Values| {
                scratch
                    .clone()
                    .zip(running)
                    .for_each(|(it, value)| site.store_element(code, it, &[value], None));
            };
            for (site, state) in round.sites.iter().zip(&states) {
                let running = tally.running(code, state.clone());
                keep(code, site, running);
            }
            code.jump(after, &[]);
            code.aside(later, |code| {
                for (site, state) in round.sites.iter().zip(&states).filter(|_| !is_in_order) {
                    let running = Values::from_iter(
                        scratch.clone().flat_map(|it| site.load_element(code, it)),
                    );
                    let running = tally.absorb(code, &running, state);
                    keep(code, site, running);
                }
                code.jump(after, &[]);
            });
            code.resume_at(after);
        };
        let tally = Tally { kernel, reductions: &[] };
        let plan = &plan.accumulate;
        let task = Task {
            scope,
            plan,
            tally,
            retreats: false,
            goes_across: true,
            is_read_only: false,
            body: &body,
        };
        sweep(code, &task, row, &at.addresses, &[]);
    };

    let finish = |code: &mut Code, round: &mut Round| finish(code, scope, &later, &nest, round);
    let task = Task {
        scope,
        plan: &plan.finish,
        tally: Tally { kernel, reductions: &[] },
        retreats: true,
        goes_across: true,
        is_read_only: false,
        body: &finish,
    };

    walk(code, &nest.outer[1..], &nest.addresses, &[], &mut |code, at| {
        in_pieces(code, &nest.outer[0], &at.addresses, tile.into(), &mut |code, mut row, at| {
            row.strides[scratch.clone()]
                .iter_mut()
                .zip(&sizes)
                .for_each(|(it, size)| *it = (*size).into());
            let start = ahead(code, &at.addresses, &turned, 1.into());
            in_pieces(code, &down, &start, height, &mut |code, rows, at| {
                accumulate(code, &row, rows, at)
            });
            sweep(code, &task, &row, &at.addresses, &[]);
        });
        Values::new()
    });
}

/// The same for so few rows that the totals need not leave their registers.
pub fn by_few_rows(code: &mut Code, kernel: &Kernel, nest: &Nest) {
    let Some(plan) = &Rows::at_once(kernel, code.vectors) else { return };
    let (scope, later) =
        (&Scope { kernel, totals: Vec::new() }, Schedule::new(kernel, code.vectors, Effort::Least));
    let reductions = &kernel.stages[0].reductions;
    let body = |code: &mut Code, round: &mut Round| {
        if !round.is_last_resort() {
            let states = columns(
                code,
                Tally { kernel, reductions },
                round.sites,
                &nest.inner[0].only(&plan.uses),
            );
            for (site, state) in round.sites.iter_mut().zip(states) {
                let totals = reductions.iter().flat_map(|reduction| &reduction.totals);
                totals.zip(state).for_each(|(total, value)| site.define(*total, value));
            }
        }
        finish(code, scope, &later, nest, round);
    };
    let tally = Tally { kernel, reductions: &[] };
    let task = Task {
        scope,
        plan,
        tally,
        retreats: true,
        goes_across: true,
        is_read_only: false,
        body: &body,
    };
    sweep(code, &task, &nest.outer[0], &nest.addresses, &[]);
}

/// Stores the first stage's outcomes. The scalar loop takes those that are not trusted.
fn finish(code: &mut Code, scope: &Scope, later: &Schedule, nest: &Nest, round: &mut Round) {
    let (Some(destination), Some(first)) =
        (scope.kernel.destination, &scope.kernel.stages[0].outcome)
    else {
        return;
    };
    if round.is_last_resort() {
        let site = &round.sites[0];
        let values = outcome(code, scope, later, &nest.at(site.addresses()));
        return site.store_element(code, destination, &values, None);
    }
    if let Some(trusted) = first.trusted {
        round.retreat_if(code, |code, site| {
            let trusted = site.evaluate(code, trusted);
            code.apply(Operation::Not, trusted.shape.lane, &[trusted])
        });
    }
    for site in &mut *round.sites {
        let values = site.evaluate_all(code, &first.values);
        site.store_element(code, destination, &values, None);
    }
}

/// Each site's state after going down these rows.
fn columns(code: &mut Code, tally: Tally, sites: &[Site], rows: &Axis) -> Vec<Values> {
    let identity = tally.identity(code, sites[0].count());
    let origin = sites[0].addresses();
    let offsets = Vec::from_iter(sites.iter().map(|site| {
        Words::from_iter(site.addresses().iter().zip(origin).map(|(a, b)| code.difference(*a, *b)))
    }));
    let start =
        Cursor::new(rows, origin, &Values::from_iter(sites.iter().flat_map(|_| identity.clone())));
    let end = each(code, start, &rows.strides, &mut |code, at| {
        let mut next = Values::new();
        for ((site, offsets), state) in
            sites.iter().zip(&offsets).zip(at.state.chunks(identity.len()))
        {
            let mut site = site.moved(ahead(code, &at.addresses, offsets, 1.into()));
            next.extend(tally.take(code, &mut site, state));
        }
        next
    });
    end.chunks(identity.len()).map(Values::from).collect()
}
