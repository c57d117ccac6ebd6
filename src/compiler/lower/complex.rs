//! Complex arithmetic, with the formulas and routines that Flang uses.

use crate::CValue;
use crate::abi::{CType, Convention, Float, Prototype};
use cranelift_codegen::ir::{InstBuilder, Value, types::*};

use super::fault::{Fault, Required, Result, refuse, require};
use super::function::Lowering;
use super::item::Item;
use super::reals::Operator::{self, *};
use crate::compiler::fir::{Operation, Real, Type, ValueId};

impl<'u> Lowering<'_, '_, 'u> {
    pub fn complex(&mut self, value: ValueId) -> Result<(Real, Value, Value)> {
        let Type::Complex(part) = *self.kind_of(value) else { return Err(Fault::Malformed) };
        let Type::Real(format) = self.types[part] else { return Err(Fault::Malformed) };
        self.pair(value).map(|(real, imaginary)| (format, real, imaginary))
    }

    /// The operands a + bi and c + di.
    fn two_complexes(&mut self, operation: &Operation<'_>) -> Result<(Real, [Value; 4])> {
        let [x, y] = operation.exactly()?;
        let ((format, a, b), (other, c, d)) = (self.complex(x)?, self.complex(y)?);
        require(format == other).map(|()| (format, [a, b, c, d]))
    }

    pub fn complex_binary(
        &mut self,
        operation: &Operation<'_>,
        operator: Operator,
    ) -> Result<Item<'u>> {
        let (format, [a, b, c, d]) = self.two_complexes(operation)?;
        let mut compute = |operator, x, y| self.compute(operator, format, x, y);
        if let Add | Subtract = operator {
            return Ok(Item::Pair(compute(operator, a, c)?, compute(operator, b, d)?));
        }
        let (ac, bd) = (compute(Multiply, a, c)?, compute(Multiply, b, d)?);
        let real = compute(if let Multiply = operator { Subtract } else { Add }, ac, bd)?;
        let (ad, bc) = (compute(Multiply, a, d)?, compute(Multiply, b, c)?);
        if let Multiply = operator {
            return Ok(Item::Pair(real, compute(Add, ad, bc)?));
        }
        let imaginary = compute(Subtract, bc, ad)?;
        let (cc, dd) = (compute(Multiply, c, c)?, compute(Multiply, d, d)?);
        let norm = compute(Add, cc, dd)?;
        Ok(Item::Pair(compute(Divide, real, norm)?, compute(Divide, imaginary, norm)?))
    }

    /// `complex.div`, which Flang writes for kinds 2 and 3. libgcc has no routine of their own.
    pub fn complex_quotient(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let (format, parts) = self.two_complexes(operation)?;
        if format.working() != Real::Single {
            return refuse("`complex.div` is supported for kinds 2, 3 and 4 only");
        }
        let mut arguments = Vec::new();
        for part in parts {
            arguments.push(self.change_kind(part, format, Real::Single)?.into());
        }
        let prototype = Prototype::new(vec![CType::F32; 4]).returning(CType::Complex(Float::F32));
        let plan = self.plan(Convention::C, prototype)?;
        self.symbols.require_function("__divsc3", "__divsc3")?;
        let Some(CValue::Pair(real, imaginary)) = self.f.call("__divsc3", &plan, &arguments)?
        else {
            return Err(Fault::Malformed);
        };
        let mut narrow = |part| self.change_kind(part, Real::Single, format);
        Ok(Item::Pair(narrow(real)?, narrow(imaginary)?))
    }

    pub fn complex_negate(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let (format, real, imaginary) = self.complex(operation.first()?)?;
        Ok(Item::Pair(self.negate(format, real), self.negate(format, imaginary)))
    }

    pub fn compare_complexes(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        const EQUAL: i64 = 1;
        let (format, [a, b, c, d]) = self.two_complexes(operation)?;
        let real = self.compare_reals(operation, format, a, c)?;
        let imaginary = self.compare_reals(operation, format, b, d)?;
        let both = operation.integer("predicate")? == EQUAL;
        Ok(Item::Scalar(if both {
            self.f.ins().band(real, imaginary)
        } else {
            self.f.ins().bor(real, imaginary)
        }))
    }

    /// `complex.pow` and `complex.powi`.
    pub fn complex_power(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let [base, exponent] = operation.exactly()?;
        let (format, ..) = self.complex(base)?;
        let ty = CType::Complex(format.float());
        let (name, exponent_type, exponent) = if operation.name == "complex.pow" {
            (format!("cpow{}", format.suffix()), ty.clone(), self.argument(exponent, &ty)?)
        } else {
            let prefix = match format {
                Real::Single => "c",
                Real::Double => "z",
                Real::Quad => "cq",
                _ => {
                    return refuse(
                        "Flang's runtime has no integer power of a complex number of this kind",
                    );
                }
            };
            let exponent = self.scalar(exponent)?;
            let (width, c_type, machine) = match self.machine_type(exponent) {
                I8 | I16 | I32 => ("i", CType::I32, I32),
                _ => ("k", CType::I64, I64),
            };
            require(self.machine_type(exponent).is_int())?;
            (
                format!("_FortranA{prefix}pow{width}"),
                c_type,
                CValue::from(self.resize(exponent, machine, true)),
            )
        };
        let arguments = [self.argument(base, &ty)?, exponent];
        let plan =
            self.plan(Convention::C, Prototype::new([ty.clone(), exponent_type]).returning(ty))?;
        self.symbols.require_function(&name, &name)?;
        let result = self.f.call(name.as_str(), &plan, &arguments)?.required()?;
        self.received(result, self.type_of(base))
    }
}
