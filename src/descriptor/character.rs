//! Character boxes: an address and a length, which is how Fortran passes characters.

use cranelift_codegen::ir::Value;

use super::{Element, View, inquiry::check_contiguous, view::require_view};
use crate::call::CValue;
use crate::clif::{Emitter, index::materialize, memory::resolve};
use crate::error::{Result, ensure};
use crate::types::{Category, ElementType};

/// The address of some characters, and their length in characters.
///
/// It converts to the [`CValue`] that a [`CType::Character`](crate::abi::CType::Character) takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CharacterBox {
    ty: ElementType,
    address: Value,
    length: Value,
}

impl CharacterBox {
    /// From its parts, which have the pointer type. [`CValue::pair`] gives those of an argument.
    pub fn new(ty: ElementType, address: Value, length: Value) -> Self {
        Self { ty, address, length }
    }

    /// The address of the first character.
    pub fn address(self) -> Value {
        self.address
    }

    /// `LEN`.
    pub fn length(self) -> Value {
        self.length
    }

    /// The type and length, to [`embox`](Emitter::embox) an array that was passed in this form.
    pub fn element(self) -> Element {
        Element::character(self.ty, self.length)
    }
}

impl From<CharacterBox> for CValue {
    fn from(characters: CharacterBox) -> Self {
        Self::Pair(characters.address, characters.length)
    }
}

impl Emitter<'_, '_> {
    /// The box for a character scalar, or for a contiguous array: its first element and the length
    /// of each. [`copy_in`](Self::copy_in) makes any array contiguous.
    pub fn character_box(&mut self, view: &View) -> Result<CharacterBox> {
        const SCATTERED: &str = "an array that is not contiguous has no character box";
        require_view(self, view)?;
        require_character(view.ty())?;
        ensure!(view.constant_contiguity() != Some(false), Shape, "{SCATTERED}; copy it in");
        check_contiguous(self, view, SCATTERED)?;
        let length = self.len(view)?;
        Ok(CharacterBox::new(view.ty(), resolve(self, view.base), materialize(self, length)))
    }

    /// The scalar that a character box describes. [`store`](Self::store) makes it a descriptor.
    pub fn character_view(&mut self, characters: CharacterBox) -> Result<View> {
        require_character(characters.ty)?;
        self.embox_scalar(characters.address, characters.element())
    }
}

fn require_character(ty: ElementType) -> Result<()> {
    ensure!(ty.category() == Category::Character, ArgumentType, "{ty} has no character box");
    Ok(())
}
