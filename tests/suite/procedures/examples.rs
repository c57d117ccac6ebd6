//! The examples, each run in a child process, with all that it prints.

use std::{fmt::Debug, fs, process::Command};

use crate::support::{
    AARCH64, FLANG, GCC, GFORTRAN, LAPACK, Outcome, RUNTIME, Suite, in_child, output,
};

#[allow(dead_code)]
#[path = "../../../examples/array_language.rs"]
mod array_language;
#[path = "../../../examples/arrays.rs"]
mod arrays;
#[path = "../../../examples/callback.rs"]
mod callback;
#[path = "../../../examples/cross_object.rs"]
mod cross_object;
#[path = "../../../examples/lapack.rs"]
mod lapack;
#[path = "../../../examples/least_squares.rs"]
mod least_squares;
#[path = "../../../examples/own_module.rs"]
mod own_module;
#[path = "../../../examples/recovery.rs"]
mod recovery;

pub fn register(suite: &mut Suite) {
    tests!(suite, [GCC, RUNTIME]: own_module, arrays, recovery);
    tests!(suite, []: array_language);
    tests!(suite, [LAPACK]: lapack);
    tests!(suite, [GFORTRAN]: callback_from_gfortran);
    tests!(suite, [FLANG, GCC, RUNTIME]: callback_from_flang, least_squares);
    tests!(suite, [AARCH64.gcc, AARCH64.qemu]: cross_object);
}

/// Stands on either side of an example's output, to tell it from the harness's.
const FENCE: &str = "\n~~~\n";

/// Whether this is the parent, in which the output has been checked.
fn prints<Fault: Debug>(
    test: &str,
    main: fn() -> Result<(), Fault>,
    prepare: impl FnOnce(&mut Command) -> &mut Command,
    expected: &str,
) -> Outcome<bool> {
    let Some(mut child) = in_child(&format!("procedures::examples::{test}"))? else {
        print!("{FENCE}");
        main().map_err(|fault| format!("{fault:?}"))?;
        print!("{FENCE}");
        return Ok(false);
    };
    let printed = output(prepare(child.env("FORTLIFT_RUNTIME", "22")))?;
    assert_eq!(printed.split(FENCE).nth(1), Some(expected));
    Ok(true)
}

fn own_module() -> Outcome {
    prints("own_module", own_module::main, |it| it, "sum(a(5:1:-2)) = 50301\n").map(drop)
}

fn array_language() -> Outcome {
    let variables = array_language::run().map_err(|fault| fault.to_string())?;
    let x = |row: usize, column: usize| (1.0 + (row % 3 + column % 4 * 3) as f64).sin();
    let along = |count, term: &dyn Fn(usize) -> f64| (0..count).map(term).sum::<f64>();
    let distance = |point, centre| along(3, &|i| (x(i, point) - x(i, centre)).powi(2));
    let expected: [(_, &dyn Fn(usize, usize) -> f64); 6] = [
        ("softmax", &|i, j| x(i, j).exp() / along(4, &|k| x(i, k).exp())),
        ("unit_rows", &|i, j| x(i, j) / along(4, &|k| x(i, k).powi(2)).sqrt()),
        ("nearest", &|i, j| {
            if distance(i + 3 * j, 0) <= distance(i + 3 * j, 3) { 1.0 } else { 2.0 }
        }),
        ("gram", &|i, j| along(4, &|k| x(i, k) * x(j, k))),
        ("totals", &|i, j| along(j + 1, &|k| x(i, k))),
        ("laplacian", &|i, j| {
            x(i + 1, j) + x(i + 2, j) + x(i, j + 1) + x(i, j + 3) - 4.0 * x(i, j)
        }),
    ];
    for (name, value) in expected {
        let mut elements = variables[name].as_slice()?.iter().enumerate();
        assert!(elements.all(|(at, it)| (it - value(at % 3, at / 3)).abs() < 1e-13), "{name}");
    }
    Ok(())
}

fn arrays() -> Outcome {
    prints("arrays", arrays::main, |it| it, "[[28, 38, 48],\n [13, 17, 21]]\n").map(drop)
}

fn recovery() -> Outcome {
    let expected = "ErrorStop with code Some(3) on line Some(20)\n\
                    model.f90:12: subscript 0 is outside the bounds 1:4 of dimension 1\n\
                    sum(a(3:4)) = 7\n";
    prints("recovery", recovery::main, |it| it, expected).map(drop)
}

fn least_squares() -> Outcome {
    let expected = "a = 5.012, b = 0.502, residual 0.036\n\
                    fit: x: the actual argument is REAL(4), but the dummy is REAL(8)\n";
    prints("least_squares", least_squares::main, |it| it, expected).map(drop)
}

fn lapack() -> Outcome {
    let expected = "dgesv: x = [2.000, 3.000], info 0\n\
                    dsyev: w = [1.000, 3.000], info 0\n\
                    zdotu: -18+68i\n";
    prints("lapack", lapack::main, |it| it, expected).map(drop)
}

fn callback_from_gfortran() -> Outcome {
    let expected = "Gfortran: [0.25, 99.0, -1.375]\n";
    prints(
        "callback_from_gfortran",
        callback::main,
        |it| it.env("FC", GFORTRAN.program()),
        expected,
    )
    .map(drop)
}

fn callback_from_flang() -> Outcome {
    let expected = "Flang: [0.25, 99.0, -1.375]\n";
    prints("callback_from_flang", callback::main, |it| it.env("FC", FLANG.path), expected).map(drop)
}

fn cross_object() -> Outcome {
    const MAIN: &str = r#"
        #include <complex.h>
        #include <stdio.h>
        double complex phase(int, double *, int);
        int main(void) {
          double complex z = phase(2, (double[]){0, 1}, 2);
          printf("%.4f %.4f", creal(z), cimag(z));
        }"#;
    let directory = tempfile::tempdir()?;
    let expected = "wrote phase.o for aarch64-unknown-linux-gnu; link it with -lm\n";
    if prints("cross_object", cross_object::main, |it| it.current_dir(&directory), expected)? {
        fs::write(directory.path().join("main.c"), MAIN)?;
        output(AARCH64.gcc.command().current_dir(&directory).args(["main.c", "phase.o", "-lm"]))?;
        let printed = output(&mut AARCH64.command(&directory.path().join("a.out")))?;
        assert_eq!(printed, format!("{:.4} {:.4}", 1_f64.cos(), 1_f64.sin()));
    }
    Ok(())
}
