//! A JIT that lives long: functions are redefined, freed, and linked one at a time.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, thread};

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::{binemit::Reloc, ir::InstBuilder};
use fortlift::cranelift_module::{DataDescription, FuncId, FuncOrDataId, Linkage, ModuleReloc};
use fortlift::host::Jit;
use fortlift::{ElementType, ErrorKind};

use super::{call_unary, endurance::footprint, unary};
use crate::support::{jit::runtime, *};
use crate::survival::memory::resident_pages;

pub fn register(suite: &mut Suite) {
    tests!(suite, []:
        old_callers_keep_the_old_function,
        a_failed_redefinition_changes_nothing,
        code_goes_with_its_last_user,
        a_text_outside_a_definition_is_kept,
        threads_run_while_others_link,
        redefinitions_leave_memory_flat,
        links_share_mappings,
        bytes_reach_symbols_through_stubs,
    );
    tests!(suite, [GCC, RUNTIME]: closures_go_and_kernels_stay);
}

fn quick() -> fortlift::Result<Jit> {
    Jit::with_flags(&[("opt_level", "none"), ("enable_verifier", "false")])
}

fn add(jit: &mut Jit, name: &str, amount: i64) -> fortlift::Result<FuncId> {
    jit.redefine(name, &unary(), |f, x| Ok(Some(f.ins().iadd_imm_s(x[0].scalar()?, amount).into())))
}

fn relay(jit: &mut Jit, name: &str, callee: &str) -> fortlift::Result<FuncId> {
    jit.redefine(name, &unary(), |f, x| call_unary(f, callee, x[0]))
}

fn run(jit: &mut Jit, id: FuncId, argument: i64) -> fortlift::Result<i64> {
    // SAFETY: these functions touch no memory but their own.
    jit.function::<fn(i64) -> i64>(id).map(|function| unsafe { function.call(argument) })
}

/// Whether this is the process in which a test runs alone. If not, that one has passed.
fn is_alone(test: &str) -> Outcome<bool> {
    let Some(mut child) = in_child(&format!("host::redefining::{test}"))? else { return Ok(true) };
    let printed = output(&mut child)?;
    print!("{printed}");
    assert!(printed.contains("1 passed"));
    Ok(false)
}

fn old_callers_keep_the_old_function() -> Outcome {
    let mut jit = Jit::new()?;
    let first = add(&mut jit, "f", 1)?;
    let callable = jit.function::<fn(i64) -> i64>(first)?;
    let linked = relay(&mut jit, "linked", "f")?;
    jit.address(linked)?;
    add(&mut jit, "f", 2)?;
    let waiting = relay(&mut jit, "waiting", "f")?;
    for amount in 3..20 {
        let id = add(&mut jit, "f", amount)?;
        assert_eq!(run(&mut jit, id, 0)?, amount);
        assert_eq!(jit.module().get_name("f"), Some(FuncOrDataId::Func(id)));
    }
    let late = relay(&mut jit, "late", "f")?;
    assert_eq!([linked, waiting, late].map(|id| run(&mut jit, id, 0).ok()), [1, 2, 19].map(Some));

    let real = Prototype::new([CType::F64]).returning(CType::F64);
    let id = jit.redefine("f", &real, |f, x| Ok(Some(f.ins().fneg(x[0].scalar()?).into())))?;
    let negate = jit.function::<fn(f64) -> f64>(id)?;
    drop(jit);
    // SAFETY: they touch no memory.
    assert_eq!(unsafe { (callable.call(0), negate.call(2.0)) }, (1, -2.0));
    Ok(())
}

fn a_failed_redefinition_changes_nothing() -> Outcome {
    let mut jit = Jit::new()?;
    let id = add(&mut jit, "f", 1)?;
    let failed = jit.redefine("f", &unary(), |f, x| call_unary(f, "f", x[0]).map(|_| None));
    assert_eq!(failed.unwrap_err().kind(), ErrorKind::ArgumentCount);
    let caller = relay(&mut jit, "caller", "f")?;
    assert_eq!((run(&mut jit, id, 1)?, run(&mut jit, caller, 2)?), (2, 3));

    // In its own body, the name is the new function.
    let endless = relay(&mut jit, "f", "f")?;
    // SAFETY: it touches only its stack.
    let failure = unsafe { jit.function::<fn(i64) -> i64>(endless)?.try_call(0) }.unwrap_err();
    assert_eq!(failure.to_string(), "stack overflow in f");
    Ok(())
}

fn code_goes_with_its_last_user() -> Outcome {
    let mut jit = Jit::new()?;
    let id = add(&mut jit, "f", 1)?;
    let (address, callable) = (jit.address(id)?, jit.function::<fn(i64) -> i64>(id)?);
    let caller = relay(&mut jit, "caller", "f")?;
    jit.address(caller)?;
    jit.free(id)?;
    assert_eq!(jit.module().get_name("f"), None);
    for outcome in [jit.free(id), jit.address(id).map(drop)] {
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::ArgumentValue);
    }
    drop(callable);
    assert!(jit.locate(address).is_some());
    assert_eq!(Jit::new()?.locate(address), None);
    jit.free(caller)?;
    assert_eq!(jit.locate(address), None);
    Ok(())
}

fn a_text_outside_a_definition_is_kept() -> Outcome {
    let mut jit = Jit::new()?;
    let giver = jit.define("giver", &unary(), |f, _| Ok(Some(f.text("shared")?.into())))?;
    let (codegen, plan) = (jit.codegen().clone(), jit.codegen().plan(&unary())?);
    let (mut context, mut scratch) = (jit.module().make_context(), Default::default());
    context.func.signature = plan.signature();
    let mut builder =
        fortlift::cranelift_frontend::FunctionBuilder::new(&mut context.func, &mut scratch);
    let mut f = codegen.emitter(jit.module(), &mut builder);
    f.enter(&plan)?;
    let text = f.text("shared")?;
    f.leave(&plan, Some(text.into()))?;
    builder.finalize(jit.module().target_config());

    jit.free(giver)?;
    let own = jit.module().declare_function("own", Linkage::Local, &plan.signature())?;
    jit.module().define_function(own, &mut context)?;
    // SAFETY: a text ends in a zero.
    assert_eq!(unsafe { std::ffi::CStr::from_ptr(run(&mut jit, own, 0)? as _) }, c"shared");
    Ok(())
}

fn threads_run_while_others_link() -> Outcome {
    let (mut jit, is_done) = (quick()?, AtomicBool::new(false));
    thread::scope(|scope| {
        let mut work = || {
            for amount in 0..2000 {
                let id = add(&mut jit, "f", amount)?;
                let (function, is_done) = (jit.function::<fn(i64) -> i64>(id)?, &is_done);
                if amount % 700 == 0 {
                    scope.spawn(move || {
                        while !is_done.load(Relaxed) {
                            // SAFETY: it only adds.
                            assert_eq!(unsafe { function.call(1) }, amount + 1);
                        }
                    });
                }
            }
            Ok(())
        };
        (work(), is_done.store(true, Relaxed)).0
    })
}

/// Bytes in use from `malloc`, of address space, and in memory.
fn bytes() -> Outcome<[usize; 3]> {
    let ([heap, pages], resident) = (footprint()?, resident_pages()?);
    Ok([heap, pages * 4096, resident * 4096])
}

fn redefinitions_leave_memory_flat() -> Outcome {
    if !is_alone("redefinitions_leave_memory_flat")? {
        return Ok(());
    }
    let mut jit = quick()?;
    // Each has a text and a file of its own. One in ten has its own name too, and is freed.
    let mut step = |round: i64| -> Outcome {
        let name = if round % 10 == 0 { format!("f{round}") } else { "f".into() };
        let id = jit.redefine(&name, &unary(), |f, _| {
            Ok(Some(f.at(&format!("input {round}"), 1).text(round.to_ne_bytes())?.into()))
        })?;
        // SAFETY: the text has eight bytes.
        assert_eq!(unsafe { (run(&mut jit, id, 0)? as *const i64).read_unaligned() }, round);
        Ok(if name == "f" { Ok(()) } else { jit.free(id) }?)
    };
    (-100..0).try_for_each(&mut step)?;
    let before = bytes()?;
    seeds(0..10_000)?.try_for_each(|round| step(round as i64))?;
    let after = bytes()?;
    println!("heap, addresses and resident bytes: {before:?}, then {after:?}");
    assert!(before.iter().zip(after).all(|(before, after)| after < before + 50_000));
    Ok(())
}

fn links_share_mappings() -> Outcome {
    if !is_alone("links_share_mappings")? {
        return Ok(());
    }
    let mappings = || fs::read_to_string("/proc/self/maps").map(|maps| maps.lines().count());
    let (mut jit, before) = (quick()?, mappings()?);
    let mut last = add(&mut jit, "first", 5)?;
    for number in seeds(1..5_000)? {
        let plan = jit.codegen().plan(&unary())?;
        let next = jit.define(&format!("f{number}"), &unary(), |f, x| {
            f.call(last, &plan, x)?;
            Ok(Some(f.text(number.to_string())?.into()))
        })?;
        jit.address(next)?;
        jit.free(std::mem::replace(&mut last, next))?;
    }
    let after = mappings()?;
    println!("mappings: {before}, then {after}");
    assert!(after < before + 20);
    // Each holds the one before, so this frees a long chain.
    Ok(jit.free(last)?)
}

fn bytes_reach_symbols_through_stubs() -> Outcome {
    extern "C" fn double(x: i64) -> i64 {
        2 * x
    }
    let mut jit = Jit::new()?.with_symbol("double", double as *const u8);
    let signature = jit.codegen().plan(&unary())?.signature();
    let module = jit.module();
    let callee = module.declare_function("double", Linkage::Import, &signature)?;
    let cell = module.declare_anonymous_data(true, false)?;
    let mut data = DataDescription::new();
    data.define(100_i64.to_ne_bytes().into());
    module.define_data(cell, &data)?;
    // push rbp; mov rbp, rsp; call double@PLT; mov rcx, [cell@GOTPCREL]; add rax, [rcx]; leave; ret
    let code = b"\x55\x48\x89\xe5\xe8\0\0\0\0\x48\x8b\x0d\0\0\0\0\x48\x03\x01\xc9\xc3";
    let relocations =
        [(5, Reloc::X86CallPLTRel4, callee.into()), (12, Reloc::X86GOTPCRel4, cell.into())]
            .map(|(offset, kind, name)| ModuleReloc { offset, kind, name, addend: -4 });
    let id = module.declare_anonymous_function(&signature)?;
    module.define_function_bytes(id, 64, code, &relocations)?;
    assert_eq!((run(&mut jit, id, 4)?, jit.address(id)?.addr() % 64), (108, 0));
    Ok(())
}

fn closures_go_and_kernels_stay() -> Outcome {
    let mut jit = quick()?.with_runtime(&runtime(22)?);
    jit = jit.configure(|codegen| codegen.with_route(fortlift::Route::Kernel));
    let prototype = Prototype::new([CType::Pointer, CType::I64]).returning(CType::I64);
    let mut counts = Vec::new();
    for _ in 0..20 {
        let id = jit.redefine("f", &prototype, |f, x| {
            let a = f.embox(x[0].scalar()?, ElementType::INTEGER8, [x[1].scalar()?])?;
            let sum = f.sum(&a).emit()?.value();
            let product = f.reduce(&a, |f, x, y, result| {
                let (x, y) = (f.get(x)?.value(), f.get(y)?.value());
                let product = f.ins().imul(x, y);
                f.set(result, fortlift::Scalar::new(result.ty(), product))
            });
            let product = product.emit()?.value();
            Ok(Some(f.ins().iadd(sum, product).into()))
        })?;
        let function = jit.function::<fn(*const i64, i64) -> i64>(id)?;
        // SAFETY: it reads three integers.
        assert_eq!(unsafe { function.call([2, 3, 4].as_ptr(), 3) }, 9 + 24);
        counts.push(jit.module().declarations().get_functions().count());
    }
    assert_eq!(counts[5], counts[19]);
    Ok(())
}
