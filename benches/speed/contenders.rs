//! Builds every case with every contender, and times them in turn on the same data.

use std::{fs, hint::black_box, path::Path, process::Command};

use fortlift::Route;
use fortlift::abi::{CType, Prototype};
use fortlift::host::{FlangRuntime, Jit, Library};

use crate::Outcome;
use crate::arrays::{Buffer, Dialect, descriptor, dummy};
use crate::cases::{CASES, Case, Emit, Layout, SIZES};
use crate::clock::timed;

pub const NAMES: [&str; 7] =
    ["fortlift", "128-bit only", "runtime", "flang", "gfortran", "flang, fast", "gfortran, fast"];
pub const KERNEL: usize = 0;
pub const NARROW: usize = 1;
pub const RUNTIME: usize = 2;
pub const STRICT_COMPILERS: std::ops::Range<usize> = 3..5;
pub const RIVALS: std::ops::Range<usize> = 2..7;

pub const FLANG: &str = "flang-22";
/// How long one timing lasts, in nanoseconds.
const BATCH: f64 = 500_000.0;

type Procedure = unsafe extern "C" fn(*const i64, *const i64, *const u8);

pub struct Row {
    pub case: &'static Case,
    pub size: usize,
    /// Nanoseconds a call, in the order of `NAMES`; infinite for one that takes no part.
    pub times: [f64; 7],
    /// To read `a`, and no more.
    pub read: f64,
}

impl Row {
    pub fn best(&self, among: std::ops::Range<usize>) -> f64 {
        self.times[among].iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// How many times as fast as the fastest rival.
    pub fn speed(&self, contender: usize) -> f64 {
        self.best(RIVALS) / self.times[contender]
    }
}

pub fn run(command: &mut Command) -> Outcome<String> {
    let output = command.output().map_err(|cause| format!("{command:?}: {cause}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout)?),
        false => Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}

pub fn source(number: usize, case: &Case) -> String {
    let Case { a, b, result, fortran, .. } = case;
    let (shape, kept) = if case.rank() == 2 { ("(:,:)", "(:)") } else { ("(:)", "") };
    format!(
        "subroutine case{number}(a, b, r)\n{a}, intent(in) :: a{shape}\n{b}, intent(in) :: b{shape}\n\
         {result}, intent(out) :: r{kept}\nr = {fortran}\nend\n"
    )
}

fn build(directory: &Path, compiler: &str, fast: bool, runtime: &FlangRuntime) -> Outcome<Library> {
    let library = directory.join(format!("{compiler}-{fast}.so"));
    let options = ["-O3", "-march=native", "-fPIC", "-c", "cases.f90"];
    run(Command::new(compiler)
        .current_dir(directory)
        .args(options)
        .args(fast.then_some("-ffast-math")))?;
    // Linked without fast math, which would flush subnormals for the whole process.
    let linker = if compiler == FLANG { "cc" } else { compiler };
    run(Command::new(linker)
        .current_dir(directory)
        .args(["-shared", "cases.o", "-lm", "-o"])
        .arg(&library))?;
    // SAFETY: Fortran has no initialisers.
    Ok(unsafe {
        if compiler == FLANG { runtime.load_library(library) } else { Library::open(library) }
    }?)
}

fn generate(jit: &mut Jit, name: &str, case: &Case, route: Route) -> Outcome<*const u8> {
    let id = jit.define(name, &Prototype::new([const { CType::Pointer }; 3]), |f, given| {
        let a = dummy(f, given[0], case.a, case.rank())?;
        let b = if case.uses_b() { dummy(f, given[1], case.b, case.rank())? } else { a.clone() };
        let r = dummy(f, given[2], case.result, case.rank() - 1)?;
        case.emit(f, &[a, b, r], route).map(|()| None)
    })?;
    Ok(jit.address(id)?)
}

pub fn race(
    runtime: &FlangRuntime,
    wanted: &dyn Fn(&str) -> bool,
    rounds: usize,
) -> Outcome<Vec<Row>> {
    let sizes = |case: &'static Case| {
        (0..3).filter(move |size| wanted(&format!("{}, {} elements", case.name, SIZES[*size].0)))
    };
    let cases: Vec<_> = CASES.iter().filter(|case| sizes(case).next().is_some()).collect();
    if cases.is_empty() {
        return Ok(Vec::new());
    }
    let directory = tempfile::tempdir()?;
    let sources = cases.iter().enumerate().map(|(number, case)| source(number, case));
    fs::write(directory.path().join("cases.f90"), sources.collect::<String>())?;
    let mut libraries = Vec::new();
    for (compiler, fast) in [(FLANG, false), ("gfortran", false), (FLANG, true), ("gfortran", true)]
    {
        let dialect = if compiler == FLANG { Dialect::Flang } else { Dialect::Gfortran };
        libraries.push((build(directory.path(), compiler, fast, runtime)?, dialect));
    }
    let mut jits = [
        (Jit::new()?, Route::Kernel),
        (Jit::new()?.configure(|codegen| codegen.with_wide_vectors(false)), Route::Kernel),
        (Jit::new()?.with_runtime(runtime), Route::Runtime),
    ];
    let mut rows = Vec::new();
    for (number, case) in cases.into_iter().enumerate() {
        let (name, mut entries) = (format!("case{number}_"), Vec::new());
        for (jit, route) in &mut jits {
            let takes_part = *route == Route::Kernel || !matches!(case.emit, Emit::Expression(_));
            entries.push((
                takes_part.then(|| generate(jit, &name, case, *route)).transpose()?,
                Dialect::Flang,
            ));
        }
        entries
            .extend(libraries.iter().map(|(library, dialect)| (library.symbol(&name), *dialect)));
        for size in sizes(case) {
            rows.push(time(case, size, &entries, rounds)?);
        }
    }
    Ok(rows)
}

fn time(
    case: &'static Case,
    size: usize,
    entries: &[(Option<*const u8>, Dialect)],
    rounds: usize,
) -> Outcome<Row> {
    let [rows, columns] = SIZES[size].1;
    let (count, step) = (rows * columns, if case.layout == Layout::Strided { 2 } else { 1 });
    let (shape, kept) = match case.layout {
        Layout::Dim(dim) => (vec![rows, columns], if dim == 1 { columns } else { rows }),
        _ => (vec![count], 1),
    };
    let mut a = Buffer::random(case.a, count * step, 1);
    let mut b = Buffer::random(case.b, if case.uses_b() { count * step } else { 1 }, 2);
    let (mut r, mut first) = (Buffer::random(case.result, kept, 3), None);
    let mut calls = Vec::new();
    for (contender, (address, dialect)) in entries.iter().enumerate() {
        let Some(address) = address else { continue };
        // SAFETY: each entry is a procedure of three addresses.
        let procedure = unsafe { std::mem::transmute::<*const u8, Procedure>(*address) };
        let a = descriptor(*dialect, a.address(), case.a, &shape, step);
        let b = descriptor(*dialect, b.address(), case.b, &shape, step);
        let (scalar, vector) =
            (r.address(), descriptor(*dialect, r.address(), case.result, &[kept], 1));
        let call = move |times: usize| {
            let r = if case.rank() == 2 { vector.as_ptr().cast() } else { scalar.cast_const() };
            // SAFETY: the descriptors are of buffers that outlive the calls, and `b` is short only
            // if the case does not use it.
            timed(|| (0..times).for_each(|_| unsafe { procedure(a.as_ptr(), b.as_ptr(), r) })).0
                / times as f64
        };
        let mut times = 1;
        while call(times) * (times as f64) < BATCH {
            times *= 2;
        }
        let numbers = r.numbers(case.result, kept);
        let tolerance = if case.a.kind() == 4 { 1e-2 } else { 1e-9 };
        let agrees = |(x, y): (&f64, &f64)| (x - y).abs() <= tolerance * x.abs().max(1.0);
        if !first.get_or_insert_with(|| numbers.clone()).iter().zip(&numbers).all(agrees) {
            return Err(format!("{}: {} gives another result", case.name, NAMES[contender]).into());
        }
        calls.push((contender, call, times));
    }
    let mut row = Row { case, size, times: [f64::INFINITY; 7], read: f64::INFINITY };
    for _ in 0..rounds * if size == 2 { 1 } else { 4 } {
        for (contender, call, times) in &calls {
            row.times[*contender] = row.times[*contender].min(call(*times));
        }
        row.read = row.read.min(timed(|| black_box(black_box(&a).read())).0);
    }
    Ok(row)
}
