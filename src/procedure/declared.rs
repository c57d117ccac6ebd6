//! The declared type of a dummy argument or a result.

use cranelift_codegen::ir::Value;

use super::Extent;
use crate::abi::StructType;
use crate::descriptor::Element;
use crate::error::{Result, ensure};
use crate::target::Target;
use crate::types::{Category, ElementType};

/// A type as a declaration gives it. An [`ElementType`] converts to one:
///
/// | `ElementType` | Declaration |
/// |---|---|
/// | a number or logical type | that type |
/// | a character type | `LEN=*`, or `LEN=:` for a pointer or an allocatable |
/// | `DERIVED` | `TYPE(t)`, where the size of `t` is not needed |
/// | `UNLIMITED` | `CLASS(*)` |
///
/// Describe `TYPE(C_PTR)` and `TYPE(C_FUNPTR)` as `INTEGER(C_INTPTR_T)`: both compilers pass and
/// return them as that, not as other derived types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type {
    pub(super) ty: ElementType,
    pub(super) length: Option<Extent>,
    pub(super) fields: Option<StructType>,
    pub(super) polymorphic: bool,
    pub(super) type_info: Option<Value>,
}

impl Type {
    /// `TYPE(*)`.
    pub const ASSUMED: Self = Self {
        ty: ElementType::UNLIMITED,
        length: None,
        fields: None,
        polymorphic: false,
        type_info: None,
    };

    /// A character type of an explicit length.
    pub fn character(ty: ElementType, length: impl Into<Extent>) -> Self {
        Self { length: Some(length.into()), ..ty.into() }
    }

    /// `TYPE(t)`, whose components are laid out as these fields.
    pub fn derived(fields: StructType) -> Self {
        Self { fields: Some(fields), ..ElementType::DERIVED.into() }
    }

    /// The same with the address of Flang's description of it, as for [`Element::derived`]. Only a
    /// caller can give that.
    ///
    /// A result of this type is then a [`Temporary`](crate::Temporary) even if it is a scalar, and
    /// [`free`](crate::Emitter::free) finalizes it and frees its allocatable components.
    pub fn described(fields: StructType, type_info: Value) -> Self {
        Self { type_info: Some(type_info), ..Self::derived(fields) }
    }

    /// `CLASS(t)` for `TYPE(t)`.
    #[must_use]
    pub fn polymorphic(self) -> Self {
        Self { polymorphic: true, ..self }
    }

    pub(super) fn category(&self) -> Category {
        self.ty.category()
    }

    pub(super) fn is_character(&self) -> bool {
        self.category() == Category::Character
    }

    /// Whether a [`Scalar`](crate::Scalar) can hold it.
    pub(super) fn is_number(&self) -> bool {
        !matches!(self.category(), Category::Character | Category::Derived | Category::Unlimited)
    }

    /// Whether the length comes with the actual argument.
    pub(super) fn has_open_length(&self) -> bool {
        self.is_character() && self.length.is_none()
    }

    /// The bytes in a character.
    pub(super) fn kind(&self) -> i64 {
        self.ty.kind().max(1).into()
    }

    /// All that is known of an element without looking at any argument.
    pub(super) fn element(&self, target: &Target) -> Result<Element> {
        let element = match (&self.fields, self.length.as_ref().and_then(Extent::constant)) {
            (Some(fields), _) => {
                let layout = target.layout(&fields.clone().into())?;
                // Both compilers, and the runtime, take a derived type's memory from `malloc`.
                ensure!(
                    layout.align <= 16,
                    Unsupported,
                    "no derived type is aligned to more than 16 bytes, as {fields} is"
                );
                Element::derived(layout.size, self.type_info)
            }
            (None, Some(length)) => Element::character(self.ty, length),
            (None, None) => self.ty.into(),
        };
        Ok(if self.polymorphic { element.polymorphic() } else { element })
    }
}

impl From<ElementType> for Type {
    fn from(ty: ElementType) -> Self {
        Self {
            ty,
            length: None,
            fields: None,
            polymorphic: ty == ElementType::UNLIMITED,
            type_info: None,
        }
    }
}
