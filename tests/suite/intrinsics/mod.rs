//! The typed intrinsics and statements.

mod closures;
mod derived;
mod differential;
mod families;
mod harness;
mod misuse;
mod process;
mod routes;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    closures::register(suite);
    derived::register(suite);
    differential::register(suite);
    misuse::register(suite);
    process::register(suite);
    routes::register(suite);
}
