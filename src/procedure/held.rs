//! Arguments as the emitter holds them on either side of a call, and expressions over them.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::condcodes::IntCC;

use super::dummy::Shape;
use super::extent::{Inquiry, Operand, Operator};
use super::rules::Names;
use super::{Dummy, Extent};
use crate::clif::{Emitter, Index};
use crate::descriptor::{Bounds, Contents, Descriptor, Element, Scalar, View};
use crate::error::{Result, error};

#[derive(Clone, Debug)]
pub(super) enum Held {
    Absent,
    Scalar(Scalar),
    View(View),
    Descriptor(Descriptor),
    /// The address, and the length of a character result.
    Procedure(Value, Index),
}

impl Held {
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

impl Emitter<'_, '_> {
    /// Evaluates a declaration over the dummy arguments, which are `held` in their order.
    pub(super) fn evaluate_declaration(
        &mut self,
        entity: &Dummy,
        names: &Names,
        held: &[Held],
    ) -> Result<Declared> {
        let mut evaluate = |extent| self.evaluate_extent(extent, names, held);
        let length = entity.ty.length.as_ref().map(&mut evaluate).transpose()?;
        let extents = entity.shape.extents().iter().map(|it| evaluate(it).map(Bounds::from));
        let star = matches!(entity.shape, Shape::AssumedSize(_)).then(|| Bounds::assumed_size(1));
        Ok(Declared { bounds: extents.chain(star.map(Ok)).collect::<Result<_>>()?, length })
    }

    fn evaluate_extent(&mut self, extent: &Extent, names: &Names, held: &[Held]) -> Result<Index> {
        let operand = |f: &mut Self, operand: &Operand| match operand {
            Operand::Index(index) => Some(*index),
            Operand::Dummy(name, inquiry) => f.inquire_of(held.get(*names.get(name)?)?, *inquiry),
        };
        let value = extent.fold(self, operand, |f, operator, left, right| {
            Some(match operator {
                Operator::Add => f.add(left, right),
                Operator::Subtract => f.subtract(left, right),
                Operator::Multiply => f.multiply(left, right),
                Operator::Divide => f.divide_extents(left, right).ok()?,
            })
        });
        let value = value.ok_or_else(|| error!(ArgumentValue, "{extent:?} has no value"))?;
        Ok(self.max(value, 0))
    }

    fn divide_extents(&mut self, dividend: Index, divisor: Index) -> Result<Index> {
        let zero = self.compare(IntCC::Equal, divisor, 0);
        self.report(zero, "an extent or length is divided by zero", &[])?;
        let opposite = self.subtract(0, divisor);
        let magnitude = self.max(divisor, opposite);
        let magnitude = self.max(magnitude, 1);
        let negative = self.compare(IntCC::SignedLessThan, divisor, 0);
        let (sign, quotient) =
            (self.select(negative, -1, 1), self.signed_quotient(dividend, magnitude));
        Ok(self.multiply(sign, quotient))
    }

    fn inquire_of(&mut self, held: &Held, inquiry: Inquiry) -> Option<Index> {
        let view = match held {
            Held::Scalar(scalar) => return self.require_index("", scalar.value().into()).ok(),
            Held::View(view) => view,
            Held::Descriptor(descriptor) => {
                &self.read_descriptor(descriptor, descriptor.rank.unwrap_or(0))
            }
            Held::Absent | Held::Procedure(..) => return None,
        };
        match inquiry {
            Inquiry::Value => Some(self.get(view).ok()?.value().into()),
            Inquiry::Size => Some(self.element_count(view)),
            Inquiry::SizeAlong(dim) => view.shape().nth(dim - 1),
            Inquiry::Length => self.len(view).ok(),
        }
    }

    /// A scalar, with none of the checks that a user's address gets: this one may be absent.
    pub(super) fn scalar_at(&mut self, address: Value, element: &Element) -> View {
        let contents = self.contents(element);
        self.contiguous_view(address, contents, &[])
    }

    /// The storage from the start of `view` on, as a dummy argument with that declaration sees it.
    pub(super) fn as_declared(&mut self, view: &View, declared: &Declared) -> Result<View> {
        let bytes = (declared.length).map_or(view.element_size(), |length| {
            self.multiply(length, i64::from(view.ty().kind()))
        });
        let (dimensions, extents) = self.lay_out(&declared.bounds, bytes)?;
        let contents = Contents { bytes, ..view.contents };
        Ok(View { base: view.base, contents, contiguous: dimensions.len(), dimensions, extents })
    }
}
