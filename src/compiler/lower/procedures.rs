//! Procedures as values.

use crate::Callee;

use super::fault::{Fault, Required, Result};
use super::function::Lowering;
use super::item::Item;
use super::signatures::Rules;
use crate::compiler::fir::{Operation, Type};

impl<'u> Lowering<'_, '_, 'u> {
    /// Opens a scope for trampolines, if the function passes on an internal procedure.
    pub fn begin_host(&mut self, function: &Operation<'_>) -> Result<()> {
        let mut needed = false;
        function.walk(&mut |operation| {
            needed |= operation.name == "fir.emboxproc" && operation.operands.len() > 1;
        });
        self.host = needed.then(|| self.f.enter_host()).transpose()?;
        Ok(())
    }

    pub fn function_address(&mut self, function: &Operation<'_>) -> Result<Item<'u>> {
        let name = function.text("sym_name")?;
        let symbol = self.source.symbol(name);
        self.symbols.require_function(name, &symbol)?;
        let interface =
            self.source.interface_of(self.plans, function, Rules::new(function.binds_c()))?;
        let code = self.f.embox_procedure(Callee::Symbol(&symbol), &interface.plan)?.code();
        if function.binds_c() {
            self.c_functions.insert(code);
        }
        Ok(Item::Scalar(code))
    }

    /// As in Flang, a procedure box is a plain address: that of a trampoline, if it has a host.
    pub fn embox_procedure(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let &[procedure, link] = operation.operands.as_slice() else {
            return self.item(operation.first()?).cloned();
        };
        let Type::Function { parameters, results } = self.kind_of(procedure) else {
            return Err(Fault::Malformed);
        };
        let (code, link) = (self.scalar(procedure)?, self.scalar(link)?);
        let rules = Rules::new(self.c_functions.contains(&code));
        let interface = self.source.interface(self.plans, parameters, results, rules)?;
        let boxed = self.f.embox_procedure(code, &interface.plan)?;
        let boxed = boxed.with_host(link, self.host.required()?);
        Ok(Item::Scalar(self.f.procedure_argument(&boxed)?.scalar()?))
    }
}
