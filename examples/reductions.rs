//! JIT-compiles reductions over sections of a 2-D array, and times them by each route that this
//! machine has: generated kernels need nothing, and Flang's runtime is used if it is installed.

use std::{error::Error, hint::black_box, time::Instant};

use fortlift::abi::{CType, Prototype};
use fortlift::host::{FlangRuntime, Jit};
use fortlift::table::Runtime;
use fortlift::{Codegen, ElementType, Emitter, Scalar, Subscript, Target, View};

const ROWS: i64 = 2048;
const COLUMNS: i64 = 6;

type Reduce = fn(&mut Emitter, &View) -> fortlift::Result<Scalar>;

const CASES: [(&str, Reduce); 4] = [
    ("sum(a(:, 2))", |f, a| {
        let column = f.section(a, [Subscript::ALL, Subscript::index(2)])?;
        f.sum(&column).emit()
    }),
    ("maxval(a(:, 2:5))", |f, a| {
        let block = f.section(a, [Subscript::ALL, Subscript::triplet(2, 5, 1)])?;
        f.maxval(&block).emit()
    }),
    ("minval(a(n:1:-2, :))", |f, a| {
        let rows = Subscript::triplet(a.dimensions()[0].extent, 1, -2);
        let reversed = f.section(a, [rows, Subscript::ALL])?;
        f.minval(&reversed).emit()
    }),
    ("dot_product(a(:, 1), a(:, 6))", |f, a| {
        let first = f.section(a, [Subscript::ALL, Subscript::index(1)])?;
        let last = f.section(a, [Subscript::ALL, Subscript::index(6)])?;
        f.dot_product(&first, &last).emit()
    }),
];

fn main() -> Result<(), Box<dyn Error>> {
    let entry = Runtime::new(22)?.entry("SumReal8")?;
    let plan = Codegen::for_target(Target::host()?).plan(&entry.prototype())?;
    println!("The table's entry:\n  {entry}\nAs a Cranelift signature:\n  {}\n", plan.signature());

    let mut routes = vec![("kernel", Jit::new()?)];
    let runtime = FlangRuntime::discover();
    if let Ok(runtime) = &runtime {
        routes.push(("runtime", Jit::new()?.with_runtime(runtime)));
    }

    let numbers: Vec<f64> = (0..ROWS * COLUMNS).map(|i| (i * 37 % 1001 - 400) as f64).collect();
    let mut table = Vec::new();
    for (route, jit) in &mut routes {
        for (position, (statement, reduce)) in CASES.into_iter().enumerate() {
            // real(8) function (a, n), with real(8) a(n, 6)
            let prototype = Prototype::new([CType::Pointer, CType::I64]).returning(CType::F64);
            let id = jit.define(&format!("case{position}"), &prototype, |f, arguments| {
                let (base, rows) = (arguments[0].scalar()?, arguments[1].scalar()?);
                let shape = [rows.into(), fortlift::Index::from(COLUMNS)];
                let a = f.at("example.f90", 1).embox(base, ElementType::REAL8, shape)?;
                let result = reduce(f, &a)?;
                if position == 0 {
                    println!("{statement} by the {route}, up to its return:\n{}", f.builder().func);
                }
                Ok(Some(result.into()))
            })?;
            let function = jit.function::<fn(*const f64, i64) -> f64>(id)?;
            // SAFETY: the function reads ROWS × COLUMNS numbers, and there are that many.
            let call = || unsafe { function.call(black_box(numbers.as_ptr()), ROWS) };
            table.push((position, statement, *route, call(), nanoseconds(call)));
        }
    }

    table.sort_by_key(|row| row.0);
    println!("real(8) a(n, {COLUMNS}), with n = {ROWS}:");
    for (_, statement, route, result, time) in table {
        println!("  {statement:<30} {route:<8} = {result:>10} in {time:>6.0} ns");
    }
    if let Err(missing) = runtime {
        println!("\nOnly the generated kernels ran. To add Flang's runtime:\n{missing}");
    }
    Ok(())
}

/// The time of one call, in the fastest of several batches.
fn nanoseconds(call: impl Fn() -> f64) -> f64 {
    let batch = |_| {
        let start = Instant::now();
        (0..100).for_each(|_| _ = black_box(call()));
        start.elapsed().as_secs_f64() * 1e7
    };
    (0..20).map(batch).fold(f64::INFINITY, f64::min)
}
