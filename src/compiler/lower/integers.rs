//! Integer arithmetic. A truth value is a byte that is 0 or 1.

use crate::abi::CType;
use cranelift_codegen::ir::{self, InstBuilder, Value, condcodes::IntCC, types::*};

use super::fault::{Fault, Required, Result, require};
use super::function::Lowering;
use super::item::Item;
use super::literals;
use crate::compiler::fir::{Attribute, Operation, Type, ValueId};

/// In the order of `arith.cmpi`'s predicates.
const PREDICATES: [IntCC; 10] = [
    IntCC::Equal,
    IntCC::NotEqual,
    IntCC::SignedLessThan,
    IntCC::SignedLessThanOrEqual,
    IntCC::SignedGreaterThan,
    IntCC::SignedGreaterThanOrEqual,
    IntCC::UnsignedLessThan,
    IntCC::UnsignedLessThanOrEqual,
    IntCC::UnsignedGreaterThan,
    IntCC::UnsignedGreaterThanOrEqual,
];

/// A number cut to an integer type's width, and extended again.
pub fn wrap(number: i128, bits: u8, unsigned: bool) -> i128 {
    let spare = 128 - bits;
    if unsigned || bits == 1 {
        ((number as u128) << spare >> spare) as i128
    } else {
        number << spare >> spare
    }
}

pub fn predicate<T: Copy>(operation: &Operation<'_>, predicates: &[T]) -> Result<T> {
    let position = usize::try_from(operation.integer("predicate")?).ok();
    position.and_then(|position| predicates.get(position).copied()).required()
}

impl<'u> Lowering<'_, '_, 'u> {
    /// `arith.constant`, of any type.
    pub fn literal(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let Some(Attribute::Number(text)) = operation.attribute("value") else {
            return Err(Fault::Malformed);
        };
        let bits = match *self.kind_of(operation.result()?) {
            Type::Integer { bits, unsigned } => {
                literals::integer(text).map(|n| wrap(n as i128, bits, unsigned))
            }
            Type::Real(format) => literals::real(text, format).map(|bits| bits as i128),
            _ => None,
        };
        bits.map(Item::Constant).required()
    }

    /// The operands of an operation on integers of one type.
    fn integers<const N: usize>(&mut self, operation: &Operation<'_>) -> Result<[Value; N]> {
        let operands = operation.exactly::<N>()?;
        let is_integer = |value: &ValueId| matches!(self.kind_of(*value), Type::Integer { .. });
        require(
            operands.iter().all(|value| {
                is_integer(value) && self.form_of(*value) == self.form_of(operands[0])
            }),
        )?;
        self.parts(&operands)?.try_into().ok().required()
    }

    pub fn integer_binary(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let [x, y] = self.integers(operation)?;
        let name = operation.name.trim_start_matches("arith.");
        if name.starts_with("div") || name.starts_with("rem") {
            // Flang divides by the step to find the extent of a section.
            self.report_zero(
                operation,
                operation.operands[1],
                "an integer divisor or a step is zero",
            )?;
        }
        if self.machine_type(x) == I128 {
            let helpers = [
                ("divsi", "__divti3"),
                ("divui", "__udivti3"),
                ("remsi", "__modti3"),
                ("remui", "__umodti3"),
            ];
            if let Some((_, helper)) = helpers.iter().find(|(known, _)| *known == name) {
                return self
                    .call_c(helper, &[(CType::I128, x), (CType::I128, y)], CType::I128)
                    .map(Item::Scalar);
            }
        }
        let ins = self.f.ins();
        let value = match name {
            "addi" => ins.iadd(x, y),
            "subi" => ins.isub(x, y),
            "muli" => ins.imul(x, y),
            "divsi" => ins.sdiv(x, y),
            "divui" => ins.udiv(x, y),
            "remsi" => ins.srem(x, y),
            "remui" => ins.urem(x, y),
            "andi" => ins.band(x, y),
            "ori" => ins.bor(x, y),
            "xori" => ins.bxor(x, y),
            "shli" => ins.ishl(x, y),
            "shrsi" => ins.sshr(x, y),
            "shrui" => {
                let x = self.fit(x, operation.first()?, false);
                self.f.ins().ushr(x, y)
            }
            "maxsi" => self.first_if(IntCC::SignedGreaterThan, x, y),
            "maxui" => self.first_if(IntCC::UnsignedGreaterThan, x, y),
            "minsi" => self.first_if(IntCC::SignedLessThan, x, y),
            "minui" => self.first_if(IntCC::UnsignedLessThan, x, y),
            _ => ins.icmp(predicate(operation, &PREDICATES)?, x, y),
        };
        let can_carry = matches!(name, "addi" | "subi" | "muli" | "shli" | "shrui");
        Ok(Item::Scalar(if can_carry { self.fit(value, operation.first()?, true) } else { value }))
    }

    /// Any value other than zero is true, and the result is 0 or 1.
    pub fn logical_binary(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let [x, y] = operation.exactly()?;
        require(matches!(self.kind_of(x), Type::Logical { .. } | Type::Integer { .. }))?;
        require(self.type_of(x) == self.type_of(y))?;
        let (x, y) = (self.scalar(x)?, self.scalar(y)?);
        let ty = self.machine_type(x);
        let [x, y] = [x, y].map(|value| self.compare_with(IntCC::NotEqual, value, 0));
        let truth = match operation.name {
            "fir.logical_and" => self.f.ins().band(x, y),
            "fir.logical_or" => self.f.ins().bor(x, y),
            "fir.neqv" => self.f.ins().bxor(x, y),
            _ => self.f.ins().icmp(IntCC::Equal, x, y),
        };
        Ok(Item::Scalar(self.resize(truth, ty, false)))
    }

    /// Makes a value's spare bits right, if its type is narrower than its register.
    pub fn fit(&mut self, value: Value, like: ValueId, signed: bool) -> Value {
        match self.kind_of(like) {
            Type::Integer { bits: 1, .. } => self.f.ins().band_imm_u(value, 1),
            Type::Integer { bits: 80, .. } => {
                let raised = self.f.ins().ishl_imm_u(value, 48);
                let ins = self.f.ins();
                if signed { ins.sshr_imm_u(raised, 48) } else { ins.ushr_imm_u(raised, 48) }
            }
            _ => value,
        }
    }

    /// A report with the line is of more use than the signal that division would raise.
    pub fn report_zero(
        &mut self,
        operation: &Operation<'_>,
        divisor: ValueId,
        message: &str,
    ) -> Result<()> {
        if matches!(self.item(divisor)?, Item::Constant(number) if *number != 0) {
            return Ok(());
        }
        let divisor = self.scalar(divisor)?;
        let is_zero = self.compare_with(IntCC::Equal, divisor, 0);
        self.locate(operation);
        Ok(self.f.fail_if(is_zero, message, &[])?)
    }

    pub fn integer_unary(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let [x] = self.integers(operation)?;
        Ok(Item::Scalar(match operation.name {
            "math.ctlz" => self.f.ins().clz(x),
            "math.cttz" => self.f.ins().ctz(x),
            "math.ctpop" => self.f.ins().popcnt(x),
            _ => self.magnitude(x),
        }))
    }

    pub fn integer_power(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let [base, exponent] = self.integers(operation)?;
        let ty = self.machine_type(base);
        let (zero, one, two) = (self.constant(ty, 0), self.constant(ty, 1), self.constant(ty, 2));
        let power =
            self.power(base, operation.operands[1], one, |this, x, y| Ok(this.f.ins().imul(x, y)))?;
        // The reciprocal of any power is 0, unless the base is 1 or -1.
        let negative = self.f.ins().icmp(IntCC::SignedLessThan, exponent, zero);
        let shifted = self.f.ins().iadd(base, one);
        let large = self.f.ins().icmp(IntCC::UnsignedGreaterThan, shifted, two);
        let vanishes = self.f.ins().band(negative, large);
        Ok(Item::Scalar(self.either(vanishes, zero, power)))
    }

    /// The base to the magnitude of the exponent, multiplied in the order of libgcc's `__powidf2`.
    pub fn power(
        &mut self,
        mut base: Value,
        exponent: ValueId,
        one: Value,
        multiply: impl Fn(&mut Self, Value, Value) -> Result<Value>,
    ) -> Result<Value> {
        require(matches!(self.kind_of(exponent), Type::Integer { .. }))?;
        if let Item::Constant(exponent) = *self.item(exponent)? {
            let (mut rest, mut product) = (exponent.unsigned_abs(), None);
            while rest != 0 {
                if rest & 1 == 1 {
                    product =
                        Some(product.map_or(Ok(base), |product| multiply(self, product, base))?);
                }
                rest >>= 1;
                base = if rest == 0 { base } else { multiply(self, base, base)? };
            }
            return Ok(product.unwrap_or(one));
        }
        let exponent = self.scalar(exponent)?;
        let rest = self.magnitude(exponent);
        let factor = |this: &mut Self, rest, base| {
            let low = this.resize(rest, I8, false);
            let odd = this.f.ins().band_imm_u(low, 1);
            (this.f.ins().ushr_imm_u(rest, 1), this.either(odd, base, one))
        };
        let (rest, product) = factor(self, rest, base);
        let state = self.repeat(
            &[rest, base, product],
            |_, state| state[0],
            |this, state| {
                let base = multiply(this, state[1], state[1])?;
                let (rest, factor) = factor(this, state[0], base);
                Ok(vec![rest, base, multiply(this, state[2], factor)?])
            },
        )?;
        Ok(state[2])
    }

    fn magnitude(&mut self, x: Value) -> Value {
        let negated = self.f.ins().ineg(x);
        self.first_if(IntCC::SignedGreaterThan, x, negated)
    }

    pub fn first_if(&mut self, comparison: IntCC, x: Value, y: Value) -> Value {
        let holds = self.f.ins().icmp(comparison, x, y);
        self.either(holds, x, y)
    }

    /// `select`. Of a 128-bit one, Cranelift 0.135 can make an `smax` that it cannot then compile.
    pub fn either(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        if self.machine_type(yes) != I128 {
            return self.f.ins().select(condition, yes, no);
        }
        let (yes, no) = (self.f.ins().isplit(yes), self.f.ins().isplit(no));
        let (low, high) = (
            self.f.ins().select(condition, yes.0, no.0),
            self.f.ins().select(condition, yes.1, no.1),
        );
        self.f.ins().iconcat(low, high)
    }

    pub fn compare_with(&mut self, comparison: IntCC, x: Value, bits: u128) -> Value {
        let ty = self.machine_type(x);
        let y = self.constant(ty, bits as i128);
        self.f.ins().icmp(comparison, x, y)
    }

    pub fn resize(&mut self, value: Value, to: ir::Type, signed: bool) -> Value {
        match self.machine_type(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.f.ins().ireduce(to, value),
            std::cmp::Ordering::Less if signed => self.f.ins().sextend(to, value),
            std::cmp::Ordering::Less => self.f.ins().uextend(to, value),
        }
    }
}
