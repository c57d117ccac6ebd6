//! What the library puts in the user's module. The module's own names are the only record of it,
//! so each helper and each string is defined once, however many emitters there are.

use std::hash::{DefaultHasher, Hash, Hasher};

use cranelift_codegen::ir::{
    AbiParam, FuncRef, GlobalValueData, InstBuilder, Signature, Type, Value,
};
use cranelift_module::{DataDescription, DataId, FuncId, FuncOrDataId, Linkage, ModuleError};
use target_lexicon::{Architecture, BinaryFormat};

use super::{Emitter, names::require_callable, validate::require_open_block};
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

/// What the name of a text starts with.
pub(crate) const TEXT_PREFIX: &str = "fortlift.text.";

/// A `Jit` links `fortlift.c.tan` to the `tan` outside it, whatever its user has named so. It
/// declares the bare prefix to say that it does.
pub(crate) const C_PREFIX: &str = "fortlift.c.";

impl Emitter<'_, '_> {
    /// The address of these bytes, followed by a zero byte, in the module's read-only data.
    pub fn text(&mut self, bytes: impl AsRef<[u8]>) -> Result<Value> {
        require_open_block(self)?;
        let bytes = bytes.as_ref();
        let [high, low] = [0_u8, 1].map(|seed| {
            let mut hasher = DefaultHasher::new();
            (seed, bytes).hash(&mut hasher);
            hasher.finish()
        });
        let name = format!("{TEXT_PREFIX}{high:016x}{low:016x}");
        let id = own_data(self, &name, false, |_, data| {
            data.define([bytes, &[0]].concat().into());
            // Enough for characters of kind 4, and for s390x's relative addresses.
            data.set_align(4);
        })?;
        Ok(data_address(self, id))
    }
}

/// The data object of that name, which `describe` fills in if the module lacks it.
pub(crate) fn own_data(
    f: &mut Emitter,
    name: &str,
    writable: bool,
    describe: impl FnOnce(&Emitter, &mut DataDescription),
) -> Result<DataId> {
    if let Some(FuncOrDataId::Data(id)) = f.module.get_name(name) {
        return Ok(id);
    }
    let mut data = DataDescription::new();
    describe(f, &mut data);
    let id = f.module.declare_data(name, Linkage::Local, writable, false)?;
    Ok(f.module.define_data(id, &data).map(|()| id)?)
}

pub(crate) fn data_address(f: &mut Emitter, id: DataId) -> Value {
    let (near, pointer) = (is_position_independent(f), f.pointer);
    let symbol = *f.data.entry(id).or_insert_with(|| {
        let symbol = f.module.declare_data_in_func(id, f.builder.func);
        if let GlobalValueData::Symbol { colocated, .. } = &mut f.builder.func.global_values[symbol]
        {
            *colocated &= near;
        }
        symbol
    });
    f.ins().symbol_value(pointer, symbol)
}

/// The address of the source file's name.
pub(crate) fn source_file(f: &mut Emitter) -> Result<Value> {
    let file = std::mem::take(&mut f.file);
    let address = f.text(&*file);
    f.file = file;
    address
}

/// A JIT is never position-independent, and may map its parts further apart than a relative
/// reference reaches.
pub(crate) fn is_position_independent(f: &Emitter) -> bool {
    f.module.isa().flags().is_pic()
}

/// Refuses to make calls unless the module compiles for this target's machine.
pub(crate) fn require_machine(f: &Emitter, target: &Target) -> Result<()> {
    target.require_backend()?;
    let actual = f.module.isa().triple();
    ensure!(
        actual.architecture == target.triple().architecture,
        UnsupportedTarget,
        "code for {target} cannot go in a module for {actual}"
    );
    // cranelift-object panics on the relocations that such code has.
    let coff = actual.binary_format == BinaryFormat::Coff;
    let arm = matches!(actual.architecture, Architecture::Aarch64(_));
    ensure!(
        !(coff && arm && is_position_independent(f)),
        Unsupported,
        "Cranelift cannot write position-independent code for {actual}; turn is_pic off"
    );
    Ok(())
}

/// A signature of scalars that every ABI passes as Cranelift does: pointers, `i64` and floats.
pub(crate) fn signature(f: &Emitter, parameters: &[Type], results: &[Type]) -> Signature {
    let list = |types: &[Type]| types.iter().copied().map(AbiParam::new).collect();
    Signature {
        params: list(parameters),
        returns: list(results),
        call_conv: f.target().call_conv(),
    }
}

pub(crate) fn find_function(f: &Emitter, name: &str) -> Option<FuncId> {
    match f.module.get_name(name)? {
        FuncOrDataId::Func(id) => Some(id),
        FuncOrDataId::Data(_) => None,
    }
}

/// The function of that name, whatever signature it was first declared with.
pub(crate) fn import(f: &mut Emitter, name: &str, signature: &Signature) -> Result<FuncId> {
    require_callable(f, name)?;
    find_or_import(f, name, signature)
}

/// The same for a function of the C library that the user did not ask for by name.
pub(crate) fn import_from_c(f: &mut Emitter, name: &str, signature: &Signature) -> Result<FuncId> {
    match find_function(f, C_PREFIX) {
        Some(_) => find_or_import(f, &format!("{C_PREFIX}{name}"), signature),
        None => import(f, name, signature),
    }
}

fn find_or_import(f: &mut Emitter, name: &str, signature: &Signature) -> Result<FuncId> {
    match find_function(f, name) {
        Some(id) => Ok(id),
        None => Ok(f.module.declare_function(name, Linkage::Import, signature)?),
    }
}

/// The address of a function that the host may offer to JIT code: null at run time if it does
/// not, and `None` in an object file: one that is position-independent, or for AArch64 Windows.
pub(crate) fn hook(f: &mut Emitter, name: &str, signature: &Signature) -> Result<Option<Value>> {
    hook_function(f, name, signature)?.map(|id| function_address(f, id)).transpose()
}

pub(super) fn hook_function(
    f: &mut Emitter,
    name: &str,
    signature: &Signature,
) -> Result<Option<FuncId>> {
    if is_position_independent(f) || f.target().abi() == Abi::Arm64Windows {
        return Ok(None);
    }
    // The user may have declared the name already. That is no error, since the hook is optional.
    Ok(match f.module.get_name(name) {
        Some(FuncOrDataId::Func(id)) => Some(id),
        Some(FuncOrDataId::Data(_)) => None,
        None => Some(f.module.declare_function(name, Linkage::Preemptible, signature)?),
    })
}

/// Cranelift ignores `is_pic` on s390x, and writes the absolute address of all that is not
/// colocated. So there a call is colocated, to go through the PLT, and an address is read from data.
fn lacks_got(f: &Emitter) -> bool {
    f.target().abi() == Abi::S390x && is_position_independent(f)
}

pub(crate) fn function_address(f: &mut Emitter, id: FuncId) -> Result<Value> {
    let pointer = f.pointer;
    if !lacks_got(f) {
        let function = reference(f, id);
        return Ok(f.ins().func_addr(pointer, function));
    }
    let word = own_data(f, &format!("fortlift.address.{}", id.as_u32()), false, |f, data| {
        data.define([0; 8].into());
        data.set_align(8);
        let function = f.module.declare_func_in_data(id, data);
        data.write_function_addr(0, function);
    })?;
    let word = data_address(f, word);
    Ok(f.ins().load(pointer, super::OWN, word, 0))
}

fn reference(f: &mut Emitter, id: FuncId) -> FuncRef {
    let (near, through_plt) = (is_position_independent(f), lacks_got(f));
    *f.functions.entry(id).or_insert_with(|| {
        let function = f.module.declare_func_in_func(id, f.builder.func);
        let colocated = &mut f.builder.func.dfg.ext_funcs[function].colocated;
        *colocated = *colocated && near || through_plt;
        function
    })
}

/// Calls with the signature that the function was declared with.
pub(crate) fn call_function(f: &mut Emitter, id: FuncId, arguments: &[Value]) -> Vec<Value> {
    let function = reference(f, id);
    let call = f.ins().call(function, arguments);
    f.builder.inst_results(call).to_vec()
}

pub(crate) fn call_address(
    f: &mut Emitter,
    address: Value,
    signature: Signature,
    arguments: &[Value],
) -> Vec<Value> {
    let signature = f.builder.import_signature(signature);
    let call = f.ins().call_indirect(signature, address, arguments);
    f.builder.inst_results(call).to_vec()
}

/// Calls with this signature, even if the user declared the symbol with another.
pub(crate) fn call_as(
    f: &mut Emitter,
    id: FuncId,
    signature: Signature,
    arguments: &[Value],
) -> Result<Vec<Value>> {
    if f.module.declarations().get_function_decl(id).signature == signature {
        return Ok(call_function(f, id, arguments));
    }
    function_address(f, id).map(|address| call_address(f, address, signature, arguments))
}

/// Calls a function of the C library whose arguments and result are pointers and sizes.
pub(crate) fn call_libc(
    f: &mut Emitter,
    name: &str,
    arguments: &[Value],
    results: usize,
) -> Result<Vec<Value>> {
    require_machine(f, f.target())?;
    let signature = signature(f, &vec![f.pointer; arguments.len()], &vec![f.pointer; results]);
    let id = import_from_c(f, name, &signature)?;
    call_as(f, id, signature, arguments)
}
