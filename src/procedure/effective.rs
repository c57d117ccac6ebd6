//! Effective arguments: what a dummy argument stands for in one call, on either side
//! of it. Extents and lengths are evaluated over them.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::condcodes::IntCC;

use super::extent::{Inquiry, Leaf, Operator};
use super::{Dummy, Extent, dummy::Shape, gfortran::signed_quotient, rules::Names};
use crate::call::failure::report;
use crate::clif::index::{add, compare, max, min, multiply, require_index, select, subtract};
use crate::clif::{Emitter, Index};
use crate::descriptor::embox::lay_out;
use crate::descriptor::inquiry::element_count;
use crate::descriptor::stored::read_descriptor;
use crate::descriptor::temporary::contiguous_view;
use crate::descriptor::{Bounds, Contents, Descriptor, Element, Scalar, View, element};
use crate::error::{Result, error};

#[derive(Clone, Debug)]
pub(super) enum Effective {
    Absent,
    Scalar(Scalar),
    View(View),
    Descriptor(Descriptor),
    /// The address, and the length of a character result.
    Procedure(Value, Index),
}

impl Effective {
    /// The values that say where it is, and what size and shape it has.
    pub fn values(&mut self) -> Vec<&mut Value> {
        let (address, indices): (_, Vec<_>) = match self {
            Self::Absent => return Vec::new(),
            Self::Scalar(scalar) => return scalar.parts().collect(),
            Self::Procedure(code, length) => (code, vec![length]),
            Self::Descriptor(it) => (&mut it.address, it.element.length.iter_mut().collect()),
            Self::View(View { base, contents, dimensions, .. }) => {
                let each = dimensions.iter_mut().flat_map(|it| [&mut it.extent, &mut it.stride]);
                let Contents { bytes, type_code, type_info, .. } = contents;
                (&mut base.base, each.chain([bytes]).chain(type_code).chain(type_info).collect())
            }
        };
        let values = indices.into_iter().filter_map(|index| match index {
            Index::Value(value) => Some(value),
            Index::Constant(_) => None,
        });
        values.chain([address]).collect()
    }
}

/// What a declaration's expressions come to in one call.
pub(super) struct Declared {
    pub bounds: Vec<Bounds>,
    /// In characters, and not negative.
    pub length: Option<Index>,
}

/// Evaluates a declaration over the dummy arguments, which are `effective` in their order.
pub(super) fn evaluate_declaration(
    f: &mut Emitter,
    entity: &Dummy,
    names: &Names,
    effective: &[Effective],
) -> Result<Declared> {
    let mut evaluate = |extent| evaluate_extent(f, extent, names, effective);
    let length = entity.ty.length.as_ref().map(&mut evaluate).transpose()?;
    let extents = entity.shape.extents().iter().map(|it| evaluate(it).map(Bounds::from));
    let star = matches!(entity.shape, Shape::AssumedSize(_)).then(|| Bounds::assumed_size(1));
    Ok(Declared { bounds: extents.chain(star.map(Ok)).collect::<Result<_>>()?, length })
}

fn evaluate_extent(
    f: &mut Emitter,
    extent: &Extent,
    names: &Names,
    effective: &[Effective],
) -> Result<Index> {
    let undefined = || error!(ArgumentValue, "{extent:?} has no value");
    let operand = |f: &mut Emitter, operand: &Leaf| match operand {
        Leaf::Index(index) => Ok(*index),
        Leaf::Dummy(name, inquiry) => {
            let argument =
                names.get(name).and_then(|at| effective.get(*at)).ok_or_else(undefined)?;
            inquire_of(f, argument, *inquiry)?.ok_or_else(undefined)
        }
    };
    let value = extent.fold(f, operand, |f, operator, left, right| match operator {
        Operator::Add => Ok(add(f, left, right)),
        Operator::Subtract => Ok(subtract(f, left, right)),
        Operator::Multiply => Ok(multiply(f, left, right)),
        Operator::Divide => divide_extents(f, left, right),
        Operator::Max => Ok(max(f, left, right)),
        Operator::Min => Ok(min(f, left, right)),
    })?;
    Ok(max(f, value.ok_or_else(undefined)?, 0))
}

fn divide_extents(f: &mut Emitter, dividend: Index, divisor: Index) -> Result<Index> {
    let zero = compare(f, IntCC::Equal, divisor, 0);
    report(f, zero, "an extent or length is divided by zero", &[])?;
    let opposite = subtract(f, 0, divisor);
    let magnitude = max(f, divisor, opposite);
    let magnitude = max(f, magnitude, 1);
    let negative = compare(f, IntCC::SignedLessThan, divisor, 0);
    let (sign, quotient) = (select(f, negative, -1, 1), signed_quotient(f, dividend, magnitude));
    Ok(multiply(f, sign, quotient))
}

fn inquire_of(f: &mut Emitter, effective: &Effective, inquiry: Inquiry) -> Result<Option<Index>> {
    let view = match effective {
        Effective::Scalar(scalar) => {
            return require_index(f, "an extent", scalar.value().into()).map(Some);
        }
        Effective::View(view) => view,
        Effective::Descriptor(descriptor) => {
            &read_descriptor(f, descriptor, descriptor.rank.unwrap_or(0))
        }
        Effective::Absent | Effective::Procedure(..) => return Ok(None),
    };
    Ok(match inquiry {
        Inquiry::Value => Some(f.get(view)?.value().into()),
        Inquiry::Size => Some(element_count(f, view)),
        Inquiry::SizeAlong(dim) => view.shape().nth(dim - 1),
        Inquiry::Length => Some(f.len(view)?),
    })
}

/// A scalar, with none of the checks that a user's address gets: this one may be absent.
pub(super) fn scalar_at(f: &mut Emitter, address: Value, element: &Element) -> View {
    let contents = element::contents(f, element);
    contiguous_view(f, address, contents, &[])
}

/// The storage from the start of `view` on, as a dummy argument with that declaration sees it.
pub(super) fn as_declared(f: &mut Emitter, view: &View, declared: &Declared) -> Result<View> {
    let bytes = (declared.length)
        .map_or(view.element_size(), |length| multiply(f, length, i64::from(view.ty().kind())));
    let (dimensions, extents) = lay_out(f, &declared.bounds, bytes)?;
    let contents = Contents { bytes, ..view.contents };
    Ok(View { base: view.base, contents, contiguous: dimensions.len(), dimensions, extents })
}
