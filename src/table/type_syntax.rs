//! Reads a type, as `CType` displays it.

use super::scanner::Scanner;
use crate::error::{Result, error};
use crate::types::{CType, Float, StructType};

/// The type that each group of a family stands for in the member being read, if it gives one.
pub(super) type Bindings<'b> = &'b [Option<&'b CType>];

/// As deep as a `StructType` may be. It bounds the recursion here.
const MAX_DEPTH: u32 = 64;

const TYPES: &str = "a type (bool, i8 to i128, u8 to u128, isize, usize, ptr, f16, f32, f64, f80, \
                     f128, long_double, complex(f64), character, {fields} or union {fields})";

impl Scanner<'_> {
    pub fn c_type(&mut self, bindings: Bindings) -> Result<CType> {
        self.nested_type(bindings, 0)
    }

    fn nested_type(&mut self, bindings: Bindings, depth: u32) -> Result<CType> {
        if self.sees("{") || matches!(self.clone().word(), "align" | "packed" | "union") {
            return Ok(self.aggregate(bindings, depth)?.into());
        }
        if self.eat_word("complex") {
            self.expect("(")?;
            let part = *self;
            let Ok(CType::Float(float)) = self.scalar(bindings) else {
                return Err(part.expected("a floating type"));
            };
            self.expect(")")?;
            return Ok(CType::Complex(float));
        }
        self.scalar(bindings)
    }

    fn scalar(&mut self, bindings: Bindings) -> Result<CType> {
        let start = *self;
        if self.eat("$") {
            let group: usize = self.number("the number of a group in the name")?;
            let bound = group.checked_sub(1).and_then(|index| *bindings.get(index)?);
            return bound.cloned().ok_or_else(|| {
                start.locate(error!(
                    Syntax,
                    "`${group}` needs a group {group} in the name with a type for each member, \
                     as in `{{4: f32, 8: f64}}`"
                ))
            });
        }
        Ok(match self.word() {
            "bool" => CType::Bool,
            "i8" => CType::I8,
            "i16" => CType::I16,
            "i32" | "int" => CType::I32,
            "i64" => CType::I64,
            "i128" => CType::I128,
            "u8" => CType::U8,
            "u16" => CType::U16,
            "u32" => CType::U32,
            "u64" => CType::U64,
            "u128" => CType::U128,
            "isize" => CType::Isize,
            "usize" => CType::Usize,
            "ptr" => CType::Pointer,
            "character" => CType::Character,
            "f16" => CType::Float(Float::F16),
            "f32" => CType::F32,
            "f64" => CType::F64,
            "f80" => CType::Float(Float::F80),
            "f128" => CType::Float(Float::F128),
            "double_double" => CType::Float(Float::DoubleDouble),
            "long_double" => CType::Float(Float::LongDouble),
            _ => return Err(start.expected(TYPES)),
        })
    }

    /// `align(N) packed(N) union {...}`, where only the braces are needed.
    fn aggregate(&mut self, bindings: Bindings, depth: u32) -> Result<StructType> {
        let start = *self;
        let align = if self.eat_word("align") { self.bytes()? } else { 1 };
        let packing = match self.eat_word("packed") {
            true if self.sees("(") => Some(self.bytes()?),
            is_packed => is_packed.then_some(1),
        };
        let fields = self.fields(bindings, depth)?;
        let packed = packing.into_iter().try_fold(fields, StructType::packed);
        packed.and_then(|fields| fields.aligned(align)).map_err(|error| start.locate(error))
    }

    fn bytes(&mut self) -> Result<u32> {
        self.expect("(")?;
        let bytes = self.number("an alignment in bytes")?;
        self.expect(")").map(|()| bytes)
    }

    fn fields(&mut self, bindings: Bindings, depth: u32) -> Result<StructType> {
        let (start, is_union) = (*self, self.eat_word("union"));
        if depth == MAX_DEPTH {
            return Err(self.locate(error!(Limit, "structs nest {MAX_DEPTH} deep at most")));
        }
        self.expect("{")?;
        let (mut fields, mut array) = (Vec::new(), false);
        self.list("}", |scanner| {
            array = scanner.eat("[");
            let ty = scanner.nested_type(bindings, depth + 1)?;
            let mut count = 1;
            if array {
                scanner.expect(";")?;
                count = scanner.number("a number of elements")?;
                scanner.expect("]")?;
            }
            fields.push((ty, count));
            Ok(())
        })?;
        let structure = match &fields[..] {
            _ if is_union => StructType::union(fields),
            [(element, count)] if array => StructType::array(element.clone(), *count),
            _ => StructType::new(fields),
        };
        structure.map_err(|error| start.locate(error))
    }
}
