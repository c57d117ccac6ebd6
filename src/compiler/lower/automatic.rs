//! Automatic objects. Cranelift has no `alloca`, so each thread has a second stack for them, whose
//! pointer moves where Flang would move the machine's.
//!
//! Large variables of fixed size are there too. A frame has each of its pages probed at each call.

use crate::abi::{CType, Convention, Prototype};
use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types::I64};

use super::fault::{Required, Result, refuse};
use super::function::Lowering;
use super::globals::MAX_SIZE;
use super::item::Place;
use crate::compiler::fir::Operation;

/// The C function that the program's host must supply. It gives the address of two words of the
/// calling thread: the first free address of its stack, and the end. Both are multiples of 16.
pub const AUTOMATIC_STACK: &str = "run.automatic_stack";

const PAGE: u64 = 4096;

#[derive(Clone, Copy)]
pub struct Automatics {
    stack: Place,
    /// The first free address on entry to the function.
    base: Value,
}

fn is_automatic(operation: &Operation<'_>) -> bool {
    operation.name == "fir.alloca" && !operation.operands.is_empty()
}

impl<'u> Lowering<'_, '_, 'u> {
    /// Finds the stack, if the function needs it, and gives its large variables their places.
    pub fn begin_automatics(&mut self, function: &Operation<'_>) -> Result<()> {
        let (mut needed, mut large, mut total) = (false, Vec::new(), 0_u64);
        function.walk(&mut |operation| {
            needed |= is_automatic(operation) || operation.has("local_syms");
            if let ("fir.alloca", [], &[variable]) =
                (operation.name, operation.operands.as_slice(), operation.results.as_slice())
                && let Ok(size @ PAGE..) =
                    operation.ty("in_type").and_then(|ty| self.source.size(ty))
                && !self.in_place.contains(&variable)
            {
                large.push((variable, total));
                total = total.saturating_add(size.next_multiple_of(16));
            }
        });
        if total > MAX_SIZE {
            return refuse(format!("a procedure's local variables take {MAX_SIZE} bytes at most"));
        }
        if needed || total > 0 {
            let plan = self.plan(Convention::C, Prototype::new([]).returning(CType::Pointer))?;
            let stack = self.f.call(AUTOMATIC_STACK, &plan, &[])?.required()?.scalar()?.into();
            self.automatics = Some(Automatics { stack, base: self.read(I64, stack) });
        }
        if total > 0 {
            self.locate(function);
            let bytes = self.constant(I64, total.into());
            let all = self.automatic(bytes)?;
            self.large
                .extend(large.into_iter().map(|(variable, offset)| (variable, all.plus(offset))));
        }
        Ok(())
    }

    pub fn end_automatics(&mut self) {
        self.release_to(self.automatics.map(|automatics| automatics.base));
    }

    pub fn automatic(&mut self, bytes: Value) -> Result<Place> {
        let stack = self.automatics.required()?.stack;
        let (object, end) = (self.read(I64, stack), self.read(I64, stack.plus(8)));
        let room = self.f.ins().isub(end, object);
        let is_full = self.f.ins().icmp(IntCC::UnsignedGreaterThan, bytes, room);
        let message = "there is no memory for {} bytes of local variables";
        self.f.fail_if(is_full, message, &[bytes.into()])?;
        let size = self.f.ins().iadd_imm_u(bytes, 15);
        let size = self.f.ins().band_imm_s(size, -16);
        let next = self.f.ins().iadd(object, size);
        self.write(next, stack);
        Ok(object.into())
    }

    /// The first free address, if the function has automatic objects.
    pub fn mark(&mut self) -> Option<Value> {
        self.automatics.map(|automatics| self.read(I64, automatics.stack))
    }

    pub fn stack_restore(&mut self, operation: &Operation<'_>) -> Result<()> {
        let mark = self.place(operation.first()?)?;
        let mark = self.address(mark);
        self.release_to(Some(mark));
        Ok(())
    }

    /// Frees every object that is newer than the mark.
    pub fn release_to(&mut self, mark: Option<Value>) {
        if let Some((mark, automatics)) = mark.zip(self.automatics) {
            self.write(mark, automatics.stack);
        }
    }

    /// Frees what the body of a loop allocates, at the end of each pass.
    pub fn scoped<T>(
        &mut self,
        owner: &Operation<'_>,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        fn allocates(operation: &Operation<'_>) -> bool {
            is_automatic(operation)
                || (operation.name == "fir.if" && operation.children().any(allocates))
        }
        let mark = if owner.children().any(allocates) { self.mark() } else { None };
        body(self).inspect(|_| self.release_to(mark))
    }
}
