//! What a program that fails prints, with no check asked for.

use std::{fs, os::unix::process::ExitStatusExt};

use super::{Scratch, assert_says};
use crate::support::{FLANG, Outcome, RUNTIME, Suite, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]:
        each_has_its_cause_its_line_and_a_backtrace,
        a_trap_finds_the_first_use_of_an_unset_real,
        unset_variables_take_the_value_given,
    );
}

const FAULTS: [(&str, &str, i32); 7] = [
    ("p = 1", "invalid address 0x0", libc::SIGSEGV),
    ("print *, sum(ps)", "invalid address", libc::SIGSEGV),
    ("call fail(which)", "stack overflow", libc::SIGSEGV),
    ("print *, 1 / (which - 3)", "an integer divisor or a step is zero", libc::SIGABRT),
    ("read (text, *) k", "Bad character 'x'", libc::SIGABRT),
    ("deallocate (p)", "Base address is null", libc::SIGABRT),
    ("call abort", "CALL ABORT", libc::SIGABRT),
];

fn each_has_its_cause_its_line_and_a_backtrace() -> Outcome {
    let mut module = "module m; contains; recursive subroutine fail(which)
        use iso_c_binding; integer which; real, pointer :: p => null(), ps(:); character :: text = 'x'
        call c_f_pointer(transfer(8_8, c_null_ptr), ps, [2])\n"
        .to_owned();
    for (number, (statement, ..)) in FAULTS.iter().enumerate() {
        module += &format!("if (which == {number}) {statement}\n");
    }
    let main = "use m; character s; call get_command_argument(1, s); read (s, *) k
        open (9, file='log'); write (9, '(a)') s; print '(a)', 'begun'\ncall fail(k)\nend";
    let scratch = Scratch::with(&[("m.f90", &(module + "end; end")), ("p.f90", main)])?;
    for (number, (statement, cause, signal)) in FAULTS.into_iter().enumerate() {
        let ran = scratch.run(&[".", "--", &number.to_string()]).output()?;
        let message = String::from_utf8(ran.stderr)?;
        assert_eq!(
            (ran.status.signal(), &ran.stdout[..]),
            (Some(signal), &b"begun\n"[..]),
            "{message}"
        );
        assert_eq!(fs::read_to_string(scratch.path().join("log"))?, format!("{number}\n"));
        let frames: Vec<_> = message.lines().filter(|line| line.starts_with("  in ")).collect();
        assert_says(&message, &[cause, "  in m::fail at ", &format!("m.f90:{}", number + 4)]);
        if cause == "stack overflow" {
            assert!(frames.len() <= 2 && message.ends_with(" times\n  ...\n"), "{message}");
        } else {
            assert_says(
                &message,
                &[&format!("{} | if (which == {number}) {statement}\n", number + 4)],
            );
            assert!(
                frames.len() == 2 && frames[1].contains("MAIN") && frames[1].ends_with("p.f90:3"),
                "{message}"
            );
        }
    }
    Ok(())
}

fn a_trap_finds_the_first_use_of_an_unset_real() -> Outcome {
    let source = "real(8) x, a(3); x = 0; a(:2) = 1\nif (x > 0) x = 1 / x\nprint *, a(2) + 1\nprint *, a(3) + 1\nend";
    let scratch = Scratch::with(&[("p.f90", source)])?;
    let ran = scratch
        .run(&["-O2", "-ffpe-trap=invalid,zero,overflow", "-finit-real=snan", "p.f90"])
        .output()?;
    assert_eq!((ran.status.signal(), &ran.stdout[..]), (Some(libc::SIGFPE), &b" 2.\n"[..]));
    assert_says(&String::from_utf8(ran.stderr)?, &["p.f90:4): invalid floating-point operation"]);
    assert_says(
        &scratch.refusal(&["-ffpe-trap=nan", "p.f90"])?,
        &["-ffpe-trap= takes one of invalid, zero,", "`nan`"],
    );
    Ok(())
}

fn unset_variables_take_the_value_given() -> Outcome {
    let source = "call s(2, 5.); contains; subroutine s(n, given)
        real, value :: given; real, save :: saved(2), zero(2) = 0; real(10) long; complex z(1); logical l
        real automatic(n), local(2); real, allocatable :: h(:), g(:); integer(2) k(2)
        allocate (h(n)); allocate (g(n), stat=i)
        print '(*(g0, 1x))', given, saved, zero, long, z, automatic, local, h, g, l, k, j; end; end";
    let flags = ["-finit-real=-inf", "-finit-integer=-7", "-finit-logical=true", "p.f90"];
    let scratch = Scratch::with(&[("p.f90", source)])?;
    for level in ["-O0", "-O2"] {
        let expected = format!("5. -Inf -Inf 0. 0. {}T -7 -7 -7", "-Inf ".repeat(11));
        assert_eq!(output(scratch.run(&flags).arg(level))?.trim(), expected);
    }
    Ok(())
}
