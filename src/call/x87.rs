//! Results on the x87 stack. Cranelift never touches that stack, so the call is made as if it
//! returned nothing, and a thunk moves the result. The thunks need no relocation.

use cranelift_codegen::ir::{InstBuilder, Value, types};
use cranelift_codegen::isa::CallConv;
use cranelift_module::{FuncId, Linkage};

use super::pieces::reinterpret;
use crate::abi::{CallPlan, Machine};
use crate::clif::memory::{read, stack, write};
use crate::clif::symbols::{call_function, find_function};
use crate::clif::{Address, Emitter, symbols};
use crate::error::Result;

#[derive(Clone, Copy)]
pub(super) enum Move {
    Pop,
    Push,
}

/// `fstpt (%rdi); ret`.
const POP: &[u8] = &[0xdb, 0x3f, 0xc3];
/// `fldt (%rdi); ret`.
const PUSH: &[u8] = &[0xdb, 0x2f, 0xc3];

/// The thunk that the plan's result needs, if any.
pub(super) fn x87_thunk(
    f: &mut Emitter,
    plan: &CallPlan,
    direction: Move,
) -> Result<Option<FuncId>> {
    if plan.results().iter().all(|slot| slot.machine != Machine::X87) {
        return Ok(None);
    }
    let (name, code) = match direction {
        Move::Pop => ("fortlift.x87.pop", POP),
        Move::Push => ("fortlift.x87.push", PUSH),
    };
    if let Some(id) = find_function(f, name) {
        return Ok(Some(id));
    }
    let mut signature = symbols::signature(f, &[types::I64], &[]);
    signature.call_conv = CallConv::SystemV;
    let id = f.module.declare_function(name, Linkage::Local, &signature)?;
    f.module.define_function_bytes(id, 16, code, &[])?;
    Ok(Some(id))
}

/// Even an unused result is popped: a ninth left on the stack would make every result NaN.
pub(super) fn pop_x87(f: &mut Emitter, thunk: FuncId, count: usize) -> Vec<Value> {
    let pop = |_| {
        let place = stack(f, 16, 16);
        call_function(f, thunk, &[place]);
        // A load that is wider than the store before it stalls the processor.
        let significand = read(f, types::I64, Address::from(place));
        let exponent = read(f, types::I16, Address::from(place).plus(8));
        let exponent = reinterpret(f, exponent, types::I64);
        f.ins().iconcat(significand, exponent)
    };
    (0..count).map(pop).collect()
}

pub(super) fn push_x87(f: &mut Emitter, thunk: FuncId, values: &[Value]) {
    for value in values.iter().rev() {
        let place = stack(f, 16, 16);
        write(f, *value, place);
        call_function(f, thunk, &[place]);
    }
}
