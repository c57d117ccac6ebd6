//! The limit on a process's addresses, which counts those that are only reserved.

/// The most bytes for a reservation that may take one part in so many of what `ulimit -v` allows.
pub fn share(parts: usize) -> usize {
    (limit() / parts) & !0xffff
}

#[cfg(unix)]
fn limit() -> usize {
    let mut space = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: it only answers a question.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut space) };
    usize::try_from(space.rlim_cur).unwrap_or(usize::MAX)
}

#[cfg(not(unix))]
fn limit() -> usize {
    usize::MAX
}
