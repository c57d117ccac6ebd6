//! The emitter's state, and the tests that every operation makes before it emits anything.

use std::{borrow::Cow, cell::Cell, collections::HashMap, fmt};

use cranelift_codegen::ir::{FuncRef, GlobalValue, InstBuilder, Type, Value};
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder};
use cranelift_module::{DataId, FuncId, Module};

use super::inner::Draft;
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

    /// The first step of every operation.
    pub(crate) fn require_open_block(&self) -> Result<()> {
        self.require_position()?;
        self.require_imports()
    }

    pub(crate) fn is_in_open_block(&self) -> bool {
        self.require_position().is_ok()
    }

    /// Cranelift panics on an instruction that has no open block to go in.
    fn require_position(&self) -> Result<()> {
        let function = &self.builder.func;
        let block = (self.builder.current_block()).ok_or_else(|| {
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
    pub(crate) fn require_finished(&self) -> Result<()> {
        let function = &self.builder.func;
        function.layout.blocks().try_for_each(|block| {
            let last =
                function.layout.last_inst(block).map(|last| function.dfg.insts[last].opcode());
            let finished = last.is_some_and(|last| last.is_terminator());
            ensure!(finished, Builder, "{block} does not end in a branch or return");
            Ok(())
        })
    }

    /// The type of one of the user's values.
    pub(crate) fn require_value(&self, value: Value) -> Result<Type> {
        let dfg = &self.builder.func.dfg;
        ensure!(dfg.value_is_valid(value), Builder, "{value} is not a value of this function");
        if value.as_u32() < self.first_value {
            return Err(super::extract::captured(value));
        }
        Ok(dfg.value_type(value))
    }

    pub(crate) fn require_type(
        &self,
        what: impl fmt::Display,
        value: Value,
        expected: Type,
    ) -> Result<()> {
        let actual = self.require_value(value)?;
        ensure!(
            actual == expected,
            ArgumentType,
            "{what} must have type {expected}, but {value} has type {actual}"
        );
        Ok(())
    }

    pub(crate) fn type_of(&self, value: Value) -> Type {
        self.builder.func.dfg.value_type(value)
    }

    /// `if condition { then } else { otherwise }`, where each arm gives values of `types`.
    pub(crate) fn branch(
        &mut self,
        condition: Flag,
        types: &[Type],
        then: impl FnOnce(&mut Self) -> Result<Vec<Value>>,
        otherwise: impl FnOnce(&mut Self) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let condition = match condition {
            Flag::Known(true) => return then(self),
            Flag::Known(false) => return otherwise(self),
            Flag::Value(condition) => condition,
        };
        let [yes, no, join] = [(); 3].map(|()| self.builder.create_block());
        let joined = types.iter().map(|ty| self.builder.append_block_param(join, *ty)).collect();
        self.ins().brif(condition, yes, &[], no, &[]);
        self.continue_in(yes);
        let values = then(self)?;
        self.jump(join, &values);
        self.continue_in(no);
        let values = otherwise(self)?;
        self.jump(join, &values);
        self.continue_in(join);
        Ok(joined)
    }

    /// `if condition { body }`.
    pub(crate) fn when(
        &mut self,
        condition: Flag,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.branch(condition, &[], |f| body(f).map(|()| Vec::new()), |_| Ok(Vec::new())).map(drop)
    }

    /// [`when`](Self::when), with the body laid out away from the usual path.
    pub(crate) fn seldom(
        &mut self,
        condition: Flag,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.when(condition, |f| {
            if let (Flag::Value(_), Some(block)) = (condition, f.builder.current_block()) {
                f.builder.set_cold_block(block);
            }
            body(f)
        })
    }

    /// `for i in 0..count { state = body(i, state) }`; gives the last state.
    pub(crate) fn counted_loop(
        &mut self,
        count: Index,
        state: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        use cranelift_codegen::ir::condcodes::IntCC;
        let [header, inside, after] = [(); 3].map(|()| self.builder.create_block());
        let (count, zero) = (self.materialize(count), self.materialize(0.into()));
        let initial = [&[zero], state].concat();
        for value in &initial {
            self.builder.append_block_param(header, self.type_of(*value));
        }
        self.jump(header, &initial);
        self.builder.switch_to_block(header);
        let current = self.builder.block_params(header).to_vec();
        let more = self.ins().icmp(IntCC::SignedLessThan, current[0], count);
        self.ins().brif(more, inside, &[], after, &[]);
        self.continue_in(inside);
        let mut next = body(self, current[0], &current[1..])?;
        next.insert(0, self.ins().iadd_imm_s(current[0], 1));
        self.jump(header, &next);
        self.builder.seal_block(header);
        self.continue_in(after);
        Ok(current[1..].to_vec())
    }

    pub(crate) fn jump(&mut self, block: cranelift_codegen::ir::Block, values: &[Value]) {
        let arguments: Vec<_> = values.iter().map(|value| (*value).into()).collect();
        self.ins().jump(block, &arguments);
    }

    /// Moves to a block of ours, all of whose predecessors are in place.
    pub(crate) fn continue_in(&mut self, block: cranelift_codegen::ir::Block) {
        self.builder.seal_block(block);
        self.builder.switch_to_block(block);
    }
}

impl fmt::Debug for Emitter<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emitter")
            .field("file", &self.file)
            .field("line", &self.line)
            .finish_non_exhaustive()
    }
}
