//! What the name of one of the runtime's entries says of its operands. Every descriptor has the
//! same C type, and the runtime aborts on another element type, or misreads it.

use super::{Entry, PREFIX};
use crate::error::{Result, ensure};
use crate::types::{Category, ElementType};

const CATEGORIES: [(&str, Category); 6] = [
    ("Integer", Category::Integer),
    ("Unsigned", Category::Unsigned),
    ("Real", Category::Real),
    ("Complex", Category::Complex),
    ("Logical", Category::Logical),
    ("Norm2_", Category::Real),
];

/// The types in a name such as `MatmulReal4Integer8`, in order.
fn named_types(name: &str) -> impl Iterator<Item = ElementType> {
    name.match_indices(char::is_uppercase).filter_map(|(start, _)| {
        let (rest, category) = (CATEGORIES.iter())
            .find_map(|(word, category)| Some((name[start..].strip_prefix(word)?, *category)))?;
        ElementType::new(category, leading_number(rest)?).ok()
    })
}

fn leading_number(text: &str) -> Option<u8> {
    text.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

impl Entry {
    /// The type that the entry is for, or the first of them, if its name says.
    pub(crate) fn named_type(&self) -> Option<ElementType> {
        named_types(self.symbol.strip_prefix(PREFIX)?).next()
    }

    /// Whether the entry visits its operands' elements, and so never ends on an assumed size.
    pub(crate) fn needs_shapes(&self) -> bool {
        let inquiries =
            ["Lbound", "SizeDim", "IsAssumedSize", "IsContiguous", "CopyAndUpdate", "Pointer"];
        let name = self.symbol.strip_prefix(PREFIX);
        name.is_some_and(|name| !inquiries.iter().any(|inquiry| name.starts_with(inquiry)))
    }

    /// Checks the element types that `operand` gives by parameter name, where it knows them.
    pub(crate) fn check_operands(
        &self,
        operand: impl Fn(&str) -> Option<ElementType>,
    ) -> Result<()> {
        let Some(name) = self.symbol.strip_prefix(PREFIX) else { return Ok(()) };
        if let Some(mask) = operand("mask") {
            ensure!(
                mask.category() == Category::Logical,
                ArgumentType,
                "`mask` must be LOGICAL, not {mask}"
            );
        }
        let bitwise = ["IAll", "IAny", "IParity"].iter().find_map(|stem| name.strip_prefix(stem));
        if let (Some(kind), Some(array)) = (bitwise.and_then(leading_number), operand("array")) {
            let whole = matches!(array.category(), Category::Integer | Category::Unsigned);
            ensure!(
                whole && array.kind() == kind,
                ArgumentType,
                "`array` must be INTEGER({kind}), not {array}"
            );
        }
        if !name.contains("DotProduct") {
            let names: &[_] = if name.starts_with("Matmul") { &["x", "y"] } else { &["array"] };
            for (name, expected) in names.iter().zip(named_types(name)) {
                let actual = operand(name).unwrap_or(expected);
                ensure!(
                    actual == expected,
                    ArgumentType,
                    "`{name}` must be {expected}, not {actual}"
                );
            }
        } else if let (Some(expected), Some(x), Some(y)) =
            (named_types(name).next(), operand("x"), operand("y"))
        {
            ensure!(
                x.combined_with(y).is_ok_and(|ty| ty == expected),
                ArgumentType,
                "the product of `x` and `y` must be {expected}, but they are {x} and {y}"
            );
        }
        Ok(())
    }
}
