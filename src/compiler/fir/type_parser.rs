//! The grammar of types.

use super::cursor::Token;
use super::operations::Parser;
use super::{Extent, Real, Result, Type, TypeId};

impl<'a> Parser<'a> {
    pub fn ty(&mut self) -> Result<TypeId> {
        self.nested(|parser| {
            let ty = match parser.cursor.token {
                Token::Word => parser.builtin_type()?,
                Token::TypeName => match parser.type_aliases.get(parser.cursor.text) {
                    Some(&aliased) => {
                        parser.cursor.advance();
                        return Ok(aliased);
                    }
                    None => parser.dialect_type()?,
                },
                _ if parser.cursor.text == "(" => {
                    let (parameters, results) = parser.function_type()?;
                    Type::Function { parameters, results }
                }
                _ => return Err(parser.cursor.expected("a type")),
            };
            Ok(parser.types.intern(ty, std::mem::take(&mut parser.saw_volatile)))
        })
    }

    pub fn function_type(&mut self) -> Result<(Vec<TypeId>, Vec<TypeId>)> {
        let parameters = self.list("(", ")", Self::ty)?;
        self.cursor.expect("->")?;
        let many = self.cursor.text == "(";
        Ok((parameters, if many { self.list("(", ")", Self::ty)? } else { vec![self.ty()?] }))
    }

    fn builtin_type(&mut self) -> Result<Type<'a>> {
        let offset = self.cursor.offset;
        let name = self.cursor.advance();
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
            _ if bits.is_some() || self.cursor.text == "<" => self.other_type(name)?,
            _ => return Err(self.cursor.error_at(offset, format!("`{name}` is not a type"))),
        })
    }

    fn dialect_type(&mut self) -> Result<Type<'a>> {
        Ok(match self.cursor.advance() {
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

    fn other_type(&mut self, name: &'a str) -> Result<Type<'a>> {
        if self.cursor.text == "<" {
            self.cursor.skip_brackets()?;
        }
        Ok(Type::Other(name))
    }

    fn wrapped(&mut self) -> Result<TypeId> {
        self.angled(|parser| {
            let inner = parser.ty()?;
            if parser.cursor.eat(",") {
                parser.cursor.expect("volatile")?;
                parser.saw_volatile = true;
            }
            Ok(inner)
        })
    }

    fn kind(&mut self) -> Result<u8> {
        if !matches!(self.cursor.text, "1" | "2" | "4" | "8") {
            return Err(self.cursor.expected("a kind of 1, 2, 4 or 8"));
        }
        self.cursor.number("a kind")
    }

    fn character(&mut self) -> Result<Type<'a>> {
        let kind = self.kind()?;
        let length = match self.cursor.eat(",") {
            false => Some(1),
            true if self.cursor.eat("?") => None,
            true => Some(self.cursor.number("a length")?),
        };
        Ok(Type::Character { kind, length })
    }

    fn array(&mut self) -> Result<Type<'a>> {
        if self.cursor.eat("*") {
            self.cursor.expect(":")?;
            return Ok(Type::AssumedRank(self.ty()?));
        }
        // Tokens will not do here: `0xf32` is an extent and a type, not a number.
        let (mut extents, mut rest) = (Vec::<Extent>::new(), self.cursor.rest());
        loop {
            let digits = rest.bytes().take_while(|&b| b.is_ascii_digit() || b == b'?').count();
            let (extent, after) = rest.split_at(digits);
            let Some(after) = after.strip_prefix('x') else { break };
            extents.push(match extent {
                "?" => None,
                _ => Some(extent.parse().map_err(|_| self.cursor.expected("an extent"))?),
            });
            rest = after;
        }
        if !(1..=15).contains(&extents.len()) {
            return Err(self.cursor.expected("1 to 15 extents"));
        }
        self.cursor.seek(self.cursor.source.len() - rest.len());
        Ok(Type::Array { extents, element: self.ty()? })
    }

    /// Tokens will not do here: a STRUCTURE's name has slashes, and a `%FILL`'s begins with a point.
    fn record_name(&mut self, what: &str) -> Result<&'a str> {
        let rest = self.cursor.rest();
        let length = rest.find(|it: char| !(it.is_ascii_alphanumeric() || "_$./".contains(it)));
        let name = &rest[..length.unwrap_or(rest.len())];
        if name.is_empty() {
            return self.cursor.quoted(what);
        }
        self.cursor.seek(self.cursor.offset + name.len());
        Ok(name)
    }

    fn record(&mut self) -> Result<Type<'a>> {
        let name = self.record_name("the name of a derived type")?;
        let ty = Type::Record(name);
        let id = self.types.intern(ty.clone(), false);
        if self.cursor.eat(",") {
            self.cursor.expect("sequence")?;
        }
        if self.cursor.text == "(" {
            return Err(self.cursor.error("derived types with LEN parameters are not supported"));
        }
        let packed = self.cursor.eat("<");
        if self.cursor.text == "{" {
            // Flang spells out the components at every mention: most of a file can be such text.
            if self.types.is_defined(id) {
                self.cursor.skip_brackets()?;
            } else {
                let fields = self.list("{", "}", |parser| {
                    let name = parser.record_name("the name of a component")?;
                    parser.cursor.expect(":")?;
                    Ok((name, parser.ty()?))
                })?;
                self.types.define(id, fields, packed);
            }
        }
        if packed {
            self.cursor.expect(">")?;
        }
        Ok(ty)
    }
}
