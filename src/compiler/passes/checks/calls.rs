//! Compares each call of an external procedure with its definition, whichever files they are in.

use serde::{Deserialize, Serialize};

use super::origin::{made_by, name, unconverted};
use crate::compiler::fir::{Module, Opcode, Operation, Real, Type, TypeId, ValueId};

/// What a call gives and expects, or what a definition takes and gives.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    arguments: Vec<Argument>,
    /// `None` for a subroutine.
    result: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Argument {
    name: Option<String>,
    form: Form,
    /// As Fortran spells it. `None` where any will do, or it is not known.
    ty: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Form {
    Scalar,
    Array,
    /// It may stand for a scalar, or for the rest of its array.
    Element,
    Descriptor,
    Value,
    Procedure,
}

pub struct Disagreement {
    pub text: String,
    /// An array of one type serves as one of another. Old libraries divide a workspace so.
    pub is_customary: bool,
}

fn spell(fir: &Module, ty: TypeId) -> Option<String> {
    let kind = |format: Real| match format {
        Real::Brain => 3,
        _ => (format.sign_bit().ilog2() + 1) / 8,
    };
    Some(match fir.types[ty] {
        Type::Integer { bits, .. } => format!("INTEGER({})", bits / 8),
        Type::Logical { kind } => format!("LOGICAL({kind})"),
        Type::Real(format) => format!("REAL({})", kind(format)),
        Type::Complex(part) if let Type::Real(format) = fir.types[part] => {
            format!("COMPLEX({})", kind(format))
        }
        Type::CharacterBox { .. } => "CHARACTER".into(),
        // SEQUENCE and BIND(C) types of different scopes may be the same.
        Type::Record(_) => "of a derived type".into(),
        _ => return None,
    })
}

/// A function of strings takes its result's address and length first.
fn outline(
    fir: &Module,
    values: &[ValueId],
    results: &[TypeId],
    argument: impl Fn(ValueId) -> Argument,
) -> Outline {
    let result = results.first().map(|ty| match fir.types[*ty] {
        Type::Box { .. } | Type::Array { .. } => "an array, a pointer or an allocatable".into(),
        _ => spell(fir, *ty).unwrap_or_default(),
    });
    let hidden = if result.as_deref() == Some("CHARACTER") { 2 } else { 0 };
    Outline { arguments: values.iter().skip(hidden).copied().map(argument).collect(), result }
}

fn argument_of(fir: &Module, value: ValueId) -> Argument {
    let (ty, types) = (fir.type_of(value), &fir.types);
    let form = match &types[types.pointee(ty)] {
        Type::Box { .. } => Form::Descriptor,
        Type::ProcedureBox | Type::Function { .. } | Type::Tuple(_) => Form::Procedure,
        Type::CharacterBox { .. } => Form::Element,
        Type::Array { .. } => Form::Array,
        _ if types.pointee(ty) == ty => Form::Value,
        _ => Form::Scalar,
    };
    Argument { name: None, form, ty: spell(fir, types.object_element(ty)) }
}

/// Only a procedure that has no module and no `BIND(C)` can be called without its own interface.
fn is_external(name: &str) -> bool {
    name.starts_with("_QP")
}

/// With the procedure's name.
pub fn of_definition<'m>(fir: &'m Module, function: &'m Operation) -> Option<(&'m str, Outline)> {
    let own = function.optional_text("sym_name").filter(|name| is_external(name))?;
    let Type::Function { results, .. } = &fir.types[function.ty("function_type").ok()?] else {
        return None;
    };
    let dummy = |value| {
        let aliases = |value| fir.uses(value).flat_map(|it| it.results.first()).copied();
        let mut near = aliases(value)
            .flat_map(|it| aliases(it).flat_map(aliases).chain(aliases(it)).chain([it]));
        Argument { name: near.find_map(|it| name(fir, it)), ..argument_of(fir, value) }
    };
    Some((own, outline(fir, &fir[*function.regions.first()?.first()?].arguments, results, dummy)))
}

/// With the procedure's name. Flang converts the arguments, or the procedure, to suit the first use
/// of the name in a file.
pub fn of_call<'m>(fir: &'m Module, call: &'m Operation) -> Option<(&'m str, Outline)> {
    (call.opcode == Opcode::Call).then_some(())?;
    let (callee, arguments) = match call.optional_text("callee") {
        Some(callee) => (callee, &call.operands[..]),
        None => {
            let (code, arguments) = call.operands.split_first()?;
            (
                made_by(fir, unconverted(fir, *code), Opcode::AddressOf)?
                    .optional_text("symbol")?,
                arguments,
            )
        }
    };
    let actual = |value| {
        let (passed, source) = (argument_of(fir, value), unconverted(fir, value));
        if !matches!(passed.form, Form::Scalar | Form::Array) || passed.ty.is_none() {
            return passed;
        }
        let (own, maker) = (argument_of(fir, source), fir.definition(source).map(|it| it.opcode));
        match (own.form, maker) {
            (Form::Array, _) | (Form::Scalar, Some(Opcode::Declare | Opcode::Alloca)) => own,
            _ => Argument { form: Form::Element, ..own },
        }
    };
    let results: Vec<_> = call.results.iter().map(|result| fir.type_of(*result)).collect();
    is_external(callee).then(|| (callee, outline(fir, arguments, &results, actual)))
}

impl Outline {
    /// The first way in which this call disagrees with a definition, with faults before customs.
    pub fn against(&self, defined: &Self) -> Option<Disagreement> {
        let fault = |text| Some(Disagreement { text, is_customary: false });
        let counts = [self, defined].map(|it| it.arguments.len());
        match (&self.result, &defined.result) {
            // A subroutine with alternate returns gives an index.
            (None, Some(result)) if result != "INTEGER(8)" => {
                return fault("it is a function, not a subroutine".into());
            }
            (Some(result), None) if result != "INTEGER(8)" => {
                return fault("it is a subroutine, not a function".into());
            }
            (Some(taken), Some(given)) if taken != given => {
                return fault(format!("its result is {given}, not {taken}"));
            }
            _ if counts[0] != counts[1] => {
                return fault(format!("it takes {} arguments, not {}", counts[1], counts[0]));
            }
            _ => {}
        }
        let pairs = (1..).zip(self.arguments.iter().zip(&defined.arguments));
        let all = pairs.filter_map(|(number, (actual, dummy))| {
            let name = dummy.name.as_ref().map(|name| format!(", `{name}`,")).unwrap_or_default();
            let Disagreement { text, is_customary } = actual.against(dummy)?;
            Some(Disagreement { text: format!("its argument {number}{name} {text}"), is_customary })
        });
        all.min_by_key(|it| it.is_customary)
    }
}

impl Argument {
    fn against(&self, dummy: &Self) -> Option<Disagreement> {
        use Form::*;
        let text = match (self.form, dummy.form) {
            (Procedure, Procedure) => return None,
            (_, Procedure) => "is a procedure, not data",
            (Procedure, _) => "is data, not a procedure",
            (Scalar | Array | Element, Descriptor | Value) | (Value, Descriptor) => {
                "needs an explicit interface that declares it as the definition does"
            }
            (Descriptor | Value, other) if other != self.form => {
                "is declared otherwise than in the interface here"
            }
            (Scalar, Array) => "is an array, not a scalar",
            (Array, Scalar) => "is a scalar, not an array",
            _ => {
                let (given, taken) =
                    self.ty.as_ref().zip(dummy.ty.as_ref()).filter(|(a, b)| a != b)?;
                let [one, other] = [given, taken].map(|ty| ty.split_once('(').map(|it| it.0));
                let is_customary =
                    dummy.form == Array && one.zip(other).is_some_and(|(a, b)| a != b);
                return Some(Disagreement {
                    text: format!("is {taken}, not {given}"),
                    is_customary,
                });
            }
        };
        Some(Disagreement { text: text.into(), is_customary: false })
    }
}
