//! Makes instructions, in their simplest form. Constant terms of an address move outwards, to end
//! in the offset of the load or the store.

use std::collections::HashMap;

use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{
    Inst, InstructionData as Data, MemFlagsData, Opcode, Opcode::*, Type, Value, types::*,
};
use smallvec::SmallVec;

use super::Body;
use crate::clif::index::holds;

/// The values that have been computed, for a walk that takes each block after its dominators.
pub struct Numbering<'n> {
    pub dominators: &'n DominatorTree,
    pub values: HashMap<(Data, Type), SmallVec<[Value; 1]>>,
}

pub struct Maker<'m, 'n> {
    pub body: &'m mut Body,
    /// New instructions go before this one.
    pub before: Inst,
    pub numbering: Option<&'m mut Numbering<'n>>,
}

impl<'m> Maker<'m, '_> {
    pub fn new(body: &'m mut Body, before: Inst) -> Self {
        Self { body, before, numbering: None }
    }

    /// `ty` is the instruction's controlling type.
    pub fn make(&mut self, mut data: Data, ty: Type) -> Value {
        if let Some(value) = self.existing(&mut data, ty) {
            return value;
        }
        let inst = self.insert(data, ty);
        let value = self.body.result(inst);
        self.remember(data, ty, value);
        value
    }

    /// Makes an instruction as it is.
    pub fn insert(&mut self, data: Data, ty: Type) -> Inst {
        let func = &mut self.body.func;
        let (inst, at) = (func.dfg.make_inst(data), func.srcloc(self.before));
        func.dfg.make_inst_results(inst, ty);
        func.layout.insert_inst(inst, self.before);
        self.body.locate(inst, at);
        inst
    }

    /// A value that makes the instruction needless. With none, it is left in its usual form.
    pub fn existing(&mut self, data: &mut Data, ty: Type) -> Option<Value> {
        self.order_operands(data);
        self.fold(*data, ty).or_else(|| {
            let numbering = self.numbering.as_ref()?;
            let here = self.body.func.layout.inst_block(self.before)?;
            // The latest are the likeliest, and a bound keeps the search linear.
            let mut known = numbering.values.get(&(*data, ty))?.iter().rev().take(8).copied();
            known.find(|it| {
                self.body.home(*it).is_some_and(|it| numbering.dominators.block_dominates(it, here))
            })
        })
    }

    pub fn remember(&mut self, data: Data, ty: Type, value: Value) {
        if let Some(numbering) = &mut self.numbering {
            numbering.values.entry((data, ty)).or_default().push(value);
        }
    }

    pub fn integer(&mut self, ty: Type, number: i64) -> Value {
        let unused = 64 - ty.bits();
        let imm = (((number as u64) << unused >> unused) as i64).into();
        self.make(Data::UnaryImm { opcode: Iconst, imm }, ty)
    }

    pub fn real(&mut self, ty: Type, number: f64) -> Value {
        match ty {
            F32 => self
                .make(Data::UnaryIeee32 { opcode: F32const, imm: (number as f32).into() }, INVALID),
            _ => self.make(Data::UnaryIeee64 { opcode: F64const, imm: number.into() }, INVALID),
        }
    }

    pub fn unary(&mut self, opcode: Opcode, ty: Type, arg: Value) -> Value {
        self.make(Data::Unary { opcode, arg }, ty)
    }

    pub fn binary(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        self.make(Data::Binary { opcode, args: [a, b] }, self.body.type_of(a))
    }

    pub fn with_number(&mut self, opcode: Opcode, a: Value, number: i64) -> Value {
        let b = self.integer(self.body.type_of(a), number);
        self.binary(opcode, a, b)
    }

    pub fn compare(&mut self, cond: IntCC, a: Value, b: Value) -> Value {
        self.make(Data::IntCompare { opcode: Icmp, cond, args: [a, b] }, self.body.type_of(a))
    }

    pub fn compare_with(&mut self, cond: IntCC, a: Value, number: i64) -> Value {
        let b = self.integer(self.body.type_of(a), number);
        self.compare(cond, a, b)
    }

    pub fn compare_reals(&mut self, cond: FloatCC, a: Value, b: Value) -> Value {
        self.make(Data::FloatCompare { opcode: Fcmp, cond, args: [a, b] }, self.body.type_of(a))
    }

    pub fn conjunction(&mut self, conditions: impl IntoIterator<Item = Value>) -> Value {
        let always = self.integer(I8, 1);
        conditions.into_iter().fold(always, |all, it| self.binary(Band, all, it))
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.make(
            Data::Ternary { opcode: Select, args: [condition, yes, no] },
            self.body.type_of(yes),
        )
    }

    /// An integer, cut or extended by its sign.
    pub fn resize(&mut self, value: Value, to: Type) -> Value {
        self.convert(Sextend, value, to)
    }

    /// The same bits, as another type of their size.
    pub fn reinterpret(&mut self, arg: Value, to: Type) -> Value {
        let flags = self.body.func.dfg.mem_flags.insert_unchecked(MemFlagsData::new());
        self.make(Data::LoadNoOffset { opcode: Bitcast, arg, flags }, to)
    }

    fn convert(&mut self, extend: Opcode, value: Value, to: Type) -> Value {
        match self.body.type_of(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Less => self.unary(extend, to, value),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.unary(Ireduce, to, value),
        }
    }

    /// A value as another, plus a constant.
    pub fn split(&self, value: Value) -> (Value, i64) {
        let sum = self.body.operands_of(value, Iadd);
        sum.and_then(|[a, b]| Some((a, self.body.constant(b)?))).unwrap_or((value, 0))
    }

    fn order_operands(&self, data: &mut Data) {
        let rank = |value: Value| (self.body.constant(value).is_some(), value);
        match data {
            Data::Binary { opcode: Iadd | Imul | Band | Bor | Bxor | Smax | Smin, args } => {
                args.sort_by_key(|it| rank(*it));
            }
            Data::IntCompare { cond, args, .. } if rank(args[0]) > rank(args[1]) => {
                *cond = cond.swap_args();
                args.reverse();
            }
            // Only this form of a maximum or a minimum becomes one instruction.
            Data::FloatCompare { cond: cond @ FloatCC::GreaterThan, args, .. } => {
                *cond = FloatCC::LessThan;
                args.reverse();
            }
            _ => {}
        }
    }

    fn fold(&mut self, data: Data, ty: Type) -> Option<Value> {
        let is_word = |ty: Type| ty.is_int() && ty.bits() <= 64;
        match data {
            Data::Binary { opcode, args: [a, b] } if is_word(ty) => {
                self.fold_binary(opcode, a, b, ty)
            }
            Data::Unary { opcode: opcode @ (Sextend | Uextend | Ireduce), arg }
                if is_word(ty) && is_word(self.body.type_of(arg)) =>
            {
                self.fold_conversion(opcode, arg, ty)
            }
            Data::IntCompare { cond, args: [a, b], .. } if is_word(ty) => {
                self.fold_comparison(cond, a, b)
            }
            Data::Ternary { opcode: Select, args: [condition, yes, no] } => {
                if let Some(number) = self.body.constant(condition).or((yes == no).then_some(1)) {
                    return Some(if number == 0 { no } else { yes });
                }
                let Data::IntCompare { cond, args, .. } = self.body.definition(condition)? else {
                    return None;
                };
                let cond = if args == [yes, no] { cond } else { cond.swap_args() };
                (is_word(ty) && (args == [yes, no] || args == [no, yes])).then_some(())?;
                match cond {
                    IntCC::SignedGreaterThan | IntCC::SignedGreaterThanOrEqual => Some(Smax),
                    IntCC::SignedLessThan | IntCC::SignedLessThanOrEqual => Some(Smin),
                    _ => None,
                }
                .map(|opcode| self.binary(opcode, yes, no))
            }
            Data::LoadNoOffset { opcode: Bitcast, arg, .. } if !ty.is_vector() => {
                let inner = match self.body.definition(arg) {
                    Some(Data::LoadNoOffset { opcode: Bitcast, arg, .. }) => arg,
                    _ => arg,
                };
                [arg, inner].into_iter().find(|it| self.body.type_of(*it) == ty)
            }
            _ => None,
        }
    }

    fn fold_binary(&mut self, opcode: Opcode, a: Value, b: Value, ty: Type) -> Option<Value> {
        let (x, y) = (self.body.constant(a), self.body.constant(b));
        if let Some(number) = x.zip(y).and_then(|(x, y)| compute(opcode, x, y, ty)) {
            return Some(self.integer(ty, number));
        }
        let ((p, c), (q, d)) = (self.split(a), self.split(b));
        let inner = |maker: &Self| {
            let [first, second] = maker.body.operands_of(a, opcode)?;
            Some((first, compute(opcode, maker.body.constant(second)?, y?, ty)?))
        };
        Some(match (opcode, y) {
            (Iadd | Isub | Bor | Bxor | Ishl | Sshr | Ushr, Some(0)) => a,
            (Imul | Sdiv | Udiv, Some(1)) | (Band, Some(-1)) => a,
            (Imul | Band, Some(0)) => b,
            (Band, Some(1)) if self.body.is_truth(a) => a,
            (Bor, Some(1)) if self.body.is_truth(a) => b,
            (Band | Bor | Smax | Smin, _) if a == b => a,
            (Isub, Some(y)) => self.with_number(Iadd, a, y.wrapping_neg()),
            (Iadd | Imul | Bxor | Smax | Smin, _) if let Some((first, number)) = inner(self) => {
                self.with_number(opcode, first, number)
            }
            (Bxor, Some(1))
                if let Some(Data::IntCompare { cond, args, .. }) = self.body.definition(a) =>
            {
                self.compare(cond.complement(), args[0], args[1])
            }
            (Isub, _) if p == q => self.integer(ty, c.wrapping_sub(d)),
            (Iadd | Isub, None) if ty == I64 && (c, d) != (0, 0) => {
                let varying = self.binary(opcode, p, q);
                self.with_number(Iadd, varying, compute(opcode, c, d, ty)?)
            }
            (Imul, Some(y)) if ty == I64 && c != 0 => {
                let varying = self.binary(Imul, p, b);
                self.with_number(Iadd, varying, c.wrapping_mul(y))
            }
            (Isub, _) => match self.body.operands_of(a, Iadd)? {
                [kept, other] | [other, kept] if other == b => kept,
                _ => return None,
            },
            (Iadd, _) => [(a, b), (b, a)].into_iter().find_map(|(difference, added)| {
                self.body.operands_of(difference, Isub).filter(|it| it[1] == added).map(|it| it[0])
            })?,
            _ => return None,
        })
    }

    fn fold_conversion(&mut self, opcode: Opcode, value: Value, ty: Type) -> Option<Value> {
        if let Some(number) = self.body.constant(value) {
            let unused = if opcode == Uextend { 64 - self.body.type_of(value).bits() } else { 0 };
            return Some(self.integer(ty, ((number as u64) << unused >> unused) as i64));
        }
        match self.body.definition(value)? {
            Data::Unary { opcode: inner @ (Sextend | Uextend), arg }
                if (opcode, inner) != (Uextend, Sextend) =>
            {
                Some(self.convert(inner, arg, ty))
            }
            _ => None,
        }
    }

    fn fold_comparison(&mut self, cond: IntCC, a: Value, b: Value) -> Option<Value> {
        let is_equality = matches!(cond, IntCC::Equal | IntCC::NotEqual);
        let (x, y) =
            match (self.body.constant(a), self.body.constant(b), self.split(a), self.split(b)) {
                (Some(x), Some(y), ..) => (x, y),
                (.., (p, c), (q, d)) if p == q && (is_equality || c == d) => (c, d),
                (_, Some(0), ..) if is_equality && self.body.is_truth(a) => {
                    let truth = self.convert(Uextend, a, I8);
                    return Some(self.with_number(Bxor, truth, (cond == IntCC::Equal).into()));
                }
                _ => return None,
            };
        Some(self.integer(I8, holds(cond, x, y).into()))
    }
}

/// Of numbers that are extended by their signs. The spare bits of the result may be anything.
fn compute(opcode: Opcode, x: i64, y: i64, ty: Type) -> Option<i64> {
    let shift = y as u32 % ty.bits();
    Some(match opcode {
        Iadd => x.wrapping_add(y),
        Isub => x.wrapping_sub(y),
        Imul => x.wrapping_mul(y),
        Sdiv if !(-1..=0).contains(&y) => x / y,
        Sdiv if y == -1 && x.unsigned_abs() < 1 << (ty.bits() - 1) => -x,
        Srem if y > 0 => x % y,
        Band => x & y,
        Bor => x | y,
        Bxor => x ^ y,
        Ishl => x << shift,
        Sshr => x >> shift,
        Smax => x.max(y),
        Smin => x.min(y),
        _ => return None,
    })
}
