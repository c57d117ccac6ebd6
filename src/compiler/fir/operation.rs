//! One operation, and checked access to its parts.

use super::{Attribute, Name, Opcode, OperationId, Region, TypeId, ValueId, Values};
use crate::error::{Result, error};

#[derive(Clone)]
pub struct Operation {
    pub id: OperationId,
    pub opcode: Opcode,
    /// As FIR spells it, for messages and listings.
    pub name: Name,
    pub operands: Values,
    pub results: Values,
    /// Positions among the blocks of the enclosing region.
    pub successors: Vec<usize>,
    /// Properties and attributes alike.
    pub attributes: Vec<(Name, Attribute)>,
    pub regions: Vec<Region>,
    pub(super) origin: Origin,
    pub is_erased: bool,
}

/// Where an operation starts in the text, and which of the module's locations it has.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub line: u32,
    pub column: u32,
    pub location: u32,
}

impl Operation {
    pub fn exactly<const N: usize>(&self) -> Result<[ValueId; N]> {
        let wrong =
            |_| error!(InvalidFir, "it takes {N} operands, but has {}", self.operands.len());
        self.operands[..].try_into().map_err(wrong)
    }

    pub fn first(&self) -> Result<ValueId> {
        self.operands.first().copied().ok_or_else(|| error!(InvalidFir, "it has no operand"))
    }

    pub fn result(&self) -> Result<ValueId> {
        let [result] = self.results[..] else {
            return Err(error!(InvalidFir, "it gives one result, not {}", self.results.len()));
        };
        Ok(result)
    }

    pub fn region(&self, position: usize) -> Result<&Region> {
        let missing = || error!(InvalidFir, "it lacks region {}", position + 1);
        self.regions.get(position).ok_or_else(missing)
    }

    /// The operands in the groups that `operandSegmentSizes` gives.
    pub fn groups<const N: usize>(&self) -> Result<[&[ValueId]; N]> {
        let groups = self.split(&self.operands, "operandSegmentSizes")?;
        groups.try_into().map_err(|_| error!(InvalidFir, "it takes {N} groups of operands"))
    }

    /// Values in groups of the sizes that an attribute lists.
    pub fn split<'v>(&self, mut values: &'v [ValueId], sizes: &str) -> Result<Vec<&'v [ValueId]>> {
        let group = |size: &i64| values.split_off(..usize::try_from(*size).ok()?);
        let groups = self.integers(sizes)?.iter().map(group).collect::<Option<_>>();
        groups.ok_or_else(|| error!(InvalidFir, "it has fewer operands than `{sizes}` says"))
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(key, _)| **key == *name).map(|(_, value)| value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.attribute(name).is_some()
    }

    fn typed<'o, T>(
        &'o self,
        name: &str,
        what: &str,
        read: impl FnOnce(&'o Attribute) -> Option<T>,
    ) -> Result<T> {
        let missing = || error!(InvalidFir, "it needs {what} as its attribute `{name}`");
        self.attribute(name).and_then(read).ok_or_else(missing)
    }

    pub fn integer(&self, name: &str) -> Result<i64> {
        self.typed(name, "an integer", Attribute::integer)
    }

    /// An integer that may be left out.
    pub fn integer_or(&self, name: &str, default: i64) -> Result<i64> {
        if self.has(name) { self.integer(name) } else { Ok(default) }
    }

    pub fn integers(&self, name: &str) -> Result<&[i64]> {
        self.typed(name, "an array of integers", Attribute::integers)
    }

    pub fn text(&self, name: &str) -> Result<&str> {
        self.typed(name, "a string or a symbol", Attribute::name)
    }

    pub fn optional_text(&self, name: &str) -> Option<&str> {
        self.attribute(name).and_then(Attribute::name)
    }

    pub fn ty(&self, name: &str) -> Result<TypeId> {
        self.typed(name, "a type", Attribute::ty)
    }

    pub fn list(&self, name: &str) -> Result<&[Attribute]> {
        self.typed(name, "a list", Attribute::list)
    }

    pub fn has_flag(&self, name: &str, flag: &str) -> bool {
        self.attribute(name).is_some_and(|flags| flags.has_flag(flag))
    }

    /// Whether this function, or the one that this calls, has BIND(C).
    pub fn binds_c(&self) -> bool {
        self.has_flag("fir.proc_attrs", "bind_c") || self.has_flag("procedure_attrs", "bind_c")
    }

    /// Whether both have the same location, or neither has any.
    pub fn is_located_with(&self, other: &Self) -> bool {
        self.origin.location == other.origin.location
    }
}
