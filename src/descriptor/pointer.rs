//! Pointers, allocatables and optional arguments: their null states, association and inquiries.

use cranelift_codegen::ir::{Value, condcodes::IntCC};

use super::any_rank::{fold_dimensions, read_dimension, read_header};
use super::compatible::{check_length, require_compatible, require_same_length, seen_as};
use super::element::{constant_size, require_complete, require_element};
use super::inquiry::is_adjacent;
use super::stored::{
    descriptor_slot, read_descriptor, read_field, require_descriptor, write_descriptor,
};
use super::view::{Extents, check_extents, require_rank, require_view};
use super::{Actual, Contents, Descriptor, Dimension, Element, View, element};
use crate::call::failure::report;
use crate::clif::control::{branch, either};
use crate::clif::index::{all_are, and, materialize, select, truth};
use crate::clif::{Emitter, Index, index, memory::resolve, validate::require_open_block};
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
        require_open_block(self)?;
        require_rank(rank)?;
        ensure!(attribute != Attribute::Other, ArgumentType, "the object is {attribute}");
        let element = require_declarable(self, element.into())?;
        Ok(null_descriptor(self, element, Some(rank), attribute))
    }

    /// `NULLIFY`. It reads nothing and frees nothing, so it also gives a pointer or an allocatable
    /// at any address its first state.
    pub fn nullify(&mut self, descriptor: &Descriptor) -> Result<()> {
        let descriptor = require_descriptor(self, descriptor)?;
        descriptor.require_changeable().map_err(|error| error.within("NULLIFY"))?;
        require_declarable(self, descriptor.element)?;
        let contents = element::contents(self, &descriptor.element);
        write_null(self, &descriptor, contents);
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
        let (pointer, target) = (require_descriptor(self, pointer)?, target.into());
        let element = pointer.element;
        let require = || {
            pointer.require_attribute(Attribute::Pointer)?;
            let rank = pointer.require_changeable()?;
            let (ty, bytes, target_rank) = require_target(self, target)?;
            ensure!(target_rank == Some(rank), Rank, "the target must have the rank {rank}");
            require_same_length(self, &element, ty, bytes).map(|()| rank)
        };
        let rank = require().map_err(|error| error.within(NAME))?;
        let point = |f: &mut Emitter, view: &View| {
            if f.codegen.checks {
                check_extents(f, NAME, view)?;
                check_length(f, NAME, &element, view.element_size())?;
            }
            let view = seen_as(f, view, &element);
            write_descriptor(f, &view, Attribute::Pointer, pointer.address);
            Ok(())
        };
        match target {
            Actual::Descriptor(target) => {
                let view = read_descriptor(self, &require_descriptor(self, &target)?, rank);
                let null = index::compare(self, IntCC::Equal, view.base.base, 0);
                let disassociate = |f: &mut Emitter| {
                    let declared = element::contents(f, &element);
                    let known = !element.is_unsized_derived();
                    write_null(f, &pointer, if known { declared } else { view.contents });
                    Ok(())
                };
                either(self, null, disassociate, |f| point(f, &view))
            }
            Actual::View(view) => point(self, view),
            _ => Err(not_a_target()),
        }
    }

    /// `ALLOCATED`, as an `i8` that is 0 or 1.
    pub fn is_allocated(&mut self, allocatable: &Descriptor) -> Result<Value> {
        inquire_base(self, "ALLOCATED", allocatable, Attribute::Allocatable)
    }

    /// `ASSOCIATED(pointer)`, as an `i8` that is 0 or 1.
    pub fn is_associated(&mut self, pointer: &Descriptor) -> Result<Value> {
        inquire_base(self, "ASSOCIATED", pointer, Attribute::Pointer)
    }

    /// `ASSOCIATED(pointer, target)`, as an `i8` that is 0 or 1. The target is a view, or a
    /// descriptor that may be null or absent. One of no bytes is associated with nothing.
    pub fn is_associated_with<'v>(
        &mut self,
        pointer: &Descriptor,
        target: impl Into<Actual<'v>>,
    ) -> Result<Value> {
        let (pointer, target) = (require_descriptor(self, pointer)?, target.into());
        if target == Actual::Absent {
            return self.is_associated(&pointer);
        }
        let require = || {
            pointer.require_attribute(Attribute::Pointer)?;
            let (ty, _, rank) = require_target(self, target)?;
            if ty != ElementType::UNLIMITED {
                require_compatible(self, &pointer.element, ty, None)?;
            }
            let differ = rank.zip(pointer.rank).is_some_and(|(a, b)| a != b);
            ensure!(!differ, Rank, "the pointer and the target have different ranks");
            Ok(())
        };
        require().map_err(|error: crate::Error| error.within("ASSOCIATED"))?;
        let same = match target {
            Actual::Descriptor(target) => {
                let absent = index::compare(self, IntCC::Equal, target.address, 0);
                let alone = |f: &mut Emitter| {
                    let base = read_field(f, pointer.address, Field::Base);
                    Ok(vec![base])
                };
                branch(self, absent, &[self.pointer], alone, |f| {
                    let header = read_header(f, &target);
                    let whole = [header.base.into(), header.element_size, header.rank];
                    same_storage(f, &pointer, whole, |f, at| read_dimension(f, target.address, at))
                })?
            }
            Actual::View(view) => {
                let base = resolve(self, view.base).into();
                let whole = [base, view.element_size(), (view.rank() as i64).into()];
                same_storage(self, &pointer, whole, |_, at| {
                    view.dimensions[at.constant().unwrap_or(0) as usize]
                })?
            }
            _ => return Err(not_a_target()),
        };
        let same = index::compare(self, IntCC::NotEqual, same[0], 0);
        Ok(truth(self, same))
    }

    /// The descriptor of an absent `OPTIONAL` argument. Its address is null.
    pub fn absent(&mut self, element: impl Into<Element>, rank: usize) -> Result<Descriptor> {
        require_open_block(self)?;
        require_rank(rank)?;
        let element = require_element(self, element.into())?;
        Ok(Descriptor::new(materialize(self, 0.into()), element, rank))
    }

    /// `PRESENT`, as an `i8` that is 0 or 1. A descriptor with a null base is present.
    pub fn is_present(&mut self, descriptor: &Descriptor) -> Result<Value> {
        let descriptor = require_descriptor(self, descriptor)?;
        let present = index::compare(self, IntCC::NotEqual, descriptor.address, 0);
        Ok(truth(self, present))
    }
}

/// A null descriptor in a new stack slot, with room for any rank that it may be given.
pub(crate) fn null_descriptor(
    f: &mut Emitter,
    element: Element,
    rank: Option<usize>,
    attribute: Attribute,
) -> Descriptor {
    let address = descriptor_slot(f, rank.unwrap_or(MAX_RANK));
    let (descriptor, contents) =
        (Descriptor { address, element, rank, attribute }, element::contents(f, &element));
    write_null(f, &descriptor, contents);
    descriptor
}

fn inquire_base(f: &mut Emitter, name: &str, object: &Descriptor, is: Attribute) -> Result<Value> {
    let object = require_descriptor(f, object)?;
    object.require_attribute(is).map_err(|error| error.within(name))?;
    if f.codegen.checks {
        let absent = index::compare(f, IntCC::Equal, object.address, 0);
        report(f, absent, &format!("{name}: the argument is absent"), &[])?;
    }
    let base = read_field(f, object.address, Field::Base);
    let has_base = index::compare(f, IntCC::NotEqual, base, 0);
    Ok(truth(f, has_base))
}

/// One word, which is zero unless the pointer has just the target's elements, in the same
/// order (F2018 16.9.16).
fn same_storage(
    f: &mut Emitter,
    pointer: &Descriptor,
    [base, bytes, rank]: [Index; 3],
    dimension: impl Fn(&mut Emitter, Index) -> Dimension,
) -> Result<Vec<Value>> {
    let ours = read_header(f, pointer);
    let pairs = [(ours.base.into(), base), (ours.element_size, bytes), (ours.rank, rank)];
    let (equal, has_bytes) =
        (all_are(f, IntCC::Equal, pairs), index::compare(f, IntCC::NotEqual, bytes, 0));
    let same = and(f, equal, has_bytes);
    let pointer = rank.constant().map_or(*pointer, |rank| pointer.with_rank(rank as usize));
    let compare = |f: &mut Emitter| {
        let [word] = fold_dimensions(f, &pointer, [base], |f, at, ours, [word]| {
            let theirs = dimension(f, at);
            let populated = index::compare(f, IntCC::NotEqual, ours.extent, 0);
            let equal = index::compare(f, IntCC::Equal, ours.extent, theirs.extent);
            let in_step = is_adjacent(f, &ours, theirs.stride);
            let same = [equal, in_step].into_iter().fold(populated, |a, b| and(f, a, b));
            [select(f, same, word, 0)]
        })?;
        Ok(vec![materialize(f, word)])
    };
    branch(f, same, &[f.pointer], compare, |f| Ok(vec![materialize(f, 0.into())]))
}

/// A target's type, with its element size and its rank if those are known. Emits nothing.
fn require_target(
    f: &Emitter,
    target: Actual,
) -> Result<(ElementType, Option<i64>, Option<usize>)> {
    match target {
        Actual::View(view) => {
            require_view(f, view)?;
            view.require_shape("the target")?;
            Ok((view.ty(), view.element_size().constant(), Some(view.rank())))
        }
        Actual::Descriptor(target) => {
            let Descriptor { element, rank, .. } = require_descriptor(f, &target)?;
            let bytes = constant_size(f, &element).filter(|_| !element.polymorphic);
            Ok((element.ty, bytes, rank))
        }
        _ => Err(not_a_target()),
    }
}

fn require_declarable(f: &Emitter, element: Element) -> Result<Element> {
    match element.is_unsized_derived() {
        true => require_complete(f, element),
        false => require_element(f, element),
    }
}

/// Flang's null descriptor: that of an array at address 0, with no elements in any dimension.
pub(crate) fn write_null(f: &mut Emitter, descriptor: &Descriptor, contents: Contents) {
    let empty = |at| {
        let stride = if at == 0 { contents.bytes } else { 0.into() };
        Dimension { lower_bound: 1.into(), extent: 0.into(), stride }
    };
    let dimensions = (0..descriptor.rank.unwrap_or(0)).map(empty).collect();
    let base = materialize(f, 0.into()).into();
    let null = View { base, contents, dimensions, contiguous: 0, extents: Extents::NotNegative };
    write_descriptor(f, &null, descriptor.attribute, descriptor.address);
}

fn not_a_target() -> crate::Error {
    error!(ArgumentType, "a target is a view or a descriptor")
}
