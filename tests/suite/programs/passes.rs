//! Each file in `tests/passes` is FIR, and under it the listing that its stage gives.
//!
//! These show what a pass does, so that a review sees each change to it. That the result is right is
//! for the tests that run programs. `FORTLIFT_UPDATE_LISTINGS=1` writes the listings anew.

use std::{env, fs, path::Path};

use fortlift::compiler::Build;

use crate::support::{GCC, Outcome, RUNTIME, Suite};

/// Followed by the name of a stage, and by `-O` if it is one of the optimiser's.
const MARK: &str = "// After ";

pub fn register(suite: &mut Suite) {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes");
    let entries = fs::read_dir(directory).expect("the cases are in the repository");
    for path in entries.flatten().map(|entry| entry.path()) {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        suite.add(module_path!(), &name, &[GCC, RUNTIME], move || compare(&path));
    }
    tests!(suite, [GCC, RUNTIME]: every_stage_can_be_listed, deep_fir_needs_no_stack_of_the_caller);
}

fn compare(path: &Path) -> Outcome {
    let text = fs::read_to_string(path)?;
    let (input, rest) = text.split_once(MARK).ok_or("the case names no stage")?;
    let heading = rest.lines().next().unwrap_or_default();
    let stage = heading.trim_end_matches(" -O");
    let listing = Build::new().file(path).optimise(stage != heading).listing(stage)?.output;
    let lines = listing.lines().filter(|line| !line.is_empty()).map(|line| format!("// {line}\n"));
    let actual = format!("{input}{MARK}{heading}\n{}", lines.collect::<String>());
    if env::var_os("FORTLIFT_UPDATE_LISTINGS").is_some() {
        return Ok(fs::write(path, actual)?);
    }
    assert!(text == actual, "{} now gives\n{listing}", path.display());
    Ok(())
}

fn every_stage_can_be_listed() -> Outcome {
    let build = Build::new().file(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/passes/inline.fir"));
    for stage in Build::stages() {
        let listing = build.listing(stage)?.output;
        assert!(listing.contains("twice"), "{stage}: {listing}");
        assert_eq!(listing.contains("retq"), stage == "assembly" && cfg!(target_arch = "x86_64"));
    }
    let error = build.listing("nothing").err().ok_or("an unknown stage was listed")?;
    assert!(error.to_string().contains("dead-code"), "{error}");
    Ok(())
}

fn deep_fir_needs_no_stack_of_the_caller() -> Outcome {
    let (open, close) = ("\"fir.if\"(%c) ({\n".repeat(1990), "}, {}) : (i1) -> ()\n".repeat(1990));
    let lines = format!(
        "%c = \"arith.constant\"() <{{value = true}}> : () -> i1\n{open}{close}\"func.return\"(%count) : (i32) -> ()"
    );
    let scratch = super::Scratch::with(&[("deep.fir", &super::fir_input::module(&lines))])?;
    let build = Build::new().file(scratch.path().join("deep.fir"));
    let compile = move || build.listing("fir").and(build.compile()).map(drop);
    Ok(std::thread::Builder::new()
        .stack_size(64 << 10)
        .spawn(compile)?
        .join()
        .map_err(|_| "it panicked")??)
}
