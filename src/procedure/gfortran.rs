//! gfortran's descriptors, to and from Flang's, at any rank.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};

use crate::call::failure::report;
use crate::clif::index::{
    add, all_are, and, any_differ, compare, integer, materialize, max, multiply, not, or, select,
    subtract, widen,
};
use crate::clif::memory::{advance, read, stack, write};
use crate::clif::{Address, Emitter, Flag, Index};
use crate::descriptor::any_rank::{fold_dimensions, read_dimension, read_rank, skip_dimensions};
use crate::descriptor::embox::lower_bound_for;
use crate::descriptor::stored::{read_field, write_dimension, write_field};
use crate::descriptor::{Descriptor, Dimension, element::constant_size, inquiry::upper_bound_of};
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

/// Room for one of any of the formats.
pub(super) fn foreign_slot(f: &mut Emitter, rank: Option<usize>) -> Value {
    let word = f.pointer.bytes();
    stack(f, 8 + (4 + 3 * rank.unwrap_or(MAX_RANK) as u32) * word, 8)
}

/// Whether strides in elements can describe it. To gfortran, a first stride of 0 means 1.
pub(super) fn has_whole_strides(f: &mut Emitter, descriptor: &Descriptor) -> Result<Flag> {
    let bytes = element_bytes(f, descriptor);
    let unit = max(f, bytes, 1);
    let [faults] = fold_dimensions(f, descriptor, [0.into()], |f, position, d, [faults]| {
        let steps = signed_quotient(f, d.stride, unit);
        let whole = multiply(f, steps, unit);
        let partial = compare(f, IntCC::NotEqual, whole, d.stride);
        let repeats = all_are(f, IntCC::Equal, [(position, 0), (d.stride, 0)]);
        let fault = or(f, partial, repeats);
        let taken = compare(f, IntCC::SignedGreaterThan, d.extent, 1);
        let fault = and(f, fault, taken);
        [select(f, fault, 1, faults)]
    })?;
    let [sound, empty] = [faults, bytes].map(|it| compare(f, IntCC::Equal, it, 0));
    Ok(or(f, sound, empty))
}

/// Writes a descriptor in gfortran's form. The caller packs all but a pointer, which cannot be.
pub(super) fn export(f: &mut Emitter, from: &Descriptor, format: Foreign, to: Value) -> Result<()> {
    let base = read_field(f, from.address, Field::Base);
    write(f, base, to);
    if format == Foreign::Cell {
        return Ok(());
    }
    if from.attribute == Attribute::Pointer {
        let whole = has_whole_strides(f, from)?;
        let (partial, associated) = (not(f, whole), compare(f, IntCC::NotEqual, base, 0));
        let failed = and(f, partial, associated);
        let message = "gfortran cannot take a pointer whose stride is not whole elements";
        report(f, failed, message, &[])?;
    }
    let (bytes, rank) = (element_bytes(f, from), read_rank(f, from));
    if format == Foreign::Binding {
        return export_binding(f, from, to, bytes, rank);
    }
    let unit = max(f, bytes, 1);
    let [offset] = fold_dimensions(f, from, [0.into()], |f, position, d, [offset]| {
        let (place, stride) =
            (native_dimension(f, to, position), signed_quotient(f, d.stride, unit));
        let upper_bound = upper_bound_of(f, &d);
        write_native(f, place, Native::Stride, stride);
        write_native(f, place, Native::LowerBound, d.lower_bound);
        write_native(f, place, Native::UpperBound, upper_bound);
        let skipped = multiply(f, stride, d.lower_bound);
        [subtract(f, offset, skipped)]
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
    fields.into_iter().for_each(|(field, value)| write_native(f, to.into(), field, value));
    Ok(())
}

fn export_binding(
    f: &mut Emitter,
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
    write_field(f, to, Field::ElementLength, bytes);
    write_field(f, to, Field::Version, 1);
    write_field(f, to, Field::Rank, rank);
    // The attribute comes first, and then a type code of two bytes.
    write_field(f, to, Field::TypeCode, attribute);
    let code = integer(f, binding_type(from.element.ty).into(), types::I16);
    write(f, code, Address::from(to).plus(f.codegen.layout().offset(Field::Attribute)));
    let kept = from.attribute != Attribute::Other;
    fold_dimensions(f, from, [], |f, position, dimension, []| {
        let lower_bound = if kept { dimension.lower_bound } else { 0.into() };
        let (place, position) = skip_dimensions(f, to, position);
        write_dimension(f, place, position, &Dimension { lower_bound, ..dimension });
        []
    })
    .map(drop)
}

/// Sets the base, element size, rank and dimensions of `to`, whose type is already in place.
///
/// `bytes` is the element size, if it is known otherwise: gfortran's own may be out of date.
pub(super) fn import_foreign(
    f: &mut Emitter,
    format: Foreign,
    from: Value,
    to: &Descriptor,
    bytes: Option<Index>,
) -> Result<()> {
    let (word, native) = (f.pointer, format == Foreign::Native);
    let base = read(f, word, from);
    let bytes = bytes.unwrap_or_else(|| match format {
        Foreign::Cell => 0.into(),
        Foreign::Native => read_native(f, from.into(), Native::ElementLength),
        Foreign::Binding => read_field(f, from, Field::ElementLength).into(),
    });
    let rank = match to.rank {
        Some(rank) => (rank as i64).into(),
        None if native => read_native(f, from.into(), Native::Rank),
        None => read_field(f, from, Field::Rank).into(),
    };
    write_field(f, to.address, Field::Base, base);
    write_field(f, to.address, Field::ElementLength, bytes);
    write_field(f, to.address, Field::Rank, rank);

    // As in gfortran's own code, only a pointer's strides are in units of its span.
    let spanned = native && to.attribute == Attribute::Pointer;
    let unit = if spanned { read_native(f, from.into(), Native::Span) } else { bytes };
    let last = subtract(f, rank, 1);
    let may_assume_size = to.attribute == Attribute::Other && (to.rank.is_none() || !native);
    fold_dimensions(f, to, [], |f, position, _, []| {
        let mut dimension = match native {
            true => read_native_dimension(f, from, position, unit),
            false => read_dimension(f, from, position),
        };
        // An empty dimension can have any negative extent there; here only `*` has one. The
        // native descriptor marks it by an upper bound of -1, whatever the lower bound is.
        let mark = if native { upper_bound_of(f, &dimension) } else { dimension.extent };
        let is_marked = all_are(f, IntCC::Equal, [(position, last), (mark, (-1).into())]);
        let is_star = and(f, Flag::Known(may_assume_size), is_marked);
        let extent = max(f, dimension.extent, 0);
        dimension.extent = select(f, is_star, -1, extent);
        dimension.lower_bound = match to.attribute {
            Attribute::Other => 1.into(),
            _ => lower_bound_for(f, dimension.lower_bound, dimension.extent),
        };
        let (place, position) = skip_dimensions(f, to.address, position);
        write_dimension(f, place, position, &dimension);
        []
    })
    .map(drop)
}

/// Whether a pointer has another target than gfortran's descriptor of it says.
pub(super) fn differs_from_native(
    f: &mut Emitter,
    ours: &Descriptor,
    native: Value,
) -> Result<Flag> {
    let span = read_native(f, native.into(), Native::Span);
    let differ = |f: &mut Emitter, pairs: &[(Index, Index)], so_far: Index| {
        let differs = any_differ(f, pairs.iter().copied());
        select(f, differs, 1, so_far)
    };
    let header = [
        (read_field(f, ours.address, Field::Base).into(), read(f, f.pointer, native).into()),
        (element_bytes(f, ours), read_native(f, native.into(), Native::ElementLength)),
    ];
    let start = [differ(f, &header, 0.into())];
    let [differs] = fold_dimensions(f, ours, start, |f, position, a, [so_far]| {
        let b = read_native_dimension(f, native, position, span);
        let pairs = [(a.lower_bound, b.lower_bound), (a.extent, b.extent), (a.stride, b.stride)];
        [differ(f, &pairs, so_far)]
    })?;
    Ok(compare(f, IntCC::NotEqual, differs, 0))
}

/// A constant where the declaration gives one, so that dividing by it is cheap.
pub(super) fn element_bytes(f: &mut Emitter, descriptor: &Descriptor) -> Index {
    let Descriptor { address, element, .. } = *descriptor;
    match constant_size(f, &element).filter(|_| !element.polymorphic) {
        Some(bytes) => bytes.into(),
        None => read_field(f, address, Field::ElementLength).into(),
    }
}

fn read_native_dimension(f: &mut Emitter, from: Value, position: Index, unit: Index) -> Dimension {
    let place = native_dimension(f, from, position);
    let [steps, lower_bound, upper_bound] =
        [Native::Stride, Native::LowerBound, Native::UpperBound]
            .map(|field| read_native(f, place, field));
    let implied = all_are(f, IntCC::Equal, [(position, 0), (steps, 0)]);
    let (steps, span) = (select(f, implied, 1, steps), subtract(f, upper_bound, lower_bound));
    Dimension { lower_bound, extent: add(f, span, 1), stride: multiply(f, steps, unit) }
}

/// The descriptor, shifted so that its first dimension is the one at `position`.
fn native_dimension(f: &mut Emitter, descriptor: Value, position: Index) -> Address {
    let bytes = multiply(f, position, 3 * f.pointer.bytes());
    advance(f, descriptor.into(), bytes)
}

fn native_field(f: &Emitter, field: Native) -> (Type, u32) {
    let (word, size) = (f.pointer, f.pointer.bytes());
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

fn read_native(f: &mut Emitter, descriptor: Address, field: Native) -> Index {
    let (ty, offset) = native_field(f, field);
    let value = read(f, ty, descriptor.plus(offset));
    widen(f, value.into())
}

fn write_native(f: &mut Emitter, descriptor: Address, field: Native, value: Index) {
    let (ty, offset) = native_field(f, field);
    let value = integer(f, value, ty);
    write(f, value, descriptor.plus(offset));
}

/// Signed division by a positive number.
pub(super) fn signed_quotient(f: &mut Emitter, dividend: Index, divisor: Index) -> Index {
    match (dividend.constant(), divisor.constant()) {
        (_, Some(1)) => dividend,
        (Some(dividend), Some(divisor)) => (dividend / divisor).into(),
        _ => {
            let (dividend, divisor) = (materialize(f, dividend), materialize(f, divisor));
            f.ins().sdiv(dividend, divisor).into()
        }
    }
}

/// libgfortran's `bt`.
pub(crate) fn native_type(ty: ElementType) -> i32 {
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
