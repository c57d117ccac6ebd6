//! Users' libraries, and the one runtime that they share with generated code.

use std::{ffi::c_char, fs, path::PathBuf};

use fortlift::ErrorKind;
use fortlift::host::{Jit, Library, guard};

use super::{call_unary, procedure, unary};
use crate::support::{jit::*, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, [GCC]: a_library_serves_a_jit, what_cannot_be_loaded_is_named);
    tests!(suite, [GCC, FLANG, RUNTIME, RUNTIME_19]: a_second_runtime_is_bypassed_or_refused);
}

fn a_library_serves_a_jit() -> Outcome {
    let first = library(
        GCC,
        "case.c",
        "long one(long x) { return x + 1; } long two(long x) { return 0; }",
    )?;
    let second = library(GCC, "case.c", "long two(long x) { return x * 2; }")?;
    let mut jit = Jit::new()?.with_library(&first).with_library(&second);
    drop((first, second));
    let id = jit.define("both", &unary(), |f, x| {
        let x = call_unary(f, "one", x[0])?.expect("a result");
        call_unary(f, "two", x)
    })?;
    // SAFETY: arithmetic.
    assert_eq!(unsafe { jit.function::<fn(i64) -> i64>(id)?.call(4) }, 10);
    Ok(())
}

fn what_cannot_be_loaded_is_named() -> Outcome {
    let directory = tempfile::tempdir()?;
    let path = |name| directory.path().join(name);
    fs::write(path("needy.c"), "void absent(void); void needy(void) { absent(); }")?;
    output(
        GCC.command()
            .current_dir(&directory)
            .args(["-shared", "-fPIC", "needy.c", "-o", "needy.so"]),
    )?;
    fs::write(path("short.so"), &fs::read(path("needy.so"))?[..5000])?;
    for (file, part) in [
        (path("needy.so"), "undefined symbol: absent"),
        (path("short.so"), "truncated"),
        (path("needy.c"), "needy.c"),
        (path("missing.so"), "No such file"),
        (PathBuf::new(), "names no file"),
    ] {
        // SAFETY: none has initialisers.
        let error = unsafe { Library::open(file) }.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Load);
        assert!(error.to_string().contains(part), "{error}");
    }
    Ok(())
}

const SOURCE: &str = "
subroutine write_and_stop() bind(c)
  open (41, status='scratch')
  write (41, *) 1234
  rewind (41)
  stop 9
end";

fn a_second_runtime_is_bypassed_or_refused() -> Outcome {
    let directory = tempfile::tempdir()?;
    let plain = build_flang_library(SOURCE, directory.path())?;
    let (new, old) = (runtime(22)?, runtime(19)?);
    let load = |name: &str, options: &[&str]| {
        let mut flang = FLANG.command();
        output(flang.current_dir(&directory).args(["-shared", "case.o", "-o", name]).args(options))
            .unwrap();
        // SAFETY: the runtime's initialisers are sound.
        unsafe { new.load_library(directory.path().join(name)) }
    };
    for (name, option) in [("a.so", "-Wl,-Bsymbolic-functions"), ("b.so", "-Wl,--exclude-libs,ALL")]
    {
        let error = load(name, &[option]).unwrap_err();
        assert!(error.to_string().contains("second copy of Flang's runtime"), "{error}");
    }

    let library = load("c.so", &[])?;
    assert!(library.symbol("_FortranAioBeginOpenUnit").is_some(), "it does carry one");
    // What the library wrote is read through the entries that generated code would call.
    let entry = |name: &str| new.symbol(&format!("_FortranAio{name}")).expect("an entry");
    // SAFETY: the types of io-api.h; the closure owns nothing.
    unsafe {
        let write_and_stop: extern "C" fn() = procedure(&library, "write_and_stop")?;
        assert_eq!(guard(|| write_and_stop()).unwrap_err().code(), Some(9));
        let begin: extern "C" fn(i32, *const c_char, i32) -> usize =
            std::mem::transmute(entry("BeginExternalListInput"));
        let input: extern "C" fn(usize, &mut i64, i32) -> bool =
            std::mem::transmute(entry("InputInteger"));
        let end: extern "C" fn(usize) -> i32 = std::mem::transmute(entry("EndIoStatement"));
        let (statement, mut number) = (begin(41, c"test".as_ptr(), 1), 0);
        assert!(input(statement, &mut number, 8));
        assert_eq!((end(statement), number), (0, 1234));

        let error = old.load_library(plain).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::RuntimeVersion);
        assert!(error.to_string().contains("Flang 22 compiled it"), "{error}");
        let error = old.load_library(directory.path().join("other.so")).unwrap_err();
        assert!(error.to_string().contains("already bound to another runtime"), "{error}");
    }
    Ok(())
}
