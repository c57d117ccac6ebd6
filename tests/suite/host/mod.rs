//! The runtime's loader, the JIT, guarded calls, Rust's arrays and object files.

mod arrays;
mod backtraces;
mod doctor;
mod endurance;
mod guards;
mod jit;
mod libraries;
mod loader;
mod objects;
mod redefining;
mod releases;
mod safety;
mod unwinding;

use std::mem;

use fortlift::abi::{CType, Prototype};
use fortlift::host::Library;
use fortlift::{CValue, Emitter};

use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    arrays::register(suite);
    backtraces::register(suite);
    doctor::register(suite);
    endurance::register(suite);
    guards::register(suite);
    jit::register(suite);
    libraries::register(suite);
    loader::register(suite);
    objects::register(suite);
    redefining::register(suite);
    releases::register(suite);
    safety::register(suite);
    unwinding::register(suite);
}

/// # Safety
///
/// `F` must be the type of a pointer to that procedure.
unsafe fn procedure<F: Copy>(library: &Library, name: &str) -> Outcome<F> {
    let address = library.symbol(name).ok_or_else(|| format!("no {name}"))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { mem::transmute_copy(&address) })
}

/// `(i64) -> i64`.
fn unary() -> Prototype {
    Prototype::new([CType::I64]).returning(CType::I64)
}

/// Calls a function of the type [`unary`].
fn call_unary(f: &mut Emitter, name: &str, argument: CValue) -> fortlift::Result<Option<CValue>> {
    let plan = f.codegen().plan(&unary())?;
    f.call(name, &plan, &[argument])
}

/// `(array: *const i32, dim: i32) -> i32`.
fn sum_prototype() -> Prototype {
    Prototype::new([CType::Pointer, CType::I32]).returning(CType::I32)
}

/// The runtime's SUM of four integers, at `sum.f90:7`. It fails unless `dim` is 0 or 1.
fn sum_body(f: &mut Emitter, arguments: &[CValue]) -> fortlift::Result<Option<CValue>> {
    use fortlift::cranelift_codegen::ir::{InstBuilder, types};
    use {CType::I32, CType::Pointer};
    let array = f.embox(arguments[0].scalar()?, fortlift::ElementType::INTEGER4, [4])?;
    let array = f.store(&array, fortlift::Attribute::Other)?.address();
    let (file, line) = (f.text("sum.f90")?, f.ins().iconst(types::I32, 7));
    let mask = f.ins().iconst(types::I64, 0);
    let prototype = Prototype::new([Pointer, Pointer, I32, I32, Pointer]).returning(I32);
    let plan = f.codegen().plan(&prototype)?;
    let arguments = [array.into(), file.into(), line.into(), arguments[1], mask.into()];
    f.call("_FortranASumInteger4", &plan, &arguments)
}
