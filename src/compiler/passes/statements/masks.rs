//! WHERE. Flang fills a temporary with the mask, and has a nest of loops for each assignment. They
//! become one nest, if each element of every array is touched in one pass alone.

use std::collections::{HashMap, HashSet};

use super::Scope;
use super::build::Builder;
use super::producer::{Loops, Producer, is_calculation, is_spare};
use crate::compiler::fir::{Module, Opcode, OperationId, ValueId};

/// How deep two addresses are compared.
const MAX_DEPTH: u32 = 24;

pub fn rewrite(
    fir: &mut Module,
    scope: &Scope,
    recent: &[OperationId],
    free: OperationId,
) -> Option<Vec<OperationId>> {
    let mask = Producer::of(fir, scope, recent, fir[free].first().ok()?)
        .filter(|it| it.uses.frees == [free])?;
    let later = &recent[recent.iter().position(|id| *id == mask.loops.id)? + 1..];
    let (mut nests, mut between) = (Vec::new(), Vec::new());
    for it in later.iter().map(|id| &fir[*id]).filter(|it| !it.is_erased) {
        match (it.opcode, &it.operands[..]) {
            (Opcode::DoLoop, _) => nests.push(Loops::of(fir, it.id, mask.loops.extents.len())?),
            (Opcode::Load, &[from]) => between.push(from),
            (Opcode::Check, _) => {}
            (Opcode::Store, &[_, to]) if is_spare(fir, scope, to) && !mask.reads.contains(&to) => {}
            _ => (is_calculation(it) && it.regions.is_empty()).then_some(())?,
        }
    }
    // Each use of the mask is a load of the element that its loops are at.
    let mut loads = Vec::new();
    for address in mask.uses.others.iter().map(|id| &fir[*id]) {
        let own = nests
            .iter()
            .find(|it| it.body.contains(&address.id) && it.is_own_element(fir, address))?;
        for load in fir.uses(address.result().ok()?) {
            (load.opcode == Opcode::Load && own.body.contains(&load.id)).then_some(())?;
            loads.push((load.id, load.result().ok()?));
        }
    }
    // The mask's own subscripts are loaded before its loops.
    let start = recent.len() - later.len() - 1;
    let is_quiet = |id: &&OperationId| {
        matches!(fir[**id].opcode, Opcode::Load | Opcode::Check)
            || fir[**id].id == mask.allocation
            || is_calculation(&fir[**id]) && fir[**id].regions.is_empty()
    };
    let all = recent[..start].iter().rev().take_while(is_quiet).chain(&recent[start..]);
    let operations = all.flat_map(|id| fir.walk(&fir[*id])).map(|it| it.id).collect();
    let all = Vec::from_iter(nests.iter().chain([&mask.loops]));
    Construct { fir, operations }.require_independence(scope, &all, &between)?;

    let to = &mut Builder::new(fir, nests.first()?.id);
    to.nest(&nests[0].extents, &[], &mut |to, subscripts, _| {
        let holds = mask.compute(to, subscripts);
        for nest in &nests {
            let indices = nest.indices.iter().copied().zip(subscripts.iter().copied());
            let mut renamed: HashMap<_, _> =
                indices.chain(loads.iter().map(|it| (it.1, holds))).collect();
            let is_kept = |id: &&OperationId| {
                !mask.uses.others.contains(id) && loads.iter().all(|it| it.0 != **id)
            };
            nest.body.iter().filter(is_kept).for_each(|id| to.copy(*id, &mut renamed));
        }
        Vec::new()
    });
    nests.iter().for_each(|it| to.fir.erase(it.id));
    mask.erase(to.fir);
    Some(std::mem::take(&mut to.operations))
}

/// The operations of a construct. No store among them changes what one of their loads of a subscript
/// or a descriptor gives, unless that load fails the test of independence.
struct Construct<'c> {
    fir: &'c Module,
    operations: HashSet<OperationId>,
}

impl Construct<'_> {
    /// `between` has the addresses that are loaded outside the loops.
    fn require_independence(
        &self,
        scope: &Scope,
        nests: &[&Loops],
        between: &[ValueId],
    ) -> Option<()> {
        let (fir, mut touched, mut written) = (self.fir, Vec::new(), Vec::new());
        for &nest in nests {
            let [reads, writes] = nest.effects(fir, scope)?;
            touched.extend(
                reads.iter().chain(&writes).map(|it| (nest, *it, scope.places.of(fir, *it))),
            );
            written.extend(writes.into_iter().map(|it| (nest, it)));
        }
        for (nest, address) in written {
            let place = scope.places.of(fir, address);
            nest.slice(fir, address).filter(|it| !it.is_empty())?;
            let is_harmless =
                |other: &Loops, at| self.is_same([nest, other], [address, at], MAX_DEPTH);
            touched
                .iter()
                .all(|(other, at, theirs)| !theirs.overlaps(&place) || is_harmless(other, *at))
                .then_some(())?;
            (!between.iter().any(|it| scope.places.of(fir, *it).overlaps(&place))).then_some(())?;
        }
        Some(())
    }

    /// Whether two values are equal at the same subscripts.
    fn is_same(&self, nests: [&Loops; 2], [a, b]: [ValueId; 2], depth: u32) -> bool {
        let (fir, level) =
            (self.fir, |side: usize, value| nests[side].indices.iter().position(|it| *it == value));
        if a == b || level(0, a).is_some() {
            return a == b || level(0, a) == level(1, b);
        }
        let (Some(x), Some(y), Some(depth)) =
            (fir.definition(a), fir.definition(b), depth.checked_sub(1))
        else {
            return false;
        };
        let is_pure = match x.opcode {
            Opcode::Load => self.operations.contains(&x.id) && self.operations.contains(&y.id),
            opcode => is_calculation(x) && !matches!(opcode, Opcode::Alloca | Opcode::If),
        };
        let position = |it: &[ValueId], value| it.iter().position(|it| *it == value);
        is_pure
            && (x.opcode, &x.attributes, x.operands.len())
                == (y.opcode, &y.attributes, y.operands.len())
            && (fir.type_of(a), position(&x.results, a))
                == (fir.type_of(b), position(&y.results, b))
            && x.operands.iter().zip(&y.operands).all(|(a, b)| self.is_same(nests, [*a, *b], depth))
    }
}
