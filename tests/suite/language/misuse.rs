//! Operations at random, whether or not they make sense. Each gives code or an error that names a cause.

use fastrand::Rng;
use fortlift::abi::{CType, Prototype};
use fortlift::{
    Bounds, Category, ElementType as E, Emitter, ErrorKind, Expression as X, Fold, Index, View,
};
use fortlift::{cranelift_codegen::ir::Value, host::Jit};

use crate::kernels::widths;
use crate::support::{Outcome, Suite, seeds};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: nothing_panics);
}

const NUMBERS: [i64; 14] = [0, 1, 1, 2, 2, 3, 3, 3, 17, -1, 1 << 31, 1 << 61, i64::MAX, i64::MIN];

const UNARY: &[fn(&X) -> X] = &[
    X::transpose,
    X::abs,
    X::sqrt,
    X::exp,
    X::sin,
    X::gamma,
    X::erfc_scaled,
    X::anint,
    X::aimag,
    X::conjugate,
    X::exponent,
    X::spacing,
    X::popcnt,
    X::poppar,
    X::leadz,
    X::trailz,
    |x| -x,
    |x| !x,
    |x| X::indices(x),
];

const BINARY: &[fn(&X, X) -> X] = &[
    |x, y| x + y,
    |x, y| x * y,
    |x, y| x / y,
    |x, y| x & y,
    X::pow,
    X::modulo,
    X::sign,
    X::dim,
    X::max,
    X::less,
    X::equal,
    X::cmplx,
    X::atan2,
    X::scale,
    X::nearest,
    X::bessel_jn,
    X::shiftl,
    X::shifta,
    X::ishft,
    X::btest,
    X::bge,
    X::pack,
    X::matmul,
    X::matmul,
];

const FOLDS: [Fold; 9] = {
    use Fold::*;
    [Sum, Product, Maxval, Norm2, Count, All, Iall, Minloc, Findloc]
};

fn any_type(rng: &mut Rng) -> E {
    use Category::*;
    let category = rng.choice([Integer, Integer, Unsigned, Real, Real, Complex, Logical]).unwrap();
    E::new(category, 1 << rng.u8(..5)).unwrap_or(E::REAL8)
}

fn any_view(f: &mut Emitter, rng: &mut Rng, word: Value) -> View {
    loop {
        let (ty, rank) = (any_type(rng), rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 15]).unwrap());
        let mut index =
            || if rng.bool() { Index::from(word) } else { rng.choice(NUMBERS).unwrap().into() };
        let bounds = Vec::from_iter((0..rank).map(|_| Bounds::with_extent(index(), index())));
        if let Ok(view) = f.embox(word, ty, bounds) {
            return view;
        }
    }
}

fn operation(rng: &mut Rng, all: &[X]) -> X {
    let [x, y, z] = [(); 3].map(|()| match rng.u8(..6) {
        0 => X::from(rng.choice(NUMBERS).unwrap()).convert(any_type(rng)),
        1 => all[all.len() - 1].clone(),
        _ => all[rng.usize(..all.len())].clone(),
    });
    let (dim, fold) =
        (rng.choice([1, 1, 1, 2, 2, 3, 0, usize::MAX]).unwrap(), rng.choice(FOLDS).unwrap());
    match rng.u8(..22) {
        0 => x.spread(dim, y),
        1 => x.broadcast(dim),
        2 => x.reshape(&[y, z][..rng.usize(..3)]),
        3 => x.reshape((0..rng.u8(1..4)).map(|_| rng.choice(NUMBERS).unwrap())),
        4 => x.cshift(y, dim),
        5 => x.eoshift(y, z, dim),
        6 => x.subscript(dim, y),
        7 => x.size(dim),
        8 => x.sum_prefix(dim),
        9 => x.reduce(fold, rng.bool().then_some(&y)),
        10 => x.reduce_along(fold, dim, rng.bool().then_some(&y)),
        11 => x.merge(y, z.equal(&z)),
        12 => x.unpack(y.equal(&y), z),
        13 => x.convert(any_type(rng)),
        14 => [X::ishftc, X::ibits, X::dshiftl, X::merge_bits][rng.usize(..4)](&x, y, z),
        15 | 16 => UNARY[rng.usize(..UNARY.len())](&x),
        _ => BINARY[rng.usize(..BINARY.len())](&x, y),
    }
}

fn nothing_panics() -> Outcome {
    let (mut tried, mut emitted) = (0, 0);
    for seed in seeds(0..40)? {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let (bits, checks, threads) = (rng.choice(widths()).unwrap(), rng.bool(), rng.bool());
        let mut jit = Jit::new()?
            .configure(|it| it.with_vector_bits(bits).with_checks(checks).with_threads(threads));
        jit.define("f", &Prototype::new([CType::I64]), |f, given| {
            let word = given[0].scalar()?;
            let views = Vec::from_iter((0..4).map(|_| any_view(f, rng, word)));
            let mut all = Vec::from_iter(views.iter().map(X::from).chain([word.into()]));
            for _ in 0..100 {
                // A faulty expression has rank 0, and so has whatever is made of it.
                all.extend(Some(operation(rng, &all)).filter(|it| it.broadcast(1).rank() > 0));
            }
            for value in all.iter().rev().take(4) {
                let (view, other) = (&views[rng.usize(..4)], &all[rng.usize(..all.len())]);
                let outcome = match rng.u8(..6) {
                    0 => f.assign_elements(view, value),
                    1 => f.scatter_elements(&X::from(view).subscript(1, other), value),
                    2 => f.reduce_elements_into(view, Fold::Sum, value, word, None),
                    _ => f.compute_elements(value).and_then(|it| f.free(it)),
                };
                (tried, emitted) = (tried + 1, emitted + i32::from(outcome.is_ok()));
                if let Err(error) = outcome {
                    assert!(
                        ![ErrorKind::Module, ErrorKind::Builder].contains(&error.kind()),
                        "{error}"
                    );
                }
            }
            Ok(None)
        })?;
    }
    assert!(4 * emitted > tried, "{emitted} of {tried}");
    Ok(())
}
