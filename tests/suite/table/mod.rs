//! The signature table: its facts against clang and the archives, its grammar, and calls by name.

mod grammar;
mod headers;
mod limits;
mod versions;

use crate::support::{RUNTIME, RUNTIME_19, Suite, Tool};

/// Each release that has a built-in table, with its archive and the table's text.
const RELEASES: [(u32, Tool, &str); 2] = [
    (22, RUNTIME, include_str!("../../../runtime-sigs/22.sigs")),
    (19, RUNTIME_19, include_str!("../../../runtime-sigs/19.sigs")),
];

pub fn register(suite: &mut Suite) {
    grammar::register(suite);
    headers::register(suite);
    limits::register(suite);
    versions::register(suite);
}
