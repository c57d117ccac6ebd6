//! Puts a word of memory into values: each load becomes what was last stored.

use std::collections::HashMap;

use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, Type, Value};

use super::{Access, Body, Maker};

pub struct Variable<'v> {
    graph: &'v ControlFlowGraph,
    ty: Type,
    at_end: HashMap<Block, Value>,
    at_start: HashMap<Block, Value>,
}

impl<'v> Variable<'v> {
    /// Removes the accesses, which are in order within each block, and leaves aliases for the loads.
    /// `first` is its value at the start of a block that dominates them all, or at the end if that
    /// has none of them.
    pub fn new(
        body: &mut Body,
        graph: &'v ControlFlowGraph,
        first: (Block, Value),
        accesses: &[Access],
    ) -> Self {
        let (ty, at_end) = (body.type_of(first.1), HashMap::from([first]));
        let mut own = Self { graph, ty, at_end, at_start: HashMap::new() };
        let mut loads = Vec::new();
        for access in accesses {
            let Some(block) = body.func.layout.inst_block(access.inst) else { continue };
            match access.stored {
                Some(value) => {
                    own.at_end.insert(block, retyped(body, access, value, ty));
                    body.func.layout.remove_inst(access.inst);
                }
                None => loads.push((access, block, own.at_end.get(&block).copied())),
            }
        }
        for (load, block, known) in loads {
            let value = known.unwrap_or_else(|| own.at_start(body, block));
            let value = retyped(body, load, value, load.ty);
            body.replace_by(load.inst, value);
        }
        own
    }

    pub fn at_start(&mut self, body: &mut Body, block: Block) -> Value {
        let mut open = Vec::new();
        let value = self.find(body, block, &mut open);
        while let Some(join) = open.pop() {
            for from in self.graph.pred_iter(join) {
                let known = self.at_end.get(&from.block).copied();
                let given = known.unwrap_or_else(|| self.find(body, from.block, &mut open));
                body.change_edges(from.inst, join, |_, arguments| arguments.push(given));
            }
        }
        value
    }

    /// Goes back to a store, or to a block with several ways in. That gains a parameter, and is `open`
    /// until each way passes a value.
    fn find(&mut self, body: &mut Body, mut block: Block, open: &mut Vec<Block>) -> Value {
        let mut passed = Vec::new();
        let value = loop {
            if let Some(known) = self.at_start.get(&block) {
                break *known;
            }
            passed.push(block);
            let mut ways = self.graph.pred_iter(block);
            let (Some(only), None) = (ways.next(), ways.next()) else {
                open.push(block);
                break body.func.dfg.append_block_param(block, self.ty);
            };
            if let Some(known) = self.at_end.get(&only.block) {
                break *known;
            }
            block = only.block;
        };
        self.at_start.extend(passed.into_iter().map(|block| (block, value)));
        value
    }
}

fn retyped(body: &mut Body, at: &Access, value: Value, ty: Type) -> Value {
    let value = body.func.dfg.resolve_aliases(value);
    if body.type_of(value) == ty { value } else { Maker::new(body, at.inst).reinterpret(value, ty) }
}
