//! `STAT` and `ERRMSG`: how a statement that allocates or deallocates ends after an error.

use cranelift_codegen::ir::{Block, InstBuilder, types};

use crate::clif::{Emitter, Flag};
use crate::descriptor::{Scalar, View};
use crate::error::{Result, ensure};
use crate::types::ElementType;

/// An error condition, with the `STAT` and the `ERRMSG` that Flang's runtime gives for it.
#[derive(Clone, Copy)]
pub(super) struct Fault {
    code: i32,
    text: &'static str,
    /// What a report says, in place of words about base addresses.
    cause: &'static str,
}

macro_rules! faults {
    ($($name:ident = $code:literal, $text:literal, $cause:literal;)*) => {
        impl Fault {
            $(pub const $name: Self = Self { code: $code, text: $text, cause: $cause };)*
        }
    };
}

faults! {
    NULL = 11, "Base address is null", "the object is not allocated or not associated";
    ALLOCATED = 12, "Base address is not null", "the object is already allocated";
    SHAPE = 17, "Invalid extent", "SOURCE has another shape";
    OVERFLOW = 19, "Memory allocation failed", "the size overflows the address space";
    MEMORY = 19, "Memory allocation failed", "there is not enough memory";
    SAME = 109, "MOVE_ALLOC passed the same address as to and from", "FROM and TO are the same";
    PART = 110, "DEALLOCATE of a pointer that is not the whole content of a pointer ALLOCATE",
        "the target is not the whole of what a pointer's ALLOCATE made";
}

/// Where a statement goes after a fault.
#[derive(Clone, Copy)]
pub(super) struct Exit<'v> {
    pub name: &'static str,
    /// The block that takes `STAT`, and `ERRMSG`. Without them, a fault is reported.
    status: Option<(Block, Option<&'v View>)>,
}

impl Exit<'_> {
    pub fn reporting(name: &'static str) -> Self {
        Self { name, status: None }
    }
}

impl Emitter<'_, '_> {
    /// Emits a statement that has been checked, and gives its `STAT`.
    pub(super) fn with_stat(
        &mut self,
        name: &'static str,
        errmsg: Option<&View>,
        statement: impl FnOnce(&mut Self, Exit) -> Result<()>,
    ) -> Result<Scalar> {
        if let Some(errmsg) = errmsg {
            self.require_view(errmsg)?;
            ensure!(
                errmsg.ty() == ElementType::CHARACTER1 && errmsg.rank() == 0,
                ArgumentType,
                "{name}: ERRMSG must be a default character scalar"
            );
        }
        let done = self.builder.create_block();
        let status = self.builder.append_block_param(done, types::I32);
        statement(self, Exit { name, status: Some((done, errmsg)) })?;
        let success = self.integer(0.into(), types::I32);
        self.jump(done, &[success]);
        self.continue_in(done);
        Ok(Scalar::new(ElementType::INTEGER4, status))
    }

    /// Ends the statement if `failed`.
    pub(super) fn fault_if(&mut self, failed: Flag, exit: Exit, fault: Fault) -> Result<()> {
        let Some((done, errmsg)) = exit.status.filter(|_| failed != Flag::Known(false)) else {
            return self.report(failed, &format!("{}: {}", exit.name, fault.cause), &[]);
        };
        let [cold, after] = [(); 2].map(|()| self.builder.create_block());
        let failed = self.truth(failed);
        self.ins().brif(failed, cold, &[], after, &[]);
        self.builder.set_cold_block(cold);
        self.continue_in(cold);
        if let Some(errmsg) = errmsg {
            let (to, text) = (self.resolve(errmsg.base), self.text(fault.text)?);
            let length = (fault.text.len() as i64).into();
            self.copy_padded((to, errmsg.element_size()), (text, length), 1)?;
        }
        let code = self.integer(fault.code.into(), types::I32);
        self.jump(done, &[code]);
        self.continue_in(after);
        Ok(())
    }
}
