//! Array expressions: typed graphs, which are checked as they are built.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use cranelift_codegen::ir::Value;
use smallvec::SmallVec;

use super::elemental::Elemental;
use super::lanes::{is_floating, is_logical, lane_of};
use super::shape::{Shape, conform, shape_of};
use super::{lanes::require_computable, movement::Move, whole::Whole};
use crate::clif::Index;
use crate::descriptor::{Scalar, View, view::require_rank};
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::kernel::ir::{Operation, arithmetic};
use crate::types::ElementType;

/// Bounds a kernel's code and its stack frame.
pub(super) const MOST_NODES: usize = 20_000;

/// A Fortran expression over arrays and scalars, such as `exp(a - maxval(a))*b`.
///
/// Build one from [`View`]s, [`Scalar`]s and Rust numbers, with `+ - * /`, with `& | ^ !` for
/// logical values or bits, and with the methods here, which have Fortran's names. Then
/// [reduce](crate::Emitter::reduce_elements) or [assign](crate::Emitter::assign_elements) it: that
/// makes one vector loop, and reports any fault in the expression. To pass it to an intrinsic or a
/// procedure, [compute its elements](crate::Emitter::compute_elements), or
/// [its value](crate::Emitter::compute) if it is a scalar. Views are read only then.
///
/// Mixed operands are converted by Fortran's rules; an `f64` is `REAL(8)`, an `i32` is `INTEGER(4)`
/// and an [`Index`] is `INTEGER(8)`. Reals and complex numbers have kind 4 or 8. Integers wrap.
/// Integer division by zero is an error if the divisor is constant, and is otherwise reported at run
/// time, unless a mask or [`merge`](Self::merge) leaves that element out. An expression has 20,000
/// operands and operations at most. One that is used again counts once, unless it is moved first.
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

pub(super) type Operands = SmallVec<[Expression; 3]>;

struct Node {
    ty: ElementType,
    term: Term,
    operands: Operands,
    shape: Shape,
    traits: Traits,
    /// With a shared node counted at each use.
    tree_size: u32,
    /// Whether its subscripts start at 1, whatever view it is made of.
    is_rebased: bool,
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

#[derive(Clone, Debug)]
pub(super) enum Term {
    View(Box<View>),
    /// Stands for where a view's elements are, and for whether they are in bounds.
    Place(Box<View>),
    Scalar(Scalar),
    Index(Index),
    /// The bits of a number, or of a complex number's real part.
    Constant(u128),
    /// The numbers from 1 to its operand.
    Indices,
    Apply(Elemental),
    /// The address of a lane function of the user's.
    Call(Value),
    Move(Move),
    Whole(Whole),
    Fault(ErrorKind, String),
}

/// What holds of a node, or of any that is computed in the same loop for its sake.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    pub calls: bool,
    /// Whether it may call or report, so that it must not be computed where it is not wanted.
    pub is_delicate: bool,
    pub is_costly: bool,
    /// Whether its elements may be other than evenly spaced, when they are taken in order.
    pub is_irregular: bool,
}

/// Tells one node from another, for as long as it lives.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Identity(usize);

impl Traits {
    fn of(term: &Term, ty: ElementType, operands: &[Expression]) -> Self {
        let any = |has: fn(Self) -> bool| operands.iter().any(|it| has(it.traits()));
        let (calls, divides) = (
            matches!(term, Term::Call(_)),
            matches!(term, Term::Apply(Elemental::Basic(Operation::Divide))),
        );
        let gathers = matches!(term, Term::Move(Move::Subscript { .. }));
        let is_function =
            matches!(term, Term::Apply(Elemental::Function(_) | Elemental::Basic(Operation::Sqrt)));
        let is_irregular = match term {
            Term::Whole(_) => return Self::default(),
            Term::View(view) => !view.is_known_contiguous(),
            Term::Move(movement) => !matches!(movement, Move::Reshape),
            _ => operands.iter().any(|it| it.rank() > 0 && it.traits().is_irregular),
        };
        Self {
            calls: calls || any(|it| it.calls),
            is_delicate: calls
                || gathers
                || divides && !is_floating(ty)
                || any(|it| it.is_delicate),
            is_costly: divides || is_function || any(|it| it.is_costly),
            is_irregular,
        }
    }
}

impl Expression {
    pub(super) fn new(
        ty: ElementType,
        term: Term,
        shape: Shape,
        operands: Operands,
    ) -> Result<Self> {
        operands.iter().try_for_each(Self::require_sound)?;
        require_computable(ty)?;
        require_rank(shape.len())?;
        let tree_size = operands.iter().fold(1_u32, |size, it| size.saturating_add(it.0.tree_size));
        let traits = Traits::of(&term, ty, &operands);
        Ok(Self(Arc::new(Node { ty, term, operands, shape, traits, tree_size, is_rebased: false })))
    }

    /// One whose operands conform.
    pub(super) fn elementwise(ty: ElementType, term: Term, operands: Operands) -> Result<Self> {
        let shape = operands.iter().try_fold(Shape::new(), |all, it| conform(&all, it.shape()))?;
        Self::new(ty, term, shape, operands)
    }

    pub(super) fn leaf(ty: ElementType, term: Term) -> Self {
        let shape = match &term {
            Term::View(view) | Term::Place(view) => shape_of(view),
            _ => Shape::new(),
        };
        Self::or_fault(Self::new(ty, term, shape, Operands::new()))
    }

    /// The result of an operation that changes no element. As any result, it has lower bounds of 1.
    pub(super) fn rebased(&self) -> Self {
        if (0..self.rank()).all(|axis| self.lower_bound(axis) == 1.into()) {
            return self.clone();
        }
        let (term, operands, shape) =
            (self.term().clone(), self.0.operands.clone(), self.shape().clone());
        Self(Arc::new(Node { term, operands, shape, is_rebased: true, ..*self.0 }))
    }

    pub(super) fn is_rebased(&self) -> bool {
        self.0.is_rebased
    }

    pub(super) fn or_fault(outcome: Result<Self>) -> Self {
        outcome.unwrap_or_else(|error| {
            let (ty, term) = (ElementType::INTEGER4, Term::Fault(error.kind(), error.to_string()));
            let (operands, shape, traits) = Default::default();
            Self(Arc::new(Node {
                ty,
                term,
                operands,
                shape,
                traits,
                tree_size: 1,
                is_rebased: false,
            }))
        })
    }

    /// What `build` makes of sound operands. A fault of its own is said to be in that intrinsic.
    pub(super) fn intrinsic(
        name: &str,
        operands: &[&Self],
        build: impl FnOnce() -> Result<Self>,
    ) -> Self {
        let built = || build().and_then(|it| it.require_sound().map(|()| it));
        let sound = operands.iter().try_for_each(|operand| operand.require_sound());
        Self::or_fault(sound.and_then(|()| built().map_err(|error| error.within(name))))
    }

    pub(super) fn whole(ty: ElementType, number: i128) -> Self {
        Self::leaf(ty, Term::Constant(arithmetic::wrap(lane_of(ty), number as u128)))
    }

    pub(super) fn real(ty: ElementType, number: f64) -> Self {
        Self::leaf(ty, Term::Constant(arithmetic::from_real(lane_of(ty), number)))
    }

    /// A small number, or for 0 false, in its own type.
    pub(super) fn like(&self, number: i8) -> Self {
        match is_floating(self.ty()) {
            true => Self::real(self.ty(), number.into()),
            false => Self::whole(self.ty(), number.into()),
        }
    }

    /// The integer, if it is a constant.
    pub(super) fn constant(&self) -> Option<i128> {
        match self.term() {
            Term::Constant(bits) if !is_floating(self.ty()) => {
                Some(arithmetic::as_signed(lane_of(self.ty()), *bits))
            }
            _ => None,
        }
    }

    pub(crate) fn ty(&self) -> ElementType {
        self.0.ty
    }

    pub(super) fn term(&self) -> &Term {
        &self.0.term
    }

    pub(super) fn operands(&self) -> &[Self] {
        &self.0.operands
    }

    pub(super) fn shape(&self) -> &Shape {
        &self.0.shape
    }

    pub(super) fn traits(&self) -> Traits {
        self.0.traits
    }

    pub(super) fn identity(&self) -> Identity {
        Identity(Arc::as_ptr(&self.0).addr())
    }

    /// The number of its dimensions.
    pub fn rank(&self) -> usize {
        self.0.shape.len()
    }

    /// The first fault in building it. A fault replaces every node above it.
    pub(crate) fn require_sound(&self) -> Result<()> {
        match self.term() {
            Term::Fault(kind, message) => Err(Error::new(*kind, message)),
            _ => Ok(()),
        }
    }

    /// A logical value of any kind is given to the user as a default one.
    pub(super) fn result_type(&self) -> ElementType {
        if is_logical(self.ty()) { ElementType::LOGICAL4 } else { self.ty() }
    }

    /// Whether it can be repeated a few times at little cost.
    pub(super) fn is_small(&self) -> bool {
        self.0.tree_size <= 32
    }

    /// Conversions may be implied, so they do not count towards the limit.
    pub(super) fn is_counted(&self) -> bool {
        !matches!(self.term(), Term::Apply(Elemental::Convert))
    }
}

/// Each distinct node of these expressions, after its operands, from left to right.
pub(super) fn nodes<'e>(roots: &[&'e Expression]) -> Result<Vec<&'e Expression>> {
    roots.iter().try_for_each(|root| root.require_sound())?;
    let (mut seen, mut order, mut counted) = (HashSet::new(), Vec::new(), 0);
    let mut stack = Vec::from_iter(roots.iter().rev().map(|root| (*root, false)));
    while let Some((node, is_ready)) = stack.pop() {
        if is_ready {
            order.push(node);
        } else if seen.insert(node.identity()) {
            counted += usize::from(node.is_counted());
            require_size(counted, seen.len())?;
            stack.push((node, true));
            stack.extend(node.operands().iter().rev().map(|operand| (operand, false)));
        }
    }
    Ok(order)
}

pub(super) fn require_size(counted: usize, all: usize) -> Result<()> {
    let fits = counted <= MOST_NODES && all <= 3 * MOST_NODES;
    ensure!(fits, Limit, "an expression has {MOST_NODES} operands and operations at most");
    Ok(())
}
