//! Where installations keep Flang's runtime.

use std::{
    cmp::Reverse,
    env, fs,
    path::{Path, PathBuf},
};

/// The runtime's file since Flang 21, and before. Archives come first: what is linked here keeps
/// its internal calls to itself, whatever else is loaded.
const NAMES: [&str; 6] = [
    "libflang_rt.runtime.a",
    "libFortranRuntime.a",
    "libflang_rt.runtime.so",
    "libflang_rt.runtime.dylib",
    "libFortranRuntime.so",
    "libFortranRuntime.dylib",
];

/// Directories whose children are installations, with how the names of those start: Debian and
/// Fedora, unpacked releases, FreeBSD, and Homebrew.
const SHELVES: [(&str, &str); 7] = [
    ("/usr/lib", "llvm"),
    ("/usr/lib64", "llvm"),
    ("/opt", "llvm"),
    ("/usr/local", "llvm"),
    ("/opt/homebrew/opt", "flang"),
    ("/usr/local/opt", "flang"),
    ("/home/linuxbrew/.linuxbrew/opt", "flang"),
];

/// The prefixes of installations, best first, each looked for only when it is reached. The
/// user's own Flang leads, since it most likely built their libraries.
pub(super) fn prefixes() -> impl Iterator<Item = PathBuf> {
    let path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .filter(|directory| directory.is_absolute())
        .collect();
    let chosen = match env::var_os("FORTLIFT_FLANG").map(PathBuf::from) {
        // As for any command, a bare name stands for the first such file on `PATH`.
        Some(name) if name.components().count() == 1 => {
            path.iter().map(|bin| bin.join(&name)).find(|compiler| compiler.is_file())
        }
        chosen => chosen,
    };
    let plain = path.clone().into_iter().flat_map(|bin| [bin.join("flang"), bin.join("flang-new")]);
    let versioned = path.into_iter().flat_map(|bin| children(&bin, "flang-"));
    let above = |compiler: PathBuf| Some(compiler.canonicalize().ok()?.parent()?.parent()?.into());
    (chosen.into_iter().chain(plain))
        .filter_map(above)
        .chain(env::var_os("CONDA_PREFIX").map(PathBuf::from))
        .chain(SHELVES.iter().flat_map(|(shelf, start)| children(Path::new(shelf), start)))
        .chain(versioned.filter_map(above))
        .chain(["/usr/local", "/usr"].map(PathBuf::from))
}

/// What [`prefixes`] covers, for a message.
pub(super) fn description() -> String {
    let shelves = SHELVES.map(|(shelf, start)| format!("{shelf}/{start}*")).join(", ");
    format!(
        "beside $FORTLIFT_FLANG and each flang on PATH, in $CONDA_PREFIX, {shelves}, /usr/local and /usr"
    )
}

/// The runtimes in a directory, or in the installation that it is the prefix of, newest first.
pub(super) fn runtimes_in(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let architecture = env::consts::ARCH;
    let mut directories = vec![prefix.to_owned()];
    // Homebrew keeps the installation proper under `libexec`.
    for lib in ["lib", "lib64", "libexec/lib"].map(|lib| prefix.join(lib)) {
        for resources in children(&lib.join("clang"), "") {
            let targets = resources.join("lib");
            directories.extend(children(&targets, architecture));
            directories.push(targets.join(if cfg!(target_os = "macos") {
                "darwin"
            } else {
                "linux"
            }));
        }
        directories.push(lib);
    }
    let runtime = |directory: PathBuf| {
        NAMES.iter().map(|name| directory.join(name)).find(|file| file.is_file())
    };
    directories.into_iter().filter_map(runtime)
}

/// The release that a path names, as in `lib/clang/22` or `llvm-19`.
pub(super) fn named_version(path: &Path) -> Option<u32> {
    path.ancestors().find_map(|directory| {
        let name = directory.file_name()?.to_str()?.to_ascii_lowercase();
        let in_resources = directory.parent()?.ends_with("clang");
        (in_resources || name.starts_with("llvm")).then(|| first_number(&name))?
    })
}

fn first_number(name: &str) -> Option<u32> {
    name.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}

/// The entries of a directory whose names start so, in either case; the highest number first.
fn children(directory: &Path, start: &str) -> Vec<PathBuf> {
    let mut found: Vec<_> = (fs::read_dir(directory).into_iter().flatten().flatten())
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| name.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start)))
        .collect();
    found.sort_by_cached_key(|name| (Reverse(first_number(name)), name.clone()));
    found.into_iter().map(|name| directory.join(name)).collect()
}
