//! Tells a procedure how much each array that it is given by address has, so that it can check its
//! explicit shapes and its assumed sizes.
//!
//! The calling convention stays as it is. A caller leaves each address and size in a table of its
//! thread's, and takes the size back afterwards. A procedure believes only an entry that has the
//! address of its dummy, and leaves none for those that it calls.

use std::collections::HashMap;

use super::bounds::{Known, length_of, ranges};
use super::cursor::{Cursor, Test, Word};
use super::origin::{made_by, name, unconverted};
use crate::compiler::analysis::Representation;
use crate::compiler::fir::{BlockId, Module, Opcode, Operation, Real, Type, TypeId, ValueId};

/// The function that gives the table.
pub const OFFERS: &str = "run.offers";
/// It has two words for each of so many arguments.
pub const OFFER_COUNT: usize = 64;
const UNKNOWN: Word = Word::Known(-1);

pub struct Offers {
    table: ValueId,
    /// The size of the actual argument for each parameter that is an array.
    sizes: HashMap<ValueId, Word>,
    parameters: Vec<ValueId>,
}

/// What a size counts for each element: bytes, since a workspace may be passed as another type; or one
/// for a derived type. The second number is added to the address, so that the two are never confused.
fn unit(fir: &Module, array: ValueId) -> Option<(i64, i64)> {
    fn bytes(fir: &Module, ty: TypeId) -> Option<i64> {
        Some(match fir.types[ty] {
            Type::Integer { bits, .. } => i64::from(bits / 8),
            Type::Logical { kind } => kind.into(),
            Type::Real(Real::Half | Real::Brain) => 2,
            Type::Real(Real::Single) => 4,
            Type::Real(Real::Double) => 8,
            Type::Real(Real::Extended | Real::Quad) => 16,
            Type::Complex(part) if matches!(fir.types[part], Type::Real(_)) => {
                2 * bytes(fir, part)?
            }
            _ => return None,
        })
    }
    let element = fir.types.object_element(fir.type_of(array));
    match fir.types[element] {
        Type::Record(_) => Some((1, 1)),
        _ => bytes(fir, element).filter(|bytes| *bytes > 0).map(|bytes| (bytes, 0)),
    }
}

fn is_array_address(fir: &Module, value: ValueId) -> bool {
    let ty = fir.type_of(value);
    fir.types.pointee(ty) != ty && matches!(fir.types[fir.types.pointee(ty)], Type::Array { .. })
}

/// Marks the size in an entry as not known.
pub fn withdraw(at: &mut Cursor, size: ValueId) {
    let unknown = at.materialize(UNKNOWN, 64);
    at.emit(Opcode::Store, &[unknown, size], &[], vec![]);
}

impl Offers {
    pub fn take(start: &mut Cursor, entry: BlockId) -> Self {
        let (wide, parameters) = (start.integer(64), start.fir[entry].arguments.to_vec());
        let table = start.vector_of(wide);
        let table =
            start.call(OFFERS, &[], Some(table)).unwrap_or_else(|| start.fir.new_value(table));
        let mut this = Self { table, sizes: HashMap::new(), parameters: parameters.clone() };
        for (position, dummy) in parameters.into_iter().enumerate().take(OFFER_COUNT) {
            let Some((_, tag)) =
                unit(start.fir, dummy).filter(|_| is_array_address(start.fir, dummy))
            else {
                continue;
            };
            let entry = this.entry(start, position);
            let [offered, size] =
                entry.map(|word| Word::Value(start.value(Opcode::Load, &[word], wide)));
            withdraw(start, entry[1]);
            let address = start.word(dummy);
            let (own, is_present) =
                (start.add(address, tag), start.test(Test::Unequal, address, 0));
            let is_own = start.test(Test::Equal, offered, own);
            let is_own = start.and(is_own, is_present);
            this.sizes.insert(dummy, start.choose(is_own, size, UNKNOWN));
        }
        this
    }

    fn entry(&self, at: &mut Cursor, position: usize) -> [ValueId; 2] {
        [0, 1].map(|word| {
            let position = at.constant(2 * position as i64 + word, 64);
            at.element(self.table, position)
        })
    }

    /// Gives the sizes to [`withdraw`] after the operation.
    pub fn check(&self, at: &mut Cursor, known: &mut Known) -> Vec<ValueId> {
        let operation = match at.operation().opcode {
            Opcode::Declare | Opcode::Call | Opcode::Dispatch => at.operation().clone(),
            _ => return Vec::new(),
        };
        if operation.opcode == Opcode::Declare {
            self.array_dummy(at, known, &operation);
            self.string_dummy(at, &operation);
            return Vec::new();
        }
        let callee = operation.optional_text("callee");
        if callee.is_some_and(|name| !name.starts_with("_Q") && !operation.binds_c()) {
            return Vec::new();
        }
        // Without an interface, an element may be for an array.
        let has_interface =
            operation.opcode == Opcode::Dispatch || callee.is_some_and(|it| !it.starts_with("_QP"));
        let arguments = operation.operands.iter().skip(usize::from(callee.is_none()));
        let offer = |(position, actual): (usize, &ValueId)| {
            let is_address =
                at.fir.types.pointee(at.fir.type_of(*actual)) != at.fir.type_of(*actual);
            (is_array_address(at.fir, *actual) || is_address && !has_interface).then_some(())?;
            let source = unconverted(at.fir, *actual);
            let ((bytes, tag), count) = (unit(at.fir, source)?, elements_from(at, known, source)?);
            let (address, entry) = (at.word(*actual), self.entry(at, position));
            for (value, place) in
                [at.add(address, tag), at.multiply(count, bytes)].into_iter().zip(entry)
            {
                let value = at.materialize(value, 64);
                at.emit(Opcode::Store, &[value, place], &[], vec![]);
            }
            Some(entry[1])
        };
        arguments.enumerate().take(OFFER_COUNT).filter_map(offer).collect()
    }

    fn array_dummy(&self, at: &mut Cursor, known: &mut Known, declare: &Operation) -> Option<()> {
        let (dummy, groups) =
            (declare.result().ok()?, declare.split(&declare.operands, "operandSegmentSizes").ok()?);
        let (size, (bytes, _)) = (*self.sizes.get(&declare.first().ok()?)?, unit(at.fir, dummy)?);
        let (name, ranges) = (name(at.fir, dummy)?, ranges(at, dummy, groups.get(1)?)?);
        let (is_unknown, count) = (at.test(Test::Less, size, 0), at.divide(size, bytes.into()));
        let count = at.choose(is_unknown, UNKNOWN, count);
        if ranges.last()?.extent == UNKNOWN {
            return known.assumed_sizes.insert(dummy, count).map(drop);
        }
        let needed = ranges.iter().fold(1.into(), |size, range| at.multiply(size, range.extent));
        let is_short = at.test(Test::Below, count, needed);
        let message =
            format!("the actual argument for `{name}` has {{}} elements, but its shape needs {{}}");
        at.fail_if(is_short, &message, &[count, needed]);
        None
    }

    /// A string comes with its length.
    fn string_dummy(&self, at: &mut Cursor, declare: &Operation) -> Option<()> {
        let (dummy, address) = (declare.result().ok()?, unconverted(at.fir, declare.first().ok()?));
        let unboxed = made_by(at.fir, address, Opcode::UnboxChar)?;
        let is_scalar = at.fir.types.rank(at.fir.types.object(at.fir.type_of(dummy))) == Some(0);
        let actual = *unboxed
            .results
            .last()
            .filter(|_| is_scalar && self.parameters.contains(&unboxed.operands[0]))?;
        let (name, actual) = (name(at.fir, dummy)?, at.word(actual));
        let Type::Character { length, .. } =
            at.fir.types[at.fir.types.pointee(at.fir.type_of(dummy))]
        else {
            return None;
        };
        let needed =
            match (length, declare.split(&declare.operands, "operandSegmentSizes").ok()?.get(2)?) {
                (None, [length]) => at.word(*length),
                _ => length_of(at, dummy)?,
            };
        let (address, is_short) = (at.word(address), at.test(Test::Less, actual, needed));
        let is_present = at.test(Test::Unequal, address, 0);
        let is_wrong = at.and(is_present, is_short);
        let message =
            format!("the actual argument for `{name}` has {{}} characters, but its length is {{}}");
        at.fail_if(is_wrong, &message, &[actual, needed]);
        None
    }
}

/// How many elements there are from an address to the end of its array. It is negative if that turns
/// out not to be known.
fn elements_from(at: &mut Cursor, known: &Known, address: ValueId) -> Option<Word> {
    let source = at.fir.definition(address)?.clone();
    let groups = source.split(&source.operands, "operandSegmentSizes").unwrap_or_default();
    let (array, shape, subscripts) = match (source.opcode, &groups[..]) {
        (Opcode::ArrayCoor, _) if let Some(extents) = known.section_at(at.fir, &source) => {
            return Some(extents.iter().fold(1.into(), |size, extent| at.multiply(size, *extent)));
        }
        (Opcode::ArrayCoor, &[&[array], shape, [], subscripts, _]) => {
            (at.fir.representation(array) != Representation::Box)
                .then_some((array, shape, subscripts))?
        }
        (Opcode::Declare, &[_, shape, ..]) => (address, shape, &[][..]),
        (Opcode::BoxAddr, _) => (source.first().ok()?, &[][..], &[][..]),
        (Opcode::CoordinateOf, _) => (address, &[][..], &[][..]),
        _ => return None,
    };
    let (mut size, mut skipped) = (Word::Known(1), Word::Known(0));
    for (dimension, range) in ranges(at, array, shape)?.into_iter().enumerate() {
        if let Some(subscript) = subscripts.get(dimension) {
            let subscript = at.word(*subscript);
            let offset = at.subtract(subscript, range.lower);
            let offset = at.multiply(offset, size);
            skipped = at.add(skipped, offset);
        }
        size = at.multiply(size, range.extent);
    }
    Some(at.subtract(known.assumed_sizes.get(&array).copied().unwrap_or(size), skipped))
}
