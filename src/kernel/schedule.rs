//! How a kernel's loops are laid out, as plain data.
//!
//! Strides are seldom known before run time. So a line has several *versions*, each for one pattern
//! of strides, and the first that fits is taken. A scalar loop takes what they leave.

use super::ir::{
    Class, Combine, Element, Kernel, Lane, Node, NodeId, Operation, Stage, Stride, Term,
};

/// The vectors that a machine has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vectors {
    None,
    /// Cranelift's, of 128 bits.
    Narrow,
    Avx2,
    Avx512,
}

impl Vectors {
    pub fn bytes(self) -> usize {
        match self {
            Self::None => 0,
            Self::Narrow => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    /// Whether our own emitter makes the code. It is quick enough to afford many versions.
    pub fn is_wide(self) -> bool {
        self.bytes() > 16
    }

    /// Whether a load or a store of such lanes can leave some out.
    pub fn can_mask(self, lane: Lane) -> bool {
        self == Self::Avx512 || self == Self::Avx2 && lane.bytes >= 4
    }

    pub fn can_multiply(self, lane: Lane) -> bool {
        self.is_wide() || lane.is_real() || matches!(lane.bytes, 2 | 4)
    }

    /// The widest lane that a node needs in a vector, if it can be in one.
    fn lane_bytes(self, kernel: &Kernel, node: &Node) -> Option<u8> {
        use Operation::*;
        let to = node.lane;
        let Term::Apply(operation, operands) = &node.term else {
            return (to.bytes < 16).then_some(to.bytes);
        };
        let from = kernel.graph[operands[0]].lane;
        match operation {
            // It is done in doubles.
            Divide if self.is_wide() && !to.is_real() => return Some(8),
            _ if self.is_wide() => true,
            Multiply => self.can_multiply(to),
            Divide => to.is_real(),
            ShiftLeft | ShiftRight => false,
            Convert if from.is_real() != to.is_real() => from == Lane::I32,
            Convert => matches!(to.class, Class::Mask | Class::Real) || from.bytes <= to.bytes,
            _ => true,
        }
        .then_some(to.bytes)
        .filter(|bytes| *bytes < 16)
    }
}

/// How much code a loop is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// One scalar loop.
    Least,
    /// A version for the likeliest strides, not unrolled.
    Some,
    Full,
}

/// Above this many nodes a loop has work enough without unrolling, and versions cost too much.
pub const MANY_NODES: usize = 200;
/// A loop whose operations form a chain this long takes several vectors side by side, up to this cost.
const LONG_CHAIN: usize = 10;
const MOST_INTERLEAVED: usize = 600;

/// A line of fewer elements is not aligned first, and its sum needs no blocks.
pub const SHORT_LINE: i64 = 256;

/// How a version reaches an operand's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The stride is zero.
    Same,
    Adjacent,
    /// Adjacent, from high addresses to low.
    Reversed,
    /// Either of the first two. For `Same`, the element is repeated in a buffer that stands still.
    SameOrAdjacent,
    /// Any stride, a lane at a time.
    Strided,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    /// One for each operand.
    pub accesses: Vec<Access>,
    pub lanes: usize,
    /// How many vectors its main loop takes in one round.
    pub unroll: usize,
    /// Whether it finishes with one vector under a mask, and so needs no scalar loop.
    pub masks_tail: bool,
    /// Unless lanes meet that were loaded in different ways, they need not be put in order.
    pub orders_lanes: bool,
    /// The operand whose stores a long line aligns.
    pub aligns: Option<usize>,
    /// Whether those may then pass the cache by.
    pub streams: bool,
    /// Whether its lines are known to be short.
    pub is_short: bool,
}

/// The plan for a loop along one axis.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sweep {
    /// The nodes that it computes, in order.
    pub nodes: Vec<NodeId>,
    /// Which operands it reads or writes.
    pub uses: Vec<bool>,
    /// Whether a round takes each node for all its vectors before the next. The processor cannot see
    /// from one long chain of operations to another.
    pub interleaves: bool,
    pub versions: Vec<Version>,
}

/// A reduction whose vectors run along the first outer axis, so that each lane has its own total.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rows {
    /// The first stage, for a few steps along the inner axis.
    pub accumulate: Sweep,
    /// Its outcome.
    pub finish: Sweep,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub vectors: Vectors,
    /// Whether axes are sorted by their strides, and merged, at run time.
    pub arranges_axes: bool,
    /// How many elements of the first axis make a tile, if operands disagree on which axis is first.
    pub tile: Option<i64>,
    /// One for each stage, along the first inner axis.
    pub sweeps: Vec<Sweep>,
}

/// What a loop does, as far as its plan depends on that.
struct Work<'w> {
    roots: Vec<NodeId>,
    /// The operands that it writes, and whether under a mask.
    writes: Vec<(usize, bool)>,
    /// How many values it carries round for each vector.
    carried: usize,
    /// Whether vectors can combine those.
    can_combine: bool,
    /// The axes that may turn out to be the one that it runs along, the likeliest first.
    axes: &'w [usize],
    is_backward: bool,
    /// Whether an overlap may turn it round.
    may_turn: bool,
    /// Whether it is a stage's usual loop.
    is_long: bool,
}

fn carried(stage: &Stage) -> usize {
    stage.reductions.iter().map(|reduction| reduction.terms.len()).sum()
}

fn can_combine(kernel: &Kernel, stage: &Stage, vectors: Vectors) -> bool {
    let mut products =
        stage.reductions.iter().filter(|it| it.combine == Combine::Each(Operation::Multiply));
    products.all(|it| vectors.can_multiply(kernel.graph[it.terms[0]].lane))
}

impl Schedule {
    pub fn new(kernel: &Kernel, vectors: Vectors, mut effort: Effort) -> Self {
        let arranges_axes = effort == Effort::Full;
        let is_tiled = arranges_axes && kernel.inner > 1 && kernel.operands.len() > 1;
        let tile = (is_tiled && kernel.stages[0].reductions.is_empty()).then_some(64);
        let axes = [0, kernel.inner.saturating_sub(1)];
        let sweeps = kernel.stages.iter().map(|stage| {
            let search = stage.search();
            let work = Work {
                // What a search finds is computed by the scalar loop.
                roots: search.map_or(stage.roots().collect(), |it| it.mask.into_iter().collect()),
                writes: stage.stores.iter().map(|it| (it.operand, it.mask.is_some())).collect(),
                carried: if search.is_some() { 0 } else { carried(stage) },
                can_combine: can_combine(kernel, stage, vectors),
                axes: &axes[..kernel.inner.min(if stage.is_free() { 2 } else { 1 })],
                is_backward: kernel.is_backward,
                may_turn: kernel.may_overlap && kernel.outer == 0,
                is_long: effort == Effort::Full && search.is_none(),
            };
            let has_vectors = kernel.inner > 0 && (stage.is_free() || search.is_some());
            let mut sweep =
                work.plan(kernel, vectors, if has_vectors { effort } else { Effort::Least });
            if search.is_some() {
                loaded(kernel, &kernel.graph.needed(stage.roots()))
                    .for_each(|it| sweep.keep_up(it));
            }
            if stage.outcome.is_some() {
                effort = Effort::Least;
            }
            sweep
        });
        Self { vectors, arranges_axes, tile, sweeps: sweeps.collect() }
    }

    /// The next line is work enough to overlap with this one.
    pub fn for_short_lines(&self) -> Self {
        let mut short = Self { arranges_axes: false, tile: None, ..self.clone() };
        for version in short.sweeps.iter_mut().flat_map(|sweep| &mut sweep.versions) {
            (version.unroll, version.aligns, version.is_short) =
                (version.unroll.min(4), None, version.lanes > 1);
        }
        short
    }
}

impl Rows {
    /// One loop for both parts, if the rows are few. The kernel is the original.
    pub fn at_once(kernel: &Kernel, vectors: Vectors) -> Option<Sweep> {
        let stage = &kernel.stages[0];
        let work = Work {
            roots: stage.roots().chain(stage.outcome.as_ref()?.roots()).collect(),
            writes: vec![(kernel.destination?, false)],
            carried: 2 * carried(stage),
            can_combine: can_combine(kernel, stage, vectors),
            axes: &[kernel.inner],
            is_backward: false,
            may_turn: false,
            is_long: false,
        };
        let mut sweep = work.plan(kernel, vectors, Effort::Full);
        (0..kernel.operands.len()).for_each(|operand| sweep.keep_up(operand));
        Some(sweep)
    }

    /// For a kernel from [`with_totals_in_rows`](super::rewrite::with_totals_in_rows).
    pub fn new(kernel: &Kernel, vectors: Vectors) -> Option<Self> {
        let (stage, axes) = (&kernel.stages[0], [kernel.inner]);
        let is_scratch = |it: &usize| matches!(kernel.operands[*it].element, Element::Scratch(_));
        let accumulate = Work {
            roots: stage.roots().collect(),
            writes: (0..kernel.operands.len()).filter(is_scratch).map(|it| (it, false)).collect(),
            carried: carried(stage),
            can_combine: can_combine(kernel, stage, vectors),
            axes: &axes,
            is_backward: false,
            may_turn: false,
            is_long: false,
        };
        let finish = Work {
            roots: stage.outcome.as_ref()?.roots().collect(),
            writes: vec![(kernel.destination?, false)],
            carried: 0,
            ..accumulate
        };
        let mut finish = finish.plan(kernel, vectors, Effort::Some);
        // The later stages start from there.
        (0..kernel.operands.len()).for_each(|operand| finish.keep_up(operand));
        Some(Self { accumulate: accumulate.plan(kernel, vectors, Effort::Full), finish })
    }
}

fn loaded(kernel: &Kernel, nodes: &[NodeId]) -> impl Iterator<Item = usize> {
    nodes.iter().filter_map(|node| match kernel.graph[*node].term {
        Term::Load { operand, .. } | Term::LoadIf { operand, .. } => Some(operand),
        _ => None,
    })
}

impl Sweep {
    /// Moves an operand along that only the scalar loop reads.
    fn keep_up(&mut self, operand: usize) {
        if !std::mem::replace(&mut self.uses[operand], true) {
            self.versions
                .iter_mut()
                .for_each(|version| version.accesses[operand] = Access::Strided);
        }
    }
}

impl Work<'_> {
    fn plan(&self, kernel: &Kernel, vectors: Vectors, mut effort: Effort) -> Sweep {
        let nodes = kernel.graph.needed(self.roots.iter().copied());
        let mut uses = vec![false; kernel.operands.len()];
        loaded(kernel, &nodes).for_each(|operand| uses[operand] = true);
        self.writes.iter().for_each(|(operand, _)| uses[*operand] = true);
        if nodes.len() > MANY_NODES {
            effort = effort.min(Effort::Some);
        }
        let mut sweep = Sweep { nodes, uses, ..Sweep::default() };
        if effort > Effort::Least {
            self.add_versions(kernel, &mut sweep, vectors, effort);
        }
        sweep
    }

    fn add_versions(&self, kernel: &Kernel, sweep: &mut Sweep, vectors: Vectors, effort: Effort) {
        let nodes = || sweep.nodes.iter().map(|node| &kernel.graph[*node]);
        let widest =
            nodes().try_fold(1, |most, it| Some(vectors.lane_bytes(kernel, it)?.max(most)));
        let lanes = widest
            .filter(|_| self.can_combine)
            .map_or(1, |widest| (vectors.bytes() / usize::from(widest)).max(1));
        let cost = nodes().map(|it| match it.term {
            Term::Load { .. } | Term::LoadIf { .. } | Term::Apply(..) => 1,
            Term::Gather(_) | Term::Call { .. } => 16,
            _ => 0,
        });
        let cost: usize = cost.sum();
        // Eight chains hide a real addition's latency. A long body has parallel work of its own.
        let most = 8_usize.checked_div(self.carried).unwrap_or(4);
        let unroll = if effort == Effort::Full { most.min(48 / cost.max(1)) } else { 1 };
        let mut unroll = 1 << unroll.max(1).ilog2();
        let depth = kernel.graph.depth(&sweep.nodes);
        if vectors.is_wide()
            && self.is_long
            && depth >= LONG_CHAIN
            && cost <= (8 * depth).min(MOST_INTERLEAVED)
        {
            let chains = if vectors == Vectors::Avx512 && cost <= 100 { 4 } else { 2 };
            (unroll, sweep.interleaves) = (unroll.max(chains.min(most)), true);
        }
        // It has registers to spare for that in a short body.
        sweep.interleaves |=
            vectors == Vectors::Avx512 && self.is_long && self.carried == 0 && depth >= 4;

        for (accesses, most) in self.patterns(kernel, sweep, vectors, effort) {
            let is_gathered = accesses.contains(&Access::Strided)
                && (accesses.iter().zip(&kernel.operands)).any(|(access, it)| {
                    *access == Access::Strided && it.element != Element::Position
                });
            let is_scalar = lanes == 1 || is_gathered && !vectors.is_wide();
            let size = if is_scalar { [1, unroll.min(4)] } else { [lanes, unroll.min(most)] };
            let version = self.version(kernel, sweep, vectors, accesses, size);
            let is_useful = version.lanes > 1 || self.carried > 0;
            if is_useful && sweep.versions.iter().all(|known| known.accesses != version.accesses) {
                sweep.versions.push(version);
            }
        }
    }

    /// The patterns of strides that get a version, each with the most that it is unrolled.
    fn patterns(
        &self,
        kernel: &Kernel,
        sweep: &Sweep,
        vectors: Vectors,
        effort: Effort,
    ) -> Vec<(Vec<Access>, usize)> {
        use Access::*;
        let is_written = |operand| self.writes.iter().any(|(written, _)| *written == operand);
        // `open` is for a stride that is not known: that of a source, then of a destination.
        let pattern = |axis: usize, is_backward: bool, open: [Access; 2]| -> Vec<Access> {
            let access = |(number, operand): (usize, &super::ir::Operand)| {
                let access = match operand.strides[axis] {
                    _ if !sweep.uses[number] => Same,
                    _ if operand.element == Element::Position => Strided,
                    Stride::Zero => Same,
                    Stride::Unit => Adjacent,
                    Stride::Reversed => Reversed,
                    Stride::Any => open[usize::from(is_written(number))],
                };
                match access {
                    Adjacent if is_backward => Reversed,
                    Reversed if is_backward => Adjacent,
                    other => other,
                }
            };
            kernel.operands.iter().enumerate().map(access).collect()
        };
        let (first, backward) = (self.axes[0], self.is_backward);
        let mut patterns = vec![(pattern(first, backward, [Adjacent; 2]), usize::MAX)];
        let is_full = effort == Effort::Full;
        if is_full {
            let others = self.axes[1..].iter();
            patterns.extend(others.map(|axis| (pattern(*axis, backward, [Adjacent; 2]), 4)));
            if self.may_turn {
                patterns.push((
                    pattern(first, true, [Adjacent; 2]),
                    if vectors.is_wide() { 4 } else { 1 },
                ));
            }
        }
        if is_full && vectors.is_wide() {
            let moving = patterns[0].0.iter().filter(|access| **access != Same).count();
            // Rows go on from an operand's address along another axis, so it must be the real one.
            if (2..=8).contains(&moving) && !backward && first == 0 {
                patterns.push((pattern(first, false, [SameOrAdjacent, Adjacent]), 2));
            }
            // Of a few matrices, it is likely that one alone is transposed.
            let strided = pattern(first, backward, [Strided, Adjacent]);
            let open =
                Vec::from_iter((0..strided.len()).filter(|it| strided[*it] != patterns[0].0[*it]));
            for operand in open.iter().filter(|_| kernel.inner > 1 && (2..=3).contains(&open.len()))
            {
                let mut accesses = patterns[0].0.clone();
                accesses[*operand] = Strided;
                patterns.push((accesses, 1));
            }
            patterns.push((strided, 1 + self.carried.min(1)));
        }
        // A sum always needs a version, since only they keep its error down.
        if is_full && vectors.is_wide() || self.carried > 0 {
            let stays = |operand: &super::ir::Operand| {
                self.axes.iter().all(|axis| operand.strides[*axis] == Stride::Zero)
                    && (self.axes.len() < 2 || operand.strides.iter().all(|it| *it == Stride::Zero))
            };
            let all =
                kernel.operands.iter().zip(&sweep.uses).map(|(operand, is_used)| {
                    match operand.element {
                        _ if !is_used || stays(operand) => Same,
                        Element::Scratch(_) => Adjacent,
                        _ => Strided,
                    }
                });
            patterns.push((all.collect(), 1 + self.carried.min(1)));
        }
        patterns
    }

    fn version(
        &self,
        kernel: &Kernel,
        sweep: &Sweep,
        vectors: Vectors,
        mut accesses: Vec<Access>,
        [lanes, unroll]: [usize; 2],
    ) -> Version {
        use Access::*;
        let is_likeliest = sweep.versions.is_empty() && unroll > 1;
        let elements = kernel.operands.iter().map(|operand| operand.element);
        let moving = |accesses: &[Access]| {
            Vec::from_iter(accesses.iter().copied().zip(elements.clone()).filter(|it| it.0 != Same))
        };
        let is_masked = self.writes.iter().any(|(_, is_masked)| *is_masked)
            || sweep.nodes.iter().any(|it| matches!(kernel.graph[*it].term, Term::LoadIf { .. }));
        let all = moving(&accesses);
        let is_whole = |element: Element| usize::from(element.lane().bytes) * lanes >= 16;
        let orders_lanes = is_masked
            || kernel.scatters()
            || all.iter().any(|(access, element)| {
                let (first_access, first) = all[0];
                let is_alike =
                    element.parts() == 1 || element.size() == first.size() && is_whole(first);
                *access != first_access || element.parts() != first.parts() || !is_alike
            });
        for (access, element) in accesses.iter_mut().zip(elements.clone()) {
            let can_reverse = !orders_lanes || vectors.is_wide() && element.lane().bytes >= 4;
            let is_split = element.parts() == 2 && !is_whole(element);
            if lanes > 1 && (*access == Reversed && !can_reverse || *access != Same && is_split) {
                *access = Strided;
            }
        }
        let masks_tail = lanes > 1
            && vectors.is_wide()
            && moving(&accesses).iter().all(|(access, element)| match element {
                Element::Single(lane) => {
                    matches!(access, Adjacent | SameOrAdjacent) && vectors.can_mask(*lane)
                }
                Element::Pair(_) => false,
                Element::Scratch(_) | Element::Position => true,
            })
            && self.writes.iter().all(|(operand, _)| accesses[*operand] != Same);
        let aligns = match self.writes[..] {
            [(only, _)]
                if vectors.is_wide() && is_likeliest && self.carried == 0 && self.axes[0] == 0 =>
            {
                Some(only).filter(|it| {
                    accesses[*it] == Adjacent && is_whole(kernel.operands[*it].element)
                })
            }
            _ => None,
        };
        let is_load = |node: &NodeId| matches!(kernel.graph[*node].term, Term::Load { operand, .. } if Some(operand) == aligns);
        let streams = aligns.is_some() && !is_masked && !sweep.nodes.iter().any(is_load);
        Version {
            accesses,
            lanes,
            unroll,
            masks_tail,
            orders_lanes,
            aligns,
            streams,
            is_short: false,
        }
    }
}
