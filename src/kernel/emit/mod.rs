//! The one loop generator. It knows a back end only as a [`Machine`].

mod code;
mod indirect;
mod line;
pub mod machine;
mod nest;
mod overlap;
pub mod product;
mod rows;
mod shortcuts;
mod site;
mod stages;
mod sweep;
mod tally;
mod walk;

use super::ir::{Element, Kernel, Stride};
use super::rewrite::through_temporary;
use super::schedule::{Effort, Schedule, Vectors};
use code::Code;
use machine::{Machine, Relation::*, Transfer, Values, Word};
use nest::{Nest, leader, spacing};
use shortcuts::{Shortcut, shortcuts};
use site::{Scope, Site};
use walk::walk;

/// Emits a whole function. It returns the kernel's results; or, if it may overlap, a word that is 0
/// or the size of a temporary that it could not have.
pub fn function(machine: &mut dyn Machine, kernel: &Kernel, vectors: Vectors) {
    let code = &mut Code::new(machine, vectors);
    let words =
        (kernel.scalars.len()..).zip(kernel.geometry()).map(|(number, _)| code.argument(number));
    let nest = Nest::new(kernel, Vec::from_iter(words.map(Word::from)));
    let schedule = Schedule::new(kernel, vectors, Effort::Full);
    by_first(code, kernel, schedule, nest, &shortcuts(kernel, vectors));
}

/// Takes the first of these that serves, or else the general way.
fn by_first(
    code: &mut Code,
    kernel: &Kernel,
    mut schedule: Schedule,
    nest: Nest,
    ways: &[Shortcut],
) {
    let Some((first, others)) = ways.split_first() else {
        return in_general(code, kernel, &schedule, nest);
    };
    let otherwise = code.new_label();
    let (simpler, own) = first.enter(code, kernel, &schedule, &nest, otherwise);
    match first {
        Shortcut::FewRows => rows::by_few_rows(code, kernel, &simpler),
        _ => drop(positions(code, kernel, &own, &simpler)),
    }
    finish(code, kernel, Values::new());
    // The likeliest version is then left with the lines that overlap.
    if let (Shortcut::OneLine, 1, [likeliest, ..]) =
        (first, kernel.inner, &mut schedule.sweeps[0].versions[..])
    {
        (likeliest.unroll, likeliest.aligns) = (1, None);
    }
    code.aside(otherwise, |code| by_first(code, kernel, schedule, nest, others));
}

/// Emits a kernel of few elements into a function that is under way, and gives its results.
pub fn straight(machine: &mut dyn Machine, kernel: &Kernel, geometry: Vec<Word>) -> Values {
    let code = &mut Code::new(machine, Vectors::None);
    code.waiting = kernel.may_overlap.then(Vec::new);
    let schedule = Schedule::new(kernel, Vectors::None, Effort::Least);
    let results = positions(code, kernel, &schedule, &Nest::new(kernel, geometry));
    for (value, address) in code.waiting.take().unwrap_or_default() {
        code.write(value, address, Transfer::Plain);
    }
    results
}

fn in_general(code: &mut Code, kernel: &Kernel, schedule: &Schedule, mut nest: Nest) {
    let lead = leader(kernel, |it| kernel.destination != Some(it));
    nest.collapse_if_empty(code, kernel);
    nest.arrange(code, kernel, |nest| &mut nest.outer, lead);
    if kernel.stages[0].reductions.is_empty() {
        nest.arrange(code, kernel, |nest| &mut nest.inner, lead);
        nest.tile = schedule.tile.map(|tile| tile_for(code, kernel, &nest, tile));
    }
    let Some(written) = kernel.written().filter(|_| kernel.may_overlap) else {
        let results = positions(code, kernel, schedule, &nest);
        return finish(code, kernel, results);
    };
    let (done, tangled, mut untangled) = (code.new_label(), code.new_label(), nest.clone());
    let stored = if kernel.outer > 0 { &nest.outer } else { &nest.inner };
    code.jump_if_any(&Vec::from_iter(stored.iter().map(|axis| Less.of(axis.extent, 1))), done, &[]);
    overlap::untangle(code, kernel, &mut untangled, written, tangled);
    positions(code, kernel, schedule, &untangled);
    code.arrive_at(done, &[]);
    finish(code, kernel, Values::new());

    code.aside(tangled, |code| {
        let [fill, copy] = through_temporary(kernel, written);
        let block = overlap::add_temporaries(code, &fill, &mut nest);
        let effort = if kernel.outer > 0 { Effort::Least } else { Effort::Some };
        nest.tile = None;
        positions(code, &fill, &Schedule::new(&fill, code.vectors, effort), &nest);
        if kernel.outer > 0 {
            nest.inner = std::mem::take(&mut nest.outer);
        }
        positions(code, &copy, &Schedule::new(&copy, code.vectors, Effort::Some), &nest);
        let block = code.value_of(block);
        code.free(block);
        finish(code, kernel, Values::new());
    });
}

fn finish(code: &mut Code, kernel: &Kernel, mut results: Values) {
    if kernel.may_overlap {
        results.push(code.word(0));
    }
    code.finish(&results);
}

/// `tile` if some operand's elements are closer on the second axis than on the first, else no limit.
fn tile_for(code: &mut Code, kernel: &Kernel, nest: &Nest, tile: i64) -> Word {
    let operands =
        (0..kernel.operands.len()).filter(|it| kernel.operands[*it].element != Element::Position);
    operands.take(8).fold(i64::MAX.into(), |length, operand| {
        let (size, [first, second]) = (
            kernel.operands[operand].element.size(),
            [0, 1].map(|it| nest.inner[it].strides[operand]),
        );
        let if_apart = code.pick(Equal.of(second, size), tile, length);
        let is_close = Below.of(first, size + 1);
        code.pick(is_close, length, if_apart)
    })
}

/// Runs the stages at each outer position, and gives the outcome if there is no destination.
fn positions(code: &mut Code, kernel: &Kernel, schedule: &Schedule, nest: &Nest) -> Values {
    let scope = &Scope { kernel, totals: Vec::new() };
    let Some(destination) = kernel.destination else {
        return walk(code, &nest.outer, &nest.addresses, &[], &mut |code, at| {
            stages::outcome(code, scope, schedule, &nest.at(&at.addresses))
        });
    };
    let by_lines = |code: &mut Code| {
        let outer = nest.outer_for_reuse(code, kernel);
        walk(code, &outer, &nest.addresses, &[], &mut |code, at| {
            let values = stages::outcome(code, scope, schedule, &nest.at(&at.addresses));
            Site::one(scope, &at.addresses).store_element(code, destination, &values, None);
            Values::new()
        })
    };
    let lead = leader(kernel, |it| it != destination);
    if !(schedule.arranges_axes && rows::has_rows(kernel)) {
        return by_lines(code);
    }
    match kernel.operands[lead].strides[..2] {
        [Stride::Unit | Stride::Reversed, _] => drop(by_lines(code)),
        [_, Stride::Unit] => rows::by_rows(code, kernel, nest.clone()),
        _ => {
            let (rows, lines, done) = (code.new_label(), code.new_label(), code.new_label());
            let size = kernel.operands[lead].element.size();
            code.jump_if(NotEqual.of(nest.inner[0].strides[lead], size), rows, &[]);
            code.arrive_at(lines, &[]);
            by_lines(code);
            code.jump(done, &[]);
            code.aside(rows, |code| {
                let [along, across] =
                    [&nest.inner[0], &nest.outer[0]].map(|it| spacing(code, it, lead));
                code.jump_if(Below.of(along, across), lines, &[]);
                rows::by_rows(code, kernel, nest.clone());
                code.jump(done, &[]);
            });
            code.resume_at(done);
        }
    }
    Values::new()
}
