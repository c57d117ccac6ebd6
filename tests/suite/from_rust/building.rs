//! Sources, libraries and names.

use std::fs;

use fortlift::ErrorKind::{
    ArgumentValue, InvalidProgram, Load, Shape, UnresolvedSymbol, Unsupported, UnsupportedType,
};
use fortlift::host::Library;
use fortlift::procedure::Compiler;
use fortlift::program::{Procedure, Variable};
use fortlift::{Program, compiler::Severity};

use super::{Setting, call, library, refused};
use crate::support::{
    FLANG, GCC, GFORTRAN, LAPACK, Outcome, RUNTIME, Suite, fortlift_command, output,
};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]:
        files_and_text_compile, diagnostics_are_values, programs_do_not_meet, programs_are_freed, names,
        what_is_not_supported_troubles_only_its_users,
    );
    tests!(suite, [FLANG, GFORTRAN, GCC, RUNTIME]: bind_sees_faults, module_files_are_enough);
    tests!(suite, [FLANG, LAPACK]: an_interface_block_is_enough);
    tests!(suite, [FLANG]: sig_prints_interfaces);
}

const COUNTER: &str = "module counter
  integer :: count = START
  type :: tally
    integer :: marks = 2
  end type
contains
  integer function next()
    count = count + 1; next = count
  end function
end module
";

fn counter(start: i32) -> fortlift::Result<Program> {
    Program::builder().source("counter.F90", COUNTER).define(format!("START={start}")).compile()
}

fn files_and_text_compile() -> Outcome {
    let directory = tempfile::tempdir()?;
    let heat = directory.path().join("heat.f90");
    let relax = "module heat\n use extra\ncontains\n real(8) function relax(u, omega, steps)
 real(8) u(:), omega\n integer steps\n u = u + omega * steps\n relax = weight * sum(u)\n end function\nend module";
    fs::write(&heat, relax)?;
    let (text, mut u) =
        ("\u{feff}module extra\r\n real(8) :: weight = 2\r\nend module", vec![1.0, 2.0]);

    let program = fortlift::Program::builder().file(heat).source("extra.f90", text).compile()?;
    let relax = program.procedure("relax")?;
    // SAFETY: it keeps to its arguments.
    let residual: f64 = unsafe { relax.call((&mut u[..], 0.25_f64, 100_i32)) }?;
    assert_eq!((residual, u), (106.0, vec![26.0, 27.0]));

    let fixed = Program::builder().source(
        "old.f",
        "C     A comment\n      FUNCTION I\n     &DENT(J)\n      IDENT = J\n      END",
    );
    assert_eq!(call!(fixed.optimise(false).compile()?, "ident"(3) -> i32)?, 3);
    refused(
        Program::builder().source("nameless", "end").compile(),
        ArgumentValue,
        "needs an extension",
    );
    Ok(())
}

fn diagnostics_are_values() -> Outcome {
    let builder =
        Program::builder().source("dir/bad.f90", "subroutine s\n implicit none\n  x = 1\nend");
    for error in [builder.compile().unwrap_err(), builder.declare(Compiler::Flang).unwrap_err()] {
        assert_eq!(
            (error.kind(), &*error.to_string()),
            (InvalidProgram, "Flang could not compile dir/bad.f90")
        );
        let placed = error.diagnostics().iter().find(|it| it.file.is_some()).ok_or("no place")?;
        assert_eq!(
            (placed.file.as_deref(), placed.position, placed.severity),
            (Some("dir/bad.f90"), Some((3, 3)), Severity::Error)
        );
    }
    let program = Program::builder().source("odd.f90", "\nfunction f()\nend").compile()?;
    assert_eq!(
        (program.warnings()[0].severity, program.warnings()[0].position),
        (Severity::Warning, Some((2, 10)))
    );
    Ok(())
}

fn programs_do_not_meet() -> Outcome {
    fn is_shared<T: Send + Sync>() {}
    is_shared::<(Program, Procedure, Variable)>();
    let (one, other) = (counter(10)?, counter(20)?);
    assert_eq!(
        [&one, &other, &one].map(|it| call!(it, "next"() -> i32).ok()),
        [Some(11), Some(21), Some(12)]
    );
    Ok(())
}

fn programs_are_freed() -> Outcome {
    if let Some(mut child) = crate::support::in_child("from_rust::building::programs_are_freed")? {
        return output(&mut child).map(drop);
    }
    let is_mapped = |address: usize| -> Outcome<bool> {
        let range = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
        };
        let maps = fs::read_to_string("/proc/self/maps")?;
        Ok(maps
            .lines()
            .filter(|line| line.contains(" r-x"))
            .filter_map(range)
            .any(|it| it.contains(&address)))
    };
    let next = counter(0)?.procedure("next")?;
    let address = next.address()?.addr();
    // SAFETY: it only counts.
    assert!(unsafe { next.call::<i32>(()) }? == 1 && is_mapped(address)?);
    drop(next);
    assert!(!is_mapped(address)?);
    Ok(())
}

fn names() -> Outcome {
    let module = |name: &str, ty: &str, value: i32| {
        format!(
            "module {name}\n private\n public :: pick, same\n interface pick\n module procedure specific\n end interface
contains\n integer function specific(x)\n {ty} x\n specific = {value}\n end function
 integer function same()\n same = {value}\n end function\nend module\n"
        )
    };
    let source = module("one", "real", 1)
        + &module("two", "integer", 2)
        + "
module both\n use one, only: pick, first => same\n use two, only: pick
 interface\n module integer function later()\n end function\n end interface\nend module
submodule (both) rest\ncontains\n module procedure later\n later = 4\n end procedure\nend submodule
integer function same()\n same = 3\nend";
    let program = Setting::Ours.build(&source)?;
    assert_eq!(
        [call!(program, "pick"(1.0_f32) -> i32)?, call!(program, "pick"(1) -> i32)?],
        [1, 2]
    );
    assert_eq!(
        [call!(program, "first"() -> i32)?, call!(program, "Two :: Same"() -> i32)?],
        [1, 2]
    );
    assert_eq!([call!(program, "::same"() -> i32)?, call!(program, "later"() -> i32)?], [3, 4]);
    refused(
        program.procedure("same"),
        ArgumentValue,
        "same is ambiguous: say ::same or one::same or two::same",
    );
    refused(program.procedure("three::same"), UnresolvedSymbol, "there is no module three");
    assert_eq!(
        program.procedures(),
        ["both::later", "both::pick", "one::pick", "one::same", "same", "two::pick", "two::same"]
    );
    Ok(())
}

fn what_is_not_supported_troubles_only_its_users() -> Outcome {
    let source = "module m\n type t(k)\n integer, kind :: k\n real(k) x\n end type\n equivalence (a, b)
contains\n subroutine parameterized(x)\n type(t(4)) x\n end subroutine\n subroutine jump(*)\n end subroutine
 integer function fine()\n fine = 1\n end function\nend module";
    let program = Setting::Ours.build(source)?;
    refused(
        program.procedure("parameterized"),
        UnsupportedType,
        "parameterized: x: TYPE(t(k=4_4)) is a parameterized",
    );
    refused(program.procedure("jump"), Unsupported, "jump: it has an alternate return");
    // SAFETY: nothing else uses it.
    refused(unsafe { program.get::<f32>("b") }, Unsupported, "b is in an EQUIVALENCE");
    assert_eq!(call!(program, "fine"() -> i32)?, 1);
    Ok(())
}

fn bind_sees_faults() -> Outcome {
    let source = COUNTER.replace("START", "0");
    let external = "subroutine greet(s)\n character(*) s\n print *, s\nend";
    for (compiler, other, name) in [
        (Compiler::Flang, Compiler::Gfortran, "Flang"),
        (Compiler::Gfortran, Compiler::Flang, "gfortran"),
    ] {
        let (of_module, of_external) = (library(compiler, &source)?, library(compiler, external)?);
        let bind = |source: &str, compiler, library: &Library| {
            Program::builder().source("case.f90", source).bind(compiler, library)
        };
        refused(bind(&source, other, &of_module), Load, &format!("{name} built"));
        refused(
            bind(external, other, &of_external),
            Load,
            &format!("bind it with `Compiler::{compiler:?}`"),
        );
        refused(
            bind(&(source.clone() + external), compiler, &of_module),
            UnresolvedSymbol,
            "does not have greet (`greet_`)",
        );
        let changed = bind(&source.replace("marks = 2", "marks(3) = 2"), compiler, &of_module)?;
        if compiler == Compiler::Gfortran {
            // SAFETY: it has no finalizer.
            refused(
                unsafe { changed.create("tally") },
                InvalidProgram,
                "has 12 bytes in the source, but 4 in the library",
            );
        }
    }
    let declared = Program::builder().source("case.f90", &source).declare(Compiler::Gfortran)?;
    assert_eq!(declared.procedure("next")?.interface()?.symbol()?, "__counter_MOD_next");
    refused(call!(declared, "next"()), UnresolvedSymbol, "next: the program was only declared");
    Ok(())
}

fn module_files_are_enough() -> Outcome {
    let (directory, source) = (tempfile::tempdir()?, COUNTER.replace("START", "5"));
    fs::write(directory.path().join("counter.f90"), &source)?;
    output(FLANG.command().current_dir(&directory).args(["-fsyntax-only", "counter.f90"]))?;
    for compiler in [Compiler::Flang, Compiler::Gfortran] {
        let program = Program::builder()
            .file(directory.path().join("counter.mod"))
            .bind(compiler, &library(compiler, &source)?)?;
        assert_eq!(
            (call!(program, "next"() -> i32)?, program.procedures()),
            (6, vec!["counter::next".into()])
        );
        // SAFETY: it has no finalizer.
        assert_eq!(unsafe { program.create("tally") }?.get::<i32>("marks")?, 2);
    }
    Ok(())
}

const DGESV: &str = "interface
  subroutine dgesv(n, nrhs, a, lda, ipiv, b, ldb, info)
    integer, intent(in) :: n, nrhs, lda, ldb
    integer, intent(out) :: ipiv(n), info
    double precision :: a(lda, n), b(ldb, max(1, nrhs))
  end subroutine
  subroutine no_such_routine()
  end subroutine
end interface ! of LAPACK
";

fn an_interface_block_is_enough() -> Outcome {
    // SAFETY: LAPACK's initialisers are sound.
    let lapack = unsafe { Library::open(LAPACK.path) }?;
    let program =
        Program::builder().source("lapack.f90", DGESV).bind(Compiler::Gfortran, &lapack)?;
    let (mut a, mut b, mut pivots, mut info) =
        (ndarray::array![[2.0, 1.0], [0.0, 4.0]], [5.0, 4.0], [0; 2], -1);
    call!(program, "dgesv"(2, 1, &mut a, 2, &mut pivots, &mut b, 2, &mut info))?;
    assert_eq!((b, info), ([2.0, 1.0], 0));
    refused(
        call!(program, "dgesv"(2, 1, &mut a, 3, &mut pivots, &mut b, 2, &mut info)),
        Shape,
        "dgesv: a: the actual argument has 4 elements, but the dummy has 6",
    );
    refused(
        call!(program, "dgesv"(2, 1, &mut a, 1, &mut pivots, &mut b, 2, &mut info)),
        fortlift::ErrorKind::Failure,
        "DGESV: argument 4",
    );
    refused(
        program.procedure("no_such_routine"),
        UnresolvedSymbol,
        "does not have `no_such_routine_`",
    );
    Ok(())
}

fn sig_prints_interfaces() -> Outcome {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("lapack.f90"), DGESV)?;
    fs::write(directory.path().join("values.f90"), include_str!("values.f90"))?;
    let sig = |arguments: &[&str]| {
        output(fortlift_command().current_dir(&directory).arg("sig").args(arguments))
    };
    let all = sig(&["lapack.f90"])?;
    assert!(
        all.contains("  real(8) :: b(ldb, max(1, nrhs))\n")
            && all.contains("subroutine no_such_routine()"),
        "{all}"
    );
    let one = sig(&[
        "values.f90",
        "RELAX",
        "--compiler",
        "gfortran",
        "--target",
        "aarch64-unknown-linux-gnu",
    ])?;
    let heading = "function relax(u, omega, steps)\n  real(8), intent(inout) :: u(:)\n";
    assert!(
        one.starts_with(heading) && one.contains("__values_MOD_relax") && one.contains("x2"),
        "{one}"
    );
    let json: serde_json::Value = serde_json::from_str(&sig(&["values.f90", "norm", "--json"])?)?;
    assert_eq!(
        (&json[1]["symbol"], &json[1]["prototype"]),
        (&"_QMvaluesPnorm_of_matrix".into(), &"(ptr, ptr) -> f64".into())
    );
    Ok(())
}
