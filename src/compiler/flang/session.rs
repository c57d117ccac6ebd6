//! One run of Flang on one source, or what the cache has of an earlier one.

use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{collections::BTreeSet, env, ffi::OsString};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::modules::{Contents, Folder, Leftovers};
use super::process::{Flang, Process, Translation};
use super::sources::{File, Staged, cannot_read};
use super::{Product, diagnostics, release, scan::Scan};
use crate::compiler::cache::{Cache, Key};
use crate::diagnostic::Diagnostic;
use crate::error::{Result, error};

/// What the runs of one build share.
pub struct Session {
    pub flang: Flang,
    pub options: Vec<OsString>,
    pub include: Vec<PathBuf>,
    pub leftovers: Leftovers,
    pub cache: Option<Cache>,
    pub _staged: Staged,
}

/// All that a run needs.
#[derive(Clone)]
pub struct Request {
    session: Arc<Session>,
    pub file: Arc<File>,
    pub scan: Arc<Scan>,
    product: Product,
    /// The module files that it is known to write, and those that it is given.
    pub makes: BTreeSet<String>,
    pub modules: Contents,
}

pub struct Run {
    key: Key,
    pub has_succeeded: bool,
    pub made: Contents,
    pub input: Input,
}

/// The product of one file. A rerun seldom needs the text, so that stays in the cache until it does.
pub struct Input {
    /// What to call the text in a message.
    pub name: String,
    pub summary: Summary,
    pub diagnostics: Vec<Diagnostic>,
    text: Mutex<Option<Vec<u8>>>,
    /// `None` for FIR that the user gave.
    request: Option<Request>,
    _process: Option<Process>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub digest: Key,
    pub bytes: usize,
    /// The compiler that wrote it.
    pub author: Option<String>,
}

impl Summary {
    pub fn of(text: &[u8]) -> Self {
        Self { digest: Key::of(text), bytes: text.len(), author: release::author(text) }
    }
}

/// What the cache has of a run. Its text is apart, under its digest.
#[derive(Serialize, Deserialize)]
struct Entry {
    summary: Summary,
    log: String,
    made: Vec<(String, ByteBuf)>,
}

impl Input {
    pub(super) fn given(File { name, text, .. }: File) -> Self {
        let (summary, diagnostics, text) = (Summary::of(&text), Vec::new(), Some(text).into());
        Self { name, summary, diagnostics, text, request: None, _process: None }
    }

    /// Whether the front end wrote it.
    pub fn is_generated(&self) -> bool {
        self.request.is_some()
    }

    pub fn is_lean(&self) -> bool {
        self.request.as_ref().is_some_and(|request| request.product == Product::LeanFir)
    }

    /// The same source's FIR, with the descriptions of all the types that it can name.
    pub fn with_all_types(&self) -> Result<Self> {
        self.again(|request| Request { product: Product::Fir, ..request }.run())
    }

    /// Gives up a source's text, to save memory. To ask twice may cost a run of Flang.
    pub fn take_text(&self) -> Result<Vec<u8>> {
        let mut held = self.text.lock().unwrap_or_else(PoisonError::into_inner);
        let held = if self.is_generated() { held.take() } else { held.clone() };
        let kept =
            || self.request.as_ref()?.session.cache.as_ref()?.fetch_bytes(self.summary.digest);
        match held.or_else(kept) {
            Some(text) => Ok(text),
            None => self.again(|request| request.run_flang())?.take_text(),
        }
    }

    fn again(&self, run: impl FnOnce(Request) -> Result<Run>) -> Result<Self> {
        let failed = || error!(InvalidProgram, "Flang could not make {} again", self.name);
        match run(self.request.clone().ok_or_else(failed)?)? {
            Run { has_succeeded: true, input, .. } => Ok(input),
            Run { input, .. } => Err(failed().with_diagnostics(input.diagnostics)),
        }
    }
}

impl Session {
    pub fn request(self: &Arc<Self>, file: File, product: Product) -> Request {
        let (scan, (makes, modules)) = (self.scan(&file).into(), Default::default());
        Request { session: self.clone(), file: file.into(), scan, product, makes, modules }
    }

    fn scan(&self, file: &File) -> Scan {
        let macros = self.options.join("\n".as_ref()).to_string_lossy().replace("-D\n", "-D");
        Scan::new(&file.path, &file.text, &macros, &self.include)
    }
}

impl Request {
    fn key(&self) -> Key {
        let (Self { file, scan, product, makes, modules, .. }, session) = (self, &*self.session);
        // Of the files that earlier builds left, any may be read but those that are hidden.
        let is_hidden = |name: &String| modules.contains_key(name) || makes.contains(name);
        let left = session.leftovers.0.iter().flat_map(|(_, all)| all);
        let left: Vec<_> = left.filter(|(name, _)| !is_hidden(name)).collect();
        let place = (env::current_dir().ok(), &session.include, self.moves());
        let source = (&file.name, &file.text, &scan.included);
        Key::of((&session.flang, product, &session.options, place, source, modules, left))
    }

    /// Flang looks for a module in its current directory, then in the `-I` ones. It moves only when
    /// it must, since `__FILE__` and its messages then have absolute paths.
    fn moves(&self) -> bool {
        self.session.leftovers.hides_any(&self.modules)
    }

    fn cache(&self) -> Option<&Cache> {
        self.session.cache.as_ref().filter(|_| !self.scan.is_opaque)
    }

    pub fn is_answered_by(&self, run: &Run) -> bool {
        run.key == self.key()
    }

    pub fn run(self) -> Result<Run> {
        let key = self.key();
        let Some(entry) = self.cache().and_then(|cache| cache.fetch(key)) else {
            return self.run_flang();
        };
        let mut run = self.answer(key, entry);
        run.input.diagnostics.iter_mut().for_each(|it| it.is_repeated = true);
        Ok(run)
    }

    fn run_flang(self) -> Result<Run> {
        let (key, folder, session) = (self.key(), Folder::new(&self.modules)?, &self.session);
        let Translation { fir, log, process } = self.translate(folder.path())?;
        let (has_succeeded, text) = (fir.is_some(), fir.unwrap_or_default());
        let made = folder.made()?.into_iter().map(|(name, text)| (name, text.to_vec().into()));
        let entry = Entry { summary: Summary::of(&text), log, made: made.collect() };
        drop(folder);
        // Flang read the files after we did, and an editor may have come between.
        let is_unchanged = || {
            self.file.is_unchanged()
                && session.scan(&self.file) == *self.scan
                && Leftovers::new(&session.include).0 == session.leftovers.0
        };
        if let Some(cache) = self.cache().filter(|_| has_succeeded && is_unchanged()) {
            cache.keep_bytes(entry.summary.digest, &text);
            cache.keep(key, &entry);
        }
        let Run { made, input, .. } = self.answer(key, entry);
        let input = Input { text: Some(text).into(), _process: Some(process), ..input };
        Ok(Run { key, has_succeeded, made, input })
    }

    fn answer(self, key: Key, Entry { summary, log, made }: Entry) -> Run {
        let input = Input {
            name: format!("the FIR of {}", self.file.name),
            summary,
            diagnostics: diagnostics::parse(&log),
            text: Mutex::default(),
            request: Some(self),
            _process: None,
        };
        let made = made.into_iter().map(|(name, text)| (name, text.into_vec().into())).collect();
        Run { key, has_succeeded: true, made, input }
    }

    fn translate(&self, modules: &Path) -> Result<Translation> {
        let (session, moves) = (&self.session, self.moves());
        let name = |path: &Path| match moves {
            true => path::absolute(path).map(OsString::from).map_err(cannot_read(path)),
            false => Ok(literal(path)),
        };
        let mut arguments = [self.product.arguments(), session.options.clone()].concat();
        arguments.extend(["-module-dir".into(), name(modules)?]);
        let first = [modules].into_iter().chain(moves.then_some(Path::new(".")));
        for folder in first.chain(session.include.iter().map(PathBuf::as_path)) {
            arguments.extend(["-I".into(), name(folder)?]);
        }
        arguments.push(name(&self.file.path)?);
        session.flang.translate(&arguments, moves.then_some(modules))
    }
}

/// A path that Flang cannot take for an option or a response file.
fn literal(path: &Path) -> OsString {
    match path.as_os_str().as_encoded_bytes() {
        [b'-' | b'@', ..] => Path::new(".").join(path).into(),
        _ => path.into(),
    }
}
