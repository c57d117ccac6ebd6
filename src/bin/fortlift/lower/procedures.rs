//! Procedures as values.

use fortlift::cranelift_codegen::ir::{ExtFuncData, InstBuilder, types::I64};
use fortlift::cranelift_module::{FuncId, FuncOrDataId, Linkage};

use super::fault::{Result, refuse};
use super::function::Lowering;
use super::item::Item;
use crate::fir::Operation;

impl<'u> Lowering<'_, '_, 'u> {
    fn function_id(&mut self, function: &Operation<'_>) -> Result<FuncId> {
        let name = function.text("sym_name")?;
        let symbol = self.source.symbol(name);
        self.symbols.require_function(name, &symbol)?;
        if let Some(FuncOrDataId::Func(id)) = self.f.module().get_name(&symbol) {
            return Ok(id);
        }
        let signature = self.source.interface_of(self.plans, function)?.plan.signature();
        Ok(self.f.module().declare_function(&symbol, Linkage::Import, &signature)?)
    }

    pub fn function_address(&mut self, function: &Operation<'_>) -> Result<Item<'u>> {
        let id = self.function_id(function)?;
        let signature = self.f.module().declarations().get_function_decl(id).signature.clone();
        let (name, signature) =
            (self.external_name(0, id.as_u32()), self.f.builder().import_signature(signature));
        let function = self.f.builder().import_function(ExtFuncData {
            name,
            signature,
            colocated: false,
            patchable: false,
        });
        Ok(Item::Scalar(self.f.ins().func_addr(I64, function)))
    }

    pub fn embox_procedure(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        match *operation.operands.as_slice() {
            [code] => self.item(code).cloned(),
            _ => refuse("host link"),
        }
    }
}
