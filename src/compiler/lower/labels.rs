//! Blocks that take values, and loops made of them.

use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Type, Value, condcodes::IntCC};

use super::context::Context;
use crate::Emitter;
use crate::clif::{control::continue_in, index::materialize};
use crate::error::{Result, ensure};

/// A block and the parameters that it was made with. Cranelift adds more, for variables.
pub struct Label {
    pub block: Block,
    parameters: Vec<Value>,
}

impl Label {
    pub fn new(f: &mut Emitter, types: &[Type]) -> Self {
        let block = f.builder.create_block();
        Self {
            block,
            parameters: types.iter().map(|ty| f.builder.append_block_param(block, *ty)).collect(),
        }
    }

    pub fn is_bare(&self) -> bool {
        self.parameters.is_empty()
    }

    pub fn arguments(&self, f: &Emitter, values: &[Value]) -> Result<Vec<BlockArg>> {
        let type_of = |value: &Value| f.type_of(*value);
        let agree = self.parameters.iter().map(type_of).eq(values.iter().map(type_of));
        ensure!(
            agree,
            InvalidFir,
            "the values that it passes on are not those that their block takes"
        );
        Ok(values.iter().map(|value| (*value).into()).collect())
    }

    pub fn jump(&self, f: &mut Emitter, values: &[Value]) -> Result<()> {
        let arguments = self.arguments(f, values)?;
        f.ins().jump(self.block, &arguments);
        Ok(())
    }

    /// Jumps if the condition holds, and otherwise goes on in a new block.
    pub fn jump_if(&self, f: &mut Emitter, condition: Value, values: &[Value]) -> Result<()> {
        let (arguments, next) = (self.arguments(f, values)?, f.builder.create_block());
        f.ins().brif(condition, self.block, &arguments, next, &[]);
        continue_in(f, next);
        Ok(())
    }

    /// Moves to the block, which may get more predecessors.
    pub fn enter(&self, f: &mut Emitter) -> &[Value] {
        f.builder.switch_to_block(self.block);
        &self.parameters
    }

    /// Takes the last way to the block, and moves there.
    pub fn join(self, f: &mut Emitter, values: &[Value]) -> Result<Vec<Value>> {
        self.jump(f, values)?;
        continue_in(f, self.block);
        Ok(self.parameters)
    }
}

/// `while test(state) { state = body(state) }`; gives the last state.
///
/// The test is at the bottom. Cranelift hoists nothing out of a loop once its walk of the dominator
/// tree has left the loop, and an exit from the header is the first that it takes.
pub fn repeat(
    cx: &mut Context,
    state: &[Value],
    test: impl Fn(&mut Emitter, &[Value]) -> Value,
    body: impl FnOnce(&mut Context, &[Value]) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let types: Vec<_> = state.iter().map(|value| cx.f.type_of(*value)).collect();
    let [inside, after] = [(); 2].map(|()| Label::new(cx.f, &types));
    let decide = |f: &mut Emitter, state: &[Value]| {
        inside.arguments(f, state).map(|arguments| {
            let more = test(f, state);
            f.ins().brif(more, inside.block, &arguments, after.block, &arguments);
        })
    };
    decide(cx.f, state)?;
    let state = inside.enter(cx.f);
    let next = body(cx, state)?;
    decide(cx.f, &next)?;
    cx.f.builder.seal_block(inside.block);
    continue_in(cx.f, after.block);
    Ok(after.parameters)
}

/// `for i in 0..count { body(i) }`.
pub fn count_up(
    cx: &mut Context,
    count: Value,
    body: impl FnOnce(&mut Context, Value) -> Result<()>,
) -> Result<()> {
    let zero = materialize(cx.f, 0.into());
    let test =
        |f: &mut Emitter, state: &[Value]| f.ins().icmp(IntCC::SignedLessThan, state[0], count);
    let step = |cx: &mut Context, state: &[Value]| {
        body(cx, state[0]).map(|()| vec![cx.f.ins().iadd_imm_s(state[0], 1)])
    };
    repeat(cx, &[zero], test, step).map(drop)
}
