//! The bytes of globals and of constants.

use cranelift_module::DataDescription;

use super::Unit;
use crate::compiler::fir::{Attribute, Dense, Opcode, Operation, Real, Type, TypeId, literals};
use crate::error::{Result, ensure, error};

/// The most bytes in one global, and in the local variables of one procedure.
pub const MAX_SIZE: u64 = 1 << 35;

/// A global's first contents, and whether they are all of its initial value.
pub fn global_data(
    unit: &Unit,
    global: &Operation,
    least_size: u64,
) -> Result<(DataDescription, bool)> {
    let ty = global.ty("type")?;
    let size = unit.size(ty)?.max(least_size).max(1);
    ensure!(size <= MAX_SIZE, Limit, "a global takes {MAX_SIZE} bytes at most");
    let body: Vec<_> = unit.fir.children(global).take(3).collect();
    let bytes = match (global.attribute("initVal"), body.as_slice()) {
        (Some(Attribute::Dense(dense)), _) => Some(elements(unit, dense, ty)?),
        (Some(Attribute::Number(text)), _) => {
            Some(elements(unit, &Dense::Numbers([text.clone()].into()), ty)?)
        }
        (Some(_), _) => return Err(error!(InvalidFir, "its `initVal` is not numeric")),
        (None, []) => Some(Vec::new()),
        (None, [only, _]) => match (only.opcode, only.attribute("value")) {
            (Opcode::ZeroBits | Opcode::Undefined, _) => Some(Vec::new()),
            (Opcode::StringLiteral, _) => Some(string_bytes(unit, only)?),
            (_, Some(Attribute::Number(text))) => {
                Some(elements(unit, &Dense::Numbers([text.clone()].into()), ty)?)
            }
            _ => None,
        },
        (None, _) => None,
    };
    let (mut description, is_complete) = (DataDescription::new(), bytes.is_some());
    match bytes {
        Some(mut bytes) if bytes.iter().any(|byte| *byte != 0) => {
            bytes.resize(size as usize, 0);
            description.define(bytes.into());
        }
        _ => description.define_zeroinit(size as usize),
    }
    // Large globals get pages of their own, which can be aligned no further.
    let alignment = global.integer_or("alignment", 1)?.unsigned_abs();
    let is_possible = alignment.is_power_of_two() && alignment <= 4096;
    ensure!(is_possible, Unsupported, "a global's alignment is a power of two, 4096 at most");
    description.set_align(alignment.max(16));
    Ok((description, is_complete))
}

pub fn string_bytes(unit: &Unit, literal: &Operation) -> Result<Vec<u8>> {
    let ty = unit.fir.type_of(literal.result()?);
    let Type::Character { kind, length: Some(length) } = unit.fir.types[ty] else {
        return Err(error!(InvalidFir, "its result is not a string of known length"));
    };
    let size = unit.size(ty)?;
    let bytes = match (literal.attribute("value"), literal.attribute("xlist")) {
        (Some(text), _) => text.bytes(),
        (_, Some(Attribute::Dense(codes))) if size <= MAX_SIZE => {
            repeat(codes, (1, kind.into()), length, literals::integer)
        }
        _ => None,
    };
    bytes
        .filter(|bytes| bytes.len() as u64 == size)
        .ok_or_else(|| error!(InvalidFir, "its text does not have {length} characters"))
}

/// The bytes of a constant number or array of numbers; none if they are all zero.
fn elements(unit: &Unit, dense: &Dense, ty: TypeId) -> Result<Vec<u8>> {
    if matches!(dense, Dense::Numbers(numbers) if **numbers == ["0".into()]) {
        return Ok(Vec::new());
    }
    let (types, element) = (&unit.fir.types, unit.fir.types.element(ty));
    let (parts, part) =
        if let Type::Complex(part) = types[element] { (2, part) } else { (1, element) };
    let parse = |text: &str| match types[part] {
        Type::Real(format) => literals::real(text, format),
        Type::Integer { .. } | Type::Logical { .. } => literals::integer(text),
        _ => None,
    };
    let unfit = || error!(InvalidFir, "its numbers are not a value of {}", types.spell(ty));
    let count = unit.size(ty)?.checked_div(unit.size(element)?).ok_or_else(unfit)?;
    let width = unit.size(part)? as usize;
    let bytes = match (dense, &types[part]) {
        // MLIR packs the ten bytes of these, where memory has sixteen.
        (Dense::Hexadecimal(digits), Type::Real(Real::Extended)) => {
            let spaced: String = digits
                .as_bytes()
                .chunks(20)
                .map(|number| format!("{:0<32}", number.escape_ascii().to_string()))
                .collect();
            repeat(&Dense::Hexadecimal(spaced.into()), (parts, width), count, parse)
        }
        _ => repeat(dense, (parts, width), count, parse),
    };
    bytes.ok_or_else(unfit)
}

/// `count` elements, each of `parts` numbers of `width` bytes, from all of them or from one.
fn repeat(
    dense: &Dense,
    (parts, width): (usize, usize),
    count: u64,
    parse: impl Fn(&str) -> Option<u128>,
) -> Option<Vec<u8>> {
    let bytes = match dense {
        Dense::Hexadecimal(digits) => literals::hexadecimal(digits)?,
        Dense::Numbers(numbers) => {
            let numbers = numbers.iter().map(|text| parse(text)).collect::<Option<Vec<_>>>()?;
            numbers.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(width)).collect()
        }
    };
    match bytes.len() {
        all if all == parts * width * count as usize => Some(bytes),
        one if one == parts * width => Some(bytes.repeat(count as usize)),
        _ => None,
    }
}
