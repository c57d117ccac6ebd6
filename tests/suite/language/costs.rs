//! A statement does no more work than its elements need. The arrays here are mostly not there, or
//! have no elements, so one that did more would fault or would not end.

use fortlift::abi::{CType, Prototype};
use fortlift::{ElementType, Emitter, Expression, Fold, Result, View, host::Jit, subscripts};

use crate::kernels::memory::{Fenced, Place};
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: few_subscripts_of_a_long_array, a_long_dimension_of_an_empty_array);
}

type Body = fn(&mut Emitter, &View, Expression) -> Result<()>;

/// Runs a statement of an array of that shape, as a view and as an expression. Only its first four
/// elements can be touched.
fn run(shape: &[i64], body: Body) -> Outcome<[i8; 4]> {
    let mut jit = Jit::new()?.configure(|it| it.with_threads(true));
    let id =
        jit.define("f", &Prototype::new([CType::Pointer, CType::I64, CType::I64]), |f, given| {
            let extents = [given[1].scalar()?, given[2].scalar()?];
            let a = f.embox(
                given[0].scalar()?,
                ElementType::INTEGER1,
                extents.into_iter().take(shape.len()),
            )?;
            body(f, &a, (&a).into()).map(|()| None)
        })?;
    let (function, mut room) = (jit.function::<fn(*mut u8, i64, i64)>(id)?, Fenced::holding(4));
    let a = room.put(&[2, 3, 4, 1], Place::AtEnd);
    // SAFETY: a guard page follows the elements.
    unsafe { function.try_call(a.as_mut_ptr(), shape[0], shape[shape.len() - 1]) }?;
    Ok(std::array::from_fn(|place| a[place] as i8))
}

fn few_subscripts_of_a_long_array() -> Outcome {
    fn backwards(a: &Expression) -> Expression {
        a.subscript(1, 5 - Expression::indices(4))
    }
    fn to_start(f: &mut Emitter, a: &View, value: impl Fn(&View) -> Expression) -> Result<()> {
        let start = f.section(a, subscripts![1:4])?;
        f.assign_elements(&start, &value(&start))
    }
    let cases: [(Body, _); 9] = [
        (|f, _, a| f.scatter_elements(&backwards(&a), &(backwards(&a) + 1)), [3, 4, 5, 2]),
        (
            |f, _, a| f.scatter_elements(&a.subscript(1, backwards(&a)), &Expression::indices(4)),
            [1, 4, 3, 2],
        ),
        (|f, _, a| f.scatter_elements(&a.subscript(1, 1), &a.subscript(1, 3)), [4, 3, 4, 1]),
        (|f, to, a| to_start(f, to, |_| backwards(&a).cshift(1, 1)), [4, 3, 2, 1]),
        (
            |f, to, a| to_start(f, to, |own| backwards(&a).merge(own, backwards(&a).less(4))),
            [1, 3, 3, 2],
        ),
        (|f, to, a| to_start(f, to, |_| backwards(&a).sum_prefix(1)), [1, 5, 8, 10]),
        (|f, to, a| to_start(f, to, |_| backwards(&a).pack(true)), [1, 4, 3, 2]),
        (
            |f, to, a| {
                to_start(f, to, |own| {
                    Expression::from(own).unpack(backwards(&a).less(3), backwards(&a))
                })
            },
            [2, 4, 3, 3],
        ),
        (
            |f, to, a| {
                to_start(f, to, |_| backwards(&a).spread(2, 9).reduce_along(Fold::Sum, 2, None))
            },
            [9, 36, 27, 18],
        ),
    ];
    for (number, (body, expected)) in cases.into_iter().enumerate() {
        assert_eq!(
            run(&[1 << 20], body).map_err(|it| format!("case {number}: {it}"))?,
            expected,
            "case {number}"
        );
    }
    Ok(())
}

fn a_long_dimension_of_an_empty_array() -> Outcome {
    let bodies: [Body; 9] = [
        |f, to, a| f.assign_elements(to, &(a.cshift(1, 1) + a.eoshift(1, 0, 2))),
        |f, to, a| f.assign_elements(to, &a.sum_prefix(1).sum_prefix(2)),
        |f, to, a| f.assign_elements(to, &a.pack(a.less(1)).unpack(a.less(1), &a)),
        |f, to, a| f.assign_elements(to, &a.transpose().reshape([a.size(1), a.size(2)])),
        |f, to, a| f.assign_elements(to, &(&a / (&a + 1) + a.reduce(Fold::Maxloc, None))),
        |f, to, a| f.assign_elements(to, &a.spread(3, 9).reduce_along(Fold::Minval, 3, None)),
        |f, to, a| f.assign_elements(to, &a.convert(ElementType::REAL8).reduce(Fold::Norm2, None)),
        |f, to, a| f.assign_elements(to, &a.subscript(1, Expression::indices(a.size(1)))),
        |f, _, a| f.scatter_elements(&a.subscript(2, Expression::indices(a.size(2))), &a),
    ];
    for (number, body) in bodies.into_iter().enumerate() {
        for shape in [[0, 1 << 50], [1 << 50, 0]] {
            assert_eq!(
                run(&shape, body).map_err(|it| format!("case {number}: {it}"))?,
                [2, 3, 4, 1]
            );
        }
    }
    assert_eq!(
        run(&[0, 1 << 50], |f, to, a| f.assign_elements(to, &a.matmul(a.transpose()).matmul(&a)))?,
        [2, 3, 4, 1]
    );
    Ok(())
}
