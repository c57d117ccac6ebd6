//! What all classifiers share: hidden character lengths, promotions, and homogeneous aggregates.

use super::plan::Places;
use super::{Content, Convention, Extension, Location, Machine, Operand, Slot, flang};
use crate::error::{Result, ensure};
use crate::target::Target;
use crate::types::{CType, Float, Layout, Prototype};

/// Half of what Cranelift allows for stack arguments. Below it, no offset overflows.
const MAX_BYTES: u32 = 64 << 20;
/// Bounds the walks over types. A size does not, since the fields of a union overlap.
const MAX_FIELDS: u32 = 1 << 20;

/// A value as a classifier sees it: a character pair has become a pointer and a length.
pub(super) struct Item<'p> {
    pub ty: &'p CType,
    pub layout: Layout,
    pub of: Operand,
    /// Whether it stands for `...`. Its type is then the promoted one.
    pub is_variadic: bool,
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

/// The members of a value that is nothing but numbers of one floating format.
#[derive(Clone, Copy)]
pub(super) struct Members {
    /// Never `LongDouble`.
    pub format: Float,
    /// The bytes of each.
    pub size: u32,
    /// Those that overlap in a union count once.
    pub count: u32,
}

impl Members {
    pub fn offsets(self) -> impl Iterator<Item = u32> {
        (0..self.count).map(move |position| position * self.size)
    }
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
    /// Whether the function takes `...`.
    pub is_variadic: bool,
    convention: Convention,
    places: Places,
}

pub(super) fn require_within_limits(target: &Target, prototype: &Prototype) -> Result<()> {
    ensure!(
        prototype.parameters().len() <= Prototype::MAX_PARAMETERS,
        Limit,
        "a call has {} arguments at most",
        Prototype::MAX_PARAMETERS
    );
    let (mut bytes, mut fields) = (0, 0);
    for ty in prototype.parameters().iter().chain(prototype.result()) {
        (bytes, fields) = (bytes + target.layout(ty)?.size, fields + ty.weight());
        ensure!(
            bytes <= MAX_BYTES,
            Limit,
            "a call passes {} MiB by value at most; pass a pointer",
            MAX_BYTES >> 20
        );
        ensure!(fields <= MAX_FIELDS, Limit, "a call passes {MAX_FIELDS} fields at most");
    }
    Ok(())
}

/// A classifier: the result first, since it may take a register, then each argument.
type Classifier = fn(&mut Planner, Option<&Item>, &[Item]) -> Result<()>;

impl<'t> Planner<'t> {
    pub fn run(
        target: &'t Target,
        convention: Convention,
        prototype: &Prototype,
        classify: Classifier,
    ) -> Result<Places> {
        let item = |ty, of, offset| {
            target.layout(ty).map(|layout| Item { ty, layout, of, is_variadic: false, offset })
        };
        let address = |of| item(&CType::Pointer, of, 0);
        let length = |of| item(&CType::Isize, of, target.pointer_bytes());

        let mut items = Vec::with_capacity(prototype.parameters().len());
        let (mut lengths, mut result) = (Vec::new(), None);
        match prototype.result() {
            Some(CType::Character) => {
                items.extend([address(Operand::Result)?, length(Operand::Result)?])
            }
            Some(ty) => result = Some(item(ty, Operand::Result, 0)?),
            None => {}
        }
        for (position, ty) in prototype.parameters().iter().enumerate() {
            let (of, ty) =
                (Operand::Argument(position), prototype.promotion(position).unwrap_or(ty));
            if *ty == CType::Character {
                items.push(address(of)?);
                lengths.push(length(of)?);
            } else {
                let is_variadic = position >= prototype.named_count();
                items.push(Item { is_variadic, ..item(ty, of, 0)? });
            }
        }
        items.append(&mut lengths);

        let places = Places { arguments: Vec::with_capacity(items.len() + 1), ..Places::default() };
        let mut plan = Self { target, is_variadic: prototype.is_variadic(), convention, places };
        classify(&mut plan, result.as_ref(), &items)?;
        if plan.is_flang() && prototype.result() == Some(&CType::Character) {
            let mut registers = flang::character_result_registers(target);
            for item in items.iter().take(2) {
                let machine = Machine::Integer(item.layout.size);
                plan.give_back(item.whole(), machine, Extension::None, &mut registers);
            }
        }
        Ok(plan.places)
    }

    pub fn is_flang(&self) -> bool {
        self.convention == Convention::Flang
    }

    /// The number of argument slots so far.
    pub fn slot_count(&self) -> usize {
        self.places.arguments.len()
    }

    pub fn pass(
        &mut self,
        content: Content,
        machine: Machine,
        extension: Extension,
        location: Location,
    ) {
        self.places.arguments.push(Slot { content, machine, extension, location });
    }

    /// Passes what a signature cannot hold.
    pub fn pass_extra(&mut self, content: Content, machine: Machine, location: Location) {
        self.places.extras.push(Slot { content, machine, extension: Extension::None, location });
    }

    /// Skips to a multiple of `align` on the stack, where values are blocks.
    pub fn align_stack(&mut self, stack: &mut Stack, align: u32) {
        let size = stack.0.next_multiple_of(align) - stack.0;
        if size > 0 {
            self.pass(Content::Padding, Machine::Block(size), Extension::None, stack.take(size, 1));
        }
        if align > 16 {
            self.places.stack_alignment = self.places.stack_alignment.max(Some(align));
        }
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
        self.places.results.extend(bank.take().map(slot));
    }

    /// Cranelift uses the stack only once registers have run out, so this order lets a value lie
    /// on the stack while later ones take registers.
    pub fn move_stack_slots_last(&mut self) {
        self.places.arguments.sort_by_key(|slot| matches!(slot.location, Location::Stack(_)));
    }

    /// The members of a real or complex number, or of a homogeneous aggregate of `most` or fewer.
    pub fn homogeneous(&self, ty: &CType, most: u32) -> Result<Option<Members>> {
        let whole = self.target.layout(ty)?.size;
        let members = match ty {
            CType::Float(float) | CType::Complex(float) => {
                let count = if matches!(ty, CType::Complex(_)) { 2 } else { 1 };
                Some(Members {
                    format: self.target.float_format(*float)?,
                    size: whole / count,
                    count,
                })
            }
            CType::Struct(fields) if whole <= 16 * most => {
                let mut all: Option<Members> = None;
                for (field, repeats) in fields.fields() {
                    let Some(own) = self.homogeneous(field, most)? else { return Ok(None) };
                    let all = all.get_or_insert(Members { count: 0, ..own });
                    if all.format != own.format {
                        return Ok(None);
                    }
                    let count = own.count * repeats;
                    all.count =
                        if fields.is_union() { all.count.max(count) } else { all.count + count };
                }
                all
            }
            _ => None,
        };
        Ok(members.filter(|it| it.count <= most && it.count * it.size == whole))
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
