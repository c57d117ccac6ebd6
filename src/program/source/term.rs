//! Specification expressions, with their names resolved.

use super::symbols::{Reference, Symbols};
use super::syntax::{Expression, split};

/// An extent or a length. A logical value is 0 or 1.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Constant(i64),
    Ask(Inquiry, Designator),
    /// An operator or an intrinsic function.
    Apply(&'static str, Vec<Term>),
    /// One that only Fortran can evaluate.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Inquiry {
    Value,
    /// Dimensions count from 0.
    Size(Option<usize>),
    LowerBound(usize),
    Length,
    TrimmedLength,
    IsPresent,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Designator {
    pub root: Root,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Root {
    Dummy(usize),
    Global(Reference),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Component(String),
    Subscripts(Vec<Term>),
    /// An element of a dummy by its position from 0, since the actual argument has other bounds.
    Nth(Term),
    /// The first characters of an actual argument that may be longer than its dummy.
    Prefix(Term),
}

const FUNCTIONS: [&str; 7] = ["max", "min", "abs", "mod", "modulo", "merge", "dim"];

impl Term {
    /// Folds constants.
    pub(super) fn of(operator: &'static str, operands: Vec<Self>) -> Self {
        let constants: Option<Vec<_>> = operands.iter().map(Self::constant).collect();
        match constants.and_then(|values| Self::operate(operator, &values)) {
            Some(value) => Self::Constant(value),
            None if operands.contains(&Self::Unknown) => Self::Unknown,
            None => Self::Apply(operator, operands),
        }
    }

    pub fn constant(&self) -> Option<i64> {
        if let Self::Constant(value) = self { Some(*value) } else { None }
    }

    /// `None` for an overflow, or a division by zero.
    pub fn operate(operator: &str, values: &[i64]) -> Option<i64> {
        Some(match (operator, values) {
            ("+", &[a, b]) => a.checked_add(b)?,
            ("-", &[a, b]) => a.checked_sub(b)?,
            ("*", &[a, b]) => a.checked_mul(b)?,
            ("/", &[a, b]) => a.checked_div(b)?,
            ("max", _) => *values.iter().max()?,
            ("min", _) => *values.iter().min()?,
            ("-", &[a]) => a.checked_neg()?,
            ("**", &[a, b]) if b < 0 => 1_i64.checked_div(a)?.pow(1 + (b % 2 == 0) as u32),
            ("**", &[a, b]) => a.checked_pow(b.try_into().ok()?)?,
            ("abs", &[a]) => a.checked_abs()?,
            ("mod", &[a, b]) => a.checked_rem(b)?,
            ("modulo", &[a, b]) => a.checked_rem(b)?.checked_add(b)? % b,
            ("dim", &[a, b]) => a.checked_sub(b)?.max(0),
            ("merge", &[a, b, mask]) => [b, a][usize::from(mask != 0)],
            (".not.", &[a]) => (a == 0).into(),
            (".and.", &[a, b]) => (a != 0 && b != 0).into(),
            (".or.", &[a, b]) => (a != 0 || b != 0).into(),
            ("==", &[a, b]) => (a == b).into(),
            ("/=", &[a, b]) => (a != b).into(),
            ("<", &[a, b]) => (a < b).into(),
            ("<=", &[a, b]) => (a <= b).into(),
            (">", &[a, b]) => (a > b).into(),
            (">=", &[a, b]) => (a >= b).into(),
            _ => return None,
        })
    }
}

/// One dimension of a declaration. It has no extent if that is `:` or `*`.
#[derive(Clone, Debug, PartialEq)]
pub struct Bounds {
    pub lower: Term,
    pub extent: Option<Term>,
}

/// Where a declaration stands.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub symbols: &'a Symbols,
    pub scope: usize,
    pub dummies: &'a [&'a str],
}

impl Context<'_> {
    fn term_of(self, text: &str) -> Term {
        Expression::parse(text).ok().and_then(|it| self.term(&it)).unwrap_or(Term::Unknown)
    }

    /// The dimensions of a symbol. An assumed rank has none.
    pub fn bounds(self, symbol: Reference) -> Vec<Bounds> {
        let text = self.symbols[symbol].declaration().split_once(" shape: ").map(|it| it.1);
        let dimension = |text| {
            let mut parts = split(text, ':');
            let (upper, lower) = (parts.next_back().unwrap_or_default(), parts.next());
            let lower = lower.filter(|it| !it.is_empty());
            let lower = lower.map_or(Term::Constant(1), |it| self.term_of(it));
            let extent = (!matches!(upper, "" | "*")).then(|| match &lower {
                Term::Constant(1) => self.term_of(upper),
                _ => Term::of("-", vec![self.term_of(upper), less_one(lower.clone())]),
            });
            Bounds { lower, extent }
        };
        let text = text.filter(|text| *text != "..");
        text.into_iter().flat_map(|text| split(text, ',')).map(dimension).collect()
    }

    /// The declared length of a character, unless it is `*` or `:`.
    pub fn length(self, symbol: Reference) -> Option<Term> {
        let (_, rest) = self.symbols[symbol].declaration().split_once("CHARACTER(")?;
        let length = split(rest, ',').next()?;
        (!matches!(length, "*" | ":")).then(|| self.term_of(length))
    }

    fn term(self, expression: &Expression) -> Option<Term> {
        let all = |operands: &mut dyn Iterator<Item = &Expression>| {
            operands.map(|it| self.term(it)).collect::<Option<Vec<_>>>()
        };
        Some(match expression {
            Expression::Integer(value) => Term::Constant((*value).try_into().ok()?),
            Expression::Logical(truth) => Term::Constant((*truth).into()),
            Expression::Operation(operator, operands) => {
                Term::of(operator, all(&mut operands.iter())?)
            }
            Expression::Call(function, arguments)
                if let Expression::Name(name) = &**function
                    && self.object(name).is_none() =>
            {
                let is_users = |it: &super::symbols::Symbol| it.is("Subprogram");
                self.symbols.resolve(self.scope, name, &is_users).is_none().then_some(())?;
                match FUNCTIONS.iter().find(|known| *known == name) {
                    Some(name) => Term::of(name, all(&mut arguments.iter().map(|it| &it.1))?),
                    None => self.inquiry(name, arguments)?,
                }
            }
            Expression::Component(base, name) if name == "len" && self.is_character(base) => {
                self.inquiry(name, &[(String::new(), (**base).clone())])?
            }
            _ => Term::Ask(Inquiry::Value, self.designator(expression)?.0),
        })
    }

    fn inquiry(self, name: &str, arguments: &[(String, Expression)]) -> Option<Term> {
        let (subject, rest) = arguments.split_first()?;
        if name == "int" {
            return self.term(&subject.1);
        }
        let dimension = match rest.first().filter(|(keyword, _)| keyword != "kind") {
            Some((_, dimension)) => {
                Some(usize::try_from(self.term(dimension)?.constant()? - 1).ok()?)
            }
            None => None,
        };
        let (mut designator, symbol) = self.designator(&subject.1)?;
        // A whole dummy has the bounds and the length that it declares, not the actual argument's.
        let is_declared = designator.steps.is_empty() && matches!(designator.root, Root::Dummy(_));
        let is_dynamic = ["POINTER", "ALLOCATABLE"].iter().any(|it| self.symbols[symbol].has(it));
        let bounds = if is_declared && !is_dynamic { self.bounds(symbol) } else { Vec::new() };
        let length = is_declared.then(|| self.length(symbol)).flatten();
        let ask = |inquiry| Term::Ask(inquiry, designator.clone());
        let size = |dimension: usize| match bounds.get(dimension).and_then(|it| it.extent.clone()) {
            Some(extent) => Term::of("max", vec![extent, Term::Constant(0)]),
            None => ask(Inquiry::Size(Some(dimension))),
        };
        Some(match (name, dimension) {
            ("size", Some(dimension)) => size(dimension),
            ("size", None) => ((0..bounds.len()).map(size))
                .reduce(|left, right| Term::of("*", vec![left, right]))
                .unwrap_or_else(|| ask(Inquiry::Size(None))),
            ("lbound" | "ubound", Some(dimension)) => {
                let lower = match bounds.get(dimension).map(|it| it.lower.clone()) {
                    Some(Term::Constant(1)) if name == "ubound" => return Some(size(dimension)),
                    Some(lower) => lower,
                    None => ask(Inquiry::LowerBound(dimension)),
                };
                // An empty dimension has the bounds 1 and 0.
                let lower = Term::of("merge", vec![lower, Term::Constant(1), size(dimension)]);
                match name {
                    "lbound" => lower,
                    _ => Term::of("+", vec![less_one(lower), size(dimension)]),
                }
            }
            ("len", None) => match length {
                Some(length) => Term::of("max", vec![length, Term::Constant(0)]),
                None => ask(Inquiry::Length),
            },
            ("len_trim", None) => {
                designator.steps.extend(length.map(Step::Prefix));
                Term::Ask(Inquiry::TrimmedLength, designator)
            }
            ("present", None) => ask(Inquiry::IsPresent),
            _ => return None,
        })
    }

    /// Of a component, Flang prints `len(x%s)`.
    fn is_character(self, expression: &Expression) -> bool {
        let Expression::Name(name) = expression else { return false };
        self.object(name).is_some_and(|it| self.symbols[it].declaration().contains("CHARACTER("))
    }

    fn object(self, name: &str) -> Option<Reference> {
        self.symbols.resolve(self.scope, name, &|symbol| symbol.is("ObjectEntity"))
    }

    /// Also gives the symbol that it starts with.
    fn designator(self, expression: &Expression) -> Option<(Designator, Reference)> {
        let (base, step) = match expression {
            Expression::Name(name) => {
                let symbol = self.object(name)?;
                let root = match self.dummies.iter().position(|dummy| dummy == name) {
                    Some(position) => Root::Dummy(position),
                    None if self.symbols.scopes[symbol.0].kind == super::symbols::Kind::Module => {
                        Root::Global(symbol)
                    }
                    None => return None,
                };
                return Some((Designator { root, steps: Vec::new() }, symbol));
            }
            Expression::Component(base, name) => (base, Step::Component(name.clone())),
            Expression::Call(base, subscripts) => {
                let subscripts = subscripts.iter().map(|(_, it)| self.term(it));
                (base, Step::Subscripts(subscripts.collect::<Option<_>>()?))
            }
            _ => return None,
        };
        let (mut designator, symbol) = self.designator(base)?;
        let is_dynamic = ["POINTER", "ALLOCATABLE"].iter().any(|it| self.symbols[symbol].has(it));
        let step = match (step, designator.root) {
            (Step::Subscripts(subscripts), Root::Dummy(_))
                if designator.steps.is_empty() && !is_dynamic =>
            {
                let ([subscript], [bounds]) = (&subscripts[..], &self.bounds(symbol)[..]) else {
                    return None;
                };
                Step::Nth(Term::of("-", vec![subscript.clone(), bounds.lower.clone()]))
            }
            (step, _) => step,
        };
        designator.steps.push(step);
        Some((designator, symbol))
    }
}

fn less_one(term: Term) -> Term {
    Term::of("-", vec![term, Term::Constant(1)])
}
