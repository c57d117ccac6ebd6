//! What a build is given, as files that Flang can read.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::compiler::{fir::MAX_BYTES, scratch::private_directory};
use crate::error::{Error, Result, ensure, error};

/// A file, or text that goes by a file's name.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub text: Option<Vec<u8>>,
}

impl Source {
    pub fn bytes(&self) -> Option<u64> {
        match &self.text {
            Some(text) => Some(text.len() as u64),
            None => self.path.metadata().ok().map(|file| file.len()),
        }
    }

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
}

#[derive(Default)]
pub struct Staged {
    pub files: Vec<File>,
    /// Where the given module files are.
    pub module_folders: Vec<PathBuf>,
    scratch: Option<TempDir>,
}

impl Staged {
    pub fn new(sources: &[Source]) -> Result<Self> {
        let (mut this, mut modules, mut uses) = (Self::default(), Vec::new(), String::new());
        for source in sources {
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
            this.files.push(File { name: modules.join(", "), path, text, is_fir: false });
        }
        Ok(this)
    }

    fn add(&mut self, source: &Source, text: Vec<u8>) -> Result<()> {
        let (name, mut path) = (source.path.display().to_string(), source.path.clone());
        let is_fir = source.has_extension("fir") || source.has_extension("mlir");
        let is_bare = !is_fir && is_bare_interface(&text);
        if is_bare || (source.text.is_some() && !is_fir) {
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
        self.files.push(File { name, path, text, is_fir });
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

/// Whether it ends with an interface block, which is then in no program unit. `END` makes it one.
fn is_bare_interface(text: &[u8]) -> bool {
    let lines = text.rsplit(|byte| *byte == b'\n');
    let code = lines.filter_map(|line| line.split(|byte| *byte == b'!').next());
    let last = code.map(<[u8]>::trim_ascii).find(|line| !line.is_empty()).unwrap_or_default();
    let letters = last.iter().filter(|byte| !byte.is_ascii_whitespace());
    letters.map(u8::to_ascii_lowercase).take(12).eq(*b"endinterface")
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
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
