//! Guarded calls, and what happens without a guard.

use std::{
    cell::Cell,
    fs,
    hint::black_box,
    os::unix::process::ExitStatusExt,
    panic,
    sync::{Mutex, OnceLock},
    thread,
};

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_frontend::FunctionBuilder;
use fortlift::cranelift_jit::{JITBuilder, JITModule};
use fortlift::cranelift_module::{Linkage, Module, default_libcall_names};
use fortlift::host::{self, Failure, FailureKind::*, Library, guard};
use fortlift::{CValue, Codegen, ElementType, Emitter, ErrorKind, Scalar};

use super::{procedure, sum_body, sum_prototype, unary};
use crate::support::{jit::*, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: a_failed_check_comes_back_from_the_users_own_module, a_panic_passes_through);
    tests!(suite, [GCC, RUNTIME, RUNTIME_19]:
        a_failure_under_a_runtime_has_its_position,
        a_generated_stop_has_its_code_and_position,
    );
    tests!(suite, [GCC, RUNTIME, FLANG]:
        each_way_to_end_comes_back,
        units_survive_a_failure_in_mid_statement,
        files_survive_a_failed_open,
        output_survives_stop_and_can_be_flushed,
        guards_nest_and_restore_the_machine,
        unguarded_code_ends_as_under_flang,
    );
    tests!(suite, [GCC, RUNTIME_19, FLANG_19]: flang_19_recovers_too);
    if let Some(flang) = chosen_flang() {
        let name = "recovers_on_chosen";
        suite.add(module_path!(), name, &[GCC, flang], move || recovers(name, flang, None));
    }
}

const SOURCE: &str = include_str!("failures.f90");
const WAYS: i32 = 15;

pub(super) fn failures() -> &'static Library {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    LIBRARY.get_or_init(|| flang_library(SOURCE).unwrap())
}

pub(super) fn fail(library: &Library, way: i32) -> Outcome<Failure> {
    // SAFETY: its type in failures.f90; the closure owns nothing.
    unsafe {
        let fail: extern "C" fn(i32) = procedure(library, "fail")?;
        guard(|| fail(way)).err().ok_or_else(|| format!("way {way} did not fail").into())
    }
}

pub(super) fn check_body(f: &mut Emitter, x: &[CValue]) -> fortlift::Result<Option<CValue>> {
    let value = x[0].scalar()?;
    f.at("check.f90", 12).fail_if(value, "{} is 100%s wrong", &[value.into()])?;
    Ok(Some(x[0]))
}

fn a_failed_check_comes_back_from_the_users_own_module() -> Outcome {
    let mut builder = JITBuilder::new(default_libcall_names())?;
    host::install(&mut builder);
    let mut module = JITModule::new(builder);
    let codegen = Codegen::new(module.isa())?;
    let plan = codegen.plan(&unary())?;
    let (mut context, mut scratch) = (module.make_context(), Default::default());
    context.func.signature = plan.signature();
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let mut f = codegen.emitter(&mut module, &mut builder);
    let arguments = f.enter(&plan)?;
    let result = check_body(&mut f, &arguments)?;
    f.leave(&plan, result)?;
    builder.finalize(module.target_config());
    let id = module.declare_function("check", Linkage::Local, &plan.signature())?;
    module.define_function(id, &mut context)?;
    module.finalize_definitions()?;
    // SAFETY: the plan's type; the closures own nothing.
    unsafe {
        let check: extern "C" fn(i64) -> i64 =
            std::mem::transmute(module.get_finalized_function(id));
        let failure = guard(|| check(-3)).unwrap_err();
        assert_eq!(failure.to_string(), "check.f90:12: -3 is 100%s wrong");
        assert_eq!((failure.kind(), failure.code()), (Error, None));
        assert_eq!(guard(|| check(0)), Ok(0));
    }
    Ok(())
}

fn a_panic_passes_through() -> Outcome {
    // SAFETY: no Fortran is called.
    let caught = panic::catch_unwind(|| unsafe { guard(|| panic::resume_unwind(Box::new(5))) });
    assert_eq!(caught.err().and_then(|payload| payload.downcast().ok()), Some(Box::new(5)));
    Ok(())
}

fn a_failure_under_a_runtime_has_its_position() -> Outcome {
    for version in [22, 19] {
        let mut jit = jit_on(version)?;
        let sum = jit.define("sum", &sum_prototype(), sum_body)?;
        let check = jit.define("check", &unary(), check_body)?;
        let sum = jit.function::<fn(*const i32, i32) -> i32>(sum)?;
        let check = jit.function::<fn(i64) -> i64>(check)?;
        // SAFETY: `sum` reads four integers.
        unsafe {
            let failure = sum.try_call([1; 4].as_ptr(), 3).unwrap_err();
            assert_eq!((failure.file(), failure.line()), (Some("sum.f90"), Some(7)));
            assert!(failure.message().contains("DIM=3"), "{failure}");
            assert_eq!(sum.try_call([1; 4].as_ptr(), 1), Ok(4));
            assert_eq!(
                check.try_call(2).unwrap_err().to_string(),
                "check.f90:12: 2 is 100%s wrong"
            );
        }
    }
    Ok(())
}

fn a_generated_stop_has_its_code_and_position() -> Outcome {
    for version in [22, 19] {
        let mut jit = jit_on(version)?;
        let id = jit.define("halt", &Prototype::new([CType::I32]), |f, code| {
            let code = Scalar::new(ElementType::INTEGER4, code[0].scalar()?);
            f.at("halt.f90", 5).error_stop(code).emit().map(|()| None)
        })?;
        // SAFETY: it touches no memory.
        let failure = unsafe { jit.function::<fn(i32)>(id)?.try_call(-8) }.unwrap_err();
        assert_eq!(failure.to_string(), "halt.f90:5: ERROR STOP: code -8");
        assert_eq!(fortlift::Error::from(failure).kind(), ErrorKind::Failure);
    }
    Ok(())
}

fn check_each_way(library: &Library) -> Outcome {
    for (way, kind, code, text) in [
        (1, Stop, Some(0), "STOP"),
        (2, Stop, Some(7), "STOP: code 7"),
        (3, Stop, Some(0), "STOP: 100% done"),
        (4, ErrorStop, Some(1), "ERROR STOP: code 1"),
        (5, ErrorStop, Some(300), "ERROR STOP: code 300"),
        (6, ErrorStop, Some(1), "ERROR STOP: no convergence"),
        (7, Exit, Some(5), "CALL EXIT: code 5"),
        (8, Abort, None, "CALL ABORT"),
    ] {
        let failure = fail(library, way)?;
        assert_eq!((failure.kind(), failure.code(), &*failure.to_string()), (kind, code, text));
    }
    for (way, line, part) in [
        (9, 29, "DIM=9"),
        (10, 32, "SUM"),
        (11, 34, "RESHAPE"),
        (12, 37, "'x'"),
        (13, 39, "o such file"),
        (14, 42, "'I'"),
        (15, 44, "REPEAT"),
    ] {
        // Threads may not open one file at once.
        static FILE: Mutex<()> = Mutex::new(());
        let _turn = (way == 13).then(|| FILE.lock());
        let failure = fail(library, way)?;
        assert_eq!((failure.kind(), failure.line()), (Error, Some(line)), "{failure}");
        assert!(failure.file().is_some_and(|file| file.ends_with("case.f90")), "{failure}");
        assert!(failure.message().contains(part), "{failure}");
    }
    Ok(())
}

fn each_way_to_end_comes_back() -> Outcome {
    thread::scope(|scope| {
        let threads: Vec<_> = (0..4).map(|_| scope.spawn(|| check_each_way(failures()))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no panic"))
    })
}

fn check_unit(library: &Library) -> Outcome {
    // SAFETY: its type in failures.f90.
    let on_unit: extern "C" fn(i32) -> i32 = unsafe { procedure(library, "on_unit") }?;
    // SAFETY: the closure owns nothing.
    let guarded = move |way| unsafe { guard(|| on_unit(way)) };
    assert_eq!(guarded(0), Ok(0));
    for way in 1..=6 {
        assert!(guarded(way).is_err(), "way {way}");
        assert_eq!(guarded(77), Ok(77), "after way {way}");
        assert_eq!(thread::spawn(move || guarded(88)).join().ok(), Some(Ok(88)));
    }
    Ok(())
}

fn units_survive_a_failure_in_mid_statement() -> Outcome {
    check_unit(failures())
}

fn check_file(library: &Library) -> Outcome {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("data");
    fs::write(&path, "42\n")?;
    let path = path.as_os_str().as_encoded_bytes();
    // SAFETY: its type in failures.f90; the closure owns nothing.
    unsafe {
        let on_file: extern "C" fn(i32, *const u8, i32) -> i32 = procedure(library, "on_file")?;
        let guarded = |way| guard(|| on_file(way, path.as_ptr(), path.len() as i32));
        for way in 1..=4 {
            assert!(guarded(way).is_err(), "way {way}");
            assert_eq!(guarded(0), Ok(42), "after way {way}");
        }
    }
    Ok(())
}

fn files_survive_a_failed_open() -> Outcome {
    check_file(failures())
}

fn output_survives_stop_and_can_be_flushed() -> Outcome {
    if let Some(mut child) = in_child("host::guards::output_survives_stop_and_can_be_flushed")? {
        let printed = output(&mut child)?;
        assert!(printed.contains("1\n2\n3\n"), "{printed}");
        return Ok(());
    }
    // SAFETY: its type in failures.f90; the closure owns nothing.
    unsafe {
        let say: extern "C" fn(i32) = procedure(failures(), "say")?;
        assert!(guard(|| say(1)).is_err());
        runtime(22)?.flush()?;
        println!("2");
        assert!(guard(|| say(3)).is_err());
    }
    Ok(())
}

fn flang_19_recovers_too() -> Outcome {
    recovers("flang_19_recovers_too", FLANG_19, Some(19))
}

fn recovers(test: &str, flang: Tool, release: Option<u32>) -> Outcome {
    if let Some(mut child) = in_child(&format!("host::guards::{test}"))? {
        return output(&mut child).map(|printed| assert!(printed.contains("1 passed")));
    }
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("case.f90"), SOURCE)?;
    let options = ["-shared", "-fPIC", "case.f90", "-o", "case.so"];
    output(flang.command().current_dir(&directory).args(options))?;
    let runtime = release.map_or_else(|| Ok(host::FlangRuntime::discover()?), runtime)?;
    // SAFETY: Fortran has no initialisers.
    let library = unsafe { runtime.load_library(directory.path().join("case.so")) }?;
    check_each_way(&library)?;
    check_file(&library)?;
    check_unit(&library)
}

fn guards_nest_and_restore_the_machine() -> Outcome {
    thread_local!(static INNER: Cell<Option<i32>> = const { Cell::new(None) });
    extern "C" fn callback() {
        INNER.set(fail(failures(), 2).ok().and_then(|failure| failure.code()));
    }
    // SAFETY: their types in failures.f90; the closures own nothing.
    unsafe {
        let call_back: extern "C" fn(extern "C" fn()) = procedure(failures(), "call_back")?;
        let outer = guard(|| call_back(callback)).unwrap_err();
        assert_eq!((INNER.get(), outer.message()), (Some(7), "after the callback"));

        let round_up: extern "C" fn() = procedure(failures(), "round_up_and_stop")?;
        assert!(guard(|| round_up()).is_err());
        assert_eq!(black_box(1.0) + black_box(1e-30), 1.0, "rounding is to nearest again");
    }
    Ok(())
}

fn unguarded_code_ends_as_under_flang() -> Outcome {
    const NAME: &str = "host::guards::unguarded_code_ends_as_under_flang";
    if in_child(NAME)?.is_none() {
        let way = std::env::var("WAY")?.parse()?;
        // SAFETY: Fortran has no initialisers; the type in failures.f90.
        unsafe {
            let library = runtime(22)?.load_library("case.so")?;
            // An earlier guard must leave no trace.
            fail(&library, 1)?;
            clear_exceptions();
            procedure::<extern "C" fn(i32)>(&library, "fail")?(way);
        }
        return Err("it returned".into());
    }
    let directory = tempfile::tempdir()?;
    build_flang_library(SOURCE, directory.path())?;
    let main = "#include <stdlib.h>\nvoid fail(int); int main() { fail(atoi(getenv(\"WAY\"))); }";
    fs::write(directory.path().join("main.c"), main)?;
    output(GCC.command().current_dir(&directory).args(["main.c", "case.o", RUNTIME.path, "-lm"]))?;
    for way in 1..=WAYS {
        let reference = std::process::Command::new(directory.path().join("a.out"));
        let [expected, actual] =
            [reference, in_child(NAME)?.ok_or("a child")?].map(|mut command| {
                let ended =
                    command.current_dir(&directory).env("WAY", way.to_string()).output().unwrap();
                // CALL ABORT prints a backtrace.
                let stderr = String::from_utf8_lossy(&ended.stderr);
                let lines: Vec<_> = stderr.lines().filter(|line| !line.starts_with('#')).collect();
                (ended.status.code(), ended.status.signal(), lines.join("\n"))
            });
        assert_eq!(actual, expected, "way {way}");
    }
    Ok(())
}

/// STOP lists the floating-point exceptions that the process has raised.
fn clear_exceptions() {
    #[link(name = "m")]
    unsafe extern "C" {
        safe fn feclearexcept(exceptions: i32) -> i32;
    }
    feclearexcept(-1);
}
