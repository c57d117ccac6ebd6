//! A pointer or an allocatable in memory, as either compiler keeps it.

use super::data::{Data, Ty};
use super::linked::Linked;
use super::source::{Declared, Entity};
use super::{descriptors, objects};
use crate::error::{Result, ensure};
use crate::layout::Attribute;

#[derive(Clone, Copy, Debug)]
pub struct Holder {
    pub address: *mut usize,
    pub format: Format,
    pub attribute: Attribute,
    /// As declared.
    pub ty: Ty,
    pub is_polymorphic: bool,
    pub rank: u8,
    /// Of one element, unless its length is deferred.
    pub bytes: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Flang,
    /// With the address of a deferred length, or null.
    Gfortran(*mut usize),
}

/// The type that data of a declared type has, unless it is of an extension.
#[inline]
pub fn declared_type(declared: &Declared) -> Ty {
    match declared {
        Declared::Intrinsic(ty) => Ty::Intrinsic(*ty),
        Declared::Address => Ty::Address,
        Declared::Type(ty) | Declared::Class(ty) => Ty::Derived(*ty),
        Declared::Unlimited | Declared::Assumed | Declared::Procedure(_) => Ty::Any,
    }
}

#[inline]
pub fn is_polymorphic(declared: &Declared) -> bool {
    matches!(declared, Declared::Class(_) | Declared::Unlimited | Declared::Assumed)
}

impl Holder {
    /// `length` is the value of the entity's own, if it has one.
    pub fn new(
        linked: &Linked,
        entity: &Entity,
        length: Option<usize>,
        address: *mut usize,
        format: Format,
    ) -> Result<Self> {
        let is_readable =
            matches!(format, Format::Flang) || !matches!(entity.ty, Declared::Unlimited);
        ensure!(is_readable, Unsupported, "{} is CLASS(*), in gfortran's code", entity.name);
        let unit = linked.catalog.size_of(&entity.ty)?;
        Ok(Self {
            address,
            format,
            attribute: entity.attribute,
            ty: declared_type(&entity.ty),
            is_polymorphic: is_polymorphic(&entity.ty),
            rank: entity.bounds.len() as u8,
            bytes: if entity.character_bytes().is_some() {
                length.map(|it| it * unit)
            } else {
                Some(unit)
            },
        })
    }

    /// Where gfortran keeps the virtual table.
    fn table_address(&self) -> *mut usize {
        self.address.wrapping_add(if self.rank == 0 {
            1
        } else {
            descriptors::words(self.rank.into())
        })
    }

    /// What it holds. If that is nothing, only the type and the rank mean anything.
    ///
    /// # Safety
    ///
    /// It must be there to read.
    pub unsafe fn contents(&self, linked: Option<&Linked>) -> Data {
        // SAFETY: the caller's promise.
        unsafe {
            let mut data = Data::scalar(self.ty, *self.address.cast(), self.bytes.unwrap_or(0));
            match self.format {
                _ if data.base.is_null() => return data.with_shape(vec![0; self.rank.into()]),
                Format::Flang => data = descriptors::read(self.address, self.ty),
                Format::Gfortran(length) => {
                    if let Some(length) = length.as_ref() {
                        data.bytes = length * usize::from(self.ty.element_type().kind());
                    } else if self.is_polymorphic {
                        data.description = *self.table_address();
                        data.bytes = objects::table(&data).size;
                    }
                    if self.rank > 0 {
                        descriptors::read_gfortrans(
                            self.address,
                            self.rank.into(),
                            self.attribute,
                            &mut data,
                        );
                    }
                }
            }
            linked.filter(|_| self.is_polymorphic).inspect(|linked| linked.identify(&mut data));
            data
        }
    }

    /// Makes it hold that, and forgets what it held.
    ///
    /// # Safety
    ///
    /// It must be there to write, and the data must suit its declaration.
    pub unsafe fn hold(&self, data: &Data) {
        // SAFETY: the caller's promise.
        unsafe {
            let Format::Gfortran(length) = self.format else {
                return descriptors::write(self.address, data, self.attribute, self.is_polymorphic);
            };
            match self.rank {
                0 => self.address.write(data.base.expose_provenance()),
                _ => descriptors::write_gfortrans(self.address, data),
            }
            if let Some(length) = length.as_mut() {
                *length = data.bytes / usize::from(self.ty.element_type().kind());
            } else if self.is_polymorphic {
                self.table_address().write(data.description);
            }
        }
    }
}
