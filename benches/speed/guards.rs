//! What a guard costs a call that does not fail. `docs/recovery.md` has the figures.

use std::{fs, path::Path, process::Command};

use fortlift::abi::{CType, Prototype};
use fortlift::host::{FlangRuntime, Jit, Library, guard};
use fortlift::{ElementType, Expression};

use crate::{Outcome, clock};

/// Each is the body of a loop.
const STATEMENTS: [(&str, &str); 5] = [
    ("internal write", "write (text, '(I8)') i"),
    ("list write", "write (20, *) i"),
    ("unformatted write", "write (21) i"),
    ("RANDOM_NUMBER", "call random_number(x)"),
    ("ALLOCATE", "allocate (a(8)); deallocate (a)"),
];
const TURNS: i32 = 2000;

pub fn print() -> Outcome {
    let (directory, runtime) = (tempfile::tempdir()?, FlangRuntime::discover()?);
    let flang = std::env::var("FORTLIFT_FLANG").unwrap_or(format!("flang-{}", runtime.version()));
    println!("| Guarded work | Time |\n|---|---|");
    emitted()?;
    for compiler in [&*flang, "gfortran"] {
        let path = directory.path().join(if compiler == flang { "f.so" } else { "g.so" });
        build(compiler, &path)?;
        // SAFETY: Fortran has no initialisers.
        let library = unsafe {
            if compiler == flang { runtime.load_library(path) } else { Library::open(path) }
        }?;
        for (way, (name, _)) in (0..).zip(STATEMENTS) {
            let repeat = library.symbol("repeat_statement").ok_or("no procedure")?;
            // SAFETY: that is its type, and the closure owns nothing.
            row(&format!("{compiler}: {name}"), || unsafe {
                let repeat: extern "C" fn(i32, i32) = std::mem::transmute(repeat);
                Ok(guard(|| repeat(way, TURNS))?)
            })?;
        }
    }
    Ok(())
}

fn row(name: &str, mut turns: impl FnMut() -> Outcome) -> Outcome {
    let least = clock::least(200, || {
        let (time, outcome) = clock::timed(&mut turns);
        outcome.map(|()| time)
    })?;
    println!("| {name} | {} |", clock::show(least / f64::from(TURNS)));
    Ok(())
}

fn emitted() -> Outcome {
    let (mut jit, prototype) = (Jit::new()?, Prototype::new([CType::Pointer]));
    let empty = jit.define("empty", &prototype, |_, _| Ok(None))?;
    let temporary = jit.define("temporary", &prototype, |f, data| {
        let array = f.embox(data[0].scalar()?, ElementType::REAL8, [8])?;
        let doubled = f.compute_elements(&(Expression::from(&array) * 2))?;
        f.free(doubled).map(|()| None)
    })?;
    let (empty, data) = (jit.function::<fn(*const f64)>(empty)?, [1.0; 8]);
    let temporary = jit.function::<fn(*const f64)>(temporary)?;
    // SAFETY: they read eight numbers at most, and the closures own nothing.
    unsafe {
        row(
            "entering a guard",
            || Ok((0..TURNS).try_for_each(|_| empty.try_call(data.as_ptr()))?),
        )?;
        row("a temporary of 8 elements", || {
            Ok(guard(|| (0..TURNS).for_each(|_| temporary.call(data.as_ptr())))?)
        })
    }
}

fn build(compiler: &str, library: &Path) -> Outcome {
    let loops = STATEMENTS.iter().enumerate().map(|(way, (_, statement))| {
        format!("if (way == {way}) then; do i = 1, turns; {statement}; end do; end if\n")
    });
    let source = format!(
        "subroutine repeat_statement(way, turns) bind(c)
         integer, value :: way, turns
         character(8) :: text
         real, allocatable :: a(:)
         logical, save :: is_open = .false.
         if (.not. is_open) open (20, status='scratch')
         if (.not. is_open) open (21, status='scratch', form='unformatted')
         is_open = .true.
         {}end\n",
        loops.collect::<String>()
    );
    let [file, object] = ["f90", "o"].map(|extension| library.with_extension(extension));
    fs::write(&file, source)?;
    let linker = if compiler == "gfortran" { compiler } else { "cc" };
    for command in [
        Command::new(compiler).args(["-w", "-c", "-fPIC"]).arg(file).arg("-o").arg(&object),
        Command::new(linker).arg("-shared").arg(&object).arg("-o").arg(library),
    ] {
        if !command.status()?.success() {
            return Err(format!("{command:?} failed").into());
        }
    }
    Ok(())
}
