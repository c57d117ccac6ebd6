//! The one loop generator. It knows a back end only as a [`Machine`].

mod code;
mod indirect;
mod line;
pub mod machine;
mod nest;
mod overlap;
pub mod product;
mod rows;
mod site;
mod stages;
mod sweep;
mod tally;
mod walk;

use super::ir::{Element, Kernel, Stride};
use super::rewrite::through_temporary;
use super::schedule::{Effort, MANY_NODES, Schedule, Vectors};
use code::Code;
use machine::{Label, Machine, Relation::*, Transfer, Values, Word};
use nest::{Nest, breaks, leader, spacing};
use site::{Scope, Site};
use walk::{Axis, walk};

/// Emits a whole function. It returns the kernel's results; or, if it may overlap, a word that is 0
/// or the size of a temporary that it could not have.
pub fn function(machine: &mut dyn Machine, kernel: &Kernel, vectors: Vectors) {
    let code = &mut Code::new(machine, vectors);
    let words =
        (kernel.scalars.len()..).zip(kernel.geometry()).map(|(number, _)| code.argument(number));
    let nest = Nest::new(kernel, Vec::from_iter(words.map(Word::from)));
    let mut schedule = Schedule::new(kernel, vectors, Effort::Full);
    let is_assignment =
        kernel.inner > 0 && kernel.outer == 0 && kernel.stages[0].reductions.is_empty();
    if !(is_assignment
        && kernel.may_overlap
        && vectors.is_wide()
        && kernel.graph.nodes().len() <= MANY_NODES)
    {
        return in_general(code, kernel, &schedule, nest);
    }
    // Most assignments are one line, with no overlap that matters. They get the least to test.
    let general = code.new_label();
    if let Some(line) = as_one_line(code, kernel, &nest, general) {
        let hazards =
            kernel.written().map(|written| overlap::hazards(code, kernel, &line, written));
        code.jump_if_any(&hazards.unwrap_or_default(), general, &[]);
        let results = positions(code, kernel, &schedule, &line);
        finish(code, kernel, results);
        let versions = &mut schedule.sweeps[0].versions;
        match versions.first_mut() {
            Some(first) if kernel.inner == 1 => (first.unroll, first.aligns) = (1, None),
            _ => {}
        }
        return code.aside(general, |code| in_general(code, kernel, &schedule, nest));
    }
    in_general(code, kernel, &schedule, nest);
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

/// The nest as one axis with the likeliest strides, in column-major or in row-major order. Goes to
/// `otherwise` if it is not that.
fn as_one_line(code: &mut Code, kernel: &Kernel, nest: &Nest, otherwise: Label) -> Option<Nest> {
    let likeliest = |operand: &super::ir::Operand| match operand.strides[..] {
        _ if operand.element == Element::Position => None,
        [only] if only != Stride::Any => only.constant(operand.element),
        ref all if all.iter().all(|it| matches!(it, Stride::Unit | Stride::Any)) => {
            Some(operand.element.size())
        }
        _ => None,
    };
    let strides = kernel
        .operands
        .iter()
        .map(|it| likeliest(it).map(Word::from))
        .collect::<Option<code::Words>>()?;
    let length = |code: &mut Code, axes: &mut dyn Iterator<Item = &Axis>, otherwise| {
        axes.fold(Word::from(1), |length, axis| {
            let tests = breaks(code, axis, &strides, length);
            code.jump_if_any(&tests, otherwise, &[]);
            code.product(length, axis.extent)
        })
    };
    let mut extent = [Word::ZERO];
    if kernel.inner == 1 {
        extent[0] = length(code, &mut nest.inner.iter(), otherwise);
    } else {
        let (turned, (found, joined)) = (code.new_label(), code.label(&[machine::Shape::WORD]));
        let take = |code: &mut Code, axes: &mut dyn Iterator<Item = &Axis>, otherwise| {
            let length = length(code, axes, otherwise);
            let length = code.value_of(length);
            code.jump(found, &[length]);
        };
        take(code, &mut nest.inner.iter(), turned);
        code.aside(turned, |code| take(code, &mut nest.inner.iter().rev(), otherwise));
        code.resume_at(found);
        extent[0] = joined[0].into();
    }
    Some(Nest { inner: vec![Axis { extent: extent[0], strides }], ..nest.clone() })
}

fn in_general(code: &mut Code, kernel: &Kernel, schedule: &Schedule, mut nest: Nest) {
    let lead = leader(kernel, |_| true);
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
        walk(code, &nest.outer, &nest.addresses, &[], &mut |code, at| {
            let values = stages::outcome(code, scope, schedule, &nest.at(&at.addresses));
            Site::one(scope, &at.addresses).store_element(code, destination, &values, None);
            Values::new()
        })
    };
    let lead = leader(kernel, |_| true);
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
