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
use cranelift_module::{DataDescription, DataId, FuncOrDataId, Linkage};
use target_lexicon::OperatingSystem;

use super::stub::{CODE, LINK, Stub};
use crate::abi::{CType, CallPlan, Prototype};
use crate::clif::{Address, Emitter, Flag, OWN};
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
/// An item is three words in its own mapping: the next item, the start and the length.
pub(crate) const MAPPINGS: &str = "fortlift.trampoline.mappings";
const MAPPING_BYTES: i64 = 24;

/// A multiple of every page size that Linux has on these machines.
const PAGE: usize = 1 << 16;
/// How many of a scope's newest trampolines are tried for reuse, so that a loop needs only one.
const SEARCH: i64 = 32;

// The same on all four of those machines.
const PROT_READ_WRITE: i32 = 3;
const PROT_READ_EXECUTE: i32 = 5;
const MAP_PRIVATE_ANONYMOUS: i32 = 0x22;

impl Emitter<'_, '_> {
    /// An address that takes `visible`'s arguments and calls by `full`, from `[scope, code, link]`.
    pub(super) fn trampoline(
        &mut self,
        visible: &CallPlan,
        full: &CallPlan,
        arguments: [Value; 3],
    ) -> Result<Value> {
        let target = self.target();
        ensure!(
            target.triple().operating_system == OperatingSystem::Linux,
            UnsupportedTarget,
            "a procedure with a host link has no plain address on {target}; use `call_boxed`"
        );
        let mut hasher = DefaultHasher::new();
        (full.prototype(), full.convention(), full.target()).hash(&mut hasher);
        let name = format!("fortlift.trampoline.{:016x}", hasher.finish());
        let signature = self.signature(&[self.pointer; 3], &[self.pointer]);
        let acquire = self.helper(&name, &signature, |f, parameters| {
            let pool = f.zeroed(&format!("{name}.pool"))?;
            let stub = f.compile_stub(visible, full, pool)?;
            f.acquire(pool, &stub, parameters).map(|address| vec![address])
        })?;
        let address = self.call_function(acquire, &arguments)[0];
        let failed = self.compare(IntCC::Equal, address, 0);
        self.report(
            failed,
            "the system gives no executable memory for an internal procedure",
            &[],
        )?;
        Ok(address)
    }

    /// Returns each slot of a scope to its pool, and leaves the scope empty.
    pub(super) fn release_trampolines(&mut self, scope: Value) -> Result<()> {
        let signature = self.signature(&[self.pointer], &[]);
        let release = self.helper("fortlift.trampoline.release", &signature, |f, parameters| {
            f.until(parameters[0], |f, slot| {
                let (next, pool) = (f.word(slot, NEXT), f.word(slot, POOL));
                f.give_back(pool, slot, slot)?;
                Ok((f.compare(IntCC::Equal, next, 0), next))
            })
            .map(|_| Vec::new())
        })?;
        let first = self.word(scope, 0);
        let used = self.compare(IntCC::NotEqual, first, 0);
        self.when(used, |f| {
            f.call_function(release, &[first]);
            let null = f.materialize(0.into());
            f.set_word(scope, 0, null);
            Ok(())
        })
    }

    /// The body of a pool's helper, which returns null if it cannot grow.
    fn acquire(&mut self, pool: DataId, stub: &Stub, parameters: &[Value]) -> Result<Value> {
        let (scope, code, link) = (parameters[0], parameters[1], parameters[2]);
        let (newest, pool) = (self.word(scope, 0), self.data_address(pool));
        let searched = self.builder.create_block();
        self.counted_loop(SEARCH.into(), &[newest], |f, _, state| {
            let (slot, more) = (state[0], f.builder.create_block());
            f.ins().brif(slot, more, &[], searched, &[]);
            f.continue_in(more);
            let mut same = Flag::Known(true);
            for (field, wanted) in [(CODE, code), (LINK, link), (POOL, pool)] {
                let held = f.word(slot, field);
                let equal = f.compare(IntCC::Equal, held, wanted);
                same = f.and(same, equal);
            }
            let address = f.word(slot, STUB);
            f.return_if(same, address);
            Ok(vec![f.word(slot, NEXT)])
        })?;
        self.jump(searched, &[]);
        self.continue_in(searched);

        let slot = self.until(pool, |f, _| {
            let slot = f.locked(pool, |f| {
                let slot = f.word(pool, FREE);
                let found = f.compare(IntCC::NotEqual, slot, 0);
                f.when(found, |f| {
                    let next = f.word(slot, NEXT);
                    f.set_word(pool, FREE, next);
                    Ok(())
                })
                .map(|()| slot)
            })?;
            let empty = f.compare(IntCC::Equal, slot, 0);
            f.when(empty, |f| f.grow(pool, stub))?;
            Ok((f.not(empty), slot))
        })?;
        for (field, value) in [(CODE, code), (LINK, link), (NEXT, newest)] {
            self.set_word(slot, field, value);
        }
        self.set_word(scope, 0, slot);
        Ok(self.word(slot, STUB))
    }

    /// Adds a mapping of stubs and their slots to the pool. Linux makes the instruction cache
    /// coherent when a fresh page becomes executable.
    fn grow(&mut self, pool: Value, stub: &Stub) -> Result<()> {
        use CType::{I32, Isize, Pointer};
        let count = (PAGE / stub.stride).max(1) as i64;
        let code_bytes = stub.stride.next_multiple_of(PAGE) as i64;
        let null = self.materialize(0.into());
        let length = self.materialize((code_bytes + count * SLOT_BYTES + MAPPING_BYTES).into());
        let [writable, private, no_file, executable] =
            [PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS, -1, PROT_READ_EXECUTE]
                .map(|number| self.integer(number.into(), types::I32));
        let prototype = Prototype::new([Pointer, Isize, I32, I32, I32, Isize]).returning(Pointer);
        let arguments = [null, length, writable, private, no_file, null];
        let pages = self.call_system("mmap", &prototype, &arguments)?;
        let failed = self.compare(IntCC::Equal, pages, -1);
        self.return_if(failed, null);

        let (model, first) = (self.text(&stub.code)?, self.offset(pages, code_bytes));
        let past = self.counted_loop(count.into(), &[pages, first], |f, _, state| {
            let (copy, slot) = (state[0], state[1]);
            let length = f.materialize((stub.code.len() as i64).into());
            f.call_libc("memcpy", &[copy, model, length], 1)?;
            for &(offset, addend, function) in &stub.addresses {
                let address = function.map_or(slot, |function| f.function_address(function));
                let address = f.offset(address, addend);
                f.write(address, Address::from(copy).plus(offset));
            }
            let next = f.offset(slot, SLOT_BYTES);
            for (field, value) in [(NEXT, next), (STUB, copy), (POOL, pool)] {
                f.set_word(slot, field, value);
            }
            Ok(vec![f.offset(copy, stub.stride as i64), next])
        })?;

        let prototype = Prototype::new([Pointer, Isize, I32]).returning(I32);
        let arguments = [pages, self.materialize(code_bytes.into()), executable];
        let status = self.call_system("mprotect", &prototype, &arguments)?;
        let refused = self.compare(IntCC::NotEqual, status, 0);
        self.when(refused, |f| f.call_libc("munmap", &[pages, length], 0).map(drop))?;
        self.return_if(refused, null);
        let (list, item, word) = (self.zeroed(MAPPINGS)?, past[1], self.pointer);
        let list = self.data_address(list);
        let next = self.ins().atomic_rmw(word, OWN, AtomicRmwOp::Xchg, list, item);
        for (field, value) in [(0, next), (8, pages), (16, length)] {
            self.set_word(item, field, value);
        }
        let last = self.offset(past[1], -SLOT_BYTES);
        self.give_back(pool, first, last)
    }

    /// The module's variable of this name: a cache line of its own, at first all zeros.
    fn zeroed(&mut self, name: &str) -> Result<DataId> {
        if let Some(FuncOrDataId::Data(id)) = self.module.get_name(name) {
            return Ok(id);
        }
        let id = self.module.declare_data(name, Linkage::Local, true, false)?;
        let mut zeros = DataDescription::new();
        zeros.define_zeroinit(64);
        zeros.set_align(64);
        self.module.define_data(id, &zeros)?;
        Ok(id)
    }

    /// Puts a chain of slots on the free list.
    fn give_back(&mut self, pool: Value, first: Value, last: Value) -> Result<()> {
        self.locked(pool, |f| {
            let rest = f.word(pool, FREE);
            f.set_word(last, NEXT, rest);
            f.set_word(pool, FREE, first);
            Ok(())
        })
    }

    /// A spin lock: it is held for a few instructions, and a compare-and-swap list has ABA races.
    fn locked<T>(&mut self, pool: Value, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (lock, word) = (self.offset(pool, LOCK.into()), self.pointer);
        self.until(lock, |f, _| {
            let one = f.materialize(1.into());
            let before = f.ins().atomic_rmw(word, OWN, AtomicRmwOp::Xchg, lock, one);
            let busy = f.compare(IntCC::NotEqual, before, 0);
            f.when(busy, |f| f.call_libc("sched_yield", &[], 0).map(drop))?;
            Ok((f.not(busy), lock))
        })?;
        let outcome = body(self)?;
        let zero = self.materialize(0.into());
        self.ins().atomic_store(OWN, zero, lock);
        Ok(outcome)
    }

    fn call_system(
        &mut self,
        name: &str,
        prototype: &Prototype,
        values: &[Value],
    ) -> Result<Value> {
        let arguments: Vec<_> = values.iter().map(|value| (*value).into()).collect();
        let result = self.call(name, &self.codegen.plan(prototype)?, &arguments)?;
        result.ok_or_else(|| error!(ArgumentCount, "{name} has no result"))?.scalar()
    }

    /// `do { (done, state) = body(state) } while !done`; gives the last state.
    fn until(
        &mut self,
        state: Value,
        body: impl FnOnce(&mut Self, Value) -> Result<(Flag, Value)>,
    ) -> Result<Value> {
        let [inside, after] = [(); 2].map(|()| self.builder.create_block());
        let current = self.builder.append_block_param(inside, self.pointer);
        self.jump(inside, &[state]);
        self.builder.switch_to_block(inside);
        let (done, next) = body(self, current)?;
        let done = self.truth(done);
        self.ins().brif(done, after, &[], inside, &[next.into()]);
        self.builder.seal_block(inside);
        self.continue_in(after);
        Ok(next)
    }

    fn return_if(&mut self, condition: Flag, value: Value) {
        let [leave, stay] = [(); 2].map(|()| self.builder.create_block());
        let condition = self.truth(condition);
        self.ins().brif(condition, leave, &[], stay, &[]);
        self.continue_in(leave);
        self.ins().return_(&[value]);
        self.continue_in(stay);
    }

    fn offset(&mut self, address: Value, bytes: i64) -> Value {
        self.resolve(Address::from(address).plus(bytes))
    }

    fn set_word(&mut self, address: Value, field: i32, value: Value) {
        self.write(value, Address::from(address).plus(field));
    }
}
