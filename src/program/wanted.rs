//! Which Rust types stand for which of Fortran's, and what to call them in an error.

use super::data::Ty;
use super::source::{Catalog, Declared, Entity, Shape};
use crate::host::ArrayElement;
use crate::types::Category;

/// What a Rust type needs of the Fortran data that it is made from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wanted {
    pub ty: Ty,
    pub bytes: usize,
    pub form: Form,
    pub is_written: bool,
    pub is_optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Nothing,
    Scalar,
    /// The elements of an array of any rank, in order.
    Elements,
    /// An array, of that rank if one is given.
    #[cfg_attr(not(feature = "ndarray"), expect(dead_code))]
    Array(Option<usize>),
    /// Data of any rank, or even of an assumed size.
    Data,
    Procedure,
    Anything,
}

impl Wanted {
    #[inline]
    pub const fn new(ty: Ty, bytes: usize, form: Form) -> Self {
        Self { ty, bytes, form, is_written: false, is_optional: false }
    }

    #[inline]
    pub fn of<T: ArrayElement>(form: Form) -> Self {
        Self::new(Ty::of::<T>(), size_of::<T>(), form)
    }

    /// Whether it can be made from what has that declared type, and that rank if it is known.
    #[inline]
    pub fn admits(
        &self,
        catalog: Option<&Catalog>,
        declared: &Declared,
        rank: Option<usize>,
    ) -> bool {
        let has_rank = match self.form {
            Form::Nothing | Form::Anything => return true,
            Form::Procedure => return matches!(declared, Declared::Procedure(_)),
            Form::Scalar => rank.is_none_or(|rank| rank == 0),
            Form::Elements | Form::Array(None) => rank != Some(0),
            Form::Array(wanted) => rank.is_none() || rank == wanted,
            Form::Data => true,
        };
        has_rank && suits(catalog, declared, self.ty, self.bytes)
    }

    pub fn in_words(&self) -> String {
        match self.form {
            Form::Nothing => "nothing".into(),
            Form::Procedure => "a procedure".into(),
            Form::Scalar => format!("a scalar of {}", name_of(None, self.ty)),
            Form::Array(Some(rank)) => {
                format!("an array of {} of rank {rank}", name_of(None, self.ty))
            }
            Form::Array(None) | Form::Elements => format!("an array of {}", name_of(None, self.ty)),
            Form::Data | Form::Anything => name_of(None, self.ty),
        }
    }
}

/// Whether data of a type can stand for what has a declared type.
#[inline]
pub fn suits(catalog: Option<&Catalog>, declared: &Declared, ty: Ty, bytes: usize) -> bool {
    match (declared, ty) {
        (Declared::Intrinsic(declared), Ty::Intrinsic(ty)) => *declared == ty,
        (Declared::Intrinsic(declared), Ty::Bool) => declared.category() == Category::Logical,
        (Declared::Intrinsic(declared), Ty::Size) => declared.category() == Category::Integer,
        (Declared::Intrinsic(declared), Ty::Text) => declared.category() == Category::Character,
        (Declared::Procedure(_), _) => false,
        (_, Ty::Any) | (Declared::Address, Ty::Address) | (Declared::Assumed, _) => true,
        _ => catalog.is_some_and(|catalog| suits_derived(catalog, declared, ty, bytes)),
    }
}

fn suits_derived(catalog: &Catalog, declared: &Declared, ty: Ty, bytes: usize) -> bool {
    match (declared, ty) {
        (Declared::Type(declared), Ty::Derived(ty)) => catalog.is_same_type(*declared, ty),
        (Declared::Class(declared), Ty::Derived(ty) | Ty::Extension(ty)) => {
            catalog.ancestors(ty).any(|it| it == *declared)
        }
        (Declared::Type(declared) | Declared::Class(declared), Ty::Struct) => {
            catalog.derived(*declared).is_ok_and(|it| it.is_plain && it.size == bytes)
        }
        (Declared::Unlimited, Ty::Derived(ty) | Ty::Extension(ty)) => catalog.has_type(ty),
        (Declared::Unlimited, ty) => ty != Ty::Address,
        _ => false,
    }
}

pub fn name_of(catalog: Option<&Catalog>, ty: Ty) -> String {
    let name = |ty| catalog.map_or("?", |catalog| catalog.type_name(ty));
    match ty {
        Ty::Any => "no type".into(),
        Ty::Intrinsic(ty) => ty.to_string(),
        Ty::Address => "TYPE(C_PTR)".into(),
        Ty::Derived(ty) => format!("TYPE({})", name(ty)),
        Ty::Extension(ty) => format!("CLASS({})", name(ty)),
        Ty::Struct => "a struct".into(),
        Ty::Bool => "LOGICAL".into(),
        Ty::Size => "INTEGER".into(),
        Ty::Text => "CHARACTER".into(),
    }
}

pub fn declared_name(catalog: &Catalog, declared: &Declared) -> String {
    match *declared {
        Declared::Intrinsic(ty) => ty.to_string(),
        Declared::Address => name_of(None, Ty::Address),
        Declared::Type(ty) => name_of(Some(catalog), Ty::Derived(ty)),
        Declared::Class(ty) => name_of(Some(catalog), Ty::Extension(ty)),
        Declared::Unlimited => "CLASS(*)".into(),
        Declared::Assumed => "TYPE(*)".into(),
        Declared::Procedure(_) => "a procedure".into(),
    }
}

/// Such as `an array of REAL(8) of rank 2`.
pub fn with_rank(ty: String, rank: Option<usize>) -> String {
    match rank {
        Some(0) => format!("a scalar of {ty}"),
        Some(rank) => format!("an array of {ty} of rank {rank}"),
        None => ty,
    }
}

pub fn entity_in_words(catalog: &Catalog, entity: &Entity) -> String {
    let is_data =
        !matches!(entity.ty, Declared::Procedure(_)) && entity.shape != Shape::AssumedRank;
    with_rank(declared_name(catalog, &entity.ty), entity.rank().filter(|_| is_data))
}
