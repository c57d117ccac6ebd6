//! Closures and procedures for dummy procedures.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{error::Error as _, io};

use fortlift::ErrorKind::{ArgumentType, Failure};
use fortlift::Program;
use fortlift::program::{Argument, Closure, Procedure};
use ndarray::{ArrayViewMut2, array};

use super::{Setting, call, in_each, refused};
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    in_each!(suite, include_str!("closures.f90") =>
        closures_borrow_and_nest, parameters_of_every_kind, implicit_interfaces, errors_and_panics_come_out,
        fortran_keeps_a_closure, types_are_checked,
    );
}

fn closures_borrow_and_nest(program: &Program, _: Setting) -> Outcome {
    let mut seen = Vec::new();
    let square = Closure::new(|x: f64| {
        seen.push(x);
        x * x
    });
    assert_eq!(call!(program, "ends"(square, 2.0, 3.0) -> f64)?, 13.0);
    assert_eq!(seen, [2.0, 3.0]);
    let outer = Closure::new(
        |x: f64| call!(program, "ends"(Closure::new(|y: &f64| x * y), 10.0, 100.0) -> f64),
    );
    assert_eq!(call!(program, "ends"(outer, 1.0, 2.0) -> f64)?, 330.0);
    assert_eq!(call!(program, "ends"(&program.procedure("cube")?, 1.0, 2.0) -> f64)?, 9.0);
    Ok(())
}

fn parameters_of_every_kind(program: &Program, _: Setting) -> Outcome {
    let residuals = Closure::new(|m: i32, n: i32, x: &[f64], f: &mut [f64], flag: &mut i32| {
        assert_eq!((m, n, x, f.len()), (2, 3, &[1.0, 2.0, 3.0][..], 4));
        f.fill(2.5);
        *flag -= 5;
    });
    let mut flag = 0;
    assert_eq!((call!(program, "evaluate"(residuals, &mut flag) -> f64)?, flag), (10.0, -4));

    let visit = |mut a: ArrayViewMut2<f64>,
                 row: &mut [f64],
                 mask: &mut [bool],
                 label: String,
                 scale: Option<f64>,
                 mut s: Argument| {
        assert_eq!((a.to_owned(), &*label, scale), (array![[5.0, 1.0], [6.0, 2.0]], "tour", None));
        (a[[0, 1]], row[1], mask[1]) = (10.0, 100.0, true);
        s.set("x", vec![1000.0; 1 + s.get::<Vec<f64>>("x")?.len()])?;
        Ok::<_, fortlift::Error>(vec![0.0, 0.5])
    };
    assert_eq!(
        call!(program, "tour"(Closure::new(visit)) -> f64)?,
        10.0 + 103.0 + 1.0 + 2000.0 + 0.5
    );
    Ok(())
}

fn implicit_interfaces(program: &Program, _: Setting) -> Outcome {
    let double = || {
        Closure::new(|n: i32, x: *mut f64| {
            // SAFETY: the array has `n` elements.
            (0..n as usize).for_each(|at| unsafe { *x.add(at) *= 2.0 })
        })
    };
    assert_eq!(call!(program, "old"(Closure::new(|x: f64| x + 1.0), double()) -> f64)?, 7.0);
    assert_eq!(call!(program, "old"(&program.procedure("cube")?, double()) -> f64)?, 216.0);
    refused(
        call!(program, "old"(Closure::new(|x: f32| x), double())),
        ArgumentType,
        "old: f: it returns a scalar of REAL(8)",
    );
    refused(
        call!(program, "old"(Closure::new(|x: f64| x), Closure::new(|_: i32, _: &[f64]| ()))),
        ArgumentType,
        "g: it has no explicit interface",
    );
    Ok(())
}

fn errors_and_panics_come_out(program: &Program, _: Setting) -> Outcome {
    let failing =
        Closure::new(|x: f64| if x < 2.0 { Ok(x) } else { Err(io::Error::other("too far")) });
    let error = call!(program, "ends"(&failing, 1.0, 2.0) -> f64).unwrap_err();
    assert!(
        error.kind() == Failure && error.source().is_some_and(|it| it.is::<io::Error>()),
        "{error}"
    );
    assert_eq!(error.to_string(), "f: too far");
    let panicking = Closure::new(|_: f64| -> f64 { std::panic::resume_unwind(Box::new(42)) });
    let payload =
        catch_unwind(AssertUnwindSafe(|| call!(program, "ends"(panicking, 1.0, 2.0)))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&42));
    assert_eq!(call!(program, "ends"(&failing, 1.0, 0.5) -> f64)?, 1.5);
    refused(
        call!(program, "ends"(Closure::dynamic(|_| Ok(1)), 1.0, 2.0)),
        ArgumentType,
        "f: the result: it is REAL(8), but the value is INTEGER(4)",
    );
    Ok(())
}

fn fortran_keeps_a_closure(program: &Program, _: Setting) -> Outcome {
    let (first, second) = (Closure::new(|x: f64| x + 1.0), Closure::new(|x: f64| x + 2.0));
    call!(program, "keep"(&second))?;
    call!(program, "keep"(&first))?;
    assert_eq!(
        call!(program, "ends"(&second, 0.0, 0.0) -> f64)?
            + call!(program, "use_kept"(10.0) -> f64)?,
        15.0
    );
    let elsewhere =
        std::thread::scope(|scope| scope.spawn(|| call!(program, "use_kept"(0.0))).join());
    refused(elsewhere.unwrap(), Failure, "f: the closure was called on another thread");

    let mut chosen = program.procedure("cube")?;
    call!(program, "choose"(&mut chosen))?;
    // SAFETY: they only compute.
    unsafe {
        assert_eq!(chosen.call::<f64>((2.0,))?, 3.0);
        assert_eq!(program.get::<Procedure>("kept")?.call::<f64>((3.0,))?, 4.0);
    }
    drop(first);
    refused(
        call!(program, "use_kept"(0.0)),
        Failure,
        "f: the closure was called after it was dropped",
    );

    let endless = Closure::new(|x: f64| call!(program, "use_kept"(x) -> f64));
    call!(program, "keep"(&endless))?;
    refused(
        call!(program, "use_kept"(0.0)),
        Failure,
        "the closure was called while it was running",
    );
    Ok(())
}

fn types_are_checked(program: &Program, _: Setting) -> Outcome {
    let ends = |f: Argument| call!(program, "ends"(f, 1.0, 2.0));
    let cases = [
        (Closure::new(|| 1.0), "ends: f: it has 1 arguments, but the closure has 0"),
        (
            Closure::new(|x: f32| f64::from(x)),
            "x is a scalar of REAL(8), but the closure takes a scalar of REAL(4)",
        ),
        (Closure::new(|x: &[f64]| x[0]), "but the closure takes an array of REAL(8)"),
        (Closure::new(|x: &mut f64| *x), "x is INTENT(IN) or VALUE, but the closure takes `&mut`"),
        (
            Closure::new(|_: f64| ()),
            "it returns a scalar of REAL(8), but the closure returns nothing",
        ),
    ];
    cases
        .into_iter()
        .for_each(|(closure, message)| refused(ends(closure.into()), ArgumentType, message));
    refused(ends(1.0.into()), ArgumentType, "f: it is a procedure, so it takes a `Closure`");
    refused(
        ends((&program.procedure("keep")?).into()),
        ArgumentType,
        "f: keep has another interface",
    );
    refused(
        call!(program, "cube"(Closure::new(|| ()))),
        ArgumentType,
        "x: the actual argument is a procedure",
    );
    Ok(())
}
