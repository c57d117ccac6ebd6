//! Runs a few emitted operations once, on buffers.

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use fortlift::{CValue, Emitter, Result, host::Jit};

use super::numbers::Buffer;
use crate::support::Outcome;

/// `body` gets the address of each buffer. Each value that it gives comes back in a buffer.
pub fn run<const N: usize>(
    jit: &mut Jit,
    buffers: &mut [Buffer; N],
    body: impl FnOnce(&mut Emitter, [Value; N]) -> Result<Vec<Option<CValue>>>,
) -> Outcome<Vec<Buffer>> {
    const SIZE: usize = size_of::<Buffer>();
    let name = format!("case{}", jit.module().declarations().get_functions().count());
    let mut results = Vec::new();
    let id = jit.define(&name, &Prototype::new([CType::Pointer, CType::Pointer]), |f, given| {
        let (input, output) = (given[0].scalar()?, given[1].scalar()?);
        let addresses = std::array::from_fn(|n| f.ins().iadd_imm_s(input, (n * SIZE) as i64));
        for value in body(f, addresses)? {
            let mut offset = (results.len() * SIZE) as i32;
            results.push(Buffer::ZERO);
            let parts = match value.expect("the call has no result") {
                CValue::Pair(real, imaginary) => vec![real, imaginary],
                other => vec![other.scalar()?],
            };
            for part in parts {
                f.ins().store(MemFlagsData::trusted(), part, output, offset);
                offset += f.builder().func.dfg.value_type(part).bytes() as i32;
            }
        }
        Ok(None)
    })?;
    let function = jit.function::<fn(*mut Buffer, *mut Buffer)>(id)?;
    // SAFETY: the body stays within its buffers, and there is one for each result.
    unsafe { function.try_call(buffers.as_mut_ptr(), results.as_mut_ptr()) }?;
    Ok(results)
}
