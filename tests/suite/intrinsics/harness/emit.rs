//! Reads the statements that flang gets, and emits each through the typed API.

use std::collections::HashMap;

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, Value};
use fortlift::{
    Actual, Attribute, Bounds, CValue, Category, Descriptor, Dimension, ElementType, Emitter,
    Index, Intrinsic, IoStatement, Result, Route, Scalar, Temporary, View,
};

use super::group::{Declaration, Group, is_expression, is_subtracted};

/// The value of an expression. `(x)` is the scalar `x` in SSA values rather than in memory.
#[derive(Clone, Debug)]
enum Item {
    Absent,
    Constant(i64),
    /// A logical or real constant.
    Literal(Actual<'static>),
    Text(String),
    List(Vec<Index>),
    Scalar(Scalar),
    View(View),
}

impl Item {
    fn actual(&self) -> Actual<'_> {
        match self {
            Self::Constant(number) => (*number).into(),
            Self::Literal(literal) => *literal,
            Self::Text(text) => text.as_str().into(),
            Self::Scalar(scalar) if scalar.ty() == ElementType::REAL8 => scalar.value().into(),
            Self::Scalar(scalar) => (*scalar).into(),
            Self::View(view) => view.into(),
            _ => Actual::Absent,
        }
    }

    fn view(&self) -> &View {
        let Self::View(view) = self else { panic!("{self:?} is not a view") };
        view
    }

    fn list(&self) -> Vec<Index> {
        match self {
            Self::List(list) => list.clone(),
            Self::Constant(number) => vec![(*number).into()],
            Self::Scalar(scalar) => vec![scalar.value().into()],
            _ => panic!("{self:?} is not an index"),
        }
    }

    fn index(&self) -> Index {
        self.list()[0]
    }
}

/// The parts between the separators that are outside brackets and quotes.
fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut quoted) = (0, false);
    let parts = text.split(|c| {
        quoted ^= c == '\'';
        depth += i32::from(!quoted && "([".contains(c)) - i32::from(!quoted && ")]".contains(c));
        c == separator && depth == 0 && !quoted
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// The positional arguments, and those with keywords.
struct Arguments(Vec<Item>, Vec<(String, Item)>);

impl Arguments {
    fn get(&self, keyword: &str) -> Option<&Item> {
        self.1.iter().find(|(given, _)| given == keyword).map(|(_, item)| item)
    }

    /// Adds all but `DIM`, which changes the builder's type.
    fn add_to<'e, 'a, 'f, R>(&'e self, call: Intrinsic<'e, 'a, 'f, R>) -> Intrinsic<'e, 'a, 'f, R> {
        self.1.iter().fold(call, |call, (keyword, item)| match (&**keyword, item) {
            ("mask", _) => call.mask(item.actual()),
            ("back", Item::Scalar(back)) => call.back(back.value()),
            ("back", _) => call.back(item.actual()),
            ("pad", _) => call.pad(item.actual()),
            ("vector", _) => call.vector(item.actual()),
            ("boundary", _) => call.boundary(item.actual()),
            ("identity", _) => call.identity(item.actual()),
            ("ordered", _) => call.ordered(item.actual()),
            ("quiet", _) => call.quiet(item.actual()),
            ("order", _) => call.order(item.list()),
            ("size", _) => call.size(item.index()),
            ("kind", Item::Constant(kind)) => call.kind(*kind as u8),
            ("route", Item::Text(route)) if route == "kernel" => call.route(Route::Kernel),
            ("route", _) => call.route(Route::Runtime),
            _ => call,
        })
    }
}

pub struct Statements<'s, 'a, 'f> {
    pub f: &'s mut Emitter<'a, 'f>,
    operands: HashMap<String, View>,
    temporaries: Vec<Temporary>,
}

pub fn prototype(group: &Group) -> Prototype {
    Prototype::new(vec![CType::Pointer; group.operands.len()])
}

/// The body of a group's function. Statement 1 is at line 1 of `case.f90`.
pub fn body(f: &mut Emitter, group: &Group, descriptors: &[CValue]) -> Result<Option<CValue>> {
    let mut statements = Statements::new(f, group, descriptors)?;
    for (line, statement) in (1..).zip(&group.statements) {
        statements.f.at("case.f90", line);
        statements.emit(statement.split(" | ").next().unwrap_or(statement))?;
    }
    Ok(None)
}

fn load(f: &mut Emitter, operand: &Declaration, descriptor: Value) -> Result<View> {
    let descriptor = Descriptor::new(descriptor, operand.element(), operand.extents.len());
    let view = f.load(&descriptor.with_attribute(Attribute::Pointer))?;
    let extents: Option<Vec<i64>> = operand.extents.iter().map(|text| text.parse().ok()).collect();
    let has_length =
        operand.ty.category() != Category::Character || operand.length.parse::<u8>().is_ok();
    let Some(extents) = extents.filter(|_| has_length) else { return Ok(view) };
    let base = f.address(&view)?;
    if extents == [-1] {
        return f.embox(base, operand.element(), [Bounds::assumed_size(1)]);
    }
    let constant =
        |(dimension, extent): (&Dimension, i64)| Dimension { extent: extent.into(), ..*dimension };
    let dimensions: Vec<_> = view.dimensions().iter().zip(extents).map(constant).collect();
    f.embox_strided(base, operand.element(), &dimensions)
}

impl<'s, 'a, 'f> Statements<'s, 'a, 'f> {
    pub fn new(f: &'s mut Emitter<'a, 'f>, group: &Group, descriptors: &[CValue]) -> Result<Self> {
        let mut operands = HashMap::new();
        for (operand, descriptor) in group.operands.iter().zip(descriptors) {
            operands.insert(operand.name.clone(), load(f, operand, descriptor.scalar()?)?);
        }
        Ok(Self { f, operands, temporaries: Vec::new() })
    }

    pub fn emit(&mut self, statement: &str) -> Result<()> {
        if is_expression(statement) {
            let view = match self.evaluate(statement)? {
                Item::Scalar(scalar) => self.f.spill(scalar)?,
                item => item.view().clone(),
            };
            let descriptor = self.f.store(&view, Attribute::Other)?.address();
            let plan = self.f.codegen().plan(&Prototype::new([CType::Pointer]))?;
            self.f.call("record_", &plan, &[descriptor.into()])?;
        } else if let Some(rest) = statement.trim_start_matches("error ").strip_prefix("stop") {
            let given = self.arguments(rest)?;
            let code = given.0.first().map_or(Actual::Absent, Item::actual);
            let stop =
                if statement.starts_with("error") { Emitter::error_stop } else { Emitter::stop };
            given.add_to(stop(self.f, code)).emit()?;
        } else {
            self.action(statement.trim_start_matches("call "))?;
        }
        self.temporaries.drain(..).try_for_each(|temporary| self.f.free(temporary))
    }

    fn arguments(&mut self, text: &str) -> Result<Arguments> {
        let mut arguments = Arguments(Vec::new(), Vec::new());
        for argument in split(text, ',') {
            match split(argument, '=')[..] {
                [keyword, value] => arguments.1.push((keyword.into(), self.evaluate(value)?)),
                _ => arguments.0.push(self.evaluate(argument)?),
            }
        }
        Ok(arguments)
    }

    fn evaluate(&mut self, text: &str) -> Result<Item> {
        let inside = text.get(1..text.len() - 1).unwrap_or_default();
        Ok(match (text.as_bytes()[0], text.split_once('(')) {
            (b'*', _) => Item::Absent,
            (b'.', _) => Item::Literal((text == ".true.").into()),
            (b'\'', _) => Item::Text(inside.into()),
            (b'[', _) => Item::List(self.arguments(inside)?.0.iter().map(Item::index).collect()),
            (b'(', _) => Item::Scalar(self.f.get(&self.operands[inside])?),
            (b'-' | b'0'..=b'9', _) => match (text.parse(), text.strip_suffix("d0")) {
                (Ok(integer), _) => Item::Constant(integer),
                (_, Some(double)) => Item::Literal(double.parse::<f64>().expect("a number").into()),
                _ => Item::Literal(text.parse::<f32>().expect("a number").into()),
            },
            (_, Some((name, rest))) => {
                let arguments = self.arguments(&rest[..rest.len() - 1])?;
                self.reference(name, &arguments)?
            }
            // The name of the operation of `REDUCE` stands for nothing here.
            _ => self.operands.get(text).cloned().map_or(Item::Absent, Item::View),
        })
    }

    fn reference(&mut self, name: &str, given: &Arguments) -> Result<Item> {
        let f = &mut *self.f;
        let (view, actual) = (|n: usize| given.0[n].view(), |n: usize| given.0[n].actual());
        let call = match name {
            "maxloc" => f.maxloc(view(0)),
            "minloc" => f.minloc(view(0)),
            "findloc" => f.findloc(view(0), actual(1)),
            "matmul" => f.matmul(view(0), view(1)),
            "transpose" => f.transpose(view(0)),
            "reshape" => f.reshape(view(0), given.0[1].list()),
            "spread" => f.spread(actual(0), given.0[1].index(), given.0[2].index()),
            "pack" => f.pack(view(0), actual(1)),
            "unpack" => f.unpack(view(0), view(1), actual(2)),
            "cshift" => f.cshift(view(0), actual(1)),
            "eoshift" => f.eoshift(view(0), actual(1)),
            "transfer" => f.transfer(actual(0), actual(1)),
            "trim" => f.trim(actual(0)),
            "repeat" => f.repeat(actual(0), given.0[1].index()),
            "adjustl" => f.adjustl(actual(0)),
            "adjustr" => f.adjustr(actual(0)),
            _ => {
                let call = scalar_valued(f, name, given);
                if given.get("dim").is_none() && !needs_memory(name, given) {
                    return given.add_to(call).emit().map(Item::Scalar);
                }
                call.temporary()
            }
        };
        let call = given.get("dim").into_iter().fold(call, |call, dim| call.dim(dim.index()));
        if given.get("temporary").is_some_and(|choice| choice.actual() == false.into()) {
            return given.add_to(call).scalar().emit().map(Item::Scalar);
        }
        let result = given.add_to(call).emit()?;
        self.temporaries.push(result.clone());
        Ok(Item::View(View::clone(&result)))
    }

    fn action(&mut self, statement: &str) -> Result<()> {
        let head = split(statement, ' ')[0];
        let (name, control) = head.split_once('(').expect("a control list");
        let given = self.arguments(&control[..control.len() - 1])?;
        let items = self.arguments(&statement[head.len()..])?.0;
        let (f, first) = (&mut *self.f, given.0[0].actual());
        let transfer = match name {
            "random_number" => return given.add_to(f.random_number(given.0[0].view())).emit(),
            "random_init" => return f.call_runtime("RandomInit", [first, first]).map(drop),
            "read" => f.read_from(first),
            "write" => f.write_to(first),
            _ => return position_unit(f, name, first),
        };
        let mut transfer = items.iter().map(Item::actual).fold(transfer, IoStatement::item);
        transfer = transfer.format(given.0[1].actual()).advance(given.get("advance").is_none());
        if let Some(message) = given.get("iomsg") {
            transfer = transfer.iomsg(message.view());
        }
        let Some(variable) = given.get("iostat") else { return transfer.emit() };
        let status = transfer.iostat().emit()?;
        f.set(variable.view(), status)
    }
}

fn scalar_valued<'e, 'a, 'f>(
    f: &'e mut Emitter<'a, 'f>,
    name: &str,
    given: &'e Arguments,
) -> Intrinsic<'e, 'a, 'f, Scalar> {
    let (view, actual) = (|n: usize| given.0[n].view(), |n: usize| given.0[n].actual());
    match name {
        "sum" => f.sum(view(0)),
        "product" => f.product(view(0)),
        "maxval" => f.maxval(view(0)),
        "minval" => f.minval(view(0)),
        "iall" => f.iall(view(0)),
        "iany" => f.iany(view(0)),
        "iparity" => f.iparity(view(0)),
        "norm2" => f.norm2(view(0)),
        "count" => f.count(view(0)),
        "all" => f.all(view(0)),
        "any" => f.any(view(0)),
        "parity" => f.parity(view(0)),
        "dot_product" => f.dot_product(view(0), view(1)),
        "reduce" => f.reduce(view(0), combine),
        "len_trim" => f.len_trim(actual(0)),
        "index" => f.index(actual(0), actual(1)),
        "scan" => f.scan(actual(0), actual(1)),
        "verify" => f.verify(actual(0), actual(1)),
        "compare" => f.compare_strings(actual(0), actual(1)),
        _ => panic!("{name} is not an intrinsic"),
    }
}

/// `temporary=.true.` or `.false.` overrides what the operands call for.
fn needs_memory(name: &str, given: &Arguments) -> bool {
    let is_array = |item: &Item| matches!(item, Item::View(view) if view.rank() > 0);
    match (name, given.get("temporary")) {
        (_, Some(choice)) => choice.actual() == true.into(),
        ("maxval" | "minval" | "reduce", _) => given.0[0].view().ty().c_type().is_err(),
        ("len_trim" | "index" | "scan" | "verify" | "compare", _) => {
            given.0.iter().chain(given.get("back")).any(is_array)
        }
        _ => false,
    }
}

/// The operation of `REDUCE`. None of its forms commutes.
fn combine(f: &mut Emitter, x: &View, y: &View, result: &View) -> Result<()> {
    let ty = result.ty();
    if is_subtracted(ty) {
        let (x, y) = (f.get(x)?, f.get(y)?);
        let mut minus = |x, y| match ty.category() {
            Category::Real | Category::Complex => f.ins().fsub(x, y),
            _ => f.ins().isub(x, y),
        };
        let difference = match x.imaginary().zip(y.imaginary()) {
            Some((a, b)) => Scalar::complex(ty, minus(x.value(), y.value()), minus(a, b)),
            None => Scalar::new(ty, minus(x.value(), y.value())),
        };
        return f.set(result, difference);
    }
    let plan = f.codegen().plan(&Prototype::new([CType::Pointer, CType::Pointer, CType::Usize]))?;
    let copy = |f: &mut Emitter, to: &View, from: &View, bytes: Index| {
        let arguments = [f.address(to)?, f.address(from)?, f.value(bytes)?];
        f.call("memcpy", &plan, &arguments.map(Into::into)).map(drop)
    };
    if ty.category() != Category::Character {
        return copy(f, result, y, result.element_size());
    }
    // `x(2:) // y(1:1)`, for a length of 3.
    let (rest, last) = (f.substring(x, 2, 3)?, f.substring(result, 3, 3)?);
    copy(f, result, &rest, rest.element_size())?;
    copy(f, &last, y, last.element_size())
}

/// `OPEN` of a scratch file, `REWIND` or `CLOSE`.
fn position_unit(f: &mut Emitter, name: &str, unit: Actual) -> Result<()> {
    let entry = match name {
        "open" => "ioBeginOpenUnit",
        "rewind" => "ioBeginRewind",
        _ => "ioBeginClose",
    };
    let cookie = f.call_runtime(entry, [unit])?.expect("a cookie").into();
    if name == "open" {
        f.call_runtime("ioSetStatus", [cookie, "scratch".into(), 7.into()])?;
    }
    f.call_runtime("ioEndIoStatement", [cookie]).map(drop)
}
