//! The operands that every case may use, and their values.

use fastrand::Rng;
use fortlift::{Category, ElementType, Expression};

/// What an operand's elements are. Those of the last three have the group's type.
#[derive(Clone, Copy)]
pub enum Content {
    Logical(ElementType),
    /// An `INTEGER(4)` between two numbers, which depend on `m`, `n` and the type's bits.
    Count(fn([i32; 3]) -> [i32; 2]),
    Any,
    NotZero,
    /// Between 0 and 1 if it is real, and else small.
    Small,
}

/// Which numbers a round has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Numbers {
    /// Small whole ones, whose sums are exact.
    Exact,
    Random,
    Corners,
}

macro_rules! operands {
    ($($name:ident($($extent:ident),*) $content:expr;)*) => {
        pub struct Operands {
            $(pub $name: Expression,)*
            pub ty: ElementType,
            pub m: Expression,
            pub n: Expression,
        }

        /// Each one's name, those of its extents, and its content.
        pub const OPERANDS: &[(&str, &[&str], Content)] = &[$((stringify!($name), &[$(stringify!($extent)),*], $content)),*];

        impl Operands {
            pub fn new(ty: ElementType, [m, n]: [Expression; 2], all: Vec<Expression>) -> Self {
                let mut all = all.into_iter();
                Self { $($name: all.next().unwrap(),)* ty, m, n }
            }
        }
    };
}

use Content::*;

operands! {
    x(m, n) Any;
    y(m, n) Any;
    nz(m, n) NotZero;
    u(m, n) Small;
    v(m) Any;
    w(n) Any;
    c() Any;
    long(size) Any;
    l(m, n) Logical(ElementType::LOGICAL4);
    keep(m, n) Logical(ElementType::LOGICAL1);
    s(m, n) Count(|[_, _, bits]| [0, bits]);
    t(m, n) Count(|[_, _, bits]| [0, bits - 1]);
    q(m, n) Count(|_| [-20, 20]);
    shifts(n) Count(|[m, _, _]| [-2 * m, 2 * m]);
    d() Count(|[m, _, _]| [-m - 1, m + 1]);
    rows(k) Count(|[m, _, _]| [1, m]);
    columns(k) Count(|[_, n, _]| [1, n]);
}

pub fn extent(name: &str, [m, n]: [i64; 2]) -> i64 {
    match name {
        "m" => m,
        "n" => n,
        "k" => (m * n).min(m + 2),
        _ => m * n + 3,
    }
}

impl Content {
    pub fn ty(self, group: ElementType) -> ElementType {
        match self {
            Logical(ty) => ty,
            Count(_) => ElementType::INTEGER4,
            _ => group,
        }
    }

    /// One element's bytes.
    pub fn element(
        self,
        rng: &mut Rng,
        group: ElementType,
        numbers: Numbers,
        [m, n]: [i64; 2],
    ) -> Vec<u8> {
        let (ty, bits) = (self.ty(group), 8 * u32::from(group.kind()));
        let whole = match (self, ty.category()) {
            (_, Category::Logical) => rng.bool().into(),
            (Count(range), _) => {
                let [low, high] = range([m as i32, n as i32, bits as i32]);
                rng.i32(low..=high).into()
            }
            (_, Category::Real | Category::Complex) => {
                let parts = if ty.category() == Category::Complex { 2 } else { 1 };
                return (0..parts).flat_map(|_| self.real(rng, ty.kind(), numbers)).collect();
            }
            (Small, _) => rng.i128(1..4) * [1, -1][rng.usize(..2)],
            _ if numbers == Numbers::Exact => rng.i128(-4..5) | i128::from(matches!(self, NotZero)),
            (NotZero, _) => (rng.i128(..) >> rng.u32(128 - bits..128)) & !1 | 2,
            _ if numbers == Numbers::Corners => {
                let least = -1 << (bits - 1);
                [0, 1, -1, 2, least, least + 1, !least, !least - 1][rng.usize(..8)]
            }
            _ => rng.i128(..) >> rng.u32(128 - bits..128),
        };
        whole.to_le_bytes()[..ty.kind().into()].into()
    }

    fn real(self, rng: &mut Rng, kind: u8, numbers: Numbers) -> Vec<u8> {
        let single =
            [f32::MAX, f32::MIN_POSITIVE, 3e-42, 0.5_f32.next_down(), 8_388_609.0].map(f64::from);
        let double =
            [f64::MAX, f64::MIN_POSITIVE, 3e-320, 0.5_f64.next_down(), 4_503_599_627_370_497.0];
        let corners = [
            &[0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 30.0, 1e10, f64::INFINITY, f64::NAN][..],
            if kind == 4 { &single } else { &double },
        ]
        .concat();
        let sign = [1.0, -1.0][rng.usize(..2)];
        let number = match (self, numbers) {
            (Small, _) => 0.01 + 0.98 * rng.f64(),
            (NotZero, Numbers::Exact) => sign * 2.0,
            (_, Numbers::Exact) => rng.i8(-4..5).into(),
            (Any, Numbers::Corners) => sign * corners[rng.usize(..corners.len())],
            _ => sign * (0.1 + rng.f64()) * 2_f64.powi(rng.i32(-4..5)),
        };
        if kind == 4 { (number as f32).to_le_bytes().into() } else { number.to_le_bytes().into() }
    }
}
