mod binding;
mod callees;
mod calls;
mod compiled;
mod examples;
mod forms;
mod refusals;
mod relay;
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
