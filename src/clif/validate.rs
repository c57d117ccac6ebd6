//! The tests that an operation makes before it emits anything.

use std::fmt;

use cranelift_codegen::ir::{Block, Function, Type, Value};

use super::{Emitter, extract::captured, names::require_imports};
use crate::error::{Result, ensure, error};

/// The first step of every operation. Cranelift panics on an instruction that has no open block.
pub(crate) fn require_open_block(f: &Emitter) -> Result<()> {
    let block = (f.builder.current_block()).ok_or_else(|| {
        error!(Builder, "the builder is in no block; call `switch_to_block` first")
    })?;
    ensure!(
        !is_finished(f.builder.func, block),
        Builder,
        "{block} already ends in a branch or return; switch to an open block"
    );
    require_imports(f)
}

pub(crate) fn is_in_open_block(f: &Emitter) -> bool {
    f.builder.current_block().is_some_and(|block| !is_finished(f.builder.func, block))
}

/// Whether a block ends in a branch or a return.
pub(super) fn is_finished(function: &Function, block: Block) -> bool {
    let last = function.layout.last_inst(block);
    last.is_some_and(|last| function.dfg.insts[last].opcode().is_terminator())
}

/// The type of one of the user's values.
pub(crate) fn require_value(f: &Emitter, value: Value) -> Result<Type> {
    let dfg = &f.builder.func.dfg;
    ensure!(dfg.value_is_valid(value), Builder, "{value} is not a value of this function");
    if value.as_u32() < f.first_value {
        return Err(captured(value));
    }
    Ok(dfg.value_type(value))
}

pub(crate) fn require_type(
    f: &Emitter,
    what: impl fmt::Display,
    value: Value,
    expected: Type,
) -> Result<()> {
    let actual = require_value(f, value)?;
    ensure!(
        actual == expected,
        ArgumentType,
        "{what} must have type {expected}, but {value} has type {actual}"
    );
    Ok(())
}
