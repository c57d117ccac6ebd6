//! How values change from one pass of a loop to the next, and how many passes there are.

use std::collections::HashMap;

use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{Block, InstructionData as Data, Opcode::*, Value, types::*};

use super::flow::{Flow, Loop};
use super::polynomial::{Factor, Polynomial};
use super::{Access, Body, Maker};

/// How far an expression is followed.
const MAX_DEPTH: u32 = 48;

/// A parameter of a loop's header that goes up by the same step in each pass.
#[derive(Clone, Copy)]
pub struct Induction {
    pub start: Value,
    pub step: Value,
    pub level: usize,
}

/// An address that moves by fixed strides.
#[derive(Clone, PartialEq, Eq)]
pub struct Affine {
    pub start: Polynomial,
    /// One for each level.
    pub strides: Vec<Polynomial>,
}

/// For loops that lie one in another, from the innermost. Each has one latch.
pub struct Evolution<'e> {
    pub flow: &'e Flow,
    pub loops: Vec<&'e Loop>,
    pub inductions: HashMap<Value, Induction>,
    /// The parameters of blocks between the loops, with what they are when the inner loops run.
    pub same: HashMap<Value, Value>,
    polynomials: HashMap<Value, Option<Polynomial>>,
}

impl<'e> Evolution<'e> {
    /// It leaves the steps' arithmetic in the preheaders.
    pub fn new(
        body: &mut Body,
        flow: &'e Flow,
        loops: Vec<&'e Loop>,
        same: HashMap<Value, Value>,
    ) -> Self {
        let mut own =
            Self { flow, loops, inductions: HashMap::new(), same, polynomials: HashMap::new() };
        for (level, it) in own.loops.clone().into_iter().enumerate() {
            let (starts, nexts) =
                (body.passed(it.preheader, it.header), body.passed(it.latches[0], it.header));
            let parameters = body.func.dfg.block_params(it.header).to_vec();
            for ((parameter, start), next) in parameters.into_iter().zip(starts).zip(nexts) {
                let is_word =
                    body.type_of(parameter).is_int() && body.type_of(parameter).bits() <= 64;
                let entry = it.entry(body);
                if is_word
                    && let Some(step) =
                        own.step(&mut Maker::new(body, entry), it, parameter, next, 6)
                {
                    own.inductions.insert(parameter, Induction { start, step, level });
                }
            }
        }
        own
    }

    pub fn outermost(&self) -> &'e Loop {
        self.loops[self.loops.len() - 1]
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(other) = self.same.get(&value) {
            value = *other;
        }
        value
    }

    pub fn is_invariant(&self, body: &Body, value: Value) -> bool {
        self.flow.is_invariant(body, self.outermost(), value)
    }

    /// By how much a value exceeds the parameter.
    fn step(
        &self,
        maker: &mut Maker,
        own: &Loop,
        parameter: Value,
        value: Value,
        depth: u32,
    ) -> Option<Value> {
        let value = self.resolve(value);
        if value == parameter {
            return Some(maker.integer(maker.body.type_of(value), 0));
        }
        let Data::Binary { opcode: opcode @ (Iadd | Isub), args } = maker.body.definition(value)?
        else {
            return None;
        };
        let (varying, fixed) = match args.map(|it| self.flow.is_invariant(maker.body, own, it)) {
            [false, true] => (args[0], args[1]),
            [true, false] if opcode == Iadd => (args[1], args[0]),
            _ => return None,
        };
        let step = self.step(maker, own, parameter, varying, depth.checked_sub(1)?)?;
        Some(maker.binary(opcode, step, fixed))
    }

    /// Subscripts are taken not to overflow, as Fortran requires.
    pub fn affine(&mut self, body: &Body, access: &Access) -> Option<Affine> {
        self.affine_value(body, access.base, access.offset)
    }

    pub fn affine_value(&mut self, body: &Body, value: Value, offset: i64) -> Option<Affine> {
        let whole = self.polynomial(body, value, MAX_DEPTH)?.plus(&offset.into(), 1);
        whole.as_affine(self.loops.len()).map(|(start, strides)| Affine { start, strides })
    }

    fn polynomial(&mut self, body: &Body, value: Value, depth: u32) -> Option<Polynomial> {
        let value = self.resolve(value);
        if let Some(known) = self.polynomials.get(&value) {
            return known.clone();
        }
        let whole = || self.is_invariant(body, value).then(|| Factor::Value(value).into());
        let whole = whole();
        let found = self.expand(body, value, depth).filter(Polynomial::is_small).or(whole);
        self.polynomials.insert(value, found.clone());
        found
    }

    fn expand(&mut self, body: &Body, value: Value, depth: u32) -> Option<Polynomial> {
        if let Some(number) = body.constant(value) {
            return Some(number.into());
        }
        let is_wide = |value| matches!(body.type_of(value), I32 | I64);
        let depth = depth.checked_sub(1).filter(|_| is_wide(value))?;
        if let Some(Induction { start, step, level }) = self.inductions.get(&value).copied() {
            let moved = self.polynomial(body, step, depth)?.times(&Factor::Passes(level).into())?;
            return Some(self.polynomial(body, start, depth)?.plus(&moved, 1));
        }
        let mut of = |value| self.polynomial(body, value, depth);
        match body.definition(value)? {
            Data::Binary { opcode: Iadd, args: [a, b] } => Some(of(a)?.plus(&of(b)?, 1)),
            Data::Binary { opcode: Isub, args: [a, b] } => Some(of(a)?.plus(&of(b)?, -1)),
            Data::Binary { opcode: Imul, args: [a, b] } => of(a)?.times(&of(b)?),
            Data::Unary { opcode: Ineg, arg } => of(arg)?.times(&(-1).into()),
            Data::Unary { opcode: Sextend | Ireduce, arg } if is_wide(arg) => of(arg),
            _ => None,
        }
    }

    /// Whether a value is computed from inductions and invariants alone.
    pub fn is_computable(&self, body: &Body, value: Value) -> bool {
        let (mut waiting, mut room) = (vec![value], 4 * MAX_DEPTH);
        while let Some(value) = waiting.pop().map(|it| self.resolve(it)) {
            let inst = body.func.dfg.value_def(value).inst();
            match (self.inductions.get(&value), inst) {
                _ if self.is_invariant(body, value) => continue,
                _ if room == 0 => return false,
                (Some(induction), _) => waiting.extend([induction.start, induction.step]),
                (_, Some(inst))
                    if body.is_arithmetic(inst) && body.func.dfg.inst_results(inst).len() == 1 =>
                {
                    waiting.extend(body.func.dfg.inst_args(inst));
                }
                _ => return false,
            }
            room -= 1;
        }
        true
    }

    /// Computes such a value outside the loops, as it is after so many passes at each level.
    pub fn compute(&self, maker: &mut Maker, value: Value, passes: &[Value]) -> Value {
        let value = self.resolve(value);
        if self.is_invariant(maker.body, value) {
            return value;
        }
        if let Some(induction) = self.inductions.get(&value) {
            let [start, step] =
                [induction.start, induction.step].map(|it| self.compute(maker, it, passes));
            let passes = maker.resize(passes[induction.level], maker.body.type_of(value));
            let moved = maker.binary(Imul, step, passes);
            return maker.binary(Iadd, start, moved);
        }
        let inst = maker.body.func.dfg.value_def(value).unwrap_inst();
        let (mut data, ty) = (maker.body.data(inst), maker.body.func.dfg.ctrl_typevar(inst));
        let given = maker.body.func.dfg.inst_args(inst).to_vec();
        let operands = Vec::from_iter(given.into_iter().map(|it| self.compute(maker, it, passes)));
        data.arguments_mut(&mut maker.body.func.dfg.value_lists).copy_from_slice(&operands);
        maker.make(data, ty)
    }

    /// The address of an access in the first pass, less its offset.
    pub fn first_address(&self, maker: &mut Maker, access: &Access, affine: &Affine) -> Value {
        if !self.is_computable(maker.body, access.base) {
            return affine.start.plus(&access.offset.into(), -1).compute(maker);
        }
        let passes = vec![maker.integer(I64, 0); self.loops.len()];
        self.compute(maker, access.base, &passes)
    }

    /// The number of passes at a level, computed before the outermost loop, and the block that follows
    /// them. It is at least 1.
    pub fn count(&self, body: &mut Body, level: usize) -> Option<(Value, Block)> {
        let own = self.loops[level];
        let (&[latch], &[(from, exit)]) = (&own.latches[..], &own.exits[..]) else { return None };
        let Data::Brif { arg, blocks, .. } = body.data(body.terminator(latch)) else { return None };
        let Data::IntCompare { mut cond, mut args, .. } = body.definition(arg)? else {
            return None;
        };
        if body.target(blocks[0]) != own.header {
            cond = cond.complement();
        }
        if self.is_invariant(body, args[0]) {
            (cond, args) = (cond.swap_args(), [args[1], args[0]]);
        }
        let entry = self.outermost().entry(body);
        let maker = &mut Maker::new(body, entry);
        let (parameter, lead) = maker.split(args[0]);
        let induction =
            self.inductions.get(&parameter).filter(|it| it.level == level && from == latch)?;
        let (start, step) = (self.resolve(induction.start), maker.body.constant(induction.step)?);
        let is_fixed = [start, args[1]].iter().all(|it| self.is_invariant(maker.body, *it));
        let is_wide = matches!(maker.body.type_of(start), I32 | I64);
        let is_inclusive = match (cond, step) {
            _ if !is_fixed || !is_wide || step.unsigned_abs() > 1 << 30 => return None,
            (IntCC::SignedLessThan, 1..) | (IntCC::SignedGreaterThan, ..0) => false,
            (IntCC::SignedLessThanOrEqual, 1..) | (IntCC::SignedGreaterThanOrEqual, ..0) => true,
            _ => return None,
        };
        let [start, limit] = [start, args[1]].map(|it| maker.resize(it, I64));
        let first = maker.with_number(Iadd, start, lead);
        let gap = if step > 0 {
            maker.binary(Isub, limit, first)
        } else {
            maker.binary(Isub, first, limit)
        };
        let gap = maker.with_number(Iadd, gap, 2 * step.abs() - i64::from(!is_inclusive));
        let count = maker.with_number(Sdiv, gap, step.abs());
        Some((maker.with_number(Smax, count, 1), exit))
    }
}
