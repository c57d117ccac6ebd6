//! `fir.convert`, and the casts of the `arith` dialect.

use crate::abi::CType;
use cranelift_codegen::ir::{
    self, Endianness, InstBuilder, MemFlagsData, Value, condcodes::*, types::*,
};

use super::boxes::Boxed;
use super::fault::{Fault, Result, require};
use super::function::Lowering;
use super::integers::wrap;
use super::item::Item;
use super::layout::Form;
use crate::compiler::fir::{Operation, Real, Type};

impl Real {
    /// What libgcc calls the format in the names of its routines.
    pub(super) fn mode(self) -> &'static str {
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

impl<'u> Lowering<'_, '_, 'u> {
    pub fn convert(&mut self, operation: &'u Operation<'u>) -> Result<Item<'u>> {
        let ([value], result) = (operation.exactly()?, operation.result()?);
        let (from, to) = (self.kind_of(value), self.kind_of(result));
        let is_unsigned = |ty: &Type<'_>| {
            matches!(ty, Type::Integer { unsigned: true, .. } | Type::Integer { bits: 1, .. })
        };
        let from_signed =
            !is_unsigned(from) && !matches!(operation.name, "arith.extui" | "arith.uitofp");
        let item = self.item(value)?.clone();
        if matches!(*from, Type::Reference(inner) if self.source.form(inner) == Form::Box) {
            self.converted.insert(result, value);
        }
        Ok(match (from, to, self.form_of(result)) {
            _ if from == to => item,
            (Type::Box { .. }, _, Form::Box) => item,
            (Type::Box { .. }, _, Form::Scalar(I64)) => Item::Scalar(self.box_address(value)?),
            (Type::Reference(_), _, Form::Box) => Item::Box(Boxed::Stored(self.scalar(value)?)),
            (_, _, Form::Aggregate) => Item::Stored(self.stored(value)?),
            (Type::CharacterBox { .. }, Type::CharacterBox { .. }, _) => item,
            (Type::Complex(_), &Type::Complex(part), _) => {
                let ((from, real, imaginary), &Type::Real(to)) =
                    (self.complex(value)?, &self.types[part])
                else {
                    return Err(Fault::Malformed);
                };
                Item::Pair(
                    self.change_kind(real, from, to)?,
                    self.change_kind(imaginary, from, to)?,
                )
            }
            (Type::Real(Real::Extended), Type::Real(Real::Quad), _) => {
                Item::Widened(self.scalar(value)?)
            }
            (_, Type::Real(Real::Extended), _) if let Item::Widened(x) = item => Item::Scalar(x),
            (&Type::Real(from), _, Form::Scalar(machine)) => {
                let x = self.scalar(value)?;
                Item::Scalar(match *to {
                    Type::Real(to) => self.change_kind(x, from, to)?,
                    _ => self.truncate(x, from, machine, !is_unsigned(to))?,
                })
            }
            (_, &Type::Real(to), _) => {
                let x = self.scalar(value)?;
                Item::Scalar(self.float(x, from_signed, to)?)
            }
            (_, Type::Logical { .. }, Form::Scalar(machine))
            | (Type::Logical { .. }, Type::Integer { bits: 1, .. }, Form::Scalar(machine)) => {
                let x = self.scalar(value)?;
                let truth = self.compare_with(IntCC::NotEqual, x, 0);
                Item::Scalar(self.resize(truth, machine, false))
            }
            (_, _, Form::Scalar(machine)) => match (item, from, to) {
                (
                    Item::Constant(number),
                    &Type::Integer { bits: old, .. },
                    &Type::Integer { bits, unsigned },
                ) => Item::Constant(wrap(wrap(number, old, !from_signed), bits, unsigned)),
                (item, ..) if self.form_of(value) == Form::Scalar(I64) && machine == I64 => item,
                _ => {
                    let x = self.scalar(value)?;
                    let x = self.resize(
                        x,
                        machine,
                        from_signed && !matches!(from, Type::Logical { .. }),
                    );
                    Item::Scalar(self.fit(x, result, true))
                }
            },
            _ => return Err(Fault::Malformed),
        })
    }

    /// `fir.bitcast`, and `arith.bitcast`, which takes REAL(10) to and from an 80-bit integer.
    pub fn bitcast(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let x = self.scalar(operation.first()?)?;
        let Form::Scalar(to) = self.form_of(operation.result()?) else {
            return Err(Fault::Malformed);
        };
        require(self.machine_type(x).bits() == to.bits())?;
        let bits = self.reinterpret(x, to);
        Ok(Item::Scalar(self.fit(bits, operation.result()?, true)))
    }

    pub fn reinterpret(&mut self, x: Value, to: ir::Type) -> Value {
        let flags = MemFlagsData::new().with_endianness(Endianness::Little);
        if self.machine_type(x) == to { x } else { self.f.ins().bitcast(to, flags, x) }
    }

    /// A value as an integer of the same size.
    pub fn bits(&mut self, x: Value) -> Value {
        let ty = self.machine_type(x);
        self.reinterpret(x, ty.as_int())
    }

    pub fn change_kind(&mut self, x: Value, from: Real, to: Real) -> Result<Value> {
        use Real::*;
        Ok(match (from, to) {
            _ if from == to => x,
            (Single, Double) | (Single | Double, Extended) => {
                self.f.ins().fpromote(to.machine_type(), x)
            }
            (Double, Single) | (Extended, Single | Double) => {
                self.f.ins().fdemote(to.machine_type(), x)
            }
            (Brain, Single) => {
                let bits = self.f.ins().uextend(I32, x);
                let bits = self.f.ins().ishl_imm_u(bits, 16);
                self.reinterpret(bits, F32)
            }
            (Extended, Quad) => self.widen_extended(x),
            (Half, Single) => self.widen_half(x)?,
            (Single, Brain) => self.round_to_brain(x),
            (Brain, _) | (_, Brain) | (Half, Double | Extended | Quad) => {
                let single = self.change_kind(x, from, Single)?;
                self.change_kind(single, Single, to)?
            }
            _ => {
                let direction = if from.sign_bit() < to.sign_bit() { "extend" } else { "trunc" };
                let name = format!("__{direction}{}{}2", from.mode(), to.mode());
                self.call_c(&name, &[(from.c_type(), x)], to.c_type())?
            }
        })
    }

    /// The two kinds have the same sign and exponent.
    fn widen_extended(&mut self, x: Value) -> Value {
        let bits = self.bits(x);
        let (significand, exponent) = self.f.ins().isplit(bits);
        let fraction = self.f.ins().ishl_imm_u(significand, 1);
        let (low, top) =
            (self.f.ins().ishl_imm_u(fraction, 48), self.f.ins().ushr_imm_u(fraction, 16));
        let exponent = self.f.ins().ishl_imm_u(exponent, 48);
        let high = self.f.ins().bor(exponent, top);
        self.f.ins().iconcat(low, high)
    }

    /// A normal number needs only its bits moved.
    fn widen_half(&mut self, x: Value) -> Result<Value> {
        let bits = self.f.ins().sextend(I32, x);
        let raised = self.f.ins().ishl_imm_u(bits, 13);
        let fields = self.f.ins().band_imm_u(raised, 0x8fff_e000);
        let rebiased = self.f.ins().iadd_imm_u(fields, (127 - 15) << 23);
        let (widened, join) = (self.reinterpret(rebiased, F32), self.block(&[F32]));
        let next_exponent = self.f.ins().iadd_imm_u(bits, 0x400);
        let is_normal = self.f.ins().band_imm_u(next_exponent, 0x7800);
        let edge = self.edge(join, &[widened])?;
        self.follow_if(is_normal, &edge);
        let widened = self.call_c("__extendhfsf2", &[(Real::Half.c_type(), x)], CType::F32)?;
        self.jump(join, &[widened])?;
        Ok(self.enter_sealed(join)[0])
    }

    /// To nearest, ties to even.
    fn round_to_brain(&mut self, x: Value) -> Value {
        let bits = self.reinterpret(x, I32);
        let high = self.f.ins().ushr_imm_u(bits, 16);
        let odd = self.f.ins().band_imm_u(high, 1);
        let rounded = self.f.ins().iadd_imm_u(bits, 0x7fff);
        let rounded = self.f.ins().iadd(rounded, odd);
        let rounded = self.f.ins().ushr_imm_u(rounded, 16);
        let (is_nan, quiet) =
            (self.f.ins().fcmp(FloatCC::Unordered, x, x), self.f.ins().bor_imm_u(high, 0x40));
        let result = self.f.ins().select(is_nan, quiet, rounded);
        self.f.ins().ireduce(I16, result)
    }

    /// A real as an integer. Flang saturates.
    fn truncate(&mut self, x: Value, from: Real, to: ir::Type, signed: bool) -> Result<Value> {
        let format = from.working();
        let x = self.change_kind(x, from, format)?;
        let wide = if to == I128 || !format.converts_in_line(signed) {
            let name = format!("__fix{}{}ti", if signed { "" } else { "uns" }, format.mode());
            self.call_c(&name, &[(format.c_type(), x)], CType::I128)?
        } else {
            let ty = if to == I64 || format == Real::Extended { I64 } else { I32 };
            if signed {
                self.f.ins().fcvt_to_sint_sat(ty, x)
            } else {
                self.f.ins().fcvt_to_uint_sat(ty, x)
            }
        };
        let ty = self.machine_type(wide);
        if ty == to {
            return Ok(wide);
        }
        let end = 1_i128 << (to.bits() - u32::from(signed));
        let (least, most) = (self.constant(ty, -end), self.constant(ty, end - 1));
        let clamped = if signed {
            let raised = self.first_if(IntCC::SignedGreaterThan, wide, least);
            self.first_if(IntCC::SignedLessThan, raised, most)
        } else {
            self.first_if(IntCC::UnsignedLessThan, wide, most)
        };
        Ok(self.f.ins().ireduce(to, clamped))
    }

    /// An integer as a real.
    fn float(&mut self, x: Value, signed: bool, to: Real) -> Result<Value> {
        let format = to.working();
        let (ty, machine) = (self.machine_type(x), format.machine_type());
        let real = if ty == I128 || !format.converts_in_line(signed) {
            let name = format!("__float{}ti{}", if signed { "" } else { "un" }, format.mode());
            let wide = self.resize(x, I128, signed);
            self.call_c(&name, &[(CType::I128, wide)], format.c_type())?
        } else if signed {
            let x = if format == Real::Extended { self.resize(x, I64, true) } else { x };
            self.f.ins().fcvt_from_sint(machine, x)
        } else {
            self.f.ins().fcvt_from_uint(machine, x)
        };
        self.change_kind(real, format, to)
    }
}
