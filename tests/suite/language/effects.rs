//! What an assignment may do besides giving values: overlap, report, call, and scatter.

use std::cell::RefCell;

use fortlift::abi::{CType, Prototype};
use fortlift::host::{Failure, Jit};
use fortlift::{Bounds, ElementType, Emitter, ErrorKind, Expression, Fold, Result, Scalar, View};

use crate::kernels::widths;
use crate::support::{GCC, Outcome, Suite, jit::library};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: the_right_side_is_read_first, subscripts_on_the_left, subscripts_out_of_bounds,
        faults_come_before_any_store, a_function_sees_only_wanted_elements, a_panic_unwinds_through_a_kernel,
        misuse_is_named_and_emits_nothing, a_long_chain_of_whole_arrays,
        a_result_counts_from_one, a_line_that_is_left_out_is_not_shifted);
    tests!(suite, [GCC]: unsigned_division_is_that_of_c);
}

type Body = fn(&mut Emitter, &View, Expression, Expression) -> Result<()>;

type Expected = fn(i32) -> i32;

thread_local!(static SEEN: RefCell<Vec<f64>> = const { RefCell::new(Vec::new()) });

extern "C-unwind" fn halve(x: f64) -> f64 {
    assert!(x < 1e9, "too large");
    SEEN.with_borrow_mut(|seen| seen.push(x));
    x / 2.0
}

/// Runs a statement of `a(0:n-1)`, which it gets as a view and as an expression, and of integers `i`.
/// Every width must give the same outcome.
fn run(checks: bool, a: &[f64], i: &[i32], body: Body) -> Outcome<(Vec<f64>, Option<Failure>)> {
    let mut outcomes = Vec::new();
    for bits in widths() {
        let jit = Jit::new()?.with_symbol("halve", halve as *const u8);
        let mut jit = jit.configure(|codegen| codegen.with_vector_bits(bits).with_checks(checks));
        let id = jit.define(
            "f",
            &Prototype::new([CType::Pointer, CType::I64, CType::Pointer, CType::I64]),
            |f, given| {
                let a = f.embox(
                    given[0].scalar()?,
                    ElementType::REAL8,
                    [Bounds::with_extent(0, given[1].scalar()?)],
                )?;
                let i = f.embox(given[2].scalar()?, ElementType::INTEGER4, [given[3].scalar()?])?;
                body(f, &a, (&a).into(), (&i).into()).map(|()| None)
            },
        )?;
        let (function, mut a) =
            (jit.function::<fn(*mut f64, i64, *const i32, i64)>(id)?, a.to_vec());
        // SAFETY: those are their lengths.
        let failure = unsafe {
            function.try_call(a.as_mut_ptr(), a.len() as i64, i.as_ptr(), i.len() as i64)
        }
        .err();
        outcomes.push((a, failure));
    }
    let shown = Vec::from_iter(
        outcomes.iter().map(|(a, failure)| (a, failure.as_ref().map(Failure::to_string))),
    );
    assert!(shown.iter().all(|it| *it == shown[0]), "{shown:?}");
    Ok(outcomes.swap_remove(0))
}

fn ramp(length: i32) -> Vec<f64> {
    (0..length).map(f64::from).collect()
}

fn the_right_side_is_read_first() -> Outcome {
    let (a, backwards) = (ramp(36), Vec::from_iter((0..36).rev()));
    let cases: [(Body, Expected); 8] = [
        (|f, to, a, _| f.assign_elements(to, &(a.cshift(-1, 1) + &a)), |k| (k + 35) % 36 + k),
        (
            |f, to, a, _| f.assign_elements(to, &a.eoshift(-2, 9, 1)),
            |k| if k < 2 { 9 } else { k - 2 },
        ),
        (|f, to, a, i| f.assign_elements(to, &a.subscript(1, i)), |k| 35 - k),
        (|f, _, a, i| f.scatter_elements(&a.subscript(1, i), &a), |k| 35 - k),
        (
            |f, to, a, i| f.assign_elements(to, &a.subscript(1, i).sum_prefix(1)),
            |k| (k + 1) * (70 - k) / 2,
        ),
        (|f, to, a, _| f.assign_elements(to, &a.unpack(a.greater(3.5), -1)), |k| (k - 4).max(-1)),
        (
            |f, to, _, _| {
                matrix(f, to).and_then(|m| f.assign_elements(&m, &Expression::from(&m).transpose()))
            },
            |k| k % 6 * 6 + k / 6,
        ),
        (
            |f, to, _, _| {
                matrix(f, to).and_then(|m| f.assign_elements(&m, &Expression::from(&m).matmul(&m)))
            },
            |k| (0..6).map(|j| (k % 6 + 6 * j) * (j + k / 6 * 6)).sum(),
        ),
    ];
    for (number, (body, expected)) in cases.into_iter().enumerate() {
        assert_eq!(
            run(false, &a, &backwards, body)?.0,
            Vec::from_iter((0..36).map(|k| f64::from(expected(k)))),
            "case {number}"
        );
    }
    Ok(())
}

/// Its shape is not known while emitting.
fn matrix(f: &mut Emitter, a: &View) -> Result<View> {
    let (base, side) = (f.address(a)?, f.compute(&(Expression::from(a).size(1) / 6))?.value());
    f.embox(base, ElementType::REAL8, [side, side])
}

fn subscripts_on_the_left() -> Outcome {
    let (a, _) = run(true, &[0.0; 36], &[5, 2, 3], |f, a, _, i| {
        let m = Expression::from(&matrix(f, a)?);
        f.scatter_elements(
            &m.subscript(1, &i).subscript(2, &i + 1),
            &(i.broadcast(2) * 10 + i.broadcast(1)),
        )
    })?;
    let is_named = |it: usize| [5, 2, 3].contains(&it);
    let expected = (0..36).map(|k| (k % 6 + 1, k / 6)).map(|(row, column)| {
        if is_named(row) && is_named(column) { (10 * row + column) as f64 } else { 0.0 }
    });
    assert_eq!(a, Vec::from_iter(expected));
    Ok(())
}

fn subscripts_out_of_bounds() -> Outcome {
    let (a, mut i) = (ramp(20), Vec::from_iter(0..20));
    (i[13], i[17]) = (i32::MAX, -1);
    let gather: Body = |f, to, a, i| f.assign_elements(to, &(a.subscript(1, i) + 1));
    let scatter: Body = |f, _, a, i| f.scatter_elements(&a.subscript(1, i), &(&a + 1));
    let masked: Body = |f, to, a, i| {
        f.assign_elements(to, &(a.subscript(1, &i) + 1).merge(&a, i.greater(-1) & i.less(20)))
    };
    for body in [gather, scatter] {
        let (after, failure) = run(true, &a, &i, body)?;
        let failure = failure.ok_or("no report")?.to_string();
        assert!(
            after == a && failure.contains("the subscript 2147483647 is outside the bounds 0:19"),
            "{failure}"
        );
    }
    let expected = Vec::from_iter((0..20).map(|k| f64::from(k + i32::from(k != 13 && k != 17))));
    for (checks, body) in [(false, scatter), (false, masked), (true, masked)] {
        assert!(matches!(run(checks, &a, &i, body)?, (after, None) if after == expected));
    }
    Ok(())
}

/// Even where an operation has nothing to do.
fn a_result_counts_from_one() -> Outcome {
    let bodies: [Body; 3] = [
        |f, to, a, i| f.assign_elements(to, &a.convert(ElementType::REAL8).subscript(1, i)),
        |f, to, a, i| f.assign_elements(to, &a.pow(1).subscript(1, i)),
        |f, to, a, i| f.assign_elements(to, &a.conjugate().subscript(1, i)),
    ];
    for body in bodies {
        assert_eq!(run(false, &ramp(3), &[3, 1, 2], body)?.0, [2.0, 0.0, 1.0]);
    }
    Ok(())
}

/// The shift of a line that is out of bounds is any number, which must not choose an address.
fn a_line_that_is_left_out_is_not_shifted() -> Outcome {
    let body: Body = |f, to, a, i| {
        let places = Expression::indices(a.size(1));
        // This leaves large numbers in the memory that stands in for elements that are left out.
        f.scatter_elements(&a.subscript(1, -&places), &1e300.into())?;
        let lines = a.spread(2, a.size(1)).cshift(&places, 1).subscript(2, &i);
        f.assign_elements(
            to,
            &lines.reduce_along(Fold::Maxval, 2, Some(&i.greater(0).broadcast(1))),
        )
    };
    let (after, _) = run(false, &ramp(20), &[-7, 3, 0], body)?;
    assert_eq!(after, Vec::from_iter((0..20).map(|k| f64::from((k + 3) % 20))));
    Ok(())
}

fn faults_come_before_any_store() -> Outcome {
    let (a, i) = (ramp(20), Vec::from_iter((0..20).map(|k| 15 - k)));
    let cases: [(Body, &str); 7] = [
        (
            |f, to, _, i| f.assign_elements(to, &(7 / i.cshift(2, 1))),
            "division by zero in element 14",
        ),
        (|f, to, _, i| f.assign_elements(to, &i.modulo(&i)), "division by zero in element 16"),
        (|f, to, _, i| f.assign_elements(to, &i.pow(&i - 1)), "division by zero in element 16"),
        (|f, to, a, _| f.assign_elements(to, &a.pack(a.greater(2))), "extents 20 and 17"),
        (
            |f, to, a, _| f.assign_elements(to, &a.pack(a.greater(2)).unpack(a.greater(0), 0)),
            "VECTOR has 17 of the 19",
        ),
        (
            |f, to, a, _| f.assign_elements(to, &a.pack(a.greater(2)).reshape([a.size(1)])),
            "SOURCE has 17 of the 20",
        ),
        (
            |f, to, a, _| f.assign_elements(to, &a.spread(2, a.size(1) - 1).matmul(&a)),
            "extents 19 and 20",
        ),
    ];
    for (body, words) in cases {
        let (after, failure) = run(false, &a, &i, body)?;
        let failure = failure.ok_or(words)?.to_string();
        assert!(after == a && failure.contains(words), "{failure}");
    }
    Ok(())
}

fn halved(f: &mut Emitter, x: &Expression) -> Result<Expression> {
    f.elemental(ElementType::REAL8, std::slice::from_ref(x), |f, x| {
        let plan = f.codegen().plan(&Prototype::new([CType::F64]).returning(CType::F64))?;
        let half =
            f.call("halve", &plan, &[x[0].into()])?.map(fortlift::CValue::scalar).transpose()?;
        Ok(Scalar::new(ElementType::REAL8, half.unwrap()))
    })
}

fn a_function_sees_only_wanted_elements() -> Outcome {
    let (a, _) = run(false, &ramp(21), &Vec::from_iter(0..21), |f, to, a, i| {
        let (half, is_odd) = (halved(f, &a)?, i.btest(0));
        let total = half.reduce(Fold::Sum, Some(&i.equal(4)));
        f.assign_elements(to, &half.merge(total, i.greater(10)).merge(&a, is_odd))
    })?;
    let expected = (0..21).map(|k| {
        if k % 2 == 0 {
            k.into()
        } else if k > 10 {
            f64::from(k) / 2.0
        } else {
            2.0
        }
    });
    assert_eq!(a, Vec::from_iter(expected));
    assert_eq!(SEEN.take(), [4.0, 11.0, 13.0, 15.0, 17.0, 19.0].repeat(widths().len()));
    Ok(())
}

fn a_panic_unwinds_through_a_kernel() -> Outcome {
    let body: Body = |f, to, a, _| halved(f, &(a * 1e8)).and_then(|it| f.assign_elements(to, &it));
    let panic = std::panic::catch_unwind(|| run(false, &ramp(40), &[], body).is_ok()).unwrap_err();
    assert_eq!(panic.downcast_ref::<&str>(), Some(&"too large"));
    SEEN.take();
    Ok(())
}

fn misuse_is_named_and_emits_nothing() -> Outcome {
    use ErrorKind::*;
    let body: Body = |f, to, a, i| {
        let doubling = (0..40).fold(a.clone(), |x, _| x.cshift(1, 1) + x.cshift(-1, 1));
        let before = f.builder().func.display().to_string();
        for (value, kind, words) in [
            (i.exp(), ArgumentType, "EXP does not take INTEGER(4)"),
            (a.greater(0).abs(), ArgumentType, "ABS does not take LOGICAL"),
            (a.greater(0), ArgumentType, "LOGICAL stands where REAL(8) is needed"),
            (i.shiftl(&a), ArgumentType, "SHIFTL does not take REAL(8)"),
            (a.floor(3), UnsupportedType, "kind"),
            (a.transpose(), Rank, "TRANSPOSE: MATRIX must have rank 2"),
            (a.spread(3, 2), OutOfBounds, "SPREAD: DIM=3"),
            (a.cshift(&i, 1), Rank, "CSHIFT: SHIFT: it has rank 1"),
            (
                a.broadcast(1).reduce_along(Fold::Sum, 1, None),
                Shape,
                "SUM: dimension 1 is broadcast",
            ),
            (a.spread(1, 2) + a.spread(1, 3), Shape, "extents 2 and 3"),
            (a.subscript(1, &a), ArgumentType, "subscript does not take REAL(8)"),
            (a.matmul(&a), Rank, "MATMUL"),
            (a.reshape([-1]), Shape, "negative extent -1"),
            (a.reshape([1; 16]), Rank, "above 15"),
            (a.pack(&i), ArgumentType, "PACK: MASK must be logical"),
            (i.remainder(0), ArgumentValue, "division by zero"),
            (doubling, Limit, "20000"),
        ] {
            let error = f.assign_elements(to, &value).unwrap_err();
            assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
        }
        assert_eq!(
            f.scatter_elements(&(&a + 1).subscript(1, &i), &a).unwrap_err().kind(),
            ArgumentValue
        );
        assert_eq!(
            f.elemental(ElementType::REAL4, &[a], |_, x| Ok(x[0])).unwrap_err().kind(),
            ArgumentType
        );
        assert_eq!(before, f.builder().func.display().to_string());
        Ok(())
    };
    run(false, &[], &[], body).map(drop)
}

/// Each step has loops and a temporary of its own, which is freed once the next has read it.
fn a_long_chain_of_whole_arrays() -> Outcome {
    let body: Body =
        |f, to, a, _| f.assign_elements(to, &(0..40).fold(a, |x, _| (x + 1).pack(true)));
    assert_eq!(run(false, &ramp(5), &[], body)?.0, [40.0, 41.0, 42.0, 43.0, 44.0]);
    Ok(())
}

/// Flang 22 has unsigned integers only as an experiment.
fn unsigned_division_is_that_of_c() -> Outcome {
    let library =
        library(GCC, "divide.c", "void divide(unsigned __int128 *x) { x[2] = x[0] / x[1]; }")?;
    // SAFETY: that is its type.
    let divide = unsafe {
        std::mem::transmute::<*const u8, extern "C" fn(&mut [u128; 3])>(
            library.symbol("divide").ok_or("no function")?,
        )
    };
    let mut rng = fastrand::Rng::with_seed(0);
    for (kind, bits) in [1, 2, 4, 8, 16]
        .into_iter()
        .flat_map(|kind| widths().into_iter().map(move |bits| (kind, bits)))
    {
        let (ty, mut jit) = (
            ElementType::new(fortlift::Category::Unsigned, kind)?,
            Jit::new()?.configure(|it| it.with_vector_bits(bits)),
        );
        let id = jit.define("divide", &Prototype::new([CType::Pointer]), |f, given| {
            let all = f.embox(given[0].scalar()?, ElementType::UNSIGNED16, [3, 200])?;
            let [a, b, c] = [1, 2, 3]
                .map(|row| f.section(&all, [row.into(), fortlift::Subscript::triplet(1, 200, 1)]));
            let [a, b] = [a?, b?].map(|it| Expression::from(&it).convert(ty));
            f.assign_elements(&c?, &(a / b)).map(|()| None)
        })?;
        let mut ours = [(); 200].map(|()| {
            [(); 3].map(|()| {
                (rng.u128(..) >> (128 - 8 * u32::from(kind)) >> (rng.u8(..2) * rng.u8(..8 * kind)))
                    .max(1)
            })
        });
        let mut theirs = ours;
        theirs.iter_mut().for_each(|it| divide(it));
        // SAFETY: the array has that shape.
        unsafe { jit.function::<fn(*mut [u128; 3])>(id)?.call(ours.as_mut_ptr()) };
        assert_eq!(ours, theirs, "{ty}, {bits} bits");
    }
    Ok(())
}
