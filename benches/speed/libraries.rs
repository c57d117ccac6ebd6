//! Elementary functions against glibc's vector ones, and `MATMUL` against OpenBLAS.

use std::{env, fs, process::Command};

use fortlift::host::{Jit, Library};
use fortlift::{Expression, Route};

use crate::Outcome;
use crate::arrays::{Dialect, Layout::Matrix, numbers};
use crate::case::{Case, Emit::Assign, Procedure, case};
use crate::clock::{show, timed};
use crate::contenders::{Track, call, run, settings};
use crate::report::{Goal, times};

type Value = fn([&Expression; 5]) -> Expression;

/// Our time and a rival's for one call. `theirs` gets the addresses of the elements.
fn race(
    track: &mut Track,
    case: &Case,
    shape: [usize; 2],
    calls: usize,
    theirs: &dyn Fn(&[*mut f64]),
) -> Outcome<[f64; 2]> {
    let mut jit = Jit::new()?.configure(settings);
    let (ours, arrays): (Procedure, _) =
        (case.define(&mut jit, "ours", Route::Kernel)?, track.arena.fill(case.operands(), shape)?);
    if case.name == "LOG" {
        track.arena.of(&arrays[1]).chunks_mut(8).for_each(|number| number[7] &= 0x7f);
    }
    let arguments = track.arena.arguments(&arrays, Dialect::Flang);
    let addresses =
        Vec::from_iter(arrays.iter().map(|array| track.arena.of(array).as_mut_ptr().cast()));
    let mut least = [f64::INFINITY; 2];
    for _ in 0..track.rounds * if calls > 1 { 4 } else { 1 } {
        let (own, result) =
            (call(ours, arguments, calls), numbers(track.arena.of(&arrays[0]), arrays[0].ty));
        least = [
            least[0].min(own),
            least[1].min(timed(|| (0..calls).for_each(|_| theirs(&addresses))).0),
        ];
        if numbers(track.arena.of(&arrays[0]), arrays[0].ty)
            .iter()
            .zip(result)
            .any(|(x, y)| (x - y).abs() > 1e-10)
        {
            return Err(format!("{}: the library gives another result", case.name).into());
        }
    }
    Ok(least.map(|time| time / calls as f64))
}

fn goal(measure: &str, [ours, theirs]: [f64; 2], least: f64) -> Goal {
    Goal::at_least(measure, (theirs / ours, least), times).noting(format!(
        "{} against {}",
        show(ours),
        show(theirs)
    ))
}

/// GCC calls those functions from a loop, at the width that it is told to prefer.
pub fn function_goals(track: &mut Track) -> Outcome<Vec<Goal>> {
    let directory = tempfile::tempdir()?;
    let body = |name| {
        format!(
            "void {name}_all(double *restrict r, double *a, long n) {{ for (long i = 0; i < n; i++) r[i] = {name}(a[i]); }}\n"
        )
    };
    fs::write(
        directory.path().join("loops.c"),
        ["exp", "log", "sin"]
            .map(body)
            .iter()
            .fold("#include <math.h>\n".to_owned(), |all, it| all + it),
    )?;
    let mut libraries = Vec::new();
    for bits in [256, 512] {
        let (width, name) = (format!("-mprefer-vector-width={bits}"), format!("{bits}.so"));
        run(Command::new("gcc").current_dir(&directory).args([
            "-O3",
            "-march=native",
            "-ffast-math",
            &width,
            "-fPIC",
            "-c",
            "loops.c",
        ]))?;
        run(Command::new("gcc")
            .current_dir(&directory)
            .args(["-shared", "loops.o", "-lm", "-o", &name]))?;
        // SAFETY: it has no initialisers.
        libraries.push(unsafe { Library::open(directory.path().join(name)) }?);
    }
    let functions: [(_, Value); 3] =
        [("EXP", |it| it[1].exp()), ("LOG", |it| it[1].log()), ("SIN", |it| it[1].sin())];
    let mut goals = Vec::new();
    for (name, value) in functions {
        let mut least = [f64::INFINITY; 2];
        for library in &libraries {
            let address = library
                .symbol(&format!("{}_all", name.to_lowercase()))
                .ok_or("a loop is missing")?;
            // SAFETY: that is its type.
            let theirs = unsafe {
                std::mem::transmute::<*const u8, extern "C" fn(*mut f64, *mut f64, usize)>(address)
            };
            let times =
                race(track, &case(name, "r = a", "", Assign(value)), [2048, 1], 200, &|it| {
                    theirs(it[0], it[1], 2048)
                })?;
            least = [0, 1].map(|which| least[which].min(times[which]));
        }
        goals.push(goal(
            &format!("{name} of 2,048 `REAL(8)`, against glibc's vector function"),
            least,
            0.9,
        ));
    }
    Ok(goals)
}

type Dgemm = extern "C" fn(
    &u8,
    &u8,
    &i32,
    &i32,
    &i32,
    &f64,
    *mut f64,
    &i32,
    *mut f64,
    &i32,
    &f64,
    *mut f64,
    &i32,
    usize,
    usize,
);

pub fn product_goals(track: &mut Track) -> Outcome<Vec<Goal>> {
    let path = env::var_os("FORTLIFT_OPENBLAS").unwrap_or("libopenblas.so.0".into());
    // SAFETY: it is OpenBLAS.
    let Ok(library) = (unsafe { libloading::Library::new(&path) }) else {
        eprintln!("OpenBLAS is not installed, so MATMUL is not compared with it.");
        return Ok(Vec::new());
    };
    // SAFETY: those are their types.
    let (dgemm, version) = unsafe {
        library.get::<extern "C" fn(i32)>("openblas_set_num_threads")?(1);
        let settings = std::ffi::CStr::from_ptr(library
            .get::<extern "C" fn() -> *const _>("openblas_get_config")?(
        ));
        (
            *library.get::<Dgemm>("dgemm_")?,
            Vec::from_iter(settings.to_str()?.split(' ').take(2)).join(" "),
        )
    };
    let product = case("MATMUL", "r = matmul(a, b)", "", Assign(|[_, a, b, ..]| a.matmul(b)))
        .laid("rab", Matrix);
    let sizes = [(64, 50), (512, 1), (2048, 1)].into_iter().map(|(n, calls): (i32, _)| {
        let theirs = |it: &[*mut f64]| {
            dgemm(&b'N', &b'N', &n, &n, &n, &1.0, it[1], &n, it[2], &n, &0.0, it[0], &n, 1, 1)
        };
        let times = race(track, &product, [n as usize; 2], calls, &theirs)?;
        Ok(goal(
            &format!("`REAL(8)` MATMUL of {n} square, against one thread of {version}"),
            times,
            0.85,
        ))
    });
    sizes.collect()
}
