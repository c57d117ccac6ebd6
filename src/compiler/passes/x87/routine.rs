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
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register as X86};

use super::registers::Register;
use crate::error::{Result, error};

const ARGUMENTS: [X86; 6] = [X86::RDI, X86::RSI, X86::RDX, X86::RCX, X86::R8, X86::R9];
const CELLS: i32 = 8;
const CELL_BYTES: i32 = 16;

pub struct Routines<'r> {
    /// The call for the instructions gathered so far will go here.
    pub at: FuncCursor<'r>,
    module: &'r mut dyn Module,
    cells: StackSlot,
    cells_used: i32,
    code: Vec<Result<Instruction, IcedError>>,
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
        let mut encoder = Encoder::new(64);
        (self.code.drain(..).chain([Ok(Instruction::with(Code::Retnq))]))
            .try_for_each(|instruction| encoder.encode(&instruction?, 0).map(drop))
            .map_err(|cause| error!(Module, "cannot encode an x87 routine").caused_by(cause))?;
        let bytes = encoder.take_buffer();
        // The name is made of the code, so that equal routines are defined once.
        let name = bytes.iter().fold("run.x87.".to_owned(), |name, b| name + &format!("{b:02x}"));
        let routine = if let Some(FuncOrDataId::Func(known)) = self.module.get_name(&name) {
            known
        } else {
            let mut signature = Signature::new(CallConv::PreserveAll);
            signature.params = vec![AbiParam::new(I64); arguments.len()];
            let routine = self.module.declare_function(&name, Linkage::Local, &signature)?;
            self.module.define_function_bytes(routine, 16, &bytes, &[])?;
            routine
        };
        let callee = self.module.declare_func_in_func(routine, self.at.func);
        self.at.ins().call(callee, &arguments);
        (self.cells_used, self.has_stores, self.just_popped) = (0, false, None);
        Ok(())
    }

    /// Adds an instruction that makes the stack deeper by `pushes`.
    pub fn emit(&mut self, instruction: Result<Instruction, IcedError>, pushes: i8) {
        self.code.push(instruction);
        self.just_popped = None;
        self.depth = self.depth.wrapping_add_signed(pushes);
    }

    /// The `st(n)` that a register is at present, with the operands above it.
    pub fn name(&self, register: Register) -> X86 {
        X86::ST0 + u32::from(register.0 + self.depth)
    }

    fn on_register(&mut self, code: Code, pushes: i8, register: Register) {
        self.emit(Instruction::with1(code, self.name(register)), pushes);
    }

    pub fn push(&mut self, from: Register) {
        if self.just_popped != Some(from) {
            return self.on_register(Code::Fld_sti, 1, from);
        }
        // A pop and a push of one register are a store that does not pop.
        self.code.pop();
        self.depth += 1;
        self.on_register(Code::Fst_sti, 0, from);
    }

    /// Fills a register, whether or not it is empty.
    pub fn pop(&mut self, to: Register) {
        self.on_register(Code::Fstp_sti, -1, to);
        self.just_popped = Some(to);
    }

    /// An instruction on the program's memory.
    pub fn access(&mut self, code: Code, pushes: i8, base: Value, offset: i32) -> Result<()> {
        if self.addresses.len() + 1 == ARGUMENTS.len() {
            self.finish()?;
        }
        self.addresses.push(base);
        self.has_stores |= pushes < 0;
        self.on_memory(code, pushes, self.addresses.len(), offset);
        Ok(())
    }

    /// An instruction that reads one of Cranelift's values.
    pub fn take(&mut self, code: Code, pushes: i8, value: Value) -> Result<()> {
        let cell = self.cell()?;
        let cells = self.at.ins().stack_addr(I64, self.cells, 0);
        self.at.ins().store(MemFlagsData::trusted(), value, cells, cell);
        self.on_memory(code, pushes, 0, cell);
        Ok(())
    }

    /// An instruction that writes a value for Cranelift.
    pub fn give(&mut self, code: Code, pushes: i8, ty: Type) -> Result<Value> {
        let (cell, flags) = (self.cells_used * CELL_BYTES, MemFlagsData::trusted());
        self.on_memory(code, pushes, 0, cell);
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

    /// The offset of a free cell. The last is kept for `give`, which cannot start a new routine
    /// because its instruction may read the flags that the one before it set.
    fn cell(&mut self) -> Result<i32> {
        if self.cells_used + 1 == CELLS {
            self.finish()?;
        }
        self.cells_used += 1;
        Ok((self.cells_used - 1) * CELL_BYTES)
    }

    fn on_memory(&mut self, code: Code, pushes: i8, argument: usize, offset: i32) {
        let memory = MemoryOperand::with_base_displ(ARGUMENTS[argument], offset.into());
        let instruction = match code {
            Code::Cmp_rm8_imm8 => Instruction::with2(code, memory, 0),
            _ => Instruction::with1(code, memory),
        };
        self.emit(instruction, pushes);
    }
}
