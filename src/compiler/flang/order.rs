//! Orders sources by their MODULE, SUBMODULE and USE statements.

use super::sources::File;

/// A source, and the names of the module files that it seems to write and read. The scan does not
/// follow macros, included files or continuation lines, so both lists are only hints.
pub struct Scanned<'a> {
    pub file: &'a File,
    makes: Vec<String>,
    pub uses: Vec<String>,
}

impl<'a> Scanned<'a> {
    pub fn new(file: &'a File) -> Self {
        let (mut makes, mut uses) = (Vec::new(), Vec::new());
        let text = String::from_utf8_lossy(&file.text).to_ascii_lowercase();
        let code = text.lines().filter_map(|line| line.split('!').next());
        for statement in code.flat_map(|line| line.split(';')) {
            let words = statement.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            match words.filter(|word| !word.is_empty()).take(4).collect::<Vec<_>>()[..] {
                ["module", name] => makes.push(format!("{name}.mod")),
                ["submodule", module, ref parent @ .., name] => {
                    makes.push(format!("{module}-{name}.mod"));
                    uses.push(format!("{}.mod", [&[module], parent].concat().join("-")));
                }
                ["use", "non_intrinsic", name, ..] | ["use", name, ..] => {
                    uses.push(format!("{name}.mod"));
                }
                _ => {}
            }
        }
        uses.retain(|name| !makes.contains(name));
        Self { file, makes, uses }
    }

    pub fn needs(&self, other: &Self) -> bool {
        self.uses.iter().any(|name| other.makes.contains(name))
    }
}

/// Puts each source after those that it needs. A cycle is broken anywhere, for Flang to report.
pub fn sort(sources: Vec<Scanned<'_>>) -> Vec<Scanned<'_>> {
    let (mut unvisited, mut sorted) = (std::collections::VecDeque::from(sources), Vec::new());
    let mut path = Vec::new();
    while let Some(source) = path.pop().or_else(|| unvisited.pop_front()) {
        let needed = unvisited.iter().position(|other| source.needs(other));
        match needed.and_then(|position| unvisited.remove(position)) {
            Some(needed) => path.extend([source, needed]),
            None => sorted.push(source),
        }
    }
    sorted
}
