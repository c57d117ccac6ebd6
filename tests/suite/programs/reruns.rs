//! The cache of each source's FIR and machine code.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::{fs, path::PathBuf, process::Command, process::Stdio};

use super::{Scratch, command::with_wrapper, flang};
use crate::support::{FLANG, Outcome, RUNTIME, Suite, jit, output, seeds};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]:
        only_what_has_changed_is_read_again,
        random_edits_are_never_stale,
        machine_code_is_never_stale_even_after_kills,
        warnings_are_shown_once,
        damage_and_company_do_no_harm,
        the_oldest_entries_go,
    );
}

const PROJECT: [(&str, &str); 3] = [
    (
        "low.f90",
        "module low\ninteger, parameter :: n = 1\ncontains\nfunction k()\nk = 10\nend function\nend",
    ),
    ("high.f90", "module high\nuse low\ninteger, parameter :: m = 100*n\nend"),
    ("p.f90", "use high\nprint '(i0)', m + k()\nend"),
];

/// Gives a command a cache of the directory's own, which starts with the runtime that is linked already.
fn cached(scratch: &Scratch, mut command: Command) -> Outcome<Command> {
    let (root, runtime) = (scratch.path().join(".cache/fortlift"), jit::runtime(22)?);
    if let Some((linked, name)) =
        runtime.cache().and_then(|it| Some((it, it.file_name()?))).filter(|_| !root.exists())
    {
        fs::create_dir_all(&root)?;
        symlink(linked, root.join(name))?;
    }
    command.env("XDG_CACHE_HOME", scratch.path().join(".cache"));
    Ok(command)
}

fn entries(scratch: &Scratch) -> Outcome<Vec<PathBuf>> {
    let all = fs::read_dir(scratch.path().join(".cache/fortlift/builds"))?.flatten();
    Ok(all.map(|it| it.path()).filter(|it| !it.ends_with("ledger")).collect())
}

fn only_what_has_changed_is_read_again() -> Outcome {
    let scratch = Scratch::with(&PROJECT)?;
    let mut command = cached(&scratch, with_wrapper(&scratch, "[ $1 != -fc1 ] || echo >> turns")?)?;
    command.arg(".");
    let step =
        |command: &mut Command, (file, from, to): (&str, &str, &str)| -> Outcome<(String, usize)> {
            let (path, turns) = (scratch.path().join(file), scratch.path().join("turns"));
            fs::write(&path, fs::read_to_string(&path)?.replace(from, to))?;
            fs::write(&turns, "")?;
            Ok((output(command)?.trim().into(), fs::read(turns)?.len()))
        };
    let same = ("p.f90", "", "");
    assert_eq!(step(&mut command, same)?, ("110".into(), 3));
    assert_eq!(step(&mut command, same)?, ("110".into(), 0));
    assert_eq!(step(&mut command, ("p.f90", "m + k", "m - k"))?, ("90".into(), 1));
    assert_eq!(step(&mut command, ("low.f90", "k = 10", "k = 20"))?, ("80".into(), 1));
    assert_eq!(step(&mut command, ("low.f90", "n = 1", "n = 2"))?, ("180".into(), 3));
    fs::File::open(scratch.path().join("flang"))?.set_modified(std::time::UNIX_EPOCH)?;
    assert_eq!(step(&mut command, same)?, ("180".into(), 3));
    assert_eq!(step(command.arg("--no-cache"), same)?, ("180".into(), 3));
    assert_eq!(
        fs::metadata(scratch.path().join(".cache/fortlift/builds"))?.permissions().mode() & 0o777,
        0o700
    );
    Ok(())
}

/// Each value reaches the output by another road, and takes one of a few values so that old entries
/// come back. The oracle is the arithmetic.
fn random_edits_are_never_stale() -> Outcome {
    for seed in seeds(0..1)? {
        let mut random = fastrand::Rng::with_seed(seed);
        let scratch = Scratch::with(&[
            (
                "src/p.F90",
                "NEEDS hidden\nuse high\nuse outside\nuse named\n#include \"c.h\"\nprint '(*(i2))', a, b, C, d, e, f, G, h\nend",
            ),
            ("src/high.f90", "module high\nuse &\n low\ninclude 'b.inc'\nend"),
            ("src/named.F90", "module named\n#include NAMED\nend"),
            ("far/b.inc", "include 'nested.inc'"),
            ("built/.keep", ""),
        ])?;
        let write = |name: &str, text: String| fs::write(scratch.path().join(name), text);
        let constant = |name: &str, value: u8| format!("integer, parameter :: {name} = {value}\n");
        let module =
            |module: &str, name, value| format!("module {module}\n{}end\n", constant(name, value));
        let build = |place: &str, text: String| -> Outcome {
            write("old.f90", text)?;
            output(
                flang().args(["-fsyntax-only", "-J", place, "old.f90"]).current_dir(scratch.path()),
            )
            .map(drop)
        };
        let (mut values, mut near) = ([0; 8], None);
        for turn in 0..22 {
            let chosen = random.usize(..10);
            for edit in if turn == 0 { 0..8 } else { chosen..chosen + 1 } {
                let value = random.u8(1..4);
                values.get_mut(edit).into_iter().for_each(|it| *it = value);
                match edit {
                    0 => write(
                        "src/low.f90",
                        module("low", "a", value).replace("end", "include 'e.inc'\nend"),
                    )?,
                    1 => write("far/nested.inc", constant("b", value))?,
                    2 => write("src/c.h", format!("#define C {value}\n"))?,
                    3 => write("src/hidden.f90", module("hidden", "d", value))?,
                    4 => write("far/e.inc", constant("e", value))?,
                    5 => build("built", module("outside", "f", value))?,
                    6 => {}
                    7 => write("far/h.h", constant("h", value))?,
                    // An earlier build's modules, which must never be used.
                    8 => build(
                        [".", "built"][random.usize(..2)],
                        module("low", "a", 9) + &module("hidden", "d", 9),
                    )?,
                    // A nearer file takes the place of an included one, or gives it back.
                    _ if near.take().is_some() => {
                        fs::remove_file(scratch.path().join("src/e.inc"))?
                    }
                    _ => write("src/e.inc", constant("e", *near.insert(value + 4)))?,
                }
            }
            let mut expected = values;
            expected[4] = near.unwrap_or(values[4]);
            let defined = format!("-DG={}", values[6]);
            let mut command = cached(
                &scratch,
                scratch.run(&[
                    "src",
                    "-Ifar",
                    "-Ibuilt",
                    "-DNEEDS=use",
                    "-DNAMED=\"h.h\"",
                    &defined,
                ]),
            )?;
            assert_eq!(
                output(&mut command)?,
                expected.map(|it| format!(" {it}")).concat() + "\n",
                "seed {seed}, turn {turn}"
            );
        }
    }
    Ok(())
}

/// These edits change code, layouts and linking, and some change no module file. Before some runs, another
/// is killed part of the way. The oracle is a fresh build.
fn machine_code_is_never_stale_even_after_kills() -> Outcome {
    let sources = |[body, layout, common, binding, line]: [u8; 5]| {
        [
            ("body.f90", format!("module body; contains; function f(); f = {body}; end; end")),
            (
                "shape.f90",
                format!(
                    "module shape; type t; real :: a({layout}) = 1; contains; procedure, nopass :: g => g{binding}; end type
                    contains; function g1(); g1 = 1; end; function g2(); g2 = 2; end; end"
                ),
            ),
            ("block.f90", format!("subroutine fill(n); common k({common}000); k = n; k({common}000) = {common}; n = sum(k); end")),
            (
                "p.f90",
                "\n".repeat(line.into())
                    + "use body; use shape; common k(1); class(t), allocatable :: x; allocate (x); n = 1; call fill(n)
                    print *, f(), sum(x%a), x%g(), n, k, j; if (f() > 1) print *, 1 / (k(1) - 1); end",
            ),
        ]
    };
    for seed in seeds(0..1)? {
        let (mut random, scratch) = (fastrand::Rng::with_seed(seed), Scratch::with(&[])?);
        let (mut values, mut seen) = ([1; 7], std::collections::HashSet::new());
        for turn in 0..16 {
            values[random.usize(..7)] ^= 3;
            let [body, layout, common, binding, line, level, unset] = values;
            for (name, text) in sources([body, layout, common, binding, line]) {
                fs::write(scratch.path().join(name), text)?;
            }
            let flags =
                [".", "-w", &format!("-O{}", level - 1), &format!("-finit-integer={unset}")];
            // A run that is killed cannot remove its temporary files.
            let mut command = cached(&scratch, scratch.run(&flags))?;
            command.env("TMPDIR", scratch.path().join(".cache"));
            if random.bool() {
                let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
                std::thread::sleep(std::time::Duration::from_millis(random.u64(..200)));
                child.kill().and_then(|()| child.wait())?;
            }
            let fresh = scratch.run(&flags).arg("--no-cache").output()?;
            assert_eq!(command.output()?, fresh, "seed {seed}, turn {turn}");
            seen.insert(fresh.stdout);
        }
        assert!(seen.len() > 2, "the edits changed nothing");
    }
    Ok(())
}

fn warnings_are_shown_once() -> Outcome {
    let scratch = Scratch::with(&[("p.f90", "integer :: unwise = 1e30\nend")])?;
    let mut command = cached(&scratch, scratch.run(&["p.f90"]))?;
    assert!(String::from_utf8(command.output()?.stderr)?.contains("warning:"));
    assert_eq!(command.output()?.stderr, b"");
    Ok(())
}

fn damage_and_company_do_no_harm() -> Outcome {
    let scratch = Scratch::with(&PROJECT)?;
    let mut command = cached(&scratch, scratch.run(&["."]))?;
    let all: Vec<_> = (0..3).map(|_| command.stdout(Stdio::piped()).spawn()).collect();
    for child in all {
        assert_eq!(child?.wait_with_output()?.stdout, b"110\n");
    }
    // Each source has its summary, its FIR and its machine code.
    let all = entries(&scratch)?;
    assert!(all.len() >= 9);
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..8 {
        for entry in all.iter().filter(|entry| entry.exists()) {
            let mut whole = fs::read(entry)?;
            match random.u8(..8) {
                0 => fs::remove_file(entry)?,
                1 => fs::write(entry, &whole[..whole.len() / 2])?,
                2 => {
                    _ = fs::write(
                        entry,
                        fs::read(&all[random.usize(..all.len())]).unwrap_or_default(),
                    )
                }
                3 => {
                    whole.iter_mut().skip(20).take(1).for_each(|byte| *byte ^= 1);
                    fs::write(entry, whole)?;
                }
                _ => {}
            }
        }
        assert_eq!(output(&mut command)?, "110\n");
    }
    Ok(())
}

fn the_oldest_entries_go() -> Outcome {
    let scratch = Scratch::with(&[("p.f90", "end"), (".cache/fortlift/builds/.keep", "")])?;
    let mut command = cached(&scratch, scratch.run(&["p.f90"]))?;
    let (folder, now) =
        (scratch.path().join(".cache/fortlift/builds"), std::time::SystemTime::now());
    // They take no room on disk.
    for (name, bytes, hours) in [("older", 600 << 20, 3), ("old", 600 << 20, 2), (".killed", 1, 2)]
    {
        let file = fs::File::create(folder.join(name))?;
        file.set_len(bytes)?;
        file.set_modified(now - std::time::Duration::from_secs(3600 * hours))?;
    }
    output(&mut command)?;
    assert_eq!(
        ["older", "old", ".killed"].map(|name| folder.join(name).exists()),
        [false, true, false]
    );
    Ok(())
}
