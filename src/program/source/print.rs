//! A signature as Fortran text.

use super::Catalog;
use super::entity::{Binding, Callee, Declared, Entity, Shape, Signature};
use super::term::{Bounds, Designator, Inquiry, Root, Step, Term};
use crate::descriptor::Intent;
use crate::layout::Attribute;

impl Catalog {
    pub fn printed(&self, signature: &Signature) -> String {
        let printer = Printer { catalog: self, dummies: &signature.dummies };
        let kind = if signature.result.is_some() { "function" } else { "subroutine" };
        let prefix = if signature.is_elemental { "elemental " } else { "" };
        let names: Vec<_> = signature.dummies.iter().map(|it| it.name.as_str()).collect();
        let mut text = format!("{prefix}{kind} {}({})", signature.name, names.join(", "));
        if let Binding::C(label) = &signature.binding {
            text += &format!(" bind(c, name=\"{label}\")");
        }
        let result = signature.result.iter().map(|result| (result, &signature.name));
        for (entity, name) in signature.dummies.iter().map(|it| (it, &it.name)).chain(result) {
            text += &format!("\n  {}", printer.declaration(entity, name));
        }
        format!("{text}\nend {kind}")
    }
}

struct Printer<'a> {
    catalog: &'a Catalog,
    dummies: &'a [Entity],
}

impl Printer<'_> {
    fn declaration(&self, entity: &Entity, name: &str) -> String {
        let attributes = [
            (entity.attribute == Attribute::Pointer, ", pointer"),
            (entity.attribute == Attribute::Allocatable, ", allocatable"),
            (entity.is_contiguous, ", contiguous"),
            (entity.is_value, ", value"),
            (entity.intent == Some(Intent::In), ", intent(in)"),
            (entity.intent == Some(Intent::Out), ", intent(out)"),
            (entity.intent == Some(Intent::InOut), ", intent(inout)"),
            (entity.is_optional, ", optional"),
        ];
        let attributes: String = attributes.iter().filter(|it| it.0).map(|it| it.1).collect();
        let dimensions: Vec<_> =
            entity.bounds.iter().map(|it| self.dimension(it, entity.shape)).collect();
        let shape = match entity.shape {
            Shape::Scalar => String::new(),
            Shape::AssumedRank => "(..)".into(),
            _ => format!("({})", dimensions.join(", ")),
        };
        format!("{}{attributes} :: {name}{shape}", self.type_of(entity))
    }

    fn type_of(&self, entity: &Entity) -> String {
        match (&entity.ty, entity.character_bytes()) {
            (_, Some(kind)) => {
                let open = if entity.is_dynamic() { ":" } else { "*" };
                let length = entity.length.as_ref().map_or(open.into(), |it| self.term(it));
                format!(
                    "character({length}{})",
                    if kind == 1 { String::new() } else { format!(", {kind}") }
                )
            }
            (Declared::Intrinsic(ty), _) => ty.to_string().to_lowercase(),
            (Declared::Address, _) => "type(c_ptr)".into(),
            (Declared::Type(ty), _) => format!("type({})", self.catalog.type_name(*ty)),
            (Declared::Class(ty), _) => format!("class({})", self.catalog.type_name(*ty)),
            (Declared::Unlimited, _) => "class(*)".into(),
            (Declared::Assumed, _) => "type(*)".into(),
            (Declared::Procedure(Callee::Explicit(signature)), _) => {
                format!("procedure({})", signature.interface)
            }
            (Declared::Procedure(Callee::Implicit(result)), _) => {
                format!(
                    "procedure({})",
                    result.as_ref().map(|it| self.type_of(it)).unwrap_or_default()
                )
            }
        }
    }

    /// A caller needs only the extent.
    fn dimension(&self, bounds: &Bounds, shape: Shape) -> String {
        let open = if shape == Shape::Colons { ":" } else { "*" };
        bounds.extent.as_ref().map_or(open.into(), |extent| self.term(extent))
    }

    fn term(&self, term: &Term) -> String {
        let operand = |term: &Term| match term {
            Term::Apply(operator, _) if !operator.starts_with(char::is_alphabetic) => {
                format!("({})", self.term(term))
            }
            _ => self.term(term),
        };
        match term {
            Term::Constant(value) => value.to_string(),
            Term::Unknown => "?".into(),
            Term::Apply(name, all) if name.starts_with(char::is_alphabetic) => {
                format!("{name}({})", self.list(all))
            }
            Term::Apply(operator, all) if all.len() == 1 => {
                format!("{operator}{}", operand(&all[0]))
            }
            Term::Apply(operator, all) => {
                all.iter().map(operand).collect::<Vec<_>>().join(&format!(" {operator} "))
            }
            Term::Ask(inquiry, designator) => {
                let it = self.designator(designator);
                match inquiry {
                    Inquiry::Value => it,
                    Inquiry::Size(None) => format!("size({it})"),
                    Inquiry::Size(Some(at)) => format!("size({it}, {})", at + 1),
                    Inquiry::LowerBound(at) => format!("lbound({it}, {})", at + 1),
                    Inquiry::Length => format!("len({it})"),
                    Inquiry::TrimmedLength => format!("len_trim({it})"),
                    Inquiry::IsPresent => format!("present({it})"),
                }
            }
        }
    }

    fn list(&self, terms: &[Term]) -> String {
        terms.iter().map(|it| self.term(it)).collect::<Vec<_>>().join(", ")
    }

    fn designator(&self, Designator { root, steps }: &Designator) -> String {
        let name = match *root {
            Root::Dummy(at) => &self.dummies[at].name,
            Root::Global(at) => &self.catalog.symbols[at].name,
        };
        steps.iter().fold(name.clone(), |text, step| match step {
            Step::Component(name) => format!("{text}%{name}"),
            Step::Subscripts(terms) => format!("{text}({})", self.list(terms)),
            Step::Nth(position) => format!(
                "{text}({})",
                self.term(&Term::of("+", vec![position.clone(), Term::Constant(1)]))
            ),
            Step::Prefix(_) => text,
        })
    }
}
