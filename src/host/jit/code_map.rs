//! What is at each address of a JIT's code, for us and for the system's unwinder.

use std::{collections::BTreeMap, sync::Arc};

use cranelift_codegen::gimli::{NativeEndian, write::Address, write::EndianVec};
use cranelift_codegen::{MachTrap, gimli::DW_EH_PE_absptr, ir::TrapCode};
use cranelift_jit::JITModule;
use cranelift_module::{FuncId, Module};

use crate::clif::define::Compiled;
use crate::clif::positions::{Position, Positions};
use crate::error::Result;
use crate::host::unwind::eh_frame;

/// What is at an address in a [`Jit`](super::Jit)'s code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The symbol of the function.
    pub function: Arc<str>,
    /// The file and line that [`Emitter::at`](crate::Emitter::at) gave.
    pub position: Option<(Arc<str>, u32)>,
    /// Why the instruction that starts here may trap.
    pub trap: Option<TrapCode>,
}

/// The linked functions, by their first address.
#[derive(Default)]
pub(super) struct CodeMap(BTreeMap<usize, Linked>);

/// Traps and lines are in the order of their offsets.
struct Linked {
    name: Arc<str>,
    length: usize,
    traps: Vec<MachTrap>,
    lines: Vec<(u32, Option<Position>)>,
    /// Functions that are linked together share one, since libgcc searches a list of them.
    _frames: Arc<Registered>,
}

impl CodeMap {
    /// Records functions that the module has just finalized.
    pub fn add(
        &mut self,
        module: &JITModule,
        positions: &Positions,
        functions: Vec<(FuncId, Compiled)>,
    ) -> Result<()> {
        let start = |id| module.get_finalized_function(id).addr();
        let frames = (functions.iter()).filter_map(|(id, it)| {
            Some((Address::Constant(start(*id) as u64), it.unwind.as_ref()?))
        });
        let table = eh_frame(
            module.isa(),
            DW_EH_PE_absptr,
            frames,
            EndianVec::new(NativeEndian::default()),
        )?;
        let frames = Arc::new(Registered::new(table.into_vec()));
        for (id, Compiled { code, traps, locations, .. }) in functions {
            let name = module.declarations().get_function_decl(id).linkage_name(id).into();
            let lines = locations.iter().map(|&(at, it)| (at, positions.decode(it))).collect();
            let linked = Linked { name, length: code.len(), traps, lines, _frames: frames.clone() };
            self.0.insert(start(id), linked);
        }
        Ok(())
    }

    /// Allocates nothing.
    pub fn locate(&self, address: usize) -> Option<Location> {
        let (start, Linked { name, length, traps, lines, .. }) =
            self.0.range(..=address).next_back()?;
        let offset = (address - start < *length).then_some((address - start) as u32)?;
        let line = lines[..lines.partition_point(|(at, _)| *at <= offset)].last();
        let trap = traps.iter().find(|trap| trap.offset == offset).map(|trap| trap.code);
        Some(Location { function: name.clone(), position: line.and_then(|it| it.1.clone()), trap })
    }

    /// Forgets the last function first, which is the order of libgcc's list.
    pub fn clear(&mut self) {
        while self.0.pop_last().is_some() {}
    }
}

/// An `.eh_frame` section that libgcc's unwinder knows for as long as this lives.
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), allow(dead_code))]
struct Registered(Vec<u8>);

#[cfg(all(target_os = "linux", target_env = "gnu"))]
unsafe extern "C" {
    fn __register_frame(section: *const u8);
    fn __deregister_frame(section: *const u8);
}

impl Registered {
    fn new(mut section: Vec<u8>) -> Self {
        section.extend([0; 4]);
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: the section ends in a length of zero, and stays where it is until `drop`.
        unsafe {
            __register_frame(section.as_ptr())
        };
        Self(section)
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
impl Drop for Registered {
    fn drop(&mut self) {
        // SAFETY: `new` registered it.
        unsafe { __deregister_frame(self.0.as_ptr()) }
    }
}
