//! Lets the user's libraries name the program's procedures and variables.
//!
//! The program cannot be linked until they are loaded, nor they until it has addresses. So each
//! variable gets its memory first, and each procedure a function that forwards to it once it exists.

use std::{
    collections::HashMap,
    io::Write,
    path::PathBuf,
    ptr,
    sync::atomic::{AtomicPtr, Ordering},
};

use fortlift::abi::CallPlan;
use fortlift::cranelift_codegen::ir::{InstBuilder, MemFlagsData, condcodes::IntCC, types::I64};
use fortlift::cranelift_module::{FuncId, FuncOrDataId, Init};
use fortlift::host::Jit;

use super::{process, symbol_library};
use crate::Outcome;
use crate::lower::{Definitions, Export};

#[derive(Default)]
pub struct Exports(HashMap<String, Place>);

enum Place {
    /// Where its forwarder looks for it.
    Procedure(&'static AtomicPtr<u8>),
    Variable(*const u8),
}

impl Exports {
    /// Makes the symbols visible to libraries that are loaded from now on.
    pub fn offer(jit: &mut Jit, program: &Definitions<'_>, libraries: &[PathBuf]) -> Outcome<Self> {
        if libraries.is_empty() {
            return Ok(Self::default());
        }
        let imported = libraries.iter().flat_map(|path| symbol_library::imports(path)).collect();
        let (mut places, mut forwarders, mut addresses) = (HashMap::new(), Vec::new(), Vec::new());
        for (symbol, export) in program.exports(&imported)? {
            let place = match export {
                Export::Procedure(plan) => {
                    let target = Box::leak(Box::default());
                    forwarders.push((symbol.clone(), forward(jit, &symbol, &plan, target)?));
                    Place::Procedure(target)
                }
                Export::Variable(first) => {
                    let memory = match first {
                        Init::Bytes { contents } => {
                            process::memory_for(&symbol, contents.len(), &contents)?
                        }
                        zeros => process::memory_for(&symbol, zeros.size(), &[])?,
                    };
                    addresses.push((symbol.clone(), memory.expose_provenance()));
                    Place::Variable(memory)
                }
            };
            places.insert(symbol, place);
        }
        for (symbol, forwarder) in forwarders {
            addresses.push((symbol, jit.address(forwarder)?.expose_provenance()));
        }
        if let Some(library) = symbol_library::with_addresses(&addresses) {
            let mut file = tempfile::NamedTempFile::new()
                .map_err(|cause| format!("cannot make a temporary file for --link: {cause}"))?;
            file.write_all(&library)?;
            process::load_symbols(file.path())?;
        }
        Ok(Self(places))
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
