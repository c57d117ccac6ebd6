//! What `Program` costs: a checked call against a direct one and f2py's, and the time from source to
//! the first result. `docs/performance.md` has the figures.

use std::process::Command;
use std::time::Instant;
use std::{env, ffi::c_void, fs, hint::black_box, path::Path};

use fortlift::host::BorrowedArray;
use fortlift::program::{Closure, Program};

#[path = "speed/clock.rs"]
mod clock;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const SOURCE: &str = "module heat
contains
  real(8) function assumed(u, omega, n)
    real(8), intent(inout) :: u(:)
    real(8), intent(in) :: omega
    integer, intent(in) :: n
    u(n) = u(1) * omega
    assumed = u(n)
  end function
  real(8) function explicit(u, omega, n)
    integer, intent(in) :: n
    real(8), intent(inout) :: u(n)
    real(8), intent(in) :: omega
    u(n) = u(1) * omega
    explicit = u(n)
  end function
  real(8) function repeated(f, n)
    real(8), external :: f
    integer, intent(in) :: n
    real(8) :: x
    x = 0
    do i = 1, n
      x = f(x)
    end do
    repeated = x
  end function
end module
";

const TURNS: i32 = 20_000;
const FIRST_RESULT: &str = "import heat, numpy
assert heat.heat.assumed(numpy.ones(4), 0.25, 4) == 0.25";
const TIMES: &str = "import heat, numpy, time, timeit
names = dict(vars(heat.heat), u=numpy.ones(4), f=lambda x: x + 1)
for call, turns in ('assumed(u, 0.25, 4)', 20000), ('explicit(u, 0.25, 4)', 20000), ('repeated(f, 20000)', 1):
    print(min(timeit.repeat(call, timer=time.thread_time, number=turns, repeat=100, globals=names)) / 2e-5)";

fn main() -> Outcome {
    if env::args().any(|argument| argument == "--first-result") {
        let assumed = Program::builder().file("heat.f90").compile()?.procedure("assumed")?;
        // SAFETY: the array has four elements.
        let result: f64 = unsafe { assumed.call((&mut [1.0; 4], 0.25, 4)) }?;
        assert_eq!(result, 0.25);
        return Ok(());
    }
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("heat.f90"), SOURCE)?;
    let python = env::var("FORTLIFT_PYTHON").unwrap_or("python3".into());
    let run = |program: &str, arguments: &[&str]| run_in(directory.path(), program, arguments);
    let this = env::current_exe()?.display().to_string();
    let ours = clock::least(5, || wall(|| run(&this, &["--first-result"])))?;
    let f2py = clock::least(3, || {
        wall(|| {
            run(&python, &["-m", "numpy.f2py", "-c", "heat.f90", "-m", "heat"])?;
            run(&python, &["-c", FIRST_RESULT])
        })
    })?;
    let theirs =
        run(&python, &["-c", TIMES])?.lines().map(str::parse).collect::<Result<Vec<f64>, _>>()?;

    println!("| Work | Direct | fortlift | f2py | f2py takes |\n|---|---|---|---|---|");
    let row = |name: &str, direct: Option<f64>, ours: f64, theirs: f64| {
        let ([ours_shown, theirs_shown], direct) =
            ([ours, theirs].map(clock::show), direct.map(clock::show));
        println!(
            "| {name} | {} | {ours_shown} | {theirs_shown} | {:.1}× |",
            direct.unwrap_or("–".into()),
            theirs / ours
        );
    };
    let program = Program::builder().file(directory.path().join("heat.f90")).compile()?;
    let mut u = [1.0; 4];
    for (name, shape, theirs) in [("assumed", ":", theirs[0]), ("explicit", "n", theirs[1])] {
        let procedure = program.procedure(name)?;
        // SAFETY: these are its arguments, and the array has four elements.
        let (direct, checked) = unsafe {
            let code: extern "C" fn(*const c_void, &f64, &i32) -> f64 =
                std::mem::transmute(procedure.address()?);
            let (data, described) = (u.as_ptr().cast(), BorrowedArray::from(&mut u[..]));
            let array = if shape == ":" { described.as_ptr() } else { data };
            let direct = each(TURNS, || Ok(black_box(code)(array, &0.25, &4)))?;
            (direct, each(TURNS, || Ok(procedure.call(black_box((&mut u[..], 0.25, 4)))?))?)
        };
        row(&format!("a call with two scalars and `u({shape})`"), Some(direct), checked, theirs);
    }
    let (repeated, closure) = (program.procedure("repeated")?, Closure::new(|x: f64| x + 1.0));
    // SAFETY: it only calls the closure.
    let callbacks = each(1, || Ok(unsafe { repeated.call((&closure, TURNS)) }?))?;
    row("a call back, with one scalar", None, callbacks / f64::from(TURNS), theirs[2]);
    row("from source to the first result", None, ours, f2py);
    Ok(())
}

/// The least time of one call, in nanoseconds.
fn each(turns: i32, mut call: impl FnMut() -> Outcome<f64>) -> Outcome<f64> {
    let least = clock::least(100, || {
        let (time, outcome) =
            clock::timed(|| (0..turns).try_for_each(|_| call().map(|it| _ = black_box(it))));
        outcome.map(|()| time)
    })?;
    Ok(least / f64::from(turns))
}

fn wall(work: impl FnOnce() -> Outcome<String>) -> Outcome<f64> {
    let start = Instant::now();
    work().map(|_| start.elapsed().as_nanos() as f64)
}

fn run_in(directory: &Path, program: &str, arguments: &[&str]) -> Outcome<String> {
    let output = Command::new(program).args(arguments).current_dir(directory).output()?;
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout)?),
        false => {
            Err(format!("{program} {arguments:?}: {}", String::from_utf8_lossy(&output.stderr))
                .into())
        }
    }
}
