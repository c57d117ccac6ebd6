//! AVX2 and AVX-512 loops that kernels in a JIT hand long contiguous lines to.

mod lanes;
mod leaf;

use lanes::{Avx2, Avx512, Element, Lanes};
use leaf::{MASKED, MAX, MIN, PAIRS, PLAIN, PRODUCTS, SQUARES, SUM, TRUTHS};

/// The leaf of that name, such as `masked_sum_real8`, for this processor's widest vectors.
pub(super) fn find(name: &str) -> Option<*const u8> {
    match name.rsplit_once('_')? {
        ("sum", "complex4") => widest::<f32, SUM, PAIRS>(),
        ("sum", "complex8") => widest::<f64, SUM, PAIRS>(),
        ("count", "integer4") => widest::<i32, SUM, TRUTHS>(),
        ("count", "integer8") => widest::<i64, SUM, TRUTHS>(),
        (fold, "real4") => of_numbers::<f32>(fold),
        (fold, "real8") => of_numbers::<f64>(fold),
        (fold, "integer4") => of_numbers::<i32>(fold),
        (fold, "integer8") => of_numbers::<i64>(fold),
        _ => None,
    }
}

fn of_numbers<T: Element>(fold: &str) -> Option<*const u8>
where
    Avx2<T>: Lanes,
    Avx512<T>: Lanes,
{
    match fold {
        "sum" => widest::<T, SUM, PLAIN>(),
        "max" => widest::<T, MAX, PLAIN>(),
        "min" => widest::<T, MIN, PLAIN>(),
        "masked_sum" => widest::<T, SUM, MASKED>(),
        "masked_max" => widest::<T, MAX, MASKED>(),
        "masked_min" => widest::<T, MIN, MASKED>(),
        "dot" => widest::<T, SUM, PRODUCTS>(),
        "squares" => widest::<T, SUM, SQUARES>(),
        _ => None,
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
