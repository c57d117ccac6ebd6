//! What a call gives back.

use crate::descriptor::{Descriptor, Scalar, Temporary, View};
use crate::error::{Error, Result, error};

/// The outcome of [`Emitter::call_procedure`](crate::Emitter::call_procedure). The interface alone
/// decides which it is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Returned {
    /// From a subroutine.
    Nothing,
    /// A number or a logical value.
    Scalar(Scalar),
    /// A scalar of derived type, or the one character of a `BIND(C)` function. It is in a stack
    /// slot that belongs to the call site.
    View(View),
    /// A character, an array, an allocatable or a [described](super::Type::described) type, to be
    /// [freed](crate::Emitter::free).
    Temporary(Temporary),
    /// A pointer.
    Pointer(Descriptor),
}

impl Returned {
    /// The result, if it is a number or a logical value.
    pub fn scalar(self) -> Result<Scalar> {
        match self {
            Self::Scalar(scalar) => Ok(scalar),
            _ => Err(self.is_not("a number or a logical value")),
        }
    }

    /// The result, if it is in a stack slot.
    pub fn view(self) -> Result<View> {
        match self {
            Self::View(view) => Ok(view),
            _ => Err(self.is_not("a view of a stack slot")),
        }
    }

    /// The result, if it owns memory.
    pub fn temporary(self) -> Result<Temporary> {
        match self {
            Self::Temporary(temporary) => Ok(temporary),
            _ => Err(self.is_not("a temporary")),
        }
    }

    /// The result, if it is a pointer.
    pub fn pointer(self) -> Result<Descriptor> {
        match self {
            Self::Pointer(pointer) => Ok(pointer),
            _ => Err(self.is_not("a pointer")),
        }
    }

    fn is_not(&self, wanted: &str) -> Error {
        let actual = match self {
            Self::Nothing => "nothing",
            Self::Scalar(_) => "a scalar",
            Self::View(_) => "a view",
            Self::Temporary(_) => "a temporary",
            Self::Pointer(_) => "a pointer",
        };
        error!(ArgumentType, "the procedure returns {actual}, not {wanted}")
    }
}
