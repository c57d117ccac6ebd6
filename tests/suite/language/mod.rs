//! The operations of an `Expression`.

#[macro_use]
mod harness;

mod accuracy;
mod effects;
mod elementals;
mod operands;
mod products;
mod transformations;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    accuracy::register(suite);
    effects::register(suite);
    elementals::register(suite);
    products::register(suite);
    transformations::register(suite);
}
