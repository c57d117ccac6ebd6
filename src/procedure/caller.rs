//! Calling a procedure.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::condcodes::IntCC;

use super::arguments::{Site, finish_argument, pass_argument};
use super::association::{Given, associate_all};
use super::effective::{Declared, Effective, as_declared, evaluate_declaration, scalar_at};
use super::lowering::{Hidden, Lowered, Passing, Placement};
use super::old_gfortran::{Peer, check_gfortran_release};
use super::{Dummy, Interface, Returned};
use crate::call::{CValue, Callee, failure::report, pieces::write_c_value};
use crate::clif::index::{and, compare, integer, materialize, multiply, or, select, truth};
use crate::clif::spill::{begin_region, spill_across};
use crate::clif::symbols::{function_address, import, require_machine};
use crate::clif::validate::{require_open_block, require_type};
use crate::clif::{Emitter, Flag, frame::require_frame_room, integer_type, memory::stack};
use crate::descriptor::element::constant_size;
use crate::descriptor::embox::size_overflows;
use crate::descriptor::inquiry::element_count;
use crate::descriptor::literal::emit_literal;
use crate::descriptor::pointer::null_descriptor;
use crate::descriptor::stored::{read_field, write_field};
use crate::descriptor::temporary::{adopt_result, allocate_bytes};
use crate::descriptor::{
    Actual, Components, Descriptor, Element, Extents, Scalar, Temporary, View, embox,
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
        call_interface(self, None, interface, actuals)
    }

    /// The same through a procedure pointer or a dummy procedure, whose code is at `address`.
    pub fn call_procedure_at(
        &mut self,
        address: Value,
        interface: &Interface,
        actuals: &[Actual],
    ) -> Result<Returned> {
        call_interface(self, Some(address), interface, actuals)
    }

    /// The address of a procedure's code, found by its symbol: the actual argument for a dummy
    /// procedure.
    pub fn entry_point(&mut self, interface: &Interface) -> Result<Value> {
        let lowered = lower_interface(self, interface)?;
        let function = import(self, &lowered.symbol, &lowered.plan.signature())?;
        function_address(self, function)
    }
}

fn lower_interface(f: &Emitter, interface: &Interface) -> Result<Lowered> {
    require_open_block(f)?;
    require_machine(f, f.target())?;
    Lowered::new(interface, f.target())
}

fn call_interface(
    f: &mut Emitter,
    address: Option<Value>,
    interface: &Interface,
    actuals: &[Actual],
) -> Result<Returned> {
    let lowered = lower_interface(f, interface)?;
    let given = (associate_all(f, interface, &lowered, actuals))
        .map_err(|error| error.within(&interface.name))?;
    let Lowered { symbol, plan, names, places } = &lowered;
    let on_stack = interface.result.as_ref().filter(|result| is_on_the_stack(result));
    let result_bytes = on_stack.and(places.last()).and_then(|at| constant_size(f, &at.element));
    require_frame_room(f, crate::call::struct_bytes(plan)? + result_bytes.unwrap_or(0) as u64)?;
    let callee = match address {
        Some(code) => require_type(f, "the callee", code, f.pointer).map(|()| code.into()),
        None => import(f, symbol, &plan.signature()).map(|_| Callee::Symbol(symbol)),
    }?;

    let peer = if address.is_some() { Peer::UnnamedCallee } else { Peer::NamedCallee };
    check_gfortran_release(f, interface, &lowered, peer)?;
    if let (Some(code), true) = (address, f.codegen.checks) {
        let null = compare(f, IntCC::Equal, code, 0);
        let message = format!("{}: the procedure is absent or not associated", interface.name);
        report(f, null, &message, &[])?;
    }
    let region = begin_region(f);
    let (mut effective, mut presence) = (Vec::new(), Vec::new());
    for (dummy, given) in interface.dummies.iter().zip(given) {
        let (object, present) = make_effective(f, interface, dummy, given)?;
        effective.push(object);
        presence.push(present);
    }

    let mut values = vec![None; plan.prototype().parameters().len()];
    let (mut afterwards, mut result, mut cell) = (Vec::new(), Effective::Absent, None);
    for (position, (dummy, place)) in interface.entities().zip(places).enumerate() {
        let declared = evaluate_declaration(f, dummy, names, &effective)?;
        let present = presence.get(position).copied().unwrap_or(Flag::Known(true));
        let object = match effective.get(position) {
            Some(object) => object,
            None if matches!(place.passing, Passing::Value(_)) => continue,
            None => {
                result = reserve_result(f, dummy, place, &declared)?;
                &result
            }
        };
        let site = Site { interface, dummy, place, present };
        let passed = pass_argument(f, site, object, &declared, &mut afterwards)?;
        match place.position {
            Some(position) => values[position] = Some(passed.value),
            None => cell = Some(passed.value.scalar()?),
        }
        if let Some((hidden, position)) = place.hidden {
            values[position] = Some(CValue::Scalar(match hidden {
                Hidden::Presence => truth(f, present),
                Hidden::Length | Hidden::LengthAddress => materialize(f, passed.length),
            }));
        }
    }
    let values: Vec<_> = values.into_iter().flatten().collect();
    let mut returned = f.call(callee, plan, &values)?;

    if let Some(cell) = cell {
        returned.take().map_or(Ok(()), |address| write_c_value(f, address, 0, cell))?;
    }
    afterwards.into_iter().rev().try_for_each(|work| finish_argument(f, work))?;
    spill_across(f, region, []);
    match (interface.result.as_ref().zip(places.last()), returned) {
        (Some((entity, place)), Some(value)) => take_value(f, entity, place, value),
        (Some((entity, _)), None) => take_result(f, entity, result),
        (None, _) => Ok(Returned::Nothing),
    }
}

/// The actual argument as an object, and whether it is present.
fn make_effective(
    f: &mut Emitter,
    interface: &Interface,
    dummy: &Dummy,
    given: Given,
) -> Result<(Effective, Flag)> {
    let effective = match given {
        Given::Absent => return Ok((Effective::Absent, Flag::Known(false))),
        Given::Literal(literal) => Effective::Scalar(emit_literal(f, literal)),
        Given::Scalar(scalar) => Effective::Scalar(scalar),
        Given::Index(value) => Effective::Scalar(convert_index(f, interface, dummy, value)?),
        Given::Text(text) => {
            let element = Element::character(ElementType::CHARACTER1, text.len() as i64);
            let address = f.text(text)?;
            Effective::View(scalar_at(f, address, &element))
        }
        Given::At(address, element) => Effective::View(scalar_at(f, address, &element)),
        Given::View(view) => Effective::View(view.clone()),
        Given::Procedure(code, length) => Effective::Procedure(code, length),
        Given::Descriptor(actual) => return effective_descriptor(f, dummy, actual),
    };
    Ok((effective, Flag::Known(true)))
}

/// A number that the dummy cannot hold would make a wrong call, so it is reported with checks off too.
fn convert_index(
    f: &mut Emitter,
    interface: &Interface,
    dummy: &Dummy,
    index: Value,
) -> Result<Scalar> {
    let ty = dummy.ty.ty;
    let converted = integer(f, index.into(), integer_type(ty.kind().into()));
    let changed = compare(f, IntCC::NotEqual, converted, index);
    let message = format!("{}: {}: {ty} cannot hold {{}}", interface.name, dummy.name);
    report(f, changed, &message, &[index.into()]).map(|()| Scalar::new(ty, converted))
}

/// An absent argument gets an empty stand-in, so that preparing it needs no branch.
fn effective_descriptor(
    f: &mut Emitter,
    dummy: &Dummy,
    mut actual: Descriptor,
) -> Result<(Effective, Flag)> {
    let is_itself = dummy.is_dynamic() && dummy.attribute == actual.attribute;
    let mut present = Flag::Known(true);
    if dummy.optional {
        let stand_in = null_descriptor(f, actual.element, actual.rank, actual.attribute).address;
        if !is_itself {
            // Room to read the largest number from.
            let base = stack(f, 32, 16);
            write_field(f, stand_in, Field::Base, base);
        }
        let chosen = |f: &mut Emitter, present| {
            let address = select(f, present, actual.address, stand_in);
            materialize(f, address)
        };
        present = compare(f, IntCC::NotEqual, actual.address, 0);
        let mut address = chosen(f, present);
        // What is not allocated or not associated is absent too (F2018 15.5.2.12).
        if !dummy.is_dynamic() && actual.attribute != Attribute::Other {
            let data = read_field(f, address, Field::Base);
            let has_data = compare(f, IntCC::NotEqual, data, 0);
            present = and(f, present, has_data);
            address = chosen(f, present);
        }
        actual.address = address;
    }
    let effective = match is_itself || actual.rank.is_none() {
        true => Effective::Descriptor(actual),
        false => Effective::View(f.load(&actual)?),
    };
    Ok((effective, present))
}

/// The place for a result that is passed like an argument.
fn reserve_result(
    f: &mut Emitter,
    entity: &Dummy,
    place: &Placement,
    declared: &Declared,
) -> Result<Effective> {
    let mut element = place.element;
    element.length = declared.length.or(element.length);
    if entity.is_dynamic() {
        let null = null_descriptor(f, element, entity.shape.rank(), entity.attribute);
        return Ok(Effective::Descriptor(null));
    }
    if is_on_the_stack(entity) {
        return Ok(Effective::View(scalar_on_stack(f, &element)));
    }
    let null = materialize(f, 0.into());
    let first = scalar_at(f, null, &element);
    let mut view = as_declared(f, &first, declared)?;
    let long = embox::overflows(f, declared.length.unwrap_or(0.into()), entity.ty.kind().into());
    let large = size_overflows(f, view.dimensions());
    let (overflows, count) = (or(f, long, large), element_count(f, &view));
    let bytes = multiply(f, count, view.element_size());
    let bytes = select(f, overflows, -1, bytes);
    view.base = allocate_bytes(f, bytes, "the result of a function")?.into();
    Ok(Effective::View(view))
}

/// For an element of constant size.
pub(super) fn scalar_on_stack(f: &mut Emitter, element: &Element) -> View {
    let place = stack(f, constant_size(f, element).unwrap_or(0) as u32, 16);
    scalar_at(f, place, element)
}

/// A value that came in registers, or as a struct in memory.
pub(super) fn view_of_value(f: &mut Emitter, element: &Element, value: CValue) -> Result<View> {
    if let CValue::Memory(address) = value {
        return Ok(scalar_at(f, address, element));
    }
    let view = scalar_on_stack(f, element);
    write_c_value(f, value, 0, view.base).map(|()| view)
}

fn take_value(
    f: &mut Emitter,
    entity: &Dummy,
    place: &Placement,
    value: CValue,
) -> Result<Returned> {
    match entity.ty.is_number() {
        true => Scalar::from_c(entity.ty.ty, value).map(Returned::Scalar),
        false => view_of_value(f, &place.element, value).map(Returned::View),
    }
}

fn take_result(f: &mut Emitter, entity: &Dummy, result: Effective) -> Result<Returned> {
    Ok(match result {
        Effective::View(view) if is_on_the_stack(entity) => Returned::View(view),
        Effective::View(view) => {
            Returned::Temporary(Temporary::complete(f, view, Components::Finalized)?)
        }
        Effective::Descriptor(it) if it.attribute == Attribute::Pointer => Returned::Pointer(it),
        Effective::Descriptor(allocatable) => {
            // It is now the value of an expression, whose lower bounds are 1.
            let base = adopt_result(f, allocatable.address)?.into();
            let view = View { base, extents: Extents::NotNegative, ..f.load(&allocatable)? };
            let view = f.rebound(&view, vec![1; view.rank()])?;
            Returned::Temporary(Temporary::complete(f, view, Components::Finalized)?)
        }
        Effective::Absent | Effective::Scalar(_) | Effective::Procedure(..) => Returned::Nothing,
    })
}

fn is_on_the_stack(result: &Dummy) -> bool {
    result.is_plain_scalar()
        && result.ty.category() == Category::Derived
        && result.ty.type_info.is_none()
}
