//! Computes expressions in a JIT with no runtime, and compares them with the same in a program that
//! `flang -O0` built.

use std::fmt::Write;
use std::{fs, process::Command};

use fastrand::Rng;
use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value, types};
use fortlift::host::{Callable, Jit};
use fortlift::{Category, Dimension, ElementType, Emitter, Expression, View};

use super::elsewhere::Elsewhere;
use super::operands::{Numbers, OPERANDS, Operands, extent};
use crate::kernels::widths;
use crate::support::{FLANG, Machine, Outcome, output};

/// In Fortran, where `wp` is the type's kind, and as an expression.
pub type Case = (&'static str, fn(&Operands) -> Expression);

macro_rules! cases {
    (|$operands:ident| $($fortran:literal => $expression:expr,)*) => {
        &[$(($fortran, |$operands| Expression::from($expression))),*]
    };
}

pub struct Group {
    pub types: &'static [ElementType],
    pub numbers: &'static [Numbers],
    /// How far a real may be from Flang's, in units of its last place.
    pub tolerance: f64,
    pub cases: &'static [Case],
}

/// The first is compiled as constants too. The last has all pairs of corners, most likely.
const SHAPES: [[i64; 2]; 7] = [[3, 2], [0, 4], [5, 0], [1, 1], [1, 19], [21, 3], [70, 37]];

struct Array {
    ty: ElementType,
    shape: Vec<i64>,
    bytes: Vec<u8>,
}

pub fn size_of(ty: ElementType) -> usize {
    usize::from(ty.kind()) * if ty.category() == Category::Complex { 2 } else { 1 }
}

/// An array's bytes in some layout.
struct Laid {
    ty: ElementType,
    shape: Vec<i64>,
    memory: Vec<u8>,
    strides: Vec<i64>,
    /// Where each element is, in array element order.
    places: Vec<usize>,
}

impl Array {
    /// In columns, in rows, or backwards with gaps.
    fn laid(&self, layout: usize) -> Laid {
        let (size, rank) = (size_of(self.ty), self.shape.len());
        let (mut strides, mut span) =
            (vec![0; rank], size as i64 * if layout == 2 { 2 } else { 1 });
        for axis in (0..rank).map(|axis| if layout == 1 { rank - 1 - axis } else { axis }) {
            strides[axis] = if layout == 2 { -span } else { span };
            span *= self.shape[axis].max(1);
        }
        let first = if layout == 2 { span - 2 * size as i64 } else { 0 };
        let places =
            self.shape.iter().zip(&strides).fold(vec![first], |earlier, (extent, stride)| {
                (0..*extent)
                    .flat_map(|index| earlier.iter().map(move |it| it + index * stride))
                    .collect()
            });
        let mut laid = Laid {
            ty: self.ty,
            shape: self.shape.clone(),
            memory: vec![0x5a; span as usize],
            strides,
            places: places.into_iter().map(|it| it as usize).collect(),
        };
        for (place, element) in laid.places.iter().zip(self.bytes.chunks(size)) {
            laid.memory[*place..][..size].copy_from_slice(element);
        }
        laid
    }
}

/// The table that a function takes, for arrays at these distances from it. A row has the distance of
/// the first element, four extents, and four strides.
fn table(laid: &[Laid], distances: &[i64]) -> Vec<i64> {
    let rows = laid.iter().zip(distances).flat_map(|(laid, distance)| {
        let mut row = [distance + laid.places.first().map_or(0, |it| *it as i64); 9];
        row[1..][..laid.shape.len()].copy_from_slice(&laid.shape);
        row[5..][..laid.shape.len()].copy_from_slice(&laid.strides);
        row
    });
    rows.collect()
}

/// With `known`, it has that shape, in columns.
fn view(
    f: &mut Emitter,
    table: Value,
    number: usize,
    like: &Array,
    known: bool,
) -> fortlift::Result<View> {
    let mut word = |place: usize| {
        f.ins().load(types::I64, MemFlagsData::trusted(), table, (8 * (9 * number + place)) as i32)
    };
    let dimension = |axis| Dimension {
        lower_bound: 1.into(),
        extent: word(1 + axis).into(),
        stride: word(5 + axis).into(),
    };
    let (dimensions, base) = (Vec::from_iter((0..like.shape.len()).map(dimension)), word(0));
    let base = f.ins().iadd(table, base);
    if known {
        f.embox(base, like.ty, like.shape.iter().copied())
    } else {
        f.embox_strided(base, like.ty, &dimensions)
    }
}

fn emit(
    f: &mut Emitter,
    table: Value,
    (case, ty): (&Case, ElementType),
    (operands, result): (&[Array], &Array),
    known: bool,
) -> fortlift::Result<()> {
    let views = operands.iter().enumerate().map(|(number, it)| view(f, table, number, it, known));
    let views = views.collect::<fortlift::Result<Vec<_>>>()?;
    let extents = [0, 1].map(|axis| Expression::from(views[0].dimensions()[axis].extent));
    let value = case.1(&Operands::new(ty, extents, views.iter().map(Expression::from).collect()));
    let destination = view(f, table, operands.len(), result, known)?;
    if !known {
        return f.assign_elements(&destination, &value);
    }
    let computed = f.compute_elements(&value)?;
    assert!(
        computed.ty() == result.ty || result.ty.category() == Category::Logical,
        "{}: {}",
        case.0,
        computed.ty()
    );
    f.assign_elements(&destination, &(&computed).into())?;
    f.free(computed)
}

/// Each round's results, one for each case.
fn by_flang(group: &Group, ty: ElementType, rounds: &[Vec<Array>]) -> Outcome<Vec<Vec<Array>>> {
    let names = Vec::from_iter(OPERANDS.iter().map(|it| it.0)).join(", ");
    let mut source = format!(
        "open(1, file='in', access='stream'); open(2, file='out', access='stream')
        do i = 1, {}; read(1) m, n, k; call round(m, n, k); end do; end
        subroutine round(m, n, k); integer, parameter :: wp = {}\n",
        rounds.len(),
        ty.kind()
    );
    for (name, extents, content) in OPERANDS {
        let shape = if extents.is_empty() {
            String::new()
        } else {
            format!("({})", extents.join(",").replace("size", "m*n+3"))
        };
        writeln!(source, "{} :: {name}{shape}", content.ty(ty))?;
    }
    writeln!(source, "read(1) {names}")?;
    for (fortran, _) in group.cases {
        writeln!(
            source,
            "associate(r => ({fortran})); write(2) storage_size(r), kind(r), rank(r), shape(r), r; end associate"
        )?;
    }
    source += "end";
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("main.f90"), source)?;
    let counts = |round: &[Array]| {
        [round[0].shape[0], round[0].shape[1], round[round.len() - 1].shape[0]]
            .map(|it| (it as i32).to_le_bytes())
            .concat()
    };
    fs::write(
        directory.path().join("in"),
        Vec::from_iter(rounds.iter().flat_map(|round| {
            counts(round).into_iter().chain(round.iter().flat_map(|it| it.bytes.clone()))
        })),
    )?;
    output(FLANG.command().current_dir(directory.path()).args([
        "-O0",
        "-w",
        "-ffp-contract=off",
        "main.f90",
        "-o",
        "main",
    ]))?;
    output(Command::new(directory.path().join("main")).current_dir(directory.path()))?;

    let written = fs::read(directory.path().join("out"))?;
    let (mut rest, categories) = (&written[..], categories(group, ty, &rounds[0])?);
    let mut result = |category: Category| {
        let mut number =
            || i32::from_le_bytes(*rest.split_off(..4).unwrap().first_chunk().unwrap());
        let [bits, kind, rank] = [(); 3].map(|()| number());
        let shape = Vec::from_iter((0..rank).map(|_| i64::from(number())));
        let bytes = rest
            .split_off(..(shape.iter().product::<i64>() * i64::from(bits / 8)) as usize)
            .unwrap()
            .into();
        let ty = ElementType::new(category, kind as u8).unwrap();
        assert_eq!(8 * size_of(ty), bits as usize);
        Array { ty, shape, bytes }
    };
    Ok(rounds.iter().map(|_| categories.iter().copied().map(&mut result).collect()).collect())
}

/// Flang's results are read in the categories of ours. A wrong one shows in their sizes or values.
fn categories(group: &Group, ty: ElementType, operands: &[Array]) -> Outcome<Vec<Category>> {
    let (mut categories, mut jit) = (Vec::new(), Jit::new()?);
    // The function is abandoned, so that it is not compiled.
    let _ = jit.define("types", &Prototype::new([CType::Pointer]), |f, given| {
        let views = operands
            .iter()
            .enumerate()
            .map(|(number, it)| view(f, given[0].scalar()?, number, it, true));
        let all =
            views.map(|it| it.map(|it| Expression::from(&it))).collect::<fortlift::Result<_>>()?;
        let operands = Operands::new(ty, [0, 1].map(|axis| operands[0].shape[axis].into()), all);
        for (fortran, case) in group.cases {
            categories.push(
                f.compute_elements(&case(&operands))
                    .unwrap_or_else(|error| panic!("{fortran} of {ty}: {error}"))
                    .ty()
                    .category(),
            );
        }
        f.compute(&Expression::from(1).sqrt()).map(|_| None)
    });
    Ok(categories)
}

pub fn reals(ty: ElementType, bytes: &[u8]) -> Vec<f64> {
    let part = |it: &[u8]| {
        it.try_into()
            .map_or_else(|_| f32::from_le_bytes(it.try_into().unwrap()).into(), f64::from_le_bytes)
    };
    bytes.chunks(ty.kind().into()).map(part).collect()
}

fn agree(ty: ElementType, tolerance: f64, ours: &[u8], flangs: &[u8]) -> bool {
    if !matches!(ty.category(), Category::Real | Category::Complex) {
        return ours == flangs;
    }
    let (ours, flangs) = (reals(ty, ours), reals(ty, flangs));
    let [epsilon, tiny] = if ty.kind() == 4 {
        [f32::EPSILON, f32::MIN_POSITIVE].map(f64::from)
    } else {
        [f64::EPSILON, f64::MIN_POSITIVE]
    };
    let size = flangs.iter().filter(|it| it.is_finite()).fold(tiny, |size, it| it.abs().max(size));
    ours.iter().zip(&flangs).all(|(a, b)| {
        let is_near = (a - b).abs() <= tolerance * epsilon * size && (a != b || flangs.len() > 1);
        a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan() || is_near && tolerance > 0.0
    })
}

/// Each round's operands.
fn rounds(group: &Group, ty: ElementType) -> Vec<Vec<Array>> {
    let (rng, mut rounds) = (&mut Rng::with_seed(ty.kind().into()), Vec::new());
    for (numbers, shape) in group.numbers.iter().flat_map(|it| SHAPES.map(|shape| (*it, shape))) {
        rounds.push(Vec::from_iter(OPERANDS.iter().map(|(_, extents, content)| {
            let extents = Vec::from_iter(extents.iter().map(|name| extent(name, shape)));
            let bytes = (0..extents.iter().product())
                .flat_map(|_: i64| content.element(rng, ty, numbers, shape))
                .collect();
            Array { ty: content.ty(ty), shape: extents, bytes }
        })));
    }
    rounds
}

/// The same on another machine, with one layout for each round.
pub fn check_on(machine: Machine, group: &Group) -> Outcome {
    let (mut there, mut faults) = (Elsewhere::new(Some(machine))?, Vec::new());
    let all = group.types.iter().map(|ty| {
        let rounds = rounds(group, *ty);
        by_flang(group, *ty, &rounds).map(|expected| (*ty, rounds, expected))
    });
    let (all, mut calls) = (all.collect::<Outcome<Vec<_>>>()?, Vec::new());
    for (ty, rounds, expected) in &all {
        for (number, case) in group.cases.iter().enumerate() {
            there.define(|f, table| {
                emit(f, table, (case, *ty), (&rounds[0], &expected[0][number]), false)
            })?;
            for ((operands, results), layout) in rounds.iter().zip(expected).zip((0..3).cycle()) {
                let mut laid = lay(operands, &results[number], layout);
                let arrays = Vec::from_iter(laid.iter().map(|it| (it.ty, &it.memory[..])));
                there.call(&arrays, operands.len(), |distances| table(&laid, distances));
                calls.push((
                    format!("{} of {ty}", case.0),
                    operands,
                    &results[number],
                    laid.pop().unwrap(),
                ));
            }
        }
    }
    for ((name, operands, expected, laid), memory) in calls.into_iter().zip(there.run()?) {
        let outcome = compare(operands, expected, Laid { memory, ..laid }, group.tolerance);
        faults.extend(outcome.err().map(|fault| format!("{name}: {fault}")));
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

pub fn check(group: &Group) -> Outcome {
    let mut faults = Vec::new();
    for ty in group.types {
        let rounds = rounds(group, *ty);
        let expected = by_flang(group, *ty, &rounds)?;
        // Scalar code is tried where the shapes are constants, and in the loops' last elements.
        let settings = widths()
            .into_iter()
            .filter(|bits| *bits > 0)
            .map(|bits| (bits, false))
            .chain([(512, true)]);
        for (bits, known) in settings {
            let mut jit = Jit::new()?
                .configure(|codegen| codegen.with_vector_bits(bits).with_checks(bits == 256));
            for (number, case) in group.cases.iter().enumerate() {
                let id = jit.define(
                    &format!("f{number}"),
                    &Prototype::new([CType::Pointer]),
                    |f, given| {
                        let arrays = (&rounds[0][..], &expected[0][number]);
                        emit(f, given[0].scalar()?, (case, *ty), arrays, known).map(|()| None)
                    },
                );
                let function =
                    jit.function(id.map_err(|error| format!("{} of {ty}: {error}", case.0))?)?;
                let all = rounds
                    .iter()
                    .zip(&expected)
                    .flat_map(|round| [0, 1, 2].map(|layout| (round, layout)));
                let mut outcomes = all.take(if known { 1 } else { usize::MAX }).map(
                    |((operands, results), layout)| {
                        run(&function, operands, &results[number], layout, group.tolerance).map_err(
                            |it| {
                                format!(
                                    "{} of {ty}, {bits} bits, layout {layout}, {:?}: {it}",
                                    case.0, operands[0].shape
                                )
                            },
                        )
                    },
                );
                faults.extend(outcomes.find_map(Result::err).filter(|_| {
                    !faults.iter().any(|it: &String| it.starts_with(&format!("{} of {ty}", case.0)))
                }));
            }
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

/// The operands, and then room for the result.
fn lay(operands: &[Array], result: &Array, layout: usize) -> Vec<Laid> {
    let blank = Array { ty: result.ty, shape: result.shape.clone(), bytes: Vec::new() };
    operands.iter().chain([&blank]).map(|it| it.laid(layout)).collect()
}

fn run(
    function: &Callable<fn(*const i64)>,
    operands: &[Array],
    expected: &Array,
    layout: usize,
    tolerance: f64,
) -> Result<(), String> {
    let mut laid = lay(operands, expected, layout);
    let mut words = vec![0; 9 * laid.len()];
    let distances = Vec::from_iter(
        laid.iter_mut().map(|it| it.memory.as_mut_ptr() as i64 - words.as_ptr() as i64),
    );
    words.copy_from_slice(&table(&laid, &distances));
    // SAFETY: the table describes that memory.
    unsafe { function.try_call(words.as_ptr()) }.map_err(|failure| failure.to_string())?;
    compare(operands, expected, laid.pop().unwrap(), tolerance)
}

fn compare(
    operands: &[Array],
    expected: &Array,
    result: Laid,
    tolerance: f64,
) -> Result<(), String> {
    let Laid { ty, mut memory, places, .. } = result;
    for (number, (place, flangs)) in
        places.iter().zip(expected.bytes.chunks(size_of(ty))).enumerate()
    {
        let ours = &mut memory[*place..][..flangs.len()];
        if !agree(ty, tolerance, ours, flangs) {
            let show = |ty: ElementType, bytes: &[u8]| match ty.category() {
                Category::Real | Category::Complex => format!("{:?}", reals(ty, bytes)),
                _ => format!("{bytes:x?}"),
            };
            let given = operands[..2]
                .iter()
                .filter_map(|it| Some(show(it.ty, it.bytes.chunks(size_of(it.ty)).nth(number)?)));
            return Err(format!(
                "element {number} is {}, not {}; x and y are {:?}",
                show(ty, ours),
                show(ty, flangs),
                Vec::from_iter(given)
            ));
        }
        ours.fill(0x5a);
    }
    memory.iter().all(|byte| *byte == 0x5a).then_some(()).ok_or("a gap was written".into())
}
