//! Automatic objects. Cranelift has no `alloca`, so a small one has a stack slot of fixed size. For
//! the rest, a function keeps a list of heap blocks, and frees them where Flang would move the
//! stack pointer back.

use fortlift::abi::CType;
use fortlift::cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types::I64};

use super::fault::{Required, Result};
use super::function::Lowering;
use super::item::Place;
use crate::fir::Operation;

/// The link to the previous block, padded to keep `malloc`'s alignment.
const HEADER: u64 = 16;
/// The most bytes of an object that is on the stack.
const SMALL: u64 = 256;

fn is_automatic(operation: &Operation<'_>) -> bool {
    operation.name == "fir.alloca" && !operation.operands.is_empty()
}

impl<'u> Lowering<'_, '_, 'u> {
    /// Starts an empty list, if the function needs one.
    pub fn begin_automatics(&mut self, function: &Operation<'_>) {
        let mut needed = false;
        function.walk(&mut |operation| {
            needed |= is_automatic(operation) || operation.has("local_syms")
        });
        if needed {
            let (newest, null) = (self.f.builder().declare_var(I64), self.constant(I64, 0));
            self.f.builder().def_var(newest, null);
            self.newest_automatic = Some(newest);
        }
    }

    pub fn automatic(&mut self, bytes: Value) -> Result<Place> {
        let (newest, join) = (self.newest_automatic.required()?, self.block(&[I64]));
        let slot = self.temporary(SMALL).map(|place| self.address(place))?;
        let is_small = self.compare_with(IntCC::UnsignedLessThanOrEqual, bytes, SMALL.into());
        let edge = self.edge(join, &[slot])?;
        self.follow_if(is_small, &edge);

        let size = self.f.ins().iadd_imm_u(bytes, HEADER as i64);
        let block = self.call_c("malloc", &[(CType::Usize, size)], CType::Pointer)?;
        let failed = self.f.ins().icmp_imm_u(IntCC::Equal, block, 0);
        self.f.fail_if(
            failed,
            "there is no memory for an automatic object of {} bytes",
            &[bytes.into()],
        )?;
        let previous = self.f.builder().use_var(newest);
        self.write(previous, block.into());
        self.f.builder().def_var(newest, block);
        let object = self.address(Place::from(block).plus(HEADER));
        self.jump(join, &[object])?;
        Ok(self.enter_sealed(join)[0].into())
    }

    /// The state of the list, if the function has one.
    pub fn mark(&mut self) -> Option<Value> {
        self.newest_automatic.map(|newest| self.f.builder().use_var(newest))
    }

    pub fn stack_restore(&mut self, operation: &Operation<'_>) -> Result<()> {
        let mark = self.place(operation.first()?)?;
        let mark = self.address(mark);
        self.release_to(mark)
    }

    /// Frees every block that is newer than the mark.
    pub fn release_to(&mut self, mark: Value) -> Result<()> {
        let Some(newest) = self.newest_automatic else { return Ok(()) };
        let first = self.f.builder().use_var(newest);
        let test =
            |this: &mut Self, block: &[Value]| this.f.ins().icmp(IntCC::NotEqual, block[0], mark);
        self.repeat(&[first], test, |this, block| {
            let previous = this.read(I64, block[0].into());
            this.free(block[0]).map(|()| vec![previous])
        })?;
        self.f.builder().def_var(newest, mark);
        Ok(())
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
        let result = body(self)?;
        mark.map_or(Ok(()), |mark| self.release_to(mark)).map(|()| result)
    }
}
