//! Turns a build's files into FIR, with Flang's front end.

mod diagnostics;
mod modules;
mod order;
mod process;
pub mod release;
mod sources;

use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{self, Path, PathBuf},
};

use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result, error};
pub use modules::Contents;
use modules::Modules;
use order::Scanned;
pub use process::find_flang;
use process::{Flang, Process, Translation};
pub use sources::Source;
use sources::{Staged, cannot_read};

/// Leaves out the descriptions of other modules' types. Flang would print those of `C_PTR` and
/// `C_FUNPTR` for any file with a derived type, which takes it longer than all the rest of a small one.
const OWN_TYPES_ONLY: &str = "--skip-external-rtti-definition";

/// What Flang is to print for each file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    /// FIR that describes only the file's own derived types. With those of the other files, they
    /// are nearly always enough.
    LeanFir,
    /// FIR that describes all the types that it can name.
    Fir,
    /// Its table of symbols.
    Symbols,
}

impl Product {
    fn arguments(self) -> Vec<OsString> {
        if self == Self::Symbols {
            return vec!["-fdebug-dump-symbols".into()];
        }
        let printing =
            ["--mlir-print-op-generic", "--mlir-print-debuginfo", "--mlir-print-local-scope"];
        let options = printing.into_iter().chain((self == Self::LeanFir).then_some(OWN_TYPES_ONLY));
        let options = options.flat_map(|option| ["-mmlir", option]);
        ["-emit-fir", "-o", "-"].into_iter().chain(options).map(Into::into).collect()
    }
}

/// The product of one file.
pub struct Input {
    /// What to call the text in a message.
    pub name: String,
    /// Whether the front end wrote it.
    pub generated: bool,
    pub text: Vec<u8>,
    pub warnings: Vec<Diagnostic>,
    _process: Option<Process>,
}

/// The options that pass through to Flang.
#[derive(Clone, Debug, Default)]
pub struct FrontEnd {
    pub include: Vec<PathBuf>,
    pub define: Vec<OsString>,
}

impl FrontEnd {
    /// Also gives the module files that the sources make.
    pub fn read(&self, sources: &[Source], product: Product) -> Result<(Vec<Input>, Contents)> {
        let staged = Staged::new(sources)?;
        let (mut inputs, mut scanned) = (Vec::new(), Vec::new());
        for file in &staged.files {
            if !file.is_fir {
                scanned.push(Scanned::new(file));
            } else if product != Product::Symbols {
                let (name, text) = (file.name.clone(), file.text.clone());
                inputs.push(Input {
                    name,
                    generated: false,
                    text,
                    warnings: vec![],
                    _process: None,
                });
            }
        }
        if scanned.is_empty() {
            return Ok((inputs, Contents::new()));
        }
        let include = [&staged.module_folders[..], &self.include].concat();
        let (this, modules) =
            (Self { include: include.clone(), ..self.clone() }, Modules::new(&include)?);
        inputs.extend(this.translate_all(&order::sort(scanned), product, &modules)?);
        Ok((inputs, modules.contents()?))
    }

    /// One round is enough unless the scan has missed a USE. That source then fails, or reads an
    /// earlier build's module file. Each further round puts at least one more source right.
    fn translate_all(
        &self,
        sources: &[Scanned<'_>],
        product: Product,
        modules: &Modules<'_>,
    ) -> Result<Vec<Input>> {
        let flang = Flang::find()?;
        // Each source's last run, and how many module files there were after it.
        let mut runs: Vec<(Translation, usize)> = Vec::new();
        let is_final = |run: &(Translation, usize), made| run.0.fir.is_some() || run.1 == made;
        for round in 1..=sources.len() {
            let before = modules.contents()?;
            let mut earlier = std::mem::take(&mut runs).into_iter();
            for source in sources {
                runs.push(match earlier.next() {
                    Some(run) if is_final(&run, modules.count()?) => run,
                    _ => (
                        self.translate(&flang, &source.file.path, product, modules)?,
                        modules.count()?,
                    ),
                });
            }
            let made = modules.count()?;
            if round < sources.len() && modules.may_have_misled(&before)? {
                runs.clear();
            } else if runs.iter().all(|run| is_final(run, made)) {
                break;
            }
        }
        let (mut inputs, mut failed) = (Vec::new(), Vec::new());
        for (source, (Translation { fir, diagnostics, process }, _)) in sources.iter().zip(runs) {
            let name = format!("the FIR of {}", source.file.name);
            match fir {
                Some(text) => inputs.push(Input {
                    name,
                    generated: true,
                    text,
                    warnings: diagnostics,
                    _process: Some(process),
                }),
                None => failed.push((source, diagnostics)),
            }
        }
        if failed.is_empty() { Ok(inputs) } else { Err(explain_failure(&failed, modules)) }
    }

    fn translate(
        &self,
        flang: &Flang,
        file: &Path,
        product: Product,
        modules: &Modules<'_>,
    ) -> Result<Translation> {
        let mut arguments = product.arguments();
        // Flang looks for a module in its current directory, then in the `-I` ones. It is moved only
        // when it must be, since `__FILE__` and its messages then have absolute paths.
        let directory = modules.is_any_hidden()?.then(|| modules.directory());
        let name = |path: &Path| match directory {
            Some(_) => path::absolute(path).map(OsString::from).map_err(cannot_read(path)),
            None => Ok(literal(path)),
        };
        arguments.extend(["-module-dir".into(), name(modules.directory())?]);
        let first = [modules.directory()].into_iter().chain(directory.map(|_| Path::new(".")));
        for folder in first.chain(self.include.iter().map(PathBuf::as_path)) {
            arguments.extend(["-I".into(), name(folder)?]);
        }
        arguments.extend(self.define.iter().flat_map(|macro_| ["-D".into(), macro_.clone()]));
        arguments.push(name(file)?);
        flang.translate(&arguments, directory)
    }
}

/// An error with those of Flang's diagnostics that help.
fn explain_failure(failed: &[(&Scanned<'_>, Vec<Diagnostic>)], modules: &Modules<'_>) -> Error {
    // A source that needs another's modules says only that they are missing.
    let is_first = |source: &Scanned<'_>| !failed.iter().any(|(other, _)| source.needs(other));
    let is_cycle = !failed.iter().any(|(source, _)| is_first(source));
    let (mut names, mut shown, mut of_gfortran) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (source, diagnostics) in failed.iter().filter(|(source, _)| is_cycle || is_first(source)) {
        // Flang aborts, and may advise an option that is not offered here. It has no error codes.
        let is_coarray =
            |text: &str| text.contains("-fcoarray") || text.contains("implemented: coarray");
        if let Some(Diagnostic { file: Some(file), position: Some((line, _)), .. }) =
            diagnostics.iter().find(|diagnostic| is_coarray(&diagnostic.text))
        {
            return error!(Unsupported, "coarrays are not supported").in_file(file).at(*line, 0);
        }
        // Flang has a complaint for each byte of a module file of gfortran's.
        let unreadable: Vec<_> =
            source.uses.iter().filter_map(|name| modules.of_gfortran(name)).collect();
        if unreadable.is_empty() {
            shown.extend_from_slice(diagnostics);
        }
        of_gfortran.extend(unreadable.iter().map(|path| path.display().to_string()));
        names.push(source.file.name.as_str());
    }
    match Vec::from_iter(of_gfortran).join(", ").as_str() {
        "" => error!(InvalidProgram, "Flang could not compile {}", names.join(", ")),
        files => error!(
            InvalidProgram,
            "gfortran wrote {files}, which Flang cannot read; give the source of every module that the program uses"
        ),
    }
    .with_diagnostics(shown)
}

/// A path that Flang cannot take for an option or a response file.
fn literal(path: &Path) -> OsString {
    match path.as_os_str().as_encoded_bytes() {
        [b'-' | b'@', ..] => Path::new(".").join(path).into(),
        _ => path.into(),
    }
}
