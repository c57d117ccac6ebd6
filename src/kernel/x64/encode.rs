//! An instruction's bytes: chapter 2 of volume 2 of Intel's manual.

use super::instruction::{Bank, Base, Instruction, Register, Source};
use super::opcodes::{Form, Role, Scheme};

/// Appends the instruction. If it reads the pool, gives the place of its displacement, which then
/// holds the offset in the pool, less the number of bytes that follow it.
pub fn encode(it: &Instruction<Register>, bytes: &mut Vec<u8>) -> Option<usize> {
    let opcode = it.opcode;
    let number = |register: Option<Register>| register.map_or(0, Register::number);
    let result = it.result.map_or(it.b, Source::Register);
    let (reg, mut vvvv, rm) = match opcode.form {
        Form::Reg if it.result.is_some() => (number(it.result), number(it.a), it.b),
        Form::Reg => (number(it.a), 0, it.b),
        Form::Rm => (number(it.a), 0, result),
        Form::Digit(digit) if opcode.scheme == Scheme::Legacy => (digit, 0, result),
        Form::Digit(digit) => (digit, number(it.result), it.b),
    };
    let (low, offset) = match rm {
        Source::None => (0, None),
        Source::Register(register) => (register.number(), None),
        Source::Memory(Base::Register(base) | Base::Sum(base, _), offset) => {
            (base.number(), Some(offset))
        }
        Source::Memory(Base::Locals, offset) => (Register::RSP.number(), Some(offset)),
        // The caller's frame pointer and the return address come first.
        Source::Memory(Base::Arguments, offset) => (Register::RBP.number(), Some(16 + offset)),
        Source::Memory(Base::Pool | Base::Lanes(_), offset) => (0, Some(offset)),
    };
    let index = match rm {
        Source::Memory(Base::Sum(_, index) | Base::Lanes(index), _) => Some(index.number()),
        _ => None,
    };
    // The bit that would extend `vvvv` extends a vector index.
    let high = (vvvv | index.unwrap_or(0)) & 16;

    let is_mask = |register: Option<Register>| register.is_some_and(|it| it.bank() == Bank::Mask);
    let needs_evex =
        it.width == 64 || (reg | vvvv | low) >= 16 || is_mask(it.mask) || is_mask(it.result);
    let is_evex = opcode.scheme == Scheme::Evex || opcode.scheme == Scheme::Either && needs_evex;
    let mut immediate = it.immediate;
    match it.mask.filter(|_| !is_evex) {
        Some(mask) if opcode.role == Role::Blends => {
            immediate = Some(i32::from(mask.number()) << 4)
        }
        Some(mask) => vvvv = mask.number(),
        None => {}
    }
    let map: u8 = match opcode.code >> 8 {
        0 => 0,
        0x0f => 1,
        0x0f38 => 2,
        _ => 3,
    };
    let prefix =
        [0x66, 0xf3, 0xf2].iter().position(|it| *it == opcode.prefix).map_or(0, |it| it as u8 + 1);
    let (w, length) = (u8::from(opcode.w[usize::from(is_evex)]), it.width / 32);
    let bit = |number: u8, place: u8| number >> place & 1;
    let x = index.map_or(bit(low, 4), |index| bit(index, 3));
    let (mut code, mut immediate_bytes) = (opcode.code as u8, usize::from(immediate.is_some()));
    if opcode.scheme == Scheme::Legacy {
        let rex = w << 3 | bit(reg, 3) << 2 | x << 1 | bit(low, 3);
        bytes
            .extend((rex != 0).then_some(0x40 | rex).into_iter().chain((map == 1).then_some(0x0f)));
        match (code, immediate.map(i8::try_from)) {
            (0x81 | 0x69, Some(Ok(_))) => code += 2,
            (0xc1, _) | (_, None) => {}
            _ => immediate_bytes = 4,
        }
    } else if is_evex {
        let extensions = bit(reg, 3) << 3 | x << 2 | bit(low, 3) << 1 | bit(reg, 4);
        let clears = u8::from(it.mask.is_some() && opcode.role == Role::Loads);
        let last = clears << 7 | length << 5 | bit(!high, 4) << 3 | number(it.mask);
        bytes.extend([0x62, !extensions << 4 | map, w << 7 | (!vvvv & 15) << 3 | 4 | prefix, last]);
    } else {
        let (r, last) = (bit(!reg, 3) << 7, (!vvvv & 15) << 3 | length << 2 | prefix);
        match (map, w, bit(low, 3) | x) {
            (1, 0, 0) => bytes.extend([0xc5, r | last]),
            _ => bytes.extend([0xc4, r | (x ^ 1) << 6 | bit(!low, 3) << 5 | map, w << 7 | last]),
        }
    }
    bytes.push(code);

    let (reg, low, mut patch) = ((reg & 7) << 3, low & 7, None);
    match offset {
        None => bytes.push(0xc0 | reg | low),
        Some(offset) if matches!(rm, Source::Memory(Base::Pool, _)) => {
            bytes.push(reg | 5);
            patch = Some(bytes.len());
            bytes.extend((offset - immediate_bytes as i32).to_le_bytes());
        }
        Some(offset) if let Source::Memory(Base::Lanes(all), _) = rm => {
            // There is no base.
            bytes.extend([reg | 4, (all.number() & 7) << 3 | 5]);
            bytes.extend(offset.to_le_bytes());
        }
        Some(offset) => {
            // Under EVEX a short displacement counts in operands.
            let unit = if is_evex { i32::from(it.span) } else { 1 };
            let (mode, displacement, size) = match i8::try_from(offset / unit) {
                _ if offset == 0 && low != 5 => (0, 0, 0),
                Ok(short) if offset % unit == 0 => (0x40, short.into(), 1),
                _ => (0x80, offset, 4),
            };
            // An index of 4 stands for none.
            match index.or((low == 4).then_some(4)) {
                Some(index) => bytes.extend([mode | reg | 4, (index & 7) << 3 | low]),
                None => bytes.push(mode | reg | low),
            }
            bytes.extend(&displacement.to_le_bytes()[..size]);
        }
    }
    bytes.extend(&immediate.unwrap_or(0).to_le_bytes()[..immediate_bytes]);
    patch
}
