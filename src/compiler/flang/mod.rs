//! Turns a build's files into FIR, with Flang's front end.

mod cache;
mod diagnostics;
mod modules;
mod process;
pub mod release;
mod scan;
mod schedule;
mod sources;

use std::{
    collections::BTreeSet,
    env,
    ffi::OsString,
    path::{self, Path, PathBuf},
};

use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result, error};
use cache::{Cache, Entry, Key};
pub use modules::Contents;
use modules::{Folder, Leftovers};
pub use process::find_flang;
use process::{Flang, Process};
use scan::Scan;
use schedule::{Job, Run};
pub use sources::Source;
use sources::{File, Staged, cannot_read};

/// Leaves out the descriptions of other modules' types. Flang would print those of `C_PTR` and
/// `C_FUNPTR` for any file with a derived type, which takes it longer than all the rest of a small one.
const OWN_TYPES_ONLY: &str = "--skip-external-rtti-definition";

/// What Flang is to print for each file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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

/// The options that pass through to Flang, and how it is run.
#[derive(Clone, Debug, Default)]
pub struct FrontEnd {
    pub include: Vec<PathBuf>,
    /// As `flang -fc1` spells them.
    pub options: Vec<OsString>,
    /// Where to leave the module files that the sources make.
    pub module_output: Option<PathBuf>,
    pub is_cached: bool,
    /// Hears how many sources are done, and of how many.
    pub progress: Option<fn(usize, usize)>,
}

/// What the runs of one build share.
struct Session<'a> {
    flang: Flang,
    product: Product,
    options: &'a [OsString],
    include: Vec<PathBuf>,
    leftovers: Leftovers,
    cache: Option<Cache>,
}

impl FrontEnd {
    /// Also gives the module files that the sources make.
    pub fn read(&self, sources: &[Source], product: Product) -> Result<(Vec<Input>, Contents)> {
        let mut staged = Staged::new(sources)?;
        let (fir, fortran): (Vec<_>, Vec<_>) = staged.files.drain(..).partition(|file| file.is_fir);
        let given = |File { name, text, .. }| Input {
            name,
            generated: false,
            text,
            warnings: vec![],
            _process: None,
        };
        let mut inputs: Vec<_> =
            fir.into_iter().filter(|_| product != Product::Symbols).map(given).collect();
        if fortran.is_empty() {
            return Ok((inputs, Contents::new()));
        }
        let folders = staged.module_folders.iter().chain(&self.include).chain(&self.module_output);
        let include: Vec<_> = folders.cloned().collect();
        let (flang, leftovers) = (Flang::find()?, Leftovers::new(&include));
        let cache = self.is_cached.then(Cache::open).flatten();
        let session = Session { flang, product, options: &self.options, include, leftovers, cache };

        let job = |file| {
            let scan = session.scan(file);
            Job {
                file,
                makes: scan.makes.clone(),
                uses: scan.uses.clone(),
                scan,
                is_doubted: false,
                run: None,
            }
        };
        let mut jobs: Vec<_> = fortran.iter().map(job).collect();
        let progress = |done| self.progress.iter().for_each(|hear| hear(done, fortran.len()));
        let runner = |job: &Job, modules: &Contents, earlier| session.run(job, modules, earlier);
        schedule::run_all(&mut jobs, &session.leftovers, &runner, &progress)?;
        let runs = || jobs.iter().map(|job| job.run.as_ref());
        if let Some(cache) =
            session.cache.filter(|_| runs().flatten().any(|run| run.process.is_some()))
        {
            cache.trim();
        }
        if !runs().all(|run| run.is_some_and(|run| run.has_succeeded)) {
            return Err(explain_failure(&jobs, &session.leftovers));
        }
        let mut modules = Contents::new();
        for (file, run) in jobs.into_iter().filter_map(|job| Some((job.file, job.run?))) {
            let Run {
                entry: Entry { text, made, .. },
                diagnostics: warnings,
                process: _process,
                ..
            } = run;
            modules.extend(made);
            inputs.push(Input {
                name: format!("the FIR of {}", file.name),
                generated: true,
                text,
                warnings,
                _process,
            });
        }
        if let Some(folder) = self.module_output.as_ref().filter(|_| product != Product::Symbols) {
            modules::write_all(folder, &modules)?;
        }
        Ok((inputs, modules))
    }
}

impl Session<'_> {
    fn scan(&self, file: &File) -> Scan {
        let macros = self.options.join("\n".as_ref()).to_string_lossy().replace("-D\n", "-D");
        Scan::new(&file.path, &file.text, &macros, &self.include)
    }

    fn run(&self, job: &Job, modules: &Contents, earlier: Option<Run>) -> Result<Run> {
        let Job { file, scan, makes, .. } = job;
        // Of the files that earlier builds left, any may be read but those that are hidden.
        let is_hidden = |name: &String| modules.contains_key(name) || makes.contains(name);
        let left =
            self.leftovers.0.iter().flat_map(|(_, all)| all).filter(|(name, _)| !is_hidden(name));
        let moves = self.leftovers.hides_any(modules);
        let place = (env::current_dir().ok(), &self.include, moves);
        let source = (&file.name, &file.text, &scan.included);
        let key = Key::of((
            &self.flang,
            self.product,
            self.options,
            place,
            source,
            modules,
            Vec::from_iter(left),
        ));
        if let Some(earlier) = earlier.filter(|run| run.key == key) {
            return Ok(earlier);
        }
        let cache = self.cache.as_ref().filter(|_| !scan.is_opaque);
        if let Some(entry) = cache.and_then(|cache| cache.fetch(key)) {
            let old = diagnostics::parse(&entry.log)
                .into_iter()
                .map(|it| Diagnostic { is_repeated: true, ..it });
            return Ok(Run {
                key,
                diagnostics: old.collect(),
                entry,
                has_succeeded: true,
                process: None,
            });
        }
        let folder = Folder::new(modules)?;
        let process::Translation { fir, log, process } =
            self.translate(&file.path, folder.path(), moves)?;
        let (has_succeeded, diagnostics) = (fir.is_some(), diagnostics::parse(&log));
        let entry = Entry { text: fir.unwrap_or_default(), log, made: folder.made()? };
        // Flang read the files after we did, and an editor may have come between.
        let is_unchanged = || {
            file.is_unchanged()
                && self.scan(file) == *scan
                && Leftovers::new(&self.include).0 == self.leftovers.0
        };
        if let Some(cache) = cache.filter(|_| has_succeeded && is_unchanged()) {
            cache.keep(key, &entry);
        }
        Ok(Run { key, entry, has_succeeded, diagnostics, process: Some(process) })
    }

    /// Flang looks for a module in its current directory, then in the `-I` ones. It `moves` only when
    /// it must, since `__FILE__` and its messages then have absolute paths.
    fn translate(&self, file: &Path, modules: &Path, moves: bool) -> Result<process::Translation> {
        let name = |path: &Path| match moves {
            true => path::absolute(path).map(OsString::from).map_err(cannot_read(path)),
            false => Ok(literal(path)),
        };
        let mut arguments = [&self.product.arguments(), self.options].concat();
        arguments.extend(["-module-dir".into(), name(modules)?]);
        let first = [modules].into_iter().chain(moves.then_some(Path::new(".")));
        for folder in first.chain(self.include.iter().map(PathBuf::as_path)) {
            arguments.extend(["-I".into(), name(folder)?]);
        }
        arguments.push(name(file)?);
        self.flang.translate(&arguments, moves.then_some(modules))
    }
}

/// An error with those of Flang's diagnostics that help. A source that needs another that has failed
/// was not run, and would only have said that its modules are missing.
fn explain_failure(jobs: &[Job], leftovers: &Leftovers) -> Error {
    let (mut names, mut shown, mut of_gfortran) = (Vec::new(), Vec::new(), BTreeSet::new());
    let is_made = |name: &&String| jobs.iter().any(|job| job.makes.contains(*name));
    for job in jobs {
        let Some(Run { diagnostics, has_succeeded: false, .. }) = &job.run else { continue };
        // Flang aborts, and may advise an option that is not offered here. It has no error codes.
        let is_coarray =
            |text: &str| text.contains("-fcoarray") || text.contains("implemented: coarray");
        if let Some(Diagnostic { file: Some(file), position: Some((line, _)), .. }) =
            diagnostics.iter().find(|diagnostic| is_coarray(&diagnostic.text))
        {
            return error!(Unsupported, "coarrays are not supported").in_file(file).at(*line, 0);
        }
        // Flang has a complaint for each byte of a module file of gfortran's.
        let outside = job.uses.iter().filter(|name| !is_made(name));
        let unreadable: Vec<_> = outside.filter_map(|name| leftovers.of_gfortran(name)).collect();
        if unreadable.is_empty() {
            shown.extend_from_slice(diagnostics);
        }
        of_gfortran.extend(unreadable.iter().map(|path| path.display().to_string()));
        names.push(job.file.name.as_str());
    }
    match Vec::from_iter(of_gfortran).join(", ").as_str() {
        "" if names.is_empty() => explain_cycle(jobs),
        "" => error!(InvalidProgram, "Flang could not compile {}", names.join(", ")),
        files => error!(
            InvalidProgram,
            "gfortran wrote {files}, which Flang cannot read; give the source of every module that the program uses"
        ),
    }
    .with_diagnostics(shown)
}

fn explain_cycle(jobs: &[Job]) -> Error {
    let is_stuck = |at: usize| jobs[at].run.is_none();
    let start = (0..jobs.len()).find(|at| is_stuck(*at)).unwrap_or_default();
    let cycle = schedule::cycle_from(&schedule::needs(jobs), start, is_stuck);
    let step = |(user, maker): (&usize, &usize)| {
        let module = jobs[*user]
            .uses
            .intersection(&jobs[*maker].makes)
            .next()
            .map_or("", |it| it.trim_end_matches(".mod"));
        format!("{} uses {module} of {}", jobs[*user].file.name, jobs[*maker].file.name)
    };
    let steps: Vec<_> = cycle.iter().zip(cycle.iter().cycle().skip(1)).map(step).collect();
    error!(InvalidProgram, "the modules form a cycle: {}", steps.join("; "))
}

/// A path that Flang cannot take for an option or a response file.
fn literal(path: &Path) -> OsString {
    match path.as_os_str().as_encoded_bytes() {
        [b'-' | b'@', ..] => Path::new(".").join(path).into(),
        _ => path.into(),
    }
}
