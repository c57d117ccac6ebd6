//! Turns the files on the command line into FIR, with Flang's front end.

use std::{
    collections::{BTreeSet, VecDeque},
    ffi::OsString,
    fs,
    io::{self, Read, Write},
    path::{self, Path, PathBuf},
};

use super::flang::{Flang, Process, Translation};
use super::modules::{self, Modules};
use crate::{Outcome, fir};

/// Leaves out the descriptions of other modules' types. Flang would print those of `C_PTR` and
/// `C_FUNPTR` for any file with a derived type, which takes it longer than all the rest of a small one.
const OWN_TYPES_ONLY: &str = "--skip-external-rtti-definition";

/// Which derived types a file's FIR is to describe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Types {
    /// Its own, which are nearly always enough, with those of the other files.
    Own,
    /// All that it can name.
    All,
    /// The same at a second try, when Flang's warnings have been shown.
    AllAgain,
}

/// The FIR of one file.
pub struct Input {
    /// What to call the text in a message.
    pub name: String,
    /// Whether the front end wrote it.
    pub generated: bool,
    fir: Vec<u8>,
    _process: Option<Process>,
}

impl Input {
    pub fn parse(&self) -> Outcome<fir::Unit<'_>> {
        fir::Unit::parse(&self.fir).map_err(|error| format!("{}:{error}", self.name).into())
    }
}

/// The options that pass through to Flang.
#[derive(clap::Args)]
pub struct FrontEnd {
    /// Look in DIR for included files and modules
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Define a macro for the preprocessor
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<OsString>,
    /// A compiler's `-f` options, taken only to say why they are refused.
    #[arg(short = 'f', hide = true)]
    features: Vec<String>,
}

/// A source's last run of Flang.
struct Attempt<'a> {
    file: &'a Path,
    output: Translation,
    /// The module files that it failed for want of, and that no source has made.
    lacking: Vec<String>,
}

impl FrontEnd {
    pub fn read(&self, files: &[PathBuf], types: Types) -> Outcome<Vec<Input>> {
        if let Some(feature) = self.features.first() {
            return Err(refusal_of(feature).into());
        }
        let is_fir = |file: &&PathBuf| {
            file.extension().is_some_and(|end| {
                end.eq_ignore_ascii_case("fir") || end.eq_ignore_ascii_case("mlir")
            })
        };
        let (texts, sources): (Vec<_>, Vec<_>) = files.iter().partition(is_fir);
        let mut inputs = Vec::new();
        for file in texts {
            inputs.push(Input {
                name: file.display().to_string(),
                generated: false,
                fir: read_file(file)?,
                _process: None,
            });
        }
        if !sources.is_empty() {
            inputs.extend(self.translate_all(&sources, types)?);
        }
        Ok(inputs)
    }

    /// A source that comes before one whose module it uses may read an earlier build's file for it.
    /// If that proves to differ, all are compiled again. Each round puts at least one more right.
    fn translate_all(&self, files: &[&PathBuf], types: Types) -> Outcome<Vec<Input>> {
        files.iter().try_for_each(|file| open_file(file).map(drop))?;
        let (flang, modules) = (Flang::find()?, Modules::new(&self.include)?);
        let mut attempts = Vec::new();
        for round in 1..=files.len() {
            let before = modules.contents()?;
            attempts = self.translate_each(&flang, files, types, &modules)?;
            if round == files.len() || !modules.may_have_misled(&before)? {
                break;
            }
        }
        if attempts.iter().any(|attempt| attempt.output.fir.is_none()) {
            return Err(explain_failure(&attempts, &modules).into());
        }
        let input = |Attempt { file, output, .. }: Attempt<'_>| {
            if types != Types::AllAgain {
                show(&output);
            }
            Input {
                name: format!("the FIR of {}", file.display()),
                generated: true,
                fir: output.fir.unwrap_or_default(),
                _process: Some(output.process),
            }
        };
        Ok(attempts.into_iter().map(input).collect())
    }

    /// A file that uses modules from later files waits until they are there. Flang names all that
    /// it lacks at once, but for a submodule's parent, so no file has more than three turns.
    fn translate_each<'a>(
        &self,
        flang: &Flang,
        files: &[&'a PathBuf],
        types: Types,
        modules: &Modules<'_>,
    ) -> Outcome<Vec<Attempt<'a>>> {
        let mut untried = files.iter().map(|file| file.as_path());
        let (mut done, mut waiting) = (Vec::new(), VecDeque::new());
        let is_ready =
            |attempt: &Attempt<'_>| attempt.lacking.iter().all(|name| modules.is_made(name));
        while let Some(file) = untried
            .next()
            .or_else(|| Some(waiting.remove(waiting.iter().position(is_ready)?)?.file))
        {
            let output = self.translate(flang, file, types, modules)?;
            let mut lacking = modules::lacking(&output.diagnostics);
            lacking.retain(|name| output.fir.is_none() && !modules.is_made(name));
            let attempt = Attempt { file, output, lacking };
            if attempt.lacking.is_empty() { done.push(attempt) } else { waiting.push_back(attempt) }
        }
        done.extend(waiting);
        Ok(done)
    }

    fn translate(
        &self,
        flang: &Flang,
        file: &Path,
        types: Types,
        modules: &Modules<'_>,
    ) -> Outcome<Translation> {
        let mut arguments: Vec<OsString> = ["-emit-fir", "-o", "-"].map(Into::into).into();
        for option in ["op-generic", "debuginfo", "local-scope"] {
            arguments.extend(["-mmlir".into(), format!("--mlir-print-{option}").into()]);
        }
        // Flang looks for a module in its current directory, then in the `-I` ones. It is moved only
        // when it must be, since `__FILE__` and its messages then have absolute paths.
        let directory = modules.is_any_hidden()?.then(|| modules.directory());
        let name = |path: &Path| match directory {
            Some(_) => path::absolute(path).map(OsString::from),
            None => Ok(literal(path)),
        };
        arguments.extend(["-module-dir".into(), name(modules.directory())?]);
        let first = [modules.directory()].into_iter().chain(directory.map(|_| Path::new(".")));
        for folder in first.chain(self.include.iter().map(PathBuf::as_path)) {
            arguments.extend(["-I".into(), name(folder)?]);
        }
        arguments.extend(self.define.iter().flat_map(|macro_| ["-D".into(), macro_.clone()]));
        arguments.push(name(file)?);

        if types == Types::Own {
            let lean = [&arguments[..], &["-mmlir".into(), OWN_TYPES_ONLY.into()]].concat();
            let output = flang.translate(&lean, directory)?;
            // An older Flang lacks the option.
            if !String::from_utf8_lossy(&output.diagnostics).contains(OWN_TYPES_ONLY) {
                return Ok(output);
            }
        }
        flang.translate(&arguments, directory)
    }
}

fn refusal_of(feature: &str) -> String {
    let extension = match feature {
        _ if feature.starts_with("openmp") => "OpenMP",
        "openacc" => "OpenACC",
        _ => return format!("there is no option -f{feature}; see `fortlift run --help`"),
    };
    format!(
        "{extension} is not supported. Without -f{feature} its directives are comments, and the program runs serially"
    )
}

/// Diagnostics that nobody reads are no reason to stop.
fn show(output: &Translation) {
    let _ = io::stderr().write_all(&output.diagnostics);
}

/// Shows Flang's diagnostics where they help, and gives the last line.
fn explain_failure(attempts: &[Attempt<'_>], modules: &Modules<'_>) -> String {
    let mut failed: Vec<_> =
        attempts.iter().filter(|attempt| attempt.output.fir.is_none()).collect();
    // The others may only be waiting for these.
    if failed.iter().any(|attempt| attempt.lacking.is_empty()) {
        failed.retain(|attempt| attempt.lacking.is_empty());
    }
    let mut of_gfortran = BTreeSet::new();
    for Attempt { output, lacking, .. } in &failed {
        // Flang aborts, and may advise an option that this command does not have.
        if let Some(place) = String::from_utf8_lossy(&output.diagnostics)
            .lines()
            .find(|line| line.contains("-fcoarray") || line.contains("implemented: coarray"))
            .and_then(place_in)
        {
            return format!("{place}: coarrays are not supported");
        }
        // Of such a file, Flang has a complaint for each byte.
        let unreadable: Vec<_> =
            lacking.iter().filter_map(|name| modules.of_gfortran(name)).collect();
        if unreadable.is_empty() {
            show(output);
        }
        of_gfortran.extend(unreadable.iter().map(|path| path.display().to_string()));
    }
    if of_gfortran.is_empty() {
        let names: Vec<_> = failed.iter().map(|attempt| attempt.file.to_string_lossy()).collect();
        return format!("Flang could not compile {}", names.join(", "));
    }
    format!(
        "gfortran wrote {}, which Flang cannot read; give the source of every module that the program uses",
        Vec::from_iter(of_gfortran).join(", ")
    )
}

/// `file:line`, from a diagnostic with `loc("file":line:column)`.
fn place_in(diagnostic: &str) -> Option<String> {
    let (file, rest) = diagnostic.split_once("loc(\"")?.1.split_once("\":")?;
    Some(format!("{file}:{}", rest.split_once(':')?.0))
}

/// A path that Flang cannot take for an option or a response file.
fn literal(path: &Path) -> OsString {
    match path.as_os_str().as_encoded_bytes() {
        [b'-' | b'@', ..] => Path::new(".").join(path).into(),
        _ => path.into(),
    }
}

fn open_file(path: &Path) -> Outcome<fs::File> {
    let open = || {
        let file = fs::File::open(path)?;
        if file.metadata()?.len() > fir::MAX_BYTES as u64 {
            return Err(io::Error::other(format!("a file has {} bytes at most", fir::MAX_BYTES)));
        }
        Ok(file)
    };
    open().map_err(|cause| cannot_read(path, &cause).into())
}

fn read_file(path: &Path) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = open_file(path)?.take(fir::MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|cause| cannot_read(path, &cause).into())
}

fn cannot_read(path: &Path, cause: &io::Error) -> String {
    format!("cannot read {}: {cause}", path.display())
}
