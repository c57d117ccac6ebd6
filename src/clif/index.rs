//! Arithmetic on bounds, extents and strides. It folds here, so that it does at `opt_level=none`.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode, Type, Value, types};

use super::Emitter;
use super::validate::{require_open_block, require_value};
use crate::error::{Result, ensure};

/// A signed integer that is known now, or only at run time.
///
/// A value may have any integer type: it is converted to the pointer type by its sign. The result
/// of an `iconst` counts as a constant. Rust's integers convert, and one above `i64::MAX` counts as
/// that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    /// Known while emitting.
    Constant(i64),
    /// Known at run time.
    Value(Value),
}

use Index::Constant;

impl Index {
    /// The number, if it is a constant.
    pub fn constant(self) -> Option<i64> {
        match self {
            Constant(number) => Some(number),
            Self::Value(_) => None,
        }
    }
}

impl From<Value> for Index {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Index {
            #[allow(clippy::unnecessary_fallible_conversions, clippy::useless_conversion)]
            fn from(number: $integer) -> Self {
                Constant(number.try_into().unwrap_or(i64::MAX))
            }
        }
    )*};
}

from_integers!(i32, u32, i64, u64, isize, usize);

/// Lets a borrowed slice serve as a shape.
impl<T: Copy + Into<Index>> From<&T> for Index {
    fn from(index: &T) -> Self {
        (*index).into()
    }
}

/// A truth value: known now, or an `i8` that is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flag {
    Known(bool),
    Value(Value),
}

impl Emitter<'_, '_> {
    /// An index as a value of the pointer type.
    pub fn value(&mut self, index: impl Into<Index>) -> Result<Value> {
        require_open_block(self)?;
        let index = require_index(self, "the index", index.into())?;
        Ok(materialize(self, index))
    }
}

/// Checks one of the user's indices and sees through its `iconst`. Emits nothing.
pub(crate) fn require_index(f: &Emitter, what: &str, index: Index) -> Result<Index> {
    let index = match index {
        Constant(_) => index,
        Index::Value(value) => {
            let ty = require_value(f, value)?;
            ensure!(
                ty.is_int(),
                ArgumentType,
                "{what} must be an integer, but {value} has type {ty}"
            );
            constant_behind(f, value).map_or(index, Constant)
        }
    };
    if let Constant(number) = index {
        ensure!(fits(f, number), Limit, "{what}, {number}, is too large for {}", f.target());
    }
    Ok(index)
}

pub(crate) fn constant_behind(f: &Emitter, value: Value) -> Option<i64> {
    let dfg = &f.builder.func.dfg;
    match dfg.insts[dfg.value_def(dfg.resolve_aliases(value)).inst()?] {
        InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => {
            Some(sign_extended(imm.bits(), dfg.value_type(value)))
        }
        _ => None,
    }
}

pub(crate) fn fits(f: &Emitter, number: i64) -> bool {
    sign_extended(number, f.pointer) == number
}

/// Constants are made again at each use: an earlier one may not dominate this point.
pub(crate) fn materialize(f: &mut Emitter, index: Index) -> Value {
    integer(f, index, f.pointer)
}

/// The same index, converted to the pointer type once for many uses.
pub(crate) fn widen(f: &mut Emitter, index: Index) -> Index {
    match index {
        Constant(_) => index,
        Index::Value(_) => materialize(f, index).into(),
    }
}

/// An index in any integer type, cut or extended by its sign.
pub(crate) fn integer(f: &mut Emitter, index: Index, ty: Type) -> Value {
    let value = match index {
        Constant(number) if ty == types::I128 => f.ins().iconst(types::I64, number),
        Constant(number) => {
            let unused = 64 - ty.bits();
            f.ins().iconst(ty, ((number as u64) << unused >> unused) as i64)
        }
        Index::Value(value) => value,
    };
    match f.type_of(value).bits().cmp(&ty.bits()) {
        std::cmp::Ordering::Less => f.ins().sextend(ty, value),
        std::cmp::Ordering::Equal => value,
        std::cmp::Ordering::Greater => f.ins().ireduce(ty, value),
    }
}

fn binary(f: &mut Emitter, opcode: Opcode, a: Index, b: Index, fold: fn(i64, i64) -> i64) -> Index {
    if let (Constant(a), Constant(b)) = (a, b) {
        return Constant(sign_extended(fold(a, b), f.pointer));
    }
    let (a, b, ty) = (materialize(f, a), materialize(f, b), f.pointer);
    let (instruction, dfg) = f.ins().Binary(opcode, ty, a, b);
    dfg.first_result(instruction).into()
}

pub(crate) fn add(f: &mut Emitter, a: impl Into<Index>, b: impl Into<Index>) -> Index {
    match (a.into(), b.into()) {
        (Constant(0), other) | (other, Constant(0)) => widen(f, other),
        (a, b) => binary(f, Opcode::Iadd, a, b, i64::wrapping_add),
    }
}

pub(crate) fn subtract(f: &mut Emitter, a: impl Into<Index>, b: impl Into<Index>) -> Index {
    match (a.into(), b.into()) {
        (a, Constant(0)) => widen(f, a),
        (a, b) if a == b => Constant(0),
        (a, b) => binary(f, Opcode::Isub, a, b, i64::wrapping_sub),
    }
}

pub(crate) fn multiply(f: &mut Emitter, a: impl Into<Index>, b: impl Into<Index>) -> Index {
    match (a.into(), b.into()) {
        (Constant(0), _) | (_, Constant(0)) => Constant(0),
        (Constant(1), other) | (other, Constant(1)) => widen(f, other),
        (a, b) => binary(f, Opcode::Imul, a, b, i64::wrapping_mul),
    }
}

/// Unsigned division, which traps only if `b` is zero.
pub(crate) fn divide(f: &mut Emitter, a: impl Into<Index>, b: impl Into<Index>) -> Index {
    let mask = u64::MAX >> (64 - f.pointer.bits());
    match (a.into(), b.into()) {
        (a, Constant(1)) => widen(f, a),
        (Constant(a), Constant(b)) => {
            let quotient = (a as u64 & mask).checked_div(b as u64 & mask).unwrap_or(0);
            Constant(sign_extended(quotient as i64, f.pointer))
        }
        (a, Constant(b)) if b > 0 && b.count_ones() == 1 => {
            binary(f, Opcode::Ushr, a, b.trailing_zeros().into(), |a, _| a)
        }
        (a, b) => binary(f, Opcode::Udiv, a, b, |a, _| a),
    }
}

pub(crate) fn max(f: &mut Emitter, a: impl Into<Index>, b: impl Into<Index>) -> Index {
    binary(f, Opcode::Smax, a.into(), b.into(), i64::max)
}

pub(crate) fn min(f: &mut Emitter, a: impl Into<Index>, b: impl Into<Index>) -> Index {
    binary(f, Opcode::Smin, a.into(), b.into(), i64::min)
}

pub(crate) fn compare(
    f: &mut Emitter,
    how: IntCC,
    a: impl Into<Index>,
    b: impl Into<Index>,
) -> Flag {
    let (x, y) = match (a.into(), b.into()) {
        (Constant(x), Constant(y)) => (x, y),
        (a, b) if a == b => (0, 0),
        (a, b) => {
            let (a, b) = (materialize(f, a), materialize(f, b));
            return Flag::Value(f.ins().icmp(how, a, b));
        }
    };
    Flag::Known(holds(how, x, y))
}

/// Whether two numbers compare so.
pub(crate) fn holds(how: IntCC, x: i64, y: i64) -> bool {
    let order = if how == how.unsigned() { (x as u64).cmp(&(y as u64)) } else { x.cmp(&y) };
    match how.unsigned() {
        IntCC::Equal => order.is_eq(),
        IntCC::NotEqual => order.is_ne(),
        IntCC::UnsignedLessThan => order.is_lt(),
        IntCC::UnsignedLessThanOrEqual => order.is_le(),
        IntCC::UnsignedGreaterThan => order.is_gt(),
        _ => order.is_ge(),
    }
}

/// Whether every pair compares so.
pub(crate) fn all_are(
    f: &mut Emitter,
    how: IntCC,
    pairs: impl IntoIterator<Item = (impl Into<Index>, impl Into<Index>)>,
) -> Flag {
    pairs.into_iter().fold(Flag::Known(true), |all, (a, b)| {
        let here = compare(f, how, a, b);
        and(f, all, here)
    })
}

pub(crate) fn any_differ(f: &mut Emitter, pairs: impl IntoIterator<Item = (Index, Index)>) -> Flag {
    let same = all_are(f, IntCC::Equal, pairs);
    not(f, same)
}

pub(crate) fn select(
    f: &mut Emitter,
    flag: Flag,
    yes: impl Into<Index>,
    no: impl Into<Index>,
) -> Index {
    match (flag, yes.into(), no.into()) {
        (Flag::Known(true), chosen, _) | (Flag::Known(false), _, chosen) => chosen,
        (_, yes, no) if yes == no => yes,
        (Flag::Value(flag), yes, no) => {
            let (yes, no) = (materialize(f, yes), materialize(f, no));
            f.ins().select(flag, yes, no).into()
        }
    }
}

pub(crate) fn and(f: &mut Emitter, a: Flag, b: Flag) -> Flag {
    match (a, b) {
        (Flag::Known(false), _) | (_, Flag::Known(false)) => Flag::Known(false),
        (Flag::Known(true), other) | (other, Flag::Known(true)) => other,
        (Flag::Value(a), Flag::Value(b)) => Flag::Value(f.ins().band(a, b)),
    }
}

pub(crate) fn or(f: &mut Emitter, a: Flag, b: Flag) -> Flag {
    match (a, b) {
        (Flag::Known(true), _) | (_, Flag::Known(true)) => Flag::Known(true),
        (Flag::Known(false), other) | (other, Flag::Known(false)) => other,
        (Flag::Value(a), Flag::Value(b)) => Flag::Value(f.ins().bor(a, b)),
    }
}

pub(crate) fn not(f: &mut Emitter, flag: Flag) -> Flag {
    match flag {
        Flag::Known(known) => Flag::Known(!known),
        Flag::Value(value) => Flag::Value(f.ins().bxor_imm_u(value, 1)),
    }
}

/// A flag as an `i8`.
pub(crate) fn truth(f: &mut Emitter, flag: Flag) -> Value {
    match flag {
        Flag::Known(known) => f.ins().iconst(types::I8, i64::from(known)),
        Flag::Value(value) => value,
    }
}

fn sign_extended(number: i64, ty: Type) -> i64 {
    let unused = 64_u32.saturating_sub(ty.bits());
    number << unused >> unused
}
