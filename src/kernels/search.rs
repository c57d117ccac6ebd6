//! Finds the first or last element at which a condition holds, and leaves as soon as it has.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use smallvec::smallvec;

use super::evaluate::{Site, evaluate, vector_group};
use super::nest::{Nest, all_equal, collapse, in_memory_order, reverse};
use super::{arithmetic::combine_all, expression::Operation, fold::Fold, lanes::Pack};
use crate::clif::control::{continue_in, jump, leave_if};
use crate::clif::index::{add, compare, materialize, multiply, subtract, truth};
use crate::clif::walk::{
    Progress, ahead, as_arguments, block_taking, fork, jump_with, sweep, walk,
};
use crate::clif::{Emitter, Index};
use crate::error::Result;

/// How many vectors share one test and branch.
const VECTORS_A_TEST: usize = 4;

/// `ALL` or `ANY`.
pub(super) fn decide(f: &mut Emitter, fold: Fold, nest: &Nest) -> Result<Pack> {
    let (mut nest, all) = (nest.clone(), fold == Fold::All);
    nest.test(if all { !&nest.value } else { nest.value.clone() });
    nest.axes = in_memory_order(f, &nest);
    let position = search_collapsed(f, &nest, false)?;
    let answer = compare(f, if all { IntCC::Equal } else { IntCC::NotEqual }, position, 0);
    Ok(smallvec![truth(f, answer)])
}

/// The position, from 1 in array element order, at which the nest's value is true; else 0.
pub(super) fn search(f: &mut Emitter, nest: &Nest, back: bool) -> Result<Index> {
    let mut nest = nest.clone();
    collapse(f, &mut nest.axes);
    if back {
        nest.axes.iter_mut().for_each(|axis| reverse(f, axis, &mut nest.addresses));
    }
    search_collapsed(f, &nest, back)
}

fn search_collapsed(f: &mut Emitter, nest: &Nest, reversed: bool) -> Result<Index> {
    let done = f.builder.create_block();
    let position = f.builder.append_block_param(done, f.pointer);
    let (inner, outer) = (&nest.axes[0], &nest.axes[1..]);
    // The state is what a line's `left` is counted from.
    let origin = match reversed {
        false => add(f, inner.extent, 1),
        true => {
            let size = outer.iter().fold(inner.extent, |size, axis| multiply(f, size, axis.extent));
            subtract(f, size, inner.extent)
        }
    };
    let origin = materialize(f, origin);
    walk(f, outer, &nest.addresses, &[origin], &mut |f, outside| {
        let origin = outside.state[0];
        let rest = skip_misses(f, nest, &Progress::new(inner, &outside.addresses, &[]), reversed)?;
        sweep(f, &rest, 1, &inner.strides, &mut |f, now| {
            let hit = evaluate(f, &nest.value, &mut Site::one(&now.addresses))[0];
            let (found, onward) = (f.builder.create_block(), f.builder.create_block());
            f.ins().brif(hit, found, &[], onward, &[]);
            continue_in(f, found);
            let position =
                if reversed { add(f, origin, now.left) } else { subtract(f, origin, now.left) };
            let position = materialize(f, position);
            jump(f, done, &[position]);
            continue_in(f, onward);
            Ok(Pack::new())
        })?;
        let next =
            if reversed { subtract(f, origin, inner.extent) } else { add(f, origin, inner.extent) };
        Ok(smallvec![materialize(f, next)])
    })?;
    let none = materialize(f, 0.into());
    jump(f, done, &[none]);
    continue_in(f, done);
    Ok(position.into())
}

/// Moves along a contiguous line, by whole blocks, as far as the first block that has a hit.
fn skip_misses(f: &mut Emitter, nest: &Nest, start: &Progress, reversed: bool) -> Result<Progress> {
    let group = vector_group(f, &nest.value).filter(|_| start.left.constant().is_none());
    let Some(group) = group else { return Ok(start.clone()) };
    let adjacent = nest.adjacent_strides(if reversed { -1 } else { 1 });
    let contiguous = all_equal(f, &nest.axes[0].strides, &adjacent);
    // A vector is loaded from its lowest address, which is its last element's when reversed.
    let lowest = if reversed { group.lanes - 1 } else { 0 };
    let skip = |f: &mut Emitter| {
        let (stop, stopped) = block_taking(f, start);
        let repeats = group.repeats(VECTORS_A_TEST);
        let end = sweep(f, start, group.lanes * repeats, &adjacent, &mut |f, now| {
            let mut hits = Pack::new();
            for repeat in 0..repeats {
                let distance = (repeat * group.lanes + lowest) as i64;
                let addresses = ahead(f, &now.addresses, &adjacent, distance);
                let mut site = Site::new(&addresses, &adjacent, group.lanes).movable(true);
                hits.extend(evaluate(f, &nest.value, &mut site));
            }
            let hits: Vec<_> = hits.chunks(1).collect();
            let hits = combine_all(f, Operation::Or, nest.value.ty(), &hits)[0];
            let (any, here) = (f.ins().vany_true(hits), as_arguments(f, now));
            leave_if(f, any, stop, &here);
            Ok(Pack::new())
        })?;
        jump_with(f, stop, &end);
        continue_in(f, stop);
        Ok(stopped)
    };
    fork(f, contiguous, skip, |_| Ok(start.clone()))
}
