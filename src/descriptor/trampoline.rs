//! Trampolines: plain code addresses that add a host link to a call.
//!
//! There is one [`Stub`] for each plan: it takes the visible arguments, loads a code address and a
//! link from a slot, and makes the call. At run time a pool maps fresh pages, fills them with
//! copies of the stub that each name a slot of their own, and makes them read-execute for good.
//! Only the slots are ever written again. All of this is generated code, so it serves JITs and
//! object files alike.

use std::hash::{DefaultHasher, Hash, Hasher};

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AtomicRmwOp, InstBuilder, Value, types};
use cranelift_module::DataId;
use target_lexicon::OperatingSystem;

use super::stub;
use super::stub::{CODE, LINK, Stub, compile_stub};
use crate::abi::{CType, CallPlan, Prototype};
use crate::call::{caller::call_as_planned, failure::report};
use crate::clif::control::{continue_in, counted_loop, exit_if, jump, when};
use crate::clif::index::{all_are, compare, integer, materialize, not, truth};
use crate::clif::memory::{copy_bytes, resolve, write};
use crate::clif::symbols::{call_function, call_libc, data_address, function_address, own_data};
use crate::clif::{Address, Emitter, Flag, OWN, define::helper, heap::notify, symbols};
use crate::error::{Result, ensure, error};

// A slot's other fields.
/// The next slot of the scope that uses it, or of the pool's free list.
const NEXT: i32 = 16;
const STUB: i32 = 24;
const POOL: i32 = 32;
const SLOT_BYTES: i64 = 40;

// A pool's fields.
const LOCK: i32 = 0;
const FREE: i32 = 8;

/// The symbol that heads the list of a module's mappings, for a JIT to unmap when it is dropped.
/// An item is four words in its own mapping: the next item, the start, the length, and the
/// `.eh_frame` section that was given to the host, or null.
pub(crate) const MAPPINGS: &str = "fortlift.trampoline.mappings";
const MAPPING_BYTES: i64 = 32;

/// A multiple of every page size that Linux has on these machines.
const PAGE: usize = 1 << 16;
/// How many of a scope's newest trampolines are tried for reuse, so that a loop needs only one.
const SEARCH: i64 = 32;

// The same on all four of those machines.
const PROT_READ_WRITE: i32 = 3;
const PROT_READ_EXECUTE: i32 = 5;
const MAP_PRIVATE_ANONYMOUS: i32 = 0x22;

/// An address that takes `visible`'s arguments and calls by `full`, from `[scope, code, link]`.
pub(super) fn trampoline(
    f: &mut Emitter,
    visible: &CallPlan,
    full: &CallPlan,
    arguments: [Value; 3],
) -> Result<Value> {
    let target = f.target();
    ensure!(
        target.triple().operating_system == OperatingSystem::Linux,
        UnsupportedTarget,
        "a procedure with a host link has no plain address on {target}; use `call_boxed`"
    );
    let mut hasher = DefaultHasher::new();
    (full.prototype(), full.convention(), full.target()).hash(&mut hasher);
    let name = format!("fortlift.trampoline.{:016x}", hasher.finish());
    let signature = symbols::signature(f, &[f.pointer; 3], &[f.pointer]);
    let acquire = helper(f, &name, &signature, |f, parameters| {
        let pool = zeroed(f, &format!("{name}.pool"))?;
        let stub = compile_stub(f, visible, full, pool)?;
        acquire(f, pool, &stub, parameters).map(|address| vec![address])
    })?;
    let address = call_function(f, acquire, &arguments)[0];
    let failed = compare(f, IntCC::Equal, address, 0);
    report(f, failed, "the system gives no executable memory for an internal procedure", &[])?;
    Ok(address)
}

/// Returns each slot of a scope to its pool, and leaves the scope empty.
pub(super) fn release_trampolines(f: &mut Emitter, scope: Value) -> Result<()> {
    let signature = symbols::signature(f, &[f.pointer], &[]);
    let release = helper(f, "fortlift.trampoline.release", &signature, |f, parameters| {
        until(f, parameters[0], |f, slot| {
            let (next, pool) = (stub::word(f, slot, NEXT), stub::word(f, slot, POOL));
            notify(f, "fortlift_disown", None, |_| Ok([slot]))?;
            give_back(f, pool, slot, slot)?;
            Ok((compare(f, IntCC::Equal, next, 0), next))
        })
        .map(|_| Vec::new())
    })?;
    let first = stub::word(f, scope, 0);
    let used = compare(f, IntCC::NotEqual, first, 0);
    when(f, used, |f| {
        call_function(f, release, &[first]);
        let null = materialize(f, 0.into());
        set_word(f, scope, 0, null);
        Ok(())
    })
}

/// The body of a pool's helper, which returns null if it cannot grow.
fn acquire(f: &mut Emitter, pool: DataId, stub: &Stub, parameters: &[Value]) -> Result<Value> {
    let (scope, code, link) = (parameters[0], parameters[1], parameters[2]);
    let (newest, pool) = (stub::word(f, scope, 0), data_address(f, pool));
    let searched = f.builder.create_block();
    counted_loop(f, SEARCH.into(), &[newest], |f, _, state| {
        let (slot, more) = (state[0], f.builder.create_block());
        f.ins().brif(slot, more, &[], searched, &[]);
        continue_in(f, more);
        let wanted = [(CODE, code), (LINK, link), (POOL, pool)];
        let pairs = wanted.map(|(field, wanted)| (stub::word(f, slot, field), wanted));
        let same = all_are(f, IntCC::Equal, pairs);
        let address = stub::word(f, slot, STUB);
        return_if(f, same, address);
        Ok(vec![stub::word(f, slot, NEXT)])
    })?;
    jump(f, searched, &[]);
    continue_in(f, searched);

    let slot = until(f, pool, |f, _| {
        let slot = locked(f, pool, |f| {
            let slot = stub::word(f, pool, FREE);
            let found = compare(f, IntCC::NotEqual, slot, 0);
            when(f, found, |f| {
                let next = stub::word(f, slot, NEXT);
                set_word(f, pool, FREE, next);
                Ok(())
            })
            .map(|()| slot)
        })?;
        let empty = compare(f, IntCC::Equal, slot, 0);
        when(f, empty, |f| grow(f, pool, stub))?;
        Ok((not(f, empty), slot))
    })?;
    for (field, value) in [(CODE, code), (LINK, link), (NEXT, newest)] {
        set_word(f, slot, field, value);
    }
    set_word(f, scope, 0, slot);
    notify(f, "fortlift_own", None, |f| {
        let signature = symbols::signature(f, &[f.pointer], &[]);
        let abandon = helper(f, "fortlift.trampoline.abandon", &signature, |f, slot| {
            let pool = stub::word(f, slot[0], POOL);
            give_back(f, pool, slot[0], slot[0]).map(|()| Vec::new())
        })?;
        Ok([slot, function_address(f, abandon)?])
    })?;
    Ok(stub::word(f, slot, STUB))
}

/// Adds a mapping of stubs and their slots to the pool. Linux makes the instruction cache
/// coherent when a fresh page becomes executable.
fn grow(f: &mut Emitter, pool: Value, stub: &Stub) -> Result<()> {
    use CType::{I32, Isize, Pointer};
    let count = (PAGE / stub.stride).max(1) as i64;
    let code_bytes = stub.stride.next_multiple_of(PAGE) as i64;
    let null = materialize(f, 0.into());
    let data_bytes = count * SLOT_BYTES + MAPPING_BYTES + stub.frames.len() as i64;
    let length = materialize(f, (code_bytes + data_bytes).into());
    let [writable, private, no_file, executable] =
        [PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS, -1, PROT_READ_EXECUTE]
            .map(|number| integer(f, number.into(), types::I32));
    let prototype = Prototype::new([Pointer, Isize, I32, I32, I32, Isize]).returning(Pointer);
    let arguments = [null, length, writable, private, no_file, null];
    let pages = call_system(f, "mmap", &prototype, &arguments)?;
    let failed = compare(f, IntCC::Equal, pages, -1);
    return_if(f, failed, null);

    let (model, first) = (f.text(&stub.code)?, offset(f, pages, code_bytes));
    let past = counted_loop(f, count.into(), &[pages, first], |f, _, state| {
        let (copy, slot) = (state[0], state[1]);
        copy_bytes(f, copy, model, stub.code.len().into())?;
        for &(position, addend, function) in &stub.addresses {
            let address = function.map_or(Ok(slot), |function| function_address(f, function))?;
            let address = offset(f, address, addend);
            write(f, address, Address::from(copy).plus(position));
        }
        let next = offset(f, slot, SLOT_BYTES);
        for (field, value) in [(NEXT, next), (STUB, copy), (POOL, pool)] {
            set_word(f, slot, field, value);
        }
        Ok(vec![offset(f, copy, stub.stride as i64), next])
    })?;

    let prototype = Prototype::new([Pointer, Isize, I32]).returning(I32);
    let arguments = [pages, materialize(f, code_bytes.into()), executable];
    let status = call_system(f, "mprotect", &prototype, &arguments)?;
    let refused = compare(f, IntCC::NotEqual, status, 0);
    when(f, refused, |f| call_libc(f, "munmap", &[pages, length], 0).map(drop))?;
    return_if(f, refused, null);
    let (list, item, word) = (zeroed(f, MAPPINGS)?, past[1], f.pointer);
    let list = data_address(f, list);
    let next = f.ins().atomic_rmw(word, OWN, AtomicRmwOp::Xchg, list, item);
    for (field, value) in [(0, next), (8, pages), (16, length)] {
        set_word(f, item, field, value);
    }
    if !stub.frames.is_empty() {
        notify(f, "fortlift_register_frames", None, |f| {
            let (frames, model) = (offset(f, item, MAPPING_BYTES), f.text(&stub.frames)?);
            copy_bytes(f, frames, model, stub.frames.len().into())?;
            let size = materialize(f, code_bytes.into());
            set_word(f, frames, stub.range, pages);
            set_word(f, frames, stub.range + 8, size);
            set_word(f, item, 24, frames);
            Ok([frames])
        })?;
    }
    let last = offset(f, past[1], -SLOT_BYTES);
    give_back(f, pool, first, last)
}

/// Puts a chain of slots on the free list.
fn give_back(f: &mut Emitter, pool: Value, first: Value, last: Value) -> Result<()> {
    locked(f, pool, |f| {
        let rest = stub::word(f, pool, FREE);
        set_word(f, last, NEXT, rest);
        set_word(f, pool, FREE, first);
        Ok(())
    })
}

/// A spin lock: it is held for a few instructions, and a compare-and-swap list has ABA races.
fn locked<T>(
    f: &mut Emitter,
    pool: Value,
    body: impl FnOnce(&mut Emitter) -> Result<T>,
) -> Result<T> {
    let (lock, word) = (offset(f, pool, LOCK.into()), f.pointer);
    until(f, lock, |f, _| {
        let one = materialize(f, 1.into());
        let before = f.ins().atomic_rmw(word, OWN, AtomicRmwOp::Xchg, lock, one);
        let busy = compare(f, IntCC::NotEqual, before, 0);
        when(f, busy, |f| call_libc(f, "sched_yield", &[], 0).map(drop))?;
        Ok((not(f, busy), lock))
    })?;
    let outcome = body(f)?;
    let zero = materialize(f, 0.into());
    f.ins().atomic_store(OWN, zero, lock);
    Ok(outcome)
}

fn call_system(
    f: &mut Emitter,
    name: &str,
    prototype: &Prototype,
    values: &[Value],
) -> Result<Value> {
    let arguments: Vec<_> = values.iter().map(|value| (*value).into()).collect();
    let plan = f.codegen.plan(prototype)?;
    let function = symbols::import_from_c(f, name, &plan.signature())?;
    let result = call_as_planned(f, function, &plan, &arguments)?;
    result.ok_or_else(|| error!(ArgumentCount, "{name} has no result"))?.scalar()
}

/// `do { (done, state) = body(state) } while !done`; gives the last state.
fn until(
    f: &mut Emitter,
    state: Value,
    body: impl FnOnce(&mut Emitter, Value) -> Result<(Flag, Value)>,
) -> Result<Value> {
    let [inside, after] = [(); 2].map(|()| f.builder.create_block());
    let current = f.builder.append_block_param(inside, f.pointer);
    jump(f, inside, &[state]);
    f.builder.switch_to_block(inside);
    let (done, next) = body(f, current)?;
    let done = truth(f, done);
    f.ins().brif(done, after, &[], inside, &[next.into()]);
    f.builder.seal_block(inside);
    continue_in(f, after);
    Ok(next)
}

fn return_if(f: &mut Emitter, condition: Flag, value: Value) {
    exit_if(f, condition, |f| f.ins().return_(&[value]));
}

fn offset(f: &mut Emitter, address: Value, bytes: i64) -> Value {
    resolve(f, Address::from(address).plus(bytes))
}

fn set_word(f: &mut Emitter, address: Value, field: i32, value: Value) {
    write(f, value, Address::from(address).plus(field));
}

/// The module's variable of this name: a cache line of its own, at first all zeros.
fn zeroed(f: &mut Emitter, name: &str) -> Result<DataId> {
    own_data(f, name, true, |_, zeros| {
        zeros.define_zeroinit(64);
        zeros.set_align(64);
    })
}
