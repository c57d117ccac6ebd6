//! An expression's compile time against Numba's and against its own size, and its speed on two
//! threads.

use std::time::Instant;

use fortlift::host::Jit;
use fortlift::{Codegen, Expression, Route};

use crate::Outcome;
use crate::arrays::Dialect;
use crate::case::{Procedure, define};
use crate::cases::{SIZES, TEN_NODES};
use crate::clock::{least, show, timed};
use crate::contenders::{Track, call, settings};
use crate::python::NUMBA;
use crate::report::{Goal, times};

/// The operations in the smaller expression of two. The larger has ten times as many.
const NODES: usize = 1000;

fn threaded(codegen: Codegen) -> Codegen {
    settings(codegen).with_threads(true)
}

/// `r` is `a`, after that many steps that may use `a` and `b`.
fn chain(
    jit: &mut Jit,
    steps: usize,
    step: fn(usize, Expression, [&Expression; 2]) -> Expression,
) -> Outcome<Procedure> {
    Ok(define(jit, "chain", &TEN_NODES, |f, [r, a, b, ..]| {
        let (a, b) = (Expression::from(a), Expression::from(b));
        f.assign_elements(r, &(0..steps).fold(a.clone(), |x, number| step(number, x, [&a, &b])))
    })?)
}

/// From `Jit::new` to a callable procedure.
fn compile_time(define: impl Fn(&mut Jit) -> Outcome<Procedure>) -> Outcome<f64> {
    let (time, jit) = timed(|| -> Outcome<Jit> {
        let mut jit = Jit::new()?.configure(settings);
        define(&mut jit).map(|_| jit)
    });
    jit.map(|_| time)
}

pub fn compile_goals(track: &mut Track) -> Outcome<Vec<Goal>> {
    let mut goals = Vec::new();
    let ours =
        || least(20, || compile_time(|jit| Ok(TEN_NODES.define(jit, "ten", Route::Kernel)?)));
    let measure = "Compiling a 10-node expression in an empty `Jit`, against Numba";
    if let Some(python) = track.python.as_mut().filter(|python| python.versions.contains_key(NUMBA))
    {
        python.prepare(&TEN_NODES, &track.arena.fill(TEN_NODES.operands(), SIZES[0].shape)?)?;
        let mut time = f64::INFINITY;
        let theirs = least(track.rounds, || {
            time = time.min(ours()?);
            python.compile()
        })?;
        let note = format!("{} against {}", show(time), show(theirs));
        goals.push(Goal::at_least(measure, (theirs / time, 200.0), times).noting(note));
    } else {
        eprintln!("Without Numba to compare: a 10-node expression compiles in {}.", show(ours()?));
    }

    let horner = |number, x, [a, b]: [&Expression; 2]| if number % 2 == 0 { x * a } else { x + b };
    let time = |nodes| compile_time(|jit| chain(jit, nodes, horner));
    let mut small = f64::INFINITY;
    let large = least(track.rounds, || {
        // Ten small jobs against one large, so that noise has as long to strike either.
        small = small.min((0..10).map(|_| time(NODES)).sum::<Outcome<f64>>()? / 10.0);
        time(10 * NODES)
    })?;
    let measure = format!("Compiling {} distinct nodes against {NODES}", 10 * NODES);
    let note = format!("{} against {}", show(large), show(small));
    goals.push(Goal::at_most(&measure, (large / small, 11.0), times).noting(note));
    Ok(goals)
}

pub fn thread_goal(track: &mut Track) -> Outcome<Goal> {
    let mut jit = Jit::new()?.configure(threaded);
    let procedure = chain(&mut jit, 16, |_, x, [_, b]| (x + b + 2).sqrt())?;
    let arrays = track.arena.fill(TEN_NODES.operands(), [1000, 1000])?;
    let arguments = track.arena.arguments(&arrays, Dialect::Flang);
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let (pools, mut least, mut first) = ([pool(1)?, pool(2)?], [f64::INFINITY; 2], None);
    for _ in 0..4 * track.rounds {
        for (pool, least) in pools.iter().zip(&mut least) {
            track.arena.of(&arrays[0]).fill(0);
            let start = Instant::now();
            pool.install(|| call(procedure, arguments, 1));
            *least = least.min(start.elapsed().as_nanos() as f64);
            let result = track.arena.of(&arrays[0]);
            if first.get_or_insert_with(|| result.to_vec()) != result {
                return Err("the result depends on the number of threads".into());
            }
        }
    }
    let [one, two] = least;
    let goal = Goal::at_least("Two threads against one, compute-bound", (one / two, 1.8), times);
    Ok(goal.noting(format!("{} against {}", show(two), show(one))))
}
