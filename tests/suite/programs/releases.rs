//! Flang's releases: which are taken, with which runtime, and the FIR that only 23 writes.

use std::fs;

use super::{Scratch, assert_says, fir_input::module, refusal};
use crate::support::{FLANG, FLANG_19, GFORTRAN, Outcome, RUNTIME, RUNTIME_19, Suite, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG_19, GFORTRAN]: other_front_ends_are_refused_by_name);
    tests!(suite, [FLANG, FLANG_19, RUNTIME, RUNTIME_19]: fir_needs_the_runtime_of_its_release);
    tests!(suite, [FLANG, RUNTIME]: an_unknown_attribute_is_refused, the_front_end_gets_its_drivers_module_path);
    tests!(suite, [RUNTIME]: the_forms_of_flang_23_are_lowered);
}

fn other_front_ends_are_refused_by_name() -> Outcome {
    let scratch = Scratch::with(&[("p.f90", "print *, 1\nend")])?;
    for (compiler, name) in [(FLANG_19, "version 19."), (GFORTRAN, "gcc version")] {
        let message = refusal(scratch.run(&["p.f90"]).env("FORTLIFT_FLANG", compiler.path))?;
        assert_says(&message, &[compiler.path, name, "21, 22 or 23"]);
    }
    Ok(())
}

fn fir_needs_the_runtime_of_its_release() -> Outcome {
    let scratch = Scratch::with(&[("p.f90", "print *, 1\nend")])?;
    let fir = scratch.fir("p.f90", &[])?;
    let mut old = FLANG_19.command();
    old.args(["-fc1", "-emit-fir", "-mmlir", "--mlir-print-op-generic", "-o", "-", "p.f90"]);
    fs::write(scratch.path().join("19.fir"), output(old.current_dir(scratch.path()))?)?;
    for release in 22..=24 {
        let text = fir.replace("version 22.", &format!("version {release}."));
        fs::write(scratch.path().join(format!("{release}.fir")), text)?;
    }
    for (files, runtime, expected) in [
        (&["19.fir"][..], RUNTIME, ["19.fir: it is from Flang 19", "21, 22 or 23"]),
        (&["24.fir"], RUNTIME, ["version 24.", "21, 22 or 23"]),
        (&["23.fir"], RUNTIME, ["Flang 23", "runtime of 22"]),
        (&["22.fir"], RUNTIME_19, ["Flang 22", "runtime of 19"]),
        (&["22.fir", "23.fir"], RUNTIME, ["22.fir is from Flang 22", "23.fir is from Flang 23"]),
    ] {
        assert_says(&refusal(scratch.run(files).env("FORTLIFT_RUNTIME", runtime.path))?, &expected);
    }
    Ok(())
}

fn an_unknown_attribute_is_refused() -> Outcome {
    let source = "call s(1)\nend\nsubroutine s(n)\nintent(in) n\nprint *, n\nend";
    let scratch = Scratch::with(&[("p.f90", source)])?;
    let fir = scratch.fir("p.f90", &[])?;
    for (old, new, operation, name) in [
        ("<{callee", "<{novel, callee", "fir.call", "novel"),
        ("<{callee", "<{optional, callee", "fir.call", "optional"),
        ("\"func.return\"()", "\"func.return\"() {novel = 1}", "func.return", "novel"),
        ("llvm.ident", "novel, llvm.ident", "builtin.module", "novel"),
        ("[{fir.bindc_name", "[{llvm.byval = i32, fir.bindc_name", "func.func", "llvm.byval"),
        ("<intent_in>", "<intent_in, novel>", "fir.declare", "novel"),
    ] {
        fs::write(scratch.path().join("p.fir"), fir.replace(old, new))?;
        let expected = format!("`{operation}` with the attribute `{name}`");
        assert_says(&scratch.refusal(&["p.fir"])?, &["p.fir:", &expected]);
    }
    Ok(())
}

/// Flang 23's front end finds its intrinsic modules only by this option, which its driver adds.
fn the_front_end_gets_its_drivers_module_path() -> Outcome {
    let script = format!(
        "#!/bin/sh\n[ $1 = -fc1 ] || set -- -fintrinsic-modules-path 'a \"$b' \"$@\"\nexec {} \"$@\"",
        FLANG.path
    );
    let scratch = Scratch::with(&[
        ("script", &script),
        ("a \"$b/m.f90", "module m\ninteger, parameter :: n = 5\nend"),
        ("p.f90", "use m\nprint *, n\nend"),
    ])?;
    output(
        FLANG.command().args(["-fsyntax-only", "m.f90"]).current_dir(scratch.path().join("a \"$b")),
    )?;
    output(
        std::process::Command::new("install").args(["script", "flang"]).current_dir(scratch.path()),
    )?;
    assert_eq!(output(scratch.run(&["p.f90"]).env("FORTLIFT_FLANG", "./flang"))?, " 5\n");
    Ok(())
}

/// Each case leaves the exit status in `%status`. `%count` is 1 more than the number of arguments.
fn the_forms_of_flang_23_are_lowered() -> Outcome {
    let logical = |name: &str| {
        format!(
            r#"%two = "arith.constant"() <{{value = 2 : i32}}> : () -> i32
            %bit = "arith.andi"(%count, %two) : (i32, i32) -> i32
            %four = "arith.addi"(%two, %two) : (i32, i32) -> i32
            %x = "fir.bitcast"(%bit) : (i32) -> !fir.logical<4>
            %y = "fir.bitcast"(%four) : (i32) -> !fir.logical<4>
            %z = "fir.{name}"(%x, %y) : (!fir.logical<4>, !fir.logical<4>) -> !fir.logical<4>
            %status = "fir.bitcast"(%z) : (!fir.logical<4>) -> i32"#
        )
    };
    // The status is the element size of the last box, which is absent unless there is an argument.
    let boxes = r#"%one = "arith.constant"() <{value = 1 : i32}> : () -> i32
        %some = "arith.cmpi"(%count, %one) <{predicate = 1 : i64}> : (i32, i32) -> i1
        %variable = "fir.alloca"() <{in_type = i16}> : () -> !fir.ref<i16>
        %null = "fir.absent"() : () -> !fir.ref<i16>
        %address = "arith.select"(%some, %variable, %null) : (i1, !fir.ref<i16>, !fir.ref<i16>) -> !fir.ref<i16>
        %a = "fir.embox"(%address) <{operandSegmentSizes = array<i32: 1, 0, 0, 0, 0>, optional}> : (!fir.ref<i16>) -> !fir.box<i16>
        %b = "fir.rebox"(%a) <{operandSegmentSizes = array<i32: 1, 0, 0>, optional}> : (!fir.box<i16>) -> !fir.box<i16>
        %c = "fir.convert"(%b) : (!fir.box<i16>) -> !fir.box<!fir.array<*:i16>>
        %d = "fir.rebox_assumed_rank"(%c) <{lbs_modifier = 1 : i32, optional}> : (!fir.box<!fir.array<*:i16>>) -> !fir.box<!fir.array<*:i16>>
        %present = "fir.is_present"(%d) : (!fir.box<!fir.array<*:i16>>) -> i1
        %status = "fir.if"(%present) ({
          %size = "fir.box_elesize"(%d) : (!fir.box<!fir.array<*:i16>>) -> i32
          "fir.result"(%size) : (i32) -> ()
        }, {
          "fir.result"(%one) : (i32) -> ()
        }) : (i1) -> i32"#;
    let extents = r#"%shape = "fir.shape"(%count) : (i32) -> !fir.shape<1>
        "fir.fake_use"(%count) : (i32) -> ()
        %status = "fir.shape_extents"(%shape) : (!fir.shape<1>) -> i32"#;
    // The status is the number of zeros that end the address, up to 10.
    let aligned = r#"%heap = "fir.allocmem"() <{alignment = 1024 : i64, in_type = i8, operandSegmentSizes = array<i32: 0, 0>}> : () -> !fir.heap<i8>
        %low = "fir.convert"(%heap) : (!fir.heap<i8>) -> i32
        %limit = "arith.constant"() <{value = 1024 : i32}> : () -> i32
        %bits = "arith.ori"(%low, %limit) : (i32, i32) -> i32
        %status = "math.cttz"(%bits) : (i32) -> i32"#;
    for (lines, statuses) in [
        (logical("logical_and"), [0, 1]),
        (logical("logical_or"), [1, 1]),
        (logical("eqv"), [0, 1]),
        (logical("neqv"), [1, 0]),
        (boxes.into(), [1, 2]),
        (extents.into(), [1, 2]),
        (aligned.into(), [10, 10]),
    ] {
        let fir = module(&format!("{lines}\n\"func.return\"(%status) : (i32) -> ()"));
        let scratch = Scratch::with(&[("p.fir", &fir)])?;
        for level in [&[][..], &["-O"]] {
            for (arguments, status) in
                [&["p.fir"][..], &["p.fir", "--", "word"]].into_iter().zip(statuses)
            {
                let ran = scratch.run(level).args(arguments).output()?;
                assert!(
                    ran.status.code() == Some(status) && ran.stderr.is_empty(),
                    "{lines}\n{ran:?}"
                );
            }
        }
    }
    Ok(())
}
