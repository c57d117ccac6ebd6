//! AVX2 and AVX-512 loops that kernels in a JIT hand long contiguous lines to.

mod lanes;
mod leaf;

use lanes::{Avx2, Avx512, Element, Lanes};
use leaf::{MASKED, MAX, MIN, PAIRS, PLAIN, PRODUCTS, SQUARES, SUM, TRUTHS};

use crate::{ElementType as Type, kernels::Leaf};

/// The leaf that has this symbol, for this processor's widest vectors.
pub(super) fn find(symbol: &str) -> Option<*const u8> {
    let types =
        [Type::REAL4, Type::REAL8, Type::INTEGER4, Type::INTEGER8, Type::COMPLEX4, Type::COMPLEX8];
    let mut all = Leaf::NAMES.iter().flat_map(|(leaf, _)| types.map(|ty| (*leaf, ty)));
    match all.find(|(leaf, ty)| leaf.symbol(*ty) == symbol)? {
        (Leaf::Sum, Type::COMPLEX4) => widest::<f32, SUM, PAIRS>(),
        (Leaf::Sum, Type::COMPLEX8) => widest::<f64, SUM, PAIRS>(),
        (Leaf::Count, Type::INTEGER4) => widest::<i32, SUM, TRUTHS>(),
        (Leaf::Count, Type::INTEGER8) => widest::<i64, SUM, TRUTHS>(),
        (leaf, Type::REAL4) => of_numbers::<f32>(leaf),
        (leaf, Type::REAL8) => of_numbers::<f64>(leaf),
        (leaf, Type::INTEGER4) => of_numbers::<i32>(leaf),
        (leaf, Type::INTEGER8) => of_numbers::<i64>(leaf),
        _ => None,
    }
}

fn of_numbers<T: Element>(leaf: Leaf) -> Option<*const u8>
where
    Avx2<T>: Lanes,
    Avx512<T>: Lanes,
{
    match leaf {
        Leaf::Sum => widest::<T, SUM, PLAIN>(),
        Leaf::Max => widest::<T, MAX, PLAIN>(),
        Leaf::Min => widest::<T, MIN, PLAIN>(),
        Leaf::MaskedSum => widest::<T, SUM, MASKED>(),
        Leaf::MaskedMax => widest::<T, MAX, MASKED>(),
        Leaf::MaskedMin => widest::<T, MIN, MASKED>(),
        Leaf::Dot => widest::<T, SUM, PRODUCTS>(),
        Leaf::Squares => widest::<T, SUM, SQUARES>(),
        Leaf::Count => None,
    }
}

fn widest<T: Element, const FOLD: u8, const TERM: u8>() -> Option<*const u8>
where
    Avx2<T>: Lanes,
    Avx512<T>: Lanes,
{
    if !(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")) {
        return None;
    }
    Some(match is_x86_feature_detected!("avx512f") {
        true => avx512::<Avx512<T>, FOLD, TERM> as *const u8,
        false => avx2::<Avx2<T>, FOLD, TERM> as *const u8,
    })
}

macro_rules! entries {
    ($($name:ident: $features:literal),*) => {$(
        #[target_feature(enable = $features)]
        #[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
        unsafe extern "C" fn $name<L: Lanes, const FOLD: u8, const TERM: u8>(
            a: *const L::Element,
            b: *const L::Element,
            result: *mut L::Element,
            count: usize,
            lines: isize,
            a_stride: isize,
            b_stride: isize,
            result_stride: isize,
        ) {
            for line in 0..lines {
                let operands = [a.wrapping_byte_offset(line * a_stride), b.wrapping_byte_offset(line * b_stride)];
                let result = result.wrapping_byte_offset(line * result_stride);
                // SAFETY: `widest` saw the features, and a kernel passes lines of `count` elements.
                unsafe { leaf::fold::<L, FOLD, TERM>(operands, count, result) }
            }
        }
    )*};
}

entries!(avx2: "avx2,fma", avx512: "avx512f");
