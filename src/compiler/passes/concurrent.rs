//! Turns DO CONCURRENT into a nest of plain loops, with the first index outermost as Flang has it.
//!
//! The iterations run in order, so a REDUCE variable is simply the variable itself. A LOCAL variable
//! is made, and destroyed, in each iteration by the code of its `fir.local`.

use std::collections::HashMap;

use crate::compiler::fir::{Attribute, Block, Module, Opcode, Operation, OperationId, ValueId};
use crate::error::{Result, ensure, error};

type Recipes = HashMap<String, OperationId>;

/// The regions of a `fir.local`.
#[derive(Clone, Copy)]
enum Part {
    Initialise,
    Assign,
    Destroy,
}

pub fn run(fir: &mut Module) -> Result<()> {
    let top = || fir.children(fir.root());
    let recipes = top().filter(|it| it.opcode == Opcode::LocalRecipe);
    let recipes: Recipes =
        recipes.filter_map(|it| Some((it.optional_text("sym_name")?.into(), it.id))).collect();
    let functions = top().filter(|it| it.opcode == Opcode::Function);
    let blocks: Vec<_> = functions.flat_map(|function| fir.blocks_in(function)).collect();
    for block in blocks.into_iter().rev() {
        let mut rewritten = Vec::new();
        for id in std::mem::take(&mut fir[block].operations) {
            let replacement = match fir[id].opcode {
                Opcode::DoConcurrent => take_body(fir, id).map(|body| body.operations),
                Opcode::ConcurrentLoop => nest(fir, id, &recipes),
                _ => {
                    rewritten.push(id);
                    continue;
                }
            };
            rewritten.extend(replacement.map_err(|error| fir.place(&fir[id], error))?);
            fir.erase(id);
        }
        fir[block].operations = rewritten;
    }
    Ok(())
}

fn take_body(fir: &mut Module, owner: OperationId) -> Result<Block> {
    let [block] = fir[owner].region(0)?[..] else {
        return Err(error!(InvalidFir, "its region must have one block"));
    };
    let mut body = std::mem::take(&mut fir[block]);
    body.operations.pop_if(|last| fir[*last].opcode == Opcode::Yield);
    Ok(body)
}

fn nest(fir: &mut Module, id: OperationId, recipes: &Recipes) -> Result<Vec<OperationId>> {
    let (original, body): (Operation, _) = (fir[id].clone(), take_body(fir, id)?);
    let [firsts, lasts, steps, locals, reduced] = original.groups()?;
    let names = if locals.is_empty() { &[] } else { original.list("local_syms")? };
    let rank = firsts.len();
    ensure!(
        [lasts.len(), steps.len(), names.len()] == [rank, rank, locals.len()]
            && body.arguments.len() == rank + locals.len() + reduced.len(),
        InvalidFir,
        "its bounds, its variables and its block's arguments differ in number"
    );
    let (indices, variables) = body.arguments.split_at(rank);
    variables[locals.len()..]
        .iter()
        .zip(reduced)
        .for_each(|(own, outer)| fir.replace_uses(*own, *outer));

    let (mut before, mut after) = (Vec::new(), Vec::new());
    for ((name, outer), argument) in names.iter().zip(locals).zip(variables) {
        let recipe = name.name().and_then(|name| recipes.get(name));
        let recipe =
            *recipe.ok_or_else(|| error!(InvalidFir, "a LOCAL variable has no `fir.local`"))?;
        let (ty, mut own) = (fir[recipe].ty("type")?, fir.new_value(fir.type_of(*argument)));
        before.push(fir.create(
            id,
            Opcode::Alloca,
            [&[], &[own]],
            vec![("in_type", Attribute::Type(ty))],
            vec![],
        ));
        for part in [Part::Initialise, Part::Assign] {
            own = apply(fir, recipe, part, &[*outer, own], &mut before)?.unwrap_or(own);
        }
        apply(fir, recipe, Part::Destroy, &[own], &mut after)?;
        fir.replace_uses(*argument, own);
    }
    let mut operations = [before, body.operations, after].concat();
    for level in (0..rank).rev() {
        let block = fir.new_block(Block { arguments: indices[level..=level].into(), operations });
        let groups = vec![("operandSegmentSizes", Attribute::Integers([1, 1, 1, 0, 0].into()))];
        let bounds = [firsts[level], lasts[level], steps[level]];
        operations =
            vec![fir.create(id, Opcode::DoLoop, [&bounds, &[]], groups, vec![vec![block]])];
    }
    Ok(operations)
}

/// Appends a copy of one part of a recipe, and gives the variable that it yields, if any.
fn apply(
    fir: &mut Module,
    recipe: OperationId,
    part: Part,
    arguments: &[ValueId],
    to: &mut Vec<OperationId>,
) -> Result<Option<ValueId>> {
    let block = match fir[recipe].region(part as usize)?[..] {
        [] => return Ok(None),
        [block] if fir[block].arguments.len() == arguments.len() => block,
        _ => {
            return Err(error!(
                InvalidFir,
                "a `fir.local` needs one block of {} arguments",
                arguments.len()
            ));
        }
    };
    let mut renamed: HashMap<_, _> =
        fir[block].arguments.iter().copied().zip(arguments.iter().copied()).collect();
    for id in fir[block].operations.clone() {
        if fir[id].opcode == Opcode::Yield {
            return Ok(fir[id].operands.first().and_then(|value| renamed.get(value)).copied());
        }
        to.push(fir.copy(id, &mut renamed));
    }
    Ok(None)
}
