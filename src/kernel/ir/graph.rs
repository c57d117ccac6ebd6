//! What a kernel computes from its elements. Equal nodes are one node.

use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Index;

use smallvec::{SmallVec, smallvec};

use super::{Element, Lane, Operation, Operation::*, Parts, arithmetic};

/// A node's operands have lower numbers than it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    pub fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub lane: Lane,
    pub term: Term,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// One of the kernel's scalar arguments.
    Argument(usize),
    /// The bits of a number that belongs to the method, such as a sum's zero. It is not a mask.
    Constant(u128),
    /// A part of an operand's element.
    Load {
        operand: usize,
        part: usize,
    },
    /// An element of one part, where the mask is true. Elsewhere nothing is read, and it is any value.
    #[cfg_attr(not(feature = "compiler"), allow(dead_code))]
    LoadIf {
        operand: usize,
        mask: NodeId,
    },
    /// A reduction's result. The number only tells one from another.
    Total(usize),
    Apply(Operation, SmallVec<[NodeId; 3]>),
    /// What is at an address. If a mask follows that, the other lanes read nothing. No overlap with a
    /// store is looked for.
    Gather(SmallVec<[NodeId; 2]>),
    /// The result of a lane function (`convention::Row`), whose address is a scalar
    /// argument. If the first operand is a mask, it says which lanes need the call.
    Call {
        function: usize,
        operands: SmallVec<[NodeId; 3]>,
    },
    /// A call's second result, of the same type.
    Second(NodeId),
}

impl Node {
    pub fn operands(&self) -> &[NodeId] {
        match &self.term {
            Term::Apply(_, operands) | Term::Call { operands, .. } => operands,
            Term::Gather(operands) => operands,
            Term::Second(node) | Term::LoadIf { mask: node, .. } => std::slice::from_ref(node),
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    numbers: HashMap<Node, NodeId>,
}

impl PartialEq for Graph {
    fn eq(&self, other: &Self) -> bool {
        self.nodes == other.nodes
    }
}

impl Eq for Graph {}

impl Hash for Graph {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.nodes.hash(hasher);
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.0 as usize]
    }
}

impl Graph {
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> + ExactSizeIterator {
        self.nodes.iter().enumerate().map(|(number, node)| (NodeId(number as u32), node))
    }

    pub fn node(&mut self, lane: Lane, term: Term) -> NodeId {
        *self.numbers.entry(Node { lane, term }).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            NodeId(self.nodes.len() as u32 - 1)
        })
    }

    /// Changes what a node is. The new term must have the same type, and only earlier operands.
    pub fn redefine(&mut self, node: NodeId, term: Term) {
        let node = &mut self.nodes[node.0 as usize];
        self.numbers.remove(node);
        node.term = term;
    }

    pub fn constant(&mut self, lane: Lane, bits: u128) -> NodeId {
        self.node(lane, Term::Constant(arithmetic::wrap(lane, bits)))
    }

    /// A number, in any type that has it.
    pub fn number(&mut self, lane: Lane, number: f64) -> NodeId {
        self.constant(lane, arithmetic::convert(number.to_bits().into(), Lane::F64, lane))
    }

    pub fn new_total(&mut self, lane: Lane) -> NodeId {
        self.node(lane, Term::Total(self.nodes.len()))
    }

    pub fn unary(&mut self, operation: Operation, operand: NodeId) -> NodeId {
        match self.negated(operand) {
            Some(inner) if operation == Not => inner,
            _ => self.node(self[operand].lane, Term::Apply(operation, smallvec![operand])),
        }
    }

    /// Masks may differ in width.
    pub fn binary(&mut self, operation: Operation, a: NodeId, b: NodeId) -> NodeId {
        let lane = std::cmp::max_by_key(self[a].lane, self[b].lane, |lane| lane.bytes);
        let (a, b) = (self.convert(a, lane), self.convert(b, lane));
        match operation {
            Equal if lane.is_mask() => {
                let differ = self.binary(Xor, a, b);
                self.unary(Not, differ)
            }
            Equal | Less | LessOrEqual => {
                self.node(lane.mask(), Term::Apply(operation, smallvec![a, b]))
            }
            _ => self.node(lane, Term::Apply(operation, smallvec![a, b])),
        }
    }

    /// The condition, where the mask is true too.
    pub fn within(&mut self, mask: Option<NodeId>, condition: NodeId) -> NodeId {
        mask.map_or(condition, |mask| self.binary(And, mask, condition))
    }

    pub fn select(&mut self, mask: NodeId, yes: NodeId, no: NodeId) -> NodeId {
        let lane = self[yes].lane;
        if let Some(opposite) = self.negated(mask) {
            return self.select(opposite, no, yes);
        }
        if lane.is_mask() {
            let opposite = self.unary(Not, mask);
            let (yes, no) = (self.binary(And, mask, yes), self.binary(And, opposite, no));
            return self.binary(Or, yes, no);
        }
        let mask = self.convert(mask, lane.mask());
        self.node(lane, Term::Apply(Select, smallvec![mask, yes, no]))
    }

    /// A mask converts to the numbers 1 and 0, and a number to a mask by not being zero.
    pub fn convert(&mut self, node: NodeId, to: Lane) -> NodeId {
        let from = self[node].lane;
        match (from.is_mask(), to.is_mask()) {
            _ if from == to => node,
            (true, false) => {
                let (one, zero) = (self.number(to, 1.0), self.constant(to, 0));
                self.select(node, one, zero)
            }
            (false, true) => {
                let zero = self.constant(from, 0);
                let is_zero = self.binary(Equal, node, zero);
                let is_zero = self.convert(is_zero, to);
                self.unary(Not, is_zero)
            }
            // The negation stays outermost, where a selection absorbs it.
            _ if let Some(opposite) = self.negated(node) => {
                let opposite = self.convert(opposite, to);
                self.unary(Not, opposite)
            }
            _ => self.node(to, Term::Apply(Convert, smallvec![node])),
        }
    }

    pub fn reinterpret(&mut self, node: NodeId, to: Lane) -> NodeId {
        self.node(to, Term::Apply(Reinterpret, smallvec![node]))
    }

    /// The parts of the element at an address. Where the mask is false they are any value.
    pub fn gather(&mut self, element: Element, address: NodeId, mask: Option<NodeId>) -> Parts {
        let lane = element.lane();
        let load = |part: usize| {
            let offset = self.constant(Lane::I64, part as u128 * u128::from(lane.bytes));
            let address = if part == 0 { address } else { self.binary(Add, address, offset) };
            self.node(lane, Term::Gather([address].into_iter().chain(mask).collect()))
        };
        (0..element.parts()).map(load).collect()
    }

    /// The mask that this one is the negation of.
    pub fn negated(&self, mask: NodeId) -> Option<NodeId> {
        match &self[mask].term {
            Term::Apply(Not, operands) if self[mask].lane.is_mask() => Some(operands[0]),
            _ => None,
        }
    }

    /// The nodes that these depend on, and they themselves, in order.
    pub fn needed(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let mut is_needed = vec![false; self.nodes.len()];
        roots.into_iter().for_each(|root| is_needed[root.0 as usize] = true);
        let mut needed = Vec::new();
        for (id, node) in self.nodes().rev() {
            if is_needed[id.0 as usize] {
                node.operands().iter().for_each(|operand| is_needed[operand.0 as usize] = true);
                needed.push(id);
            }
        }
        needed.reverse();
        needed
    }

    /// The number of operations in the longest chain among these nodes, which are in order.
    pub fn depth(&self, nodes: &[NodeId]) -> usize {
        let mut depths = vec![0; self.nodes.len()];
        for id in nodes {
            let operands = self[*id].operands().iter();
            depths[id.0 as usize] = operands.map(|it| 1 + depths[it.0 as usize]).max().unwrap_or(0);
        }
        depths.into_iter().max().unwrap_or(0)
    }

    /// Makes one operation of each real sum or difference and a product that it takes.
    pub fn fuse_products(&mut self) {
        for id in (0..self.nodes.len() as u32).map(NodeId) {
            let Term::Apply(operation @ (Add | Subtract), operands) = &self[id].term else {
                continue;
            };
            let product = (0..2).find_map(|side| match &self[operands[side]].term {
                Term::Apply(Multiply, factors) if self[id].lane.is_real() => Some((side, factors)),
                _ => None,
            });
            if let Some((side, factors)) = product {
                let [negates_addend, negates_product] =
                    [0, 1].map(|it| *operation == Subtract && side == it);
                let operands = smallvec![factors[0], factors[1], operands[1 - side]];
                self.redefine(id, Term::Apply(Fused { negates_product, negates_addend }, operands));
            }
        }
    }
}
