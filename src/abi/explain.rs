//! A plan as a table, to hold against the ABI document.

use std::fmt::{self, Display};

use super::{CallPlan, Content, Convention, Extension, Location, Machine, Operand, Slot};

/// One row for each slot, in the order of the signature.
impl Display for CallPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = ["", "place", "as", "carries", "of"].map(String::from);
        let mut rows = vec![(heading, None)];
        let mut previous = None;
        let parts =
            [("in", self.arguments()), ("also", self.extra_arguments()), ("out", self.results())];
        for (direction, slots) in parts {
            for slot in slots {
                // A type may be long, so it ends the line, and only the first of a value's.
                let operand = slot.operand();
                let ty = operand.filter(|_| operand != previous).and_then(|of| self.type_of(of));
                rows.push((slot.cells(direction), ty));
                previous = operand;
            }
        }
        let mut widths = [0; 5];
        for (cells, _) in &rows {
            widths.iter_mut().zip(cells).for_each(|(width, cell)| *width = cell.len().max(*width));
        }
        write!(f, "{}, {} convention", self.target(), self.convention())?;
        for (cells, ty) in rows {
            let padded = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
            let line: String = padded.chain(ty).collect();
            write!(f, "\n{}", line.trim_end())?;
        }
        (self.stack_alignment().iter())
            .try_for_each(|bytes| write!(f, "\nthe stack is aligned to {bytes} bytes"))
    }
}

impl CallPlan {
    fn type_of(&self, operand: Operand) -> Option<String> {
        let prototype = self.prototype();
        let (ty, promoted) = match operand {
            Operand::Argument(at) => (prototype.parameters().get(at)?, prototype.promotion(at)),
            Operand::Result => (prototype.result()?, None),
        };
        Some(promoted.map_or_else(|| ty.to_string(), |to| format!("{ty}, promoted to {to}")))
    }
}

impl Slot {
    fn cells(&self, direction: &str) -> [String; 5] {
        let extension = match self.extension {
            Extension::None => "",
            Extension::Sign => " sext",
            Extension::Zero => " uext",
        };
        let carries = match self.content {
            Content::Piece { offset, size, .. } => format!("bytes {offset}..{}", offset + size),
            Content::Address(Operand::Result) => "address".into(),
            Content::Address(_) => "address of a copy".into(),
            Content::Padding => "padding".into(),
            Content::VectorCount(count) => format!("the number {count}"),
        };
        let of = self.operand().map(|of| of.to_string()).unwrap_or_default();
        let machine = format!("{}{extension}", self.machine);
        [direction.into(), self.location.to_string(), machine, carries, of]
    }
}

impl Display for Convention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::C => "C",
            Self::Flang => "Flang",
        })
    }
}

/// Arguments count from 1.
impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argument(position) => write!(f, "argument {}", position.saturating_add(1)),
            Self::Result => f.write_str("result"),
        }
    }
}

impl Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(bytes) => write!(f, "i{}", 8 * u64::from(bytes)),
            Self::Float(bytes) => write!(f, "f{}", 8 * u64::from(bytes)),
            Self::Vector => f.write_str("v128"),
            Self::X87 => f.write_str("f80"),
            Self::Block(bytes) => write!(f, "block({bytes})"),
        }
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(name) => f.write_str(name),
            Self::Stack(offset) => write!(f, "stack+{offset}"),
        }
    }
}
