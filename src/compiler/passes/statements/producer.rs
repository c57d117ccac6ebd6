//! The loops that compute an array expression into its temporary.

use std::collections::{HashMap, HashSet};

use super::Scope;
use super::build::Builder;
use crate::compiler::analysis::is_automatic;
use crate::compiler::analysis::places::{Base, is_address, is_temporary, number_bytes};
use crate::compiler::fir::{
    IntegerOperator, Module, Opcode, Operation, OperationId, Type, ValueId,
};

/// Loops from 1, one directly in another.
#[derive(Clone)]
pub struct Loops {
    pub id: OperationId,
    /// From the innermost.
    pub extents: Vec<ValueId>,
    pub indices: Vec<ValueId>,
    pub body: Vec<OperationId>,
}

pub struct Producer {
    pub allocation: OperationId,
    /// Their body is without the store to the temporary.
    pub loops: Loops,
    pub element: ValueId,
    pub uses: Uses,
    /// The addresses that the body reads.
    pub reads: Vec<ValueId>,
}

/// All that is done with a block of memory.
#[derive(Default)]
pub struct Uses {
    /// What gives other names to it.
    pub aliases: Vec<OperationId>,
    pub frees: Vec<OperationId>,
    pub others: Vec<OperationId>,
}

pub fn is_alias(operation: &Operation) -> bool {
    match operation.opcode {
        Opcode::Embox => operation.groups().is_ok_and(|[_, _, slice, _, _]| slice.is_empty()),
        opcode => matches!(opcode, Opcode::Declare | Opcode::Convert | Opcode::BoxAddr),
    }
}

pub fn constant(fir: &Module, value: ValueId) -> Option<i64> {
    let value = fir.trace(value, |it| it.opcode == Opcode::Convert);
    fir.definition(value).filter(|it| it.opcode == Opcode::Constant)?.integer("value").ok()
}

/// Whether the lower bounds of a shape, which may be left out, are all 1.
pub fn is_from_one(fir: &Module, shape: &[ValueId]) -> bool {
    shape.iter().all(|it| match fir.definition(*it) {
        Some(it) if it.opcode == Opcode::ShapeShift => {
            it.operands.iter().step_by(2).all(|it| constant(fir, *it) == Some(1))
        }
        other => other.is_some_and(|it| it.opcode == Opcode::Shape),
    })
}

/// Flang may write a subscript as `index + (lower - 1)`.
fn without_offset(fir: &Module, subscript: ValueId) -> ValueId {
    let operands = |value, operator| {
        fir.definition(value).filter(|it| it.opcode == Opcode::Integer(operator))?.exactly().ok()
    };
    let is_zero = |value| {
        operands(value, IntegerOperator::Subtract)
            .is_some_and(|it: [_; 2]| it.map(|it| constant(fir, it)) == [Some(1); 2])
    };
    operands(subscript, IntegerOperator::Add)
        .filter(|it| is_zero(it[1]))
        .map_or(subscript, |it| it[0])
}

/// Whether it gives a value from its operands, and does nothing else unless a divisor is zero.
#[rustfmt::skip]
pub fn is_calculation(operation: &Operation) -> bool {
    use Opcode::*;
    matches!(
        operation.opcode,
        Constant | Undefined | ZeroBits | Absent | Shape | Shift | ShapeShift | Slice | FieldIndex | Identity
            | Declare | AddressOf | ArrayCoor | CoordinateOf | InsertValue | ExtractValue | Embox | Rebox
            | BoxAddr | BoxDims | IsPresent | Inquire(_) | Convert | ConvertUnsigned | Bitcast | Choose
            | Integer(_) | IntegerAbs | LeadingZeros | TrailingZeros | PopCount | IntegerPower | Logical(_)
            | Real(_) | CompareReals | RealPower | Classify | Math(_) | Complex(_) | ComplexQuotient
            | ComplexNegate | CompareComplexes | ComplexPower | ComplexIntegerPower | Alloca | Yield | If
    ) && !is_automatic(operation)
}

/// The functions that take only scalar numbers, and read and write nothing but those and their own.
pub fn self_contained(fir: &Module) -> HashSet<String> {
    let is_number = |ty| number_bytes(&fir.types, fir.types.pointee(ty)).is_some();
    let mut found = HashSet::new();
    let mut functions =
        Vec::from_iter(fir.children(fir.root()).filter(|it| it.opcode == Opcode::Function));
    // The second round finds those that call the first's.
    for _ in 0..2 {
        functions.retain(|function| {
            let (Some(name), Ok(ty)) =
                (function.optional_text("sym_name"), function.ty("function_type"))
            else {
                return false;
            };
            let Type::Function { parameters, results } = &fir.types[ty] else { return false };
            let is_plain = |it: &Operation| match it.opcode {
                Opcode::AddressOf | Opcode::Dispatch => false,
                Opcode::Call => it.optional_text("callee").is_some_and(|it| found.contains(it)),
                _ => true,
            };
            let is_library =
                function.has("fir.runtime") && !name.starts_with('_') || name.starts_with("llvm.");
            let is_contained = match fir.children(function).next() {
                Some(_) => {
                    function.has_flag("fir.proc_attrs", "pure") && fir.walk(function).all(is_plain)
                }
                None => {
                    is_library
                        && parameters.first().is_some_and(|it| {
                            matches!(fir.types[*it], Type::Real(_) | Type::Complex(_))
                        })
                }
            };
            let fits =
                results.len() == 1 && parameters.iter().chain(results).all(|it| is_number(*it));
            if fits && is_contained {
                found.insert(name.to_owned());
            }
            fits && !is_contained
        });
    }
    found
}

impl Uses {
    pub fn of(fir: &Module, block: ValueId) -> Self {
        let (mut own, mut names) = (Self::default(), vec![block]);
        let mut seen = HashSet::new();
        while let Some(name) = names.pop() {
            for user in fir.uses(name).filter(|it| seen.insert(it.id)) {
                let is_same = user.operands.first() == Some(&name)
                    && user.results.iter().all(|it| is_address(fir, *it));
                if is_alias(user) && is_same {
                    own.aliases.push(user.id);
                    names.extend(&user.results);
                } else if user.opcode == Opcode::FreeMem {
                    own.frees.push(user.id);
                } else {
                    own.others.push(user.id);
                }
            }
        }
        own
    }
}

/// A loop, the loop that its body starts with, and so on.
pub fn nested(fir: &Module, id: OperationId) -> Vec<OperationId> {
    let inner = |id: &OperationId| {
        fir.children(&fir[*id]).next().filter(|it| it.opcode == Opcode::DoLoop).map(|it| it.id)
    };
    std::iter::successors(Some(id), inner).collect()
}

impl Loops {
    pub fn of(fir: &Module, id: OperationId, rank: usize) -> Option<Self> {
        let mut own = Self { id, extents: Vec::new(), indices: Vec::new(), body: vec![id] };
        for _ in 0..rank {
            let ([only], [first, last, step]) =
                (&own.body[..], fir[*own.body.first()?].exactly().ok()?)
            else {
                return None;
            };
            let it = &fir[*only];
            let is_plain = it.opcode == Opcode::DoLoop && it.results.is_empty();
            let [block] = it.regions.first().filter(|_| is_plain)?[..] else { return None };
            ([first, step].map(|it| constant(fir, it)) == [Some(1); 2]).then_some(())?;
            own.extents.insert(0, last);
            own.indices.insert(0, *fir[block].arguments.first()?);
            own.body = fir
                .operations(block)
                .filter(|it| it.opcode != Opcode::Yield)
                .map(|it| it.id)
                .collect();
        }
        Some(own)
    }

    pub fn walk<'m>(&self, fir: &'m Module) -> impl Iterator<Item = &'m Operation> {
        self.body.iter().flat_map(|id| fir.walk(&fir[*id]))
    }

    /// Whether an operation gives the address of the element that the loops are at.
    pub fn is_own_element(&self, fir: &Module, operation: &Operation) -> bool {
        operation.opcode == Opcode::ArrayCoor
            && operation.groups().is_ok_and(|[_, shape, slice, subscripts, _]| {
                let are_own = subscripts
                    .iter()
                    .map(|it| without_offset(fir, *it))
                    .eq(self.indices.iter().copied());
                is_from_one(fir, shape) && slice.is_empty() && are_own
            })
    }

    /// The addresses that the body reads, and those that it writes other than its own variables.
    /// With none, it may do more than that.
    pub fn effects(&self, fir: &Module, scope: &Scope) -> Option<[Vec<ValueId>; 2]> {
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for it in self.walk(fir) {
            match (it.opcode, &it.operands[..]) {
                (Opcode::Load, &[from]) => reads.push(from),
                (Opcode::Store, &[_, to]) if is_spare(fir, scope, to) => {}
                (Opcode::Store, &[_, to]) => writes.push(to),
                (Opcode::Call, given)
                    if scope.self_contained.contains(it.optional_text("callee")?) =>
                {
                    reads.extend(given.iter().filter(|it| is_address(fir, **it)));
                }
                _ => is_calculation(it).then_some(())?,
            }
        }
        let is_volatile =
            reads.iter().chain(&writes).any(|it| scope.places.of(fir, *it).is_volatile);
        (!is_volatile).then_some([reads, writes])
    }

    /// The operations of the body that compute an address, in order, if it moves by a fixed stride in
    /// each loop and they may run where there are no elements.
    pub fn slice(&self, fir: &Module, address: ValueId) -> Option<Vec<OperationId>> {
        self.strided(fir, address).filter(|slice| slice.iter().all(|id| self.body.contains(id)))
    }

    /// The same, where they may be under a condition.
    pub fn strided(&self, fir: &Module, address: ValueId) -> Option<Vec<OperationId>> {
        use IntegerOperator::{Add, Multiply, Subtract};
        let (mut needed, mut slice) = (HashSet::from([address]), Vec::new());
        for it in Vec::from_iter(self.walk(fir)).into_iter().rev() {
            if it.results.iter().any(|it| needed.contains(it)) {
                needed.extend(&it.operands);
                slice.insert(0, it.id);
            }
        }
        let mut varying: HashSet<_> = self.indices.iter().copied().collect();
        for it in slice.iter().map(|id| &fir[*id]) {
            let moves = Vec::from_iter(it.operands.iter().map(|it| varying.contains(it)));
            let count = moves.iter().filter(|it| **it).count();
            let is_wide = |it: &ValueId| {
                is_address(fir, *it) || matches!(fir.kind_of(*it), Type::Integer { bits: 32.., .. })
            };
            match it.opcode {
                Opcode::Integer(Add | Subtract) => true,
                Opcode::Integer(Multiply) => count < 2,
                Opcode::ArrayCoor | Opcode::CoordinateOf => true,
                Opcode::Convert => it.operands.iter().chain(&it.results).all(is_wide),
                Opcode::If | Opcode::Alloca | Opcode::Integer(_) => false,
                _ => count == 0 && is_calculation(it),
            }
            .then_some(())?;
            varying.extend(it.results.iter().filter(|_| count > 0));
        }
        Some(slice)
    }

    /// Copies operations of the body, for these subscripts. Gives what stands for its values.
    pub fn repeat(
        &self,
        to: &mut Builder,
        operations: &[OperationId],
        subscripts: &[ValueId],
    ) -> HashMap<ValueId, ValueId> {
        let mut renamed = self.indices.iter().copied().zip(subscripts.iter().copied()).collect();
        operations.iter().for_each(|id| to.copy(*id, &mut renamed));
        renamed
    }
}

/// Whether an address is that of a scalar or a descriptor that the front end made for one call.
pub fn is_spare(fir: &Module, scope: &Scope, address: ValueId) -> bool {
    let place = scope.places.of(fir, address);
    let Base::Local { variable, .. } = place.base else { return false };
    let ty = fir.types.pointee(fir.type_of(variable));
    let is_small =
        matches!(fir.types[ty], Type::Box { .. }) || number_bytes(&fir.types, ty).is_some();
    let is_nameless = fir
        .definition(variable)
        .is_some_and(|it| it.opcode == Opcode::Alloca && !it.has("bindc_name"));
    !place.is_owner && is_small && is_nameless
}

impl Producer {
    /// That of the temporary which a box or an address stands for, if it is among the operations.
    pub fn of(fir: &Module, scope: &Scope, recent: &[OperationId], value: ValueId) -> Option<Self> {
        let allocation =
            fir.definition(fir.trace(value, is_alias)).filter(|it| is_temporary(it))?;
        let (ty, block) = (allocation.ty("in_type").ok()?, allocation.result().ok()?);
        number_bytes(&fir.types, fir.types.element(ty))?;
        let start = recent.iter().rposition(|id| *id == allocation.id)?;
        let first = recent[start..]
            .iter()
            .find(|id| fir[**id].opcode == Opcode::DoLoop && !fir[**id].is_erased)?;
        let mut loops = Loops::of(fir, *first, fir.types.extents(ty).len())
            .filter(|it| !it.extents.is_empty())?;
        let (store, address) = (&fir[loops.body.pop()?], &fir[loops.body.pop()?]);
        let [element, to] = store.exactly().ok()?;
        let is_filled = store.opcode == Opcode::Store
            && fir[*first].has("unordered")
            && address.results[..] == [to]
            && loops.is_own_element(fir, address)
            && fir.type_of(element) == fir.types.element(ty);
        let mut uses = Uses::of(fir, block);
        uses.others
            .remove(uses.others.iter().position(|it| *it == address.id).filter(|_| is_filled)?);
        let [reads, writes] = loops.effects(fir, scope)?;
        writes.is_empty().then_some(Self { allocation: allocation.id, loops, element, uses, reads })
    }

    /// Whether nothing after its loops changes what they read, or shows that they have not run. Other
    /// temporaries may be filled.
    pub fn can_wait(&self, fir: &Module, scope: &Scope, recent: &[OperationId]) -> bool {
        let later = recent.iter().rev().take_while(|id| **id != self.loops.id);
        let mut all =
            later.map(|id| &fir[*id]).filter(|it| !it.is_erased).flat_map(|it| fir.walk(it));
        all.all(|it| match (it.opcode, &it.operands[..]) {
            (Opcode::Store, &[_, to]) => {
                let place = scope.places.of(fir, to);
                let is_own = matches!(place.base, Base::Local { .. }) && !place.is_owner;
                let is_read = |it: &ValueId| scope.places.of(fir, *it).base == place.base;
                is_own && !self.reads.iter().any(is_read)
            }
            (Opcode::Load | Opcode::DoLoop | Opcode::AllocMem | Opcode::Check, _) => true,
            (Opcode::Call, _) => {
                it.optional_text("callee").is_some_and(|it| scope.self_contained.contains(it))
            }
            _ => is_calculation(it),
        })
    }

    /// The number of its elements, if that is constant.
    pub fn size(&self, fir: &Module) -> Option<u64> {
        let mut extents = fir.types.extents(fir[self.allocation].ty("in_type").ok()?).iter();
        extents.try_fold(1_u64, |size, it| size.checked_mul((*it)?))
    }

    pub fn compute(&self, to: &mut Builder, subscripts: &[ValueId]) -> ValueId {
        let renamed = self.loops.repeat(to, &self.loops.body, subscripts);
        renamed.get(&self.element).copied().unwrap_or(self.element)
    }

    /// What allocates, fills and names the temporary, in order.
    pub fn making(&self, recent: &[OperationId]) -> Vec<OperationId> {
        let is_part = |id: &&OperationId| {
            [self.allocation, self.loops.id].contains(id) || self.uses.aliases.contains(id)
        };
        recent.iter().filter(is_part).copied().collect()
    }

    pub fn erase(&self, fir: &mut Module) {
        let all = self
            .uses
            .aliases
            .iter()
            .chain(&self.uses.frees)
            .chain([&self.allocation, &self.loops.id]);
        all.for_each(|id| fir.erase(*id));
    }
}
