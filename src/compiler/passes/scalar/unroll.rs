//! Writes out the passes of short loops whose count is constant.

use std::collections::HashMap;

use super::copy::Copier;
use super::evolution::Evolution;
use super::flow::{Flow, Loop};
use super::{Body, hoist, promote, simplify};
use crate::compiler::passes::remarks::{Remarks, Verdict};

const MOST_PASSES: i64 = 16;
/// In instructions. So few passes would not fill a vector.
const MOST_SIZE: i64 = 160;
const FEW_PASSES: i64 = 4;
const MOST_SIZE_OF_FEW: i64 = 480;
/// Each round takes one level of a nest.
const ROUNDS: usize = 3;

pub fn run(body: &mut Body, remarks: &mut Remarks) {
    for _ in 0..ROUNDS {
        let flow = Flow::prepared(body);
        let is_simple = |it: &&Loop| it.children.is_empty() && it.latches.len() == 1;
        let short = Vec::from_iter(flow.loops.iter().filter(is_simple).filter_map(|own| {
            let (count, _) =
                Evolution::new(body, &flow, vec![own], HashMap::new()).count(body, 0)?;
            let (count, size) = (body.constant(count)?, own.insts(body).len() as i64);
            let most = if count <= FEW_PASSES { MOST_SIZE_OF_FEW } else { MOST_SIZE };
            let is_short = count == 1 || count <= MOST_PASSES && count * size <= most;
            (is_short && !body.func.layout.is_cold(own.header)).then_some((own, count))
        }));
        if short.is_empty() {
            return;
        }
        flow.close(body);
        for (own, count) in short {
            remarks.add(body, own, Verdict::Unrolled(count));
            unroll(body, own, count);
        }
        simplify(body);
        promote::run(body);
        hoist::run(body);
    }
}

/// The loop's own blocks become its last pass.
fn unroll(body: &mut Body, own: &Loop, count: i64) {
    let (latch, exit) = own.exits[0];
    let mut way_in = own.entry(body);
    for _ in 1..count {
        let mut copier = Copier::default();
        copier.copy(body, None, &own.blocks, own.header);
        let (header, end) = (copier.blocks[&own.header], copier.blocks[&latch]);
        body.change_edges(way_in, own.header, |block, _| *block = header);
        way_in = body.terminator(end);
        body.set_jump(way_in, own.header, &body.passed(end, header));
    }
    body.set_jump(body.terminator(latch), exit, &body.passed(latch, exit));
}
