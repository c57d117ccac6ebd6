//! FIR's types, each stored once.

use std::{collections::HashMap, ops::Index};

use super::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Real {
    Half,
    Brain,
    Single,
    Double,
    Extended,
    Quad,
}

/// An extent or a character length; `None` if it is known only at run time.
pub type Extent = Option<u64>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    None,
    /// `index` is a 64-bit integer. One of 80 bits holds the bits of a REAL(10).
    Integer {
        bits: u8,
        unsigned: bool,
    },
    Logical {
        kind: u8,
    },
    Real(Real),
    Complex(TypeId),
    Character {
        kind: u8,
        length: Extent,
    },
    Array {
        extents: Vec<Extent>,
        element: TypeId,
    },
    AssumedRank(TypeId),
    /// A derived type; [`Types::fields`] has its components.
    Record(Name),
    Tuple(Vec<TypeId>),
    Reference(TypeId),
    /// The address held by a POINTER.
    Pointer(TypeId),
    /// The address held by an ALLOCATABLE.
    Heap(TypeId),
    /// An address of nothing in particular.
    Address,
    Box {
        inner: TypeId,
        polymorphic: bool,
    },
    CharacterBox {
        kind: u8,
    },
    ProcedureBox,
    Function {
        parameters: Vec<TypeId>,
        results: Vec<TypeId>,
    },
    /// A type with no run-time form, such as a shape, or one of another dialect.
    Other(Name),
}

#[derive(Default)]
pub struct Types {
    all: Vec<(Type, bool)>,
    /// By type, and whether it is volatile.
    known: HashMap<(Type, bool), TypeId>,
    records: HashMap<TypeId, Record>,
}

#[derive(Default)]
struct Record {
    fields: Vec<TypeId>,
    positions: HashMap<Name, usize>,
    packed: bool,
}

impl Index<TypeId> for Types {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.all[id.0 as usize].0
    }
}

impl Types {
    pub fn intern(&mut self, ty: Type, is_volatile: bool) -> TypeId {
        *self.known.entry((ty, is_volatile)).or_insert_with_key(|ty| {
            self.all.push(ty.clone());
            TypeId(self.all.len() as u32 - 1)
        })
    }

    pub(super) fn is_defined(&self, record: TypeId) -> bool {
        self.records.contains_key(&record)
    }

    pub(super) fn define(&mut self, record: TypeId, named: Vec<(Name, TypeId)>, packed: bool) {
        let positions =
            named.iter().enumerate().map(|(at, (name, _))| (name.clone(), at)).collect();
        let fields = named.into_iter().map(|(_, ty)| ty).collect();
        self.records.insert(record, Record { fields, positions, packed });
    }

    pub fn record(&self, name: &str) -> Option<TypeId> {
        self.known.get(&(Type::Record(name.into()), false)).copied()
    }

    /// The parts of a derived type or a tuple.
    pub fn fields(&self, ty: TypeId) -> &[TypeId] {
        match &self[ty] {
            Type::Tuple(fields) => fields,
            _ => self.records.get(&ty).map_or(&[], |record| &record.fields),
        }
    }

    pub fn field_position(&self, record: TypeId, name: &str) -> Option<usize> {
        self.records.get(&record)?.positions.get(name).copied()
    }

    pub fn field_name(&self, record: TypeId, position: usize) -> Option<&str> {
        let mut all = self.records.get(&record)?.positions.iter();
        all.find(|(_, at)| **at == position).map(|(name, _)| &**name)
    }

    pub fn is_packed(&self, record: TypeId) -> bool {
        self.records.get(&record).is_some_and(|record| record.packed)
    }

    pub fn is_volatile(&self, ty: TypeId) -> bool {
        self.all[ty.0 as usize].1
    }

    /// What an address points to; any other type is itself.
    pub fn pointee(&self, ty: TypeId) -> TypeId {
        match self[ty] {
            Type::Reference(inner) | Type::Pointer(inner) | Type::Heap(inner) => inner,
            _ => ty,
        }
    }

    /// The scalar or array that an address or a box stands for.
    pub fn object(&self, ty: TypeId) -> TypeId {
        match self[self.pointee(ty)] {
            Type::Box { inner, .. } => self.pointee(inner),
            _ => self.pointee(ty),
        }
    }

    /// The element type of an array; a scalar is itself.
    pub fn element(&self, ty: TypeId) -> TypeId {
        match self[ty] {
            Type::Array { element, .. } | Type::AssumedRank(element) => element,
            _ => ty,
        }
    }

    /// The element type of what an address or a box stands for.
    pub fn object_element(&self, ty: TypeId) -> TypeId {
        self.element(self.object(ty))
    }

    /// The extents of an array; a scalar has none.
    pub fn extents(&self, ty: TypeId) -> &[Extent] {
        match &self[ty] {
            Type::Array { extents, .. } => extents,
            _ => &[],
        }
    }

    /// `None` for an assumed rank.
    pub fn rank(&self, ty: TypeId) -> Option<usize> {
        (!matches!(self[ty], Type::AssumedRank(_))).then(|| self.extents(ty).len())
    }
}
