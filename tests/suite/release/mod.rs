//! What a release promises: its API, and a manual that is true.

mod api;
mod calls;
mod manual;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    api::register(suite);
    calls::register(suite);
    manual::register(suite);
}
