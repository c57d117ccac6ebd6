//! Gathers x87 instructions into routines, and calls them from Cranelift's code.
//!
//! A routine changes no register that Cranelift knows of. Its first argument is the address of a few
//! cells, through which all else passes; the others are addresses in the program's memory.

use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::{
    AbiParam, Endianness, Function, InstBuilder, MemFlagsData, Signature, StackSlot, StackSlotData,
    StackSlotKind, Type, Value, types::*,
};
use cranelift_codegen::isa::CallConv;
use cranelift_module::{FuncOrDataId, Linkage, Module};

use super::registers::Register;
use crate::compiler::lower::fault::Result;

/// An instruction with an operand in memory: its opcode, and the `reg` field of its ModR/M byte.
#[derive(Clone, Copy)]
pub struct Access(pub &'static [u8], pub u8);

/// `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`, by their numbers.
const ARGUMENTS: [u8; 6] = [7, 6, 2, 1, 8, 9];
const CELLS: i32 = 8;
const CELL_BYTES: i32 = 16;
const FLD: [u8; 2] = [0xd9, 0xc0];
const FST: [u8; 2] = [0xdd, 0xd0];
const FSTP: [u8; 2] = [0xdd, 0xd8];
const RETURN: u8 = 0xc3;

pub struct Routines<'r> {
    /// The call for the instructions gathered so far will go here.
    pub at: FuncCursor<'r>,
    module: &'r mut dyn Module,
    cells: StackSlot,
    cells_used: i32,
    code: Vec<u8>,
    addresses: Vec<Value>,
    /// Whether the gathered instructions write to the program's memory.
    pub has_stores: bool,
    /// How many operands are on the stack, above the registers.
    depth: u8,
    /// Where the last instruction gathered put the top of the stack, if it did.
    just_popped: Option<Register>,
}

impl<'r> Routines<'r> {
    pub fn new(function: &'r mut Function, module: &'r mut dyn Module) -> Self {
        let cells = StackSlotData::new(StackSlotKind::ExplicitSlot, (CELLS * CELL_BYTES) as u32, 4);
        Self {
            cells: function.create_sized_stack_slot(cells),
            at: FuncCursor::new(function),
            module,
            cells_used: 0,
            code: Vec::new(),
            addresses: Vec::new(),
            has_stores: false,
            depth: 0,
            just_popped: None,
        }
    }

    /// Calls what has been gathered.
    pub fn finish(&mut self) -> Result<()> {
        if self.code.is_empty() {
            return Ok(());
        }
        let cells = self.at.ins().stack_addr(I64, self.cells, 0);
        let arguments: Vec<_> = [cells].into_iter().chain(self.addresses.drain(..)).collect();
        let name =
            self.code.iter().fold("run.x87.".to_owned(), |name, b| name + &format!("{b:02x}"));
        let routine = if let Some(FuncOrDataId::Func(known)) = self.module.get_name(&name) {
            known
        } else {
            let mut signature = Signature::new(CallConv::PreserveAll);
            signature.params = vec![AbiParam::new(I64); arguments.len()];
            let routine = self.module.declare_function(&name, Linkage::Local, &signature)?;
            self.code.push(RETURN);
            self.module.define_function_bytes(routine, 16, &self.code, &[])?;
            routine
        };
        let callee = self.module.declare_func_in_func(routine, self.at.func);
        self.at.ins().call(callee, &arguments);
        self.code.clear();
        (self.cells_used, self.has_stores, self.just_popped) = (0, false, None);
        Ok(())
    }

    /// Instructions that leave the stack so much deeper.
    pub fn emit(&mut self, code: &[u8], pushes: i8) {
        self.code.extend(code);
        self.just_popped = None;
        self.depth = self.depth.wrapping_add_signed(pushes);
    }

    /// An instruction whose second byte ends with a register.
    pub fn on_register(&mut self, [first, second]: [u8; 2], pushes: i8, register: Register) {
        self.emit(&[first, second + register.0 + self.depth], pushes);
    }

    pub fn push(&mut self, from: Register) {
        if self.just_popped != Some(from) {
            return self.on_register(FLD, 1, from);
        }
        // It need not have left the stack.
        self.code.truncate(self.code.len() - FSTP.len());
        self.depth += 1;
        self.on_register(FST, 0, from);
    }

    /// Fills a register, whether or not it is empty.
    pub fn pop(&mut self, to: Register) {
        self.on_register(FSTP, -1, to);
        self.just_popped = Some(to);
    }

    /// An instruction on the program's memory.
    pub fn access(&mut self, access: Access, pushes: i8, base: Value, offset: i32) -> Result<()> {
        if self.addresses.len() + 1 == ARGUMENTS.len() {
            self.finish()?;
        }
        self.addresses.push(base);
        self.has_stores |= pushes < 0;
        self.encode(access, pushes, self.addresses.len(), offset);
        Ok(())
    }

    /// An instruction that reads one of Cranelift's values.
    pub fn take(&mut self, access: Access, pushes: i8, value: Value) -> Result<()> {
        let cell = self.cell()?;
        let cells = self.at.ins().stack_addr(I64, self.cells, 0);
        self.at.ins().store(MemFlagsData::trusted(), value, cells, cell);
        self.encode(access, pushes, 0, cell);
        Ok(())
    }

    /// An instruction that writes a value for Cranelift.
    pub fn give(&mut self, access: Access, pushes: i8, ty: Type) -> Result<Value> {
        let (cell, flags) = (self.cells_used * CELL_BYTES, MemFlagsData::trusted());
        self.encode(access, pushes, 0, cell);
        self.finish()?;
        let cells = self.at.ins().stack_addr(I64, self.cells, 0);
        if ty != F128 {
            return Ok(self.at.ins().load(ty, flags, cells, cell));
        }
        // A load that is wider than the store before it stalls the processor.
        let significand = self.at.ins().load(I64, flags, cells, cell);
        let exponent = self.at.ins().uload16(I64, flags, cells, cell + 8);
        let bits = self.at.ins().iconcat(significand, exponent);
        Ok(self.at.ins().bitcast(
            F128,
            MemFlagsData::new().with_endianness(Endianness::Little),
            bits,
        ))
    }

    /// The last is kept for `give`, whose instruction may need the flags of the one before it.
    fn cell(&mut self) -> Result<i32> {
        if self.cells_used + 1 == CELLS {
            self.finish()?;
        }
        self.cells_used += 1;
        Ok((self.cells_used - 1) * CELL_BYTES)
    }

    fn encode(&mut self, Access(opcode, field): Access, pushes: i8, argument: usize, offset: i32) {
        const EXTENDED_BASE: u8 = 0x41;
        const BASE_AND_OFFSET: u8 = 0x80;
        let base = ARGUMENTS[argument];
        self.code.extend((base >= 8).then_some(EXTENDED_BASE));
        self.code.extend(opcode);
        self.code.push(BASE_AND_OFFSET | field << 3 | base & 7);
        self.emit(&offset.to_le_bytes(), pushes);
    }
}
