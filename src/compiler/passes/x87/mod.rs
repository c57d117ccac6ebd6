//! REAL(10), which Cranelift lacks. The rest of the lowering computes with it as an `f128` whose low
//! ten bytes count, and this pass then turns that arithmetic into calls of x87 routines.
//!
//! Cranelift never touches the x87's registers, so values stay there from one routine to the next,
//! and round a loop. A value that gets no register remains an `f128`, which Cranelift can move.

mod edges;
mod registers;
mod routine;

use std::collections::{HashMap, HashSet};

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{
    DataFlowGraph, Function, Inst, InstBuilder, Opcode, Type, Value, types::*,
};
use cranelift_module::Module;
use iced_x86::{
    Code, Instruction,
    Register::{ST0, ST1},
};

use crate::error::{Result, ensure};
use registers::{Allocation, Register};
use routine::Routines;

/// The instruction for a binary operation whose second operand stays in its register, and the one
/// that pops both operands and pushes the result.
fn binary(opcode: Opcode) -> Option<(Code, Code)> {
    Some(match opcode {
        Opcode::Fadd => (Code::Fadd_st0_sti, Code::Faddp_sti_st0),
        Opcode::Fsub => (Code::Fsub_st0_sti, Code::Fsubp_sti_st0),
        Opcode::Fmul => (Code::Fmul_st0_sti, Code::Fmulp_sti_st0),
        Opcode::Fdiv => (Code::Fdiv_st0_sti, Code::Fdivp_sti_st0),
        _ => return None,
    })
}

/// The instruction that replaces the top of the stack with the result of a unary operation.
fn unary(opcode: Opcode) -> Option<Code> {
    Some(match opcode {
        Opcode::Fneg => Code::Fchs,
        Opcode::Fabs => Code::Fabs,
        Opcode::Sqrt => Code::Fsqrt,
        _ => return None,
    })
}

/// Whether an instruction depends on what the bits of an `f128` mean.
fn is_arithmetic(dfg: &DataFlowGraph, inst: Inst) -> bool {
    use Opcode::*;
    let opcode = dfg.insts[inst].opcode();
    let mut values = dfg.inst_args(inst).iter().chain(dfg.inst_results(inst));
    (binary(opcode).is_some()
        || unary(opcode).is_some()
        || matches!(opcode, Fcmp | Fpromote | Fdemote | FcvtFromSint | FcvtToSintSat))
        && values.any(|value| dfg.value_type(*value) == F128)
}

fn instructions(function: &Function) -> impl Iterator<Item = Inst> {
    function.layout.blocks().flat_map(|block| function.layout.block_insts(block))
}

pub fn is_needed(function: &Function) -> bool {
    instructions(function).any(|inst| is_arithmetic(&function.dfg, inst))
}

/// The function must be valid.
pub fn expand(function: &mut Function, module: &mut dyn Module) -> Result<()> {
    let flags = module.isa().isa_flags();
    let has_sse3 = flags.iter().any(|flag| flag.name == "has_sse3" && flag.as_bool() == Some(true));
    ensure!(has_sse3, UnsupportedType, "REAL(10) needs an x86-64 processor with SSE3");
    function.dfg.resolve_all_aliases();
    let Allocation { homes, exits } = registers::allocate(function);
    let all: Vec<_> = instructions(function).collect();
    let mut pass = Pass { code: Routines::new(function, module), homes, exits };
    for inst in all {
        pass.code.at.goto_inst(inst);
        pass.instruction(inst)?;
    }
    let blocks: Vec<_> = pass.code.at.func.layout.blocks().collect();
    for block in blocks {
        let dfg = &mut pass.code.at.func.dfg;
        for parameter in dfg.block_params(block).to_vec() {
            if pass.homes.contains_key(&parameter) {
                dfg.remove_block_param(parameter);
            }
        }
    }
    Ok(())
}

struct Pass<'p> {
    code: Routines<'p>,
    homes: HashMap<Value, Register>,
    exits: HashSet<Inst>,
}

impl Pass<'_> {
    fn dfg(&mut self) -> &mut DataFlowGraph {
        &mut self.code.at.func.dfg
    }

    fn instruction(&mut self, inst: Inst) -> Result<()> {
        let (data, operands) = (self.dfg().insts[inst], self.dfg().inst_args(inst).to_vec());
        let result = self.dfg().inst_results(inst).first().copied();
        let has_home = |value: &Value| self.homes.contains_key(value);
        let (reads, writes) =
            (operands.iter().any(has_home), result.as_ref().is_some_and(has_home));
        if !(reads || writes || is_arithmetic(self.dfg(), inst)) {
            return self.keep(inst);
        }
        let offset = data.load_store_offset().unwrap_or(0);
        let types: Vec<_> = operands.iter().map(|value| self.dfg().value_type(*value)).collect();
        let ty = result.map(|result| self.dfg().value_type(result));
        match (data.opcode(), operands.as_slice()) {
            (Opcode::Load, &[address]) => self.code.access(Code::Fld_m80fp, 1, address, offset)?,
            (Opcode::Store, &[x, address]) => {
                self.push(x)?;
                self.code.access(Code::Fstp_m80fp, -1, address, offset)?;
            }
            (Opcode::Select, &[condition, yes, no]) => {
                self.push(yes).and_then(|()| self.push(no))?;
                let holds = self.code.at.ins().icmp_imm_u(IntCC::NotEqual, condition, 0);
                self.code.take(Code::Cmp_rm8_imm8, 0, holds)?;
                self.code.emit(Instruction::with2(Code::Fcmovne_st0_sti, ST0, ST1), 0);
                self.code.emit(Instruction::with1(Code::Fstp_sti, ST1), -1);
            }
            (Opcode::Fpromote, &[x]) => {
                self.code.take(
                    if types[0] == F32 { Code::Fld_m32fp } else { Code::Fld_m64fp },
                    1,
                    x,
                )?;
            }
            (Opcode::FcvtFromSint, &[x]) if types[0] == I64 => {
                self.code.take(Code::Fild_m64int, 1, x)?
            }
            (Opcode::Fdemote, &[x]) => {
                let (store, ty) =
                    if ty == Some(F32) { (Code::Fstp_m32fp, F32) } else { (Code::Fstp_m64fp, F64) };
                return self.pop_as(x, store, ty).map(|x| self.replace(inst, x));
            }
            (Opcode::FcvtToSintSat, &[x]) if ty == Some(I64) => {
                return self.truncate(x).map(|whole| self.replace(inst, whole));
            }
            (Opcode::Fcmp, &[x, y]) if let Some(comparison) = data.fp_cond_code() => {
                let holds = self.compare(comparison, x, y)?;
                self.replace(inst, holds);
                return Ok(());
            }
            (opcode, &[x, y]) if let Some((with_register, popping)) = binary(opcode) => {
                self.push(x)?;
                if let Some(&register) = self.homes.get(&y) {
                    self.code
                        .emit(Instruction::with2(with_register, ST0, self.code.name(register)), 0);
                } else {
                    self.push(y)?;
                    self.code.emit(Instruction::with2(popping, ST1, ST0), -1);
                }
            }
            (opcode, &[x]) if let Some(code) = unary(opcode) => {
                self.push(x)?;
                self.code.emit(Ok(Instruction::with(code)), 0);
            }
            _ => return self.keep(inst),
        }
        match result.map(|result| self.homes.get(&result)) {
            Some(None) => {
                return self.code.give(Code::Fstp_m80fp, -1, F128).map(|x| self.replace(inst, x));
            }
            Some(Some(register)) => self.code.pop(*register),
            None => {}
        }
        self.code.at.remove_inst();
        Ok(())
    }

    /// An instruction that Cranelift will compile, with `f128` values where it had registers.
    fn keep(&mut self, inst: Inst) -> Result<()> {
        for position in 0..self.dfg().inst_args(inst).len() {
            let operand = self.dfg().inst_args(inst)[position];
            self.dfg().inst_args_mut(inst)[position] = self.as_value(operand)?;
        }
        if self.exits.contains(&inst) {
            // The ABI wants every register marked empty.
            self.code.emit(Ok(Instruction::with(Code::Emms)), 0);
        }
        let opcode = self.dfg().insts[inst].opcode();
        if let (Opcode::Bitcast, &[x]) = (opcode, self.dfg().inst_args(inst))
            && self.dfg().ctrl_typevar(inst) == I128
            && let Some(bits) = self.bits_behind(x)
        {
            self.replace(inst, bits);
            return Ok(());
        }
        if opcode.is_branch() {
            return self.branch(inst);
        }
        let has_effect = opcode.can_store() || opcode.is_call() || opcode.other_side_effects();
        if has_effect || opcode.is_terminator() || (opcode.can_load() && self.code.has_stores) {
            self.code.finish()?;
        }
        for result in self.dfg().inst_results(inst).to_vec() {
            if let Some(&register) = self.homes.get(&result) {
                self.code.at.goto_after_inst(inst);
                self.push_bits(result)?;
                self.code.pop(register);
            }
        }
        Ok(())
    }

    /// The integer that an `f128` was made from. Cranelift would move it to a vector register and back.
    fn bits_behind(&mut self, x: Value) -> Option<Value> {
        let dfg = self.dfg();
        let maker =
            dfg.value_def(x).inst().filter(|inst| dfg.insts[*inst].opcode() == Opcode::Bitcast)?;
        Some(dfg.inst_args(maker)[0]).filter(|bits| dfg.value_type(*bits) == I128)
    }

    fn replace(&mut self, inst: Inst, value: Value) {
        let result = self.dfg().first_result(inst);
        self.dfg().clear_results(inst);
        self.dfg().change_to_alias(result, value);
        self.code.at.remove_inst();
    }

    fn push(&mut self, x: Value) -> Result<()> {
        match self.homes.get(&x) {
            Some(register) => self.code.push(*register),
            None => self.push_bits(x)?,
        }
        Ok(())
    }

    /// Pushes a value that is in no x87 register.
    fn push_bits(&mut self, x: Value) -> Result<()> {
        let x = self.bits_behind(x).unwrap_or(x);
        self.code.take(Code::Fld_m80fp, 1, x)
    }

    fn pop_as(&mut self, x: Value, store: Code, ty: Type) -> Result<Value> {
        self.push(x)?;
        self.code.give(store, -1, ty)
    }

    fn as_value(&mut self, x: Value) -> Result<Value> {
        if self.homes.contains_key(&x) { self.pop_as(x, Code::Fstp_m80fp, F128) } else { Ok(x) }
    }

    /// The x87 gives the least integer for NaN and for all that is out of range.
    fn truncate(&mut self, x: Value) -> Result<Value> {
        let zero = self.dfg().constants.insert([0; 16][..].into());
        let zero = self.code.at.ins().f128const(zero);
        let whole = self.pop_as(x, Code::Fisttp_m64int, I64)?;
        let is_positive = self.compare(FloatCC::GreaterThan, x, zero)?;
        let is_nan = self.compare(FloatCC::Unordered, x, x)?;
        let at = &mut self.code.at;
        let (most, none) = (at.ins().iconst(I64, i64::MAX), at.ins().iconst(I64, 0));
        let is_negative = at.ins().icmp_imm_s(IntCC::SignedLessThan, whole, 0);
        let is_above = at.ins().band(is_positive, is_negative);
        let saturated = at.ins().select(is_above, most, whole);
        Ok(at.ins().select(is_nan, none, saturated))
    }

    fn compare(&mut self, comparison: FloatCC, x: Value, y: Value) -> Result<Value> {
        let (set, upper, lower) = match comparison {
            FloatCC::GreaterThan => (Code::Seta_rm8, x, y),
            FloatCC::GreaterThanOrEqual => (Code::Setae_rm8, x, y),
            FloatCC::LessThan => (Code::Seta_rm8, y, x),
            FloatCC::LessThanOrEqual => (Code::Setae_rm8, y, x),
            FloatCC::OrderedNotEqual => (Code::Setne_rm8, x, y),
            FloatCC::Unordered => (Code::Setp_rm8, x, y),
            FloatCC::Equal => {
                let above = self.compare(FloatCC::GreaterThanOrEqual, x, y)?;
                let below = self.compare(FloatCC::LessThanOrEqual, x, y)?;
                return Ok(self.code.at.ins().band(above, below));
            }
            _ => {
                let opposite = self.compare(comparison.complement(), x, y)?;
                return Ok(self.code.at.ins().bxor_imm_u(opposite, 1));
            }
        };
        self.push(lower).and_then(|()| self.push(upper))?;
        self.code.emit(Instruction::with2(Code::Fucomip_st0_sti, ST0, ST1), -1);
        self.code.emit(Instruction::with1(Code::Fstp_sti, ST0), -1);
        self.code.give(set, 0, I8)
    }
}
