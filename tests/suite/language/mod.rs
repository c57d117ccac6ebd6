//! The operations of an `Expression`.

#[macro_use]
mod harness;

mod accuracy;
mod compositions;
mod costs;
mod effects;
mod elementals;
mod elsewhere;
mod misuse;
mod operands;
mod products;
mod transformations;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    accuracy::register(suite);
    compositions::register(suite);
    costs::register(suite);
    effects::register(suite);
    elementals::register(suite);
    misuse::register(suite);
    products::register(suite);
    transformations::register(suite);
}
