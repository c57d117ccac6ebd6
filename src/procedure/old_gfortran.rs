//! What gfortran gets wrong before release 12, and how code that depends on it is stopped.
//!
//! Release 8 passes its own descriptors to `BIND(C)` procedures, and 9 to 11 fill in wrong extents.
//! They also give an assumed-rank dummy the bounds of the actual argument, so that an array whose
//! upper bound is -1 looks as if it had an assumed size.

use cranelift_codegen::ir::condcodes::IntCC;

use super::lowering::{Lowered, Passing};
use super::{Interface, dummy::Shape, gfortran::Foreign};
use crate::call::failure::report;
use crate::clif::symbols::{hook, signature};
use crate::clif::{Emitter, index::compare};
use crate::error::Result;

pub(crate) const OLDEST_GFORTRAN: u32 = 12;
/// The start of a weak symbol that the host defines if an older release built the procedure that
/// the rest names. With no name, it asks about all the libraries that the code was given.
pub(crate) const OLD_GFORTRAN: &str = "fortlift.old_gfortran.";

/// What is known of the other side of a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Peer {
    NamedCallee,
    UnnamedCallee,
    Caller,
}

pub(super) fn check_gfortran_release(
    f: &mut Emitter,
    interface: &Interface,
    lowered: &Lowered,
    peer: Peer,
) -> Result<()> {
    let mut dummies = interface.dummies.iter().zip(&lowered.places);
    let is_affected = dummies.any(|(dummy, place)| match place.passing {
        Passing::Foreign(Foreign::Binding) => true,
        Passing::Foreign(Foreign::Native) => {
            peer == Peer::Caller && dummy.shape == Shape::AssumedRank && !dummy.is_dynamic()
        }
        _ => false,
    });
    if !is_affected {
        return Ok(());
    }
    let symbol = if peer == Peer::NamedCallee { lowered.symbol.as_str() } else { "" };
    let mark = hook(f, &format!("{OLD_GFORTRAN}{symbol}"), &signature(f, &[], &[]))?;
    let Some(mark) = mark else { return Ok(()) };
    let is_old = compare(f, IntCC::NotEqual, mark, 0);
    let message = format!(
        "{}: its descriptors need gfortran {OLDEST_GFORTRAN} or later, and an older one built \
         the library",
        interface.name
    );
    report(f, is_old, &message, &[])
}
