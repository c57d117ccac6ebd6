//! What can be asked of a box.

use cranelift_codegen::ir::{condcodes::IntCC, types::I64};

use super::aggregates::stored;
use super::boxes::{descriptor, has_rank, original_view, view};
use super::context::{Boxed, Context, Lowered};
use super::numbers::compare_with;
use super::operands::{index, integer_result, pair};
use super::transfer::parts;
use crate::clif::index::materialize;
use crate::clif::memory::read;
use crate::compiler::analysis::Representation;
use crate::compiler::fir::{Inquiry, Operation, Type, ValueId};
use crate::descriptor::any_rank::read_dimension;
use crate::{Descriptor, Dimension, ElementType, Index, MAX_RANK, Result};

/// What a box says of its elements at run time.
pub struct DynamicType {
    pub size: Index,
    pub code: Index,
    pub info: Index,
}

/// `fir.box_addr`.
pub fn base_address(cx: &mut Context, boxed: ValueId) -> Result<Lowered> {
    Ok(Lowered::Scalar(match cx.fir().representation(boxed) {
        Representation::Pair(_) => pair(cx, boxed)?.0,
        Representation::Box if has_rank(cx, boxed)? => {
            view(cx, boxed).and_then(|view| cx.f.address(&view))?
        }
        Representation::Box => descriptor(cx, boxed).and_then(|it| cx.f.header_of(&it))?.base,
        _ => return cx.get(boxed).cloned(),
    }))
}

pub fn dynamic_type(cx: &mut Context, boxed: ValueId) -> Result<DynamicType> {
    if let Some(view) = original_view(cx, boxed)? {
        return Ok(DynamicType {
            size: view.element_size(),
            code: view.type_code(),
            info: view.type_info(),
        });
    }
    let mut descriptor = descriptor(cx, boxed)?;
    // A `!fir.box<none>` need not have the rank that it declares.
    descriptor.rank.take_if(|_| descriptor.element.ty() == ElementType::UNLIMITED);
    let header = cx.f.header_of(&descriptor)?;
    Ok(DynamicType { size: header.element_size, code: header.type_code, info: header.type_info })
}

/// `fir.box_dims`.
pub fn box_dimension(cx: &mut Context, operation: &Operation) -> Result<Vec<Lowered>> {
    let [boxed, position] = operation.exactly()?;
    let position = index(cx, position)?;
    let known = position.constant().map(|at| at as usize).filter(|at| *at < MAX_RANK);
    let Dimension { lower_bound, extent, stride } = match (original_view(cx, boxed)?, known) {
        (Some(view), Some(at)) if at < view.rank() => {
            Dimension { lower_bound: cx.f.lower_bound(&view, at + 1)?, ..view.dimensions()[at] }
        }
        _ => {
            // Dead code may ask for any dimension at all.
            let position = known.map_or_else(|| materialize(cx.f, position).into(), Index::from);
            descriptor(cx, boxed).map(|it| read_dimension(cx.f, it.address, position))?
        }
    };
    let numbers = [lower_bound, extent, stride].into_iter().zip(&operation.results);
    numbers.map(|(number, result)| integer_result(cx, number, *result)).collect()
}

pub fn inquire(cx: &mut Context, operation: &Operation, inquiry: Inquiry) -> Result<Lowered> {
    let boxed = operation.first()?;
    let answer = match inquiry {
        Inquiry::ElementSize => dynamic_type(cx, boxed)?.size,
        Inquiry::TypeCode => dynamic_type(cx, boxed)?.code,
        Inquiry::TypeInfo => {
            return dynamic_type(cx, boxed).map(|it| Lowered::Scalar(materialize(cx.f, it.info)));
        }
        Inquiry::Rank => {
            let any_rank = Descriptor { rank: None, ..descriptor(cx, boxed)? };
            cx.f.header_of(&any_rank)?.rank
        }
        Inquiry::IsAssumedSize => {
            descriptor(cx, boxed).and_then(|it| cx.f.is_assumed_size(&it))?.into()
        }
        Inquiry::IsContiguous => {
            let whole = descriptor(cx, boxed)?;
            cx.f.contiguity_of(&if operation.has("innermost") {
                whole.with_rank(1)
            } else {
                whole
            })?
            .into()
        }
    };
    integer_result(cx, answer, operation.result()?)
}

pub fn is_present(cx: &mut Context, argument: ValueId) -> Result<Lowered> {
    let address = match (cx.get(argument)?, cx.fir().kind_of(argument)) {
        (Lowered::Box(Boxed::Viewed { .. }), _) => return Ok(Lowered::Constant(1)),
        (_, Type::Tuple(_)) => stored(cx, argument).map(|tuple| read(cx.f, I64, tuple))?,
        _ => parts(cx, &[argument])?[0],
    };
    if cx.f.type_of(address) != I64 {
        return Err(cx.needs("an address or a box", argument));
    }
    Ok(Lowered::Scalar(compare_with(cx.f, IntCC::NotEqual, address, 0)))
}
