//! Reads what follows an entry's name: parameters, result and clauses.

use std::{collections::HashSet, str::FromStr};

use super::scanner::{Scanner, lines};
use super::type_syntax::Bindings;
use super::{Entry, Parameter, Role};
use crate::error::{Error, Result, error};
use crate::types::{CType, Prototype};

impl Scanner<'_> {
    pub fn entry(mut self, symbol: String, bindings: Bindings) -> Result<Entry> {
        let mut entry = Entry {
            symbol,
            parameters: Default::default(),
            ellipsis: None,
            result: None,
            never_returns: false,
            needs: Vec::new(),
            release: None,
            refusal: None,
        };
        self.parameters(&mut entry, bindings)?;
        if self.eat("->") {
            let start = self;
            entry.never_returns = self.eat_word("never");
            if !entry.never_returns && !self.eat_word("void") {
                entry.result = Some(self.c_type(bindings)?);
                if entry.parameters.iter().any(|p| matches!(p.role, Role::ResultPointer(_))) {
                    return Err(start.locate(second_result()));
                }
            }
        }
        let mut needs: Vec<_> = bindings.iter().flatten().map(|&ty| ty.clone()).collect();
        while self.eat("@") {
            self.clause(&mut entry, &mut needs)?;
        }
        self.expect_end()?;
        // Keep only what the signature does not show, so that equal entries compare equal.
        if !needs.is_empty() {
            let parts = entry.types().map(|ty| match ty {
                CType::Complex(float) => CType::Float(*float),
                _ => ty.clone(),
            });
            let mut shown: HashSet<_> = parts.collect();
            needs.retain(|ty| shown.insert(ty.clone()));
        }
        entry.needs = needs;
        Ok(entry)
    }

    fn parameters(&mut self, entry: &mut Entry, bindings: Bindings) -> Result<()> {
        let (mut names, mut has_result) = (HashSet::new(), false);
        self.expect("(")?;
        self.list(")", |scanner| {
            let start = *scanner;
            if scanner.eat("...") {
                return match entry.ellipsis.replace(entry.parameters.len()) {
                    Some(_) => Err(start.locate(error!(Syntax, "an entry has one `...`"))),
                    None => Ok(()),
                };
            }
            let name = scanner.word();
            let name = if !name.is_empty() && scanner.eat(":") { name } else { "" };
            if name.is_empty() {
                *scanner = start;
            } else if !names.insert(name) {
                return Err(start.locate(error!(Syntax, "two parameters are named `{name}`")));
            }
            let parameter = scanner.parameter(name, bindings)?;
            if matches!(parameter.role, Role::ResultPointer(_))
                && std::mem::replace(&mut has_result, true)
            {
                return Err(start.locate(second_result()));
            }
            std::sync::Arc::make_mut(&mut entry.parameters).push(parameter);
            Ok(())
        })
    }

    fn parameter(&mut self, name: &str, bindings: Bindings) -> Result<Parameter> {
        let (start, mut enumerators) = (*self, Vec::new());
        let role = match self.word() {
            "box" if self.eat("?") => Role::OptionalDescriptor,
            "box" => Role::Descriptor,
            "mut" if self.eat_word("box") => Role::MutableDescriptor,
            "mut" => return Err(self.expected("`box`")),
            "result_box" => Role::ResultDescriptor,
            "source_file" => Role::SourceFile,
            "source_line" => Role::SourceLine,
            "out" => {
                self.expect("(")?;
                let ty = self.c_type(bindings)?;
                self.expect(")")?;
                Role::ResultPointer(ty)
            }
            "enum" => {
                self.expect("(")?;
                self.list(")", |scanner| {
                    scanner.name("the name of a value").map(|name| enumerators.push(name.into()))
                })?;
                Role::Value(CType::I32)
            }
            _ => {
                *self = start;
                Role::Value(self.c_type(bindings)?)
            }
        };
        let default = if self.eat("=") { Some(self.default(&role)?) } else { None };
        Ok(Parameter { name: name.into(), role, enumerators, default })
    }

    fn default(&mut self, role: &Role) -> Result<i64> {
        let start = *self;
        let words: &[&str] = match role {
            Role::OptionalDescriptor => &["absent"],
            Role::Value(CType::Pointer) => &["null"],
            Role::Value(CType::Bool) => &["false", "true"],
            Role::Value(ty) if ty.signed().is_some() => return self.integer_default(ty),
            _ => return Err(self.locate(error!(Syntax, "a `{role}` cannot have a default"))),
        };
        let word = self.word();
        let found = (0..).zip(words).find(|(_, known)| **known == word);
        let choices = || format!("`{}`", words.join("` or `"));
        found.map(|(number, _)| number).ok_or_else(|| start.expected(choices()))
    }

    fn integer_default(&mut self, ty: &CType) -> Result<i64> {
        const WHAT: &str = "an integer that the type holds, within 64 signed bits";
        match ty {
            CType::I8 => self.number::<i8>(WHAT).map(i64::from),
            CType::I16 => self.number::<i16>(WHAT).map(i64::from),
            CType::I32 => self.number::<i32>(WHAT).map(i64::from),
            CType::U8 => self.number::<u8>(WHAT).map(i64::from),
            CType::U16 => self.number::<u16>(WHAT).map(i64::from),
            CType::U32 => self.number::<u32>(WHAT).map(i64::from),
            _ if ty.signed() == Some(false) && self.sees("-") => Err(self.expected(WHAT)),
            _ => self.number(WHAT),
        }
    }

    fn clause(&mut self, entry: &mut Entry, needs: &mut Vec<CType>) -> Result<()> {
        let start = *self;
        match (self.word(), self.eat("(")) {
            ("needs", true) => needs.push(self.c_type(&[])?),
            ("release", true) => entry.release = Some(self.name("an entry's name")?.into()),
            ("refuse", true) => entry.refusal = Some(self.quoted()?.into()),
            _ => return Err(start.expected("`needs(`, `release(` or `refuse(`")),
        }
        self.expect(")")
    }
}

fn second_result() -> Error {
    error!(Syntax, "an entry has one result: an `out` parameter or a type after `->`")
}

/// The one line of a text.
fn only_line(text: &str) -> Result<Scanner<'_>> {
    super::parsed::check_size(text)?;
    let mut lines = lines(text);
    match (lines.next(), lines.next()) {
        (Some(line), None) => Ok(line),
        (_, Some(second)) => Err(second.expected("one line")),
        _ => Err(error!(Syntax, "expected a signature such as `f(x: f64) -> f64`").at(1, 1)),
    }
}

impl FromStr for Entry {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut line = only_line(text)?;
        let symbol = line.name("the entry's name")?;
        line.entry(symbol.into(), &[])
    }
}

/// Reads an entry whose name may be left out: `(f64, ptr) -> i32`.
impl FromStr for Prototype {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut line = only_line(text)?;
        line.word();
        Ok(line.entry(String::new(), &[])?.prototype())
    }
}
