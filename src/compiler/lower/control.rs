//! Blocks, branches and `fir.if`.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, Block, BlockArg, InstBuilder, TrapCode, Value};

use super::fault::{Fault, Required, Result, require};
use super::function::Lowering;
use super::item::Item;
use crate::compiler::fir::{Operation, Region, Type, ValueId};

const UNREACHABLE: TrapCode = TrapCode::unwrap_user(1);

/// A block to go to, and the values for its parameters.
pub struct Edge {
    block: Block,
    arguments: Vec<BlockArg>,
}

/// The blocks that the entry reaches, each after those that dominate it.
fn reverse_postorder(region: &Region<'_>) -> Vec<usize> {
    let successors = |block: usize| {
        region[block].operations.last().map_or(&[][..], |last| &last.successors).iter()
    };
    let (mut order, mut seen, mut path) =
        (Vec::new(), vec![false; region.len()], vec![(0, successors(0))]);
    seen[0] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.rfind(|next| !seen[**next]) {
            Some(&next) => {
                seen[next] = true;
                path.push((next, successors(next)));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// Whether each block is branched to from itself or from one later in the order.
fn loop_headers(region: &Region<'_>, order: &[usize]) -> Vec<bool> {
    let (mut passed, mut headers) = (vec![false; region.len()], vec![false; region.len()]);
    for &block in order {
        passed[block] = true;
        for &next in region[block].operations.last().iter().flat_map(|last| &last.successors) {
            headers[next] |= passed[next];
        }
    }
    headers
}

impl<'u> Lowering<'_, '_, 'u> {
    /// A function's blocks. The builder is in the first, whose arguments are defined.
    pub fn body(&mut self, region: &'u Region<'u>) -> Result<()> {
        let (order, mut blocks) = (reverse_postorder(region), vec![None; region.len()]);
        for &position in &order[1..] {
            blocks[position] = Some(self.block(&self.part_types(&region[position].arguments)?));
        }
        let heads_loop = loop_headers(region, &order);
        for position in order {
            if let Some(block) = blocks[position] {
                let parameters = self.enter(block);
                self.define_from_parts(&region[position].arguments, &parameters)?;
            }
            let (last, rest) = region[position].operations.split_last().required()?;
            self.operations(rest)?;
            let targets =
                last.successors.iter().map(|next| blocks[*next]).collect::<Option<Vec<_>>>();
            let lowered = targets
                .required()
                .and_then(|targets| self.terminator(last, &targets, heads_loop[position]));
            self.conclude(last, lowered)?;
        }
        Ok(())
    }

    fn terminator(
        &mut self,
        operation: &'u Operation<'u>,
        targets: &[Block],
        heads_loop: bool,
    ) -> Result<()> {
        match (operation.name, targets) {
            ("func.return", []) => self.leave(operation)?,
            ("fir.unreachable", []) => _ = self.f.ins().trap(UNREACHABLE),
            ("cf.br", &[target]) => {
                let parts = self.parts(&operation.operands)?;
                self.jump(target, &parts)?;
            }
            ("cf.cond_br", &[yes, no]) => {
                let [_, for_yes, for_no] = operation.groups()?;
                let condition = self.condition(operation.first()?)?;
                let (yes, no) = (self.edge_with(yes, for_yes)?, self.edge_with(no, for_no)?);
                // For the sake of hoisting, as in `repeat`: Cranelift visits the second target first.
                let (condition, yes, no) = match heads_loop {
                    true => (self.compare_with(IntCC::Equal, condition, 0), no, yes),
                    false => (condition, yes, no),
                };
                self.f.ins().brif(condition, yes.block, &yes.arguments, no.block, &no.arguments);
            }
            ("fir.select" | "fir.select_case" | "fir.select_rank" | "fir.select_type", _) => {
                self.select(operation, targets)?;
            }
            (name, _) => return Err(Fault::Refused(format!("`{name}` cannot end this block"))),
        }
        Ok(())
    }

    /// A region of one block, whose arguments are defined. Gives the values that it yields.
    pub fn inline(&mut self, region: &'u Region<'u>) -> Result<&'u [ValueId]> {
        let operations = match region.as_slice() {
            [] => return Ok(&[]),
            [block] => &block.operations,
            _ => return Err(Fault::Malformed),
        };
        match operations.split_last() {
            Some((last, rest))
                if matches!(last.name, "fir.result" | "fir.yield" | "fir.has_value") =>
            {
                self.operations(rest).map(|()| last.operands.as_slice())
            }
            _ => self.operations(operations).map(|()| [].as_slice()),
        }
    }

    pub fn if_else(&mut self, operation: &'u Operation<'u>) -> Result<()> {
        let [yes, no] = operation.regions.as_slice() else { return Err(Fault::Malformed) };
        let condition = self.condition(operation.first()?)?;
        let (arms, join) =
            ([self.block(&[]), self.block(&[])], self.block(&self.part_types(&operation.results)?));
        self.f.ins().brif(condition, arms[0], &[], arms[1], &[]);
        for (block, region) in arms.into_iter().zip([yes, no]) {
            self.enter_sealed(block);
            let yielded = self.inline(region)?;
            let parts = self.parts(yielded)?;
            self.jump(join, &parts)?;
        }
        let parts = self.enter_sealed(join);
        self.define_from_parts(&operation.results, &parts)
    }

    /// `arith.select`.
    pub fn choose(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let [condition, yes, no] = operation.exactly()?;
        require(self.type_of(yes) == self.type_of(no))?;
        let condition = self.condition(condition)?;
        let both = self.parts(&[yes])?.into_iter().zip(self.parts(&[no])?);
        let parts: Vec<_> = both.map(|(yes, no)| self.either(condition, yes, no)).collect();
        self.assemble(yes, &mut parts.into_iter())
    }

    pub fn condition(&mut self, value: ValueId) -> Result<Value> {
        require(matches!(self.kind_of(value), Type::Integer { bits: 1, .. }))?;
        self.scalar(value)
    }

    pub fn block(&mut self, parameters: &[ir::Type]) -> Block {
        let block = self.f.builder().create_block();
        parameters.iter().for_each(|ty| _ = self.f.builder().append_block_param(block, *ty));
        self.parameter_counts[block] = parameters.len();
        block
    }

    /// Moves to a block, and gives the parameters that it was made with.
    pub fn enter(&mut self, block: Block) -> Vec<Value> {
        self.f.builder().switch_to_block(block);
        self.f.builder().block_params(block)[..self.parameter_counts[block]].to_vec()
    }

    /// The same, for a block that nothing more will branch to.
    pub fn enter_sealed(&mut self, block: Block) -> Vec<Value> {
        self.f.builder().seal_block(block);
        self.enter(block)
    }

    pub fn edge(&mut self, block: Block, values: &[Value]) -> Result<Edge> {
        let dfg = &self.f.builder().func.dfg;
        let parameters = &dfg.block_params(block)[..self.parameter_counts[block]];
        let type_of = |value: &Value| dfg.value_type(*value);
        require(parameters.iter().map(type_of).eq(values.iter().map(type_of)))?;
        Ok(Edge { block, arguments: values.iter().map(|value| (*value).into()).collect() })
    }

    pub fn edge_with(&mut self, block: Block, values: &[ValueId]) -> Result<Edge> {
        let parts = self.parts(values)?;
        self.edge(block, &parts)
    }

    pub fn jump(&mut self, block: Block, values: &[Value]) -> Result<()> {
        let edge = self.edge(block, values)?;
        self.follow(&edge);
        Ok(())
    }

    pub fn follow(&mut self, edge: &Edge) {
        self.f.ins().jump(edge.block, &edge.arguments);
    }

    /// Follows the edge if the condition holds, and otherwise goes on in a new block.
    pub fn follow_if(&mut self, condition: Value, edge: &Edge) {
        let next = self.block(&[]);
        self.f.ins().brif(condition, edge.block, &edge.arguments, next, &[]);
        self.enter_sealed(next);
    }

    /// `while test(state) { state = body(state) }`; gives the last state.
    ///
    /// The test is at the bottom. Cranelift hoists nothing out of a loop once its walk of the
    /// dominator tree has left the loop, and an exit from the header is the first that it takes.
    pub fn repeat(
        &mut self,
        state: &[Value],
        test: impl Fn(&mut Self, &[Value]) -> Value,
        body: impl FnOnce(&mut Self, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let types: Vec<_> = state.iter().map(|value| self.machine_type(*value)).collect();
        let (inside, after) = (self.block(&types), self.block(&types));
        let decide = |this: &mut Self, state: &[Value]| {
            let arguments = this.edge(inside, state)?.arguments;
            let more = test(this, state);
            this.f.ins().brif(more, inside, &arguments, after, &arguments);
            Ok::<_, Fault>(())
        };
        decide(self, state)?;
        let state = self.enter(inside);
        let next = body(self, &state)?;
        decide(self, &next)?;
        self.f.builder().seal_block(inside);
        Ok(self.enter_sealed(after))
    }

    /// `for i in 0..count { body(i) }`.
    pub fn count_up(
        &mut self,
        count: Value,
        body: impl FnOnce(&mut Self, Value) -> Result<()>,
    ) -> Result<()> {
        let zero = self.constant(ir::types::I64, 0);
        let test = |this: &mut Self, state: &[Value]| {
            this.f.ins().icmp(IntCC::SignedLessThan, state[0], count)
        };
        let step = |this: &mut Self, state: &[Value]| {
            body(this, state[0]).map(|()| vec![this.f.ins().iadd_imm_s(state[0], 1)])
        };
        self.repeat(&[zero], test, step).map(drop)
    }
}
