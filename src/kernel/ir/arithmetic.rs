//! Numbers as bits: the low ones of a `u128`, with zeros above. A mask is 0 or 1.

use super::{Class, Combine, Lane, Operation};

pub fn wrap(lane: Lane, bits: u128) -> u128 {
    bits & u128::MAX >> (128 - 8 * u32::from(lane.bytes))
}

pub fn as_signed(lane: Lane, bits: u128) -> i128 {
    let unused = 128 - 8 * u32::from(lane.bytes);
    (bits as i128) << unused >> unused
}

pub fn as_real(lane: Lane, bits: u128) -> f64 {
    if lane.bytes == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

pub fn from_real(lane: Lane, number: f64) -> u128 {
    if lane.bytes == 4 { (number as f32).to_bits().into() } else { number.to_bits().into() }
}

/// The least and the greatest value of a type. Those of a real are infinite.
pub fn limits(lane: Lane) -> [u128; 2] {
    let all = wrap(lane, u128::MAX);
    match lane.class {
        Class::Real => [f64::NEG_INFINITY, f64::INFINITY].map(|end| from_real(lane, end)),
        Class::Signed => [all ^ all >> 1, all >> 1],
        _ => [0, all],
    }
}

pub fn convert(bits: u128, from: Lane, to: Lane) -> u128 {
    let whole = if from.class == Class::Signed { as_signed(from, bits) } else { bits as i128 };
    match (from.is_real(), to.is_real()) {
        (true, true) => from_real(to, as_real(from, bits)),
        (true, false) => {
            let [least, most] = limits(Lane::signed(to.bytes)).map(|end| as_signed(to, end));
            wrap(to, (as_real(from, bits) as i128).clamp(least, most) as u128)
        }
        // By way of `f64` it would be rounded twice.
        (false, true) if to.bytes == 4 => (whole as f32).to_bits().into(),
        (false, true) => (whole as f64).to_bits().into(),
        (false, false) => wrap(to, whole as u128),
    }
}

impl Combine {
    /// What one of a reduction's terms comes to when there are no elements.
    pub fn identity(self, part: usize, lane: Lane) -> u128 {
        use Operation::*;
        match (self, part) {
            (Self::Each(Multiply), _) | (Self::ComplexProduct, 0) => convert(1, Lane::I8, lane),
            (Self::Each(Max), _) | (Self::Best(Max), 0) => limits(lane)[0],
            (Self::Each(Min), _) | (Self::Best(Min), 0) => limits(lane)[1],
            (Self::Each(And), _) => wrap(lane, u128::MAX),
            _ => 0,
        }
    }
}
