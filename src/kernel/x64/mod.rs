//! The back end that writes x86-64 code itself, for AVX2 with FMA and for AVX-512.
//!
//! Every lane lives in a vector register, even a lone integer, and the bytes beyond a value's lanes
//! are anything. A mask is a vector of 0 and -1 under AVX2, and a mask register under AVX-512.

mod allocate;
mod arithmetic;
mod assemble;
mod builder;
mod convert;
mod edges;
mod encode;
mod function;
mod instruction;
mod lanes;
#[cfg(feature = "internals")]
pub mod listing;
mod liveness;
mod machine;
mod opcodes;
mod places;
mod simplify;

use cranelift_module::{FuncId, ModuleReloc};

use super::convention::Convention;
use super::emit::machine::Machine;
use super::ir::{Class, Kernel, Operation, Term};
use super::schedule::Vectors;

/// How a kernel allocates a temporary, and frees it: each a weak hook, and the function behind it.
pub struct Heap {
    pub functions: [(Option<FuncId>, FuncId); 2],
    pub is_position_independent: bool,
}

/// The boundary that code must start on, for the sake of its constants.
pub const ALIGNMENT: u64 = 64;

pub struct Assembled {
    pub code: Vec<u8>,
    pub relocations: Vec<ModuleReloc>,
    #[cfg(feature = "internals")]
    trace: Vec<instruction::Instruction<instruction::Register>>,
}

/// Whether vector registers can do all that a kernel does.
pub fn takes(kernel: &Kernel) -> bool {
    let nodes = kernel.graph.nodes().all(|(_, node)| match node.term {
        Term::Apply(Operation::Divide, _) if node.lane.class == Class::Unsigned => {
            node.lane.bytes < 4
        }
        Term::Apply(Operation::Divide, _) if !node.lane.is_real() => node.lane.bytes < 8,
        _ => node.lane.bytes < 16,
    });
    nodes && kernel.operands.iter().all(|operand| operand.element.lane().bytes < 16)
}

/// A body that allocates needs a heap.
pub fn compile(
    vectors: Vectors,
    convention: &Convention,
    heap: Option<&Heap>,
    may_unwind: bool,
    body: &dyn Fn(&mut dyn Machine),
) -> Assembled {
    let mut machine = builder::X64::new(vectors, convention, may_unwind);
    body(&mut machine);
    let mut function = machine.into_function();
    simplify::simplify(&mut function);
    allocate::allocate(function, vectors.bytes(), heap)
}
