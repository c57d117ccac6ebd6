//! What all classifiers share: hidden character lengths, and the scalars inside a value.

use super::{Content, Convention, Extension, Location, Machine, Operand, Slot};
use crate::error::{Result, ensure};
use crate::target::Target;
use crate::types::{CType, Float, Layout, Prototype};

const MAX_PARAMETERS: usize = 4096;

/// A value as a classifier sees it: a character pair has become a pointer and a length.
pub(super) struct Item<'p> {
    pub ty: &'p CType,
    pub layout: Layout,
    pub of: Operand,
    offset: u32,
}

impl Item<'_> {
    /// At most `size` bytes from `offset`: never past the value's end.
    pub fn piece(&self, offset: u32, size: u32) -> Content {
        let size = size.min(self.layout.size - offset);
        Content::Piece { of: self.of, offset: self.offset + offset, size }
    }

    /// How the type's own signedness widens it to `bytes`.
    pub fn extension_to(&self, bytes: u32) -> Extension {
        match self.ty.signed() {
            Some(true) if self.layout.size < bytes => Extension::Sign,
            Some(false) if self.layout.size < bytes => Extension::Zero,
            _ => Extension::None,
        }
    }
}

/// A scalar inside a value. Each part of a complex number is one.
#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub offset: u32,
    pub size: u32,
    /// The format, never `LongDouble`; `None` for an integer or a pointer.
    pub float: Option<Float>,
}

pub(super) struct Planner<'t> {
    pub target: &'t Target,
    pub convention: Convention,
    arguments: Vec<Slot>,
    results: Vec<Slot>,
}

/// A classifier: the result first, since it may take a register, then each argument.
type Classifier = fn(&mut Planner, Option<&Item>, &[Item]) -> Result<()>;

impl<'t> Planner<'t> {
    pub fn run(
        target: &'t Target,
        convention: Convention,
        prototype: &Prototype,
        classify: Classifier,
    ) -> Result<(Vec<Slot>, Vec<Slot>)> {
        let parameters = prototype.parameters();
        ensure!(
            parameters.len() <= MAX_PARAMETERS,
            Limit,
            "a call has {MAX_PARAMETERS} arguments at most"
        );
        let item = |ty, of, offset| target.layout(ty).map(|layout| Item { ty, layout, of, offset });
        let address = |of| item(&CType::Pointer, of, 0);
        let length = |of| item(&CType::Isize, of, target.pointer_bytes());

        let (mut items, mut lengths, mut result) = (Vec::new(), Vec::new(), None);
        match prototype.result() {
            Some(CType::Character) => {
                items.extend([address(Operand::Result)?, length(Operand::Result)?])
            }
            Some(ty) => result = Some(item(ty, Operand::Result, 0)?),
            None => {}
        }
        for (position, ty) in parameters.iter().enumerate() {
            let of = Operand::Argument(position);
            if *ty == CType::Character {
                items.push(address(of)?);
                lengths.push(length(of)?);
            } else {
                items.push(item(ty, of, 0)?);
            }
        }
        items.append(&mut lengths);

        let mut planner = Self { target, convention, arguments: Vec::new(), results: Vec::new() };
        classify(&mut planner, result.as_ref(), &items)?;
        Ok((planner.arguments, planner.results))
    }

    pub fn pass(
        &mut self,
        content: Content,
        machine: Machine,
        extension: Extension,
        location: Location,
    ) {
        self.arguments.push(Slot { content, machine, extension, location });
    }

    pub fn give_back(
        &mut self,
        content: Content,
        machine: Machine,
        extension: Extension,
        register: &'static str,
    ) {
        self.results.push(Slot {
            content,
            machine,
            extension,
            location: Location::Register(register),
        });
    }

    /// The scalars in a value, in order. Only for small values: arrays are spelt out.
    pub fn leaves(&self, ty: &CType) -> Result<Vec<Leaf>> {
        let mut leaves = Vec::new();
        self.collect_leaves(ty, 0, &mut leaves)?;
        Ok(leaves)
    }

    fn collect_leaves(&self, ty: &CType, offset: u32, leaves: &mut Vec<Leaf>) -> Result<()> {
        let size = self.target.layout(ty)?.size;
        let (parts, float) = match ty {
            CType::Struct(fields) => {
                let offsets = self.target.field_offsets(fields)?;
                for ((field, count), start) in fields.fields().iter().zip(offsets) {
                    let step = self.target.layout(field)?.size;
                    for position in 0..*count {
                        self.collect_leaves(field, offset + start + position * step, leaves)?;
                    }
                }
                return Ok(());
            }
            CType::Float(float) => (1, Some(self.target.float_format(*float)?)),
            CType::Complex(float) => (2, Some(self.target.float_format(*float)?)),
            CType::Character => (2, None),
            _ => (1, None),
        };
        let size = size / parts;
        leaves.extend((0..parts).map(|part| Leaf { offset: offset + part * size, size, float }));
        Ok(())
    }
}
