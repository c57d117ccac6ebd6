//! REAL(10), which Cranelift lacks, by routines of a few x87 instructions each.

use fortlift::abi::{CType, Convention, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, Value, types::*};
use fortlift::cranelift_module::Linkage;
use fortlift::target_lexicon::Architecture;

use super::fault::{Required, Result, refuse};
use super::function::Lowering;
use super::reals::Operator;
use crate::fir::Real;

// Each routine takes the address of two 16-byte cells in `rdi`, and leaves its result in the first.
const LOAD_SECOND: [u8; 3] = [0xdb, 0x6f, 16]; // fldt 16(%rdi)
const LOAD_INTEGER: [u8; 2] = [0xdf, 0x2f]; // fildll (%rdi)
const COMPARE: [u8; 4] = [0xda, 0xe9, 0xdd, 0x3f]; // fucompp; fnstsw (%rdi)
const RETURN: u8 = 0xc3;

/// `flds`, `fldl` or `fldt (%rdi)`.
fn load(format: Real) -> [u8; 2] {
    match format {
        Real::Single => [0xd9, 0x07],
        Real::Double => [0xdd, 0x07],
        _ => [0xdb, 0x2f],
    }
}

/// `fstps`, `fstpl` or `fstpt (%rdi)`.
fn store(format: Real) -> [u8; 2] {
    match format {
        Real::Single => [0xd9, 0x1f],
        Real::Double => [0xdd, 0x1f],
        _ => [0xdb, 0x3f],
    }
}

impl Lowering<'_, '_, '_> {
    pub fn x87_compute(&mut self, operator: Operator, x: Value, y: Value) -> Result<Value> {
        // st(1) = st(1) op st(0), and pop.
        let operate = [0xde, [0xc1, 0xe9, 0xc9, 0xf9][operator as usize]];
        let code = [&load(Real::Extended)[..], &LOAD_SECOND, &operate, &store(Real::Extended)];
        self.x87(&code.concat(), &[x, y], I128)
    }

    /// The sign of `x - y`, and whether the two are unordered.
    pub fn x87_compare(&mut self, x: Value, y: Value) -> Result<(Value, Value)> {
        let status =
            self.x87(&[&LOAD_SECOND[..], &load(Real::Extended), &COMPARE].concat(), &[x, y], I16)?;
        let [less, unordered, equal] =
            [8, 10, 14].map(|bit| self.f.ins().band_imm_u(status, 1 << bit));
        let [below, zero, above] = [-1, 0, 1].map(|sign| self.constant(I32, sign));
        let order = self.f.ins().select(less, below, above);
        Ok((self.f.ins().select(equal, zero, order), unordered))
    }

    /// Between kind 10 and kind 4 or 8.
    pub fn x87_convert(&mut self, x: Value, from: Real, to: Real) -> Result<Value> {
        let bits = self.reinterpret(x, super::layout::integer_type(from.machine_type().bits()));
        let cell = self.resize(bits, I128, false);
        self.x87(&[load(from), store(to)].concat(), &[cell], to.machine_type())
    }

    pub fn x87_from_word(&mut self, x: Value) -> Result<Value> {
        self.x87(&[LOAD_INTEGER, store(Real::Extended)].concat(), &[x], I128)
    }

    fn x87(&mut self, code: &[u8], operands: &[Value], result: Type) -> Result<Value> {
        if self.f.module().isa().triple().architecture != Architecture::X86_64 {
            return refuse("REAL(10) exists only on x86-64");
        }
        let plan = self.plan(Convention::C, Prototype::new([CType::Pointer]))?;
        let name =
            code.iter().fold("run.x87.".to_owned(), |name, byte| format!("{name}{byte:02x}"));
        if self.f.module().get_name(&name).is_none() {
            let routine =
                self.f.module().declare_function(&name, Linkage::Local, &plan.signature())?;
            self.f.module().define_function_bytes(routine, 16, &[code, &[RETURN]].concat(), &[])?;
        }
        if self.x87_cells.is_none() {
            self.x87_cells = Some(self.temporary(32)?);
        }
        let cells = self.x87_cells.required()?;
        (0..).zip(operands).for_each(|(cell, operand)| self.write(*operand, cells.plus(16 * cell)));
        let address = self.address(cells);
        self.f.call(name.as_str(), &plan, &[address.into()])?;
        if result != I128 {
            return Ok(self.read(result, cells));
        }
        // A load that is wider than the store before it stalls the processor.
        let (significand, exponent) = (self.read(I64, cells), self.read(I16, cells.plus(8)));
        let exponent = self.f.ins().uextend(I64, exponent);
        Ok(self.f.ins().iconcat(significand, exponent))
    }
}
