//! FIR as input: however it was saved, and however it is broken.

use std::fs;

use super::{Scratch, assert_says};
use crate::support::{FLANG, Outcome, RUNTIME, Suite, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]:
        fir_reads_the_same_however_it_is_saved,
        truncated_fir_gives_line_and_column,
        an_unknown_operation_is_named_with_both_lines,
        damaged_fir_is_refused_without_a_panic,
    );
    tests!(suite, [RUNTIME]: faults_have_exact_positions, limits_are_stated, real16_is_computed_by_libgcc);
}

const SOURCE: &str = "type t
      integer :: v(3) = [1, 2, 3]
      character(:), allocatable :: s
    end type
    type(t) :: x
    complex :: z = (1, 2)
    x%s = 'é\"'
    do i = 1, 2
      if (i > 1) z = z*z/2.5
    end do
    print '(a,2i2,f5.1)', x%s, x%v(::2), z%im
    end";

fn sample(options: &[&str]) -> Outcome<(Scratch, String)> {
    let scratch = Scratch::with(&[("p.f90", SOURCE)])?;
    let fir = scratch.fir("p.f90", options)?;
    Ok((scratch, fir))
}

const LOCATIONS: [&str; 2] = ["-mmlir", "--mlir-print-debuginfo"];

fn fir_reads_the_same_however_it_is_saved() -> Outcome {
    let (scratch, fir) = sample(&LOCATIONS)?;
    let untidy = fir.replace("\n  ", "\n\n// a comment\n\t").replace('\n', "\r\n");
    let untidy = format!("\u{feff}{}", untidy.trim_end());
    for (name, text) in [("p.mlir", fir), ("P.FIR", untidy)] {
        fs::write(scratch.path().join(name), text)?;
        assert_eq!(output(&mut scratch.run(&[name]))?, "é\" 1 3  1.6\n");
    }
    Ok(())
}

fn truncated_fir_gives_line_and_column() -> Outcome {
    let ((scratch, fir), mut random) = (sample(&[])?, fastrand::Rng::with_seed(8));
    for _ in 0..25 {
        let kept = &fir[..random.usize(..fir.trim_end().len())];
        fs::write(scratch.path().join("p.fir"), kept)?;
        let line = kept.split('\n').count();
        assert_says(&scratch.refusal(&["p.fir"])?, &[&format!("p.fir:{line}:")]);
    }
    Ok(())
}

fn an_unknown_operation_is_named_with_both_lines() -> Outcome {
    let (scratch, fir) = sample(&LOCATIONS)?;
    fs::write(scratch.path().join("p.fir"), fir.replace("\"fir.mulc\"", "\"fir.novel\""))?;
    let line = fir.lines().position(|line| line.contains("fir.mulc")).ok_or("no product")? + 1;
    assert_says(
        &scratch.refusal(&["p.fir"])?,
        &["`fir.novel`", &format!("p.fir:{line}:"), "p.f90:9"],
    );
    Ok(())
}

/// Each mutant still parses, most of the time, so the damage reaches the code generator.
fn damaged_fir_is_refused_without_a_panic() -> Outcome {
    let scratch =
        Scratch::with(&[("p.f90", include_str!("../../programs/optional_arguments.f90"))])?;
    let (fir, mut random, mut refused) =
        (scratch.fir("p.f90", &[])?, fastrand::Rng::with_seed(9), 0);
    // The odd parts are the names of operations, and other strings.
    let parts: Vec<_> = fir.split('"').collect();
    let names: Vec<_> = (1..parts.len()).step_by(2).filter(|at| parts[*at].contains('.')).collect();
    for _ in 0..60 {
        let mut mutant = parts.clone();
        mutant[names[random.usize(..names.len())]] = parts[names[random.usize(..names.len())]];
        fs::write(scratch.path().join("p.fir"), mutant.join("\""))?;
        let ran = scratch.run(&["--emit", "clif", "p.fir"]).output()?;
        let message = String::from_utf8(ran.stderr)?;
        assert!(
            ran.status.success() || (ran.status.code() == Some(1) && message.contains("p.fir:")),
            "{message}"
        );
        refused += usize::from(!ran.status.success());
    }
    assert!(refused > 30, "only {refused} mutants were refused");
    Ok(())
}

/// A module whose `main` has these lines, the first of which is line 3.
pub fn module(lines: &str) -> String {
    let function = r#""func.func"() <{function_type = (i32, !llvm.ptr, !llvm.ptr) -> i32, sym_name = "main"}>"#;
    let entry = "^bb0(%count: i32, %words: !llvm.ptr, %settings: !llvm.ptr):";
    format!(
        "\"builtin.module\"() ({{\n{function} ({{ {entry}\n{lines}\n}}) : () -> ()\n}}) : () -> ()"
    )
}

fn faults_have_exact_positions() -> Outcome {
    let cases = [
        (r#""func.return"(%absent) : (i32) -> ()"#, "3:15: %absent is never defined"),
        (r#""func.return"(%count) : (i64) -> ()"#, "3:15: %count has another type"),
        (r#""cf.br"()[^far] : () -> ()"#, "3:11: ^far is never defined"),
        (r#"  %count = "fir.undefined"() : () -> i32"#, "3:3: %count is defined twice"),
        (r#"%a = "fir.undefined"() : () -> int"#, "3:32: `int` is not a type"),
        ("%a = fir.alloca i32", "3:6: expected an operation in generic form"),
        (
            "%a = \"arith.addf\"(%count, %count) : (i32, i32) -> i32\n\"func.return\"(%a) : (i32) -> ()",
            "3:1: `arith.addf`",
        ),
    ];
    for (lines, expected) in cases {
        let message = Scratch::with(&[("p.fir", &module(lines))])?.refusal(&["p.fir"])?;
        assert_says(&message, &[&format!("p.fir:{expected}")]);
    }
    Ok(())
}

fn limits_are_stated() -> Outcome {
    let nested = |depth: usize| {
        let condition = "%c = \"arith.constant\"() <{value = true}> : () -> i1\n";
        let (open, close) =
            ("\"fir.if\"(%c) ({\n".repeat(depth), "}, {}) : (i1) -> ()\n".repeat(depth));
        module(&format!("{condition}{open}{close}\"func.return\"(%count) : (i32) -> ()"))
    };
    let variable = |ty: &str| {
        module(&format!(
            "%a = \"fir.alloca\"() <{{in_type = {ty}}}> : () -> !llvm.ptr\n\"fir.unreachable\"() : () -> ()"
        ))
    };
    let copy = "%a = \"fir.zero_bits\"() : () -> !llvm.ptr
        %b = \"fir.load\"(%a) : (!llvm.ptr) -> !fir.array<9000000000xi8>
        \"fir.unreachable\"() : () -> ()";
    let scratch = Scratch::with(&[
        ("deep.fir", &nested(1990)),
        ("deeper.fir", &nested(100_000)),
        ("type.fir", &variable(&"!fir.ref<".repeat(100_000))),
        ("cycle.fir", &variable("!fir.type<t{a:!fir.type<t>}>")),
        ("vast.fir", &variable("!fir.array<9000000000x9000000000xi8>")),
        ("frame.fir", &variable("!fir.array<90000000000xi8>")),
        ("copy.fir", &module(copy)),
    ])?;
    assert_eq!(scratch.run(&["deep.fir", "--", "a", "b"]).status()?.code(), Some(3));
    fs::File::create(scratch.path().join("long.fir"))?.set_len(3 << 30)?;
    for (name, expected) in [
        ("deeper.fir", "2000 deep"),
        ("type.fir", "2000 deep"),
        ("cycle.fir", "contains itself"),
        ("vast.fir", "bytes at most"),
        ("frame.fir", "34359738368 bytes at most"),
        ("copy.fir", "1073741824 bytes at most"),
        ("long.fir", "2147483648 bytes at most"),
    ] {
        assert_says(&scratch.refusal(&[name])?, &[name, expected]);
    }
    Ok(())
}

/// Debian's Flang for x86-64 has no REAL(16), so this is FIR: ((1 + 10^-30) - 1) × 4.25 × 10^31.
fn real16_is_computed_by_libgcc() -> Outcome {
    let lines = r#"%tiny = "arith.constant"() <{value = 1.0e-30 : f128}> : () -> f128
        %large = "arith.constant"() <{value = 4.25e31 : f128}> : () -> f128
        %one = "fir.convert"(%count) : (i32) -> f128
        %sum = "arith.addf"(%one, %tiny) : (f128, f128) -> f128
        %rest = "arith.subf"(%sum, %one) : (f128, f128) -> f128
        %product = "arith.mulf"(%rest, %large) : (f128, f128) -> f128
        %more = "arith.cmpf"(%sum, %one) <{predicate = 2 : i64}> : (f128, f128) -> i1
        %whole = "fir.convert"(%product) : (f128) -> i32
        %status = "arith.select"(%more, %whole, %count) : (i1, i32, i32) -> i32
        "func.return"(%status) : (i32) -> ()"#;
    assert_eq!(
        Scratch::with(&[("p.fir", &module(lines))])?.run(&["p.fir"]).status()?.code(),
        Some(42)
    );
    Ok(())
}
