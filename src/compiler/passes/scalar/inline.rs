//! Inlines small procedures, from any file. What the notes said of a dummy argument they then say of
//! the actual one.

use std::collections::{HashMap, VecDeque};

use cranelift_codegen::ir::{ArgumentPurpose, Block, ExternalName, Inst, InstructionData, Opcode};
use cranelift_module::FuncId;

use super::copy::Copier;
use super::flow::Flow;
use super::{Body, promote, simplify};
use crate::compiler::analysis::places::{Base, Place, Step};
use crate::compiler::analysis::{Note, Notes};

/// A function of more operations is not lowered ahead of the others to see whether it is small.
pub const MAX_OPERATIONS: usize = 400;
/// In instructions: what is worth inlining anywhere, and what is in a loop.
const SMALL: usize = 60;
const MEDIUM: usize = 250;
/// Each call site gets stack slots of its own.
const MAX_FRAME: u32 = 512;
const MAX_DEPTH: u32 = 4;
/// A function grows by no more than this, and twice its own size.
const ALLOWANCE: usize = 1500;

struct Callee {
    body: Body,
    /// Each is after its dominators.
    blocks: Vec<Block>,
    size: usize,
    has_loops: bool,
}

#[derive(Clone, Copy)]
struct Site {
    call: Inst,
    is_in_loop: bool,
    /// 1 for a call of the function's own.
    depth: u32,
    /// Whether an internal procedure that is called here has the function as its host, or the same host.
    shares_host: bool,
}

#[derive(Default)]
pub struct Inliner {
    callees: HashMap<FuncId, Callee>,
}

impl Inliner {
    /// The function must be valid.
    pub fn offer(&mut self, id: FuncId, mut body: Body) {
        simplify(&mut body);
        promote::run(&mut body);
        // Inlining would not make the copy that a struct argument stands for.
        let is_plain =
            body.func.signature.params.iter().all(|it| it.purpose == ArgumentPurpose::Normal);
        let is_usual = |inst: &Inst| {
            body.func.layout.inst_block(*inst).is_some_and(|it| !body.func.layout.is_cold(it))
        };
        let size = body.all_insts().filter(is_usual).count();
        if is_plain && size <= MEDIUM && body.func.fixed_stack_size() <= MAX_FRAME {
            let flow = Flow::new(&body);
            let blocks = flow.dominators.cfg_rpo().copied().collect();
            self.callees
                .insert(id, Callee { body, blocks, size, has_loops: !flow.loops.is_empty() });
        }
    }

    pub fn expand(&self, body: &mut Body) {
        let is_wanted = |inst: &Inst| self.callee(body, *inst).is_some();
        let calls = Vec::from_iter(body.all_insts().filter(is_wanted));
        if calls.is_empty() {
            return;
        }
        let (flow, layout) = (Flow::new(body), &body.func.layout);
        let is_in_loop = |call| layout.inst_block(call).and_then(|it| flow.innermost(it)).is_some();
        let site = |call| Site { call, is_in_loop: is_in_loop(call), depth: 1, shares_host: true };
        let mut waiting = Vec::from_iter(calls.into_iter().map(site));
        waiting.sort_by_key(|site| !site.is_in_loop);
        let (mut waiting, mut number) = (VecDeque::from(waiting), 0);
        let mut room = ALLOWANCE + 2 * body.func.dfg.num_insts();
        while let Some(site @ Site { call, is_in_loop, depth, .. }) = waiting.pop_front() {
            let Some(callee) = self.callee(body, call) else { continue };
            let layout = &body.func.layout;
            let is_cold = layout.inst_block(call).is_none_or(|it| layout.is_cold(it));
            let is_recursive = callee.body.func.name == body.func.name;
            let is_worth = match (callee.has_loops, is_in_loop) {
                (has_loops, _) if is_recursive => {
                    depth == 1 && !has_loops && callee.size <= 2 * SMALL
                }
                (true, false) => false,
                (false, false) => callee.size <= SMALL,
                (_, true) => true,
            };
            if is_worth && !is_cold && depth <= MAX_DEPTH && callee.size <= room {
                (room, number) = (room - callee.size, number + 1);
                let (depth, shares_host) =
                    (depth + 1, site.shares_host && callee.body.notes.is_internal);
                let made = substitute(body, site, callee, number).into_iter();
                waiting.extend(made.map(|call| Site { call, is_in_loop, depth, shares_host }));
            }
        }
    }

    fn callee(&self, body: &Body, call: Inst) -> Option<&Callee> {
        let InstructionData::Call { func_ref, .. } = body.data(call) else { return None };
        let (function, data) = (&body.func, &body.func.dfg.ext_funcs[func_ref]);
        let ExternalName::User(name) = data.name else { return None };
        let callee =
            self.callees.get(&FuncId::from_u32(function.params.user_named_funcs()[name].index))?;
        (callee.body.func.signature == function.dfg.signatures[data.signature]).then_some(callee)
    }
}

/// Gives the new instructions.
fn substitute(
    body: &mut Body,
    Site { call, shares_host, .. }: Site,
    callee: &Callee,
    number: u32,
) -> Vec<Inst> {
    let (after, dfg) = (body.func.dfg.make_block(), &mut body.func.dfg);
    let (arguments, results) = (dfg.inst_args(call).to_vec(), dfg.inst_results(call).to_vec());
    dfg.clear_results(call);
    results.into_iter().for_each(|result| dfg.attach_block_param(after, result));
    let next = body.func.layout.next_inst(call).expect("a call does not end its block");
    body.func.layout.split_block(after, next);

    let actuals = body.note(call).map(|note| note.arguments.clone()).unwrap_or_default();
    let mut copier = Copier::default();
    let made = copier.copy(body, Some(&callee.body), &callee.blocks, after);
    body.set_jump(call, copier.blocks[&callee.blocks[0]], &arguments);
    for &inst in &made {
        if body.data(inst).opcode() == Opcode::Return {
            let values = body.func.dfg.inst_args(inst).to_vec();
            body.set_jump(inst, after, &values);
        } else if let Some(mut note) = body.note(inst).cloned() {
            let Note { reads, writes, arguments, .. } = &mut note;
            for place in reads.iter_mut().chain(writes).chain(arguments) {
                associate(place, &actuals, shares_host.then_some(&body.notes), number);
            }
            let is_volatile = note.reads.iter().chain(&note.writes).any(|it| it.is_volatile);
            body.notes.instructions[inst] = (!is_volatile).then(|| note.into());
        }
    }
    made
}

/// Turns a place of the callee's into the caller's.
fn associate(place: &mut Place, actuals: &[Place], host: Option<&Notes>, number: u32) {
    let actual = match &mut place.base {
        Base::Local { call, .. } => return *call = number,
        Base::Global(_) | Base::Literal | Base::Scratch | Base::Anywhere => return,
        Base::Host(name) => match host.map(|it| (it.variables.get(name), it.is_internal)) {
            Some((None, true)) => return,
            found => found.and_then(|it| it.0),
        },
        Base::Dummy(position) => actuals.get(*position),
        // It may point to a dummy argument that is a TARGET only within the call.
        Base::Pointee => None,
    };
    // Old programs do write to a constant that they were passed.
    let mut actual = actual
        .filter(|it| it.base != Base::Literal)
        .cloned()
        .unwrap_or_else(|| Base::Anywhere.into());
    // They also pass the first variable of a COMMON block for the whole of it.
    if let Some(Step::Bytes(_, end)) = actual.path.first_mut() {
        *end = u64::MAX;
    }
    let is_deep = place.path.contains(&Step::Allocation);
    *place = Place {
        base: if is_deep && !actual.is_owner { Base::Anywhere } else { actual.base },
        path: actual.path.iter().chain(&place.path).copied().collect(),
        holds: place.holds,
        exists: place.exists && actual.exists,
        ..actual
    };
}
