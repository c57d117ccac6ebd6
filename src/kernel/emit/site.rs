//! Loads, computes and stores at one place in a loop.

use smallvec::smallvec;

use super::code::{Code, Words};
use super::indirect::{self, lanes_of};
use super::machine::{Relation, Shape, Transfer, Value, Values, Word};
use crate::kernel::ir::arithmetic::from_real;
use crate::kernel::ir::{Element, Kernel, Lane, NodeId, Operation, Term};
use crate::kernel::schedule::{Access, Version};

/// A kernel, and the totals of the stages that are over.
#[derive(Clone)]
pub struct Scope<'k> {
    pub kernel: &'k Kernel,
    pub totals: Vec<(NodeId, Value)>,
}

#[derive(Clone)]
pub struct Site<'s> {
    scope: &'s Scope<'s>,
    /// With none, it is one element.
    version: Option<&'s Version>,
    strides: &'s [Word],
    /// Those of the first lane.
    addresses: Words,
    /// The lanes that exist, if not all do.
    pub tail: Option<Value>,
    pub loads: Transfer,
    pub stores: Transfer,
    values: Vec<Option<Value>>,
    /// The second result of each call that has been made.
    seconds: Vec<(NodeId, Value)>,
    /// A position's stride, if it is not known, and its multiples.
    multiples: Option<(Value, Value)>,
}

impl<'s> Site<'s> {
    pub fn new(
        scope: &'s Scope,
        version: Option<&'s Version>,
        strides: &'s [Word],
        addresses: &[Word],
    ) -> Self {
        let (loads, stores) = (Transfer::Plain, Transfer::Plain);
        let values = vec![None; scope.kernel.graph.nodes().len()];
        Self {
            scope,
            version,
            strides,
            addresses: addresses.into(),
            tail: None,
            loads,
            stores,
            values,
            seconds: Vec::new(),
            multiples: None,
        }
    }

    pub fn one(scope: &'s Scope, addresses: &[Word]) -> Self {
        Self::new(scope, None, &[], addresses)
    }

    /// Another place, that starts with the values of this one.
    pub fn moved(&self, addresses: Words) -> Self {
        Self { addresses, values: self.values.clone(), seconds: self.seconds.clone(), ..*self }
    }

    /// Gives a running total its value here.
    pub fn define(&mut self, total: NodeId, value: Value) {
        self.values[total.index()] = Some(value);
    }

    pub fn addresses(&self) -> &[Word] {
        &self.addresses
    }

    pub fn count(&self) -> usize {
        self.version.map_or(1, |version| version.lanes)
    }

    fn access(&self, operand: usize) -> Access {
        self.version.map_or(Access::Same, |version| version.accesses[operand])
    }

    fn orders_lanes(&self) -> bool {
        self.version.is_some_and(|version| version.orders_lanes)
    }

    /// Computes those of these nodes that depend on no operand that `moves`.
    pub fn hoist(&mut self, code: &mut Code, nodes: &[NodeId], moves: impl Fn(usize) -> bool) {
        for id in nodes {
            let node = &self.scope.kernel.graph[*id];
            let is_fixed = match node.term {
                Term::Load { operand, .. } => {
                    let is_position =
                        self.scope.kernel.operands[operand].element == Element::Position;
                    if let Some(stride) =
                        self.strides[operand].value.filter(|_| is_position && self.count() > 1)
                    {
                        self.multiples = Some((stride, self.multiples_of(code, stride)));
                    }
                    !moves(operand)
                }
                Term::LoadIf { .. } => false,
                Term::Total(_) => self.scope.totals.iter().any(|(total, _)| total == id),
                _ => node.operands().iter().all(|operand| self.values[operand.index()].is_some()),
            };
            if is_fixed {
                self.evaluate(code, *id);
            }
        }
    }

    pub fn evaluate_all(&mut self, code: &mut Code, nodes: &[NodeId]) -> Values {
        nodes.iter().map(|node| self.evaluate(code, *node)).collect()
    }

    pub fn evaluate(&mut self, code: &mut Code, root: NodeId) -> Value {
        Self::evaluate_at_each(std::slice::from_mut(self), code, root)
    }

    /// Gives the first site's value. It goes depth first, which keeps few values alive, and with a
    /// stack of its own, for any depth.
    pub fn evaluate_at_each(sites: &mut [Self], code: &mut Code, root: NodeId) -> Value {
        let (mut path, graph): (smallvec::SmallVec<[NodeId; 16]>, _) =
            (smallvec![root], &sites[0].scope.kernel.graph);
        loop {
            let (id, values) = (path[path.len() - 1], &sites[0].values);
            if let Some(value) = values[id.index()] {
                path.pop();
                if path.is_empty() {
                    return value;
                }
                continue;
            }
            // The later operand is likely the deeper one, and a leaf should not wait for it.
            let missing = graph[id].operands().iter().filter(|it| values[it.index()].is_none());
            match missing.min_by_key(|it| graph[**it].operands().is_empty()) {
                Some(operand) => path.push(*operand),
                None => sites
                    .iter_mut()
                    .for_each(|site| site.values[id.index()] = Some(site.compute_node(code, id))),
            }
        }
    }

    fn compute_node(&mut self, code: &mut Code, id: NodeId) -> Value {
        let (graph, count) = (&self.scope.kernel.graph, self.count());
        let operands = graph[id].operands().iter();
        let values: Values = operands.filter_map(|it| self.values[it.index()]).collect();
        match &graph[id].term {
            Term::Argument(number) => {
                let argument = code.argument(*number);
                self.spread(code, argument)
            }
            Term::Constant(bits) => code.uniform(Shape::new(graph[id].lane, count), *bits),
            Term::Total(_) => {
                let total = self.scope.totals.iter().rev().find(|(total, _)| *total == id);
                self.spread(code, total.expect("a total is used only after its stage").1)
            }
            Term::Load { operand, part } => {
                let parts = self.load_element(code, *operand);
                // The other part comes with it, and is the next node or the one before.
                let other = NodeId::new((id.index() + 1).saturating_sub(2 * part));
                let term = Term::Load { operand: *operand, part: 1 - part };
                if parts.len() == 2
                    && other.index() < self.values.len()
                    && graph[other].term == term
                {
                    self.values[other.index()] = Some(parts[1 - part]);
                }
                parts[*part]
            }
            Term::LoadIf { operand, .. } => self.load_if(code, *operand, values[0]),
            // The lanes that do not exist must raise no exception.
            Term::Apply(operation @ (Operation::Divide | Operation::Sqrt), _)
                if let (Some(tail), true) = (self.tail, graph[id].lane.is_real()) =>
            {
                let (mut values, last) = (values.clone(), values.len() - 1);
                let one = code.uniform(values[last].shape, from_real(graph[id].lane, 1.0));
                values[last] = code.blend(tail, values[last], one);
                code.apply(*operation, graph[id].lane, &values)
            }
            Term::Apply(operation, _) => code.apply(*operation, graph[id].lane, &values),
            Term::Gather(_) => {
                let mask = self.within_tail(code, values.get(1).copied());
                indirect::gather(code, graph[id].lane, values[0], mask)
            }
            Term::Call { function, .. } => {
                let mask = values.first().copied().filter(|it| it.shape.lane.is_mask());
                let operands = &values[usize::from(mask.is_some())..];
                let (shape, mask) =
                    (Shape::new(graph[id].lane, count), self.within_tail(code, mask));
                let [first, second] = indirect::call(code, *function, shape, operands, mask);
                self.seconds.push((id, second));
                first
            }
            Term::Second(call) => {
                let second = self.seconds.iter().rev().find(|(known, _)| known == call);
                second.expect("a call is an operand of its second result").1
            }
        }
    }

    /// Where a mask is true, among the lanes that exist. With none, that is everywhere.
    pub fn within_tail(&self, code: &mut Code, mask: Option<Value>) -> Option<Value> {
        let Some((mask, tail)) = mask.zip(self.tail) else { return mask.or(self.tail) };
        let tail = code.converted(tail, mask.shape.lane);
        Some(code.binary(Operation::And, mask, tail))
    }

    pub fn load_element(&self, code: &mut Code, operand: usize) -> Values {
        let (element, address) =
            (self.scope.kernel.operands[operand].element, self.addresses[operand]);
        let (lane, count) = (element.lane(), self.count());
        let parts = (0..element.parts() as i64).map(|part| part * i64::from(lane.bytes));
        let one = |code: &mut Code, at| code.read(Shape::new(lane, 1), at, Transfer::Plain);
        match self.access(operand) {
            _ if element == Element::Position => smallvec![self.position(code, operand)],
            Access::Same if count > 1 => Values::from_iter(parts.map(|part| {
                let value = one(code, address.plus(part));
                code.splat(value, count)
            })),
            _ if count == 1 => parts.map(|part| one(code, address.plus(part))).collect(),
            Access::Strided => {
                let addresses = self.lane_addresses(code, operand);
                Values::from_iter(parts.map(|part| {
                    indirect::vector_of(code, &addresses, &mut |code, address| {
                        one(code, address.plus(part))
                    })
                }))
            }
            access => {
                let how = self.tail_for(code, element, None).map_or(self.loads, Transfer::Masked);
                let (shape, lowest) = (Shape::new(lane, count), self.lowest(operand));
                let mut vectors: Values = parts
                    .map(|part| code.read(shape, lowest.plus(part * count as i64), how))
                    .collect();
                if let [a, b] = vectors[..] {
                    vectors = code.separate([a, b], self.orders_lanes())[..].into();
                }
                self.orient(code, access, vectors)
            }
        }
    }

    pub fn store_element(
        &self,
        code: &mut Code,
        operand: usize,
        parts: &[Value],
        mask: Option<Value>,
    ) {
        let (element, access) = (self.scope.kernel.operands[operand].element, self.access(operand));
        let (lane, count) = (element.lane(), self.count());
        let can_mask =
            access == Access::Adjacent && parts.len() == 1 && code.vectors.can_mask(lane);
        if count == 1
            || matches!(access, Access::Same | Access::Strided)
            || mask.is_some() && !can_mask
        {
            return self.scatter(code, operand, parts, mask);
        }
        let mut vectors = self.orient(code, access, parts.into());
        if let [a, b] = vectors[..] {
            vectors = code.interleave([a, b], self.orders_lanes())[..].into();
        }
        let how = self.tail_for(code, element, mask).map_or(self.stores, Transfer::Masked);
        for (place, vector) in (0..).zip(vectors) {
            code.write(vector, self.lowest(operand).plus(place * vector.shape.bytes() as i64), how);
        }
    }

    fn load_if(&self, code: &mut Code, operand: usize, mask: Value) -> Value {
        let element = self.scope.kernel.operands[operand].element;
        let (lane, count) = (element.lane(), self.count());
        let mask = self.tail_for(code, element, Some(mask)).unwrap_or(mask);
        if count > 1 && self.access(operand) == Access::Adjacent && code.vectors.can_mask(lane) {
            return code.read(
                Shape::new(lane, count),
                self.addresses[operand],
                Transfer::Masked(mask),
            );
        }
        let addresses = self.addresses_where(code, operand, Some(mask));
        indirect::vector_of(code, &addresses, &mut |code, address| {
            code.read(Shape::new(lane, 1), address, Transfer::Plain)
        })
    }

    /// A lane at a time.
    fn scatter(&self, code: &mut Code, operand: usize, parts: &[Value], mask: Option<Value>) {
        let addresses = self.addresses_where(code, operand, mask);
        indirect::write_lanes(code, &addresses, parts);
    }

    /// Each lane's address. One that the mask leaves out is on the stack, which takes no branch.
    fn addresses_where(&self, code: &mut Code, operand: usize, mask: Option<Value>) -> Words {
        let mut addresses = self.lane_addresses(code, operand);
        if let Some(mask) = mask {
            let shape = mask.shape.of(Lane::signed(mask.shape.lane.bytes));
            let (one, zero) = (code.uniform(shape, 1), code.uniform(shape, 0));
            let (flags, elsewhere) = (code.blend(mask, one, zero), code.stack(32));
            for (address, flag) in addresses.iter_mut().zip(lanes_of(code, flags)) {
                let flag = code.converted(flag, Lane::I64);
                let is_left_out = Relation::Equal.of(code.transfer(flag), 0);
                *address = code.pick(is_left_out, elsewhere, *address);
            }
        }
        addresses
    }

    /// The mask for a vector of these elements: the tail's, and one of the store's own.
    fn tail_for(&self, code: &mut Code, element: Element, own: Option<Value>) -> Option<Value> {
        let tail = self.tail.filter(|_| !matches!(element, Element::Scratch(_)));
        let masks = Values::from_iter(
            tail.into_iter().chain(own).map(|it| code.converted(it, element.lane().mask())),
        );
        masks.into_iter().reduce(|a, b| code.binary(Operation::And, a, b))
    }

    fn lowest(&self, operand: usize) -> Word {
        let size = self.scope.kernel.operands[operand].element.size();
        let is_reversed = self.access(operand) == Access::Reversed;
        self.addresses[operand].plus(if is_reversed { size * (1 - self.count() as i64) } else { 0 })
    }

    /// From the order in memory to that of the loop, or back.
    fn orient(&self, code: &mut Code, access: Access, vectors: Values) -> Values {
        match access == Access::Reversed && self.orders_lanes() {
            true => vectors.into_iter().map(|vector| code.reverse(vector)).collect(),
            false => vectors,
        }
    }

    fn lane_addresses(&self, code: &mut Code, operand: usize) -> Words {
        let mut addresses: Words = smallvec![self.addresses[operand]];
        let stride = if self.count() > 1 { self.strides[operand] } else { Word::ZERO };
        let double = if self.count() > 2 { code.sum(stride, stride) } else { stride };
        // An odd lane's address is used once, so its addition can be a part of the access.
        for lane in 1..self.count() {
            let next = if lane % 2 == 1 {
                code.sum(addresses[lane - 1], stride)
            } else {
                code.sum(addresses[lane - 2], double)
            };
            addresses.push(next);
        }
        addresses
    }

    fn position(&self, code: &mut Code, operand: usize) -> Value {
        let (Word { value, offset }, count) = (self.addresses[operand], self.count());
        let shape = Shape::new(Lane::I64, count);
        let stride = if count > 1 { self.strides[operand] } else { Word::ZERO };
        let step =
            |lane| (offset.wrapping_add(stride.offset.wrapping_mul(lane as i64)) as u64).into();
        let mut position = code.constant(shape, &step);
        if let Some(stride) = stride.value {
            let distances = self.multiples_of(code, stride);
            position = code.binary(Operation::Add, distances, position);
        }
        value.map_or(position, |value| {
            let first = code.transfer(value);
            let first = self.spread(code, first);
            code.binary(Operation::Add, first, position)
        })
    }

    fn multiples_of(&self, code: &mut Code, word: Value) -> Value {
        if let Some((_, multiples)) = self.multiples.filter(|(known, _)| *known == word) {
            return multiples;
        }
        let one = code.transfer(word);
        let all = self.spread(code, one);
        let numbers = code.constant(all.shape, &|lane| lane as u128);
        code.binary(Operation::Multiply, all, numbers)
    }

    fn spread(&self, code: &mut Code, one: Value) -> Value {
        if self.count() > 1 { code.splat(one, self.count()) } else { one }
    }
}
