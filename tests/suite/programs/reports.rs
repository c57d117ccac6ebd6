//! Results that do not fit, which end a program with a report where Flang's own goes on.

use super::{Scratch, assert_says};
use crate::support::{FLANG, Outcome, RUNTIME, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]: results_that_do_not_fit_are_reported, a_faulty_reduce_is_refused);
}

const STATEMENTS: [(&str, &str); 11] = [
    ("print *, maxloc(a, kind=1)", "MAXLOC: the result 200 does not fit in INTEGER(1)"),
    ("print *, findloc(reshape(a, [200, 1]), 150, 1, kind=1)", "FINDLOC: the result 150 does not"),
    ("print *, count(a > 0, kind=1)", "COUNT: the result 200 does not fit in INTEGER(1)"),
    ("print *, count(reshape(a > 0, [200, 1]), 1, kind=1)", "COUNT: the result 200 does not"),
    ("print *, index(text, 'x', kind=1)", "INDEX: the result 200 does not fit in INTEGER(1)"),
    ("print *, sum(spread(1d0, 1, n))", "SPREAD: the size of the result overflows"),
    ("print *, sum(reshape(a, [n, n], pad=a))", "RESHAPE: the size of the result overflows"),
    ("print *, repeat(text, n)", "REPEAT: the size of the result overflows"),
    ("allocate (b(0, n, n)); print *, sum(b, 1)", "SUM: the size of the result overflows"),
    ("allocate (b(n, 1, 1)); b(n, 1, 1) = 1", "there is no memory"),
    ("block; real(8) c(n); c(n) = 1; print *, c; end block", "there is no memory"),
];

/// With `-O` these statements are generated loops, whose reports have other words.
const OPTIMISED: [(usize, &str); 3] = [
    (1, "FINDLOC: a result does not fit in INTEGER(1)"),
    (3, "COUNT: a result does not fit in INTEGER(1)"),
    (8, "there is no memory for an array"),
];

fn results_that_do_not_fit_are_reported() -> Outcome {
    let mut source =
        "integer a(200); real(8), allocatable :: b(:, :, :); character(200) text; integer(8) n
        call get_command_argument(1, text); read (text, *) which
        a = [(i, i = 1, 200)]; text = repeat(' ', 199)//'x'; n = 2_8**61\n"
            .to_owned();
    for (number, (statement, _)) in STATEMENTS.iter().enumerate() {
        source += &format!("if (which == {number}) then; {statement}; end if\n");
    }
    let scratch = Scratch::with(&[("p.f90", &(source + "end"))])?;
    std::fs::write(
        scratch.path().join("p.fir"),
        scratch.fir("p.f90", &["-mmlir", "--mlir-print-debuginfo"])?,
    )?;
    for (number, (statement, report)) in STATEMENTS.iter().enumerate() {
        for level in [&[][..], &["-O"]] {
            let ran = scratch.run(level).args(["p.fir", "--", &number.to_string()]).output()?;
            assert!(!ran.status.success(), "{statement}");
            let reworded = OPTIMISED.iter().find(|it| level == ["-O"] && it.0 == number);
            let report = reworded.map_or(*report, |it| it.1);
            assert_says(
                &String::from_utf8(ran.stderr)?,
                &[report, &format!("p.f90:{})", number + 4)],
            );
        }
    }
    Ok(())
}

fn a_faulty_reduce_is_refused() -> Outcome {
    let source = "complex(10) :: z(2) = 1\nprint *, reduce(z, add)\ncontains
        pure complex(10) function add(a, b); complex(10), intent(in) :: a, b; add = a + b; end\nend";
    let message = Scratch::with(&[("p.f90", source)])?.refusal(&["p.f90"])?;
    assert_says(&message, &["p.f90:2:", "REDUCE of COMPLEX(10)"]);
    Ok(())
}
