//! What an array language is asked for. Fortran has array statements, and Python and Rust have loops.

use fortlift::{ElementType, Expression, Fold};

use crate::arrays::Layout::*;
use crate::case::{Case, Emit::*, case};

fn normal(x: Expression) -> Expression {
    0.5 + 0.5 * (x * std::f64::consts::FRAC_1_SQRT_2).erf()
}

/// Where a case has `c`, that is room for the rivals' totals.
#[rustfmt::skip]
pub static WORKLOADS: &[Case] = &[
    case("softmax",
        "c = maxval(a, 2); r = exp(a - spread(c, 2, m)); c = sum(r, 2); r = r/spread(c, 2, m)",
        "c[:] = -1e308\nfor j in range(m):\n for i in range(n): c[i] = max(c[i], a[i, j])\n\
         for j in range(m):\n for i in range(n): r[i, j] = exp(a[i, j] - c[i])\n\
         c[:] = 0\nfor j in range(m):\n for i in range(n): c[i] += r[i, j]\n\
         for j in range(m):\n for i in range(n): r[i, j] /= c[i]",
        Statement(|f, [r, a, ..]| {
            let (a, powers) = (Expression::from(a), Expression::from(r));
            f.assign_elements(r, &(&a - a.reduce_along(Fold::Maxval, 2, None).broadcast(2)).exp())?;
            f.assign_elements(r, &(&powers * (1.0 / powers.reduce_along(Fold::Sum, 2, None)).broadcast(2)))
        })).laid("ra", Matrix).laid("c", Column),
    case("Black-Scholes",
        "block; real(8) p, k, t, v, d; do i = 1, n
         p = 100 + 20*a(i); k = 100 + 20*b(i); t = 1.5d0 + c(i); v = 0.3d0*sqrt(t); d = (log(p/k) + 0.065d0*t)/v
         r(i) = p*(0.5d0 + 0.5d0*erf(d*sqrt(0.5d0))) - k*exp(-0.02d0*t)*(0.5d0 + 0.5d0*erf((d - v)*sqrt(0.5d0)))
         end do; end block",
        "p, k, t = 100 + 20*a[i], 100 + 20*b[i], 1.5 + c[i]\nv = 0.3*sqrt(t)\nd = (log(p/k) + 0.065*t)/v\n\
         r[i] = p*(0.5 + 0.5*erf(d*sqrt(0.5))) - k*exp(-0.02*t)*(0.5 + 0.5*erf((d - v)*sqrt(0.5)))",
        Assign(|[_, a, b, c, _]| {
            let (p, k, t) = (100 + 20 * a, 100 + 20 * b, 1.5 + c);
            let v = 0.3 * t.sqrt();
            let d = ((&p / &k).log() + 0.065 * &t) / &v;
            p * normal(d.clone()) - k * (-0.02 * t).exp() * normal(d - v)
        })),
    case("row normalisation", "c = 1/sqrt(sum(a*a, 2)); r = a*spread(c, 2, m)",
        "c[:] = 0\nfor j in range(m):\n for i in range(n): c[i] += a[i, j]*a[i, j]\n\
         for i in range(n): c[i] = 1/sqrt(c[i])\nfor j in range(m):\n for i in range(n): r[i, j] = a[i, j]*c[i]",
        Assign(|[_, a, ..]| a * (1.0 / (a * a).reduce_along(Fold::Sum, 2, None).sqrt()).broadcast(2)))
        .laid("ra", Matrix).laid("c", Column),
    case("k-means step",
        "do i = 1, n; r(i) = minloc([(sum((a(:, i) - b(:, j))**2), j = 1, size(b, 2))], 1); end do",
        "for j in range(m):\n least = 1e308\n for k in range(b.shape[1]):\n  t = 0.0\n  \
         for i in range(n): t += (a[i, j] - b[i, k])**2\n  if t < least: least, r[j] = t, k + 1",
        Assign(|[_, a, b, ..]| {
            let distances = (a.broadcast(3) - b.broadcast(2)).pow(2).reduce_along(Fold::Sum, 1, None);
            distances.reduce_along(Fold::Minloc, 2, None)
        })).laid("a", Matrix).laid("b", EightColumns).laid("r", Row).typed("r", ElementType::INTEGER4),
    case("gather", "r = s*a(b)", "r[i] = s*a[b[i] - 1]", Assign(|[_, a, b, _, s]| s * a.subscript(1, b)))
        .laid("b", Subscripts).typed("b", ElementType::INTEGER4),
    case("MATMUL", "r = matmul(a, b)",
        "r[:] = 0\nfor j in range(m):\n for k in range(m):\n  for i in range(n): r[i, j] += a[i, k]*b[k, j]",
        Assign(|[_, a, b, ..]| a.matmul(b))).laid("ra", Matrix).laid("b", Square),
    case("running sum", "block; real(8) t; t = 0; do i = 1, n; t = t + a(i); r(i) = t; end do; end block",
        "t = 0.0\nfor i in range(n):\n t += a[i]\n r[i] = t", Assign(|[_, a, ..]| a.sum_prefix(1))),
    case("scaled columns", "r = a*spread(b, 1, n)", "r[i, j] = a[i, j]*b[j]",
        Assign(|[_, a, b, ..]| a * b.broadcast(1))).laid("ra", Matrix).laid("b", Row),
    case("five-point stencil", "r = cshift(a, 1, 1) + cshift(a, -1, 1) + cshift(a, 1, 2) + cshift(a, -1, 2) - 4*a",
        "for j in range(m):\n w, e = (j + m - 1) % m, (j + 1) % m\n \
         for i in range(n - 2): r[i+1, j] = a[i+2, j] + a[i, j] + a[i+1, e] + a[i+1, w] - 4*a[i+1, j]\n \
         for i in (0, n - 1): r[i, j] = a[(i + 1) % n, j] + a[(i + n - 1) % n, j] + a[i, e] + a[i, w] - 4*a[i, j]",
        Assign(|[_, a, ..]| a.cshift(1, 1) + a.cshift(-1, 1) + a.cshift(1, 2) + a.cshift(-1, 2) - 4 * a))
        .laid("ra", Matrix),
];
