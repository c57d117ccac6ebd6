//! What a source seems to need, without running Flang.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use super::sources::read_file;

/// More files than this are not followed, as when two include each other by ever longer paths.
const MAX_INCLUDED: usize = 4096;

#[derive(Default, PartialEq)]
pub struct Scan {
    /// The module files that it writes and reads. Macros and continuation lines are not followed, so
    /// these are hints, which Flang's own runs put right.
    pub makes: BTreeSet<String>,
    pub uses: BTreeSet<String>,
    /// Every file that one of its INCLUDE lines could mean, with its contents.
    pub included: Vec<(PathBuf, Vec<u8>)>,
    /// Whether it may depend on more than that, such as the date or a file that a macro names.
    pub is_opaque: bool,
}

impl Scan {
    /// `options` is the text of the macros that are defined for it.
    pub fn new(path: &Path, text: &[u8], options: &str, folders: &[PathBuf]) -> Self {
        let (mut this, mut seen) = (Self::default(), BTreeSet::new());
        let own = path.parent().unwrap_or(path);
        let mut next =
            VecDeque::from([(own.to_owned(), text.to_vec()), (own.into(), options.into())]);
        while let Some((folder, text)) = next.pop_front() {
            let text = String::from_utf8_lossy(&text);
            this.add_modules(&text.to_ascii_lowercase());
            for name in this.includes(&text) {
                let places = [&folder, own, Path::new(".")]
                    .into_iter()
                    .chain(folders.iter().map(|it| &**it));
                for path in places.map(|place| place.join(&name)) {
                    this.is_opaque |= seen.len() > MAX_INCLUDED;
                    if path.exists() && !this.is_opaque && seen.insert(path.clone()) {
                        let text = path.is_file().then(|| read_file(&path).ok()).flatten();
                        this.is_opaque |= text.is_none() && !path.is_dir();
                        let text = text.unwrap_or_default();
                        next.push_back((path.parent().unwrap_or(&path).into(), text.clone()));
                        this.included.push((path, text));
                    }
                }
            }
        }
        this.uses.retain(|name| !this.makes.contains(name));
        this
    }

    fn add_modules(&mut self, text: &str) {
        let code = text.lines().filter_map(|line| line.split('!').next());
        for statement in code.flat_map(|line| line.split(';')) {
            let words = statement.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            match words.filter(|word| !word.is_empty()).take(4).collect::<Vec<_>>()[..] {
                ["module", name] => _ = self.makes.insert(format!("{name}.mod")),
                ["submodule", module, ref parent @ .., name] => {
                    self.makes.insert(format!("{module}-{name}.mod"));
                    self.uses.insert(format!("{}.mod", [&[module], parent].concat().join("-")));
                }
                ["use", "non_intrinsic", name, ..] | ["use", name, ..] => {
                    self.uses.insert(format!("{name}.mod"));
                }
                _ => {}
            }
        }
    }

    /// Errs on the side of too many: whatever is quoted after the word, on any line.
    fn includes(&mut self, text: &str) -> Vec<String> {
        self.is_opaque |=
            ["__DATE__", "__TIME", "__has_include"].iter().any(|it| text.contains(it));
        let mut names = Vec::new();
        for line in text.replace("\\\r\n", "").replace("\\\n", "").lines() {
            // Fixed form allows blanks within the word.
            let letters: String = line.split_whitespace().collect::<String>().to_ascii_lowercase();
            let Some((before, after)) = letters.split_once("include") else { continue };
            let is_quoted = after
                .trim_start_matches(|it: char| it.is_ascii_digit() || it == '_')
                .starts_with(['"', '\'', '<']);
            let is_variable = before.is_empty() && after.contains('=');
            let is_statement = ["", "#", "0", "!$"].contains(&before) && !is_variable;
            let is_macro = before.starts_with("#define") || before.starts_with("-d");
            self.is_opaque |= (is_statement || is_macro)
                && (!is_quoted || after.split('!').next().is_some_and(|it| it.ends_with('&')));
            if is_quoted {
                let quoted =
                    ['"', '\''].into_iter().flat_map(|quote| line.split(quote).skip(1).step_by(2));
                names.extend(quoted.chain(line.split(['<', '>']).nth(1)).map(String::from));
            }
        }
        names
    }
}
