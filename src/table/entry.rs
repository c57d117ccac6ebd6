//! One entry point: its symbol, and what each parameter is for.

use crate::types::{CType, Prototype};

/// A function in a signature table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub(super) symbol: String,
    pub(super) parameters: Vec<Parameter>,
    pub(super) result: Option<CType>,
}

/// A parameter of an [`Entry`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub(super) name: String,
    pub(super) role: Role,
    pub(super) default: Option<i64>,
}

/// What a parameter is for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A value of this type.
    Value(CType),
    /// The address of a descriptor that the entry only reads.
    Descriptor,
    /// The same, or null for an absent argument.
    OptionalDescriptor,
    /// The address of a descriptor that the entry may change.
    MutableDescriptor,
    /// The address of a descriptor that the entry fills in with data that the caller must free.
    ResultDescriptor,
    /// Where the entry stores its result, of this type. The emitter supplies it.
    ResultPointer(CType),
    /// The name of the source file, for messages. The emitter supplies it.
    SourceFile,
    /// The line in the source file. The emitter supplies it.
    SourceLine,
}

impl Entry {
    /// The name to link against.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    /// The parameters, in the order of the call.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The C prototype.
    pub fn prototype(&self) -> Prototype {
        let types = self.parameters.iter().map(|parameter| parameter.role.c_type());
        Prototype::new(types).returning(self.result.clone())
    }
}

impl Parameter {
    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is for.
    pub fn role(&self) -> &Role {
        &self.role
    }

    /// The value passed when the argument is left out: an integer, or 0 for false and for null.
    pub fn default(&self) -> Option<i64> {
        self.default
    }
}

impl Role {
    pub(crate) fn c_type(&self) -> CType {
        match self {
            Self::Value(ty) => ty.clone(),
            Self::SourceLine => CType::I32,
            _ => CType::Pointer,
        }
    }
}
