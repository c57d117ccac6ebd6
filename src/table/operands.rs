//! What the name of one of the runtime's entries says of its operands. Every descriptor has the
//! same C type, and the runtime aborts on another element type, or misreads it.

use super::{Computes, Entry, PREFIX};
use crate::error::{Result, ensure};
use crate::types::{Category, ElementType};

impl Entry {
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
        if let Some(mask) = operand("mask").filter(|_| self.symbol.starts_with(PREFIX)) {
            ensure!(
                mask.category() == Category::Logical,
                ArgumentType,
                "`mask` must be LOGICAL, not {mask}"
            );
        }
        let names: &[_] = match self.computes() {
            Some(Computes::Matmul | Computes::MatmulTranspose) => &["x", "y"],
            Some(Computes::DotProduct) => &["x"],
            _ => &["array"],
        };
        for (name, expected) in names.iter().zip(self.operand_types()) {
            let Some(actual) = operand(name) else { continue };
            let suits = match self.computes() {
                Some(Computes::IAll | Computes::IAny | Computes::IParity) => {
                    matches!(actual.category(), Category::Integer | Category::Unsigned)
                        && actual.kind() == expected.kind()
                }
                Some(Computes::DotProduct) => {
                    let Some(y) = operand("y") else { continue };
                    ensure!(
                        actual.combined_with(y).is_ok_and(|ty| ty == expected),
                        ArgumentType,
                        "the product of `x` and `y` must be {expected}, but they are {actual} and {y}"
                    );
                    true
                }
                _ => actual == expected,
            };
            ensure!(suits, ArgumentType, "`{name}` must be {expected}, not {actual}");
        }
        Ok(())
    }
}
