//! Finds Flang's front end, and runs it.

use std::{
    env,
    ffi::OsString,
    io::{self, BufRead, BufReader, Read, Seek},
    path::{self, Path, PathBuf},
    process::{Child, Command, Stdio},
    time::SystemTime,
};

use super::release::{self, NEEDED};
use crate::compiler::{cache, fir::MAX_BYTES};
use crate::error::{Result, ensure, error};

pub struct Translation {
    /// `None` if Flang failed.
    pub fir: Option<Vec<u8>>,
    pub log: String,
    pub process: Process,
}

/// Flang takes a tenth of its time to exit, and its FIR can be compiled meanwhile. This waits for it
/// when dropped.
pub struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        // Its output is all read, so its status no longer matters.
        let _ = self.0.wait();
    }
}

/// The Flang that compiles sources: the program that `FORTLIFT_FLANG` names, or else the first of
/// `flang-22`, `flang-23`, `flang-21` and `flang` on `PATH`.
pub fn find_flang() -> Result<PathBuf> {
    let names = match env::var_os("FORTLIFT_FLANG").filter(|name| !name.is_empty()) {
        Some(name) => vec![name],
        None => ["flang-22", "flang-23", "flang-21", "flang"].map(Into::into).into(),
    };
    names.iter().find_map(|name| locate(name.as_ref())).ok_or_else(|| {
        error!(
            Io,
            "Fortran source needs {NEEDED}, but {} was not found. Install Debian's flang-22, \
             or set FORTLIFT_FLANG to its path",
            names.join(" or ".as_ref()).display()
        )
    })
}

const INTRINSIC_MODULES: &str = "-fintrinsic-modules-path";

/// A Flang of a release that can be used.
#[derive(Hash)]
pub struct Flang {
    program: PathBuf,
    /// The size and time of its file, and the release that it claims, which an upgrade changes.
    identity: (Option<(u64, SystemTime)>, String),
    /// What its driver would tell its front end.
    options: Vec<String>,
}

impl Flang {
    pub fn find() -> Result<Self> {
        let program = find_flang()?;
        let stamp = cache::stamp(&program);
        // These releases need no options, and asking the driver would add a third to the time of a
        // small program. Their release is checked later, in the FIR.
        if program.ends_with("flang-21") || program.ends_with("flang-22") {
            return Ok(Self { program, identity: (stamp, String::new()), options: Vec::new() });
        }
        let mut command = Command::new(&program);
        command.args(["-###", "-fsyntax-only", "-x", "f95", "-"]).stdin(Stdio::null());
        let answer = command.output().map_err(|cause| cannot_run(&program, &cause))?.stderr;
        let answer = String::from_utf8_lossy(&answer);
        match answer.lines().find(|line| line.contains(" version ")) {
            Some(identity) if release::supported(identity).is_some() => Ok(Self {
                program,
                identity: (stamp, identity.into()),
                options: intrinsic_module_options(&answer),
            }),
            identity => Err(error!(
                Unsupported,
                "Fortran source needs {NEEDED}, but {} says: {}\nSet FORTLIFT_FLANG to the path of one",
                program.display(),
                identity.or(answer.lines().next()).map_or("nothing", str::trim)
            )),
        }
    }

    /// Runs the front end, in the current directory unless another is given.
    pub fn translate(
        &self,
        arguments: &[OsString],
        directory: Option<&Path>,
    ) -> Result<Translation> {
        // Unlike a pipe, a file needs no reader while Flang runs. It has no name.
        let mut log = tempfile::tempfile().map_err(|cause| {
            error!(Io, "cannot make a temporary file for Flang's messages: {cause}")
        })?;
        let mut command = Command::new(&self.program);
        command.arg("-fc1").args(&self.options).args(arguments);
        if let Some(directory) = directory {
            command.current_dir(directory);
        }
        let mut run = || {
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log.try_clone()?);
            let mut process = Process(command.spawn()?);
            let (fir, is_whole) =
                read_module(process.0.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?)?;
            // Flang prints its messages before the FIR, and never fails without one. So whole FIR
            // and an empty log mean success, with no need to wait for its exit.
            let succeeded = (is_whole && log.metadata()?.len() == 0) || process.0.wait()?.success();
            let mut text = Vec::new();
            log.rewind().and_then(|()| log.read_to_end(&mut text))?;
            let log = String::from_utf8_lossy(&text).into();
            Ok((fir.len(), Translation { fir: succeeded.then_some(fir), log, process }))
        };
        let (bytes, translation) = run().map_err(|cause| cannot_run(&self.program, &cause))?;
        ensure!(bytes <= MAX_BYTES, Limit, "FIR is limited to {MAX_BYTES} bytes");
        Ok(translation)
    }
}

/// The absolute path of a program, which holds in any directory.
fn locate(name: &Path) -> Option<PathBuf> {
    let found = match name.components().count() {
        1 => env::split_paths(&env::var_os("PATH")?)
            .map(|folder| folder.join(name))
            .find(|it| it.is_file()),
        _ => name.exists().then(|| name.into()),
    };
    path::absolute(found?).ok()
}

fn cannot_run(program: &Path, cause: &io::Error) -> crate::Error {
    error!(Io, "cannot run {}: {cause}", program.display())
}

/// From the commands that `-###` prints: each word is quoted, with `\` before `"`, `\` and `$`.
fn intrinsic_module_options(commands: &str) -> Vec<String> {
    let unquote = |text: &str| {
        let mut rest = text.chars();
        std::iter::from_fn(|| match rest.next()? {
            '"' => None,
            '\\' => rest.next(),
            other => Some(other),
        })
        .collect()
    };
    let option = format!("\"{INTRINSIC_MODULES}\" \"");
    commands
        .split(&option)
        .skip(1)
        .flat_map(|rest| [INTRINSIC_MODULES.into(), unquote(rest)])
        .collect()
}

/// Reads up to the end of the module, or else of the stream; and says whether it was the former.
fn read_module(stream: impl Read) -> io::Result<(Vec<u8>, bool)> {
    let (mut stream, mut text) = (BufReader::with_capacity(1 << 16, stream), Vec::new());
    while text.len() <= MAX_BYTES && !stream.fill_buf()?.is_empty() {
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
