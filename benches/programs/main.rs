//! `fortlift run` against Flang: the time from source to output, the speed of the code, and how
//! the cost of compiling grows. Rivals take turns, and each figure is a median of elapsed times.
//!
//! `cargo bench --bench programs [-- startup|compute|growth]`

use std::{
    env,
    error::Error,
    fs,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const FORTLIFT: &str = env!("CARGO_BIN_EXE_fortlift");
const FLANG: &str = "flang-22";
const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const EMIT_FIR: [&str; 5] = [FLANG, "-fc1", "-emit-fir", "-mmlir", "--mlir-print-op-generic"];
const OWN_TYPES_ONLY: [&str; 2] = ["-mmlir", "--skip-external-rtti-definition"];

#[derive(Clone, Copy, Default)]
struct Cost {
    milliseconds: f64,
    megabytes: f64,
}

/// Runs a command, and gives its time and the most memory that it or a child used.
fn cost(command: &[&str]) -> Outcome<Cost> {
    let start = Instant::now();
    let child = Command::new(command[0])
        .args(&command[1..])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and the child is ours to wait for.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage);
        usage
    };
    if status != 0 {
        return Err(format!("{command:?} failed").into());
    }
    Ok(Cost {
        milliseconds: start.elapsed().as_secs_f64() * 1e3,
        megabytes: usage.ru_maxrss as f64 / 1024.0,
    })
}

fn race<const N: usize>(rounds: usize, commands: [&[&str]; N]) -> Outcome<[Cost; N]> {
    let mut samples = [(); N].map(|()| Vec::new());
    for _ in 0..rounds {
        for (command, samples) in commands.iter().zip(&mut samples) {
            samples.push(cost(command)?);
        }
    }
    Ok(samples.map(|mut samples| {
        samples.sort_by(|a, b| a.milliseconds.total_cmp(&b.milliseconds));
        samples[rounds / 2]
    }))
}

fn startup() -> Outcome {
    fs::write("hello.f90", "print *, 'hello'\nend\n")?;
    println!(
        "| Program | `flang -O0`: compile, link, run | `fortlift run` | Flang's front end |\n|---|---|---|---|"
    );
    let examples =
        ["integrate", "heat", "shapes"].map(|name| format!("{ROOT}/examples/{name}.f90"));
    for source in ["hello.f90"].into_iter().chain(examples.iter().map(String::as_str)) {
        let front_end = [&EMIT_FIR[..], &OWN_TYPES_ONLY, &["-o", "-", source]].concat();
        let [build, run, ours, front] = race(
            31,
            [
                &[FLANG, "-O0", source],
                &["./a.out"],
                &[FORTLIFT, "run", "--no-cache", source],
                &front_end,
            ],
        )?;
        let whole = build.milliseconds + run.milliseconds;
        let share = |part: Cost| {
            format!("{:.0} ms, {:.0}%", part.milliseconds, 100.0 * part.milliseconds / whole)
        };
        let name = Path::new(source).file_name().unwrap_or_default().display();
        println!("| {name} | {whole:.0} ms | {} | {} |", share(ours), share(front));
    }
    Ok(())
}

fn compute() -> Outcome {
    println!(
        "| Program | `flang -O0` | `fortlift run -O` | `fortlift run` | `flang -O2` |\n|---|---|---|---|---|"
    );
    let mut sources = Vec::new();
    for entry in fs::read_dir(format!("{ROOT}/benches/programs"))? {
        sources.extend(entry?.file_name().to_string_lossy().strip_suffix(".f90").map(String::from));
    }
    sources.sort();
    for name in sources {
        let source = &format!("{ROOT}/benches/programs/{name}.f90");
        cost(&[FLANG, "-O0", "-o", "plain", source])?;
        cost(&[FLANG, "-O2", "-o", "optimised", source])?;
        cost(&[&EMIT_FIR[..], &["-o", "p.fir", source]].concat())?;
        let optimised = [FORTLIFT, "run", "-O", "p.fir"];
        if Command::new(FORTLIFT).args(&optimised[1..]).output()?
            != Command::new("./plain").output()?
        {
            return Err(format!("{name} does not do what Flang's build does").into());
        }
        let [plain, rest @ ..] =
            race(5, [&["./plain"], &optimised, &[FORTLIFT, "run", "p.fir"], &["./optimised"]])?;
        let against = |cost: Cost| {
            format!("{:.0} ms, {:.2}×", cost.milliseconds, plain.milliseconds / cost.milliseconds)
        };
        let rest = rest.map(against);
        println!("| {name} | {:.0} ms | {} |", plain.milliseconds, rest.join(" | "));
        if name == "statistics" {
            let [fast] = race(5, [&[&optimised[..], &["--reassociate"]].concat()])?;
            println!("| {name}, `--reassociate` | | {} | | |", against(fast));
        }
    }
    Ok(())
}

/// A program of about that many lines, in procedures of about `each` lines.
fn generated(lines: usize, each: usize) -> String {
    let passage = |n: usize| {
        format!(
            "do i = 1, 9\n  if (v(i) > {n}) then\n    v(i) = v(i + 1) - k\n  else\n    k = mod(k + v(i)*{n}, 97)\n  \
                 end if\nend do\nx = x/2 + k\ncall use(v(2::2), x)\nif (k < 0) print *, k, x\n"
        )
    };
    let mut text =
        "module m\ncontains\nsubroutine use(w, x)\ninteger :: w(:)\nx = x + w(1)\nend subroutine\n"
            .to_owned();
    for number in 0..lines / each {
        let body: String = (0..each / 10).map(passage).collect();
        text += &format!(
            "subroutine s{number}()\ninteger :: v(10)\nv = 1; k = 1; x = 0\n{body}end subroutine\n"
        );
    }
    text + "end module\nuse m\ncall s0()\nend\n"
}

fn growth() -> Outcome {
    println!(
        "| Lines | Procedures | FIR | `fortlift run` | `fortlift run -O` | Flang's front end |\n|---|---|---|---|---|---|"
    );
    for (lines, each) in [(10_000, 100), (100_000, 100), (10_000, 10_000), (100_000, 100_000)] {
        fs::write("p.f90", generated(lines, each))?;
        let front = cost(&[&EMIT_FIR[..], &["-o", "p.fir", "p.f90"]].concat())?;
        let [plain, optimised] =
            race(3, [&[FORTLIFT, "run", "p.fir"], &[FORTLIFT, "run", "-O", "p.fir"]])?;
        let costs = [plain, optimised, front]
            .map(|cost| format!("{:.2} s, {:.0} MB", cost.milliseconds / 1e3, cost.megabytes));
        println!(
            "| {lines} | {} | {} MB | {} |",
            lines / each,
            fs::metadata("p.fir")?.len() >> 20,
            costs.join(" | ")
        );
    }
    Ok(())
}

fn main() -> Outcome {
    let directory = tempfile::tempdir()?;
    env::set_current_dir(&directory)?;
    let chosen = env::args().skip(1).find(|argument| !argument.starts_with('-'));
    for (name, measure) in
        [("startup", startup as fn() -> Outcome), ("compute", compute), ("growth", growth)]
    {
        if chosen.as_ref().is_none_or(|chosen| chosen == name) {
            measure()?;
            println!();
        }
    }
    Ok(())
}
