//! Branches and loops. Each leaves the builder in a sealed block.

use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Type, Value, condcodes::IntCC};

use super::index::{materialize, truth};
use super::{Emitter, Flag, Index};
use crate::error::Result;

/// `if condition { then } else { otherwise }`, where each arm gives values of `types`.
pub(crate) fn branch(
    f: &mut Emitter,
    condition: Flag,
    types: &[Type],
    then: impl FnOnce(&mut Emitter) -> Result<Vec<Value>>,
    otherwise: impl FnOnce(&mut Emitter) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let condition = match condition {
        Flag::Known(true) => return then(f),
        Flag::Known(false) => return otherwise(f),
        Flag::Value(condition) => condition,
    };
    let [yes, no, join] = [(); 3].map(|()| f.builder.create_block());
    let joined = types.iter().map(|ty| f.builder.append_block_param(join, *ty)).collect();
    f.ins().brif(condition, yes, &[], no, &[]);
    continue_in(f, yes);
    let values = then(f)?;
    jump(f, join, &values);
    continue_in(f, no);
    let values = otherwise(f)?;
    jump(f, join, &values);
    continue_in(f, join);
    Ok(joined)
}

/// `if condition { body }`.
pub(crate) fn when(
    f: &mut Emitter,
    condition: Flag,
    body: impl FnOnce(&mut Emitter) -> Result<()>,
) -> Result<()> {
    either(f, condition, body, |_| Ok(()))
}

/// [`when`], with the body laid out away from the usual path.
pub(crate) fn seldom(
    f: &mut Emitter,
    condition: Flag,
    body: impl FnOnce(&mut Emitter) -> Result<()>,
) -> Result<()> {
    when(f, condition, |f| {
        if let (Flag::Value(_), Some(block)) = (condition, f.builder.current_block()) {
            f.builder.set_cold_block(block);
        }
        body(f)
    })
}

/// `for i in 0..count { state = body(i, state) }`; gives the last state.
pub(crate) fn counted_loop(
    f: &mut Emitter,
    count: Index,
    state: &[Value],
    body: impl FnOnce(&mut Emitter, Value, &[Value]) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let [header, inside, after] = [(); 3].map(|()| f.builder.create_block());
    let (count, zero) = (materialize(f, count), materialize(f, 0.into()));
    let initial = [&[zero], state].concat();
    for value in &initial {
        f.builder.append_block_param(header, f.type_of(*value));
    }
    jump(f, header, &initial);
    f.builder.switch_to_block(header);
    let current = f.builder.block_params(header).to_vec();
    let more = f.ins().icmp(IntCC::SignedLessThan, current[0], count);
    f.ins().brif(more, inside, &[], after, &[]);
    continue_in(f, inside);
    let mut next = body(f, current[0], &current[1..])?;
    next.insert(0, f.ins().iadd_imm_s(current[0], 1));
    jump(f, header, &next);
    f.builder.seal_block(header);
    continue_in(f, after);
    Ok(current[1..].to_vec())
}

pub(crate) fn jump(f: &mut Emitter, block: Block, values: &[Value]) {
    let arguments: Vec<_> = values.iter().map(|value| (*value).into()).collect();
    f.ins().jump(block, &arguments);
}

/// Moves to a block of ours, all of whose predecessors are in place.
pub(crate) fn continue_in(f: &mut Emitter, block: Block) {
    f.builder.seal_block(block);
    f.builder.switch_to_block(block);
}

/// Leaves for `block` if the condition holds, and otherwise carries on. Cranelift lays out the
/// second way first, and hoists out of a loop only if that is the way that stays in it.
pub(crate) fn leave_if(f: &mut Emitter, condition: Value, block: Block, arguments: &[BlockArg]) {
    let onward = f.builder.create_block();
    f.ins().brif(condition, block, arguments, onward, &[]);
    continue_in(f, onward);
}

pub(crate) fn leave_on(f: &mut Emitter, condition: Flag, block: Block) {
    if condition != Flag::Known(false) {
        let condition = truth(f, condition);
        leave_if(f, condition, block, &[]);
    }
}

/// [`branch`] with no values.
pub(crate) fn either(
    f: &mut Emitter,
    condition: Flag,
    then: impl FnOnce(&mut Emitter) -> Result<()>,
    otherwise: impl FnOnce(&mut Emitter) -> Result<()>,
) -> Result<()> {
    let nothing = |()| Vec::new();
    branch(f, condition, &[], |f| then(f).map(nothing), |f| otherwise(f).map(nothing)).map(drop)
}

/// If the condition holds, goes to a cold block that `exit` must end. Otherwise carries on.
pub(crate) fn exit_if<T>(
    f: &mut Emitter,
    condition: Flag,
    exit: impl FnOnce(&mut Emitter) -> T,
) -> T {
    let ([cold, after], condition) =
        ([(); 2].map(|()| f.builder.create_block()), truth(f, condition));
    f.ins().brif(condition, cold, &[], after, &[]);
    f.builder.set_cold_block(cold);
    continue_in(f, cold);
    let outcome = exit(f);
    continue_in(f, after);
    outcome
}
