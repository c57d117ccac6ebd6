//! What is known of an expression's nodes before its loops run: their extents, and the memory or
//! the values that stand for them.

use super::expression::{Expression, Identity, Term};
use super::movement::Move;
use crate::call::failure::report;
use crate::clif::index::{compare, multiply, select};
use crate::clif::{Emitter, Index};
use crate::descriptor::embox::overflows;
use crate::descriptor::{Packed, Scalar, Temporary, View};
use crate::error::Result;
use crate::kernel::{ir::NodeId, launch::Job};
use cranelift_codegen::ir::condcodes::IntCC;
use smallvec::SmallVec;
use std::collections::{HashMap, HashSet};

/// A dimension that is broadcast has no extent.
pub(super) type Extents = SmallVec<[Option<Index>; 2]>;

pub(super) enum Leaf<'s> {
    View(&'s View),
    Scalar(Scalar),
}

pub(super) enum Held {
    Scalar(Scalar),
    Temporary(Temporary),
    Copy(Packed),
}

#[derive(Default)]
pub(super) struct Settled {
    name: &'static str,
    pub shapes: HashMap<Identity, Extents>,
    held: HashMap<Identity, Held>,
    /// Copies that have been replaced by a copy of themselves.
    spent: Vec<Held>,
    /// The order in which nodes came to be held, which keeps the code the same from run to run.
    order: Vec<Identity>,
    compared: HashSet<(Index, Index)>,
}

impl Held {
    fn release(self, f: &mut Emitter) -> Result<()> {
        match self {
            Self::Scalar(_) => Ok(()),
            Self::Temporary(temporary) => f.free(temporary),
            Self::Copy(copy) => f.copy_out(copy),
        }
    }
}

impl Settled {
    /// Its reports are in the name of a statement or an intrinsic.
    pub fn named(name: &'static str) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn release_all(mut self, f: &mut Emitter) -> Result<()> {
        std::mem::take(&mut self.order).into_iter().try_for_each(|node| self.release(f, node))?;
        self.spent.into_iter().try_for_each(|held| held.release(f))
    }

    /// The memory or the value that stands for a node.
    pub fn leaf<'s>(&'s self, node: &'s Expression) -> Option<Leaf<'s>> {
        match (self.held.get(&node.identity()), node.term()) {
            (Some(Held::Scalar(scalar)), _) | (_, Term::Scalar(scalar)) => {
                Some(Leaf::Scalar(*scalar))
            }
            (Some(Held::Temporary(temporary)), _) => Some(Leaf::View(temporary)),
            (Some(Held::Copy(copy)), _) => Some(Leaf::View(copy)),
            (_, Term::View(view)) => Some(Leaf::View(view)),
            _ => None,
        }
    }

    /// Whether a node is in memory of ours, which no destination can overlap.
    pub fn is_private(&self, node: &Expression) -> bool {
        matches!(self.held.get(&node.identity()), Some(Held::Temporary(_)))
    }

    /// Lets a copy stand for a node from now on.
    pub fn replace(&mut self, node: &Expression, copy: Packed) {
        self.hold(node, Held::Copy(copy));
    }

    /// The value of a scalar integer that has been kept.
    pub fn index(&self, node: &Expression) -> Option<Index> {
        match self.leaf(node) {
            Some(Leaf::Scalar(scalar)) => Some(scalar.value().into()),
            _ => node.constant().map(|number| (number as i64).into()),
        }
    }

    /// Those of a node that has none open.
    pub fn extents(&self, node: &Expression) -> Vec<Index> {
        self.shapes[&node.identity()].iter().flatten().copied().collect()
    }

    /// The lower bound and the extent of the dimension that a node subscripts, if it does.
    pub fn bounds(&self, job: &mut Job, node: &Expression) -> Option<[NodeId; 2]> {
        let Term::Move(Move::Subscript { axis, lower_bound }) = *node.term() else { return None };
        Some([lower_bound, self.extents(&node.operands()[1])[axis]].map(|index| job.index(index)))
    }

    /// The shape of these together, which has none open. It is reported if they do not conform.
    pub fn conform(&mut self, f: &mut Emitter, nodes: &[&Expression]) -> Result<Vec<Index>> {
        Ok(self.together(f, nodes.iter().copied())?.into_iter().flatten().collect())
    }

    pub fn check_equal(&mut self, f: &mut Emitter, a: Index, b: Index) -> Result<()> {
        if a == b || !self.compared.insert((a, b)) {
            return Ok(());
        }
        let differ = compare(f, IntCC::NotEqual, a, b);
        report(
            f,
            differ,
            &format!("{}: the shapes do not conform: extents {{}} and {{}}", self.name),
            &[a, b],
        )
    }

    pub fn together<'e>(
        &mut self,
        f: &mut Emitter,
        nodes: impl IntoIterator<Item = &'e Expression>,
    ) -> Result<Extents> {
        let mut all = Extents::new();
        for node in nodes.into_iter().filter(|node| node.rank() > 0) {
            all.resize(node.rank(), None);
            self.meet(f, &mut all, self.shapes[&node.identity()].clone())?;
        }
        Ok(all)
    }

    pub fn meet(&mut self, f: &mut Emitter, all: &mut Extents, other: Extents) -> Result<()> {
        for (own, other) in all.iter_mut().zip(other) {
            own.zip(other).map(|(a, b)| self.check_equal(f, a, b)).transpose()?;
            *own = own.or(other);
        }
        Ok(())
    }

    pub fn hold(&mut self, node: &Expression, held: Held) {
        self.order.push(node.identity());
        self.spent.extend(self.held.insert(node.identity(), held));
    }

    pub fn release(&mut self, f: &mut Emitter, node: Identity) -> Result<()> {
        self.held.remove(&node).map_or(Ok(()), |held| held.release(f))
    }
}

/// The number of elements, or `i64::MAX` if there are more.
pub(super) fn size_of(f: &mut Emitter, shape: &[Index]) -> Index {
    shape.iter().fold(1.into(), |size, extent| {
        let (is_beyond, product) = (overflows(f, size, *extent), multiply(f, size, *extent));
        select(f, is_beyond, i64::MAX, product)
    })
}
