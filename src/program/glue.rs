//! Generates the code between Rust and Fortran: a trampoline for calls, and a stub for closures.
//!
//! Both work on a frame, which has one word for each dummy argument and then one for the result.
//! A word is null for an absent argument, the address of one that [`is_bare`], and otherwise the
//! address of a descriptor in Flang's form. The emitter does the rest, as for any call.

use std::sync::Arc;

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC};

use super::holder::declared_type;
use super::linked::{Glue, Linked};
use super::source::{Catalog, Declared, Entity, Purpose, Signature};
use crate::abi::{CType, Prototype};
use crate::call::{CValue, pieces::write_c_value};
use crate::clif::memory::{copy_bytes, read, resolve, stack, write};
use crate::clif::{Address, Emitter};
use crate::descriptor::{Actual, Descriptor, Scalar};
use crate::error::{Result, error};
use crate::layout::Attribute;
use crate::procedure::{Activation, Extent, Returned};

/// It takes the frame, and the procedure's address. After the result's word, the frame has the
/// result's extents and then its length.
pub type Trampoline = unsafe extern "C-unwind" fn(*mut usize, usize);

/// What a stub calls, with its own context and the frame. It returns 0, or one more than the
/// position of a message in [`REFUSALS`].
pub type Dispatch = unsafe extern "C" fn(*const (), *mut usize) -> usize;

pub const REFUSALS: [&str; 4] = [
    "the closure failed",
    "the closure was called after it was dropped",
    "the closure was called on another thread",
    "the closure was called while it was running",
];

/// Whether its address says all there is to say of it.
#[inline]
pub fn is_bare(catalog: &Catalog, dummy: &Entity) -> bool {
    match dummy.ty {
        Declared::Intrinsic(_) | Declared::Address => {
            dummy.is_plain_scalar() && !dummy.is_optional && dummy.character_bytes().is_none()
        }
        Declared::Procedure(_) => true,
        _ => catalog.is_container(dummy),
    }
}

/// Whether a trampoline stores a result at the address in its word. Otherwise it puts a descriptor
/// there, of a pointer or of memory from `malloc`.
#[inline]
pub fn is_stored_in_place(signature: &Signature, result: &Entity) -> bool {
    let is_c = matches!(signature.binding, super::source::Binding::C(_));
    result.is_plain_scalar() && (is_c || result.character_bytes().is_none())
}

fn word(frame: Value, position: usize) -> Address {
    Address::from(frame).plus(8 * position as i64)
}

impl Glue {
    fn fresh_name(&mut self, kind: &str) -> String {
        self.count += 1;
        format!("fortlift_{kind}_{}", self.count)
    }
}

#[inline]
pub fn trampoline(linked: &Linked, signature: &Signature) -> Result<Trampoline> {
    let address = match signature.trampoline.get() {
        Some(address) => *address,
        None => define_trampoline(linked, signature)
            .map(|it| *signature.trampoline.get_or_init(|| it))?,
    };
    // SAFETY: it is a function of that type.
    Ok(unsafe {
        std::mem::transmute::<*const u8, Trampoline>(std::ptr::with_exposed_provenance(address))
    })
}

#[cold]
fn define_trampoline(linked: &Linked, signature: &Signature) -> Result<usize> {
    let (catalog, mut glue) = (&linked.catalog, linked.glue());
    let name = glue.fresh_name("call");
    let id = glue.jit.define(
        &name,
        &Prototype::new([CType::Pointer, CType::Pointer]),
        |f, parameters| {
            let (frame, code, count) =
                (parameters[0].scalar()?, parameters[1].scalar()?, signature.dummies.len());
            let given = signature.result.iter().flat_map(Entity::specifications).count();
            let words: Vec<_> =
                (0..=count + given).map(|at| read(f, f.pointer, word(frame, at))).collect();
            let extents: Vec<_> = words[count + 1..].iter().copied().map(Extent::from).collect();
            let interface = catalog.interface(signature, Purpose::Caller(&extents))?;

            let (mut actuals, mut views) = (Vec::new(), Vec::new());
            for (dummy, address) in signature.dummies.iter().zip(&words) {
                let rank = if dummy.is_sequence() { Some(1) } else { dummy.rank() };
                let element = declared_type(&dummy.ty).element_type().into();
                let descriptor =
                    Descriptor { address: *address, element, rank, attribute: dummy.attribute };
                actuals.push(match dummy.ty {
                    Declared::Procedure(_) => Actual::from(*address),
                    _ if is_bare(catalog, dummy) => CValue::Memory(*address).into(),
                    _ => descriptor.into(),
                });
                // Rust has packed what must be, so the emitter need not look.
                let is_packed = (dummy.is_sequence() || dummy.is_contiguous)
                    && !dummy.is_optional
                    && !dummy.is_dynamic();
                let view = rank.filter(|_| is_packed).map(|contiguous| {
                    f.load(&descriptor).map(|it| crate::View { contiguous, ..it })
                });
                views.push(view.transpose()?);
            }
            let actuals: Vec<_> = actuals
                .iter()
                .zip(&views)
                .map(|(actual, view)| view.as_ref().map_or(*actual, Actual::from))
                .collect();
            let returned = f.call_procedure_at(code, &interface, &actuals)?;
            deliver(f, returned, words[count]).map(|()| None)
        },
    )?;
    Ok(glue.jit.address(id)?.expose_provenance())
}

fn deliver(f: &mut Emitter, returned: Returned, to: Value) -> Result<()> {
    match returned {
        Returned::Nothing => Ok(()),
        Returned::Scalar(scalar) => write_c_value(f, scalar.into(), 0, to),
        Returned::View(view) => {
            let from = resolve(f, view.base);
            copy_bytes(f, to, from, view.element_size())
        }
        Returned::Temporary(memory) => f.store_at(&memory, Attribute::Allocatable, to).map(drop),
        Returned::Pointer(pointer) => f.copy_descriptor(&pointer, to).map(drop),
    }
}

/// Gives the address of a procedure with that signature, which calls `dispatch`. A number's result
/// is bare, and any other has a descriptor.
pub fn define_stub(
    glue: &mut Glue,
    catalog: &Catalog,
    signature: &Arc<Signature>,
    dispatch: Dispatch,
    context: *const (),
) -> Result<usize> {
    let interface = catalog.interface(signature, Purpose::Callee(&glue.fresh_name("closure")))?;
    let prototype = Prototype::new([CType::Pointer, CType::Pointer]).returning(CType::Usize);
    let plan = glue.jit.codegen().plan(&prototype)?;
    let id = glue.jit.define_procedure(&interface, |f, activation| {
        let count = signature.dummies.len();
        let frame = stack(f, 8 * (count as u32 + 1), 8);
        for (at, dummy) in signature.dummies.iter().enumerate() {
            let address = match activation.actual(&dummy.name)? {
                Actual::View(view) if is_bare(catalog, dummy) => resolve(f, view.base),
                Actual::View(view) => f.store(view, Attribute::Other)?.address,
                Actual::Descriptor(_) if is_bare(catalog, dummy) => {
                    return Err(error!(
                        Unsupported,
                        "{} is an OPTIONAL CLASS, in gfortran's code", dummy.name
                    ));
                }
                Actual::Descriptor(descriptor) => descriptor.address,
                Actual::C(CValue::Scalar(code) | CValue::Pair(code, _)) => code,
                _ => return Err(error!(Unsupported, "{} cannot be received", dummy.name)),
            };
            write(f, address, word(frame, at));
        }
        let result = signature
            .result
            .as_ref()
            .map(|it| result_word(f, catalog, activation, it))
            .transpose()?;
        result.inspect(|address| write(f, *address, word(frame, count)));

        let [code, context] = [dispatch as *const (), context].map(|it| {
            f.ins().iconst(cranelift_codegen::ir::types::I64, it.expose_provenance() as i64)
        });
        let status = f
            .call(code, &plan, &[context.into(), frame.into()])?
            .map_or(Ok(code), CValue::scalar)?;
        for (at, refusal) in REFUSALS.iter().enumerate() {
            let is_it = f.ins().icmp_imm_u(IntCC::Equal, status, at as i64 + 1);
            f.fail_if(is_it, &format!("{}: {refusal}", signature.name), &[])?;
        }
        let Some((entity, address)) =
            signature.result.as_ref().filter(|it| is_bare(catalog, it)).zip(result)
        else {
            return Ok(None);
        };
        let ty = declared_type(&entity.ty).element_type();
        let parts = f.target().part_types(&ty.c_type()?)?;
        Scalar::from_c(ty, crate::call::pieces::read_c_value(f, &parts, address)).map(Some)
    })?;
    Ok(glue.jit.address(id)?.expose_provenance())
}

fn result_word(
    f: &mut Emitter,
    catalog: &Catalog,
    activation: &Activation,
    result: &Entity,
) -> Result<Value> {
    Ok(match result.is_dynamic() {
        true => activation.result_descriptor()?.address,
        false if is_bare(catalog, result) => stack(f, 32, 16),
        false => f.store(activation.result_view()?, Attribute::Other)?.address,
    })
}
