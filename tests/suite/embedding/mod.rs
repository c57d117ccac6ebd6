//! The library as a guest: in a module, a function and control flow that the user owns.

mod own_module;
mod refusals;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    own_module::register(suite);
    refusals::register(suite);
}
