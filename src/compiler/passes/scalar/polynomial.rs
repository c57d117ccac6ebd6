//! Sums of products of integers, in a form in which equal addresses are equal.

use cranelift_codegen::ir::{Opcode, Value, types::I64};
use smallvec::SmallVec;

use super::Maker;

/// Beyond these it is not an address that anyone wrote.
const MOST_TERMS: usize = 64;
const MOST_FACTORS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Factor {
    /// How many passes the loop at this level of a nest has made.
    Passes(usize),
    /// Extended by its sign.
    Value(Value),
}

type Product = SmallVec<[Factor; 3]>;

/// The factors and the terms are in order, and no coefficient is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(Vec<(Product, i64)>);

impl From<i64> for Polynomial {
    fn from(number: i64) -> Self {
        Self::of(vec![(Product::new(), number)])
    }
}

impl From<Factor> for Polynomial {
    fn from(factor: Factor) -> Self {
        Self(vec![([factor][..].into(), 1)])
    }
}

impl Polynomial {
    fn of(mut terms: Vec<(Product, i64)>) -> Self {
        terms.sort_unstable();
        terms.dedup_by(|later, kept| {
            let is_alike = later.0 == kept.0;
            kept.1 = kept.1.wrapping_add(if is_alike { later.1 } else { 0 });
            is_alike
        });
        terms.retain(|(_, coefficient)| *coefficient != 0);
        Self(terms)
    }

    pub fn constant(&self) -> Option<i64> {
        match &self.0[..] {
            [] => Some(0),
            [(product, number)] if product.is_empty() => Some(*number),
            _ => None,
        }
    }

    /// The sum with a multiple of another.
    pub fn plus(&self, other: &Self, times: i64) -> Self {
        let scaled = other.0.iter().map(|(product, it)| (product.clone(), it.wrapping_mul(times)));
        Self::of(self.0.iter().cloned().chain(scaled).collect())
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let mut terms = Vec::new();
        for ((a, x), (b, y)) in self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b))) {
            let mut product = Product::from_iter(a.iter().chain(b).copied());
            product.sort_unstable();
            (product.len() <= MOST_FACTORS && terms.len() < MOST_TERMS).then_some(())?;
            terms.push((product, x.wrapping_mul(*y)));
        }
        Some(Self::of(terms))
    }

    pub fn is_multiple_of(&self, number: i64) -> bool {
        self.0.iter().all(|(_, coefficient)| coefficient.checked_rem(number) == Some(0))
    }

    pub fn is_small(&self) -> bool {
        self.0.len() <= MOST_TERMS
    }

    pub fn factors(&self) -> impl Iterator<Item = Factor> {
        self.0.iter().flat_map(|(product, _)| product).copied()
    }

    /// Its value before any pass, and what each of so many levels adds in one, if that is all.
    pub fn as_affine(&self, levels: usize) -> Option<(Self, Vec<Self>)> {
        let (mut start, mut strides) = (Vec::new(), vec![Vec::new(); levels]);
        for (product, number) in &self.0 {
            match product[..] {
                [Factor::Passes(_), Factor::Passes(_), ..] => return None,
                [Factor::Passes(level), ..] => strides[level].push((product[1..].into(), *number)),
                _ => start.push((product.clone(), *number)),
            }
        }
        Some((Self(start), strides.into_iter().map(Self::of).collect()))
    }

    /// It must not depend on any passes.
    pub fn compute(&self, maker: &mut Maker) -> Value {
        let mut sum = maker.integer(I64, 0);
        for (product, number) in &self.0 {
            let mut term = maker.integer(I64, *number);
            for factor in product {
                let Factor::Value(value) = *factor else { continue };
                let value = maker.resize(value, I64);
                term = maker.binary(Opcode::Imul, term, value);
            }
            sum = maker.binary(Opcode::Iadd, sum, term);
        }
        sum
    }
}
