//! Resolves the symbols that code refers to, within the program or outside it.

use std::collections::HashSet;

use cranelift_module::{DataId, FuncOrDataId, Linkage, Module};

use crate::compiler::analysis::{Definition, Definitions, Plans, Rules, Strength, Unit, names};
use crate::compiler::fir::Opcode;
use crate::compiler::pipeline::Options;
use crate::error::{Result, ensure, error};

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

/// The source of the error for a part of a type's description that no file has.
#[derive(Debug, thiserror::Error)]
#[error("a part of the description of a derived type")]
pub struct Undescribed;

/// What the functions of a program share.
pub struct Symbols<'u> {
    pub definitions: &'u Definitions<'u>,
    pub externals: &'u dyn Externals,
    pub options: Options,
    pub plans: Plans,
    /// The globals that code refers to, and that are still to be defined.
    pub wanted: Vec<(DataId, Definition<'u>)>,
    found: HashSet<String>,
}

impl<'u> Symbols<'u> {
    pub fn new(
        definitions: &'u Definitions<'u>,
        externals: &'u dyn Externals,
        options: Options,
    ) -> Self {
        let (plans, wanted, found) = Default::default();
        Self { definitions, externals, options, plans, wanted, found }
    }

    /// How a function is called. `name` is what FIR calls it.
    pub fn rules(&self, name: &str, symbol: &str) -> Rules {
        let escapes = || {
            self.options.is_hosted
                || self.definitions.is_addressed(symbol)
                || self.externals.is_exported(symbol)
        };
        match self.definitions.get(symbol) {
            Some(own) if own.operation.binds_c() => Rules::C,
            Some(_) if escapes() => Rules::Flang,
            Some(_) => Rules::Private,
            // Flang mangles the name of every procedure that it compiles without BIND(C).
            None => Rules::new(!name.starts_with("_Q")),
        }
    }

    /// Refuses a function that nothing defines.
    pub fn require_function(&mut self, name: &str, symbol: &str) -> Result<()> {
        let Some(own) = self.definitions.get(symbol) else {
            return self.require_external(name, symbol);
        };
        let is_function = own.operation.opcode == Opcode::Function;
        ensure!(
            is_function,
            InvalidProgram,
            "{} is a variable, not a procedure",
            names::describe(name)
        );
        Ok(())
    }

    fn require_external(&mut self, name: &str, symbol: &str) -> Result<()> {
        // A listing may refer to what nothing defines.
        if self.found.contains(symbol) || self.options.listing.is_some() {
            return Ok(());
        }
        if self.externals.exists(symbol) {
            self.found.insert(symbol.into());
            return Ok(());
        }
        let remedy = "add the file that defines it, or its library with --link";
        Err(match names::is_type_info(name) {
            true => error!(UnresolvedSymbol, "no file has `{name}`, {Undescribed}")
                .caused_by(Undescribed),
            false => error!(UnresolvedSymbol, "{} is not defined; {remedy}", names::describe(name)),
        })
    }

    /// Declares a global. One of the program's own is then wanted, and is local once it is defined.
    pub fn global(&mut self, module: &mut dyn Module, unit: &Unit, name: &str) -> Result<DataId> {
        let (symbol, described) = (unit.symbol(name), || names::describe(name));
        let own = self.definitions.get(&symbol);
        match module.get_name(&symbol) {
            Some(FuncOrDataId::Data(data)) => return Ok(data),
            None if own.is_none_or(|own| own.operation.opcode == Opcode::Global) => {}
            _ => {
                return Err(error!(
                    InvalidProgram,
                    "{} is a procedure, not a variable",
                    described()
                ));
            }
        }
        let data = module.declare_data(&symbol, Linkage::Import, true, false)?;
        let room = self.externals.linked_size(&symbol);
        if let Some(own) = own.filter(|own| own.operation.is_internal() || room.is_none()) {
            self.wanted.push((data, own));
            return Ok(data);
        }
        // Of a global that a library defines too, the program uses the library's copy. That will not
        // do if the program gives it a value, or if another library has been given the program's.
        let clashes = own.is_some_and(|own| {
            own.strength == Strength::Unique
                || self.externals.is_exported(&symbol)
                || (name.starts_with("_QC") && own.strength != Strength::Common)
        });
        ensure!(!clashes, InvalidProgram, "both the program and a library define {}", described());
        let (size, room) = (self.definitions.least_size(&symbol), room.unwrap_or(u64::MAX));
        ensure!(
            size <= room,
            InvalidProgram,
            "{} has {size} bytes here, but only {room} in a library",
            described()
        );
        self.require_external(name, &symbol).map(|()| data)
    }
}
