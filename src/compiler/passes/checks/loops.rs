//! Takes checks out of loops, which can then be optimised as if they had none.
//!
//! A check that is the same in each iteration moves ahead of the loop. For subscripts that are linear
//! in the index, the first and last iterations are tested beforehand. If they pass, a copy of the loop
//! runs without those checks; otherwise the loop runs as it is, and reports its first fault, if any.

use std::collections::{HashMap, HashSet};

use super::cursor::{Cursor, Test, Word, is_inquiry, known};
use super::origin::{made_by, unconverted};
use crate::compiler::fir::{
    Block, IntegerOperator as Integer, Module, Opcode, Operation, OperationId, Type, ValueId,
};

/// A longer loop is not copied.
const MAX_OPERATIONS: usize = 4000;
/// How deep an expression is followed.
const MAX_DEPTH: u32 = 40;

pub fn hoist(fir: &mut Module, function: OperationId) {
    let mut copied = HashSet::new();
    for block in fir.blocks_in(&fir[function]).into_iter().rev() {
        let mut rewritten = Vec::new();
        for id in fir[block].operations.clone() {
            let mut before = Cursor::new(fir, id);
            let whole =
                Loop::new(before.fir, id).and_then(|mut it| it.rewrite(&mut before, &mut copied));
            rewritten.extend(before.made.into_iter().chain([whole.unwrap_or(id)]));
        }
        fir[block].operations = rewritten;
    }
}

#[derive(Clone, Copy)]
struct Iteration {
    index: Word,
    /// How many come before it.
    turn: Word,
}

struct Loop {
    operation: Operation,
    inside: Vec<OperationId>,
    /// The values that are made in it.
    own: HashSet<ValueId>,
    /// Those that equal the index, and the variable that has it throughout the body.
    indices: Vec<ValueId>,
    variable: Option<ValueId>,
    /// The addresses that it stores to.
    stored: Vec<ValueId>,
    /// For a value that is the same in every iteration, its copy ahead of the loop.
    ahead: HashMap<ValueId, ValueId>,
    varying: HashSet<ValueId>,
}

/// The variable, or else the pointer's box, that an address is in.
fn root(fir: &Module, address: ValueId) -> ValueId {
    use Opcode::*;
    fir.trace(address, |it| {
        matches!(it.opcode, Convert | Identity | ArrayCoor | CoordinateOf | BoxAddr | Embox | Rebox)
    })
}

/// Whether it may write to variables in ways that are not followed here.
fn is_opaque(fir: &Module, operation: &Operation) -> bool {
    use Opcode::*;
    let is_number = |it: &ValueId| {
        matches!(fir.kind_of(*it), Type::Integer { .. } | Type::Real(_) | Type::Complex(_))
    };
    match operation.opcode {
        // A pure function changes none of its arguments.
        Call if operation.has_flag("procedure_attrs", "pure") => operation.results.is_empty(),
        Call => {
            operation.binds_c()
                || operation.optional_text("callee").is_none_or(|name| name.starts_with("_Q"))
                || !operation.operands.iter().all(is_number)
        }
        opcode => {
            matches!(opcode, Dispatch | SaveResult | Copy | MemMove | CharConvert | IterateWhile)
        }
    }
}

impl Loop {
    fn new(fir: &Module, id: OperationId) -> Option<Self> {
        let operation =
            Some(&fir[id]).filter(|it| it.opcode == Opcode::DoLoop && it.operands.len() >= 3)?;
        let inside: Vec<_> =
            fir.walk(operation).skip(1).filter(|it| !it.is_erased).take(MAX_OPERATIONS).collect();
        let has_checks = inside.iter().any(|it| it.opcode == Opcode::Check);
        (has_checks
            && inside.len() < MAX_OPERATIONS
            && !inside.iter().any(|it| is_opaque(fir, it)))
        .then_some(())?;
        let arguments =
            fir.blocks_in(operation).into_iter().flat_map(|block| fir[block].arguments.clone());
        let own = arguments.chain(inside.iter().flat_map(|it| it.results.clone())).collect();
        let stores = inside.iter().filter(|it| it.opcode == Opcode::Store);
        let stored: Vec<_> = stores.filter_map(|store| store.operands.get(1).copied()).collect();

        // A DO loop carries its variable's value beside the index, and stores it first of all.
        let body = *operation.regions.first()?.first()?;
        let (mut indices, first) = (vec![*fir[body].arguments.first()?], operation.operands[0]);
        let starts = operation.operands.get(3).map(|start| unconverted(fir, *start));
        let starts_with_index = starts == Some(unconverted(fir, first));
        let store = fir
            .operations(body)
            .find(|it| !matches!(it.opcode, Opcode::Convert | Opcode::Alloca | Opcode::Declare));
        let variable = store.filter(|it| it.opcode == Opcode::Store).and_then(|store| {
            let [value, variable] = store.exactly().ok()?;
            indices
                .extend(fir[body].arguments.get(1).filter(|it| **it == value && starts_with_index));
            let is_only = stored.iter().filter(|it| **it == variable).count() == 1;
            (is_only && indices.contains(&unconverted(fir, value))).then_some(variable)
        });
        let (inside, (ahead, varying)) =
            (inside.iter().map(|it| it.id).collect(), Default::default());
        Some(Self {
            operation: operation.clone(),
            inside,
            own,
            indices,
            variable,
            stored,
            ahead,
            varying,
        })
    }

    /// Gives what takes the loop's place. `copied` has the loops that have a copy.
    fn rewrite(
        &mut self,
        at: &mut Cursor,
        copied: &mut HashSet<OperationId>,
    ) -> Option<OperationId> {
        let [first, last, step] =
            [0, 1, 2].map(|position| at.word(self.operation.operands[position]));
        self.move_unchanging(at, [first, last, step]);
        if self.inside.iter().any(|inner| copied.contains(inner)) {
            return None;
        }
        let span = at.subtract(last, first);
        let steps = at.divide(span, step);
        let distance = at.multiply(steps, step);
        let ends = [
            Iteration { index: first, turn: 0.into() },
            Iteration { index: at.add(first, distance), turn: steps },
        ];
        let (mut may_fail, mut covered) = (Word::Known(0), HashSet::new());
        for id in self.inside.clone() {
            let check = Some(&at.fir[id]).filter(|it| it.opcode == Opcode::Check && !it.is_erased);
            let is_wrong = check.and_then(|check| check.first().ok());
            if let Some(somewhere) = is_wrong.and_then(|it| self.somewhere(at, it, ends, MAX_DEPTH))
            {
                may_fail = at.or(may_fail, somewhere);
                covered.insert(id);
            }
        }
        match may_fail {
            Word::Known(0) => covered.into_iter().for_each(|check| at.fir.erase(check)),
            Word::Known(_) => {}
            Word::Value(may_fail) => {
                copied.insert(self.operation.id);
                return Some(self.with_copy(at.fir, may_fail, &covered));
            }
        }
        None
    }

    fn move_unchanging(&mut self, at: &mut Cursor, [first, last, step]: [Word; 3]) -> Option<()> {
        let runs = match step {
            Word::Known(1..) => at.test(Test::AtMost, first, last),
            Word::Known(..=-1) => at.test(Test::AtMost, last, first),
            _ => return None,
        };
        for id in at.fir[*self.operation.regions.first()?.first()?].operations.clone() {
            let check =
                Some(&at.fir[id]).filter(|it| it.opcode == Opcode::Check && !it.is_erased).cloned();
            let Some(check) = check else { continue };
            let operands = check
                .operands
                .iter()
                .map(|it| self.unchanging(at, *it, MAX_DEPTH).map(Word::Value));
            let Some(operands) = operands.collect::<Option<Vec<_>>>() else { continue };
            let mut here = Cursor::new(at.fir, id);
            let is_wrong = here.and(runs, *operands.first()?);
            here.fail_if(is_wrong, check.optional_text("message")?, &operands[1..]);
            at.made.extend(here.made);
            at.fir.erase(id);
        }
        None
    }

    /// A `fir.if` that runs the loop where a check may fail, and otherwise a copy that lacks those checks.
    fn with_copy(
        &self,
        fir: &mut Module,
        may_fail: ValueId,
        covered: &HashSet<OperationId>,
    ) -> OperationId {
        for block in fir.blocks_in(&self.operation) {
            fir[block].operations =
                fir.operations(block).filter(|it| !it.is_erased).map(|it| it.id).collect();
        }
        let (id, old) = (self.operation.id, &self.operation.results);
        let copy = fir.copy(id, &mut HashMap::new());
        let pairs = fir.walk(&fir[id]).zip(fir.walk(&fir[copy]));
        let needless: Vec<_> =
            pairs.filter(|(own, _)| covered.contains(&own.id)).map(|(_, it)| it.id).collect();
        needless.into_iter().for_each(|check| fir.erase(check));
        let results: Vec<_> =
            old.iter().map(|result| fir.new_value(fir.type_of(*result))).collect();
        old.iter().zip(&results).for_each(|(old, new)| fir.replace_uses(*old, *new));
        let arms = [id, copy].map(|arm| {
            let ending =
                fir.create(id, Opcode::Yield, [&fir[arm].results.clone(), &[]], vec![], vec![]);
            vec![fir.new_block(Block { operations: vec![arm, ending], ..Block::default() })]
        });
        fir.create(id, Opcode::If, [&[may_fail], &results], vec![], arms.into())
    }

    /// A condition, ahead of the loop, that holds if this one does in any iteration.
    fn somewhere(
        &mut self,
        at: &mut Cursor,
        holds: ValueId,
        ends: [Iteration; 2],
        depth: u32,
    ) -> Option<Word> {
        if let Some(same) = self.unchanging(at, holds, depth) {
            return Some(Word::Value(same));
        }
        let (source, depth) = (at.fir.definition(holds)?, depth.checked_sub(1)?);
        let (opcode, [a, b], predicate) =
            (source.opcode, source.exactly().ok()?, source.integer("predicate").ok());
        let test = match opcode {
            Opcode::Integer(operator @ (Integer::Or | Integer::And)) => {
                let (a, b) =
                    (self.somewhere(at, a, ends, depth)?, self.somewhere(at, b, ends, depth)?);
                return Some(if operator == Integer::Or { at.or(a, b) } else { at.and(a, b) });
            }
            // The values for which either is false lie in one stretch.
            _ if predicate == Some(Test::Less as i64) => Test::Less,
            _ if predicate == Some(Test::NotBelow as i64) => {
                self.unchanging(at, b, depth).map(|_| Test::NotBelow)?
            }
            _ => return None,
        };
        ends.into_iter().try_fold(Word::Known(0), |any, index| {
            let (a, b) = (self.linear(at, a, index, depth)?, self.linear(at, b, index, depth)?);
            let here = at.test(test, a, b);
            Some(at.or(any, here))
        })
    }

    /// The value in an iteration, if it is linear in the index. If the ends are in bounds in 64 bits, a narrower
    /// sum has the same value whether or not it wraps on the way.
    fn linear(
        &mut self,
        at: &mut Cursor,
        value: ValueId,
        index: Iteration,
        depth: u32,
    ) -> Option<Word> {
        matches!(at.fir.kind_of(value), Type::Integer { bits: 32 | 64, unsigned: false })
            .then_some(())?;
        if self.indices.contains(&value) {
            return Some(index.index);
        } else if let Some(same) = self.unchanging(at, value, depth) {
            return Some(at.word(same));
        }
        let (source, depth) = (at.fir.definition(value)?, depth.checked_sub(1)?);
        match (source.opcode, &source.operands.clone()[..]) {
            (Opcode::Load, &[from]) if Some(from) == self.variable => Some(index.index),
            (Opcode::Load, &[from]) => self.counter(at, (source.id, from), index.turn, depth),
            (Opcode::Convert | Opcode::Identity, &[from]) => self.linear(at, from, index, depth),
            (Opcode::Integer(operator), &[a, b]) => {
                let is_scaled =
                    [a, b].into_iter().any(|it| self.unchanging(at, it, depth).is_some());
                let (a, b) = (self.linear(at, a, index, depth)?, self.linear(at, b, index, depth)?);
                match operator {
                    Integer::Add => Some(at.add(a, b)),
                    Integer::Subtract => Some(at.subtract(a, b)),
                    Integer::Multiply if is_scaled => Some(at.multiply(a, b)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// What a load gives of a variable that each iteration adds the same to, as in `ix = ix + incx`.
    fn counter(
        &mut self,
        at: &mut Cursor,
        (load, variable): (OperationId, ValueId),
        turn: Word,
        depth: u32,
    ) -> Option<Word> {
        let (fir, body) = (&*at.fir, *self.operation.regions.first()?.first()?);
        let is_simple = !self.own.contains(&variable)
            && is_readable(fir, variable)
            && self.writes(fir, variable) == 1;
        let store = fir
            .operations(body)
            .find(|it| it.opcode == Opcode::Store && it.operands.get(1) == Some(&variable));
        let (store, sum) = store
            .filter(|_| is_simple)
            .and_then(|it| Some((it.id, fir.definition(it.operands[0])?)))?;
        let reads = |it: ValueId| {
            made_by(fir, it, Opcode::Load).is_some_and(|it| it.operands[..] == [variable])
        };
        let (sign, step) = match (sum.opcode, sum.exactly().ok()?) {
            (Opcode::Integer(Integer::Add), [old, step] | [step, old])
                if reads(old) && self.own.contains(&old) =>
            {
                (1, step)
            }
            (Opcode::Integer(Integer::Subtract), [old, step])
                if reads(old) && self.own.contains(&old) =>
            {
                (-1, step)
            }
            _ => return None,
        };
        let is_later = self.inside.iter().find(|id| [load, store].contains(id)) == Some(&store);
        let (ty, step) =
            (fir.types.pointee(fir.type_of(variable)), self.unchanging(at, step, depth)?);
        let (start, turns) =
            (at.value(Opcode::Load, &[variable], ty), at.add(turn, i64::from(is_later)));
        let (start, step, turns) = (at.word(start), at.word(step), at.multiply(turns, sign));
        let distance = at.multiply(turns, step);
        Some(at.add(start, distance))
    }

    /// The value ahead of the loop, if it is the same in every iteration and is safe to compute there.
    fn unchanging(&mut self, at: &mut Cursor, value: ValueId, depth: u32) -> Option<ValueId> {
        if !self.own.contains(&value) {
            return Some(value);
        } else if let Some(copy) = self.ahead.get(&value) {
            return Some(*copy);
        }
        self.varying.insert(value).then_some(())?;
        let (source, depth) = (at.fir.definition(value)?.clone(), depth.checked_sub(1)?);
        let is_safe = match (source.opcode, &source.operands[..]) {
            (Opcode::Load, &[from]) => is_readable(at.fir, from) && self.writes(at.fir, from) == 0,
            (
                Opcode::BoxDims | Opcode::BoxAddr | Opcode::Inquire(_) | Opcode::CoordinateOf,
                [of, ..],
            ) => {
                is_readable(at.fir, *of)
                    || made_by(at.fir, *of, Opcode::Load).is_some()
                        && source.opcode != Opcode::CoordinateOf
            }
            _ => true,
        };
        let is_quotient = match (source.opcode, source.operands.last()) {
            (Opcode::Integer(Integer::Divide { .. }), Some(by)) => {
                let is_ours = made_by(at.fir, *by, Opcode::Choose)
                    .is_some_and(|it| known(at.fir, it.operands[1]) == Some(1));
                is_ours || known(at.fir, *by).is_some_and(|by| by > 0)
            }
            _ => source.opcode == Opcode::Identity,
        };
        (is_safe && (is_quotient || is_inquiry(at.fir, &source))).then_some(())?;
        source
            .operands
            .iter()
            .try_for_each(|operand| self.unchanging(at, *operand, depth).map(drop))?;
        at.made.push(at.fir.copy(source.id, &mut self.ahead));
        self.ahead.get(&value).copied()
    }

    /// How many of its stores may be to an address.
    fn writes(&self, fir: &Module, address: ValueId) -> usize {
        let (ty, own) = (fir.types.pointee(fir.type_of(address)), root(fir, address));
        let is_target = |it: ValueId| {
            made_by(fir, it, Opcode::Declare).is_none_or(|declare| {
                declare.has_flag("fortran_attrs", "target")
                    || made_by(fir, unconverted(fir, declare.operands[0]), Opcode::CoordinateOf)
                        .is_some()
            })
        };
        self.stored
            .iter()
            .filter(|to| {
                let (stored, other) = (fir.types.pointee(fir.type_of(**to)), root(fir, **to));
                let may_hold = stored == ty || matches!(fir.types[stored], Type::Record(_));
                may_hold && (other == own || is_target(own) && is_target(other))
            })
            .count()
    }
}

/// Whether an address or a box is that of a variable, or of a component of one, that is sure to be there.
fn is_readable(fir: &Module, value: ValueId) -> bool {
    let is_part = |it: &Operation| {
        it.opcode == Opcode::Rebox || it.opcode == Opcode::CoordinateOf && it.operands.len() == 1
    };
    fir.definition(fir.trace(value, is_part)).is_some_and(|source| match source.opcode {
        Opcode::Declare => !source.has_flag("fortran_attrs", "optional"),
        opcode => matches!(opcode, Opcode::Alloca | Opcode::Embox),
    })
}
