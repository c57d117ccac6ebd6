//! From FIR's function types to the library's call plans.

use std::{collections::HashMap, rc::Rc};

use super::{Representation, Unit};
use crate::Codegen;
use crate::abi::{CType, CallPlan, Convention, Float, Prototype, StructType};
use crate::compiler::fir::{Operation, Real, Type, TypeId, with_stack};
use crate::error::{Result, error};

#[derive(Default)]
pub struct Plans(HashMap<(Convention, Prototype), Rc<CallPlan>>);

impl Plans {
    pub fn get(
        &mut self,
        codegen: &Codegen,
        convention: Convention,
        prototype: Prototype,
    ) -> Result<Rc<CallPlan>> {
        let key = (convention, prototype);
        if let Some(plan) = self.0.get(&key) {
            return Ok(plan.clone());
        }
        let plan = Rc::new(CallPlan::new(codegen.target(), convention, &key.1)?);
        Ok(self.0.entry(key).or_insert(plan).clone())
    }
}

/// How a function gives its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// As a C function would, if there is one.
    Returned,
    /// In memory, whose address is an ordinary first argument.
    Hidden,
    /// In a character buffer, which FIR already lists as the first two arguments.
    Buffer,
}

/// Whose rules a call follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    C,
    Flang,
    /// Flang's, but REAL(10) travels as the `f128` that stands for it, and not through memory. For a
    /// procedure that only the program calls, and only by name.
    Private,
}

impl Rules {
    pub fn new(binds_c: bool) -> Self {
        if binds_c { Self::C } else { Self::Flang }
    }
}

/// How a function of FIR is called.
#[derive(Clone)]
pub struct Signature {
    pub plan: Rc<CallPlan>,
    pub delivery: Delivery,
}

impl Real {
    /// Kind 3 has no C type, but travels as kind 2 does.
    pub fn float(self) -> Float {
        match self {
            Self::Half | Self::Brain => Float::F16,
            Self::Single => Float::F32,
            Self::Double => Float::F64,
            Self::Extended => Float::F80,
            Self::Quad => Float::F128,
        }
    }

    pub fn c_type(self) -> CType {
        CType::Float(self.float())
    }
}

impl Unit {
    pub fn signature_of(
        &self,
        plans: &mut Plans,
        function: &Operation,
        rules: Rules,
    ) -> Result<Signature> {
        let Type::Function { parameters, results } =
            &self.fir.types[function.ty("function_type")?]
        else {
            return Err(error!(InvalidFir, "its `function_type` is not that of a function"));
        };
        self.signature(plans, parameters, results, rules)
    }

    pub fn signature(
        &self,
        plans: &mut Plans,
        parameters: &[TypeId],
        results: &[TypeId],
        rules: Rules,
    ) -> Result<Signature> {
        let mut c_types =
            parameters.iter().map(|ty| self.parameter_type(*ty)).collect::<Result<Vec<_>>>()?;
        let (delivery, mut result) = match *results {
            [] => (Delivery::Returned, None),
            [ty] => match (&self.fir.types[ty], self.fir.types.representation(ty)) {
                (Type::None, _) => (Delivery::Returned, None),
                (Type::CharacterBox { .. }, _) => (Delivery::Buffer, None),
                (Type::Record(name), _) if rules == Rules::C || is_c_address(name) => {
                    (Delivery::Returned, Some(self.c_type(ty)?))
                }
                (_, Representation::Box | Representation::Aggregate) => (Delivery::Hidden, None),
                _ => (Delivery::Returned, Some(self.c_type(ty)?)),
            },
            _ => return Err(error!(Unsupported, "a function has one result at most")),
        };
        if delivery == Delivery::Hidden {
            c_types.insert(0, CType::Pointer);
        }
        for ty in c_types.iter_mut().chain(&mut result).filter(|_| rules == Rules::Private) {
            if let CType::Float(float @ Float::F80) = ty {
                *float = Float::F128;
            }
        }
        let convention = if rules == Rules::C { Convention::C } else { Convention::Flang };
        Ok(Signature {
            plan: plans.get(
                &self.codegen,
                convention,
                Prototype::new(c_types).returning(result),
            )?,
            delivery,
        })
    }

    fn parameter_type(&self, ty: TypeId) -> Result<CType> {
        let types = &self.fir.types;
        match &types[ty] {
            Type::CharacterBox { .. } => Ok(CType::Character),
            // A character function and its length.
            Type::Tuple(parts) if parts.len() == 2 && types[parts[0]] == Type::ProcedureBox => {
                Ok(CType::Character)
            }
            Type::Box { .. } => Ok(CType::Pointer),
            _ => self.c_type(ty),
        }
    }

    fn c_type(&self, ty: TypeId) -> Result<CType> {
        use CType::*;
        let types = &self.fir.types;
        let unfit = || error!(InvalidFir, "{} cannot be passed by value", types.spell(ty));
        let sized = |bytes: u64, choices: [CType; 5]| {
            choices.into_iter().nth(bytes.trailing_zeros() as usize).ok_or_else(unfit)
        };
        // A type that has a size is finite.
        let size = self.size(ty)?;
        match types[ty] {
            Type::Integer { bits: 1, .. } => Ok(Bool),
            Type::Integer { unsigned: true, .. } => sized(size, [U8, U16, U32, U64, U128]),
            Type::Integer { .. }
            | Type::Logical { .. }
            | Type::Character { length: Some(1), .. } => sized(size, [I8, I16, I32, I64, I128]),
            Type::Real(format) => Ok(format.c_type()),
            Type::Complex(part) => match types[part] {
                Type::Real(format) => Ok(Complex(format.float())),
                _ => Err(unfit()),
            },
            Type::Record(_) | Type::Tuple(_) if size <= MAX_BY_VALUE => {
                let mut fields = Vec::new();
                for field in types.fields(ty) {
                    let element = types.element(*field);
                    let count = self.size(*field)?.checked_div(self.size(element)?).unwrap_or(0);
                    if count > 0 {
                        fields.push((with_stack(|| self.c_type(element))?, count as u32));
                    }
                }
                Ok(StructType::new(fields)?.into())
            }
            Type::Record(_) | Type::Tuple(_) => {
                Err(error!(Limit, "a VALUE argument takes {MAX_BY_VALUE} bytes at most"))
            }
            _ if matches!(self.fir.types.representation(ty), Representation::Scalar(_)) => {
                Ok(Pointer)
            }
            Type::Character { .. } | Type::Box { .. } if size <= MAX_BY_VALUE => {
                let unit = self.layout(ty)?.align;
                Ok(StructType::new([(
                    sized(unit, [I8, I16, I32, I64, I128])?,
                    (size / unit) as u32,
                )])?
                .into())
            }
            _ => Err(unfit()),
        }
    }
}

const MAX_BY_VALUE: u64 = 1 << 20;

/// `C_PTR` and `C_FUNPTR` come back in a register even without BIND(C).
fn is_c_address(record: &str) -> bool {
    matches!(record.strip_prefix("_QM__fortran_builtinsT__builtin_c_"), Some("ptr" | "funptr"))
}
