//! The directives of a table, which say how its other lines are read.

use super::scanner::{Scanner, lines};
use crate::error::{Result, error};

/// The newest format that this release reads. A table that names none has format 1.
const FORMAT: u32 = 1;

/// A line that holds entries, not yet read.
pub(super) struct Line<'t> {
    pub prefix: &'t str,
    pub scanner: Scanner<'t>,
}

/// Visits each line of entries in turn, and gives the runtime release that the table is for.
pub(super) fn read<'t>(
    text: &'t str,
    mut visit: impl FnMut(Line<'t>) -> Result<()>,
) -> Result<Option<u32>> {
    let (mut prefix, mut runtime) = ("", None);
    for (position, start) in lines(text).enumerate() {
        let mut scanner = start;
        let stem = scanner.word();
        let is_entry = scanner.sees("(") || scanner.sees("{");
        match stem {
            "format" if !is_entry => {
                let format: u32 = scanner.number("the number of a format")?;
                if format > FORMAT {
                    return Err(start.locate(error!(
                        Unsupported,
                        "this table has format {format}, and this release of fortlift reads \
                         formats up to {FORMAT}; use a later release"
                    )));
                } else if format == 0 || position > 0 {
                    let rule = error!(Syntax, "`format` takes 1 or more, and comes first");
                    return Err(start.locate(rule));
                }
            }
            "runtime" if !is_entry => {
                if runtime.replace(scanner.number("a major release of LLVM")?).is_some() {
                    return Err(start.locate(error!(Syntax, "a table has one `runtime` line")));
                }
            }
            "prefix" if !is_entry => prefix = scanner.word(),
            _ => {
                visit(Line { prefix, scanner: start })?;
                continue;
            }
        }
        scanner.expect_end()?;
    }
    Ok(runtime)
}
