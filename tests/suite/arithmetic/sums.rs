//! Long floating sums by generated kernels, against exact arithmetic.

use fortlift::host::Jit;
use fortlift::{Category, ElementType, Expression, Fold, Index, Scalar, Subscript};

use super::{Function, address, address_mut, strided};
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: errors_do_not_grow, a_billion_ones_are_exact, reordering_never_overflows);
}

const FLOATING: [ElementType; 4] =
    [ElementType::REAL4, ElementType::REAL8, ElementType::COMPLEX4, ElementType::COMPLEX8];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sum {
    Plain,
    Masked,
    /// The dot product of a matrix's first column with itself.
    Dot,
    Norm,
}

/// A reduction of a matrix whose extents and strides come at run time. It gives the first result.
struct Reduction {
    function: Function,
    ty: ElementType,
}

impl Reduction {
    fn new(sum: Sum, ty: ElementType, dim: Option<i64>, wide: bool) -> Outcome<Self> {
        let jit = Jit::new()?.configure(|codegen| codegen.with_wide_vectors(wide));
        let function = Function::new(jit, |f, [a, m, n, across, down, out]| {
            let a = strided(f, a, ty, &[(m.into(), across.into()), (n.into(), down.into())])?;
            let column = f.section(&a, [Subscript::ALL, Subscript::index(1)])?;
            let (x, fold) =
                (Expression::from(&a), if sum == Sum::Norm { Fold::Norm2 } else { Fold::Sum });
            let mask = (sum == Sum::Masked).then(|| x.not_equal(0));
            let total: Scalar = match dim {
                _ if sum == Sum::Dot => f.dot_product(&column, &column).emit()?,
                None => f.reduce_elements(fold, &x, mask.as_ref())?,
                Some(dim) => {
                    let results = f.embox(out, ty, [Index::from(if dim == 1 { n } else { m })])?;
                    return f.reduce_elements_into(&results, fold, &x, dim, mask.as_ref());
                }
            };
            let out = f.embox_scalar(out, ty)?;
            f.set(&out, total)
        })?;
        Ok(Self { function, ty })
    }

    /// The numbers as real parts, and for a complex type as imaginary parts too.
    fn store(&self, numbers: &[f64]) -> Vec<u8> {
        let parts = if self.ty.category() == Category::Complex { 2 } else { 1 };
        let bytes = |x: &f64| match self.ty.kind() {
            4 => (*x as f32).to_ne_bytes().repeat(parts),
            _ => x.to_ne_bytes().repeat(parts),
        };
        numbers.iter().flat_map(bytes).collect()
    }

    /// Strides count elements.
    fn run(&self, data: &[u8], [m, n]: [i64; 2], strides: [i64; 2]) -> Outcome<f64> {
        let (mut out, size) = ([0_u64; 64], self.store(&[0.0]).len() as i64);
        let [across, down] = strides.map(|stride| stride * size);
        self.function.call(&[address(data), m, n, across, down, address_mut(&mut out)])?;
        Ok(match self.ty.kind() {
            4 => f32::from_bits(out[0] as u32).into(),
            _ => f64::from_bits(out[0]),
        })
    }
}

/// Equal terms are the worst case, since their roundings all go one way.
fn errors_do_not_grow() -> Outcome {
    const N: i64 = 300_000;
    let layouts = [
        (None, [N, 1], [1, N]),
        (None, [N, 1], [2, 1]),
        (None, [3, N], [1, 4]),
        (Some(1), [N, 2], [1, N]),
        (Some(1), [N, 2], [2, 1]),
        (Some(2), [2, N], [1, 2]),
        (Some(2), [20, N], [1, 1]),
    ];
    for ty in FLOATING {
        let term = if ty.kind() == 4 { f64::from(287.3_f32) } else { 287.3 };
        let epsilon = if ty.kind() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
        let is_complex = ty.category() == Category::Complex;
        for sum in [Sum::Plain, Sum::Masked, Sum::Dot, Sum::Norm] {
            for (dim, wide) in [(None, false), (None, true), (Some(1), true), (Some(2), false)] {
                if sum == Sum::Norm && is_complex || sum == Sum::Dot && dim.is_some() {
                    continue;
                }
                let reduction = Reduction::new(sum, ty, dim, wide)?;
                let data = reduction.store(&[term]).repeat(4 * N as usize);
                for (_, shape, strides) in layouts.into_iter().filter(|layout| layout.0 == dim) {
                    let count = match dim {
                        None if sum == Sum::Dot => shape[0],
                        None => shape[0] * shape[1],
                        Some(_) => N,
                    } as f64;
                    let exact = match sum {
                        Sum::Plain | Sum::Masked => count * term,
                        Sum::Dot => count * term * term * if is_complex { 2.0 } else { 1.0 },
                        Sum::Norm => count.sqrt() * term,
                    };
                    let error = (reduction.run(&data, shape, strides)? / exact - 1.0).abs();
                    assert!(
                        error <= 80.0 * epsilon,
                        "{sum:?} {ty} {dim:?} {shape:?} {strides:?}: {error}"
                    );
                }
            }
        }
    }
    Ok(())
}

fn a_billion_ones_are_exact() -> Outcome {
    for (dim, shape, strides, count) in [
        (None, [100_003, 10_001], [1, 0], 100_003 * 10_001),
        (None, [40_000_001, 1], [0, 0], 40_000_001),
        (None, [1, 40_000_001], [1, 0], 40_000_001),
        (Some(1), [40_000_001, 1], [0, 0], 40_000_001),
        (Some(2), [2, 40_000_001], [1, 0], 40_000_001_i64),
    ] {
        let reduction = Reduction::new(Sum::Plain, ElementType::REAL4, dim, false)?;
        let ones = reduction.store(&[1.0]).repeat(100_003);
        assert_eq!(reduction.run(&ones, shape, strides)?, f64::from(count as f32), "{shape:?}");
    }
    Ok(())
}

fn reordering_never_overflows() -> Outcome {
    for ty in FLOATING {
        let large = if ty.kind() == 4 { 3e38 } else { 1e308 };
        for (dim, wide) in [(None, false), (None, true), (Some(1), true), (Some(2), false)] {
            let reduction = Reduction::new(Sum::Plain, ty, dim, wide)?;
            for pairs in [3, 8, 32, 5000] {
                let numbers = [[large, -large].repeat(pairs), vec![5.0]].concat();
                let (data, n) = (reduction.store(&numbers), numbers.len() as i64);
                let (shape, strides) =
                    if dim == Some(2) { ([3, n], [0, 1]) } else { ([n, 1], [1, 0]) };
                assert_eq!(reduction.run(&data, shape, strides)?, 5.0, "{ty} {dim:?} {pairs}");
                let data = reduction.store(&vec![large; numbers.len()]);
                assert_eq!(reduction.run(&data, shape, strides)?, f64::INFINITY, "{ty} {dim:?}");
            }
        }
    }
    Ok(())
}
