//! The `Module` of a JIT or an object file, which sees and tests every definition.
//!
//! Cranelift trusts a definition: given a bad one it panics, or writes outside the object.
#![expect(clippy::result_large_err, reason = "the errors are Cranelift's")]

use std::{borrow::Cow, collections::HashSet};

use cranelift_codegen::{
    Context, binemit::Reloc, control::ControlPlane, ir::Signature, isa::TargetIsa,
};
use cranelift_module::{
    DataDescription, DataId, FuncId, FuncOrDataId as Id, Init, Linkage, Module, ModuleDeclarations,
    ModuleError, ModuleReloc, ModuleRelocTarget, ModuleResult,
};
use target_lexicon::{Architecture, BinaryFormat, Triple};

use crate::clif::define::{Compiled, Definer, compile, unsupported};

/// More than any address space, and few enough that sums of sizes cannot overflow.
const MAX_DATA_BYTES: u64 = 1 << 48;

/// Where definitions go once they have passed.
pub(super) trait Backend {
    const MAX_ALIGNMENT: u64;
    const HAS_THREAD_LOCALS: bool;

    fn module(&self) -> &dyn Module;
    fn module_mut(&mut self) -> &mut dyn Module;
    /// Whether all of its code is within reach of a relative call.
    fn has_near_code(&self) -> bool;
    fn add_function(&mut self, id: FuncId, compiled: Compiled) -> ModuleResult<()>;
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
}

/// The name and linkage of something, if it is declared.
pub(super) fn declaration(all: &ModuleDeclarations, id: Id) -> Option<(Cow<'_, str>, Linkage)> {
    match id {
        Id::Func(id) => ((id.as_u32() as usize) < all.get_functions().size_hint().0)
            .then(|| all.get_function_decl(id))
            .map(|function| (function.linkage_name(id), function.linkage)),
        Id::Data(id) => ((id.as_u32() as usize) < all.get_data_objects().size_hint().0)
            .then(|| all.get_data_decl(id))
            .map(|data| (data.linkage_name(id), data.linkage)),
    }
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
        self.backend.add_function(id, compiled)?;
        self.defined.insert(Id::Func(id));
        Ok(())
    }
}

impl<B: Backend> Module for Checked<B> {
    fn isa(&self) -> &dyn TargetIsa {
        self.backend.module().isa()
    }

    fn declarations(&self) -> &ModuleDeclarations {
        self.backend.module().declarations()
    }

    fn declare_function(
        &mut self,
        name: &str,
        linkage: Linkage,
        signature: &Signature,
    ) -> ModuleResult<FuncId> {
        self.backend.module_mut().declare_function(name, linkage, signature)
    }

    fn declare_anonymous_function(&mut self, signature: &Signature) -> ModuleResult<FuncId> {
        self.backend.module_mut().declare_anonymous_function(signature)
    }

    fn declare_data(
        &mut self,
        name: &str,
        linkage: Linkage,
        writable: bool,
        tls: bool,
    ) -> ModuleResult<DataId> {
        self.for_data(tls)?.declare_data(name, linkage, writable, tls)
    }

    fn declare_anonymous_data(&mut self, writable: bool, tls: bool) -> ModuleResult<DataId> {
        self.for_data(tls)?.declare_anonymous_data(writable, tls)
    }

    fn define_function_with_control_plane(
        &mut self,
        id: FuncId,
        context: &mut Context,
        _: &mut ControlPlane,
    ) -> ModuleResult<()> {
        let has_near_code = self.backend.has_near_code();
        let is_own = |callee| {
            declaration(self.declarations(), Id::Func(callee)).is_some_and(|it| it.1.is_final())
        };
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
    fn for_data(&mut self, is_thread_local: bool) -> ModuleResult<&mut dyn Module> {
        match is_thread_local && !B::HAS_THREAD_LOCALS {
            true => Err(unsupported("thread-local data in a JIT")),
            false => Ok(self.backend.module_mut()),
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
        let all = self.declarations();
        let (name, linkage) =
            declaration(all, id).ok_or_else(|| ModuleError::Undeclared(format!("{id:?}")))?;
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
                    to.is_some_and(|to| declaration(all, to).is_some())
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
