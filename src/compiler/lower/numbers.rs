//! Small operations on Cranelift's values, which any width of number may need.

use cranelift_codegen::ir::{InstBuilder, Type, Value, condcodes::IntCC, types::*};

use crate::Emitter;
use crate::call::pieces::reinterpret;
use crate::kernel::pattern;

pub fn constant(f: &mut Emitter, ty: Type, bits: i128) -> Value {
    if ty != F128 {
        return pattern(f, ty, bits as u128);
    }
    let bits = f.builder.func.dfg.constants.insert(bits.to_le_bytes()[..].into());
    f.ins().f128const(bits)
}

/// A value as an integer of the same size.
pub fn bits(f: &mut Emitter, x: Value) -> Value {
    reinterpret(f, x, f.type_of(x).as_int())
}

pub fn resize(f: &mut Emitter, value: Value, to: Type, signed: bool) -> Value {
    match f.type_of(value).bits().cmp(&to.bits()) {
        std::cmp::Ordering::Equal => value,
        std::cmp::Ordering::Greater => f.ins().ireduce(to, value),
        std::cmp::Ordering::Less if signed => f.ins().sextend(to, value),
        std::cmp::Ordering::Less => f.ins().uextend(to, value),
    }
}

pub fn compare_with(f: &mut Emitter, comparison: IntCC, x: Value, bits: u128) -> Value {
    let y = constant(f, f.type_of(x), bits as i128);
    f.ins().icmp(comparison, x, y)
}

pub fn keep_bits(f: &mut Emitter, x: Value, bits: u128) -> Value {
    let mask = constant(f, f.type_of(x), bits as i128);
    f.ins().band(x, mask)
}

/// `select`. Of a 128-bit one, Cranelift 0.135 can make an `smax` that it cannot then compile.
pub fn either(f: &mut Emitter, condition: Value, yes: Value, no: Value) -> Value {
    if f.type_of(yes) != I128 {
        return f.ins().select(condition, yes, no);
    }
    let (yes, no) = (f.ins().isplit(yes), f.ins().isplit(no));
    let [low, high] = [(yes.0, no.0), (yes.1, no.1)].map(|(a, b)| f.ins().select(condition, a, b));
    f.ins().iconcat(low, high)
}

/// `x` if it compares so with `y`, or else `y`.
pub fn first_if(f: &mut Emitter, comparison: IntCC, x: Value, y: Value) -> Value {
    let holds = f.ins().icmp(comparison, x, y);
    either(f, holds, x, y)
}

/// A number cut to an integer type's width, and extended again.
pub fn wrap(number: i128, bits: u8, unsigned: bool) -> i128 {
    let spare = 128 - bits;
    if unsigned || bits == 1 {
        ((number as u128) << spare >> spare) as i128
    } else {
        number << spare >> spare
    }
}
