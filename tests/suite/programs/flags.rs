//! The options and inputs that `fortlift run` shares with gfortran and flang.

use std::{fs, process::Stdio, thread, time::Duration};

use super::{Scratch, assert_says, command::with_wrapper, flang};
use crate::support::{FLANG, GCC, Outcome, RUNTIME, Suite, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME, GCC]:
        flags_mean_what_they_do_to_flang,
        other_spellings_are_taken,
        an_unknown_flag_is_named_whole,
        objects_archives_and_libraries_link,
        directories_and_standard_input_are_sources,
        undefined_symbols_come_at_once,
        a_cycle_is_named,
        an_interrupted_build_leaves_nothing,
    );
}

fn flags_mean_what_they_do_to_flang() -> Outcome {
    let wide = format!("      i = 1{:>70}\n      print *, i\n      end\n", "+ 1");
    let cases = [
        (
            "-fdefault-real-8 -fdefault-double-8",
            "p.f90",
            "print *, kind(1.0), kind(1d0), 1 / 3.0\nend",
        ),
        ("-fdefault-integer-8", "p.f90", "print *, huge(1), size([1, 2])\nend"),
        ("-fbackslash", "p.f90", "print *, len('a\\nb')\nend"),
        ("-cpp -DA=1 -DB -UB", "p.f90", "#if A && !defined(B)\nprint *, 1\n#endif\nend"),
        ("-ffixed-line-length-132", "p.f", &wide),
        ("-ffixed-form", "p.f90", "      i = 1\n     & + 1\n      print *, i\n      end\n"),
        ("-ffree-form", "p.f", "print *, &\n 1\nend"),
        (
            "-fno-automatic",
            "p.f90",
            "call s(1)\ncall s(2)\nend\nsubroutine s(n)\nif (n == 1) k = 7\nif (n == 2) print *, k\nend",
        ),
        (
            "-fconvert=big-endian",
            "p.f90",
            "integer(1) b(12)\nwrite (9) 1\nclose (9)\nopen (9, file='fort.9', access='stream', convert='native')\nread (9) b\nprint *, b\nend",
        ),
    ];
    for (flags, name, source) in cases {
        let (scratch, flags) =
            (Scratch::with(&[(name, source)])?, Vec::from_iter(flags.split(' ')));
        output(flang().args(&flags).arg(name).current_dir(scratch.path()))?;
        let expected = output(std::process::Command::new("./a.out").current_dir(scratch.path()))?;
        assert_eq!(output(scratch.run(&flags).arg(name))?, expected, "{flags:?}");
    }
    Ok(())
}

fn other_spellings_are_taken() -> Outcome {
    let source = "module m\nend\nreal*8 x\nx = N\nprint '(f0.0)', x\nend";
    let scratch = Scratch::with(&[("p.f90", source), ("mods/.keep", "")])?;
    let flags =
        "-O3 -g -D N=2 -J mods -Wno-unused -ffree-line-length-none -fbacktrace -std=legacy p.f90";
    let ran = scratch.run(&Vec::from_iter(flags.split(' '))).output()?;
    assert_eq!((&ran.stdout[..], &ran.stderr[..]), (&b"2.\n"[..], &b""[..]));
    assert!(scratch.path().join("mods/m.mod").exists());
    let warnings = |flags: &[&str]| -> Outcome<String> {
        Ok(String::from_utf8(scratch.run(flags).args(["-DN=1", "p.f90"]).output()?.stderr)?)
    };
    assert_says(&warnings(&["-std=f2008"])?, &["p.f90:3", "nonstandard"]);
    assert_eq!(warnings(&["-Wall", "-w"])?, "");
    assert_says(
        &scratch.refusal(&["-fimplicit-none", "-cpp", "p.f90"])?,
        &["No explicit type declared for 'n'"],
    );
    Ok(())
}

fn an_unknown_flag_is_named_whole() -> Outcome {
    let scratch = Scratch::with(&[("p.f90", "end")])?;
    for (flag, message) in [
        ("-O7", "there is no option -O7\n"),
        ("-fdefault-reel-8", "no option -fdefault-reel-8; did you mean -fdefault-real-8?"),
        ("-ffixed-line-length-wide", "no option -ffixed-line-length-wide"),
        ("-I", "-I needs a value"),
    ] {
        assert_says(&scratch.refusal(&["p.f90", flag])?, &[message]);
    }
    Ok(())
}

fn objects_archives_and_libraries_link() -> Outcome {
    let function = |name: &str, value| format!("int {name}_(void) {{ return {value}; }}");
    let scratch = Scratch::with(&[
        ("p.f90", "print '(i0)', ione() + iten() + ihundred() + ilen('four')\nend"),
        (
            "len.f90",
            "function ilen(s)\ncharacter(*) s\ncharacter(9) t\nwrite (t, '(i0)') 1000*len(s)\nread (t, *) ilen\nend",
        ),
        ("one.c", &function("ione", 1)),
        ("ten.c", &function("iten", 10)),
        ("unused.c", "int missing(void); int unused(void) { return missing(); }"),
        ("lib/hundred.c", &function("ihundred", 100)),
    ])?;
    let here = |command: &mut std::process::Command, words: &str| {
        output(command.args(words.split(' ')).current_dir(scratch.path()))
    };
    here(&mut GCC.command(), "-c one.c ten.c unused.c")?;
    here(&mut GCC.command(), "-shared -fPIC lib/hundred.c -o lib/libhundred.so")?;
    here(&mut std::process::Command::new("ar"), "rcs libten.a ten.o unused.o")?;
    here(&mut flang(), "-c len.f90")?;
    assert_eq!(
        here(&mut scratch.run(&[]), "p.f90 len.o one.o libten.a -L lib -lhundred -lm")?,
        "4111\n"
    );
    assert_says(
        &scratch.refusal(&["p.f90", "-lno_such_library"])?,
        &["cannot link -lno_such_library"],
    );
    Ok(())
}

fn directories_and_standard_input_are_sources() -> Outcome {
    let scratch = Scratch::with(&[
        ("src/a/high.F90", "module high\nuse low\nend"),
        ("src/low.f90", "module low\ninteger :: n = 4\nend"),
        ("src/notes.txt", "not Fortran"),
        ("src/.hidden/old.f90", "not Fortran"),
        ("test/main.f90", "use high\nprint '(i0)', n\nend"),
        ("empty/notes.txt", ""),
    ])?;
    assert_eq!(output(&mut scratch.run(&["src", "test/main.f90", "src/low.f90"]))?, "4\n");
    assert_eq!(
        output(
            scratch.run(&["-", "src"]).stdin(fs::File::open(scratch.path().join("test/main.f90"))?)
        )?,
        "4\n"
    );
    assert_says(&scratch.refusal(&["empty"])?, &["there is no Fortran source in empty"]);
    Ok(())
}

fn undefined_symbols_come_at_once() -> Outcome {
    let scratch = Scratch::with(&[
        ("p.f90", "call one\nx = two(sin(y))\ncall s\nend"),
        ("s.f90", "subroutine s\n\ncall three\ncall one\nend"),
    ])?;
    let message = scratch.refusal(&["p.f90", "s.f90"])?;
    assert_says(&message, &["p.f90:1: `one`", "p.f90:2: `two`", "s.f90:3: `three`"]);
    assert_eq!(message.matches("is not defined").count(), 3, "{message}");
    Ok(())
}

fn a_cycle_is_named() -> Outcome {
    let scratch = Scratch::with(&[
        ("a.F90", "module a\n#ifdef BOTH\nuse b\n#endif\nend"),
        ("b.f90", "module b\nuse a\nend"),
        ("p.f90", "use b\nprint '(a)', 'ran'\nend"),
    ])?;
    assert_eq!(output(&mut scratch.run(&["."]))?, "ran\n");
    let message = scratch.refusal(&["-DBOTH", "p.f90", "a.F90", "b.f90"])?;
    assert_says(
        &message,
        &["the modules form a cycle: ", "a.F90 uses b of b.f90", "b.f90 uses a of a.F90"],
    );
    Ok(())
}

fn an_interrupted_build_leaves_nothing() -> Outcome {
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    let scratch = Scratch::with(&[("p.f90", "end"), ("temporary/kept", "")])?;
    let mut command = with_wrapper(&scratch, "[ $1 != -fc1 ] || { touch started; sleep 60; }")?;
    command.env("TMPDIR", scratch.path().join("temporary")).arg("p.f90").stderr(Stdio::piped());
    // SAFETY: `signal` may be called after a fork. A shell has background jobs ignore this one.
    let child = unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    let mut child = child.process_group(0).spawn()?;
    while !scratch.path().join("started").exists() && child.try_wait()?.is_none() {
        thread::sleep(Duration::from_millis(10));
    }
    // SAFETY: the group is that of this child alone, as a terminal's would be.
    unsafe { libc::killpg(child.id().cast_signed(), libc::SIGINT) };
    let ended = child.wait_with_output()?;
    assert_eq!((ended.status.signal(), &ended.stderr[..]), (Some(libc::SIGINT), &b""[..]));
    assert_eq!(fs::read_dir(scratch.path().join("temporary"))?.count(), 1);
    Ok(())
}
