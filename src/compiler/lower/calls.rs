//! Calls, and their arguments and results.

use std::rc::Rc;

use crate::abi::{CType, CallPlan, Convention, Float, Prototype};
use crate::{CValue, Callee};
use cranelift_codegen::ir::{Value, types::*};

use super::boxes::Boxed;
use super::fault::{Fault, Required, Result, require};
use super::function::Lowering;
use super::item::Item;
use super::layout::Form;
use super::signatures::{Delivery, Interface, Rules};
use crate::compiler::fir::{Operation, Type, TypeId, ValueId};

fn float_in(ty: &CType) -> Option<Float> {
    if let CType::Float(float) | CType::Complex(float) = ty { Some(*float) } else { None }
}

impl<'u> Lowering<'_, '_, 'u> {
    pub fn call(&mut self, operation: &'u Operation<'u>) -> Result<Vec<Item<'u>>> {
        let Ok(name) = operation.text("callee") else {
            let address = self.scalar(operation.first()?)?;
            return self.call_with(operation, address.into(), Rules::new(operation.binds_c()));
        };
        if let Some(intrinsic) = name.strip_prefix("llvm.") {
            return self.llvm_intrinsic(intrinsic, operation);
        }
        self.shortcut(name, operation)?.map_or_else(|| self.call_named(name, operation), Ok)
    }

    pub fn call_named(&mut self, name: &str, operation: &Operation<'_>) -> Result<Vec<Item<'u>>> {
        let symbol = self.source.symbol(name);
        self.symbols.require_function(name, &symbol)?;
        self.call_with(operation, symbol.as_str().into(), self.symbols.rules(name, &symbol))
    }

    /// Unless the callee is a symbol, the first operand is not an argument but says what to call.
    pub fn call_with(
        &mut self,
        operation: &Operation<'_>,
        callee: Callee<'_>,
        rules: Rules,
    ) -> Result<Vec<Item<'u>>> {
        let operands = &operation.operands[usize::from(!matches!(callee, Callee::Symbol(_)))..];
        let interface = self.interface_for(operands, &operation.results, rules)?;
        let result = operation.results.first().map(|value| self.type_of(*value));

        let (mut arguments, mut destination) = (Vec::new(), None);
        if interface.delivery == Delivery::Hidden {
            let place = match self.saved_results.get(&operation.results[0]) {
                Some(&address) if self.items.contains_key(&address) => {
                    self.in_place.insert(operation.results[0]);
                    self.place(address)?
                }
                _ => self.temporary_for(result.required()?)?,
            };
            arguments.push(self.address(place).into());
            destination = Some(place);
        }
        for (operand, ty) in
            operands.iter().zip(&interface.plan.prototype().parameters()[arguments.len()..])
        {
            arguments.push(self.argument(*operand, ty)?);
        }
        let returned = self.f.call(callee, &interface.plan, &arguments)?;

        let Some(ty) = result else { return Ok(Vec::new()) };
        Ok(vec![match (returned, destination, arguments.as_slice()) {
            (Some(value), ..) => self.received(value, ty)?,
            (_, Some(place), _) if self.source.form(ty) == Form::Box => {
                Item::Box(Boxed::Stored(self.address(place)))
            }
            (_, Some(place), _) => Item::Stored(place),
            (_, _, &[CValue::Scalar(buffer), CValue::Scalar(length), ..])
                if interface.delivery == Delivery::Buffer =>
            {
                Item::Pair(buffer, length)
            }
            _ => Item::Undefined,
        }])
    }

    pub fn interface_for(
        &mut self,
        arguments: &[ValueId],
        results: &[ValueId],
        rules: Rules,
    ) -> Result<Interface> {
        let [parameters, results] = [arguments, results]
            .map(|values| values.iter().map(|value| self.type_of(*value)).collect::<Vec<_>>());
        self.source.interface(self.plans, &parameters, &results, rules)
    }

    /// `fir.save_result`. Most results were computed in place, and then there is nothing to do.
    pub fn save_result(&mut self, operation: &Operation<'_>) -> Result<()> {
        let &[value, address, ..] = operation.operands.as_slice() else {
            return Err(Fault::Malformed);
        };
        if self.in_place.contains(&value) { Ok(()) } else { self.store(value, address) }
    }

    pub fn argument(&mut self, value: ValueId, ty: &CType) -> Result<CValue> {
        Ok(match (self.form_of(value), ty) {
            (Form::Aggregate, CType::Character) => {
                let place = self.stored(value)?;
                CValue::Pair(self.read(I64, place), self.read(I64, place.plus(8)))
            }
            (Form::Aggregate, _) => CValue::Memory(self.parts(&[value])?[0]),
            _ => match *self.parts(&[value])? {
                [only] => self.for_c(only, ty).into(),
                [first, second] => CValue::Pair(self.for_c(first, ty), self.for_c(second, ty)),
                _ => return Err(Fault::Malformed),
            },
        })
    }

    /// A value that came from a caller or a callee.
    pub fn received(&mut self, value: CValue, ty: TypeId) -> Result<Item<'u>> {
        Ok(match (value, self.source.form(ty)) {
            (CValue::Scalar(address), Form::Box) => Item::Box(Boxed::Stored(address)),
            (CValue::Scalar(only), Form::Scalar(machine)) => {
                Item::Scalar(self.reinterpret(only, machine))
            }
            (CValue::Pair(code, length), Form::Aggregate) => {
                require(matches!(self.types[ty], Type::Tuple(_)))?;
                let place = self.temporary(16)?;
                self.write(code, place);
                self.write(length, place.plus(8));
                Item::Stored(place)
            }
            (CValue::Pair(first, second), Form::Pair(part)) => {
                Item::Pair(self.reinterpret(first, part), self.reinterpret(second, part))
            }
            (CValue::Memory(address), _) => Item::Stored(address.into()),
            _ => return Err(Fault::Malformed),
        })
    }

    /// Reals of kinds 2, 3 and 16 are integers here, but travel in floating-point registers. With
    /// kind 10 it is the other way round.
    fn for_c(&mut self, value: Value, ty: &CType) -> Value {
        match float_in(ty) {
            Some(Float::F16) => self.reinterpret(value, F16),
            Some(Float::F128) => self.reinterpret(value, F128),
            Some(Float::F80) => self.bits(value),
            _ => value,
        }
    }

    pub fn plan(&mut self, convention: Convention, prototype: Prototype) -> Result<Rc<CallPlan>> {
        self.plans.get(self.source.codegen, convention, prototype)
    }

    /// Calls a C function of scalars.
    pub fn call_c(
        &mut self,
        name: &str,
        arguments: &[(CType, Value)],
        result: CType,
    ) -> Result<Value> {
        let returned =
            self.invoke_c(name, arguments, Some(result.clone()))?.required()?.scalar()?;
        Ok(match float_in(&result) {
            Some(Float::F16 | Float::F128) => self.bits(returned),
            Some(Float::F80) => self.reinterpret(returned, F128),
            _ => returned,
        })
    }

    /// The same, with no use for a result.
    pub fn run_c(&mut self, name: &str, arguments: &[(CType, Value)]) -> Result<()> {
        self.invoke_c(name, arguments, None).map(drop)
    }

    fn invoke_c(
        &mut self,
        name: &str,
        arguments: &[(CType, Value)],
        result: Option<CType>,
    ) -> Result<Option<CValue>> {
        self.symbols.require_function(name, name)?;
        let prototype =
            Prototype::new(arguments.iter().map(|(ty, _)| ty.clone())).returning(result);
        let plan = self.plan(Convention::C, prototype)?;
        let values: Vec<_> =
            arguments.iter().map(|(ty, value)| self.for_c(*value, ty).into()).collect();
        Ok(self.f.call(name, &plan, &values)?)
    }
}
