//! The grammar of files, operations, regions and blocks.

use std::collections::HashMap;

use super::cursor::{Cursor, Token};
use super::values::Values;
use super::{Attribute, Block, MAX_DEPTH, Operation, Region, Result, TypeId, Types, Unit, ValueId};

const GENERIC: &str = "an operation in generic form, as `-mmlir --mlir-print-op-generic` prints it";

pub struct Parser<'a> {
    pub cursor: Cursor<'a>,
    pub types: Types<'a>,
    pub type_aliases: HashMap<&'a str, TypeId>,
    pub attribute_aliases: HashMap<&'a str, Attribute<'a>>,
    /// Whether the type that is being finished is volatile.
    pub saw_volatile: bool,
    values: Values<'a>,
    depth: u32,
}

/// Each successor named in a region, in order, with its offset.
type Labels<'a> = Vec<(&'a str, usize)>;

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            cursor: Cursor::new(text),
            types: Types::default(),
            type_aliases: HashMap::new(),
            attribute_aliases: HashMap::new(),
            saw_volatile: false,
            values: Values::default(),
            depth: 0,
        }
    }

    pub fn unit(mut self) -> Result<Unit<'a>> {
        self.aliases()?;
        if self.cursor.token == Token::String && self.cursor.text != "\"builtin.module\"" {
            return Err(self.cursor.expected("\"builtin.module\""));
        }
        let module = self.operation(&mut Labels::new())?;
        self.aliases()?;
        self.cursor.take(Token::End, "the end of the file")?;
        if let Some((offset, name)) = self.values.first_undefined() {
            return Err(self.cursor.error_at(offset, format!("{name} is never defined")));
        }
        let locations =
            self.attribute_aliases.into_iter().filter_map(|(alias, value)| match value {
                Attribute::Dialect { name: "loc", body } => Some((alias, body)),
                _ => None,
            });
        Ok(Unit {
            text: self.cursor.source,
            module,
            types: self.types,
            value_types: self.values.types,
            locations: locations.collect(),
        })
    }

    fn aliases(&mut self) -> Result<()> {
        while let token @ (Token::TypeName | Token::AttributeName) = self.cursor.token {
            let name = self.cursor.advance();
            self.cursor.expect("=")?;
            if token == Token::TypeName {
                let ty = self.ty()?;
                self.type_aliases.insert(name, ty);
            } else {
                let attribute = self.attribute()?;
                self.attribute_aliases.insert(name, attribute);
            }
        }
        Ok(())
    }

    fn operation(&mut self, labels: &mut Labels<'a>) -> Result<Operation<'a>> {
        let mut operation = Operation { offset: self.cursor.offset, ..Operation::default() };
        let results = self.result_names()?;
        operation.name = self.cursor.quoted(GENERIC)?;
        let operands = self.list("(", ")", |parser| parser.placed(Token::Value, "a value"))?;
        if self.cursor.text == "[" {
            let named = self.list("[", "]", |parser| parser.placed(Token::Label, "a block"))?;
            operation.successors = (labels.len()..labels.len() + named.len()).collect();
            labels.extend(named);
        }
        if self.cursor.text == "<" {
            operation.attributes = self.angled(Self::dictionary)?;
        }
        if self.cursor.text == "(" {
            operation.regions = self.list("(", ")", |parser| parser.nested(Self::region))?;
        }
        if self.cursor.text == "{" {
            operation.attributes.extend(self.dictionary()?);
        }
        self.cursor.expect(":")?;
        let signature = self.cursor.offset;
        let (operand_types, result_types) = self.function_type()?;
        operation.location = self.location()?;

        let named = results.iter().fold(0_usize, |sum, (_, count)| sum.saturating_add(*count));
        if operands.len() != operand_types.len() || (named != 0 && named != result_types.len()) {
            let message = "the types do not match the operands and results in number";
            return Err(self.cursor.error_at(signature, message));
        }
        for ((name, offset), ty) in operands.into_iter().zip(operand_types) {
            let value = self.values.use_of(name, ty, offset);
            operation.operands.push(value.map_err(|why| self.cursor.error_at(offset, why))?);
        }
        let mut names = results.iter().flat_map(|&(name, n)| (0..n).map(move |at| (name, at)));
        for ty in result_types {
            operation.results.push(match names.next() {
                Some(name) => self.define(name, ty, operation.offset)?,
                None => self.values.unnamed(ty),
            });
        }
        Ok(operation)
    }

    /// `%a, %b:3 =`, as names and counts.
    fn result_names(&mut self) -> Result<Vec<(&'a str, usize)>> {
        let mut results = Vec::new();
        while self.cursor.token == Token::Value {
            let name = self.cursor.advance();
            let counted = self.cursor.eat(":");
            results.push((name, if counted { self.cursor.number("a count")? } else { 1 }));
            if !self.cursor.eat(",") {
                self.cursor.expect("=")?;
                break;
            }
        }
        Ok(results)
    }

    fn region(&mut self) -> Result<Region<'a>> {
        self.cursor.expect("{")?;
        let scope = self.values.open_scope();
        let (mut blocks, mut positions, mut labels) = (Region::new(), HashMap::new(), Vec::new());
        while !self.cursor.eat("}") {
            let mut block = Block::default();
            if self.cursor.token == Token::Label {
                if positions.insert(self.cursor.text, blocks.len()).is_some() {
                    return Err(self
                        .cursor
                        .error(format!("{} is defined twice", self.cursor.text)));
                }
                self.cursor.advance();
                if self.cursor.text == "(" {
                    block.arguments = self.list("(", ")", Self::block_argument)?;
                }
                self.cursor.expect(":")?;
            }
            while self.cursor.token != Token::Label && self.cursor.text != "}" {
                block.operations.push(self.operation(&mut labels)?);
            }
            blocks.push(block);
        }
        self.values.close_scope(scope);
        let operations = blocks.iter_mut().flat_map(|block| &mut block.operations);
        for successor in operations.flat_map(|operation| &mut operation.successors) {
            let (label, offset) = labels[*successor];
            let missing = || self.cursor.error_at(offset, format!("{label} is never defined"));
            *successor = *positions.get(label).ok_or_else(missing)?;
        }
        Ok(blocks)
    }

    fn block_argument(&mut self) -> Result<ValueId> {
        let (name, offset) = self.placed(Token::Value, "a value")?;
        self.cursor.expect(":")?;
        let ty = self.ty()?;
        self.location()?;
        self.define((name, 0), ty, offset)
    }

    fn define(&mut self, name: (&'a str, usize), ty: TypeId, offset: usize) -> Result<ValueId> {
        self.values.define(name, ty).map_err(|why| self.cursor.error_at(offset, why))
    }

    fn location(&mut self) -> Result<&'a str> {
        if self.cursor.eat("loc") { self.cursor.skip_brackets() } else { Ok("") }
    }

    fn placed(&mut self, token: Token, what: &str) -> Result<(&'a str, usize)> {
        let offset = self.cursor.offset;
        Ok((self.cursor.take(token, what)?, offset))
    }

    pub fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.cursor.expect(open)?;
        let mut items = Vec::new();
        while !self.cursor.eat(close) {
            if !items.is_empty() && !self.cursor.eat(",") {
                return Err(self.cursor.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn angled<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.cursor.expect("<")?;
        let item = inside(self)?;
        self.cursor.expect(">")?;
        Ok(item)
    }

    /// Every recursion of the grammar passes through here.
    pub fn nested<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(self.cursor.error(format!("FIR may nest {MAX_DEPTH} deep at most")));
        }
        self.depth += 1;
        let item = inside(self);
        self.depth -= 1;
        item
    }
}
