//! Lets the user's libraries name the program's procedures and variables.
//!
//! Linking the program needs the libraries' addresses, and loading them needs the program's. So each
//! variable gets its memory first, and each procedure a function that forwards to it once it exists.

use std::{
    collections::HashMap,
    ptr,
    sync::atomic::{AtomicPtr, Ordering},
};

use cranelift_module::{FuncOrDataId, Linkage};
use memmap2::{MmapMut, MmapRaw};

use super::table::Table;
use crate::abi::Prototype;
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
    pub fn add_procedures(&mut self, jit: &mut Jit, program: &Table<'_>) -> Result<()> {
        let too_early = jit.define("run.too_early", &Prototype::new([]), |f, _| {
            f.fail_if(1, "a library called the program while it was being loaded", &[])
                .map(|()| None)
        })?;
        let (too_early, mut code) = (jit.address(too_early)?.cast_mut(), Vec::new());
        for symbol in program.procedures() {
            let target = Box::new(AtomicPtr::new(too_early));
            code.extend(forwarder(ptr::from_ref(&*target).expose_provenance() as u64));
            self.targets.push((symbol.into(), target));
        }
        let signature = jit.module().make_signature();
        let id = jit.module().declare_function("run.forward", Linkage::Local, &signature)?;
        jit.module().define_function_bytes(id, 16, &code, &[])?;
        let addresses = (jit.address(id)?.expose_provenance()..).step_by(FORWARDER_BYTES);
        self.addresses.extend(self.targets.iter().map(|(symbol, _)| symbol.clone()).zip(addresses));
        Ok(())
    }

    /// Offers the variable of that name, if the program has one.
    pub fn add_variable(&mut self, symbol: &str, program: &Table<'_>) -> Result<()> {
        let data = program.variable(symbol).filter(|_| !self.addresses.contains_key(symbol));
        let Some(data) = data else { return Ok(()) };
        let variable = Variable::new(symbol, program.size(symbol), &data.start)?;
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

const FORWARDER_BYTES: usize = 24;

/// Code that jumps to the address in a word, and leaves the arguments as they are. On other
/// processors than these, no library is given the program's symbols.
fn forwarder(word: u64) -> Vec<u8> {
    let word = word.to_le_bytes();
    let mut code = if cfg!(target_arch = "aarch64") {
        // ldr x16, 16; ldr x16, [x16]; br x16; nop
        let jump = [0x5800_0090_u32, 0xf940_0210, 0xd61f_0200, 0xd503_201f].map(u32::to_le_bytes);
        [jump.as_flattened(), &word].concat()
    } else {
        // mov r11, word; jmp [r11]
        [&b"\x49\xbb"[..], &word, b"\x41\xff\x23"].concat()
    };
    code.resize(FORWARDER_BYTES, 0);
    code
}
