//! The grammar of attributes.

use super::Parser;
use super::lexer::Token;
use crate::compiler::fir::{Attribute, Dense, Name};
use crate::error::Result;

impl Parser<'_> {
    pub fn dictionary(&mut self) -> Result<Vec<(Name, Attribute)>> {
        self.list("{", "}", |parser| {
            let name = parser.lexer.name("the name of an attribute")?;
            let name = parser.share(name);
            Ok((name, if parser.lexer.eat("=") { parser.attribute()? } else { Attribute::Unit }))
        })
    }

    pub fn attribute(&mut self) -> Result<Attribute> {
        let attribute = self.nested(Self::untyped_attribute)?;
        if self.lexer.eat(":") {
            self.ty()?;
        }
        Ok(attribute)
    }

    fn untyped_attribute(&mut self) -> Result<Attribute> {
        let lexer = &mut self.lexer;
        Ok(match (lexer.token, lexer.text) {
            (Token::Number, _) | (_, "true" | "false") => Attribute::Number(self.number()?),
            (Token::String, _) => {
                let text = lexer.quoted("a string")?;
                Attribute::String(self.share(text))
            }
            (Token::AttributeName, _) | (_, "loc" | "affine_map") => self.dialect_attribute()?,
            (_, "[") => {
                let items = self.list("[", "]", Self::attribute)?;
                // Flang writes none, and through aliases they could nest without limit.
                if items.iter().any(|item| item.list().is_some()) {
                    return Err(self.lexer.error("a list of lists is not supported"));
                }
                Attribute::List(items.into())
            }
            (_, "{") => Attribute::Dictionary(
                self.dictionary()?.into_iter().map(|(name, _)| name).collect(),
            ),
            _ if lexer.eat("unit") => Attribute::Unit,
            _ if lexer.eat("@") => Attribute::Symbol(self.symbol()?),
            _ if lexer.eat("array") => self.angled(Self::number_array)?,
            _ if lexer.eat("dense") => Attribute::Dense(self.angled(Self::dense)?),
            (Token::Word | Token::TypeName, _) | (_, "(") => Attribute::Type(self.ty()?),
            _ => return Err(lexer.expected("an attribute")),
        })
    }

    /// The last name of `@outer::@inner`.
    fn symbol(&mut self) -> Result<Name> {
        loop {
            let name = self.lexer.name("a symbol")?;
            if !self.lexer.rest().starts_with("::@") {
                return Ok(self.share(name));
            }
            self.lexer.seek(self.lexer.offset + 3);
        }
    }

    fn dialect_attribute(&mut self) -> Result<Attribute> {
        let name = self.lexer.advance();
        if let Some(aliased) = self.attribute_aliases.get(name) {
            return Ok(aliased.clone());
        }
        if let "#fir.type_is" | "#fir.class_is" = name {
            let ty = self.angled(Self::ty)?;
            return Ok(Attribute::TypeGuard { ty, exact: name == "#fir.type_is" });
        }
        let has_body = matches!(self.lexer.text, "<" | "(");
        let body = if has_body { self.lexer.skip_brackets()? } else { "" };
        Ok(Attribute::Dialect { name: self.share(name), body: self.share(body) })
    }

    fn number_array(&mut self) -> Result<Attribute> {
        self.ty()?;
        let mut items = Vec::new();
        while self.lexer.eat(if items.is_empty() { ":" } else { "," }) {
            items.push(match self.lexer.text {
                "true" | "false" => (self.lexer.advance() == "true").into(),
                _ => self.lexer.number("an integer")?,
            });
        }
        Ok(Attribute::Integers(items.into()))
    }

    fn dense(&mut self) -> Result<Dense> {
        if self.lexer.token == Token::String {
            let digits = self.lexer.text.strip_prefix("\"0x").and_then(|s| s.strip_suffix('"'));
            let digits = digits.ok_or_else(|| self.lexer.expected("hexadecimal bytes"))?;
            self.lexer.advance();
            return Ok(Dense::Hexadecimal(digits.into()));
        }
        let mut numbers = Vec::new();
        if self.lexer.text != ">" {
            self.dense_elements(&mut numbers)?;
        }
        Ok(Dense::Numbers(numbers.into()))
    }

    fn dense_elements(&mut self, numbers: &mut Vec<Name>) -> Result<()> {
        let (open, close) = match self.lexer.text {
            "[" => ("[", "]"),
            "(" => ("(", ")"),
            _ => return self.number().map(|number| numbers.push(number)),
        };
        self.nested(|parser| parser.list(open, close, |p| p.dense_elements(numbers))).map(drop)
    }

    fn number(&mut self) -> Result<Name> {
        let text = match self.lexer.text {
            "true" | "false" => self.lexer.advance(),
            _ => self.lexer.take(Token::Number, "a number")?,
        };
        Ok(self.share(text))
    }
}
