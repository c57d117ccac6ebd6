//! Changes between kinds of real, and between reals and integers.

use cranelift_codegen::ir::{self, InstBuilder, Value, condcodes::*, types::*};

use super::context::Context;
use super::external::call_c;
use super::labels::Label;
use super::numbers::{bits, compare_with, constant, either, first_if, keep_bits, resize};
use crate::abi::CType;
use crate::call::pieces::reinterpret;
use crate::compiler::fir::Real;
use crate::{Emitter, Result};

impl Real {
    /// The kind that it is computed in.
    pub(super) fn working(self) -> Self {
        if let Self::Half | Self::Brain = self { Self::Single } else { self }
    }

    /// What libgcc calls the format in the names of its routines.
    fn mode(self) -> &'static str {
        match self {
            Self::Half => "hf",
            Self::Brain => "bf",
            Self::Single => "sf",
            Self::Double => "df",
            Self::Extended => "xf",
            Self::Quad => "tf",
        }
    }

    /// Whether instructions take it to and from integers of up to 64 bits.
    fn converts_in_line(self, signed: bool) -> bool {
        matches!((self, signed), (Self::Single | Self::Double, _) | (Self::Extended, true))
    }
}

pub fn change_kind(cx: &mut Context, x: Value, from: Real, to: Real) -> Result<Value> {
    use Real::*;
    Ok(match (from, to) {
        _ if from == to => x,
        (Single, Double) | (Single | Double, Extended) => cx.f.ins().fpromote(to.machine_type(), x),
        (Double, Single) | (Extended, Single | Double) => cx.f.ins().fdemote(to.machine_type(), x),
        (Brain, Single) => {
            let bits = cx.f.ins().uextend(I32, x);
            let bits = cx.f.ins().ishl_imm_u(bits, 16);
            reinterpret(cx.f, bits, F32)
        }
        (Extended, Quad) => widen_extended(cx.f, x),
        (Half, Single) => widen_half(cx, x)?,
        (Single, Brain) => round_to_brain(cx.f, x),
        (Brain, _) | (_, Brain) | (Half, Double | Extended | Quad) => {
            let single = change_kind(cx, x, from, Single)?;
            change_kind(cx, single, Single, to)?
        }
        _ => {
            let direction = if from.sign_bit() < to.sign_bit() { "extend" } else { "trunc" };
            let name = format!("__{direction}{}{}2", from.mode(), to.mode());
            call_c(cx, &name, &[(from.c_type(), x)], to.c_type())?
        }
    })
}

/// A normal number needs only its bits moved.
fn widen_half(cx: &mut Context, x: Value) -> Result<Value> {
    let bits = cx.f.ins().sextend(I32, x);
    let raised = cx.f.ins().ishl_imm_u(bits, 13);
    let fields = cx.f.ins().band_imm_u(raised, 0x8fff_e000);
    let rebiased = cx.f.ins().iadd_imm_u(fields, (127 - 15) << 23);
    let (widened, join) = (reinterpret(cx.f, rebiased, F32), Label::new(cx.f, &[F32]));
    let next_exponent = cx.f.ins().iadd_imm_u(bits, 0x400);
    let is_normal = cx.f.ins().band_imm_u(next_exponent, 0x7800);
    join.jump_if(cx.f, is_normal, &[widened])?;
    let widened = call_c(cx, "__extendhfsf2", &[(Real::Half.c_type(), x)], CType::F32)?;
    Ok(join.join(cx.f, &[widened])?[0])
}

/// A real as an integer. Flang saturates.
pub fn to_integer(
    cx: &mut Context,
    x: Value,
    from: Real,
    to: ir::Type,
    signed: bool,
) -> Result<Value> {
    let format = from.working();
    let x = change_kind(cx, x, from, format)?;
    let wide = if to == I128 || !format.converts_in_line(signed) {
        to_widest_integer(cx, x, format, signed)?
    } else {
        let ty = if to == I64 || format == Real::Extended { I64 } else { I32 };
        if signed { cx.f.ins().fcvt_to_sint_sat(ty, x) } else { cx.f.ins().fcvt_to_uint_sat(ty, x) }
    };
    let ty = cx.f.type_of(wide);
    if ty == to {
        return Ok(wide);
    }
    let end = 1_i128 << (to.bits() - u32::from(signed));
    let (least, most) = (constant(cx.f, ty, -end), constant(cx.f, ty, end - 1));
    let clamped = if signed {
        let raised = first_if(cx.f, IntCC::SignedGreaterThan, wide, least);
        first_if(cx.f, IntCC::SignedLessThan, raised, most)
    } else {
        first_if(cx.f, IntCC::UnsignedLessThan, wide, most)
    };
    Ok(cx.f.ins().ireduce(to, clamped))
}

/// libgcc's result is undefined for a number that is out of range, so that is found from its bits.
fn to_widest_integer(cx: &mut Context, x: Value, format: Real, signed: bool) -> Result<Value> {
    let name = format!("__fix{}{}ti", if signed { "" } else { "uns" }, format.mode());
    let (whole, f) = (call_c(cx, &name, &[(format.c_type(), x)], CType::I128)?, &mut *cx.f);
    let bits = bits(f, x);
    let [magnitude, sign] =
        [format.sign_bit() - 1, format.sign_bit()].map(|it| keep_bits(f, bits, it));
    let limit = format.power_of_two(128 - i64::from(signed)).min(format.infinity());
    let is_large = compare_with(f, IntCC::UnsignedGreaterThanOrEqual, magnitude, limit);
    let is_nan = compare_with(f, IntCC::UnsignedGreaterThan, magnitude, format.infinity());
    let is_negative = compare_with(f, IntCC::NotEqual, sign, 0);
    let ends = if signed { [i128::MIN, i128::MAX, 0] } else { [0, -1, 0] };
    let [least, most, zero] = ends.map(|end| constant(f, I128, end));
    let [end, within] = [(least, most), (if signed { whole } else { zero }, whole)]
        .map(|(if_negative, if_positive)| either(f, is_negative, if_negative, if_positive));
    let saturated = either(f, is_large, end, within);
    Ok(either(f, is_nan, zero, saturated))
}

/// An integer as a real.
pub fn to_real(cx: &mut Context, x: Value, signed: bool, to: Real) -> Result<Value> {
    let format = to.working();
    let (ty, machine) = (cx.f.type_of(x), format.machine_type());
    let real = if ty == I128 || !format.converts_in_line(signed) {
        let name = format!("__float{}ti{}", if signed { "" } else { "un" }, format.mode());
        let wide = resize(cx.f, x, I128, signed);
        call_c(cx, &name, &[(CType::I128, wide)], format.c_type())?
    } else if signed {
        let x = if format == Real::Extended { resize(cx.f, x, I64, true) } else { x };
        cx.f.ins().fcvt_from_sint(machine, x)
    } else {
        cx.f.ins().fcvt_from_uint(machine, x)
    };
    change_kind(cx, real, format, to)
}

/// The two kinds have the same sign and exponent.
fn widen_extended(f: &mut Emitter, x: Value) -> Value {
    let bits = bits(f, x);
    let (significand, exponent) = f.ins().isplit(bits);
    let fraction = f.ins().ishl_imm_u(significand, 1);
    let (low, top) = (f.ins().ishl_imm_u(fraction, 48), f.ins().ushr_imm_u(fraction, 16));
    let exponent = f.ins().ishl_imm_u(exponent, 48);
    let high = f.ins().bor(exponent, top);
    f.ins().iconcat(low, high)
}

/// To nearest, ties to even.
fn round_to_brain(f: &mut Emitter, x: Value) -> Value {
    let bits = reinterpret(f, x, I32);
    let high = f.ins().ushr_imm_u(bits, 16);
    let odd = f.ins().band_imm_u(high, 1);
    let rounded = f.ins().iadd_imm_u(bits, 0x7fff);
    let rounded = f.ins().iadd(rounded, odd);
    let rounded = f.ins().ushr_imm_u(rounded, 16);
    let (is_nan, quiet) = (f.ins().fcmp(FloatCC::Unordered, x, x), f.ins().bor_imm_u(high, 0x40));
    let result = f.ins().select(is_nan, quiet, rounded);
    f.ins().ireduce(I16, result)
}
