//! Carrying out a plan, and taking over its result.

use cranelift_codegen::ir::Value;

use super::invoke::Invocation;
use super::operand::Operand;
use super::planner::{Outcome, Plan, Work};
use crate::clif::{Emitter, integer_type};
use crate::descriptor::{Actual, Contents, Scalar, Temporary};
use crate::error::{Result, error};
use crate::kernels::check_fit;
use crate::layout::Field;
use crate::table::Role;
use crate::types::Category;

impl Emitter<'_, '_> {
    pub(super) fn emit_checks(&mut self, plan: &Plan) -> Result<()> {
        plan.checks.iter().try_for_each(|check| self.emit_check(plan.name, check))
    }

    pub(super) fn scalar_result(&mut self, plan: Plan) -> Result<Scalar> {
        if matches!(&plan.work, Work::Runtime(call) if call.result_role() == Some(&Role::ResultDescriptor))
        {
            let result = self.temporary_result(plan)?;
            let value = self.get(&result)?;
            return self.free(result).map(|()| value);
        }
        self.emit_checks(&plan)?;
        match plan.work {
            Work::Kernel(kernel) => self.run_kernel(kernel, Self::kernel_scalar),
            Work::Runtime(call) if matches!(call.result_role(), Some(Role::Value(_))) => {
                let place = self.stack(plan.outcome.ty.size(self.target()).unwrap_or(0), 16);
                self.invoke(call, place.into())?;
                let view = self.embox_scalar(place, plan.outcome.ty)?;
                self.get(&view)
            }
            Work::Runtime(call) => self.returned(plan.name, call, &plan.outcome),
            Work::Comparison(..) => Err(error!(Rank, "an array cannot be a `Scalar`")),
        }
    }

    pub(super) fn temporary_result(&mut self, plan: Plan) -> Result<Temporary> {
        self.emit_checks(&plan)?;
        let (call, outcome) = match plan.work {
            Work::Kernel(kernel) => return self.run_kernel(kernel, Self::kernel_array),
            Work::Comparison(x, y) => return self.compared(x, y),
            Work::Runtime(call) => (call, plan.outcome),
        };
        if call.result_role() == Some(&Role::ResultDescriptor) {
            let descriptor = self.descriptor_slot(outcome.shape.len());
            self.invoke(call, descriptor.into())?;
            return Ok(self.adopt(descriptor, &outcome));
        }
        let contents = self.contents_of(&outcome);
        let result = self.new_temporary(contents, &[])?;
        if matches!(call.result_role(), Some(Role::Value(_))) {
            self.invoke(call, result.base.base.into())?;
        } else {
            let value = self.returned(plan.name, call, &outcome)?;
            self.set(&result, value)?;
        }
        Ok(result)
    }

    /// The value that an entry returns, in the kind that Fortran gives it.
    fn returned(&mut self, name: &str, call: Invocation, outcome: &Outcome) -> Result<Scalar> {
        let value = self.invoke_for_value(call, Actual::Absent)?;
        let scalar = Scalar::from_c(outcome.ty, value)?;
        if !outcome.ty.category().is_integral() {
            return Ok(scalar);
        }
        let ty = integer_type(outcome.ty.kind().into());
        if self.type_of(scalar.value()) == self.pointer
            && outcome.ty.category() == Category::Integer
        {
            check_fit(self, name, scalar.value().into(), outcome.ty)?;
        }
        Ok(Scalar::new(outcome.ty, self.integer(scalar.value().into(), ty)))
    }

    fn contents_of(&mut self, outcome: &Outcome) -> Contents {
        match outcome.like {
            Some(Operand::View(view)) => view.contents,
            Some(operand) => {
                Contents { bytes: self.bytes_of(operand), ..self.contents(&outcome.ty.into()) }
            }
            None => self.contents(&outcome.ty.into()),
        }
    }

    /// The result that the runtime allocated. What was known before the call stays a constant, for
    /// the checks and kernels that consume it.
    fn adopt(&mut self, descriptor: Value, outcome: &Outcome) -> Temporary {
        let mut contents = self.contents_of(outcome);
        if outcome.like.is_none() && outcome.ty.category() == Category::Character {
            contents.bytes = self.read_field(descriptor, Field::ElementLength).into();
        }
        let mut shape = Vec::with_capacity(outcome.shape.len());
        for (position, extent) in outcome.shape.iter().enumerate() {
            shape.push(match extent {
                Some(extent) => *extent,
                None => self.read_field(descriptor, Field::Extent(position)).into(),
            });
        }
        let base = self.read_field(descriptor, Field::Base);
        Temporary::new(self.contiguous_view(base, contents, &shape), outcome.components)
    }
}
