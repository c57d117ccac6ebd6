//! The library as a guest: in a module, a function and control flow that the user owns.

mod names;
mod notation;
mod own_module;
mod refusals;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    names::register(suite);
    notation::register(suite);
    own_module::register(suite);
    refusals::register(suite);
}
