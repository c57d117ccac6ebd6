//! The options of `fortlift run`, and the program's surroundings.

use std::{fs, io::Read, process::Stdio};

use super::{Scratch, assert_says};
use crate::support::{FLANG, GCC, LAPACK, Outcome, RUNTIME, Suite, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]:
        streams_arguments_and_status_are_the_programs,
        files_link_in_any_order_and_leave_nothing_behind,
        includes_macros_and_odd_paths_pass_through,
        a_closed_pipe_is_quiet,
        emit_prints_the_ir_and_runs_nothing,
        a_zero_step_is_reported_with_its_line,
        only_reassociation_reorders_a_sum,
        optimised_code_leaves_errors_to_the_runtime,
        an_automatic_object_that_cannot_fit_is_reported,
    );
    tests!(suite, [FLANG, RUNTIME, GCC]: a_flang_library_shares_types_common_and_procedures, a_c_library_shares_its_variables, each_thread_has_its_own_automatic_objects);
    tests!(suite, [FLANG, RUNTIME, LAPACK]: a_system_library_links_by_name);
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
    let source = "call s(2_8**28)\ncall s(2_8**50)\nend
        subroutine s(n)\ninteger(8) :: n\ninteger :: v(n)\nv(n) = 7\nprint '(i0)', v(n)\nflush (6)\nend";
    let ran = Scratch::with(&[("p.f90", source)])?.run(&["p.f90"]).output()?;
    assert_eq!((ran.status.success(), ran.stdout.as_slice()), (false, &b"7\n"[..]));
    assert_says(&String::from_utf8(ran.stderr)?, &["p.f90:6", "4503599627370496 bytes"]);
    Ok(())
}

fn each_thread_has_its_own_automatic_objects() -> Outcome {
    let library = "#include <pthread.h>
        #include <stdlib.h>
        static pthread_barrier_t both;
        void meet(void) { pthread_barrier_wait(&both); }
        void twice(void *(*work)(void *), int *numbers, void (*last)(void)) {
          pthread_t other;
          atexit(last);
          pthread_barrier_init(&both, 0, 2);
          pthread_create(&other, 0, work, numbers);
          work(numbers + 1);
          pthread_join(other, 0);
        }";
    // Without a stack each, one thread's second array would cover the other's first.
    let source = "module m
        use iso_c_binding
        interface
          subroutine meet() bind(c)
          end subroutine
          subroutine twice(work, numbers, last) bind(c)
            import
            type(c_funptr), value :: work, last
            integer :: numbers(2)
          end subroutine
          subroutine putchar(code) bind(c)
            integer, value :: code
          end subroutine
        end interface
        contains
        recursive subroutine work(n) bind(c)
          integer :: n
          if (n == 200) call meet()
          call fill(n, .true.)
          if (n == 100) call fill(900, .false.)
          if (n == 100) call meet()
        end subroutine
        recursive subroutine fill(n, waits)
          integer :: n, v(400 + n)
          logical :: waits
          v = n
          if (waits) call meet()
          if (waits) call meet()
          if (any(v /= n)) error stop
        end subroutine
        subroutine last() bind(c)
          call fill(1, .false.)
          call putchar(33)
        end subroutine
        end module
        use m
        call twice(c_funloc(work), [100, 200], c_funloc(last))
        end";
    let scratch = Scratch::with(&[("part.c", library), ("p.f90", source)])?;
    let options = ["-shared", "-fPIC", "-pthread", "part.c", "-o", "part.so"];
    output(GCC.command().args(options).current_dir(scratch.path()))?;
    assert_eq!(output(&mut scratch.run(&["--link", "part.so", "p.f90"]))?, "!");
    Ok(())
}

fn a_flang_library_shares_types_common_and_procedures() -> Outcome {
    let library = "module library
        type token
          integer :: n
        end type
        integer :: calls = 0
        contains
        function made(text, z, each)
          character(*) :: text
          complex(8), value :: z
          integer, external :: each
          class(*), allocatable :: made
          common /pool/ k
          calls = calls + 1
          print '(a)', text
          made = token(each(int(z%im)) + k)
        end function
        end module";
    let main = "call host(100)
        end
        subroutine host(base)
          use library
          integer :: base
          common /pool/ k
          k = 20
          print '(a)', 'first'
          select type (x => made('second', (0d0, 3d0), offset))
          type is (token); print '(i0,1x,i0)', x%n, calls
          end select
        contains
          integer function offset(i)
            offset = base + i
          end function
        end";
    let scratch = Scratch::with(&[("library.f90", library), ("main.f90", main)])?;
    output(FLANG.command().args(["-c", "-fPIC", "library.f90"]).current_dir(scratch.path()))?;
    output(
        GCC.command()
            .args(["-shared", "library.o", "-o", "library.so"])
            .current_dir(scratch.path()),
    )?;
    assert_eq!(
        output(&mut scratch.run(&["--link", "library.so", "main.f90"]))?,
        "first\nsecond\n123 1\n"
    );
    Ok(())
}

fn a_c_library_shares_its_variables() -> Outcome {
    // `y0` is also a function in libm, which the library depends on.
    let source = "module m\ninteger, bind(c) :: total VALUE, y0\nend module
        use m\ny0 = 2\ncall bump()\nprint '(i0)', total*y0\nend";
    let scratch = Scratch::with(&[
        ("part.c", "int total = 20; void bump_(void) { total++; }"),
        ("shares.f90", &source.replace(" VALUE", "")),
        ("clashes.f90", &source.replace("VALUE", "= 1")),
    ])?;
    let options = ["-shared", "-fPIC", "part.c", "-Wl,--no-as-needed", "-lm", "-o", "part.so"];
    output(GCC.command().args(options).current_dir(scratch.path()))?;
    assert_eq!(output(&mut scratch.run(&["--link", "part.so", "shares.f90"]))?, "42\n");
    assert_says(&scratch.refusal(&["--link", "part.so", "clashes.f90"])?, &["both", "`total`"]);
    Ok(())
}

fn a_system_library_links_by_name() -> Outcome {
    let source = "real(8) :: a(2, 2) = reshape([2, 1, 1, 3], [2, 2]), b(2) = [4, 7]
        integer :: pivots(2), info
        call dgesv(2, 1, a, 2, pivots, b, 2, info)
        print '(2f4.1,i2)', b, info
        end";
    let scratch = Scratch::with(&[("p.f90", source)])?;
    assert_eq!(output(&mut scratch.run(&["--link", "liblapack.so.3", "p.f90"]))?, " 1.0 2.0 0\n");
    Ok(())
}
