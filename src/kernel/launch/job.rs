//! A kernel under construction, with the values that it will be given.

use std::collections::HashMap;

use cranelift_codegen::ir::Value;
use cranelift_module::FuncId;
use smallvec::SmallVec;

use crate::clif::index::{compare, multiply, select};
use crate::clif::{Emitter, Index};
use crate::descriptor::View;
use crate::kernel::ir::{Element, Graph, Lane, NodeId, Parts, Term};

/// A scalar argument.
#[derive(Clone, Copy, Debug)]
pub enum Given {
    Value(Value),
    Bits(u128),
}

/// An operand's place in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    pub element: Element,
    pub base: Index,
    pub offset: i64,
    /// One for each of the job's axes.
    pub strides: SmallVec<[Index; 4]>,
    /// Bit `i` is set if axis `i` is known to go on where the one before it ends.
    pub continues: u32,
}

impl Array {
    pub fn of(view: &View, element: Element) -> Self {
        let strides = view.dimensions.iter().map(|dimension| dimension.stride).collect();
        let continues = (1 << view.contiguous_dimensions()) - 1;
        Self { element, base: view.base.base.into(), offset: view.base.offset, strides, continues }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub graph: Graph,
    /// Those of the inner axes, then of the outer ones.
    pub extents: SmallVec<[Index; 4]>,
    pub inner: usize,
    pub is_backward: bool,
    /// Whether the operand that is written may share memory with others.
    pub may_overlap: bool,
    pub(super) scalars: Vec<(Lane, Given)>,
    pub(super) arrays: Vec<Array>,
    numbers: HashMap<Array, usize>,
    values: HashMap<(Value, Lane), NodeId>,
    /// Each lane function's address.
    pub(super) functions: HashMap<FuncId, Value>,
}

impl Job {
    /// All its axes are inner ones.
    pub fn new(extents: impl IntoIterator<Item = Index>) -> Self {
        let extents = SmallVec::from_iter(extents);
        Self { inner: extents.len(), extents, ..Self::default() }
    }

    /// Equal literals stay apart, so that the kernel does not depend on their values.
    pub fn scalar(&mut self, lane: Lane, given: Given) -> NodeId {
        let mut add = || {
            self.scalars.push((lane, given));
            self.graph.node(lane, Term::Argument(self.scalars.len() - 1))
        };
        match given {
            Given::Value(value) => *self.values.entry((value, lane)).or_insert_with(add),
            Given::Bits(_) => add(),
        }
    }

    /// As an `INTEGER(8)`.
    pub fn index(&mut self, index: Index) -> NodeId {
        let given = match index {
            Index::Value(value) => Given::Value(value),
            Index::Constant(number) => Given::Bits((number as u64).into()),
        };
        self.scalar(Lane::I64, given)
    }

    pub fn operand(&mut self, array: Array) -> usize {
        *self.numbers.entry(array).or_insert_with_key(|array| {
            self.arrays.push(array.clone());
            self.arrays.len() - 1
        })
    }

    pub fn load(&mut self, array: Array) -> Parts {
        let (element, operand) = (array.element, self.operand(array));
        let load = |part| self.graph.node(element.lane(), Term::Load { operand, part });
        (0..element.parts()).map(load).collect()
    }

    /// An element's place among those of the inner axes, in array element order and from 1.
    pub fn position(&mut self, f: &mut Emitter) -> NodeId {
        let mut strides = SmallVec::from_elem(Index::from(0), self.extents.len());
        for axis in 0..self.inner {
            strides[axis] = match axis.checked_sub(1) {
                Some(before) => multiply(f, strides[before], self.extents[before]),
                None => 1.into(),
            };
        }
        let continues = (1 << self.inner) - 1;
        self.load(Array {
            element: Element::Position,
            base: 0.into(),
            offset: 1,
            strides,
            continues,
        })[0]
    }

    /// Leaves the scalars alone, and gives the extents that it had.
    pub fn without_axes(&mut self) -> SmallVec<[Index; 4]> {
        self.arrays.iter_mut().for_each(|array| array.strides.clear());
        self.inner = 0;
        std::mem::take(&mut self.extents)
    }

    /// Makes one axis the only outer one.
    pub fn across(&mut self, axis: usize) {
        self.extents[axis..].rotate_left(1);
        for array in &mut self.arrays {
            array.strides[axis..].rotate_left(1);
            array.continues &= (1 << axis) - 1;
        }
        self.inner = self.extents.len() - 1;
        self.numbers.clear();
    }

    /// Makes one axis the only inner one. `dim` counts from 1, and is in range.
    pub fn along(&mut self, f: &mut Emitter, dim: Index) {
        use cranelift_codegen::ir::condcodes::IntCC::SignedGreaterThan;
        for axis in (1..self.extents.len()).rev() {
            let moves = compare(f, SignedGreaterThan, dim, axis as i64);
            let lists = self.arrays.iter_mut().map(|array| &mut array.strides);
            for list in lists.chain([&mut self.extents]) {
                let (before, here) = (list[axis - 1], list[axis]);
                (list[axis - 1], list[axis]) =
                    (select(f, moves, here, before), select(f, moves, before, here));
            }
        }
        for array in &mut self.arrays {
            array.continues = dim.constant().map_or(0, |dim| {
                let (earlier, later) =
                    (array.continues & ((1 << (dim - 1)) - 1), array.continues >> (dim + 1));
                earlier << 1 | later << (dim + 1)
            });
        }
        self.inner = 1;
        self.numbers.clear();
    }
}
