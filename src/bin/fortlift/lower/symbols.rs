//! Links the files of a program: which definition each name stands for.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use fortlift::cranelift_module::{DataId, FuncOrDataId, Linkage, Module};

use super::fault::{Fault, Result, refuse, require};
use super::signatures::Rules;
use super::{Source, names};
use crate::fir::Operation;

/// What lies outside the program.
pub trait Externals {
    /// Whether one of the user's libraries has the symbol.
    fn is_linked(&self, symbol: &str) -> bool;
    /// Whether those, Flang's runtime or the C library have it.
    fn exists(&self, symbol: &str) -> bool;
}

/// Of two definitions of a symbol, the stronger is used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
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
    strength: Strength,
}

pub struct Symbols<'u> {
    externals: &'u dyn Externals,
    /// A listing may refer to what nothing defines.
    must_link: bool,
    definitions: HashMap<String, Definition<'u>>,
    /// A COMMON block is as large as its largest declaration.
    common_sizes: HashMap<String, u64>,
    found: HashSet<String>,
    /// The symbols whose address the program takes.
    addressed: HashSet<String>,
    /// Globals that are declared, but that no instruction refers to yet. Flang names many that it
    /// never uses, and some of those exist nowhere.
    dormant: HashMap<DataId, Result<(Definition<'u>, u64)>>,
    /// Globals to define, with their least sizes.
    pub wanted: Vec<(DataId, Definition<'u>, u64)>,
    /// Why a global that an instruction has just referred to cannot be had.
    pub fault: Option<Fault>,
}

impl Operation<'_> {
    fn linkage(&self) -> &str {
        match self.attribute("llvm.linkage") {
            Some(crate::fir::Attribute::Dialect { body, .. }) => body,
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

impl<'u> Symbols<'u> {
    pub fn new(externals: &'u dyn Externals, must_link: bool) -> Self {
        let (definitions, common_sizes, found, addressed, dormant, wanted, fault) =
            Default::default();
        Self {
            externals,
            must_link,
            definitions,
            common_sizes,
            found,
            addressed,
            dormant,
            wanted,
            fault,
        }
    }

    /// Takes note of an operation at the top of a module.
    pub fn add(&mut self, source: &'u Source<'u>, operation: &'u Operation<'u>) -> Result<()> {
        match operation.name {
            "func.func" | "fir.global" => {}
            "fir.type_info" | "fir.local" | "fir.declare_reduction" => return Ok(()),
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
        match self.definitions.entry(symbol) {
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

    pub fn definition(&self, symbol: &str) -> Option<Definition<'u>> {
        self.definitions.get(symbol).copied()
    }

    /// How a function is called. `name` is what FIR calls it.
    pub fn rules(&self, name: &str, symbol: &str) -> Rules {
        match self.definition(symbol) {
            Some(own) if own.operation.binds_c() => Rules::C,
            Some(_) if self.addressed.contains(symbol) => Rules::Flang,
            Some(_) => Rules::Private,
            // Flang mangles the name of every procedure that it compiles without BIND(C).
            None => Rules::new(!name.starts_with("_Q")),
        }
    }

    /// Refuses a function that nothing defines. `name` is what FIR calls it.
    pub fn require_function(&mut self, name: &str, symbol: &str) -> Result<()> {
        match self.definitions.get(symbol) {
            Some(definition) if definition.operation.name == "func.func" => Ok(()),
            Some(_) => refuse(format!("{} is a variable, not a procedure", names::describe(name))),
            None => self.require_external(name, symbol),
        }
    }

    fn require_external(&mut self, name: &str, symbol: &str) -> Result<()> {
        if !self.found.contains(symbol) {
            if self.must_link && !self.externals.exists(symbol) {
                let remedy = "add the file that defines it, or its library with --link";
                return refuse(format!("{} is not defined; {remedy}", names::describe(name)));
            }
            self.found.insert(symbol.into());
        }
        Ok(())
    }

    pub fn global(
        &mut self,
        module: &mut dyn Module,
        source: &Source<'_>,
        name: &str,
    ) -> Result<DataId> {
        let symbol = source.symbol(name);
        match module.get_name(&symbol) {
            Some(FuncOrDataId::Data(data)) => return Ok(data),
            Some(_) => {
                return refuse(format!("{} is a procedure, not a variable", names::describe(name)));
            }
            None => {}
        }
        // A library cannot be made to use the program's copy of a global, so the program uses the
        // library's. That will not do if the program gives it a value.
        let is_shared = |own: &Definition<'_>| {
            own.operation.linkage() != "internal" && self.externals.is_linked(&symbol)
        };
        let own = match self.definition(&symbol) {
            Some(own) if !is_shared(&own) => own,
            Some(own)
                if own.strength == Strength::Unique
                    || (name.starts_with("_QC") && own.strength != Strength::Common) =>
            {
                return refuse(format!(
                    "both the program and a library define {}",
                    names::describe(name)
                ));
            }
            _ => {
                let data = module.declare_data(&symbol, Linkage::Import, true, false)?;
                if let Err(fault) = self.require_external(name, &symbol) {
                    self.dormant.insert(data, Err(fault));
                }
                return Ok(data);
            }
        };
        require(own.operation.name == "fir.global")?;
        // It becomes local once it is defined.
        let data = module.declare_data(&symbol, Linkage::Import, true, false)?;
        self.dormant.insert(data, Ok((own, self.common_sizes.get(&symbol).copied().unwrap_or(0))));
        Ok(data)
    }

    /// Notes that an instruction refers to a global.
    pub fn touch(&mut self, data: DataId) {
        match self.dormant.remove(&data) {
            Some(Ok((definition, least_size))) => self.wanted.push((data, definition, least_size)),
            Some(Err(fault)) => self.fault = Some(fault),
            None => {}
        }
    }
}
