//! The options of `fortlift run`, and the program's surroundings.

use std::{
    fs,
    io::Read,
    process::{Command, Stdio},
};

use super::{Scratch, assert_says};
use crate::support::{FLANG, Outcome, RUNTIME, Suite, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]:
        streams_arguments_and_status_are_the_programs,
        files_link_in_any_order_and_leave_nothing_behind,
        each_file_is_compiled_once_after_its_modules,
        includes_macros_and_odd_paths_pass_through,
        a_closed_pipe_is_quiet,
        types_of_other_modules_are_described_when_needed,
        a_use_that_only_the_preprocessor_shows_is_met,
        emit_prints_the_ir_and_runs_nothing,
        a_zero_step_is_reported_with_its_line,
        only_reassociation_reorders_a_sum,
        optimised_code_leaves_errors_to_the_runtime,
        an_automatic_object_that_cannot_fit_is_reported,
        a_gigabyte_of_addresses_is_enough,
        the_module_directory_is_private_whatever_the_umask,
    );
}

fn streams_arguments_and_status_are_the_programs() -> Outcome {
    let source = "character(9) :: word, setting
        integer :: n
        read *, n
        call get_command_argument(2, word)
        call get_environment_variable('COLOUR', setting)
        print '(i0,1x,a,1x,a)', command_argument_count(), trim(word), trim(setting)
        write (0, '(a)') 'to standard error'
        stop n, quiet=.true.
        end";
    let scratch = Scratch::with(&[("p.f90", source), ("input", "7\n")])?;
    let mut command = scratch.run(&["p.f90", "--", "-O", "two words"]);
    let ran = command
        .env("COLOUR", "red")
        .stdin(fs::File::open(scratch.path().join("input"))?)
        .output()?;
    assert_eq!(String::from_utf8(ran.stdout)?, "2 two words red\n");
    assert_eq!(String::from_utf8(ran.stderr)?, "to standard error\n");
    assert_eq!(ran.status.code(), Some(7));
    Ok(())
}

fn files_link_in_any_order_and_leave_nothing_behind() -> Outcome {
    // Both files have an array constant of the same internal name, and a COMMON block of own size.
    let main = "use things
        class(*), allocatable :: x
        common /pool/ n
        n = 5
        call make(x)
        select type (x)
        type is (thing); print '(*(i2))', x%parts, [7, 8], counter, last()
        end select
        stop
        end";
    let module = "module things
        type thing
          integer, allocatable :: parts(:)
        end type
        integer :: counter = 3
        contains
        subroutine make(x)
          class(*), allocatable :: x
          common /pool/ n, more(100000)
          more = n + 1
          x = thing([1, 2])
        end subroutine
        integer function last()
          common /pool/ n, more(100000)
          last = more(100000)
        end function
        end module";
    let scratch = Scratch::with(&[("main.f90", main), ("things.f90", module)])?;
    let printed = output(scratch.run(&["main.f90", "things.f90"]).env("TMPDIR", scratch.path()))?;
    assert_eq!(printed, " 1 2 7 8 3 6\n");
    assert_eq!(fs::read_dir(scratch.path())?.count(), 2);
    Ok(())
}

fn includes_macros_and_odd_paths_pass_through() -> Outcome {
    let source = "\u{feff}#include \"n.h\"\r\n\tprint '(i0)', N*FACTOR\r\nend";
    let scratch =
        Scratch::with(&[("-it's \"é\" 100%.F90", source), ("-a dir/n.h", "#define N 6\n")])?;
    let printed = output(&mut scratch.run(&["-I=-a dir", "-DFACTOR=7", "./-it's \"é\" 100%.F90"]))?;
    assert_eq!(printed, "42\n");
    Ok(())
}

fn a_closed_pipe_is_quiet() -> Outcome {
    let many = "print *, 'a line'\n".repeat(400);
    let scratch = Scratch::with(&[("p.f90", &format!("do\n{many}end do\nend"))])?;
    for arguments in [&["p.f90"][..], &["--emit", "clif", "p.f90"]] {
        let mut child =
            scratch.run(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        child.stdout.take().ok_or("no pipe")?.read_exact(&mut [0])?;
        assert_eq!(String::from_utf8(child.wait_with_output()?.stderr)?, "");
    }
    Ok(())
}

fn emit_prints_the_ir_and_runs_nothing() -> Outcome {
    let source = "integer :: v(99)\nread *, v\nprint *, sum(v)\ncall undefined()\nend";
    let scratch = Scratch::with(&[("p.f90", source)])?;
    let plain = output(&mut scratch.run(&["--emit", "clif", "p.f90"]))?;
    assert_says(&plain, &["= _QQmain\n", "function u0:", "_FortranASumInteger4"]);
    let optimised = output(&mut scratch.run(&["-O", "--emit", "clif", "p.f90"]))?;
    assert!(optimised.contains("_QQmain") && !optimised.contains("_FortranASum"), "{optimised}");
    Ok(())
}

fn a_zero_step_is_reported_with_its_line() -> Outcome {
    let source =
        "integer :: v(3) = 1, step\nstep = command_argument_count()\ncall show(v(1:3:step))
        contains\nsubroutine show(w)\ninteger :: w(:)\nend subroutine\nend";
    let ran = Scratch::with(&[("p.f90", source)])?.run(&["p.f90"]).output()?;
    assert!(!ran.status.success());
    assert_says(&String::from_utf8(ran.stderr)?, &["p.f90:3", "step", "zero"]);
    Ok(())
}

fn only_reassociation_reorders_a_sum() -> Outcome {
    // Added in order, each 1 is lost before the next term cancels the last.
    let source = "real(8) :: v(256), w(256)
        v = [(1d20, 1d0, -1d20, 0d0, i = 1, 64)]
        w = 1
        print '(f0.0)', dot_product(v, w), sum(w)
        end";
    let scratch = Scratch::with(&[("p.f90", source)])?;
    assert_eq!(output(&mut scratch.run(&["-O", "p.f90"]))?, "0.\n256.\n");
    let reordered = output(&mut scratch.run(&["-O", "--reassociate", "p.f90"]))?;
    assert!(reordered != "0.\n256.\n" && reordered.ends_with("\n256.\n"), "{reordered}");
    let listing = output(&mut scratch.run(&["-O", "--reassociate", "--emit", "clif", "p.f90"]))?;
    assert!(listing.contains("fortlift.Sum") && !listing.contains("_FortranASum"), "{listing}");
    Ok(())
}

fn optimised_code_leaves_errors_to_the_runtime() -> Outcome {
    for (statement, complaint) in [
        ("a(:n) = a(2:n + 2)", "mismatching element counts"),
        ("b = 1", "rank"),
        ("print *, dot_product(a(:n), a)", "SIZE(VECTOR_A) is 3"),
    ] {
        let source = format!(
            "real :: a(9) = 1\nreal, allocatable :: b(:)
            n = 3 + command_argument_count()\n{statement}\nend"
        );
        let scratch = Scratch::with(&[("p.f90", &source)])?;
        let [plain, optimised] =
            [&["p.f90"][..], &["-O", "p.f90"]].map(|how| scratch.run(how).output());
        let (plain, optimised) = (plain?, optimised?);
        assert!(!plain.status.success() && plain == optimised, "{plain:?}\n{optimised:?}");
        assert_says(&String::from_utf8(plain.stderr)?, &[complaint]);
    }
    Ok(())
}

fn an_automatic_object_that_cannot_fit_is_reported() -> Outcome {
    let source = "call s(2_8**26)\ncall s(2_8**50)\nend
        subroutine s(n)\ninteger(8) :: n\ninteger :: v(n)\nv(n) = 7\nprint '(i0)', v(n)\nflush (6)\nend";
    let ran = Scratch::with(&[("p.f90", source)])?.run(&["p.f90"]).output()?;
    assert_eq!((ran.status.success(), ran.stdout.as_slice()), (false, &b"7\n"[..]));
    assert_says(&String::from_utf8(ran.stderr)?, &["p.f90:6", "4503599627370496 bytes of local"]);
    Ok(())
}

fn types_of_other_modules_are_described_when_needed() -> Outcome {
    // Only a module file has `pair`, and the value's initialisation reads its description.
    let module = "module m\ntype pair\ninteger :: a = 3, b = 4\nend type\nend";
    let source = "use m
        class(*), allocatable :: x
        integer :: unwise = 1e30
        allocate (pair :: x)
        select type (x)
        type is (pair); print '(i0)', x%a*x%b
        end select
        end";
    let scratch = Scratch::with(&[("m.f90", module), ("p.f90", source)])?;
    scratch.fir("m.f90", &[])?;
    let ran = scratch.run(&["p.f90"]).output()?;
    assert_eq!(String::from_utf8(ran.stdout)?, "12\n");
    assert_eq!(String::from_utf8(ran.stderr)?.matches("warning:").count(), 1);

    let fir = scratch.fir("p.f90", &["-mmlir", "--skip-external-rtti-definition"])?;
    fs::write(scratch.path().join("p.fir"), fir)?;
    assert_says(&scratch.refusal(&["p.fir"])?, &["description", "pair"]);
    Ok(())
}

/// `fortlift run`, with no umask, and a Flang that does a line of shell first.
pub fn with_wrapper(scratch: &Scratch, line: &str) -> Outcome<Command> {
    fs::write(scratch.path().join("script"), format!("#!/bin/sh\n{line}\nexec \"$REAL\" \"$@\""))?;
    // A file that this process has written may still be open in one of its forks, and would not run.
    output(Command::new("install").args(["script", "flang"]).current_dir(scratch.path()))?;
    let mut command = scratch.run_after("umask 0", &[]);
    command.env("FORTLIFT_FLANG", "./flang").env("REAL", FLANG.command().get_program());
    Ok(command)
}

fn a_use_that_only_the_preprocessor_shows_is_met() -> Outcome {
    let scratch = Scratch::with(&[
        ("p.F90", "NEEDS a\nprint '(i0)', n\nend"),
        ("a.F90", "module a\nNEEDS b\nend"),
        ("b.f90", "module b\ninteger, parameter :: n = 2\nend"),
        ("old.f90", "module b\ninteger, parameter :: n = 1\nend"),
    ])?;
    let arguments = ["-DNEEDS=use", "p.F90", "a.F90", "b.f90"];
    assert_eq!(output(&mut scratch.run(&arguments))?, "2\n");
    // An outdated module file lets the first try succeed, with the wrong value.
    scratch.fir("old.f90", &[])?;
    assert_eq!(output(&mut scratch.run(&arguments))?, "2\n");
    Ok(())
}

fn each_file_is_compiled_once_after_its_modules() -> Outcome {
    // Each needs the next.
    let files = [
        ("0.f90", "use a\ncall s()\nend"),
        ("1.f90", "submodule (a:b) c\ncontains\nmodule procedure s\nprint '(i0)', n\nend\nend"),
        ("2.f90", "submodule (a) b\nend"),
        ("3.f90", "module a\nuse d\ninterface\nmodule subroutine s()\nend\nend interface\nend"),
        ("4.f90", "module d\nuse e\nend"),
        ("5.f90", "module e\ninteger :: n = 6\nend"),
    ];
    let scratch = Scratch::with(&files)?;
    let mut command = with_wrapper(&scratch, "[ $1 != -fc1 ] || echo >> turns")?;
    assert_eq!(output(command.args(files.map(|(name, _)| name)))?, "6\n");
    assert_eq!(fs::read(scratch.path().join("turns"))?.len(), files.len());
    Ok(())
}

fn a_gigabyte_of_addresses_is_enough() -> Outcome {
    let source = "integer, allocatable :: v(:)\nallocate (v(75000000))\nv(9) = 1\ncall s(v(9))\nend
        subroutine s(n)\ninteger :: w(n)\nw = n\nprint *, w\nend";
    let scratch = Scratch::with(&[("p.f90", source)])?;
    for arguments in [&["p.f90"][..], &["-O", "p.f90"]] {
        assert_eq!(output(&mut scratch.run_after("ulimit -v 1000000", arguments))?, " 1\n");
    }
    Ok(())
}

fn the_module_directory_is_private_whatever_the_umask() -> Outcome {
    let scratch = Scratch::with(&[("p.f90", "end"), ("temporary/file", "")])?;
    let mut command =
        with_wrapper(&scratch, "[ $1 != -fc1 ] || stat -c %a \"$TMPDIR\"/.tmp* > modes")?;
    command.env("TMPDIR", scratch.path().join("temporary"));
    output(command.arg("p.f90"))?;
    assert_eq!(fs::read_to_string(scratch.path().join("modes"))?, "700\n");
    Ok(())
}
