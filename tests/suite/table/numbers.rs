//! Whole numbers in each of Fortran's numeric types, so that expected values are exact.

use fortlift::{Category, ElementType};

/// A complex number with whole parts.
pub type Number = (i128, i128);

/// Memory that any element may be read from or written to.
#[derive(Clone, Copy)]
#[repr(align(16))]
pub struct Buffer(pub [u8; 512]);

impl Buffer {
    pub const ZERO: Self = Self([0; 512]);

    pub fn of(ty: ElementType, numbers: &[Number]) -> Self {
        Self::from_parts(ty, parts(ty, numbers).into_iter().map(|part| encode(ty, part)))
    }

    pub fn from_parts(ty: ElementType, parts: impl IntoIterator<Item = u128>) -> Self {
        let mut buffer = Self::ZERO;
        for (place, bits) in buffer.0.chunks_mut(stride(ty)).zip(parts) {
            place.copy_from_slice(&bits.to_le_bytes()[..place.len()]);
        }
        buffer
    }

    /// The bits of the first number's parts, without padding.
    pub fn first(&self, ty: ElementType) -> Vec<u128> {
        let count = if ty.category() == Category::Complex { 2 } else { 1 };
        let bits = |place: &[u8]| {
            place[..ty.kind().into()]
                .iter()
                .rev()
                .fold(0, |bits, byte| bits << 8 | u128::from(*byte))
        };
        self.0.chunks(stride(ty)).take(count).map(bits).collect()
    }
}

fn stride(ty: ElementType) -> usize {
    usize::from(ty.kind()).next_power_of_two()
}

fn parts(ty: ElementType, numbers: &[Number]) -> Vec<i128> {
    let count = if ty.category() == Category::Complex { 2 } else { 1 };
    numbers
        .iter()
        .flat_map(|&(real, imaginary)| [real, imaginary].into_iter().take(count))
        .collect()
}

fn is_floating(ty: ElementType) -> bool {
    matches!(ty.category(), Category::Real | Category::Complex)
}

/// The bits of a magnitude that the type holds exactly.
pub fn precision(ty: ElementType) -> u32 {
    match (is_floating(ty), ty.kind()) {
        (true, 4) => 24,
        (true, 8) => 53,
        (true, 10) => 64,
        (true, _) => 113,
        (false, kind) => 8 * u32::from(kind) - 1,
    }
}

/// The place of the sign bit, and of the exponent's lowest. x87 stores its leading digit.
fn fields(ty: ElementType) -> (u32, u32) {
    (8 * u32::from(ty.kind()) - 1, precision(ty) - u32::from(ty.kind() != 10))
}

pub fn encode(ty: ElementType, number: i128) -> u128 {
    scaled(ty, number, 0)
}

/// The bits of `number * 2**scale`, which the type must hold exactly.
pub fn scaled(ty: ElementType, number: i128, scale: i32) -> u128 {
    let (sign, exponent) = fields(ty);
    if !is_floating(ty) || number == 0 {
        return number.cast_unsigned() & (u128::MAX >> (127 - sign));
    }
    let top = number.unsigned_abs().ilog2();
    let digits = number.unsigned_abs() << (precision(ty) - 1 - top);
    let bias = (1 << (sign - exponent - 1)) - 1;
    let biased = (bias + top as i32 + scale) as u128;
    u128::from(number < 0) << sign | biased << exponent | digits & ((1 << exponent) - 1)
}

/// The bits of the type's least and greatest finite numbers.
pub fn extremes(ty: ElementType) -> (u128, u128) {
    let (sign, exponent) = fields(ty);
    let below_sign = (1 << sign) - 1;
    match ty.category() {
        Category::Unsigned => (0, below_sign | 1 << sign),
        Category::Integer => (1 << sign, below_sign),
        _ => (1 << sign | (below_sign - (1 << exponent)), below_sign - (1 << exponent)),
    }
}
