//! Several elements side by side in registers, and the ways that they move.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, Type, Value, types};
use smallvec::smallvec;

use crate::clif::memory::{resolve, write};
use crate::clif::{Address, Emitter, float_type, index::integer, integer_type};
use crate::types::{Category, ElementType};

pub(super) const VECTOR_BYTES: usize = 16;

/// Consecutive elements of one type: one scalar, or as many 128-bit vectors as the lanes fill.
///
/// Complex numbers have all their real parts first, then all their imaginary parts. A logical
/// scalar is an `i8` that is 0 or 1, and a logical lane is all zeros or all ones.
pub(super) type Pack = crate::clif::walk::Values;

/// The registers that one part of a type takes at some number of lanes.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub ty: Type,
    pub count: usize,
}

impl Registers {
    /// As they are in memory.
    pub fn of(element: ElementType, lanes: usize) -> Self {
        let bytes = u32::from(element.kind());
        let lane = if is_floating(element) { float_type(bytes) } else { integer_type(bytes) };
        match lane.by(VECTOR_BYTES as u32 / bytes) {
            Some(ty) if lanes > 1 => Self { ty, count: lanes / ty.lane_count() as usize },
            _ => Self { ty: lane, count: 1 },
        }
    }
}

pub(super) fn is_floating(ty: ElementType) -> bool {
    matches!(ty.category(), Category::Real | Category::Complex)
}

pub(super) fn is_logical(ty: ElementType) -> bool {
    ty.category() == Category::Logical
}

pub(super) fn parts(ty: ElementType) -> usize {
    if ty.category() == Category::Complex { 2 } else { 1 }
}

pub(super) fn bytes(ty: ElementType) -> i64 {
    i64::from(ty.kind()) * parts(ty) as i64
}

/// The real and the imaginary parts.
pub(super) fn halves(pack: &[Value]) -> (&[Value], &[Value]) {
    pack.split_at(pack.len() / 2)
}

/// Lane 0 is the lowest, whatever the machine's byte order.
pub(super) fn bits_as(f: &mut Emitter, ty: Type, value: Value) -> Value {
    if f.type_of(value) == ty {
        return value;
    }
    let mut flags = MemFlagsData::new();
    if f.type_of(value).lane_count() != ty.lane_count() {
        flags = flags.with_endianness(Endianness::Little);
    }
    f.ins().bitcast(ty, flags, value)
}

/// A vector whose lane `i`, of `width` bytes, is lane `pick(i)` of `a` followed by `b`. Only
/// patterns that SSE2 has one instruction for are used: any other would need a library call.
pub(super) fn shuffle(
    f: &mut Emitter,
    [a, b]: [Value; 2],
    width: usize,
    pick: impl Fn(usize) -> usize,
) -> Value {
    let ty = f.type_of(a);
    let first = bits_as(f, types::I8X16, a);
    let second = if a == b { first } else { bits_as(f, types::I8X16, b) };
    let order = (0..VECTOR_BYTES).map(|byte| (pick(byte / width) * width + byte % width) as u8);
    let order = f.builder.func.dfg.immediates.push(order.collect());
    let shuffled = f.ins().shuffle(first, second, order);
    bits_as(f, ty, shuffled)
}

/// These bits in every lane.
pub(crate) fn pattern(f: &mut Emitter, ty: Type, bits: u128) -> Value {
    match ty {
        types::F32 => f.ins().f32const(Ieee32::with_bits(bits as u32)),
        types::F64 => f.ins().f64const(Ieee64::with_bits(bits as u64)),
        types::I128 => {
            let [low, high] = [bits, bits >> 64].map(|half| pattern(f, types::I64, half));
            f.ins().iconcat(low, high)
        }
        _ if ty.is_int() => integer(f, (bits as i64).into(), ty),
        _ => {
            let lane = &bits.to_le_bytes()[..ty.lane_type().bytes() as usize];
            let all = lane.repeat(ty.lane_count() as usize);
            let constant = f.builder.func.dfg.constants.insert(all.into());
            f.ins().vconst(ty, constant)
        }
    }
}

pub(super) fn constant_pack(
    f: &mut Emitter,
    element: ElementType,
    bits: u128,
    lanes: usize,
) -> Pack {
    let Registers { ty, count } = Registers::of(element, lanes);
    let value = match (is_logical(element), lanes) {
        (true, 1) => pattern(f, types::I8, bits),
        (true, _) => pattern(f, ty, bits.wrapping_neg()),
        _ => pattern(f, ty, bits),
    };
    let mut pack = smallvec![value; count];
    if parts(element) == 2 {
        pack.resize(2 * count, pattern(f, ty, 0));
    }
    pack
}

/// One element in every lane.
pub(super) fn broadcast(
    f: &mut Emitter,
    element: ElementType,
    one: &[Value],
    lanes: usize,
) -> Pack {
    let Registers { ty, count } = Registers::of(element, lanes);
    let spread = |value: &Value| {
        let lane = if is_logical(element) { f.ins().bmask(ty.lane_type(), *value) } else { *value };
        std::iter::repeat_n(f.ins().splat(ty, lane), count)
    };
    one.iter().flat_map(spread).collect()
}

pub(super) fn is_not_zero(f: &mut Emitter, value: Value) -> Value {
    let zero = pattern(f, f.type_of(value), 0);
    f.ins().icmp(IntCC::NotEqual, value, zero)
}

pub(super) fn load_pack(
    f: &mut Emitter,
    element: ElementType,
    address: Address,
    lanes: usize,
    flags: MemFlagsData,
) -> Pack {
    let Registers { ty, count } = Registers::of(element, lanes);
    let address = match i16::try_from(address.offset) {
        Ok(_) => address,
        Err(_) => resolve(f, address).into(),
    };
    let loaded: Pack = (0..(count * parts(element)) as i32)
        .map(|register| address.offset as i32 + register * ty.bytes() as i32)
        .map(|offset| f.ins().load(ty, flags, address.base, offset))
        .collect();
    match element.category() {
        Category::Logical => loaded.iter().map(|value| is_not_zero(f, *value)).collect(),
        Category::Complex if lanes > 1 => (0..2 * count)
            .map(|register| {
                let (part, pair) = (register / count, 2 * (register % count));
                let pair = [loaded[pair], loaded[pair + 1]];
                shuffle(f, pair, element.kind().into(), |lane| 2 * lane + part)
            })
            .collect(),
        _ => loaded,
    }
}

pub(super) fn store_pack(f: &mut Emitter, element: ElementType, pack: &[Value], address: Address) {
    let stored = as_in_memory(f, element, pack);
    for (register, value) in (0..).zip(stored) {
        write(f, value, address.plus(register * f.type_of(value).bytes()));
    }
}

/// The values that Fortran holds for a pack, in their order in memory.
pub(super) fn as_in_memory(f: &mut Emitter, element: ElementType, pack: &[Value]) -> Pack {
    let ty = f.type_of(pack[0]);
    match (element.category(), ty.is_vector()) {
        (Category::Logical, false) => {
            smallvec![integer(f, pack[0].into(), Registers::of(element, 1).ty)]
        }
        (Category::Logical, true) => pack.iter().map(|lanes| f.ins().ineg(*lanes)).collect(),
        (Category::Complex, true) => {
            let ((real, imaginary), count) = (halves(pack), ty.lane_count() as usize);
            (0..pack.len())
                .map(|register| {
                    let pair = [real[register / 2], imaginary[register / 2]];
                    let first = register % 2 * count / 2;
                    let pick = |lane| first + lane / 2 + lane % 2 * count;
                    shuffle(f, pair, element.kind().into(), pick)
                })
                .collect()
        }
        _ => pack.into(),
    }
}

/// A vector whose first `width` bytes are this one's next `width`.
pub(super) fn next_bytes(f: &mut Emitter, vector: Value, width: usize) -> Value {
    if width >= 4 {
        return shuffle(f, [vector; 2], width, |lane| lane ^ 1);
    }
    let words = bits_as(f, types::I32X4, vector);
    let shifted = f.ins().ushr_imm_u(words, 8 * width as i64);
    bits_as(f, f.type_of(vector), shifted)
}
