//! A kernel as text, for people.

use std::fmt::{Display, Formatter, Result};

use super::{Class, Element, Kernel, Lane, NodeId, Term, arithmetic};

impl Display for Lane {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let class = match self.class {
            Class::Signed => 'i',
            Class::Unsigned => 'u',
            Class::Real => 'f',
            Class::Mask => 'm',
        };
        write!(f, "{class}{}", 8 * u32::from(self.bytes))
    }
}

fn list(nodes: &[NodeId]) -> String {
    Vec::from_iter(nodes.iter().map(NodeId::to_string)).join(", ")
}

fn clause(word: &str, node: Option<NodeId>) -> String {
    node.map_or(String::new(), |node| format!(" {word} {node}"))
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "kernel of {} inner and {} outer axes", self.inner, self.outer)?;
        let notes = [(self.is_backward, ", backward"), (self.may_overlap, ", may overlap")];
        notes.iter().filter(|note| note.0).try_for_each(|note| f.write_str(note.1))?;
        for (number, operand) in self.operands.iter().enumerate() {
            let element = match operand.element {
                Element::Position => "position".into(),
                Element::Pair(lane) => format!("pair of {lane}"),
                other => other.lane().to_string(),
            };
            write!(f, "\n  @{number}: {element} by {:?}", operand.strides)?;
        }
        for (id, node) in self.graph.nodes() {
            write!(f, "\n  {id}: {} = ", node.lane)?;
            match &node.term {
                Term::Argument(number) => write!(f, "argument {number}"),
                Term::Constant(bits) if node.lane.is_real() => {
                    write!(f, "{:e}", arithmetic::as_real(node.lane, *bits))
                }
                Term::Constant(bits) => write!(f, "{}", arithmetic::as_signed(node.lane, *bits)),
                Term::Load { operand, part } => write!(f, "@{operand}.{part}"),
                Term::LoadIf { operand, mask } => write!(f, "@{operand} if {mask}"),
                Term::Total(_) => write!(f, "total"),
                Term::Apply(operation, operands) => write!(f, "{operation:?} {}", list(operands)),
                Term::Gather(operands) => write!(f, "gather {}", list(operands)),
                Term::Call { function, operands } => {
                    write!(f, "call argument {function} with {}", list(operands))
                }
                Term::Second(call) => write!(f, "second of {call}"),
            }?;
        }
        for stage in &self.stages {
            write!(f, "\nstage")?;
            for store in &stage.stores {
                let (parts, mask) = (list(&store.parts), clause("where", store.mask));
                write!(f, "\n  @{} <- {parts}{mask}", store.operand)?;
            }
            for it in &stage.scatters {
                write!(
                    f,
                    "\n  [{}] <- {}{}",
                    it.address,
                    list(&it.parts),
                    clause("where", it.mask)
                )?;
            }
            for it in &stage.reductions {
                let (totals, terms, mask) =
                    (list(&it.totals), list(&it.terms), clause("where", it.mask));
                write!(f, "\n  {totals} <- {:?} of {terms}{mask}, {:?}", it.combine, it.order)?;
            }
            if let Some(outcome) = &stage.outcome {
                let to = self.destination.map_or("return".into(), |it| format!("@{it} <-"));
                write!(f, "\n  {to} {}{}", list(&outcome.values), clause("if", outcome.trusted))?;
            }
        }
        Ok(())
    }
}
