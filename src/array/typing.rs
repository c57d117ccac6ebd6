//! Fortran's rules for the types of operands, and conversions.

use super::elemental::{Elemental, Method};
use super::expression::{Expression, Operands, Term};
use super::lanes::require_computable;
use super::lanes::{is_logical, lane_of};
use crate::error::{Result, ensure, error};
use crate::kernel::ir::{Operation, arithmetic};
use crate::types::{Category, Category::*, ElementType};

/// The type of an elemental function's result.
#[derive(Clone, Copy)]
pub(super) enum Gives {
    /// That of its operands.
    Same,
    Type(ElementType),
    /// That kind, in another category.
    Category(Category),
}

impl Expression {
    /// Applies an operation to operands that are first converted to one type.
    pub(super) fn apply(operation: Operation, operands: &[&Self]) -> Self {
        use Operation::*;
        let (name, takes): (_, &[_]) = match operation {
            Add => ("`+`", NUMBERS),
            Subtract | Negate => ("`-`", NUMBERS),
            Multiply => ("`*`", NUMBERS),
            Divide => ("`/`", NUMBERS),
            Abs => ("ABS", &[Integer, Real]),
            Sqrt => ("SQRT", &[Real]),
            Max => ("MAX", ORDERED),
            Min => ("MIN", ORDERED),
            Less | LessOrEqual => ("a comparison of size", ORDERED),
            And => ("`&`", BITS),
            Or => ("`|`", BITS),
            Xor => ("`^`", BITS),
            Not => ("`!`", BITS),
            _ => ("`equal`", &[Integer, Unsigned, Real, Complex, Logical]),
        };
        Self::or_fault(unify(name, takes, operands).and_then(|operands| {
            let compares = matches!(operation, Equal | Less | LessOrEqual);
            let ty = if compares { ElementType::LOGICAL4 } else { operands[0].ty() };
            Self::elementwise(ty, Term::Apply(Elemental::Basic(operation)), operands)
        }))
    }

    /// The same for an intrinsic function. Its `counts` come last, and are integers of any kind.
    pub(super) fn function(
        (name, takes, gives): (&str, &[Category], Gives),
        numbers: &[&Self],
        counts: &[&Self],
        method: Method,
    ) -> Self {
        Self::or_fault(unify(name, takes, numbers).and_then(|mut operands| {
            for count in counts {
                operands.extend(unify(name, &[Integer], &[count])?);
            }
            let ty = match gives {
                Gives::Same => operands[0].ty(),
                Gives::Type(ty) => ty,
                Gives::Category(category) => ElementType::new(category, operands[0].ty().kind())?,
            };
            Self::elementwise(ty, Term::Apply(Elemental::Function(method)), operands)
        }))
    }

    /// `MERGE(self, otherwise, mask)`: itself where the mask is true. An element that is not chosen
    /// is never reported.
    #[must_use]
    pub fn merge(&self, otherwise: impl Into<Self>, mask: impl Into<Self>) -> Self {
        let (otherwise, mask) = (otherwise.into(), mask.into());
        let takes = &[Integer, Unsigned, Real, Complex, Logical];
        Self::or_fault(unify("MERGE", takes, &[self, &otherwise]).and_then(|mut operands| {
            operands.insert(0, mask.assigned_to(ElementType::LOGICAL4)?);
            Self::elementwise(operands[1].ty(), Term::Apply(Elemental::Merge), operands)
        }))
    }

    /// `INT`, `UINT`, `REAL`, `CMPLX` or `LOGICAL`, to that type. A real that is too large for an
    /// integer gives the nearest one, and NaN gives 0. A logical value gives the number 1 or 0.
    #[must_use]
    pub fn convert(&self, ty: ElementType) -> Self {
        Self::or_fault(match (self.ty().category(), ty.category()) {
            (Logical, Integer | Unsigned | Real | Complex)
            | (Integer, Unsigned)
            | (Unsigned, Integer) => self.converted(ty),
            _ => self.assigned_to(ty),
        })
        .rebased()
    }

    /// The conversions that need not be asked for.
    pub(super) fn assigned_to(&self, to: ElementType) -> Result<Self> {
        self.require_sound()?;
        require_computable(to)?;
        let (from, numeric) =
            (self.ty(), |ty: ElementType| matches!(ty.category(), Integer | Real | Complex));
        let [given, needed] = [from, to].map(described);
        let is_allowed = from.category() == to.category() || numeric(from) && numeric(to);
        ensure!(is_allowed, ArgumentType, "{given} stands where {needed} is needed");
        self.converted(to)
    }

    fn converted(&self, to: ElementType) -> Result<Self> {
        require_computable(to)?;
        Ok(match self.term() {
            _ if self.ty() == to => self.clone(),
            Term::Constant(bits) => Self::leaf(
                to,
                Term::Constant(arithmetic::convert(*bits, lane_of(self.ty()), lane_of(to))),
            ),
            _ => Self::elementwise(to, Term::Apply(Elemental::Convert), [self.clone()][..].into())?,
        })
    }
}

pub(super) const NUMBERS: &[Category] = &[Integer, Unsigned, Real, Complex];
pub(super) const ORDERED: &[Category] = &[Integer, Unsigned, Real];
const BITS: &[Category] = &[Integer, Unsigned, Logical];

/// A mask's kind is not the user's choice, so it goes unnamed.
pub(super) fn described(ty: ElementType) -> String {
    if is_logical(ty) { "LOGICAL".into() } else { ty.to_string() }
}

/// The operands in one type, which is of one of these categories.
pub(super) fn unify(name: &str, takes: &[Category], operands: &[&Expression]) -> Result<Operands> {
    operands.iter().try_for_each(|operand| operand.require_sound())?;
    let ty = operands.iter().try_fold(operands[0].ty(), |ty, next| promote(ty, next.ty()))?;
    ensure!(takes.contains(&ty.category()), ArgumentType, "{name} does not take {}", described(ty));
    operands.iter().map(|operand| operand.converted(ty)).collect()
}

/// The type of a mixed operation (F2018 10.1.9.3). An unsigned integer meets only its like.
fn promote(a: ElementType, b: ElementType) -> Result<ElementType> {
    let is_mixed = (a.category() == Unsigned) != (b.category() == Unsigned);
    a.combined_with(b).ok().filter(|_| !is_mixed).ok_or_else(|| {
        error!(ArgumentType, "{} and {} cannot meet in one operation", described(a), described(b))
    })
}
