//! gfortran's `STOP` and errors.

use std::{fs, os::unix::process::ExitStatusExt, path::Path, process::Command, thread};

use fortlift::host::FailureKind::*;

use super::{Cases, add_alone, alone, way};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    let mut add = |name, test: fn() -> Outcome| {
        add_alone(suite, module_path!(), name, &[GCC, GFORTRAN], test);
    };
    add("each_way_to_end_comes_back", || check_each_way(&Cases::of_gfortran()?));
    add("in_a_library_that_was_loaded_lazily_before", loaded_lazily_before);
    add("in_a_sealed_library_that_another_needs", sealed_and_needed);
    add("after_a_main_program_has_asked_for_backtraces", with_backtraces);
    tests!(suite, [GCC, GFORTRAN]: unguarded_code_ends_as_under_gfortran);
}

const WAYS: i32 = 19;

fn check_once(cases: &Cases) {
    for (way, kind, code, text) in [
        (1, Stop, Some(0), "STOP"),
        (2, Stop, Some(7), "STOP: code 7"),
        (3, Stop, Some(0), "STOP: 100% done"),
        (4, ErrorStop, Some(1), "ERROR STOP: code 1"),
        (5, ErrorStop, Some(300), "ERROR STOP: code 300"),
        (6, ErrorStop, Some(1), "ERROR STOP: no convergence"),
        (7, Exit, Some(5), "CALL EXIT: code 5"),
        (8, Abort, None, "CALL ABORT"),
    ] {
        let failure = cases.fail("ending", way);
        assert_eq!((failure.kind(), failure.code(), &*failure.to_string()), (kind, code, text));
    }
    for (way, start) in [
        (9, "Bad integer for item 1"),
        (10, "Cannot open file 'missing/file'"),
        (11, "Expected INTEGER"),
        (12, "Index '12' of dimension 1 of array 'a' above upper bound of 2"),
        (13, "Attempting to allocate already allocated variable 'a'"),
        (14, ""),
        (15, ""),
        (16, "End of file"),
        (17, "End of record"),
        (18, ""),
        (19, ""),
    ] {
        // Releases differ on a negative extent, and on rewinding a unit that is not there.
        let Err(failure) = cases.call("ending", way, 0) else {
            assert!([14, 18].contains(&way), "way {way} did not fail");
            continue;
        };
        assert_eq!(failure.kind(), Error, "way {way}: {failure}");
        assert!(!failure.message().is_empty() && failure.message().starts_with(start), "{failure}");
        if !start.is_empty() {
            let position = (Some("cases.f90"), Some(19 + way as u32), Some(2));
            assert_eq!((failure.file(), failure.line(), failure.code()), position, "{failure}");
        }
    }
    assert_eq!(cases.call("handled", 0, 0), Ok(11));
}

fn check_each_way(cases: &Cases) -> Outcome {
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..50).for_each(|_| check_once(cases)));
        }
    });
    Ok(())
}

fn loaded_lazily_before() -> Outcome {
    Cases::build_with_gfortran(Path::new("."), &["-Wl,-z,lazy"])?;
    // SAFETY: Fortran has no initialisers.
    assert!(!unsafe { libc::dlopen(c"./cases.so".as_ptr(), libc::RTLD_LAZY) }.is_null());
    check_each_way(&Cases::open("./cases.so")?)
}

fn sealed_and_needed() -> Outcome {
    Cases::build_with_gfortran(Path::new("."), &["-O1", "-fno-plt", "-Wl,-z,now,-z,relro"])?;
    fs::write("outer.c", "void ending(int); void outer(int way) { ending(way); }")?;
    output(GCC.command().args(["-shared", "-fPIC", "outer.c", "./cases.so", "-o", "outer.so"]))?;
    let cases = Cases::open("./outer.so")?;
    assert_eq!(cases.fail("outer", 2).code(), Some(7));
    assert_eq!(cases.fail("outer", 12).line(), Some(31));
    assert_eq!(cases.fail("outer", 9).line(), Some(28));
    Ok(())
}

fn with_backtraces() -> Outcome {
    let cases = Cases::of_gfortran()?;
    let set_options = cases.library.symbol("_gfortran_set_options").ok_or("no set_options")?;
    // SAFETY: what a main program passes; the fourth turns backtraces on.
    unsafe {
        let set_options: extern "C" fn(i32, *const i32) = std::mem::transmute(set_options);
        set_options(4, [2116, 4095, 0, 1].as_ptr());
    }
    check_once(&cases);
    Ok(())
}

fn unguarded_code_ends_as_under_gfortran() -> Outcome {
    const NAME: &str = "survival::gfortran::unguarded_code_ends_as_under_gfortran";
    if in_child(NAME)?.is_none() {
        let (cases, way) = (Cases::open(&std::env::var("LIBRARY")?)?, way()?.parse()?);
        // An earlier guard must leave no trace.
        check_once(&cases);
        cases.procedure("ending")(way, 0);
        std::process::exit(99);
    }
    let directory = tempfile::tempdir()?;
    let library = directory.path().join("cases.so").display().to_string();
    Cases::build_with_gfortran(directory.path(), &[])?;
    let main = "#include <stdlib.h>\n\
        void ending(int); int main() { ending(atoi(getenv(\"WAY\"))); return 99; }";
    fs::write(directory.path().join("main.c"), main)?;
    output(GCC.command().current_dir(&directory).args(["main.c", &library]))?;
    for way in (1..=WAYS).map(|way| way.to_string()) {
        let expected = Command::new(directory.path().join("a.out")).env("WAY", &way).output()?;
        let actual = alone(NAME, &[("WAY", &way), ("LIBRARY", &library)])?.ok_or("a child")?;
        let [expected, actual] = [expected, actual].map(|ended| {
            let stderr = String::from_utf8_lossy(&ended.stderr).into_owned();
            (ended.status.code(), ended.status.signal(), stderr)
        });
        assert_eq!(actual, expected, "way {way}");
    }
    Ok(())
}
