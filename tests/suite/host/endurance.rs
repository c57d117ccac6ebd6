//! Memory stays flat, and threads share one configuration.

use std::{fs, sync::Barrier, thread};

use fortlift::host::{BorrowedArray, Jit, Order};

use super::guards::{check_body, fail, failures};
use super::{arrays::transpose, sum_body, sum_prototype, unary};
use crate::support::{jit::runtime, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, [GCC, FLANG, RUNTIME]: recovered_errors_leave_memory_flat);
    tests!(suite, [GCC, RUNTIME]:
        compiling_and_dropping_leaves_memory_flat,
        owned_arrays_free_themselves,
        eight_threads_share_one_configuration,
    );
}

/// Bytes in use from `malloc`, and pages of address space.
pub(super) fn footprint() -> Outcome<[usize; 2]> {
    let pages =
        fs::read_to_string("/proc/self/statm")?.split(' ').next().ok_or("statm")?.parse()?;
    // SAFETY: it only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() };
    Ok([heap.uordblks + heap.hblkhd, pages])
}

/// Repeats a step 10,000 times, alone in a process. One leaked allocation a step would be 320 kB.
fn stays_flat<Step: FnMut() -> Outcome>(
    test: &str,
    prepare: impl FnOnce() -> Outcome<Step>,
) -> Outcome {
    if let Some(mut child) = in_child(&format!("host::endurance::{test}"))? {
        // What a thread's cache holds would count as in use.
        child.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
        return output(&mut child).map(|printed| assert!(printed.contains("1 passed")));
    }
    let mut step = prepare()?;
    (0..100).try_for_each(|_| step())?;
    let before = footprint()?;
    (0..10_000).try_for_each(|_| step())?;
    let after = footprint()?;
    println!("heap bytes and pages: {before:?}, then {after:?}");
    assert!(after[0] <= before[0] + 4096 && after[1] <= before[1] + 64);
    Ok(())
}

fn recovered_errors_leave_memory_flat() -> Outcome {
    stays_flat("recovered_errors_leave_memory_flat", || {
        let mut jit = Jit::new()?;
        let check = jit.define("check", &unary(), check_body)?;
        let check = jit.function::<fn(i64) -> i64>(check)?;
        Ok(move || {
            // SAFETY: it touches no memory.
            assert!(unsafe { check.try_call(1) }.is_err());
            // STOP, ERROR STOP, a bad DIM and a bad READ: none has allocated anything of its own.
            [2, 6, 9, 12].into_iter().try_for_each(|way| fail(failures(), way).map(drop))
        })
    })
}

fn compile_and_run(mut jit: Jit, number: i32) -> Outcome {
    let id = jit.define("sum", &sum_prototype(), sum_body)?;
    let sum = jit.function::<fn(*const i32, i32) -> i32>(id)?;
    // SAFETY: it reads four integers.
    unsafe {
        assert_eq!(sum.try_call([number; 4].as_ptr(), 0), Ok(4 * number));
        let failure = sum.try_call([0; 4].as_ptr(), number).unwrap_err();
        assert!(failure.message().contains(&format!("DIM={number} ")), "{failure}");
    }
    Ok(())
}

fn compiling_and_dropping_leaves_memory_flat() -> Outcome {
    stays_flat("compiling_and_dropping_leaves_memory_flat", || {
        let runtime = runtime(22)?;
        let quick = [("opt_level", "none"), ("enable_verifier", "false")];
        Ok(move || compile_and_run(Jit::with_flags(&quick)?.with_runtime(&runtime), 5))
    })
}

fn owned_arrays_free_themselves() -> Outcome {
    stays_flat("owned_arrays_free_themselves", || {
        let runtime = runtime(22)?;
        Ok(move || {
            let matrix = BorrowedArray::from(&[1, 2][..]).reshaped(&[1, 2], Order::ColumnMajor)?;
            transpose::<i32>(&runtime, &matrix).map(|result| assert_eq!(result.shape(), [2, 1]))
        })
    })
}

fn eight_threads_share_one_configuration() -> Outcome {
    let runtime = runtime(22)?;
    let codegen = Jit::new()?.codegen().clone().with_runtime(&runtime).with_checks(true);
    let start = Barrier::new(8);
    let work = |thread: i32| {
        start.wait();
        (2..52).try_for_each(|round| {
            let jit = Jit::new()?.with_runtime(&runtime).configure(|_| codegen.clone());
            compile_and_run(jit, 100 * thread + round)
        })
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no panic"))
    })
}
