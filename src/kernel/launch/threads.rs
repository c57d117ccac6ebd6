//! Offers a large job to the host's threads.
//!
//! The host cuts one axis into chunks, and calls the kernel for each with a copy of its block. A
//! reduction to a scalar leaves each chunk's totals, which a second kernel joins. If that result is
//! not trusted, or the host declines, the whole job runs on the caller's thread.

use cranelift_codegen::ir::{Block, Value, condcodes::IntCC};
use cranelift_module::FuncId;

use super::{Array, Bound, define};
use crate::clif::control::{continue_in, jump, leave_on};
use crate::clif::index::{compare, materialize, multiply};
use crate::clif::symbols::{call_address, call_function, function_address, hook, signature};
use crate::clif::{Emitter, Index, memory::advance, memory::resolve, memory::write};
use crate::error::Result;
use crate::kernel::clif::scalar_type;
use crate::kernel::convention::Convention;
pub(crate) use crate::kernel::convention::{CELL, RESULT_CELLS};
use crate::kernel::ir::{Element, Geometry, Kernel};
use crate::kernel::rewrite::in_chunks;

pub(crate) const MOST_CHUNKS: usize = 64;
/// A chunk computes at least this many nodes, which takes longer than waking a thread.
const CHUNK_WORK: usize = 1 << 19;

/// What `fortlift_spread` is given. It is followed by each operand's element size, which is 0 for a
/// position, and its strides. The hook returns the number of chunks, or 0 if it did nothing.
#[repr(C)]
#[cfg_attr(not(feature = "threads"), allow(dead_code))]
pub(crate) struct Task {
    pub function: usize,
    pub block: usize,
    pub block_bytes: usize,
    /// The cell of the first extent. The others follow it, and then the bases.
    pub first_cell: usize,
    pub axes: usize,
    /// The axes before this one must stay whole.
    pub first_axis: usize,
    pub operands: usize,
    /// The operand that may overlap others, or the number of operands.
    pub written: usize,
    pub least_elements: usize,
    /// Where the result cells of each chunk go.
    pub results: usize,
}

/// The hook, if the host may have threads.
fn spreader(f: &mut Emitter) -> Result<Option<Value>> {
    let signature = signature(f, &[f.pointer], &[f.pointer]);
    if f.codegen.threads { hook(f, "fortlift_spread", &signature) } else { Ok(None) }
}

/// Goes to `alone` unless the host has run a function in chunks of `least` elements or more. Gives
/// the address of their results, and their number.
fn offer(
    f: &mut Emitter,
    hook: Value,
    (function, part): (FuncId, &Bound),
    least: Index,
    alone: Block,
) -> Result<[Value; 2]> {
    let size = part.extents.iter().fold(1.into(), |size, extent| multiply(f, size, *extent));
    for (word, floor) in [(size, multiply(f, least, 2)), (hook.into(), 1.into())] {
        let is_below = compare(f, IntCC::UnsignedLessThan, word, floor);
        leave_on(f, is_below, alone);
    }
    let (task, results) = describe(f, function, part, least)?;
    let chunks = call_address(f, hook, signature(f, &[f.pointer], &[f.pointer]), &[task])[0];
    let is_declined = compare(f, IntCC::Equal, chunks, 0);
    leave_on(f, is_declined, alone);
    Ok([results, chunks])
}

/// Runs a function that takes a kernel's block, and gives nothing.
pub(super) fn call_or_spread(
    f: &mut Emitter,
    function: FuncId,
    bound: &Bound,
    least: Index,
) -> Result<()> {
    let [alone, done] = [(); 2].map(|()| f.builder.create_block());
    let offered =
        spreader(f)?.map(|hook| offer(f, hook, (function, bound), least, alone)).transpose()?;
    jump(f, if offered.is_some() { done } else { alone }, &[]);
    continue_in(f, alone);
    let block = bound.fill_block(f, &Convention::new(&bound.kernel, true), 0);
    call_function(f, function, &[block]);
    jump(f, done, &[]);
    continue_in(f, done);
    Ok(())
}

pub(super) fn call(f: &mut Emitter, stem: &str, whole: &Bound) -> Result<Vec<Value>> {
    let kernel = &whole.kernel;
    let Some((hook, (part, join))) = spreader(f)?.and_then(|hook| Some((hook, in_chunks(kernel)?)))
    else {
        return whole.call(f, stem, false);
    };
    let least = (CHUNK_WORK / kernel.graph.nodes().len().max(1)).max(1);
    let [alone, done] = [(); 2].map(|()| f.builder.create_block());
    let function = define::function(f, stem, &part, &Convention::new(&part, true))?;
    let part = Bound {
        kernel: part,
        scalars: whole.scalars.clone(),
        extents: whole.extents.clone(),
        arrays: whole.arrays.clone(),
    };
    let [results, chunks] = offer(f, hook, (function, &part), (least as i64).into(), alone)?;
    let mut values = match join {
        Some(join) => joined(f, stem, join, whole, results, chunks)?,
        None => Vec::new(),
    };
    if let Some(trusted) = values.pop() {
        let is_doubted = compare(f, IntCC::Equal, trusted, 0);
        leave_on(f, is_doubted, alone);
    }
    jump(f, done, &values);

    continue_in(f, alone);
    // With no totals to join, the same function serves.
    let values = whole.call(f, stem, values.is_empty())?;
    jump(f, done, &values);
    continue_in(f, done);
    Ok(kernel
        .results()
        .into_iter()
        .map(|lane| f.builder.append_block_param(done, scalar_type(lane)))
        .collect())
}

/// Gives the address of a [`Task`], and that of its results.
fn describe(
    f: &mut Emitter,
    function: FuncId,
    part: &Bound,
    least: Index,
) -> Result<(Value, Value)> {
    let (kernel, convention) = (&part.kernel, Convention::new(&part.kernel, true));
    let size =
        |array: &Array| if array.element == Element::Position { 0 } else { array.element.size() };
    let table = part
        .arrays
        .iter()
        .flat_map(|it| std::iter::once(size(it).into()).chain(it.strides.clone()));
    let table = Vec::from_iter(table);

    // The kernel that joins the results uses the start of the same memory for its own block.
    let task_start = i64::from(convention.block_bytes()) + (RESULT_CELLS * 4 * CELL) as i64;
    let results_start =
        task_start + (size_of::<Task>() + 8 * table.len()).next_multiple_of(CELL) as i64;
    let block = part.fill_block(
        f,
        &convention,
        results_start as u32 + (MOST_CHUNKS * RESULT_CELLS * CELL) as u32,
    );
    let [task, results] =
        [task_start, results_start].map(|start| advance(f, block.into(), start.into()));
    let results = resolve(f, results);
    let operands = kernel.operands.len();
    let numbers = [
        convention.block_bytes() as usize,
        RESULT_CELLS + kernel.scalars.len(),
        part.extents.len(),
        if kernel.outer > 0 { kernel.inner } else { 0 },
        operands,
        kernel.written().filter(|_| kernel.may_overlap).unwrap_or(operands),
    ];
    let addresses = [function_address(f, function)?, block].map(Index::from);
    let fields = addresses
        .into_iter()
        .chain(numbers.map(|it| Index::from(it as i64)))
        .chain([least, results.into()]);
    for (place, word) in (0..).zip(fields.chain(table)) {
        let word = materialize(f, word);
        write(f, word, task.plus(8 * place));
    }
    Ok((resolve(f, task), results))
}

fn joined(
    f: &mut Emitter,
    stem: &str,
    kernel: Kernel,
    whole: &Bound,
    results: Value,
    chunks: Value,
) -> Result<Vec<Value>> {
    let arrays = kernel.geometry().filter_map(|word| {
        let Geometry::Base(total) = word else { return None };
        let strides = [Index::from((RESULT_CELLS * CELL) as i64)][..].into();
        let element = kernel.operands[total].element;
        Some(Array {
            element,
            base: results.into(),
            offset: (total * CELL) as i64,
            strides,
            continues: 0,
        })
    });
    let arrays = arrays.collect();
    Bound { kernel, scalars: whole.scalars.clone(), extents: [chunks.into()][..].into(), arrays }
        .call(f, stem, false)
}
