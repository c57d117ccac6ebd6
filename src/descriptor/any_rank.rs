//! Descriptors in memory whose rank may be known only at run time.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};

use super::stored::{
    check_type_code, descriptor_slot, read_field, read_type_info, refine, require_descriptor,
    write_addendum, write_dimension, write_field,
};
use super::{Descriptor, Dimension, Element, element::require_element, inquiry::is_adjacent};
use crate::call::failure::report;
use crate::clif::index::{
    add, compare, materialize, multiply, or, require_index, select, subtract, truth, widen,
};
use crate::clif::memory::{read, write};
use crate::clif::{Address, Emitter, Flag, Index, control::counted_loop, validate::require_type};
use crate::error::{Result, ensure};
use crate::layout::{Attribute, Field, MAX_RANK, type_code};
use crate::types::Category;

/// A snapshot of all that a descriptor holds besides its dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// The address of the first element; null if it is not allocated or not associated.
    pub base: Value,
    /// The size in bytes of one element of the dynamic type.
    pub element_size: Index,
    /// `RANK`.
    pub rank: Index,
    /// The dynamic type's `CFI_type_t`.
    pub type_code: Index,
    /// The address of Flang's description of the dynamic type; 0 for an intrinsic type.
    pub type_info: Index,
}

/// The lower bounds that [`Emitter::rebox`] gives to every dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LowerBounds {
    /// Those of the source, as for a pointer or an allocatable.
    Kept,
    /// 1, as for any other dummy argument.
    Ones,
    /// 0, as a `BIND(C)` procedure expects.
    Zeros,
}

impl Descriptor {
    /// The same descriptor inside a `RANK (rank)` block, where it can be [loaded](Emitter::load).
    #[must_use]
    pub fn with_rank(self, rank: usize) -> Self {
        Self { rank: Some(rank), ..self }
    }
}

impl Emitter<'_, '_> {
    /// Reads a descriptor of any rank, allocated or not. A field that is not used costs nothing.
    pub fn header_of(&mut self, descriptor: &Descriptor) -> Result<Header> {
        let descriptor = require_descriptor(self, descriptor)?;
        Ok(read_header(self, &descriptor))
    }

    /// One dimension of a descriptor of any rank, as it is stored. `dim` counts from 1.
    pub fn dimension_of(
        &mut self,
        descriptor: &Descriptor,
        dim: impl Into<Index>,
    ) -> Result<Dimension> {
        let descriptor = require_descriptor(self, descriptor)?;
        let dim = require_index(self, "DIM", dim.into())?;
        if let Some(dim) = dim.constant() {
            let most = descriptor.rank.unwrap_or(MAX_RANK);
            ensure!(
                (1..=most as i64).contains(&dim),
                OutOfBounds,
                "DIM={dim} is out of range for an array of rank {}{most}",
                if descriptor.rank.is_none() { "up to " } else { "" }
            );
        }
        let dim = widen(self, dim);
        let position = subtract(self, dim, 1);
        if self.codegen.checks {
            let rank = read_rank(self, &descriptor);
            let outside = compare(self, IntCC::UnsignedGreaterThanOrEqual, position, rank);
            report(self, outside, "DIM={} is out of range for an array of rank {}", &[dim, rank])?;
        }
        Ok(read_dimension(self, descriptor.address, position))
    }

    /// `SIZE` of a descriptor of any rank. It is negative for an assumed size (F2018 16.9.179).
    pub fn element_count_of(&mut self, descriptor: &Descriptor) -> Result<Index> {
        let descriptor = require_descriptor(self, descriptor)?;
        let [size] = fold_dimensions(self, &descriptor, [1.into()], |f, _, dimension, [size]| {
            [multiply(f, size, dimension.extent)]
        })?;
        Ok(size)
    }

    /// `IS_CONTIGUOUS` of a descriptor of any rank, as an `i8` that is 0 or 1.
    pub fn contiguity_of(&mut self, descriptor: &Descriptor) -> Result<Value> {
        let descriptor = require_descriptor(self, descriptor)?;
        let contiguous = stored_contiguity(self, &descriptor)?;
        Ok(truth(self, contiguous))
    }

    /// Whether `RANK (*)` selects this descriptor, as an `i8` that is 0 or 1.
    pub fn is_assumed_size(&mut self, descriptor: &Descriptor) -> Result<Value> {
        let descriptor = require_descriptor(self, descriptor)?;
        let [last] = fold_dimensions(self, &descriptor, [0.into()], |_, _, d, _| [d.extent])?;
        let assumed = compare(self, IntCC::Equal, last, -1);
        Ok(truth(self, assumed))
    }

    /// Copies a descriptor of any rank to `address`, which has room for
    /// [`descriptor_size`](crate::Codegen::descriptor_size) bytes at the rank that it has.
    pub fn copy_descriptor(&mut self, source: &Descriptor, address: Value) -> Result<Descriptor> {
        let source = require_descriptor(self, source)?;
        require_type(self, "a descriptor's address", address, self.pointer)?;
        let header = read_header(self, &source);
        let copy = Descriptor { address, ..source };
        rewrite(self, &source, &copy, header, LowerBounds::Kept).map(|()| copy)
    }

    /// A copy of a descriptor of any rank in a new stack slot, for a dummy argument that is
    /// declared with `element` and `attribute`.
    ///
    /// A polymorphic `element` keeps the dynamic type. Any other derived type is a parent of it.
    pub fn rebox(
        &mut self,
        source: &Descriptor,
        element: impl Into<Element>,
        lower_bounds: LowerBounds,
        attribute: Attribute,
    ) -> Result<Descriptor> {
        let source = require_descriptor(self, source)?;
        let element = require_element(self, element.into())?;
        let (from, to) = (source.element.ty, element.ty);
        ensure!(
            from == to || [from, to].iter().any(|ty| ty.category() == Category::Unlimited),
            ArgumentType,
            "{from} cannot hold {to}"
        );
        let mut header = read_header(self, &source);
        if from != to && to.category() != Category::Unlimited {
            if self.codegen.checks {
                check_type_code(self, header.type_code, to)?;
            }
            header.type_code = i32::from(type_code(to)).into();
        }
        let contents = refine(self, &element, |_| header.element_size, |_| header.type_info);
        header.element_size = contents.bytes;
        header.type_info = contents.type_info.unwrap_or(0.into());
        let address = descriptor_slot(self, source.rank.unwrap_or(MAX_RANK));
        let copy = Descriptor { address, element, rank: source.rank, attribute };
        rewrite(self, &source, &copy, header, lower_bounds)?;
        write_field(self, address, Field::Attribute, attribute as i32);
        Ok(copy)
    }
}

/// The copy has an addendum if its declared type does, whatever the source has: the runtime
/// gives one to some results that need none, and C gives none to a struct.
fn rewrite(
    f: &mut Emitter,
    source: &Descriptor,
    copy: &Descriptor,
    header: Header,
    lower_bounds: LowerBounds,
) -> Result<()> {
    let (from, to, addendum) = (source.address, copy.address, copy.element.has_addendum());
    let version = f.codegen.layout().offset(Field::Version);
    let (word, extra) =
        (read(f, types::I64, Address::from(from).plus(version)), read_field(f, from, Field::Extra));
    write_field(f, to, Field::Base, header.base);
    write_field(f, to, Field::ElementLength, header.element_size);
    write(f, word, Address::from(to).plus(version));
    write_field(f, to, Field::TypeCode, header.type_code);
    let extra = match addendum {
        true => f.ins().bor_imm_u(extra, 1),
        false => f.ins().band_imm_u(extra, 0xfe),
    };
    write_field(f, to, Field::Extra, extra);
    fold_dimensions(f, source, [], |f, position, dimension, []| {
        let lower_bound = match lower_bounds {
            LowerBounds::Kept => dimension.lower_bound,
            LowerBounds::Ones => 1.into(),
            LowerBounds::Zeros => 0.into(),
        };
        let (place, position) = skip_dimensions(f, to, position);
        write_dimension(f, place, position, &Dimension { lower_bound, ..dimension });
        []
    })?;
    if addendum {
        let (place, rank) = skip_dimensions(f, to, header.rank);
        write_addendum(f, place, rank, header.type_info);
    }
    Ok(())
}

pub(crate) fn read_header(f: &mut Emitter, descriptor: &Descriptor) -> Header {
    let (address, rank) = (descriptor.address, read_rank(f, descriptor));
    Header {
        base: read_field(f, address, Field::Base),
        element_size: read_field(f, address, Field::ElementLength).into(),
        rank,
        type_code: read_field(f, address, Field::TypeCode).into(),
        type_info: match descriptor.element.has_addendum() {
            true => read_type_info(f, address, rank).into(),
            false => 0.into(),
        },
    }
}

pub(crate) fn read_rank(f: &mut Emitter, descriptor: &Descriptor) -> Index {
    match descriptor.rank {
        Some(rank) => (rank as i64).into(),
        None => read_field(f, descriptor.address, Field::Rank).into(),
    }
}

pub(crate) fn read_dimension(f: &mut Emitter, descriptor: Value, position: Index) -> Dimension {
    let (place, position) = skip_dimensions(f, descriptor, position);
    Dimension {
        lower_bound: read_field(f, place, Field::LowerBound(position)).into(),
        extent: read_field(f, place, Field::Extent(position)).into(),
        stride: read_field(f, place, Field::Stride(position)).into(),
    }
}

/// An address and a constant position that together name the fields after `count` dimensions.
pub(crate) fn skip_dimensions(f: &mut Emitter, descriptor: Value, count: Index) -> (Value, usize) {
    if let Index::Constant(count) = count {
        return (descriptor, count as usize);
    }
    let bytes = multiply(f, count, 3 * f.pointer.bytes());
    let place = add(f, descriptor, bytes);
    (materialize(f, place), 0)
}

/// `state = step(position, dimension, state)` for each dimension; unrolled for a known rank.
pub(crate) fn fold_dimensions<const N: usize>(
    f: &mut Emitter,
    descriptor: &Descriptor,
    state: [Index; N],
    step: impl Fn(&mut Emitter, Index, Dimension, [Index; N]) -> [Index; N],
) -> Result<[Index; N]> {
    let visit = |f: &mut Emitter, position: Index, state| {
        let dimension = read_dimension(f, descriptor.address, position);
        step(f, position, dimension, state)
    };
    let rank = read_rank(f, descriptor);
    if let Index::Constant(rank) = rank {
        return Ok((0..rank).fold(state, |state, at| visit(f, at.into(), state)));
    }
    let indices = |values: &[Value]| std::array::from_fn(|at| values[at].into());
    let state = state.map(|index| materialize(f, index));
    let last = counted_loop(f, rank, &state, |f, position, state| {
        Ok(visit(f, position.into(), indices(state)).map(|next| materialize(f, next)).into())
    })?;
    Ok(indices(&last))
}

/// By the same rule as [`contiguity`].
pub(crate) fn stored_contiguity(f: &mut Emitter, descriptor: &Descriptor) -> Result<Flag> {
    if descriptor.attribute == Attribute::Allocatable {
        return Ok(Flag::Known(true));
    }
    let start = [read_field(f, descriptor.address, Field::ElementLength).into(), 0.into()];
    let [bytes, gaps] = fold_dimensions(f, descriptor, start, |f, _, d, [bytes, gaps]| {
        let adjacent = is_adjacent(f, &d, bytes);
        [multiply(f, bytes, d.extent), select(f, adjacent, gaps, 1)]
    })?;
    let [empty, adjacent] = [bytes, gaps].map(|number| compare(f, IntCC::Equal, number, 0));
    Ok(or(f, empty, adjacent))
}
