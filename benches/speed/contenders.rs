//! Builds every case with every contender, and times them in turn on the same data.

use std::{fs, hint::black_box, process::Command};

use fortlift::host::{FlangRuntime, Jit, Library};
use fortlift::{Category, Codegen, ElementType, Route};

use crate::Outcome;
use crate::arrays::{Arena, Array, Dialect, Layout, numbers};
use crate::case::{Case, Emit, Procedure};
use crate::cases::{Group, LARGE, Size};
use crate::clock::timed;
use crate::python::{NUMBA, NUMEXPR, Python};

pub const NAMES: [&str; 10] = [
    "fortlift",
    "128-bit only",
    "runtime",
    "flang",
    "gfortran",
    "flang, fast",
    "gfortran, fast",
    "Rust",
    "Numba",
    "numexpr",
];
pub const KERNEL: usize = 0;
pub const NARROW: usize = 1;
/// This and all that follow are rivals.
const RUNTIME: usize = 2;

pub const FLANG: &str = "flang-22";
/// How long one timing lasts, in nanoseconds.
const BATCH: f64 = 500_000.0;

/// Our settings in every measurement.
pub fn settings(codegen: Codegen) -> Codegen {
    codegen.with_route(Route::Kernel).with_fused_multiply_add(true)
}

pub struct Row {
    pub group: Group,
    pub case: &'static Case,
    pub size: Size,
    /// Nanoseconds a call, in the order of `NAMES`; infinite for one that takes no part.
    pub times: [f64; NAMES.len()],
    /// To copy or read as many bytes, if the arrays are large and contiguous.
    pub plain: Option<f64>,
    /// Ours with the matrices in rows, for a workload that has any.
    pub in_rows: Option<f64>,
}

impl Row {
    /// How many times as fast as the fastest rival.
    pub fn speed(&self, contender: usize) -> f64 {
        self.times[RUNTIME..].iter().copied().fold(f64::INFINITY, f64::min) / self.times[contender]
    }
}

#[derive(Clone, Copy)]
enum Entry {
    Native(Procedure, Dialect),
    Python(&'static str),
}

pub fn run(command: &mut Command) -> Outcome<String> {
    let output = command.output().map_err(|cause| format!("{command:?}: {cause}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout)?),
        false => Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}

fn build(source: &str, dialect: Dialect, fast: bool, runtime: &FlangRuntime) -> Outcome<Library> {
    let directory = tempfile::tempdir()?;
    let (file, library) = (directory.path().join("cases.f90"), directory.path().join("cases.so"));
    fs::write(&file, source)?;
    let [compiler, linker] =
        if dialect == Dialect::Flang { [FLANG, "cc"] } else { ["gfortran"; 2] };
    let options = ["-O3", "-march=native", "-fPIC", "-c", "cases.f90"];
    run(Command::new(compiler)
        .current_dir(&directory)
        .args(options)
        .args(fast.then_some("-ffast-math")))?;
    // Linked without fast math, which would flush subnormals for the whole process.
    run(Command::new(linker)
        .current_dir(&directory)
        .args(["-shared", "cases.o", "-lm", "-o"])
        .arg(&library))?;
    // SAFETY: Fortran has no initialisers.
    Ok(unsafe {
        if compiler == FLANG { runtime.load_library(library) } else { Library::open(library) }
    }?)
}

fn build_loops() -> Outcome<Library> {
    let directory = tempfile::tempdir()?;
    let (source, library) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/loops.rs"),
        directory.path().join("loops.so"),
    );
    let options = [
        "--edition=2024",
        "--crate-type=cdylib",
        "-Copt-level=3",
        "-Ctarget-cpu=native",
        source,
        "-o",
    ];
    run(Command::new("rustc").args(options).arg(&library))?;
    // SAFETY: it has no initialisers of its own.
    Ok(unsafe { Library::open(library) }?)
}

/// The nanoseconds that so many calls take, by this thread's clock.
pub fn call(procedure: Procedure, [r, a, b, c]: [usize; 4], mut calls: usize) -> f64 {
    let procedure = black_box(procedure);
    let repeat = || {
        while calls > 0 {
            // SAFETY: the arguments are the arena's, for the case that the procedure was made from.
            unsafe { procedure(r, a, b, c) };
            calls -= 1;
        }
    };
    timed(repeat).0
}

/// What every race needs.
pub struct Track {
    pub runtime: FlangRuntime,
    pub arena: Arena,
    pub python: Option<Python>,
    pub rounds: usize,
}

impl Track {
    pub fn race(
        &mut self,
        group: Group,
        cases: &[&'static Case],
        sizes: &[Size],
    ) -> Outcome<Vec<Row>> {
        let name = |number| format!("case{number}");
        let sources = cases.iter().enumerate().map(|(number, case)| case.source(&name(number)));
        let (source, reductions) = (sources.collect::<String>(), group == Group::Reductions);
        let mut libraries = Vec::new();
        for fast in [false, true] {
            for dialect in [Dialect::Flang, Dialect::Gfortran] {
                let library =
                    (fast || reductions).then(|| build(&source, dialect, fast, &self.runtime));
                libraries.push((library.transpose()?, dialect));
            }
        }
        libraries
            .push(((group == Group::Workloads).then(build_loops).transpose()?, Dialect::Flang));
        let mut rows = Vec::new();
        for (number, case) in cases.iter().enumerate() {
            let mut jits = [
                (Jit::new()?.configure(settings), Route::Kernel),
                (
                    Jit::new()?.configure(|ours| settings(ours).with_wide_vectors(false)),
                    Route::Kernel,
                ),
                (Jit::new()?.with_runtime(&self.runtime), Route::Runtime),
            ];
            let in_runtime = reductions && matches!(case.emit, Emit::Intrinsic(_) | Emit::Dim(..));
            let (symbol, mut entries) = (name(number) + "_", Vec::new());
            for (jit, route) in &mut jits {
                let takes_part = *route == Route::Kernel || in_runtime;
                let procedure =
                    takes_part.then(|| case.define(jit, &symbol, *route)).transpose()?;
                entries.push(procedure.map(|procedure| Entry::Native(procedure, Dialect::Flang)));
            }
            for (library, dialect) in &libraries {
                let address = library.as_ref().and_then(|library| {
                    library
                        .symbol(&symbol)
                        .or(library.symbol(&case.name.to_lowercase().replace([' ', '-'], "_")))
                });
                entries.push(address.map(|address| {
                    // SAFETY: it takes four addresses at most, and ignores any that follow its own.
                    Entry::Native(
                        unsafe { std::mem::transmute::<*const u8, Procedure>(address) },
                        *dialect,
                    )
                }));
            }
            for size in sizes.iter().filter(|size| group.has(**size)) {
                let row = self.time(group, case, *size, entries.clone());
                rows.push(
                    row.map_err(|cause| format!("{}, {} elements: {cause}", case.name, size.name))?,
                );
            }
        }
        Ok(rows)
    }

    fn batch(&mut self, entry: Entry, arrays: &[Array], calls: usize) -> Outcome<f64> {
        match entry {
            Entry::Native(procedure, dialect) => {
                Ok(call(procedure, self.arena.arguments(arrays, dialect), calls))
            }
            Entry::Python(rival) => self.python.as_mut().ok_or("no Python")?.time(rival, calls),
        }
    }

    fn time(
        &mut self,
        group: Group,
        case: &'static Case,
        size: Size,
        mut entries: Vec<Option<Entry>>,
    ) -> Outcome<Row> {
        let arrays = self.arena.fill(case.operands(), size.shape)?;
        if let Some(python) = &mut self.python {
            let able = python.prepare(case, &arrays)?;
            entries.extend([NUMBA, NUMEXPR].map(|rival| {
                let wanted = rival == NUMBA || group == Group::Expressions;
                (wanted && able.iter().any(|name| name == rival)).then_some(Entry::Python(rival))
            }));
        }
        let result = &arrays[0];
        let (start, mut first, mut batches) = (self.arena.of(result).to_vec(), None, Vec::new());
        for (contender, entry) in entries.into_iter().enumerate() {
            let Some(entry) = entry else { continue };
            self.arena.of(result).copy_from_slice(&start);
            self.batch(entry, &arrays, 1)?;
            let found = numbers(self.arena.of(result), result.ty);
            if !agree(result, first.get_or_insert_with(|| found.clone()), &found) {
                return Err(format!("{} gives another result", NAMES[contender]).into());
            }
            let mut calls = 1;
            while size != LARGE && self.batch(entry, &arrays, calls)? < BATCH {
                calls *= 2;
            }
            batches.push((contender, entry, calls));
        }
        let mut row = Row {
            group,
            case,
            size,
            times: [f64::INFINITY; NAMES.len()],
            plain: None,
            in_rows: None,
        };
        let gaps = |(_, _, layout)| matches!(layout, Layout::Strided | Layout::Transposed);
        let unread = usize::from(case.mentions('r') == 1);
        let read = arrays[unread..].iter().map(|array| array.bytes).sum();
        for _ in 0..self.rounds * if size == LARGE { 1 } else { 4 } {
            for &(contender, entry, calls) in &batches {
                let time = self.batch(entry, &arrays, calls)? / calls as f64;
                row.times[contender] = row.times[contender].min(time);
            }
            if group == Group::Workloads && arrays.iter().any(|array| array.dimensions.len() == 2) {
                let (in_rows, (_, entry, calls)) =
                    (Vec::from_iter(arrays.iter().map(Array::in_rows)), batches[KERNEL]);
                let time = self.batch(entry, &in_rows, calls)? / calls as f64;
                row.in_rows = Some(row.in_rows.map_or(time, |least| least.min(time)));
            }
            if size == LARGE && !case.operands().any(gaps) {
                let time = timed(|| black_box(self.arena.stream(read, result.bytes))).0;
                row.plain = Some(row.plain.map_or(time, |least| least.min(time)));
            }
        }
        let usual = |x: &f64| *x == 0.0 || (*x as f32).is_normal();
        if size != LARGE && !numbers(self.arena.of(result), result.ty).iter().all(usual) {
            return Err("repeating it makes numbers that are slow to compute with".into());
        }
        Ok(row)
    }
}

fn agree(result: &Array, expected: &[f64], found: &[f64]) -> bool {
    let tolerance = match result.ty {
        ty if matches!(ty.category(), Category::Integer | Category::Logical) => 0.0,
        // A rival's sum of 8 million terms, in order.
        ElementType::REAL4 if result.dimensions.is_empty() => 1e-2,
        ElementType::REAL4 => 1e-5,
        _ => 1e-9,
    };
    expected.iter().zip(found).all(|(x, y)| (x - y).abs() <= tolerance * x.abs().max(1.0))
}
