//! `fortlift doctor`.

use std::{ffi::OsStr, fs};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    tests!(suite, []: a_bare_machine_is_told_what_to_install);
    tests!(suite, [GCC, FLANG, RUNTIME, RUNTIME_19]: what_is_installed_is_listed_and_called);
    tests!(suite, [GCC, RUNTIME]: a_shared_runtime_with_no_table_shows_its_limits);
}

#[track_caller]
fn expect(settings: &[(&str, &OsStr)], status: i32, parts: &[&str]) -> Outcome {
    let mut command = fortlift_command();
    command.arg("doctor").env_remove("FORTLIFT_FLANG").envs(settings.iter().copied());
    let ended = command.output()?;
    let printed = String::from_utf8(ended.stdout)?;
    assert!(parts.iter().all(|part| printed.contains(part)), "{parts:?} in:\n{printed}");
    assert_eq!(ended.status.code(), Some(status), "{printed}");
    Ok(())
}

fn a_bare_machine_is_told_what_to_install() -> Outcome {
    let settings = [("FORTLIFT_RUNTIME", "99".as_ref()), ("PATH", "".as_ref())];
    expect(
        &settings,
        1,
        &[
            "libflang-99-dev",
            "flang-rt_linux-64",
            "Debian's flang-22",
            "is 21, through a generated kernel",
        ],
    )
}

fn what_is_installed_is_listed_and_called() -> Outcome {
    const CALL: &str = "is 21, through the runtime";
    let new = [
        "Flang 22, /",
        "libflang_rt.runtime.a",
        "flang version 22",
        "catches the runtime's errors, I/O",
        CALL,
    ];
    expect(&[("FORTLIFT_RUNTIME", "22".as_ref())], 0, &new)?;
    let old = ["Flang 19, /", "cannot use runtime 19", CALL];
    expect(&[("FORTLIFT_RUNTIME", "19".as_ref())], 0, &old)
}

/// Runtime 22 without the entries that mark 21 and 22 passes for 20.
fn a_shared_runtime_with_no_table_shows_its_limits() -> Outcome {
    let scratch = tempfile::tempdir()?;
    fs::write(
        scratch.path().join("hide"),
        "{ local: _FortranARegisterConfigureEnv; _FortranAShallowCopy; };",
    )?;
    let mut link = GCC.command();
    link.current_dir(&scratch).args([
        "-shared",
        "-Wl,--version-script=hide,--whole-archive",
        RUNTIME.path,
    ]);
    output(link.args(["-Wl,--no-whole-archive", "-lm", "-o", "libflang_rt.runtime.so"]))?;
    let settings =
        ["FORTLIFT_RUNTIME", "XDG_CACHE_HOME"].map(|name| (name, scratch.path().as_os_str()));
    expect(
        &settings,
        0,
        &[
            "Flang 20, /",
            "unverified",
            "limited: this runtime is a shared library",
            "is 21, through the runtime",
        ],
    )
}
