//! Module files that earlier builds left behind.

use std::fs;

use super::{Scratch, assert_says};
use crate::support::{FLANG, GFORTRAN, Outcome, RUNTIME, Suite, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME, GFORTRAN]: a_given_source_wins, a_lone_gfortran_module_takes_one_line);
    tests!(suite, [FLANG, RUNTIME]: other_files_are_found_beside_a_stale_one);
}

const OLD: &str = "module low\ninteger, parameter :: n = 1\nend
    module high\nuse low\ninteger, parameter :: m = 10*n\nend";

fn sources() -> Outcome<Scratch> {
    Scratch::with(&[
        ("old.f90", OLD),
        ("built/old.f90", OLD),
        ("low.f90", "module low\ninteger, parameter :: n = 2, added = 3\nend"),
        ("high.f90", "module high\nuse low\ninteger, parameter :: m = 10*n\nend"),
        ("quiet.f90", "use high\nprint *, m\nend"),
        ("loud.f90", "use high, only: m, added\nprint *, m + added - 3\nend"),
    ])
}

fn a_given_source_wins() -> Outcome {
    for (compiler, place) in [(FLANG, "."), (FLANG, "built"), (GFORTRAN, "."), (GFORTRAN, "built")]
    {
        let scratch = sources()?;
        let place = scratch.path().join(place);
        output(compiler.command().args(["-fsyntax-only", "old.f90"]).current_dir(&place))?;
        let old = fs::read(place.join("low.mod"))?;
        // With the old modules, one program compiles and the other does not.
        for files in [
            ["low.f90", "high.f90", "quiet.f90"],
            ["quiet.f90", "high.f90", "low.f90"],
            ["high.f90", "loud.f90", "low.f90"],
        ] {
            let ran = scratch.run(&["-I", "built"]).args(files).output()?;
            assert!(
                ran.stdout == b" 20\n" && ran.stderr.is_empty(),
                "{compiler:?} {place:?} {files:?} {ran:?}"
            );
        }
        assert_eq!(fs::read(place.join("low.mod"))?, old);
    }
    Ok(())
}

fn a_lone_gfortran_module_takes_one_line() -> Outcome {
    let scratch = sources()?;
    output(
        GFORTRAN
            .command()
            .args(["-fsyntax-only", "-Jbuilt", "old.f90"])
            .current_dir(scratch.path()),
    )?;
    let message = scratch.refusal(&["-I", "built", "high.f90"])?;
    assert_says(&message, &["gfortran", "built/low.mod", "source"]);
    assert_eq!(message.lines().count(), 1, "{message}");

    fs::write(scratch.path().join("low.f90"), "module low\nnonsense\nend")?;
    let message = scratch.refusal(&["-I", "built", "high.f90", "low.f90"])?;
    assert!(message.contains("low.f90:2") && !message.contains("gfortran"), "{message}");
    Ok(())
}

fn other_files_are_found_beside_a_stale_one() -> Outcome {
    let scratch = Scratch::with(&[
        ("low.mod", "damaged"),
        ("low.f90", "module low\ninteger :: n = 1\nend"),
        ("kept.f90", "module kept\ninteger, parameter :: k = 2\nend"),
        ("code/near.h", "print *, n, k"),
        ("headers/far.h", "print *, 3"),
        ("code/p.f90", "use low\nuse kept\ninclude 'near.h'\ninclude 'far.h'\nend"),
    ])?;
    output(super::flang().args(["-fsyntax-only", "kept.f90"]).current_dir(scratch.path()))?;
    assert_eq!(output(&mut scratch.run(&["-Iheaders", "code/p.f90", "low.f90"]))?, " 1 2\n 3\n");
    Ok(())
}
