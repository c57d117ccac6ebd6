//! The few operations that the leaves need, at each width.

use std::ops::{Add, Mul, Sub};
use std::{arch::x86_64::*, marker::PhantomData};

/// Every method needs the processor features that its width is named after.
pub(super) trait Lanes {
    type Element: Element;
    type Vector: Copy;
    const COUNT: usize = size_of::<Self::Vector>() / size_of::<Self::Element>();

    unsafe fn splat(element: Self::Element) -> Self::Vector;
    unsafe fn add(a: Self::Vector, b: Self::Vector) -> Self::Vector;
    unsafe fn multiply_add(a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// `b` if either is NaN.
    unsafe fn max(a: Self::Vector, b: Self::Vector) -> Self::Vector;
    unsafe fn min(a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a` where a `LOGICAL(4)` is true, else `b`. The mask has `COUNT` elements, aligned or not.
    unsafe fn merge(a: Self::Vector, b: Self::Vector, mask: *const i32) -> Self::Vector;
}

pub(super) trait Element: Copy + From<i8> + Add<Output = Self> + Sub<Output = Self> {
    const IS_REAL: bool;
    const LEAST: Self;
    const GREATEST: Self;
    type Alone: Lanes<Element = Self, Vector = Self>;
}

pub(super) struct Alone<T>(PhantomData<T>);
pub(super) struct Avx2<T>(PhantomData<T>);
pub(super) struct Avx512<T>(PhantomData<T>);

macro_rules! lanes {
    ($width:ident<$element:ty> = $vector:ty, |$a:ident, $b:ident, $c:ident, $mask:ident| {
        $splat:expr, $add:expr, $multiply_add:expr, $max:expr, $min:expr, $merge:expr
    }) => {
        impl Lanes for $width<$element> {
            type Element = $element;
            type Vector = $vector;

            lanes!(splat($a: $element) $splat);
            lanes!(add($a: $vector, $b: $vector) $add);
            lanes!(multiply_add($a: $vector, $b: $vector, $c: $vector) $multiply_add);
            lanes!(max($a: $vector, $b: $vector) $max);
            lanes!(min($a: $vector, $b: $vector) $min);
            lanes!(merge($a: $vector, $b: $vector, $mask: *const i32) $merge);
        }
    };
    ($name:ident($($parameters:tt)*) $body:expr) => {
        #[inline(always)]
        #[allow(unused_unsafe)]
        unsafe fn $name($($parameters)*) -> Self::Vector {
            // SAFETY: the caller meets the trait's conditions.
            unsafe { $body }
        }
    };
}

macro_rules! elements {
    ($($element:ty: $is_real:literal, $least:ident, $greatest:ident, $add:expr, $multiply:expr;)*) => {$(
        impl Element for $element {
            const IS_REAL: bool = $is_real;
            const LEAST: Self = Self::$least;
            const GREATEST: Self = Self::$greatest;
            type Alone = Alone<Self>;
        }

        lanes!(Alone<$element> = $element, |a, b, c, mask| {
            a, $add(a, b), $add($multiply(a, b), c),
            if a > b { a } else { b }, if a < b { a } else { b },
            if mask.read_unaligned() != 0 { a } else { b }
        });
    )*};
}

elements! {
    f32: true, NEG_INFINITY, INFINITY, Add::add, Mul::mul;
    f64: true, NEG_INFINITY, INFINITY, Add::add, Mul::mul;
    i32: false, MIN, MAX, i32::wrapping_add, i32::wrapping_mul;
    i64: false, MIN, MAX, i64::wrapping_add, i64::wrapping_mul;
}

/// All ones in each of eight lanes whose logical value is false.
#[inline(always)]
unsafe fn false_of_eight(mask: *const i32) -> __m256i {
    // SAFETY: as for `Lanes::merge`.
    unsafe { _mm256_cmpeq_epi32(_mm256_loadu_si256(mask.cast()), _mm256_setzero_si256()) }
}

#[inline(always)]
unsafe fn false_of_four(mask: *const i32) -> __m256i {
    // SAFETY: as for `Lanes::merge`.
    unsafe {
        let wide = _mm256_cvtepu32_epi64(_mm_loadu_si128(mask.cast()));
        _mm256_cmpeq_epi64(wide, _mm256_setzero_si256())
    }
}

/// A bit for each of sixteen logical values that is true.
#[inline(always)]
unsafe fn true_of_sixteen(mask: *const i32) -> __mmask16 {
    // SAFETY: as for `Lanes::merge`.
    unsafe { _mm512_cmpneq_epi32_mask(_mm512_loadu_si512(mask.cast()), _mm512_setzero_si512()) }
}

#[inline(always)]
unsafe fn true_of_eight(mask: *const i32) -> __mmask8 {
    // SAFETY: as for `Lanes::merge`.
    unsafe {
        let wide = _mm512_cvtepu32_epi64(_mm256_loadu_si256(mask.cast()));
        _mm512_cmpneq_epi64_mask(wide, _mm512_setzero_si512())
    }
}

lanes!(Avx2<f32> = __m256, |a, b, c, mask| {
    _mm256_set1_ps(a), _mm256_add_ps(a, b), _mm256_fmadd_ps(a, b, c),
    _mm256_max_ps(a, b), _mm256_min_ps(a, b),
    _mm256_blendv_ps(a, b, _mm256_castsi256_ps(false_of_eight(mask)))
});
lanes!(Avx2<f64> = __m256d, |a, b, c, mask| {
    _mm256_set1_pd(a), _mm256_add_pd(a, b), _mm256_fmadd_pd(a, b, c),
    _mm256_max_pd(a, b), _mm256_min_pd(a, b),
    _mm256_blendv_pd(a, b, _mm256_castsi256_pd(false_of_four(mask)))
});
lanes!(Avx2<i32> = __m256i, |a, b, c, mask| {
    _mm256_set1_epi32(a), _mm256_add_epi32(a, b), _mm256_add_epi32(_mm256_mullo_epi32(a, b), c),
    _mm256_max_epi32(a, b), _mm256_min_epi32(a, b),
    _mm256_blendv_epi8(a, b, false_of_eight(mask))
});
lanes!(Avx2<i64> = __m256i, |a, b, c, mask| {
    _mm256_set1_epi64x(a), _mm256_add_epi64(a, b), _mm256_add_epi64(product_of_four(a, b), c),
    _mm256_blendv_epi8(b, a, _mm256_cmpgt_epi64(a, b)),
    _mm256_blendv_epi8(a, b, _mm256_cmpgt_epi64(a, b)),
    _mm256_blendv_epi8(a, b, false_of_four(mask))
});
lanes!(Avx512<f32> = __m512, |a, b, c, mask| {
    _mm512_set1_ps(a), _mm512_add_ps(a, b), _mm512_fmadd_ps(a, b, c),
    _mm512_max_ps(a, b), _mm512_min_ps(a, b), _mm512_mask_blend_ps(true_of_sixteen(mask), b, a)
});
lanes!(Avx512<f64> = __m512d, |a, b, c, mask| {
    _mm512_set1_pd(a), _mm512_add_pd(a, b), _mm512_fmadd_pd(a, b, c),
    _mm512_max_pd(a, b), _mm512_min_pd(a, b), _mm512_mask_blend_pd(true_of_eight(mask), b, a)
});
lanes!(Avx512<i32> = __m512i, |a, b, c, mask| {
    _mm512_set1_epi32(a), _mm512_add_epi32(a, b), _mm512_add_epi32(_mm512_mullo_epi32(a, b), c),
    _mm512_max_epi32(a, b), _mm512_min_epi32(a, b),
    _mm512_mask_blend_epi32(true_of_sixteen(mask), b, a)
});
lanes!(Avx512<i64> = __m512i, |a, b, c, mask| {
    _mm512_set1_epi64(a), _mm512_add_epi64(a, b), _mm512_add_epi64(_mm512_mullox_epi64(a, b), c),
    _mm512_max_epi64(a, b), _mm512_min_epi64(a, b),
    _mm512_mask_blend_epi64(true_of_eight(mask), b, a)
});

/// AVX2 multiplies only 32-bit halves.
#[inline(always)]
unsafe fn product_of_four(a: __m256i, b: __m256i) -> __m256i {
    // SAFETY: as for `Lanes`.
    unsafe {
        let (high_a, high_b) = (_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(b));
        let middle = _mm256_add_epi64(_mm256_mul_epu32(high_a, b), _mm256_mul_epu32(a, high_b));
        _mm256_add_epi64(_mm256_mul_epu32(a, b), _mm256_slli_epi64::<32>(middle))
    }
}
