//! The `Jit` convenience.

use fortlift::abi::{CType, Float, Prototype, StructType};
use fortlift::cranelift_codegen::ir::{
    InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, types,
};
use fortlift::cranelift_module::{DataDescription, FuncId, Linkage};
use fortlift::host::{CCompatible, Jit};
use fortlift::{CValue, ErrorKind};
use num_complex::Complex64;

use super::{call_unary, sum_body, sum_prototype, unary};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    tests!(suite, []:
        the_rust_type_is_checked,
        complex_numbers_and_structs_pass_by_value,
        a_missing_symbol_loses_nothing,
        a_failed_definition_leaves_its_name_free,
        misuse_of_the_module_is_an_error,
        code_and_data_may_be_far_apart,
        near_code_calls_directly,
        a_large_frame_hits_the_guard_page,
    );
}

fn add(jit: &mut Jit, name: &str, amount: i64) -> fortlift::Result<FuncId> {
    jit.define(name, &unary(), |f, x| Ok(Some(f.ins().iadd_imm_s(x[0].scalar()?, amount).into())))
}

fn run(jit: &mut Jit, id: FuncId, argument: i64) -> fortlift::Result<i64> {
    // SAFETY: these functions touch no memory but their own.
    jit.function::<fn(i64) -> i64>(id).map(|function| unsafe { function.call(argument) })
}

fn the_rust_type_is_checked() -> Outcome {
    let mut jit = Jit::new()?;
    let id = add(&mut jit, "next", 1)?;
    for error in [
        jit.function::<fn(i32) -> i64>(id).err(),
        jit.function::<fn(u64) -> i64>(id).err(),
        jit.function::<fn(*const u8) -> i64>(id).err(),
        jit.function::<fn(i64) -> f64>(id).err(),
        jit.function::<fn(i64)>(id).err(),
        jit.function::<fn(i64, i64) -> i64>(id).err(),
        jit.function::<fn(i64, ()) -> i64>(id).err(),
    ] {
        assert_eq!(error.map(|error| error.kind()), Some(ErrorKind::ArgumentType));
    }
    let message = jit.function::<fn(f32)>(id).unwrap_err().to_string();
    assert_eq!(message, "`next` is (i64) -> i64, not (f32)");
    let foreign = jit.function::<fn()>(FuncId::from_u32(9)).unwrap_err();
    assert_eq!(foreign.kind(), ErrorKind::ArgumentValue);

    let signature = jit.codegen().plan(&unary())?.signature();
    let labs = jit.module().declare_function("labs", Linkage::Import, &signature)?;
    assert_eq!(jit.function::<fn(f64) -> i64>(labs).unwrap_err().kind(), ErrorKind::ArgumentType);
    assert_eq!(run(&mut jit, labs, -4)?, 4);

    let next = jit.function::<fn(isize) -> isize>(id)?;
    drop(jit);
    // SAFETY: it only adds.
    let result = std::thread::spawn(move || unsafe { next.call(41) }).join();
    assert_eq!(result.ok(), Some(42), "a callable keeps its code");
    Ok(())
}

fn complex_numbers_and_structs_pass_by_value() -> Outcome {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    struct Triple(i8, [f64; 2]);
    // SAFETY: the fields are the same.
    unsafe impl CCompatible for Triple {
        fn c_type() -> fortlift::Result<Option<CType>> {
            Ok(Some(StructType::new([(CType::I8, 1), (CType::F64, 2)])?.into()))
        }
    }
    let mut jit = Jit::new()?;
    let complex = CType::Complex(Float::F64);
    let swap =
        jit.define("swap", &Prototype::new([complex.clone()]).returning(complex), |_, z| {
            z[0].pair().map(|(real, imaginary)| Some(CValue::Pair(imaginary, real)))
        })?;
    let triple = Triple::c_type()?;
    let prototype =
        Prototype::new([CType::I128].into_iter().chain(triple.clone())).returning(triple);
    let second = jit.define("second", &prototype, |_, arguments| Ok(Some(arguments[1])))?;
    let swap = jit.function::<fn(Complex64) -> Complex64>(swap)?;
    let second = jit.function::<fn(i128, Triple) -> Triple>(second)?;
    // SAFETY: both only move their arguments.
    unsafe {
        assert_eq!(swap.call(Complex64::new(1.0, 2.0)), Complex64::new(2.0, 1.0));
        assert_eq!(second.call(-1, Triple(3, [4.0, 5.0])), Triple(3, [4.0, 5.0]));
    }
    Ok(())
}

fn a_missing_symbol_loses_nothing() -> Outcome {
    extern "C" fn double(x: i64) -> i64 {
        2 * x
    }
    let mut jit = Jit::new()?;
    let outer = jit.define("outer", &unary(), |f, x| call_unary(f, "inner", x[0]))?;
    jit.define("inner", &unary(), |f, x| {
        let x = call_unary(f, "later", x[0])?.expect("a result");
        call_unary(f, "given", x)
    })?;
    let error = run(&mut jit, outer, 0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnresolvedSymbol);
    assert!(error.to_string().starts_with("outer: nothing defines `given`, `later`;"), "{error}");

    let later = add(&mut jit, "later", 5)?;
    assert_eq!(run(&mut jit, later, 1)?, 6);
    let mut jit = jit.with_symbol("given", double as *const u8);
    assert_eq!(run(&mut jit, outer, 1)?, 12);

    let sum = jit.define("sum", &sum_prototype(), sum_body)?;
    let error = jit.address(sum).unwrap_err().to_string();
    assert!(error.contains("`_FortranASumInteger4`") && error.contains("with_runtime"), "{error}");
    Ok(())
}

fn a_failed_definition_leaves_its_name_free() -> Outcome {
    let mut jit = Jit::new()?;
    let kind = |outcome: fortlift::Result<FuncId>| outcome.err().map(|error| error.kind());
    assert_eq!(kind(jit.define("f", &unary(), |_, _| Ok(None))), Some(ErrorKind::ArgumentCount));
    let ill_typed = jit.define("f", &unary(), |f, x| {
        let narrow = f.ins().iconst(types::I8, 1);
        Ok(Some(f.ins().iadd(x[0].scalar()?, narrow).into()))
    });
    assert_eq!(kind(ill_typed), Some(ErrorKind::Module));
    let dangling = jit.define("f", &unary(), |f, _| {
        let nowhere = f.builder().create_block();
        f.ins().jump(nowhere, &[]);
        Ok(None)
    });
    assert_eq!(kind(dangling), Some(ErrorKind::Module));
    assert_eq!(kind(add(&mut jit, "a\0b", 1)), Some(ErrorKind::ArgumentValue));

    let id = add(&mut jit, "f", 1)?;
    assert_eq!(kind(add(&mut jit, "f", 2)), Some(ErrorKind::Module));
    assert_eq!(run(&mut jit, id, 1)?, 2);
    Ok(())
}

fn misuse_of_the_module_is_an_error() -> Outcome {
    for flags in [[("is_pic", "true")], [("opt_level", "fast")], [("no_such_flag", "true")]] {
        assert_eq!(Jit::with_flags(&flags).unwrap_err().kind(), ErrorKind::ArgumentValue);
    }
    let mut jit = Jit::new()?;
    let signature = jit.module().make_signature();
    assert!(jit.module().declare_data("local", Linkage::Local, true, true).is_err());
    let table = jit.module().declare_data("table", Linkage::Local, false, false)?;
    let mut data = DataDescription::new();
    assert!(jit.module().define_data(table, &data).is_err());
    data.define_zeroinit(1 << 60);
    assert!(jit.module().define_data(table, &data).is_err());

    let mut data = DataDescription::new();
    data.define([0; 8].into());
    let never = jit.module().declare_anonymous_function(&signature)?;
    let never = jit.module().declare_func_in_data(never, &mut data);
    data.write_function_addr(0, never);
    jit.module().define_data(table, &data)?;
    assert_eq!(jit.data_address(table).unwrap_err().kind(), ErrorKind::UnresolvedSymbol);
    Ok(())
}

/// Address space that is reserved and never touched.
struct Reserved(Vec<(*mut libc::c_void, usize)>);

impl Reserved {
    /// Takes 8 GiB and then fills the holes around it, so that the next page lies beyond.
    fn beyond(address: *const u8) -> Self {
        let mut reserved = Self(Vec::new());
        let mut take = |size| {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
            // SAFETY: a new mapping.
            let start =
                unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) };
            assert_ne!(start, libc::MAP_FAILED);
            reserved.0.push((start, size));
            start.addr()
        };
        take(8 << 30);
        while take(4096).abs_diff(address.addr()) < 4 << 30 {}
        reserved
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        for &(start, size) in &self.0 {
            // SAFETY: mapped above, and unused.
            unsafe { libc::munmap(start, size) };
        }
    }
}

fn near_code_calls_directly() -> Outcome {
    let mut jit = Jit::new()?.with_near_code(1 << 20)?;
    let (first, plan) = (add(&mut jit, "first", 100)?, jit.codegen().plan(&unary())?);
    assert_eq!(run(&mut jit, first, 1)?, 101);

    let second = jit.module().declare_function("second", Linkage::Local, &plan.signature())?;
    let (codegen, mut context) = (jit.codegen().clone(), jit.module().make_context());
    context.func.signature = plan.signature();
    let mut scratch = Default::default();
    let mut builder =
        fortlift::cranelift_frontend::FunctionBuilder::new(&mut context.func, &mut scratch);
    let mut f = codegen.emitter(jit.module(), &mut builder);
    let argument = f.enter(&plan)?;
    let magnitude = f.call("labs", &plan, &argument)?;
    let result = f.call(first, &plan, magnitude.as_slice())?;
    f.leave(&plan, result)?;
    builder.finalize(jit.module().target_config());
    jit.module().define_function(second, &mut context)?;
    assert!(context.func.dfg.ext_funcs.values().map(|callee| callee.colocated).eq([false, true]));
    assert_eq!(run(&mut jit, second, -2)?, 102);

    assert_eq!(
        jit.with_near_code(1 << 20).err().map(|error| error.kind()),
        Some(ErrorKind::Module)
    );
    Ok(())
}

fn code_and_data_may_be_far_apart() -> Outcome {
    // Other threads would open holes in the address space.
    if let Some(mut child) = in_child("host::jit::code_and_data_may_be_far_apart")? {
        return output(&mut child).map(|printed| assert!(printed.contains("1 passed")));
    }
    let mut jit = Jit::new()?;
    let near = add(&mut jit, "near", 100)?;
    let cell = jit.module().declare_data("cell", Linkage::Local, true, false)?;
    let mut data = DataDescription::new();
    data.define(20_i64.to_ne_bytes().into());
    jit.module().define_data(cell, &data)?;
    let first = jit.address(near)?;

    let _reserved = Reserved::beyond(first);
    // Cranelift's own way to refer to them, which assumes that they are close.
    let plan = jit.codegen().plan(&unary())?;
    let far = jit.module().declare_function("far", Linkage::Local, &plan.signature())?;
    let mut context = jit.module().make_context();
    context.func.signature = plan.signature();
    let near = jit.module().declare_func_in_func(near, &mut context.func);
    let cell = jit.module().declare_data_in_func(cell, &mut context.func);
    let (codegen, mut scratch) = (jit.codegen().clone(), Default::default());
    let mut builder =
        fortlift::cranelift_frontend::FunctionBuilder::new(&mut context.func, &mut scratch);
    let mut f = codegen.emitter(jit.module(), &mut builder);
    f.enter(&plan)?;
    let cell = f.ins().symbol_value(types::I64, cell);
    let loaded = f.ins().load(types::I64, MemFlagsData::trusted(), cell, 0);
    let call = f.ins().call(near, &[loaded]);
    let result = f.builder().inst_results(call)[0];
    f.leave(&plan, Some(result.into()))?;
    builder.finalize(jit.module().target_config());
    jit.module().define_function(far, &mut context)?;
    // Code goes where there is room, so the nearby pages are used up first.
    for number in 0..256 {
        let filler = add(&mut jit, &format!("filler{number}"), 0)?;
        jit.address(filler)?;
    }
    assert!(jit.address(far)?.addr().abs_diff(first.addr()) > 2 << 30);
    assert_eq!(run(&mut jit, far, 0)?, 120);
    Ok(())
}

fn a_large_frame_hits_the_guard_page() -> Outcome {
    if let Some(mut child) = in_child("host::jit::a_large_frame_hits_the_guard_page")? {
        // Rust says this only of a fault in the guard page.
        let complaint = String::from_utf8(child.output()?.stderr)?;
        assert!(complaint.contains("has overflowed its stack"), "{complaint}");
        return Ok(());
    }
    let mut jit = Jit::new()?;
    let id = jit.define("large", &unary(), |f, _| {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 1 << 20, 3);
        let slot = f.builder().create_sized_stack_slot(slot);
        let address = f.ins().stack_addr(types::I64, slot, 0);
        call_unary(f, "labs", address.into())
    })?;
    let thread = std::thread::Builder::new().stack_size(256 << 10);
    thread.spawn(move || run(&mut jit, id, 0))?.join().ok();
    Ok(())
}
