//! Every way to fail, mixed on eight threads. `FORTLIFT_SEEDS=0..1000000` makes it a million.

use std::{fs, ops::Range, path::Path, sync::Barrier, thread};

use fastrand::Rng;
use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, MemFlagsData, types::I64};
use fortlift::host::{Failure, FailureKind::*, Jit};

use super::memory::{Holdings, emitted, footprint, resident_pages};
use super::{Cases, add_alone, panics, refuse, xerbla};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    let needs = [GCC, FLANG, RUNTIME, GFORTRAN, LAPACK];
    add_alone(suite, module_path!(), "all_failures_on_eight_threads", &needs, mix);
}

const THREADS: usize = 8;

/// What one thread has to itself.
struct Worker {
    /// It stays open in both runtimes. The next number is free.
    unit: i32,
    jit: Jit,
}

/// A kind of event, and the ways in which it may go. Each checks its own outcome.
struct Event<'a> {
    name: &'static str,
    ways: Vec<i32>,
    run: Box<Run<'a>>,
}

type Run<'a> = dyn Fn(&mut Worker, i32) -> Outcome + Sync + 'a;

fn event<'a>(
    name: &'static str,
    ways: impl IntoIterator<Item = i32>,
    run: impl Fn(&mut Worker, i32) -> Outcome + Sync + 'a,
) -> Event<'a> {
    Event { name, ways: ways.into_iter().collect(), run: Box::new(run) }
}

/// The ways that are left out lose memory that is not ours: an allocatable of the library's, the name
/// in Flang's `INQUIRE` of a closed file, and a buffer when gfortran gives an open unit another file.
fn in_library(cases: &Cases) -> [Event<'_>; 6] {
    [
        event("ending", (1..=11).chain([16, 17, 19]), |_, way| {
            let kinds = [Stop, Stop, Stop, ErrorStop, ErrorStop, ErrorStop, Exit, Abort];
            let kind = kinds.get(way as usize - 1).unwrap_or(&Error);
            assert_eq!(cases.fail("ending", way).kind(), *kind, "way {way}");
            Ok(())
        }),
        event("fault", [1, 2, 3, 4, 7, 8], |_, way| {
            let kind = match way {
                1 => DivisionByZero,
                4 => StackOverflow,
                8 => FloatingPoint,
                _ => InvalidAddress,
            };
            assert_eq!(cases.fail("fault", way).kind(), kind, "way {way}");
            Ok(())
        }),
        event("statement", 1..=11, |worker, way| {
            assert!(cases.call("on_unit", worker.unit, way).is_err(), "way {way}");
            assert_eq!(cases.call("on_unit", worker.unit, 77), Ok(77), "after way {way}");
            Ok(())
        }),
        event("panic", 0..panics::WAYS, |worker, way| {
            panics::interrupt(cases, worker.unit, way, refuse);
            Ok(())
        }),
        event("file", 0..3, |worker, way| write_and_stop(cases, worker.unit + 1, way)),
        event(
            "shared unit",
            (1..=10).filter(|way| *way != 4 || cases.runtime.is_none()),
            |_, way| {
                let outcome = cases.call("contend", way, 0);
                assert_eq!(outcome.is_err(), way == 9, "way {way}: {outcome:?}");
                Ok(())
            },
        ),
    ]
}

fn write_and_stop(cases: &Cases, unit: i32, way: i32) -> Outcome {
    let failure = cases.call("write_and_stop", unit, way).err().ok_or("it returned")?;
    if way == 0 {
        assert_eq!((failure.kind(), failure.open_units()), (Stop, vec![unit]), "{failure}");
        assert_eq!(fs::read_to_string(format!("file{unit}"))?, "complete\n");
        failure.close_units()?;
        return Ok(fs::remove_file(format!("file{unit}"))?);
    }
    // The device is full, or is another thread's at the moment.
    _ = failure.close_units();
    assert_eq!(failure.open_units(), [0; 0]);
    Ok(())
}

/// Replaces a function by one that faults on that line.
fn redefine(jit: &mut Jit, line: i32) -> Outcome<Failure> {
    let prototype = Prototype::new([CType::I64]).returning(CType::I64);
    let id = jit.redefine("latest", &prototype, |f, x| {
        let (f, x) = (f.at("input", line as u32), x[0].scalar()?);
        let value = match line {
            1 => f.ins().udiv(x, x),
            _ => f.ins().load(I64, MemFlagsData::new(), x, 0),
        };
        Ok(Some(value.into()))
    })?;
    // SAFETY: it faults before it changes anything.
    Ok(unsafe { jit.function::<fn(i64) -> i64>(id)?.try_call(0) }.err().ok_or("it returned")?)
}

fn mix() -> Outcome {
    fs::create_dir("gfortran")?;
    Cases::build_with_gfortran(Path::new("gfortran"), &[])?;
    let libraries = [Cases::of_flang(FLANG, Some(22))?, Cases::open("gfortran/cases.so")?];
    let (holdings, emitted) = (Holdings::new(true)?, emitted()?);
    let factor = xerbla::factor(Jit::new()?.with_library(&xerbla::open("liblapack.so.3")?))?;
    let mut events = Vec::from_iter(libraries.iter().flat_map(in_library));
    events.extend([
        event("compiled", 0..Holdings::WAYS * 6, |_, way| {
            holdings.check(way / 6, way % 6);
            Ok(())
        }),
        event("emitted", 0..3, |_, how| {
            emitted(how.into());
            Ok(())
        }),
        event("LAPACK", 1..=2, |_, leading| {
            let expected = if leading == 1 { Err(IllegalArgument) } else { Ok(0) };
            assert_eq!(factor(leading).map_err(|failure| failure.kind()), expected);
            Ok(())
        }),
        event("redefinition", 1..=2, |worker, line| {
            let frames = redefine(&mut worker.jit, line)?.backtrace();
            assert_eq!(frames[0].to_string(), format!("latest at input:{line}"));
            Ok(())
        }),
    ]);
    let [before, after] = race(&libraries, &events, seeds(0..40_000)?)?;
    println!("heap bytes, mappings, descriptors and resident pages: {before:?}, then {after:?}");
    // gfortran may have 768 bytes for each thread's last internal file, or not.
    assert!(after[0] < before[0] + 10_000 && after[1..3] == before[1..3]);
    assert!(after[3] < before[3] + 1024);
    Ok(())
}

/// Has each thread go every way, and then its share of the seeds. Measures after each of the two.
fn race(libraries: &[Cases], events: &[Event], seeds: Range<u64>) -> Outcome<[[usize; 4]; 2]> {
    let pause = Barrier::new(THREADS + 1);
    let work = |number: usize| -> Outcome {
        let jit = Jit::with_flags(&[("opt_level", "none"), ("enable_verifier", "false")])?;
        let mut worker = Worker { unit: 100 + 2 * number as i32, jit };
        libraries.iter().try_for_each(|it| it.call("on_unit", worker.unit, 0).map(drop))?;
        let mut run = |event: &Event, way| {
            // SAFETY: it takes any number. So only a hang ends the test, however long it is.
            unsafe { libc::alarm(60) };
            (event.run)(&mut worker, way).map_err(|it| format!("{}, way {way}: {it}", event.name))
        };
        let every = || events.iter().flat_map(|it| it.ways.iter().map(move |way| (it, *way)));
        (0..3).flat_map(|_| every()).try_for_each(|(event, way)| run(event, way))?;
        (0..2).for_each(|_| _ = pause.wait());
        for mut random in seeds.clone().skip(number).step_by(THREADS).map(Rng::with_seed) {
            let event = &events[random.usize(..events.len())];
            run(event, event.ways[random.usize(..event.ways.len())])?;
        }
        // A unit's buffers depend on what it did last.
        every().try_for_each(|(event, way)| run(event, way))?;
        (0..2).for_each(|_| _ = pause.wait());
        Ok(())
    };
    let measure = || -> Outcome<_> {
        pause.wait();
        libraries.iter().try_for_each(|it| it.call("close_unit", 30, 0).map(drop))?;
        let ([heap, mappings, descriptors], resident) = (footprint()?, resident_pages()?);
        pause.wait();
        Ok([heap, mappings, descriptors, resident])
    };
    // The others would wait for a thread that has given up.
    let or_exit = |work: &dyn Fn() -> Outcome| {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        if !matches!(outcome, Ok(Ok(()))) {
            eprintln!("{outcome:?}");
            std::process::exit(1);
        }
    };
    thread::scope(|scope| {
        for number in 0..THREADS {
            let small = thread::Builder::new().stack_size(256 << 10);
            small.spawn_scoped(scope, move || or_exit(&|| work(number)))?;
        }
        Ok([measure()?, measure()?])
    })
}
