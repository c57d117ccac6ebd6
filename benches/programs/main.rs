//! `fortlift run` against Flang: the time from source to output, the speed of the code, and how
//! the cost of compiling grows. Rivals take turns, and each figure is a median of elapsed times.
//!
//! `cargo bench --bench programs [-- startup|compute|loops|compilation|growth]`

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

fn sources() -> Outcome<Vec<(String, String)>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(format!("{ROOT}/benches/programs"))? {
        names.extend(entry?.file_name().to_string_lossy().strip_suffix(".f90").map(String::from));
    }
    names.sort();
    Ok(names
        .into_iter()
        .map(|name| (format!("{ROOT}/benches/programs/{name}.f90"), name))
        .collect())
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|it| it.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// The first run fills the cache, so the others compile nothing.
fn compute() -> Outcome {
    println!(
        "| Program | `flang -O0` | `flang -O2` | `fortlift run -O` | Speed against `-O2` |\n|---|---|---|---|---|"
    );
    let mut ratios = Vec::new();
    for (source, name) in &sources()? {
        cost(&[FLANG, "-O0", "-o", "plain", source])?;
        cost(&[FLANG, "-O2", "-o", "optimised", source])?;
        let ours = [FORTLIFT, "run", "-w", "-O", source];
        let start = Instant::now();
        let (expected, plain) = (Command::new("./plain").output()?, start.elapsed().as_millis());
        if Command::new(FORTLIFT).args(&ours[1..]).output()? != expected {
            return Err(format!("{name} does not do what Flang's build does").into());
        }
        let [theirs, ours] = race(5, [&["./optimised"], &ours])?.map(|it| it.milliseconds);
        ratios.push(theirs / ours);
        println!("| {name} | {plain} ms | {theirs:.0} ms | {ours:.0} ms | {:.2} |", theirs / ours);
    }
    println!("| geometric mean | | | | {:.2} |", geometric_mean(&ratios));
    Ok(())
}

/// Each line that a program of `loops` prints: a name, nanoseconds, and a sum of the results.
fn timings(command: &[&str]) -> Outcome<Vec<(String, f64, f64)>> {
    let text = String::from_utf8(Command::new(command[0]).args(&command[1..]).output()?.stdout)?;
    let timing = |line: &str| match Vec::from_iter(line.split('|'))[..] {
        [name, time, sum] => Ok((name.into(), time.parse()?, sum.trim().parse()?)),
        _ => Err(format!("{command:?} printed {line}").into()),
    };
    text.lines().map(timing).collect()
}

fn loops() -> Outcome {
    for kind in ["statements", "nests"] {
        let [timing, cases] =
            ["timing", kind].map(|it| format!("{ROOT}/benches/programs/loops/{it}.f90"));
        for (compiler, program) in [(FLANG, "by_flang"), ("gfortran", "by_gfortran")] {
            cost(&[
                compiler,
                "-O3",
                "-march=native",
                "-ffast-math",
                "-o",
                program,
                &timing,
                &cases,
            ])?;
        }
        let commands = [
            &["./by_flang"][..],
            &["./by_gfortran"],
            &[FORTLIFT, "run", "-Ofast", &timing, &cases],
        ];
        let rounds = (0..15).map(|_| commands.iter().map(|it| timings(it)).collect());
        let rounds: Vec<Vec<_>> = rounds.collect::<Outcome<_>>()?;
        println!(
            "| Of the {kind} | flang | gfortran | `fortlift run -Ofast` | Speed against the faster |\n|---|---|---|---|---|"
        );
        let mut ratios = Vec::new();
        for (case, (name, _, expected)) in rounds[0][0].iter().enumerate() {
            if rounds[0][2].get(case).is_none_or(|it| (it.2 / expected - 1.0).abs() > 1e-6) {
                return Err(format!("{name} does not give what Flang's build does").into());
            }
            let [flang, gfortran, ours] = [0, 1, 2]
                .map(|rival| rounds.iter().map(|it| it[rival][case].1).fold(f64::MAX, f64::min));
            ratios.push(flang.min(gfortran) / ours);
            println!(
                "| {name} | {flang:.0} ns | {gfortran:.0} ns | {ours:.0} ns | {:.2} |",
                ratios[case]
            );
        }
        println!("| geometric mean | | | | {:.2} |\n", geometric_mean(&ratios));
    }
    Ok(())
}

/// From FIR to machine code, for all the programs together. Flang's is its whole time less its front end's.
fn compilation() -> Outcome {
    fs::write("empty.f90", "end\n")?;
    cost(&[&EMIT_FIR[..], &["-o", "empty.fir", "empty.f90"]].concat())?;
    let (mut ours, mut theirs) = (0.0, 0.0);
    for (source, _) in &sources()? {
        let compile = |file| [FORTLIFT, "run", "-O", "--no-cache", "--emit", "clif", file];
        let [front, whole, own, idle] = race(
            3,
            [
                &[&EMIT_FIR[..], &["-o", "p.fir", source]].concat(),
                &[FLANG, "-fc1", "-O2", "-emit-obj", "-o", "p.o", source],
                &compile("p.fir"),
                &compile("empty.fir"),
            ],
        )?
        .map(|it| it.milliseconds);
        (ours, theirs) = (ours + own - idle, theirs + whole - front);
    }
    println!("| `flang -O2` after its front end | `fortlift run -O` | Share |\n|---|---|---|");
    println!("| {theirs:.0} ms | {ours:.0} ms | {:.2} |", ours / theirs);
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
        let [plain, optimised] = race(
            3,
            [
                &[FORTLIFT, "run", "--no-cache", "p.fir"],
                &[FORTLIFT, "run", "--no-cache", "-O", "p.fir"],
            ],
        )?;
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
    for (name, measure) in [
        ("startup", startup as fn() -> Outcome),
        ("compute", compute),
        ("loops", loops),
        ("compilation", compilation),
        ("growth", growth),
    ] {
        if chosen.as_ref().is_none_or(|chosen| chosen == name) {
            measure()?;
            println!();
        }
    }
    Ok(())
}
