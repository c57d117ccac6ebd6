//! A line whose name has groups of alternatives, and so stands for several entries.

use super::Entry;
use super::scanner::Scanner;
use crate::error::{Result, error};
use crate::types::CType;

const MAX_GROUPS: usize = 16;

pub(super) struct Family<'t> {
    prefix: &'t str,
    stem: &'t str,
    groups: Vec<Group<'t>>,
    signature: Scanner<'t>,
}

struct Group<'t> {
    members: Vec<(&'t str, Option<CType>)>,
    /// The text between this group and the next.
    after: &'t str,
}

impl<'t> Family<'t> {
    /// Reads the name alone: the signature is read for each member that is asked for.
    pub fn parse(mut line: Scanner<'t>, prefix: &'t str) -> Result<Self> {
        let stem = if line.sees("{") { "" } else { line.name("an entry's name")? };
        let mut groups = Vec::new();
        while line.sees("{") {
            if groups.len() == MAX_GROUPS {
                return Err(line.locate(error!(Limit, "a name has {MAX_GROUPS} groups at most")));
            }
            line.expect("{")?;
            let mut members = Vec::new();
            loop {
                let text = line.word();
                members.push((text, line.eat(":").then(|| line.c_type(&[])).transpose()?));
                if line.eat("}") {
                    break;
                } else if !line.eat(",") {
                    return Err(line.expected("`,` or `}`"));
                }
            }
            groups.push(Group { members, after: line.word() });
        }
        Ok(Self { prefix, stem, groups, signature: line })
    }

    /// The number of entries. Each has a number below it; the last group varies fastest.
    pub fn count(&self) -> usize {
        self.groups.iter().fold(1, |count, group| count.saturating_mul(group.members.len()))
    }

    /// The number of the member that has this name, without the prefix.
    pub fn find(&self, name: &str) -> Option<usize> {
        fn search(groups: &[Group], name: &str, number: usize) -> Option<usize> {
            let Some((group, later)) = groups.split_first() else {
                return name.is_empty().then_some(number);
            };
            group.members.iter().enumerate().find_map(|(choice, (text, _))| {
                let rest = name.strip_prefix(text)?.strip_prefix(group.after)?;
                search(later, rest, number * group.members.len() + choice)
            })
        }
        search(&self.groups, name.strip_prefix(self.stem)?, 0)
    }

    pub fn symbol(&self, number: usize) -> String {
        let parts = self.choices(number).flat_map(|(text, _, after)| [text, after]);
        [self.prefix, self.stem].into_iter().chain(parts).collect()
    }

    pub fn entry(&self, number: usize) -> Result<Entry> {
        let bindings: Vec<_> = self.choices(number).map(|(_, ty, _)| ty).collect();
        self.signature.entry(self.symbol(number), &bindings)
    }

    fn choices(&self, number: usize) -> impl Iterator<Item = (&str, Option<&CType>, &str)> {
        let mut period = self.count();
        self.groups.iter().filter_map(move |group| {
            period /= group.members.len();
            let (text, ty) = group.members.get(number / period % group.members.len())?;
            Some((*text, ty.as_ref(), group.after))
        })
    }
}
