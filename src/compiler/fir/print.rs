//! A listing of FIR, for people. It is shorter than the generic form, and is not read back.

use std::fmt::{self, Write};

use super::{Attribute, Dense, Module, Operation, Real, Type, TypeId, Types, ValueId, with_stack};

fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Types {
    /// Much as FIR spells it. A derived type has only its name, and deep types are cut short.
    pub fn spell(&self, ty: TypeId) -> String {
        self.spell_within(ty, 6)
    }

    fn spell_within(&self, ty: TypeId, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return "...".into() };
        let inner = |ty: &TypeId| self.spell_within(*ty, depth);
        let several = |types: &[TypeId]| joined(types.iter().take(8).map(inner));
        let extent = |extent: &Option<u64>| extent.map_or("?".into(), |known| known.to_string());
        match &self[ty] {
            Type::None => "none".into(),
            Type::Integer { bits, unsigned } => {
                format!("{}i{bits}", if *unsigned { "u" } else { "" })
            }
            Type::Logical { kind } => format!("logical<{kind}>"),
            Type::Real(Real::Brain) => "bf16".into(),
            Type::Real(format) => format!("f{}", format.sign_bit().ilog2() + 1),
            Type::Complex(part) => format!("complex<{}>", inner(part)),
            Type::Character { kind, length } => format!("char<{kind}, {}>", extent(length)),
            Type::Array { extents, element } => {
                let extents: String = extents.iter().map(|it| extent(it) + "x").collect();
                format!("array<{extents}{}>", inner(element))
            }
            Type::AssumedRank(element) => format!("array<*:{}>", inner(element)),
            Type::Record(name) => format!("type<{name}>"),
            Type::Tuple(parts) => format!("tuple<{}>", several(parts)),
            Type::Reference(to) => format!("ref<{}>", inner(to)),
            Type::Pointer(to) => format!("ptr<{}>", inner(to)),
            Type::Heap(to) => format!("heap<{}>", inner(to)),
            Type::Address => "address".into(),
            Type::Box { inner: of, polymorphic: false } => format!("box<{}>", inner(of)),
            Type::Box { inner: of, .. } => format!("class<{}>", inner(of)),
            Type::CharacterBox { kind } => format!("boxchar<{kind}>"),
            Type::ProcedureBox => "boxproc".into(),
            Type::Function { parameters, results } => {
                format!("({}) -> ({})", several(parameters), several(results))
            }
            Type::Other(name) => name.trim_start_matches("!fir.").into(),
        }
    }
}

impl Module {
    fn spell(&self, attribute: &Attribute) -> String {
        match attribute {
            Attribute::Unit => "unit".into(),
            Attribute::Number(text) => text.to_string(),
            Attribute::String(text) => format!("\"{text}\""),
            Attribute::Symbol(name) => format!("@{name}"),
            Attribute::Type(ty) | Attribute::TypeGuard { ty, .. } => self.types.spell(*ty),
            Attribute::List(items) => {
                format!("[{}]", joined(items.iter().map(|it| self.spell(it))))
            }
            Attribute::Integers(numbers) => format!("{numbers:?}"),
            Attribute::Dictionary(names) => format!("{{{}}}", joined(&**names)),
            Attribute::Dense(Dense::Numbers(numbers)) => format!("dense<{}>", joined(&**numbers)),
            Attribute::Dense(Dense::Hexadecimal(digits)) => format!("dense<0x{digits}>"),
            Attribute::Dialect { name, body } => format!("{name}<{body}>"),
        }
    }

    fn print(&self, to: &mut impl Write, operation: &Operation, indent: usize) -> fmt::Result {
        let typed =
            |value: &ValueId| format!("{value}: {}", self.types.spell(self.type_of(*value)));
        let Operation { name, operands, results, successors, attributes, .. } = operation;
        let attributes =
            attributes.iter().map(|(key, value)| format!("{key} = {}", self.spell(value)));
        let parts = [
            ("", joined(results.iter().map(typed)), " ="),
            ("", name.to_string(), ""),
            ("", joined(operands), ""),
            ("[", joined(successors.iter().map(|block| format!("^{block}"))), "]"),
            ("<", joined(attributes), ">"),
        ];
        let parts = parts.iter().filter(|part| !part.1.is_empty());
        let parts: Vec<_> =
            parts.map(|(open, text, close)| format!("{open}{text}{close}")).collect();
        write!(to, "{:indent$}{}", "", parts.join(" "))?;
        for region in &operation.regions {
            writeln!(to, " {{")?;
            for (position, block) in region.iter().enumerate() {
                let arguments = &self[*block].arguments;
                if position > 0 || !arguments.is_empty() {
                    writeln!(
                        to,
                        "{:indent$}^{position}({}):",
                        "",
                        joined(arguments.iter().map(typed))
                    )?;
                }
                let mut inner = self.operations(*block);
                inner.try_for_each(|inner| with_stack(|| self.print(to, inner, indent + 2)))?;
            }
            write!(to, "{:indent$}}}", "")?;
        }
        writeln!(to)
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.children(self.root()).try_for_each(|operation| self.print(f, operation, 0))
    }
}
