//! One function: its entry, its exits, and the state that its operations share.

use std::collections::{HashMap, HashSet};

use crate::{Emitter, HostScope};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Block, GlobalValue, Value};
use cranelift_module::DataId;

use super::automatic::Automatics;
use super::fault::{Required, Result, require};
use super::item::{Item, Place};
use super::signatures::{Delivery, Interface, Plans};
use super::symbols::Symbols;
use super::{Options, Source, promote};
use crate::compiler::fir::{Operation, Types, ValueId};

pub struct Lowering<'l, 'f, 'u> {
    pub f: Emitter<'l, 'f>,
    pub source: &'u Source<'u>,
    pub types: &'u Types<'u>,
    pub symbols: &'l mut Symbols<'u>,
    pub plans: &'l mut Plans,
    pub options: Options,
    pub items: HashMap<ValueId, Item<'u>>,
    pub globals: HashMap<DataId, GlobalValue>,
    /// Cranelift adds parameters of its own to blocks, for variables.
    pub parameter_counts: SecondaryMap<Block, usize>,
    pub frame_size: u64,
    /// Whether a region of a `fir.local` is being lowered.
    pub in_recipe: bool,
    /// The allocations that are variables in registers.
    pub in_registers: HashSet<ValueId>,
    pub automatics: Option<Automatics>,
    /// The variables of fixed size that are with the automatic objects.
    pub large: HashMap<ValueId, Place>,
    /// What each address of a box was converted from.
    pub converted: HashMap<ValueId, ValueId>,
    /// Where `fir.save_result` will put the result of a call.
    pub saved_results: HashMap<ValueId, ValueId>,
    /// Results that are computed where they are wanted, and the variable for this function's own.
    pub in_place: HashSet<ValueId>,
    pub result_address: Option<Value>,
    pub host: Option<HostScope>,
    /// The addresses of procedures with BIND(C).
    pub c_functions: HashSet<Value>,
    interface: Option<Interface>,
}

impl<'l, 'f, 'u> Lowering<'l, 'f, 'u> {
    pub fn new(
        f: Emitter<'l, 'f>,
        source: &'u Source<'u>,
        symbols: &'l mut Symbols<'u>,
        plans: &'l mut Plans,
        options: Options,
    ) -> Self {
        Self {
            f,
            source,
            types: &source.unit.types,
            symbols,
            plans,
            options,
            items: HashMap::new(),
            globals: HashMap::new(),
            parameter_counts: SecondaryMap::new(),
            frame_size: 0,
            in_recipe: false,
            in_registers: HashSet::new(),
            automatics: None,
            large: HashMap::new(),
            converted: HashMap::new(),
            saved_results: HashMap::new(),
            in_place: HashSet::new(),
            result_address: None,
            host: None,
            c_functions: HashSet::new(),
            interface: None,
        }
    }

    pub fn function(&mut self, function: &'u Operation<'u>, interface: &Interface) -> Result<()> {
        let region = function.regions.first().required()?;
        let (parameters, mut arguments) =
            (&region.first().required()?.arguments, self.f.enter(&interface.plan)?);
        if interface.delivery == Delivery::Hidden {
            self.result_address = Some(arguments.remove(0).scalar()?);
            self.find_result_variable(function);
        }
        require(parameters.len() == arguments.len())?;
        for (parameter, argument) in parameters.iter().zip(arguments) {
            let item = self.received(argument, self.type_of(*parameter))?;
            self.define(*parameter, item)?;
        }
        function.walk(&mut |operation| {
            if let ("fir.save_result", &[value, address, ..]) =
                (operation.name, operation.operands.as_slice())
            {
                self.saved_results.insert(value, address);
            }
        });
        if self.options.optimise {
            self.in_registers = promote::register_variables(self.source, function);
        }
        self.interface = Some(interface.clone());
        self.begin_automatics(function)?;
        self.begin_host(function)?;
        self.body(region)
    }

    /// An array result may have a size that only the caller knows, so it cannot be copied out:
    /// the result variable is the caller's memory.
    fn find_result_variable(&mut self, function: &Operation<'_>) {
        let origins: HashMap<_, _> =
            function.children().filter_map(|op| Some((op.result().ok()?, op))).collect();
        for exit in function.children().filter(|operation| operation.name == "func.return") {
            let origin =
                |operation: &Operation<'_>| origins.get(operation.operands.first()?).copied();
            let chain: Vec<_> = std::iter::successors(origin(exit), |operation| origin(operation))
                .take(8)
                .collect();
            let is_alias = |operation: &Operation<'_>| {
                matches!(operation.name, "fir.declare" | "fir.convert" | "fir.volatile_cast")
            };
            if let [load, rest @ ..] = chain.as_slice()
                && let Some(variable) = rest.iter().find(|operation| !is_alias(operation))
                && (load.name, variable.name) == ("fir.load", "fir.alloca")
            {
                self.in_place.extend([load.results[0], variable.results[0]]);
            }
        }
    }

    /// `func.return`.
    pub fn leave(&mut self, operation: &Operation<'_>) -> Result<()> {
        let Interface { plan, delivery } = self.interface.clone().required()?;
        let result = match (delivery, plan.prototype().result()) {
            (_, Some(ty)) => Some(self.argument(operation.first()?, ty)?),
            (Delivery::Hidden, _) if !self.in_place.contains(&operation.first()?) => self
                .store_at(operation.first()?, self.result_address.required()?.into())
                .map(|()| None)?,
            _ => None,
        };
        self.end_automatics();
        self.host.map_or(Ok(()), |host| self.f.leave_host(host))?;
        Ok(self.f.leave(&plan, result)?)
    }

    /// Gives the library's run-time reports the operation's Fortran line.
    pub fn locate(&mut self, operation: &Operation<'_>) {
        match self.source.unit.source_line(operation) {
            Some(position) => self.f.at(&position.file, position.line),
            None => self.f.at(self.source.name, 0),
        };
    }
}
