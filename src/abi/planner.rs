//! What all classifiers share: hidden character lengths, and the scalars inside a value.

use super::{Content, Convention, Extension, Location, Machine, Operand, Slot, flang};
use crate::error::{Error, Result, ensure};
use crate::target::Target;
use crate::types::{CType, Float, Layout, Prototype};

/// Half of what Cranelift allows for stack arguments. Below it, no offset overflows.
const MAX_BYTES: u32 = 64 << 20;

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

    /// The whole value.
    pub fn whole(&self) -> Content {
        self.piece(0, self.layout.size)
    }

    /// The value in words of eight bytes, each as the narrowest integer that holds it.
    pub fn words(&self) -> impl Iterator<Item = (Content, Machine)> {
        (0..self.layout.size).step_by(8).map(|offset| {
            let width = (self.layout.size - offset).min(8).next_power_of_two();
            (self.piece(offset, 8), Machine::Integer(width))
        })
    }

    pub fn is_struct(&self) -> bool {
        matches!(self.ty, CType::Struct(_))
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
    pub pointer: bool,
}

/// The registers of one class that are still free, in the order of their use.
pub(super) struct Bank(pub &'static [&'static str]);

impl Bank {
    pub fn left(&self) -> usize {
        self.0.len()
    }

    pub fn take(&mut self) -> Option<Location> {
        self.0.split_off_first().map(|name| Location::Register(name))
    }
}

/// The bytes of the stack's argument area that are in use.
#[derive(Default)]
pub(super) struct Stack(pub u32);

impl Stack {
    pub fn take(&mut self, size: u32, align: u32) -> Location {
        let offset = self.0.next_multiple_of(align);
        self.0 = offset + size;
        Location::Stack(offset)
    }

    /// Cranelift aligns a word to 8 bytes, so a value aligned to 16 may need a word of padding.
    pub fn is_at_odd_word(&self) -> bool {
        !self.0.next_multiple_of(8).is_multiple_of(16)
    }
}

pub(super) struct Planner<'t> {
    pub target: &'t Target,
    convention: Convention,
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
            parameters.len() <= Prototype::MAX_PARAMETERS,
            Limit,
            "a call has {} arguments at most",
            Prototype::MAX_PARAMETERS
        );
        // Stops at the limit, which so bounds the walks over types too.
        parameters.iter().chain(prototype.result()).try_fold(0, |bytes, ty| {
            let bytes = bytes + target.layout(ty)?.size;
            ensure!(
                bytes <= MAX_BYTES,
                Limit,
                "a call passes {} MiB by value at most; pass a pointer",
                MAX_BYTES >> 20
            );
            Ok::<_, Error>(bytes)
        })?;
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

        let mut plan = Self { target, convention, arguments: Vec::new(), results: Vec::new() };
        classify(&mut plan, result.as_ref(), &items)?;
        if plan.is_flang() && prototype.result() == Some(&CType::Character) {
            let mut registers = flang::character_result_registers(target);
            for item in items.iter().take(2) {
                let machine = Machine::Integer(item.layout.size);
                plan.give_back(item.whole(), machine, Extension::None, &mut registers);
            }
        }
        Ok((plan.arguments, plan.results))
    }

    pub fn is_flang(&self) -> bool {
        self.convention == Convention::Flang
    }

    /// The number of argument slots so far.
    pub fn slot_count(&self) -> usize {
        self.arguments.len()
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

    /// Passes the address of the place for the result in the bank's first register or, if it has
    /// none, first on the stack.
    pub fn pass_result_address(&mut self, bank: &mut Bank) {
        let location = bank.take().unwrap_or(Location::Stack(0));
        let machine = Machine::Integer(self.target.pointer_bytes());
        self.pass(Content::Address(Operand::Result), machine, Extension::None, location);
    }

    /// Returns a piece in the bank's next register. No ABI returns more pieces than its bank holds.
    pub fn give_back(
        &mut self,
        content: Content,
        machine: Machine,
        extension: Extension,
        bank: &mut Bank,
    ) {
        let slot = |location| Slot { content, machine, extension, location };
        self.results.extend(bank.take().map(slot));
    }

    /// Cranelift uses the stack only once registers have run out, so this order lets a value lie
    /// on the stack while later ones take registers.
    pub fn move_stack_slots_last(&mut self) {
        self.arguments.sort_by_key(|slot| matches!(slot.location, Location::Stack(_)));
    }

    /// The members of a value that is nothing but `most` or fewer numbers of one floating format.
    pub fn homogeneous(&self, item: &Item, most: u32) -> Result<Option<Vec<Leaf>>> {
        if item.layout.size > 16 * most {
            return Ok(None);
        }
        let leaves = self.leaves(item.ty)?;
        let count = leaves.len() as u32;
        let format = leaves.first().and_then(|leaf| leaf.float);
        let alike = |leaf: &Leaf| leaf.float == format && leaf.size * count == item.layout.size;
        Ok((format.is_some() && count <= most && leaves.iter().all(alike)).then_some(leaves))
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
        let pointer = matches!(ty, CType::Pointer | CType::Character);
        let leaf = |part| Leaf { offset: offset + part * size, size, float, pointer };
        leaves.extend((0..parts).map(leaf));
        Ok(())
    }
}

impl Machine {
    pub(super) fn is_integer(self) -> bool {
        matches!(self, Self::Integer(_))
    }

    pub(crate) fn size(self) -> u32 {
        match self {
            Self::Integer(size) | Self::Float(size) | Self::Block(size) => size,
            Self::Vector | Self::X87 => 16,
        }
    }
}
