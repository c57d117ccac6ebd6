//! Puts a program's objects in a JIT: all their procedures, and the variables that those reach.

use std::collections::{BTreeMap, HashMap, HashSet};

use cranelift_module::{DataDescription, DataId, FuncId, FuncOrDataId as Id, Linkage};

use super::exports::Variable;
use super::libraries::Libraries;
use super::table::{Node, Table};
use crate::compiler::analysis::{Strength, names};
use crate::compiler::object::Mention;
use crate::error::{Error, Result, ensure, error};
use crate::host::{Jit, image::Body};

/// The JIT would touch every page of a zeroed global, where a program may use few of them.
const LARGE: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Resolved {
    /// The addresses of the functions that complete the globals, and their count.
    pub initialisers: Option<(DataId, usize)>,
    pub large_globals: Vec<Variable>,
    /// The procedures that other files could name, each with its signature as text.
    pub procedures: HashMap<String, (FuncId, String)>,
}

/// What a reference leads to.
#[derive(Clone, Copy)]
enum Target {
    Own(Node),
    Outside,
}

struct Resolver<'r, 'o> {
    table: &'r Table<'o>,
    libraries: &'r Libraries,
    /// For each item that is referred to.
    targets: BTreeMap<Node, Target>,
    /// The definitions that the program needs.
    reached: HashSet<Node>,
    undefined: BTreeMap<&'o str, Mention>,
}

/// With `is_hosted`, the host may name any module variable or derived type.
pub fn resolve(
    table: &Table,
    libraries: &Libraries,
    jit: &mut Jit,
    is_hosted: bool,
) -> Result<Resolved> {
    let (targets, reached, undefined) = Default::default();
    let mut resolver = Resolver { table, libraries, targets, reached, undefined };
    let is_root = |node: &Node| {
        let is_named = |name| is_hosted && names::is_for_hosts(name);
        table.item(*node).is_function
            || !table.is_local(*node)
                && (libraries.is_exported(table.symbol(*node))
                    || table.defined(*node).is_some_and(|it| is_named(&it.mention.name)))
    };
    resolver.reach(table.definitions().map(|(node, _)| node).filter(is_root).collect())?;
    resolver.require_defined()?;
    resolver.define(jit)
}

impl Resolver<'_, '_> {
    fn reach(&mut self, mut next: Vec<Node>) -> Result<()> {
        next.reverse();
        while let Some(node) = next.pop() {
            if self.targets.contains_key(&node) {
                continue;
            }
            let target = self.target_of(node).map_err(|it| self.table.mention(node).place(it))?;
            self.targets.insert(node, target);
            if let Target::Own(own) = target
                && self.reached.insert(own)
            {
                let initialiser = self.table.defined(own).and_then(|it| it.initialiser);
                let items = self.table.item(own).relocations.iter().map(|it| it.target);
                next.extend(items.chain(initialiser).map(|item| Node { item, ..own }).chain([own]));
            }
        }
        Ok(())
    }

    fn target_of(&mut self, node: Node) -> Result<Target> {
        let (table, item, symbol) = (self.table, self.table.item(node), self.table.symbol(node));
        if table.is_local(node) {
            return Ok(Target::Own(node));
        }
        let Some((own, defined)) = table.get(symbol) else {
            // What has a point in its name is the compiler's own, and the host supplies it.
            if !item.is_weak && !symbol.contains('.') && !self.libraries.exists(symbol) {
                let mention = table.mention(node);
                if self.undefined.get(symbol).is_none_or(|other| mention.order() < other.order()) {
                    self.undefined.insert(symbol, mention);
                }
            }
            return Ok(Target::Outside);
        };
        let (name, described) = (&defined.mention.name, || names::describe(&defined.mention.name));
        let kinds = if item.is_function {
            "a variable, not a procedure"
        } else {
            "a procedure, not a variable"
        };
        ensure!(
            item.is_function == table.item(own).is_function,
            InvalidProgram,
            "{} is {kinds}",
            described()
        );
        let room = if item.is_function { None } else { self.libraries.linked_size(symbol) };
        let Some(room) = room else { return Ok(Target::Own(own)) };
        // Of a global that a library defines too, the program uses the library's copy. That will not
        // do if the program gives it a value, or if another library has been given the program's.
        let clashes = defined.strength == Strength::Unique
            || self.libraries.is_exported(symbol)
            || (name.starts_with("_QC") && defined.strength != Strength::Common);
        ensure!(!clashes, InvalidProgram, "both the program and a library define {}", described());
        let size = if defined.strength == Strength::Common { table.size(symbol) as u64 } else { 0 };
        ensure!(
            size <= room,
            InvalidProgram,
            "{} has {size} bytes here, but only {room} in a library",
            described()
        );
        Ok(Target::Outside)
    }

    /// Names all that nothing defines, in the order of their uses.
    fn require_defined(&self) -> Result<()> {
        let fault = |mention: &Mention, remedy: &str| {
            mention.place(match &mention.name {
                name if names::is_type_info(name) => error!(
                    UnresolvedSymbol,
                    "no file has `{name}`, a part of the description of a derived type"
                ),
                name => {
                    error!(UnresolvedSymbol, "{} is not defined{remedy}", names::describe(name))
                }
            })
        };
        let mut all: Vec<_> = self.undefined.values().collect();
        all.sort_by_key(|mention| mention.order());
        let Some((first, others)) = all.split_first() else { return Ok(()) };
        let first = fault(first, "; add the file that defines it, or its library with --link");
        Err(others.iter().fold(first, |all: Error, other| all.followed_by(&fault(other, ""))))
    }

    fn define(&self, jit: &mut Jit) -> Result<Resolved> {
        let (table, mut resolved) = (self.table, Resolved::default());
        let (mut ids, mut bodies) = (HashMap::new(), Vec::new());
        // A local name gives way to any other.
        let mut nodes: Vec<_> =
            self.targets.iter().map(|(node, target)| (*node, *target)).collect();
        nodes.sort_by_key(|(node, _)| table.is_local(*node));
        for (node, target) in nodes {
            let (item, defined) = (table.item(node), table.defined(node));
            let known = item.name.as_ref().and_then(|name| jit.module().get_name(name));
            let mut name = item.name.clone();
            match known {
                // The compiler's own data is the same wherever it has the same name.
                Some(id) if !item.is_function && defined.is_none() && table.is_local(node) => {
                    ids.insert(node, id);
                    continue;
                }
                Some(_) if table.is_local(node) => {
                    name = name.map(|it| format!("{it}.{}", node.object))
                }
                _ => {}
            }
            let (symbol, size) =
                (name.as_deref().unwrap_or_default(), table.size(table.symbol(node)));
            let linkage = match (target, &item.body) {
                (Target::Outside, _) if item.is_weak => Linkage::Preemptible,
                (Target::Own(own), Some(body)) if own == node => match body {
                    Body::Data(_) if self.libraries.is_exported(symbol) => Linkage::Import,
                    Body::Data(data) if data.start.is_empty() && data.size.max(size) >= LARGE => {
                        resolved.large_globals.push(Variable::new(
                            symbol,
                            data.size.max(size),
                            &[],
                        )?);
                        Linkage::Import
                    }
                    _ => {
                        bodies.push((node, size));
                        Linkage::Local
                    }
                },
                _ => Linkage::Import,
            };
            ids.insert(node, jit.declare_item(item, name.as_deref(), linkage)?);
        }
        let files: Vec<_> = table.objects.iter().map(|object| object.image.files()).collect();
        for (node, size) in bodies {
            let (id, declared) = (ids[&node], |item| ids[&Node { item, ..node }]);
            jit.define_item(id, table.item(node), (&files[node.object], size), declared)?;
            if let (Id::Func(id), Some(defined)) =
                (id, table.defined(node).filter(|it| !it.is_internal))
            {
                let signature = defined.signature.clone().unwrap_or_default();
                resolved.procedures.insert(table.symbol(node).into(), (id, signature));
            }
        }
        let reached = table.definitions().filter(|(node, _)| self.reached.contains(node));
        let initialisers =
            reached.filter_map(|(node, it)| match ids[&Node { item: it.initialiser?, ..node }] {
                Id::Func(id) => Some(id),
                Id::Data(_) => None,
            });
        resolved.initialisers = list(jit, &Vec::from_iter(initialisers))?;
        Ok(resolved)
    }
}

/// The functions' addresses as data, so that one link serves them all.
fn list(jit: &mut Jit, functions: &[FuncId]) -> Result<Option<(DataId, usize)>> {
    if functions.is_empty() {
        return Ok(None);
    }
    let (module, mut data, word) = (jit.module(), DataDescription::new(), size_of::<usize>());
    data.define(vec![0; word * functions.len()].into());
    for (offset, id) in (0..).step_by(word).zip(functions) {
        let function = module.declare_func_in_data(*id, &mut data);
        data.write_function_addr(offset, function);
    }
    let id = module.declare_anonymous_data(false, false)?;
    module.define_data(id, &data)?;
    Ok(Some((id, functions.len())))
}
