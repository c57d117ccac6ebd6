//! Finds the Fortran line that a location stands for.

use super::Parser;
use super::lexer::{Lexer, Token};
use crate::compiler::fir::attributes::unescape;
use crate::compiler::fir::{Attribute, SourceLine};

impl Parser<'_> {
    /// The first `"file":line` in the text of a location, which may be fused or an alias. A location
    /// of any other form has none.
    pub(super) fn source_line(&self, location: &str) -> Option<SourceLine> {
        let mut lexer = Lexer::new(location);
        // Aliases could form a cycle, so the search is bounded.
        for _ in 0..64 {
            if lexer.token == Token::String {
                let file = lexer.quoted("").ok()?;
                if lexer.eat(":") {
                    let file = String::from_utf8_lossy(&unescape(file)?).into();
                    let line = lexer.number("").ok().filter(|line| *line != 0)?;
                    return Some(SourceLine { file, line });
                }
            } else if lexer.text == "<" {
                lexer.skip_brackets().ok()?;
            } else if let Some(Attribute::Dialect { body, .. }) =
                self.attribute_aliases.get(lexer.advance())
            {
                lexer = Lexer::new(body);
            }
        }
        None
    }
}
