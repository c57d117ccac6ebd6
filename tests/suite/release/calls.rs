//! Which source file calls which. The source is read as rustfmt lays it out.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, path::Path};

use super::manual::{ROOT, files};
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: no_call_cycle_has_more_than_three_files, the_emitter_has_few_private_methods);
}

/// A method that has one of these names is taken for the standard library's or Cranelift's.
const FOREIGN: &str = "abs all and any bytes clear contains copied count entry find finish fold get \
    index insert is_empty iter last len load map max min next or parse pop position push read \
    remove replace rev sqrt store sum take values write";

struct Function {
    name: String,
    /// The type, for a method.
    owner: Option<String>,
    visibility: String,
}

impl Function {
    fn is_emitters(&self) -> bool {
        self.owner.as_deref() == Some("Emitter")
    }
}

struct Source {
    /// The names of its modules, outermost first.
    module: Vec<String>,
    tokens: Vec<String>,
    functions: Vec<Function>,
}

/// Words and punctuation, without comments and strings.
fn tokens(text: &str) -> Vec<String> {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let (text, mut tokens) =
        (text.replace("'\"'", "").replace("\\\\", "").replace("\\\"", ""), vec![]);
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '"' => rest[1..].find('"').map_or(rest.len(), |end| end + 2),
            ':' if rest.starts_with("::") => 2,
            '.' if rest.starts_with("..") => 2,
            _ if is_word(first) => rest.find(|it| !is_word(it)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        tokens.extend((!matches!(first, '/' | '"')).then(|| rest[..length].to_owned()));
        rest = rest[length..].trim_start();
    }
    tokens
}

fn functions(text: &str) -> Vec<Function> {
    let (mut found, mut block, has_rows) = (Vec::new(), None, text.contains("\nintrinsics! {"));
    for line in text.lines() {
        let words = tokens(line);
        let has = |word: &str| words.iter().any(|it| it == word);
        if words.first().is_some_and(|it| it == "impl") && !has("for") {
            let generics =
                if words[1] == "<" { words.iter().position(|it| it == ">") } else { None };
            block = words[generics.unwrap_or(0)..]
                .iter()
                .find(|it| it.starts_with(char::is_uppercase))
                .cloned();
        } else if line.starts_with('}') {
            block = None;
        }
        // A row of a macro that defines methods of the emitter.
        if has_rows && line.starts_with("    ") && line.contains(") -> ") && line.contains(" =") {
            let (name, owner) =
                (words.first().cloned().unwrap_or_default(), Some("Emitter".into()));
            found.push(Function { name, owner, visibility: "pub".into() });
        }
        let Some([_, name]) = words.array_windows().find(|[word, _]| word == "fn") else {
            continue;
        };
        let owner = block.clone().filter(|_| line.starts_with(' '));
        let visibility = line.split_whitespace().next().filter(|it| it.starts_with("pub"));
        if name.starts_with(char::is_alphabetic) && owner.is_some() == line.starts_with(' ') {
            found.push(Function {
                name: name.clone(),
                owner,
                visibility: visibility.unwrap_or("").into(),
            });
        }
    }
    found
}

fn sources() -> Outcome<Vec<Source>> {
    let root = Path::new(ROOT).join("src");
    let paths = files(root.clone())?.into_iter();
    let read = |path: std::path::PathBuf| {
        let (text, name) =
            (fs::read_to_string(&path)?, path.strip_prefix(&root)?.with_extension(""));
        let module = name.iter().map(|it| it.to_string_lossy().into()).filter(|it| it != "mod");
        Ok(Source {
            module: module.collect(),
            tokens: tokens(&format!(";;{text}")),
            functions: functions(&text),
        })
    };
    paths.filter(|path| path.extension().is_some_and(|end| end == "rs")).map(read).collect()
}

/// For each file, the others whose functions it imports, names by a path or calls as methods.
fn calls(sources: &[Source]) -> Vec<BTreeSet<usize>> {
    let mut definitions = BTreeMap::<&str, Vec<(usize, &Function)>>::new();
    for (file, source) in sources.iter().enumerate() {
        source
            .functions
            .iter()
            .for_each(|it| definitions.entry(&it.name).or_default().push((file, it)));
    }
    let callees = |source: &Source| {
        let (mut callees, mut import) = (BTreeSet::new(), None);
        let extends_emitter = source.functions.iter().any(|it| it.is_emitters());
        for (at, [receiver, separator, name, next]) in source.tokens.array_windows().enumerate() {
            import = if name == "use" { Some(at + 2) } else { import.filter(|_| name != ";") };
            let Some(named) = definitions.get(&**name).filter(|_| next != "::") else { continue };
            let path = &source.tokens[import.unwrap_or(at)..at + 2];
            let is_unique = named.iter().filter(|it| it.1.owner.is_some()).count() == 1
                && !FOREIGN.split_whitespace().any(|it| it == name);
            let is_on_emitter =
                receiver == "f" || receiver == "emitter" || receiver == "self" && extends_emitter;
            let is_called = |(file, function): &&(usize, &Function)| {
                let module = &sources[*file].module;
                let scope = match &*function.visibility {
                    "" => &module[..],
                    "pub(super)" => &module[..module.len() - 1],
                    _ => &[],
                };
                source.module.starts_with(scope)
                    && match &function.owner {
                        None => {
                            // It may be exported again by the module around its own.
                            let is_named = module.iter().rev().take(2).any(|it| path.contains(it));
                            let is_parent = source.module.starts_with(module)
                                && path.iter().any(|it| it == "super");
                            (import.is_some() || separator == "::") && (is_named || is_parent)
                        }
                        Some(ty) if separator == "::" => receiver == ty,
                        Some(_) if separator != "." || next != "(" => false,
                        Some(_) if function.is_emitters() => is_on_emitter,
                        // Outside its own folder, a type's method is only expected where the type is named.
                        Some(ty) => {
                            is_unique
                                && source.tokens[at.saturating_sub(2)] != "ins"
                                && (source.tokens.contains(ty)
                                    || source
                                        .module
                                        .starts_with(&module[..(module.len() - 1).max(1)]))
                        }
                    }
            };
            callees.extend(named.iter().filter(is_called).map(|(file, _)| *file));
        }
        callees
    };
    sources.iter().map(callees).collect()
}

fn no_call_cycle_has_more_than_three_files() -> Outcome {
    let sources = sources()?;
    let calls = calls(&sources);
    let name = |file: &usize| sources[*file].module.join("::");
    let find =
        |wanted: &str| (0..sources.len()).find(|file| name(file) == wanted).ok_or("no such file");
    // One call of each kind: an import, a method of the emitter, and a method of another type.
    for (from, to) in [
        ("clif::heap", "clif::index"),
        ("intrinsics::status", "clif::symbols"),
        ("clif::emitter", "clif::positions"),
    ] {
        assert!(calls[find(from)?].contains(&find(to)?), "the call from {from} to {to} was missed");
    }
    let reached = |start: usize| {
        let (mut seen, mut next) = (BTreeSet::from([start]), vec![start]);
        while let Some(file) = next.pop() {
            next.extend(calls[file].iter().filter(|callee| seen.insert(**callee)));
        }
        seen
    };
    let reached: Vec<_> = (0..sources.len()).map(reached).collect();
    let cycle = |file: usize| {
        reached[file].iter().copied().filter(|it| reached[*it].contains(&file)).collect()
    };
    let cycles: BTreeSet<BTreeSet<usize>> = (0..sources.len()).map(cycle).collect();
    let mut report = String::new();
    for cycle in cycles.iter().filter(|cycle| cycle.len() > 3) {
        report += &format!("a cycle of {} files:\n", cycle.len());
        for file in cycle {
            let callees = calls[*file].intersection(cycle).filter(|it| *it != file);
            report += &format!(
                "  {} calls {}\n",
                name(file),
                callees.map(name).collect::<Vec<_>>().join(", ")
            );
        }
    }
    assert!(report.is_empty(), "{report}");
    Ok(())
}

fn the_emitter_has_few_private_methods() -> Outcome {
    let functions = sources()?.into_iter().flat_map(|source| source.functions);
    let (public, private): (Vec<_>, Vec<_>) =
        functions.filter(|it| it.is_emitters()).partition(|it| it.visibility == "pub");
    let names: Vec<_> = private.iter().map(|it| &it.name).collect();
    assert!(public.len() > 50 && names.len() <= 5, "make free functions of {names:?}");
    Ok(())
}
