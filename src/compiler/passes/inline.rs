//! With `-O`, small procedures are inlined, one level deep. A call costs more in Cranelift's code
//! than in `flang -O0`'s, which has no registers to save.

use std::{borrow::Cow, collections::HashMap};

use cranelift_codegen::inline::{Inline, InlineCommand};
use cranelift_codegen::ir::{
    ArgumentPurpose, ExternalName, FuncRef, Function, GlobalValueData, Inst, Opcode,
    UserExternalName, Value,
};
use cranelift_codegen::{Context, isa::TargetIsa, verify_function};
use cranelift_module::{FuncId, ModuleError};

use crate::error::Result;

/// A function of more operations is not lowered ahead of the others to see whether it is small.
pub const MAX_OPERATIONS: usize = 80;
const MAX_INSTRUCTIONS: usize = 150;
/// Each call site gets stack slots of its own.
const MAX_FRAME: u32 = 256;

#[derive(Default)]
pub struct Inliner {
    /// Of small procedures.
    bodies: HashMap<FuncId, Function>,
    /// What each global value that inlining has added should name.
    symbols: Vec<Option<UserExternalName>>,
}

impl Inliner {
    pub fn offer(&mut self, id: FuncId, body: &Function, isa: &dyn TargetIsa) {
        // Inlining would not make the copy that a struct argument stands for.
        let is_plain = body
            .signature
            .params
            .iter()
            .all(|parameter| parameter.purpose == ArgumentPurpose::Normal);
        let is_small =
            body.dfg.num_insts() <= MAX_INSTRUCTIONS && body.fixed_stack_size() <= MAX_FRAME;
        if is_plain && is_small && verify_function(body, isa).is_ok() {
            self.bodies.insert(id, body.clone());
        }
    }

    /// Cranelift 0.135 appends a callee's global values with the callee's numbers for their names,
    /// which mean other symbols in the caller. So they are named again.
    pub fn expand(&mut self, context: &mut Context) -> Result<()> {
        let own = context.func.global_values.len();
        context.inline(&mut *self).map_err(ModuleError::from)?;
        let function = &mut context.func;
        for (value, symbol) in function.global_values.keys().skip(own).zip(self.symbols.drain(..)) {
            let symbol = symbol.map(|symbol| function.declare_imported_user_function(symbol));
            if let (GlobalValueData::Symbol { name, .. }, Some(symbol)) =
                (&mut function.global_values[value], symbol)
            {
                *name = ExternalName::User(symbol);
            }
        }
        Ok(())
    }
}

impl Inline for Inliner {
    fn inline(
        &mut self,
        caller: &Function,
        _: Inst,
        _: Opcode,
        callee: FuncRef,
        _: &[Value],
    ) -> InlineCommand<'_> {
        let ExternalName::User(name) = caller.dfg.ext_funcs[callee].name else {
            return InlineCommand::KeepCall;
        };
        let id = FuncId::from_u32(caller.params.user_named_funcs()[name].index);
        let Some(body) = self.bodies.get(&id) else { return InlineCommand::KeepCall };
        self.symbols.extend(body.global_values.values().map(|value| match value {
            GlobalValueData::Symbol { name: ExternalName::User(name), .. } => {
                Some(body.params.user_named_funcs()[*name].clone())
            }
            _ => None,
        }));
        InlineCommand::Inline { callee: Cow::Borrowed(body), visit_callee: false }
    }
}
