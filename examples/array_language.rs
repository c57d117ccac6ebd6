//! A small array language, compiled a statement at a time. It needs nothing installed.
//!
//! A statement is `name = value`. A value has `+ - * / ^`, parentheses, numbers, names and calls.

use std::collections::HashMap;
use std::{error::Error, ffi::c_void, iter::Peekable};

use fortlift::abi::{CType, Prototype};
use fortlift::host::{Jit, OwnedArray};
use fortlift::{Attribute, ElementType, Expression, Fold};

const PROGRAM: &str = "
    x = reshape(sin(iota(12)), 3, 4)
    powers = exp(x - across(max(x, 2), 2))
    softmax = powers / across(sum(powers, 2), 2)
    unit_rows = x / across(sqrt(sum(x^2, 2)), 2)
    centres = at(x, 2, 3*iota(2) - 2)
    nearest = argmin(sum((across(x, 3) - across(centres, 2))^2, 1), 2)
    gram = matmul(x, transpose(x))
    totals = running(x, 2)
    laplacian = rotate(x, 1, 1) + rotate(x, -1, 1) + rotate(x, 1, 2) + rotate(x, -1, 2) - 4*x
    spot = 90 + 5*iota(3)
    d = (log(spot/100) + 0.065)/0.3
    call = spot*(1 + erf(d/sqrt(2)))/2 - 100*exp(-0.02)*(1 + erf((d - 0.3)/sqrt(2)))/2
";

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Prints each variable, and gives them all.
pub fn run() -> Outcome<HashMap<&'static str, OwnedArray<f64>>> {
    let (mut jit, mut variables) = (Jit::new()?, HashMap::new());
    for (name, text) in PROGRAM.lines().filter_map(|line| line.trim().split_once(" = ")) {
        let value = evaluate(&mut jit, name, text, &variables)?;
        println!("{name} {:?} = {:.3?}", value.shape(), value.as_slice()?);
        variables.insert(name, value);
    }
    Ok(variables)
}

fn main() -> Outcome<()> {
    run().map(drop)
}

/// Compiles a function that takes each variable's address, and a descriptor for the result.
fn evaluate(
    jit: &mut Jit,
    name: &str,
    text: &str,
    variables: &HashMap<&str, OwnedArray<f64>>,
) -> Outcome<OwnedArray<f64>> {
    use fortlift::cranelift_codegen::ir::{InstBuilder, MemFlagsData, types};
    let mut rank = Err("no value".into());
    let id = jit.define(
        &format!("statement.{name}"),
        &Prototype::new(vec![CType::Pointer; 2]),
        |f, given| {
            let mut names = HashMap::new();
            for (offset, (name, array)) in (0..).step_by(8).zip(variables) {
                let base =
                    f.ins().load(types::I64, MemFlagsData::trusted(), given[0].scalar()?, offset);
                let view = f.embox(
                    base,
                    ElementType::REAL8,
                    array.shape().into_iter().map(|extent| extent as i64),
                )?;
                names.insert(*name, Expression::from(&view));
            }
            let value = Parser { tokens: tokens(text).into_iter().peekable(), names }.sum();
            if let Ok(value) = &value {
                let result = f.compute_elements(&value.term.convert(ElementType::REAL8))?;
                f.store_at(&result, Attribute::Allocatable, given[1].scalar()?)?;
            }
            rank = value.map(|value| value.term.rank());
            Ok(None)
        },
    )?;
    let addresses = variables.values().map(|array| array.as_slice().map(<[_]>::as_ptr));
    let (addresses, mut result) =
        (addresses.collect::<Result<Vec<_>, _>>()?, OwnedArray::unallocated(rank?)?);
    let statement = jit.function::<fn(*const *const f64, *mut c_void)>(id)?;
    // SAFETY: the arrays have the shapes that were compiled in, and the result has that rank.
    unsafe { statement.try_call(addresses.as_ptr(), result.as_mut_ptr()) }?;
    Ok(result)
}

fn tokens(text: &str) -> Vec<&str> {
    let is_sign = |c: char| "+-*/^(),".contains(c);
    let pieces = text.split_inclusive(is_sign).flat_map(|piece| {
        <[_; 2]>::from(piece.split_at(piece.find(is_sign).unwrap_or(piece.len())))
    });
    pieces.map(str::trim).filter(|token| !token.is_empty()).collect()
}

struct Value {
    term: Expression,
    /// A literal that can name a dimension.
    whole: Option<usize>,
}

impl From<Expression> for Value {
    fn from(term: Expression) -> Self {
        Self { term, whole: None }
    }
}

struct Parser<'t> {
    tokens: Peekable<std::vec::IntoIter<&'t str>>,
    names: HashMap<&'t str, Expression>,
}

impl Parser<'_> {
    fn takes(&mut self, token: &str) -> bool {
        self.tokens.next_if_eq(&token).is_some()
    }

    fn sum(&mut self) -> Outcome<Value> {
        let mut left = self.product()?;
        while let Some(sign) = self.tokens.next_if(|it| matches!(*it, "+" | "-")) {
            let right = self.product()?.term;
            left = Value::from(if sign == "+" { left.term + right } else { left.term - right });
        }
        Ok(left)
    }

    fn product(&mut self) -> Outcome<Value> {
        let mut left = self.factor()?;
        while let Some(sign) = self.tokens.next_if(|it| matches!(*it, "*" | "/")) {
            let right = self.factor()?.term.convert(ElementType::REAL8);
            left = Value::from(if sign == "*" { left.term * right } else { left.term / right });
        }
        Ok(left)
    }

    fn factor(&mut self) -> Outcome<Value> {
        let base = match self.tokens.next().ok_or("a value is missing")? {
            "-" => return Ok(Value::from(-self.factor()?.term)),
            "(" => self.list()?.swap_remove(0),
            name if self.takes("(") => call(name, &self.list()?)?.into(),
            number if let Ok(whole) = number.parse::<i32>() => {
                Value { term: whole.into(), whole: Some(whole as usize) }
            }
            number if let Ok(real) = number.parse::<f64>() => Expression::from(real).into(),
            name => self.names.get(name).ok_or(format!("`{name}` has no value"))?.clone().into(),
        };
        Ok(if self.takes("^") { base.term.pow(self.factor()?.term).into() } else { base })
    }

    /// It follows an opening parenthesis.
    fn list(&mut self) -> Outcome<Vec<Value>> {
        let mut values = vec![self.sum()?];
        while self.takes(",") {
            values.push(self.sum()?);
        }
        if self.takes(")") { Ok(values) } else { Err("a `)` is missing".into()) }
    }
}

/// Types and shapes need no checks here: an expression keeps its first fault, and its use returns that.
fn call(name: &str, given: &[Value]) -> Outcome<Expression> {
    let (x, dim) =
        (&given[0].term, |value: &Value| value.whole.ok_or("a dimension must be a literal"));
    let real = x.convert(ElementType::REAL8);
    Ok(match (name, &given[1..]) {
        ("exp", []) => real.exp(),
        ("log", []) => real.log(),
        ("sin", []) => real.sin(),
        ("erf", []) => real.erf(),
        ("sqrt", []) => real.sqrt(),
        ("iota", []) => Expression::indices(x),
        ("transpose", []) => x.transpose(),
        ("reshape", extents) => x.reshape(extents.iter().map(|it| &it.term)),
        ("matmul", [y]) => x.matmul(&y.term),
        ("across", [d]) => x.broadcast(dim(d)?),
        ("running", [d]) => x.sum_prefix(dim(d)?),
        ("sum", [d]) => x.reduce_along(Fold::Sum, dim(d)?, None),
        ("max", [d]) => x.reduce_along(Fold::Maxval, dim(d)?, None),
        ("argmin", [d]) => x.reduce_along(Fold::Minloc, dim(d)?, None),
        ("rotate", [shift, d]) => x.cshift(&shift.term, dim(d)?),
        ("at", [d, places]) => x.subscript(dim(d)?, places.term.nint(8)),
        _ => return Err(format!("there is no `{name}` of {} arguments", given.len()).into()),
    })
}
