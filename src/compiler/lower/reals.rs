//! Real arithmetic. Kinds 2 and 3 are computed in kind 4, kind 10 by the x87 and kind 16 by libgcc.

use crate::abi::CType;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, Value, types::*};

use super::fault::{Fault, Result, require};
use super::function::Lowering;
use super::integers::predicate;
use super::item::Item;
use crate::compiler::fir::{Operation, Real, Type, ValueId};

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// `arith.cmpf`'s predicates in order, each as a comparison that every back end has, and whether
/// to invert it.
const PREDICATES: [Option<(FloatCC, bool)>; 15] = [
    None,
    Some((FloatCC::Equal, false)),
    Some((FloatCC::GreaterThan, false)),
    Some((FloatCC::GreaterThanOrEqual, false)),
    Some((FloatCC::LessThan, false)),
    Some((FloatCC::LessThanOrEqual, false)),
    Some((FloatCC::OrderedNotEqual, false)),
    Some((FloatCC::Ordered, false)),
    Some((FloatCC::OrderedNotEqual, true)),
    Some((FloatCC::LessThanOrEqual, true)),
    Some((FloatCC::LessThan, true)),
    Some((FloatCC::GreaterThanOrEqual, true)),
    Some((FloatCC::GreaterThan, true)),
    Some((FloatCC::NotEqual, false)),
    Some((FloatCC::Unordered, false)),
];

impl Real {
    /// The kind that it is computed in.
    pub(super) fn working(self) -> Self {
        if let Self::Half | Self::Brain = self { Self::Single } else { self }
    }
}

impl<'u> Lowering<'_, '_, 'u> {
    pub fn real(&mut self, value: ValueId) -> Result<(Real, Value)> {
        let Type::Real(format) = *self.kind_of(value) else { return Err(Fault::Malformed) };
        Ok((format, self.scalar(value)?))
    }

    /// The two operands of an operation on reals of one kind.
    pub fn two_reals(&mut self, operation: &Operation<'_>) -> Result<(Real, Value, Value)> {
        let [x, y] = operation.exactly()?;
        let ((format, x), (other, y)) = (self.real(x)?, self.real(y)?);
        require(format == other).map(|()| (format, x, y))
    }

    pub fn real_binary(
        &mut self,
        operation: &Operation<'_>,
        operator: Operator,
    ) -> Result<Item<'u>> {
        let (format, x, y) = self.two_reals(operation)?;
        self.compute(operator, format, x, y).map(Item::Scalar)
    }

    pub fn compute(
        &mut self,
        operator: Operator,
        format: Real,
        x: Value,
        y: Value,
    ) -> Result<Value> {
        Ok(match (format, operator) {
            (Real::Half | Real::Brain, _) => {
                let x = self.change_kind(x, format, Real::Single)?;
                let y = self.change_kind(y, format, Real::Single)?;
                let result = self.compute(operator, Real::Single, x, y)?;
                self.change_kind(result, Real::Single, format)?
            }
            (Real::Quad, _) => {
                let name = ["__addtf3", "__subtf3", "__multf3", "__divtf3"][operator as usize];
                self.call_c(name, &[(format.c_type(), x), (format.c_type(), y)], format.c_type())?
            }
            (_, Operator::Add) => self.f.ins().fadd(x, y),
            (_, Operator::Subtract) => self.f.ins().fsub(x, y),
            (_, Operator::Multiply) => self.f.ins().fmul(x, y),
            (_, Operator::Divide) => self.f.ins().fdiv(x, y),
        })
    }

    /// `arith.cmpf`, or a part of `fir.cmpc`.
    pub fn compare_reals(
        &mut self,
        operation: &Operation<'_>,
        format: Real,
        x: Value,
        y: Value,
    ) -> Result<Value> {
        let (comparison, inverted) = predicate(operation, &PREDICATES)?.ok_or(Fault::Malformed)?;
        let holds = self.compare(comparison, format, x, y)?;
        Ok(if inverted { self.f.ins().bxor_imm_u(holds, 1) } else { holds })
    }

    fn compare(&mut self, comparison: FloatCC, format: Real, x: Value, y: Value) -> Result<Value> {
        if format != Real::Quad {
            let x = self.change_kind(x, format, format.working())?;
            let y = self.change_kind(y, format, format.working())?;
            return Ok(self.f.ins().fcmp(comparison, x, y));
        }
        let operands = [(format.c_type(), x), (format.c_type(), y)];
        let order = self.call_c("__letf2", &operands, CType::I32)?;
        let unordered = self.call_c("__unordtf2", &operands, CType::I32)?;
        // A number that compares with zero as `x` does with `y`.
        let (order, not_a_number) =
            (self.f.ins().fcvt_from_sint(F32, order), self.f.ins().f32const(f32::NAN));
        let (order, zero) =
            (self.f.ins().select(unordered, not_a_number, order), self.f.ins().f32const(0.0));
        Ok(self.f.ins().fcmp(comparison, order, zero))
    }

    pub fn negate(&mut self, format: Real, x: Value) -> Value {
        if format.machine_type().is_float() {
            return self.f.ins().fneg(x);
        }
        let sign = self.constant(format.machine_type(), format.sign_bit() as i128);
        self.f.ins().bxor(x, sign)
    }

    pub fn absolute(&mut self, format: Real, x: Value) -> Value {
        if format.machine_type().is_float() {
            self.f.ins().fabs(x)
        } else {
            self.mask(x, format.sign_bit() - 1)
        }
    }

    pub fn copy_sign(&mut self, format: Real, x: Value, y: Value) -> Value {
        if let Real::Single | Real::Double = format {
            return self.f.ins().fcopysign(x, y);
        }
        let [x, y] = [x, y].map(|number| self.bits(number));
        let (magnitude, sign) =
            (self.mask(x, format.sign_bit() - 1), self.mask(y, format.sign_bit()));
        let bits = self.f.ins().bor(magnitude, sign);
        self.reinterpret(bits, format.machine_type())
    }

    pub fn real_power(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let [base, exponent] = operation.exactly()?;
        let (format, base) = self.real(base)?;
        let one = self.constant(format.machine_type(), format.power_of_two(0) as i128);
        let power = self.power(base, exponent, one, |this, x, y| {
            this.compute(Operator::Multiply, format, x, y)
        })?;
        if let Item::Constant(0..) = self.item(exponent)? {
            return Ok(Item::Scalar(power));
        }
        // Dividing only when the exponent is negative raises no needless exception flag.
        let exponent = self.scalar(exponent)?;
        let (join, positive) = (
            self.block(&[format.machine_type()]),
            self.compare_with(IntCC::SignedGreaterThan, exponent, 0),
        );
        let edge = self.edge(join, &[power])?;
        self.follow_if(positive, &edge);
        let reciprocal = self.compute(Operator::Divide, format, one, power)?;
        self.jump(join, &[reciprocal])?;
        Ok(Item::Scalar(self.enter_sealed(join)[0]))
    }

    /// `llvm.intr.is.fpclass`. Its bits stand for the two kinds of NaN and then for the classes from
    /// -Inf to +Inf, and each class is a range of bit patterns.
    pub fn classify(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let (classes, (format, x)) = (operation.integer("bit")?, self.real(operation.first()?)?);
        let bits = self.bits(x);
        let (magnitude, sign) =
            (self.mask(bits, format.sign_bit() - 1), self.mask(bits, format.sign_bit()));
        let negative = self.compare_with(IntCC::NotEqual, sign, 0);
        let (normal, infinity) = (format.power_of_two(1 - format.bias()), format.infinity());
        let quiet = infinity | 1 << (format.fraction_bits() - 1);
        let mut found = self.constant(I8, 0);
        for (from, if_negative, if_positive) in [
            (0, 5, 6),
            (1, 4, 7),
            (normal, 3, 8),
            (infinity, 2, 9),
            (infinity + 1, 0, 0),
            (quiet, 1, 1),
        ] {
            let [yes, no] = [if_negative, if_positive]
                .map(|class| self.constant(I8, (classes >> class & 1).into()));
            let wanted = self.f.ins().select(negative, yes, no);
            let reached = self.compare_with(IntCC::UnsignedGreaterThanOrEqual, magnitude, from);
            found = self.f.ins().select(reached, wanted, found);
        }
        Ok(Item::Scalar(found))
    }

    fn mask(&mut self, x: Value, bits: u128) -> Value {
        let ty = self.machine_type(x);
        let bits = self.constant(ty, bits as i128);
        self.f.ins().band(x, bits)
    }
}
