//! The caller's side of a plan.

use cranelift_codegen::ir::{Signature, Value};
use cranelift_module::FuncId;

use super::pieces::{padding, put_together, take_apart};
use super::promotion::promote;
use super::thunk::{call_through, thunk};
use super::x87::{pop_x87, x87_thunk};
use super::{CValue, value::require_c_value};
use crate::abi::{CType, CallPlan, Content, Machine};
use crate::clif::symbols::{call_address, call_as, function_address, import, require_machine};
use crate::clif::validate::{require_open_block, require_type};
use crate::clif::{Emitter, frame::require_frame_room, memory::aligned_stack};
use crate::error::{Result, ensure};

/// The function to call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Callee<'s> {
    /// The function of this name, which is imported unless the module has it.
    Symbol(&'s str),
    /// A function of the module, declared with the plan's signature. A variadic one may be
    /// declared without the arguments that stand for `...`.
    Function(FuncId),
    /// The function at this address.
    Pointer(Value),
}

impl<'s> From<&'s str> for Callee<'s> {
    fn from(symbol: &'s str) -> Self {
        Self::Symbol(symbol)
    }
}

impl From<FuncId> for Callee<'_> {
    fn from(function: FuncId) -> Self {
        Self::Function(function)
    }
}

impl From<Value> for Callee<'_> {
    fn from(address: Value) -> Self {
        Self::Pointer(address)
    }
}

/// A callee that has been checked, and declared in the module.
enum Resolved {
    Function(FuncId),
    Pointer(Value),
}

impl Resolved {
    fn address(self, f: &mut Emitter) -> Result<Value> {
        match self {
            Self::Function(id) => function_address(f, id),
            Self::Pointer(address) => Ok(address),
        }
    }
}

impl Emitter<'_, '_> {
    /// Calls a function by its plan, and gives its result.
    ///
    /// For a function that returns a character, pass the buffer as an extra first argument. A struct
    /// result is in a stack slot that belongs to this call site.
    pub fn call<'s>(
        &mut self,
        callee: impl Into<Callee<'s>>,
        plan: &CallPlan,
        arguments: &[CValue],
    ) -> Result<Option<CValue>> {
        require_open_block(self)?;
        require_machine_of(self, plan)?;
        require_frame_room(self, struct_bytes(plan)?)?;
        let types: Vec<_> = plan.passed_types().collect();
        ensure!(
            arguments.len() == types.len(),
            ArgumentCount,
            "{} takes {} arguments, but was given {}",
            plan.prototype(),
            types.len(),
            arguments.len()
        );
        for (position, (ty, argument)) in plan.input_types().zip(arguments).enumerate() {
            require_c_value(self, plan.target(), ty, *argument)
                .map_err(|error| error.within(format_args!("argument {}", position + 1)))?;
        }
        let signature = plan.signature();
        let callee = resolve_callee(self, callee.into(), plan, &signature)?;
        let thunk = thunk(self, plan)?;
        let pop = x87_thunk(self, plan, super::x87::Move::Pop)?;

        let arguments = promote(self, plan, arguments)?;
        let (mut values, mut carriers) = (Vec::with_capacity(plan.arguments().len()), Vec::new());
        for slot in plan.arguments() {
            values.push(match (plan.input_of(slot), plan.output_type()) {
                (Some(input), _) => take_apart(self, plan, slot, types[input], arguments[input])?,
                (None, Some(result)) if slot.content != Content::Padding => {
                    let layout = plan.target().layout(result)?;
                    let place = aligned_stack(self, layout.size, layout.align);
                    carriers.push((slot, place));
                    place
                }
                _ => padding(self, plan, slot),
            });
        }
        let mut returned = match (callee, thunk) {
            (callee, Some(thunk)) => {
                let address = callee.address(self)?;
                call_through(self, thunk, address, values)?
            }
            (Resolved::Function(id), None) => call_as(self, id, signature, &values)?,
            (Resolved::Pointer(address), None) => call_address(self, address, signature, &values),
        };
        if let Some(pop) = pop {
            let count = plan.results().iter().filter(|slot| slot.machine == Machine::X87).count();
            returned = pop_x87(self, pop, count);
        }
        carriers.extend(plan.results().iter().zip(returned));
        plan.output_type().map(|ty| put_together(self, plan, ty, &carriers)).transpose()
    }
}

/// Calls a function of the module by a plan, whatever signature it was declared with.
pub(crate) fn call_as_planned(
    f: &mut Emitter,
    function: FuncId,
    plan: &CallPlan,
    arguments: &[CValue],
) -> Result<Option<CValue>> {
    let address = function_address(f, function)?;
    f.call(address, plan, arguments)
}

/// A plan may be for another system than the emitter's, as with `ms_abi`, but not for another
/// machine.
pub(super) fn require_machine_of(f: &Emitter, plan: &CallPlan) -> Result<()> {
    require_machine(f, plan.target())?;
    require_machine(f, f.target())?;
    // Cranelift copies a block with `memcpy`, which it calls by the plan's convention.
    let copies = plan.arguments().iter().any(|slot| matches!(slot.machine, Machine::Block(_)));
    ensure!(
        !(copies && f.target().is_windows()),
        Unsupported,
        "code for {} cannot pass a value on the stack as {} does",
        f.target(),
        plan.target()
    );
    Ok(())
}

pub(crate) fn callee_address(f: &mut Emitter, callee: Callee, plan: &CallPlan) -> Result<Value> {
    resolve_callee(f, callee, plan, &plan.signature())?.address(f)
}

fn resolve_callee(
    f: &mut Emitter,
    callee: Callee,
    plan: &CallPlan,
    planned: &Signature,
) -> Result<Resolved> {
    match callee {
        Callee::Symbol(name) => import(f, name, planned).map(Resolved::Function),
        Callee::Pointer(address) => {
            require_type(f, "the callee", address, f.pointer).map(|()| Resolved::Pointer(address))
        }
        Callee::Function(id) => {
            let declarations = f.module.declarations();
            let (count, _) = declarations.get_functions().size_hint();
            ensure!(
                (id.as_u32() as usize) < count,
                Builder,
                "{id} is not a function of this module"
            );
            let declared = &declarations.get_function_decl(id).signature;
            let is_named_part = plan.prototype().is_variadic()
                && planned.params.starts_with(&declared.params)
                && (&declared.returns, declared.call_conv) == (&planned.returns, planned.call_conv);
            ensure!(
                declared == planned || is_named_part,
                ArgumentType,
                "{id} is declared as {declared}, but the plan is for {planned}"
            );
            Ok(Resolved::Function(id))
        }
    }
}

/// The bytes of the structs that a plan passes and returns by value: a call may need a stack slot
/// for each, and room to align it.
pub(crate) fn struct_bytes(plan: &CallPlan) -> Result<u64> {
    let types = plan.input_types().chain(plan.output_type());
    let structs = types.filter(|ty| matches!(ty, CType::Struct(_)));
    structs.map(|ty| plan.target().layout(ty).map(|it| u64::from(it.size + it.align))).sum()
}
