//! Calling a procedure.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::condcodes::IntCC;

use super::arguments::Site;
use super::association::Given;
use super::held::{Declared, Held};
use super::lowering::{Hidden, Lowered, Passing, Place};
use super::release::Peer;
use super::{Dummy, Interface, Returned};
use crate::call::{CValue, Callee};
use crate::clif::{Emitter, Flag};
use crate::descriptor::{
    Actual, Components, Descriptor, Element, Extents, Scalar, Temporary, View,
};
use crate::error::Result;
use crate::layout::{Attribute, Field};
use crate::types::{Category, ElementType};

impl Emitter<'_, '_> {
    /// Calls a procedure by its symbol, as a Fortran compiler would.
    ///
    /// Each actual argument is first checked against its dummy. Values get temporaries, arrays are
    /// packed and copied back where the dummy needs that, and hidden arguments are supplied.
    /// `OPTIONAL` arguments at the end may be left out.
    pub fn call_procedure(
        &mut self,
        interface: &Interface,
        actuals: &[Actual],
    ) -> Result<Returned> {
        self.call_interface(None, interface, actuals)
    }

    /// The same through a procedure pointer or a dummy procedure, whose code is at `address`.
    pub fn call_procedure_at(
        &mut self,
        address: Value,
        interface: &Interface,
        actuals: &[Actual],
    ) -> Result<Returned> {
        self.call_interface(Some(address), interface, actuals)
    }

    /// The address of a procedure's code, found by its symbol: the actual argument for a dummy
    /// procedure.
    pub fn entry_point(&mut self, interface: &Interface) -> Result<Value> {
        let lowered = self.lower_interface(interface)?;
        let function = self.import(&lowered.symbol, &lowered.plan.signature())?;
        Ok(self.function_address(function))
    }

    fn lower_interface(&self, interface: &Interface) -> Result<Lowered> {
        self.require_open_block()?;
        self.require_machine(self.target())?;
        Lowered::new(interface, self.target())
    }

    fn call_interface(
        &mut self,
        address: Option<Value>,
        interface: &Interface,
        actuals: &[Actual],
    ) -> Result<Returned> {
        let lowered = self.lower_interface(interface)?;
        let given = (self.associate_all(interface, &lowered, actuals))
            .map_err(|error| error.within(&interface.name))?;
        let Lowered { symbol, plan, names, places } = &lowered;
        let on_stack = interface.result.as_ref().filter(|result| is_on_the_stack(result));
        let result_bytes =
            on_stack.and(places.last()).and_then(|at| self.constant_size(&at.element));
        self.require_frame_room(
            crate::call::struct_bytes(plan)? + result_bytes.unwrap_or(0) as u64,
        )?;
        let callee = match address {
            Some(code) => self.require_type("the callee", code, self.pointer).map(|()| code.into()),
            None => self.import(symbol, &plan.signature()).map(|_| Callee::Symbol(symbol)),
        }?;

        let peer = if address.is_some() { Peer::UnnamedCallee } else { Peer::NamedCallee };
        self.check_gfortran_release(interface, &lowered, peer)?;
        if let (Some(code), true) = (address, self.codegen.checks) {
            let null = self.compare(IntCC::Equal, code, 0);
            let message = format!("{}: the procedure is absent or not associated", interface.name);
            self.report(null, &message, &[])?;
        }
        let stretch = self.begin_stretch();
        let (mut held, mut presence) = (Vec::new(), Vec::new());
        for (dummy, given) in interface.dummies.iter().zip(given) {
            let (object, present) = self.hold(dummy, given)?;
            held.push(object);
            presence.push(present);
        }

        let mut values = vec![None; plan.prototype().parameters().len()];
        let (mut afterwards, mut result, mut cell) = (Vec::new(), Held::Absent, None);
        for (position, (dummy, place)) in interface.entities().zip(places).enumerate() {
            let declared = self.evaluate_declaration(dummy, names, &held)?;
            let present = presence.get(position).copied().unwrap_or(Flag::Known(true));
            let object = match held.get(position) {
                Some(object) => object,
                None if matches!(place.passing, Passing::Value(_)) => continue,
                None => {
                    result = self.reserve_result(dummy, place, &declared)?;
                    &result
                }
            };
            let site = Site { interface, dummy, place, present };
            let passed = self.pass_argument(site, object, &declared, &mut afterwards)?;
            match place.position {
                Some(position) => values[position] = Some(passed.value),
                None => cell = Some(passed.value.scalar()?),
            }
            if let Some((hidden, position)) = place.hidden {
                values[position] = Some(CValue::Scalar(match hidden {
                    Hidden::Presence => self.truth(present),
                    Hidden::Length | Hidden::LengthAddress => self.materialize(passed.length),
                }));
            }
        }
        let values: Vec<_> = values.into_iter().flatten().collect();
        let mut returned = self.call(callee, plan, &values)?;

        if let Some(cell) = cell {
            returned.take().map_or(Ok(()), |address| self.write_c_value(address, 0, cell))?;
        }
        afterwards.into_iter().rev().try_for_each(|work| self.finish_argument(work))?;
        self.end_stretch(stretch, []);
        match (interface.result.as_ref().zip(places.last()), returned) {
            (Some((entity, place)), Some(value)) => self.take_value(entity, place, value),
            (Some((entity, _)), None) => self.take_result(entity, result),
            (None, _) => Ok(Returned::Nothing),
        }
    }

    /// The actual argument as an object, and whether it is present.
    fn hold(&mut self, dummy: &Dummy, given: Given) -> Result<(Held, Flag)> {
        let held = match given {
            Given::Absent => return Ok((Held::Absent, Flag::Known(false))),
            Given::Literal(literal) => Held::Scalar(self.emit_literal(literal)),
            Given::Scalar(scalar) => Held::Scalar(scalar),
            Given::Text(text) => {
                let element = Element::character(ElementType::CHARACTER1, text.len() as i64);
                let address = self.text(text)?;
                Held::View(self.scalar_at(address, &element))
            }
            Given::At(address, element) => Held::View(self.scalar_at(address, &element)),
            Given::View(view) => Held::View(view.clone()),
            Given::Procedure(code, length) => Held::Procedure(code, length),
            Given::Descriptor(actual) => return self.hold_descriptor(dummy, actual),
        };
        Ok((held, Flag::Known(true)))
    }

    /// An absent argument gets an empty stand-in, so that preparing it needs no branch.
    fn hold_descriptor(&mut self, dummy: &Dummy, mut actual: Descriptor) -> Result<(Held, Flag)> {
        let is_itself = dummy.is_dynamic() && dummy.attribute == actual.attribute;
        let mut present = Flag::Known(true);
        if dummy.optional {
            let stand_in =
                self.null_descriptor(actual.element, actual.rank, actual.attribute).address;
            if !is_itself {
                // Room to read the largest number from.
                let base = self.stack(32, 16);
                self.write_field(stand_in, Field::Base, base);
            }
            let chosen = |f: &mut Self, present| {
                let address = f.select(present, actual.address, stand_in);
                f.materialize(address)
            };
            present = self.compare(IntCC::NotEqual, actual.address, 0);
            let mut address = chosen(self, present);
            // What is not allocated or not associated is absent too (F2018 15.5.2.12).
            if !dummy.is_dynamic() && actual.attribute != Attribute::Other {
                let data = self.read_field(address, Field::Base);
                let has_data = self.compare(IntCC::NotEqual, data, 0);
                present = self.and(present, has_data);
                address = chosen(self, present);
            }
            actual.address = address;
        }
        let held = match is_itself || actual.rank.is_none() {
            true => Held::Descriptor(actual),
            false => Held::View(self.load(&actual)?),
        };
        Ok((held, present))
    }

    /// The place for a result that is passed like an argument.
    fn reserve_result(
        &mut self,
        entity: &Dummy,
        place: &Place,
        declared: &Declared,
    ) -> Result<Held> {
        let mut element = place.element;
        element.length = declared.length.or(element.length);
        if entity.is_dynamic() {
            let null = self.null_descriptor(element, entity.shape.rank(), entity.attribute);
            return Ok(Held::Descriptor(null));
        }
        if is_on_the_stack(entity) {
            return Ok(Held::View(self.scalar_on_stack(&element)));
        }
        let null = self.materialize(0.into());
        let first = self.scalar_at(null, &element);
        let mut view = self.as_declared(&first, declared)?;
        let long = self.overflows(declared.length.unwrap_or(0.into()), entity.ty.kind().into());
        let large = self.size_overflows(view.dimensions());
        let (overflows, count) = (self.or(long, large), self.element_count(&view));
        let bytes = self.multiply(count, view.element_size());
        let bytes = self.select(overflows, -1, bytes);
        view.base = self.allocate_bytes(bytes, "the result of a function")?.into();
        Ok(Held::View(view))
    }

    /// For an element of constant size.
    pub(super) fn scalar_on_stack(&mut self, element: &Element) -> View {
        let place = self.stack(self.constant_size(element).unwrap_or(0) as u32, 16);
        self.scalar_at(place, element)
    }

    /// A value that came in registers, or as a struct in memory.
    pub(super) fn view_of_value(&mut self, element: &Element, value: CValue) -> Result<View> {
        if let CValue::Memory(address) = value {
            return Ok(self.scalar_at(address, element));
        }
        let view = self.scalar_on_stack(element);
        self.write_c_value(value, 0, view.base).map(|()| view)
    }

    fn take_value(&mut self, entity: &Dummy, place: &Place, value: CValue) -> Result<Returned> {
        match entity.ty.is_number() {
            true => Scalar::from_c(entity.ty.ty, value).map(Returned::Scalar),
            false => self.view_of_value(&place.element, value).map(Returned::View),
        }
    }

    fn take_result(&mut self, entity: &Dummy, result: Held) -> Result<Returned> {
        Ok(match result {
            Held::View(view) if is_on_the_stack(entity) => Returned::View(view),
            Held::View(view) => Returned::Temporary(Temporary::new(view, Components::Finalized)),
            Held::Descriptor(it) if it.attribute == Attribute::Pointer => Returned::Pointer(it),
            Held::Descriptor(allocatable) => {
                // It is now the value of an expression, whose lower bounds are 1.
                let view = View { extents: Extents::NotNegative, ..self.load(&allocatable)? };
                let view = self.rebound(&view, vec![1; view.rank()])?;
                Returned::Temporary(Temporary::new(view, Components::Finalized))
            }
            Held::Absent | Held::Scalar(_) | Held::Procedure(..) => Returned::Nothing,
        })
    }
}

fn is_on_the_stack(result: &Dummy) -> bool {
    result.is_plain_scalar()
        && result.ty.category() == Category::Derived
        && result.ty.type_info.is_none()
}
