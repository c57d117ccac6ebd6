//! Removes what is not needed, and moves loads into the instructions that use them.

use cranelift_codegen::entity::SecondaryMap;

use super::function::{Function, Origin, Step};
use super::instruction::{Source, Virtual};
use super::opcodes::Role;

pub fn simplify(function: &mut Function) {
    drop_unreached(function);
    let uses = drop_unused(function);
    for label in 0..function.blocks.len() {
        fold_loads(function, label, &uses);
    }
}

fn drop_unreached(function: &mut Function) {
    let (mut is_reached, mut next) = (vec![false; function.blocks.len()], vec![0]);
    while let Some(label) = next.pop() {
        if !std::mem::replace(&mut is_reached[label], true) {
            next.extend(function.successors(label));
        }
    }
    for (block, _) in function.blocks.iter_mut().zip(is_reached).filter(|(_, it)| !it) {
        function.steps[std::mem::take(&mut block.steps)].fill(Step::Nothing);
    }
}

/// Gives the number of uses of each value that is left.
fn drop_unused(function: &mut Function) -> SecondaryMap<Virtual, u32> {
    let (mut jumps, mut pending) = (vec![Vec::new(); function.blocks.len()], Vec::new());
    for (place, step) in function.steps.iter().enumerate() {
        match step {
            Step::Do(instruction) if instruction.opcode.role != Role::Stores => continue,
            Step::Jump { label, .. } => jumps[*label].push(place),
            _ => {}
        }
        pending.push(place);
    }
    let (mut uses, mut is_needed) =
        (SecondaryMap::<_, u32>::new(), vec![false; function.steps.len()]);
    let mut values = Vec::new();
    loop {
        if let Some(value) = values.pop() {
            uses[value] += 1;
            match function.values[value].origin {
                _ if uses[value] > 1 => {}
                Origin::Step(step) => pending.push(step),
                Origin::Parameter { label, place } => {
                    values.extend(jumps[label].iter().filter_map(|jump| {
                        match &function.steps[*jump] {
                            Step::Jump { arguments, .. } => Some(arguments[place]),
                            _ => None,
                        }
                    }));
                }
                _ => {}
            }
            continue;
        }
        let Some(place) = pending.pop() else { break };
        if std::mem::replace(&mut is_needed[place], true) {
            continue;
        }
        let reads_flags = |step: &Step| match step {
            Step::Jump { condition, .. } => condition.is_some(),
            Step::Do(instruction) => instruction.opcode.role == Role::ReadsFlags,
            _ => false,
        };
        // The flags come from the last step that does not read them.
        if reads_flags(&function.steps[place]) {
            pending.extend(function.steps[..place].iter().rposition(|step| !reads_flags(step)));
        }
        if !matches!(function.steps[place], Step::Jump { .. }) {
            function.steps[place].for_each_source(|value| values.push(value));
        }
    }

    for (step, is_needed) in function.steps.iter_mut().zip(is_needed) {
        match step {
            _ if !is_needed => *step = Step::Nothing,
            Step::Jump { label, arguments, .. } => {
                let mut parameters = function.blocks[*label].parameters.iter();
                arguments.retain(|_| parameters.next().is_some_and(|it| uses[*it] > 0));
            }
            _ => {}
        }
    }
    function.blocks.iter_mut().for_each(|block| block.parameters.retain(|it| uses[*it] > 0));
    uses
}

fn fold_loads(function: &mut Function, label: usize, uses: &SecondaryMap<Virtual, u32>) {
    // No memory has changed since this step.
    let mut quiet = function.blocks[label].steps.start;
    for place in function.blocks[label].steps.clone() {
        let mut it = match function.steps[place] {
            Step::Do(instruction) if instruction.opcode.role != Role::Stores => instruction,
            Step::Nothing | Step::Jump { .. } => continue,
            _ => {
                quiet = place;
                continue;
            }
        };
        let span = it.span;
        let foldable = |source: Source<Virtual>| {
            let Source::Register(value) = source else { return None };
            let (Origin::Step(step), load) =
                (function.values[value].origin, function.instruction(value)?)
            else {
                return None;
            };
            let is_plain = load.opcode.role == Role::Loads && load.mask.is_none();
            (is_plain && load.span == span && uses[value] == 1 && step >= quiet)
                .then_some((step, load.b))
        };
        if foldable(it.b).is_none() && it.opcode.role == Role::Commutes {
            it.commute();
        }
        if let Some((step, memory)) = foldable(it.b) {
            it.b = memory;
            (function.steps[step], function.steps[place]) = (Step::Nothing, Step::Do(it));
        }
    }
}
