//! Failures, Rust, gdb and perf name the frames of generated code.

use std::{backtrace::Backtrace, fs, path::Path, process::Command};

use fortlift::compiler::Build;
use fortlift::cranelift_codegen::ir::{InstBuilder, TrapCode};
use fortlift::host::{Failure, Jit, Library, Object};
use fortlift::{CValue, Emitter, Target};

use super::{call_unary, sum_body, sum_prototype, unary};
use crate::support::{jit::runtime, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: rusts_backtrace_passes_through, a_wild_call_has_its_caller, no_perf_map_is_written_unasked);
    tests!(suite, [GCC, FLANG, RUNTIME]: compiled_fortran_has_names_and_lines);
    tests!(suite, [GCC, RUNTIME]: the_runtime_has_names);
    tests!(suite, [GFORTRAN]: a_library_has_names_and_lines);
    tests!(suite, [GCC, FLANG, RUNTIME, GDB]: gdb_follows_a_compiled_program);
    tests!(suite, [GDB]: gdb_follows_redefinitions_beside_another_jit);
    tests!(suite, [GCC, GDB]: gdb_reads_an_objects_lines);
    tests!(suite, [AARCH64.gcc, RISCV64.gcc, S390X.gcc]: every_machines_objects_have_lines);
    tests!(suite, [GCC, FLANG, RUNTIME, PERF]: perf_names_samples);
}

const SOURCE: &str = include_str!("backtraces.f90");

/// Each frame as it is shown, without directories.
fn shown(failure: &Failure) -> Vec<String> {
    let mut frames = failure.backtrace();
    for (file, _) in frames.iter_mut().filter_map(|frame| frame.position.as_mut()) {
        *file = file.rsplit('/').next().unwrap_or_default().into();
    }
    frames.iter().map(ToString::to_string).collect()
}

fn compiled_fortran_has_names_and_lines() -> Outcome {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("a.f90"), SOURCE)?;
    let built = Build::new().file(directory.path().join("a.f90")).compile()?;
    // SAFETY: that is its type, and `built` outlives the calls.
    let drive = unsafe { built.output.function::<fn(i32)>("drive") }?;
    // SAFETY: as above.
    let fail = |way| shown(&unsafe { drive.try_call(way) }.unwrap_err());
    for (way, line) in [(1, 10), (2, 11), (3, 12), (5, 14)] {
        let inner = format!("linear::solve::inner at a.f90:{line}");
        let (frames, expected) =
            (fail(way), [&inner, "linear::solve at a.f90:5", "drive at a.f90:30"]);
        assert!(frames.ends_with(&expected.map(String::from)), "{frames:#?}");
    }
    let frames = fail(6);
    let expected = [
        "linear::solve::passed at a.f90:17",
        "apply at a.f90:35",
        "linear::solve::inner at a.f90:15",
    ];
    let [.., passed, _trampoline, apply, inner, _, _] = &frames[..] else { panic!("{frames:#?}") };
    assert_eq!([passed, apply, inner], expected, "{frames:#?}");
    let frames = fail(4);
    assert_eq!(frames.len(), 64);
    assert!(frames[1..].iter().all(|frame| frame == "descend at a.f90:23"), "{frames:#?}");
    Ok(())
}

fn a_library_has_names_and_lines() -> Outcome {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("a.f90"), SOURCE)?;
    for (debug, name) in [("-g", "lines.so"), ("-g0", "names.so")] {
        let options =
            ["-shared", "-fPIC", "-Wl,-Bsymbolic,-z,noexecstack", debug, "a.f90", "-o", name];
        output(GFORTRAN.command().current_dir(&directory).args(options))?;
        let path = directory.path().join(name);
        // SAFETY: Fortran has no initialisers.
        let mut jit = Jit::new()?.with_library(&unsafe { Library::open(&path) }?);
        let id =
            jit.define("top", &unary(), |f, x| call_unary(f.at("top.f90", 2), "drive", x[0]))?;
        let top = jit.function::<fn(i64) -> i64>(id)?;
        // SAFETY: `drive` takes an integer in a register.
        let failures = [1, 2, 3, 5].map(|way| (unsafe { top.try_call(way) }.unwrap_err(), way + 9));
        // A backtrace outlives its code.
        drop((top, jit));
        for (failure, line) in failures {
            let place = |line| match debug {
                "-g" => format!("at a.f90:{line}"),
                _ => format!("in {}", path.display()),
            };
            let frames = shown(&failure);
            let [.., inner, solve, drive, top] = &frames[..] else { panic!("{frames:#?}") };
            assert_eq!(*inner, format!("inner {}", place(line)));
            assert_eq!(*solve, format!("linear::solve {}", place(5)));
            assert_eq!([drive, top], [&format!("drive {}", place(30)), "top at top.f90:2"]);
        }
    }
    Ok(())
}

fn the_runtime_has_names() -> Outcome {
    let mut jit = Jit::new()?.with_runtime(&runtime(22)?);
    let id = jit.define("total", &sum_prototype(), |f, x| sum_body(f.at("sum.f90", 7), x))?;
    let total = jit.function::<fn(*const i32, i32) -> i32>(id)?;
    // SAFETY: it reads four integers.
    let frames = shown(&unsafe { total.try_call([0; 4].as_ptr(), 9) }.unwrap_err());
    let [.., entry, total] = &frames[..] else { panic!("{frames:#?}") };
    assert!(entry.contains("SumInteger4") && total == "total at sum.f90:7", "{frames:#?}");
    Ok(())
}

fn a_wild_call_has_its_caller() -> Outcome {
    let mut jit = Jit::new()?;
    let id = jit.define("caller", &unary(), |f, x| {
        let plan = f.codegen().plan(&unary())?;
        f.at("wild.f90", 4).call(x[0].scalar()?, &plan, x)
    })?;
    // SAFETY: nothing is mapped there.
    let failure = unsafe { jit.function::<fn(i64) -> i64>(id)?.try_call(0) }.unwrap_err();
    assert_eq!(shown(&failure), ["0x0", "caller at wild.f90:4"]);
    Ok(())
}

fn rusts_backtrace_passes_through() -> Outcome {
    extern "C" fn look(_: i64) -> i64 {
        let text = Backtrace::force_capture().to_string();
        text.lines().filter(|line| line.ends_with("::rusts_backtrace_passes_through")).count()
            as i64
    }
    let mut jit = Jit::new()?.with_symbol("look", look as *const u8);
    jit.define("inner", &unary(), |f, x| call_unary(f, "look", x[0]))?;
    let id = jit.define("outer", &unary(), |f, x| call_unary(f, "inner", x[0]))?;
    // SAFETY: it only calls `look`.
    assert_eq!(unsafe { jit.function::<fn(i64) -> i64>(id)?.call(0) }, 1);
    Ok(())
}

/// Runs a command under gdb, and gives the frames that it prints, as `name file:line`.
fn under_gdb(command: &Command, directory: &Path, script: &[&str]) -> Outcome<Vec<String>> {
    let mut gdb = GDB.command();
    gdb.current_dir(directory).args(["-batch", "-nx", "-iex", "set debuginfod enabled off"]);
    gdb.args(["set breakpoint pending on"].iter().chain(script).flat_map(|line| ["-ex", line]));
    gdb.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let printed = output(gdb.arg("--args").arg(command.get_program()).args(command.get_args()))?;
    let frame = |line: &str| {
        let (start, place) = line.strip_prefix('#')?.split_once(" ()")?;
        Some(format!("{} {}", start.rsplit(' ').next()?, place.rsplit([' ', '/']).next()?))
    };
    let frames = Vec::from_iter(printed.lines().filter_map(frame));
    if frames.is_empty() { Err(printed.into()) } else { Ok(frames) }
}

fn gdb_follows_a_compiled_program() -> Outcome {
    let directory = tempfile::tempdir()?;
    let main = "use linear\ncall solve(3, n)\nend\n";
    fs::write(directory.path().join("a.f90"), format!("{SOURCE}{main}"))?;
    let script = ["break a.f90:5", "run", "bt 2", "continue", "bt 3"];
    let frames = under_gdb(fortlift_command().args(["run", "a.f90"]), directory.path(), &script)?;
    let callers = ["linear::solve a.f90:5", "MAIN a.f90:38"];
    assert_eq!(frames, [&callers[..], &["linear::solve::inner a.f90:12"], &callers].concat());
    Ok(())
}

// As another JIT in the program would define them. The `fortlift` binary has only the library's.
#[unsafe(no_mangle)]
static mut __jit_debug_descriptor: [u64; 3] = [1, 0, 0];

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    std::hint::black_box(());
}

fn inner_body(f: &mut Emitter, x: &[CValue]) -> fortlift::Result<Option<CValue>> {
    f.at("inner.f90", 11).ins().trapz(x[0].scalar()?, TrapCode::unwrap_user(1));
    f.at("inner.f90", 12).ins().trapnz(x[0].scalar()?, TrapCode::unwrap_user(2));
    Ok(Some(x[0]))
}

fn gdb_follows_redefinitions_beside_another_jit() -> Outcome {
    if let Some(child) = in_child("host::backtraces::gdb_follows_redefinitions_beside_another_jit")?
    {
        let frames = under_gdb(&child, Path::new("."), &["run", "bt 3"])?;
        assert_eq!(frames[..2], ["inner inner.f90:12", "outer outer.f90:5"]);
        assert!(frames[2].contains("::call"), "{frames:#?}");
        return Ok(());
    }
    let mut jit = Jit::new()?;
    for line in 1..=5 {
        jit.redefine("inner", &unary(), inner_body)?;
        let id = jit.redefine("outer", &unary(), |f, x| {
            call_unary(f.at("outer.f90", line), "inner", x[0])
        })?;
        let outer = jit.function::<fn(i64) -> i64>(id)?;
        if line == 5 {
            // SAFETY: it traps, and gdb then ends the process.
            unsafe { outer.call(1) };
        }
    }
    Ok(())
}

fn write_object(target: &Target, directory: &Path) -> Outcome {
    let mut object = Object::new(target)?;
    object.define("inner", &unary(), inner_body)?;
    object.define("outer", &unary(), |f, x| call_unary(f.at("outer.f90", 5), "inner", x[0]))?;
    fs::write(directory.join("main.c"), "long outer(long); int main() { return outer(1); }")?;
    Ok(fs::write(directory.join("ours.o"), object.finish()?)?)
}

fn gdb_reads_an_objects_lines() -> Outcome {
    let directory = tempfile::tempdir()?;
    write_object(Jit::new()?.codegen().target(), directory.path())?;
    output(GCC.command().current_dir(&directory).args(["-g", "main.c", "ours.o"]))?;
    let frames = under_gdb(&Command::new("./a.out"), directory.path(), &["run", "bt"])?;
    assert_eq!(frames, ["inner inner.f90:12", "outer outer.f90:5", "main main.c:1"]);
    Ok(())
}

fn every_machines_objects_have_lines() -> Outcome {
    for machine in [AARCH64, RISCV64, S390X] {
        let directory = tempfile::tempdir()?;
        write_object(&machine.triple.parse()?, directory.path())?;
        output(machine.gcc.command().current_dir(&directory).args(["-g", "main.c", "ours.o"]))?;
        let mut nm = Command::new(machine.gcc.path.replace("gcc", "nm"));
        let symbols = output(nm.current_dir(&directory).args(["--line-numbers", "a.out"]))?;
        for (name, place) in [(" inner\t", "inner.f90:11"), (" outer\t", "outer.f90:5")] {
            assert!(
                symbols.lines().any(|it| it.contains(name) && it.ends_with(place)),
                "{symbols}"
            );
        }
    }
    Ok(())
}

fn no_perf_map_is_written_unasked() -> Outcome {
    let map = format!("/tmp/perf-{}.map", std::process::id());
    if let Some(mut child) = in_child("host::backtraces::no_perf_map_is_written_unasked")? {
        output(child.env_remove("PERF_BUILDID_DIR").env_remove("FORTLIFT_PERF_MAP"))?;
        return output(child.env("FORTLIFT_PERF_MAP", "1")).map(drop);
    }
    let mut jit = Jit::new()?;
    let id = jit.define("mapped_", &unary(), inner_body)?;
    let start = format!("{:x} ", jit.address(id)?.addr());
    let text = fs::read_to_string(&map).unwrap_or_default();
    let is_mapped = text.lines().any(|line| line.starts_with(&start) && line.ends_with(" mapped"));
    assert_eq!(is_mapped, std::env::var_os("FORTLIFT_PERF_MAP").is_some());
    Ok(if is_mapped { fs::remove_file(map) } else { Ok(()) }?)
}

fn perf_names_samples() -> Outcome {
    let directory = tempfile::tempdir()?;
    let source = "module work\ncontains\nsubroutine spin(x)\ndo i = 1, 30000000\nx = x / 3 + 1\nend do\nend\nend\n\
        use work\nx = 1\ncall spin(x)\nprint *, getpid()\nend\n";
    fs::write(directory.path().join("a.f90"), source)?;
    let perf = |arguments: &[&str]| {
        let mut command = PERF.command();
        command.current_dir(&directory).arg("--buildid-dir").arg(directory.path()).args(arguments);
        command
    };
    let mut record = perf(&[
        "record",
        "--output=perf.data",
        "--quiet",
        "--no-buildid",
        "--no-bpf-event",
        "--event=cpu-clock:u",
    ]);
    let process = output(record.arg(fortlift_command().get_program()).args(["run", "a.f90"]))?;
    let report = output(&mut perf(&["report", "--input=perf.data", "--stdio", "--sort=symbol"]))?;
    fs::remove_file(format!("/tmp/perf-{}.map", process.trim()))?;
    assert!(report.contains("[.] work::spin"), "{report}");
    Ok(())
}
