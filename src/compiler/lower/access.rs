//! Checked access to the parts of an operation.

use super::fault::{Required, Result, require};
use crate::compiler::fir::{Attribute, Operation, TypeId, ValueId};

impl<'u> Operation<'u> {
    pub(super) fn exactly<const N: usize>(&self) -> Result<[ValueId; N]> {
        self.operands.as_slice().try_into().ok().required()
    }

    pub(super) fn first(&self) -> Result<ValueId> {
        self.operands.first().copied().required()
    }

    pub(super) fn result(&self) -> Result<ValueId> {
        require(self.results.len() == 1).map(|()| self.results[0])
    }

    /// The operands in the groups that `operandSegmentSizes` gives.
    pub(super) fn groups<const N: usize>(&self) -> Result<[&[ValueId]; N]> {
        self.split(&self.operands, "operandSegmentSizes")?.try_into().ok().required()
    }

    /// Values in groups of the sizes that an attribute lists.
    pub(super) fn split<'v>(
        &self,
        mut values: &'v [ValueId],
        sizes: &str,
    ) -> Result<Vec<&'v [ValueId]>> {
        let group =
            |size: &Attribute<'_>| values.split_off(..usize::try_from(size.integer()?).ok()?);
        self.list(sizes)?.iter().map(group).collect::<Option<_>>().required()
    }

    pub(super) fn integer(&self, name: &str) -> Result<i64> {
        self.attribute(name).and_then(Attribute::integer).required()
    }

    pub(super) fn text(&self, name: &str) -> Result<&'u str> {
        self.attribute(name).and_then(Attribute::name).required()
    }

    pub(super) fn ty(&self, name: &str) -> Result<TypeId> {
        self.attribute(name).and_then(Attribute::ty).required()
    }

    pub(super) fn list(&self, name: &str) -> Result<&[Attribute<'u>]> {
        self.attribute(name).and_then(Attribute::list).required()
    }

    pub(super) fn has_flag(&self, name: &str, flag: &str) -> bool {
        self.attribute(name).is_some_and(|flags| flags.has_flag(flag))
    }

    pub(super) fn has_body(&self) -> bool {
        self.children().next().is_some()
    }
}
