//! Turns the runtime's archive into shared libraries, with the C compiler.

use std::{
    env::{self, consts::DLL_EXTENSION},
    ffi::OsString,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{identify, interposer};
use crate::error::{Result, ensure, error};

pub(super) const C_SOURCES: [(&str, &str); 2] =
    [("interposer.c", include_str!("interposer.c")), ("crash.c", include_str!("crash.c"))];

/// How the C++ names of a unit's methods start.
const UNIT: &str = "_ZN7Fortran7runtime2io16ExternalFileUnit";

/// The files that a runtime is made from.
pub(super) struct Sources {
    /// Absolute, so that no tool takes it for an option.
    pub main: PathBuf,
    /// Empty if `main` is a shared library already.
    pub archives: Vec<PathBuf>,
}

impl Sources {
    pub fn new(main: PathBuf) -> Result<Self> {
        let mut magic = Vec::new();
        File::open(&main)
            .and_then(|file| file.take(8).read_to_end(&mut magic))
            .map_err(|cause| error!(Load, "cannot read it: {cause}"))?;
        let mut archives = Vec::new();
        if [b"!<arch>\n", b"!<thin>\n"].iter().any(|archive| magic == *archive) {
            archives.push(main.clone());
            // Until Flang 20, decimal conversion is an archive of its own.
            let decimal = main.with_file_name("libFortranDecimal.a");
            if !main.ends_with("libflang_rt.runtime.a") && decimal.is_file() {
                archives.push(decimal);
            }
        } else {
            let shared = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
            ensure!(
                shared.iter().any(|shared| magic.starts_with(*shared)),
                Load,
                "it is neither a static archive nor a shared library"
            );
        }
        Ok(Self { main, archives })
    }

    /// The runtime as a shared library, and its interposer, once they are built in that directory.
    pub fn products(&self, directory: &Path) -> [PathBuf; 2] {
        let product = |name| directory.join(name).with_extension(DLL_EXTENSION);
        let runtime = if self.archives.is_empty() { self.main.clone() } else { product("runtime") };
        [runtime, product("interposer")]
    }

    /// Makes the products, and refuses a runtime that is not Flang's.
    pub fn build(&self, directory: &Path) -> Result<()> {
        self.link_products(directory)?;
        let [runtime, _] = self.products(directory);
        identify::require_runtime(&self.main, &runtime)
    }

    fn link_products(&self, directory: &Path) -> Result<()> {
        let [runtime, interposer] = self.products(directory);
        let [interposer_source, crash_source] = C_SOURCES.map(|(name, text)| {
            let path = directory.join(name);
            let written = fs::write(&path, text);
            written
                .map_err(|cause| error!(Load, "cannot write {}: {cause}", path.display()))
                .map(|()| path)
        });
        link(&interposer, &[interposer_source?.into()], directory)?;
        if self.archives.is_empty() {
            return Ok(());
        }
        let archives = self.archives.iter().map(OsString::from);
        if cfg!(target_vendor = "apple") {
            let arguments: Vec<_> = ["-Wl,-all_load".into()].into_iter().chain(archives).collect();
            return link(&runtime, &arguments, directory);
        }
        let crash_args =
            format!("_ZNK7Fortran7runtime10Terminator9CrashArgsEPKcR{}", interposer::VA_LIST);
        let mut arguments: Vec<OsString> = vec![
            crash_source?.into(),
            format!("-DCRASH_ARGS={crash_args}").into(),
            format!("-Wl,--wrap={crash_args}").into(),
            format!("-Wl,--wrap={UNIT}11PushChildIoERNS1_16IoStatementStateE").into(),
            format!("-Wl,--wrap={UNIT}10PopChildIoERNS1_7ChildIoE").into(),
            // The runtime's calls to itself must stay inside it when another release is loaded too.
            "-Wl,-Bsymbolic".into(),
            "-Wl,--whole-archive".into(),
        ];
        arguments.extend(archives.chain(["-Wl,--no-whole-archive", "-lm"].map(Into::into)));
        link(&runtime, &arguments, directory)
    }
}

/// `$CC`, which may carry arguments, then the usual names.
pub(crate) fn compilers() -> impl Iterator<Item = Vec<OsString>> {
    let chosen = env::var_os("CC").map(|chosen| match chosen.to_str() {
        Some(words) if !Path::new(words).is_file() => {
            words.split_whitespace().map(Into::into).collect()
        }
        _ => vec![chosen],
    });
    chosen.into_iter().chain(["cc", "gcc", "clang"].map(|name| vec![name.into()]))
}

fn link(product: &Path, arguments: &[OsString], scratch: &Path) -> Result<()> {
    for words in compilers() {
        let Some((program, options)) = words.split_first() else { continue };
        let mut command = Command::new(program);
        command.args(options).args(["-shared", "-fPIC", "-O2", "-o"]).arg(product).args(arguments);
        let name = program.display();
        let output = match command.env("TMPDIR", scratch).stdin(Stdio::null()).output() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
            output => output.map_err(|cause| error!(Load, "cannot run `{name}`: {cause}"))?,
        };
        let complaints = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            Load,
            "`{name}` could not link it ({}); if the archive is damaged, install it again:\n{}",
            output.status,
            complaints.lines().take(8).collect::<Vec<_>>().join("\n")
        );
        return Ok(());
    }
    Err(error!(
        Load,
        "it has to be linked once, and no C compiler was found (tried $CC, cc, gcc and clang); \
         install one, such as Debian's gcc, or name it in CC"
    ))
}
