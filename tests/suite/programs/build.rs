//! `fortlift::compiler`, as a host uses it.

use std::{fs, thread};

use fortlift::ErrorKind;
use fortlift::compiler::{Build, Executable, Severity};

use super::{Scratch, assert_says};
use crate::support::{FLANG, GCC, Outcome, RUNTIME, Suite, in_child, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]: diagnostics_are_values);
    tests!(suite, [FLANG, RUNTIME, GCC]: two_builds_with_the_same_names_do_not_meet, a_dropped_build_leaves_no_mappings);
}

/// `entry` gives `START + 100*START`, by way of a library that names a variable and a procedure.
const SOURCE: &str = "module m
    integer, bind(c) :: shared = START
    integer :: large(50000000)
    contains
    integer function own() bind(c)
      large(9) = 100*START
      own = large(9)
    end function
    integer function entry() bind(c)
      interface
        integer function visit() bind(c)
        end function
      end interface
      entry = visit()
    end function
    end module";

fn with_libraries() -> Outcome<Scratch> {
    let library = "extern int shared; int own(void); int visit(void) { return shared + own(); }";
    let plain = "end";
    let scratch = Scratch::with(&[("p.F90", SOURCE), ("part.c", library), ("plain.f90", plain)])?;
    for name in ["one.so", "two.so"] {
        let options = ["-shared", "-fPIC", "part.c", "-o", name];
        output(GCC.command().args(options).current_dir(scratch.path()))?;
    }
    Ok(scratch)
}

fn compile(
    scratch: &Scratch,
    file: &str,
    start: i32,
    library: &str,
) -> fortlift::Result<Executable> {
    let build = Build::new().file(scratch.path().join(file)).define(format!("START={start}"));
    // SAFETY: the library has no initialiser, and nothing else uses it.
    Ok(unsafe { build.library(scratch.path().join(library)) }.compile()?.output)
}

fn call(executable: &Executable) -> fortlift::Result<i32> {
    // SAFETY: that is the function's type.
    Ok(unsafe { executable.function::<fn() -> i32>("entry")?.call() })
}

fn two_builds_with_the_same_names_do_not_meet() -> Outcome {
    let scratch = with_libraries()?;
    let (one, two) =
        (compile(&scratch, "p.F90", 1, "one.so")?, compile(&scratch, "p.F90", 2, "two.so")?);
    let shared = thread::scope(|scope| scope.spawn(|| call(&one)).join());
    assert_eq!((shared.map_err(|_| "it panicked")??, call(&two)?), (101, 202));
    // SAFETY: nothing is called.
    let imported = unsafe { one.function::<fn() -> i32>("visit") }.err();
    assert_eq!(imported.map(|error| error.kind()), Some(ErrorKind::UnresolvedSymbol));
    // SAFETY: it only asks.
    assert!(unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"own".as_ptr()) }.is_null());

    for file in ["p.F90", "plain.f90"] {
        let refused = compile(&scratch, file, 3, "one.so").err().ok_or("it was bound twice")?;
        assert_says(&refused.to_string(), &["one.so is already loaded"]);
    }
    thread::spawn(move || drop(one)).join().map_err(|_| "it panicked")?;
    assert_eq!((call(&compile(&scratch, "p.F90", 3, "one.so")?)?, call(&two)?), (303, 202));
    Ok(())
}

fn a_dropped_build_leaves_no_mappings() -> Outcome {
    if let Some(mut child) = in_child("programs::build::a_dropped_build_leaves_no_mappings")? {
        return output(&mut child).map(|printed| assert!(printed.contains("1 passed")));
    }
    // Neighbouring mappings merge, so their bytes are counted. The heap is left out.
    let bytes = |maps: &str| -> usize {
        let size = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            Some(usize::from_str_radix(end, 16).ok()? - usize::from_str_radix(start, 16).ok()?)
        };
        maps.lines().filter(|line| !line.ends_with("[heap]")).filter_map(size).sum()
    };
    let scratch = with_libraries()?;
    let mut mappings = Vec::new();
    for start in 1..=6 {
        assert_eq!(call(&compile(&scratch, "p.F90", start, "one.so")?)?, 101 * start);
        mappings.push(fs::read_to_string("/proc/self/maps")?);
    }
    let (second, last) = (&mappings[1], &mappings[5]);
    assert!(!last.contains("one.so") && !last.contains("symbols.so"), "{last}");
    assert!(bytes(last) == bytes(second), "{second}\n{last}");
    Ok(())
}

fn diagnostics_are_values() -> Outcome {
    let scratch = Scratch::with(&[
        ("doubtful: 1.f90", "\nprint *, 'p:1:1: error: ', 1/0\ncall absent()\nend"),
        ("wrong.f90", "integer j\nreal j\nend"),
    ])?;
    let build = |name| Build::new().file(scratch.path().join(name));
    let doubtful = build("doubtful: 1.f90");
    let warnings = doubtful.listing("clif")?.warnings;
    let [warning] = &warnings[..] else { panic!("{warnings:?}") };
    assert_eq!((warning.severity, warning.position), (Severity::Warning, Some((2, 28))));
    assert!(warning.file.as_ref().is_some_and(|file| file.ends_with("/doubtful: 1.f90")));
    assert!(warning.text.starts_with("INTEGER(4) division by zero"), "{warning:?}");
    assert_eq!(doubtful.compile().err().ok_or("it linked")?.diagnostics(), warnings);
    assert_eq!(
        doubtful.listing("other").err().map(|error| error.kind()),
        Some(ErrorKind::ArgumentValue)
    );

    let error = build("wrong.f90").compile().err().ok_or("it compiled")?;
    assert_eq!(error.kind(), ErrorKind::InvalidProgram);
    let placed = error.diagnostics().iter().filter_map(|it| Some((it.severity, it.position?)));
    assert_eq!(Vec::from_iter(placed), [(Severity::Error, (2, 6)), (Severity::Note, (1, 9))]);
    let flang =
        super::flang().arg("-fsyntax-only").arg(scratch.path().join("wrong.f90")).output()?;
    let printed: String = error.diagnostics().iter().map(|it| format!("{it}\n")).collect();
    assert_eq!(printed, String::from_utf8(flang.stderr)?);
    Ok(())
}
