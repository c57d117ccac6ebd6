//! The signature table: its facts against clang and the archives, its grammar, and calls by name.

mod by_name;
mod calls;
mod grammar;
mod headers;
mod limits;
mod numbers;
mod reductions;
mod versions;

use crate::support::{GCC, Outcome, RUNTIME, RUNTIME_19, Suite, Tool};

/// The built-in tables that are stored as their differences from 22's.
const CHANGES: [(u32, &str); 3] = [
    (19, include_str!("../../../runtime-sigs/19.changes")),
    (21, include_str!("../../../runtime-sigs/21.changes")),
    (23, include_str!("../../../runtime-sigs/23.changes")),
];

/// The releases that Debian 12 has, each with its archive and the text that is built in.
const RELEASES: [(u32, Tool, &str); 2] =
    [(22, RUNTIME, include_str!("../../../runtime-sigs/22.sigs")), (19, RUNTIME_19, CHANGES[0].1)];

pub fn register(suite: &mut Suite) {
    by_name::register(suite);
    grammar::register(suite);
    headers::register(suite);
    limits::register(suite);
    reductions::register(suite);
    versions::register(suite);
}

type ReleaseTest = (&'static str, fn(u32) -> Outcome);

/// Registers each test once for each runtime.
fn on_each_release(suite: &mut Suite, module: &str, tests: &[ReleaseTest]) {
    for (version, archive, _) in RELEASES {
        for &(name, test) in tests {
            suite.add(module, &format!("{name}_{version}"), &[GCC, archive], move || test(version));
        }
    }
}
