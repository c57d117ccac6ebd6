//! The bits of numbers written in FIR.

use num_bigint::BigUint;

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
    let (negative, digits) = split_sign(text);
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
    match format {
        _ if text.starts_with("0x") => integer(text),
        Real::Single => Some(text.parse::<f32>().ok()?.to_bits().into()),
        Real::Double => Some(text.parse::<f64>().ok()?.to_bits().into()),
        _ => {
            let (negative, digits) = split_sign(text);
            Some(nearest(digits, format)? | if negative { format.sign_bit() } else { 0 })
        }
    }
}

pub fn hexadecimal(digits: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(&pair[0])? * 16 + digit(pair.get(1)?)?) as u8);
    digits.as_bytes().chunks(2).map(byte).collect()
}

fn split_sign(text: &str) -> (bool, &str) {
    text.strip_prefix('-').map_or((false, text), |digits| (true, digits))
}

/// Rounds a decimal number to a format that Rust has no type for.
fn nearest(text: &str, format: Real) -> Option<u128> {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let exponent = i64::from(exponent.parse::<i16>().ok()?) - fraction.len() as i64;
    // No format needs more, and the arithmetic below is quadratic in them.
    if digits.len() > 100 || exponent.abs() > 5100 {
        return None;
    }
    let digits = BigUint::parse_bytes([whole, fraction].concat().as_bytes(), 10)?;
    if digits.bits() == 0 {
        return Some(0);
    }
    let ten_to = |power: i64| BigUint::from(10_u8).pow(power.max(0) as u32);
    let (numerator, denominator) = (digits * ten_to(exponent), ten_to(-exponent));
    let over_two_to = |power: i64| (&numerator << (-power).max(0), &denominator << power.max(0));

    let estimate = numerator.bits() as i64 - denominator.bits() as i64;
    let (top, bottom) = over_two_to(estimate);
    let scale = (estimate - i64::from(top < bottom)).max(1 - format.bias());
    let point = format.fraction_bits();
    let (top, bottom) = over_two_to(scale - i64::from(point));
    let (quotient, twice_rest) = (&top / &bottom, (&top % &bottom) * 2_u8);
    let up = twice_rest > bottom || (twice_rest == bottom && quotient.bit(0));
    let significand = u128::try_from(quotient).ok()? + u128::from(up);
    Some(match significand >> point {
        0 => significand,
        leading => {
            let scale = scale + leading as i64 - 1;
            let finite = || format.power_of_two(scale) | significand & ((1 << point) - 1);
            if scale > format.bias() { format.infinity() } else { finite() }
        }
    })
}
