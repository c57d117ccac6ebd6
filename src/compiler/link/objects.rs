//! Makes one shared library of the user's objects, archives and `-l` libraries.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{io::ErrorKind, iter};

use super::table::Table;
use crate::compiler::scratch::{Scratch, private_directory};
use crate::error::{Result, ensure, error};

/// The library, and the directory that it is in. `None` if there is nothing to link.
pub fn link(inputs: &[OsString], program: &Table<'_>) -> Result<Option<(Scratch, PathBuf)>> {
    if inputs.is_empty() {
        return Ok(None);
    }
    let scratch = private_directory("objects")?;
    let library = scratch.path().join("objects.so");
    // An object that was not compiled for a library takes its own symbols to be final.
    let mut arguments: Vec<OsString> =
        ["-shared", "-Wl,-Bsymbolic,--no-as-needed", "-o"].map(Into::into).into();
    arguments.push(library.clone().into());
    // An archive gives only the members that something needs.
    let is_users = |symbol: &&str| !symbol.starts_with("_Fortran") && !symbol.contains('.');
    arguments.extend(
        program
            .undefined()
            .into_keys()
            .filter(is_users)
            .flat_map(|symbol| ["-u".into(), symbol.into()]),
    );
    for input in inputs {
        let absolute = |path: &Path| {
            path::absolute(path).map_err(|cause| error!(Load, "cannot link {path:?}: {cause}"))
        };
        match input.to_str().and_then(|word| word.split_at_checked(2)) {
            Some(("-l", _)) => arguments.push(input.clone()),
            Some(("-L", folder)) => {
                let found = ["-Xlinker", "-rpath", "-Xlinker"].map(OsString::from);
                arguments.extend(
                    iter::once(input.clone())
                        .chain(found)
                        .chain([absolute(folder.as_ref())?.into()]),
                );
            }
            _ => arguments.push(absolute(input.as_ref())?.into()),
        }
    }
    for words in crate::host::c_compilers() {
        let Some((compiler, options)) = words.split_first() else { continue };
        let mut command = Command::new(compiler);
        command
            .args(options)
            .args(&arguments)
            .arg("-lm")
            .env("TMPDIR", scratch.path())
            .stdin(Stdio::null());
        let output = match command.output() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
            output => output
                .map_err(|cause| error!(Load, "cannot run `{}`: {cause}", compiler.display()))?,
        };
        let (inputs, complaints) =
            (inputs.join(" ".as_ref()), String::from_utf8_lossy(&output.stderr));
        ensure!(
            output.status.success(),
            Load,
            "cannot link {}:\n{}",
            inputs.display(),
            complaints.trim_end()
        );
        return Ok(Some((scratch, library)));
    }
    Err(error!(
        Load,
        "objects and -l need a C compiler to link them; install one, or name it in CC"
    ))
}
