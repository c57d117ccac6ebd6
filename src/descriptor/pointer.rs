//! Pointers, allocatables and optional arguments: their null states, association and inquiries.

use cranelift_codegen::ir::{Value, condcodes::IntCC};

use super::view::{Extents, require_rank};
use super::{Actual, Contents, Descriptor, Dimension, Element, View};
use crate::clif::{Emitter, Index};
use crate::error::{Result, ensure, error};
use crate::layout::{Attribute, Field, MAX_RANK};
use crate::types::ElementType;

impl Descriptor {
    /// Refuses an object that is not of the attribute.
    pub(crate) fn require_attribute(&self, attribute: Attribute) -> Result<()> {
        let actual = self.attribute;
        ensure!(actual == attribute, ArgumentType, "{attribute} is needed, and this is {actual}");
        Ok(())
    }

    /// The rank of a pointer or an allocatable that a statement is about to change.
    pub(crate) fn require_changeable(&self) -> Result<usize> {
        let attribute = self.attribute;
        ensure!(attribute != Attribute::Other, ArgumentType, "the object is {attribute}");
        self.rank.ok_or_else(|| error!(Rank, "select the rank of an assumed-rank object first"))
    }
}

impl Element {
    /// Without its size, the type is known only from a descriptor that is already valid.
    fn is_unsized_derived(&self) -> bool {
        self.ty == ElementType::DERIVED && self.length.is_none()
    }
}

impl Emitter<'_, '_> {
    /// A disassociated pointer or an unallocated allocatable, in a new stack slot. It is also
    /// `NULL()` as an actual argument. A character type with no length has a deferred one.
    pub fn declare(
        &mut self,
        element: impl Into<Element>,
        rank: usize,
        attribute: Attribute,
    ) -> Result<Descriptor> {
        self.require_open_block()?;
        require_rank(rank)?;
        ensure!(attribute != Attribute::Other, ArgumentType, "the object is {attribute}");
        let element = self.require_declarable(element.into())?;
        Ok(self.null_descriptor(element, Some(rank), attribute))
    }

    /// A null descriptor in a new stack slot, with room for any rank that it may be given.
    pub(crate) fn null_descriptor(
        &mut self,
        element: Element,
        rank: Option<usize>,
        attribute: Attribute,
    ) -> Descriptor {
        let address = self.descriptor_slot(rank.unwrap_or(MAX_RANK));
        let (descriptor, contents) =
            (Descriptor { address, element, rank, attribute }, self.contents(&element));
        self.write_null(&descriptor, contents);
        descriptor
    }

    /// `NULLIFY`. It reads nothing and frees nothing, so it also gives a pointer or an allocatable
    /// at any address its first state.
    pub fn nullify(&mut self, descriptor: &Descriptor) -> Result<()> {
        let descriptor = self.require_descriptor(descriptor)?;
        descriptor.require_changeable().map_err(|error| error.within("NULLIFY"))?;
        self.require_declarable(descriptor.element)?;
        let contents = self.contents(&descriptor.element);
        self.write_null(&descriptor, contents);
        Ok(())
    }

    /// `pointer => target`, where the target is a view or a descriptor, which may be null.
    ///
    /// The pointer takes the target's bounds, and its dynamic type if the pointer is polymorphic.
    /// [`rebound`](Self::rebound) and [`remap`](Self::remap) give it others.
    pub fn associate<'v>(
        &mut self,
        pointer: &Descriptor,
        target: impl Into<Actual<'v>>,
    ) -> Result<()> {
        const NAME: &str = "pointer assignment";
        let (pointer, target) = (self.require_descriptor(pointer)?, target.into());
        let element = pointer.element;
        let require = || {
            pointer.require_attribute(Attribute::Pointer)?;
            let rank = pointer.require_changeable()?;
            let (ty, bytes, target_rank) = self.require_target(target)?;
            ensure!(target_rank == Some(rank), Rank, "the target must have the rank {rank}");
            self.require_same_length(&element, ty, bytes).map(|()| rank)
        };
        let rank = require().map_err(|error| error.within(NAME))?;
        let point = |f: &mut Self, view: &View| {
            if f.codegen.checks {
                f.check_extents(NAME, view)?;
                f.check_length(NAME, &element, view.element_size())?;
            }
            let view = f.seen_as(view, &element);
            f.write_descriptor(&view, Attribute::Pointer, pointer.address);
            Ok(Vec::new())
        };
        match target {
            Actual::Descriptor(target) => {
                let view = self.read_descriptor(&self.require_descriptor(&target)?, rank);
                let null = self.compare(IntCC::Equal, view.base.base, 0);
                let disassociate = |f: &mut Self| {
                    let declared = f.contents(&element);
                    let known = !element.is_unsized_derived();
                    f.write_null(&pointer, if known { declared } else { view.contents });
                    Ok(Vec::new())
                };
                self.branch(null, &[], disassociate, |f| point(f, &view)).map(drop)
            }
            Actual::View(view) => point(self, view).map(drop),
            _ => Err(not_a_target()),
        }
    }

    /// `ALLOCATED`, as an `i8` that is 0 or 1.
    pub fn is_allocated(&mut self, allocatable: &Descriptor) -> Result<Value> {
        self.inquire_base("ALLOCATED", allocatable, Attribute::Allocatable)
    }

    /// `ASSOCIATED(pointer)`, as an `i8` that is 0 or 1.
    pub fn is_associated(&mut self, pointer: &Descriptor) -> Result<Value> {
        self.inquire_base("ASSOCIATED", pointer, Attribute::Pointer)
    }

    /// `ASSOCIATED(pointer, target)`, as an `i8` that is 0 or 1. The target is a view, or a
    /// descriptor that may be null or absent. One of no bytes is associated with nothing.
    pub fn is_associated_with<'v>(
        &mut self,
        pointer: &Descriptor,
        target: impl Into<Actual<'v>>,
    ) -> Result<Value> {
        let (pointer, target) = (self.require_descriptor(pointer)?, target.into());
        if target == Actual::Absent {
            return self.is_associated(&pointer);
        }
        let require = || {
            pointer.require_attribute(Attribute::Pointer)?;
            let (ty, _, rank) = self.require_target(target)?;
            if ty != ElementType::UNLIMITED {
                self.require_compatible(&pointer.element, ty, None)?;
            }
            let differ = rank.zip(pointer.rank).is_some_and(|(a, b)| a != b);
            ensure!(!differ, Rank, "the pointer and the target have different ranks");
            Ok(())
        };
        require().map_err(|error: crate::Error| error.within("ASSOCIATED"))?;
        let same = match target {
            Actual::Descriptor(target) => {
                let absent = self.compare(IntCC::Equal, target.address, 0);
                let alone = |f: &mut Self| {
                    let base = f.read_field(pointer.address, Field::Base);
                    Ok(vec![base])
                };
                self.branch(absent, &[self.pointer], alone, |f| {
                    let header = f.read_header(&target);
                    let whole = [header.base.into(), header.element_size, header.rank];
                    f.same_storage(&pointer, whole, |f, at| f.read_dimension(target.address, at))
                })?
            }
            Actual::View(view) => {
                let base = self.resolve(view.base).into();
                let whole = [base, view.element_size(), (view.rank() as i64).into()];
                self.same_storage(&pointer, whole, |_, at| {
                    view.dimensions[at.constant().unwrap_or(0) as usize]
                })?
            }
            _ => return Err(not_a_target()),
        };
        let same = self.compare(IntCC::NotEqual, same[0], 0);
        Ok(self.truth(same))
    }

    /// The descriptor of an absent `OPTIONAL` argument. Its address is null.
    pub fn absent(&mut self, element: impl Into<Element>, rank: usize) -> Result<Descriptor> {
        self.require_open_block()?;
        require_rank(rank)?;
        let element = self.require_element(element.into())?;
        Ok(Descriptor::new(self.materialize(0.into()), element, rank))
    }

    /// `PRESENT`, as an `i8` that is 0 or 1. A descriptor with a null base is present.
    pub fn is_present(&mut self, descriptor: &Descriptor) -> Result<Value> {
        let descriptor = self.require_descriptor(descriptor)?;
        let present = self.compare(IntCC::NotEqual, descriptor.address, 0);
        Ok(self.truth(present))
    }

    fn inquire_base(&mut self, name: &str, object: &Descriptor, is: Attribute) -> Result<Value> {
        let object = self.require_descriptor(object)?;
        object.require_attribute(is).map_err(|error| error.within(name))?;
        if self.codegen.checks {
            let absent = self.compare(IntCC::Equal, object.address, 0);
            self.report(absent, &format!("{name}: the argument is absent"), &[])?;
        }
        let base = self.read_field(object.address, Field::Base);
        let has_base = self.compare(IntCC::NotEqual, base, 0);
        Ok(self.truth(has_base))
    }

    /// One word, which is zero unless the pointer has just the target's elements, in the same
    /// order (F2018 16.9.16).
    fn same_storage(
        &mut self,
        pointer: &Descriptor,
        [base, bytes, rank]: [Index; 3],
        dimension: impl Fn(&mut Self, Index) -> Dimension,
    ) -> Result<Vec<Value>> {
        let ours = self.read_header(pointer);
        let mut same = self.compare(IntCC::NotEqual, bytes, 0);
        for (a, b) in [(ours.base.into(), base), (ours.element_size, bytes), (ours.rank, rank)] {
            let equal = self.compare(IntCC::Equal, a, b);
            same = self.and(same, equal);
        }
        let pointer = rank.constant().map_or(*pointer, |rank| pointer.with_rank(rank as usize));
        let compare = |f: &mut Self| {
            let [word] = f.fold_dimensions(&pointer, [base], |f, at, ours, [word]| {
                let theirs = dimension(f, at);
                let populated = f.compare(IntCC::NotEqual, ours.extent, 0);
                let equal = f.compare(IntCC::Equal, ours.extent, theirs.extent);
                let in_step = f.is_adjacent(&ours, theirs.stride);
                let same = [equal, in_step].into_iter().fold(populated, |a, b| f.and(a, b));
                [f.select(same, word, 0)]
            })?;
            Ok(vec![f.materialize(word)])
        };
        self.branch(same, &[self.pointer], compare, |f| Ok(vec![f.materialize(0.into())]))
    }

    /// A target's type, with its element size and its rank if those are known. Emits nothing.
    fn require_target(&self, target: Actual) -> Result<(ElementType, Option<i64>, Option<usize>)> {
        match target {
            Actual::View(view) => {
                self.require_view(view)?;
                view.require_shape("the target")?;
                Ok((view.ty(), view.element_size().constant(), Some(view.rank())))
            }
            Actual::Descriptor(target) => {
                let Descriptor { element, rank, .. } = self.require_descriptor(&target)?;
                let bytes = self.constant_size(&element).filter(|_| !element.polymorphic);
                Ok((element.ty, bytes, rank))
            }
            _ => Err(not_a_target()),
        }
    }

    fn require_declarable(&self, element: Element) -> Result<Element> {
        match element.is_unsized_derived() {
            true => self.require_complete(element),
            false => self.require_element(element),
        }
    }

    /// Flang's null descriptor: that of an array at address 0, with no elements in any dimension.
    pub(crate) fn write_null(&mut self, descriptor: &Descriptor, contents: Contents) {
        let empty = |at| {
            let stride = if at == 0 { contents.bytes } else { 0.into() };
            Dimension { lower_bound: 1.into(), extent: 0.into(), stride }
        };
        let dimensions = (0..descriptor.rank.unwrap_or(0)).map(empty).collect();
        let base = self.materialize(0.into()).into();
        let null =
            View { base, contents, dimensions, contiguous: 0, extents: Extents::NotNegative };
        self.write_descriptor(&null, descriptor.attribute, descriptor.address);
    }
}

fn not_a_target() -> crate::Error {
    error!(ArgumentType, "a target is a view or a descriptor")
}
