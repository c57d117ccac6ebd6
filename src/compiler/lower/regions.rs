//! Regions: the body of a function, and the arms of `fir.if`.

use cranelift_codegen::ir::InstBuilder;

use super::branches::terminator;
use super::context::Context;
use super::dispatch::lower;
use super::operands::condition;
use super::transfer::{define_from_parts, label_for, parts};
use super::{holdings, notes};
use crate::clif::control::continue_in;
use crate::compiler::fir::{Module, Opcode, Operation, OperationId, Region, ValueId, with_stack};
use crate::error::{Result, error};

fn successors<'m>(fir: &'m Module, region: &Region, block: usize) -> &'m [usize] {
    fir.operations(region[block]).next_back().map_or(&[], |last| &last.successors)
}

/// The blocks that the entry reaches, each after those that dominate it.
fn reverse_postorder(fir: &Module, region: &Region) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), vec![false; region.len()]);
    let mut path = vec![(0, successors(fir, region, 0).iter())];
    seen[0] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.rfind(|next| !seen[**next]) {
            Some(&next) => {
                seen[next] = true;
                path.push((next, successors(fir, region, next).iter()));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// Whether each block is branched to from itself or from one later in the order.
fn loop_headers(fir: &Module, region: &Region, order: &[usize]) -> Vec<bool> {
    let (mut passed, mut headers) = (vec![false; region.len()], vec![false; region.len()]);
    for &block in order {
        passed[block] = true;
        successors(fir, region, block).iter().for_each(|next| headers[*next] |= passed[*next]);
    }
    headers
}

/// A function's blocks. The builder is in the first, whose arguments are defined.
pub fn body(cx: &mut Context, region: &Region) -> Result<()> {
    let (fir, mut labels) = (cx.fir(), Vec::from_iter(region.iter().map(|_| None)));
    let order = reverse_postorder(fir, region);
    for &position in &order[1..] {
        labels[position] = Some(label_for(cx, &fir[region[position]].arguments)?);
    }
    let heads_loop = loop_headers(fir, region, &order);
    for position in order {
        let block = &fir[region[position]];
        if let Some(label) = &labels[position] {
            let parameters = label.enter(cx.f);
            define_from_parts(cx, &block.arguments, parameters)?;
        }
        let (last, rest) = block
            .operations
            .split_last()
            .ok_or_else(|| error!(InvalidFir, "it has an empty block"))?;
        operations(cx, rest)?;
        cx.locate(&fir[*last]);
        let targets = fir[*last].successors.iter().map(|next| labels[*next].as_ref());
        (targets
            .collect::<Option<Vec<_>>>()
            .ok_or_else(|| error!(InvalidFir, "it branches to the first block")))
        .and_then(|targets| terminator(cx, &fir[*last], &targets, heads_loop[position]))
        .map_err(|error| fir.place(&fir[*last], error))?;
    }
    Ok(())
}

fn operations(cx: &mut Context, operations: &[OperationId]) -> Result<()> {
    let fir = cx.fir();
    operations.iter().map(|id| &fir[*id]).try_for_each(|operation| {
        cx.locate(operation);
        let start = notes::mark(cx);
        lower(cx, operation).map_err(|error| fir.place(operation, error))?;
        notes::take(cx, operation, start);
        let start = notes::mark(cx);
        holdings::update(cx, operation).map_err(|error| fir.place(operation, error))?;
        notes::as_scratch(cx, start);
        Ok(())
    })
}

/// A region of one block, whose arguments are defined. Gives the values that it yields.
pub fn inline<'u>(cx: &mut Context<'_, '_, '_, 'u>, region: &Region) -> Result<&'u [ValueId]> {
    let (fir, mut yielded) = (cx.fir(), &[][..]);
    let mut all = match region[..] {
        [] => &[],
        [block] => &fir[block].operations[..],
        _ => return Err(error!(InvalidFir, "its region must have one block")),
    };
    if let Some((last, rest)) =
        all.split_last().filter(|(last, _)| fir[**last].opcode == Opcode::Yield)
    {
        (all, yielded) = (rest, &fir[*last].operands);
    }
    with_stack(|| operations(cx, all)).map(|()| yielded)
}

pub fn if_else(cx: &mut Context, operation: &Operation) -> Result<()> {
    let (holds, join) = (condition(cx, operation.first()?)?, label_for(cx, &operation.results)?);
    let [yes, no] = [(); 2].map(|()| cx.f.builder.create_block());
    cx.f.ins().brif(holds, yes, &[], no, &[]);
    if operation.has("rarely_false") {
        cx.f.builder.set_cold_block(no);
    }
    let arm = |cx: &mut Context, block, region| {
        continue_in(cx.f, block);
        inline(cx, operation.region(region)?).and_then(|yielded| parts(cx, yielded))
    };
    arm(cx, yes, 0).and_then(|values| join.jump(cx.f, &values))?;
    let was_rare = cx.frame.is_rare;
    cx.frame.is_rare |= operation.has("rarely_false");
    let results = arm(cx, no, 1).and_then(|values| join.join(cx.f, &values))?;
    cx.frame.is_rare = was_rare;
    define_from_parts(cx, &operation.results, &results)
}
