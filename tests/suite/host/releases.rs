//! A library of one release of Flang, and the runtime of another.

use std::{fs, path::PathBuf, process::Command};

use fortlift::host::Library;
use fortlift::{Error, ErrorKind};
use tempfile::TempDir;

use super::{procedure, unary};
use crate::support::{jit::*, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, [GCC, FLANG, FLANG_19, RUNTIME, RUNTIME_19]:
        each_sign_of_another_release_refuses_it,
        the_matching_runtime_takes_each,
        a_jit_refuses_a_library_that_was_only_opened,
        the_driver_refuses_a_path_and_a_name,
    );
}

/// Each shows its release in one way only, once its `.comment` section is gone.
const DERIVED: &str = "subroutine derived(n)
  type q; real, allocatable :: v(:); end type
  type(q), allocatable :: z(:)
  allocate(z(3)); n = size(z)
end";
const DESCRIPTOR: &str = "subroutine described(n)
  integer, allocatable :: z(:)
  allocate(z(3), source=1); n = sum(z)
end";
const NEITHER: &str = "subroutine neither(x)
  class(*), allocatable :: x
  allocate(real :: x)
end";

struct Builds(TempDir);

impl Builds {
    fn new() -> Outcome<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    fn run(&self, mut command: Command, arguments: &[&str]) -> Outcome<String> {
        output(command.current_dir(&self.0).args(arguments))
    }

    /// Builds `libNAME.so` from `NAME.o`, which stays.
    fn library(&self, name: &str, flang: Tool, source: &str, linker: Tool) -> Outcome<PathBuf> {
        let [file, object, library] =
            [format!("{name}.f90"), format!("{name}.o"), format!("lib{name}.so")];
        fs::write(self.0.path().join(&file), source)?;
        self.run(flang.command(), &["-c", "-fPIC", &file])?;
        self.run(linker.command(), &["-shared", &object, "-o", &library])?;
        Ok(self.0.path().join(library))
    }

    /// As distributions ship libraries.
    fn stripped(&self, name: &str, flang: Tool, source: &str) -> Outcome<PathBuf> {
        let library = self.library(name, flang, source, GCC)?;
        output(Command::new("strip").arg("--remove-section=.comment").arg(&library))?;
        Ok(library)
    }

    fn link(&self, name: &str, inputs: &[&str]) -> Outcome<PathBuf> {
        let options = ["-shared", "-L.", "-Wl,--no-as-needed,-rpath,$ORIGIN", "-o", name];
        self.run(GCC.command(), &[&options, inputs].concat())?;
        Ok(self.0.path().join(name))
    }
}

#[track_caller]
fn expect(error: Error, runtime: u32, part: &str) {
    let (text, runtime) = (error.to_string(), format!("the runtime is that of Flang {runtime}"));
    assert_eq!(error.kind(), ErrorKind::RuntimeVersion, "{text}");
    assert!(text.contains(part) && text.contains(&runtime), "{text}");
}

fn each_sign_of_another_release_refuses_it() -> Outcome {
    const OLD: &str = "Flang 19 or earlier compiled it, as";
    const NEW: &str = "a Flang after 19 compiled it, as";
    let builds = Builds::new()?;
    for (library, version, part) in [
        (builds.stripped("a", FLANG_19, DERIVED)?, 22, format!("{OLD} the symbols")),
        (builds.stripped("b", FLANG_19, DESCRIPTOR)?, 22, format!("{OLD} the version")),
        (builds.library("c", FLANG_19, NEITHER, GCC)?, 22, format!("{OLD} it records no")),
        (builds.stripped("d", FLANG, DERIVED)?, 19, format!("{NEW} the symbols")),
        (builds.stripped("e", FLANG, DESCRIPTOR)?, 19, format!("{NEW} the version")),
        (builds.library("f", FLANG, NEITHER, GCC)?, 19, "Flang 22 compiled it".into()),
        (builds.link("mixed.so", &["a.o", "f.o"])?, 22, format!("{OLD} the symbols")),
        (builds.link("outer.so", &["-la"])?, 22, format!("liba.so: {OLD} the symbols")),
    ] {
        // SAFETY: Fortran has no initialisers.
        expect(unsafe { runtime(version)?.load_library(library) }.unwrap_err(), version, &part);
    }
    // Runtime 22 is now the process's, and the loader would bind any library to it.
    // SAFETY: as above.
    expect(unsafe { Library::open(builds.0.path().join("libb.so")) }.unwrap_err(), 22, OLD);

    let source = "void _FortranASumComplex10(void); void f(void) { _FortranASumComplex10(); }";
    fs::write(builds.0.path().join("g.c"), source)?;
    // SAFETY: as above.
    let error = unsafe { runtime(22)?.load_library(builds.link("g.so", &["-fPIC", "g.c"])?) };
    let error = error.unwrap_err().to_string();
    assert!(error.contains("Flang 22 has no _FortranASumComplex10; that of Flang 19"), "{error}");
    Ok(())
}

/// A process binds its libraries to one runtime, so 19 has a process of its own.
fn the_matching_runtime_takes_each() -> Outcome {
    let child = in_child("host::releases::the_matching_runtime_takes_each")?;
    let (flang, version, other) =
        if child.is_some() { (FLANG, 22, 19) } else { (FLANG_19, 19, 22) };
    child.map(|mut child| output(&mut child)).transpose()?;
    let builds = Builds::new()?;
    for (name, source) in [("derived", DERIVED), ("described", DESCRIPTOR)] {
        // SAFETY: Fortran has no initialisers, and each subroutine takes one integer.
        unsafe {
            let library = runtime(version)?.load_library(builds.stripped(name, flang, source)?)?;
            let mut count = 0;
            procedure::<extern "C" fn(&mut i32)>(&library, &format!("{name}_"))?(&mut count);
            assert_eq!(count, 3);
        }
    }
    // This one shows no release, but has been bound to one.
    // SAFETY: as above.
    let library = unsafe { runtime(version)?.load_library(builds.stripped("n", flang, NEITHER)?) }?;
    let mut jit = jit_on(other)?.with_library(&library);
    let error = jit.define("same", &unary(), |_, x| Ok(Some(x[0]))).unwrap_err();
    expect(error, other, &format!("bound to Flang {version}'s runtime"));
    Ok(())
}

/// In a process whose libraries are bound to no runtime, these use the copies that they carry.
fn a_jit_refuses_a_library_that_was_only_opened() -> Outcome {
    let name = "host::releases::a_jit_refuses_a_library_that_was_only_opened";
    if let Some(mut child) = in_child(name)? {
        return output(&mut child).map(drop);
    }
    let builds = Builds::new()?;
    for (flang, own, other) in [(FLANG_19, 19, 22), (FLANG, 22, 19)] {
        let path = builds.library(&format!("whole{own}"), flang, DERIVED, flang)?;
        // SAFETY: the runtime's initialisers are sound.
        let library = unsafe { Library::open(path) }?;
        let same = |_: &mut fortlift::Emitter, x: &[fortlift::CValue]| Ok(Some(x[0]));
        jit_on(own)?.with_library(&library).define("same", &unary(), same)?;

        let mut jit = jit_on(other)?;
        let id = jit.define("same", &unary(), same)?;
        let mut jit = jit.with_library(&library);
        expect(jit.address(id).unwrap_err(), other, &format!("Flang {own}"));
        expect(jit.define("more", &unary(), same).unwrap_err(), other, &format!("Flang {own}"));
    }
    Ok(())
}

fn the_driver_refuses_a_path_and_a_name() -> Outcome {
    let builds = Builds::new()?;
    let path = builds.library("old", FLANG_19, DERIVED, FLANG_19)?;
    let main = builds.0.path().join("main.f90");
    fs::write(&main, "call derived(n); print *, n; end")?;
    for library in [path, "libold.so".into()] {
        let mut command = fortlift_command();
        command.env("LD_LIBRARY_PATH", builds.0.path()).arg("run").arg("--link").arg(library);
        let ended = command.arg(&main).output()?;
        let text = String::from_utf8(ended.stderr)?;
        assert!(text.contains("Flang 19 or earlier") && text.contains("of Flang 22"), "{text}");
        assert_eq!((ended.status.code(), ended.stdout.len()), (Some(1), 0));
    }
    Ok(())
}
