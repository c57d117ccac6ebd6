//! Faults under a guard, and signals that are not a guard's.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, hint::black_box, os::unix::process::ExitStatusExt, ptr, thread};

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, MemFlagsData, TrapCode, types::I64};
use fortlift::host::{self, Callable, FailureKind::*, Jit, guard};
use fortlift::{ElementType, Emitter};

use super::{Cases, add_alone, add_for_each, alone, way};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    add_for_each(suite, module_path!(), "faults_in_a_library", faults_in_a_library);
    add_alone(suite, module_path!(), "threads_leave_no_mappings", &[], threads_leave_no_mappings);
    tests!(suite, []: faults_in_generated_code, other_signals_go_where_they_went);
}

/// Runs a closure on a thread that Rust did not start, and that so has no alternate stack.
fn on_foreign_thread(mut body: &mut (dyn FnMut() + Send)) {
    extern "C" fn start(body: *mut c_void) -> *mut c_void {
        // SAFETY: the address of `body`, passed below.
        unsafe { (*body.cast::<&mut (dyn FnMut() + Send)>())() };
        ptr::null_mut()
    }
    // SAFETY: the thread is joined before `body` goes.
    unsafe {
        let (mut thread, mut attributes) = (0, std::mem::zeroed());
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setstacksize(&mut attributes, 256 << 10);
        assert_eq!(
            libc::pthread_create(&mut thread, &attributes, start, (&raw mut body).cast()),
            0
        );
        libc::pthread_join(thread, ptr::null_mut());
    }
}

/// Moves the stack down, so that it overflows at another place in the code.
fn deeper(frames: usize, body: &dyn Fn()) {
    if frames == 0 {
        body()
    } else {
        deeper(black_box(frames - 1), body)
    }
    black_box(());
}

fn faults_in_a_library(cases: &Cases) -> Outcome {
    let check = || {
        for (way, kind, part) in [
            (1, DivisionByZero, "division by zero or overflow in fault (cases.so)"),
            (2, InvalidAddress, "invalid address 0x0 in fault (cases.so)"),
            (3, InvalidAddress, "invalid address 0x0"),
            (4, StackOverflow, "stack overflow"),
            (5, StackOverflow, "stack overflow"),
            (6, StackOverflow, "stack overflow"),
            (7, InvalidAddress, "invalid address"),
            (8, FloatingPoint, "floating-point division by zero"),
        ] {
            let failure = cases.fail("fault", way);
            assert_eq!((failure.kind(), failure.code()), (kind, None), "way {way}: {failure}");
            assert!(failure.message().contains(part), "way {way}: {failure}");
            assert_eq!(black_box(1.0) / black_box(0.0), f64::INFINITY, "halting is off again");
        }
        assert_eq!(cases.call("handled", 0, 0), Ok(11));
    };
    check();
    thread::scope(|scope| {
        scope.spawn(check);
        on_foreign_thread(&mut || (0..40).for_each(|frames| deeper(frames, &check)));
    });
    Ok(())
}

type Unary = Callable<fn(i64) -> i64>;
type Value = fortlift::cranelift_codegen::ir::Value;

fn compile(body: impl FnOnce(&mut Emitter, Value) -> fortlift::Result<Value>) -> Outcome<Unary> {
    let (mut jit, prototype) = (Jit::new()?, Prototype::new([CType::I64]).returning(CType::I64));
    let id = jit.define("it", &prototype, |f, x| Ok(Some(body(f, x[0].scalar()?)?.into())))?;
    Ok(jit.function(id)?)
}

fn call(f: &mut Emitter, name: &str, argument: Value) -> fortlift::Result<Value> {
    let plan = f.codegen().plan(&Prototype::new([CType::I64]).returning(CType::I64))?;
    f.call(name, &plan, &[argument.into()])?.expect("a result").scalar()
}

fn load() -> Outcome<Unary> {
    compile(|f, x| Ok(f.ins().load(I64, MemFlagsData::new(), x, 0)))
}

fn faults_in_generated_code() -> Outcome {
    let divide = compile(|f, x| Ok(f.ins().udiv(x, x)))?;
    let trap = compile(|f, x| {
        f.ins().trapz(x, TrapCode::unwrap_user(9));
        Ok(x)
    })?;
    let recurse = compile(|f, x| {
        let size = f.ins().iconst(I64, 4000);
        let memory = call(f, "malloc", size)?;
        call(f, "free", memory)?;
        call(f, "it", x)
    })?;
    let length = compile(|f, x| call(f, "strlen", x))?;
    let sum = compile(|f, x| {
        let array = f.embox(x, ElementType::INTEGER8, [100_000])?;
        fortlift::CValue::from(f.sum(&array).emit()?).scalar()
    })?;
    let real_sum = compile(|f, x| {
        let array = f.embox(x, ElementType::REAL8, [100_000])?;
        let total = fortlift::CValue::from(f.sum(&array).emit()?).scalar()?;
        Ok(f.ins().fcvt_to_sint_sat(I64, total))
    })?;
    let load = load()?;
    let check = || {
        for (function, argument, kind) in [
            (&divide, 0, DivisionByZero),
            (&trap, 0, Trap),
            (&load, 0, InvalidAddress),
            (&load, 1 << 62, InvalidAddress),
            (&length, 8, InvalidAddress),
            (&sum, 8, InvalidAddress),
            (&real_sum, 8, InvalidAddress),
            (&recurse, 0, StackOverflow),
        ] {
            // SAFETY: each faults before it changes anything.
            assert_eq!(unsafe { function.try_call(argument) }.map_err(|it| it.kind()), Err(kind));
        }
        // SAFETY: it touches no memory.
        assert_eq!(unsafe { divide.try_call(5) }, Ok(1));
    };
    check();
    let signed = compile(|f, x| {
        let least = f.ins().iconst(I64, i64::MIN);
        Ok(f.at("divide.f90", 4).ins().sdiv(least, x))
    })?;
    for (function, argument, kind, text) in [
        (&signed, 0, DivisionByZero, "divide.f90:4: integer division by zero in it"),
        (&signed, -1, DivisionByZero, "divide.f90:4: integer overflow in it"),
        (&trap, 0, Trap, "trap user9 in it"),
        (&load, 16, InvalidAddress, "invalid address 0x10 in it"),
    ] {
        // SAFETY: each faults before it changes anything.
        let failure = unsafe { function.try_call(argument) }.unwrap_err();
        assert_eq!((failure.kind(), &*failure.to_string()), (kind, text));
    }
    on_foreign_thread(&mut || (0..40).for_each(|frames| deeper(frames, &check)));
    Ok(())
}

fn threads_leave_no_mappings() -> Outcome {
    let load = load()?;
    // SAFETY: it only reads.
    let fail = || assert!(unsafe { load.try_call(0) }.is_err());
    let mappings_after = |threads| {
        for _ in 0..threads {
            on_foreign_thread(&mut || fail());
            thread::scope(|scope| scope.spawn(fail).join()).expect("no panic");
        }
        fs::read_to_string("/proc/self/maps").map(|maps| maps.lines().count())
    };
    assert_eq!(mappings_after(5)?, mappings_after(200)?);
    Ok(())
}

fn other_signals_go_where_they_went() -> Outcome {
    const NAME: &str = "survival::signals::other_signals_go_where_they_went";
    if in_child(NAME)?.is_none() {
        return provoke(&way()?);
    }
    for (way, code, signal, text) in [
        ("unguarded", None, Some(libc::SIGSEGV), ""),
        ("unguarded division", None, Some(libc::SIGFPE), ""),
        ("callback", None, Some(libc::SIGSEGV), ""),
        ("callback in the C library", None, Some(libc::SIGSEGV), ""),
        ("callback overflows", None, Some(libc::SIGABRT), "has overflowed its stack"),
        ("sent with no handler", None, Some(libc::SIGFPE), ""),
        ("sent to Rust's handler", Some(0), None, ""),
        ("sent to the host's handler", Some(0), None, ""),
        ("left alone", Some(42), None, ""),
        ("left alone later", Some(42), None, ""),
    ] {
        let ended = alone(NAME, &[("WAY", way)])?.ok_or("a child")?;
        let stderr = String::from_utf8_lossy(&ended.stderr);
        assert_eq!((ended.status.code(), ended.status.signal()), (code, signal), "{way}: {stderr}");
        assert!(stderr.contains(text), "{way}: {stderr}");
    }
    Ok(())
}

fn provoke(way: &str) -> Outcome {
    static RECEIVED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: c_int) {
        RECEIVED.fetch_add(1, Relaxed);
    }
    extern "C" fn leave(_: c_int) {
        // SAFETY: it takes any status.
        unsafe { libc::_exit(42) }
    }
    extern "C" fn read() {
        // SAFETY: it faults, as it is meant to.
        unsafe { ptr::without_provenance::<u64>(8).read_volatile() };
    }
    extern "C" fn measure() {
        // SAFETY: as above.
        black_box(unsafe { libc::strlen(black_box(ptr::without_provenance(8))) });
    }
    extern "C" fn overflow() {
        deeper(usize::MAX, &|| ());
    }
    let (load, divide) = (load()?, compile(|f, x| Ok(f.ins().udiv(x, x)))?);
    let raise = compile(|f, x| call(f, "raise", x))?;
    let call_back = compile(|f, x| {
        let signature = f.codegen().plan(&Prototype::new([]))?.signature();
        let signature = f.builder().import_signature(signature);
        f.ins().call_indirect(signature, x, &[]);
        Ok(x)
    })?;
    // SAFETY: the handlers are sound, and the faults change nothing.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        let handle = |handler: extern "C" fn(c_int)| libc::signal(libc::SIGSEGV, handler as usize);
        let call_back = |callback: extern "C" fn()| call_back.try_call(callback as usize as i64);
        match way {
            "sent to the host's handler" => _ = handle(count),
            "left alone later" => _ = handle(leave),
            "left alone" => {
                handle(leave);
                host::leave_signals_alone();
                guard(|| ())?;
                assert_eq!(handle(leave), leave as *const () as usize);
            }
            _ => {}
        }
        assert!(load.try_call(0).is_err());
        match way {
            "unguarded" => _ = load.call(0),
            "unguarded division" => _ = divide.call(0),
            "callback" => _ = call_back(read),
            "callback in the C library" => _ = call_back(measure),
            "callback overflows" => _ = call_back(overflow),
            "sent with no handler" => _ = raise.try_call(libc::SIGFPE.into()),
            "left alone later" => {
                host::leave_signals_alone();
                _ = load.try_call(0);
            }
            _ => {
                raise.try_call(libc::SIGSEGV.into())?;
                assert_eq!(RECEIVED.load(Relaxed), usize::from(way.contains("host")));
                assert!(load.try_call(0).is_err());
                return Ok(());
            }
        }
    }
    Err("it returned".into())
}
