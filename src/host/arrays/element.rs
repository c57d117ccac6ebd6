//! The Rust types that are Fortran's too.

use crate::types::ElementType;

/// A Rust type whose arrays Fortran can share.
///
/// `[u8; N]` is `CHARACTER(N)`, `bool` is `LOGICAL(1)`, and [`Logical`] is default `LOGICAL`. For a
/// `#[repr(C)]` struct that matches a `BIND(C)` type, implement it with [`ElementType::DERIVED`].
///
/// # Safety
///
/// The type must have the size and layout of [`TYPE`](Self::TYPE).
pub unsafe trait ArrayElement: Copy {
    /// The Fortran type and kind.
    const TYPE: ElementType;
}

/// Fortran's default `LOGICAL`, which has four bytes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct Logical(i32);

/// As `.EQV.`: any value but zero is true.
impl PartialEq for Logical {
    fn eq(&self, other: &Self) -> bool {
        bool::from(*self) == bool::from(*other)
    }
}

impl Eq for Logical {}

impl From<bool> for Logical {
    fn from(truth: bool) -> Self {
        Self(truth.into())
    }
}

impl From<Logical> for bool {
    fn from(logical: Logical) -> Self {
        logical.0 != 0
    }
}

macro_rules! elements {
    ($($rust:ty = $fortran:ident,)*) => {$(
        // SAFETY: the size is the kind's, and both languages use the machine's own format.
        unsafe impl ArrayElement for $rust {
            const TYPE: ElementType = ElementType::$fortran;
        }
    )*};
}

elements! {
    i8 = INTEGER1,
    i16 = INTEGER2,
    i32 = INTEGER4,
    i64 = INTEGER8,
    i128 = INTEGER16,
    u8 = UNSIGNED1,
    u16 = UNSIGNED2,
    u32 = UNSIGNED4,
    u64 = UNSIGNED8,
    u128 = UNSIGNED16,
    f32 = REAL4,
    f64 = REAL8,
    bool = LOGICAL1,
    Logical = LOGICAL4,
}

#[cfg(feature = "num-complex")]
elements! {
    num_complex::Complex<f32> = COMPLEX4,
    num_complex::Complex<f64> = COMPLEX8,
}

// SAFETY: a string of kind 1 is its bytes.
unsafe impl<const LENGTH: usize> ArrayElement for [u8; LENGTH] {
    const TYPE: ElementType = ElementType::CHARACTER1;
}
