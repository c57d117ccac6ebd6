//! Which of Fortran's intrinsics an entry of the runtime computes.

use super::PREFIX;

macro_rules! intrinsics {
    ($($variant:ident $name:literal),* $(,)?) => {
        /// An intrinsic that has entries in the runtime. Their names start with the variant's.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Computes {
            $($variant),*
        }

        const STEMS: &[(&str, Computes)] = &[$((stringify!($variant), Computes::$variant)),*];

        impl Computes {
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

impl Computes {
    /// What the entry of that symbol computes.
    pub fn of(symbol: &str) -> Option<Self> {
        let name = symbol.strip_prefix(PREFIX)?;
        // Entries that return a complex number through a pointer have this prefix.
        let name = name.strip_prefix("Cpp").unwrap_or(name);
        let ends_word = |rest: &str| !rest.starts_with(char::is_lowercase);
        let found = STEMS.iter().find(|(stem, _)| name.strip_prefix(stem).is_some_and(ends_word));
        found.map(|(_, intrinsic)| *intrinsic)
    }
}
