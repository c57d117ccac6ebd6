//! Pointers, allocatables and assignment.

mod differences;
mod differential;
mod misuse;
mod null;
mod overlap;
mod state;
mod statements;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    differences::register(suite);
    differential::register(suite);
    misuse::register(suite);
    null::register(suite);
    overlap::register(suite);
}
