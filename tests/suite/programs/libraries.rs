//! `fortlift run --link`.

use std::fs;

use super::{Scratch, assert_says};
use crate::support::{FLANG, GCC, LAPACK, Outcome, RUNTIME, Suite, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME, GCC]:
        a_library_names_the_programs_procedures_and_variables,
        a_library_cannot_call_the_program_as_it_loads,
        each_thread_has_its_own_automatic_objects,
        a_flang_library_shares_types_common_and_procedures,
        a_c_library_shares_its_variables,
        a_dependency_defines_or_imports_a_variable,
        an_exit_handler_sees_the_variables_of_what_stopped,
    );
    tests!(suite, [FLANG, RUNTIME, LAPACK]: a_system_library_links_by_name, the_programs_procedure_replaces_a_librarys);
}

/// Makes `part.so` of `part.c`, with every symbol bound as it loads.
fn build_part(scratch: &Scratch) -> Outcome {
    let options = ["-shared", "-fPIC", "-pthread", "part.c", "-Wl,-z,now,--no-as-needed", "-lm"];
    output(GCC.command().args(options).args(["-o", "part.so"]).current_dir(scratch.path()))
        .map(drop)
}

fn a_library_names_the_programs_procedures_and_variables() -> Outcome {
    let library = "#include <complex.h>
        typedef struct { double parts[5]; } big;
        extern int counter, table[3], unused, pool_[2];
        extern int **_QMmEaimed;
        big doubled(big);
        long double _QMmPthird(long double), (*kept)(long double) = _QMmPthird;
        double complex turned(double complex);
        void note_(const char *, long);
        double visit(void) {
          big twice = doubled((big){{1, 2, 3, 4, 5}});
          counter += table[2] + unused + pool_[1] + *(int *)_QMmEaimed;
          note_(\"from C\", 6);
          return twice.parts[4] + kept(9) + cimag(turned(2));
        }";
    let source = "module m
        integer, bind(c) :: counter, table(3) = [1, 2, 3], unused = 40
        integer, target :: far = 5000
        integer, pointer :: aimed => far
        type, bind(c) :: big
          real(8) :: parts(5)
        end type
        contains
        type(big) function doubled(x) bind(c)
          type(big), value :: x
          doubled = big(2*x%parts)
        end function
        real(10) function third(x)
          real(10), value :: x
          third = x/3
        end function
        complex(8) function turned(z) bind(c)
          complex(8), value :: z
          turned = z*(0, 1)
        end function
        end module
        subroutine note(text)
          character(*) :: text
          print '(a)', text
        end
        use m
        interface
          real(8) function visit() bind(c)
          end function
        end interface
        common /pool/ i, j
        counter = 10000
        j = 600
        x = visit()
        print '(f0.0,1x,i0,1x,f0.0)', x, counter, third(6.0_10)
        end";
    let scratch = Scratch::with(&[("part.c", library), ("p.f90", source)])?;
    build_part(&scratch)?;
    for level in [&[][..], &["-O"]] {
        let mut command = scratch.run(level);
        command.args(["--link", "part.so", "p.f90"]).env("TMPDIR", scratch.path());
        assert_eq!(output(&mut command)?, "from C\n15. 15643 2.\n");
    }
    assert_eq!(fs::read_dir(scratch.path())?.count(), 3);
    fs::write(scratch.path().join("p.f90"), source.replace("unused", "other"))?;
    assert_says(&scratch.refusal(&["--link", "part.so", "p.f90"])?, &["undefined symbol: unused"]);
    Ok(())
}

fn a_dependency_defines_or_imports_a_variable() -> Outcome {
    let main = "common /theirs/ i(SIZE), /ours/ j\nj = 30\ncall add()\nprint '(i0)', i(1)\nend";
    let scratch = Scratch::with(&[
        ("base.c", "int theirs_[2] = {7}; extern int ours_; int get(void) { return ours_; }"),
        ("top.c", "extern int theirs_[]; int get(void); void add_(void) { *theirs_ += get(); }"),
        ("p.F90", main),
    ])?;
    for options in
        [&["base.c", "-o", "libbase.so"][..], &["top.c", "-L.", "-lbase", "-o", "top.so"]]
    {
        output(
            GCC.command()
                .args(["-shared", "-fPIC", "-Wl,-rpath,$ORIGIN"])
                .args(options)
                .current_dir(scratch.path()),
        )?;
    }
    assert_eq!(output(&mut scratch.run(&["--link", "top.so", "-DSIZE=2", "p.F90"]))?, "37\n");
    let message = scratch.refusal(&["--link", "top.so", "-DSIZE=3", "p.F90"])?;
    assert_says(&message, &["`theirs_`", "12 bytes here, but only 8"]);
    Ok(())
}

fn an_exit_handler_sees_the_variables_of_what_stopped() -> Outcome {
    let library = "#include <stdio.h>
        #include <stdlib.h>
        static int *kept;
        static void show(void) { printf(\"%d\", *kept); }
        void keep_(int *v) { kept = v; atexit(show); }";
    let source =
        "call s()\nend\nsubroutine s()\ninteger, target :: v(2000)\nv = 5\ncall keep(v)\nstop\nend";
    let scratch = Scratch::with(&[("part.c", library), ("p.f90", source)])?;
    build_part(&scratch)?;
    assert_eq!(output(&mut scratch.run(&["--link", "part.so", "p.f90"]))?, "5");
    Ok(())
}

fn a_library_cannot_call_the_program_as_it_loads() -> Outcome {
    let library = "void early_(void); __attribute__((constructor)) void begin(void) { early_(); }";
    let scratch = Scratch::with(&[("part.c", library), ("p.f90", "end\nsubroutine early\nend")])?;
    build_part(&scratch)?;
    let ran = scratch.run(&["--link", "part.so", "p.f90"]).output()?;
    assert!(!ran.status.success());
    assert_says(&String::from_utf8(ran.stderr)?, &["while it was being loaded"]);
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
    build_part(&scratch)?;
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
    output(super::flang().args(["-c", "-fPIC", "library.f90"]).current_dir(scratch.path()))?;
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
    build_part(&scratch)?;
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

fn the_programs_procedure_replaces_a_librarys() -> Outcome {
    let source = "call dgesv(-1, 1, 0d0, 1, 0, 0d0, 1, info)
        end
        subroutine xerbla(name, position)
          character(*) :: name
          integer :: position
          print '(a,1x,i0)', trim(name), position
        end";
    let scratch = Scratch::with(&[("p.f90", source)])?;
    assert_eq!(output(&mut scratch.run(&["--link", "liblapack.so.3", "p.f90"]))?, "DGESV 1\n");
    Ok(())
}
