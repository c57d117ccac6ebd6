//! Constant actual arguments, once each has a Fortran type.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};

use super::{Actual, Scalar};
use crate::clif::{Emitter, index::integer, integer_type};
use crate::error::{Result, ensure};
use crate::types::{Category, ElementType};

/// A number or a logical value for which nothing has been emitted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Literal {
    pub ty: ElementType,
    /// The value of an integer or a logical, and the bits of a real.
    pub bits: i64,
}

impl Actual<'_> {
    /// The constant, if this is one. An integer or a logical takes the type `context` where that is
    /// of its own sort, and the default kind elsewhere.
    pub(crate) fn literal(self, context: ElementType) -> Result<Option<Literal>> {
        let (ty, bits) = match (self, context.category()) {
            (Self::Constant(number), Category::Integer | Category::Unsigned) => (context, number),
            (Self::Constant(number), _) => (ElementType::INTEGER4, number),
            (Self::Logical(truth), Category::Logical) => (context, truth.into()),
            (Self::Logical(truth), _) => (ElementType::LOGICAL4, truth.into()),
            (Self::Real4(number), _) => (ElementType::REAL4, number.bits().into()),
            (Self::Real8(number), _) => (ElementType::REAL8, number.bits().cast_signed()),
            _ => return Ok(None),
        };
        if let Self::Constant(number) = self {
            let signed = ty.category() == Category::Integer;
            let rest = number >> (8 * u32::from(ty.kind()) - u32::from(signed)).min(63);
            ensure!(
                rest == 0 || (signed && rest == -1),
                ArgumentValue,
                "{ty} cannot hold {number}"
            );
        }
        Ok(Some(Literal { ty, bits }))
    }
}

pub(crate) fn emit_literal(f: &mut Emitter, Literal { ty, bits }: Literal) -> Scalar {
    let value = match ty {
        ElementType::REAL4 => f.ins().f32const(Ieee32::with_bits(bits as u32)),
        ElementType::REAL8 => f.ins().f64const(Ieee64::with_bits(bits.cast_unsigned())),
        _ => integer(f, bits.into(), integer_type(ty.kind().into())),
    };
    Scalar::new(ty, value)
}
