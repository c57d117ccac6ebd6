//! Procedures with very many arguments.

use std::collections::{HashMap, HashSet};

use fortlift::cranelift_codegen::ir::{Block, Function, Value, ValueDef};
use fortlift::cranelift_codegen::{Context, control::ControlPlane};
use fortlift::cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use fortlift::host::Jit;
use fortlift::procedure::{Compiler, Dummy, Interface};
use fortlift::{CValue, ElementType as E, Emitter, Intent, Result};

use super::calls::run;
use super::compiled::BOTH;
use crate::support::{GFORTRAN, Outcome, Suite, jit};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: the_work_of_compiling_is_linear);
    tests!(suite, [GFORTRAN]: many_arguments_arrive_and_come_back);
}

type Kind = fn(Dummy) -> Dummy;

fn repeated(compiler: Compiler, name: &str, count: usize, kinds: &[Kind]) -> Interface {
    let dummy = |at: usize| kinds[at % kinds.len()](Dummy::new(&format!("a{at}"), E::REAL8));
    (0..count).map(dummy).fold(Interface::external(compiler, name), Interface::dummy)
}

/// The body of `from`, which passes its arguments on to `to`.
fn relay(
    f: &mut Emitter,
    from: &Interface,
    to: &Interface,
    count: usize,
) -> Result<Option<CValue>> {
    let dummies = f.enter_procedure(from)?;
    let actuals = (0..count).map(|at| dummies.actual(&format!("a{at}")));
    f.call_procedure(to, &actuals.collect::<Result<Vec<_>>>()?)?;
    f.leave_procedure(&dummies, None).map(|()| None)
}

fn optimised_relay(
    checks: bool,
    from: &Interface,
    to: &Interface,
    count: usize,
) -> Outcome<Function> {
    let mut jit = Jit::with_flags(&[("enable_verifier", "false")])?;
    let codegen = jit.codegen().clone().with_checks(checks);
    let (mut context, mut scratch) = (Context::new(), FunctionBuilderContext::new());
    context.func.signature = from.plan(codegen.target())?.signature();
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    relay(&mut codegen.emitter(jit.module(), &mut builder), from, to, count)?;
    context.optimize(jit.module().isa(), &mut ControlPlane::default())?;
    Ok(context.func)
}

/// The steps of Cranelift's two passes that are not linear in the instructions: the verifier visits
/// a block's parameters at each instruction, and the register allocator each live value in each block.
fn work(function: &Function) -> usize {
    let (layout, graph) = (&function.layout, &function.dfg);
    let (mut steps, mut predecessors) = (0, HashMap::<Block, Vec<Block>>::new());
    let mut pending: Vec<(Block, Value)> = Vec::new();
    for block in layout.blocks() {
        function
            .block_successors(block)
            .for_each(|it| predecessors.entry(it).or_default().push(block));
        for instruction in layout.block_insts(block) {
            steps += 1 + graph.num_block_params(block);
            pending.extend(graph.inst_values(instruction).map(|value| (block, value)));
        }
    }
    let mut live = HashSet::new();
    while let Some((block, value)) = pending.pop() {
        let home = match graph.value_def(value) {
            ValueDef::Param(home, _) => Some(home),
            definition => definition.inst().and_then(|it| layout.inst_block(it)),
        };
        if home != Some(block) && live.insert((block, value)) {
            pending.extend(predecessors[&block].iter().map(|before| (*before, value)));
        }
    }
    steps + live.len()
}

fn the_work_of_compiling_is_linear() -> Outcome {
    let shaped: Kind = |it| it.assumed_shape(1);
    let pairs: [(Kind, Kind); 7] = [
        (|it| it.intent(Intent::In), |it| it.value()),
        (shaped, shaped),
        (shaped, |it| it.explicit_shape([2])),
        (|it| it.assumed_rank(), |it| it.assumed_rank()),
        (|it| it.assumed_shape(1).optional(), |it| it.assumed_shape(1).optional()),
        (|it| it.pointer(1), |it| it.pointer(1)),
        (|it| it.allocatable(1).intent(Intent::Out), |it| it.allocatable(1).intent(Intent::Out)),
    ];
    for (number, (from, to)) in pairs.into_iter().enumerate() {
        for (compiler, checks) in BOTH.into_iter().zip([true, false]) {
            let [few, many] = [110, 220].map(|count| {
                let [from, to] = [("f", from), ("g", to)]
                    .map(|(name, kind)| repeated(compiler, name, count, &[kind]));
                work(&optimised_relay(checks, &from, &to, count).unwrap())
            });
            assert!(10 * many < 22 * few, "pair {number}, {compiler:?}: {few}, then {many}");
        }
    }
    Ok(())
}

/// gfortran's arguments go through both compilers' forms, and back to gfortran.
fn many_arguments_arrive_and_come_back() -> Outcome {
    const GROUPS: usize = 40;
    // A line with a # stands for one line for each group.
    let template = "
module m
contains
  subroutine theirs( &
      a#, b#, c#, d# &
    )
    real(8) :: a#(:), b#(:), c#(:), d#(:); optional b#; allocatable c#; pointer d#
    a# = a# + b# + #; c# = [c#, a#]; d# => d#(2:)
  end subroutine
  subroutine drive(p, good)
    procedure(theirs) :: p
    integer :: good
    real(8) :: a#(3), c#(:), d#(:); target a#; allocatable c#; pointer d#
    a# = [1, 2, 3]; c# = [#]; d# => a#
    call p( &
      a#(::2), [10d0, 20d0], c#, d# &
    )
    if (all(c# == # + [0, 11, 23]) .and. size(d#) == 2 .and. d#(2) == # + 23) good = good + 1
  end subroutine
end module";
    let expand = |line: &str| {
        let each = (0..GROUPS).map(|at| line.replace('#', &at.to_string()));
        let each: Vec<_> = each.take(if line.contains('#') { GROUPS } else { 1 }).collect();
        each.join("\n").replace(" &\n", ", &\n") + "\n"
    };
    let source: String = template.lines().map(expand).collect();
    let library = jit::library(GFORTRAN, "case.f90", &source)?;
    let kinds: [Kind; 4] = [
        |it| it.assumed_shape(1),
        |it| it.assumed_shape(1).optional(),
        |it| it.allocatable(1),
        |it| it.pointer(1),
    ];
    let [ours, middle, theirs] =
        [(Compiler::Gfortran, "ours"), (Compiler::Flang, "middle"), (Compiler::Gfortran, "theirs")]
            .map(|(compiler, name)| repeated(compiler, name, 4 * GROUPS, &kinds));
    let code = library.symbol("__m_MOD_theirs").ok_or("no theirs")?;
    let jit = Jit::new()?.with_library(&library).with_symbol("theirs_", code);
    let mut jit = jit.configure(|it| it.with_checks(true));
    for (from, to) in [(&middle, &theirs), (&ours, &middle)] {
        let plan = from.plan(jit.codegen().target())?;
        jit.define_planned(&from.symbol()?, &plan, |f, _| relay(f, from, to, 4 * GROUPS))?;
    }
    let drive = Interface::module(Compiler::Gfortran, "m", "drive")
        .dummy(Dummy::procedure("p", &ours))
        .dummy(Dummy::new("good", E::INTEGER4));
    let mut good = [0];
    run(&mut jit, &mut good, 0, |f, good, _| {
        let (code, good) = (f.entry_point(&ours)?, f.embox_scalar(good, E::INTEGER4)?);
        f.call_procedure(&drive, &[code.into(), (&good).into()]).map(|_| None)
    })??;
    assert_eq!(good, [GROUPS as i32]);
    Ok(())
}
