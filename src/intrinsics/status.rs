//! `STAT` and `ERRMSG`: how a statement that allocates or deallocates ends after an error.

use cranelift_codegen::ir::{Block, types};

use super::fill::copy_padded;
use crate::call::failure::report;
use crate::clif::control::{continue_in, exit_if, jump};
use crate::clif::{Emitter, Flag, index::integer, memory::resolve};
use crate::descriptor::{Scalar, View, view::require_view};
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

/// Emits a statement that has been checked, and gives its `STAT`.
pub(super) fn with_stat(
    f: &mut Emitter,
    name: &'static str,
    errmsg: Option<&View>,
    statement: impl FnOnce(&mut Emitter, Exit) -> Result<()>,
) -> Result<Scalar> {
    if let Some(errmsg) = errmsg {
        require_view(f, errmsg)?;
        ensure!(
            errmsg.ty() == ElementType::CHARACTER1 && errmsg.rank() == 0,
            ArgumentType,
            "{name}: ERRMSG must be a default character scalar"
        );
    }
    let done = f.builder.create_block();
    let status = f.builder.append_block_param(done, types::I32);
    statement(f, Exit { name, status: Some((done, errmsg)) })?;
    let success = integer(f, 0.into(), types::I32);
    jump(f, done, &[success]);
    continue_in(f, done);
    Ok(Scalar::new(ElementType::INTEGER4, status))
}

/// Ends the statement if `failed`.
pub(super) fn fault_if(f: &mut Emitter, failed: Flag, exit: Exit, fault: Fault) -> Result<()> {
    let Some((done, errmsg)) = exit.status.filter(|_| failed != Flag::Known(false)) else {
        return report(f, failed, &format!("{}: {}", exit.name, fault.cause), &[]);
    };
    exit_if(f, failed, |f| {
        if let Some(errmsg) = errmsg {
            let (to, text) = (resolve(f, errmsg.base), f.text(fault.text)?);
            let length = (fault.text.len() as i64).into();
            copy_padded(f, (to, errmsg.element_size()), (text, length), 1)?;
        }
        let code = integer(f, fault.code.into(), types::I32);
        jump(f, done, &[code]);
        Ok(())
    })
}
