//! The command line, apart from `run` and `doctor`, which are tested with what they report on.

mod sig;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    sig::register(suite);
}
