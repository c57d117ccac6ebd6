//! Renders prototypes as Fortran callers and callees.

use std::{collections::HashMap, fmt::Write};

use fortlift::abi::{CType, CallPlan, Float, Location, Prototype, Slot};
use fortlift::{Abi, Target};

use super::signatures::{inputs, mentions, output};
use crate::support::Outcome;

/// Whether Debian's Flang 22 can spell the type.
pub fn has(target: &Target, ty: &CType) -> bool {
    use CType::*;
    let x87 = matches!(target.abi(), Abi::X64SystemV | Abi::X64Windows);
    match ty {
        Float(self::Float::LongDouble) | Complex(self::Float::LongDouble) => x87,
        Float(self::Float::F16) => true,
        Float(float) | Complex(float) => matches!(float, self::Float::F32 | self::Float::F64),
        Struct(fields) => {
            fields.declared_alignment() == 1 && !fields.is_union() && fields.packing().is_none()
        }
        _ => matches!(ty, Bool | I8 | I16 | I32 | I64 | I128 | Character),
    }
}

/// Only `BIND(C)` passes structs by value.
pub fn can_declare(prototype: &Prototype) -> bool {
    !has_struct(prototype) || is_interoperable(prototype)
}

fn is_interoperable(prototype: &Prototype) -> bool {
    !mentions(prototype, &|ty| matches!(ty, CType::Character | CType::Float(Float::F16)))
}

/// A Fortran caller supplies the buffer for a character result itself, so that cannot be patterned.
/// And in a call through a pointer, Flang counts the pointer as an argument when it decides whether
/// a struct gets registers: near the last integer register it disagrees with its own callees.
pub fn can_call(plan: &CallPlan) -> bool {
    let near_the_last = |slot: &Slot| matches!(slot.location, Location::Register("r9" | "x6"));
    plan.prototype().result() != Some(&CType::Character)
        && !(has_struct(plan.prototype()) && plan.arguments().iter().any(near_the_last))
}

fn has_struct(prototype: &Prototype) -> bool {
    mentions(prototype, &|ty| matches!(ty, CType::Struct(_)))
}

#[derive(Default)]
struct Source {
    types: String,
    procedures: String,
    names: HashMap<CType, String>,
}

/// Procedures whose symbols are `flang_caller_{number}_` and `flang_callee_{number}_`.
pub fn source(cases: &[(usize, &CallPlan)]) -> Outcome<String> {
    let mut source = Source::default();
    for (number, plan) in cases {
        source.procedures(*number, plan)?;
    }
    Ok(format!("{}{}", source.types, source.procedures))
}

impl Source {
    fn procedures(&mut self, number: usize, plan: &CallPlan) -> Outcome {
        let prototype = plan.prototype();
        let (mut dummies, mut locals) = (String::new(), String::new());
        let (mut names, mut seeing, mut giving) = (Vec::new(), String::new(), String::new());
        let buffers = inputs(prototype).count() - prototype.parameters().len();
        let (mut uses, mut actuals) = (String::new(), Vec::new());
        for (n, ty) in inputs(prototype).enumerate() {
            let name = if n < buffers { "r".into() } else { format!("a{n}") };
            if *ty == CType::Character {
                writeln!(dummies, "character(*) {name}")?;
                writeln!(seeing, "call see_text({n}, {name})")?;
                actuals.push(format!("text(text_first({n}, text):text_last({n}, text))"));
            } else {
                let ty = self.name(ty, &mut uses)?;
                writeln!(dummies, "{ty}, value :: {name}")?;
                writeln!(locals, "{ty} {name}")?;
                writeln!(seeing, "call see({n}, {name})")?;
                writeln!(giving, "call give({n}, {name})")?;
                actuals.push(name.clone());
            }
            names.extend((n >= buffers).then_some(name));
        }
        let (names, actuals) = (names.join(", "), actuals.join(", "));
        let mut call = format!("call callee({actuals})");
        if let Some(ty) = output(prototype) {
            let (n, ty) = (inputs(prototype).count(), self.name(ty, &mut uses)?);
            writeln!(dummies, "{ty} r")?;
            writeln!(seeing, "call give({n}, r)")?;
            call = format!("call see({n}, callee({actuals}))");
        }
        let (unit, result) = if prototype.result().is_some() {
            ("function", " result(r)")
        } else {
            ("subroutine", "")
        };
        let bound =
            has_struct(prototype) || (is_interoperable(prototype) && number.is_multiple_of(2));
        let bind = |name: &str| if bound { format!(" bind(c{name})") } else { String::new() };
        let (callee, label) =
            (format!("flang_callee_{number}"), format!(", name='flang_callee_{number}_'"));
        let text = &mut self.procedures;
        writeln!(
            text,
            "{unit} {callee}({names}){result}{}\n{uses}{dummies}{seeing}end",
            bind(&label)
        )?;
        if can_call(plan) {
            writeln!(text, "subroutine flang_caller_{number}(callee)\n{uses}interface")?;
            writeln!(text, "{unit} callee({names}){result}{}\nimport\n{dummies}end", bind(""))?;
            writeln!(text, "end interface\ncharacter text\ninteger(8) text_first, text_last")?;
            writeln!(text, "{locals}{giving}{call}\nend")?;
        }
        Ok(())
    }

    /// A type's name. A derived type is in a module of its own, which is added to `uses`.
    fn name(&mut self, ty: &CType, uses: &mut String) -> Outcome<String> {
        let kind = |float: &Float| match float {
            Float::F16 => 2,
            Float::F32 => 4,
            Float::F64 => 8,
            _ => 10,
        };
        let fields = match ty {
            CType::Struct(fields) => fields.fields(),
            CType::Float(float) => return Ok(format!("real({})", kind(float))),
            CType::Complex(float) => return Ok(format!("complex({})", kind(float))),
            CType::Bool => return Ok("logical(1)".into()),
            _ => return Ok(format!("integer({})", ty.to_string()[1..].parse::<u32>()? / 8)),
        };
        if !self.names.contains_key(ty) {
            let (mut inner, mut components) = (String::new(), String::new());
            for (n, (field, count)) in fields.iter().enumerate() {
                let bound = if *count > 1 { format!("({count})") } else { String::new() };
                writeln!(components, "{} m{n}{bound}", self.name(field, &mut inner)?)?;
            }
            let name = format!("t{}", self.names.len());
            let definition = format!("type, bind(c) :: {name}\n{components}end type");
            writeln!(self.types, "module of_{name}\n{inner}{definition}\nend")?;
            self.names.insert(ty.clone(), name);
        }
        writeln!(uses, "use of_{}", self.names[ty])?;
        Ok(format!("type({})", self.names[ty]))
    }
}
