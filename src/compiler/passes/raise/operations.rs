//! Cranelift's arithmetic as a kernel's. Each gives the same bits, but for `-ffast-math`'s functions.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{
    self, ExternalName, Inst, InstructionData as Data, Opcode, Value, types::*,
};
use cranelift_module::FuncId;

use super::translate::Translator;
use super::{Attempt, Obstacle};
use crate::kernel::ir::{Class, Graph, Lane, NodeId, Operation, Operation::*, Term};
use crate::kernel::maths::Function;

/// By their names for `double`.
const FUNCTIONS: [(&str, Function); 9] = [
    ("exp", Function::Exp),
    ("log", Function::Log),
    ("log10", Function::Log10),
    ("pow", Function::Power),
    ("sin", Function::Sin),
    ("cos", Function::Cos),
    ("tanh", Function::Tanh),
    ("atan2", Function::Atan2),
    ("erf", Function::Erf),
];

pub fn lane_of(ty: ir::Type) -> Attempt<Lane> {
    match ty {
        I8 | I16 | I32 | I64 => Ok(Lane::signed(ty.bytes() as u8)),
        F32 | F64 => Ok(Lane { class: Class::Real, bytes: ty.bytes() as u8 }),
        _ => Err(Obstacle::Operation),
    }
}

/// The operation that is the same as one of Cranelift's.
pub fn counterpart(opcode: Opcode) -> Option<Operation> {
    Some(match opcode {
        Opcode::Iadd | Opcode::Fadd => Add,
        Opcode::Isub | Opcode::Fsub => Subtract,
        Opcode::Imul | Opcode::Fmul => Multiply,
        Opcode::Ineg | Opcode::Fneg => Negate,
        Opcode::Iabs | Opcode::Fabs => Abs,
        Opcode::Floor => Floor,
        Opcode::Ceil => Ceiling,
        Opcode::Trunc => Truncate,
        Opcode::Smax => Max,
        Opcode::Smin => Min,
        Opcode::Band => And,
        Opcode::Bor => Or,
        Opcode::Bxor => Xor,
        _ => return None,
    })
}

/// By way of a reciprocal (Granlund and Montgomery, 1994), for up to 32 bits. A kernel's own division
/// is in reals, and would signal INEXACT.
fn quotient(graph: &mut Graph, dividend: NodeId, divisor: i64) -> NodeId {
    let (lane, shift) =
        (graph[dividend].lane, 31 + divisor.unsigned_abs().next_power_of_two().ilog2());
    let reciprocal =
        graph.constant(Lane::I64, (1 << shift) / u128::from(divisor.unsigned_abs()) + 1);
    let (wide, zero) = (graph.convert(dividend, Lane::I64), graph.constant(lane, 0));
    let size = graph.unary(Abs, wide);
    let product = graph.binary(Multiply, size, reciprocal);
    let size = graph.unary(Shift(-(shift as i8)), product);
    let (size, is_negative) = (graph.convert(size, lane), graph.binary(Less, dividend, zero));
    let opposite = graph.unary(Negate, size);
    let [yes, no] = if divisor > 0 { [opposite, size] } else { [size, opposite] };
    graph.select(is_negative, yes, no)
}

impl Translator<'_, '_> {
    /// `lane` is the type of its result.
    pub fn operation(&mut self, inst: Inst, lane: Lane) -> Attempt<NodeId> {
        match self.body.data(inst) {
            Data::Unary { opcode, arg } => self.unary(inst, opcode, arg, lane),
            Data::Binary { opcode, args } => self.binary(inst, opcode, args, lane),
            Data::IntCompare { cond, args, .. } => self.compare_integers(cond, args),
            Data::FloatCompare { cond, args, .. } => self.compare_reals(cond, args),
            Data::Ternary { opcode: Opcode::Select, args: [condition, yes, no] } => {
                let (mask, yes, no) = (self.truth(condition)?, self.number(yes)?, self.number(no)?);
                Ok(self.work.graph.select(mask, yes, no))
            }
            Data::LoadNoOffset { opcode: Opcode::Bitcast, arg, .. } => {
                self.number(arg).map(|it| self.work.graph.reinterpret(it, lane))
            }
            Data::Call { func_ref, .. } => self.call(inst, func_ref, lane),
            _ => Err(Obstacle::Operation),
        }
    }

    /// An operand that is 1 where the program would not compute the instruction, and so raises no
    /// exception there.
    fn harmless(&mut self, inst: Inst, operand: Value) -> Attempt<NodeId> {
        let (node, mask) = (self.number(operand)?, self.mask(self.cases_of(inst))?);
        let graph = &mut self.work.graph;
        let one = graph.number(graph[node].lane, 1.0);
        Ok(mask.map_or(node, |mask| graph.select(mask, node, one)))
    }

    fn unary(&mut self, inst: Inst, opcode: Opcode, value: Value, lane: Lane) -> Attempt<NodeId> {
        use Opcode::{FcvtFromSint, FcvtToSintSat, Fdemote, Fpromote, Ireduce, Sextend, Uextend};
        let node = match opcode {
            Uextend | Sextend | Ireduce if self.body.is_truth(value) => return self.truth(value),
            Opcode::Sqrt | FcvtToSintSat | Fdemote => self.harmless(inst, value)?,
            _ => self.number(value)?,
        };
        let graph = &mut self.work.graph;
        Ok(match opcode {
            Sextend | Ireduce | Fpromote | Fdemote | FcvtFromSint | FcvtToSintSat => {
                graph.convert(node, lane)
            }
            Uextend => {
                let low = graph.constant(lane, (1 << (8 * graph[node].lane.bytes)) - 1);
                let extended = graph.convert(node, lane);
                graph.binary(And, extended, low)
            }
            Opcode::Sqrt => graph.unary(Sqrt, node),
            _ => graph.unary(counterpart(opcode).ok_or(Obstacle::Operation)?, node),
        })
    }

    fn binary(
        &mut self,
        inst: Inst,
        opcode: Opcode,
        [a, b]: [Value; 2],
        lane: Lane,
    ) -> Attempt<NodeId> {
        let (body, bits) = (self.body, 8 * i64::from(lane.bytes));
        if let (Some(logic @ (And | Or | Xor)), true) =
            (counterpart(opcode), body.is_truth(a) && body.is_truth(b))
        {
            let x = self.truth(a)?;
            if logic == Xor && body.constant(b) == Some(1) {
                return Ok(self.work.graph.unary(Not, x));
            }
            return self.truth(b).map(|y| self.work.graph.binary(logic, x, y));
        }
        let y = if opcode == Opcode::Fdiv { self.harmless(inst, b)? } else { self.number(b)? };
        let (x, graph) = (self.number(a)?, &mut self.work.graph);
        let is_wide = lane.bytes >= 4;
        Ok(match (opcode, body.constant(b)) {
            (Opcode::Fdiv, _) => graph.binary(Divide, x, y),
            (Opcode::Sdiv, Some(divisor)) if lane.bytes <= 4 => quotient(graph, x, divisor),
            (Opcode::Srem, Some(divisor)) if lane.bytes <= 4 => {
                let quotient = quotient(graph, x, divisor);
                let multiple = graph.binary(Multiply, quotient, y);
                graph.binary(Subtract, x, multiple)
            }
            (Opcode::Imul, Some(factor @ 2..)) if is_wide && factor.count_ones() == 1 => {
                graph.unary(Shift(factor.ilog2() as i8), x)
            }
            (Opcode::Ishl, Some(count)) if is_wide && (1..bits).contains(&count) => {
                graph.unary(Shift(count as i8), x)
            }
            (Opcode::Ushr | Opcode::Sshr, Some(count)) if is_wide && (1..bits).contains(&count) => {
                let shifted = graph.unary(Shift(-count as i8), x);
                let sign = graph.constant(lane, 1 << (bits - 1 - count));
                let flipped = graph.binary(Xor, shifted, sign);
                if opcode == Opcode::Ushr { shifted } else { graph.binary(Subtract, flipped, sign) }
            }
            (Opcode::Ishl | Opcode::Ushr, _) if is_wide => {
                let (count, most) =
                    (graph.convert(y, lane), graph.constant(lane, bits as u128 - 1));
                let count = graph.binary(And, count, most);
                graph.binary(if opcode == Opcode::Ishl { ShiftLeft } else { ShiftRight }, x, count)
            }
            (Opcode::Fcopysign, _) => {
                let (whole, magnitude) = (Lane::signed(lane.bytes), graph.unary(Abs, x));
                let [magnitude, y] = [magnitude, y].map(|it| graph.reinterpret(it, whole));
                let sign = graph.constant(whole, 1 << (bits - 1));
                let sign = graph.binary(And, y, sign);
                let signed = graph.binary(Or, magnitude, sign);
                graph.reinterpret(signed, lane)
            }
            _ => graph.binary(counterpart(opcode).ok_or(Obstacle::Operation)?, x, y),
        })
    }

    fn compare_integers(&mut self, how: IntCC, [a, b]: [Value; 2]) -> Attempt<NodeId> {
        use IntCC::{NotEqual, UnsignedGreaterThan, UnsignedLessThan, UnsignedLessThanOrEqual};
        let (mut x, mut y, graph) = (self.number(a)?, self.number(b)?, &mut self.work.graph);
        if how == how.unsigned() && !matches!(how, IntCC::Equal | NotEqual) {
            let sign = graph.constant(graph[x].lane, 1 << (8 * graph[x].lane.bytes - 1));
            [x, y] = [x, y].map(|it| graph.binary(Xor, it, sign));
        }
        Ok(match how.unsigned() {
            IntCC::Equal => graph.binary(Equal, x, y),
            NotEqual => {
                let equal = graph.binary(Equal, x, y);
                graph.unary(Not, equal)
            }
            UnsignedLessThan => graph.binary(Less, x, y),
            UnsignedLessThanOrEqual => graph.binary(LessOrEqual, x, y),
            UnsignedGreaterThan => graph.binary(Less, y, x),
            _ => graph.binary(LessOrEqual, y, x),
        })
    }

    fn compare_reals(&mut self, how: FloatCC, [a, b]: [Value; 2]) -> Attempt<NodeId> {
        let (x, y, graph) = (self.number(a)?, self.number(b)?, &mut self.work.graph);
        let holds = match how {
            FloatCC::Equal | FloatCC::NotEqual => graph.binary(Equal, x, y),
            FloatCC::LessThan => graph.binary(Less, x, y),
            FloatCC::LessThanOrEqual => graph.binary(LessOrEqual, x, y),
            FloatCC::GreaterThan => graph.binary(Less, y, x),
            FloatCC::GreaterThanOrEqual => graph.binary(LessOrEqual, y, x),
            FloatCC::Ordered | FloatCC::Unordered => {
                let [x, y] = [x, y].map(|it| graph.binary(Equal, it, it));
                graph.binary(And, x, y)
            }
            _ => return Err(Obstacle::Operation),
        };
        Ok(if matches!(how, FloatCC::NotEqual | FloatCC::Unordered) {
            graph.unary(Not, holds)
        } else {
            holds
        })
    }

    fn call(&mut self, inst: Inst, callee: ir::FuncRef, lane: Lane) -> Attempt<NodeId> {
        let function = &self.body.func;
        let ExternalName::User(name) = function.dfg.ext_funcs[callee].name else {
            return Err(Obstacle::Call);
        };
        let id = FuncId::from_u32(function.params.user_named_funcs()[name].index);
        let name = self.declarations.get_function_decl(id).name.as_deref();
        let name =
            name.and_then(|it| if lane.bytes == 4 { it.strip_suffix('f') } else { Some(it) });
        let known = FUNCTIONS.iter().find(|(known, _)| Some(*known) == name && lane.is_real());
        let (_, known) = known.ok_or(Obstacle::Operation)?;
        if !self.options.fast_math {
            return Err(Obstacle::Maths);
        }
        let operands = function.dfg.inst_args(inst).iter().map(|it| self.harmless(inst, *it));
        let operands = operands.collect::<Attempt<_>>()?;
        self.work.functions.push(*known);
        Ok(self
            .work
            .graph
            .node(lane, Term::Call { function: self.work.functions.len() - 1, operands }))
    }
}
