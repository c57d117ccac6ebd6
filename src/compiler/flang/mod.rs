//! Turns a build's files into FIR, with Flang's front end.

mod diagnostics;
mod modules;
mod process;
pub mod release;
mod scan;
mod schedule;
mod session;
mod sources;

use std::{collections::BTreeSet, ffi::OsString, path::PathBuf, sync::Arc};

use crate::compiler::cache::Cache;
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result, error};
pub use modules::Contents;
use modules::Leftovers;
use process::Flang;
pub use process::find_flang;
use schedule::Job;
pub use session::Input;
use session::{Run, Session};
pub use sources::{Source, Staged};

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

impl FrontEnd {
    pub fn cache(&self) -> Option<Cache> {
        self.is_cached.then(Cache::open).flatten()
    }

    /// Also gives the module files that the sources make. `ready` gets each source's product as soon
    /// as there is one, on a thread that has nothing else to do.
    pub fn read(
        &self,
        mut staged: Staged,
        product: Product,
        ready: &(dyn Fn(&Input) + Sync),
    ) -> Result<(Vec<Input>, Contents)> {
        let (fir, fortran): (Vec<_>, Vec<_>) = staged.files.drain(..).partition(|file| file.is_fir);
        let mut inputs: Vec<_> =
            fir.into_iter().filter(|_| product != Product::Symbols).map(Input::given).collect();
        if fortran.is_empty() {
            return Ok((inputs, Contents::new()));
        }
        let folders = staged.module_folders.iter().chain(&self.include).chain(&self.module_output);
        let include: Vec<_> = folders.cloned().collect();
        let session = Arc::new(Session {
            flang: Flang::find()?,
            options: self.options.clone(),
            leftovers: Leftovers::new(&include),
            include,
            cache: self.cache(),
            _staged: staged,
        });
        let mut jobs: Vec<_> =
            fortran.into_iter().map(|file| Job::new(session.request(file, product))).collect();
        let count = jobs.len();
        let progress = |done| self.progress.iter().for_each(|hear| hear(done, count));
        schedule::run_all(&mut jobs, &session.leftovers, ready, &progress)?;
        if !jobs.iter().all(|job| job.run.as_ref().is_some_and(|run| run.has_succeeded)) {
            return Err(explain_failure(&jobs, &session.leftovers));
        }
        let mut modules = Contents::new();
        for Run { input, made, .. } in jobs.into_iter().filter_map(|job| job.run) {
            modules.extend(made);
            inputs.push(input);
        }
        if let Some(folder) = self.module_output.as_ref().filter(|_| product != Product::Symbols) {
            modules::write_all(folder, &modules)?;
        }
        Ok((inputs, modules))
    }
}

/// An error with those of Flang's diagnostics that help. A source that needs another that has failed
/// was not run, and would only have said that its modules are missing.
fn explain_failure(jobs: &[Job], leftovers: &Leftovers) -> Error {
    let (mut names, mut shown, mut of_gfortran) = (Vec::new(), Vec::new(), BTreeSet::new());
    let is_made = |name: &&String| jobs.iter().any(|job| job.makes.contains(*name));
    for job in jobs {
        let Some(Run { input: Input { diagnostics, .. }, has_succeeded: false, .. }) = &job.run
        else {
            continue;
        };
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
        names.push(job.name());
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
        format!("{} uses {module} of {}", jobs[*user].name(), jobs[*maker].name())
    };
    let steps: Vec<_> = cycle.iter().zip(cycle.iter().cycle().skip(1)).map(step).collect();
    error!(InvalidProgram, "the modules form a cycle: {}", steps.join("; "))
}
