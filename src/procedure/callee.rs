//! Defining a procedure that Fortran calls.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::condcodes::IntCC;

use super::caller::{scalar_on_stack, view_of_value};
use super::dummy::Shape;
use super::effective::{Effective, as_declared, evaluate_declaration, scalar_at};
use super::gfortran::{Foreign, differs_from_native, element_bytes, import_foreign};
use super::lowering::{Hidden, Lowered, Passing, Placement, require_fields};
use super::old_gfortran::{Peer, check_gfortran_release};
use super::{Activation, Dummy, Extent, Interface, activation::Export, extent::Leaf, gfortran};
use crate::call::{CValue, pieces::read_c_value};
use crate::clif::control::{branch, when};
use crate::clif::index::{compare, divide, materialize, multiply, select};
use crate::clif::memory::{read, write};
use crate::clif::spill::{begin_region, spill_across};
use crate::clif::{Emitter, Flag, Index, names::require_entry, validate::require_open_block};
use crate::descriptor::element::{constant_size, require_element};
use crate::descriptor::pointer::{null_descriptor, write_null};
use crate::descriptor::scalar::require_scalar;
use crate::descriptor::stored::{read_field, require_descriptor, write_field};
use crate::descriptor::view::require_view;
use crate::descriptor::{Descriptor, Extents, Intent, LowerBounds, Scalar, View, element};
use crate::error::{Result, ensure, error};
use crate::intrinsics::deallocate::empty_allocatable;
use crate::layout::{Attribute, Field};
use crate::types::Category;

/// One argument as it arrives.
#[derive(Clone, Copy)]
struct Incoming<'a> {
    dummy: &'a Dummy,
    place: &'a Placement,
    /// `None` for a result that is returned.
    value: Option<CValue>,
    hidden: Option<(Hidden, Value)>,
    is_result: bool,
    /// Whether the caller may be C, which packs nothing (F2018 18.3.6).
    bind_c: bool,
}

impl Emitter<'_, '_> {
    /// Begins a procedure, in a function whose signature is that of the interface's
    /// [`plan`](Interface::plan).
    ///
    /// If the function has no block yet, this makes its entry block and moves there. An allocatable
    /// that is `INTENT(OUT)` is deallocated.
    pub fn enter_procedure(&mut self, interface: &Interface) -> Result<Activation> {
        let lowered = Lowered::new(interface, self.target())?;
        for (entity, place) in interface.entities().zip(&lowered.places) {
            (require_receivable(self, entity, place))
                .map_err(|error| error.within(&entity.name).within(&interface.name))?;
        }
        let parameters = self.enter(&lowered.plan)?;
        check_gfortran_release(self, interface, &lowered, Peer::Caller)?;

        let region = begin_region(self);
        let mut arrivals = Vec::new();
        for (position, (dummy, place)) in interface.entities().zip(&lowered.places).enumerate() {
            let hidden =
                place.hidden.map(|(kind, at)| parameters[at].scalar().map(|it| (kind, it)));
            arrivals.push(Incoming {
                dummy,
                place,
                value: place.position.map(|position| parameters[position]),
                hidden: hidden.transpose()?,
                is_result: position == interface.dummies.len(),
                bind_c: interface.is_bind_c(),
            });
        }
        // Extents and lengths may name any argument, so all must have arrived first.
        let mut exports = Vec::new();
        let arrived = arrivals.iter().map(|incoming| receive(self, *incoming, &mut exports));
        let arrived = arrived.collect::<Result<Vec<_>>>()?;
        let (mut effective, mut values) = (Vec::new(), Vec::new());
        for (incoming, object) in arrivals.iter().zip(&arrived) {
            let dummy = incoming.dummy;
            let declared = evaluate_declaration(self, dummy, &lowered.names, &arrived)?;
            let object = match (object.clone(), &incoming.place.passing) {
                (Effective::View(view), Passing::Address | Passing::Value(_)) => {
                    let view = as_declared(self, &view, &declared)?;
                    possibly_absent(self, *incoming, view)?
                }
                (Effective::Descriptor(mut descriptor), _) => {
                    descriptor.element.length = declared.length.or(descriptor.element.length);
                    Effective::Descriptor(descriptor)
                }
                (object, _) => object,
            };
            let is_input = dummy.effect() == Intent::In && dummy.is_plain_scalar();
            values.push(match &object {
                // REAL(3) has no value in IR.
                Effective::View(view) if is_input && view.ty().c_type().is_ok() => {
                    Some(self.get(view)?)
                }
                _ => None,
            });
            effective.push(object);
        }
        values.truncate(interface.dummies.len());
        let scalars = values.iter_mut().flatten().flat_map(Scalar::parts);
        spill_across(self, region, effective.iter_mut().flat_map(Effective::values).chain(scalars));
        Ok(Activation { interface: interface.clone(), lowered, effective, values, exports })
    }

    /// Returns from a procedure. This ends the current block.
    ///
    /// `result` is for a function that returns a number or a logical value. Any other result is
    /// what its variable in the activation holds.
    pub fn leave_procedure(
        &mut self,
        activation: &Activation,
        result: Option<Scalar>,
    ) -> Result<()> {
        let Activation { interface, lowered, effective, exports, .. } = activation;
        require_leavable(self, activation, result)
            .map_err(|error| error.within(&interface.name))?;

        let region = begin_region(self);
        for export in exports {
            let present = compare(self, IntCC::NotEqual, export.to, 0);
            when(self, present, |f| {
                if let Some(cell) = export.length {
                    let bytes = element_bytes(f, &export.from);
                    let length = divide(f, bytes, i64::from(export.from.element.ty.kind()));
                    let length = materialize(f, length);
                    write(f, length, cell);
                }
                // gfortran can make a pointer to components that it could not be given back.
                let is_kept = !export.is_new
                    && export.format == Foreign::Native
                    && export.from.attribute == Attribute::Pointer;
                let changed = match is_kept {
                    true => differs_from_native(f, &export.from, export.to)?,
                    false => Flag::Known(true),
                };
                when(f, changed, |f| gfortran::export(f, &export.from, export.format, export.to))
            })?;
        }
        spill_across(self, region, []);
        let returned = match (lowered.plan.prototype().result(), effective.last()) {
            (Some(ty), Some(Effective::View(view))) => {
                let parts = self.target().part_types(ty)?;
                Some(read_c_value(self, &parts, view.base))
            }
            (Some(_), Some(Effective::Descriptor(cell))) => {
                Some(read_field(self, cell.address, Field::Base).into())
            }
            _ => result.map(Into::into),
        };
        self.leave(&lowered.plan, returned)
    }
}

fn require_receivable(f: &Emitter, entity: &Dummy, place: &Placement) -> Result<()> {
    ensure!(
        entity.ty.type_info.is_none(),
        ArgumentValue,
        "only a caller can give a type's description"
    );
    require_element(f, place.element)?;
    let mut operands = entity.expressions().flat_map(Extent::operands);
    ensure!(
        !operands.any(|operand| matches!(operand, Leaf::Index(Index::Value(_)))),
        ArgumentValue,
        "only a caller can give an extent or length as a value"
    );
    if entity.ty.category() == Category::Derived && place.passing == Passing::Address {
        require_fields(&entity.ty)?;
    }
    if entity.is_emptied_on_entry() && may_need_finalizing(place) {
        require_entry(f, "_FortranADestroy")?;
    }
    Ok(())
}

fn require_leavable(f: &Emitter, activation: &Activation, result: Option<Scalar>) -> Result<()> {
    require_open_block(f)?;
    let signature = activation.lowered.plan.signature();
    ensure!(f.builder.func.signature == signature, Builder, "it is not this function");
    for effective in &activation.effective {
        match effective {
            Effective::View(view) => require_view(f, view)?,
            Effective::Descriptor(descriptor) => drop(require_descriptor(f, descriptor)?),
            _ => {}
        }
    }
    let entity = activation.interface.result.as_ref();
    let expected = entity.filter(|it| it.is_plain_scalar() && it.ty.is_number());
    match (expected.map(|entity| entity.ty.ty), result) {
        (None, None) => Ok(()),
        (None, Some(_)) => Err(error!(ArgumentCount, "it returns no number or logical value")),
        (Some(ty), None) => Err(error!(ArgumentCount, "it must return {ty}")),
        (Some(ty), Some(given)) => {
            ensure!(given.ty() == ty, ArgumentType, "it returns {ty}, not {}", given.ty());
            require_scalar(f, given)
        }
    }
}

/// One that comes by address is taken as a scalar, since its extents may name later arguments.
fn receive(f: &mut Emitter, incoming: Incoming, exports: &mut Vec<Export>) -> Result<Effective> {
    let Incoming { dummy, place, .. } = incoming;
    let length = match incoming.hidden {
        Some((Hidden::Length, length)) => Some(Index::Value(length)),
        _ => None,
    };
    let mut element = place.element;
    let address = match (&place.passing, incoming.value) {
        (Passing::Value(_), Some(value)) => {
            return view_of_value(f, &element, value).map(Effective::View);
        }
        (Passing::Value(_), None) if dummy.ty.is_number() => return Ok(Effective::Absent),
        (Passing::Value(_), None) => return Ok(Effective::View(scalar_on_stack(f, &element))),
        (_, None) => return Ok(Effective::Descriptor(fresh_descriptor(f, incoming))),
        (_, Some(value)) => value.scalar()?,
    };
    if dummy.procedure {
        return Ok(Effective::Procedure(address, length.unwrap_or(0.into())));
    }
    if place.passing == Passing::Address {
        element.length = element.length.or(length);
        return Ok(Effective::View(scalar_at(f, address, &element)));
    }

    let (rank, attribute) = (dummy.shape.rank(), dummy.attribute);
    let mut descriptor = Descriptor { address, element, rank, attribute };
    let is_new = incoming.is_result && dummy.is_dynamic();
    let is_view = !(dummy.optional || dummy.is_dynamic() || rank.is_none());
    match place.passing {
        Passing::Foreign(format) => {
            descriptor = match is_new {
                true => fresh_descriptor(f, incoming),
                false => convert_incoming(f, incoming, format, address)?,
            };
            if dummy.is_dynamic() && dummy.effect() != Intent::In {
                let cell = incoming.hidden.filter(|(kind, _)| *kind == Hidden::LengthAddress);
                let length = cell.map(|(_, cell)| cell);
                exports.push(Export { from: descriptor, format, to: address, length, is_new });
            }
        }
        _ if is_new => {
            let contents = element::contents(f, &element);
            write_null(f, &descriptor, contents);
        }
        _ if is_view || dummy.is_dynamic() => {}
        _ => {
            descriptor.address = if_present(f, dummy, address, |f| {
                Ok(f.rebox(&descriptor, element, LowerBounds::Ones, attribute)?.address)
            })?;
        }
    }
    if dummy.is_emptied_on_entry() {
        if_present(f, dummy, descriptor.address, |f| {
            empty_allocatable(f, &descriptor, may_need_finalizing(place))?;
            Ok(descriptor.address)
        })?;
    }
    if !is_view {
        return Ok(Effective::Descriptor(descriptor));
    }
    let mut view = f.load(&descriptor)?;
    if dummy.shape.is_sequence() || (dummy.contiguous && !incoming.bind_c) {
        view.contiguous = view.rank();
    }
    if matches!(dummy.shape, Shape::AssumedSize(_)) {
        view.extents = Extents::AssumedSize;
    }
    f.rebound(&view, vec![1; view.rank()]).map(Effective::View)
}

/// `address`, mapped by `convert` unless the argument is absent.
fn if_present(
    f: &mut Emitter,
    dummy: &Dummy,
    address: Value,
    convert: impl FnOnce(&mut Emitter) -> Result<Value>,
) -> Result<Value> {
    let present = match dummy.optional {
        true => compare(f, IntCC::NotEqual, address, 0),
        false => Flag::Known(true),
    };
    let converted = |f: &mut Emitter| convert(f).map(|value| vec![value]);
    Ok(branch(f, present, &[f.pointer], converted, |_| Ok(vec![address]))?[0])
}

fn fresh_descriptor(f: &mut Emitter, incoming: Incoming) -> Descriptor {
    let Incoming { dummy, place, .. } = incoming;
    null_descriptor(f, place.element, dummy.shape.rank(), dummy.attribute)
}

fn convert_incoming(
    f: &mut Emitter,
    incoming: Incoming,
    format: Foreign,
    address: Value,
) -> Result<Descriptor> {
    let (dummy, element) = (incoming.dummy, incoming.place.element);
    let ours = fresh_descriptor(f, incoming);
    // gfortran describes no types, and the dimensions of an assumed rank may overwrite it.
    write_field(f, ours.address, Field::Extra, 0);
    let address = if_present(f, dummy, address, |f| {
        let length = match incoming.hidden {
            Some((Hidden::LengthAddress, cell)) => Some(read(f, f.pointer, cell)),
            other => other.map(|(_, length)| length),
        };
        let bytes = constant_size(f, &element).map(Index::from);
        let bytes = bytes.or_else(|| length.map(|length| multiply(f, length, dummy.ty.kind())));
        import_foreign(f, format, address, &ours, bytes).map(|()| ours.address)
    })?;
    Ok(Descriptor { address, ..ours })
}

/// An `OPTIONAL` argument becomes a descriptor, which is the one form that can be absent.
fn possibly_absent(f: &mut Emitter, incoming: Incoming, view: View) -> Result<Effective> {
    if !incoming.dummy.optional {
        return Ok(Effective::View(view));
    }
    let present = match incoming.hidden {
        Some((Hidden::Presence, flag)) => Flag::Value(flag),
        _ => compare(f, IntCC::NotEqual, view.base.base, 0),
    };
    let stored = f.store(&view, Attribute::Other)?;
    let address = select(f, present, stored.address, 0);
    let element = incoming.place.element;
    Ok(Effective::Descriptor(Descriptor { address: materialize(f, address), element, ..stored }))
}

/// Only Flang's descriptors say how to finalize an object and free its components.
fn may_need_finalizing(place: &Placement) -> bool {
    place.passing == Passing::Descriptor && place.element.has_addendum()
}
