//! Lets the user's libraries name the program's procedures and variables.
//!
//! Linking the program needs the libraries' addresses, and loading them needs the program's. So each
//! variable gets its memory first, and each procedure a function that forwards to it once it exists.

use std::{
    collections::HashMap,
    ptr,
    sync::atomic::{AtomicPtr, Ordering},
};

use cranelift_codegen::ir::{InstBuilder, MemFlagsData, condcodes::IntCC, types::I64};
use cranelift_module::{FuncId, FuncOrDataId, Init};
use memmap2::{MmapMut, MmapRaw};

use crate::abi::CallPlan;
use crate::compiler::analysis::Definitions;
use crate::error::{Result, error};
use crate::host::Jit;

/// A global whose memory is not the JIT's. Its pages stay untouched until the program uses them.
#[derive(Debug)]
pub struct Variable(String, MmapRaw);

impl Variable {
    /// These bytes, then zeros.
    pub fn new(symbol: &str, size: usize, start: &[u8]) -> Result<Self> {
        let mut map = MmapMut::map_anon(size.max(start.len()))
            .map_err(|_| error!(Limit, "there is no memory for the {size} bytes of {symbol}"))?;
        map[..start.len()].copy_from_slice(start);
        Ok(Self(symbol.into(), map.into()))
    }

    pub fn address_if_named(&self, symbol: &str) -> Option<*const u8> {
        (self.0 == symbol).then(|| self.1.as_ptr())
    }

    pub fn supply(&self, jit: Jit) -> Jit {
        jit.with_symbol(&self.0, self.1.as_ptr())
    }
}

#[derive(Debug, Default)]
pub struct Exports {
    /// What a library finds under each name.
    pub addresses: HashMap<String, usize>,
    pub variables: Vec<Variable>,
    /// Where each forwarder reads its procedure's address.
    targets: Vec<(String, Box<AtomicPtr<u8>>)>,
}

impl Exports {
    /// Offers every external procedure. One may take the place of a library's own, such as LAPACK's
    /// `xerbla`.
    pub fn add_procedures(&mut self, jit: &mut Jit, program: &Definitions<'_>) -> Result<()> {
        let mut forwarders = Vec::new();
        for (symbol, plan) in program.external_procedures()? {
            let target = Box::default();
            forwarders.push((symbol, forward(jit, symbol, &plan, &target)?));
            self.targets.push((symbol.into(), target));
        }
        for (symbol, id) in forwarders {
            self.addresses.insert(symbol.into(), jit.address(id)?.expose_provenance());
        }
        Ok(())
    }

    /// Offers the variable of that name, if the program has one.
    pub fn add_variable(&mut self, symbol: &str, program: &Definitions<'_>) -> Result<()> {
        let variable = match program.external_variable(symbol)? {
            Some(_) if self.addresses.contains_key(symbol) => return Ok(()),
            Some(Init::Bytes { contents }) => Variable::new(symbol, contents.len(), &contents)?,
            Some(zeros) => Variable::new(symbol, zeros.size(), &[])?,
            None => return Ok(()),
        };
        self.addresses.insert(symbol.into(), variable.1.as_ptr().expose_provenance());
        self.variables.push(variable);
        Ok(())
    }

    /// Points the forwarders at the compiled procedures.
    pub fn connect(&self, jit: &mut Jit) -> Result<()> {
        for (symbol, target) in &self.targets {
            if let Some(FuncOrDataId::Func(id)) = jit.module().get_name(symbol) {
                target.store(jit.address(id)?.cast_mut(), Ordering::Release);
            }
        }
        Ok(())
    }
}

fn forward(jit: &mut Jit, symbol: &str, plan: &CallPlan, target: &AtomicPtr<u8>) -> Result<FuncId> {
    jit.define_planned(&format!("run.forward.{symbol}"), plan, |f, arguments| {
        let target = f.ins().iconst(I64, ptr::from_ref(target).expose_provenance() as i64);
        let code = f.ins().load(I64, MemFlagsData::trusted(), target, 0);
        let is_early = f.ins().icmp_imm_u(IntCC::Equal, code, 0);
        f.fail_if(is_early, "a library called the program while it was being loaded", &[])?;
        f.call(code, plan, arguments)
    })
}
