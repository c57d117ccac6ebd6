//! Each program, plain, optimised and checked, against `flang -O0` or against its `.out` file.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::{Scratch, flang};
use crate::support::{FLANG, GCC, Outcome, RUNTIME, Suite, output};

pub fn register(suite: &mut Suite) {
    for directory in ["tests/programs", "tests/programs/expected", "examples"] {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join(directory);
        let entries = fs::read_dir(directory).expect("the programs are in the repository");
        let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|end| end == "f90" || end == "f"));
        // A Rust example has its Fortran half beside it.
        paths.retain(|path| !path.with_extension("rs").exists());
        paths.sort();
        for path in paths {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            suite.add(module_path!(), &name, &[FLANG, RUNTIME, GCC], move || compare(&path));
        }
    }
}

fn behaviour(command: &mut Command) -> Outcome<(String, String, Option<i32>)> {
    let output = command.output()?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ok((text(&output.stdout), text(&output.stderr), output.status.code()))
}

pub fn compare(program: &Path) -> Outcome {
    let (scratch, c_part) = (Scratch::with(&[])?, program.with_extension("c"));
    let mut link = Vec::new();
    if c_part.exists() {
        let mut gcc = GCC.command();
        output(
            gcc.args(["-shared", "-fPIC", "-o", "part.so"]).arg(c_part).current_dir(scratch.path()),
        )?;
        link = vec!["--link", "part.so"];
    }
    let (stdout, stderr, status) = match fs::read_to_string(program.with_extension("out")) {
        Ok(expected) => (expected, String::new(), Some(0)),
        Err(_) => {
            output(flang().arg("-O0").arg(program).current_dir(scratch.path()))?;
            behaviour(Command::new(scratch.path().join("a.out")).current_dir(scratch.path()))?
        }
    };
    assert!(!stdout.is_empty() && status.is_some(), "the oracle failed: {stderr}");
    // These two reach beyond their arrays' bounds on purpose.
    let strays = ["assumed_size.f90", "dead_faults.f90"].iter().any(|name| program.ends_with(name));
    let checked = (!strays).then_some(&["-O", "-fcheck=bounds,pointer"][..]);
    for level in [&[][..], &["-O"]].into_iter().chain(checked) {
        let actual = behaviour(scratch.run(level).args(&link).arg(program))?;
        assert!(
            actual.0 == stdout,
            "{program:?} {level:?} printed\n{}{}\nand not\n{stdout}",
            actual.0,
            actual.1
        );
        // Flang's warnings come first.
        assert!(actual.1.ends_with(&stderr), "{level:?} reported\n{}\nand not\n{stderr}", actual.1);
        assert_eq!(actual.2, status, "{level:?}");
    }
    Ok(())
}
