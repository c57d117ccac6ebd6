//! The file `/tmp/perf-PID.map`, from which Linux's `perf` names samples in generated code.

use std::{env, sync::LazyLock};

use super::code_map::Code;

/// The file outlives the process, so it is written only on request. `perf record` sets
/// `PERF_BUILDID_DIR` for the program that it starts.
pub(super) fn is_wanted() -> bool {
    static IS_WANTED: LazyLock<bool> = LazyLock::new(|| match env::var_os("FORTLIFT_PERF_MAP") {
        Some(choice) => choice == "1",
        None => env::var_os("PERF_BUILDID_DIR").is_some(),
    });
    cfg!(target_os = "linux") && *IS_WANTED
}

pub(super) fn add(functions: &[Code]) {
    if is_wanted() {
        // A program must run the same when it is profiled, so it does without a map it cannot write.
        #[cfg(target_os = "linux")]
        append(functions).ok();
    }
}

#[cfg(target_os = "linux")]
fn append(functions: &[Code]) -> std::io::Result<()> {
    use std::io::{ErrorKind, Write};
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

    // Anyone can put a link or a pipe under that name.
    let mut file = (std::fs::File::options().create(true).append(true).mode(0o600))
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(format!("/tmp/perf-{}.map", std::process::id()))?;
    let about = file.metadata()?;
    // SAFETY: it only answers a question.
    if !about.is_file() || about.nlink() != 1 || about.uid() != unsafe { libc::geteuid() } {
        return Err(ErrorKind::PermissionDenied.into());
    }
    let line = |Code { start, length, name, .. }: &Code| {
        format!("{start:x} {length:x} {}\n", crate::host::spelling::procedure(name).escape_debug())
    };
    file.write_all(functions.iter().map(line).collect::<String>().as_bytes())
}
