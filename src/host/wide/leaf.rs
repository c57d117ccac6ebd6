//! The one loop behind every leaf.
//!
//! It has no closures or iterator adaptors around vector operations: unless all is inlined into the
//! function that has the processor features, each operation becomes a call.

use super::lanes::{Element, Lanes};
use crate::kernels::CHAIN;

pub(super) const SUM: u8 = 0;
pub(super) const MAX: u8 = 1;
pub(super) const MIN: u8 = 2;

/// What is folded, of the operands `a` and `b`.
pub(super) const PLAIN: u8 = 0;
pub(super) const MASKED: u8 = 1;
pub(super) const PRODUCTS: u8 = 2;
pub(super) const SQUARES: u8 = 3;
/// One for each true element of `b`.
pub(super) const TRUTHS: u8 = 4;
/// The real and imaginary parts of `a`, each on its own.
pub(super) const PAIRS: u8 = 5;

const ACCUMULATORS: usize = 8;

#[inline(always)]
unsafe fn identity<L: Lanes, const FOLD: u8>() -> L::Vector {
    // SAFETY: as for `fold`.
    unsafe {
        L::splat(match FOLD {
            SUM => 0.into(),
            MAX => Element::LEAST,
            _ => Element::GREATEST,
        })
    }
}

#[inline(always)]
unsafe fn combine<L: Lanes, const FOLD: u8>(so_far: L::Vector, next: L::Vector) -> L::Vector {
    // SAFETY: as for `fold`.
    unsafe {
        match FOLD {
            SUM => L::add(so_far, next),
            MAX => L::max(next, so_far),
            _ => L::min(next, so_far),
        }
    }
}

/// Takes in `L::COUNT` elements from position `at`.
#[inline(always)]
unsafe fn step<L: Lanes, const FOLD: u8, const TERM: u8>(
    so_far: L::Vector,
    [a, b]: [*const L::Element; 2],
    at: usize,
) -> L::Vector {
    // SAFETY: as for `fold`, which keeps `at + L::COUNT` within the count.
    unsafe {
        let x = match TERM {
            TRUTHS => L::splat(1.into()),
            _ => a.add(at).cast::<L::Vector>().read_unaligned(),
        };
        match TERM {
            PRODUCTS => L::multiply_add(x, b.add(at).cast::<L::Vector>().read_unaligned(), so_far),
            SQUARES => L::multiply_add(x, x, so_far),
            MASKED | TRUTHS => {
                let chosen = L::merge(x, identity::<L, FOLD>(), b.cast::<i32>().add(at));
                combine::<L, FOLD>(so_far, chosen)
            }
            _ => combine::<L, FOLD>(so_far, x),
        }
    }
}

/// Folds `count` elements into `result`, in an order that does not depend on their addresses.
///
/// # Safety
///
/// The processor has the features of `L`, each operand that `TERM` uses has `count` elements, and
/// `result` has room for one.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
pub(super) unsafe fn fold<L: Lanes, const FOLD: u8, const TERM: u8>(
    operands: [*const L::Element; 2],
    count: usize,
    result: *mut L::Element,
) {
    let parts = if TERM == PAIRS { 2 } else { 1 };
    let (count, block) = (count * parts, CHAIN * ACCUMULATORS * L::COUNT);
    // SAFETY: by this function's conditions.
    unsafe {
        let mut totals = [L::Element::from(0); 2];
        if FOLD == SUM && L::Element::IS_REAL && count > block {
            // Kahan's sum of the blocks' sums, as in a generated kernel.
            let (mut excesses, mut at) = (totals, 0);
            while at < count {
                let sums = fold_block::<L, FOLD, TERM>(operands, at, count.min(at + block));
                for part in 0..parts {
                    let (term, before) = (sums[part] - excesses[part], totals[part]);
                    totals[part] = before + term;
                    excesses[part] = (totals[part] - before) - term;
                }
                at += block;
            }
        } else {
            totals = fold_block::<L, FOLD, TERM>(operands, 0, count);
        }
        for part in 0..parts {
            result.add(part).write_unaligned(totals[part]);
        }
    }
}

/// Folds the numbers from position `at` up to `count`. Only [`PAIRS`] has a second result.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
unsafe fn fold_block<L: Lanes, const FOLD: u8, const TERM: u8>(
    operands: [*const L::Element; 2],
    mut at: usize,
    count: usize,
) -> [L::Element; 2] {
    type Alone<L> = <<L as Lanes>::Element as Element>::Alone;
    let parts = if TERM == PAIRS { 2 } else { 1 };
    // SAFETY: as for `fold`. No vector has more than 16 lanes.
    unsafe {
        let mut vectors = [identity::<L, FOLD>(); ACCUMULATORS];
        while count - at >= ACCUMULATORS * L::COUNT {
            for place in 0..ACCUMULATORS {
                vectors[place] = step::<L, FOLD, TERM>(vectors[place], operands, at);
                at += L::COUNT;
            }
        }
        for half in [4, 2, 1] {
            for place in 0..half {
                vectors[place] = combine::<L, FOLD>(vectors[place], vectors[place + half]);
            }
            if count - at >= half * L::COUNT {
                for place in 0..half {
                    vectors[place] = step::<L, FOLD, TERM>(vectors[place], operands, at);
                    at += L::COUNT;
                }
            }
        }
        let mut lanes = [L::Element::from(0); 16];
        lanes.as_mut_ptr().cast::<L::Vector>().write_unaligned(vectors[0]);
        for half in [8, 4, 2, 1] {
            for lane in 0..if (parts..L::COUNT).contains(&half) { half } else { 0 } {
                lanes[lane] = combine::<Alone<L>, FOLD>(lanes[lane], lanes[lane + half]);
            }
        }
        // Bounded by a constant, so that the compiler does not vectorise these few elements too.
        for _ in 0..L::COUNT / parts - 1 {
            if at == count {
                break;
            }
            for part in 0..parts {
                lanes[part] = step::<Alone<L>, FOLD, TERM>(lanes[part], operands, at);
                at += 1;
            }
        }
        [lanes[0], lanes[1]]
    }
}
