//! What is timed: each case as Fortran, as Python, and as calls of the library.

use fortlift::cranelift_codegen::ir::InstBuilder;
use fortlift::{Dimension, ElementType, Emitter, Expression, Fold, Result, Subscript, View};

use crate::arrays::Layout::*;
use crate::case::Emit::{self, *};
use crate::case::{Case, case};
use crate::workloads::WORKLOADS;

const REAL4: ElementType = ElementType::REAL4;
const COMPLEX8: ElementType = ElementType::COMPLEX8;
const INTEGER4: ElementType = ElementType::INTEGER4;
const LOGICAL4: ElementType = ElementType::LOGICAL4;

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub name: &'static str,
    /// What selects it on the command line.
    pub filter: &'static str,
    /// The same number of elements as a matrix.
    pub shape: [usize; 2],
}

pub const SIZES: [Size; 5] = [
    Size { name: "8", filter: "8", shape: [4, 2] },
    Size { name: "100", filter: "100", shape: [10, 10] },
    Size { name: "2,048", filter: "2048", shape: [64, 32] },
    Size { name: "240,000", filter: "240k", shape: [400, 600] },
    LARGE,
];
pub const LARGE: Size = Size { name: "8 million", filter: "8M", shape: [2000, 4000] };

#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Expressions,
    Reductions,
    Workloads,
}

impl Group {
    pub const ALL: [Self; 3] = [Self::Expressions, Self::Reductions, Self::Workloads];

    pub fn name(self) -> &'static str {
        ["Expressions", "Reductions", "Workloads"][self as usize]
    }

    pub fn cases(self) -> &'static [Case] {
        [EXPRESSIONS, REDUCTIONS, WORKLOADS][self as usize]
    }

    pub fn has(self, size: Size) -> bool {
        let places: &[usize] = [&[0, 1, 2, 4][..], &[0, 2, 4], &[2, 3]][self as usize];
        places.iter().any(|place| SIZES[*place] == size)
    }
}

/// Two loads, a literal, six operations and a store.
pub const TEN_NODES: Case = case(
    "square root",
    "r = sqrt(a*a + b*b)*3 + a",
    "r[i] = sqrt(a[i]*a[i] + b[i]*b[i])*3 + a[i]",
    Assign(|[_, a, b, ..]| (a * a + b * b).sqrt() * 3 + a),
);

const TRIAD: Emit = Assign(|[_, a, b, _, s]| a + s * b);
const MULTIPLY_ADD: Emit = Assign(|[_, a, b, c, _]| a * b + c);
const COLUMN_SUMS: &str =
    "for j in range(m):\n t = 0.0\n for i in range(n): t += a[i, j]\n r[j] = t";
const ROW_SUMS: &str = "for i in range(n):\n t = 0.0\n for j in range(m): t += a[i, j]\n r[i] = t";

#[rustfmt::skip]
static EXPRESSIONS: &[Case] = &[
    case("copy", "r = a", "r[i] = a[i]", Assign(|[_, a, ..]| a.clone())),
    case("scale", "r = s*a", "r[i] = s*a[i]", Assign(|[_, a, .., s]| s * a)),
    case("triad", "r = a + s*b", "r[i] = a[i] + s*b[i]", TRIAD),
    case("axpy", "r = r + s*a", "r[i] = r[i] + s*a[i]", Assign(|[r, a, .., s]| r + s * a)),
    TEN_NODES,
    case("quotient", "r = (a - b)/(c + 2)", "r[i] = (a[i] - b[i])/(c[i] + 2)",
        Assign(|[_, a, b, c, _]| (a - b) / (c + 2))),
    case("polynomial", "r = (((0.3d0*a + 0.7d0)*a - 1.1d0)*a + 0.9d0)*a + 1.5d0",
        "r[i] = (((0.3*a[i] + 0.7)*a[i] - 1.1)*a[i] + 0.9)*a[i] + 1.5",
        Assign(|[_, a, ..]| (((a * 0.3 + 0.7) * a - 1.1) * a + 0.9) * a + 1.5)),
    case("real(4) triad", "r = a + s*b", "r[i] = a[i] + s*b[i]", TRIAD).typed("rabs", REAL4),
    case("real(4) blend", "r = a + c*(b - a)", "r[i] = a[i] + c[i]*(b[i] - a[i])",
        Assign(|[_, a, b, c, _]| a + c * (b - a))).typed("rabc", REAL4),
    case("integer multiply-add", "r = a*b + c", "r[i] = a[i]*b[i] + c[i]", MULTIPLY_ADD)
        .typed("rabc", INTEGER4),
    case("integer bits", "r = ieor(iand(a, 15), b)", "r[i] = (a[i] & 15) ^ b[i]",
        Assign(|[_, a, b, ..]| (a & 15) ^ b)).typed("rab", INTEGER4),
    case("1-D stencil", "r = s*(a(:n) - 2*a(2:n+1) + a(3:))", "r[i] = s*(a[i] - 2*a[i+1] + a[i+2])",
        Statement(|f, [r, a, .., s]| {
            let mut a = |start| window(f, a, 2, [start]).map(|part| Expression::from(&part));
            let value = (a(1)? - a(2)? * 2 + a(3)?) * s;
            f.assign_elements(r, &value)
        })).laid("a", PaddedVector),
    case("2-D stencil", "r = 0.25d0*(a(:n, 2:m+1) + a(3:, 2:m+1) + a(2:n+1, :m) + a(2:n+1, 3:))",
        "r[i, j] = 0.25*(a[i, j+1] + a[i+2, j+1] + a[i+1, j] + a[i+1, j+2])",
        Statement(|f, [r, a, ..]| {
            let mut a = |i, j| window(f, a, 2, [i, j]).map(|part| Expression::from(&part));
            let value = (a(1, 2)? + a(3, 2)? + a(2, 1)? + a(2, 3)?) * 0.25;
            f.assign_elements(r, &value)
        })).laid("r", Matrix).laid("a", PaddedMatrix),
    case("shift", "r(:n-1) = r(2:)", "for i in range(n - 1): r[i] = r[i+1]",
        Statement(|f, [r, ..]| {
            let (to, from) = (window(f, r, 1, [1])?, window(f, r, 1, [2])?);
            f.assign_elements(&to, &Expression::from(&from))
        })),
    case("MERGE", "r = merge(a, b, c)", "r[i] = where(c[i] != 0, a[i], b[i])",
        Assign(|[_, a, b, c, _]| a.merge(b, c))).typed("c", LOGICAL4),
    case("WHERE", "where (a > 0) r = r + a*b", "r[i] = where(a[i] > 0, r[i] + a[i]*b[i], r[i])",
        Assign(|[r, a, b, ..]| (r + a * b).merge(r, a.greater(0)))),
    case("clamp", "r = min(max(a, -0.5d0), 0.5d0)", "r[i] = minimum(maximum(a[i], -0.5), 0.5)",
        Assign(|[_, a, ..]| a.max(-0.5).min(0.5))),
    case("mixed kinds", "r = a*b + c", "r[i] = a[i]*b[i] + c[i]", MULTIPLY_ADD)
        .typed("b", REAL4).typed("c", INTEGER4),
    case("narrowing", "r = a - b", "r[i] = a[i] - b[i]", Assign(|[_, a, b, ..]| a - b))
        .typed("r", REAL4),
    case("complex multiply-add", "r = a*b + c", "r[i] = a[i]*b[i] + c[i]", MULTIPLY_ADD)
        .typed("rabc", COMPLEX8),
    case("sum of squares", "r = sum((a - b)**2)", "t += (a[i] - b[i])**2",
        Reduce(Fold::Sum, |[_, a, b, ..]| (a - b) * (a - b))),
    case("largest difference", "r = maxval(abs(a - b))", "t = max(t, abs(a[i] - b[i]))",
        Reduce(Fold::Maxval, |[_, a, b, ..]| (a - b).abs())),
    case("count in a range", "r = count(a > 0 .and. a < b)", "t += where((a[i] > 0) & (a[i] < b[i]), 1, 0)",
        Reduce(Fold::Count, |[_, a, b, ..]| a.greater(0) & a.less(b))).typed("r", INTEGER4),
    case("broadcast", "r = a - spread(b, 1, n)", "r[i, j] = a[i, j] - b[j]",
        Statement(|f, [r, a, b, ..]| {
            let down = Dimension { stride: 0.into(), ..a.dimensions()[0] };
            let b = restride(f, b, [down, b.dimensions()[0]])?;
            f.assign_elements(r, &(Expression::from(a) - &b))
        })).laid("ra", Matrix).laid("b", Row),
    case("matrix triad", "r = a + s*b", "r[i, j] = a[i, j] + s*b[i, j]", TRIAD).laid("rab", Matrix),
    case("row-major triad", "r = a + s*b", "r[i, j] = a[i, j] + s*b[i, j]", TRIAD)
        .laid("rab", RowMajor),
    case("row-major SUM, DIM=2", "r = sum(a, 2)", ROW_SUMS, Dim(Fold::Sum, 2)).laid("a", RowMajor),
    case("transposed", "r = a + transpose(b)", "r[i, j] = a[i, j] + b[j, i]",
        Statement(|f, [r, a, b, ..]| {
            let b = restride(f, b, [b.dimensions()[1], b.dimensions()[0]])?;
            f.assign_elements(r, &(Expression::from(a) + &b))
        })).laid("ra", Matrix).laid("b", Transposed),
    case("strided loads", "r = a + s*b", "r[i] = a[i] + s*b[i]", TRIAD).laid("ab", Strided),
    case("strided axpy", "r = r + s*a", "r[i] = r[i] + s*a[i]", Assign(|[r, a, .., s]| r + s * a))
        .laid("ra", Strided),
];

const SUM: Emit = Intrinsic(|f, a, _| f.sum(a).emit());
const MAXVAL: Emit = Intrinsic(|f, a, _| f.maxval(a).emit());
const GREATEST: &str = "t = -1e308\nfor i in range(n): t = max(t, a[i])";

/// The searches find nothing, so they read every element.
#[rustfmt::skip]
static REDUCTIONS: &[Case] = &[
    case("SUM real(8)", "r = sum(a)", "t += a[i]", SUM),
    case("SUM real(4)", "r = sum(a)", "t += a[i]", SUM).typed("ra", REAL4),
    case("SUM integer(4)", "r = sum(a)", "t = int32(t + a[i])", SUM).typed("ra", INTEGER4),
    case("SUM complex(8)", "r = sum(a)", "t += a[i]", SUM).typed("ra", COMPLEX8),
    case("MAXVAL real(8)", "r = maxval(a)", GREATEST, MAXVAL),
    case("DOT_PRODUCT real(8)", "r = dot_product(a, b)", "t += a[i]*b[i]",
        Intrinsic(|f, a, b| f.dot_product(a, b).emit())),
    case("NORM2 real(8)", "r = norm2(a)", "for i in range(n): t += a[i]*a[i]\nt = sqrt(t)",
        Intrinsic(|f, a, _| f.norm2(a).emit())),
    case("MAXLOC real(8)", "r = maxloc(a, 1)",
        "top = -1e308\nfor i in range(n):\n if a[i] > top: top, t = a[i], i + 1",
        Intrinsic(|f, a, _| f.maxloc(a).dim(1).scalar().emit())).typed("r", INTEGER4),
    case("FINDLOC integer(4)", "r = findloc(a, -1, 1)", "if a[i] == -1: t = i + 1; break",
        Intrinsic(|f, a, _| f.findloc(a, -1).dim(1).scalar().emit())).typed("ra", INTEGER4),
    case("COUNT logical(4)", "r = count(a)", "t = int32(t + (a[i] != 0))",
        Intrinsic(|f, a, _| f.count(a).emit())).typed("r", INTEGER4).typed("a", LOGICAL4),
    case("ANY(a > 2)", "r = any(a > 2)", "if a[i] > 2: t = 1; break",
        Reduce(Fold::Any, |[_, a, ..]| a.greater(2))).typed("r", LOGICAL4),
    case("strided SUM", "r = sum(a)", "t += a[i]", SUM).laid("a", Strided),
    case("strided MAXVAL", "r = maxval(a)", GREATEST, MAXVAL).laid("a", Strided),
    case("masked SUM", "r = sum(a, mask=b)", "t += where(b[i] != 0, a[i], 0.0)",
        Intrinsic(|f, a, b| f.sum(a).mask(b).emit())).typed("b", LOGICAL4),
    case("masked MAXVAL", "r = maxval(a, mask=b)",
        "t = -1e308\nfor i in range(n): t = max(t, where(b[i] != 0, a[i], -1e308))",
        Intrinsic(|f, a, b| f.maxval(a).mask(b).emit())).typed("b", LOGICAL4),
    case("SUM(a*b + 1, a > 0)", "r = sum(a*b + 1, mask=a > 0)", "t += where(a[i] > 0, a[i]*b[i] + 1, 0.0)",
        Statement(|f, [r, a, b, ..]| {
            let a = Expression::from(a);
            let sum = f.reduce_elements(Fold::Sum, &(&a * b + 1), Some(&a.greater(0)))?;
            f.set(r, sum)
        })).laid("r", Scalar),
    case("SUM, DIM=1", "r = sum(a, 1)", COLUMN_SUMS, Dim(Fold::Sum, 1)),
    case("SUM, DIM=2", "r = sum(a, 2)",
        "r[:] = 0\nfor j in range(m):\n for i in range(n): r[i] += a[i, j]", Dim(Fold::Sum, 2)),
    case("MAXVAL, DIM=2", "r = maxval(a, 2)",
        "r[:] = -1e308\nfor j in range(m):\n for i in range(n): r[i] = max(r[i], a[i, j])",
        Dim(Fold::Maxval, 2)),
];

/// The section from those subscripts that is so much shorter than the array in each dimension.
fn window<const RANK: usize>(
    f: &mut Emitter,
    array: &View,
    shorter: i64,
    starts: [i64; RANK],
) -> Result<View> {
    let mut subscripts = Vec::new();
    for (extent, start) in array.shape().zip(starts) {
        let extent = f.value(extent)?;
        let last = f.ins().iadd_imm_s(extent, start - 1 - shorter);
        subscripts.push(Subscript::triplet(start, last, 1));
    }
    f.section(array, subscripts)
}

/// A matrix over the same elements.
fn restride(f: &mut Emitter, array: &View, dimensions: [Dimension; 2]) -> Result<View> {
    let base = f.address(array)?;
    f.embox_strided(base, array.ty(), &dimensions)
}
