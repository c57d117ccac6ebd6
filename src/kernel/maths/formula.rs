//! Nodes written as arithmetic. A formula is rounded as it is written: nothing in it is fused later.

use std::cell::RefCell;
use std::ops;

use crate::kernel::ir::{Graph, Lane, NodeId, Operation, Operation::*, Term, arithmetic::limits};

pub(crate) struct Formula {
    graph: RefCell<Graph>,
    pub has_fma: bool,
}

/// A real, an integer or a mask.
#[derive(Clone, Copy)]
pub(crate) struct Number<'f> {
    pub formula: &'f Formula,
    pub node: NodeId,
}

/// Lends a graph to a formula.
pub fn with_formula<T>(graph: &mut Graph, has_fma: bool, body: impl FnOnce(&Formula) -> T) -> T {
    let formula = Formula { graph: RefCell::new(std::mem::take(graph)), has_fma };
    let result = body(&formula);
    *graph = formula.graph.into_inner();
    result
}

impl Formula {
    pub fn number(&self, node: NodeId) -> Number<'_> {
        Number { formula: self, node }
    }
}

/// A number, or a literal that takes another's type.
pub(crate) trait Operand<'f>: Copy {
    fn like(self, other: Number<'f>) -> Number<'f>;
}

impl<'f> Operand<'f> for Number<'f> {
    fn like(self, _: Self) -> Self {
        self
    }
}

impl<'f> Operand<'f> for f64 {
    fn like(self, other: Number<'f>) -> Number<'f> {
        other.then(|graph| graph.number(graph[other.node].lane, self))
    }
}

impl<'f> Number<'f> {
    fn then(self, make: impl FnOnce(&mut Graph) -> NodeId) -> Self {
        self.formula.number(make(&mut self.formula.graph.borrow_mut()))
    }

    pub fn lane(self) -> Lane {
        self.formula.graph.borrow()[self.node].lane
    }

    /// The first for a real of 4 bytes, and the second for one of 8.
    pub fn by_kind<T: Copy>(self, choices: [T; 2]) -> T {
        choices[usize::from(self.lane().bytes / 8)]
    }

    pub fn unary(self, operation: Operation) -> Self {
        self.then(|graph| graph.unary(operation, self.node))
    }

    pub fn binary(self, operation: Operation, other: impl Operand<'f>) -> Self {
        let other = other.like(self);
        self.then(|graph| {
            let [a, b] = [self.node, other.node].map(|it| match (operation, &graph[it].term) {
                (Add | Subtract, Term::Apply(Multiply, _)) => graph.reinterpret(it, graph[it].lane),
                _ => it,
            });
            graph.binary(operation, a, b)
        })
    }

    pub fn abs(self) -> Self {
        self.unary(Abs)
    }

    pub fn less(self, other: impl Operand<'f>) -> Self {
        self.binary(Less, other)
    }

    pub fn greater(self, other: impl Operand<'f>) -> Self {
        other.like(self).less(self)
    }

    pub fn equal(self, other: impl Operand<'f>) -> Self {
        self.binary(Equal, other)
    }

    /// NaN stays.
    pub fn clamp(self, least: f64, most: f64) -> Self {
        self.binary(Max, least).binary(Min, most)
    }

    /// Itself, but `other` where the mask is true.
    pub fn unless(self, mask: Self, other: impl Operand<'f>) -> Self {
        let other = other.like(self);
        self.then(|graph| graph.select(mask.node, other.node, self.node))
    }

    pub fn convert(self, to: Lane) -> Self {
        self.then(|graph| graph.convert(self.node, to))
    }

    /// From a real to the integer that has its bits, or back.
    pub fn reinterpret(self) -> Self {
        let from = self.lane();
        let to = if from.is_real() {
            Lane::signed(from.bytes)
        } else {
            Lane { bytes: from.bytes, ..Lane::F64 }
        };
        self.then(|graph| graph.reinterpret(self.node, to))
    }

    /// A constant of its type that has these bits.
    pub fn pattern(self, bits: u128) -> Self {
        self.then(|graph| graph.constant(graph[self.node].lane, bits))
    }

    /// Of a real: an integer that has its sign bit alone.
    pub fn sign(self) -> Self {
        let bits = self.reinterpret();
        bits & bits.pattern(limits(bits.lane())[0])
    }

    /// Of a real: negated where that integer has its sign bit.
    pub fn flipped(self, sign: Self) -> Self {
        (self.reinterpret() ^ sign).reinterpret()
    }

    /// `self*factor + addend`, rounded once if the machine can.
    pub fn mul_add(self, factor: impl Operand<'f>, addend: impl Operand<'f>) -> Self {
        self.fused(factor.like(self), addend.like(self), [false, false])
    }

    /// `self - a*b`, likewise.
    pub fn minus_product(self, a: Self, b: impl Operand<'f>) -> Self {
        a.fused(b.like(self), self, [true, false])
    }

    fn fused(
        self,
        factor: Self,
        addend: Self,
        [negates_product, negates_addend]: [bool; 2],
    ) -> Self {
        if !self.formula.has_fma {
            return if negates_product { addend - self * factor } else { self * factor + addend };
        }
        let operands = [self.node, factor.node, addend.node].into();
        let term = Term::Apply(Fused { negates_product, negates_addend }, operands);
        self.then(|graph| graph.node(graph[self.node].lane, term))
    }

    /// By Horner's rule. The constant term is first.
    pub fn polynomial(
        self,
        coefficients: impl IntoIterator<Item: Operand<'f>, IntoIter: DoubleEndedIterator>,
    ) -> Self {
        let terms = coefficients.into_iter().rev().map(|it| it.like(self));
        terms.reduce(|higher, next| higher.mul_add(self, next)).unwrap_or(self)
    }

    /// The bits of a real's fraction, and the bias of its exponent.
    pub fn format(self) -> (i8, f64) {
        self.by_kind([(23, 127.0), (52, 1023.0)])
    }

    /// The whole number that is nearest to `self*factor`; and an integer whose low bits are that
    /// number plus `offset`. A sum with a large enough number has no room for a fraction.
    pub fn nearest(self, factor: f64, offset: f64) -> [Self; 2] {
        let large = 1.5 * 2_f64.powi(self.format().0.into()) + offset;
        let sum = self.mul_add(factor, large);
        [sum - large, sum.reinterpret()]
    }

    /// The polynomial for its kind.
    pub fn series(self, coefficients: [&[f64]; 2]) -> Self {
        self.polynomial(self.by_kind(coefficients).iter().copied())
    }

    /// A product, and what its rounding lost. With no FMA, that is by Dekker's method, for 8 bytes.
    pub fn exact_product(self, factor: impl Operand<'f>) -> [Self; 2] {
        let (factor, product) = (factor.like(self), self * factor);
        if self.formula.has_fma {
            return [product, self.fused(factor, product, [false, true])];
        }
        let [(a, b), (c, d)] = [self, factor].map(|whole| {
            let spread = whole * f64::from((1 << 27) + 1);
            let high = spread - (spread - whole);
            (high, whole - high)
        });
        [product, a * c - product + a * d + b * c + b * d]
    }

    /// A sum, and what its rounding lost. `self` must be a multiple of the other's last digit, as it
    /// is if it is no smaller.
    pub fn exact_sum(self, other: Self) -> [Self; 2] {
        let sum = self + other;
        [sum, self - sum + other]
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $operation:ident),*) => {$(
        impl<'f, T: Operand<'f>> ops::$name<T> for Number<'f> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary($operation, other)
            }
        }

        impl<'f> ops::$name<Number<'f>> for f64 {
            type Output = Number<'f>;

            fn $method(self, other: Number<'f>) -> Number<'f> {
                self.like(other).binary($operation, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl ops::Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Negate)
    }
}

impl ops::Not for Number<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Not)
    }
}
