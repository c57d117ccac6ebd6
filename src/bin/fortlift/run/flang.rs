//! One run of Flang's front end.

use std::{
    env,
    ffi::OsString,
    io::{self, BufRead, BufReader, Read, Seek},
    process::{Child, Command, Stdio},
};

use crate::{Outcome, fir};

pub struct Translation {
    /// `None` if Flang failed.
    pub fir: Option<Vec<u8>>,
    pub diagnostics: Vec<u8>,
    pub process: Process,
}

/// Flang takes a tenth of its time to exit, and its FIR can be compiled meanwhile. This waits for it
/// when dropped.
pub struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

/// The programs to try as Flang, in order.
pub fn compilers() -> Vec<OsString> {
    let chosen = env::var_os("FORTLIFT_FLANG").filter(|name| !name.is_empty());
    chosen.map_or_else(|| vec!["flang-22".into(), "flang".into()], |name| vec![name])
}

pub fn translate(arguments: &[OsString]) -> Outcome<Translation> {
    // Unlike a pipe, a file needs no reader while Flang runs. It has no name.
    let mut log = tempfile::tempfile()
        .map_err(|cause| format!("cannot make a temporary file for Flang's messages: {cause}"))?;
    let mut process = Process(spawn(arguments, &log)?);
    let (fir, is_whole) = read_module(process.0.stdout.take().ok_or("Flang has no output")?)?;
    if fir.len() > fir::MAX_BYTES {
        return Err(format!("FIR is limited to {} bytes", fir::MAX_BYTES).into());
    }
    // It prints its messages first, and never fails without one.
    let succeeded = (is_whole && log.metadata()?.len() == 0) || process.0.wait()?.success();
    let mut diagnostics = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut diagnostics))?;
    Ok(Translation { fir: succeeded.then_some(fir), diagnostics, process })
}

fn spawn(arguments: &[OsString], log: &std::fs::File) -> Outcome<Child> {
    let names = compilers();
    for name in &names {
        let mut command = Command::new(name);
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped());
        match command.stderr(log.try_clone()?).spawn() {
            Ok(child) => return Ok(child),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => return Err(format!("cannot run {}: {cause}", name.display()).into()),
        }
    }
    let names: Vec<_> = names.iter().map(|name| name.to_string_lossy()).collect();
    Err(format!(
        "Fortran source needs Flang 22, but {} was not found. Install Debian's flang-22, or set \
         FORTLIFT_FLANG to its path",
        names.join(" or ")
    )
    .into())
}

/// Reads up to the end of the module, or else of the stream; and says whether it was the former.
fn read_module(stream: impl Read) -> io::Result<(Vec<u8>, bool)> {
    let (mut stream, mut text) = (BufReader::with_capacity(1 << 16, stream), Vec::new());
    while text.len() <= fir::MAX_BYTES && !stream.fill_buf()?.is_empty() {
        text.extend(stream.buffer());
        stream.consume(stream.buffer().len());
        // Only the module's own last line is not indented, and it ends with the module's location.
        let last_line = || text.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        if text.ends_with(b"\":0:0)") && last_line().starts_with(b"})") {
            return Ok((text, true));
        }
    }
    Ok((text, false))
}
