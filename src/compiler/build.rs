//! Takes files through the front end, the lowering and the linker.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{ffi::OsString, path::PathBuf, slice};

use super::flags::{self, Meaning};
use super::flang::{Contents, FrontEnd, Input, Product, Source, Staged, release};
use super::link::{Executable, Outside, Table, compare_calls};
use super::object::{Object, Recipe};
use super::passes::checks::Checks;
use super::pipeline::{Options, Stage};
use crate::diagnostic::Diagnostic;
use crate::error::{Result, ensure};

/// Up to this many bytes, compiling takes little time whichever way it is done.
const SMALL: usize = 1 << 16;

/// The files of a program, and how to compile them.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Build {
    pub(crate) sources: Vec<Source>,
    pub(crate) outside: Outside,
    front_end: FrontEnd,
    optimise: bool,
    reassociate: bool,
    fast_math: bool,
    threads: bool,
    verify: bool,
    pub(crate) checks: Checks,
    allows_mismatch: bool,
}

/// The result of a [`Build`] that succeeded.
#[derive(Debug)]
#[non_exhaustive]
pub struct Built<T> {
    /// The executable or the listing.
    pub output: T,
    /// What Flang said. A build that fails has this in [`crate::Error::diagnostics`].
    pub warnings: Vec<Diagnostic>,
}

impl Build {
    /// No files yet, and no optimisation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a Fortran source, a directory of them, a module file of Flang's (`.mod`), or FIR in generic form (`.fir` or
    /// `.mlir`). Any order will do.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.push(Source { path: path.into(), text: None });
        self
    }

    /// Adds text, as if it were in a file of that name. The name's extension gives its form.
    pub fn source(mut self, name: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        self.sources.push(Source { path: name.into(), text: Some(text.into().into()) });
        self
    }

    /// Adds a directory to search for included files and modules.
    pub fn include(mut self, directory: impl Into<PathBuf>) -> Self {
        self.front_end.include.push(directory.into());
        self
    }

    /// Defines a macro, given as `NAME` or `NAME=VALUE`. This turns the preprocessor on, whatever the
    /// files' extensions.
    pub fn define(mut self, definition: impl Into<OsString>) -> Self {
        self.front_end.options.splice(..0, ["-cpp".into()]);
        self.front_end.options.extend(["-D".into(), definition.into()]);
        self
    }

    /// Adds an option as gfortran or flang spells it, such as `-O2`, `-fdefault-real-8` or `-Jbuild`.
    /// Its value, if it has one, is in the same word.
    pub fn flag(mut self, flag: &str) -> Result<Self> {
        match flags::meaning(flag)? {
            Meaning::Optimise { is_on, is_fast } => {
                (self.optimise, self.fast_math) = (is_on, self.fast_math || is_fast)
            }
            Meaning::FastMath(is_on) => self.fast_math = is_on,
            Meaning::FrontEnd(option) => self.front_end.options.push(option.into()),
            Meaning::Define(definition) => return Ok(self.define(definition)),
            Meaning::Include(folder) => return Ok(self.include(folder)),
            Meaning::Modules(folder) => self.front_end.module_output = Some(folder.into()),
            Meaning::Check(change) => change(&mut self.checks),
            Meaning::AllowMismatch => self.allows_mismatch = true,
            Meaning::Nothing => {}
        }
        Ok(self)
    }

    /// Keeps each source's FIR and machine code in the user's cache, and uses what is there. It is off
    /// at first.
    pub fn cache(mut self, cache: bool) -> Self {
        self.front_end.is_cached = cache;
        self
    }

    /// Tells `hear` how many sources Flang has read, and how many there are, from any thread.
    pub fn progress(mut self, hear: fn(usize, usize)) -> Self {
        self.front_end.progress = Some(hear);
        self
    }

    /// Adds an object file, an archive, `-lNAME` or `-LDIRECTORY`. The C compiler links them all, in
    /// their order, into one [`library`](Self::library).
    ///
    /// # Safety
    ///
    /// As for that.
    #[allow(unsafe_code)]
    pub unsafe fn linker_input(mut self, input: impl Into<OsString>) -> Self {
        self.outside.linker_inputs.push(input.into());
        self
    }

    /// Adds a shared library, by its path or by a name such as `liblapack.so.3`. A library that
    /// names the program's procedures or variables can serve only one build at a time.
    ///
    /// # Safety
    ///
    /// Building runs the library's initialisers, and dropping the result runs its finalisers. If it
    /// names the program's symbols, no other code may use it after that.
    #[allow(unsafe_code)]
    pub unsafe fn library(mut self, path: impl Into<PathBuf>) -> Self {
        self.outside.libraries.push(path.into());
        self
    }

    /// Optimises, without changing any result.
    pub fn optimise(self, optimise: bool) -> Self {
        Self { optimise, ..self }
    }

    /// Lets optimised code reorder real and complex sums and products, which changes their rounding.
    pub fn reassociate(self, reassociate: bool) -> Self {
        Self { reassociate, ..self }
    }

    /// As `-ffast-math`: [`reassociate`](Self::reassociate), fused multiply-add, and vector versions of
    /// the mathematical functions. Last digits change; NaN and infinities are still honoured.
    pub fn fast_math(self, fast_math: bool) -> Self {
        Self { fast_math, ..self }
    }

    /// Lets optimised code run large array statements and loop nests on rayon's threads: those of the
    /// caller's pool, or else of the global one.
    pub fn threads(self, threads: bool) -> Self {
        Self { threads, ..self }
    }

    /// Runs Cranelift's verifier on the code for sources, as it always is on that for FIR files.
    pub fn verify(self, verify: bool) -> Self {
        Self { verify, ..self }
    }

    /// Compiles and links the program. None of it runs yet.
    pub fn compile(&self) -> Result<Built<Executable>> {
        let staged = self.stage()?;
        let (files, Outside { libraries, linker_inputs, loaded, is_hosted }) =
            (&staged.files, &self.outside);
        let is_small = files.iter().map(|file| file.text.len()).sum::<usize>() < SMALL;
        // Files that are compiled together can inline each other's procedures.
        let is_whole =
            files.len() == 1 || self.optimise && is_small || files.iter().any(|it| it.is_fir);
        let is_alone = libraries.is_empty() && linker_inputs.is_empty() && !is_hosted;
        let recipe = self.recipe(!(is_whole && is_alone), None);
        // Leaving descriptions out saves little on one large file, and risks a second run.
        let is_lean = loaded.is_none() && (is_small || !is_whole);

        let (early, runtime) = (Mutex::new(HashMap::new()), OnceLock::new());
        let key = |input: &Input| (input.name.clone(), input.summary.digest);
        let ready = |input: &Input| {
            let one = slice::from_ref(input);
            if !is_whole && let Ok(runtime) = runtime.get_or_init(|| release::runtime_for(one)) {
                let object = recipe.make(one, runtime);
                early.lock().unwrap_or_else(PoisonError::into_inner).insert(key(input), object);
            }
        };
        let product = if is_lean { Product::LeanFir } else { Product::Fir };
        let (mut inputs, _) = self.front_end.read(staged, product, &ready)?;
        let mut early = early.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut doubts = Vec::new();
        let mut built = with_warnings(&mut inputs, |inputs| {
            let runtime = release::runtime_for(inputs)?;
            let mut groups: Vec<_> =
                inputs.chunks_mut(if is_whole { usize::MAX } else { 1 }).collect();
            let mut make = |group: &[Input]| {
                early.remove(&key(&group[0])).unwrap_or_else(|| recipe.make(group, &runtime))
            };
            let mut objects = groups.iter().map(|group| make(group)).collect::<Result<Vec<_>>>()?;
            while let Some(at) = to_describe(&objects, &groups)? {
                for input in groups[at].iter_mut().filter(|input| input.is_lean()) {
                    *input = input.with_all_types()?;
                }
                objects[at] = make(groups[at])?;
            }
            doubts = compare_calls(&objects, self.allows_mismatch)?;
            Executable::link(&Table::new(&objects)?, runtime, &self.outside)
        })?;
        let is_quiet = self.front_end.options.iter().any(|option| option == "-w");
        built.warnings.extend(doubts.into_iter().filter(|_| !is_quiet));
        Ok(built)
    }

    /// The names of the stages from FIR to machine code, in order.
    pub fn stages() -> impl Iterator<Item = &'static str> {
        Stage::names()
    }

    /// The program as text, after one of the [`stages`](Self::stages). Its symbols may be undefined.
    pub fn listing(&self, stage: &str) -> Result<Built<String>> {
        let recipe = self.recipe(self.outside.is_hosted, Some(Stage::named(stage)?));
        let (mut inputs, _) = self.front_end.read(self.stage()?, Product::LeanFir, &|_| {})?;
        with_warnings(&mut inputs, |it| Ok(recipe.make(it, &release::runtime_for(it)?)?.listing))
    }

    /// Flang's table of symbols for each source, and the module files that they make.
    pub(crate) fn symbols(&self) -> Result<Built<(Vec<Vec<u8>>, Contents)>> {
        let (mut inputs, modules) =
            self.front_end.read(self.stage()?, Product::Symbols, &|_| {})?;
        with_warnings(&mut inputs, |inputs| {
            Ok((inputs.iter().map(Input::take_text).collect::<Result<_>>()?, modules))
        })
    }

    fn stage(&self) -> Result<Staged> {
        ensure!(!self.sources.is_empty(), ArgumentCount, "there is no file to compile");
        Staged::new(&self.sources)
    }

    fn recipe(&self, is_open: bool, listing: Option<Stage>) -> Recipe {
        let Self { optimise, verify, checks, .. } = *self;
        // Optimised code may compute what the program would have skipped, and so raise an exception.
        let optimise = optimise && checks.traps == 0;
        let [reassociate, fast_math, threads] =
            [self.reassociate || self.fast_math, self.fast_math, self.threads]
                .map(|it| it && optimise);
        let options =
            Options { optimise, reassociate, fast_math, threads, checks, is_open, listing };
        Recipe {
            options,
            verify,
            only_describes: self.outside.loaded.is_some(),
            cache: self.front_end.cache(),
        }
    }
}

fn with_warnings<T>(
    inputs: &mut [Input],
    work: impl FnOnce(&mut [Input]) -> Result<T>,
) -> Result<Built<T>> {
    let warnings = inputs.iter().flat_map(|input| input.diagnostics.clone()).collect();
    match work(inputs) {
        Ok(output) => Ok(Built { output, warnings }),
        Err(error) if error.diagnostics().is_empty() => Err(error.with_diagnostics(warnings)),
        Err(error) => Err(error),
    }
}

/// The least group of files that needs a description which none has, and for which Flang can give more.
fn to_describe(objects: &[Object], groups: &[&mut [Input]]) -> Result<Option<usize>> {
    let needing: BTreeSet<_> = Table::new(objects)?.undescribed().flatten().collect();
    let lean = needing.into_iter().filter(|at| groups[*at].iter().any(Input::is_lean));
    Ok(lean.min_by_key(|at| groups[*at].iter().map(|input| input.summary.bytes).sum::<usize>()))
}
