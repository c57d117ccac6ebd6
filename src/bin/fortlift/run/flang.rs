//! Finds Flang's front end, and runs it.

use std::{
    env,
    ffi::OsString,
    io::{self, BufRead, BufReader, Read, Seek},
    path::{self, Path, PathBuf},
    process::{Child, Command, Stdio},
};

use super::release::{self, NEEDED};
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
    chosen.map_or_else(
        || ["flang-22", "flang-23", "flang-21", "flang"].map(Into::into).into(),
        |name| vec![name],
    )
}

const INTRINSIC_MODULES: &str = "-fintrinsic-modules-path";

/// A Flang of a release that can be used.
pub struct Flang {
    program: PathBuf,
    /// What its driver would tell its front end.
    options: Vec<String>,
}

impl Flang {
    pub fn find() -> Outcome<Self> {
        let names = compilers();
        let Some(program) = names.iter().find_map(|name| locate(name.as_ref())) else {
            let names: Vec<_> = names.iter().map(|name| name.to_string_lossy()).collect();
            return Err(format!(
                "Fortran source needs {NEEDED}, but {} was not found. Install Debian's flang-22, \
                 or set FORTLIFT_FLANG to its path",
                names.join(" or ")
            )
            .into());
        };
        // These need no options, and asking takes a third as long as a small program does. Their
        // FIR says which release they really are.
        if program.ends_with("flang-21") || program.ends_with("flang-22") {
            return Ok(Self { program, options: Vec::new() });
        }
        let mut command = Command::new(&program);
        command.args(["-###", "-fsyntax-only", "-x", "f95", "-"]).stdin(Stdio::null());
        let answer = command.output().map_err(|cause| cannot_run(&program, &cause))?.stderr;
        let answer = String::from_utf8_lossy(&answer);
        match answer.lines().find(|line| line.contains(" version ")) {
            Some(identity) if release::supported(identity).is_some() => {
                Ok(Self { program, options: intrinsic_module_options(&answer) })
            }
            identity => Err(format!(
                "Fortran source needs {NEEDED}, but {} says: {}\nSet FORTLIFT_FLANG to the path of one",
                program.display(),
                identity.or(answer.lines().next()).map_or("nothing", str::trim)
            )
            .into()),
        }
    }

    /// Runs the front end, in the current directory unless another is given.
    pub fn translate(
        &self,
        arguments: &[OsString],
        directory: Option<&Path>,
    ) -> Outcome<Translation> {
        // Unlike a pipe, a file needs no reader while Flang runs. It has no name.
        let mut log = tempfile::tempfile().map_err(|cause| {
            format!("cannot make a temporary file for Flang's messages: {cause}")
        })?;
        let mut command = Command::new(&self.program);
        command.arg("-fc1").args(&self.options).args(arguments);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log.try_clone()?);
        if let Some(directory) = directory {
            command.current_dir(directory);
        }
        let mut process =
            Process(command.spawn().map_err(|cause| cannot_run(&self.program, &cause))?);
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

fn cannot_run(program: &Path, cause: &io::Error) -> String {
    format!("cannot run {}: {cause}", program.display())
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
