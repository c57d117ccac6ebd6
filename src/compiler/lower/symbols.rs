//! Resolves the symbols that code refers to, within the program or outside it.

use std::collections::{HashMap, HashSet};

use cranelift_module::{DataId, FuncOrDataId, Linkage, Module};

use super::definitions::{Definition, Definitions, Strength};
use super::fault::{Fault, Result, refuse, require};
use super::signatures::Rules;
use super::stand_ins::StandIn;
use super::{Source, names};

/// What lies outside the program.
pub trait Externals {
    /// The most bytes that a symbol can have, if one of the user's libraries defines it.
    fn linked_size(&self, symbol: &str) -> Option<u64>;
    /// Whether those libraries, Flang's runtime or the C library have it.
    fn exists(&self, symbol: &str) -> bool;
    /// Whether the user's libraries can name this symbol of the program. A variable's memory is then
    /// already there.
    fn is_exported(&self, symbol: &str) -> bool;
}

pub struct Symbols<'u> {
    externals: &'u dyn Externals,
    /// A listing may refer to what nothing defines.
    must_link: bool,
    pub definitions: &'u Definitions<'u>,
    found: HashSet<String>,
    /// Globals that are declared, but that no instruction refers to yet. Flang names many that it
    /// never uses, and some of those exist nowhere.
    dormant: HashMap<DataId, Result<Definition<'u>>>,
    /// Globals to define.
    pub wanted: Vec<(DataId, Definition<'u>)>,
    pub stand_ins: Vec<StandIn<'u>>,
    /// Why a global that an instruction has just referred to cannot be had.
    pub fault: Option<Fault>,
}

impl<'u> Symbols<'u> {
    pub fn new(
        definitions: &'u Definitions<'u>,
        externals: &'u dyn Externals,
        must_link: bool,
    ) -> Self {
        let (found, dormant, wanted, stand_ins, fault) = Default::default();
        Self { externals, must_link, definitions, found, dormant, wanted, stand_ins, fault }
    }

    pub fn is_exported(&self, symbol: &str) -> bool {
        self.externals.is_exported(symbol)
    }

    /// How a function is called. `name` is what FIR calls it.
    pub fn rules(&self, name: &str, symbol: &str) -> Rules {
        match self.definitions.get(symbol) {
            Some(own) if own.operation.binds_c() => Rules::C,
            Some(_) if self.definitions.is_addressed(symbol) || self.is_exported(symbol) => {
                Rules::Flang
            }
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
                if names::is_type_info(name) {
                    return Err(Fault::Undescribed(name.into()));
                }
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
        // Of a global that a library defines too, the program uses the library's copy. That will not
        // do if the program gives it a value, or if another library has been given the program's.
        let room = self.externals.linked_size(&symbol);
        let is_shared =
            |own: &Definition<'_>| own.operation.linkage() != "internal" && room.is_some();
        let own = match self.definitions.get(&symbol) {
            Some(own) if !is_shared(&own) => own,
            Some(own)
                if own.strength == Strength::Unique
                    || self.is_exported(&symbol)
                    || (name.starts_with("_QC") && own.strength != Strength::Common) =>
            {
                return refuse(format!(
                    "both the program and a library define {}",
                    names::describe(name)
                ));
            }
            _ if let Some(room) =
                room.filter(|room| *room < self.definitions.least_size(&symbol)) =>
            {
                let (name, size) = (names::describe(name), self.definitions.least_size(&symbol));
                return refuse(format!(
                    "{name} has {size} bytes here, but only {room} in a library"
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
        self.dormant.insert(data, Ok(own));
        Ok(data)
    }

    /// Notes that an instruction refers to a global.
    pub fn touch(&mut self, data: DataId) {
        match self.dormant.remove(&data) {
            Some(Ok(definition)) => self.wanted.push((data, definition)),
            Some(Err(fault)) => self.fault = Some(fault),
            None => {}
        }
    }
}
