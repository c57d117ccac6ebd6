//! Where one array expression is an operand of another, computes its elements in the other's loops.

use std::collections::HashMap;

use super::Scope;
use super::build::Builder;
use super::producer::{Loops, Producer, nested};
use crate::compiler::analysis::places::Base;
use crate::compiler::fir::{Module, Opcode, OperationId};

/// Changes the body of a nest that fills a temporary.
pub fn rewrite(
    fir: &mut Module,
    scope: &Scope,
    recent: &[OperationId],
    id: OperationId,
) -> Option<()> {
    let all = nested(fir, id);
    let loops = Loops::of(fir, id, all.len()).filter(|_| fir[id].has("unordered"))?;
    let [_, writes] = loops.effects(fir, scope)?;
    let [written] = writes[..] else { return None };
    let written = scope.places.of(fir, written);
    (matches!(written.base, Base::Local { .. }) && !written.is_owner).then_some(())?;

    let mut absorbed = HashMap::new();
    for address in loops.body.iter().map(|id| &fir[*id]).filter(|it| loops.is_own_element(fir, it))
    {
        let users = Vec::from_iter(address.results.iter().flat_map(|it| fir.uses(*it)));
        if let ([load], Some(producer)) =
            (&users[..], Producer::of(fir, scope, recent, address.first().ok()?))
            && load.opcode == Opcode::Load
            && loops.body.contains(&load.id)
            && producer.uses.others == [address.id]
            && producer.loops.extents.len() == all.len()
            && producer.can_wait(fir, scope, recent)
        {
            absorbed.insert(load.id, (address.id, load.result().ok()?, producer));
        }
    }
    let (block, to) =
        (*fir[all[all.len() - 1]].regions.first()?.first()?, &mut Builder::new(fir, id));
    for id in std::mem::take(&mut to.fir[block].operations) {
        let Some((address, loaded, producer)) = absorbed.get(&id) else {
            to.operations.push(id);
            continue;
        };
        let value = producer.compute(to, &loops.indices);
        to.fir.replace_uses(*loaded, value);
        [id, *address].into_iter().for_each(|it| to.fir.erase(it));
        producer.erase(to.fir);
    }
    to.operations.retain(|id| !to.fir[*id].is_erased);
    to.fir[block].operations = std::mem::take(&mut to.operations);
    Some(())
}
