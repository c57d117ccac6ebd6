//! Resolves the symbols that code refers to, within the program or outside it.

use cranelift_module::{DataId, FuncOrDataId, Linkage, Module};

use crate::compiler::analysis::{Definition, Definitions, Plans, Rules, Unit, names};
use crate::compiler::fir::Opcode;
use crate::compiler::pipeline::Options;
use crate::error::{Result, ensure, error};

/// What the functions of a program share.
pub struct Symbols<'u> {
    pub definitions: &'u Definitions<'u>,
    pub options: Options,
    pub plans: Plans,
    /// The globals that code refers to, and that are still to be defined.
    pub wanted: Vec<(DataId, Definition<'u>)>,
}

impl<'u> Symbols<'u> {
    pub fn new(definitions: &'u Definitions<'u>, options: Options) -> Self {
        Self { definitions, options, plans: Plans::default(), wanted: Vec::new() }
    }

    /// How a function is called. `name` is what FIR calls it.
    pub fn rules(&self, name: &str, symbol: &str) -> Rules {
        let escapes = || self.options.is_open || self.definitions.is_addressed(symbol);
        match self.definitions.get(symbol) {
            Some(own) if own.operation.binds_c() => Rules::C,
            Some(_) if escapes() => Rules::Flang,
            Some(_) => Rules::Private,
            // Flang mangles the name of every procedure that it compiles without BIND(C).
            None => Rules::new(!name.starts_with("_Q")),
        }
    }

    /// Refuses a call of a variable. Linking finds what nothing defines.
    pub fn require_function(&mut self, name: &str, symbol: &str) -> Result<()> {
        let own = self.definitions.get(symbol);
        let is_function = own.is_none_or(|own| own.operation.opcode == Opcode::Function);
        ensure!(
            is_function,
            InvalidProgram,
            "{} is a variable, not a procedure",
            names::describe(name)
        );
        Ok(())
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
        self.wanted.extend(own.map(|own| (data, own)));
        Ok(data)
    }
}
