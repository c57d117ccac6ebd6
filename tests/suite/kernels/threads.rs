//! Large kernels on pools of several sizes.

use fortlift::host::{FailureKind, Jit, guard};
use fortlift::{ElementType, Emitter, Expression, Fold, Result, View, subscripts};

use super::promises::{Statement, apply, ramp, statement};
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: results_do_not_depend_on_the_pool, an_overlap_keeps_its_meaning,
        a_sum_that_overflows_in_chunks_is_taken_again, a_workers_failure_reaches_the_guard);
}

const LENGTH: usize = 1200 * 1500;

fn jit(threads: bool) -> Outcome<Jit> {
    Ok(Jit::new()?.configure(|codegen| codegen.with_threads(threads)))
}

fn on_pool<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> Outcome<T> {
    Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(work))
}

fn reduced(f: &mut Emitter, a: &View, fold: Fold, value: Expression) -> Result<()> {
    let (total, first) = (f.reduce_elements(fold, &value, None)?, f.section(a, subscripts![1])?);
    f.assign_elements(&first, &total.into())
}

fn along(f: &mut Emitter, a: &View, b: &View, dim: i64) -> Result<()> {
    let base = f.address(b)?;
    let matrix = f.embox(base, ElementType::REAL8, [1200, 1500])?;
    let result = f.section(a, subscripts![1:{ if dim == 1 { 1500 } else { 1200 } }])?;
    f.reduce_elements_into(&result, Fold::Sum, &Expression::from(&matrix).sqrt(), dim, None)
}

fn results_do_not_depend_on_the_pool() -> Outcome {
    type Body = fn(&mut Emitter, &View, &View) -> Result<()>;
    let bodies: [Body; 7] = [
        |f, a, b| f.assign_elements(a, &(Expression::from(b).sqrt() + a)),
        |f, a, b| reduced(f, a, Fold::Sum, Expression::from(b).sqrt()),
        |f, a, b| reduced(f, a, Fold::Count, Expression::from(b).greater(1000)),
        |f, a, b| reduced(f, a, Fold::Minval, (Expression::from(b) - 1e5).abs() + 1),
        |f, a, b| {
            let (place, first) = (f.maxloc(b).dim(1).emit()?, f.section(a, subscripts![1])?);
            f.assign_elements(&first, &(&place).into())
        },
        |f, a, b| along(f, a, b, 1),
        |f, a, b| along(f, a, b, 2),
    ];
    let b = ramp(LENGTH);
    for (number, body) in bodies.into_iter().enumerate() {
        let (alone, spread) =
            (apply(&statement(&mut jit(false)?, body)?, &b), statement(&mut jit(true)?, body)?);
        let first = on_pool(1, || apply(&spread, &b))?;
        assert!(on_pool(3, || apply(&spread, &b))? == first, "statement {number}");
        assert!(
            first.iter().zip(&alone).all(|(a, b)| (a - b).abs() <= 1e-13 * b.abs()),
            "statement {number}"
        );
    }
    Ok(())
}

fn an_overlap_keeps_its_meaning() -> Outcome {
    let roots =
        statement(&mut jit(true)?, |f, a, b| f.assign_elements(a, &Expression::from(b).sqrt()))?;
    let (before, mut memory) = (ramp(LENGTH + 1), ramp(LENGTH + 1));
    // SAFETY: both parts are within the memory.
    on_pool(3, || unsafe {
        roots.call(memory.as_mut_ptr().add(1), memory.as_ptr(), LENGTH as i64)
    })?;
    assert!(memory[1..].iter().zip(before).all(|(a, b)| *a == b.sqrt()));
    Ok(())
}

fn a_sum_that_overflows_in_chunks_is_taken_again() -> Outcome {
    let sum = statement(&mut jit(true)?, |f, a, b| reduced(f, a, Fold::Sum, b.into()))?;
    let mut b = vec![0.0; LENGTH];
    (b[0], b[LENGTH - 2], b[LENGTH - 1]) = (-1e308, 1e308, 1e308);
    assert_eq!(on_pool(2, || apply(&sum, &b))?[0], 1e308);
    Ok(())
}

/// The caller is in no pool, so every chunk is on another thread.
fn a_workers_failure_reaches_the_guard() -> Outcome {
    let copy: Statement =
        statement(&mut jit(true)?, |f, a, b| f.assign_elements(a, &(Expression::from(b) + 1)))?;
    let mut a = vec![0.0; LENGTH];
    for _ in 0..3 {
        // SAFETY: a read near the null address faults.
        let outcome =
            unsafe { guard(|| copy.call(a.as_mut_ptr(), std::ptr::dangling(), LENGTH as i64 / 4)) };
        let failure = outcome.unwrap_err();
        assert_eq!(failure.kind(), FailureKind::InvalidAddress);
        assert!(
            failure.backtrace().iter().any(|frame| format!("{frame}").contains("fortlift.Assign")),
            "{failure:?}"
        );
        assert_eq!(apply(&copy, &ramp(LENGTH))[LENGTH - 1], LENGTH as f64 / 7.0 + 1.0);
    }
    Ok(())
}
