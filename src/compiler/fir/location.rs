//! Finds the Fortran line that an operation came from.

use super::attributes::unescape;
use super::cursor::{Cursor, Token};
use super::{Operation, Unit};

pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

impl Unit<'_> {
    /// The first `"file":line` in the operation's location, which may be fused or an alias.
    pub fn source_line(&self, operation: &Operation<'_>) -> Option<SourceLine> {
        let mut cursor = Cursor::new(operation.location);
        // Aliases could form a cycle, so the search is bounded.
        for _ in 0..64 {
            if cursor.token == Token::String {
                let file = cursor.quoted("").ok()?;
                if cursor.eat(":") {
                    let file = String::from_utf8_lossy(&unescape(file)?).into_owned();
                    let line = cursor.number("").ok().filter(|line| *line != 0)?;
                    return Some(SourceLine { file, line });
                }
            } else if cursor.text == "<" {
                cursor.skip_brackets().ok()?;
            } else if let Some(aliased) = self.locations.get(cursor.advance()) {
                cursor = Cursor::new(aliased);
            }
        }
        None
    }
}
