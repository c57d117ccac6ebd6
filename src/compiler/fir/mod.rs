//! Reads FIR in MLIR's generic form. It uses nothing else in the crate, so a fuzzer can include it.

mod attributes;
mod cursor;
pub mod literals;
mod location;
mod operations;
mod type_parser;
mod types;
mod values;

use std::{collections::HashMap, fmt};

pub use attributes::{Attribute, Dense};
pub use types::{Extent, Real, Type, TypeId, Types};

/// The most bytes of FIR in one file.
pub const MAX_BYTES: usize = 1 << 31;
/// How deep regions, types and attributes may nest, all counted together.
pub const MAX_DEPTH: u32 = 2000;
/// Enough stack to read, lower and drop anything within [`MAX_DEPTH`], even unoptimised.
pub const STACK_BYTES: usize = 256 << 20;

/// A fault in the text, with its line and column, both from 1.
#[derive(Debug)]
pub struct SyntaxError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl SyntaxError {
    pub fn new(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = text.get(..offset).unwrap_or(text).trim_start_matches('\u{feff}');
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        let line = before.bytes().filter(|byte| *byte == b'\n').count() + 1;
        Self { line, column: last_line.chars().count() + 1, message: message.into() }
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for SyntaxError {}

type Result<T> = std::result::Result<T, SyntaxError>;

/// An SSA value. The values of a unit are numbered densely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueId(u32);

impl ValueId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, Default)]
pub struct Operation<'a> {
    pub name: &'a str,
    pub operands: Vec<ValueId>,
    pub results: Vec<ValueId>,
    /// Positions among the blocks of the enclosing region.
    pub successors: Vec<usize>,
    /// Properties and attributes alike.
    pub attributes: Vec<(&'a str, Attribute<'a>)>,
    pub regions: Vec<Region<'a>>,
    /// Where the operation starts in the text.
    pub offset: usize,
    /// The text inside `loc(..)`, read only when a message needs it.
    location: &'a str,
}

impl<'a> Operation<'a> {
    pub fn attribute(&self, name: &str) -> Option<&Attribute<'a>> {
        self.attributes.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.attribute(name).is_some()
    }

    /// Whether both have the same location, or neither has any.
    pub fn is_located_with(&self, other: &Self) -> bool {
        self.location == other.location
    }

    /// The operations directly inside this one.
    pub fn children(&self) -> impl Iterator<Item = &Operation<'a>> {
        self.regions.iter().flatten().flat_map(|block| &block.operations)
    }

    /// Visits every operation inside this one, in the order of the text.
    pub fn walk<'s>(&'s self, visit: &mut impl FnMut(&'s Operation<'a>)) {
        for child in self.children() {
            visit(child);
            child.walk(visit);
        }
    }
}

pub type Region<'a> = Vec<Block<'a>>;

#[derive(Debug, Default)]
pub struct Block<'a> {
    pub arguments: Vec<ValueId>,
    pub operations: Vec<Operation<'a>>,
}

/// One file of FIR.
pub struct Unit<'a> {
    pub text: &'a str,
    pub module: Operation<'a>,
    pub types: Types<'a>,
    value_types: Vec<TypeId>,
    locations: HashMap<&'a str, &'a str>,
}

impl<'a> Unit<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if bytes.len() > MAX_BYTES {
            return Err(SyntaxError::new("", 0, format!("FIR is limited to {MAX_BYTES} bytes")));
        }
        let text = str::from_utf8(bytes).map_err(|error| {
            let valid = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
            SyntaxError::new(&valid, valid.len(), "this is not UTF-8 text")
        })?;
        operations::Parser::new(text).unit()
    }

    pub fn type_of(&self, value: ValueId) -> TypeId {
        self.value_types[value.index()]
    }
}
