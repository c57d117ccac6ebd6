//! Loops that lie one in another with nothing between them, and make a known number of passes.

use std::collections::HashMap;

use cranelift_codegen::ir::{Block, InstructionData as Data, Value, condcodes::IntCC};

use super::{Attempt, Obstacle};
use crate::compiler::passes::scalar::evolution::Evolution;
use crate::compiler::passes::scalar::flow::{Flow, Loop};
use crate::compiler::passes::scalar::{Body, Maker};

pub struct Nest<'n> {
    pub evolution: Evolution<'n>,
    /// From the innermost.
    pub counts: Vec<Value>,
    /// What must hold for each pass of the outer loops to reach the innermost.
    pub conditions: Vec<Value>,
    /// The blocks on the way to the innermost loop.
    pub approach: Vec<Block>,
    pub exit: Block,
    /// Whether the front end has said that the passes are independent.
    pub is_independent: bool,
}

#[derive(Default)]
struct Path {
    same: HashMap<Value, Value>,
    conditions: Vec<(Value, IntCC)>,
}

impl<'n> Nest<'n> {
    pub fn new(body: &mut Body, flow: &'n Flow, loops: &[&'n Loop]) -> Attempt<Self> {
        for own in loops {
            match (&own.latches[..], &own.exits[..]) {
                (&[latch], &[(from, _)]) if from == latch => {}
                (_, [] | [_]) => return Err(Obstacle::Count),
                _ => return Err(Obstacle::Exit),
            }
        }
        let (outermost, mut path, mut approach) =
            (loops[loops.len() - 1], Path::default(), Vec::new());
        for pair in loops.windows(2).rev() {
            let (inner, outer) = (pair[0], pair[1]);
            let before = path.follow(body, flow, outer.header, inner.preheader);
            approach.extend(before.ok_or(Obstacle::InnerLoop)?);
            let (latch, exit) = inner.exits[0];
            path.enter(body, latch, exit);
            let after =
                path.follow(body, flow, exit, outer.latches[0]).ok_or(Obstacle::InnerLoop)?;
            let mut insts = after.iter().flat_map(|block| body.insts(*block));
            if !insts.all(|it| body.is_arithmetic(it) || body.data(it).opcode().is_branch()) {
                return Err(Obstacle::InnerLoop);
            }
        }
        if !path.conditions.iter().all(|(it, _)| flow.is_invariant(body, outermost, *it)) {
            return Err(Obstacle::InnerLoop);
        }
        let evolution = Evolution::new(body, flow, loops.to_vec(), path.same);
        let counts = (0..loops.len()).map(|level| evolution.count(body, level).map(|it| it.0));
        let counts = counts.collect::<Option<_>>().ok_or(Obstacle::Count)?;
        let is_independent = loops.iter().all(|own| {
            body.note(body.terminator(own.latches[0])).is_some_and(|note| note.is_independent)
        });
        let entry = outermost.entry(body);
        let mut maker = Maker::new(body, entry);
        let conditions = path.conditions.iter().map(|(it, how)| maker.compare_with(*how, *it, 0));
        let (conditions, exit) = (conditions.collect(), outermost.exits[0].1);
        Ok(Self { evolution, counts, conditions, approach, exit, is_independent })
    }

    pub fn innermost(&self) -> &'n Loop {
        self.evolution.loops[0]
    }

    /// Makes instructions before the outermost loop.
    pub fn maker<'m>(&self, body: &'m mut Body) -> Maker<'m, 'm> {
        let entry = self.evolution.outermost().entry(body);
        Maker::new(body, entry)
    }

    /// What the outermost loop passes to its exit.
    pub fn results(&self, body: &Body) -> Vec<Value> {
        let values = body.passed(self.evolution.outermost().latches[0], self.exit);
        values.into_iter().map(|it| self.evolution.resolve(it)).collect()
    }
}

impl Path {
    fn enter(&mut self, body: &Body, from: Block, to: Block) {
        self.same.extend(body.func.dfg.block_params(to).iter().copied().zip(body.passed(from, to)));
    }

    /// The blocks from one to another, if each branch has one way that must be taken.
    fn follow(&mut self, body: &Body, flow: &Flow, from: Block, to: Block) -> Option<Vec<Block>> {
        let (mut blocks, mut block) = (vec![from], from);
        while block != to {
            let next = match body.data(body.terminator(block)) {
                Data::Jump { destination, .. } => body.target(destination),
                Data::Brif { arg, blocks: edges, .. } => {
                    let targets = edges.map(|edge| body.target(edge));
                    let (next, how) =
                        match targets.map(|it| flow.dominators.block_dominates(it, to)) {
                            [true, false] => (targets[0], IntCC::NotEqual),
                            [false, true] => (targets[1], IntCC::Equal),
                            _ => return None,
                        };
                    self.conditions.push((arg, how));
                    next
                }
                _ => return None,
            };
            let is_header = flow.innermost(next).is_none_or(|own| own.header == next);
            (!is_header && !blocks.contains(&next)).then_some(())?;
            self.enter(body, block, next);
            blocks.push(next);
            block = next;
        }
        Some(blocks)
    }
}
