//! From one actual argument to what is passed for it, and what is left to do after the call.

use cranelift_codegen::ir::Value;

use super::gfortran::Foreign;
use super::held::{Declared, Held};
use super::lowering::{Hidden, Passing, Place};
use super::{Compiler, Dummy, Interface};
use crate::call::CValue;
use crate::clif::{Emitter, Flag, Index};
use crate::descriptor::{
    Components, Descriptor, Element, Extents, Intent, LowerBounds, Packed, View,
};
use crate::error::Result;
use crate::layout::Attribute;
use crate::types::Category;

/// The most bytes that a `VALUE` copy takes on the stack.
const STACK_COPY: i64 = 1024;

/// One argument of one call.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub interface: &'a Interface,
    pub dummy: &'a Dummy,
    pub place: &'a Place,
    pub present: Flag,
}

/// What stands in the prototype for an argument.
pub(super) struct Passed {
    pub value: CValue,
    /// For a character, its length or the address of that.
    pub length: Index,
}

/// Work for after the call.
pub(super) enum Afterwards {
    Unpack(Packed),
    UnpackDescriptor(Packed<Descriptor>),
    Free(Value),
    /// Frees the allocatable components of a `VALUE` copy, if the argument is present.
    Destroy(Flag, View),
    /// Takes back what gfortran made of a pointer or an allocatable.
    Import {
        format: Foreign,
        from: Value,
        to: Descriptor,
        length: Option<Value>,
        deferred: bool,
    },
}

impl Emitter<'_, '_> {
    /// An argument that is absent only at run time is prepared all the same, from a stand-in.
    pub(super) fn pass_argument(
        &mut self,
        site: Site,
        held: &Held,
        declared: &Declared,
        afterwards: &mut Vec<Afterwards>,
    ) -> Result<Passed> {
        if let (Held::Descriptor(actual), true) = (held, self.codegen.checks) {
            self.check_descriptor(site, actual)?;
        }
        let mut passed = match held {
            Held::Absent => return self.pass_nothing(site),
            Held::Procedure(code, length) => {
                Passed { value: (*code).into(), length: self.pass_length(site, *length) }
            }
            Held::Scalar(scalar) if matches!(site.place.passing, Passing::Value(_)) => {
                Passed { value: (*scalar).into(), length: 0.into() }
            }
            Held::Scalar(scalar) => {
                let view = self.spill(*scalar)?;
                self.pass_view(site, view, declared, afterwards)?
            }
            Held::View(view) => self.pass_view(site, view.clone(), declared, afterwards)?,
            Held::Descriptor(it) if site.dummy.is_dynamic() => {
                self.pass_dynamic(site, it, afterwards)?
            }
            Held::Descriptor(it) => self.pass_any_rank(site, *it, afterwards)?,
        };
        if let (CValue::Scalar(address), false) =
            (passed.value, matches!(site.place.passing, Passing::Value(_)))
        {
            let address = self.select(site.present, address, 0);
            passed.value = self.materialize(address).into();
        }
        Ok(passed)
    }

    fn pass_nothing(&mut self, site: Site) -> Result<Passed> {
        let value = match &site.place.passing {
            Passing::Value(_) => {
                // The callee ignores it: the hidden flag says that it is absent.
                CValue::Memory(self.stack(32, 16))
            }
            _ => self.materialize(0.into()).into(),
        };
        let length = self.hidden_length(site, 0.into());
        Ok(Passed { value, length })
    }

    fn hidden_length(&mut self, site: Site, bytes: Index) -> Index {
        let length = self.divide(bytes, site.dummy.ty.kind());
        self.pass_length(site, length)
    }

    /// A deferred length has an address even if the argument is absent.
    fn pass_length(&mut self, site: Site, length: Index) -> Index {
        if !matches!(site.place.hidden, Some((Hidden::LengthAddress, _))) {
            return length;
        }
        let (cell, length) = (self.stack(self.pointer.bytes(), 8), self.materialize(length));
        self.write(length, cell);
        cell.into()
    }

    fn pass_view(
        &mut self,
        site: Site,
        mut view: View,
        declared: &Declared,
        afterwards: &mut Vec<Afterwards>,
    ) -> Result<Passed> {
        let Site { dummy, place, .. } = site;
        // Flang's descriptor of a parent part would need the description of the parent type.
        let takes_parent =
            place.passing != Passing::Descriptor && view.extents != Extents::AssumedSize;
        // Only the whole of an extended type has a description to copy its components by.
        let is_copied_whole = dummy.value
            && place.passing == Passing::Address
            && self.may_be_described(&view)
            && self
                .constant_size(&place.element)
                .is_some_and(|it| view.element_size() != it.into());
        if is_copied_whole {
            let packed = self.copy_in(&view, Intent::In)?;
            view = (*packed).clone();
            afterwards.push(Afterwards::Unpack(packed));
            view = self.copy_deeply(site, &view, afterwards)?;
        }
        self.check_derived_size(site, &mut view, takes_parent)?;
        if self.codegen.checks {
            self.check_view(site, &view, declared)?;
        }
        if dummy.is_dynamic() {
            let pointer = self.store_for(site, &view, Attribute::Pointer)?;
            return self.pass_dynamic(site, &pointer, afterwards);
        }
        if dummy.needs_contiguous_data() {
            // Even for INTENT(OUT): libraries that say so often define only part of an array.
            let is_input = dummy.effect() == Intent::In && !is_copied_whole;
            let intent = if is_input { Intent::In } else { Intent::InOut };
            let packed = self.copy_in(&view, intent)?;
            view = (*packed).clone();
            afterwards.push(Afterwards::Unpack(packed));
        }
        let length = self.hidden_length(site, view.element_size());
        if let Passing::Value(ty) = &place.passing {
            let parts = self.target().part_types(ty)?;
            return Ok(Passed { value: self.read_c_value(&parts, view.base), length });
        }
        if dummy.value && !is_copied_whole {
            view = self.copy_deeply(site, &view, afterwards)?;
        }
        if place.passing == Passing::Address {
            return Ok(Passed { value: self.resolve(view.base).into(), length });
        }

        if dummy.shape.is_sequence() {
            view = self.as_declared(&view, declared)?;
        }
        let from_zero = place.passing == Passing::Descriptor && site.interface.is_bind_c();
        let view = self.rebound(&view, vec![i32::from(!from_zero); view.rank()])?;
        let descriptor = self.store_for(site, &view, Attribute::Other)?;
        let whole = |stride: Index| {
            let both = stride.constant().zip(view.element_size().constant());
            both.is_some_and(|(stride, bytes)| stride != 0 && stride.checked_rem(bytes) == Some(0))
        };
        let fits = view.is_known_contiguous() || view.dimensions().iter().all(|d| whole(d.stride));
        let value = self.describe(site, descriptor, fits, afterwards)?.into();
        Ok(Passed { value, length })
    }

    /// gfortran has no `CLASS(*)`, so there the descriptor keeps the actual argument's own type.
    fn store_for(&mut self, site: Site, view: &View, attribute: Attribute) -> Result<Descriptor> {
        let unlimited = site.dummy.ty.category() == Category::Unlimited
            && site.place.passing == Passing::Descriptor;
        let stored =
            self.store(&if unlimited { view.unlimited() } else { view.clone() }, attribute)?;
        Ok(match (view.category(), view.element_size().constant()) {
            (Category::Derived, Some(bytes)) if !unlimited => {
                Descriptor { element: Element::derived(bytes, None), ..stored }
            }
            _ => stored,
        })
    }

    fn pass_any_rank(
        &mut self,
        site: Site,
        mut actual: Descriptor,
        afterwards: &mut Vec<Afterwards>,
    ) -> Result<Passed> {
        let Site { dummy, place, .. } = site;
        let mut first = self.read_descriptor(&actual, 0);
        self.check_derived_size(site, &mut first, false)?;
        if dummy.contiguous {
            let packed = self.copy_in_descriptor(&actual, dummy.effect())?;
            actual = *packed;
            afterwards.push(Afterwards::UnpackDescriptor(packed));
        }
        let is_flang = place.passing == Passing::Descriptor;
        let bounds = match is_flang && site.interface.is_bind_c() {
            true => LowerBounds::Zeros,
            false => LowerBounds::Ones,
        };
        let unlimited = is_flang && dummy.ty.category() == Category::Unlimited;
        let element = if unlimited { place.element } else { actual.element };
        let descriptor = self.rebox(&actual, element, bounds, Attribute::Other)?;
        let length = self.hidden_length(site, first.element_size());
        let value = self.describe(site, descriptor, dummy.contiguous, afterwards)?.into();
        Ok(Passed { value, length })
    }

    /// The address of the descriptor in the callee's form. Unless it `fits` gfortran's strides,
    /// the array is packed if it turns out not to.
    fn describe(
        &mut self,
        site: Site,
        mut descriptor: Descriptor,
        fits: bool,
        afterwards: &mut Vec<Afterwards>,
    ) -> Result<Value> {
        let Passing::Foreign(format) = site.place.passing else { return Ok(descriptor.address) };
        if !fits {
            // A null descriptor is not copied.
            let fits = self.has_whole_strides(&descriptor)?;
            let address = self.select(fits, 0, descriptor.address);
            let misfit = Descriptor { address: self.materialize(address), ..descriptor };
            let packed = self.copy_in_descriptor(&misfit, site.dummy.effect())?;
            let address = self.select(fits, descriptor.address, packed.address);
            descriptor.address = self.materialize(address);
            afterwards.push(Afterwards::UnpackDescriptor(packed));
        }
        let foreign = self.foreign_slot(descriptor.rank);
        self.export(&descriptor, format, foreign).map(|()| foreign)
    }

    fn pass_dynamic(
        &mut self,
        site: Site,
        actual: &Descriptor,
        afterwards: &mut Vec<Afterwards>,
    ) -> Result<Passed> {
        let Site { interface, dummy, place, .. } = site;
        // Flang leaves this to the callee, unless that may be C.
        let is_callers_job = interface.is_bind_c() || interface.compiler == Compiler::Gfortran;
        if is_callers_job && dummy.is_emptied_on_entry() {
            self.empty_allocatable(actual, false)?;
        }
        let Passing::Foreign(format) = place.passing else {
            return Ok(Passed { value: actual.address.into(), length: 0.into() });
        };
        let (from, bytes) = (self.foreign_slot(actual.rank), self.element_bytes(actual));
        self.export(actual, format, from)?;
        let length = self.hidden_length(site, bytes);
        if dummy.effect() != Intent::In {
            let by_address = matches!(place.hidden, Some((Hidden::LengthAddress, _)));
            let length = by_address.then(|| self.materialize(length));
            let deferred = dummy.has_deferred_length();
            afterwards.push(Afterwards::Import { format, from, to: *actual, length, deferred });
        }
        Ok(Passed { value: from.into(), length })
    }

    /// A copy of contiguous data, which the callee is free to change.
    fn copy_deeply(
        &mut self,
        site: Site,
        view: &View,
        afterwards: &mut Vec<Afterwards>,
    ) -> Result<View> {
        let copy = View { base: self.copy_value(site, view, afterwards)?.into(), ..view.clone() };
        self.copy_components(site, &copy, view, afterwards).map(|()| copy)
    }

    fn copy_value(
        &mut self,
        site: Site,
        view: &View,
        afterwards: &mut Vec<Afterwards>,
    ) -> Result<Value> {
        let count = self.element_count(view);
        let bytes = self.multiply(count, view.element_size());
        let small = bytes.constant().filter(|bytes| (0..=STACK_COPY).contains(bytes));
        let copy = match small {
            Some(bytes) => self.stack(bytes as u32, 16),
            None => {
                let copy = self.allocate_bytes(bytes, "a VALUE argument")?;
                afterwards.push(Afterwards::Free(copy));
                copy
            }
        };
        // A stand-in has nothing to read.
        let base = self.resolve(view.base);
        let source = self.select(site.present, base, copy);
        let (source, count) = (self.materialize(source), self.materialize(bytes));
        match small {
            Some(bytes) => self.write_c_value(CValue::Memory(source), bytes as u32, copy)?,
            None => drop(self.call_libc("memmove", &[copy, source, count], 1)?),
        }
        Ok(copy)
    }

    /// Gives a copy allocatable components of its own, which the callee may change or reallocate.
    fn copy_components(
        &mut self,
        site: Site,
        copy: &View,
        original: &View,
        afterwards: &mut Vec<Afterwards>,
    ) -> Result<()> {
        if !self.may_be_described(original) {
            return Ok(());
        }
        afterwards.push(Afterwards::Destroy(site.present, copy.clone()));
        self.when(site.present, |f| {
            let copy = f.store(copy, Attribute::Other)?;
            f.call_runtime("_FortranAAssignTemporary", [copy.into(), original.into()]).map(drop)
        })
    }

    pub(super) fn finish_argument(&mut self, work: Afterwards) -> Result<()> {
        match work {
            Afterwards::Unpack(packed) => self.copy_out(packed),
            Afterwards::UnpackDescriptor(packed) => self.copy_out(packed),
            Afterwards::Free(memory) => self.call_libc("free", &[memory], 0).map(drop),
            Afterwards::Destroy(present, copy) => {
                self.when(present, |f| f.destroy(&copy, Components::Owned))
            }
            Afterwards::Import { format, from, to, length, deferred } => {
                let bytes = match length {
                    Some(cell) => {
                        let length = self.read(self.pointer, cell);
                        Some(self.multiply(length, i64::from(to.element.ty.kind())))
                    }
                    None => (!deferred).then(|| self.element_bytes(&to)),
                };
                self.import_foreign(format, from, &to, bytes)
            }
        }
    }
}
