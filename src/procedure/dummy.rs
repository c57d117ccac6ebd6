//! Dummy arguments and function results.

use super::{Extent, Interface, Type};
use crate::descriptor::Intent;
use crate::layout::{Attribute, MAX_RANK};
use crate::types::ElementType;

/// A dummy argument. It starts as a scalar with no attributes and no stated intent.
///
/// A combination that Fortran forbids is reported when the [`Interface`] is used.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Dummy {
    pub(super) name: String,
    /// Of a procedure, its result's type if that is character, since nothing else affects the call.
    pub(super) ty: Type,
    pub(super) shape: Shape,
    pub(super) attribute: Attribute,
    pub(super) intent: Option<Intent>,
    pub(super) value: bool,
    pub(super) optional: bool,
    pub(super) contiguous: bool,
    pub(super) procedure: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Scalar,
    Explicit(Vec<Extent>),
    /// The extents before the `*`.
    AssumedSize(Vec<Extent>),
    /// Assumed or deferred shape, of this rank, which is not 0.
    Colons(usize),
    AssumedRank,
}

impl Shape {
    pub fn rank(&self) -> Option<usize> {
        match self {
            Self::Scalar => Some(0),
            Self::Explicit(extents) => Some(extents.len()),
            Self::AssumedSize(extents) => Some(extents.len() + 1),
            Self::Colons(rank) => Some(*rank),
            Self::AssumedRank => None,
        }
    }

    pub fn extents(&self) -> &[Extent] {
        match self {
            Self::Explicit(extents) | Self::AssumedSize(extents) => extents,
            _ => &[],
        }
    }

    /// Whether it takes the elements of an array of any rank, in order (F2018 15.5.2.11).
    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::Explicit(_) | Self::AssumedSize(_))
    }
}

impl Dummy {
    /// A data object. Errors, and the extents of other arguments, refer to it by `name`.
    pub fn new(name: &str, ty: impl Into<Type>) -> Self {
        Self {
            name: name.to_ascii_lowercase(),
            ty: ty.into(),
            shape: Shape::Scalar,
            attribute: Attribute::Other,
            intent: None,
            value: false,
            optional: false,
            contiguous: false,
            procedure: false,
        }
    }

    /// `PROCEDURE(interface)`. The actual argument is the address of the code; or a pair of that
    /// and a length, for a callee that declares the function `CHARACTER(*)`.
    pub fn procedure(name: &str, interface: &Interface) -> Self {
        let result = interface.result.as_ref().map(|result| &result.ty);
        let ty = result.filter(|ty| ty.is_character());
        let mut dummy = Self::new(name, ty.cloned().unwrap_or(ElementType::INTEGER1.into()));
        // Other names in the length are those of the other interface.
        let constant = |length: Extent| length.constant().unwrap_or(0).into();
        dummy.ty.length = dummy.ty.length.map(constant);
        Self { procedure: true, ..dummy }
    }

    /// `PROCEDURE(interface), POINTER`. The actual argument is the address of the pointer.
    pub fn procedure_pointer(name: &str, interface: &Interface) -> Self {
        Self::procedure(name, interface).pointer(0)
    }

    /// `INTENT`.
    pub fn intent(self, intent: Intent) -> Self {
        Self { intent: Some(intent), ..self }
    }

    /// `VALUE`.
    pub fn value(self) -> Self {
        Self { value: true, ..self }
    }

    /// `OPTIONAL`.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// `CONTIGUOUS`.
    pub fn contiguous(self) -> Self {
        Self { contiguous: true, ..self }
    }

    /// `a(m, n)`, by the extent of each dimension.
    pub fn explicit_shape(self, extents: impl IntoIterator<Item = impl Into<Extent>>) -> Self {
        let extents: Vec<_> = extents.into_iter().take(MAX_RANK + 1).map(Into::into).collect();
        let shape = if extents.is_empty() { Shape::Scalar } else { Shape::Explicit(extents) };
        Self { shape, ..self }
    }

    /// `a(*)`; or `a(lda, *)`, after `explicit_shape(["lda"])`. To a caller the two are the same.
    pub fn assumed_size(self) -> Self {
        Self { shape: Shape::AssumedSize(self.shape.extents().into()), ..self }
    }

    /// `a(:, :)`, with `rank` colons.
    pub fn assumed_shape(self, rank: usize) -> Self {
        Self { shape: if rank == 0 { Shape::Scalar } else { Shape::Colons(rank) }, ..self }
    }

    /// `a(..)`. It may follow [`pointer`](Self::pointer) or [`allocatable`](Self::allocatable).
    pub fn assumed_rank(self) -> Self {
        Self { shape: Shape::AssumedRank, ..self }
    }

    /// `POINTER`, of that rank.
    pub fn pointer(self, rank: usize) -> Self {
        Self { attribute: Attribute::Pointer, ..self.assumed_shape(rank) }
    }

    /// `ALLOCATABLE`, of that rank.
    pub fn allocatable(self, rank: usize) -> Self {
        Self { attribute: Attribute::Allocatable, ..self.assumed_shape(rank) }
    }

    /// Whether it is a pointer or an allocatable.
    pub(super) fn is_dynamic(&self) -> bool {
        self.attribute != Attribute::Other
    }

    /// Whether it is a scalar that is neither pointer, allocatable nor procedure.
    pub(super) fn is_plain_scalar(&self) -> bool {
        self.shape == Shape::Scalar && !self.is_dynamic() && !self.procedure
    }

    pub(super) fn has_deferred_length(&self) -> bool {
        (self.is_dynamic() || self.procedure) && self.ty.has_open_length()
    }

    /// F2018 9.7.3.2.
    pub(super) fn is_emptied_on_entry(&self) -> bool {
        self.attribute == Attribute::Allocatable && self.intent == Some(Intent::Out)
    }

    pub(super) fn needs_contiguous_data(&self) -> bool {
        self.contiguous || self.value || self.shape.is_sequence()
    }

    /// The intent as far as the actual argument is concerned.
    pub(super) fn effect(&self) -> Intent {
        if self.value { Intent::In } else { self.intent.unwrap_or_default() }
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Extent> {
        self.shape.extents().iter().chain(&self.ty.length)
    }
}

/// The result of a function. A [`Type`] or an [`ElementType`] converts to a scalar one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct FunctionResult(pub(super) Dummy);

impl FunctionResult {
    /// An array with these extents.
    pub fn array(
        ty: impl Into<Type>,
        extents: impl IntoIterator<Item = impl Into<Extent>>,
    ) -> Self {
        Self(Self::from(ty).0.explicit_shape(extents))
    }

    /// An allocatable of that rank.
    pub fn allocatable(ty: impl Into<Type>, rank: usize) -> Self {
        Self(Self::from(ty).0.allocatable(rank))
    }

    /// A pointer of that rank.
    pub fn pointer(ty: impl Into<Type>, rank: usize) -> Self {
        Self(Self::from(ty).0.pointer(rank))
    }
}

impl<T: Into<Type>> From<T> for FunctionResult {
    fn from(ty: T) -> Self {
        Self(Dummy::new("the result", ty))
    }
}
