//! Element expressions: typed trees that can be evaluated at any number of lanes.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::lanes::Pack;
use crate::descriptor::{Scalar, View};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::types::{Category, ElementType};

/// Bounds the depth of every recursion over a tree, and the size of a loop's body.
const MAX_NODES: usize = 500;

/// An elemental Fortran expression over conformable arrays and scalars, such as `a*b + c`.
///
/// Build one from [`View`]s, [`Scalar`]s and Rust numbers, with `+ - * /`, with `& | ^ !` for
/// logical values or bits, and with the methods here. Then
/// [reduce](crate::Emitter::reduce_elements) or [assign](crate::Emitter::assign_elements) it: that
/// makes one vector loop, with no temporary, and reports any fault in the expression. To pass it to
/// an intrinsic or a procedure, [compute its elements](crate::Emitter::compute_elements), or
/// [its value](crate::Emitter::compute) if it is a scalar. Views are read only then.
///
/// Mixed operands are converted by Fortran's rules; an `f64` is `REAL(8)` and an `i32` is
/// `INTEGER(4)`. Reals and complex numbers have kind 4 or 8. Integers wrap. Integer division by
/// zero is an error if the divisor is constant, and is otherwise reported at run time, unless a mask
/// or [`merge`](Self::merge) leaves that element out. An expression has 500 operands and operations
/// at most.
#[derive(Clone)]
pub struct Expression(Arc<Node>);

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Expression");
        fields.field("ty", &self.ty());
        // Formatting takes many frames for each level, and a deep tree would exhaust the stack.
        match self.size() {
            ..=64 => fields.field("term", self.term()).finish(),
            size => fields.field("size", &size).finish_non_exhaustive(),
        }
    }
}

struct Node {
    ty: ElementType,
    term: Term,
    size: usize,
    varies: bool,
}

#[derive(Debug)]
pub(super) enum Term {
    View(Box<View>),
    /// A view that is bound to a loop nest, by its place there.
    Operand(usize),
    Scalar(Pack),
    /// The bits of a number, or of a complex number's real part.
    Constant(u128),
    Apply(Operation, Vec<Expression>),
    Fault(ErrorKind, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Abs,
    Sqrt,
    Conjugate,
    /// Keeps the first operand on a tie, and if either is NaN.
    Max,
    Min,
    And,
    Or,
    Xor,
    Not,
    Equal,
    Less,
    LessOrEqual,
    Merge,
    Convert,
}

impl Operation {
    pub fn takes(self, category: Category) -> bool {
        use Category::*;
        let categories: &[_] = match self {
            Self::Add | Self::Subtract | Self::Multiply => &[Integer, Unsigned, Real, Complex],
            Self::Negate | Self::Conjugate => &[Integer, Unsigned, Real, Complex],
            Self::Divide | Self::Abs => &[Integer, Real],
            Self::Sqrt => &[Real],
            Self::Max | Self::Min | Self::Less | Self::LessOrEqual => &[Integer, Unsigned, Real],
            Self::And | Self::Or | Self::Xor | Self::Not => &[Integer, Unsigned, Logical],
            Self::Equal | Self::Merge | Self::Convert => return true,
        };
        categories.contains(&category)
    }
}

impl Expression {
    fn new(ty: ElementType, term: Term) -> Self {
        let (size, varies) = match &term {
            Term::Apply(_, operands) => (
                1 + operands.iter().map(Self::size).sum::<usize>(),
                operands.iter().any(Self::varies),
            ),
            Term::View(view) => (1, view.rank() > 0),
            other => (1, matches!(other, Term::Operand(_))),
        };
        Self(Arc::new(Node { ty, term, size, varies }))
    }

    pub(super) fn leaf(ty: ElementType, term: Term) -> Self {
        Self::or_fault(require_computable(ty).map(|()| Self::new(ty, term)))
    }

    fn or_fault(outcome: Result<Self>) -> Self {
        outcome.unwrap_or_else(|error| {
            Self::new(ElementType::INTEGER4, Term::Fault(error.kind(), error.to_string()))
        })
    }

    /// An integer in any type.
    pub(super) fn whole(ty: ElementType, number: i128) -> Self {
        match ty.category() {
            Category::Real | Category::Complex => Self::real(ty, number as f64),
            _ => Self::leaf(ty, Term::Constant(number as u128)),
        }
    }

    pub(super) fn real(ty: ElementType, number: f64) -> Self {
        let bits = if ty.kind() == 4 { (number as f32).to_bits().into() } else { number.to_bits() };
        Self::leaf(ty, Term::Constant(bits.into()))
    }

    pub(super) fn operand(ty: ElementType, place: usize) -> Self {
        Self::leaf(ty, Term::Operand(place))
    }

    pub(super) fn of_values(ty: ElementType, values: &[cranelift_codegen::ir::Value]) -> Self {
        Self::leaf(ty, Term::Scalar(values.into()))
    }

    pub(super) fn ty(&self) -> ElementType {
        self.0.ty
    }

    pub(super) fn term(&self) -> &Term {
        &self.0.term
    }

    pub(super) fn size(&self) -> usize {
        self.0.size
    }

    /// Whether it differs from element to element.
    pub(super) fn varies(&self) -> bool {
        self.0.varies
    }

    /// The first fault in building it. A fault replaces every node above it.
    pub(super) fn require_sound(&self) -> Result<()> {
        match self.term() {
            Term::Fault(kind, message) => Err(Error::new(*kind, message)),
            _ => Ok(()),
        }
    }

    /// The same for an expression of the user's, which leaves room for what kernels add to it.
    pub(super) fn require_within_limit(&self) -> Result<()> {
        self.require_sound()?;
        require_size(self.size(), MAX_NODES)
    }

    /// Applies an operation to operands that are first converted to one type.
    pub(super) fn apply(operation: Operation, operands: &[&Self]) -> Self {
        Self::or_fault(Self::try_apply(operation, operands))
    }

    fn try_apply(operation: Operation, operands: &[&Self]) -> Result<Self> {
        operands.iter().try_for_each(|operand| operand.require_sound())?;
        let (numbers, mask) = operands.split_at(operands.len().min(2));
        let ty = numbers.iter().try_fold(numbers[0].ty(), |ty, next| promote(ty, next.ty()))?;
        ensure!(operation.takes(ty.category()), ArgumentType, "{operation:?} does not take {ty}");
        ensure!(
            operation != Operation::Divide || ty.kind() < 16,
            Unsupported,
            "Cranelift cannot divide {ty}"
        );
        // A logical value is as wide as what it came from or selects, so that lanes line up.
        let logical = ElementType::new(Category::Logical, ty.kind().min(8))?;
        let numbers = numbers.iter().map(|number| number.try_convert(ty));
        let operands = numbers.chain(mask.iter().map(|mask| mask.try_convert(logical)));
        let compares =
            matches!(operation, Operation::Equal | Operation::Less | Operation::LessOrEqual);
        let term = Term::Apply(operation, operands.collect::<Result<_>>()?);
        Self::bounded(if compares { logical } else { ty }, term)
    }

    fn bounded(ty: ElementType, term: Term) -> Result<Self> {
        let expression = Self::new(ty, term);
        require_size(expression.size(), 4 * MAX_NODES).map(|()| expression)
    }

    /// `INT`, `REAL`, `CMPLX` or `LOGICAL`, to that type. A real that is too large for an integer
    /// gives the nearest one, and NaN gives 0.
    #[must_use]
    pub fn convert(&self, ty: ElementType) -> Self {
        Self::or_fault(self.try_convert(ty))
    }

    fn try_convert(&self, to: ElementType) -> Result<Self> {
        use Category::*;
        self.require_sound()?;
        let from = self.ty();
        if from == to {
            return Ok(self.clone());
        }
        require_computable(to)?;
        let numeric = |ty: ElementType| matches!(ty.category(), Integer | Real | Complex);
        if from.category() != to.category() {
            ensure!(
                numeric(from) && numeric(to),
                ArgumentType,
                "{from} stands where {to} is needed"
            );
            ensure!(
                from.kind().max(to.kind()) < 16,
                Unsupported,
                "Cranelift cannot convert {from} to {to}"
            );
        }
        Self::bounded(to, Term::Apply(Operation::Convert, vec![self.clone()]))
    }

    /// The same tree with some leaves replaced by others of the same type.
    pub(super) fn replace(
        &self,
        by: &mut dyn FnMut(&Self) -> Result<Option<Term>>,
    ) -> Result<Self> {
        let term = match self.term() {
            Term::Apply(operation, operands) => {
                let operands = operands.iter().map(|operand| operand.replace(by));
                Some(Term::Apply(*operation, operands.collect::<Result<_>>()?))
            }
            _ => by(self)?,
        };
        Ok(term.map_or_else(|| self.clone(), |term| Self::new(self.ty(), term)))
    }

    /// Every leaf, from left to right.
    pub(super) fn leaves<'e>(&'e self, found: &mut Vec<&'e Self>) {
        match self.term() {
            Term::Apply(_, operands) => operands.iter().for_each(|operand| operand.leaves(found)),
            _ => found.push(self),
        }
    }

    /// Hashes all that the code of a bound expression depends on, which its scalars' values are not.
    pub(super) fn hash_structure(&self, hasher: &mut impl Hasher) {
        (self.ty(), std::mem::discriminant(self.term())).hash(hasher);
        match self.term() {
            Term::Operand(place) => place.hash(hasher),
            Term::Constant(bits) => bits.hash(hasher),
            Term::Apply(operation, operands) => {
                operation.hash(hasher);
                operands.iter().for_each(|operand| operand.hash_structure(hasher));
            }
            _ => {}
        }
    }
}

fn require_size(size: usize, limit: usize) -> Result<()> {
    ensure!(size <= limit, Limit, "an expression has {MAX_NODES} operands and operations at most");
    Ok(())
}

fn require_computable(ty: ElementType) -> Result<()> {
    let computable = match ty.category() {
        Category::Integer | Category::Unsigned | Category::Logical => true,
        Category::Real | Category::Complex => matches!(ty.kind(), 4 | 8),
        _ => false,
    };
    ensure!(computable, UnsupportedType, "generated loops cannot compute with {ty}");
    Ok(())
}

/// The type of a mixed operation (F2018 10.1.9.3).
fn promote(a: ElementType, b: ElementType) -> Result<ElementType> {
    use Category::*;
    let kind = a.kind().max(b.kind());
    match (a.category(), b.category()) {
        (first, second) if first == second => ElementType::new(first, kind),
        (Integer, Real | Complex) => Ok(b),
        (Real | Complex, Integer) => Ok(a),
        (Real, Complex) | (Complex, Real) => ElementType::new(Complex, kind),
        _ => Err(error!(ArgumentType, "{a} and {b} cannot meet in one operation")),
    }
}

impl From<&View> for Expression {
    fn from(view: &View) -> Self {
        Self::leaf(view.ty(), Term::View(Box::new(view.clone())))
    }
}

impl From<Scalar> for Expression {
    fn from(scalar: Scalar) -> Self {
        let values = std::iter::once(scalar.value()).chain(scalar.imaginary());
        Self::leaf(scalar.ty(), Term::Scalar(values.collect()))
    }
}
