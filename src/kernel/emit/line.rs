//! The loops of one version: an unrolled one, one of single vectors, and a vector under a mask.

use smallvec::SmallVec;

use super::code::{Code, Words};
use super::machine::{
    Label, Relation::*, Shape, Test, Transfer, Value, Values, Word, WordOperation,
};
use super::site::{Scope, Site};
use super::tally::{CHAIN, Tally};
use super::walk::{Axis, Cursor, Junction, ahead, repeat, unless_short};
use crate::kernel::ir::{Element, Lane, Operation};
use crate::kernel::schedule::{Access, MANY_NODES, Sweep, Version};

/// From this many rounds on, it pays to align the stores first.
const ALIGNED_ROUNDS: i64 = 8;
/// A destination this large would push itself out of the cache, so its lines need not be fetched.
const STREAMED_BYTES: i64 = 16 << 20;
/// A source this near brings those lines into the cache anyway. Only the first few are tested.
const NEAR: i64 = 1 << 20;
const NEAR_SOURCES: usize = 4;

/// One round of a loop.
pub struct Round<'r, 's> {
    pub sites: &'r mut [Site<'s>],
    /// Each site has one.
    pub states: &'r mut [Values],
    /// The narrower loop that can take the round's elements instead. The scalar loop has none.
    retreat: Option<(&'r Junction, &'r Cursor)>,
}

impl Round<'_, '_> {
    pub fn is_last_resort(&self) -> bool {
        self.retreat.is_none()
    }

    /// Leaves the round's elements to a narrower loop, if a site's mask is true in any lane.
    pub fn retreat_if(
        &mut self,
        code: &mut Code,
        mut mask: impl FnMut(&mut Code, &mut Site) -> Value,
    ) {
        let Some((junction, cursor)) = self.retreat else { return };
        let masks = Values::from_iter(self.sites.iter_mut().map(|site| {
            let mask = mask(code, site);
            site.within_tail(code, Some(mask)).unwrap_or(mask)
        }));
        if let Some(any) = masks.into_iter().reduce(|a, b| code.binary(Operation::Or, a, b)) {
            let arguments = junction.arguments(code, &mut cursor.clone());
            code.jump_if(Test::AnyLane(any), junction.label, &arguments);
        }
    }
}

/// What to do along a line.
pub struct Task<'t> {
    pub scope: &'t Scope<'t>,
    pub plan: &'t Sweep,
    pub tally: Tally<'t>,
    /// Whether the body may retreat. It then carries no state.
    pub retreats: bool,
    /// Whether the body runs its sites on along another axis, so that no load is invariant.
    pub goes_across: bool,
    pub is_read_only: bool,
    pub body: &'t dyn Fn(&mut Code, &mut Round),
}

/// The stride that an access stands for.
pub fn stride_of(access: Access, element: Element) -> Option<i64> {
    match access {
        Access::Same => Some(0),
        Access::Adjacent => Some(element.size()),
        Access::Reversed => Some(-element.size()),
        Access::SameOrAdjacent | Access::Strided => None,
    }
}

pub struct Line<'l> {
    task: &'l Task<'l>,
    version: Option<&'l Version>,
    /// From one round to the next, for each element.
    strides: Words,
    /// The same within a round.
    spacings: Words,
    stores: Transfer,
}

impl<'l> Line<'l> {
    pub fn scalar(task: &'l Task, strides: &[Word]) -> Self {
        Self {
            task,
            version: None,
            strides: strides.into(),
            spacings: strides.into(),
            stores: Transfer::Plain,
        }
    }

    pub fn new(task: &'l Task, version: &'l Version, axis: &Axis) -> Self {
        let mut line = Self { version: Some(version), ..Self::scalar(task, &axis.strides) };
        for (number, operand) in task.scope.kernel.operands.iter().enumerate() {
            if let Some(stride) = stride_of(version.accesses[number], operand.element) {
                (line.strides[number], line.spacings[number]) = (stride.into(), stride.into());
            } else if version.accesses[number] == Access::SameOrAdjacent {
                line.spacings[number] = operand.element.size().into();
            }
        }
        line
    }

    fn lanes(&self) -> i64 {
        self.version.map_or(1, |version| version.lanes as i64)
    }

    fn needs_blocks(&self) -> bool {
        self.task.tally.needs_blocks() && self.version.is_some_and(|version| !version.is_short)
    }

    /// Gives a buffer to each operand that may stand still and does. Any other stride is a misfit.
    pub fn stand_still(&self, code: &mut Code, mut start: Cursor, misfit: Label) -> Cursor {
        let Some(version) = self.version else { return start };
        for operand in
            (0..self.strides.len()).filter(|it| version.accesses[*it] == Access::SameOrAdjacent)
        {
            let (stride, size) = (self.strides[operand], self.spacings[operand]);
            let (site, is_empty) =
                (Site::one(self.task.scope, &start.addresses), Less.of(start.left, 1));
            code.alter(
                &[NotEqual.of(stride, size)],
                &mut start.addresses[operand..=operand],
                |code, address| {
                    code.jump_if_any(&[NotEqual.of(stride, 0), is_empty], misfit, &[]);
                    let element = site.load_element(code, operand);
                    let mut vectors =
                        Values::from_iter(element.iter().map(|it| code.splat(*it, version.lanes)));
                    if let [a, b] = vectors[..] {
                        vectors = code.interleave([a, b], false)[..].into();
                    }
                    let (bytes, count) = (vectors[0].shape.bytes(), vectors.len() * version.unroll);
                    address[0] = code.stack((bytes * count) as u32).into();
                    for place in 0..count {
                        code.write(
                            vectors[0],
                            address[0].plus((place * bytes) as i64),
                            Transfer::Plain,
                        );
                    }
                },
            );
        }
        start
    }

    /// Takes all whole vectors, and the tail if it can. The state then has one lane.
    pub fn run(&self, code: &mut Code, start: Cursor, rest: &Junction) -> Cursor {
        let (Some(version), tally) = (self.version, self.task.tally) else { return start };
        let mut at = start.with(tally.identity(code, version.lanes));
        let has_main = version.unroll > 1 || self.needs_blocks();
        let mut long = None;
        if has_main {
            let (label, after) = (code.new_label(), Junction::new(code, &at, &self.strides));
            code.jump_if(
                GreaterOrEqual.of(at.left, self.lanes() * version.unroll as i64),
                label,
                &[],
            );
            after.go(code, at.clone());
            code.aside(label, |code| {
                let end = self.main_loop(code, version, at.clone(), &after);
                after.go(code, end);
            });
            code.resume_at(after.label);
            at = after.cursor;
            // Small terms would be lost in a large sum, one by one.
            if self.needs_blocks() {
                long = Some(std::mem::replace(&mut at.state, tally.identity(code, version.lanes)));
            }
        }
        if version.unroll > 1 || !has_main {
            at = unless_short(code, at, &self.strides, self.lanes(), |code, at| {
                self.rounds(code, at, 1, self.lanes().into(), Some(rest))
            });
        }
        if version.masks_tail {
            let (after, state) = code.label_like(&at.state);
            code.jump_if(Equal.of(at.left, 0), after, &at.state);
            let last = self.partial_round(code, &at, at.left, Some(rest));
            code.arrive_at(after, &last);
            at.state = state;
        }
        let state = long.map_or(at.state.clone(), |long| tally.merged(code, &long, &at.state));
        at.with(tally.across_lanes(code, state))
    }

    /// The unrolled loop, for at least one round.
    fn main_loop(
        &self,
        code: &mut Code,
        version: &Version,
        mut at: Cursor,
        after: &Junction,
    ) -> Cursor {
        let (tally, step) = (self.task.tally, self.lanes() * version.unroll as i64);
        let block = |line: &Self, code: &mut Code, at: &Cursor, floor: Word| {
            let identity = tally.identity(code, version.lanes);
            let start = at.with((0..version.unroll).flat_map(|_| identity.clone()).collect());
            let end = line.rounds(code, start, version.unroll, floor, Some(after));
            let states = Vec::from_iter(end.state.chunks(identity.len().max(1)).map(Values::from));
            end.with(if states.is_empty() { identity } else { tally.merged_all(code, &states) })
        };
        if let Some(operand) = version.aligns {
            let (long, ready) = (code.new_label(), Junction::new(code, &at, &self.strides));
            code.jump_if(GreaterOrEqual.of(at.left, ALIGNED_ROUNDS * step), long, &[]);
            ready.go(code, at.clone());
            code.aside(long, |code| self.align(code, version, operand, at, [&ready, after]));
            code.resume_at(ready.label);
            at = ready.cursor;
        }
        if !self.needs_blocks() {
            return block(self, code, &at, step.into());
        }
        let width = at.state.len();
        at.state = tally.running(code, at.state);
        let top = Junction::new(code, &at, &self.strides);
        top.go(code, at);
        code.resume_at(top.label);
        let floor = code.greatest(top.cursor.left.plus((1 - CHAIN) * step), step.into());
        let mut end = block(self, code, &top.cursor, floor);
        end.state = tally.absorb(code, &top.cursor.state, &end.state);
        let arguments = top.arguments(code, &mut end);
        code.jump_if(GreaterOrEqual.of(end.left, step), top.label, &arguments);
        end.with(end.state[..width].into())
    }

    /// Takes the elements before an operand's first aligned vector, and goes to `ready`. A line that is
    /// long enough for streaming stores is taken up to its tail, and goes to `after`.
    fn align(
        &self,
        code: &mut Code,
        version: &Version,
        operand: usize,
        mut at: Cursor,
        [ready, after]: [&Junction; 2],
    ) {
        let size = self.spacings[operand].offset;
        let misalignment = |code: &mut Code, address: Word| {
            code.operate(WordOperation::And, address, (size * self.lanes() - 1).into())
        };
        if version.masks_tail {
            let gap = code.difference(Word::ZERO, at.addresses[operand]);
            let gap = misalignment(code, gap);
            let count =
                code.operate(WordOperation::ShiftRight, gap, i64::from(size.ilog2()).into());
            self.partial_round(code, &at, count, None);
            at = at.after(code, &self.strides, count);
        }
        if !version.streams {
            return ready.go(code, at);
        }
        let (arguments, misalignment) =
            (ready.arguments(code, &mut at), misalignment(code, at.addresses[operand]));
        let mut unsuited =
            vec![Less.of(at.left, STREAMED_BYTES / size), NotEqual.of(misalignment, 0)];
        let is_source = |it: &usize| *it != operand && version.accesses[*it] == Access::Adjacent;
        for source in (0..self.strides.len()).filter(is_source).take(NEAR_SOURCES) {
            let distance = code.difference(at.addresses[source].plus(NEAR), at.addresses[operand]);
            unsuited.push(Below.of(code.value_of(distance), 2 * NEAR));
        }
        code.jump_if_any(&unsuited, ready.label, &arguments);
        let (strides, spacings) = (self.strides.clone(), self.spacings.clone());
        let line = Self { stores: Transfer::Streaming, strides, spacings, ..*self };
        let end = line.rounds(code, at, 1, self.lanes().into(), None);
        code.fence();
        after.go(code, end);
    }

    /// A site with the values that do not change along the line.
    fn first_site(&self, code: &mut Code, at: &Cursor) -> Site<'_> {
        let Task { scope, plan, goes_across, is_read_only, .. } = *self.task;
        let mut site = Site::new(scope, self.version, &self.spacings, &at.addresses);
        site.stores = self.stores;
        site.loads = if is_read_only { Transfer::Movable } else { Transfer::Plain };
        // More would only be spilled.
        if plan.nodes.len() <= MANY_NODES {
            site.hoist(code, &plan.nodes, |operand| {
                goes_across || self.strides[operand] != Word::ZERO
            });
        }
        site
    }

    /// Rounds of `unroll` vectors: one, and more for as long as `floor` elements are left.
    pub fn rounds(
        &self,
        code: &mut Code,
        start: Cursor,
        unroll: usize,
        floor: Word,
        retreat: Option<&Junction>,
    ) -> Cursor {
        let (site, step) = (self.first_site(code, &start), self.lanes() * unroll as i64);
        repeat(code, start, &self.strides, step.into(), floor, &mut |code, at| {
            self.round(code, &site, at, unroll, retreat)
        })
    }

    /// A round of fewer elements than a vector has.
    fn partial_round(
        &self,
        code: &mut Code,
        at: &Cursor,
        count: Word,
        retreat: Option<&Junction>,
    ) -> Values {
        let (mut site, lanes) = (self.first_site(code, at), self.lanes() as usize);
        let shape = Shape::new(Lane::signed((code.vectors.bytes() / lanes) as u8), lanes);
        let count = code.value_of(count);
        let count = code.transfer(count);
        let count = code.converted(count, shape.lane);
        let (numbers, count) =
            (code.constant(shape, &|lane| lane as u128), code.splat(count, lanes));
        site.tail = Some(code.binary(Operation::Less, numbers, count));
        self.round(code, &site, at, 1, retreat)
    }

    pub fn round(
        &self,
        code: &mut Code,
        first: &Site,
        at: &Cursor,
        unroll: usize,
        retreat: Option<&Junction>,
    ) -> Values {
        let (mut addresses, mut sites) = (at.addresses.clone(), SmallVec::<[Site; 1]>::new());
        for place in 0..unroll {
            if place > 0 {
                addresses = ahead(code, &addresses, &self.spacings, self.lanes().into());
            }
            sites.push(first.moved(addresses.clone()));
        }
        let width = at.state.len() / unroll;
        let mut states = Vec::from_iter(
            (0..unroll).map(|place| Values::from(&at.state[place * width..][..width])),
        );
        let retreat = retreat.filter(|_| self.task.retreats).map(|junction| (junction, at));
        (self.task.body)(code, &mut Round { sites: &mut sites, states: &mut states, retreat });
        states.into_iter().flatten().collect::<SmallVec<[Value; 4]>>()
    }
}
