//! Turns the files on the command line into FIR, with Flang's front end.

use std::{
    collections::VecDeque,
    ffi::OsString,
    fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use super::flang::{self, Process, Translation};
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
}

impl FrontEnd {
    pub fn read(&self, files: &[PathBuf], types: Types) -> Outcome<Vec<Input>> {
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
            self.translate_all(&sources, types, &mut inputs)?;
        }
        Ok(inputs)
    }

    /// A file that uses modules from later files waits until they are there. Flang names all that
    /// it lacks at once, but for a submodule's parent, so no file has more than three turns.
    fn translate_all(
        &self,
        files: &[&PathBuf],
        types: Types,
        inputs: &mut Vec<Input>,
    ) -> Outcome<()> {
        let modules = tempfile::tempdir()
            .map_err(|cause| format!("cannot make a temporary directory for modules: {cause}"))?;
        let mut queue: VecDeque<_> =
            files.iter().map(|file| (*file, Vec::new(), Vec::new())).collect();
        let is_there = |name: &String| modules.path().join(name).exists();
        while let Some(ready) =
            queue.iter().position(|(_, missing, _)| missing.iter().all(is_there))
            && let Some((file, ..)) = queue.remove(ready)
        {
            let output = self.translate(file, types, modules.path())?;
            let diagnostics = String::from_utf8_lossy(&output.diagnostics);
            let missing = missing_modules(&diagnostics);
            if output.fir.is_none() && !missing.iter().all(is_there) {
                queue.push_back((file, missing, output.diagnostics));
                continue;
            }
            // Flang aborts, and may advise an option that this command does not have.
            if let Some(place) = diagnostics
                .lines()
                .find(|line| line.contains("-fcoarray") || line.contains("implemented: coarray"))
                .and_then(place_in)
            {
                return Err(format!("{place}: coarrays are not supported").into());
            }
            if types != Types::AllAgain || output.fir.is_none() {
                // Diagnostics that nobody reads are no reason to stop.
                let _ = io::stderr().write_all(&output.diagnostics);
            }
            inputs.push(Input {
                name: format!("the FIR of {}", file.display()),
                generated: true,
                fir: output
                    .fir
                    .ok_or_else(|| format!("Flang could not compile {}", file.display()))?,
                _process: Some(output.process),
            });
        }
        if !queue.is_empty() {
            // Any of them may be the cause of the others' trouble.
            queue.iter().for_each(|(.., diagnostics)| _ = io::stderr().write_all(diagnostics));
            let names: Vec<_> = queue.iter().map(|(file, ..)| file.to_string_lossy()).collect();
            return Err(format!("Flang could not compile {}", names.join(", ")).into());
        }
        if files.len() == 1 { Ok(()) } else { self.refuse_stale(modules.path()) }
    }

    /// Flang would have overwritten a module file from an earlier build. Here it reads it instead.
    fn refuse_stale(&self, modules: &Path) -> Outcome<()> {
        for fresh in fs::read_dir(modules)? {
            let (fresh, here) = (fresh?, PathBuf::from("."));
            let text = fs::read(fresh.path())?;
            let mut others = [&here]
                .into_iter()
                .chain(&self.include)
                .map(|folder| folder.join(fresh.file_name()));
            if let Some(stale) = others.find(|other| fs::read(other).is_ok_and(|old| old != text)) {
                return Err(format!(
                    "{} is out of date, and Flang would read it in place of its source; delete it",
                    stale.display()
                )
                .into());
            }
        }
        Ok(())
    }

    fn translate(&self, file: &Path, types: Types, modules: &Path) -> Outcome<Translation> {
        let mut arguments: Vec<OsString> = ["-fc1", "-emit-fir", "-o", "-"].map(Into::into).into();
        for option in ["op-generic", "debuginfo", "local-scope"] {
            arguments.extend(["-mmlir".into(), format!("--mlir-print-{option}").into()]);
        }
        arguments.extend(directive_options(&read_file(file)?).map(Into::into));
        arguments.extend(["-module-dir".into(), modules.into()]);
        arguments.extend(self.include.iter().flat_map(|folder| ["-I".into(), literal(folder)]));
        arguments.extend(self.define.iter().flat_map(|macro_| ["-D".into(), macro_.clone()]));
        arguments.push(literal(file));

        if types == Types::Own {
            let lean = [&arguments[..], &["-mmlir".into(), OWN_TYPES_ONLY.into()]].concat();
            let output = flang::translate(&lean)?;
            // An older Flang lacks the option.
            if !String::from_utf8_lossy(&output.diagnostics).contains(OWN_TYPES_ONLY) {
                return Ok(output);
            }
        }
        flang::translate(&arguments)
    }
}

/// Flang would read these directives as comments. Turned on, they are refused by name and line.
fn directive_options(source: &[u8]) -> impl Iterator<Item = &'static str> {
    let uses = |sentinel: &[u8]| {
        source.split(|byte| *byte == b'\n').any(|line| {
            let comment = match line {
                [b'c' | b'C' | b'*', rest @ ..] => Some(rest),
                _ => line.trim_ascii_start().strip_prefix(b"!"),
            };
            comment.and_then(|text| text.get(..5)).is_some_and(|s| s.eq_ignore_ascii_case(sentinel))
        })
    };
    let options = [(b"$omp ", "-fopenmp"), (b"$acc ", "-fopenacc")];
    options.into_iter().filter(move |(sentinel, _)| uses(*sentinel)).map(|(_, option)| option)
}

/// The module files that Flang looked for in vain.
fn missing_modules(diagnostics: &str) -> Vec<String> {
    let name = |line: &str| {
        let rest = line.split_once("module file for")?.1.split_once("Source file '")?.1;
        Some(rest.split_once('\'')?.0.to_owned())
    };
    diagnostics.lines().filter_map(name).collect()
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

fn read_file(path: &Path) -> Outcome<Vec<u8>> {
    let read = || {
        let (file, mut bytes) = (fs::File::open(path)?, Vec::new());
        if file.metadata()?.len() > fir::MAX_BYTES as u64 {
            return Err(io::Error::other(format!("a file has {} bytes at most", fir::MAX_BYTES)));
        }
        file.take(fir::MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    read().map_err(|cause| format!("cannot read {}: {cause}", path.display()).into())
}
