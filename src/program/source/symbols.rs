//! The scopes that `flang -fc1 -fdebug-dump-symbols` prints, and how a name is found in them.
//!
//! ```text
//!   Module scope: heat size=0 alignment=1 sourceRange=312 bytes
//!     relax, PUBLIC (Function): Subprogram result:REAL(8) r (REAL(8) u,INTEGER(4) n)
//!     Subprogram scope: relax size=64 alignment=8 sourceRange=280 bytes
//!       u, INTENT(INOUT) size=48 offset=8: ObjectEntity dummy type: REAL(8) shape: 1_8:
//! ```

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::compiler::ModuleFiles;

/// No chain of USE statements is longer.
pub(super) const MAX_DEPTH: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Global,
    IntrinsicModules,
    Module,
    MainProgram,
    Subprogram,
    DerivedType,
    Other,
}

pub(super) struct Scope {
    pub kind: Kind,
    pub name: String,
    pub parent: Option<usize>,
    pub size: Option<usize>,
    pub symbols: Vec<Symbol>,
    /// A generic name may also be that of a type or of a procedure.
    pub named: BTreeMap<String, Vec<usize>>,
    children: HashMap<String, usize>,
    /// The sets of EQUIVALENCE, as `(a,b) (c,d(2))`.
    pub equivalences: String,
}

pub struct Symbol {
    pub name: String,
    /// The attributes, the flags, the size and the offset.
    head: String,
    pub details: String,
}

/// A symbol, by its scope and its position there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reference(pub(super) usize, pub(super) usize);

#[derive(Default)]
pub struct Symbols {
    pub(super) scopes: Vec<Scope>,
    pub(super) modules: HashMap<String, usize>,
    /// The scopes of the files, modules and main programs that the user gave.
    pub(super) roots: Vec<usize>,
    /// The modules whose source was given.
    sourced: HashSet<String>,
}

impl Symbol {
    pub fn has(&self, word: &str) -> bool {
        self.head.split([',', ' ']).any(|it| it == word || it.trim_matches(['(', ')']) == word)
    }

    /// Whether its details start with this word, such as `ObjectEntity`.
    pub fn is(&self, kind: &str) -> bool {
        self.details.split(' ').next() == Some(kind)
    }

    /// Its details, short of an initial value, which may be any text.
    pub fn declaration(&self) -> &str {
        self.details.split(" init:").next().unwrap_or_default()
    }

    /// The word after a label in its declaration.
    pub fn field(&self, label: &str) -> Option<&str> {
        self.declaration().split_once(label)?.1.split(' ').next()
    }

    pub fn offset(&self) -> Option<usize> {
        self.head.split_once("offset=")?.1.parse().ok()
    }

    /// The names and modules of the generics that a generic extends.
    pub fn merged(&self) -> impl Iterator<Item = (&str, &str)> {
        let uses = self.field("(uses: ").and_then(|list| list.strip_suffix(')'));
        uses.unwrap_or_default().split(',').filter_map(|it| it.rsplit_once("->"))
    }

    fn parse(line: &str) -> Option<Self> {
        let (head, details) = line.split_once(": ")?;
        let (name, head) = head.split_at(head.find([',', ' ']).unwrap_or(head.len()));
        // Of the compiler's own symbols, only those that describe a type are of use.
        (!head.contains("CompilerCreated") || name.starts_with(".dt.")).then(|| Self {
            name: name.into(),
            head: head.into(),
            details: details.into(),
        })
    }
}

impl std::ops::Index<Reference> for Symbols {
    type Output = Symbol;

    fn index(&self, Reference(scope, position): Reference) -> &Symbol {
        &self.scopes[scope].symbols[position]
    }
}

impl Symbols {
    /// `given` names the modules that the user gave as module files.
    pub fn new(tables: &[Vec<u8>], files: &ModuleFiles, given: &[String]) -> Self {
        let mut this = Self::default();
        let tables: Vec<_> = tables.iter().map(|table| String::from_utf8_lossy(table)).collect();
        // A module's own source says more of it than its module file.
        let sourced = tables
            .iter()
            .flat_map(|table| table.lines().skip(1).take_while(|line| !line.contains(" scope:")));
        this.sourced = sourced
            .filter_map(|line| Symbol::parse(line.trim_start()))
            .filter(|it| it.is("Module") && !it.has("ModFile"))
            .map(|it| it.name)
            .collect();
        tables.iter().for_each(|table| this.add_table(table));
        for name in given {
            this.roots.extend(this.modules.get(name));
        }
        this.roots.sort_unstable();
        this.roots.dedup();
        for scope in this.modules.values().copied().collect::<Vec<_>>() {
            this.add_hidden_specifics(scope, files);
        }
        this
    }

    fn add_table(&mut self, table: &str) {
        // The scopes around the line. One that is skipped is `None`.
        let mut open: Vec<Option<usize>> = Vec::new();
        for line in table.lines() {
            let text = line.trim_start();
            let depth = (line.len() - text.len()) / 2;
            open.truncate(depth);
            let parent = open.last().copied().flatten();
            // The blank COMMON block has no name before its first space.
            let text = &line[2 * depth..];
            match (text.split_once(" scope:").filter(|(kind, _)| !kind.contains(' ')), parent) {
                (Some(_), None) if depth > 0 => open.push(None),
                (Some((kind, rest)), _) => open.push(self.add_scope(kind, rest, parent)),
                (None, Some(scope)) => match text.strip_prefix("Equivalence Sets:") {
                    Some(sets) => self.scopes[scope].equivalences = sets.into(),
                    None => Symbol::parse(text).into_iter().for_each(|it| self.add(scope, it)),
                },
                (None, None) => {}
            }
        }
    }

    /// `None` for a module that an earlier table had.
    fn add_scope(&mut self, kind: &str, rest: &str, parent: Option<usize>) -> Option<usize> {
        let kind = match kind {
            "Global" => Kind::Global,
            "IntrinsicModules" => Kind::IntrinsicModules,
            "Module" => Kind::Module,
            "MainProgram" => Kind::MainProgram,
            "Subprogram" => Kind::Subprogram,
            "DerivedType" => Kind::DerivedType,
            _ => Kind::Other,
        };
        let name = rest.split(' ').nth(1).filter(|word| !word.contains('=')).unwrap_or_default();
        let size = rest.split_once(" size=").and_then(|(_, it)| it.split(' ').next()?.parse().ok());
        let (id, outer) = (self.scopes.len(), parent.map(|parent| self.scopes[parent].kind));
        let mut is_root = matches!(kind, Kind::Global | Kind::MainProgram);
        if let (Kind::Module, Some(Kind::Global | Kind::IntrinsicModules)) = (kind, outer) {
            let own = parent.and_then(|parent| self.here(parent, name).next());
            is_root = outer == Some(Kind::Global) && own.is_some_and(|it| !self[it].has("ModFile"));
            let is_elsewhere = outer == Some(Kind::Global) && self.sourced.contains(name);
            if !is_root && (is_elsewhere || self.modules.contains_key(name)) {
                return None;
            }
            self.modules.insert(name.into(), id);
        }
        self.roots.extend(is_root.then_some(id));
        if let Some(parent) = parent {
            self.scopes[parent].children.entry(name.into()).or_insert(id);
        }
        let (symbols, named, children, equivalences) = Default::default();
        let name = name.into();
        self.scopes.push(Scope {
            kind,
            name,
            parent,
            size,
            symbols,
            named,
            children,
            equivalences,
        });
        Some(id)
    }

    fn add(&mut self, scope: usize, symbol: Symbol) {
        let Scope { symbols, named, .. } = &mut self.scopes[scope];
        named.entry(symbol.name.clone()).or_default().push(symbols.len());
        symbols.push(symbol);
    }

    /// A procedure that has the name of its generic is not listed in its module. Its own scope
    /// repeats the line, unless its result has that name too: then only the module file has it.
    fn add_hidden_specifics(&mut self, module: usize, files: &ModuleFiles) {
        let file = files.get(&format!("{}.mod", self.scopes[module].name));
        let generics = self.scopes[module].symbols.iter().filter(|it| it.is("Generic"));
        let specific = |Symbol { name, .. }: &Symbol| {
            let own = self.here(self.child(module, name)?, name).next()?;
            match self[own].details.strip_prefix("HostAssoc => ") {
                Some(line) => Symbol::parse(line),
                None => function_in(&String::from_utf8_lossy(file?), name),
            }
        };
        let hidden = generics.filter(|it| it.details.contains("(specific)")).filter_map(specific);
        hidden.collect::<Vec<_>>().into_iter().for_each(|symbol| self.add(module, symbol));
    }

    pub(super) fn child(&self, scope: usize, name: &str) -> Option<usize> {
        self.scopes[scope].children.get(name).copied()
    }

    /// The symbols of that name in the scope itself.
    pub(super) fn here(&self, scope: usize, name: &str) -> impl Iterator<Item = Reference> {
        let positions = self.scopes[scope].named.get(name).into_iter().flatten();
        positions.map(move |position| Reference(scope, *position))
    }

    /// The `wanted` symbol that a name stands for in a scope, by USE and host association too.
    pub(super) fn resolve(
        &self,
        scope: usize,
        name: &str,
        wanted: &dyn Fn(&Symbol) -> bool,
    ) -> Option<Reference> {
        let mut scopes = std::iter::successors(Some(scope), |scope| self.scopes[*scope].parent);
        scopes.find_map(|scope| self.used(scope, name, wanted, MAX_DEPTH))
    }

    /// The same without host association.
    pub(super) fn used(
        &self,
        scope: usize,
        name: &str,
        wanted: &dyn Fn(&Symbol) -> bool,
        depth: usize,
    ) -> Option<Reference> {
        let follow = |(name, module): (&str, &str)| {
            self.used(*self.modules.get(module)?, name, wanted, depth.checked_sub(1)?)
        };
        self.here(scope, name).find(|it| wanted(&self[*it])).or_else(|| {
            self.here(scope, name).find_map(|it| match self[it].details.strip_prefix("Use from ") {
                Some(origin) => follow(origin.split_once(" in ")?),
                None => self[it].merged().find_map(follow),
            })
        })
    }
}

/// The line of the table for a function whose result has its name, from its heading in a module
/// file: `elemental function norm(x,y) bind(c,name="Norm")`.
fn function_in(module: &str, name: &str) -> Option<Symbol> {
    let (start, mut is_interface) = (format!("function {name}("), true);
    let mut interfaces = 0;
    let (prefix, rest) = module.lines().find_map(|line| {
        interfaces += i32::from(line.starts_with("interface") || line == "abstract interface");
        interfaces -= i32::from(line == "end interface");
        is_interface = interfaces > 0;
        line.split_once(&start).filter(|_| interfaces <= 1)
    })?;
    let (dummies, suffix) = rest.split_once(')')?;
    let label = suffix.contains("bind(c").then(|| suffix.split('"').nth(1).unwrap_or(name));
    let head = prefix.to_uppercase() + if label.is_some() { "BIND(C)" } else { "" };
    let label = label.map(|label| format!(" bindName:{label}")).unwrap_or_default();
    let interface = if is_interface { " isInterface" } else { "" };
    let details = format!("Subprogram{interface}{label} result:? {name} ({dummies})");
    Some(Symbol { name: name.into(), head, details })
}
