//! For this crate's own tests: kernels as data, their interpreter, and the code made of them.

use cranelift_codegen::ir::Value;
use cranelift_module::FuncId;

use super::convention::Convention;
pub use super::convention::{CELL, RESULT_CELLS};
pub use super::ir::interpret::{Bindings, interpret};
pub use super::ir::*;
pub use super::x64::listing::Listed;
use super::{emit, launch, schedule::Vectors, x64};
use crate::{Emitter, Result, clif::symbols::call_function};

/// Calls a kernel on a block of cells: its results, its scalars, and its geometry.
pub fn call(f: &mut Emitter, kernel: &Kernel, block: Value) -> Result<()> {
    let function = launch::define::function(f, "Test", kernel, &Convention::new(kernel, true));
    function.map(|function| _ = call_function(f, function, &[block]))
}

/// The instructions of a kernel for vectors of 256 or 512 bits, unless Cranelift would compile it.
pub fn listing(kernel: &Kernel, bits: u32) -> Option<Vec<Listed>> {
    let vectors = if bits == 512 { Vectors::Avx512 } else { Vectors::Avx2 };
    let heap =
        x64::Heap { functions: [(None, FuncId::from_u32(0)); 2], is_position_independent: true };
    let compile = || {
        x64::compile(vectors, &Convention::new(kernel, false), Some(&heap), false, &|machine| {
            emit::function(machine, kernel, vectors)
        })
    };
    x64::takes(kernel).then(|| compile().listing())
}
