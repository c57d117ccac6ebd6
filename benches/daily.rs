//! `fortlift run` on a project that is being edited, and the cost of its checks.
//!
//! `cargo bench --bench daily [-- checks | reruns [MAIN SOURCE...]]`. Without files, `reruns` makes up a
//! project. A project runs in `FORTLIFT_DIRECTORY`, if that is set.

use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, time::Instant};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const ROUNDS: usize = 5;

/// In seconds. The processor's time is that of all cores, and other work disturbs it less.
#[derive(Clone, Copy)]
struct Cost {
    elapsed: f64,
    processor: f64,
}

impl Cost {
    fn of(work: impl FnOnce() -> Outcome) -> Outcome<Self> {
        let used = || {
            // SAFETY: zeros are a valid `rusage`, which the call fills in.
            let usage = unsafe {
                let mut usage: libc::rusage = std::mem::zeroed();
                libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
                usage
            };
            [usage.ru_utime, usage.ru_stime]
                .iter()
                .map(|it| it.tv_sec as f64 + it.tv_usec as f64 / 1e6)
                .sum::<f64>()
        };
        let (start, before) = (Instant::now(), used());
        work().map(|()| Self { elapsed: start.elapsed().as_secs_f64(), processor: used() - before })
    }

    /// The least of each, with the rivals taking turns.
    fn race<const N: usize>(
        rounds: usize,
        rivals: [&dyn Fn() -> Outcome; N],
    ) -> Outcome<[Self; N]> {
        let mut least = [Self { elapsed: f64::INFINITY, processor: f64::INFINITY }; N];
        for _ in 0..rounds {
            for (least, rival) in least.iter_mut().zip(rivals) {
                let Self { elapsed, processor } = Self::of(rival)?;
                *least = Self {
                    elapsed: least.elapsed.min(elapsed),
                    processor: least.processor.min(processor),
                };
            }
        }
        Ok(least)
    }
}

fn run(command: &mut Command) -> Outcome {
    let status =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status()?;
    status.success().then_some(()).ok_or_else(|| format!("{command:?} failed").into())
}

/// With a cache in the current directory.
fn fortlift() -> Outcome<Command> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fortlift"));
    command.arg("run").env("XDG_CACHE_HOME", path::absolute("cache")?);
    Ok(command)
}

fn main() -> Outcome {
    let arguments: Vec<_> = env::args().skip(1).filter(|it| it != "--bench").collect();
    let files = arguments.iter().skip(1).map(path::absolute).collect::<Result<Vec<_>, _>>()?;
    let scratch = tempfile::tempdir()?;
    env::set_current_dir(scratch.path())?;
    // This links the runtime, which is done once for a user.
    fs::write("empty.f90", "end")?;
    run(fortlift()?.arg("empty.f90"))?;
    let wants = |name: &str| arguments.first().is_none_or(|it| it == name);
    if wants("reruns") {
        reruns(&if files.is_empty() { generate()? } else { files })?;
    }
    if wants("checks") { checks() } else { Ok(()) }
}

/// Forty modules of 25 procedures, each of which uses two earlier ones. The main program comes first.
fn generate() -> Outcome<Vec<PathBuf>> {
    let mut files = vec![(
        "main".to_owned(),
        "use m39\ntype(t39) x\ncall s39_0(x, 3)\nprint *, x%a\nend\n".to_owned(),
    )];
    for m in 0..40 {
        let used = if m > 0 { vec![m / 2, m / 3] } else { vec![] };
        let uses: String =
            used.iter().map(|it| format!("use m{it}, only: t{it}, s{it}_0\n")).collect();
        let mut text = format!(
            "module m{m}\n{uses}type t{m}\nreal(8), allocatable :: a(:)\nend type\ncontains\n"
        );
        for s in 0..25 {
            let inner = used.first().map(|it| {
                format!("block\ntype(t{it}) y\ncall s{it}_0(y, n)\nx%a = x%a + y%a\nend block\n")
            });
            text += &format!(
                "subroutine s{m}_{s}(x, n)\ntype(t{m}) x\nx%a = [(i * {s}.5d0, i = 1, n)]\n{}do i = 2, n\n\
                 if (x%a(i) > {m}) x%a(i) = x%a(i - 1) + sqrt(x%a(i))\nend do\nend subroutine\n",
                inner.unwrap_or_default()
            );
        }
        files.push((format!("m{m}"), text + "end module\n"));
    }
    let write = |(name, text): (String, String)| {
        let path = path::absolute(name + ".f90")?;
        Ok(fs::write(&path, text).map(|()| path)?)
    };
    files.into_iter().map(write).collect()
}

fn reruns(files: &[PathBuf]) -> Outcome {
    let (original, sources) = files.split_first().ok_or("there is no main program")?;
    let main = path::absolute("edited")?.with_extension(original.extension().unwrap_or_default());
    let directory =
        env::var_os("FORTLIFT_DIRECTORY").map_or_else(env::current_dir, path::absolute)?;
    // Each edit moves every line, and so changes the machine code's positions too.
    let text = std::cell::RefCell::new(fs::read_to_string(original)?);
    let edit = || {
        text.borrow_mut().insert(0, '\n');
        fs::write(&main, &*text.borrow())
    };
    edit()?;
    fs::create_dir("native")?;
    let compile = |file: &Path| {
        // Two directories may have files of one name.
        let object = format!("{}.o", sources.iter().take_while(|it| *it != file).count());
        run(Command::new("flang-22")
            .args(["-O0", "-c", "-o", &object])
            .arg(file)
            .current_dir("native"))
    };
    let (mut waiting, mut ordered) = (sources.to_vec(), Vec::new());
    while !waiting.is_empty() {
        let before = ordered.len();
        ordered.extend(waiting.extract_if(.., |file| compile(file).is_ok()));
        (ordered.len() > before).then_some(()).ok_or("Flang cannot compile the project")?;
    }
    let finish = || -> Outcome {
        compile(&main)?;
        let objects = fs::read_dir("native")?.flatten().map(|it| it.path());
        run(Command::new("flang-22")
            .args(objects.filter(|it| it.extension().is_some_and(|it| it == "o"))))?;
        run(Command::new(path::absolute("a.out")?).current_dir(&directory))
    };
    let ours = || run(fortlift()?.args(sources).arg(&main).current_dir(&directory));
    let [whole, first] = Cost::race(
        2,
        [&|| ordered.iter().try_for_each(|file| compile(file)).and_then(|()| finish()), &|| {
            fs::remove_dir_all("cache/fortlift/builds").map_err(Into::into).and_then(|()| ours())
        }],
    )?;
    let [last, edited, same] =
        Cost::race(ROUNDS, [&finish, &|| edit().map_err(Into::into).and_then(|()| ours()), &ours])?;
    println!(
        "| Run | `flang -O0` | `fortlift run` | Share | Of processor time |\n|---|---|---|---|---|"
    );
    for (name, theirs, ours) in [
        ("first", whole, first),
        ("main program edited", last, edited),
        ("nothing changed", last, same),
    ] {
        let shares = (ours.elapsed / theirs.elapsed, ours.processor / theirs.processor);
        println!(
            "| {name} | {:.2} s | {:.3} s | {:.2} | {:.2} |",
            theirs.elapsed, ours.elapsed, shares.0, shares.1
        );
    }
    Ok(())
}

/// By processor time, with the code from the cache.
fn checks() -> Outcome {
    let sources = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/programs"))?;
    let mut sources: Vec<_> = sources.flatten().map(|it| it.path()).collect();
    sources.retain(|it| it.extension().is_some_and(|it| it == "f90"));
    sources.sort();
    println!(
        "| Program | `-O` | With `-fcheck=all` | Of `gfortran -O2 -fcheck=all` |\n|---|---|---|---|"
    );
    let mut ratios = [Vec::new(), Vec::new()];
    for source in &sources {
        run(Command::new("gfortran")
            .args(["-O2", "-fcheck=all", "-ffree-line-length-none"])
            .arg(source))?;
        // gfortran 12 raises a false alarm in one.
        let has_rival = run(&mut Command::new("./a.out")).is_ok();
        let [plain, checked, theirs] = Cost::race(
            3,
            [
                &|| run(fortlift()?.arg("-O").arg(source)),
                &|| run(fortlift()?.args(["-O", "-fcheck=all"]).arg(source)),
                &|| if has_rival { run(&mut Command::new("./a.out")) } else { Ok(()) },
            ],
        )?
        .map(|it| it.processor);
        let name = source.file_stem().unwrap_or_default().display();
        let share = if has_rival { format!("{:.2}×", checked / theirs) } else { "–".into() };
        println!("| {name} | {:.0} ms | {:.2}× | {share} |", plain * 1e3, checked / plain);
        ratios[0].push(checked / plain);
        ratios[1].extend(has_rival.then(|| checked / theirs));
    }
    let [own, theirs] =
        ratios.map(|all| (all.iter().map(|it| it.ln()).sum::<f64>() / all.len() as f64).exp());
    println!("| geometric mean | | {own:.2}× | {theirs:.2}× |");
    Ok(())
}
