//! The callee's side of a plan: functions that C or Fortran calls.

use cranelift_codegen::ir::{InstBuilder, Value};

use super::pieces::{put_together, take_apart, write_c_value};
use super::promotion::demote;
use super::x87::{Move, push_x87, x87_thunk};
use super::{CValue, caller::require_machine_of, value::require_c_value};
use crate::abi::{CallPlan, Content, Operand};
use crate::clif::control::{continue_in, jump};
use crate::clif::{Emitter, names::require_imports, validate::require_open_block};
use crate::error::{Result, ensure, error};

const FEW_PARAMETERS: usize = 32;

impl Emitter<'_, '_> {
    /// The arguments of the function being built, whose signature must be the plan's.
    ///
    /// If the function has no block yet, this makes its entry block and moves there. The buffer for
    /// a character result comes as an extra first argument. With a variadic plan, the function
    /// serves the calls that pass just those arguments.
    pub fn enter(&mut self, plan: &CallPlan) -> Result<Vec<CValue>> {
        require_planned(self, plan)?;
        require_imports(self)?;
        if self.builder.current_block().or(self.builder.func.layout.entry_block()).is_none() {
            let entry = self.builder.create_block();
            self.builder.append_block_params_for_function_params(entry);
            continue_in(self, entry);
        }
        let values = machine_parameters(self)?;
        self.builder.ensure_inserted_block();
        // Cranelift's verifier goes through a block's parameters at each of its instructions.
        let is_in_entry = self.builder.current_block() == self.builder.func.layout.entry_block();
        if is_in_entry && values.len() > FEW_PARAMETERS {
            let body = self.builder.create_block();
            jump(self, body, &[]);
            continue_in(self, body);
        }
        let mut carriers: Vec<_> = plan.passed_types().map(|ty| (ty, Vec::new())).collect();
        for (slot, value) in plan.arguments().iter().zip(values) {
            if let Some(input) = plan.input_of(slot) {
                carriers[input].1.push((slot, value));
            }
        }
        let passed = carriers.iter().map(|(ty, carriers)| put_together(self, plan, ty, carriers));
        let mut arguments = passed.collect::<Result<Vec<_>>>()?;
        demote(self, plan, &mut arguments).map(|()| arguments)
    }

    /// Returns from a function begun with [`enter`](Self::enter). This ends the current block.
    pub fn leave(&mut self, plan: &CallPlan, result: Option<CValue>) -> Result<()> {
        require_planned(self, plan)?;
        let parameters = machine_parameters(self)?;
        let mut values = Vec::new();
        match (plan.output_type(), result) {
            // Flang's functions hand back the buffer for a character result, which leads the arguments.
            (None, None) => values.extend(parameters.iter().take(plan.results().len())),
            (None, Some(_)) => {
                return Err(error!(ArgumentCount, "{} returns no value", plan.prototype()));
            }
            (Some(ty), None) => {
                return Err(error!(ArgumentCount, "the function must return a {ty}"));
            }
            (Some(ty), Some(result)) => {
                require_c_value(self, plan.target(), ty, result)
                    .map_err(|error| error.within("the result"))?;
                let push = x87_thunk(self, plan, Move::Push)?;
                let mut slots = plan.arguments().iter().zip(parameters);
                if let Some((_, place)) =
                    slots.find(|(slot, _)| slot.content == Content::Address(Operand::Result))
                {
                    write_c_value(self, result, plan.target().layout(ty)?.size, place)?;
                }
                for slot in plan.results() {
                    values.push(take_apart(self, plan, slot, ty, result)?);
                }
                if let Some(push) = push {
                    push_x87(self, push, &std::mem::take(&mut values));
                }
            }
        }
        self.ins().return_(&values);
        Ok(())
    }
}

fn require_planned(f: &Emitter, plan: &CallPlan) -> Result<()> {
    require_machine_of(f, plan)?;
    let (actual, planned) = (&f.builder.func.signature, plan.signature());
    ensure!(
        *actual == planned,
        ArgumentType,
        "the function's signature is {actual}, but the plan's is {planned}"
    );
    Ok(())
}

fn machine_parameters(f: &Emitter) -> Result<Vec<Value>> {
    require_open_block(f)?;
    let function = &f.builder.func;
    let entry = function.layout.entry_block().or(f.builder.current_block());
    let values = entry.map_or(&[][..], |entry| function.dfg.block_params(entry));
    let expected = function.signature.params.iter().map(|parameter| parameter.value_type);
    ensure!(
        values.iter().map(|value| f.type_of(*value)).eq(expected),
        Builder,
        "the entry block lacks the function's parameters; call `append_block_params_for_function_params`"
    );
    Ok(values.to_vec())
}
