//! Lets the user's libraries name the program's procedures and variables.
//!
//! The program cannot be linked until they are loaded, nor they until it has addresses. So each
//! variable gets its memory first, and each procedure a function that forwards to it once it exists.

use std::{
    collections::HashMap,
    fs, ptr,
    sync::atomic::{AtomicPtr, Ordering},
};

use fortlift::abi::CallPlan;
use fortlift::cranelift_codegen::ir::{InstBuilder, MemFlagsData, condcodes::IntCC, types::I64};
use fortlift::cranelift_module::{FuncId, FuncOrDataId, Init};
use fortlift::host::Jit;

use super::{process, symbol_library};
use crate::Outcome;
use crate::lower::Definitions;

#[derive(Default)]
pub struct Exports(HashMap<String, Place>);

enum Place {
    /// Where its forwarder looks for it.
    Procedure(&'static AtomicPtr<u8>),
    Variable(*const u8),
}

impl Exports {
    /// Makes every external procedure visible to libraries that are loaded from now on. One may take
    /// the place of a library's own, such as LAPACK's `xerbla`.
    pub fn add_procedures(&mut self, jit: &mut Jit, program: &Definitions<'_>) -> Outcome<()> {
        let mut forwarders = Vec::new();
        for (symbol, plan) in program.external_procedures()? {
            let target = Box::leak(Box::default());
            forwarders.push((symbol, forward(jit, symbol, &plan, target)?));
            self.0.insert(symbol.into(), Place::Procedure(target));
        }
        let addresses = forwarders.into_iter().map(|(symbol, id)| Ok((symbol, jit.address(id)?)));
        publish(&addresses.collect::<Outcome<Vec<_>>>()?)
    }

    /// The same for one variable, and whether that is news. A variable is offered only once a library
    /// has failed to load without it: if any defines it, that one's size and initial value must hold.
    pub fn add_variable(&mut self, symbol: &str, program: &Definitions<'_>) -> Outcome<bool> {
        let memory = match program.external_variable(symbol)?.filter(|_| !self.contains(symbol)) {
            Some(Init::Bytes { contents }) => {
                process::memory_for(symbol, contents.len(), &contents)?
            }
            Some(zeros) => process::memory_for(symbol, zeros.size(), &[])?,
            None => return Ok(false),
        };
        self.0.insert(symbol.into(), Place::Variable(memory));
        publish(&[(symbol, memory)]).map(|()| true)
    }

    pub fn contains(&self, symbol: &str) -> bool {
        self.0.contains_key(symbol)
    }

    /// Gives the compiled program its exported variables, and the forwarders their procedures.
    pub fn connect(&self, mut jit: Jit) -> Outcome<Jit> {
        for (symbol, place) in &self.0 {
            if let Place::Variable(memory) = place {
                jit = jit.with_symbol(symbol, *memory);
            }
        }
        for (symbol, place) in &self.0 {
            if let (Place::Procedure(target), Some(FuncOrDataId::Func(id))) =
                (place, jit.module().get_name(symbol))
            {
                target.store(jit.address(id)?.cast_mut(), Ordering::Release);
            }
        }
        Ok(jit)
    }
}

fn publish(symbols: &[(&str, *const u8)]) -> Outcome<()> {
    let Some(library) = symbol_library::with_addresses(symbols) else { return Ok(()) };
    let directory = super::private_directory("--link")?;
    let file = directory.path().join("symbols.so");
    fs::write(&file, library)?;
    process::load_symbols(&file)
}

fn forward(
    jit: &mut Jit,
    symbol: &str,
    plan: &CallPlan,
    target: &'static AtomicPtr<u8>,
) -> fortlift::Result<FuncId> {
    jit.define_planned(&format!("run.forward.{symbol}"), plan, |f, arguments| {
        let target = f.ins().iconst(I64, ptr::from_ref(target).expose_provenance() as i64);
        let code = f.ins().load(I64, MemFlagsData::trusted(), target, 0);
        let is_early = f.ins().icmp_imm_u(IntCC::Equal, code, 0);
        f.fail_if(is_early, "a library called the program while it was being loaded", &[])?;
        f.call(code, plan, arguments)
    })
}
