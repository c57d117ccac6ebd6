//! What a front end writes: shapes, sections with open ends, and expressions as operands.

use fortlift::abi::{CType, Prototype};
use fortlift::{
    Actual, Bounds, ElementType, ErrorKind, Expression, Fold, Index, Scalar, Subscript, shape,
    subscripts,
};

use crate::support::jit::{flang_library, jit_on};
use crate::support::{FLANG, GCC, Outcome, RUNTIME, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: macros_split_as_fortran_does, faults_are_errors_that_emit_nothing);
    tests!(suite, [FLANG, GCC, RUNTIME]: sections_and_expressions_agree_with_flang);
}

fn macros_split_as_fortran_does() -> Outcome {
    let (n, sizes) = (7, [3_usize, 4]);
    let open = |first: Option<i32>, last: Option<i32>, step: i32| {
        Subscript::open_triplet(first.map(Index::from), last.map(Index::from), step)
    };
    assert_eq!(shape![], []);
    assert_eq!(
        shape![sizes.len(), &sizes[1], -1:n + 1, i32::MIN:-n, 0:*,],
        [
            2.into(),
            4.into(),
            Bounds::new(-1, 8),
            Bounds::new(i32::MIN, -7),
            Bounds::assumed_size(0)
        ]
    );
    assert_eq!(shape![n * 2, *], [14.into(), Bounds::assumed_size(1)]);
    assert_eq!(
        subscripts![:, -n, 2:n, n:1:-2, size_of::<i32>()],
        [
            Subscript::ALL,
            (-7).into(),
            Subscript::triplet(2, 7, 1),
            Subscript::triplet(7, 1, -2),
            4.into()
        ]
    );
    assert_eq!(
        subscripts![2:, :n, ::n, n::-1, 2: :n, :n:2],
        [
            open(Some(2), None, 1),
            open(None, Some(7), 1),
            open(None, None, 7),
            open(Some(7), None, -1),
            open(Some(2), None, 7),
            open(None, Some(7), 2)
        ]
    );
    assert_eq!(Index::from(usize::MAX), i64::MAX.into());
    assert_eq!(Actual::from(None::<i32>), Actual::Absent);
    Ok(())
}

fn faults_are_errors_that_emit_nothing() -> Outcome {
    jit_on(None)?.define("faults", &Prototype::new([CType::Pointer]), |f, arguments| {
        let base = arguments[0].scalar()?;
        let a = f.embox(base, ElementType::REAL8, shape![0:3, *])?;
        let (four, three) = (f.section(&a, subscripts![:, 1])?, f.section(&a, subscripts![1:, 1])?);
        let (scalar, x) = (f.section(&a, [1, 1])?, Expression::from(&four));
        let before = f.builder().func.clone();
        let faults = [
            (ErrorKind::Shape, f.section(&a, subscripts![:, 2:]).map(drop)),
            (ErrorKind::OutOfBounds, f.section(&a, subscripts![-1:, 1]).map(drop)),
            (ErrorKind::OutOfBounds, f.section(&a, subscripts![:4, 1]).map(drop)),
            (ErrorKind::ZeroStep, f.section(&a, subscripts![::0, 1]).map(drop)),
            (ErrorKind::Limit, f.embox(base, ElementType::REAL8, [usize::MAX]).map(drop)),
            (ErrorKind::Rank, f.compute(&(&x + &scalar)).map(drop)),
            (ErrorKind::Rank, f.assign_elements(&scalar, &x)),
            (ErrorKind::ArgumentType, f.assign_elements(&scalar, &true.into())),
            (ErrorKind::ArgumentType, f.compute_elements(&!&x).map(drop)),
            (ErrorKind::Shape, f.compute_elements(&(&x + &three)).map(drop)),
            (ErrorKind::Shape, f.compute_elements(&(&a).into()).map(drop)),
        ];
        for (line, (kind, outcome)) in faults.into_iter().enumerate() {
            assert_eq!(outcome.map_err(|error| error.kind()), Err(kind), "fault {line}");
        }
        assert!(*f.builder().func == before);
        Ok(None)
    })?;
    Ok(())
}

const ORACLE: &str = "
subroutine oracle(a, l, u, r) bind(c)
  integer(8), value :: l, u
  real(8) :: a(l:u, 3), r(9)
  r(1) = sum(a(l + 1:, :))
  r(2) = sum(a(:u - 1, ::2))
  r(3) = sum(a(::3, 2:))
  r(4) = sum(a(l:, 1)) + sum(a(:u, 2))
  r(5) = sum(matmul(transpose(a + 1), a * 2))
  r(6) = sum(a, mask = a /= 4) / 2 - l
  r(7) = count(a > 3)
  r(8) = merge(1, 2, l < u)
  r(9) = u - l
end";

fn sections_and_expressions_agree_with_flang() -> Outcome {
    let mut jit = jit_on(22)?.configure(|codegen| codegen.with_checks(true));
    let prototype = Prototype::new([CType::Pointer, CType::I64, CType::I64, CType::Pointer]);
    let id = jit.define("ours", &prototype, |f, arguments| {
        let (l, u) = (arguments[1].scalar()?, arguments[2].scalar()?);
        let a = f.embox(arguments[0].scalar()?, ElementType::REAL8, shape![l:u, 3])?;
        let r = f.embox(arguments[3].scalar()?, ElementType::REAL8, [9])?;
        let [low, high] = [l, u].map(|n| Expression::from(Scalar::new(ElementType::INTEGER8, n)));
        let (second, last_but_one) =
            (f.compute(&(&low + 1))?.value(), f.compute(&(&high - 1))?.value());
        let mut sum = |subscripts| {
            let part = f.section(&a, subscripts)?;
            f.sum(&part).emit().map(Expression::from)
        };
        let mut values = vec![
            sum(subscripts![second:, :])?,
            sum(subscripts![:last_but_one, ::2])?,
            sum(subscripts![::3, 2:])?,
            sum(subscripts![l:, 1])? + sum(subscripts![:u, 2])?,
        ];

        let x = Expression::from(&a);
        assert_eq!(((&low + &x).rank(), (&low + 1).rank()), (2, 0));
        let (left, right) = (f.compute_elements(&(&x + 1))?, f.compute_elements(&(&x * 2))?);
        let turned = f.transpose(&left).emit()?;
        let product = f.matmul(&turned, &right).emit()?;
        values.push(f.reduce_elements(Fold::Sum, &(&product).into(), None)?.into());
        let mask = f.compute_elements(&x.not_equal(4))?;
        values.push(Expression::from(f.sum(&a).mask(Some(&mask)).emit()?) / 2 - &low);
        let large = f.compute_elements(&x.greater(3))?;
        values.push(f.count(&large).emit()?.into());
        let ordered = f.compute(&low.less(&high))?;
        assert_eq!([large.ty(), ordered.ty()], [ElementType::LOGICAL4; 2]);
        values.push(Expression::from(1).merge(2, ordered));
        let distance = f.compute_elements(&(high - low))?;
        values.push((&distance).into());

        for (position, value) in (1..).zip(&values) {
            let place = f.section(&r, [position])?;
            f.assign_elements(&place, value)?;
        }
        [left, right, turned, product, mask, large, distance]
            .into_iter()
            .try_for_each(|t| f.free(t))?;
        Ok(None)
    })?;
    let ours = jit.function::<fn(*const f64, i64, i64, *mut f64)>(id)?;
    let oracle = flang_library(ORACLE)?.symbol("oracle").ok_or("no oracle")?;
    // SAFETY: this is the subroutine's interface.
    let oracle: extern "C" fn(*const f64, i64, i64, *mut f64) =
        unsafe { std::mem::transmute(oracle) };
    let a: Vec<f64> = (0..120).map(|i| f64::from(i * 7 % 11)).collect();
    // The last two are empty, so their bounds are not what LBOUND and UBOUND give.
    for (l, u) in [(1, 1), (1, 40), (-3, 4), (5, 4), (-3, -4)] {
        let (mut expected, mut found) = ([0.0; 9], [f64::NAN; 9]);
        oracle(a.as_ptr(), l, u, expected.as_mut_ptr());
        // SAFETY: `a` has three columns of up to 40 numbers, and there is room for nine results.
        unsafe { ours.try_call(a.as_ptr(), l, u, found.as_mut_ptr()) }?;
        assert_eq!(found, expected, "a({l}:{u}, 3)");
    }
    Ok(())
}
