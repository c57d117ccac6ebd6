//! Every `malloc` and `free` in generated code.
//!
//! A *temporary* is ours: the code that gets it also frees it, unless a failure comes between. An
//! *object* is the memory of an allocatable or a pointer, which lives for as long as the user likes.
//!
//! The host's guard frees the temporaries of a call that fails, and learns of them through hooks.
//! But a user may keep a temporary. So the hooks start out turned off, and are turned on once every
//! path from the allocation is seen to end in a release or a trap.

use std::collections::HashSet;

use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, Opcode, Value, condcodes::IntCC};
use cranelift_module::FuncId;

use super::control::when;
use super::index::{compare, materialize, select};
use super::symbols::{
    call_address, call_libc, function_address, hook, hook_function, import_from_c, signature,
};
use super::{Emitter, Flag, Index};
use crate::error::Result;

/// A temporary that lives through more blocks than this is left untracked, to bound the search.
const MOST_BLOCKS: usize = 1 << 14;

/// The right of a guard to free a temporary.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    /// A constant: all ones if the hooks are on, and otherwise zero.
    mask: Value,
    constant: Inst,
}

impl Claim {
    /// It must dominate the allocation and the release.
    pub(crate) fn new(f: &mut Emitter) -> Self {
        let word = f.pointer;
        let mask = f.ins().iconst(word, 0);
        Self { mask, constant: f.builder.func.dfg.value_def(mask).unwrap_inst() }
    }

    /// Tells the guard of a block from `malloc`.
    pub(crate) fn own(self, f: &mut Emitter, block: Value) -> Result<()> {
        notify(f, "fortlift_own", Some(self), |f| {
            let free = import_from_c(f, "free", &signature(f, &[f.pointer], &[]))?;
            Ok([block, function_address(f, free)?])
        })
    }

    /// Names the value by which the block will be released.
    pub(crate) fn attach(self, f: &mut Emitter, block: Value) {
        f.claims.insert(block, (self, Vec::new()));
    }
}

/// Null if there is no memory, or if the size is negative.
pub(crate) fn allocate_temporary(f: &mut Emitter, bytes: Index) -> Result<Value> {
    malloc(f, bytes).and_then(|block| adopt(f, block))
}

/// Makes a temporary of a block that the runtime or a callee has allocated. It may be null.
pub(crate) fn adopt(f: &mut Emitter, block: Value) -> Result<Value> {
    let claim = Claim::new(f);
    claim.attach(f, block);
    claim.own(f, block).map(|()| block)
}

pub(crate) fn free_temporary(f: &mut Emitter, block: Value) -> Result<()> {
    let claim = settle(f, block);
    free_settled(f, claim, block)
}

/// Notes that a temporary is sure to be released from here.
pub(crate) fn settle(f: &mut Emitter, block: Value) -> Option<Claim> {
    let (claim, ends) = f.claims.get_mut(&block)?;
    ends.extend(f.builder.current_block());
    let function = &mut *f.builder.func;
    if function.layout.inst_block(claim.constant).is_some_and(|it| always_ends(function, it, ends))
    {
        function.replace(claim.constant).iconst(f.pointer, -1);
    }
    Some(*claim)
}

pub(crate) fn free_settled(f: &mut Emitter, claim: Option<Claim>, block: Value) -> Result<()> {
    notify(f, "fortlift_disown", claim, |_| Ok([block]))?;
    free_object(f, block)
}

/// Whether each path from `start` reaches one of `ends` or a trap, before it returns, comes round
/// again, or enters a block that is not finished.
fn always_ends(function: &Function, start: Block, ends: &[Block]) -> bool {
    let (mut seen, mut next) = (HashSet::new(), vec![start]);
    while let Some(block) = next.pop() {
        if ends.contains(&block) || !seen.insert(block) {
            continue;
        }
        let last = function.layout.last_inst(block).map(|last| function.dfg.insts[last].opcode());
        let goes_on = last.is_some_and(|last| last == Opcode::Trap || last.is_branch());
        let before = next.len();
        next.extend(function.block_successors(block));
        if !goes_on || seen.len() > MOST_BLOCKS || next[before..].contains(&start) {
            return false;
        }
    }
    true
}

/// Calls a hook that takes words, if the host has it, and if the claim has been turned on.
pub(crate) fn notify<const N: usize>(
    f: &mut Emitter,
    name: &str,
    claim: Option<Claim>,
    arguments: impl FnOnce(&mut Emitter) -> Result<[Value; N]>,
) -> Result<()> {
    let signature = signature(f, &[f.pointer; N], &[]);
    let Some(address) = hook(f, name, &signature)? else { return Ok(()) };
    let wanted = claim.map_or(address, |claim| f.ins().band(address, claim.mask));
    let wanted = Flag::Value(f.ins().icmp_imm_u(IntCC::NotEqual, wanted, 0));
    when(f, wanted, |f| arguments(f).map(|values| _ = call_address(f, address, signature, &values)))
}

/// For code that is not Cranelift's: how it allocates a temporary, and how it frees it. Each is a
/// weak hook, to call unless its address is null, and else `malloc` or `free`, of the same signature.
///
/// A guard frees what the first hook gave, so such a block must never be left to the user.
pub(crate) fn temporary_functions(f: &mut Emitter) -> Result<[(Option<FuncId>, FuncId); 2]> {
    let word = f.pointer;
    let mut both = |hook, name, results: &[_]| {
        let signature = signature(f, &[f.pointer], results);
        Ok::<_, crate::Error>((
            hook_function(f, hook, &signature)?,
            import_from_c(f, name, &signature)?,
        ))
    };
    Ok([both("fortlift_allocate", "malloc", &[word])?, both("fortlift_free", "free", &[])?])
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
