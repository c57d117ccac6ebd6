//! Operations on packs, alike for scalars and vectors.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};
use smallvec::smallvec;
use target_lexicon::Architecture;

use super::expression::{Operation, Operation::*};
use super::lanes::{
    Pack, Registers, VECTOR_BYTES, bits_as, halves, is_floating, is_logical, is_not_zero,
    next_bytes, parts, pattern,
};
use crate::clif::{Emitter, index::integer};
use crate::types::{Category, ElementType};

/// Whether every back end has vector code, worth using, for an operation from one type to another.
pub(super) fn has_vector_form(operation: Operation, from: ElementType, to: ElementType) -> bool {
    match operation {
        Multiply => is_floating(from) || matches!(from.kind(), 2 | 4),
        Divide => is_floating(from),
        Convert if is_floating(from) != is_floating(to) => from == ElementType::INTEGER4,
        Convert => is_logical(from) || from.kind() <= to.kind(),
        _ => true,
    }
}

/// Any operation but a conversion. `ty` is the first operand's.
pub(super) fn operate(
    f: &mut Emitter,
    operation: Operation,
    ty: ElementType,
    operands: &[&[Value]],
) -> Pack {
    let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
    match (operation, ty.real_part()) {
        (Merge, _) => (a.iter().zip(b).zip(operands[2].iter().cycle()))
            .map(|((yes, no), mask)| choose(f, *mask, *yes, *no))
            .collect(),
        (Multiply | Conjugate | Equal, Some(part)) => on_complex(f, operation, part, a, b),
        _ if is_floating(ty) => {
            a.iter().zip(b).map(|(a, b)| on_reals(f, operation, *a, *b)).collect()
        }
        _ => a.iter().zip(b).map(|(a, b)| on_integers(f, operation, ty, *a, *b)).collect(),
    }
}

fn on_complex(
    f: &mut Emitter,
    operation: Operation,
    part: ElementType,
    x: &[Value],
    y: &[Value],
) -> Pack {
    let ((a, b), (c, d)) = (halves(x), halves(y));
    let mut real = |operation, x: &[Value], y: &[Value]| operate(f, operation, part, &[x, y]);
    let (first, second) = match operation {
        Conjugate => (a.into(), real(Negate, b, b)),
        Multiply => {
            let [ac, bd, ad, bc] =
                [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| real(Multiply, x, y));
            (real(Subtract, &ac, &bd), real(Add, &ad, &bc))
        }
        _ => {
            let (first, second) = (real(Equal, a, c), real(Equal, b, d));
            return operate(f, And, ElementType::LOGICAL4, &[&first, &second]);
        }
    };
    first.into_iter().chain(second).collect()
}

fn on_reals(f: &mut Emitter, operation: Operation, a: Value, b: Value) -> Value {
    match operation {
        Add => f.ins().fadd(a, b),
        Subtract => f.ins().fsub(a, b),
        Multiply => f.ins().fmul(a, b),
        Divide => f.ins().fdiv(a, b),
        Negate => f.ins().fneg(a),
        Abs => f.ins().fabs(a),
        Sqrt => f.ins().sqrt(a),
        Less => f.ins().fcmp(FloatCC::LessThan, a, b),
        LessOrEqual => f.ins().fcmp(FloatCC::LessThanOrEqual, a, b),
        // In exactly this form they are one instruction on x86-64; `fmax` would spread NaN.
        Max | Min => {
            let (low, high) = if operation == Max { (a, b) } else { (b, a) };
            let better = f.ins().fcmp(FloatCC::LessThan, low, high);
            match f.type_of(a).is_vector() {
                true => choose(f, better, b, a),
                false => f.ins().select(better, b, a),
            }
        }
        _ => f.ins().fcmp(FloatCC::Equal, a, b),
    }
}

fn on_integers(
    f: &mut Emitter,
    operation: Operation,
    ty: ElementType,
    a: Value,
    b: Value,
) -> Value {
    let unsigned = ty.category() == Category::Unsigned;
    let less = if unsigned { IntCC::UnsignedLessThan } else { IntCC::SignedLessThan };
    let wide = ty.kind() == 16;
    match operation {
        Add => f.ins().iadd(a, b),
        Subtract => f.ins().isub(a, b),
        Multiply => f.ins().imul(a, b),
        Divide => quotient(f, a, b),
        Negate => f.ins().ineg(a),
        Abs => {
            let negated = f.ins().ineg(a);
            on_integers(f, Max, ty, a, negated)
        }
        Max | Min if wide => {
            let better = if operation == Max { less } else { less.swap_args() };
            let better = f.ins().icmp(better, a, b);
            choose(f, better, b, a)
        }
        Max if unsigned => f.ins().umax(a, b),
        Min if unsigned => f.ins().umin(a, b),
        Max => f.ins().smax(a, b),
        Min => f.ins().smin(a, b),
        And => f.ins().band(a, b),
        Or => f.ins().bor(a, b),
        Xor => f.ins().bxor(a, b),
        Not if is_logical(ty) && !f.type_of(a).is_vector() => f.ins().bxor_imm_u(a, 1),
        Not => f.ins().bnot(a),
        Less => f.ins().icmp(less, a, b),
        LessOrEqual => f.ins().icmp(less.complement().swap_args(), a, b),
        _ => f.ins().icmp(IntCC::Equal, a, b),
    }
}

/// `sdiv` can trap on a divisor of -1, where the product is what is wanted. It traps on 0 too,
/// which is left only in elements whose quotient is not used.
fn quotient(f: &mut Emitter, a: Value, b: Value) -> Value {
    let one = pattern(f, f.type_of(a), 1);
    let next = f.ins().iadd(b, one);
    let traps = f.ins().icmp(IntCC::UnsignedLessThanOrEqual, next, one);
    let divisor = f.ins().select(traps, one, b);
    let (quotient, product) = (f.ins().sdiv(a, divisor), f.ins().imul(a, b));
    f.ins().select(traps, product, quotient)
}

/// Without a branch, which a mask in no order would mispredict.
fn choose(f: &mut Emitter, mask: Value, yes: Value, no: Value) -> Value {
    let ty = f.type_of(yes);
    if ty.is_vector() {
        let mask = bits_as(f, ty, mask);
        return f.ins().bitselect(mask, yes, no);
    }
    // Cranelift would turn a whole `select` into an `smax.i128`, which x86-64 cannot lower.
    if ty == types::I128 {
        let [yes, no] = [yes, no].map(|value| f.ins().isplit(value));
        let [low, high] =
            [(yes.0, no.0), (yes.1, no.1)].map(|(yes, no)| f.ins().select(mask, yes, no));
        return f.ins().iconcat(low, high);
    }
    if ty.is_float() && f.target().triple().architecture == Architecture::X86_64 {
        let [yes, no] = [yes, no].map(|value| bits_as(f, ty.as_int(), value));
        let chosen = f.ins().select(mask, yes, no);
        return bits_as(f, ty, chosen);
    }
    f.ins().select(mask, yes, no)
}

/// `MERGE(vectors, 0, mask)`, in one instruction for each.
pub(super) fn keep(f: &mut Emitter, vectors: &[Value], mask: &[Value]) -> Pack {
    let kept = vectors.iter().zip(mask.iter().cycle()).map(|(vector, mask)| {
        let mask = bits_as(f, f.type_of(*vector), *mask);
        f.ins().band(mask, *vector)
    });
    kept.collect()
}

/// Combines packs in pairs, so that the chain of dependent operations is short.
pub(super) fn combine_all(
    f: &mut Emitter,
    operation: Operation,
    ty: ElementType,
    packs: &[&[Value]],
) -> Pack {
    let [first, second] = match packs.split_at(packs.len() / 2) {
        ([], only) => return only[0].into(),
        (first, second) => [first, second].map(|half| combine_all(f, operation, ty, half)),
    };
    operate(f, operation, ty, &[&first, &second])
}

/// Combines all the lanes of a pack of vectors into one element.
pub(super) fn combine_lanes(
    f: &mut Emitter,
    operation: Operation,
    ty: ElementType,
    pack: &[Value],
) -> Pack {
    let count = pack.len() / parts(ty);
    let singles: Vec<Pack> =
        (0..count).map(|first| pack[first..].iter().step_by(count).copied().collect()).collect();
    let singles: Vec<_> = singles.iter().map(Pack::as_slice).collect();
    let (mut pack, mut width) = (combine_all(f, operation, ty, &singles), VECTOR_BYTES / 2);
    while width >= ty.kind().into() {
        let next: Pack = pack.iter().map(|vector| next_bytes(f, *vector, width)).collect();
        (pack, width) = (operate(f, operation, ty, &[&pack, &next]), width / 2);
    }
    let first: Pack = pack.iter().map(|vector| f.ins().extractlane(*vector, 0)).collect();
    if is_logical(ty) { smallvec![is_not_zero(f, first[0])] } else { first }
}

pub(super) fn convert(
    f: &mut Emitter,
    pack: &[Value],
    [from, to]: [ElementType; 2],
    lanes: usize,
) -> Pack {
    let Registers { ty, count } = Registers::of(to, lanes);
    let mut converted = Pack::new();
    for part in pack.chunks(pack.len() / parts(from)).take(parts(to)) {
        match lanes {
            1 => converted.push(convert_scalar(f, part[0], from, ty)),
            _ => converted.extend(convert_vectors(f, part.into(), from, ty)),
        }
    }
    if parts(to) > parts(from) {
        converted.resize(2 * count, pattern(f, ty, 0));
    }
    converted
}

fn convert_scalar(f: &mut Emitter, value: Value, from: ElementType, to: Type) -> Value {
    let bits = f.type_of(value).bits();
    match (is_floating(from), to.is_float()) {
        _ if is_logical(from) || f.type_of(value) == to => value,
        (true, true) if bits < to.bits() => f.ins().fpromote(to, value),
        (true, true) => f.ins().fdemote(to, value),
        (true, false) => {
            // Cranelift saturates only to 32 and 64 bits.
            let wide = if to == types::I64 { to } else { types::I32 };
            let mut whole = f.ins().fcvt_to_sint_sat(wide, value);
            if to != wide {
                let end = 1_i64 << (to.bits() - 1);
                let [least, most] = [-end, end - 1].map(|end| integer(f, end.into(), wide));
                whole = f.ins().smax(whole, least);
                whole = f.ins().smin(whole, most);
            }
            integer(f, whole.into(), to)
        }
        (false, true) => {
            let whole = integer(f, value.into(), types::I64);
            f.ins().fcvt_from_sint(to, whole)
        }
        _ if from.category() == Category::Unsigned && bits < to.bits() => {
            f.ins().uextend(to, value)
        }
        _ => integer(f, value.into(), to),
    }
}

fn convert_vectors(f: &mut Emitter, mut vectors: Pack, from: ElementType, to: Type) -> Pack {
    while f.type_of(vectors[0]).lane_bits() < to.lane_bits() {
        vectors = vectors.iter().flat_map(|vector| widen_lanes(f, *vector, from)).collect();
    }
    // Only logical lanes narrow, and any part of one is as good as the whole.
    while let Some(narrow) =
        (f.type_of(vectors[0]).split_lanes()).filter(|narrow| narrow.lane_bits() >= to.lane_bits())
    {
        let pairs = vectors.chunks(2).map(|pair| {
            let [low, high] = [0, 1].map(|half| bits_as(f, types::I16X8, pair[half]));
            let packed = f.ins().snarrow(low, high);
            bits_as(f, narrow, packed)
        });
        vectors = pairs.collect();
    }
    if !is_floating(from) && to.lane_type().is_float() {
        vectors = vectors.iter().map(|whole| f.ins().fcvt_from_sint(to, *whole)).collect();
    }
    vectors
}

fn widen_lanes(f: &mut Emitter, vector: Value, from: ElementType) -> [Value; 2] {
    match from.category() {
        Category::Real | Category::Complex => {
            [vector, next_bytes(f, vector, 8)].map(|half| f.ins().fvpromote_low(half))
        }
        Category::Unsigned => [f.ins().uwiden_low(vector), f.ins().uwiden_high(vector)],
        _ => [f.ins().swiden_low(vector), f.ins().swiden_high(vector)],
    }
}
