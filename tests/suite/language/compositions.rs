//! Random compositions of moves, intrinsics, merges and element functions, against the same statements
//! in a program that `flang -O0` built. `FORTLIFT_SEEDS=1000..3000` runs other seeds.

mod grammar;
mod intrinsics;
mod memory;
mod statement;

use std::os::unix::process::CommandExt;
use std::{fs, ops::Range, process::Command};

use fortlift::host::Jit;

use super::elsewhere::{Elsewhere, MACHINES};
use crate::kernels::memory::{Fenced, Place};
use crate::kernels::widths;
use crate::support::{FLANG, GCC, Machine, RUNTIME, VALGRIND};
use crate::support::{Outcome, Suite, output, seeds};
use memory::Memory;
use statement::Statement;

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]: between_guard_pages, on_the_threads);
    tests!(suite, [FLANG, RUNTIME, GCC, VALGRIND]: valgrind_finds_nothing);
    for ((name, machine), first) in MACHINES.into_iter().zip([300, 400, 500]) {
        let test = move || {
            in_batches(first..first + 20, false, |cases| in_an_object(Some(machine), cases))
        };
        suite.add(module_path!(), name, &[FLANG, RUNTIME, machine.gcc, machine.qemu], test);
    }
}

fn between_guard_pages() -> Outcome {
    in_batches(0..60, false, in_a_jit)
}

fn on_the_threads() -> Outcome {
    in_batches(100..106, true, in_a_jit)
}

fn valgrind_finds_nothing() -> Outcome {
    in_batches(200..220, false, |cases| in_an_object(None, cases))
}

struct Case {
    seed: u64,
    is_large: bool,
    statement: Statement,
    runs: Vec<Memory>,
}

impl Case {
    fn blame(&self, fault: impl std::fmt::Display) -> String {
        format!("seed {}: {fault}\n{}", self.seed, self.statement.fortran("s"))
    }
}

/// `check` gives the faults that it found.
fn in_batches(
    usual: Range<u64>,
    is_large: bool,
    check: impl Fn(&[Case]) -> Outcome<Vec<String>>,
) -> Outcome {
    let mut faults = Vec::new();
    for batch in Vec::from_iter(seeds(usual)?).chunks(if is_large { 10 } else { 60 }) {
        let mut cases = Vec::from_iter(batch.iter().map(|seed| {
            let statement = Statement::random(*seed, is_large);
            let rng = &mut fastrand::Rng::with_seed(*seed);
            let runs =
                statement.runs.iter().map(|it| Memory::random(rng, &statement, *it)).collect();
            Case { seed: *seed, is_large, statement, runs }
        }));
        ask_flang(&mut cases)?;
        faults.extend(check(&cases)?);
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

fn ask_flang(cases: &mut [Case]) -> Outcome {
    let mut source =
        "open(1, file='in', access='stream'); open(2, file='out', access='stream')\n".to_owned();
    let (mut subroutines, mut input) = (String::new(), Vec::new());
    for Case { seed, statement, runs, .. } in &*cases {
        source +=
            &format!("do i = 1, {}; read(1) m, n, k; call s{seed}(m, n, k); end do\n", runs.len());
        subroutines += &statement.fortran(&format!("s{seed}"));
        runs.iter().for_each(|it| it.write(&mut input));
    }
    let directory = tempfile::tempdir()?;
    let path = |name: &str| directory.path().join(name);
    fs::write(path("main.f90"), source + "end\n" + &subroutines)?;
    fs::write(path("in"), input)?;
    output(FLANG.command().current_dir(path("")).args(["-O0", "-w", "main.f90", "-o", "main"]))?;
    let mut program = Command::new(path("main"));
    let stack = libc::rlimit { rlim_cur: 1 << 29, rlim_max: 1 << 29 };
    // SAFETY: that is one system call. The arrays are automatic, and need the room.
    unsafe {
        program.pre_exec(move || match libc::setrlimit(libc::RLIMIT_STACK, &stack) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        })
    };
    output(program.current_dir(path("")))?;
    let written = fs::read(path("out"))?;
    let mut rest = &written[..];
    cases.iter_mut().flat_map(|it| &mut it.runs).for_each(|it| it.read(&mut rest));
    assert!(rest.is_empty());
    Ok(())
}

fn in_a_jit(cases: &[Case]) -> Outcome<Vec<String>> {
    let check = |case: &Case| -> Outcome {
        let rng = &mut fastrand::Rng::with_seed(case.seed);
        let (bits, checks) = (rng.choice(widths()).unwrap(), rng.bool());
        let threads = case.is_large || rng.bool();
        let mut jit = Jit::new()?
            .configure(|it| it.with_vector_bits(bits).with_checks(checks).with_threads(threads));
        let id = jit.define("f", &Statement::prototype(), |f, given| {
            case.statement.emit(f, given[0].scalar()?).map(|()| None)
        })?;
        let function = jit.function::<fn(*const i64)>(id)?;
        for memory in &case.runs {
            let mut rooms =
                Vec::from_iter(memory.pools.iter().map(|it| Fenced::holding(it.bytes.len())));
            for place in [Place::After(0), Place::AtEnd] {
                let pools = Vec::from_iter(
                    rooms
                        .iter_mut()
                        .zip(&memory.pools)
                        .map(|(room, it)| room.put(&it.bytes, place)),
                );
                let mut table = vec![0; memory.table_words()];
                let distances = Vec::from_iter(
                    pools.iter().map(|it| it.as_ptr() as i64 - table.as_ptr() as i64),
                );
                table.copy_from_slice(&memory.table(&distances));
                // SAFETY: the table describes that memory.
                let outcome =
                    unsafe { function.try_call(table.as_ptr()) }.map_err(|it| it.to_string());
                outcome.and_then(|()| memory.check(pools[0])).map_err(|fault| {
                    format!(
                        "{fault}\n{bits} bits, checks {checks}, threads {threads}; {}",
                        memory.describe()
                    )
                })?;
                assert!(
                    pools.iter().zip(&memory.pools).skip(1).all(|(a, b)| **a == b.bytes),
                    "{}",
                    case.blame("an operand changed")
                );
            }
        }
        Ok(())
    };
    Ok(cases.iter().filter_map(|case| check(case).err().map(|fault| case.blame(fault))).collect())
}

fn in_an_object(machine: Option<Machine>, cases: &[Case]) -> Outcome<Vec<String>> {
    let mut there = Elsewhere::new(machine)?;
    for case in cases {
        there.define(|f, table| case.statement.emit(f, table)).map_err(|it| case.blame(it))?;
        for memory in &case.runs {
            let pools = Vec::from_iter(memory.pools.iter().map(|it| (it.ty, &it.bytes[..])));
            there.call(&pools, 0, |distances| memory.table(distances));
        }
    }
    let runs = cases.iter().flat_map(|case| case.runs.iter().map(move |memory| (case, memory)));
    let faults = runs.zip(there.run()?).filter_map(|((case, memory), result)| {
        Some(case.blame(format!("{}\n{}", memory.check(&result).err()?, memory.describe())))
    });
    Ok(faults.collect())
}
