//! Attributes and their grammar.

use std::rc::Rc;

use super::cursor::Token;
use super::operations::Parser;
use super::{Result, TypeId};

#[derive(Clone, Debug)]
pub enum Attribute<'a> {
    Unit,
    /// An integer, a real or a truth value, as written: its type gives the meaning.
    Number(&'a str),
    /// What is between the quotation marks, escapes and all.
    String(&'a str),
    Symbol(&'a str),
    Type(TypeId),
    List(Rc<[Attribute<'a>]>),
    /// The names in one. Nothing needs their values.
    Dictionary(Rc<[&'a str]>),
    Dense(Dense<'a>),
    /// `#name<body>`.
    Dialect {
        name: &'a str,
        body: &'a str,
    },
    /// `#fir.type_is<T>` or `#fir.class_is<T>`.
    TypeGuard {
        ty: TypeId,
        exact: bool,
    },
}

/// The elements of a constant array. A single element stands for all of them.
#[derive(Clone, Debug)]
pub enum Dense<'a> {
    /// In storage order; a complex element is two numbers.
    Numbers(Rc<[&'a str]>),
    /// The little-endian bytes, in hexadecimal.
    Hexadecimal(&'a str),
}

impl<'a> Attribute<'a> {
    pub fn integer(&self) -> Option<i64> {
        let Self::Number(text) = self else { return None };
        text.parse().ok()
    }

    /// The text of a string or a symbol.
    pub fn name(&self) -> Option<&'a str> {
        let (Self::String(name) | Self::Symbol(name)) = self else { return None };
        Some(name)
    }

    pub fn ty(&self) -> Option<TypeId> {
        let Self::Type(ty) = self else { return None };
        Some(*ty)
    }

    pub fn list(&self) -> Option<&[Self]> {
        let Self::List(items) = self else { return None };
        Some(items)
    }

    /// The bytes of a string.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        let Self::String(text) = self else { return None };
        unescape(text)
    }

    /// Whether a set of flags, such as `#fir.var_attrs<optional, target>`, has this one.
    pub fn has_flag(&self, flag: &str) -> bool {
        matches!(self, Self::Dialect { body, .. } if body.split(',').any(|one| one.trim() == flag))
    }
}

pub(super) fn unescape(text: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.bytes());
    let digit = |byte: u8| char::from(byte).to_digit(16);
    while let Some(byte) = rest.next() {
        bytes.push(match byte {
            b'\\' => match rest.next()? {
                b'n' => b'\n',
                b't' => b'\t',
                same @ (b'\\' | b'"') => same,
                high => (digit(high)? * 16 + digit(rest.next()?)?) as u8,
            },
            _ => byte,
        });
    }
    Some(bytes)
}

impl<'a> Parser<'a> {
    pub fn dictionary(&mut self) -> Result<Vec<(&'a str, Attribute<'a>)>> {
        self.list("{", "}", |parser| {
            let name = parser.cursor.name("the name of an attribute")?;
            Ok((name, if parser.cursor.eat("=") { parser.attribute()? } else { Attribute::Unit }))
        })
    }

    pub fn attribute(&mut self) -> Result<Attribute<'a>> {
        let attribute = self.nested(Self::untyped_attribute)?;
        if self.cursor.eat(":") {
            self.ty()?;
        }
        Ok(attribute)
    }

    fn untyped_attribute(&mut self) -> Result<Attribute<'a>> {
        let cursor = &mut self.cursor;
        Ok(match (cursor.token, cursor.text) {
            (Token::Number, _) | (_, "true" | "false") => Attribute::Number(cursor.advance()),
            (Token::String, _) => Attribute::String(cursor.quoted("a string")?),
            (Token::AttributeName, _) | (_, "loc" | "affine_map") => self.dialect_attribute()?,
            (_, "[") => Attribute::List(self.list("[", "]", Self::attribute)?.into()),
            (_, "{") => {
                Attribute::Dictionary(self.dictionary()?.iter().map(|(name, _)| *name).collect())
            }
            _ if cursor.eat("unit") => Attribute::Unit,
            _ if cursor.eat("@") => Attribute::Symbol(self.symbol()?),
            _ if cursor.eat("array") => self.angled(Self::number_array)?,
            _ if cursor.eat("dense") => Attribute::Dense(self.angled(Self::dense)?),
            (Token::Word | Token::TypeName, _) | (_, "(") => Attribute::Type(self.ty()?),
            _ => return Err(cursor.expected("an attribute")),
        })
    }

    /// The last name of `@outer::@inner`.
    fn symbol(&mut self) -> Result<&'a str> {
        loop {
            let name = self.cursor.name("a symbol")?;
            if !self.cursor.rest().starts_with("::@") {
                return Ok(name);
            }
            self.cursor.seek(self.cursor.offset + 3);
        }
    }

    fn dialect_attribute(&mut self) -> Result<Attribute<'a>> {
        let name = self.cursor.advance();
        if let Some(aliased) = self.attribute_aliases.get(name) {
            return Ok(aliased.clone());
        }
        if let "#fir.type_is" | "#fir.class_is" = name {
            let ty = self.angled(Self::ty)?;
            return Ok(Attribute::TypeGuard { ty, exact: name == "#fir.type_is" });
        }
        let has_body = matches!(self.cursor.text, "<" | "(");
        let body = if has_body { self.cursor.skip_brackets()? } else { "" };
        Ok(Attribute::Dialect { name, body })
    }

    fn number_array(&mut self) -> Result<Attribute<'a>> {
        self.ty()?;
        let mut items = Vec::new();
        while self.cursor.eat(if items.is_empty() { ":" } else { "," }) {
            items.push(Attribute::Number(self.dense_number()?));
        }
        Ok(Attribute::List(items.into()))
    }

    fn dense(&mut self) -> Result<Dense<'a>> {
        if self.cursor.token == Token::String {
            let digits = self.cursor.text.strip_prefix("\"0x").and_then(|s| s.strip_suffix('"'));
            let digits = digits.ok_or_else(|| self.cursor.expected("hexadecimal bytes"))?;
            self.cursor.advance();
            return Ok(Dense::Hexadecimal(digits));
        }
        let mut numbers = Vec::new();
        if self.cursor.text != ">" {
            self.dense_elements(&mut numbers)?;
        }
        Ok(Dense::Numbers(numbers.into()))
    }

    fn dense_elements(&mut self, numbers: &mut Vec<&'a str>) -> Result<()> {
        let (open, close) = match self.cursor.text {
            "[" => ("[", "]"),
            "(" => ("(", ")"),
            _ => return self.dense_number().map(|number| numbers.push(number)),
        };
        self.nested(|parser| parser.list(open, close, |p| p.dense_elements(numbers))).map(drop)
    }

    fn dense_number(&mut self) -> Result<&'a str> {
        match self.cursor.text {
            "true" | "false" => Ok(self.cursor.advance()),
            _ => self.cursor.take(Token::Number, "a number"),
        }
    }
}
