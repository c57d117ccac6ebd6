//! An `ObjectModule` that refuses what would make it panic, and describes its frames and lines.

use std::{borrow::Cow, collections::HashMap};

use cranelift_codegen::gimli::write::{
    Address, EndianVec, RelocateWriter, Relocation, RelocationTarget,
};
use cranelift_codegen::gimli::{DW_EH_PE_pcrel, DW_EH_PE_sdata4, RunTimeEndian, SectionId};
use cranelift_codegen::ir::{Endianness, Signature};
use cranelift_codegen::isa::TargetIsa;
use cranelift_module::{DataDescription, DataId, FuncId, FuncOrDataId as Id, Init, Module};
use cranelift_module::{Linkage, ModuleDeclarations, ModuleReloc, ModuleResult};
use cranelift_object::object::{
    RelocationEncoding, RelocationFlags, RelocationKind, SectionKind, write,
};
use cranelift_object::{ObjectModule, ObjectProduct};
use target_lexicon::BinaryFormat;

use crate::clif::define::{Compiled, Unwind, unsupported};
use crate::clif::positions::Lines;
use crate::error::{Result, ensure, error};
use crate::host::debug_lines::{Described, debug_sections};
use crate::host::definitions::{Backend, Checked};
use crate::host::unwind::eh_frame;

pub(super) struct ObjectFile {
    inner: ObjectModule,
    /// `ObjectModule` keeps these only for functions that it compiles itself.
    frames: Vec<(FuncId, Unwind)>,
    /// The length and lines of each function that has a position.
    lines: Vec<(FuncId, usize, Lines)>,
}

impl ObjectFile {
    pub fn new(inner: ObjectModule) -> Self {
        Self { inner, frames: Vec::new(), lines: Vec::new() }
    }
}

impl Checked<ObjectFile> {
    pub fn finish(self) -> Result<Vec<u8>> {
        let all = self.declarations();
        let functions = all.get_functions().map(|(id, _)| Id::Func(id));
        let ids = functions.chain(all.get_data_objects().map(|(id, _)| Id::Data(id)));
        let undefined = ids.filter(|id| !self.defined.contains(id));
        for (name, linkage) in undefined.filter_map(|id| self.backend.declaration(id)) {
            ensure!(
                !linkage.requires_definition(),
                UnresolvedSymbol,
                "`{name}` is declared as part of this object, but never defined"
            );
        }
        let ObjectFile { inner, frames, lines } = self.backend;
        let is_big = inner.isa().endianness() == Endianness::Big;
        let bytes = EndianVec::new(if is_big { RunTimeEndian::Big } else { RunTimeEndian::Little });
        let symbol = |id: &FuncId| Address::Symbol { symbol: id.as_u32() as usize, addend: 0 };
        let functions = frames.iter().map(|(id, info)| (symbol(id), info));
        let empty = Section { bytes, relocations: Vec::new() };
        let encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
        let unwinding = eh_frame(inner.isa(), encoding, functions, empty.clone())?;
        let mut sections =
            Vec::from_iter((!frames.is_empty()).then_some((SectionId::EhFrame, unwinding)));
        if !lines.is_empty() {
            let described = lines.iter().map(|(id, length, lines)| Described {
                symbol: inner
                    .declarations()
                    .get_function_decl(*id)
                    .name
                    .as_deref()
                    .unwrap_or_default(),
                start: symbol(id),
                length: *length as u64,
                lines,
            });
            sections.extend(debug_sections(&Vec::from_iter(described), empty)?);
        }
        let mut product = inner.finish();
        let written = add_sections(&mut product, sections).and_then(|()| product.emit());
        written.map_err(|cause| error!(Module, "cannot write the object: {cause}"))
    }
}

impl Backend for ObjectFile {
    // The file is padded to an alignment, in memory.
    const MAX_ALIGNMENT: u64 = 1 << 24;
    const HAS_THREAD_LOCALS: bool = true;

    fn isa(&self) -> &dyn TargetIsa {
        self.inner.isa()
    }

    fn declarations(&self) -> &ModuleDeclarations {
        self.inner.declarations()
    }

    fn get_name(&self, name: &str) -> Option<Id> {
        self.inner.get_name(name)
    }

    fn declaration(&self, id: Id) -> Option<(Cow<'_, str>, Linkage)> {
        let all = self.inner.declarations();
        match id {
            Id::Func(id) => ((id.as_u32() as usize) < all.get_functions().size_hint().0)
                .then(|| all.get_function_decl(id))
                .map(|function| (function.linkage_name(id), function.linkage)),
            Id::Data(id) => ((id.as_u32() as usize) < all.get_data_objects().size_hint().0)
                .then(|| all.get_data_decl(id))
                .map(|data| (data.linkage_name(id), data.linkage)),
        }
    }

    fn has_near_code(&self) -> bool {
        false
    }

    fn declare_function(
        &mut self,
        name: Option<&str>,
        linkage: Linkage,
        signature: &Signature,
    ) -> ModuleResult<FuncId> {
        match name {
            Some(name) => self.inner.declare_function(name, linkage, signature),
            None => self.inner.declare_anonymous_function(signature),
        }
    }

    fn declare_data(
        &mut self,
        name: Option<&str>,
        linkage: Linkage,
        writable: bool,
        tls: bool,
    ) -> ModuleResult<DataId> {
        match name {
            Some(name) => self.inner.declare_data(name, linkage, writable, tls),
            None => self.inner.declare_anonymous_data(writable, tls),
        }
    }

    fn add_function(&mut self, id: FuncId, compiled: Compiled, lines: Lines) -> ModuleResult<()> {
        let Compiled { code, alignment, relocations, unwind, .. } = compiled;
        self.inner.define_function_bytes(id, alignment, &code, &relocations)?;
        self.frames.extend(unwind.map(|info| (id, info)));
        let is_elf = self.inner.isa().triple().binary_format == BinaryFormat::Elf;
        if is_elf && lines.iter().any(|(_, position)| position.is_some()) {
            self.lines.push((id, code.len(), lines));
        }
        Ok(())
    }

    fn add_data(
        &mut self,
        id: DataId,
        data: &DataDescription,
        to: Vec<ModuleReloc>,
    ) -> ModuleResult<()> {
        if matches!(data.init, Init::Zeros { .. })
            && (!to.is_empty() || data.custom_section.is_some())
        {
            return Err(unsupported(
                "zero-initialised data takes no room in an object file, so it can have neither \
                 relocations nor a section of its own; give its bytes with `define`",
            ));
        }
        self.inner.define_data(id, data)
    }
}

/// One of DWARF's sections, whose symbols are the numbers of functions.
#[derive(Clone)]
struct Section {
    bytes: EndianVec<RunTimeEndian>,
    relocations: Vec<Relocation>,
}

impl RelocateWriter for Section {
    type Writer = EndianVec<RunTimeEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

fn add_sections(
    product: &mut ObjectProduct,
    sections: Vec<(SectionId, Section)>,
) -> write::Result<()> {
    let mut added = HashMap::new();
    for (id, Section { bytes, .. }) in &sections {
        let object = &mut product.object;
        let (section, alignment) = match id {
            SectionId::EhFrame => (object.section_id(write::StandardSection::EhFrame), 8),
            _ => (object.add_section(Vec::new(), id.name().into(), SectionKind::Debug), 1),
        };
        object.append_section_data(section, bytes.slice(), alignment);
        added.insert(*id, section);
    }
    for (id, Section { relocations, .. }) in sections {
        for Relocation { offset, size, target, addend, eh_pe } in relocations {
            let place = match target {
                // A shared library cannot refer by a relative address to a symbol that it exports.
                RelocationTarget::Symbol(number) => {
                    let function = product.function_symbol(FuncId::from_u32(number as u32));
                    product.object.symbol_section_and_offset(function)
                }
                RelocationTarget::Section(id) => {
                    added.get(&id).map(|section| (product.object.section_symbol(*section), 0))
                }
            };
            let Some((symbol, start)) = place else { continue };
            let kind =
                if eh_pe.is_some() { RelocationKind::Relative } else { RelocationKind::Absolute };
            let (encoding, size) = (RelocationEncoding::Generic, size * 8);
            let flags = RelocationFlags::Generic { kind, encoding, size };
            let (offset, addend) = (offset as u64, start as i64 + addend);
            let relocation = write::Relocation { offset, symbol, addend, flags };
            product.object.add_relocation(added[&id], relocation)?;
        }
    }
    Ok(())
}
