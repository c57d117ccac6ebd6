//! What a build is given, as files that Flang can read.

use std::{
    collections::HashSet,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use crate::compiler::{
    fir::MAX_BYTES,
    scratch::{Scratch, private_directory},
};
use crate::error::{Error, Result, ensure, error};

const EXTENSIONS: [&str; 9] = ["f", "for", "ftn", "f77", "f90", "f95", "f03", "f08", "f18"];

/// A file, or text that goes by a file's name.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub text: Option<Vec<u8>>,
}

impl Source {
    pub fn contents(&self) -> Option<Vec<u8>> {
        self.text.clone().or_else(|| read_file(&self.path).ok())
    }

    /// The module's name, if this is a module file.
    pub fn module(&self) -> Option<String> {
        let name = self.path.file_stem().filter(|_| self.has_extension("mod"))?;
        Some(name.to_string_lossy().into())
    }

    fn has_extension(&self, extension: &str) -> bool {
        self.path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
    }
}

pub struct File {
    /// What the user calls it.
    pub name: String,
    pub path: PathBuf,
    pub text: Vec<u8>,
    pub is_fir: bool,
    /// Whether Flang reads a copy of the text, and not the user's file.
    is_copied: bool,
}

impl File {
    pub fn is_unchanged(&self) -> bool {
        self.is_copied
            || self.path.is_file() && read_file(&self.path).is_ok_and(|it| it == self.text)
    }
}

#[derive(Default)]
pub struct Staged {
    pub files: Vec<File>,
    /// Where the given module files are.
    pub module_folders: Vec<PathBuf>,
    scratch: Option<Scratch>,
}

impl Staged {
    pub fn new(sources: &[Source]) -> Result<Self> {
        let (mut this, mut modules, mut uses) = (Self::default(), Vec::new(), String::new());
        for source in &expand(sources)? {
            let text = source.text.clone().map_or_else(|| read_file(&source.path), Ok)?;
            let Some(module) = source.module() else {
                this.add(source, text)?;
                continue;
            };
            let path = match source.text {
                Some(_) => this.write("modules", &source.path, &text)?,
                None => source.path.clone(),
            };
            let folder = Path::new(".").join(path.parent().unwrap_or(&path));
            if !this.module_folders.contains(&folder) {
                this.module_folders.push(folder);
            }
            // A submodule's file has a hyphen in its name, and cannot be used.
            if !module.contains('-') {
                uses += &format!("use {module}, only:\n");
                modules.push(source.path.display().to_string());
            }
        }
        if !modules.is_empty() {
            let text = format!("module fortlift_modules\n{uses}end module\n").into_bytes();
            let path = this.write("uses", "modules.f90".as_ref(), &text)?;
            this.files.push(File {
                name: modules.join(", "),
                path,
                text,
                is_fir: false,
                is_copied: true,
            });
        }
        Ok(this)
    }

    fn add(&mut self, source: &Source, text: Vec<u8>) -> Result<()> {
        let (name, mut path) = (source.path.display().to_string(), source.path.clone());
        let is_fir = source.has_extension("fir") || source.has_extension("mlir");
        let is_bare = !is_fir && is_bare_interface(&text);
        // A pipe cannot be read twice.
        let is_copied = is_bare || !is_fir && (source.text.is_some() || !path.is_file());
        if is_copied {
            ensure!(
                !name.contains(['"', '\n', '\r']),
                ArgumentValue,
                "{name:?} cannot be the name of a source: it has a quote or a line break"
            );
            // Messages and positions then have the user's name for it.
            let heading = format!("#line 1 \"{name}\"\n");
            let body = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
            let ending = if is_bare { "\n      end\n" } else { "\n" };
            let whole = [heading.as_bytes(), body, ending.as_bytes()].concat();
            path = self.write(&self.files.len().to_string(), &source.path, &whole)?;
        }
        self.files.push(File { name, path, text, is_fir, is_copied });
        Ok(())
    }

    fn write(&mut self, folder: &str, name: &Path, text: &[u8]) -> Result<PathBuf> {
        let scratch = match &mut self.scratch {
            Some(scratch) => scratch,
            none => none.insert(private_directory("sources")?),
        };
        let file = name.file_name().filter(|_| name.extension().is_some()).ok_or_else(|| {
            error!(ArgumentValue, "the name {name:?} needs an extension, such as .f90")
        })?;
        let folder = scratch.path().join(folder);
        let path = folder.join(file);
        (fs::create_dir_all(folder).and_then(|()| fs::write(&path, text)))
            .map_err(|cause| error!(Io, "cannot write {}: {cause}", path.display()))?;
        Ok(path)
    }
}

/// Puts the Fortran sources beneath a directory in its place, except those in hidden ones. A file
/// that is met twice counts once.
fn expand(sources: &[Source]) -> Result<Vec<Source>> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    let mut next: Vec<_> = sources.iter().rev().map(|source| (source.clone(), true)).collect();
    let mut walked = false;
    while let Some((source, is_given)) = next.pop() {
        let (path, is_folder) = (&source.path, source.text.is_none() && source.path.is_dir());
        let is_new =
            source.text.is_some() || seen.insert(path.canonicalize().unwrap_or(path.clone()));
        if is_folder && is_new {
            let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
            let mut entries = entries.map_err(cannot_read(path))?;
            entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
            entries.sort_by_key(|entry| std::cmp::Reverse(entry.file_name()));
            next.extend(
                entries.iter().map(|entry| (Source { path: entry.path(), text: None }, false)),
            );
            walked = true;
        } else if !is_folder
            && (is_new || !walked)
            && (is_given || EXTENSIONS.iter().any(|it| source.has_extension(it)))
        {
            all.push(source);
        }
    }
    ensure!(
        !all.is_empty(),
        ArgumentCount,
        "there is no Fortran source in {}",
        sources.first().map_or(Path::new(""), |it| &it.path).display()
    );
    Ok(all)
}

/// Whether it ends with an interface block, which is then in no program unit. `END` makes it one.
fn is_bare_interface(text: &[u8]) -> bool {
    let lines = text.rsplit(|byte| *byte == b'\n');
    let code = lines.filter_map(|line| line.split(|byte| *byte == b'!').next());
    let last = code.map(<[u8]>::trim_ascii).find(|line| !line.is_empty()).unwrap_or_default();
    let letters = last.iter().filter(|byte| !byte.is_ascii_whitespace());
    letters.map(u8::to_ascii_lowercase).take(12).eq(*b"endinterface")
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let (mut bytes, most) = (Vec::new(), MAX_BYTES as u64);
    let read = fs::File::open(path).and_then(|file| {
        // A device or a pipe has no length to ask for.
        if file.metadata()?.len() > most || file.take(most + 1).read_to_end(&mut bytes)? > MAX_BYTES
        {
            return Err(io::Error::other(format!("a file has {MAX_BYTES} bytes at most")));
        }
        Ok(bytes)
    });
    read.map_err(cannot_read(path))
}

pub fn cannot_read(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| error!(Io, "cannot read {}: {cause}", path.display()).caused_by(cause)
}
