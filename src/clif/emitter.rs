//! The emitter's state, and the tests that every operation makes before it emits anything.

use std::{borrow::Cow, cell::Cell, collections::HashMap, fmt};

use cranelift_codegen::ir::{FuncRef, GlobalValue, InstBuilder, Type, Value};
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder};
use cranelift_module::{DataId, FuncId, Module};

use super::index::materialize;
use super::inner::Draft;
use super::names::require_imports;
use super::stretch::Parked;
use super::{Codegen, Flag, Index};
use crate::error::{Result, ensure, error};
use crate::target::Target;

/// Emits Fortran operations into your function, at your builder's position.
///
/// It never seals your blocks or finalizes anything. An operation that branches leaves the builder
/// in a sealed continuation block, and one that returns `Err` has emitted nothing.
///
/// In your module, names that start with `fortlift.` are the library's. It refuses a module that has
/// data under the name of a C function that generated code may call, such as `free` or `write`.
pub struct Emitter<'a, 'f> {
    pub(crate) codegen: &'a Codegen,
    pub(crate) module: &'a mut dyn Module,
    pub(crate) builder: &'a mut FunctionBuilder<'f>,
    pub(crate) pointer: Type,
    pub(crate) file: Cow<'static, str>,
    pub(crate) line: u32,
    /// Cranelift would import a symbol again at each use.
    pub(super) functions: HashMap<FuncId, FuncRef>,
    pub(super) data: HashMap<DataId, GlobalValue>,
    /// How many data objects the module had when none was last found to clash with an import.
    pub(super) harmless_data: Cell<usize>,
    /// Where the user's closures are emitted, once there has been one.
    pub(super) draft: Option<Box<Draft>>,
    /// In such a closure, the values before this one are the outer function's.
    pub(super) first_value: u32,
    pub(super) parked: Option<Parked>,
}

impl<'a, 'f> Emitter<'a, 'f> {
    pub(super) fn new(
        codegen: &'a Codegen,
        module: &'a mut dyn Module,
        builder: &'a mut FunctionBuilder<'f>,
    ) -> Self {
        let pointer = codegen.target().pointer_type();
        let (functions, data) = Default::default();
        Self {
            codegen,
            module,
            builder,
            pointer,
            file: "<unknown>".into(),
            line: 0,
            functions,
            data,
            harmless_data: Cell::new(0),
            draft: None,
            first_value: 0,
            parked: None,
        }
    }

    /// Sets the source position that run-time reports name from here on.
    pub fn at(&mut self, file: &str, line: u32) -> &mut Self {
        if self.file != file {
            self.file = file.to_owned().into();
        }
        self.line = line;
        self
    }

    /// The settings.
    pub fn codegen(&self) -> &'a Codegen {
        self.codegen
    }

    /// Your builder, for blocks and variables of your own.
    pub fn builder(&mut self) -> &mut FunctionBuilder<'f> {
        self.builder
    }

    /// Your builder's [`ins`](FunctionBuilder::ins), for instructions of your own.
    pub fn ins(&mut self) -> FuncInstBuilder<'_, 'f> {
        self.builder.ins()
    }

    /// Your module.
    pub fn module(&mut self) -> &mut dyn Module {
        self.module
    }

    pub(crate) fn target(&self) -> &'a Target {
        self.codegen.target()
    }

    pub(crate) fn type_of(&self, value: Value) -> Type {
        self.builder.func.dfg.value_type(value)
    }
}

/// The first step of every operation.
pub(crate) fn require_open_block(f: &Emitter) -> Result<()> {
    require_position(f)?;
    require_imports(f)
}

pub(crate) fn is_in_open_block(f: &Emitter) -> bool {
    require_position(f).is_ok()
}

/// Cranelift panics on an instruction that has no open block to go in.
fn require_position(f: &Emitter) -> Result<()> {
    let function = &f.builder.func;
    let block = (f.builder.current_block()).ok_or_else(|| {
        error!(Builder, "the builder is in no block; call `switch_to_block` first")
    })?;
    let last = function.layout.last_inst(block);
    ensure!(
        !last.is_some_and(|last| function.dfg.insts[last].opcode().is_terminator()),
        Builder,
        "{block} already ends in a branch or return; switch to an open block"
    );
    Ok(())
}

/// Finalizing a builder asserts this.
pub(crate) fn require_finished(f: &Emitter) -> Result<()> {
    let function = &f.builder.func;
    function.layout.blocks().try_for_each(|block| {
        let last = function.layout.last_inst(block).map(|last| function.dfg.insts[last].opcode());
        let finished = last.is_some_and(|last| last.is_terminator());
        ensure!(finished, Builder, "{block} does not end in a branch or return");
        Ok(())
    })
}

/// The type of one of the user's values.
pub(crate) fn require_value(f: &Emitter, value: Value) -> Result<Type> {
    let dfg = &f.builder.func.dfg;
    ensure!(dfg.value_is_valid(value), Builder, "{value} is not a value of this function");
    if value.as_u32() < f.first_value {
        return Err(super::extract::captured(value));
    }
    Ok(dfg.value_type(value))
}

pub(crate) fn require_type(
    f: &Emitter,
    what: impl fmt::Display,
    value: Value,
    expected: Type,
) -> Result<()> {
    let actual = require_value(f, value)?;
    ensure!(
        actual == expected,
        ArgumentType,
        "{what} must have type {expected}, but {value} has type {actual}"
    );
    Ok(())
}

/// `if condition { then } else { otherwise }`, where each arm gives values of `types`.
pub(crate) fn branch(
    f: &mut Emitter,
    condition: Flag,
    types: &[Type],
    then: impl FnOnce(&mut Emitter) -> Result<Vec<Value>>,
    otherwise: impl FnOnce(&mut Emitter) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let condition = match condition {
        Flag::Known(true) => return then(f),
        Flag::Known(false) => return otherwise(f),
        Flag::Value(condition) => condition,
    };
    let [yes, no, join] = [(); 3].map(|()| f.builder.create_block());
    let joined = types.iter().map(|ty| f.builder.append_block_param(join, *ty)).collect();
    f.ins().brif(condition, yes, &[], no, &[]);
    continue_in(f, yes);
    let values = then(f)?;
    jump(f, join, &values);
    continue_in(f, no);
    let values = otherwise(f)?;
    jump(f, join, &values);
    continue_in(f, join);
    Ok(joined)
}

/// `if condition { body }`.
pub(crate) fn when(
    f: &mut Emitter,
    condition: Flag,
    body: impl FnOnce(&mut Emitter) -> Result<()>,
) -> Result<()> {
    branch(f, condition, &[], |f| body(f).map(|()| Vec::new()), |_| Ok(Vec::new())).map(drop)
}

/// [`when`](Self::when), with the body laid out away from the usual path.
pub(crate) fn seldom(
    f: &mut Emitter,
    condition: Flag,
    body: impl FnOnce(&mut Emitter) -> Result<()>,
) -> Result<()> {
    when(f, condition, |f| {
        if let (Flag::Value(_), Some(block)) = (condition, f.builder.current_block()) {
            f.builder.set_cold_block(block);
        }
        body(f)
    })
}

/// `for i in 0..count { state = body(i, state) }`; gives the last state.
pub(crate) fn counted_loop(
    f: &mut Emitter,
    count: Index,
    state: &[Value],
    body: impl FnOnce(&mut Emitter, Value, &[Value]) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    use cranelift_codegen::ir::condcodes::IntCC;
    let [header, inside, after] = [(); 3].map(|()| f.builder.create_block());
    let (count, zero) = (materialize(f, count), materialize(f, 0.into()));
    let initial = [&[zero], state].concat();
    for value in &initial {
        f.builder.append_block_param(header, f.type_of(*value));
    }
    jump(f, header, &initial);
    f.builder.switch_to_block(header);
    let current = f.builder.block_params(header).to_vec();
    let more = f.ins().icmp(IntCC::SignedLessThan, current[0], count);
    f.ins().brif(more, inside, &[], after, &[]);
    continue_in(f, inside);
    let mut next = body(f, current[0], &current[1..])?;
    next.insert(0, f.ins().iadd_imm_s(current[0], 1));
    jump(f, header, &next);
    f.builder.seal_block(header);
    continue_in(f, after);
    Ok(current[1..].to_vec())
}

pub(crate) fn jump(f: &mut Emitter, block: cranelift_codegen::ir::Block, values: &[Value]) {
    let arguments: Vec<_> = values.iter().map(|value| (*value).into()).collect();
    f.ins().jump(block, &arguments);
}

/// Moves to a block of ours, all of whose predecessors are in place.
pub(crate) fn continue_in(f: &mut Emitter, block: cranelift_codegen::ir::Block) {
    f.builder.seal_block(block);
    f.builder.switch_to_block(block);
}

impl fmt::Debug for Emitter<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emitter")
            .field("file", &self.file)
            .field("line", &self.line)
            .finish_non_exhaustive()
    }
}
