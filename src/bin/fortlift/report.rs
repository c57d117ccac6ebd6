//! What `fortlift run` says when a program fails.

use std::fmt::Write as _;
use std::io::{self, BufRead, BufReader, Write as _};
use std::{fs::File, path::Path};

use fortlift::host::{Failure, FailureKind, StackFrame};

/// Reports a failure, and ends the process by the signal that would have ended a program of its own.
pub fn end_with(failure: &Failure) -> ! {
    // SAFETY: it writes out what the program's C code has printed.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    // A closed standard error is no reason to end otherwise.
    _ = io::stderr().write_all(text(failure).as_bytes());
    let signal = match failure.kind() {
        FailureKind::InvalidAddress | FailureKind::StackOverflow => libc::SIGSEGV,
        FailureKind::DivisionByZero | FailureKind::FloatingPoint => libc::SIGFPE,
        FailureKind::Trap => libc::SIGILL,
        _ => libc::SIGABRT,
    };
    // SAFETY: the process is to end.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    std::process::abort()
}

fn text(failure: &Failure) -> String {
    let all = failure.backtrace();
    let frames: Vec<_> = all.iter().filter(|frame| is_the_users(frame)).collect();
    let own = failure.file().map(String::from).zip(failure.line());
    let position = own.or_else(|| frames.iter().find_map(|frame| frame.position.clone()));
    let place =
        position.as_ref().map(|(file, line)| format!("({file}:{line})")).unwrap_or_default();
    let mut text =
        format!("\nfatal Fortran runtime error{place}: {}\n", cause(failure, all.first()));
    if let Some((line, source)) =
        position.and_then(|(file, line)| Some((line, source_line(&file, line)?)))
    {
        _ = writeln!(text, "{line:6} | {}", source.trim_end());
    }
    // Recursion repeats a frame.
    for calls in frames.chunk_by(|one, next| one.to_string() == next.to_string()) {
        let again =
            if calls.len() > 1 { format!(", {} times", calls.len()) } else { String::new() };
        _ = writeln!(text, "  in {}{again}", calls[0]);
    }
    if frames.last().is_some_and(|last| last.symbol.as_deref() != Some("_QQmain")) {
        text += "  ...\n";
    }
    text
}

fn cause(failure: &Failure, innermost: Option<&StackFrame>) -> String {
    // The backtrace spells the procedure better.
    let symbol =
        innermost.filter(|it| it.library.is_none()).and_then(|frame| frame.symbol.as_ref());
    let suffix = symbol.map(|symbol| format!(" in {symbol}")).unwrap_or_default();
    let message = failure.message().strip_suffix(&suffix).unwrap_or(failure.message());
    match failure.kind() {
        FailureKind::Abort => "CALL ABORT".into(),
        FailureKind::InvalidAddress => format!("{message}; -fcheck=all may tell why"),
        _ => message.into(),
    }
}

/// Whether it is in the program or its libraries, and not in what serves those.
fn is_the_users(frame: &StackFrame) -> bool {
    let Some(library) = &frame.library else {
        let is_helper = |name: &str| {
            name == "main" || name.starts_with("fortlift.") || name.starts_with("run.")
        };
        return frame.symbol.as_deref().is_some_and(|name| !is_helper(name));
    };
    let (path, own) = (Path::new(library), std::env::current_exe().ok());
    let is_runtime = path
        .parent()
        .and_then(Path::file_name)
        .is_some_and(|it| it.as_encoded_bytes().starts_with(b"runtime-"));
    let is_fortrans = frame.procedure() != frame.symbol || frame.position.is_some();
    is_fortrans && !is_runtime && path.canonicalize().ok() != own
}

fn source_line(file: &str, line: u32) -> Option<String> {
    let file = Path::new(file).is_file().then(|| File::open(file).ok())??;
    let text = BufReader::new(file).split(b'\n').nth(line.checked_sub(1)? as usize)?.ok()?;
    Some(String::from_utf8_lossy(&text).trim_start_matches('\u{feff}').into())
}
