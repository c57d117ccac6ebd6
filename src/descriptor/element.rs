//! What one element of an array is: its type, with a length or type information where it has them.

use cranelift_codegen::ir::Value;

use crate::clif::index::{fits, max, multiply, require_index};
use crate::clif::{Emitter, Index, validate::require_type};
use crate::error::{Result, ensure};
use crate::types::{Category, ElementType};

/// An [`ElementType`] with what completes it: a character length, or a derived type's size.
///
/// A bare `ElementType` converts to this. For a character or derived type, that leaves the length
/// and the type information to be read from a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub(crate) ty: ElementType,
    /// In characters for a character type, else in bytes.
    pub(crate) length: Option<Index>,
    pub(crate) type_info: Option<Value>,
    pub(crate) polymorphic: bool,
}

impl Element {
    /// A character type of that length in characters. A negative length counts as zero.
    pub fn character(ty: ElementType, length: impl Into<Index>) -> Self {
        Self { length: Some(length.into()), ..ty.into() }
    }

    /// A derived type of that many bytes.
    ///
    /// `type_info` is the address of Flang's description of it, `_QM<module>EXdtX<type>`. The
    /// runtime needs that to initialise, assign, finalise or print the type.
    pub fn derived(size: impl Into<Index>, type_info: Option<Value>) -> Self {
        Self { ty: ElementType::DERIVED, length: Some(size.into()), type_info, polymorphic: false }
    }

    /// `CLASS(t)`: this is the declared type, and a descriptor may hold any extension of it.
    #[must_use]
    pub fn polymorphic(self) -> Self {
        Self { polymorphic: true, ..self }
    }

    /// The type and kind.
    pub fn ty(&self) -> ElementType {
        self.ty
    }

    pub(crate) fn has_addendum(&self) -> bool {
        matches!(self.ty.category(), Category::Derived | Category::Unlimited)
    }
}

impl From<ElementType> for Element {
    fn from(ty: ElementType) -> Self {
        let polymorphic = matches!(ty.category(), Category::Derived | Category::Unlimited);
        Self { ty, length: None, type_info: None, polymorphic }
    }
}

/// What a view knows of its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Contents {
    /// The declared type.
    pub ty: ElementType,
    pub bytes: Index,
    /// The dynamic type's code, for `CLASS(*)` alone.
    pub type_code: Option<Index>,
    /// The addendum's pointer, if there is an addendum.
    pub type_info: Option<Index>,
}

/// Checks one of the user's elements. Emits nothing.
pub(crate) fn require_element(f: &Emitter, element: Element) -> Result<Element> {
    let ty = element.ty;
    f.codegen.layout().require(ty)?;
    if ty.kind() == 10 {
        f.target().layout(&ty.c_type()?)?;
    }
    ensure!(
        element.length.is_none()
            || matches!(ty.category(), Category::Character | Category::Derived),
        ArgumentType,
        "{ty} has no length parameter"
    );
    ensure!(
        !element.polymorphic || element.has_addendum(),
        ArgumentType,
        "{ty} cannot be polymorphic"
    );
    if let Some(type_info) = element.type_info {
        require_type(f, "the type information", type_info, f.pointer)?;
    }
    let length = element.length.map(|length| require_index(f, "the length", length)).transpose()?;
    if let Some(Index::Constant(length)) = length {
        ensure!(
            length >= 0 || ty != ElementType::DERIVED,
            ArgumentValue,
            "a size of {length} bytes is negative"
        );
        let bytes = length.max(0).checked_mul(ty.kind().max(1).into());
        ensure!(
            bytes.is_some_and(|bytes| fits(f, bytes)),
            Limit,
            "a length of {length} is too large"
        );
    }
    Ok(Element { length, ..element })
}

/// The same for an element whose size must be known without a descriptor.
pub(crate) fn require_complete(f: &Emitter, element: Element) -> Result<Element> {
    let element = require_element(f, element)?;
    let remedy = match (element.ty.category(), element.length) {
        (Category::Character, None) => "give its length with `Element::character`",
        (Category::Derived, None) => "give its size with `Element::derived`",
        (Category::Unlimited, _) => "describe the dynamic type, then use `View::unlimited`",
        _ => return Ok(element),
    };
    Err(crate::error::error!(ArgumentType, "the size of {} is not known: {remedy}", element.ty))
}

/// The size in bytes of an element that has been checked, if that is a constant.
pub(crate) fn constant_size(f: &Emitter, element: &Element) -> Option<i64> {
    match element.ty.category() {
        Category::Character | Category::Derived => {
            Some(element.length?.constant()?.max(0) * i64::from(element.ty.kind().max(1)))
        }
        _ => element.ty.size(f.target()).map(Into::into),
    }
}

/// The contents that a complete element stands for.
pub(crate) fn contents(f: &mut Emitter, element: &Element) -> Contents {
    let bytes = match (constant_size(f, element), element.length) {
        (None, Some(length)) => {
            let length = max(f, length, 0);
            multiply(f, length, i64::from(element.ty.kind().max(1)))
        }
        (bytes, _) => bytes.unwrap_or(0).into(),
    };
    let type_info = element.has_addendum().then(|| element.type_info.map_or(0.into(), Index::from));
    Contents { ty: element.ty, bytes, type_code: None, type_info }
}
