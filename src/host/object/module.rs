//! An `ObjectModule` that refuses what would make it panic, and describes its stack frames.

use cranelift_codegen::gimli::write::{
    Address, EndianVec, RelocateWriter, Relocation, RelocationTarget,
};
use cranelift_codegen::gimli::{DW_EH_PE_pcrel, DW_EH_PE_sdata4, RunTimeEndian};
use cranelift_codegen::ir::Endianness;
use cranelift_module::{DataDescription, DataId, FuncId, FuncOrDataId as Id, Init, Module};
use cranelift_module::{ModuleReloc, ModuleResult};
use cranelift_object::object::{RelocationEncoding, RelocationFlags, RelocationKind, write};
use cranelift_object::{ObjectModule, ObjectProduct};

use crate::clif::define::{Compiled, Unwind, unsupported};
use crate::error::{Result, ensure, error};
use crate::host::definitions::{Backend, Checked, declaration};
use crate::host::unwind::eh_frame;

pub(super) struct ObjectFile {
    inner: ObjectModule,
    /// `ObjectModule` keeps these only for functions that it compiles itself.
    frames: Vec<(FuncId, Unwind)>,
}

impl Checked<ObjectFile> {
    pub fn new(inner: ObjectModule) -> Self {
        Self { backend: ObjectFile { inner, frames: Vec::new() }, defined: Default::default() }
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        let all = self.declarations();
        let functions = all.get_functions().map(|(id, _)| Id::Func(id));
        let ids = functions.chain(all.get_data_objects().map(|(id, _)| Id::Data(id)));
        let undefined = ids.filter(|id| !self.defined.contains(id));
        for (name, linkage) in undefined.filter_map(|id| declaration(all, id)) {
            ensure!(
                !linkage.requires_definition(),
                UnresolvedSymbol,
                "`{name}` is declared as part of this object, but never defined"
            );
        }
        let ObjectFile { inner, frames } = self.backend;
        let is_big = inner.isa().endianness() == Endianness::Big;
        let bytes = EndianVec::new(if is_big { RunTimeEndian::Big } else { RunTimeEndian::Little });
        let symbol = |id: &FuncId| Address::Symbol { symbol: id.as_u32() as usize, addend: 0 };
        let functions = frames.iter().map(|(id, info)| (symbol(id), info));
        let section = FrameSection { bytes, relocations: Vec::new() };
        let section = eh_frame(inner.isa(), DW_EH_PE_pcrel | DW_EH_PE_sdata4, functions, section)?;
        let mut product = inner.finish();
        let written = section.add_to(&mut product).and_then(|()| product.emit());
        written.map_err(|cause| error!(Module, "cannot write the object: {cause}"))
    }
}

impl Backend for ObjectFile {
    // The file is padded to an alignment, in memory.
    const MAX_ALIGNMENT: u64 = 1 << 24;
    const HAS_THREAD_LOCALS: bool = true;

    fn module(&self) -> &dyn Module {
        &self.inner
    }

    fn module_mut(&mut self) -> &mut dyn Module {
        &mut self.inner
    }

    fn has_near_code(&self) -> bool {
        false
    }

    fn add_function(&mut self, id: FuncId, compiled: Compiled) -> ModuleResult<()> {
        let Compiled { code, alignment, relocations, unwind, .. } = compiled;
        self.inner.define_function_bytes(id, alignment, &code, &relocations)?;
        self.frames.extend(unwind.map(|info| (id, info)));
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

/// An `.eh_frame` section, whose symbols are the numbers of functions.
struct FrameSection {
    bytes: EndianVec<RunTimeEndian>,
    relocations: Vec<Relocation>,
}

impl RelocateWriter for FrameSection {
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

impl FrameSection {
    fn add_to(self, product: &mut ObjectProduct) -> write::Result<()> {
        if self.relocations.is_empty() {
            return Ok(());
        }
        let section = product.object.section_id(write::StandardSection::EhFrame);
        product.object.append_section_data(section, self.bytes.slice(), 8);
        let (kind, encoding) = (RelocationKind::Relative, RelocationEncoding::Generic);
        let flags = RelocationFlags::Generic { kind, encoding, size: 32 };
        for Relocation { offset, target, .. } in self.relocations {
            let RelocationTarget::Symbol(number) = target else { continue };
            // A shared library cannot refer by a relative address to a symbol that it exports.
            let function = product.function_symbol(FuncId::from_u32(number as u32));
            let Some((symbol, start)) = product.object.symbol_section_and_offset(function) else {
                continue;
            };
            let (offset, addend) = (offset as u64, start as i64);
            product
                .object
                .add_relocation(section, write::Relocation { offset, symbol, addend, flags })?;
        }
        Ok(())
    }
}
