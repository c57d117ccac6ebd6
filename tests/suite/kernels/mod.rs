mod case;
mod corners;
mod expressions;
mod machines;
mod memory;
mod properties;
mod reference;
mod refusals;
mod spec;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    properties::register(suite);
    corners::register(suite);
    expressions::register(suite);
    refusals::register(suite);
    machines::register(suite);
}
