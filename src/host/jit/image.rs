//! Compiled functions and data that can be saved, and given to a JIT of a later process.
#![expect(clippy::result_large_err, reason = "the errors are Cranelift's")]

use std::{borrow::Cow, collections::BTreeMap, num::NonZeroU8, sync::Arc};

use cranelift_codegen::MachTrap;
use cranelift_codegen::binemit::Reloc::{self, *};
use cranelift_codegen::ir::{Signature, TrapCode};
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_module::{
    DataDescription, DataId, FuncId, FuncOrDataId as Id, Init, Linkage, Module, ModuleDeclarations,
    ModuleReloc, ModuleRelocTarget, ModuleResult, default_libcall_names,
};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::Jit;
use crate::clif::define::{Compiled, Definer, Unwind, unsupported};
use crate::clif::positions::Lines;
use crate::error::Result;
use crate::host::definitions::{Backend, Checked, target};
use crate::{Codegen, host::unwind};

/// The relocations that a JIT can apply. An image has a position in this list.
#[rustfmt::skip]
const KINDS: [Reloc; 14] = [
    Abs4, Abs8, X86PCRel4, X86CallPCRel4, X86CallPLTRel4, X86GOTPCRel4, S390xPCRel32Dbl, S390xPLTRel32Dbl,
    Arm64Call, Aarch64AdrPrelPgHi21, Aarch64AddAbsLo12Nc, RiscvCallPlt, RiscvPCRelHi20, RiscvPCRelLo12I,
];

#[derive(Serialize, Deserialize)]
pub struct Image {
    pub items: Vec<Item>,
    files: Vec<String>,
}

/// A function or a data object, which the image defines or only refers to.
#[derive(Serialize, Deserialize)]
pub struct Item {
    pub name: Option<String>,
    pub is_function: bool,
    /// Whether it is null where nothing defines it.
    pub is_weak: bool,
    pub body: Option<Body>,
    pub relocations: Vec<Relocation>,
}

#[derive(Serialize, Deserialize)]
pub enum Body {
    Code(Code),
    Data(Data),
}

#[derive(Serialize, Deserialize)]
pub struct Code {
    bytes: ByteBuf,
    alignment: u64,
    frame: Option<ByteBuf>,
    traps: Vec<(u32, NonZeroU8)>,
    /// Offsets, each with a position among the files and a line.
    lines: Vec<(u32, Option<(u32, u32)>)>,
}

#[derive(Serialize, Deserialize)]
pub struct Data {
    /// Zeros follow these.
    pub start: ByteBuf,
    pub size: usize,
    alignment: Option<u64>,
    is_writable: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Relocation {
    /// A position among the items.
    pub target: usize,
    offset: u32,
    kind: usize,
    addend: i64,
    /// An offset in the target's code, which is part of the symbol and not of the addend.
    within: Option<u32>,
}

/// A module that makes an [`Image`].
pub struct Recorder {
    module: Checked<Recording>,
    pub codegen: Codegen,
}

struct Recording {
    isa: OwnedTargetIsa,
    declarations: ModuleDeclarations,
    bodies: BTreeMap<Id, (Body, Vec<ModuleReloc>)>,
    files: BTreeMap<Arc<str>, u32>,
}

impl Recorder {
    /// Its code suits a JIT that has these flags, and near code.
    pub fn new(flags: &[(&str, &str)]) -> Result<Self> {
        let (isa, (declarations, bodies, files)) = (super::native_isa(flags)?, Default::default());
        let mut codegen = Codegen::new(&*isa)?;
        let module = Checked::new(Recording { isa, declarations, bodies, files });
        codegen.positions = Some(module.positions.clone());
        Ok(Self { module, codegen })
    }

    pub(crate) fn definer(&mut self) -> &mut dyn Definer {
        &mut self.module
    }

    /// The processor and the settings, in full.
    pub fn machine(&self) -> String {
        let isa = self.module.isa();
        let features: Vec<_> = isa.isa_flags().iter().map(ToString::to_string).collect();
        format!("{} {} {}", isa.triple(), isa.flags(), features.join(" "))
    }

    /// Its functions come first among the items, in the order of their numbers, and then its data.
    pub fn finish(self) -> ModuleResult<Image> {
        let Recording { declarations, mut bodies, files, .. } = self.module.backend;
        let functions =
            declarations.get_functions().map(|(id, it)| (Id::Func(id), &it.name, it.linkage));
        let data =
            declarations.get_data_objects().map(|(id, it)| (Id::Data(id), &it.name, it.linkage));
        let declared: Vec<_> = functions.chain(data).collect();
        let (first_data, mut called) = (declarations.get_functions().count(), Vec::new());
        let mut record = |relocation: &ModuleReloc| {
            let &ModuleReloc { offset, kind, addend, ref name } = relocation;
            let target = match (target(relocation), name) {
                (Some(Id::Func(id)), _) => id.as_u32() as usize,
                (Some(Id::Data(id)), _) => first_data + id.as_u32() as usize,
                (_, ModuleRelocTarget::LibCall(call)) => {
                    called.push(default_libcall_names()(*call));
                    declared.len() + called.len() - 1
                }
                _ => return Err(unsupported(format!("a reference to {name} in a JIT"))),
            };
            let within =
                if let ModuleRelocTarget::FunctionOffset(_, at) = name { Some(*at) } else { None };
            let kind = (KINDS.iter().position(|known| *known == kind))
                .ok_or_else(|| unsupported(format!("a {kind:?} relocation in a JIT")))?;
            Ok(Relocation { target, offset, kind, addend, within })
        };
        let mut items = Vec::new();
        for (id, name, linkage) in &declared {
            let (body, relocations) = bodies.remove(id).unzip();
            items.push(Item {
                name: (*name).clone(),
                is_function: matches!(id, Id::Func(_)),
                is_weak: *linkage == Linkage::Preemptible,
                body,
                relocations: relocations
                    .iter()
                    .flatten()
                    .map(&mut record)
                    .collect::<Result<_, _>>()?,
            });
        }
        items.extend(called.into_iter().map(|name| Item {
            name: Some(name),
            is_function: true,
            is_weak: false,
            body: None,
            relocations: Vec::new(),
        }));
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|(_, number)| *number);
        Ok(Image { items, files: files.iter().map(|(file, _)| file.to_string()).collect() })
    }
}

impl Backend for Recording {
    const MAX_ALIGNMENT: u64 = super::Lazy::MAX_ALIGNMENT;
    const HAS_THREAD_LOCALS: bool = super::Lazy::HAS_THREAD_LOCALS;

    fn isa(&self) -> &dyn TargetIsa {
        &*self.isa
    }

    fn declarations(&self) -> &ModuleDeclarations {
        &self.declarations
    }

    fn get_name(&self, name: &str) -> Option<Id> {
        self.declarations.get_name(name)
    }

    fn declaration(&self, id: Id) -> Option<(Cow<'_, str>, Linkage)> {
        Some(match id {
            Id::Func(id) => {
                let declared = self.declarations.get_function_decl(id);
                (declared.linkage_name(id), declared.linkage)
            }
            Id::Data(id) => {
                let declared = self.declarations.get_data_decl(id);
                (declared.linkage_name(id), declared.linkage)
            }
        })
    }

    fn has_near_code(&self) -> bool {
        true
    }

    fn declare_function(
        &mut self,
        name: Option<&str>,
        linkage: Linkage,
        signature: &Signature,
    ) -> ModuleResult<FuncId> {
        match name {
            Some(name) => Ok(self.declarations.declare_function(name, linkage, signature)?.0),
            None => self.declarations.declare_anonymous_function(signature),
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
            Some(name) => Ok(self.declarations.declare_data(name, linkage, writable, tls)?.0),
            None => self.declarations.declare_anonymous_data(writable, tls),
        }
    }

    fn add_function(&mut self, id: FuncId, compiled: Compiled, lines: Lines) -> ModuleResult<()> {
        let Compiled { code, alignment, relocations, unwind, traps, .. } = compiled;
        let frame = unwind.map(|unwind| unwind::encode(&*self.isa, &unwind)).transpose();
        let mut number = |(file, line)| {
            let next = self.files.len() as u32;
            (*self.files.entry(file).or_insert(next), line)
        };
        let code = Code {
            bytes: code.into(),
            alignment,
            frame: frame.map_err(|error| unsupported(error.to_string()))?.map(Into::into),
            traps: traps.iter().map(|trap| (trap.offset, trap.code.as_raw())).collect(),
            lines: lines
                .into_iter()
                .map(|(at, position)| (at, position.map(&mut number)))
                .collect(),
        };
        self.bodies.insert(Id::Func(id), (Body::Code(code), relocations));
        Ok(())
    }

    fn add_data(
        &mut self,
        id: DataId,
        data: &DataDescription,
        to: Vec<ModuleReloc>,
    ) -> ModuleResult<()> {
        let bytes = if let Init::Bytes { contents } = &data.init { &contents[..] } else { &[] };
        let end = bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
        let data = Data {
            start: bytes[..end].to_vec().into(),
            size: data.init.size(),
            alignment: data.align,
            is_writable: self.declarations.get_data_decl(id).writable,
        };
        self.bodies.insert(Id::Data(id), (Body::Data(data), to));
        Ok(())
    }
}

impl Image {
    pub fn files(&self) -> Vec<Arc<str>> {
        self.files.iter().map(|file| file.as_str().into()).collect()
    }
}

impl Jit {
    /// Declares an item under a name. Its signature is not known here, and linking needs none.
    pub(crate) fn declare_item(
        &mut self,
        item: &Item,
        name: Option<&str>,
        linkage: Linkage,
    ) -> ModuleResult<Id> {
        let backend = &mut self.module.backend;
        if item.is_function {
            let signature = match name.and_then(|name| backend.get_name(name)) {
                Some(Id::Func(id)) => {
                    backend.declarations().get_function_decl(id).signature.clone()
                }
                _ => Signature::new(backend.isa.default_call_conv()),
            };
            return backend.declare_function(name, linkage, &signature).map(Id::Func);
        }
        let is_writable = !matches!(item.body, Some(Body::Data(Data { is_writable: false, .. })));
        backend.declare_data(name, linkage, is_writable, false).map(Id::Data)
    }

    /// Defines what was declared for an item. `files` are its image's, `declared` gives what stands for
    /// another of its items, and data has at least `size` bytes.
    pub(crate) fn define_item(
        &mut self,
        id: Id,
        item: &Item,
        (files, size): (&[Arc<str>], usize),
        declared: impl Fn(usize) -> Id,
    ) -> ModuleResult<()> {
        let restore = |&Relocation { target, offset, kind, addend, within }| {
            let name = match (declared(target), within) {
                (Id::Func(id), Some(at)) => ModuleRelocTarget::FunctionOffset(id, at),
                (id, _) => id.into(),
            };
            ModuleReloc { offset, kind: KINDS[kind], name, addend }
        };
        let relocations = item.relocations.iter().map(restore).collect();
        match (id, &item.body) {
            (Id::Func(id), Some(Body::Code(Code { bytes, alignment, frame, traps, lines }))) => {
                let trap = |&(offset, code)| MachTrap { offset, code: TrapCode::from_raw(code) };
                let position = |(file, line): (u32, u32)| (files[file as usize].clone(), line);
                let compiled = Compiled {
                    code: bytes.to_vec(),
                    alignment: *alignment,
                    relocations,
                    unwind: frame.as_ref().map(|frame| Unwind::Encoded(frame.to_vec())),
                    traps: traps.iter().map(trap).collect(),
                    ..Compiled::default()
                };
                let lines = lines.iter().map(|(at, it)| (*at, it.map(position))).collect();
                self.module.backend.add_function(id, compiled, lines)?;
            }
            (Id::Data(id), Some(Body::Data(data))) => {
                let (size, mut description) = (size.max(data.size), DataDescription::new());
                match data.start.len() {
                    0 => description.define_zeroinit(size),
                    some => {
                        description.define([&data.start, &vec![0; size - some][..]].concat().into())
                    }
                }
                description.align = data.alignment;
                self.module.backend.add_data(id, &description, relocations)?;
            }
            _ => return Err(unsupported("an item of another kind than was declared")),
        }
        self.module.defined.insert(id);
        Ok(())
    }
}
