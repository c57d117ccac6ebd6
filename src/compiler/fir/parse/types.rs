//! The grammar of types.

use super::Parser;
use super::lexer::Token;
use crate::compiler::fir::{Extent, Name, Real, Type, TypeId};
use crate::error::Result;

impl<'a> Parser<'a> {
    pub fn ty(&mut self) -> Result<TypeId> {
        self.nested(|parser| {
            let ty = match parser.lexer.token {
                Token::Word => parser.builtin_type()?,
                Token::TypeName => match parser.type_aliases.get(parser.lexer.text) {
                    Some(&aliased) => {
                        parser.lexer.advance();
                        return Ok(aliased);
                    }
                    None => parser.dialect_type()?,
                },
                _ if parser.lexer.text == "(" => {
                    let (parameters, results) = parser.function_type()?;
                    Type::Function { parameters, results }
                }
                _ => return Err(parser.lexer.expected("a type")),
            };
            Ok(parser.module.types.intern(ty, std::mem::take(&mut parser.saw_volatile)))
        })
    }

    pub fn function_type(&mut self) -> Result<(Vec<TypeId>, Vec<TypeId>)> {
        let parameters = self.list("(", ")", Self::ty)?;
        self.lexer.expect("->")?;
        let many = self.lexer.text == "(";
        Ok((parameters, if many { self.list("(", ")", Self::ty)? } else { vec![self.ty()?] }))
    }

    fn builtin_type(&mut self) -> Result<Type> {
        let offset = self.lexer.offset;
        let name = self.lexer.advance();
        let bits = ["i", "si", "ui"].iter().find_map(|sign| name.strip_prefix(sign)?.parse().ok());
        if let Some(bits @ (1 | 8 | 16 | 32 | 64 | 80 | 128)) = bits {
            return Ok(Type::Integer { bits, unsigned: name.starts_with('u') });
        }
        Ok(match name {
            "none" => Type::None,
            "index" => Type::Integer { bits: 64, unsigned: false },
            "f16" => Type::Real(Real::Half),
            "bf16" => Type::Real(Real::Brain),
            "f32" => Type::Real(Real::Single),
            "f64" => Type::Real(Real::Double),
            "f80" => Type::Real(Real::Extended),
            "f128" => Type::Real(Real::Quad),
            "complex" => Type::Complex(self.angled(Self::ty)?),
            "tuple" => Type::Tuple(self.list("<", ">", Self::ty)?),
            _ if bits.is_some() || self.lexer.text == "<" => self.other_type(name)?,
            _ => return Err(self.lexer.error_at(offset, format!("`{name}` is not a type"))),
        })
    }

    fn dialect_type(&mut self) -> Result<Type> {
        Ok(match self.lexer.advance() {
            "!fir.ref" => Type::Reference(self.wrapped()?),
            "!fir.llvm_ptr" => Type::Reference(self.wrapped()?),
            "!fir.ptr" => Type::Pointer(self.wrapped()?),
            "!fir.heap" => Type::Heap(self.wrapped()?),
            "!fir.box" => Type::Box { inner: self.wrapped()?, polymorphic: false },
            "!fir.class" => Type::Box { inner: self.wrapped()?, polymorphic: true },
            "!fir.boxproc" => self.wrapped().map(|_| Type::ProcedureBox)?,
            "!fir.tdesc" => self.wrapped().map(|_| Type::Address)?,
            "!llvm.ptr" => self.other_type("").map(|_| Type::Address)?,
            "!fir.boxchar" => Type::CharacterBox { kind: self.angled(Self::kind)? },
            "!fir.logical" => Type::Logical { kind: self.angled(Self::kind)? },
            "!fir.char" => self.angled(Self::character)?,
            "!fir.array" => self.angled(Self::array)?,
            "!fir.type" => self.angled(Self::record)?,
            name => self.other_type(name)?,
        })
    }

    fn other_type(&mut self, name: &'a str) -> Result<Type> {
        if self.lexer.text == "<" {
            self.lexer.skip_brackets()?;
        }
        Ok(Type::Other(self.share(name)))
    }

    fn wrapped(&mut self) -> Result<TypeId> {
        self.angled(|parser| {
            let inner = parser.ty()?;
            if parser.lexer.eat(",") {
                parser.lexer.expect("volatile")?;
                parser.saw_volatile = true;
            }
            Ok(inner)
        })
    }

    fn kind(&mut self) -> Result<u8> {
        if !matches!(self.lexer.text, "1" | "2" | "4" | "8") {
            return Err(self.lexer.expected("a kind of 1, 2, 4 or 8"));
        }
        self.lexer.number("a kind")
    }

    fn character(&mut self) -> Result<Type> {
        let kind = self.kind()?;
        let length = match self.lexer.eat(",") {
            false => Some(1),
            true if self.lexer.eat("?") => None,
            true => Some(self.lexer.number("a length")?),
        };
        Ok(Type::Character { kind, length })
    }

    fn array(&mut self) -> Result<Type> {
        if self.lexer.eat("*") {
            self.lexer.expect(":")?;
            return Ok(Type::AssumedRank(self.ty()?));
        }
        // Tokens will not do here: `0xf32` is an extent and a type, not a number.
        let (mut extents, mut rest) = (Vec::<Extent>::new(), self.lexer.rest());
        loop {
            let digits = rest.bytes().take_while(|&b| b.is_ascii_digit() || b == b'?').count();
            let (extent, after) = rest.split_at(digits);
            let Some(after) = after.strip_prefix('x') else { break };
            extents.push(match extent {
                "?" => None,
                _ => Some(extent.parse().map_err(|_| self.lexer.expected("an extent"))?),
            });
            rest = after;
        }
        if !(1..=15).contains(&extents.len()) {
            return Err(self.lexer.expected("1 to 15 extents"));
        }
        self.lexer.seek(self.lexer.source.len() - rest.len());
        Ok(Type::Array { extents, element: self.ty()? })
    }

    /// Tokens will not do here: a STRUCTURE's name has slashes, and a `%FILL`'s begins with a point.
    fn record_name(&mut self, what: &str) -> Result<Name> {
        let rest = self.lexer.rest();
        let length = rest.find(|it: char| !(it.is_ascii_alphanumeric() || "_$./".contains(it)));
        let name = &rest[..length.unwrap_or(rest.len())];
        if name.is_empty() {
            return self.lexer.quoted(what).map(|name| self.share(name));
        }
        self.lexer.seek(self.lexer.offset + name.len());
        Ok(self.share(name))
    }

    fn record(&mut self) -> Result<Type> {
        let name = self.record_name("the name of a derived type")?;
        let ty = Type::Record(name);
        let id = self.module.types.intern(ty.clone(), false);
        if self.lexer.eat(",") {
            self.lexer.expect("sequence")?;
        }
        if self.lexer.text == "(" {
            return Err(self.lexer.error("derived types with LEN parameters are not supported"));
        }
        let packed = self.lexer.eat("<");
        if self.lexer.text == "{" {
            // Flang spells out the components at every mention: most of a file can be such text.
            if self.module.types.is_defined(id) {
                self.lexer.skip_brackets()?;
            } else {
                let fields = self.list("{", "}", |parser| {
                    let name = parser.record_name("the name of a component")?;
                    parser.lexer.expect(":")?;
                    Ok((name, parser.ty()?))
                })?;
                self.module.types.define(id, fields, packed);
            }
        }
        if packed {
            self.lexer.expect(">")?;
        }
        Ok(ty)
    }
}
