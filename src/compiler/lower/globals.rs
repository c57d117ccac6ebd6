//! Global variables and constants.

use cranelift_codegen::ir::{
    ExternalName, GlobalValueData, InstBuilder, UserExternalName, Value, types::I64,
};
use cranelift_module::{DataDescription, DataId};

use super::fault::{Fault, Required, Result, refuse, require};
use super::function::Lowering;
use super::item::{Base, Item, Place};
use super::{Source, literals};
use crate::compiler::fir::{Attribute, Dense, Operation, Type, TypeId};

/// The most bytes in one global, and in the local variables of one procedure.
pub const MAX_SIZE: u64 = 1 << 35;

/// A global's first contents, and whether they are all of its initial value.
pub fn describe(
    source: &Source<'_>,
    global: &Operation<'_>,
    least_size: u64,
) -> Result<(DataDescription, bool)> {
    let ty = global.ty("type")?;
    let size = source.size(ty)?.max(least_size).max(1);
    if size > MAX_SIZE {
        return refuse(format!("a global takes {MAX_SIZE} bytes at most"));
    }
    let body: Vec<_> = global.children().take(3).collect();
    let bytes = match (global.attribute("initVal"), body.as_slice()) {
        (Some(Attribute::Dense(dense)), _) => Some(elements(source, dense, ty)?),
        (Some(Attribute::Number(text)), _) => {
            Some(elements(source, &Dense::Numbers([*text].into()), ty)?)
        }
        (Some(_), _) => return Err(Fault::Malformed),
        (None, []) => Some(Vec::new()),
        (None, [only, _]) => match (only.name, only.attribute("value")) {
            ("fir.zero_bits" | "fir.undefined", _) => Some(Vec::new()),
            ("fir.string_lit", _) => Some(string_bytes(source, only)?),
            (_, Some(Attribute::Number(text))) => {
                Some(elements(source, &Dense::Numbers([*text].into()), ty)?)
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
    let alignment = global.integer("alignment").unwrap_or(1).unsigned_abs();
    if !alignment.is_power_of_two() || alignment > 4096 {
        return refuse("a global's alignment is a power of two, 4096 at most");
    }
    description.set_align(alignment.max(16));
    Ok((description, is_complete))
}

pub fn string_bytes(source: &Source<'_>, literal: &Operation<'_>) -> Result<Vec<u8>> {
    let ty = source.unit.type_of(literal.result()?);
    let Type::Character { kind, length: Some(length) } = source.unit.types[ty] else {
        return Err(Fault::Malformed);
    };
    let size = source.size(ty)?;
    let bytes = match (literal.attribute("value"), literal.attribute("xlist")) {
        (Some(text), _) => text.bytes(),
        (_, Some(Attribute::Dense(codes))) if size <= MAX_SIZE => {
            repeat(codes, (1, kind.into()), length, literals::integer)
        }
        _ => None,
    };
    bytes.filter(|bytes| bytes.len() as u64 == size).required()
}

/// The bytes of a constant number or array of numbers; none if they are all zero.
fn elements(source: &Source<'_>, dense: &Dense<'_>, ty: TypeId) -> Result<Vec<u8>> {
    if matches!(dense, Dense::Numbers(numbers) if **numbers == ["0"]) {
        return Ok(Vec::new());
    }
    let (types, element) = (&source.unit.types, source.unit.types.element(ty));
    let (parts, part) =
        if let Type::Complex(part) = types[element] { (2, part) } else { (1, element) };
    let parse = |text: &str| match types[part] {
        Type::Real(format) => literals::real(text, format),
        Type::Integer { .. } | Type::Logical { .. } => literals::integer(text),
        _ => None,
    };
    let count = source.size(ty)?.checked_div(source.size(element)?).required()?;
    let width = source.size(part)? as usize;
    let bytes = match (dense, &types[part]) {
        // MLIR packs the ten bytes of these, where memory has sixteen.
        (Dense::Hexadecimal(digits), Type::Real(crate::compiler::fir::Real::Extended)) => {
            let spaced: String = digits
                .as_bytes()
                .chunks(20)
                .map(|number| format!("{:0<32}", number.escape_ascii().to_string()))
                .collect();
            repeat(&Dense::Hexadecimal(&spaced), (parts, width), count, parse)
        }
        _ => repeat(dense, (parts, width), count, parse),
    };
    bytes.required()
}

/// `count` elements, each of `parts` numbers of `width` bytes, from all of them or from one.
fn repeat(
    dense: &Dense<'_>,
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

impl<'u> Lowering<'_, '_, 'u> {
    /// Runs a global's region. Descriptors and addresses are thus made as they are anywhere else.
    pub fn initialise(&mut self, global: &'u Operation<'u>, place: Place) -> Result<()> {
        let &[value] = self.inline(global.regions.first().required()?)? else {
            return Err(Fault::Malformed);
        };
        require(self.source.size(self.type_of(value))? <= self.source.size(global.ty("type")?)?)?;
        let stored = self.store_at(value, place);
        self.conclude(global, stored)
    }

    pub fn address_of(&mut self, name: &str) -> Result<Item<'u>> {
        match self.source.definitions.get(name) {
            Some(function) if function.name == "func.func" => self.function_address(function),
            _ => self.global(name).map(Item::Address),
        }
    }

    pub fn global(&mut self, name: &str) -> Result<Place> {
        Ok(Base::Global(self.symbols.global(self.f.module(), self.source, name)?).into())
    }

    pub fn global_address(&mut self, data: DataId) -> Value {
        self.symbols.touch(data);
        let symbol = *self.globals.entry(data).or_insert_with(|| {
            // A module numbers its data in namespace 1.
            let (function, name) =
                (&mut *self.f.builder().func, UserExternalName::new(1, data.as_u32()));
            let name = ExternalName::user(function.declare_imported_user_function(name));
            // A JIT's data may lie further from its code than a relative address reaches.
            function.create_global_value(GlobalValueData::Symbol {
                name,
                offset: 0.into(),
                colocated: false,
                tls: false,
            })
        });
        self.f.ins().symbol_value(I64, symbol)
    }
}
