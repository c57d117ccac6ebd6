//! The limit on a function's stack frame.

use cranelift_codegen::ir::Function;

use super::Emitter;
use crate::error::{Result, ensure};

/// Cranelift refuses a larger frame, but from 2 GiB on it panics before it gets to that.
pub(crate) const MAX_FRAME: u64 = 1 << 30;

/// Slots up to this size are not weighed, since that takes a walk over all the others. The room
/// between [`MAX_FRAME`] and 2 GiB holds over 250,000 of them.
const SMALL: u64 = 4096;

/// The bytes of a function's stack slots, with the most that aligning them can add.
pub(crate) fn frame_size(function: &Function) -> u64 {
    let slots = function.sized_stack_slots.values();
    slots.fold(0, |sum: u64, slot| {
        sum.saturating_add(u64::from(slot.size) + (1 << slot.align_shift.clamp(3, 32)))
    })
}

/// For an operation whose slots are as large as the user's types.
pub(crate) fn require_frame_room(f: &Emitter, bytes: u64) -> Result<()> {
    ensure!(
        bytes <= SMALL || frame_size(f.builder.func).saturating_add(bytes) <= MAX_FRAME,
        Limit,
        "{bytes} more bytes would take the function's stack frame beyond {} MiB; pass large \
         values by address, or split the function",
        MAX_FRAME >> 20
    );
    Ok(())
}
