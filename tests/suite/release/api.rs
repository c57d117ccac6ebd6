//! `tests/public-api.txt` records the public API, so that no change to it goes unseen.

use std::{
    collections::BTreeSet, env, fs, os::unix::fs::PermissionsExt, path::Path, process::Command,
};

use crate::support::{Outcome, Suite, output};

/// Markers that no program names, and methods that the line for their trait already promises.
#[rustfmt::skip]
const IMPLIED: [&str; 12] = [
    "::Freeze for", "Unpin for", "UnwindSafe for", "::StructuralPartialEq for", "impl !",
    "::clone(&self)", "::eq(&self", "::fmt(&self", "::hash<", "::from(", "::default() ->", "::drop(&mut",
];

pub fn register(suite: &mut Suite) {
    tests!(suite, []: matches_its_listing);
}

fn matches_its_listing() -> Outcome {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (path, current) = (root.join("tests/public-api.txt"), listing(root)?);
    if env::var_os("FORTLIFT_UPDATE_API").is_some() {
        fs::write(&path, &current)?;
    }
    let listed = fs::read_to_string(&path)?;
    let [listed, current] = [&listed, &current].map(|text| text.lines().collect::<BTreeSet<_>>());
    let changed: Vec<_> = listed.symmetric_difference(&current).collect();
    assert!(changed.is_empty(), "to record these, run with FORTLIFT_UPDATE_API=1: {changed:#?}");
    Ok(())
}

fn listing(root: &Path) -> Outcome<String> {
    // JSON output is unstable. Unlocking it for cargo too would make it rebuild every dependency.
    let scratch = tempfile::tempdir()?;
    let rustdoc = scratch.path().join("rustdoc");
    let script = "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc -Zunstable-options --output-format=json \"$@\"\n";
    fs::write(&rustdoc, script)?;
    fs::set_permissions(&rustdoc, fs::Permissions::from_mode(0o755))?;
    let cargo = || {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(root);
        cargo
    };
    output(cargo().args(["rustdoc", "--lib", "--all-features"]).env("RUSTDOC", &rustdoc))?;
    let metadata = output(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let target = metadata["target_directory"].as_str().ok_or("cargo names no target folder")?;
    let json = Path::new(target).join("doc/fortlift.json");
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let lines = api.items().map(|item| format!("{item}\n"));
    Ok(lines.filter(|line| !IMPLIED.iter().any(|implied| line.contains(implied))).collect())
}
