//! How the runtime names its entries: after an intrinsic, and the types that an entry is for.

use std::fmt::Write;

use smallvec::SmallVec;

use super::{Entry, PREFIX};
use crate::types::{Category, ElementType};

macro_rules! intrinsics {
    ($($variant:ident $name:literal),* $(,)?) => {
        /// An intrinsic that has entries in the runtime. Their names start with the variant's.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Computes {
            $($variant),*
        }

        const STEMS: &[(&str, Computes)] = &[$((stringify!($variant), Computes::$variant)),*];

        impl Computes {
            /// What the names of its entries start with.
            pub fn stem(self) -> &'static str {
                STEMS[self as usize].0
            }

            /// As Fortran spells it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }
        }
    };
}

intrinsics! {
    Adjustl "ADJUSTL", Adjustr "ADJUSTR", All "ALL", Any "ANY", Count "COUNT", Cshift "CSHIFT",
    DotProduct "DOT_PRODUCT", Eoshift "EOSHIFT", Findloc "FINDLOC", IAll "IALL", IAny "IANY",
    Index "INDEX", IParity "IPARITY", LenTrim "LEN_TRIM", MatmulTranspose "MATMUL", Matmul "MATMUL",
    Maxloc "MAXLOC", Maxval "MAXVAL", Minloc "MINLOC", Minval "MINVAL", Norm2 "NORM2", Pack "PACK",
    Parity "PARITY", Product "PRODUCT", Reduce "REDUCE", Repeat "REPEAT", Reshape "RESHAPE",
    Scan "SCAN", Size "SIZE", Spread "SPREAD", Sum "SUM", Transfer "TRANSFER", Transpose "TRANSPOSE",
    Unpack "UNPACK", Verify "VERIFY",
}

/// Entries that return a complex number through a pointer start with this. Every kind has one.
const BY_POINTER: &str = "Cpp";

impl Computes {
    /// What the entry of that symbol computes.
    pub fn of(symbol: &str) -> Option<Self> {
        split_name(symbol).map(|(intrinsic, _)| intrinsic)
    }

    /// The entry for operands of these types. A reduction's is the one without `DIM`.
    pub fn entry_for(self, types: &[ElementType]) -> String {
        let suffix = |ty: &ElementType| match (self, ty.category()) {
            (Self::All | Self::Any | Self::Count | Self::Findloc | Self::Parity, _) => ("", false),
            (Self::IAll | Self::IAny | Self::IParity, _) => ("", true),
            (Self::Norm2, _) => ("_", true),
            (_, category @ (Category::Character | Category::Logical)) if self != Self::Matmul => {
                (category.name(), false)
            }
            (_, category) => (category.name(), true),
        };
        let is_complex = matches!(types, [ty] if ty.category() == Category::Complex);
        let prefix = if is_complex && self != Self::Findloc { BY_POINTER } else { "" };
        let mut name = String::with_capacity(40) + prefix + self.stem();
        for ty in types {
            let (word, has_kind) = suffix(ty);
            name += word;
            if has_kind {
                // Writing to a string cannot fail.
                _ = write!(name, "{}", ty.kind());
            }
        }
        name
    }
}

impl Entry {
    pub(crate) fn computes(&self) -> Option<Computes> {
        Computes::of(&self.symbol)
    }

    /// The type that the entry is for, or the first of them.
    pub(crate) fn named_type(&self) -> Option<ElementType> {
        self.operand_types().first().copied()
    }

    /// The types that the entry is for, if its name says: the inverse of [`Computes::entry_for`].
    /// Users call entries by name, so the name is all that there is to go by.
    pub(crate) fn operand_types(&self) -> SmallVec<[ElementType; 2]> {
        use Category::*;
        let Some((intrinsic, mut rest)) = split_name(&self.symbol) else { return SmallVec::new() };
        let next = || {
            let (word, kind) = rest.split_at(rest.find(|it: char| it.is_ascii_digit())?);
            rest = kind.trim_start_matches(|it: char| it.is_ascii_digit());
            let category = match intrinsic {
                Computes::IAll | Computes::IAny | Computes::IParity => Integer,
                Computes::Norm2 => Real,
                _ => [Integer, Unsigned, Real, Complex, Logical]
                    .into_iter()
                    .find(|it| word.ends_with(it.name()))?,
            };
            ElementType::new(category, kind[..kind.len() - rest.len()].parse().ok()?).ok()
        };
        std::iter::from_fn(next).collect()
    }
}

/// The intrinsic, and what follows its stem.
fn split_name(symbol: &str) -> Option<(Computes, &str)> {
    let name = symbol.strip_prefix(PREFIX)?;
    let name = name.strip_prefix(BY_POINTER).unwrap_or(name);
    let initial = name.as_bytes().first();
    STEMS.iter().filter(|(stem, _)| stem.as_bytes().first() == initial).find_map(
        |(stem, intrinsic)| {
            let rest = name.strip_prefix(stem).filter(|it| !it.starts_with(char::is_lowercase));
            Some((*intrinsic, rest?))
        },
    )
}
