//! Runs a job: as straight code if it is small and constant, and else by a call of its kernel.

mod axes;
pub(crate) mod calls;
pub(super) mod define;
mod job;
pub(crate) mod product;
pub(crate) mod threads;

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC};
use smallvec::SmallVec;

use super::clif::{Cranelift, Frame, pattern, raw, scalar_type, shaped};
use super::convention::Convention;
use super::emit::{self, machine::Shape, machine::Word};
use super::ir::{Element, Geometry, Kernel, Stage};
use crate::clif::index::{add, compare, materialize};
use crate::clif::{Emitter, Index, OWN, memory::passing_block, symbols::call_function};
use crate::descriptor::temporary::report_no_memory;
use crate::error::Result;
pub(crate) use define::Level;
pub(crate) use job::{Array, Given, Job};

/// Straight code has at most this many elements, and this many nodes for all of them.
const STRAIGHT_ELEMENTS: i64 = 16;
const STRAIGHT_NODES: i64 = 256;

/// A kernel, and the values that it is given.
pub(super) struct Bound {
    pub kernel: Kernel,
    scalars: Vec<Value>,
    extents: SmallVec<[Index; 4]>,
    arrays: Vec<Array>,
}

impl Job {
    /// Whether it becomes straight code, which takes the elements in order.
    pub fn is_straight(&self) -> bool {
        let most = STRAIGHT_ELEMENTS.min(STRAIGHT_NODES / self.graph.nodes().len().max(1) as i64);
        let count = self
            .extents
            .iter()
            .try_fold(1_i64, |count, it| count.checked_mul(it.constant()?.max(1)));
        self.extents.is_empty() || count.is_some_and(|count| count <= most)
    }

    /// Gives the outcome, unless there is a destination for it. `stem` names the kernel.
    pub fn run(
        mut self,
        f: &mut Emitter,
        stem: &str,
        stages: Vec<Stage>,
        destination: Option<usize>,
    ) -> Result<Vec<Value>> {
        let is_straight = self.is_straight();
        // Loops take their order from an operand.
        if self.arrays.is_empty() && !is_straight {
            self.position(f);
        }
        if !is_straight {
            self.simplify(f, stages.iter().all(Stage::is_free));
        }
        let Self { mut graph, extents, inner, is_backward, may_overlap, scalars, arrays, .. } =
            self;
        let fuses = f.codegen.fuses && Level::of(f).has_fma;
        if fuses {
            graph.fuse_products();
        }
        let memories = arrays.iter().filter(|array| array.element != Element::Position).count();
        let kernel = Kernel {
            graph,
            scalars: scalars.iter().map(|(lane, _)| *lane).collect(),
            operands: arrays.iter().map(Array::operand).collect(),
            inner,
            outer: extents.len() - inner,
            stages,
            destination,
            is_backward,
            may_overlap: may_overlap && memories > 1,
            fuses,
        };
        let scalars = scalars.into_iter().map(|(lane, given)| match given {
            Given::Value(value) => value,
            Given::Bits(bits) => pattern(f, scalar_type(lane), bits),
        });
        let bound = Bound { kernel, scalars: scalars.collect(), extents, arrays };
        if is_straight { bound.straight(f) } else { threads::call(f, stem, &bound) }
    }
}

impl Bound {
    /// Each word of the geometry, as an index and a number to add to it.
    fn geometry(&self) -> impl Iterator<Item = (Index, i64)> {
        self.kernel.geometry().map(|word| match word {
            Geometry::Extent(axis) => (self.extents[axis], 0),
            Geometry::Base(operand) => (self.arrays[operand].base, self.arrays[operand].offset),
            Geometry::Stride { operand, axis } => (self.arrays[operand].strides[axis], 0),
        })
    }

    fn straight(&self, f: &mut Emitter) -> Result<Vec<Value>> {
        let words = self.geometry().map(|(index, offset)| match index {
            Index::Value(value) => Word::from(shaped(value, Shape::WORD)).plus(offset),
            Index::Constant(number) => Word::from(number).plus(offset),
        });
        let frame = Frame::Inline(&self.scalars, &self.kernel.scalars);
        let results = Cranelift::run(f, frame, |machine| {
            emit::straight(machine, &self.kernel, words.collect())
        })?;
        Ok(results.into_iter().map(raw).collect())
    }

    fn arguments(&self, f: &mut Emitter) -> Vec<Value> {
        let words = self.geometry().map(|(index, offset)| {
            let word = add(f, index, offset);
            materialize(f, word)
        });
        self.scalars.iter().copied().chain(words).collect()
    }

    /// Writes the arguments to a block, which has room for more bytes after them.
    fn fill_block(&self, f: &mut Emitter, convention: &Convention, more: u32) -> Value {
        let block = passing_block(f, convention.block_bytes() + more);
        for (number, argument) in self.arguments(f).into_iter().enumerate() {
            convention.offset(number).map(|offset| f.ins().store(OWN, argument, block, offset));
        }
        block
    }

    fn call(&self, f: &mut Emitter, stem: &str, prefers_block: bool) -> Result<Vec<Value>> {
        let convention = Convention::new(&self.kernel, prefers_block);
        let function = define::function(f, stem, &self.kernel, &convention)?;
        let mut results = if convention.uses_block {
            let block = self.fill_block(f, &convention, 0);
            call_function(f, function, &[block]);
            let read = |(number, shape): (usize, &Shape)| {
                f.ins().load(scalar_type(shape.lane), OWN, block, Convention::result_offset(number))
            };
            convention.results.iter().enumerate().map(read).collect()
        } else {
            let arguments = self.arguments(f);
            call_function(f, function, &arguments)
        };
        if let Some(wanted) = results.pop_if(|_| self.kernel.may_overlap) {
            let failed = compare(f, IntCC::NotEqual, wanted, 0);
            report_no_memory(f, failed, wanted.into(), "a temporary")?;
        }
        Ok(results)
    }
}
