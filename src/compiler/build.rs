//! Takes files through the front end, the lowering and the linker.

use std::{error::Error as _, ffi::OsString, path::PathBuf};

use super::analysis::{Definitions, names};
use super::fir;
use super::flags::{self, Meaning};
use super::flang::{Contents, FrontEnd, Input, Product, Source, release};
use super::generate::{self, Program};
use super::link::{Executable, Libraries, address_space, objects};
use super::lower::{Externals, Undescribed};
use super::pipeline::{Options, Stage};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::host::{Jit, Library};

/// The files of a program, and how to compile them.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Build {
    pub(crate) sources: Vec<Source>,
    libraries: Vec<PathBuf>,
    linker_inputs: Vec<OsString>,
    /// A library that was built from these sources. The build then only describes their types.
    pub(crate) loaded: Option<Library>,
    /// Whether the host may name any procedure, module variable or derived type.
    pub(crate) is_hosted: bool,
    front_end: FrontEnd,
    optimise: bool,
    reassociate: bool,
    verify: bool,
}

/// The result of a [`Build`] that succeeded.
#[derive(Debug)]
#[non_exhaustive]
pub struct Built<T> {
    /// The executable or the listing.
    pub output: T,
    /// What Flang said. A build that fails has this in [`Error::diagnostics`].
    pub warnings: Vec<Diagnostic>,
}

/// The libraries come first, since they may call into the JIT as they are unloaded.
type Lowered = (Libraries, Jit, Program);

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
            Meaning::Optimise { is_on, reassociates } => {
                (self.optimise, self.reassociate) = (is_on, self.reassociate || reassociates)
            }
            Meaning::Reassociate => self.reassociate = true,
            Meaning::FrontEnd(option) => self.front_end.options.push(option.into()),
            Meaning::Define(definition) => return Ok(self.define(definition)),
            Meaning::Include(folder) => return Ok(self.include(folder)),
            Meaning::Modules(folder) => self.front_end.module_output = Some(folder.into()),
            Meaning::Nothing => {}
        }
        Ok(self)
    }

    /// Keeps what Flang makes of each source in the user's cache, and uses what is there. It is off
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
        self.linker_inputs.push(input.into());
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
        self.libraries.push(path.into());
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

    /// Runs Cranelift's verifier on the code for sources, as it always is on that for FIR files.
    pub fn verify(self, verify: bool) -> Self {
        Self { verify, ..self }
    }

    /// Compiles and links the program. None of it runs yet.
    pub fn compile(&self) -> Result<Built<Executable>> {
        self.build(None, |(libraries, jit, program)| Executable::new(libraries, jit, &program))
    }

    /// The names of the stages from FIR to machine code, in order.
    pub fn stages() -> impl Iterator<Item = &'static str> {
        Stage::names()
    }

    /// The program as text, after one of the [`stages`](Self::stages). Its symbols may be undefined.
    pub fn listing(&self, stage: &str) -> Result<Built<String>> {
        self.build(Some(Stage::named(stage)?), |(.., program)| Ok(program.listing))
    }

    /// Flang's table of symbols for each source, and the module files that they make.
    pub(crate) fn symbols(&self) -> Result<Built<(Vec<Vec<u8>>, Contents)>> {
        ensure!(!self.sources.is_empty(), ArgumentCount, "there is no file to read");
        let (inputs, modules) = self.front_end.read(&self.sources, Product::Symbols)?;
        let warnings = inputs.iter().flat_map(|input| input.warnings.clone()).collect();
        Ok(Built {
            output: (inputs.into_iter().map(|input| input.text).collect(), modules),
            warnings,
        })
    }

    fn build<T>(&self, stage: Option<Stage>, finish: fn(Lowered) -> Result<T>) -> Result<Built<T>> {
        ensure!(!self.sources.is_empty(), ArgumentCount, "there is no file to compile");
        // Leaving descriptions out saves little on a large file, and risks a second run. A library
        // has copies of the descriptions that it uses, so the program must have its own too.
        let is_small = |source: &Source| source.bytes().is_some_and(|bytes| bytes < 1 << 16);
        let is_alone =
            self.libraries.is_empty() && self.linker_inputs.is_empty() && self.loaded.is_none();
        let is_lean = is_alone && self.sources.iter().all(is_small);
        let attempt = |product| {
            let (inputs, _) = self.front_end.read(&self.sources, product)?;
            let warnings = inputs.iter().flat_map(|input| input.warnings.clone()).collect();
            match fir::with_stack(|| self.lower(&inputs, stage).and_then(finish)) {
                Ok(output) => Ok(Built { output, warnings }),
                Err(error) => Err(error.with_diagnostics(warnings)),
            }
        };
        match attempt(if is_lean { Product::LeanFir } else { Product::Fir }) {
            Err(error) if is_lean && is_undescribed(&error) => attempt(Product::Fir),
            built => built,
        }
    }

    fn lower(&self, inputs: &[Input], listing: Option<Stage>) -> Result<Lowered> {
        let parse = |input: &Input| fir::Module::parse(&input.name, input.generated, &input.text);
        let files = inputs.iter().map(parse).collect::<Result<Vec<_>>>()?;
        let runtime = release::runtime_for(inputs, &files)?;

        // The verifier takes a fifth of the time, and Flang has checked what it wrote itself.
        let verify = self.verify || inputs.iter().any(|input| !input.generated);
        let flags = [
            ("opt_level", if self.optimise { "speed" } else { "none" }),
            ("enable_verifier", if verify { "true" } else { "false" }),
        ];
        let code_bytes = address_space::share(16).min(1 << 30);
        let mut jit = Jit::with_flags(&flags)?.with_near_code(code_bytes)?.with_runtime(&runtime);
        let Self { optimise, reassociate, is_hosted, .. } = *self;
        let options = Options { optimise, reassociate, is_hosted, listing };
        let units = generate::units(files, jit.codegen(), options)?;
        let mut definitions = Definitions::new(&units)?;
        if self.loaded.is_some() {
            definitions.keep_only_descriptions();
        }
        let linked = objects::link(&self.linker_inputs, &definitions)?;
        let paths: Vec<_> =
            linked.iter().map(|(_, path)| path).chain(&self.libraries).cloned().collect();
        let mut libraries = Libraries::load(runtime, &paths, &mut jit, &definitions)?;
        drop(linked);
        libraries.loaded = self.loaded.clone();
        let program = generate::compile(jit.definer(), &definitions, &libraries, options)
            .map_err(|error| with_all_undefined(error, &definitions, &libraries))?;
        Ok((libraries, jit, program))
    }
}

/// Lowering stops at the first symbol that nothing defines. This adds the others.
fn with_all_undefined(error: Error, definitions: &Definitions<'_>, libraries: &Libraries) -> Error {
    if error.kind() != ErrorKind::UnresolvedSymbol || is_undescribed(&error) {
        return error;
    }
    let first = error.to_string();
    let others = definitions.undefined().into_iter().filter_map(|(symbol, (name, user))| {
        let what = format!("{} is not defined", names::describe(name));
        let is_other =
            !libraries.exists(&symbol) && !first.contains(&what) && !names::is_type_info(name);
        is_other.then(|| user.place(Error::new(ErrorKind::UnresolvedSymbol, what)))
    });
    let mut others: Vec<_> = others.collect();
    others.sort_by_key(|other| (other.file().map(String::from), other.position()));
    others.iter().fold(error, Error::followed_by)
}

fn is_undescribed(error: &Error) -> bool {
    error.source().is_some_and(|source| source.is::<Undescribed>())
}
