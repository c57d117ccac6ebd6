//! The classifiers, held against real compilers.

mod batch;
mod c;
mod cases;
mod departures;
mod fortran;
mod ours;
mod pieces;
mod platforms;
mod proof;
mod refusals;
mod signatures;
mod triples;
mod variadic;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    proof::register(suite);
    cases::register(suite);
    variadic::register(suite);
    triples::register(suite);
    refusals::register(suite);
}
