//! Which values each block needs from those before it, and how soon.

use cranelift_codegen::entity::{EntitySet, SecondaryMap};

use super::function::{Function, Step};
use super::instruction::Virtual;

/// The distance to a use in some later block.
pub const FAR: u32 = 1 << 28;

#[derive(Clone, Default)]
pub struct Needs {
    /// Each with the number of steps to its first use, the soonest first. A value that has a home
    /// is here only if the block itself uses it.
    pub values: Vec<(Virtual, u32)>,
    /// One for each jump to the block.
    pub predecessors: Vec<usize>,
}

pub fn needs(function: &Function) -> Vec<Needs> {
    let mut needs = vec![Needs::default(); function.blocks.len()];
    // One more than the label of the block that defines a value, and of the last that was seen to use it.
    let (mut owner, mut user) =
        (SecondaryMap::<Virtual, usize>::new(), SecondaryMap::<Virtual, usize>::new());
    let mut uses = Vec::new();
    for (label, block) in function.blocks.iter().enumerate() {
        block.parameters.iter().for_each(|parameter| owner[*parameter] = label + 1);
        for (distance, step) in (0..).zip(&function.steps[block.steps.clone()]) {
            step.for_each_source(|value| {
                if owner[value] != label + 1
                    && std::mem::replace(&mut user[value], label + 1) != label + 1
                {
                    needs[label].values.push((value, distance));
                    uses.extend(function.home(value).is_none().then_some((value, label)));
                }
            });
            step.result().inspect(|result| owner[*result] = label + 1);
            if let Step::Jump { label: target, .. } = step {
                needs[*target].predecessors.push(label);
            }
        }
    }
    // Each value spreads from its uses back to its definition.
    uses.sort_unstable_by_key(|(value, _)| value.as_u32());
    let (mut seen, mut next) = (vec![None; needs.len()], Vec::new());
    for group in uses.chunk_by(|a, b| a.0 == b.0) {
        let value = group[0].0;
        next.extend(group.iter().map(|(_, label)| *label));
        next.iter().for_each(|label| seen[*label] = Some(value));
        while let Some(label) = next.pop() {
            for place in 0..needs[label].predecessors.len() {
                let before = needs[label].predecessors[place];
                if owner[value] != before + 1 && seen[before].replace(value) != Some(value) {
                    needs[before].values.push((value, FAR));
                    next.push(before);
                }
            }
        }
    }
    needs
}

/// For each bank, the most registers that a block's own values fill at once.
pub fn pressure(function: &Function, needs: &[Needs], label: usize) -> [usize; 3] {
    let mut live = EntitySet::new();
    // These are counted by the caller.
    needs[label].values.iter().for_each(|(value, _)| _ = live.insert(*value));
    let (mut now, mut most) = ([0_usize; 3], [0; 3]);
    for step in function.steps[function.blocks[label].steps.clone()].iter().rev() {
        if let Some(result) = step.result().filter(|result| live.contains(*result)) {
            now[function.values[result].bank as usize] -= 1;
        }
        let mut revive = |value| {
            if function.home(value).is_none() && live.insert(value) {
                now[function.values[value].bank as usize] += 1;
            }
        };
        step.for_each_source(&mut revive);
        if let Step::Jump { label, .. } = step {
            needs[*label].values.iter().for_each(|(value, _)| revive(*value));
        }
        most = std::array::from_fn(|bank| most[bank].max(now[bank]));
    }
    most
}
