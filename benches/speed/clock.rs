//! Processor time, which other work on the machine disturbs less than it does the wall clock.

/// Nanoseconds that this thread spends in `work`, and its result.
pub fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = now();
    let result = work();
    ((now() - start) as f64, result)
}

fn now() -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// The least of several measurements.
pub fn least(
    times: usize,
    mut measure: impl FnMut() -> crate::Outcome<f64>,
) -> crate::Outcome<f64> {
    (0..times).try_fold(f64::INFINITY, |least, _| Ok(measure()?.min(least)))
}

/// Nanoseconds, to three figures.
pub fn show(time: f64) -> String {
    let units = [(1e6, "ms"), (1e3, "µs")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| time >= *scale).unwrap_or((1.0, "ns"));
    let number = time / scale;
    format!("{number:.*} {unit}", usize::from(number < 100.0) + usize::from(number < 10.0))
}
