//! Gives a chosen first value to the variables that the program gives none.

use super::cursor::{Cursor, Test, Word};
use super::origin::{name, unconverted, variable_name};
use crate::compiler::fir::{
    Attribute, Block, Dense, Module, Opcode, Operation, Real, Type, TypeId, ValueId,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Unset {
    pub real: Option<UnsetReal>,
    pub integer: Option<i64>,
    pub logical: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnsetReal {
    Zero,
    Infinity,
    NegativeInfinity,
    QuietNan,
    SignallingNan,
}

impl UnsetReal {
    fn bits(self, format: Real) -> u128 {
        let quiet = 1 << (format.fraction_bits() - 1);
        match self {
            Self::Zero => 0,
            Self::Infinity => format.infinity(),
            Self::NegativeInfinity => format.infinity() | format.sign_bit(),
            Self::QuietNan => format.infinity() | quiet,
            Self::SignallingNan => format.infinity() | quiet >> 1,
        }
    }
}

impl Unset {
    /// The type of the numbers in an object, how many an element has, and their value as FIR writes it.
    fn numbers(self, fir: &Module, object: TypeId) -> Option<(TypeId, usize, String)> {
        let element = fir.types.element(object);
        let (ty, parts) =
            if let Type::Complex(part) = fir.types[element] { (part, 2) } else { (element, 1) };
        let text = match fir.types[ty] {
            Type::Real(format) => format!("{:#x}", self.real?.bits(format)),
            Type::Integer { bits, .. } => {
                let spare = 64_u8.saturating_sub(bits);
                (self.integer?.wrapping_shl(spare.into()).wrapping_shr(spare.into())).to_string()
            }
            Type::Logical { .. } => u8::from(self.logical?).to_string(),
            _ => return None,
        };
        Some((ty, parts, text))
    }
}

/// A variable that is saved and has no initial value is all `fir.zero_bits`.
pub fn fill_globals(fir: &mut Module, unset: Unset) {
    let filled = |fir: &Module, global: &Operation| {
        variable_name(global.optional_text("sym_name")?).filter(|_| !global.has("constant"))?;
        let is_unset =
            fir.children(global).map(|it| it.opcode).eq([Opcode::ZeroBits, Opcode::Yield]);
        let (_, parts, text) = unset.numbers(fir, global.ty("type").ok()?).filter(|_| is_unset)?;
        Some(Attribute::Dense(Dense::Numbers(vec![text.into(); parts].into())))
    };
    let Some(&top) = fir.root().regions.first().and_then(|region| region.first()) else { return };
    for (position, id) in fir[top].operations.clone().into_iter().enumerate() {
        let Some(value) = filled(fir, &fir[id]) else { continue };
        let old = fir[id].attributes.clone();
        let attributes =
            old.iter().map(|(name, it)| (&**name, it.clone())).chain([("initVal", value)]);
        fir[top].operations[position] =
            fir.create(id, Opcode::Global, [&[], &[]], attributes.collect(), vec![vec![]]);
        fir.erase(id);
    }
}

/// Fills the variable that the operation has just made, or that ALLOCATE has.
pub fn fill_variable(after: &mut Cursor, unset: Unset) -> Option<()> {
    let is_making =
        matches!(after.operation().opcode, Opcode::Alloca | Opcode::AllocMem | Opcode::Call);
    let operation = (is_making && unset != Unset::default()).then(|| after.operation().clone())?;
    let made = operation.result().ok()?;
    if operation.opcode == Opcode::Call {
        let entry = operation.optional_text("callee")?;
        ["_FortranAAllocatableAllocate", "_FortranAPointerAllocate"]
            .contains(&entry)
            .then_some(())?;
        let variable = unconverted(after.fir, operation.first().ok()?);
        let (ty, object) =
            (after.fir.type_of(variable), after.fir.types.object(after.fir.type_of(variable)));
        let numbers = name(after.fir, variable).and_then(|_| unset.numbers(after.fir, object))?;
        let (boxed, pointer) = (
            after.value(Opcode::Load, &[variable], after.fir.types.pointee(ty)),
            after.ty(Type::Address),
        );
        let status = after.word(made);
        let has_succeeded = after.test(Test::Equal, status, 0);
        let count = (0..after.fir.types.rank(object)?).fold(1.into(), |count, dimension| {
            let extent = after.extent(boxed, dimension);
            after.multiply(count, extent)
        });
        let (address, count) = (
            after.value(Opcode::BoxAddr, &[boxed], pointer),
            after.choose(has_succeeded, count, 0.into()),
        );
        fill(after, address, count, numbers);
        return None;
    }
    let unique = operation.optional_text("uniq_name")?;
    variable_name(unique.strip_suffix(".alloc").unwrap_or(unique))?;
    let object = operation.ty("in_type").ok()?;
    let (numbers, [_, extents]) = (unset.numbers(after.fir, object)?, operation.groups().ok()?);
    let fixed = after
        .fir
        .types
        .extents(object)
        .iter()
        .flatten()
        .fold(1_i64, |all, one| all.wrapping_mul(*one as i64));
    let count = extents.iter().fold(fixed.into(), |count, extent| {
        let extent = after.word(*extent);
        after.multiply(count, extent)
    });
    fill(after, made, count, numbers);
    None
}

fn fill(
    after: &mut Cursor,
    address: ValueId,
    count: Word,
    (ty, parts, text): (TypeId, usize, String),
) {
    let value = match after.fir.types[ty] {
        Type::Logical { .. } => {
            let truth = after.constant(i64::from(text == "1"), 1);
            after.value(Opcode::Convert, &[truth], ty)
        }
        _ => after.literal(&text, ty),
    };
    if after.fir.types.pointee(after.fir.type_of(address)) == ty {
        after.emit(Opcode::Store, &[value, address], &[], vec![]);
        return;
    }
    let (vector, count) = (after.vector_of(ty), after.multiply(count, parts as i64));
    let (vector, last) = (after.value(Opcode::Convert, &[address], vector), after.add(count, -1));
    let (bounds, wide) =
        ([0.into(), last, 1.into()].map(|it| after.materialize(it, 64)), after.integer(64));
    let (index, id) = (after.fir.new_value(wide), after.operation().id);
    let mut body = Cursor::new(after.fir, id);
    let element = body.element(vector, index);
    body.emit(Opcode::Store, &[value, element], &[], vec![]);
    body.emit(Opcode::Yield, &[], &[], vec![]);
    let body = Block { arguments: [index][..].into(), operations: body.made };
    let (body, groups) = (after.fir.new_block(body), Attribute::Integers([1, 1, 1, 0, 0].into()));
    let attributes = vec![("operandSegmentSizes", groups)];
    after.made.push(after.fir.create(
        id,
        Opcode::DoLoop,
        [&bounds, &[]],
        attributes,
        vec![vec![body]],
    ));
}
