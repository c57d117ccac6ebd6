//! Element expressions: typed graphs, which are checked as they are built.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::elemental::{Elemental, is_logical, lane_of};
use crate::descriptor::{Scalar, View};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::kernel::ir::{Operation, arithmetic};
use crate::types::{Category, ElementType};

/// Bounds a kernel's code and its stack frame.
const MOST_NODES: usize = 20_000;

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
/// or [`merge`](Self::merge) leaves that element out. An expression has 20,000 operands and
/// operations at most, and one that is used again counts once.
#[derive(Clone)]
pub struct Expression(Arc<Node>);

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Expression");
        fields.field("ty", &self.ty()).field("rank", &self.rank());
        // A shared node would be printed at each use, and a deep one would exhaust the stack.
        match self.0.tree_size {
            ..=64 => fields.field("term", self.term()).field("operands", &self.operands()).finish(),
            _ => fields.finish_non_exhaustive(),
        }
    }
}

struct Node {
    ty: ElementType,
    term: Term,
    operands: SmallVec<[Expression; 3]>,
    rank: usize,
    /// With a shared node counted at each use.
    tree_size: u32,
}

/// Without recursion, so that any depth will do.
impl Drop for Node {
    fn drop(&mut self) {
        while let Some(Expression(operand)) = self.operands.pop() {
            if let Some(mut last) = Arc::into_inner(operand) {
                self.operands.append(&mut last.operands);
            }
        }
    }
}

#[derive(Debug)]
pub(super) enum Term {
    View(Box<View>),
    Scalar(Scalar),
    /// The bits of a number, or of a complex number's real part.
    Constant(u128),
    Apply(Elemental),
    Fault(ErrorKind, String),
}

/// Tells one node from another, for as long as it lives.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Identity(usize);

impl Expression {
    fn new(ty: ElementType, term: Term, operands: SmallVec<[Self; 3]>) -> Self {
        let rank = match &term {
            Term::View(view) => view.rank(),
            _ => operands.iter().map(Self::rank).find(|rank| *rank > 0).unwrap_or(0),
        };
        let tree_size = operands.iter().fold(1_u32, |size, it| size.saturating_add(it.0.tree_size));
        Self(Arc::new(Node { ty, term, operands, rank, tree_size }))
    }

    fn leaf(ty: ElementType, term: Term) -> Self {
        Self::or_fault(require_computable(ty).map(|()| Self::new(ty, term, SmallVec::new())))
    }

    fn or_fault(outcome: Result<Self>) -> Self {
        outcome.unwrap_or_else(|error| {
            let fault = Term::Fault(error.kind(), error.to_string());
            Self::new(ElementType::INTEGER4, fault, SmallVec::new())
        })
    }

    pub(super) fn whole(ty: ElementType, number: i128) -> Self {
        Self::leaf(ty, Term::Constant(arithmetic::wrap(lane_of(ty), number as u128)))
    }

    pub(super) fn real(ty: ElementType, number: f64) -> Self {
        Self::leaf(ty, Term::Constant(arithmetic::from_real(lane_of(ty), number)))
    }

    pub(super) fn ty(&self) -> ElementType {
        self.0.ty
    }

    pub(super) fn term(&self) -> &Term {
        &self.0.term
    }

    pub(super) fn operands(&self) -> &[Self] {
        &self.0.operands
    }

    pub(super) fn identity(&self) -> Identity {
        Identity(Arc::as_ptr(&self.0).addr())
    }

    /// The rank of its first array, or 0 if it has none.
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// The first fault in building it. A fault replaces every node above it.
    pub(super) fn require_sound(&self) -> Result<()> {
        match self.term() {
            Term::Fault(kind, message) => Err(Error::new(*kind, message)),
            _ => Ok(()),
        }
    }

    /// Applies an operation to operands that are first converted to one type.
    pub(super) fn apply(operation: Elemental, operands: &[&Self]) -> Self {
        Self::or_fault(Self::try_apply(operation, operands))
    }

    fn try_apply(operation: Elemental, operands: &[&Self]) -> Result<Self> {
        use Operation::*;
        operands.iter().try_for_each(|operand| operand.require_sound())?;
        let (numbers, mask) = operands.split_at(operands.len().min(2));
        let ty = numbers.iter().try_fold(numbers[0].ty(), |ty, next| promote(ty, next.ty()))?;
        ensure!(
            operation.takes(ty.category()),
            ArgumentType,
            "{} does not take {ty}",
            operation.name()
        );
        ensure!(
            operation != Elemental::Basic(Divide) || ty.kind() < 16,
            Unsupported,
            "Cranelift cannot divide {ty}"
        );
        let numbers = numbers.iter().map(|number| number.try_convert(ty));
        let operands =
            numbers.chain(mask.iter().map(|mask| mask.try_convert(ElementType::LOGICAL4)));
        let compares = matches!(operation, Elemental::Basic(Equal | Less | LessOrEqual));
        let ty = if compares { ElementType::LOGICAL4 } else { ty };
        Ok(Self::new(ty, Term::Apply(operation), operands.collect::<Result<_>>()?))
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
        Ok(match self.term() {
            Term::Constant(bits) => Self::leaf(
                to,
                Term::Constant(arithmetic::convert(*bits, lane_of(from), lane_of(to))),
            ),
            _ => Self::new(to, Term::Apply(Elemental::Convert), [self.clone()][..].into()),
        })
    }

    /// A logical value of any kind is given to the user as a default one.
    pub(super) fn result_type(&self) -> ElementType {
        if is_logical(self.ty()) { ElementType::LOGICAL4 } else { self.ty() }
    }
}

/// Each distinct node of these expressions, after its operands, from left to right.
pub(super) fn nodes<'e>(roots: &[&'e Expression]) -> Vec<&'e Expression> {
    limited_nodes(roots, usize::MAX)
}

/// The same, or an error for a fault or for too many. Conversions, which may be implied, are free.
pub(super) fn require_nodes<'e>(roots: &[&'e Expression]) -> Result<Vec<&'e Expression>> {
    roots.iter().try_for_each(|root| root.require_sound())?;
    let nodes = limited_nodes(roots, 3 * MOST_NODES);
    let counted =
        nodes.iter().filter(|node| !matches!(node.term(), Term::Apply(Elemental::Convert)));
    let fits = !nodes.is_empty() && counted.count() <= MOST_NODES;
    ensure!(fits, Limit, "an expression has {MOST_NODES} operands and operations at most");
    Ok(nodes)
}

/// None at all, if there are more than `most`.
fn limited_nodes<'e>(roots: &[&'e Expression], most: usize) -> Vec<&'e Expression> {
    let (mut seen, mut order) = (HashSet::new(), Vec::new());
    let mut stack = Vec::from_iter(roots.iter().rev().map(|root| (*root, false)));
    while let Some((node, is_ready)) = stack.pop() {
        if is_ready {
            order.push(node);
        } else if seen.len() > most {
            return Vec::new();
        } else if seen.insert(node.identity()) {
            stack.push((node, true));
            stack.extend(node.operands().iter().rev().map(|operand| (operand, false)));
        }
    }
    order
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
        Self::leaf(scalar.ty(), Term::Scalar(scalar))
    }
}
