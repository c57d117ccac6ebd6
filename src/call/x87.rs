//! Results on the x87 stack. Cranelift never touches that stack, so the call is made as if it
//! returned nothing, and a thunk moves the result. The thunks need no relocation.

use cranelift_codegen::ir::{InstBuilder, Value, types};
use cranelift_codegen::isa::CallConv;
use cranelift_module::{FuncId, Linkage};

use crate::abi::{CallPlan, Machine};
use crate::clif::{Address, Emitter};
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

impl Emitter<'_, '_> {
    /// The thunk that the plan's result needs, if any.
    pub(super) fn x87_thunk(&mut self, plan: &CallPlan, direction: Move) -> Result<Option<FuncId>> {
        if plan.results().iter().all(|slot| slot.machine != Machine::X87) {
            return Ok(None);
        }
        let (name, code) = match direction {
            Move::Pop => ("fortlift.x87.pop", POP),
            Move::Push => ("fortlift.x87.push", PUSH),
        };
        if let Some(id) = self.find_function(name) {
            return Ok(Some(id));
        }
        let mut signature = self.signature(&[types::I64], &[]);
        signature.call_conv = CallConv::SystemV;
        let id = self.module.declare_function(name, Linkage::Local, &signature)?;
        self.module.define_function_bytes(id, 16, code, &[])?;
        Ok(Some(id))
    }

    /// Even an unused result is popped: a ninth left on the stack would make every result NaN.
    pub(super) fn pop_x87(&mut self, thunk: FuncId, count: usize) -> Vec<Value> {
        let pop = |_| {
            let place = self.stack(16, 16);
            self.call_function(thunk, &[place]);
            // A load that is wider than the store before it stalls the processor.
            let significand = self.read(types::I64, Address::from(place));
            let exponent = self.read(types::I16, Address::from(place).plus(8));
            let exponent = self.reinterpret(exponent, types::I64);
            self.ins().iconcat(significand, exponent)
        };
        (0..count).map(pop).collect()
    }

    pub(super) fn push_x87(&mut self, thunk: FuncId, values: &[Value]) {
        for value in values.iter().rev() {
            let place = self.stack(16, 16);
            self.write(*value, place);
            self.call_function(thunk, &[place]);
        }
    }
}
