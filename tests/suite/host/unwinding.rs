//! What the system's unwinder and the code map know of a JIT's code.

use std::{fs, mem, panic};

use fortlift::cranelift_codegen::ir::{InstBuilder, TrapCode, types};
use fortlift::cranelift_module::{FuncId, Linkage, Module};
use fortlift::host::{Jit, Library, Object};

use super::{call_unary, procedure, unary};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    tests!(suite, []: a_panic_passes_through_generated_frames, a_return_address_has_its_line);
    tests!(suite, [GCC]: bytes_with_a_frame_pointer_can_be_unwound);
}

extern "C-unwind" fn give_up(x: i64) -> i64 {
    panic::resume_unwind(Box::new(x))
}

fn a_panic_passes_through_generated_frames() -> Outcome {
    // A later JIT is likely to get the addresses that an earlier one gave up.
    for round in 1..20 {
        let mut jit = Jit::new()?.with_symbol("give_up", give_up as *const u8);
        let inner = jit.define("inner", &unary(), |f, x| {
            (0..round).try_fold(None, |_, _| call_unary(f, "give_up", x[0]))
        })?;
        jit.address(inner)?;
        let outer = jit.define("outer", &unary(), |f, x| call_unary(f, "inner", x[0]))?;
        // SAFETY: that is the function's type.
        let outer: extern "C-unwind" fn(i64) -> i64 =
            unsafe { mem::transmute(jit.address(outer)?) };
        let payload = panic::catch_unwind(|| outer(round)).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&round));
    }
    Ok(())
}

fn a_return_address_has_its_line() -> Outcome {
    let mut jit = Jit::with_flags(&[("preserve_frame_pointers", "true")])?;
    jit.define("caller_address", &unary(), |f, _| {
        Ok(Some(f.ins().get_return_address(types::I64).into()))
    })?;
    for (file, line) in [("a.f90", 1), ("b.f90", 256), ("a.f90", u32::MAX)] {
        let name = format!("at_{line}");
        let id = jit.define(&name, &unary(), |f, x| {
            f.at(file, line.wrapping_add(1)).ins().trapz(x[0].scalar()?, TrapCode::unwrap_user(9));
            let address = call_unary(f.at(file, line), "caller_address", x[0])?;
            call_unary(f.at("other.f90", 7), "caller_address", x[0]).map(|_| address)
        })?;
        let function = jit.function::<fn(i64) -> i64>(id)?;
        // SAFETY: it touches no memory.
        let after_call = unsafe { function.call(1) } as *const u8;
        let location = jit.locate(after_call.wrapping_sub(1)).ok_or("no location")?;
        assert_eq!((&*location.function, location.position), (&*name, Some((file.into(), line))));

        let each = (0..).map_while(|at| jit.locate(function.address().wrapping_add(at)));
        let traps: Vec<_> = each.filter_map(|it| it.trap.zip(it.position)).collect();
        assert_eq!(traps, [(TrapCode::unwrap_user(9), (file.into(), line.wrapping_add(1)))]);
    }
    assert_eq!(jit.locate(give_up as *const u8), None);
    Ok(())
}

/// `relay(x, callee)` calls `callee(x)` from a frame of its own.
fn define_relay(module: &mut dyn Module) -> Outcome<FuncId> {
    // push rbp; mov rbp, rsp; sub rsp, 32; call rsi; leave; ret; and room for a constant.
    let code = b"\x55\x48\x89\xe5\x48\x83\xec\x20\xff\xd6\xc9\xc3\0\0\0\0\0\0\0\0";
    let id = module.declare_function("relay", Linkage::Export, &module.make_signature())?;
    Ok(module.define_function_bytes(id, 64, code, &[]).map(|()| id)?)
}

fn bytes_with_a_frame_pointer_can_be_unwound() -> Outcome {
    type Relay = extern "C-unwind" fn(i64, extern "C-unwind" fn(i64) -> i64) -> i64;
    let (mut jit, directory) = (Jit::new()?, tempfile::tempdir()?);
    let id = define_relay(jit.module())?;
    let mut object = Object::new(jit.codegen().target())?;
    define_relay(object.module())?;
    fs::write(directory.path().join("relay.o"), object.finish()?)?;
    output(GCC.command().current_dir(&directory).args(["-shared", "relay.o", "-o", "relay.so"]))?;
    // SAFETY: the library has no initialisers, and that is the function's type.
    let relays: [Relay; 2] = unsafe {
        let library = Library::open(directory.path().join("relay.so"))?;
        [mem::transmute::<*const u8, Relay>(jit.address(id)?), procedure(&library, "relay")?]
    };
    for relay in relays {
        let payload = panic::catch_unwind(|| relay(7, give_up)).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&7_i64));
    }
    Ok(())
}
