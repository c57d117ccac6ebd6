//! What comes before an expression's own loops: its shapes are found and compared, its scalars are
//! read, and the intrinsics that need a whole array are computed.

use std::collections::{HashMap, HashSet};

use cranelift_codegen::ir::{condcodes::IntCC, types};
use smallvec::SmallVec;

use super::expression::{Expression, Identity, Term, nodes};
use super::shape::without;
use super::{compute::value_of, movement::Move, packing, store::store, whole::Whole};
use crate::call::failure::report;
use crate::clif::index::{compare, constant_behind, integer, max, multiply, select, widen};
use crate::clif::{Emitter, Index};
use crate::descriptor::embox::overflows;
use crate::descriptor::{Intent, Packed, Scalar, Temporary, View};
use crate::descriptor::{temporary::temporary_of, view::check_extents};
use crate::error::Result;
use crate::kernel::{ir::NodeId, launch::Job};
use crate::types::ElementType;

/// A dimension that is broadcast has no extent.
type Extents = SmallVec<[Option<Index>; 2]>;

pub(super) enum Leaf<'s> {
    View(&'s View),
    Scalar(Scalar),
}

enum Held {
    Scalar(Scalar),
    Temporary(Temporary),
    Copy(Packed),
}

#[derive(Default)]
pub(super) struct Settled {
    name: &'static str,
    shapes: HashMap<Identity, Extents>,
    held: HashMap<Identity, Held>,
    /// Copies that have been replaced by a copy of themselves.
    spent: Vec<Held>,
    /// The order in which nodes came to be held, which keeps the code the same from run to run.
    order: Vec<Identity>,
    compared: HashSet<(Index, Index)>,
}

/// Runs `body` once all is settled, and then frees what that took. `left` is not computed: `body`
/// will store it. Reports are in the name of a statement or an intrinsic.
pub(super) fn settled<T>(
    f: &mut Emitter,
    name: &'static str,
    (roots, left): (&[&Expression], Option<&Expression>),
    body: impl FnOnce(&mut Emitter, &mut Settled) -> Result<T>,
) -> Result<T> {
    let (mut it, nodes) = (Settled { name, ..Settled::default() }, nodes(roots)?);
    let is_elementwise =
        !nodes.iter().any(|node| matches!(node.term(), Term::Move(_) | Term::Whole(_)));
    let (mut checked, mut ends) = (HashSet::new(), ends(&nodes, roots, left));
    for (place, node) in nodes.iter().enumerate() {
        // Where all must have one shape, the first stands for them.
        if let Term::View(view) | Term::Place(view) = node.term()
            && view.rank() > 0
            && (checked.is_empty() || !is_elementwise)
            && checked.insert(Vec::from_iter(view.shape()))
        {
            check_extents(f, name, view)?;
        }
        let shape = it.shape_of(f, node)?;
        it.shapes.insert(node.identity(), shape);
        if left.is_none_or(|left| left.identity() != node.identity()) {
            it.compute(f, node)?;
        }
        ends.remove(&place).into_iter().flatten().try_for_each(|done| it.release(f, done))?;
    }
    let result = body(f, &mut it)?;
    std::mem::take(&mut it.order).into_iter().try_for_each(|node| it.release(f, node))?;
    it.spent.into_iter().try_for_each(|held| held.release(f)).map(|()| result)
}

/// For each node's place: the whole arrays that are not read once it has been computed.
fn ends(
    nodes: &[&Expression],
    roots: &[&Expression],
    left: Option<&Expression>,
) -> HashMap<usize, Vec<Identity>> {
    let is_whole = |node: &Expression| matches!(node.term(), Term::Whole(_));
    let mut ends = HashMap::<_, Vec<_>>::new();
    if !nodes.iter().any(|node| is_whole(node)) {
        return ends;
    }
    let mut last =
        HashMap::<_, _>::from_iter(roots.iter().map(|root| (root.identity(), usize::MAX)));
    for (place, node) in nodes.iter().enumerate().rev() {
        let (own, is_left) =
            (last[&node.identity()], left.is_some_and(|it| it.identity() == node.identity()));
        if is_whole(node) && node.rank() > 0 {
            ends.entry(own).or_default().push(node.identity());
        }
        let read = if is_whole(node) && !is_left { place } else { own };
        for operand in node.operands() {
            last.entry(operand.identity()).and_modify(|it| *it = read.max(*it)).or_insert(read);
        }
    }
    ends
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

    fn together<'e>(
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

    fn meet(&mut self, f: &mut Emitter, all: &mut Extents, other: Extents) -> Result<()> {
        for (own, other) in all.iter_mut().zip(other) {
            own.zip(other).map(|(a, b)| self.check_equal(f, a, b)).transpose()?;
            *own = own.or(other);
        }
        Ok(())
    }

    fn shape_of(&mut self, f: &mut Emitter, node: &Expression) -> Result<Extents> {
        let operands = node.operands();
        let shape = |it: &Self, place: usize| it.shapes[&operands[place].identity()].clone();
        let number = |it: &Self, f: &mut Emitter, place: usize| match it.index(&operands[place]) {
            Some(Index::Value(value)) => {
                constant_behind(f, value).map_or(value.into(), Index::from)
            }
            other => other.unwrap_or(0.into()),
        };
        let extent = |it: &Self, f: &mut Emitter, place| {
            let number = number(it, f, place);
            Some(max(f, number, 0))
        };
        let last = operands.len().saturating_sub(1);
        Ok(match *node.term() {
            Term::View(ref view) | Term::Place(ref view) => view.shape().map(Some).collect(),
            Term::Indices => [extent(self, f, 0)][..].into(),
            Term::Move(Move::Transpose) => shape(self, 0).into_iter().rev().collect(),
            Term::Move(Move::Spread { axis }) => {
                let mut shape = shape(self, last);
                shape.insert(axis, if last > 0 { extent(self, f, 0) } else { None });
                shape
            }
            Term::Move(Move::Reshape) => {
                let extents = Vec::from_iter((0..last).map(|place| number(self, f, place)));
                check_reshape(f, &self.extents(&operands[last]), &extents)?;
                extents.into_iter().map(Some).collect()
            }
            Term::Move(Move::Shift { axis }) => {
                self.meet(f, &mut without(&shape(self, 1), axis), shape(self, 0))?;
                shape(self, 1)
            }
            Term::Move(Move::Subscript { axis, .. }) => {
                let mut extents = shape(self, 1);
                extents.remove(axis);
                extents.insert_many(axis, shape(self, 0));
                extents
            }
            Term::Move(Move::Slice { axis, .. }) => without(&shape(self, 0), axis),
            Term::Whole(Whole::Size { .. }) => Extents::new(),
            Term::Whole(Whole::Reduce { axis, .. }) => {
                let all = self.together(f, operands)?;
                axis.map_or(Extents::new(), |axis| without(&all, axis))
            }
            Term::Whole(Whole::Pack) => {
                [Some(packing::count(f, self, &operands[1], &operands[0])?)][..].into()
            }
            Term::Whole(Whole::Unpack) => self.together(f, &operands[..2])?,
            Term::Whole(Whole::Matmul) => {
                let [a, b] = [0, 1].map(|place| shape(self, place));
                self.meet(f, &mut a[1..].into(), b[..1].into())?;
                [a[0], b[1]].into()
            }
            _ => self.together(f, operands)?,
        })
    }

    fn compute(&mut self, f: &mut Emitter, node: &Expression) -> Result<()> {
        let word = |f: &mut Emitter, index| {
            Held::Scalar(Scalar::new(ElementType::INTEGER8, integer(f, index, types::I64)))
        };
        let held = match (node.term(), node.operands()) {
            // It is read before anything is stored.
            (Term::View(view), _) if view.rank() == 0 => Held::Scalar(f.get(view)?),
            (Term::Index(index), _) => {
                let index = widen(f, *index);
                word(f, index)
            }
            (Term::Whole(Whole::Size { axis }), [array]) => word(f, self.extents(array)[*axis]),
            (Term::Whole(Whole::Contiguous), [array]) if let Term::View(view) = array.term() => {
                Held::Copy(f.copy_in(view, Intent::In)?)
            }
            (Term::Whole(_), _) if node.rank() == 0 => Held::Scalar(value_of(f, self, node)?),
            (Term::Whole(_), _) => {
                let result = temporary_of(f, node.ty(), &self.extents(node))?;
                store(f, self, &result, node, false)?;
                Held::Temporary(result)
            }
            _ => return Ok(()),
        };
        self.hold(node, held);
        Ok(())
    }

    fn hold(&mut self, node: &Expression, held: Held) {
        self.order.push(node.identity());
        self.spent.extend(self.held.insert(node.identity(), held));
    }

    fn release(&mut self, f: &mut Emitter, node: Identity) -> Result<()> {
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

fn check_reshape(f: &mut Emitter, source: &[Index], shape: &[Index]) -> Result<()> {
    for extent in shape {
        let is_negative = compare(f, IntCC::SignedLessThan, *extent, 0);
        report(f, is_negative, "RESHAPE: SHAPE has the negative extent {}", &[*extent])?;
    }
    let sizes = [source, shape].map(|shape| size_of(f, shape));
    let is_short = compare(f, IntCC::SignedLessThan, sizes[0], sizes[1]);
    report(f, is_short, "RESHAPE: SOURCE has {} of the {} elements", &sizes)
}
