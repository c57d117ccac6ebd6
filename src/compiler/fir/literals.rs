//! The bits of numbers written in FIR.

use rustc_apfloat::{Float, ieee};

use crate::compiler::fir::Real;

impl Real {
    /// The widths of the exponent and of the stored significand.
    pub fn widths(self) -> (u32, u32) {
        match self {
            Self::Half => (5, 10),
            Self::Brain => (8, 7),
            Self::Single => (8, 23),
            Self::Double => (11, 52),
            Self::Extended => (15, 64),
            Self::Quad => (15, 112),
        }
    }

    pub fn sign_bit(self) -> u128 {
        1 << (self.widths().0 + self.widths().1)
    }

    /// The bits of 2 to that power, which must be a normal number or one above the largest: infinity.
    pub fn power_of_two(self, exponent: i64) -> u128 {
        // The x87 format alone stores the leading bit.
        let leading = u128::from(self == Self::Extended) << 63;
        ((exponent + self.bias()) as u128) << self.widths().1 | leading
    }

    pub fn bias(self) -> i64 {
        (1 << (self.widths().0 - 1)) - 1
    }

    pub fn infinity(self) -> u128 {
        self.power_of_two(self.bias() + 1)
    }

    /// The bits of the significand after the point.
    pub fn fraction_bits(self) -> u32 {
        self.widths().1 - u32::from(self == Self::Extended)
    }
}

/// In two's complement.
pub fn integer(text: &str) -> Option<u128> {
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let magnitude = match (digits, digits.strip_prefix("0x")) {
        ("true", _) => 1,
        ("false", _) => 0,
        (_, Some(digits)) => u128::from_str_radix(digits, 16).ok()?,
        (_, None) => digits.parse().ok()?,
    };
    Some(if negative { magnitude.wrapping_neg() } else { magnitude })
}

/// MLIR prints a real in decimal if that reads back exactly, and otherwise prints its bits.
pub fn real(text: &str, format: Real) -> Option<u128> {
    fn nearest<F: Float>(text: &str) -> Option<u128> {
        text.parse().ok().map(F::to_bits)
    }
    match format {
        _ if text.starts_with("0x") => integer(text),
        Real::Single => Some(text.parse::<f32>().ok()?.to_bits().into()),
        Real::Double => Some(text.parse::<f64>().ok()?.to_bits().into()),
        // No format needs so many digits, and the time to round them grows as their square.
        _ if text.len() > 120 => None,
        Real::Half => nearest::<ieee::Half>(text),
        Real::Brain => nearest::<ieee::BFloat>(text),
        Real::Extended => nearest::<ieee::X87DoubleExtended>(text),
        Real::Quad => nearest::<ieee::Quad>(text),
    }
}

pub fn hexadecimal(digits: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(&pair[0])? * 16 + digit(pair.get(1)?)?) as u8);
    digits.as_bytes().chunks(2).map(byte).collect()
}
