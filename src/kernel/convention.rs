//! How a kernel's function takes its arguments, and gives its results.
//!
//! A few go as in any call. More would cost Cranelift time that grows with their square, so then the
//! one argument is the address of a block of 16-byte cells: first the results', then the arguments'.

use cranelift_codegen::ir::{AbiParam, Signature, types};
use cranelift_codegen::isa::CallConv;

use super::clif::scalar_type;
use super::emit::machine::Shape;
use super::ir::Kernel;
use crate::target::{Abi, Target};

const MOST_DIRECT: usize = 32;
pub const CELL: usize = 16;
pub const RESULT_CELLS: usize = 4;

/// A *lane function* computes one element for each lane of a vector. It takes the address of rows,
/// each of which has room for a vector.
#[derive(Clone, Copy)]
pub enum Row {
    /// One word: the number of lanes.
    Count,
    /// A byte for each lane, which is 0 if its element is not wanted.
    Flags,
    Result(usize),
    Operand(usize),
}

impl Row {
    pub fn offset(self) -> i32 {
        64 * match self {
            Self::Count => 0,
            Self::Flags => 1,
            Self::Result(number) => 2 + number as i32,
            Self::Operand(number) => 4 + number as i32,
        }
    }
}

#[derive(Clone, Debug, Hash)]
pub struct Convention {
    pub arguments: Vec<Shape>,
    pub results: Vec<Shape>,
    pub uses_block: bool,
}

impl Convention {
    pub fn new(kernel: &Kernel, prefers_block: bool) -> Self {
        let one = |lane| Shape::new(lane, 1);
        let scalars = kernel.scalars.iter().copied().map(one);
        let arguments = Vec::from_iter(scalars.chain(kernel.geometry().map(|_| Shape::WORD)));
        let results = kernel.results().into_iter().map(one);
        let results = Vec::from_iter(results.chain(kernel.may_overlap.then_some(Shape::WORD)));
        // An `i128` in a signature would need an ISA flag on x86-64.
        let is_wide = arguments.iter().chain(&results).any(|shape| shape.lane.bytes == 16);
        let uses_block =
            prefers_block || is_wide || arguments.len() > MOST_DIRECT || results.len() > 2;
        Self { arguments, results, uses_block }
    }

    /// Where in the block an argument is, if there is a block.
    pub fn offset(&self, argument: usize) -> Option<i32> {
        self.uses_block.then_some(((RESULT_CELLS + argument) * CELL) as i32)
    }

    pub fn result_offset(result: usize) -> i32 {
        (result * CELL) as i32
    }

    pub fn block_bytes(&self) -> u32 {
        ((RESULT_CELLS + self.arguments.len()) * CELL) as u32
    }

    pub fn signature(&self, target: &Target) -> Signature {
        let list = |shapes: &[Shape]| {
            shapes.iter().map(|it| AbiParam::new(scalar_type(it.lane))).collect()
        };
        let (params, returns) = match self.uses_block {
            true => (vec![AbiParam::new(types::I64)], Vec::new()),
            false => (list(&self.arguments), list(&self.results)),
        };
        // Only generated code calls a kernel, so x86-64 needs but one convention.
        let call_conv =
            if target.abi() == Abi::X64Windows { CallConv::SystemV } else { target.call_conv() };
        Signature { params, returns, call_conv }
    }
}
