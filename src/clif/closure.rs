//! Functions whose body is a closure of the user's, emitted while their own function is under way.
//!
//! Cranelift names a value, a block or a stack slot by a bare number. One that the closure took from
//! the outer function would mean another thing in the inner one. So the body is drafted where all
//! those numbers are taken by stand-ins, and is then copied to a function of its own size.

use cranelift_codegen::entity::{EntityRef, PrimaryMap};
use cranelift_codegen::ir::{Block, Function, JumpTableData, Signature, Type, Value, types};

use cranelift_module::FuncId;

use super::define::{CLOSURES, build, define_local, emit_body};
use super::extract::{Counts, captured, extract};
use super::{Emitter, symbols::require_machine};
use crate::error::Result;

/// The type of the stand-ins for variables, since Cranelift does not tell the real ones. No other
/// value has it, so a value of this type shows that the closure used an outer variable.
const VARIABLE: Type = types::I8X2;

/// Where an emitter drafts its inner functions. It is kept, so that each stand-in is made once.
pub(super) struct Draft {
    function: Function,
    /// It holds the stand-ins for values, and is what those for jump tables lead to.
    nowhere: Block,
    mirrored: Counts,
}

impl Draft {
    fn new() -> Self {
        let mut function = Function::new();
        Self { nowhere: function.dfg.make_block(), function, mirrored: Counts::default() }
    }

    /// Stands in for all that the outer function has gained, well enough for `ins()` not to panic.
    fn mirror(&mut self, outer: &Function) {
        let Self { function, nowhere, mirrored } = self;
        let (from, to) = (&outer.sized_stack_slots, &mut function.sized_stack_slots);
        mirror(from, to, mirrored.stack_slots);
        mirror(&outer.global_values, &mut function.global_values, mirrored.global_values);
        let (outer_graph, graph) = (&outer.dfg, &mut function.dfg);
        mirror(&outer_graph.signatures, &mut graph.signatures, mirrored.signatures);
        mirror(&outer_graph.ext_funcs, &mut graph.ext_funcs, mirrored.functions);
        mirror(&outer_graph.immediates, &mut graph.immediates, mirrored.immediates);
        for value in (mirrored.values..outer_graph.num_values()).map(Value::new) {
            if !graph.value_is_valid(value) {
                graph.make_invalid_value_for_parser();
            }
            graph.append_block_param_for_parser(*nowhere, outer_graph.value_type(value), value);
            graph.detach_block_params(*nowhere).clear(&mut graph.value_lists);
        }
        while graph.num_blocks() < outer_graph.num_blocks() {
            graph.make_block();
        }
        while graph.jump_tables.len() < outer_graph.jump_tables.len() {
            let target = graph.block_call(*nowhere, &[]);
            graph.jump_tables.push(JumpTableData::new(target, &[]));
        }
        // The pool gives equal constants one number, so an earlier body's must be forgotten.
        if !graph.constants.iter().map(|(_, data)| data.len()).all(|bytes| bytes == 3) {
            graph.constants.clear();
        }
        for number in graph.constants.len()..outer_graph.constants.len() {
            graph.constants.insert(number.to_le_bytes()[..3].into());
        }
        *mirrored = Counts::of(outer);
    }
}

fn mirror<K: EntityRef, V: Clone>(from: &PrimaryMap<K, V>, to: &mut PrimaryMap<K, V>, done: usize) {
    for key in (done..from.len()).map(K::new) {
        match to.get_mut(key) {
            Some(entry) => *entry = from[key].clone(),
            None => drop(to.push(from[key].clone())),
        }
    }
}

/// A new function that only this module can call. `body` may use nothing of this function's.
pub(crate) fn define_closure(
    f: &mut Emitter,
    signature: &Signature,
    body: impl FnOnce(&mut Emitter, &[Value]) -> Result<Vec<Value>>,
) -> Result<FuncId> {
    require_machine(f, f.target())?;
    let mut draft = f.draft.take().unwrap_or_else(|| Box::new(Draft::new()));
    draft.mirror(f.builder.func);
    let function = &mut draft.function;
    function.signature = signature.clone();
    let first = Counts::of(function);
    let variables = f.builder.declare_var(VARIABLE).index();
    let built = build(f.codegen, f.module, function, |mut f| {
        (0..variables).for_each(|_| _ = f.builder.declare_var(VARIABLE));
        emit_body(&mut f, body)
    });

    let mut own = (first.values..function.dfg.num_values()).map(Value::new);
    let has_variable = own.any(|value| function.dfg.value_type(value) == VARIABLE);
    let extracted = match has_variable {
        true => Err(captured("a variable")),
        false => built.and_then(|()| extract(function, first)),
    };
    while let Some(block) = function.layout.last_block() {
        while let Some(instruction) = function.layout.last_inst(block) {
            function.layout.remove_inst(instruction);
        }
        function.layout.remove_block(block);
    }
    f.draft = Some(draft);
    let (function, id) = (extracted?, f.module.declare_anonymous_function(signature)?);
    define_local(f, CLOSURES, id, function)
}
