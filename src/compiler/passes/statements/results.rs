//! The intrinsics that only move elements, real SUM with DIM, and MATMUL of small matrices, as loops
//! that fill a temporary.
//!
//! Those of TRANSPOSE and SPREAD are an array expression like any other, so they need not run.

use super::Scope;
use super::build::{Builder, EQUAL, LESS};
use super::producer::constant;
use super::source::{Source, declaration, unconverted};
use crate::compiler::fir::{
    Arithmetic, IntegerOperator::*, Module, Opcode, OperationId, Real, Type, TypeId, ValueId,
};
use crate::table::Computes;

/// A product of so few terms is unrolled.
const FEW_TERMS: u64 = 64;

/// What the program does with the descriptor that the runtime would have filled in.
struct Outcome {
    element: TypeId,
    rank: usize,
    /// The operations that set, load and read it.
    readers: Vec<OperationId>,
}

struct Rewrite<'r, 'b> {
    to: &'r mut Builder<'b>,
    outcome: Outcome,
}

pub fn rewrite(
    fir: &mut Module,
    scope: &Scope,
    recent: &[OperationId],
    call: OperationId,
) -> Option<Vec<OperationId>> {
    let (name, given) = (fir[call].optional_text("callee")?.to_owned(), fir[call].operands.clone());
    let intrinsic = Computes::of(&name)?;
    let outcome = Outcome::of(fir, *given.first()?, call)?;
    let source = |at: usize| {
        Source::of(fir, scope, recent, call, *given.get(at)?)
            .filter(|it| it.element == outcome.element)
    };
    // An expression that is used more than once is better left in its temporary.
    let stored = |at| source(at).map(|it| Source { producer: None, ..it });
    let dimension = |at: usize| {
        usize::try_from(constant(fir, *given.get(at)?)?.checked_sub(1)?)
            .ok()
            .filter(|it| *it < outcome.rank)
    };
    let is_absent = |at: usize| {
        fir.definition(unconverted(fir, given[at])).is_some_and(|it| it.opcode == Opcode::Absent)
    };
    let scalar =
        |at: usize| Source::of(fir, scope, recent, call, given[at]).filter(|it| it.rank == 0);
    let array =
        stored(1).filter(|it| it.rank + usize::from(intrinsic == Computes::Spread) == outcome.rank);
    let work: Box<dyn FnOnce(Rewrite)> = match (intrinsic, given.len()) {
        (Computes::Transpose, 4) => {
            let matrix = source(1).filter(|it| [it.rank, outcome.rank] == [2; 2])?;
            Box::new(move |own| own.transpose(&matrix))
        }
        (Computes::Spread, 6) => {
            let (array, dimension) = (array.filter(|it| it.rank > 0)?, dimension(2)?);
            Box::new(move |own| own.spread(&array, dimension, given[3]))
        }
        (Computes::Cshift | Computes::Eoshift, count) => {
            let (is_circular, is_vector) =
                (intrinsic == Computes::Cshift, name.ends_with("Vector"));
            (count == 7 - usize::from(is_circular) - usize::from(is_vector)).then_some(())?;
            let (array, dimension) = (
                array.filter(|it| it.rank > 0)?,
                if is_vector { 0 } else { dimension(count - 3)? },
            );
            let is_integer =
                |it: &Source| matches!(fir.types[it.element], Type::Integer { bits: ..=64, .. });
            let shift = if is_vector { None } else { Some(scalar(2).filter(is_integer)?) };
            let boundary = match is_circular || is_absent(3) {
                true => None,
                false => Some(scalar(3).filter(|it| it.element == outcome.element)?),
            };
            Box::new(move |own| {
                let shift = shift.map_or(given[2], |it| it.scalar(own.to));
                own.shift(&array, dimension, shift, (!is_circular).then_some(boundary));
            })
        }
        // Where the order is free, a kernel does better.
        (Computes::Sum, 6)
            if scope.knows_rounding && !scope.options.reassociate && is_absent(5) =>
        {
            let array = source(1).filter(|it| it.rank == outcome.rank + 1 && it.rank > 1)?;
            let dimension = usize::try_from(constant(fir, given[2])?.checked_sub(1)?)
                .ok()
                .filter(|it| *it < array.rank)?;
            matches!(fir.types[array.element], Type::Real(Real::Single | Real::Double))
                .then_some(())?;
            Box::new(move |own| own.sum(&array, dimension))
        }
        (Computes::Matmul, 5) if !name.contains("Transpose") && !name.contains("Direct") => {
            let (x, y) = (stored(1)?, stored(2)?);
            // In kind 4, the runtime's rounding depends on whether the operands are contiguous.
            let is_exact = match fir.types[outcome.element] {
                Type::Integer { bits: 8..=64, unsigned: false } => true,
                Type::Real(Real::Double) if scope.knows_rounding => true,
                Type::Real(Real::Single | Real::Double) => scope.options.reassociate,
                _ => false,
            };
            let [of_x, of_y] =
                [&x, &y].map(|it| fir.types.extents(fir.types.object(fir.type_of(it.boxed))));
            let inner = (*of_x.last()?).filter(|it| Some(&Some(*it)) == of_y.first() && *it > 0)?;
            let terms = x.size(fir)?.checked_mul(y.size(fir)?)? / inner;
            let ranks_fit = x.rank.max(y.rank) == 2 && x.rank + y.rank == outcome.rank + 2;
            (is_exact && terms <= FEW_TERMS && ranks_fit).then_some(())?;
            Box::new(move |own| own.multiply(&x, &y))
        }
        _ => return None,
    };
    let to = &mut Builder::new(fir, call);
    to.fir.erase(call);
    work(Rewrite { to, outcome });
    Some(std::mem::take(&mut to.operations))
}

impl Outcome {
    fn of(fir: &Module, argument: ValueId, call: OperationId) -> Option<Self> {
        let variable = unconverted(fir, argument);
        let (element, rank) = declaration(fir, fir.types.pointee(fir.type_of(variable)))?;
        fir.definition(variable).filter(|it| {
            it.opcode == Opcode::Alloca && fir.uses(argument).all(|it| it.id == call)
        })?;
        let mut readers = Vec::new();
        for user in fir.uses(variable) {
            match user.opcode {
                Opcode::Store | Opcode::Convert => {}
                Opcode::Load => {
                    for reader in fir.uses(user.result().ok()?) {
                        let is_known =
                            match (reader.opcode, &reader.operands[..], &reader.results[..]) {
                                (Opcode::BoxDims, &[_, at], &[_, _, stride]) => {
                                    constant(fir, at)
                                        .is_some_and(|it| (0..rank as i64).contains(&it))
                                        && !fir.is_used(stride)
                                }
                                (opcode, _, results) => {
                                    opcode == Opcode::BoxAddr && results.len() == 1
                                }
                            };
                        readers.push(is_known.then_some(reader.id)?);
                    }
                }
                _ => return None,
            }
            readers.push(user.id);
        }
        Some(Self { element, rank, readers })
    }
}

impl Rewrite<'_, '_> {
    /// Makes the temporary, which takes the descriptor's place. Gives it and its shape.
    fn allocate(&mut self, extents: &[ValueId], known: Vec<Option<u64>>) -> [ValueId; 2] {
        let to = &mut *self.to;
        let (one, block) = (to.index(1), to.temporary(self.outcome.element, extents, known, None));
        for &id in &self.outcome.readers {
            let it = to.fir[id].clone();
            let values = match it.opcode {
                Opcode::BoxDims => {
                    vec![one, extents[constant(to.fir, it.operands[1]).unwrap_or(0) as usize]]
                }
                Opcode::BoxAddr => vec![to.convert(block, to.fir.type_of(it.results[0]))],
                _ => Vec::new(),
            };
            it.results.iter().zip(values).for_each(|(old, new)| to.fir.replace_uses(*old, new));
            to.fir.erase(id);
        }
        [block, to.shape(extents)]
    }

    fn produce(
        &mut self,
        extents: &[ValueId],
        known: Vec<Option<u64>>,
        element: impl Fn(&mut Builder, &[ValueId]) -> ValueId,
    ) {
        let temporary = self.allocate(extents, known);
        self.to.nest(extents, &[], &mut |to, subscripts, _| {
            let value = element(to, subscripts);
            to.store_element(value, temporary, subscripts)
        });
    }

    fn transpose(mut self, matrix: &Source) {
        let (mut extents, mut known) = (matrix.extents(self.to), matrix.known_extents(self.to.fir));
        extents.reverse();
        known.reverse();
        self.produce(&extents, known, |to, at| matrix.compute(to, &[at[1], at[0]]));
        matrix.producer.iter().for_each(|it| it.erase(self.to.fir));
    }

    fn spread(mut self, array: &Source, dimension: usize, copies: ValueId) {
        let (mut extents, mut known) = (array.extents(self.to), array.known_extents(self.to.fir));
        known.insert(dimension, constant(self.to.fir, copies).map(|it| it.max(0).unsigned_abs()));
        let (zero, ty) = (self.to.index(0), self.to.index_type());
        let copies = self.to.convert(copies, ty);
        extents.insert(dimension, self.to.integer(Max { signed: true }, copies, zero));
        self.produce(&extents, known, |to, at| {
            array.compute(to, &[&at[..dimension], &at[dimension + 1..]].concat())
        });
    }

    /// With a `boundary` it is EOSHIFT, whose own may be absent.
    fn shift(
        mut self,
        array: &Source,
        dimension: usize,
        shift: ValueId,
        boundary: Option<Option<Source>>,
    ) {
        let (extents, known) = (array.extents(self.to), array.known_extents(self.to.fir));
        let (temporary, to) = (self.allocate(&extents, known), &mut *self.to);
        let (extent, zero, one, ty) =
            (extents[dimension], to.index(0), to.index(1), to.index_type());
        let mut shift = to.convert(shift, ty);
        let filler = boundary.map(|it| match it {
            Some(boundary) => boundary.scalar(to),
            None => to.value(Opcode::ZeroBits, array.element, &[], vec![]),
        });
        if filler.is_some() {
            let least = to.integer(Subtract, zero, extent);
            shift = to.integer(Max { signed: true }, shift, least);
            shift = to.integer(Min { signed: true }, shift, extent);
        } else {
            let divisor = to.integer(Max { signed: true }, extent, one);
            shift = to.integer(Remainder { signed: true }, shift, divisor);
        }
        // The result is the source from `start` on, and then the source up to there.
        let (is_negative, wrapped) =
            (to.compare(LESS, shift, zero), to.integer(Add, shift, extent));
        let start = to.choose(is_negative, wrapped, shift);
        let rest = to.integer(Subtract, extent, start);
        for (count, from, into, is_second) in
            [(rest, start, zero, false), (start, zero, rest, true)]
        {
            let mut part = extents.clone();
            part[dimension] = count;
            let fill = |to: &mut Builder, filler: Option<ValueId>| {
                to.nest(&part, &[], &mut |to, at, _| {
                    let [from, into] = [from, into].map(|offset| {
                        let mut moved = at.to_vec();
                        moved[dimension] = to.integer(Add, at[dimension], offset);
                        moved
                    });
                    let value = filler.unwrap_or_else(|| array.compute(to, &from));
                    to.store_element(value, temporary, &into)
                })
            };
            if filler.is_none() {
                fill(to, None);
                continue;
            }
            let side = to.truth(is_second);
            let is_kept = to.compare(EQUAL, is_negative, side);
            to.branch(is_kept, false, |to| fill(to, None), |to| fill(to, filler));
        }
    }

    /// By Kahan's method and in order, as the runtime does. An infinity spoils that, so a plain sum runs
    /// beside it. Across memory, the three running values are arrays, and vectors take many at once.
    fn sum(mut self, array: &Source, dimension: usize) {
        let (mut extents, mut known) = (array.extents(self.to), array.known_extents(self.to.fir));
        let (along, _) = (extents.remove(dimension), known.remove(dimension));
        let (result, to) = (self.allocate(&extents, known.clone()), &mut *self.to);
        let zero = to.number(array.element, 0.0);
        let step = |to: &mut Builder, at: &[ValueId], k: &[ValueId], state: &[ValueId]| {
            let term = array.compute(to, &[&at[..dimension], k, &at[dimension..]].concat());
            let plain = to.arithmetic(Arithmetic::Add, state[2], term);
            [to.add_compensated([state[0], state[1]], term), vec![plain]].concat()
        };
        let finish = |to: &mut Builder, at: &[ValueId], state: &[ValueId]| {
            let is_finite = to.is_finite(state[0]);
            let sum = to.choose(is_finite, state[0], state[2]);
            to.store_element(sum, result, at)
        };
        if dimension == 0 {
            to.nest(&extents, &[], &mut |to, at, _| {
                let state =
                    to.nest(&[along], &[zero; 3], &mut |to, k, state| step(to, at, k, state));
                finish(to, at, &state)
            });
        } else {
            let [excess, plain] = [(); 2]
                .map(|()| [to.temporary(array.element, &extents, known.clone(), None), result[1]]);
            let store = |to: &mut Builder, at: &[ValueId], state: Vec<ValueId>| {
                let pairs = state.into_iter().zip([result, excess, plain]);
                pairs.flat_map(|(value, array)| to.store_element(value, array, at)).collect()
            };
            let load = |to: &mut Builder, at: &[ValueId]| {
                [result, excess, plain].map(|it| to.element_of(it, at)).map(|it| to.load(it))
            };
            to.nest(&extents, &[], &mut |to, at, _| store(to, at, vec![zero; 3]));
            // Carrying a value keeps this loop in order.
            to.nest(&[along], &[zero], &mut |to, k, carried| {
                to.nest(&extents, &[], &mut |to, at, _| {
                    let state = load(to, at);
                    let next = step(to, at, k, &state);
                    store(to, at, next)
                });
                carried.to_vec()
            });
            to.nest(&extents, &[], &mut |to, at, _| {
                let state = load(to, at);
                finish(to, at, &state)
            });
            [excess, plain].iter().for_each(|it| to.statement(Opcode::FreeMem, &it[..1]));
        }
        array.producer.iter().for_each(|it| it.erase(to.fir));
    }

    /// Each element is summed from zero and in order, as the runtime does.
    fn multiply(mut self, x: &Source, y: &Source) {
        let ([of_x, of_y], rows) = ([x, y].map(|it| it.known_extents(self.to.fir)), x.rank - 1);
        let known = [&of_x[..rows], &of_y[1..]].concat();
        let mut index = |it: &Option<u64>| self.to.index(it.unwrap_or(0) as i64);
        let (inner, extents) = (index(&of_y[0]), Vec::from_iter(known.iter().map(index)));
        self.produce(&extents, known, |to, at| {
            let zero = to.value(Opcode::ZeroBits, x.element, &[], vec![]);
            to.nest(&[inner], &[zero], &mut |to, k, sum| {
                let (a, b) = (
                    x.compute(to, &[&at[..rows], k].concat()),
                    y.compute(to, &[k, &at[rows..]].concat()),
                );
                let product = to.arithmetic(Arithmetic::Multiply, a, b);
                vec![to.arithmetic(Arithmetic::Add, sum[0], product)]
            })[0]
        });
    }
}
