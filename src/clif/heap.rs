//! Every `malloc` and `free` in generated code.
//!
//! A *temporary* is ours: the code that gets it also frees it, unless a failure comes between. An
//! *object* is the memory of an allocatable or a pointer, which lives for as long as the user likes.

use cranelift_codegen::ir::{Value, condcodes::IntCC};

use super::index::{compare, materialize, select};
use super::{Emitter, Index, symbols::call_libc};
use crate::error::Result;

/// Null if there is no memory, or if the size is negative.
pub(crate) fn allocate_temporary(f: &mut Emitter, bytes: Index) -> Result<Value> {
    malloc(f, bytes).map(|block| adopt(f, block))
}

/// Makes a temporary of a block that the runtime or a callee has allocated. It may be null.
pub(crate) fn adopt(_: &mut Emitter, block: Value) -> Value {
    block
}

pub(crate) fn free_temporary(f: &mut Emitter, block: Value) -> Result<()> {
    call_libc(f, "free", &[block], 0).map(drop)
}

/// Null as for a temporary. Code from Flang can deallocate it.
pub(crate) fn allocate_object(f: &mut Emitter, bytes: Index) -> Result<Value> {
    malloc(f, bytes)
}

/// Frees an object, whoever allocated it.
pub(crate) fn free_object(f: &mut Emitter, block: Value) -> Result<()> {
    call_libc(f, "free", &[block], 0).map(drop)
}

/// An empty array needs an address too, and `malloc(0)` may be null.
fn malloc(f: &mut Emitter, bytes: Index) -> Result<Value> {
    let is_empty = compare(f, IntCC::Equal, bytes, 0);
    let size = select(f, is_empty, 1, bytes);
    let size = materialize(f, size);
    Ok(call_libc(f, "malloc", &[size], 1)?[0])
}
