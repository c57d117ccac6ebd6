//! gfortran's descriptors, to and from Flang's, at any rank.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};

use crate::clif::{Address, Emitter, Flag, Index};
use crate::descriptor::{Descriptor, Dimension};
use crate::error::Result;
use crate::layout::{Attribute, Field, MAX_RANK};
use crate::types::{Category, ElementType};

/// One of the ways that gfortran describes an object. Each begins with the data's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Foreign {
    /// A scalar pointer or allocatable: the address and no more.
    Cell,
    /// Its own array descriptor, with upper bounds, and strides in elements.
    Native,
    /// Its `CFI_cdesc_t`: Flang's, but for the version and the codes.
    Binding,
}

/// The fields of the native descriptor, with `Version`, `Rank` and `Type` in the `dtype`.
#[derive(Clone, Copy)]
enum Native {
    Offset,
    ElementLength,
    Version,
    Rank,
    Type,
    Attribute,
    Span,
    /// Then the lower bound and the upper bound, for each dimension.
    Stride,
    LowerBound,
    UpperBound,
}

impl Emitter<'_, '_> {
    /// Room for one of any of the formats.
    pub(super) fn foreign_slot(&mut self, rank: Option<usize>) -> Value {
        let word = self.pointer.bytes();
        self.stack(8 + (4 + 3 * rank.unwrap_or(MAX_RANK) as u32) * word, 8)
    }

    /// Whether strides in elements can describe it. To gfortran, a first stride of 0 means 1.
    pub(super) fn has_whole_strides(&mut self, descriptor: &Descriptor) -> Result<Flag> {
        let bytes = self.element_bytes(descriptor);
        let unit = self.max(bytes, 1);
        let [faults] =
            self.fold_dimensions(descriptor, [0.into()], |f, position, d, [faults]| {
                let steps = f.signed_quotient(d.stride, unit);
                let whole = f.multiply(steps, unit);
                let partial = f.compare(IntCC::NotEqual, whole, d.stride);
                let [first, still] = [position, d.stride].map(|it| f.compare(IntCC::Equal, it, 0));
                let repeats = f.and(first, still);
                let fault = f.or(partial, repeats);
                let taken = f.compare(IntCC::SignedGreaterThan, d.extent, 1);
                let fault = f.and(fault, taken);
                [f.select(fault, 1, faults)]
            })?;
        let [sound, empty] = [faults, bytes].map(|it| self.compare(IntCC::Equal, it, 0));
        Ok(self.or(sound, empty))
    }

    /// Writes a descriptor in gfortran's form. The caller packs all but a pointer, which cannot be.
    pub(super) fn export(&mut self, from: &Descriptor, format: Foreign, to: Value) -> Result<()> {
        let base = self.read_field(from.address, Field::Base);
        self.write(base, to);
        if format == Foreign::Cell {
            return Ok(());
        }
        if from.attribute == Attribute::Pointer {
            let whole = self.has_whole_strides(from)?;
            let (partial, associated) = (self.not(whole), self.compare(IntCC::NotEqual, base, 0));
            let failed = self.and(partial, associated);
            let message = "gfortran cannot take a pointer whose stride is not whole elements";
            self.report(failed, message, &[])?;
        }
        let (bytes, rank) = (self.element_bytes(from), self.read_rank(from));
        if format == Foreign::Binding {
            return self.export_binding(from, to, bytes, rank);
        }
        let unit = self.max(bytes, 1);
        let [offset] = self.fold_dimensions(from, [0.into()], |f, position, d, [offset]| {
            let (place, stride) =
                (f.native_dimension(to, position), f.signed_quotient(d.stride, unit));
            let upper_bound = f.upper_bound_of(&d);
            f.write_native(place, Native::Stride, stride);
            f.write_native(place, Native::LowerBound, d.lower_bound);
            f.write_native(place, Native::UpperBound, upper_bound);
            let skipped = f.multiply(stride, d.lower_bound);
            [f.subtract(offset, skipped)]
        })?;
        let fields = [
            (Native::Offset, offset),
            (Native::ElementLength, bytes),
            (Native::Version, 0.into()),
            (Native::Rank, rank),
            (Native::Type, native_type(from.element.ty).into()),
            (Native::Attribute, 0.into()),
            (Native::Span, bytes),
        ];
        fields.into_iter().for_each(|(field, value)| self.write_native(to.into(), field, value));
        Ok(())
    }

    fn export_binding(
        &mut self,
        from: &Descriptor,
        to: Value,
        bytes: Index,
        rank: Index,
    ) -> Result<()> {
        let attribute = match from.attribute {
            Attribute::Pointer => 0,
            Attribute::Allocatable => 1,
            Attribute::Other => 2,
        };
        self.write_field(to, Field::ElementLength, bytes);
        self.write_field(to, Field::Version, 1);
        self.write_field(to, Field::Rank, rank);
        // The attribute comes first, and then a type code of two bytes.
        self.write_field(to, Field::TypeCode, attribute);
        let code = self.integer(binding_type(from.element.ty).into(), types::I16);
        self.write(code, Address::from(to).plus(self.codegen.layout().offset(Field::Attribute)));
        let kept = from.attribute != Attribute::Other;
        self.fold_dimensions(from, [], |f, position, dimension, []| {
            let lower_bound = if kept { dimension.lower_bound } else { 0.into() };
            let (place, position) = f.skip_dimensions(to, position);
            f.write_dimension(place, position, &Dimension { lower_bound, ..dimension });
            []
        })
        .map(drop)
    }

    /// Sets the base, element size, rank and dimensions of `to`, whose type is already in place.
    ///
    /// `bytes` is the element size, if it is known otherwise: gfortran's own may be out of date.
    pub(super) fn import_foreign(
        &mut self,
        format: Foreign,
        from: Value,
        to: &Descriptor,
        bytes: Option<Index>,
    ) -> Result<()> {
        let (word, native) = (self.pointer, format == Foreign::Native);
        let base = self.read(word, from);
        let bytes = bytes.unwrap_or_else(|| match format {
            Foreign::Cell => 0.into(),
            Foreign::Native => self.read_native(from.into(), Native::ElementLength),
            Foreign::Binding => self.read_field(from, Field::ElementLength).into(),
        });
        let rank = match to.rank {
            Some(rank) => (rank as i64).into(),
            None if native => self.read_native(from.into(), Native::Rank),
            None => self.read_field(from, Field::Rank).into(),
        };
        self.write_field(to.address, Field::Base, base);
        self.write_field(to.address, Field::ElementLength, bytes);
        self.write_field(to.address, Field::Rank, rank);

        // As in gfortran's own code, only a pointer's strides are in units of its span.
        let spanned = native && to.attribute == Attribute::Pointer;
        let unit = if spanned { self.read_native(from.into(), Native::Span) } else { bytes };
        let last = self.subtract(rank, 1);
        let may_assume_size = to.attribute == Attribute::Other && (to.rank.is_none() || !native);
        self.fold_dimensions(to, [], |f, position, _, []| {
            let mut dimension = match native {
                true => f.read_native_dimension(from, position, unit),
                false => f.read_dimension(from, position),
            };
            // An empty dimension can have any negative extent there; here only `*` has one. The
            // native descriptor marks it by an upper bound of -1, whatever the lower bound is.
            let mark = if native { f.upper_bound_of(&dimension) } else { dimension.extent };
            let marks = [(position, last), (mark, (-1).into())];
            let is_star = marks.into_iter().fold(Flag::Known(may_assume_size), |all, (a, b)| {
                let equal = f.compare(IntCC::Equal, a, b);
                f.and(all, equal)
            });
            let extent = f.max(dimension.extent, 0);
            dimension.extent = f.select(is_star, -1, extent);
            dimension.lower_bound = match to.attribute {
                Attribute::Other => 1.into(),
                _ => f.lower_bound_for(dimension.lower_bound, dimension.extent),
            };
            let (place, position) = f.skip_dimensions(to.address, position);
            f.write_dimension(place, position, &dimension);
            []
        })
        .map(drop)
    }

    /// Whether a pointer has another target than gfortran's descriptor of it says.
    pub(super) fn differs_from_native(&mut self, ours: &Descriptor, native: Value) -> Result<Flag> {
        let span = self.read_native(native.into(), Native::Span);
        let differ = |f: &mut Self, pairs: &[(Index, Index)], so_far: Index| {
            pairs.iter().fold(so_far, |so_far, (a, b)| {
                let differs = f.compare(IntCC::NotEqual, *a, *b);
                f.select(differs, 1, so_far)
            })
        };
        let header = [
            (
                self.read_field(ours.address, Field::Base).into(),
                self.read(self.pointer, native).into(),
            ),
            (self.element_bytes(ours), self.read_native(native.into(), Native::ElementLength)),
        ];
        let start = [differ(self, &header, 0.into())];
        let [differs] = self.fold_dimensions(ours, start, |f, position, a, [so_far]| {
            let b = f.read_native_dimension(native, position, span);
            let pairs =
                [(a.lower_bound, b.lower_bound), (a.extent, b.extent), (a.stride, b.stride)];
            [differ(f, &pairs, so_far)]
        })?;
        Ok(self.compare(IntCC::NotEqual, differs, 0))
    }

    /// A constant where the declaration gives one, so that dividing by it is cheap.
    pub(super) fn element_bytes(&mut self, descriptor: &Descriptor) -> Index {
        let Descriptor { address, element, .. } = *descriptor;
        match self.constant_size(&element).filter(|_| !element.polymorphic) {
            Some(bytes) => bytes.into(),
            None => self.read_field(address, Field::ElementLength).into(),
        }
    }

    fn read_native_dimension(&mut self, from: Value, position: Index, unit: Index) -> Dimension {
        let place = self.native_dimension(from, position);
        let [steps, lower_bound, upper_bound] =
            [Native::Stride, Native::LowerBound, Native::UpperBound]
                .map(|field| self.read_native(place, field));
        let [first, unset] = [position, steps].map(|it| self.compare(IntCC::Equal, it, 0));
        let implied = self.and(first, unset);
        let (steps, span) =
            (self.select(implied, 1, steps), self.subtract(upper_bound, lower_bound));
        Dimension { lower_bound, extent: self.add(span, 1), stride: self.multiply(steps, unit) }
    }

    /// The descriptor, shifted so that its first dimension is the one at `position`.
    fn native_dimension(&mut self, descriptor: Value, position: Index) -> Address {
        let bytes = self.multiply(position, 3 * self.pointer.bytes());
        self.advance(descriptor.into(), bytes)
    }

    fn native_field(&self, field: Native) -> (Type, u32) {
        let (word, size) = (self.pointer, self.pointer.bytes());
        match field {
            Native::Offset => (word, size),
            Native::ElementLength => (word, 2 * size),
            Native::Version => (types::I32, 3 * size),
            Native::Rank => (types::I8, 3 * size + 4),
            Native::Type => (types::I8, 3 * size + 5),
            Native::Attribute => (types::I16, 3 * size + 6),
            Native::Span => (word, 3 * size + 8),
            Native::Stride => (word, 4 * size + 8),
            Native::LowerBound => (word, 5 * size + 8),
            Native::UpperBound => (word, 6 * size + 8),
        }
    }

    fn read_native(&mut self, descriptor: Address, field: Native) -> Index {
        let (ty, offset) = self.native_field(field);
        let value = self.read(ty, descriptor.plus(offset));
        self.widen(value.into())
    }

    fn write_native(&mut self, descriptor: Address, field: Native, value: Index) {
        let (ty, offset) = self.native_field(field);
        let value = self.integer(value, ty);
        self.write(value, descriptor.plus(offset));
    }

    /// Signed division by a positive number.
    pub(super) fn signed_quotient(&mut self, dividend: Index, divisor: Index) -> Index {
        match (dividend.constant(), divisor.constant()) {
            (_, Some(1)) => dividend,
            (Some(dividend), Some(divisor)) => (dividend / divisor).into(),
            _ => {
                let (dividend, divisor) = (self.materialize(dividend), self.materialize(divisor));
                self.ins().sdiv(dividend, divisor).into()
            }
        }
    }
}

/// libgfortran's `bt`.
fn native_type(ty: ElementType) -> i32 {
    match ty.category() {
        Category::Integer => 1,
        Category::Logical => 2,
        Category::Real => 3,
        Category::Complex => 4,
        Category::Derived => 5,
        Category::Character => 6,
        Category::Unlimited => 11,
        Category::Unsigned => 14,
    }
}

/// GCC's `CFI_type_t`, which has the kind in its upper byte.
fn binding_type(ty: ElementType) -> i32 {
    let kind = i32::from(ty.kind()) << 8;
    match ty.category() {
        Category::Character => 5 + kind,
        Category::Derived => 6,
        Category::Unlimited => -1,
        _ => native_type(ty) + kind,
    }
}
