//! Finds, links and loads LLVM Flang's runtime.

pub(super) mod cache;
mod identify;
mod interposer;
pub(super) mod link;
mod search;

use std::{
    env, fmt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use cranelift_jit::JITBuilder;

use super::guard::units::Units;
use super::library::{Library, Scope, is_allocator};
use super::origin::{self, Origin, is_runtime_entry};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::table::Runtime;

/// LLVM Flang's runtime, loaded into this process. Clones share it, and it is never unloaded.
///
/// Installations ship it as a static archive. The first use links that into a shared library,
/// which takes a C compiler and about a second, and keeps the result in the user's cache directory.
///
/// Several releases can be loaded at once. Each has I/O units of its own.
#[derive(Clone)]
pub struct FlangRuntime(Arc<Loaded>);

struct Loaded {
    path: PathBuf,
    linked: cache::Linked,
    release: Runtime,
    units: &'static Units,
}

/// The runtime that the system's loader binds libraries to.
static SHARED: OnceLock<FlangRuntime> = OnceLock::new();

impl FlangRuntime {
    /// Finds an installed runtime and loads it: that of the compiler that `FORTLIFT_FLANG` names,
    /// of the `flang` on `PATH`, or else the newest.
    ///
    /// The environment variable `FORTLIFT_RUNTIME` overrides the search. It holds a path, as for
    /// [`load`](Self::load); a major version; or `none`, which makes this fail with
    /// [`NoRuntime`](crate::ErrorKind::NoRuntime), as it does when there is none.
    pub fn discover() -> Result<Self> {
        let setting = env::var_os("FORTLIFT_RUNTIME").unwrap_or_default();
        let text = setting.to_str().map(str::trim);
        let chosen = match (text, text.and_then(|text| text.parse().ok())) {
            (Some(""), _) => return Self::search(None),
            (Some(text), _) if text.eq_ignore_ascii_case("none") => {
                Err(error!(NoRuntime, "Flang's runtime is turned off"))
            }
            (_, Some(version)) => Self::discover_version(version),
            (_, None) => Self::load(&setting),
        };
        chosen.map_err(|error| error.within(format_args!("FORTLIFT_RUNTIME={}", setting.display())))
    }

    /// Finds the runtime of that major release and loads it, whatever `FORTLIFT_RUNTIME` says.
    pub fn discover_version(version: u32) -> Result<Self> {
        Runtime::new(version)?;
        Self::search(Some(version))
    }

    /// Loads the runtime at a path: its archive or shared library, the directory of that, or the
    /// prefix of an installation.
    ///
    /// A file that does not define the runtime's entries is refused before any of its code runs.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        static LOADED: Mutex<Vec<FlangRuntime>> = Mutex::new(Vec::new());

        let path = path.as_ref();
        let file = match path.is_dir() {
            true => search::runtimes_in(path).next().ok_or_else(|| {
                let (path, names) = (path.display(), "libflang_rt.runtime or libFortranRuntime");
                error!(NoRuntime, "there is no {names} in {path}, nor in its lib directory")
            })?,
            false => path.into(),
        };
        let file = (file.canonicalize())
            .map_err(|cause| error!(NoRuntime, "cannot open {}: {cause}", file.display()))?;

        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(runtime) = loaded.iter().find(|runtime| runtime.path() == file) {
            return Ok(runtime.clone());
        }
        let runtime = Self::link(file.clone()).map_err(|error| error.within(file.display()))?;
        loaded.push(runtime.clone());
        Ok(runtime)
    }

    fn search(wanted: Option<u32>) -> Result<Self> {
        let suits = |version| wanted.is_none_or(|wanted| wanted == version);
        let (mut tried, mut first_error) = (Vec::new(), None::<Error>);
        for file in search::prefixes().flat_map(|prefix| search::runtimes_in(&prefix)) {
            if tried.contains(&file) || !search::named_version(&file).is_none_or(suits) {
                continue;
            }
            match Self::load(&file) {
                Ok(runtime) if suits(runtime.version()) => return Ok(runtime),
                Ok(_) => {}
                Err(error) => _ = first_error.get_or_insert(error),
            }
            tried.push(file);
        }
        Err(first_error.unwrap_or_else(|| {
            error!(
                NoRuntime,
                "the runtime of Flang {} was not found; looked {}. Install Debian's \
                 libflang-{}-dev, conda-forge's flang-rt_linux-64, Homebrew's flang or an LLVM \
                 release, or set FORTLIFT_RUNTIME to the path of libflang_rt.runtime.a",
                wanted.map_or("19 or later".into(), |version| version.to_string()),
                search::description(),
                wanted.unwrap_or(22),
            )
        }))
    }

    fn link(path: PathBuf) -> Result<Self> {
        let linked = cache::load(&link::Sources::new(path.clone())?)?;
        let library = linked.runtime.clone();
        let exports = move |symbol: &str| library.symbol(symbol).is_some();
        let release = identify::release(&path, &exports)?.exporting(exports);
        super::foreign::adopt_flang_runtime(linked.runtime.path())?;
        let units = interposer::attach(&linked.interposer, &linked.runtime)?;
        Ok(Self(Arc::new(Loaded { path, linked, release, units })))
    }

    /// The major release of LLVM that it is from.
    pub fn version(&self) -> u32 {
        self.0.release.version()
    }

    /// The installed file that it was loaded from.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Where the linked runtime is kept. `None` if the cache could not be used, so that every
    /// process links it anew.
    pub fn cache(&self) -> Option<&Path> {
        self.0.linked.directory.as_deref()
    }

    /// Whether a [`guard`](super::guard()) catches an I/O error that has no `IOSTAT`. That takes a
    /// static archive, and a linker other than Apple's.
    pub fn recovers_io_errors(&self) -> bool {
        self.0.linked.runtime.path() != self.path() && !cfg!(target_vendor = "apple")
    }

    /// The address of one of its symbols, such as `_FortranASumReal8`.
    pub fn symbol(&self, name: &str) -> Option<*const u8> {
        let cache::Linked { runtime, interposer, .. } = &self.0.linked;
        let address = runtime.symbol(name)?;
        let may_be_wrapped = is_runtime_entry(name) || name == "flush_";
        Some(may_be_wrapped.then(|| interposer.symbol(name)).flatten().unwrap_or(address))
    }

    /// Makes its symbols visible to a module, and calls [`install`](super::install).
    pub fn install(&self, builder: &mut JITBuilder) {
        super::install(builder);
        let runtime = self.clone();
        builder.symbol_lookup_fn(Box::new(move |name| {
            runtime.symbol(name).filter(|_| !is_allocator(name))
        }));
    }

    /// Writes out what Fortran has printed, or written to any unit. The runtime holds that back
    /// unless it goes to a terminal, so flush before printing from Rust or reading such a file.
    ///
    /// It tries every unit, and reports the first that cannot be written as an
    /// [`Io`](ErrorKind::Io) error.
    pub fn flush(&self) -> Result<()> {
        self.0.units.flush()
    }

    /// Loads a library that Flang compiled, and binds it to this runtime. It then shares I/O units
    /// with generated code, and a [`guard`](super::guard()) catches its errors and its `STOP`.
    ///
    /// Build it with `flang -c -fPIC` and `cc -shared`, which leaves the runtime out. The second
    /// runtime that `flang -shared` puts in is bypassed. A library is refused if it was linked so
    /// that this cannot be done, or if its file, or that of a library that it needs, shows that
    /// another release of Flang compiled it. The system's loader has one name space, so all libraries
    /// in a process use the same runtime.
    ///
    /// # Safety
    ///
    /// Loading runs the library's initialisers.
    pub unsafe fn load_library(&self, path: impl AsRef<Path>) -> Result<Library> {
        let path = path.as_ref();
        // The loader would search the system's directories for a bare name.
        let path = &std::path::absolute(path)
            .map_err(|cause| error!(Load, "cannot load {path:?}: {cause}"))?;
        self.require_compatible(path)?;
        let shared = SHARED.get_or_init(|| self.clone());
        ensure!(
            Arc::ptr_eq(&shared.0, &self.0),
            Load,
            "libraries in this process are already bound to another runtime, {}",
            shared.path().display()
        );
        // SAFETY: the first two are loaded already, and only become visible; the caller vouches
        // for the third.
        let library = unsafe {
            for file in self.files() {
                Library::open_in(file, Scope::Global)?;
            }
            Library::open(path)?
        };
        library.require_release(self.version()).map(|()| library)
    }

    /// The loaded files that a library must find the runtime's symbols in, in order.
    pub(crate) fn files(&self) -> [&Path; 2] {
        [self.0.linked.interposer.path(), self.0.linked.runtime.path()]
    }

    pub(crate) fn shared() -> Option<&'static Self> {
        SHARED.get()
    }

    /// What can be told before loading, when the loader would only name a symbol that it misses.
    pub(crate) fn require_compatible(&self, path: &Path) -> Result<()> {
        let (library, version) = (Origin::of(path), self.version());
        origin::require_release(&library.clues, version)?;
        for symbol in library.imports.iter().filter(|symbol| self.symbol(symbol).is_none()) {
            if let Err(error) = self.0.release.entry(symbol)
                && error.kind() == ErrorKind::MissingEntry
            {
                return Err(error.within(path.display()));
            }
        }
        ensure!(
            library.binds_late || !origin::carries_runtime(path),
            Load,
            "{}: it carries a second copy of Flang's runtime and is bound to that, so it would have \
             I/O units of its own, and its errors would end the process; build it with \
             `flang -c -fPIC` and `cc -shared`",
            path.display()
        );
        Ok(())
    }
}

impl From<&FlangRuntime> for Runtime {
    fn from(runtime: &FlangRuntime) -> Self {
        runtime.0.release.clone()
    }
}

impl fmt::Debug for FlangRuntime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("FlangRuntime");
        fields.field("version", &self.version()).field("path", &self.path()).finish()
    }
}
