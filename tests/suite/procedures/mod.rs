mod binding;
mod callees;
mod calls;
pub mod compiled;
mod examples;
pub mod forms;
mod refusals;
pub mod relay;
mod releases;
mod scaling;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    relay::register(suite);
    calls::register(suite);
    callees::register(suite);
    binding::register(suite);
    releases::register(suite);
    scaling::register(suite);
    refusals::register(suite);
    examples::register(suite);
}
