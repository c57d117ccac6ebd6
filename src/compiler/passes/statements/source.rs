//! An array that the runtime is given, as a way to get each of its elements.

use super::Scope;
use super::build::{Builder, EQUAL};
use super::producer::{Producer, is_alias, is_from_one};
use crate::compiler::analysis::places::{is_temporary, number_bytes};
use crate::compiler::fir::{Module, Opcode, OperationId, Type, TypeId, ValueId};

pub struct Source {
    /// As it was before it became a `!fir.box<none>`.
    pub boxed: ValueId,
    pub element: TypeId,
    pub rank: usize,
    /// With one, the temporary is not needed.
    pub producer: Option<Producer>,
}

/// The type and the rank of a box of numbers or logical values.
pub fn declaration(fir: &Module, ty: TypeId) -> Option<(TypeId, usize)> {
    let types = &fir.types;
    let is_plain =
        matches!(types[ty], Type::Box { polymorphic: false, .. }) && !types.is_volatile(ty);
    number_bytes(types, types.object_element(ty)).filter(|_| is_plain)?;
    Some((types.object_element(ty), types.rank(types.object(ty))?))
}

/// What a runtime's argument was converted from.
pub fn unconverted(fir: &Module, argument: ValueId) -> ValueId {
    let conversion = fir.definition(argument).filter(|it| it.opcode == Opcode::Convert);
    conversion.and_then(|it| it.operands.first().copied()).unwrap_or(argument)
}

impl Source {
    pub fn of(
        fir: &Module,
        scope: &Scope,
        recent: &[OperationId],
        call: OperationId,
        argument: ValueId,
    ) -> Option<Self> {
        let boxed = unconverted(fir, argument);
        let (element, rank) = declaration(fir, fir.type_of(boxed))?;
        let made = fir.definition(boxed).filter(|it| !it.has("optional"))?;
        // Any other may be that of an absent argument.
        matches!(made.opcode, Opcode::Embox | Opcode::Rebox | Opcode::Load).then_some(())?;
        (!scope.places.of(fir, boxed).is_volatile).then_some(())?;
        let producer = Producer::of(fir, scope, recent, boxed).filter(|it| {
            let is_same = is_from_one(fir, made.operands.get(1..2).unwrap_or_default());
            let is_whole = it.loops.extents.len() == rank && fir.type_of(it.element) == element;
            it.uses.others == [call] && is_same && is_whole && it.can_wait(fir, scope, recent)
        });
        Some(Self { boxed, element, rank, producer })
    }

    pub fn extents(&self, to: &mut Builder) -> Vec<ValueId> {
        self.producer.as_ref().map_or_else(|| to.extents(self.boxed), |it| it.loops.extents.clone())
    }

    /// What must hold for it to have memory, and these extents.
    pub fn conditions(&self, to: &mut Builder, scope: &Scope, extents: &[ValueId]) -> Vec<ValueId> {
        let pairs = self.extents(to).into_iter().zip(extents);
        let mut all = Vec::from_iter(pairs.map(|(own, other)| to.compare(EQUAL, own, *other)));
        if self.producer.is_none() && scope.places.of(to.fir, self.boxed).may_be_unallocated() {
            all.push(to.is_allocated(self.boxed));
        }
        all
    }

    pub fn compute(&self, to: &mut Builder, subscripts: &[ValueId]) -> ValueId {
        let Some(producer) = &self.producer else {
            let address = to.element(self.boxed, subscripts);
            return to.load(address);
        };
        producer.compute(to, subscripts)
    }

    /// The value of one that has no dimensions.
    pub fn scalar(&self, to: &mut Builder) -> ValueId {
        let address = to.base_address(self.boxed);
        to.load(address)
    }

    /// Those that are constant.
    pub fn known_extents(&self, fir: &Module) -> Vec<Option<u64>> {
        // The result of an intrinsic has none in its own type.
        let origin = fir.trace(self.boxed, is_alias);
        let is_ours =
            fir.definition(origin).is_some_and(is_temporary) && is_from_one(fir, self.shape(fir));
        let [own, other] =
            [self.boxed, origin].map(|it| fir.types.extents(fir.types.object(fir.type_of(it))));
        if is_ours && own.len() == other.len() && !other.contains(&None) { other } else { own }
            .to_vec()
    }

    fn shape<'m>(&self, fir: &'m Module) -> &'m [ValueId] {
        fir.definition(self.boxed).and_then(|it| it.operands.get(1..2)).unwrap_or_default()
    }

    /// The number of its elements, if that is constant.
    pub fn size(&self, fir: &Module) -> Option<u64> {
        self.known_extents(fir).into_iter().try_fold(1_u64, |size, it| size.checked_mul(it?))
    }
}
