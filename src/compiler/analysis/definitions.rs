//! Links the files of a program: which definition each name stands for.

use std::collections::{BTreeMap, HashMap, HashSet, btree_map::Entry};

use serde::{Deserialize, Serialize};

use super::{Unit, names};
use crate::compiler::fir::{Opcode, Operation};
use crate::error::{Error, Result, error};

/// Of two definitions of a symbol, the stronger is used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Strength {
    /// A COMMON block with no initial values.
    Common,
    /// One of any number of equal copies.
    Shared,
    Unique,
}

#[derive(Clone, Copy)]
pub struct Definition<'u> {
    pub unit: &'u Unit,
    pub operation: &'u Operation,
    pub strength: Strength,
}

#[derive(Default)]
pub struct Definitions<'u> {
    pub units: &'u [Unit],
    chosen: BTreeMap<String, Definition<'u>>,
    /// A COMMON block is as large as its largest declaration.
    common_sizes: HashMap<String, u64>,
    /// The procedures whose address the program takes.
    addressed: HashSet<String>,
}

impl Definition<'_> {
    /// Gives an error the definition's position, unless it has one inside it.
    pub fn place(&self, error: Error) -> Error {
        self.unit.fir.place(self.operation, error)
    }
}

/// `first` is the file of FIR that has the other definition.
pub fn defined_twice(name: &str, first: &str) -> Error {
    let what = if name == "_QQmain" { "the main program".into() } else { names::describe(name) };
    error!(InvalidProgram, "{what} is already defined, in {first}")
}

impl<'u> Definitions<'u> {
    pub fn new(units: &'u [Unit]) -> Result<Self> {
        let mut all = Self { units, ..Self::default() };
        for unit in units {
            for operation in unit.fir.children(unit.fir.root()) {
                all.add(unit, operation).map_err(|error| unit.fir.place(operation, error))?;
            }
        }
        Ok(all)
    }

    /// Takes note of an operation at the top of a module.
    fn add(&mut self, unit: &'u Unit, operation: &'u Operation) -> Result<()> {
        match operation.opcode {
            Opcode::Function | Opcode::Global => {}
            Opcode::TypeInfo | Opcode::LocalRecipe | Opcode::Description | Opcode::Note => {
                return Ok(());
            }
            _ => return Err(error!(InvalidFir, "it cannot stand outside a function")),
        }
        let addressed = unit.fir.walk(operation).filter(|inner| inner.opcode == Opcode::AddressOf);
        for name in addressed.filter_map(|inner| inner.optional_text("symbol")) {
            if unit.named(name).is_some_and(|own| own.opcode == Opcode::Function) {
                self.addressed.insert(unit.symbol(name));
            }
        }
        let name = operation.text("sym_name")?;
        let strength = match operation.linkage() {
            "common" => Strength::Common,
            "linkonce" | "linkonce_odr" | "weak" | "weak_odr" => Strength::Shared,
            _ => Strength::Unique,
        };
        let has_body = unit.fir.children(operation).next().is_some();
        if !has_body && !operation.has("initVal") && strength != Strength::Common {
            return Ok(());
        }
        let (symbol, new) = (unit.symbol(name), Definition { unit, operation, strength });
        if strength == Strength::Common {
            let largest = self.common_sizes.entry(symbol.clone()).or_default();
            *largest = unit.size(operation.ty("type")?)?.max(*largest);
        }
        match self.chosen.entry(symbol) {
            Entry::Vacant(entry) => _ = entry.insert(new),
            Entry::Occupied(mut old) if old.get().strength < strength => _ = old.insert(new),
            Entry::Occupied(old) if strength == Strength::Unique => {
                return Err(defined_twice(name, &old.get().unit.fir.name));
            }
            Entry::Occupied(_) => {}
        }
        Ok(())
    }

    /// Forgets the procedures and the variables, which a library has, and keeps what describes types.
    pub fn keep_only_descriptions(&mut self) {
        self.chosen.retain(|_, Definition { operation, .. }| {
            let name = operation.optional_text("sym_name").unwrap_or_default();
            operation.opcode == Opcode::Global
                && (names::is_type_info(name) || name.starts_with("_QQ"))
        });
    }

    /// Each symbol that the files name and do not define, with FIR's name for it
    /// and the first operation that has it.
    pub fn undefined(&self) -> BTreeMap<String, (&'u str, Definition<'u>)> {
        let mut all = BTreeMap::new();
        for unit in self.units {
            for operation in unit.fir.walk(unit.fir.root()) {
                let name = operation.optional_text(if operation.opcode == Opcode::AddressOf {
                    "symbol"
                } else {
                    "callee"
                });
                let is_symbol = |name: &&str| !name.starts_with("llvm.");
                if let Some(name) =
                    name.filter(is_symbol).filter(|name| self.get(&unit.symbol(name)).is_none())
                {
                    let user = Definition { unit, operation, strength: Strength::Shared };
                    all.entry(unit.symbol(name)).or_insert((name, user));
                }
            }
        }
        all
    }

    pub fn get(&self, symbol: &str) -> Option<Definition<'u>> {
        self.chosen.get(symbol).copied()
    }

    pub fn least_size(&self, symbol: &str) -> u64 {
        self.common_sizes.get(symbol).copied().unwrap_or(0)
    }

    pub fn is_addressed(&self, symbol: &str) -> bool {
        self.addressed.contains(symbol)
    }

    /// Each symbol, and the definition that it stands for.
    pub fn all(&self) -> impl Iterator<Item = (&str, Definition<'u>)> {
        self.chosen.iter().map(|(symbol, definition)| (symbol.as_str(), *definition))
    }
}
