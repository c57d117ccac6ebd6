//! A kernel as data. It holds no Cranelift value, no extent and no literal, so it is its own cache
//! key.
//!
//! A kernel visits every position on its *outer* axes. At each it runs its stages, in order, and
//! each stage is a nest of loops over the *inner* axes. An assignment has only inner axes; a
//! reduction with `DIM` has one, and the result's axes are the outer ones.

pub mod arithmetic;
mod graph;
#[cfg(feature = "internals")]
pub mod interpret;
mod print;

use smallvec::SmallVec;

pub use graph::{Graph, Node, NodeId, Term};

/// The type of one value. A complex number is two of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub class: Class,
    pub bytes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Signed,
    Unsigned,
    Real,
    /// A truth value. It is as wide as what it came from or selects, so that vectors line up.
    Mask,
}

impl Lane {
    pub const I8: Self = Self::signed(1);
    pub const I32: Self = Self::signed(4);
    pub const I64: Self = Self::signed(8);
    pub const F64: Self = Self { class: Class::Real, bytes: 8 };

    pub const fn signed(bytes: u8) -> Self {
        Self { class: Class::Signed, bytes }
    }

    #[must_use]
    pub fn mask(self) -> Self {
        Self { class: Class::Mask, bytes: self.bytes.min(8) }
    }

    pub fn is_real(self) -> bool {
        self.class == Class::Real
    }

    pub fn is_mask(self) -> bool {
        self.class == Class::Mask
    }
}

/// Integers wrap, and reals follow IEEE 754. The operands have one type, unless said otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    /// An integer divisor of zero gives any value, and does not trap.
    Divide,
    /// `±a*b ± c`, rounded once.
    Fused {
        negates_product: bool,
        negates_addend: bool,
    },
    Negate,
    Abs,
    Sqrt,
    /// These three round a real to a whole one.
    Floor,
    Ceiling,
    Truncate,
    /// Keeps the first operand on a tie, and if either is NaN.
    Max,
    Min,
    And,
    Or,
    Xor,
    Not,
    /// To the left, or to the right if negative. Every shift brings in zeros, and is of 4 bytes or more.
    Shift(i8),
    /// By the second operand. Unless that is less than the number of bits, it gives any value.
    ShiftLeft,
    ShiftRight,
    Equal,
    Less,
    LessOrEqual,
    /// Takes a mask, then the value for true, then that for false.
    Select,
    /// To the node's type. A real goes to the nearest integer that the type has, and NaN to 0.
    Convert,
    /// The same bits, as the node's type. It also keeps a product from being fused.
    Reinterpret,
}

/// Where the element at a position is: at a base, plus a stride for each step along each axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub element: Element,
    /// The inner axes, fastest first, then the outer ones.
    pub strides: SmallVec<[Stride; 8]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Single(Lane),
    Pair(Lane),
    /// The kernel's own memory, which has room for a whole vector after its last element.
    Scratch(Lane),
    /// No memory: the "address" is itself the value, as an `INTEGER(8)`.
    Position,
}

impl Element {
    pub fn lane(self) -> Lane {
        match self {
            Self::Single(lane) | Self::Pair(lane) | Self::Scratch(lane) => lane,
            Self::Position => Lane::I64,
        }
    }

    pub fn parts(self) -> usize {
        if let Self::Pair(_) = self { 2 } else { 1 }
    }

    /// The stride of adjacent elements.
    pub fn size(self) -> i64 {
        match self {
            Self::Position => 1,
            _ => i64::from(self.lane().bytes) * self.parts() as i64,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stride {
    Zero,
    /// The element's size.
    Unit,
    /// Minus that.
    Reversed,
    /// An argument.
    Any,
}

impl Stride {
    pub fn constant(self, element: Element) -> Option<i64> {
        match self {
            Self::Zero => Some(0),
            Self::Unit => Some(element.size()),
            Self::Reversed => Some(-element.size()),
            Self::Any => None,
        }
    }
}

/// One node, or two for a complex number.
pub type Parts = SmallVec<[NodeId; 2]>;

/// An element that the mask leaves out is not written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    pub operand: usize,
    pub parts: Parts,
    pub mask: Option<NodeId>,
}

/// A store to a computed address. Those along one axis are made in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scatter {
    pub address: NodeId,
    pub parts: Parts,
    pub mask: Option<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    pub combine: Combine,
    pub order: Order,
    pub terms: Parts,
    pub mask: Option<NodeId>,
    /// The nodes that stand for its result once its stage is over, one for each term. Unless the
    /// order is `Any`, the stage's own stores may use them too, for the result up to their element.
    pub totals: Parts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    /// `Add`, `Multiply`, `Max`, `Min`, `And`, `Or` or `Xor`, of each term by itself.
    Each(Operation),
    ComplexProduct,
    /// The terms are a value and its position. Gives the earliest `Max` or `Min`, or the identity
    /// and 0 if no value is beyond the identity.
    Best(Operation),
    /// The terms at the earliest element that the mask selects, or zeros. The first term is an
    /// integer that is not zero. It is alone in its stage, which ends at that element.
    First,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// Whichever is fastest. A real sum's error still does not grow with its length.
    Any,
    Sequential,
    /// Sequential, by Kahan's method. An infinity on the way makes the sum NaN.
    Compensated,
}

/// At each position a stage reads all that it needs, and then stores.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stage {
    pub stores: Vec<Store>,
    pub scatters: Vec<Scatter>,
    pub reductions: Vec<Reduction>,
    pub outcome: Option<Outcome>,
}

/// What the kernel gives at one outer position. It may use totals, but no inner element.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Outcome {
    pub values: Parts,
    /// Where this is false the values are dropped, and the next stage runs. That is taken to be rare.
    pub trusted: Option<NodeId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub graph: Graph,
    /// The types of its scalar arguments.
    pub scalars: Vec<Lane>,
    pub operands: Vec<Operand>,
    pub inner: usize,
    pub outer: usize,
    pub stages: Vec<Stage>,
    /// The operand that takes the outcome. With none, an outcome is returned.
    pub destination: Option<usize>,
    /// Whether the inner axes run from their last element to their first.
    pub is_backward: bool,
    /// Whether the one operand that is written may share memory with others. The effect is then as if
    /// all loads came before all stores.
    pub may_overlap: bool,
    /// Whether a sum in any order may round a product and its addition once.
    pub fuses: bool,
}

impl Stage {
    /// The nodes that its loops compute.
    pub fn roots(&self) -> impl Iterator<Item = NodeId> + '_ {
        let stores = self.stores.iter().map(|store| (&store.parts, store.mask));
        let reductions = self.reductions.iter().map(|it| (&it.terms, it.mask));
        let scatters = self.scatters.iter().map(|it| (&it.parts, it.mask));
        let all = stores.chain(reductions).chain(scatters);
        let addresses = self.scatters.iter().map(|it| it.address);
        all.flat_map(|(parts, mask)| parts.iter().copied().chain(mask)).chain(addresses)
    }

    pub fn search(&self) -> Option<&Reduction> {
        self.reductions.first().filter(|reduction| reduction.combine == Combine::First)
    }

    /// Whether the elements may be taken in any order.
    pub fn is_free(&self) -> bool {
        self.reductions.iter().all(|reduction| reduction.order == Order::Any)
    }
}

impl Outcome {
    pub fn roots(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.values.iter().copied().chain(self.trusted)
    }
}

impl Kernel {
    /// The first operand that it writes.
    pub fn written(&self) -> Option<usize> {
        let stores = self.stages.iter().flat_map(|stage| &stage.stores);
        self.destination.or(stores.map(|store| store.operand).next())
    }

    pub fn scatters(&self) -> bool {
        self.stages.iter().any(|stage| !stage.scatters.is_empty())
    }

    pub fn calls(&self) -> bool {
        self.graph.nodes().any(|(_, node)| matches!(node.term, Term::Call { .. }))
    }

    /// The types of the values that it returns.
    pub fn results(&self) -> SmallVec<[Lane; 2]> {
        let outcome = self.stages.last().and_then(|stage| stage.outcome.as_ref());
        let values = outcome.filter(|_| self.destination.is_none()).map(|it| &it.values);
        values.into_iter().flatten().map(|node| self.graph[*node].lane).collect()
    }

    /// The words that follow its scalar arguments, in order.
    pub fn geometry(&self) -> impl Iterator<Item = Geometry> + '_ {
        let axes = 0..self.inner + self.outer;
        let strides = self.operands.iter().enumerate().flat_map(|(operand, it)| {
            let open = it.strides.iter().enumerate().filter(|(_, it)| **it == Stride::Any);
            open.map(move |(axis, _)| Geometry::Stride { operand, axis })
        });
        axes.map(Geometry::Extent)
            .chain((0..self.operands.len()).map(Geometry::Base))
            .chain(strides)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometry {
    /// It is not negative.
    Extent(usize),
    Base(usize),
    Stride {
        operand: usize,
        axis: usize,
    },
}
