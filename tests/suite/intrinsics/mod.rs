//! The typed intrinsics and statements.

mod differential;
mod families;
mod harness;
mod misuse;
mod routes;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    differential::register(suite);
    misuse::register(suite);
    routes::register(suite);
}
