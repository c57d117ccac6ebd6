//! From source to a program: compiled here, bound to a library, or only declared.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use super::Program;
use super::linked::{Code, Linked};
use super::source::{Binding, Catalog, Symbols};
use crate::compiler::{Build, Built, Source};
use crate::error::{Result, ensure, error};
use crate::host::{FlangRuntime, Library};
use crate::procedure::Compiler;
use crate::target::Target;

/// The source of a [`Program`], and how to compile it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder(Build);

macro_rules! options {
    ($($name:ident($($parameter:ident: $ty:ty),*);)*) => {$(
        #[doc = concat!("As [`Build::", stringify!($name), "`].")]
        pub fn $name(self, $($parameter: $ty),*) -> Self {
            Self(self.0.$name($($parameter),*))
        }
    )*};
}

impl Builder {
    pub(super) fn new() -> Self {
        let mut build = Build::new().optimise(true);
        build.outside.is_hosted = true;
        Self(build)
    }

    options! {
        file(path: impl Into<PathBuf>);
        source(name: impl Into<PathBuf>, text: impl Into<String>);
        include(directory: impl Into<PathBuf>);
        define(definition: impl Into<OsString>);
        optimise(optimise: bool);
        reassociate(reassociate: bool);
        fast_math(fast_math: bool);
        threads(threads: bool);
        cache(cache: bool);
    }

    /// As [`Build::flag`]. A library must have been built with the same default kinds.
    pub fn flag(self, flag: &str) -> Result<Self> {
        self.0.flag(flag).map(Self)
    }

    /// As [`Build::library`], for the source to call.
    ///
    /// # Safety
    ///
    /// As for that.
    pub unsafe fn library(self, path: impl Into<PathBuf>) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { self.0.library(path) })
    }

    /// Compiles the source in memory. It is optimised unless that was turned off.
    pub fn compile(&self) -> Result<Program> {
        let (built, catalog) = thread::scope(|scope| {
            let read = || self.read(Compiler::Flang);
            let reader = thread::Builder::new().spawn_scoped(scope, read);
            let built = self.0.compile();
            let joined =
                reader.map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            (built, joined.unwrap_or_else(|_| read()))
        });
        let (Built { output: executable, warnings }, catalog) = (built?, catalog?.output);
        let runtime = Some(executable.runtime().clone());
        self.finish(Linked::new(catalog, Code::Compiled(executable.into()), runtime, warnings))
    }

    /// Reads the source's interfaces, for calls into a library that `compiler` built from it.
    /// Interface blocks or Flang's module files are enough.
    ///
    /// It is an error if the library lacks a procedure that the source defines, has none of those
    /// that it declares, or is the other compiler's.
    pub fn bind(&self, compiler: Compiler, library: &Library) -> Result<Program> {
        let Built { output: catalog, warnings } = self.read(compiler)?;
        require_match(&catalog, library)?;
        let runtime = match (compiler, FlangRuntime::shared()) {
            (Compiler::Gfortran, _) => None,
            (_, Some(runtime)) => Some(runtime.clone()),
            (_, None) => FlangRuntime::discover().ok(),
        };
        let mut build = self.0.clone().optimise(false);
        for source in build.sources.iter_mut().filter(|source| source.module().is_some()) {
            // A module file is Fortran text too, and only the source of a type describes it.
            *source = Source { text: source.contents(), path: source.path.with_extension("f90") };
        }
        let folders = self
            .0
            .sources
            .iter()
            .filter(|it| it.module().is_some())
            .filter_map(|it| it.path.parent());
        build = folders.map(|folder| Path::new(".").join(folder)).fold(build, Build::include);
        build.outside.loaded = Some(library.clone());
        let code = Code::Library {
            library: library.clone(),
            descriptions: (build, Default::default()).into(),
        };
        self.finish(Linked::new(catalog, code, runtime, warnings))
    }

    /// Only reads the source, for its interfaces and its named constants. Nothing can be called.
    pub fn declare(&self, compiler: Compiler) -> Result<Program> {
        let Built { output: catalog, warnings } = self.read(compiler)?;
        self.finish(Linked::new(catalog, Code::Missing, None, warnings))
    }

    fn finish(&self, linked: Result<Linked>) -> Result<Program> {
        let mut linked = linked?;
        linked.traps = self.0.checks.traps;
        Ok(Program(Arc::new(linked)))
    }

    fn read(&self, compiler: Compiler) -> Result<Built<Catalog>> {
        let Built { output: (tables, mut texts), warnings } = self.0.symbols()?;
        let mut given = Vec::new();
        for source in &self.0.sources {
            let (Some(module), Some(name)) = (source.module(), source.path.file_name()) else {
                continue;
            };
            texts
                .extend(source.contents().map(|text| (name.to_string_lossy().into(), text.into())));
            given.push(module.to_ascii_lowercase());
        }
        let catalog =
            Catalog::new(Symbols::new(&tables, &texts, &given), compiler, Target::host()?);
        Ok(Built { output: catalog, warnings })
    }
}

fn require_match(catalog: &Catalog, library: &Library) -> Result<()> {
    let (path, all) = (library.path().display(), catalog.bindings());
    let symbol = |compiler, (name, binding, _): &(&str, Binding, bool)| {
        binding.interface(compiler, name).symbol().ok()
    };
    let has = |compiler, procedure| {
        symbol(compiler, procedure).is_some_and(|it| library.symbol(&it).is_some())
    };
    let other = if catalog.is_gfortran() { Compiler::Flang } else { Compiler::Gfortran };
    // The two agree on BIND(C), but for descriptors.
    let is_others = all.iter().any(|it| has(other, it) && !has(catalog.compiler, it))
        || catalog.compiler != Compiler::C && library.compiler() == Some(other);
    let name = |compiler| if compiler == Compiler::Gfortran { "gfortran" } else { "Flang" };
    ensure!(
        !is_others,
        Load,
        "{} built {path}, not {}; bind it with `Compiler::{other:?}`",
        name(other),
        name(catalog.compiler)
    );

    let has_none = !all.iter().any(|it| has(catalog.compiler, it));
    let missing = all.iter().filter(|it| (it.2 || has_none) && !has(catalog.compiler, it));
    let missing: Vec<_> = missing
        .filter_map(|it| Some(format!("{} (`{}`)", it.0, symbol(catalog.compiler, it)?)))
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    let more =
        if missing.len() > 8 { format!(" and {} more", missing.len() - 8) } else { String::new() };
    Err(error!(
        UnresolvedSymbol,
        "{path} does not have {}{more}",
        missing[..missing.len().min(8)].join(", ")
    ))
}
