//! Links the files of a program: which definition each name stands for.

use std::collections::{BTreeMap, HashMap, HashSet, btree_map::Entry};
use std::rc::Rc;

use crate::abi::CallPlan;
use cranelift_module::Init;

use super::fault::{Result, refuse};
use super::signatures::{Plans, Rules};
use super::{Source, globals, names};
use crate::compiler::fir::Operation;

/// Of two definitions of a symbol, the stronger is used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// A COMMON block with no initial values.
    Common,
    /// One of any number of equal copies.
    Shared,
    Unique,
}

#[derive(Clone, Copy)]
pub struct Definition<'u> {
    pub source: &'u Source<'u>,
    pub operation: &'u Operation<'u>,
    pub strength: Strength,
}

#[derive(Default)]
pub struct Definitions<'u> {
    pub(super) sources: &'u [Source<'u>],
    chosen: BTreeMap<String, Definition<'u>>,
    /// A COMMON block is as large as its largest declaration.
    common_sizes: HashMap<String, u64>,
    /// The procedures whose address the program takes.
    addressed: HashSet<String>,
}

impl Operation<'_> {
    fn is_external(&self, kind: &str) -> bool {
        self.name == kind && self.linkage() != "internal"
    }

    pub(super) fn linkage(&self) -> &str {
        match self.attribute("llvm.linkage") {
            Some(crate::compiler::fir::Attribute::Dialect { body, .. }) => body,
            _ => self.text("linkName").unwrap_or_default(),
        }
    }
}

impl Source<'_> {
    /// The symbol of a name in this file.
    pub(super) fn symbol(&self, name: &str) -> String {
        match self.definitions.get(name).map(|operation| operation.linkage()) {
            Some("internal") if self.number > 0 => {
                format!("{}.{}", names::symbol(name), self.number)
            }
            _ => names::symbol(name).into_owned(),
        }
    }
}

impl<'u> Definitions<'u> {
    pub fn new(sources: &'u [Source<'u>]) -> Result<Self> {
        sources.iter().try_for_each(Source::refuse_extensions)?;
        sources.iter().try_for_each(Source::refuse_unknown_attributes)?;
        let mut all = Self { sources, ..Self::default() };
        each_definition(sources, |source, operation| all.add(source, operation))?;
        Ok(all)
    }

    /// Takes note of an operation at the top of a module.
    fn add(&mut self, source: &'u Source<'u>, operation: &'u Operation<'u>) -> Result<()> {
        match operation.name {
            "func.func" | "fir.global" => {}
            "fir.type_info"
            | "fir.local"
            | "fir.declare_reduction"
            | "fir.module_debug_imports" => return Ok(()),
            name => return refuse(format!("the operation `{name}` is not supported")),
        }
        operation.walk(&mut |inner| {
            if let ("fir.address_of", Ok(name)) = (inner.name, inner.text("symbol"))
                && source.definitions.get(name).is_some_and(|own| own.name == "func.func")
            {
                self.addressed.insert(source.symbol(name));
            }
        });
        let name = operation.text("sym_name")?;
        let strength = match operation.linkage() {
            "common" => Strength::Common,
            "linkonce" | "linkonce_odr" | "weak" | "weak_odr" => Strength::Shared,
            _ => Strength::Unique,
        };
        if !operation.has_body() && !operation.has("initVal") && strength != Strength::Common {
            return Ok(());
        }
        let (symbol, new) = (source.symbol(name), Definition { source, operation, strength });
        if strength == Strength::Common {
            let largest = self.common_sizes.entry(symbol.clone()).or_default();
            *largest = source.size(operation.ty("type")?)?.max(*largest);
        }
        match self.chosen.entry(symbol) {
            Entry::Vacant(entry) => _ = entry.insert(new),
            Entry::Occupied(mut old) if old.get().strength < strength => _ = old.insert(new),
            Entry::Occupied(old) if strength == Strength::Unique => {
                let what = if name == "_QQmain" {
                    "the main program".into()
                } else {
                    names::describe(name)
                };
                return refuse(format!("{what} is already defined, in {}", old.get().source.name));
            }
            Entry::Occupied(_) => {}
        }
        Ok(())
    }

    pub(super) fn get(&self, symbol: &str) -> Option<Definition<'u>> {
        self.chosen.get(symbol).copied()
    }

    pub(super) fn least_size(&self, symbol: &str) -> u64 {
        self.common_sizes.get(symbol).copied().unwrap_or(0)
    }

    pub(super) fn is_addressed(&self, symbol: &str) -> bool {
        self.addressed.contains(symbol)
    }

    /// The procedures that a library may name, and how it would call them.
    pub fn external_procedures(&self) -> Result<Vec<(&str, Rc<CallPlan>)>> {
        let (mut all, mut plans) = (Vec::new(), Plans::default());
        for (symbol, &Definition { source, operation, .. }) in &self.chosen {
            if operation.is_external("func.func") && symbol != "main" {
                let interface =
                    source.interface_of(&mut plans, operation, Rules::new(operation.binds_c()));
                all.push((
                    symbol.as_str(),
                    interface.map_err(|fault| source.place(operation, fault))?.plan,
                ));
            }
        }
        Ok(all)
    }

    /// The first contents of a variable that a library may name. The program's initialisation
    /// completes them.
    pub fn external_variable(&self, symbol: &str) -> Result<Option<Init>> {
        let own = self.get(symbol).filter(|own| own.operation.is_external("fir.global"));
        let Some(Definition { source, operation, .. }) = own else { return Ok(None) };
        let described = globals::describe(source, operation, self.least_size(symbol));
        Ok(Some(described.map_err(|fault| source.place(operation, fault))?.0.init))
    }
}

/// Visits the operations at the top of every file.
pub(super) fn each_definition<'u>(
    sources: &'u [Source<'u>],
    mut visit: impl FnMut(&'u Source<'u>, &'u Operation<'u>) -> Result<()>,
) -> Result<()> {
    let mut all = sources
        .iter()
        .flat_map(|source| source.unit.module.children().map(move |child| (source, child)));
    all.try_for_each(|(source, operation)| {
        visit(source, operation).map_err(|fault| source.place(operation, fault))
    })
}
