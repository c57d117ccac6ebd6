//! The words and punctuation of a table, one line at a time.

use std::fmt::Display;

use crate::error::{Error, Result, error};

/// A place in one line. Blanks are skipped after each token, so the place is that of the next.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'t> {
    line: &'t str,
    rest: &'t str,
    number: u32,
}

/// The lines of a text that hold more than blanks and a comment, however the lines end.
pub(super) fn lines(text: &str) -> impl Iterator<Item = Scanner<'_>> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    (text.lines().flat_map(|line| line.split('\r')).zip(1..))
        .map(|(line, number)| Scanner { line, rest: line.trim_start(), number })
        .filter(|scanner| !scanner.at_end())
}

pub(super) fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

impl<'t> Scanner<'t> {
    pub fn line_number(&self) -> u32 {
        self.number
    }

    /// The bytes left on the line.
    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    pub fn at_end(&self) -> bool {
        self.rest.is_empty() || self.sees("#")
    }

    pub fn sees(&self, token: &str) -> bool {
        self.rest.starts_with(token)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(format_args!("`{token}`"))) }
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// The run of letters, digits and underscores here, which may be empty.
    pub fn word(&mut self) -> &'t str {
        let (word, rest) =
            self.rest.split_at(self.rest.find(|c| !is_word(c)).unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        word
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.word() == word;
        if found {
            *self = ahead;
        }
        found
    }

    pub fn name(&mut self, what: &str) -> Result<&'t str> {
        let start = *self;
        Some(self.word()).filter(|word| !word.is_empty()).ok_or_else(|| start.expected(what))
    }

    pub fn number<T: TryFrom<i128>>(&mut self, what: &str) -> Result<T> {
        let start = *self;
        let sign = if self.eat("-") { -1 } else { 1 };
        let magnitude = self.word().parse::<i128>().ok();
        magnitude.and_then(|n| T::try_from(sign * n).ok()).ok_or_else(|| start.expected(what))
    }

    pub fn quoted(&mut self) -> Result<&'t str> {
        let found = self.rest.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let (text, rest) = found.ok_or_else(|| self.expected("text between double quotes"))?;
        self.rest = rest.trim_start();
        Ok(text)
    }

    /// Items between commas, up to and including `close`. A last comma is allowed.
    pub fn list(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") && !self.sees(close) {
                return Err(self.expected(format_args!("`,` or `{close}`")));
            }
        }
        Ok(())
    }

    pub fn expected(&self, what: impl Display) -> Error {
        let mut ahead = *self;
        let sign = if ahead.eat("-") { "-" } else { "" };
        let found = match (ahead.word(), self.rest.chars().next()) {
            ("", Some(character)) if !self.at_end() => format!("`{}`", character.escape_debug()),
            ("", _) => "the end of the line".into(),
            (word, _) => format!("`{sign}{word:.40}`"),
        };
        self.locate(error!(Syntax, "expected {what}, found {found}"))
    }

    /// Gives an error this place. Columns count characters.
    pub fn locate(&self, error: Error) -> Error {
        let column = self.line.chars().count() - self.rest.chars().count() + 1;
        error.at(self.number, column.try_into().unwrap_or(u32::MAX))
    }
}
