//! Position-independent references on s390x.
//!
//! Cranelift's back end ignores `is_pic` there, and puts the absolute address of anything that is
//! not colocated into the code. A colocated call goes through the PLT, and so reaches any function.
//! There is no such form for an address, which is therefore read from a word of data.

use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use cranelift_module::{DataDescription, FuncId, FuncOrDataId, Linkage};

use super::Emitter;
use super::symbols::is_position_independent;
use crate::target::Abi;

pub(super) fn lacks_got(f: &Emitter) -> bool {
    f.target().abi() == Abi::S390x && is_position_independent(f)
}

/// `None` only if the module refuses the word.
pub(super) fn load_function_address(f: &mut Emitter, function: FuncId) -> Option<Value> {
    let name = format!("fortlift.address.{}", function.as_u32());
    let word = match f.module.get_name(&name) {
        Some(FuncOrDataId::Data(word)) => word,
        _ => {
            let word = f.module.declare_data(&name, Linkage::Local, false, false).ok()?;
            let mut data = DataDescription::new();
            data.define([0; 8].into());
            data.set_align(8);
            let function = f.module.declare_func_in_data(function, &mut data);
            data.write_function_addr(0, function);
            f.module.define_data(word, &data).ok()?;
            word
        }
    };
    let (word, pointer) = (f.module.declare_data_in_func(word, f.builder.func), f.pointer);
    let word = f.ins().symbol_value(pointer, word);
    Some(f.ins().load(pointer, MemFlagsData::trusted(), word, 0))
}
