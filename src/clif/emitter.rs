//! The emitter's state.

use std::{borrow::Cow, cell::Cell, collections::HashMap, fmt};

use cranelift_codegen::ir::{Block, FuncRef, GlobalValue, StackSlot, Type, Value};
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder};
use cranelift_module::{DataId, FuncId, Module};

use super::{Codegen, closure::Draft, heap::Claim, positions::Page, spill::SpillSlot};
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
    /// The page of `file` that the last position was on.
    page: Option<Page>,
    /// Cranelift would import a symbol again at each use.
    pub(super) functions: HashMap<FuncId, FuncRef>,
    pub(super) data: HashMap<DataId, GlobalValue>,
    /// How many of the module's data objects are known not to have the name of an import.
    pub(super) checked_data_count: Cell<usize>,
    /// Where the user's closures are emitted, once there has been one.
    pub(super) draft: Option<Box<Draft>>,
    /// In such a closure, the values before this one are the outer function's.
    pub(super) first_value: u32,
    pub(super) spill_slot: Option<SpillSlot>,
    pub(super) passing_slot: Option<StackSlot>,
    /// Of each temporary, with the blocks that release it.
    pub(super) claims: HashMap<Value, (Claim, Vec<Block>)>,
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
            page: None,
            functions,
            data,
            checked_data_count: Cell::new(0),
            draft: None,
            first_value: 0,
            spill_slot: None,
            passing_slot: None,
            claims: HashMap::new(),
        }
    }

    /// Sets the source position that run-time reports name from here on. Under the settings of a
    /// `Jit` or an `Object` it also sets the builder's source location, for backtraces and debuggers.
    pub fn at(&mut self, file: &str, line: u32) -> &mut Self {
        if self.file != file {
            (self.file, self.page) = (file.to_owned().into(), None);
        }
        self.line = line;
        if let Some(positions) = &self.codegen.positions {
            let known = self.page.filter(|page| page.holds(line));
            let page = self.page.insert(known.unwrap_or_else(|| positions.page(file, line)));
            self.builder.set_srcloc(page.location(line));
        }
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

impl fmt::Debug for Emitter<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emitter")
            .field("file", &self.file)
            .field("line", &self.line)
            .finish_non_exhaustive()
    }
}
