//! The operands of each call, as the bytes that `harness.c` reads.

use fastrand::Rng;
use fortlift::{Category, ElementType};

use super::group::{Declaration, Group, PAIR_SIZE};

/// What one call's operands are like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variant {
    /// Contiguous, with n = 3, m = 2, k = 4 and lengths l = 3, j = 2. The extent u is -1.
    Whole,
    /// Negative strides, and few distinct values, so that there are ties.
    Reversed,
    /// Gaps between elements, other lower bounds, and values that need their kind's full width.
    Strided,
    /// NaN, infinities, zeros of both signs and the extreme integers among the values.
    Special,
    AllNan,
    /// n = 0.
    Empty,
    /// Every logical value is false.
    MaskedOut,
    /// Any sizes from 0 to 4, and any layout.
    Random,
}

pub const VARIANTS: &[Variant] = {
    use Variant::*;
    &[Whole, Reversed, Strided, Special, Special, AllNan, Empty, MaskedOut, Random, Random, Random]
};

/// Every group with every variant, in that order.
pub fn calls(groups: &[Group], variants: &[Variant], release: u32) -> Vec<u8> {
    let (mut rng, mut bytes) = (Rng::with_seed(5), Vec::new());
    for (number, group) in groups.iter().enumerate() {
        for &variant in variants {
            let sizes = match variant {
                Variant::Whole => [3, 2, 4, 3, 2],
                Variant::Empty => [0, 3, 2, 2, 0],
                Variant::Random => [(); 5].map(|()| rng.i64(0..=4)),
                _ => [(); 5].map(|()| rng.i64(2..=4)),
            };
            let mut call = Call { rng: &mut rng, variant, sizes };
            bytes.extend(words([number as i64, group.operands.len() as i64]));
            for block in group.operands.iter().flat_map(|operand| call.operand(operand, release)) {
                bytes.extend(words([block.len() as i64]).chain(block));
            }
        }
    }
    bytes
}

fn words(words: impl IntoIterator<Item = i64>) -> impl Iterator<Item = u8> {
    words.into_iter().flat_map(i64::to_le_bytes)
}

/// From ISO_Fortran_binding.h.
fn type_code(ty: ElementType) -> u8 {
    let among = |kinds: &[u8]| kinds.iter().position(|kind| *kind == ty.kind()).unwrap_or(0);
    let (whole, real) = (among(&[1, 2, 4, 8, 16]), among(&[2, 3, 4, 8, 10, 0, 16]) as u8);
    match ty.category() {
        Category::Integer => 7 + whole as u8,
        Category::Unsigned => 45 + whole as u8,
        Category::Logical => [39, 13, 14, 15][whole],
        Category::Character => [40, 43, 44][whole],
        Category::Real => 25 + real,
        Category::Complex => 32 + real,
        _ => 42,
    }
}

struct Call<'r> {
    rng: &'r mut Rng,
    variant: Variant,
    sizes: [i64; 5],
}

impl Call<'_> {
    fn size(&self, name: &str) -> i64 {
        name.parse().unwrap_or_else(|_| "nmklj".find(name).map_or(-1, |letter| self.sizes[letter]))
    }

    /// The descriptor, with an offset for its base address, and the data.
    fn operand(&mut self, operand: &Declaration, release: u32) -> [Vec<u8>; 2] {
        let bytes = self.element(operand).len() as i64;
        let (mut dimensions, mut count, mut first) = (Vec::new(), 1, 0);
        for extent in &operand.extents {
            let extent = self.size(extent);
            let (lower, step) = match self.variant {
                Variant::Reversed => (1, -1),
                Variant::Strided => (self.rng.i64(-3..=3), 2),
                Variant::Random => (self.rng.i64(-3..=3), [-2, -1, 1, 1][self.rng.usize(..4)]),
                _ => (1, 1),
            };
            dimensions.extend([if extent == 0 { 1 } else { lower }, extent, step * count * bytes]);
            first += (extent - 1).max(0) * (-step).max(0) * count;
            count *= extent.max(0) * step.abs();
        }
        let is_derived = operand.ty == ElementType::DERIVED;
        let version: i32 = if release == 19 { 20180515 } else { 20240719 };
        let header = [operand.extents.len() as u8, type_code(operand.ty), 1, is_derived.into()];
        let descriptor = words([first * bytes, bytes]).chain(version.to_le_bytes()).chain(header);
        let descriptor = descriptor.chain(words(dimensions)).chain(words([0, 0])).collect();
        [descriptor, (0..count).flat_map(|_| self.element(operand)).collect()]
    }

    fn element(&mut self, operand: &Declaration) -> Vec<u8> {
        let kind = operand.ty.kind();
        let cut = |value: i128| value.to_le_bytes()[..kind.into()].to_vec();
        if let Some(values) = &operand.values {
            return cut(self.rng.i64(values.clone()).into());
        }
        match operand.ty.category() {
            Category::Integer | Category::Unsigned => {
                let least = i128::MIN >> (128 - 8 * u32::from(kind));
                cut(match self.variant {
                    Variant::Strided => self.rng.i128(..),
                    Variant::Special => [least, !least, -1, 0, 1][self.rng.usize(..5)],
                    _ => self.rng.i128(-2..=3),
                })
            }
            Category::Logical => {
                cut((self.variant != Variant::MaskedOut && self.rng.u8(..3) > 0).into())
            }
            Category::Real => self.real(kind),
            Category::Complex => [self.real(kind), self.real(kind)].concat(),
            Category::Character => {
                // The last needs every byte of its kind, and is negative as a C `char`.
                let letters = [0x20, 0x20, 0x61, 0x62, 0xe9 << (8 * (kind.min(3) - 1))];
                let length = self.size(&operand.length);
                (0..length).flat_map(|_| cut(letters[self.rng.usize(..5)])).collect()
            }
            _ => (0..PAIR_SIZE).map(|_| self.rng.u8(..100)).collect(),
        }
    }

    fn real(&mut self, kind: u8) -> Vec<u8> {
        let special = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1.0, 1.5, -3.0];
        let (value, low_bits) = match self.variant {
            Variant::Special => (special[self.rng.usize(..special.len())], 0),
            Variant::AllNan => (f64::NAN, 0),
            Variant::Strided => (self.rng.f64() * 200.0 - 100.0, self.rng.u128(..1 << 60)),
            _ => (f64::from(self.rng.i32(-2..=3)) / 2.0, 0),
        };
        let bits = u128::from(value.to_bits());
        let exponent = match bits >> 52 & 0x7ff {
            0 => 0,
            0x7ff => 0x7fff,
            exponent => exponent + 16383 - 1023,
        };
        let (top, fraction) = (bits >> 63 << 15 | exponent, bits << 76 >> 16 | low_bits);
        match kind {
            // These are only ever copied.
            2 | 3 => self.rng.u16(..0x7000).to_le_bytes().into(),
            4 => (value as f32).to_le_bytes().into(),
            8 => value.to_le_bytes().into(),
            10 => {
                (top << 64 | u128::from(exponent != 0) << 63 | fraction >> 49).to_le_bytes().into()
            }
            _ => (top << 112 | fraction).to_le_bytes().into(),
        }
    }
}
