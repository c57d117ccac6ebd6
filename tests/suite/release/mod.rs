//! What a release promises: its API, and a manual that is true.

mod api;
mod manual;
mod snippets;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    api::register(suite);
    manual::register(suite);
}
