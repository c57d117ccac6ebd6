//! Reads FIR in MLIR's generic form. This file has the grammar of operations, regions and blocks.

mod attributes;
mod lexer;
mod location;
mod types;
mod values;

use std::collections::{HashMap, HashSet};

use cranelift_codegen::entity::packed_option::ReservedValue;

use super::opcode::look_up;
use super::operation::Origin;
use super::{
    Attribute, Block, MAX_BYTES, MAX_DEPTH, Module, Name, Operation, OperationId, Region, TypeId,
    ValueId, Values, with_stack,
};
use crate::error::{Result, ensure};
use lexer::{Lexer, Position, Token};
use values::Names;

const GENERIC: &str = "an operation in generic form, as `-mmlir --mlir-print-op-generic` prints it";

struct Parser<'a> {
    lexer: Lexer<'a>,
    module: Module,
    type_aliases: HashMap<&'a str, TypeId>,
    attribute_aliases: HashMap<&'a str, Attribute>,
    shared: HashSet<Name>,
    /// The text of each location, and its number.
    locations: HashMap<&'a str, u32>,
    /// Whether the type that is being finished is volatile.
    saw_volatile: bool,
    values: Names<'a>,
    /// Of the operation that began last.
    position: Position,
    depth: u32,
}

/// Each successor named in a region, in order, with its offset.
type Labels<'a> = Vec<(&'a str, usize)>;

impl Module {
    /// Reads a file, and refuses it if it has anything that is not supported.
    pub fn parse(name: &str, is_generated: bool, bytes: &[u8]) -> Result<Self> {
        let module = Self {
            name: name.into(),
            is_generated,
            types: Default::default(),
            root: OperationId::reserved_value(),
            operations: Default::default(),
            blocks: Default::default(),
            values: Default::default(),
            locations: Vec::new(),
        };
        let module =
            with_stack(|| Parser::read(module, bytes)).map_err(|error| error.in_file(name))?;
        module.require_supported().map(|()| module)
    }
}

impl<'a> Parser<'a> {
    fn read(module: Module, bytes: &'a [u8]) -> Result<Module> {
        ensure!(bytes.len() <= MAX_BYTES, Limit, "a file of FIR has {MAX_BYTES} bytes at most");
        let text = str::from_utf8(bytes).map_err(|error| {
            let valid = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
            Lexer::new(&valid).error_at(valid.len(), "this is not UTF-8 text")
        })?;
        let (type_aliases, attribute_aliases, shared, locations, values) = Default::default();
        let mut parser = Self {
            lexer: Lexer::new(text),
            module,
            type_aliases,
            attribute_aliases,
            shared,
            locations,
            saw_volatile: false,
            values,
            position: Position::START,
            depth: 0,
        };
        parser.file().map(|()| parser.module)
    }

    fn file(&mut self) -> Result<()> {
        self.aliases()?;
        if self.lexer.token == Token::String && self.lexer.text != "\"builtin.module\"" {
            return Err(self.lexer.expected("\"builtin.module\""));
        }
        self.module.root = self.operation(&mut Labels::new())?;
        self.aliases()?;
        self.lexer.take(Token::End, "the end of the file")?;
        if let Some((offset, name)) = self.values.first_undefined() {
            return Err(self.lexer.error_at(offset, format!("{name} is never defined")));
        }
        // Their aliases may come last in the file.
        self.module.locations.resize_with(self.locations.len(), || None);
        for (text, number) in &self.locations {
            self.module.locations[*number as usize] = self.source_line(text);
        }
        Ok(())
    }

    fn share(&mut self, text: &str) -> Name {
        self.shared.get(text).cloned().unwrap_or_else(|| {
            let name = Name::from(text);
            self.shared.insert(name.clone());
            name
        })
    }

    fn aliases(&mut self) -> Result<()> {
        while let token @ (Token::TypeName | Token::AttributeName) = self.lexer.token {
            let name = self.lexer.advance();
            self.lexer.expect("=")?;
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

    fn operation(&mut self, labels: &mut Labels<'a>) -> Result<OperationId> {
        let start = self.lexer.offset;
        self.position = self.position.advanced(self.lexer.source, start);
        let Position { line, column, .. } = self.position;
        let results = self.result_names()?;
        let name = self.lexer.quoted(GENERIC)?;
        let operands = self.list("(", ")", |parser| parser.placed(Token::Value, "a value"))?;
        let (mut successors, mut attributes, mut regions) = (Vec::new(), Vec::new(), Vec::new());
        if self.lexer.text == "[" {
            let named = self.list("[", "]", |parser| parser.placed(Token::Label, "a block"))?;
            successors.extend(labels.len()..labels.len() + named.len());
            labels.extend(named);
        }
        if self.lexer.text == "<" {
            attributes = self.angled(Self::dictionary)?;
        }
        if self.lexer.text == "(" {
            regions = self.list("(", ")", |parser| parser.nested(Self::region))?;
        }
        if self.lexer.text == "{" {
            attributes.extend(self.dictionary()?);
        }
        self.lexer.expect(":")?;
        let signature = self.lexer.offset;
        let (operand_types, result_types) = self.function_type()?;
        let (location, next) = (self.location()?, self.locations.len() as u32);
        let location = *self.locations.entry(location).or_insert(next);

        let named = results.iter().fold(0_usize, |sum, (_, count)| sum.saturating_add(*count));
        if operands.len() != operand_types.len() || (named != 0 && named != result_types.len()) {
            let message = "the types do not match the operands and results in number";
            return Err(self.lexer.error_at(signature, message));
        }
        let operands = operands.into_iter().zip(operand_types).map(|((name, offset), ty)| {
            let value = self.values.use_of(&mut self.module, name, ty, offset);
            value.map_err(|why| self.lexer.error_at(offset, why))
        });
        let operands = operands.collect::<Result<Values>>()?;
        let mut names = results.iter().flat_map(|&(name, n)| (0..n).map(move |at| (name, at)));
        let results = result_types.into_iter().map(|ty| match names.next() {
            Some(name) => self.define(name, ty, start),
            None => Ok(self.module.new_value(ty)),
        });
        let operation = Operation {
            id: OperationId::reserved_value(),
            opcode: look_up(name).0,
            operands,
            results: results.collect::<Result<_>>()?,
            name: self.share(name),
            successors,
            attributes,
            regions,
            origin: Origin { line, column, location },
            is_erased: false,
        };
        Ok(self.module.add(operation))
    }

    /// `%a, %b:3 =`, as names and counts.
    fn result_names(&mut self) -> Result<Vec<(&'a str, usize)>> {
        let mut results = Vec::new();
        while self.lexer.token == Token::Value {
            let name = self.lexer.advance();
            let counted = self.lexer.eat(":");
            results.push((name, if counted { self.lexer.number("a count")? } else { 1 }));
            if !self.lexer.eat(",") {
                self.lexer.expect("=")?;
                break;
            }
        }
        Ok(results)
    }

    fn region(&mut self) -> Result<Region> {
        self.lexer.expect("{")?;
        let scope = self.values.open_scope();
        let (mut blocks, mut positions, mut labels) = (Region::new(), HashMap::new(), Vec::new());
        while !self.lexer.eat("}") {
            let mut block = Block::default();
            if self.lexer.token == Token::Label {
                if positions.insert(self.lexer.text, blocks.len()).is_some() {
                    return Err(self.lexer.error(format!("{} is defined twice", self.lexer.text)));
                }
                self.lexer.advance();
                if self.lexer.text == "(" {
                    block.arguments = self.list("(", ")", Self::block_argument)?.into();
                }
                self.lexer.expect(":")?;
            }
            while self.lexer.token != Token::Label && self.lexer.text != "}" {
                block.operations.push(self.operation(&mut labels)?);
            }
            blocks.push(self.module.new_block(block));
        }
        self.values.close_scope(scope);
        for id in blocks.iter().flat_map(|block| &self.module.blocks[*block].operations) {
            for successor in &mut self.module.operations[*id].successors {
                let (label, offset) = labels[*successor];
                let missing = || self.lexer.error_at(offset, format!("{label} is never defined"));
                *successor = *positions.get(label).ok_or_else(missing)?;
            }
        }
        Ok(blocks)
    }

    fn block_argument(&mut self) -> Result<ValueId> {
        let (name, offset) = self.placed(Token::Value, "a value")?;
        self.lexer.expect(":")?;
        let ty = self.ty()?;
        self.location()?;
        self.define((name, 0), ty, offset)
    }

    fn define(&mut self, name: (&'a str, usize), ty: TypeId, offset: usize) -> Result<ValueId> {
        self.values
            .define(&mut self.module, name, ty)
            .map_err(|why| self.lexer.error_at(offset, why))
    }

    fn location(&mut self) -> Result<&'a str> {
        if self.lexer.eat("loc") { self.lexer.skip_brackets() } else { Ok("") }
    }

    fn placed(&mut self, token: Token, what: &str) -> Result<(&'a str, usize)> {
        let offset = self.lexer.offset;
        Ok((self.lexer.take(token, what)?, offset))
    }

    fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.lexer.expect(open)?;
        let mut items = Vec::new();
        while !self.lexer.eat(close) {
            if !items.is_empty() && !self.lexer.eat(",") {
                return Err(self.lexer.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn angled<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.lexer.expect("<")?;
        let item = inside(self)?;
        self.lexer.expect(">")?;
        Ok(item)
    }

    /// Every recursion of the grammar passes through here.
    fn nested<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(self.lexer.error(format!("FIR may nest {MAX_DEPTH} deep at most")));
        }
        self.depth += 1;
        let item = with_stack(|| inside(self));
        self.depth -= 1;
        item
    }
}
