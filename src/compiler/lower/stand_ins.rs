//! Functions that stand in for entries of the runtime, for one type and rank. Each takes the entry's
//! arguments, and passes them on in an unusual case, errors included.

use std::rc::Rc;

use crate::abi::CallPlan;
use crate::{CValue, Descriptor, ElementType, Expression, View};
use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC};
use cranelift_module::{FuncId, Linkage};

use super::Source;
use super::fault::{Required, Result};
use super::function::Lowering;
use super::item::Item;
use super::signatures::Rules;
use crate::compiler::fir::Operation;

#[derive(Clone, Copy, Debug)]
pub enum Task {
    Assign,
    /// Assigns a scalar to an array.
    Fill,
    Sum,
    DotProduct,
}

/// One that has been called, and is still to be defined.
pub struct StandIn<'u> {
    pub id: FuncId,
    pub plan: Rc<CallPlan>,
    /// Its first call.
    pub call: &'u Operation<'u>,
    pub source: &'u Source<'u>,
    task: Task,
    ty: ElementType,
    rank: usize,
}

impl<'u> Lowering<'_, '_, 'u> {
    pub fn call_stand_in(
        &mut self,
        task: Task,
        (ty, rank): (ElementType, usize),
        call: &'u Operation<'u>,
    ) -> Result<Vec<Item<'u>>> {
        let name = format!("run.{task:?}.{}.{rank}", ty.kind());
        if self.f.module().get_name(&name).is_none() {
            let plan = self.interface_for(&call.operands, &call.results, Rules::Flang)?.plan;
            let id = self.f.module().declare_function(&name, Linkage::Local, &plan.signature())?;
            let source = self.source;
            self.symbols.stand_ins.push(StandIn { id, plan, call, source, task, ty, rank });
        }
        self.call_with(call, name.as_str().into(), Rules::Flang)
    }

    pub fn stand_in(&mut self, own: &StandIn<'_>) -> Result<()> {
        let arguments = self.f.enter(&own.plan)?;
        let view = |this: &mut Self, position: usize, rank| -> Result<View> {
            let address = arguments.get(position).required()?.scalar()?;
            Ok(this.f.load(&Descriptor::new(address, own.ty, rank))?)
        };
        let runtime = self.block(&[]);
        self.f.builder().set_cold_block(runtime);
        let (unusual, first) = (self.edge(runtime, &[])?, view(self, 0, own.rank)?);
        let result = match own.task {
            Task::Sum => Some(self.compensated_sum(&first, &unusual)?),
            task => {
                let second = view(self, 1, if let Task::Fill = task { 0 } else { own.rank })?;
                let clash = self.clash(&first, &second)?;
                self.follow_if(clash, &unusual);
                match task {
                    Task::DotProduct => Some(self.dot_product(&first, &second)?),
                    _ => {
                        self.f.assign_elements(&first, &Expression::from(&second)).map(|()| None)?
                    }
                }
            }
        };
        self.f.leave(&own.plan, result.map(CValue::from))?;

        self.enter_sealed(runtime);
        let entry = own.call.text("callee")?;
        self.symbols.require_function(entry, entry)?;
        let result = self.f.call(entry, &own.plan, &arguments)?;
        Ok(self.f.leave(&own.plan, result)?)
    }

    /// Whether either is unallocated, or their shapes differ.
    fn clash(&mut self, to: &View, from: &View) -> Result<Value> {
        let (x, y) = (self.f.address(to)?, self.f.address(from)?);
        let lower = self.f.ins().umin(x, y);
        let mut clash = self.compare_with(IntCC::Equal, lower, 0);
        for (m, n) in to.shape().zip(from.shape()) {
            let (m, n) = (self.f.value(m)?, self.f.value(n)?);
            let differ = self.f.ins().icmp(IntCC::NotEqual, m, n);
            clash = self.f.ins().bor(clash, differ);
        }
        Ok(clash)
    }
}
