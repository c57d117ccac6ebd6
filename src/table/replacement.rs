//! Whether an entry of the user's can stand in for the built-in one in the library's own calls.

use super::builtin::TABLES;
use super::{Entry, Parameter, Role, Table};
use crate::error::{Result, ensure};

impl Table {
    /// Refuses an entry of this table that cannot take the arguments of the one that it replaces.
    pub(crate) fn require_like_built_in(&self, symbol: &str) -> Result<()> {
        let Some(entry) = self.get(symbol) else { return Ok(()) };
        let known: Vec<_> = TABLES.iter().filter_map(|table| table.get(symbol)).collect();
        ensure!(
            known.is_empty() || known.iter().any(|known| entry.stands_in_for(known)),
            RuntimeVersion,
            "the table's entry does not have the parameters and result of a built-in one: {entry}"
        );
        Ok(())
    }
}

impl Entry {
    /// A later release may add parameters that can be left out.
    fn stands_in_for(&self, known: &Self) -> bool {
        let mut ours = self.parameters.iter().filter(|parameter| !parameter.is_position());
        let mut theirs = known.parameters.iter().filter(|parameter| !parameter.is_position());
        let is_kept = |theirs: &Parameter| {
            ours.next().is_some_and(|ours| {
                (&ours.name, &ours.role) == (&theirs.name, &theirs.role)
                    && (ours.is_optional() || !theirs.is_optional())
            })
        };
        (&self.result, self.ellipsis) == (&known.result, known.ellipsis)
            && theirs.all(is_kept)
            && ours.all(Parameter::is_optional)
    }
}

impl Parameter {
    fn is_position(&self) -> bool {
        matches!(self.role, Role::SourceFile | Role::SourceLine)
    }

    fn is_optional(&self) -> bool {
        self.default.is_some() || self.role == Role::OptionalDescriptor
    }
}
