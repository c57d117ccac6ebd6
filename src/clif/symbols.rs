//! What the library puts in the user's module. The module's own names are the only record of it,
//! so each helper and each string is defined once, however many emitters there are.

use std::hash::{DefaultHasher, Hash, Hasher};

use cranelift_codegen::Context;
use cranelift_codegen::ir::{
    AbiParam, FuncRef, Function, GlobalValueData, InstBuilder, Signature, Type, UserFuncName, Value,
};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{DataDescription, FuncId, FuncOrDataId, Linkage, ModuleError};
use target_lexicon::{Architecture, BinaryFormat};

use super::Emitter;
use crate::error::{Error, Result, ensure, error};
use crate::target::{Abi, Target};

impl From<ModuleError> for Error {
    fn from(cause: ModuleError) -> Self {
        let detail = match &cause {
            ModuleError::Compilation(cranelift_codegen::CodegenError::Verifier(faults)) => {
                format!(": {faults}")
            }
            _ => String::new(),
        };
        error!(Module, "{cause}{detail}").caused_by(cause)
    }
}

impl Emitter<'_, '_> {
    /// The address of these bytes, followed by a zero byte, in the module's read-only data.
    pub fn text(&mut self, bytes: impl AsRef<[u8]>) -> Result<Value> {
        self.require_open_block()?;
        let bytes = bytes.as_ref();
        let [high, low] = [0_u8, 1].map(|seed| {
            let mut hasher = DefaultHasher::new();
            (seed, bytes).hash(&mut hasher);
            hasher.finish()
        });
        let name = format!("fortlift.text.{high:016x}{low:016x}");
        let id = match self.module.get_name(&name) {
            Some(FuncOrDataId::Data(id)) => id,
            _ => {
                let id = self.module.declare_data(&name, Linkage::Local, false, false)?;
                let mut data = DataDescription::new();
                data.define([bytes, &[0]].concat().into());
                // Enough for characters of kind 4, and for s390x's relative addresses.
                data.set_align(4);
                self.module.define_data(id, &data)?;
                id
            }
        };
        let near = self.is_position_independent();
        let symbol = *self.data.entry(id).or_insert_with(|| {
            let symbol = self.module.declare_data_in_func(id, self.builder.func);
            if let GlobalValueData::Symbol { colocated, .. } =
                &mut self.builder.func.global_values[symbol]
            {
                *colocated &= near;
            }
            symbol
        });
        let pointer = self.pointer;
        Ok(self.ins().symbol_value(pointer, symbol))
    }

    /// The address of the source file's name.
    pub(crate) fn source_file(&mut self) -> Result<Value> {
        let file = std::mem::take(&mut self.file);
        let address = self.text(&*file);
        self.file = file;
        address
    }

    /// A JIT is never position-independent, and may map its parts further apart than a relative
    /// reference reaches.
    pub(crate) fn is_position_independent(&self) -> bool {
        self.module.isa().flags().is_pic()
    }

    /// Refuses to make calls unless the module compiles for this target's machine.
    pub(crate) fn require_machine(&self, target: &Target) -> Result<()> {
        target.require_backend()?;
        let actual = self.module.isa().triple();
        ensure!(
            actual.architecture == target.triple().architecture,
            UnsupportedTarget,
            "code for {target} cannot go in a module for {actual}"
        );
        // cranelift-object panics on the relocations that such code has.
        let coff = actual.binary_format == BinaryFormat::Coff;
        let arm = matches!(actual.architecture, Architecture::Aarch64(_));
        ensure!(
            !(coff && arm && self.is_position_independent()),
            Unsupported,
            "Cranelift cannot write position-independent code for {actual}; turn is_pic off"
        );
        Ok(())
    }

    /// A signature of scalars that every ABI passes as Cranelift does: pointers, `i64` and floats.
    pub(crate) fn signature(&self, parameters: &[Type], results: &[Type]) -> Signature {
        let list = |types: &[Type]| types.iter().copied().map(AbiParam::new).collect();
        Signature {
            params: list(parameters),
            returns: list(results),
            call_conv: self.target().call_conv(),
        }
    }

    pub(crate) fn find_function(&self, name: &str) -> Option<FuncId> {
        match self.module.get_name(name)? {
            FuncOrDataId::Func(id) => Some(id),
            FuncOrDataId::Data(_) => None,
        }
    }

    /// The function of that name, whatever signature it was first declared with.
    pub(crate) fn import(&mut self, name: &str, signature: &Signature) -> Result<FuncId> {
        self.require_callable(name)?;
        match self.find_function(name) {
            Some(id) => Ok(id),
            None => Ok(self.module.declare_function(name, Linkage::Import, signature)?),
        }
    }

    /// The address of a function that the host may offer to JIT code: null at run time if it does
    /// not, and `None` in an object file: one that is position-independent, or for AArch64 Windows.
    pub(crate) fn hook(&mut self, name: &str, signature: &Signature) -> Result<Option<Value>> {
        if self.is_position_independent() || self.target().abi() == Abi::Arm64Windows {
            return Ok(None);
        }
        // The user may have declared the name already, and an operation is under way.
        let id = match self.module.get_name(name) {
            Some(FuncOrDataId::Func(id)) => id,
            Some(FuncOrDataId::Data(_)) => return Ok(None),
            None => self.module.declare_function(name, Linkage::Preemptible, signature)?,
        };
        Ok(Some(self.function_address(id)))
    }

    pub(crate) fn function_address(&mut self, id: FuncId) -> Value {
        if let Some(address) = self.lacks_got().then(|| self.load_function_address(id)).flatten() {
            return address;
        }
        let (function, pointer) = (self.reference(id), self.pointer);
        self.ins().func_addr(pointer, function)
    }

    fn reference(&mut self, id: FuncId) -> FuncRef {
        let (near, through_plt) = (self.is_position_independent(), self.lacks_got());
        *self.functions.entry(id).or_insert_with(|| {
            let function = self.module.declare_func_in_func(id, self.builder.func);
            let colocated = &mut self.builder.func.dfg.ext_funcs[function].colocated;
            *colocated = *colocated && near || through_plt;
            function
        })
    }

    /// Calls with the signature that the function was declared with.
    pub(crate) fn call_function(&mut self, id: FuncId, arguments: &[Value]) -> Vec<Value> {
        let function = self.reference(id);
        let call = self.ins().call(function, arguments);
        self.builder.inst_results(call).to_vec()
    }

    pub(crate) fn call_address(
        &mut self,
        address: Value,
        signature: Signature,
        arguments: &[Value],
    ) -> Vec<Value> {
        let signature = self.builder.import_signature(signature);
        let call = self.ins().call_indirect(signature, address, arguments);
        self.builder.inst_results(call).to_vec()
    }

    /// Calls with this signature, even if the user declared the symbol with another.
    pub(crate) fn call_as(
        &mut self,
        id: FuncId,
        signature: Signature,
        arguments: &[Value],
    ) -> Vec<Value> {
        if self.module.declarations().get_function_decl(id).signature == signature {
            return self.call_function(id, arguments);
        }
        let address = self.function_address(id);
        self.call_address(address, signature, arguments)
    }

    /// Calls a function of the C library whose arguments and result are pointers and sizes.
    pub(crate) fn call_libc(
        &mut self,
        name: &str,
        arguments: &[Value],
        results: usize,
    ) -> Result<Vec<Value>> {
        self.require_machine(self.target())?;
        let signature =
            self.signature(&vec![self.pointer; arguments.len()], &vec![self.pointer; results]);
        let id = self.import(name, &signature)?;
        Ok(self.call_as(id, signature, arguments))
    }

    /// The helper function of that name, defined by `body` if the module lacks it. The name must
    /// spell out all that the body depends on. `body` gets the parameters and gives the results.
    pub(crate) fn helper(
        &mut self,
        name: &str,
        signature: &Signature,
        body: impl FnOnce(&mut Emitter, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<FuncId> {
        if let Some(id) = self.find_function(name) {
            return Ok(id);
        }
        self.require_machine(self.target())?;
        let (mut function, mut scratch) = (Function::new(), FunctionBuilderContext::new());
        function.signature = signature.clone();
        self.build_function(FunctionBuilder::new(&mut function, &mut scratch), body)?;
        self.define_built(Some(name), function)
    }

    pub(super) fn build_function(
        &mut self,
        mut builder: FunctionBuilder,
        body: impl FnOnce(&mut Emitter, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<()> {
        let (first_value, entry) = (builder.func.dfg.num_values() as u32, builder.create_block());
        builder.append_block_params_for_function_params(entry);
        let parameters = builder.block_params(entry).to_vec();
        let mut inner = self.codegen.emitter(self.module, &mut builder);
        inner.first_value = first_value;
        inner.continue_in(entry);
        let results = body(&mut inner, &parameters)?;
        if inner.is_in_open_block() {
            inner.ins().return_(&results);
        }
        inner.require_finished()?;
        builder.seal_all_blocks();
        builder.finalize(self.module.target_config());
        Ok(())
    }

    /// Defines a function that only this module can call.
    pub(super) fn define_built(
        &mut self,
        name: Option<&str>,
        mut function: Function,
    ) -> Result<FuncId> {
        let id = match name {
            Some(name) => {
                self.module.declare_function(name, Linkage::Local, &function.signature)?
            }
            None => self.module.declare_anonymous_function(&function.signature)?,
        };
        function.name = UserFuncName::user(0, id.as_u32());
        self.module.define_function(id, &mut Context::for_function(function))?;
        Ok(id)
    }
}
