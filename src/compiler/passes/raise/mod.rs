//! Raises loops to the kernel IR.
//!
//! The loop stays where it is. Before it comes a test, and if that passes, a kernel runs in its place.
//! So short loops, and those whose arrays turn out to overlap, run as they were written.
//!
//! | Module | Job |
//! |---|---|
//! | `nest` | which loops go together, and how many passes they make |
//! | `translate`, `operations` | their body as a graph, with branches as masks |
//! | `reductions` | the variables that they accumulate |
//! | `cost` | whether vectors gain, and for which strides |
//! | `dependence` | whether the passes may run side by side |
//! | `bind` | the graph as a job |
//! | `launch` | the test, the call, and the values that the loop would have left |

mod bind;
mod cost;
mod dependence;
mod launch;
mod nest;
mod operations;
mod reductions;
mod translate;

use cranelift_module::Module;

use super::remarks::{Obstacle, Remarks, Verdict};
use super::scalar::flow::{Flow, Loop};
use super::scalar::{Body, simplify};
use crate::Codegen;
use crate::compiler::pipeline::Options;
use crate::error::Result;
use nest::Nest;
use translate::Work;

/// How many loops become one kernel.
const MAX_LEVELS: usize = 4;

type Attempt<T> = std::result::Result<T, Obstacle>;

pub struct Raiser<'r> {
    pub module: &'r mut dyn Module,
    pub codegen: &'r Codegen,
    pub options: Options,
}

/// All that is decided before any branch is changed.
struct Plan<'p> {
    nest: Nest<'p>,
    work: Work,
    layout: cost::Layout,
    safety: dependence::Safety,
}

impl Raiser<'_> {
    pub fn run(&mut self, body: &mut Body, remarks: &mut Remarks) -> Result<()> {
        let flow = Flow::prepared(body);
        if flow.loops.is_empty() {
            return Ok(());
        }
        flow.close(body);
        let (mut plans, mut verdicts) =
            (Vec::new(), vec![Verdict::Scalar(Obstacle::InnerLoop); flow.loops.len()]);
        for (number, own) in flow.loops.iter().enumerate() {
            if !own.children.is_empty() || body.func.layout.is_cold(own.header) {
                continue;
            }
            let only_parent = |it: &usize| {
                flow.loops[*it].parent.filter(|it| flow.loops[*it].children.len() == 1)
            };
            let numbers =
                Vec::from_iter(std::iter::successors(Some(number), only_parent).take(MAX_LEVELS));
            let loops = Vec::from_iter(numbers.iter().map(|it| &flow.loops[*it]));
            let mut found = Err(Obstacle::Idle);
            for levels in (1..=loops.len()).rev() {
                found = found.or_else(|_| self.plan(body, &flow, &loops[..levels]));
            }
            verdicts[number] = match found {
                Ok(plan) => {
                    let around = plan.nest.counts.len() - 1;
                    numbers[1..=around].iter().for_each(|it| verdicts[*it] = Verdict::Joined);
                    let is_tested = !(plan.safety.tests.is_empty() && plan.layout.tests.is_empty());
                    plans.push(plan);
                    Verdict::Vectorised { around, is_tested }
                }
                Err(obstacle) => Verdict::Scalar(obstacle),
            };
        }
        for (own, verdict) in flow.loops.iter().zip(verdicts) {
            if !body.func.layout.is_cold(own.header) {
                remarks.add(body, own, verdict);
            }
        }
        plans.iter().try_for_each(|plan| launch::launch(self, body, plan))?;
        simplify(body);
        Ok(())
    }

    /// It may leave arithmetic in the preheaders, which nothing uses.
    fn plan<'p>(&self, body: &mut Body, flow: &'p Flow, loops: &[&'p Loop]) -> Attempt<Plan<'p>> {
        let mut nest = Nest::new(body, flow, loops)?;
        let mut work = Work::new(self, body, &mut nest)?;
        let layout = cost::choose(body, &nest, &mut work)?;
        let safety = dependence::test(body, &nest, &work)?;
        if safety.is_repeated && layout.axes[0] != 0 {
            return Err(Obstacle::Strides);
        }
        Ok(Plan { nest, work, layout, safety })
    }
}
