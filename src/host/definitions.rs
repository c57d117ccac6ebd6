//! The `Module` of a JIT or an object file, which sees and tests every definition.
//!
//! Cranelift trusts a definition: given a bad one it panics, or writes outside the object.
#![expect(clippy::result_large_err, reason = "the errors are Cranelift's")]

use std::{borrow::Cow, collections::HashSet, sync::Arc};

use cranelift_codegen::{
    Context, binemit::Reloc, control::ControlPlane, ir::Signature, isa::TargetIsa,
};
use cranelift_module::{
    DataDescription, DataId, FuncId, FuncOrDataId as Id, Init, Linkage, Module, ModuleDeclarations,
    ModuleError, ModuleReloc, ModuleRelocTarget, ModuleResult,
};
use target_lexicon::{Architecture, BinaryFormat, Triple};

use crate::clif::define::{Compiled, Definer, compile, unsupported};
use crate::clif::positions::{Lines, Positions};

/// More than any address space, and few enough that sums of sizes cannot overflow.
const MAX_DATA_BYTES: u64 = 1 << 48;

/// Where definitions go once they have passed.
pub(super) trait Backend {
    const MAX_ALIGNMENT: u64;
    const HAS_THREAD_LOCALS: bool;

    fn isa(&self) -> &dyn TargetIsa;
    fn declarations(&self) -> &ModuleDeclarations;
    fn get_name(&self, name: &str) -> Option<Id>;
    /// The name and linkage of something, if it is declared.
    fn declaration(&self, id: Id) -> Option<(Cow<'_, str>, Linkage)>;
    /// Whether all of its code is within reach of a relative call.
    fn has_near_code(&self) -> bool;
    fn declare_function(
        &mut self,
        name: Option<&str>,
        linkage: Linkage,
        signature: &Signature,
    ) -> ModuleResult<FuncId>;
    fn declare_data(
        &mut self,
        name: Option<&str>,
        linkage: Linkage,
        writable: bool,
        tls: bool,
    ) -> ModuleResult<DataId>;
    fn add_function(&mut self, id: FuncId, compiled: Compiled, lines: Lines) -> ModuleResult<()>;
    fn add_data(
        &mut self,
        id: DataId,
        data: &DataDescription,
        to: Vec<ModuleReloc>,
    ) -> ModuleResult<()>;
}

pub(super) struct Checked<B> {
    pub backend: B,
    pub defined: HashSet<Id>,
    pub positions: Arc<Positions>,
}

/// The function or data of the module that a relocation refers to, if it refers to one.
pub(super) fn target(relocation: &ModuleReloc) -> Option<Id> {
    match relocation.name {
        ModuleRelocTarget::User { namespace: 0, index } => Some(Id::Func(FuncId::from_u32(index))),
        ModuleRelocTarget::User { namespace: 1, index } => Some(Id::Data(DataId::from_u32(index))),
        ModuleRelocTarget::FunctionOffset(id, _) => Some(Id::Func(id)),
        _ => None,
    }
}

impl<B: Backend> Definer for Checked<B> {
    fn define_compiled(&mut self, id: FuncId, compiled: Compiled) -> ModuleResult<()> {
        self.check(Id::Func(id), compiled.alignment, compiled.code.len(), &compiled.relocations)?;
        let lines = self.positions.decode(&compiled.locations);
        self.backend.add_function(id, compiled, lines)?;
        self.defined.insert(Id::Func(id));
        Ok(())
    }
}

impl<B: Backend> Module for Checked<B> {
    fn isa(&self) -> &dyn TargetIsa {
        self.backend.isa()
    }

    fn declarations(&self) -> &ModuleDeclarations {
        self.backend.declarations()
    }

    fn get_name(&self, name: &str) -> Option<Id> {
        self.backend.get_name(name)
    }

    fn declare_function(
        &mut self,
        name: &str,
        linkage: Linkage,
        signature: &Signature,
    ) -> ModuleResult<FuncId> {
        self.backend.declare_function(Some(name), linkage, signature)
    }

    fn declare_anonymous_function(&mut self, signature: &Signature) -> ModuleResult<FuncId> {
        self.backend.declare_function(None, Linkage::Local, signature)
    }

    fn declare_data(
        &mut self,
        name: &str,
        linkage: Linkage,
        writable: bool,
        tls: bool,
    ) -> ModuleResult<DataId> {
        self.for_data(tls)?.declare_data(Some(name), linkage, writable, tls)
    }

    fn declare_anonymous_data(&mut self, writable: bool, tls: bool) -> ModuleResult<DataId> {
        self.for_data(tls)?.declare_data(None, Linkage::Local, writable, tls)
    }

    fn define_function_with_control_plane(
        &mut self,
        id: FuncId,
        context: &mut Context,
        _: &mut ControlPlane,
    ) -> ModuleResult<()> {
        let has_near_code = self.backend.has_near_code();
        let is_own =
            |callee| self.backend.declaration(Id::Func(callee)).is_some_and(|it| it.1.is_final());
        let compiled = compile(self.isa(), id, context, |callee| has_near_code && is_own(callee))?;
        self.define_compiled(id, compiled)
    }

    fn define_function_bytes(
        &mut self,
        id: FuncId,
        alignment: u64,
        bytes: &[u8],
        relocations: &[ModuleReloc],
    ) -> ModuleResult<()> {
        let (code, relocations) = (bytes.into(), relocations.into());
        let unwind = super::unwind::recognise(bytes, self.isa().triple());
        let compiled = Compiled { code, alignment, relocations, unwind, ..Compiled::default() };
        self.define_compiled(id, compiled)
    }

    fn define_data(&mut self, id: DataId, data: &DataDescription) -> ModuleResult<()> {
        let size = match &data.init {
            Init::Uninitialized => {
                return Err(unsupported("data with neither contents nor a size"));
            }
            Init::Zeros { size } => *size,
            Init::Bytes { contents } => contents.len(),
        };
        if size as u64 > MAX_DATA_BYTES {
            return Err(unsupported(format!("data of {size} bytes")));
        }
        if !(data.function_relocs.iter()).all(|(_, to)| data.function_decls.is_valid(*to))
            || !data.data_relocs.iter().all(|(_, to, _)| data.data_decls.is_valid(*to))
        {
            return Err(unsupported("a relocation whose target was not declared in this data"));
        }
        // Every back end has 64-bit pointers.
        let relocations: Vec<_> = data.all_relocs(Reloc::Abs8).collect();
        self.check(Id::Data(id), data.align.unwrap_or(1), size, &relocations)?;
        self.backend.add_data(id, data, relocations)?;
        self.defined.insert(Id::Data(id));
        Ok(())
    }
}

impl<B: Backend> Checked<B> {
    pub fn new(backend: B) -> Self {
        Self { backend, defined: HashSet::new(), positions: Arc::default() }
    }

    fn for_data(&mut self, is_thread_local: bool) -> ModuleResult<&mut B> {
        match is_thread_local && !B::HAS_THREAD_LOCALS {
            true => Err(unsupported("thread-local data in a JIT")),
            false => Ok(&mut self.backend),
        }
    }

    /// Tests a definition of `size` bytes.
    fn check(
        &self,
        id: Id,
        alignment: u64,
        size: usize,
        relocations: &[ModuleReloc],
    ) -> ModuleResult<()> {
        let (name, linkage) = self
            .backend
            .declaration(id)
            .ok_or_else(|| ModuleError::Undeclared(format!("{id:?}")))?;
        if !linkage.is_definable() {
            return Err(ModuleError::InvalidImportDefinition(name.into()));
        } else if self.defined.contains(&id) {
            return Err(ModuleError::DuplicateDefinition(name.into()));
        } else if !alignment.max(1).is_power_of_two() || alignment > B::MAX_ALIGNMENT {
            return Err(unsupported(format!(
                "`{name}` has the alignment {alignment}, which is no power of two up to {}",
                B::MAX_ALIGNMENT
            )));
        }
        let triple = self.isa().triple();
        for relocation in relocations {
            let &ModuleReloc { kind, offset, .. } = relocation;
            let has_target = match (&relocation.name, target(relocation)) {
                (ModuleRelocTarget::FunctionOffset(..), Some(to)) => {
                    to == id || self.defined.contains(&to)
                }
                (ModuleRelocTarget::User { .. }, to) => {
                    to.is_some_and(|to| self.backend.declaration(to).is_some())
                }
                _ => true,
            };
            let fault = match width(kind, triple) {
                None => format!("does not exist on {triple}"),
                Some(width) if u64::from(offset) + width > size as u64 => {
                    format!("reaches beyond its {size} bytes")
                }
                _ if !has_target => {
                    format!("refers to {}, which this module lacks", relocation.name)
                }
                _ => continue,
            };
            let relocation = format!("the {kind:?} relocation at offset {offset} of `{name}`");
            return Err(unsupported(format!("{relocation} {fault}")));
        }
        Ok(())
    }
}

/// The bytes that a relocation changes. `None` if Cranelift cannot write it for this target.
fn width(kind: Reloc, triple: &Triple) -> Option<u64> {
    use Architecture::{Aarch64, Riscv64, S390x, X86_64};
    use BinaryFormat::{Coff, Elf, Macho};
    use Reloc::*;
    match (triple.architecture, triple.binary_format, kind) {
        (_, _, Abs8) | (Riscv64(_), Elf, RiscvCallPlt) | (S390x, Elf, S390xTlsGd64) => Some(8),
        (_, _, Abs4)
        | (X86_64, _, X86PCRel4 | X86CallPCRel4 | X86CallPLTRel4 | X86GOTPCRel4)
        | (X86_64, Elf, ElfX86_64TlsGd)
        | (X86_64, Macho, MachOX86_64Tlv)
        | (X86_64, Coff, X86SecRel)
        | (Aarch64(_), _, Arm64Call)
        | (Aarch64(_), Elf | Macho, Aarch64AdrGotPage21 | Aarch64Ld64GotLo12Nc)
        | (Aarch64(_), Elf | Macho, Aarch64AdrPrelPgHi21 | Aarch64AddAbsLo12Nc)
        | (Aarch64(_), Elf, Aarch64TlsDescAdrPage21 | Aarch64TlsDescLd64Lo12)
        | (Aarch64(_), Elf, Aarch64TlsDescAddLo12 | Aarch64TlsDescCall)
        | (Aarch64(_), Macho, MachOAarch64TlsAdrPage21 | MachOAarch64TlsAdrPageOff12)
        | (Riscv64(_), Elf, RiscvTlsGdHi20 | RiscvGotHi20 | RiscvPCRelHi20 | RiscvPCRelLo12I)
        | (S390x, Elf, S390xPCRel32Dbl | S390xPLTRel32Dbl | S390xTlsGdCall) => Some(4),
        _ => None,
    }
}
