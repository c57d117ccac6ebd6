//! C values as IR.

use cranelift_codegen::ir::{Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::abi::{CType, Float};
use crate::clif::{Emitter, float_type, integer_type, validate::require_type};
use crate::error::{Result, ensure, error};
use crate::target::Target;

/// An argument or result of a C function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CValue {
    /// An integer, pointer or real number, in Cranelift's type of that kind and size. A `bool` is
    /// an `i8` that is 0 or 1, and an x87 number an `i128` of its bytes in memory.
    Scalar(Value),
    /// The real and imaginary parts of a complex number, or a character's address and length.
    Pair(Value, Value),
    /// The value at this address. Structs take this form, and any value that you supply may. No
    /// byte beyond its end is read.
    Memory(Value),
}

impl CValue {
    /// The value, if this is a scalar.
    pub fn scalar(self) -> Result<Value> {
        match self {
            Self::Scalar(value) => Ok(value),
            _ => Err(error!(ArgumentType, "{self:?} is not a scalar")),
        }
    }

    /// The two values, if this is a pair.
    pub fn pair(self) -> Result<(Value, Value)> {
        match self {
            Self::Pair(first, second) => Ok((first, second)),
            _ => Err(error!(ArgumentType, "{self:?} is not a pair")),
        }
    }
}

impl From<Value> for CValue {
    fn from(value: Value) -> Self {
        Self::Scalar(value)
    }
}

impl Target {
    /// The types of the values that hold a C value in IR: one, two, or none for a struct.
    pub(crate) fn part_types(&self, ty: &CType) -> Result<SmallVec<[Type; 2]>> {
        let size = self.layout(ty)?.size;
        let real = |float, size| {
            self.float_format(float).map(|format| match format {
                Float::F80 | Float::DoubleDouble => integer_type(size),
                _ => float_type(size),
            })
        };
        Ok(match ty {
            CType::Struct(_) => smallvec![],
            CType::Float(float) => smallvec![real(*float, size)?],
            CType::Complex(float) => smallvec![real(*float, size / 2)?; 2],
            CType::Character => smallvec![self.pointer_type(); 2],
            _ => smallvec![integer_type(size)],
        })
    }
}

pub(crate) fn require_c_value(
    f: &Emitter,
    target: &Target,
    ty: &CType,
    value: CValue,
) -> Result<()> {
    let given: &[Value] = match value {
        CValue::Memory(address) => {
            return require_type(f, "an address", address, f.pointer);
        }
        CValue::Scalar(value) => &[value],
        CValue::Pair(first, second) => &[first, second],
    };
    let expected = target.part_types(ty)?;
    let form = ["CValue::Memory", "CValue::Scalar", "CValue::Pair"][expected.len()];
    ensure!(
        given.len() == expected.len(),
        ArgumentType,
        "{ty} is passed as a {form}, not as {value:?}"
    );
    (given.iter().zip(expected))
        .try_for_each(|(value, part)| require_type(f, format_args!("a C {ty}"), *value, part))
}
