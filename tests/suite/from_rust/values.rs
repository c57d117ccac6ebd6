//! Rust values as arguments, results and variables, and the checks on them.

use fortlift::ErrorKind::{
    ArgumentCount, ArgumentType, ArgumentValue, OutOfBounds, Rank, Shape, UnresolvedSymbol,
};
use fortlift::host::{Failure, FailureKind, Logical, OwnedArray};
use fortlift::program::{Argument, Variable};
use fortlift::{ElementType, ErrorKind, Program};
use ndarray::{Array2, Array3, array, s};
use num_complex::Complex64;

use super::{Setting, call, in_each, refused};
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    in_each!(suite, include_str!("values.f90") =>
        scalars, numbers_only, arrays, sizes, strings, keywords, allocatables, generics, elementals, constants,
        variables, wrong_calls_never_start, failures_are_values, threads_share_a_procedure,
        output_is_flushed,
    );
}

/// Such calls take a short way, which must let nothing through that the checks refuse.
fn numbers_only(program: &Program, _: Setting) -> Outcome {
    let (a, mut b, mut total) = ([2; 127], [1, 2], 0);
    assert_eq!(call!(program, "numbers_only"(127_usize, &a, &mut b, &mut total) -> i32)?, 127);
    assert_eq!(call!(program, "numbers_only"(-1_i8, &a[..0], &mut b, &mut 0) -> i32)?, -1);
    #[rustfmt::skip]
    let faults = [
        (call!(program, "numbers_only"(128_usize, &a, &mut b, &mut total) -> i32), ArgumentValue, "n: INTEGER(1)"),
        (call!(program, "numbers_only"(3_i8, &a[..2], &mut b, &mut total) -> i32), Shape, "a: the actual argument has 2"),
        (call!(program, "numbers_only"(3_i16, &a, &mut b, &mut total) -> i32), ArgumentType, "n: the actual"),
        (call!(program, "numbers_only"(3_i8, &a, &b, &mut total) -> i32), ArgumentType, "b: the procedure may write"),
        (call!(program, "numbers_only"(3_i8, &a, &mut 1, &mut total) -> i32), Rank, "b: the actual"),
        (call!(program, "numbers_only"(3_i8, &a, &mut b, 0) -> i32), ArgumentType, "total: it is INTENT(OUT)"),
        (call!(program, "numbers_only"(3_i8, &a, &mut b) -> i32), ArgumentCount, "total: it is absent"),
    ];
    faults.into_iter().for_each(|(outcome, kind, message)| refused(outcome, kind, message));
    let outcome = call!(program, "numbers_only"(3_i8, &a, &mut b, &mut total) -> f32);
    refused(outcome, ArgumentType, "it returns");
    assert_eq!((b, total), ([3, 4], 254));
    Ok(())
}

fn scalars(program: &Program, _: Setting) -> Outcome {
    let (mut x, mut z, mut flag) = (1.5_f32, Complex64::default(), false);
    call!(program, "SCALARS"(-3_i16, &mut x, &mut z, &mut flag, 127_usize))?;
    assert_eq!((x, z, flag), (-1.5, Complex64::new(127.0, -1.0), true));
    refused(
        call!(program, "scalars"(0_i16, &mut x, &mut z, true, 128_usize)),
        ArgumentValue,
        "count: INTEGER(1) cannot hold 128",
    );

    let mut target = 4;
    let address = &raw mut target;
    assert_eq!(call!(program, "bump"(address) -> *mut i32)?, address);
    assert_eq!(target, 5);

    assert_eq!(
        call!(program, "many"(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2) -> i32)?,
        219
    );
    let all = Vec::from_iter((1..=20).map(Argument::from));
    assert_eq!(super::call_named::<i32>(program, "many", all)?, 2190);
    assert_eq!(call!(program, "::few"(3) -> i32)?, -3);
    Ok(())
}

fn arrays(program: &Program, _: Setting) -> Outcome {
    let mut u = vec![4.0, 8.0];
    assert_eq!(call!(program, "values::relax"(&mut u[..], 0.25, 100) -> f64)?, 203.0);
    assert_eq!(u, [101.0, 102.0]);
    assert_eq!(call!(program, "relax"(&mut u[..0], 0.25, 100) -> f64)?, 0.0);

    // A row-major section, backwards: packed for an explicit shape, and not for an assumed one.
    let mut a = Array2::<f64>::zeros((3, 4));
    call!(program, "fill"(2, 2, a.slice_mut(s![..;-2, 1..3]), 2))?;
    assert_eq!(a, array![[0., 21., 22., 0.], [0., 0., 0., 0.], [0., 11., 12., 0.]]);
    let section = a.slice(s![..;-1, 1..;2]);
    assert_eq!(call!(program, "place"(section) -> i64)?, section.as_ptr() as i64);
    assert_eq!(call!(program, "transposed"(section) -> Array2<f64>)?, section.t());

    let matrix = || Argument::shaped(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3]);
    assert_eq!(
        call!(program, "transposed"(matrix()?) -> Vec<f64>)?,
        [1.0, 3.0, 5.0, 2.0, 4.0, 6.0]
    );
    assert_eq!(call!(program, "transposed"(matrix()?) -> OwnedArray<f64>)?.shape(), [3, 2]);
    refused(Argument::shaped(&u, &[3]), Shape, "the shape [3] does not hold 2 elements");

    let (mut mask, mut native) = ([true, false], [Logical::from(true)]);
    call!(program, "negate"(&mut mask))?;
    call!(program, "negate"(&mut native))?;
    assert_eq!((mask, native), ([false, true], [false.into()]));
    Ok(())
}

fn sizes(program: &Program, _: Setting) -> Outcome {
    let (x, counts) = ([0.0_f32; 9], [0, 2, 0]);
    assert_eq!(
        call!(program, "sized"(3, &x, &counts, "abc  ") -> Array3<i32>)?,
        Array3::<i32>::ones((4, 5, 3))
    );
    assert_eq!(call!(program, "sized"(-7, &x[..1], &counts, "") -> Array3<i32>)?.dim(), (1, 2, 3));
    refused(
        call!(program, "sized"(3, &x[..8], &counts, "")),
        Shape,
        "sized: x: the actual argument has 8 elements, but the dummy has 9",
    );
    refused(
        call!(program, "sized"(3, &x, &counts[..2], "")),
        Shape,
        "counts: the actual argument has 2 elements",
    );
    refused(
        call!(program, "sized"(i32::MAX, &x, &counts, "")),
        Shape,
        "the dummy has 4611686014132420609",
    );
    Ok(())
}

fn strings(program: &Program, _: Setting) -> Outcome {
    let (mut message, mut grown) = (String::new(), String::from("é-"));
    assert_eq!(
        call!(program, "greet"("Ada", "ab", &mut message, &mut grown, "λx") -> String)?,
        "Ada!!"
    );
    assert_eq!((&*message, &*grown), ("ab    | ", "é-é-"));
    let mut name = String::from("Ada Lovelace");
    call!(program, "greet"(&mut name, "too long", &mut message, &mut grown, ""))?;
    assert_eq!((&*name, &*message), ("changed     ", "too lo| "));
    refused(
        call!(program, "greet"("", "", &mut [b' '; 5], &mut grown, "")),
        Shape,
        "message: the actual argument has the length 5, but the dummy has 8",
    );

    assert_eq!(
        call!(program, "reversed"(&["one", "three"][..]) -> Vec<String>)?,
        ["three", "one  "]
    );
    assert_eq!(
        call!(program, "reversed"(&[*b"ab", *b"cd"][..]) -> Vec<[u8; 2]>)?,
        [*b"cd", *b"ab"]
    );
    refused(
        call!(program, "reversed"(&["abc"][..]) -> Vec<[u8; 2]>),
        ArgumentType,
        "of 3 bytes, not 2",
    );
    assert_eq!(call!(program, "c_length"(&"four and more"[..4]) -> i32)?, 4);
    Ok(())
}

fn keywords(program: &Program, _: Setting) -> Outcome {
    let named = |name, value: i32| Argument::named(name, value);
    assert_eq!(call!(program, "options"(1) -> i32)?, 1);
    assert_eq!(call!(program, "options"(1, None::<i32>, Some(&[2, 3]), true) -> i32)?, -501);
    assert_eq!(call!(program, "options"(named("B", 2), named("a", 1)) -> i32)?, 21);
    assert_eq!(
        call!(program, "options"(1, Argument::named("c", &OwnedArray::<i32>::unallocated(1)?)) -> i32)?,
        1
    );
    refused(
        call!(program, "options"(1, named("a", 1))),
        ArgumentCount,
        "options: a: it is given twice",
    );
    refused(
        call!(program, "options"(1, named("e", 1))),
        ArgumentValue,
        "options: it has no dummy argument e",
    );
    refused(
        call!(program, "options"(named("a", 1), 2)),
        ArgumentValue,
        "argument 2 needs a keyword",
    );
    refused(
        call!(program, "options"(named("b", 1))),
        ArgumentCount,
        "a: it is absent, but is not OPTIONAL",
    );
    Ok(())
}

fn allocatables(program: &Program, _: Setting) -> Outcome {
    let (mut list, mut any) = (OwnedArray::<i32>::unallocated(1)?, Variable::default());
    for item in 1..4 {
        call!(program, "append"(&mut list, item))?;
        call!(program, "append"(&mut any, item))?;
    }
    assert_eq!((list.as_slice()?, any.get::<Vec<i32>>("")?), (&[1, 2, 3][..], vec![1, 2, 3]));
    assert_eq!(call!(program, "options"(0, 0, &list) -> i32)?, 600);
    any.set("", &[7, 8])?;
    call!(program, "append"(&mut any, 9))?;
    assert_eq!((any.get::<i32>("(3)")?, any.element_type()), (9, ElementType::INTEGER4));
    refused(call!(program, "append"(&mut vec![1], 1)), ArgumentType, "list: it is an allocatable");
    refused(
        call!(program, "append"(&mut OwnedArray::<i32>::unallocated(2)?, 1)),
        Rank,
        "has rank 2",
    );
    // It was reallocated before the failure, and must not be freed twice.
    refused(call!(program, "append"(&mut list, -1)), ErrorKind::Failure, "negative");

    let mut pointer = Variable::default();
    call!(program, "view_grid"(&mut pointer))?;
    assert_eq!((pointer.get::<Vec<i32>>("")?, pointer.lower_bounds()), (vec![5, 3, 1], vec![3]));
    refused(call!(program, "view_grid"(&mut any)), ArgumentType, "p: it is a pointer");
    refused(call!(program, "append"(&mut pointer, 1)), ArgumentType, "list: it is an allocatable");
    Ok(())
}

fn generics(program: &Program, _: Setting) -> Outcome {
    assert_eq!(call!(program, "norm"(&[1.0, -2.0], 2.0) -> f64)?, 6.0);
    assert_eq!(call!(program, "norm"(&array![[1.0, 5.0]], 2.0) -> f64)?, -10.0);
    assert_eq!(call!(program, "norm"(-4) -> f64)?, 8.0);
    assert_eq!(call!(program, "operator(.twice.)"(&[1, -2]) -> Vec<f64>)?, [2.0, 4.0]);
    let reason = "norm: no specific procedure takes these arguments:\n  norm: y: the actual argument is REAL(4)";
    refused(call!(program, "norm"(&[1.0_f32], 2.0)), ArgumentType, reason);
    assert_eq!(program.procedure("norm")?.specifics().len(), 3);
    refused(
        program.procedure("norm_of_matrix"),
        UnresolvedSymbol,
        "values::norm_of_matrix is PRIVATE",
    );
    refused(
        program.procedure("relaxx"),
        UnresolvedSymbol,
        "no procedure relaxx; did you mean relax?",
    );
    Ok(())
}

fn elementals(program: &Program, _: Setting) -> Outcome {
    let (x, mut whole, mut sign) =
        (array![[5.0, -7.0], [9.0, 1.0]], Array2::zeros((2, 2)), Array2::from_elem((2, 2), false));
    call!(program, "split"(x.t(), 2.0, &mut whole, &mut sign))?;
    assert_eq!((&whole, sign), (&array![[2, 4], [-3, 0]], array![[false, false], [true, false]]));
    call!(program, "split"(&x, &x, &mut whole))?;
    assert_eq!(whole, Array2::<i32>::ones((2, 2)));
    assert_eq!(call!(program, "initial"(&["one", "two"][..]) -> Vec<String>)?, ["o.", "t."]);
    assert_eq!(call!(program, "initial"("word") -> String)?, "w.");
    refused(
        call!(program, "split"(&x, &[1.0], &mut whole)),
        Shape,
        "by: its shape is not that of the other",
    );
    refused(call!(program, "split"(&x, 1.0, &mut 0)), Shape, "whole: its shape");
    refused(
        call!(program, "norm_of_integer"(&[1]) -> f64),
        ArgumentType,
        "it returns an array of REAL(8) of rank 1",
    );
    Ok(())
}

fn constants(program: &Program, _: Setting) -> Outcome {
    // SAFETY: constants do not change.
    unsafe {
        assert_eq!(program.get::<f64>("third")?, 1.0 / 3.0);
        assert_eq!(
            program.get::<Array2<f64>>("values::table")?,
            array![[1., 3., 5.], [2., 4., 6.]]
        );
        assert_eq!(program.get::<f64>("table(2, 0)")?, 2.0);
        assert_eq!(
            [program.get::<f32>("least")?, program.get("infinite")?],
            [-f32::MIN_POSITIVE, f32::INFINITY]
        );
        assert_eq!(program.get::<Complex64>("unit")?, Complex64::new(0.0, -1.0));
        assert_eq!(program.get::<i64>("lowest")?, i64::MIN);
        assert_eq!(program.get::<Vec<bool>>("truths")?, [true, false]);
        assert_eq!(program.get::<String>("odd")?, "a \"b\", c: (\n\\é");
        assert_eq!(program.get::<String>("wide")?, "λx");
        assert_eq!(program.get::<Vec<String>>("pairs")?, ["ab", "c "]);
        assert_eq!(program.get::<Vec<String>>("corners%label")?, ["low", "top"]);
        assert_eq!(program.get::<f64>("corners(2)%at(2)")?, 2.0);
        assert_eq!(program.get::<i32>("wp")?, 8);
        refused(program.set("third", 1.0), ArgumentType, "third: it cannot be changed");
        refused(
            program.get::<f32>("third"),
            ArgumentType,
            "third: it is a scalar of REAL(8), but Rust asks for a scalar of REAL(4)",
        );
    }
    Ok(())
}

fn variables(program: &Program, _: Setting) -> Outcome {
    // SAFETY: this test has the program to itself.
    unsafe {
        assert_eq!(program.get::<Option<Vec<f64>>>("field")?, None);
        assert_eq!(
            [program.get::<i32>("guarded")?, program.get("labelled")?, program.get("grid(0, -1)")?],
            [5, 11, 7]
        );
        program.set("field", &array![[1.0, 2.0], [3.0, 4.0]])?;
        program.set("field(2, 1)", 30.0)?;
        program.set("title", "eleven long")?;
        program.set("grid", &[0, 100, 0, 0, 0, 0])?;
        program.set("origin%at(2)", 1000.0)?;
        program.set("second", 10_000)?;
        program.set("large", 0.5)?;
        assert_eq!(
            call!(program, "survey"() -> f64)?,
            37.0 + 1.0 + 11.0 + 200.0 + 1000.0 + 10_000.0 + 11.5
        );
        assert_eq!(program.get::<String>("title")?, "eleven long");
        assert_eq!(program.get::<Variable>("origin")?.get::<String>("label")?, "org");
        program.set("field", ())?;
        refused(program.get::<f64>("field(1, 1)"), ArgumentValue, "not allocated");
        refused(
            program.set("field", &[1.0]),
            Rank,
            "field: it has rank 2, but the value has rank 1",
        );
        refused(
            program.set("grid", &[1, 2]),
            Shape,
            "it has the shape [2, 3], but the value has [2]",
        );
        refused(
            program.set("width", 1.0),
            ArgumentType,
            "width: it is INTEGER(4), but the value is REAL(8)",
        );
        refused(program.set("guarded", 1), ArgumentType, "guarded: it cannot be changed");
        refused(program.get::<i32>("hidden"), UnresolvedSymbol, "values::hidden is PRIVATE");
        refused(
            program.get::<i32>("grid(2, 0)"),
            OutOfBounds,
            "subscript 2 is outside the bounds 0:1",
        );
        refused(program.get::<i32>("grid(1"), ErrorKind::Syntax, "it is not a path");
    }
    Ok(())
}

fn wrong_calls_never_start(program: &Program, _: Setting) -> Outcome {
    // SAFETY: this test has the program to itself.
    let calls = || unsafe { program.get::<i32>("calls") };
    let (before, mut u) = (calls()?, vec![1.0; 6]);
    refused(
        call!(program, "relax"(&mut u, 0.25)),
        ArgumentCount,
        "relax: steps: it is absent, but is not OPTIONAL",
    );
    refused(
        call!(program, "relax"(&mut u, 0.25, 1, 2)),
        ArgumentCount,
        "4 actual arguments for 3 dummy arguments",
    );
    refused(
        call!(program, "relax"(&mut u, 0.25_f32, 1)),
        ArgumentType,
        "relax: omega: the actual argument is REAL(4), but the dummy is REAL(8)",
    );
    refused(
        call!(program, "relax"(&mut u, 0.25, 1_i64)),
        ArgumentType,
        "steps: the actual argument is INTEGER(8)",
    );
    refused(
        call!(program, "relax"(&mut u, "a", 1)),
        ArgumentType,
        "omega: the actual argument is CHARACTER",
    );
    refused(
        call!(program, "relax"(&mut 1.0, 0.25, 1)),
        Rank,
        "u: the actual argument has rank 0, but the dummy has rank 1",
    );
    refused(call!(program, "relax"(&u, 0.25, 1)), ArgumentType, "u: the procedure may write to it");
    refused(
        call!(program, "relax"(vec![1.0], 0.25, 1)),
        ArgumentType,
        "u: it is INTENT(OUT) or INTENT(INOUT)",
    );
    refused(
        call!(program, "relax"(&mut u, 0.25, 1) -> f32),
        ArgumentType,
        "relax: it returns a scalar of REAL(8), but Rust asks for a scalar of REAL(4)",
    );
    refused(call!(program, "fill"(1, 1, &u, 1)), ArgumentType, "a: the procedure may write to it");
    refused(
        call!(program, "fill"(1, 1, &mut u, 1) -> i32),
        ArgumentType,
        "fill: it returns nothing",
    );
    refused(
        call!(program, "fill"(2, 2, &mut u, 4)),
        Shape,
        "fill: a: the actual argument has 6 elements, but the dummy has 8",
    );
    assert_eq!((calls()?, u), (before, vec![1.0; 6]));
    Ok(())
}

fn failures_are_values(program: &Program, setting: Setting) -> Outcome {
    let failure = |a: i32, b: i32| {
        let error = call!(program, "quotient"(a, b) -> i32).unwrap_err();
        std::error::Error::source(&error)
            .and_then(|it| it.downcast_ref::<Failure>())
            .cloned()
            .unwrap()
    };
    assert_eq!((failure(-1, 1).kind(), failure(-1, 1).code()), (FailureKind::ErrorStop, Some(4)));
    let by_zero =
        if setting == Setting::Ours { FailureKind::Error } else { FailureKind::DivisionByZero };
    assert_eq!(failure(1, 0).kind(), by_zero);
    if setting == Setting::Ours {
        let line =
            include_str!("values.f90").lines().position(|it| it.contains("quotient = a / b"));
        assert_eq!(failure(1, 0).line(), line.map(|it| it as u32 + 1));
        assert!(failure(1, 0).file().is_some_and(|it| it.ends_with("case.f90")));
    }
    assert_eq!(call!(program, "quotient"(7, 2) -> i32)?, 3);
    Ok(())
}

fn threads_share_a_procedure(program: &Program, _: Setting) -> Outcome {
    let quotient = program.procedure("quotient")?;
    // SAFETY: it uses no variable.
    let divide = |a: i32| unsafe { quotient.call::<i32>((a, a % 3)) }.ok();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..200).for_each(|a| assert_eq!(divide(a), a.checked_div(a % 3))));
        }
    });
    Ok(())
}

fn output_is_flushed(program: &Program, _: Setting) -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    call!(program, "jot"(file.path().display().to_string()))?;
    program.flush()?;
    assert_eq!(std::fs::read_to_string(&file)?, "jotted\n");
    Ok(())
}
