//! Removes a build's temporary files when Ctrl-C, or its like, ends the command.

/// Does `work`. A signal that comes meanwhile still ends the process, but tidily.
#[cfg(unix)]
pub fn tidily<T>(work: impl FnOnce() -> T) -> T {
    use std::io::{Read, Write};
    use std::os::fd::AsRawFd;
    use std::sync::atomic::{AtomicI32, Ordering};

    static PIPE: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn hear(signal: i32) {
        // SAFETY: `write` may be called in a handler, and reads one byte.
        unsafe {
            libc::write(PIPE.load(Ordering::Relaxed), std::ptr::from_ref(&(signal as u8)).cast(), 1)
        };
    }

    let Ok((mut reader, mut writer)) = std::io::pipe() else { return work() };
    PIPE.store(writer.as_raw_fd(), Ordering::Relaxed);
    let watch = move || {
        let mut signal = [0];
        if reader.read_exact(&mut signal).is_ok() && signal != [0] {
            // SAFETY: the signal then does what it would have done at first.
            fortlift::compiler::remove_temporary_files(|| unsafe {
                libc::signal(signal[0].into(), libc::SIG_DFL);
                libc::raise(signal[0].into());
            });
        }
    };
    let Ok(watcher) = std::thread::Builder::new().stack_size(256 << 10).spawn(watch) else {
        return work();
    };
    // SAFETY: the handler only writes to the pipe. A signal that was ignored stays so.
    let before = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].map(|signal| unsafe {
        let old = libc::signal(signal, libc::SIG_IGN);
        if old != libc::SIG_IGN {
            libc::signal(signal, hear as *const () as usize);
        }
        (signal, old)
    });
    let result = work();
    // SAFETY: each is as it was.
    before.into_iter().for_each(|(signal, old)| _ = unsafe { libc::signal(signal, old) });
    // If the signal has ended Flang too, this waits for the watcher to end the process.
    _ = writer.write_all(&[0]).map(|()| watcher.join());
    result
}

#[cfg(not(unix))]
pub fn tidily<T>(work: impl FnOnce() -> T) -> T {
    work()
}
