//! Procedures that are too long to optimise.
//!
//! Register allocation costs the number of live values times the branches and calls that they live
//! across. Variables in registers, and the addresses that Cranelift's optimiser shares, live across
//! most of a procedure, so its cost would grow as the square of its length.

use cranelift_codegen::ir::GlobalValueData;
use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, control::ControlPlane};
use cranelift_module::{FuncId, Module, ModuleError, ModuleReloc};

use super::fault::{Required, Result};
use crate::compiler::fir::Operation;

const MAX_BRANCHES_AND_CALLS: usize = 3000;

impl Operation<'_> {
    pub(super) fn is_lengthy(&self) -> bool {
        let mut length = 0;
        self.walk(&mut |operation| {
            length += operation.successors.len() + 2 * operation.regions.len();
            length += usize::from(operation.name == "fir.call");
        });
        length > MAX_BRANCHES_AND_CALLS
    }
}

/// A module's ISA with its optimiser off.
pub struct Unoptimised(OwnedTargetIsa);

impl Unoptimised {
    pub fn new(like: &dyn TargetIsa) -> Result<Self> {
        let mut flags = settings::builder();
        for flag in like.flags().iter().filter(|flag| flag.name != "opt_level") {
            flags.set(flag.name, &flag.value_string()).ok().required()?;
        }
        let isa = isa::Builder::from_target_isa(like).finish(settings::Flags::new(flags));
        Ok(Self(isa.map_err(ModuleError::from)?))
    }

    pub fn define(&self, module: &mut dyn Module, id: FuncId, context: &mut Context) -> Result<()> {
        // A JIT's parts may lie further apart than a relative address reaches.
        context.func.dfg.ext_funcs.values_mut().for_each(|callee| callee.colocated = false);
        for value in context.func.global_values.values_mut() {
            if let GlobalValueData::Symbol { colocated, .. } = value {
                *colocated = false;
            }
        }
        context.compile(&*self.0, &mut ControlPlane::default()).map_err(ModuleError::from)?;
        let code = &context.compiled_code().required()?.buffer;
        let convert = |relocation| ModuleReloc::from_mach_reloc(relocation, &context.func, id);
        let relocations: Vec<_> = code.relocs().iter().map(convert).collect();
        Ok(module.define_function_bytes(id, code.alignment.into(), code.data(), &relocations)?)
    }
}
