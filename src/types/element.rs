//! Fortran's types and kinds.

use std::fmt;

use super::{CType, Float};
use crate::error::{Result, ensure, error};
use crate::target::Target;

/// A Fortran type without its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Category {
    /// `INTEGER`.
    Integer,
    /// `UNSIGNED`, an extension in Flang 20 and later.
    Unsigned,
    /// `LOGICAL`. Any value but zero is true.
    Logical,
    /// `REAL`.
    Real,
    /// `COMPLEX`.
    Complex,
    /// `CHARACTER`.
    Character,
    /// `TYPE(t)` or `CLASS(t)`.
    Derived,
    /// `CLASS(*)` or `TYPE(*)`: the type is known only at run time.
    Unlimited,
}

impl Category {
    /// As it stands in the names of the runtime's entries.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Integer => "Integer",
            Self::Unsigned => "Unsigned",
            Self::Logical => "Logical",
            Self::Real => "Real",
            Self::Complex => "Complex",
            Self::Character => "Character",
            Self::Derived => "Derived",
            Self::Unlimited => "Unlimited",
        }
    }

    /// The kinds that Flang has of this type.
    pub(crate) fn kinds(self) -> &'static [u8] {
        match self {
            Self::Integer | Self::Unsigned => &[1, 2, 4, 8, 16],
            Self::Logical => &[1, 2, 4, 8],
            Self::Real | Self::Complex => &[2, 3, 4, 8, 10, 16],
            Self::Character => &[1, 2, 4],
            Self::Derived | Self::Unlimited => &[0],
        }
    }
}

/// A Fortran type and kind, such as `REAL(8)`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ElementType {
    category: Category,
    kind: u8,
}

macro_rules! intrinsic_types {
    ($($name:ident = $category:ident($kind:literal),)*) => {$(
        #[doc = concat!("[`Category::", stringify!($category), "`] of kind ", $kind, ".")]
        pub const $name: Self = Self { category: Category::$category, kind: $kind };
    )*};
}

impl ElementType {
    intrinsic_types! {
        INTEGER1 = Integer(1),
        INTEGER2 = Integer(2),
        INTEGER4 = Integer(4),
        INTEGER8 = Integer(8),
        INTEGER16 = Integer(16),
        UNSIGNED1 = Unsigned(1),
        UNSIGNED2 = Unsigned(2),
        UNSIGNED4 = Unsigned(4),
        UNSIGNED8 = Unsigned(8),
        UNSIGNED16 = Unsigned(16),
        LOGICAL1 = Logical(1),
        LOGICAL2 = Logical(2),
        LOGICAL4 = Logical(4),
        LOGICAL8 = Logical(8),
        REAL2 = Real(2),
        REAL3 = Real(3),
        REAL4 = Real(4),
        REAL8 = Real(8),
        REAL10 = Real(10),
        REAL16 = Real(16),
        COMPLEX2 = Complex(2),
        COMPLEX3 = Complex(3),
        COMPLEX4 = Complex(4),
        COMPLEX8 = Complex(8),
        COMPLEX10 = Complex(10),
        COMPLEX16 = Complex(16),
        CHARACTER1 = Character(1),
        CHARACTER2 = Character(2),
        CHARACTER4 = Character(4),
    }

    /// Some derived type.
    pub const DERIVED: Self = Self { category: Category::Derived, kind: 0 };
    /// `CLASS(*)` or `TYPE(*)`.
    pub const UNLIMITED: Self = Self { category: Category::Unlimited, kind: 0 };

    /// The type of that kind, if Flang has it.
    pub fn new(category: Category, kind: u8) -> Result<Self> {
        let (ty, kinds) = (Self { category, kind }, category.kinds());
        ensure!(
            kinds.contains(&kind),
            UnsupportedType,
            "{ty} does not exist; the kinds are {kinds:?}"
        );
        Ok(ty)
    }

    /// The type without its kind.
    pub fn category(self) -> Category {
        self.category
    }

    /// The kind; 0 for a type that is not intrinsic.
    pub fn kind(self) -> u8 {
        self.kind
    }

    /// The bytes that one value takes, or one character. `None` unless the type is intrinsic.
    pub fn size(self, target: &Target) -> Option<u32> {
        let part = match self.kind {
            0 => return None,
            3 => 2,
            10 if target.pointer_bytes() == 4 => 12,
            10 => 16,
            kind => kind.into(),
        };
        Some(if self.category == Category::Complex { 2 * part } else { part })
    }

    /// The C type that holds one number or logical value of this type.
    pub fn c_type(self) -> Result<CType> {
        use {CType::*, Category::*};
        let by_size =
            |types: [CType; 5]| types.into_iter().nth(self.kind.trailing_zeros() as usize);
        let ty = match self.category {
            Integer | Logical => by_size([I8, I16, I32, I64, I128]),
            Unsigned => by_size([U8, U16, U32, U64, U128]),
            Real => self.float().map(CType::Float),
            Category::Complex => self.float().map(CType::Complex),
            _ => None,
        };
        ty.ok_or_else(|| error!(UnsupportedType, "{self} has no C type to pass it by value"))
    }

    /// The type of `x * y`, or of `x .AND. y` (F2018 10.1.9.3).
    pub(crate) fn combined_with(self, other: Self) -> Result<Self> {
        use Category::{Complex, Integer, Logical, Real, Unsigned};
        let kind = self.kind.max(other.kind);
        match (self.category, other.category) {
            (Integer, Integer) | (Unsigned, Unsigned) | (Real, Real) | (Logical, Logical) => {
                Ok(Self { kind, ..self })
            }
            (Real | Complex, Real | Complex) => Ok(Self { category: Complex, kind }),
            (Integer | Unsigned, Real | Complex) => Ok(other),
            (Real | Complex, Integer | Unsigned) => Ok(self),
            _ => Err(error!(ArgumentType, "{self} and {other} do not combine")),
        }
    }

    /// The type of each part of a complex number.
    pub(crate) fn real_part(self) -> Option<Self> {
        (self.category == Category::Complex).then_some(Self { category: Category::Real, ..self })
    }

    fn float(self) -> Option<Float> {
        match self.kind {
            2 => Some(Float::F16),
            4 => Some(Float::F32),
            8 => Some(Float::F64),
            10 => Some(Float::F80),
            16 => Some(Float::F128),
            _ => None,
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.category, self.kind) {
            (Category::Derived, 0) => f.write_str("a derived type"),
            (Category::Unlimited, 0) => f.write_str("CLASS(*)"),
            (Category::Character, kind) => write!(f, "CHARACTER(KIND={kind})"),
            (category, kind) => write!(f, "{}({kind})", category.name().to_uppercase()),
        }
    }
}

impl fmt::Debug for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
