//! `MATMUL` in blocks, against the reference BLAS.

use fastrand::Rng;
use fortlift::abi::{CType, Prototype};
use fortlift::host::{Jit, Library};
use fortlift::{Dimension, ElementType, Expression, Index};

use crate::kernels::widths;
use crate::support::{LAPACK, Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, [LAPACK]: across_the_edges_of_blocks);
}

type Zgemm = unsafe extern "C" fn(
    &u8,
    &u8,
    &i32,
    &i32,
    &i32,
    &[f64; 2],
    *const [f64; 2],
    &i32,
    *const [f64; 2],
    &i32,
    &[f64; 2],
    *mut [f64; 2],
    &i32,
    usize,
    usize,
);

/// Each of the three matrices is in rows in one of the shapes. The operands are converted from
/// `COMPLEX(8)`, and have small whole numbers, so that every type gives the same result.
fn across_the_edges_of_blocks() -> Outcome {
    use ElementType as E;
    // SAFETY: it is the system's LAPACK, whose BLAS has that function.
    let lapack = unsafe { Library::open(LAPACK.path) }?;
    // SAFETY: as above.
    let zgemm = unsafe {
        std::mem::transmute::<*const u8, Zgemm>(lapack.symbol("zgemm_").ok_or("no zgemm")?)
    };
    let rng = &mut Rng::with_seed(0);
    let types = [E::REAL8, E::REAL4, E::COMPLEX8, E::COMPLEX4, E::INTEGER8, E::INTEGER2];
    for (number, (ty, bits)) in types
        .into_iter()
        .flat_map(|ty| widths().into_iter().map(move |bits| (ty, bits)))
        .enumerate()
    {
        let mut jit = Jit::new()?
            .configure(|codegen| codegen.with_vector_bits(bits).with_threads(number % 3 == 0));
        let id = jit.define(
            "product",
            &Prototype::new([vec![CType::Pointer; 3], vec![CType::I64; 9]].concat()),
            |f, given| {
                let word = |place: usize| given[place].scalar().map(Index::from);
                let mut matrix = |which: usize, extents: [usize; 2]| {
                    let dimension = |axis: usize| {
                        Ok::<_, fortlift::Error>(Dimension {
                            lower_bound: 1.into(),
                            extent: word(3 + extents[axis])?,
                            stride: word(6 + 2 * which + axis)?,
                        })
                    };
                    f.embox_strided(
                        given[which].scalar()?,
                        E::COMPLEX8,
                        &[dimension(0)?, dimension(1)?],
                    )
                };
                let ([a, b], c) = (
                    [matrix(0, [0, 1])?, matrix(1, [1, 2])?]
                        .map(|it| Expression::from(&it).convert(ty)),
                    matrix(2, [0, 2])?,
                );
                f.assign_elements(&c, &a.matmul(b)).map(|()| None)
            },
        )?;
        let product = jit.function::<fn(
            *const u8,
            *const u8,
            *mut u8,
            i64,
            i64,
            i64,
            i64,
            i64,
            i64,
            i64,
            i64,
            i64,
        )>(id)?;
        for (in_rows, [m, k, n]) in [
            (0, [801, 3, 50]),
            (1, [35, 1030, 13]),
            (3, [17, 5, 1040]),
            (4, [9, 0, 9]),
            (7, [130, 140, 290]),
        ] {
            let is_complex = ty.category() == fortlift::Category::Complex;
            let mut numbers = |count: i32| {
                Vec::from_iter((0..count).map(|_| {
                    [true, is_complex].map(|has| if has { rng.i8(-3..4).into() } else { 0.0 })
                }))
            };
            let (a, b, mut ours, mut theirs) =
                (numbers(m * k), numbers(k * n), numbers(m * n), numbers(m * n));
            let [s, t, u] = [(1, m, k), (2, k, n), (4, m, n)].map(|(bit, rows, columns)| {
                if in_rows & bit == 0 {
                    [16, 16 * i64::from(rows)]
                } else {
                    [16 * i64::from(columns), 16]
                }
            });
            let [(first, lda), (second, ldb)] =
                [(1, m, k), (2, k, n)].map(|(bit, rows, columns)| {
                    if in_rows & bit == 0 { (b'N', rows.max(1)) } else { (b'T', columns.max(1)) }
                });
            // SAFETY: the arrays have those shapes.
            unsafe {
                product.call(
                    a.as_ptr().cast(),
                    b.as_ptr().cast(),
                    ours.as_mut_ptr().cast(),
                    m.into(),
                    k.into(),
                    n.into(),
                    s[0],
                    s[1],
                    t[0],
                    t[1],
                    u[0],
                    u[1],
                );
                zgemm(
                    &first,
                    &second,
                    &m,
                    &n,
                    &k,
                    &[1.0, 0.0],
                    a.as_ptr(),
                    &lda,
                    b.as_ptr(),
                    &ldb,
                    &[0.0; 2],
                    theirs.as_mut_ptr(),
                    &m,
                    1,
                    1,
                );
            }
            let place = |at: usize| {
                (at as i64 % i64::from(m) * u[0] + at as i64 / i64::from(m) * u[1]) as usize / 16
            };
            assert!(
                (0..theirs.len()).all(|at| ours[place(at)] == theirs[at]),
                "{ty}, {bits} bits, {m} by {k} by {n}"
            );
        }
    }
    Ok(())
}
