//! Specification expressions: extents and lengths that depend on other dummy arguments.

use std::ops;

use cranelift_codegen::ir::Value;

use crate::clif::Index;

/// An extent or a character length in a declaration.
///
/// A number converts to a constant, and a name to the value of that integer dummy argument. They
/// combine with `+`, `-`, `*`, `/`, `max` and `min`. For any other expression, a caller can compute a
/// [`Value`] and describe the interface with that.
///
/// ```
/// use fortlift::procedure::Extent;
///
/// let triangle = Extent::from("n") * (Extent::from("n") + 1) / 2;
/// let longer = Extent::len("name") + Extent::size("x");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent(
    /// In postfix order, so that no depth of nesting can exhaust the stack.
    Vec<Term>,
);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Term {
    Leaf(Leaf),
    Operator(Operator),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Leaf {
    Index(Index),
    Dummy(String, Inquiry),
}

/// What is asked of a dummy argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Inquiry {
    Value,
    Size,
    /// The dimension counts from 1.
    SizeAlong(usize),
    Length,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Max,
    Min,
}

impl Extent {
    /// `SIZE(dummy)`, of an array of assumed or deferred shape.
    pub fn size(dummy: &str) -> Self {
        Self::inquiry(dummy, Inquiry::Size)
    }

    /// `SIZE(dummy, dim)`, where `dim` counts from 1.
    pub fn size_along(dummy: &str, dim: usize) -> Self {
        Self::inquiry(dummy, Inquiry::SizeAlong(dim))
    }

    /// `LEN(dummy)`, of a character of assumed or deferred length.
    pub fn len(dummy: &str) -> Self {
        Self::inquiry(dummy, Inquiry::Length)
    }

    /// `MAX(self, other)`.
    #[must_use]
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.combined(Operator::Max, other.into())
    }

    /// `MIN(self, other)`.
    #[must_use]
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.combined(Operator::Min, other.into())
    }

    fn combined(mut self, operator: Operator, right: Self) -> Self {
        self.0.extend(right.0);
        self.0.push(Term::Operator(operator));
        self
    }

    fn inquiry(dummy: &str, inquiry: Inquiry) -> Self {
        Self(vec![Term::Leaf(Leaf::Dummy(dummy.to_ascii_lowercase(), inquiry))])
    }

    pub(super) fn operands(&self) -> impl Iterator<Item = &Leaf> {
        self.0.iter().filter_map(|term| match term {
            Term::Leaf(operand) => Some(operand),
            Term::Operator(_) => None,
        })
    }

    /// Evaluates it over any kind of number. `None` if an operand or an operation gives none.
    pub(super) fn fold<Context, Number, E>(
        &self,
        context: &mut Context,
        operand: impl Fn(&mut Context, &Leaf) -> Result<Number, E>,
        operate: impl Fn(&mut Context, Operator, Number, Number) -> Result<Number, E>,
    ) -> Result<Option<Number>, E> {
        let mut stack = Vec::new();
        for term in &self.0 {
            let number = match term {
                Term::Leaf(leaf) => operand(context, leaf)?,
                Term::Operator(operator) => {
                    let Some((right, left)) = stack.pop().zip(stack.pop()) else { return Ok(None) };
                    operate(context, *operator, left, right)?
                }
            };
            stack.push(number);
        }
        Ok(stack.pop())
    }

    /// Its value, if `value_of` knows every dummy that it names. A negative one counts as zero.
    pub(super) fn constant_given(&self, value_of: impl Fn(&str) -> Option<i64>) -> Option<i64> {
        let operand = |(): &mut (), operand: &Leaf| match operand {
            Leaf::Index(index) => index.constant().ok_or(()),
            Leaf::Dummy(name, Inquiry::Value) => value_of(name).ok_or(()),
            Leaf::Dummy(..) => Err(()),
        };
        let value = self.fold(&mut (), operand, |(), operator, left, right| match operator {
            Operator::Add => left.checked_add(right).ok_or(()),
            Operator::Subtract => left.checked_sub(right).ok_or(()),
            Operator::Multiply => left.checked_mul(right).ok_or(()),
            Operator::Divide => left.checked_div(right).ok_or(()),
            Operator::Max => Ok(left.max(right)),
            Operator::Min => Ok(left.min(right)),
        });
        value.ok()?.map(|value| value.max(0))
    }

    pub(super) fn constant(&self) -> Option<i64> {
        self.constant_given(|_| None)
    }
}

impl From<&str> for Extent {
    fn from(dummy: &str) -> Self {
        Self::inquiry(dummy, Inquiry::Value)
    }
}

macro_rules! from_indices {
    ($($index:ty),*) => {$(
        impl From<$index> for Extent {
            fn from(index: $index) -> Self {
                Self(vec![Term::Leaf(Leaf::Index(index.into()))])
            }
        }
    )*};
}

from_indices!(i32, i64, Value, Index);

macro_rules! operators {
    ($($operation:ident::$method:ident = $operator:ident,)*) => {$(
        impl<Right: Into<Extent>> ops::$operation<Right> for Extent {
            type Output = Self;

            fn $method(self, right: Right) -> Self {
                self.combined(Operator::$operator, right.into())
            }
        }
    )*};
}

operators! {
    Add::add = Add,
    Sub::sub = Subtract,
    Mul::mul = Multiply,
    Div::div = Divide,
}
