//! `-fcheck`. Where gfortran has the same check, it must stop at the same line.

use std::process::Command;

use fortlift::Program;

use super::{Scratch, assert_says};
use crate::support::{FLANG, GFORTRAN, Outcome, RUNTIME, Suite, output, seeds};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME, GFORTRAN]: each_fault_is_named_with_its_line);
    tests!(suite, [FLANG, RUNTIME]:
        calls_that_disagree_are_refused,
        a_workspace_of_another_type_is_only_a_warning,
        random_loops_fail_at_their_first_fault,
        a_loop_is_tested_once,
        a_call_from_rust_is_checked,
    );
}

const MODULE: &str = "module m
type t
  real :: c(2:5)
  real, allocatable :: d(:)
  type(t), pointer :: next => null()
contains
  procedure :: touch
end type
contains
subroutine touch(this); class(t) this; end
subroutine shaped(x, m, n); real x(m, n); x(1, 1) = 0; end
subroutine records(x, n); type(t) x(n); end
subroutine assumed(x, k); real x(2, *); x(1, k) = 0; end
subroutine relay(x, k); real x(*); call shaped(x(2), k, 1); end
subroutine any_shape(x, k); real x(0:); x(k) = 0; end
subroutine maybe(k, o, v); real, optional :: o, v(:); if (k == 1) o = 0; if (k == 2) v(1) = 0; end
subroutine passes(o); real, optional :: o(1); call maybe(0, v=o); call shaped(o, 1, 1); end
subroutine perhaps(f); procedure(word), optional :: f; end
subroutine word(s); character(4) s; end
end
";

const DECLARATIONS: &str = "use m
real, target :: a(10), b(0:3, 2)
real, allocatable :: h(:), g(:, :)
real, pointer :: p(:) => null(), q => null()
type(t) x, xs(2)
class(t), allocatable :: y
character(8) s, ss(2)
character(:), allocatable :: text
procedure(word), pointer :: code => null()
call get_command_argument(1, s); read (s, *) which
n = 11; k = 3; z = 0; a = 1; b = 1; ss = ''; allocate (g(2, 3)); g = 0
";

/// A statement, its report, and whether gfortran 12 finds it on that line. An empty report means none.
#[rustfmt::skip]
const CASES: &[(&str, &str, bool)] = &[
    ("a(n) = 0", "the subscript 11 in dimension 1 of `a` is outside its bounds 1:10", true),
    ("z = b(k, k)", "the subscript 3 in dimension 2 of `b` is outside its bounds 1:2", true),
    ("z = b(2 - k, 1)", "the subscript -1 in dimension 1 of `b` is outside its bounds 0:3", true),
    ("x%c(k - 2) = 0", "the subscript 1 in dimension 1 of `x%c` is outside its bounds 2:5", true),
    ("z = g(k, 1)", "the subscript 3 in dimension 1 of `g` is outside its bounds 1:2", true),
    ("p(5:) => a; z = p(k)", "the subscript 3 in dimension 1 of `p` is outside its bounds 5:14", true),
    ("do i = 1, 20; a(i) = 0; end do", "the subscript 11 in dimension 1 of `a`", true),
    ("do i = 20, 1, -3; if (i < n) a(i - k) = 0; end do", "the subscript -1 in dimension 1 of `a`", true),
    ("do concurrent (i = 1:n); a(i) = 0; end do", "the subscript 11 in dimension 1 of `a`", true),
    ("a([1, n]) = 0", "the subscript 11 in dimension 1 of `a`", true),
    ("a(k:n) = 0", "the section's subscript 11 in dimension 1 of `a` is outside its bounds 1:10", true),
    ("print *, b(1:k, k)", "the subscript 3 in dimension 2 of `b`", false),
    ("print *, g(1:3, 1)", "the section's subscript 3 in dimension 1 of `g`", true),
    ("s(k:n) = ''", "the substring 3:11 of `s` is outside its length 8", true),
    ("text = 'ab'; s = text(3:3)", "the substring 3:3 of `text` is outside its length 2", false),
    ("ss(:)(k - 3:k) = ''", "the substring 0:3 of `ss` is outside its length 8", false),
    ("a(:k) = b(:, 1)", "the shapes differ in dimension 1: `a` has 3 elements, but the value has 4", true),
    ("z = sum(a(:k) + b(:, 1))", "the shapes differ in dimension 1", false),
    ("b(1:k, :) = g", "the shapes differ in dimension 1: `b` has 3 elements, but the value has 2", true),
    ("where (a(:k) > 0) g(:, 1) = 0", "the shapes differ in dimension 1", false),
    ("call any_shape(a(::2), 5)", "the subscript 5 in dimension 1 of `x` is outside its bounds 0:4", false),
    ("call shaped(a, 4, k)", "the actual argument for `x` has 10 elements, but its shape needs 12", false),
    ("call shaped(b(1, 2), 2, 2)", "the actual argument for `x` has 3 elements, but its shape needs 4", false),
    ("call shaped(a(1:n - 1:k), 5, 1)", "the actual argument for `x` has 4 elements", false),
    ("call shaped(g, 7, 1)", "the actual argument for `x` has 6 elements", false),
    ("call relay(a, 10)", "the actual argument for `x` has 9 elements, but its shape needs 10", false),
    ("call records(xs, k)", "the actual argument for `x` has 2 elements, but its shape needs 3", false),
    ("call assumed(a, 6)", "the subscript 6 in dimension 2 of `x` is beyond the actual argument, which ends at 5", false),
    ("call assumed(a, 0)", "the subscript 0 in dimension 2 of `x` is below its lower bound 1", false),
    ("call word(s(:k))", "the actual argument for `s` has 3 characters, but its length is 4", false),
    ("q = 0", "`q` is a pointer that is not associated", false),
    ("p = 0", "`p` is a pointer that is not associated", false),
    ("z = x%next%c(2)", "`x%next` is a pointer that is not associated", false),
    ("x%d(1) = 0", "`x%d` is not allocated", true),
    ("k = size(h)", "`h` is not allocated", true),
    ("deallocate (h)", "`h` is not allocated", true),
    ("z = sum(h)", "`h` is not allocated", false),
    ("a(:k) = h + 1", "`h` is not allocated", true),
    ("print *, text", "`text` is not allocated", false),
    ("call any_shape(h, 0)", "`h` is not allocated", false),
    ("call y%touch()", "`y` is not allocated", true),
    ("call code(s)", "`code` is a procedure pointer that is not associated", false),
    ("call maybe(1)", "`o` is an optional argument that is not present", false),
    ("call maybe(2, v=h)", "`v` is an optional argument that is not present", false),
    ("call passes()", "`o` is an optional argument that is not present", false),
    ("h = transfer(a, h); call perhaps(code)", "", false),
    ("a(n:k) = 0; a(12:11) = 0; s(n:k) = ''; a(k:n:9) = 0", "", true),
    ("do i = 1, n; if (i < n) a(i) = 0; end do; do i = n, k; a(i) = q; end do", "", true),
    ("call maybe(0, q, p); p => null(); call assumed(a(2), 5); call relay(a, 9)", "", true),
];

fn each_fault_is_named_with_its_line() -> Outcome {
    let mut source = DECLARATIONS.to_owned();
    for (number, (statement, ..)) in CASES.iter().enumerate() {
        source += &format!("if (which == {number}) then; {statement}; end if\n");
    }
    let scratch =
        Scratch::with(&[("m.f90", MODULE), ("p.f90", &(source + "if (z > 9) print *, z\nend"))])?;
    output(GFORTRAN.command().args(["-fcheck=all", "m.f90", "p.f90"]).current_dir(scratch.path()))?;
    let mut wrong = String::new();
    for (number, (statement, report, is_gfortrans)) in CASES.iter().enumerate() {
        let (line, number) = (DECLARATIONS.lines().count() + number + 1, number.to_string());
        for level in ["-O0", "-O2"] {
            let ran = scratch
                .run(&[level, "-w", "-fcheck=all", "m.f90", "p.f90", "--", &number])
                .output()?;
            let message = String::from_utf8(ran.stderr)?;
            // An inlined procedure has no frame of its own.
            let is_here = level == "-O0" || !statement.starts_with("call");
            let place = if is_here && !report.is_empty() {
                format!("p.f90:{line}\n")
            } else {
                String::new()
            };
            if ran.status.success() != report.is_empty()
                || !message.contains(report)
                || !message.contains(&place)
            {
                wrong += &format!("{statement} {level}: {message}\n");
            }
        }
        if *is_gfortrans {
            let theirs = Command::new(scratch.path().join("a.out")).arg(&number).output()?;
            let is_same = match report.is_empty() {
                true => theirs.status.success(),
                false => String::from_utf8(theirs.stderr)?.contains(&format!("At line {line} of")),
            };
            wrong.extend((!is_same).then(|| format!("{statement}: gfortran disagrees\n")));
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    Ok(())
}

const LIBRARY: &str = "subroutine solve(a, n); real(8) a(n); end
real(8) function norm(x); real(8) x; norm = x; end
subroutine shaped(a); real a(:); end
subroutine each(f); external f; end
subroutine say(text); character(*) text; end
subroutine count(k); integer k(*); end
";

fn calls_that_disagree_are_refused() -> Outcome {
    let calls = [
        ("call solve(r, 2)", "its argument 1, `a`, is REAL(8), not REAL(4)"),
        ("call solve(d)", "it takes 2 arguments, not 1"),
        ("call solve(d, 2_8)", "its argument 2, `n`, is INTEGER(4), not INTEGER(8)"),
        ("call solve(e, 2)", "its argument 1, `a`, is an array, not a scalar"),
        ("r(1) = norm(e)", "its result is REAL(8), not INTEGER(4)"),
        ("call shaped(r)", "its argument 1, `a`, needs an explicit interface"),
        ("call each(e)", "its argument 1 is a procedure, not data"),
        ("call say(1)", "its argument 1, `text`, is CHARACTER, not INTEGER(4)"),
    ];
    let right = "call solve(d, 2); call solve(d(2), 1); call each(say2); call say('a')";
    let lines: String = calls.iter().map(|(call, _)| format!("if (e > 0) {call}\n")).collect();
    let source = format!(
        "real r(2); real(8) :: d(2), e = 0; external say2\n{lines}{right}\nend\nsubroutine say2; end"
    );
    let scratch = Scratch::with(&[("p.f90", &source), ("library.f90", LIBRARY)])?;
    let message = scratch.refusal(&["-w", "-fcheck=all", "."])?;
    assert_eq!(message.lines().count(), calls.len() + 1, "{message}");
    for (number, (said, (_, report))) in message.lines().zip(calls).enumerate() {
        assert_says(
            said,
            &[&format!("p.f90:{}: this call disagrees", number + 2), "library.f90:", report],
        );
    }
    output(&mut scratch.run(&["-fcheck=all", "-fallow-argument-mismatch", "."]))?;
    output(&mut scratch.run(&["-fcheck=all,no-calls", "."])).map(drop)
}

fn a_workspace_of_another_type_is_only_a_warning() -> Outcome {
    let scratch =
        Scratch::with(&[("p.f90", "real w(9); call count(w(5))\nend"), ("library.f90", LIBRARY)])?;
    let ran = scratch.run(&["-fcheck=all", "."]).output()?;
    assert!(ran.status.success());
    assert_says(
        &String::from_utf8(ran.stderr)?,
        &["p.f90:1: warning:", "`k`, is INTEGER(4), not REAL(4)"],
    );
    Ok(())
}

const LOOPS: &str = "subroutine walk(a, first, last, step, scale, shift, least)
  integer a(-3:12), first, last, step, scale, shift, least
  do i = first, last, step
    if (i >= least) a(scale*i + shift) = a(scale*i + shift) + 1
  end do
end
subroutine wander(a, first, last, step, scale, shift, least)
  integer a(-3:12), first, last, step, scale, shift, least
  k = shift
  m = 0
  do i = first, last, 2
    k = k + scale
    a(k + i + m) = a(k + i + m) + 1
    m = m - least
  end do
end";

/// The oracle is the same loop in Rust.
fn random_loops_fail_at_their_first_fault() -> Outcome {
    let program =
        Program::builder().source("loops.f90", LOOPS).flag("-fcheck=bounds")?.compile()?;
    for seed in seeds(0..2000)? {
        let (mut random, is_linear) = (fastrand::Rng::with_seed(seed), seed % 4 != 0);
        let [first, last, scale, shift, least] =
            [6, 9, 2, 5, 9].map(|most| random.i32(-most..=most));
        let step = if is_linear { [-3, -1, 1, 2][random.usize(..4)] } else { 2 };
        let (mut expected, mut fault) = ([0; 16], None);
        for (turn, i) in (0..(last - first + step) / step).map(|turn| (turn, first + turn * step)) {
            let subscript =
                shift + if is_linear { scale * i } else { scale * (turn + 1) + i - least * turn };
            match expected.get_mut((subscript + 3) as usize) {
                _ if fault.is_some() || is_linear && i < least => {}
                Some(count) => *count += 1,
                None => fault = Some(format!("the subscript {subscript} in")),
            }
        }
        let (mut a, procedure) =
            ([0; 16], program.procedure(if is_linear { "walk" } else { "wander" })?);
        let mut numbers = [first, last, step, scale, shift, least];
        let [first, last, step, scale, shift, least] = &mut numbers;
        // SAFETY: its subscripts are checked.
        let outcome =
            unsafe { procedure.call::<()>((&mut a, first, last, step, scale, shift, least)) };
        assert_eq!((a, outcome.is_err()), (expected, fault.is_some()), "seed {seed}");
        assert_says(
            &outcome.err().map(|it| it.to_string()).unwrap_or_default(),
            &[&fault.unwrap_or_default()],
        );
    }
    Ok(())
}

fn a_loop_is_tested_once() -> Outcome {
    let source =
        "subroutine s(a, b, c, j); real a(:, :); real, allocatable :: b(:); real, pointer :: c(:)
        do i = 2, size(a, 1); a(i, j) = b(i - 1) * c(2*i); end do; end";
    let listing = output(&mut Scratch::with(&[("p.f90", source)])?.run(&[
        "-O",
        "-fcheck=all",
        "--emit=checks",
        "p.f90",
    ]))?;
    let checks: Vec<_> = listing
        .split("fir.do_loop")
        .skip(1)
        .map(|it| it.matches("fortlift.check").count())
        .collect();
    assert_eq!(checks, [3, 0], "{listing}");
    Ok(())
}

fn a_call_from_rust_is_checked() -> Outcome {
    let source =
        "real function inverse(f, x); real, intent(in) :: x; external f; inverse = 1 / f(x); end";
    let inverse = Program::builder()
        .source("p.f90", source)
        .flag("-ffpe-trap=zero")?
        .compile()?
        .procedure("inverse")?;
    // Rust's own arithmetic does not trap, inside the call or after it.
    let infinity = || 1.0 / std::hint::black_box(0.0_f32);
    let same = fortlift::program::Closure::new(|x: f32| x.min(infinity()));
    // SAFETY: it only calls the closure.
    let call = |x: f32| unsafe { inverse.call::<f32>((&same, x)) };
    assert_says(
        &call(0.0).err().ok_or("it did not trap")?.to_string(),
        &["p.f90:1: floating-point division by zero"],
    );
    assert_eq!((infinity(), call(4.0)?), (f32::INFINITY, 0.25));
    Ok(())
}
