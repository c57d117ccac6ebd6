//! Runs the chunks of a large kernel on rayon's pool: the caller's, if it is in one.

use std::ffi::c_int;
use std::ops::Range;

use rayon::prelude::*;

use super::guard::{self, Interruption};
use crate::kernel::launch::threads::{CELL, MOST_CHUNKS, RESULT_CELLS, Task};

/// A chunk of the axis that is closest in memory spans a multiple of this many elements, so that
/// threads share no line of the cache, and each has long runs.
const RUN: usize = 1024;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Cell([i64; CELL / 8]);

cfg_select! {
    target_arch = "x86_64" => { type Entry = unsafe extern "sysv64-unwind" fn(*mut Cell); }
    _ => { type Entry = unsafe extern "C-unwind" fn(*mut Cell); }
}

unsafe extern "C" {
    safe fn fegetround() -> c_int;
    fn fesetround(mode: c_int) -> c_int;
}

struct Operand<'t> {
    base: i64,
    /// 0 if it is not in memory.
    size: i64,
    strides: &'t [i64],
}

struct Nest<'t> {
    task: &'t Task,
    block: &'t [Cell],
    extents: Vec<i64>,
    operands: Vec<Operand<'t>>,
}

/// `fortlift_spread`.
///
/// # Safety
///
/// The task must be as generated code describes it.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
pub(super) unsafe extern "C-unwind" fn spread(task: *const Task) -> usize {
    guard::probe_stack();
    // SAFETY: the caller's promise. By the time of a failure this frame owns nothing else.
    unsafe {
        let outcome = Nest::new(task).run();
        outcome.unwrap_or_else(|interruption| guard::resume(interruption))
    }
}

impl Nest<'_> {
    unsafe fn new(address: *const Task) -> Self {
        // SAFETY: the table follows the task, and the block has that length.
        let (task, table, block) = unsafe {
            let task = &*address;
            let block = std::ptr::with_exposed_provenance::<Cell>(task.block);
            let table =
                std::slice::from_raw_parts(address.add(1).cast(), task.operands * (1 + task.axes));
            (task, table, std::slice::from_raw_parts(block, task.block_bytes / CELL))
        };
        let mut words = block[task.first_cell..].iter().map(|cell| cell.0[0]);
        let extents = words.by_ref().take(task.axes).collect();
        let operand =
            |(row, base): (&'static [i64], i64)| Operand { base, size: row[0], strides: &row[1..] };
        Self {
            task,
            block,
            extents,
            operands: table.chunks(1 + task.axes).zip(words).map(operand).collect(),
        }
    }

    fn span(&self, operand: &Operand) -> Range<i64> {
        let reaches =
            operand.strides.iter().zip(&self.extents).map(|(stride, extent)| stride * (extent - 1));
        reaches.fold(operand.base..operand.base + operand.size, |it, reach| {
            it.start + reach.min(0)..it.end + reach.max(0)
        })
    }

    /// Whether one chunk might write what another reads or writes.
    fn is_entangled(&self, axis: usize) -> bool {
        let Some(written) = self.operands.get(self.task.written) else { return false };
        let own = self.span(written);
        let meets = |other: &Operand| {
            let is_same = (other.base, other.size, other.strides)
                == (written.base, written.size, written.strides);
            let span = self.span(other);
            other.size > 0 && !is_same && span.start < own.end && own.start < span.end
        };
        written.strides[axis] == 0 || self.operands.iter().any(meets)
    }

    /// The axis to cut, and a chunk's extent. They depend on the shape and the strides alone.
    fn cut(&self) -> Option<(usize, usize)> {
        let spacing = |axis: &usize| {
            let moving = self.operands.iter().filter(|operand| operand.size > 0);
            moving.map(|operand| operand.strides[*axis].unsigned_abs()).max()
        };
        let closest =
            (0..self.task.axes).filter(|axis| self.extents[*axis] > 1).min_by_key(spacing);
        let elements = self.extents.iter().product::<i64>() as usize;
        let cuts = (self.task.first_axis..self.task.axes).map(|axis| {
            let extent = self.extents[axis] as usize;
            let length = extent
                .div_ceil(MOST_CHUNKS)
                .max(self.task.least_elements.div_ceil(elements / extent));
            (axis, length.next_multiple_of(if Some(axis) == closest { RUN } else { 1 }))
        });
        let chunks =
            |(axis, length): &(usize, usize)| (self.extents[*axis] as usize).div_ceil(*length);
        let best = cuts.max_by_key(|cut| (chunks(cut).min(MOST_CHUNKS / 4), spacing(&cut.0)));
        best.filter(|cut| chunks(cut) > 1 && !self.is_entangled(cut.0))
    }

    /// Gives the number of chunks, or what stopped the first of those that failed.
    unsafe fn run(self) -> Result<usize, Interruption> {
        let Some((axis, length)) = self.cut() else { return Ok(0) };
        // SAFETY: a kernel that takes a block has this type.
        let entry = unsafe { std::mem::transmute::<usize, Entry>(self.task.function) };
        let (is_guarded, rounding, extent) =
            (guard::is_guarded(), fegetround(), self.extents[axis] as usize);
        let chunk = |number: usize| {
            let (mut block, start) = (self.block.to_vec(), number * length);
            let (extents, bases) = block[self.task.first_cell..].split_at_mut(self.task.axes);
            extents[axis].0[0] = length.min(extent - start) as i64;
            for (base, operand) in bases.iter_mut().zip(&self.operands) {
                base.0[0] += operand.strides[axis] * start as i64;
            }
            let (address, own_rounding) = (block.as_mut_ptr(), fegetround());
            // SAFETY: no other chunk touches what this one writes, and the call owns nothing.
            unsafe {
                fesetround(rounding);
                let outcome = if is_guarded {
                    guard::guard_worker(&mut || entry(address))
                } else {
                    entry(address);
                    Ok(())
                };
                fesetround(own_rounding);
                let results = std::ptr::with_exposed_provenance_mut::<Cell>(self.task.results);
                results.add(number * RESULT_CELLS).copy_from(address, RESULT_CELLS);
                outcome.err()
            }
        };
        let chunks = extent.div_ceil(length);
        (0..chunks).into_par_iter().with_max_len(1).find_map_first(chunk).map_or(Ok(chunks), Err)
    }
}
