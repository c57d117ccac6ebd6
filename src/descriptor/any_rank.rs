//! Descriptors in memory whose rank may be known only at run time.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};

use super::{Descriptor, Dimension, Element};
use crate::clif::{Address, Emitter, Flag, Index};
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
        let descriptor = self.require_descriptor(descriptor)?;
        Ok(self.read_header(&descriptor))
    }

    /// One dimension of a descriptor of any rank, as it is stored. `dim` counts from 1.
    pub fn dimension_of(
        &mut self,
        descriptor: &Descriptor,
        dim: impl Into<Index>,
    ) -> Result<Dimension> {
        let descriptor = self.require_descriptor(descriptor)?;
        let dim = self.require_index("DIM", dim.into())?;
        if let Some(dim) = dim.constant() {
            let most = descriptor.rank.unwrap_or(MAX_RANK);
            ensure!(
                (1..=most as i64).contains(&dim),
                OutOfBounds,
                "DIM={dim} is out of range for an array of rank {}{most}",
                if descriptor.rank.is_none() { "up to " } else { "" }
            );
        }
        let dim = self.widen(dim);
        let position = self.subtract(dim, 1);
        if self.codegen.checks {
            let rank = self.read_rank(&descriptor);
            let outside = self.compare(IntCC::UnsignedGreaterThanOrEqual, position, rank);
            self.report(outside, "DIM={} is out of range for an array of rank {}", &[dim, rank])?;
        }
        Ok(self.read_dimension(descriptor.address, position))
    }

    /// `SIZE` of a descriptor of any rank. It is negative for an assumed size (F2018 16.9.179).
    pub fn element_count_of(&mut self, descriptor: &Descriptor) -> Result<Index> {
        let descriptor = self.require_descriptor(descriptor)?;
        let [size] = self.fold_dimensions(&descriptor, [1.into()], |f, _, dimension, [size]| {
            [f.multiply(size, dimension.extent)]
        })?;
        Ok(size)
    }

    /// `IS_CONTIGUOUS` of a descriptor of any rank, as an `i8` that is 0 or 1.
    pub fn contiguity_of(&mut self, descriptor: &Descriptor) -> Result<Value> {
        let descriptor = self.require_descriptor(descriptor)?;
        let contiguous = self.stored_contiguity(&descriptor)?;
        Ok(self.truth(contiguous))
    }

    /// Whether `RANK (*)` selects this descriptor, as an `i8` that is 0 or 1.
    pub fn is_assumed_size(&mut self, descriptor: &Descriptor) -> Result<Value> {
        let descriptor = self.require_descriptor(descriptor)?;
        let [last] = self.fold_dimensions(&descriptor, [0.into()], |_, _, d, _| [d.extent])?;
        let assumed = self.compare(IntCC::Equal, last, -1);
        Ok(self.truth(assumed))
    }

    /// Copies a descriptor of any rank to `address`, which has room for
    /// [`descriptor_size`](crate::Codegen::descriptor_size) bytes at the rank that it has.
    pub fn copy_descriptor(&mut self, source: &Descriptor, address: Value) -> Result<Descriptor> {
        let source = self.require_descriptor(source)?;
        self.require_type("a descriptor's address", address, self.pointer)?;
        let header = self.read_header(&source);
        let copy = Descriptor { address, ..source };
        self.rewrite(&source, &copy, header, LowerBounds::Kept).map(|()| copy)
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
        let source = self.require_descriptor(source)?;
        let element = self.require_element(element.into())?;
        let (from, to) = (source.element.ty, element.ty);
        ensure!(
            from == to || [from, to].iter().any(|ty| ty.category() == Category::Unlimited),
            ArgumentType,
            "{from} cannot hold {to}"
        );
        let mut header = self.read_header(&source);
        if from != to && to.category() != Category::Unlimited {
            if self.codegen.checks {
                self.check_type_code(header.type_code, to)?;
            }
            header.type_code = i32::from(type_code(to)).into();
        }
        let contents = self.refine(&element, |_| header.element_size, |_| header.type_info);
        header.element_size = contents.bytes;
        header.type_info = contents.type_info.unwrap_or(0.into());
        let address = self.descriptor_slot(source.rank.unwrap_or(MAX_RANK));
        let copy = Descriptor { address, element, rank: source.rank, attribute };
        self.rewrite(&source, &copy, header, lower_bounds)?;
        self.write_field(address, Field::Attribute, attribute as i32);
        Ok(copy)
    }

    /// The copy has an addendum if its declared type does, whatever the source has: the runtime
    /// gives one to some results that need none, and C gives none to a struct.
    fn rewrite(
        &mut self,
        source: &Descriptor,
        copy: &Descriptor,
        header: Header,
        lower_bounds: LowerBounds,
    ) -> Result<()> {
        let (from, to, addendum) = (source.address, copy.address, copy.element.has_addendum());
        let version = self.codegen.layout().offset(Field::Version);
        let (word, extra) = (
            self.read(types::I64, Address::from(from).plus(version)),
            self.read_field(from, Field::Extra),
        );
        self.write_field(to, Field::Base, header.base);
        self.write_field(to, Field::ElementLength, header.element_size);
        self.write(word, Address::from(to).plus(version));
        self.write_field(to, Field::TypeCode, header.type_code);
        let extra = match addendum {
            true => self.ins().bor_imm_u(extra, 1),
            false => self.ins().band_imm_u(extra, 0xfe),
        };
        self.write_field(to, Field::Extra, extra);
        self.fold_dimensions(source, [], |f, position, dimension, []| {
            let lower_bound = match lower_bounds {
                LowerBounds::Kept => dimension.lower_bound,
                LowerBounds::Ones => 1.into(),
                LowerBounds::Zeros => 0.into(),
            };
            let (place, position) = f.skip_dimensions(to, position);
            f.write_dimension(place, position, &Dimension { lower_bound, ..dimension });
            []
        })?;
        if addendum {
            let (place, rank) = self.skip_dimensions(to, header.rank);
            self.write_addendum(place, rank, header.type_info);
        }
        Ok(())
    }

    pub(crate) fn read_header(&mut self, descriptor: &Descriptor) -> Header {
        let (address, rank) = (descriptor.address, self.read_rank(descriptor));
        Header {
            base: self.read_field(address, Field::Base),
            element_size: self.read_field(address, Field::ElementLength).into(),
            rank,
            type_code: self.read_field(address, Field::TypeCode).into(),
            type_info: match descriptor.element.has_addendum() {
                true => self.read_type_info(address, rank).into(),
                false => 0.into(),
            },
        }
    }

    pub(crate) fn read_rank(&mut self, descriptor: &Descriptor) -> Index {
        match descriptor.rank {
            Some(rank) => (rank as i64).into(),
            None => self.read_field(descriptor.address, Field::Rank).into(),
        }
    }

    pub(crate) fn read_dimension(&mut self, descriptor: Value, position: Index) -> Dimension {
        let (place, position) = self.skip_dimensions(descriptor, position);
        Dimension {
            lower_bound: self.read_field(place, Field::LowerBound(position)).into(),
            extent: self.read_field(place, Field::Extent(position)).into(),
            stride: self.read_field(place, Field::Stride(position)).into(),
        }
    }

    /// An address and a constant position that together name the fields after `count` dimensions.
    pub(crate) fn skip_dimensions(&mut self, descriptor: Value, count: Index) -> (Value, usize) {
        if let Index::Constant(count) = count {
            return (descriptor, count as usize);
        }
        let bytes = self.multiply(count, 3 * self.pointer.bytes());
        let place = self.add(descriptor, bytes);
        (self.materialize(place), 0)
    }

    /// `state = step(position, dimension, state)` for each dimension; unrolled for a known rank.
    pub(crate) fn fold_dimensions<const N: usize>(
        &mut self,
        descriptor: &Descriptor,
        state: [Index; N],
        step: impl Fn(&mut Self, Index, Dimension, [Index; N]) -> [Index; N],
    ) -> Result<[Index; N]> {
        let visit = |f: &mut Self, position: Index, state| {
            let dimension = f.read_dimension(descriptor.address, position);
            step(f, position, dimension, state)
        };
        let rank = self.read_rank(descriptor);
        if let Index::Constant(rank) = rank {
            return Ok((0..rank).fold(state, |state, at| visit(self, at.into(), state)));
        }
        let indices = |values: &[Value]| std::array::from_fn(|at| values[at].into());
        let state = state.map(|index| self.materialize(index));
        let last = self.counted_loop(rank, &state, |f, position, state| {
            Ok(visit(f, position.into(), indices(state)).map(|next| f.materialize(next)).into())
        })?;
        Ok(indices(&last))
    }

    /// By the same rule as [`contiguity`](Self::contiguity).
    pub(crate) fn stored_contiguity(&mut self, descriptor: &Descriptor) -> Result<Flag> {
        if descriptor.attribute == Attribute::Allocatable {
            return Ok(Flag::Known(true));
        }
        let start = [self.read_field(descriptor.address, Field::ElementLength).into(), 0.into()];
        let [bytes, gaps] = self.fold_dimensions(descriptor, start, |f, _, d, [bytes, gaps]| {
            let adjacent = f.is_adjacent(&d, bytes);
            [f.multiply(bytes, d.extent), f.select(adjacent, gaps, 1)]
        })?;
        let [empty, adjacent] = [bytes, gaps].map(|number| self.compare(IntCC::Equal, number, 0));
        Ok(self.or(empty, adjacent))
    }
}
