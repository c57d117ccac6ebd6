//! What `fortlift run` refuses, before the program prints anything.

use super::{Scratch, assert_says};
use crate::support::{FLANG, Outcome, RUNTIME, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]:
        parallel_extensions_are_named_with_their_line,
        faults_of_linking_are_named,
        flangs_diagnostics_pass_through,
        directives_that_are_turned_on_are_refused,
    );
    tests!(suite, []: a_missing_flang_or_file_is_named);
}

fn parallel_extensions_are_named_with_their_line() -> Outcome {
    let cases = [
        ("cuda.cuf", "real, device :: a(3)\na = 1\nprint *, 1\nend", "CUDA"),
        ("remote.f90", "\nprogram p; integer :: x[*]; print *, x[1]\nend", "coarray"),
        ("images.f90", "print *, 1\nsync all\nend", "coarray"),
    ];
    for (name, source, construct) in cases {
        let message = Scratch::with(&[(name, source)])?.refusal(&[name])?;
        assert_says(&message, &[construct, &format!("{name}:2:")]);
    }
    Ok(())
}

fn faults_of_linking_are_named() -> Outcome {
    let scratch = Scratch::with(&[
        ("main.f90", "print *, 1\ncall nowhere(2)\nend"),
        ("one.f90", "subroutine nowhere(n)\nend"),
        ("two.f90", "\n\nsubroutine nowhere(n)\nend"),
    ])?;
    assert_says(&scratch.refusal(&["main.f90"])?, &["main.f90:2:", "`nowhere`", "not defined"]);
    assert_says(&scratch.refusal(&["one.f90", "two.f90"])?, &["two.f90:3:", "already", "one.f90"]);
    assert_says(&scratch.refusal(&["one.f90"])?, &["no main program"]);
    assert_says(&scratch.refusal(&["--link", "libnothing.so", "main.f90"])?, &["libnothing.so"]);
    Ok(())
}

fn flangs_diagnostics_pass_through() -> Outcome {
    let scratch =
        Scratch::with(&[("p.f90", "implicit none\nx = 1\nend"), ("q.f90", "use absent\nend")])?;
    assert_says(&scratch.refusal(&["p.f90"])?, &["p.f90:2:1", "No explicit type declared for 'x'"]);
    assert_says(&scratch.refusal(&["q.f90", "q.f90"])?, &["q.f90:1:5", "absent"]);
    Ok(())
}

fn directives_that_are_turned_on_are_refused() -> Outcome {
    let source = "print *, 1\n!$omp barrier\n!$acc wait\nend";
    let scratch = Scratch::with(&[("p.f90", source)])?;
    for (option, extension) in [("-fopenmp", "OpenMP"), ("-fopenacc", "OpenACC")] {
        let refused = format!("{extension} is not supported");
        let message = scratch.refusal(&[option, "p.f90"])?;
        assert_says(&message, &[&refused, option]);
        assert_eq!(message.lines().count(), 1);
        std::fs::write(scratch.path().join("p.fir"), scratch.fir("p.f90", &[option])?)?;
        assert_says(&scratch.refusal(&["p.fir"])?, &[&refused]);
    }
    Ok(())
}

fn a_missing_flang_or_file_is_named() -> Outcome {
    let scratch = Scratch::with(&[("p.f90", "end")])?;
    let ran = scratch
        .run(&["p.f90"])
        .env("PATH", scratch.path())
        .env_remove("FORTLIFT_FLANG")
        .output()?;
    assert_eq!(ran.status.code(), Some(1));
    assert_says(&String::from_utf8(ran.stderr)?, &["flang-22", "not found"]);
    assert_says(&scratch.refusal(&["absent.f90"])?, &["cannot read absent.f90"]);
    Ok(())
}
