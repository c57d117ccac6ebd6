//! Units and their locks after a failure.

use std::{fs, thread};

use fortlift::ErrorKind;
use fortlift::host::FailureKind;

use super::{Cases, add_for_each};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    let mut add = |name, test| add_for_each(suite, module_path!(), name, test);
    add("a_unit_survives_a_failure_in_mid_statement", mid_statement);
    add("files_are_complete_after_stop_and_can_be_closed", files_after_stop);
    add("a_full_disk_leaves_no_lock", full_disk);
    add("threads_open_and_close_one_unit", contention);
}

fn descriptors() -> Outcome<usize> {
    Ok(fs::read_dir("/proc/self/fd")?.count())
}

fn mid_statement(cases: &Cases) -> Outcome {
    cases.call("on_unit", 40, 0)?;
    for way in (1..=11).cycle().take(110) {
        assert!(cases.call("on_unit", 40, way).is_err(), "way {way}");
        assert_eq!(cases.call("on_unit", 40, 77), Ok(77), "after way {way}");
        let other = thread::scope(|scope| scope.spawn(|| cases.call("on_unit", 40, 88)).join());
        assert_eq!(other.ok(), Some(Ok(88)), "after way {way}");
    }
    Ok(())
}

fn files_after_stop(cases: &Cases) -> Outcome {
    cases.call("on_files", 1, 0)?;
    let before = descriptors()?;
    let failure = cases.fail("on_files", 2);
    for (file, text) in [("numbered", "numbered\n"), ("new", "new\n"), ("fort.17", "implied\n")] {
        assert_eq!(fs::read_to_string(file)?, text);
    }
    cases.flush()?;
    assert_eq!(fs::read_to_string("earlier")?, "earlier\n");
    assert!(matches!(failure.open_units()[..], [..0, 17, 19]), "{:?}", failure.open_units());
    assert_eq!(descriptors()?, before + 3);
    failure.close_units()?;
    assert_eq!((descriptors()?, failure.open_units()), (before, vec![]));

    // The number now belongs to another call.
    cases.call("on_files", 3, 0)?;
    failure.close_units()?;
    assert_eq!(descriptors()?, before + 1);

    // The runtime forks for this, and its child must end and not come back from the guard.
    let (host, log) = (std::process::id(), fs::File::create("log")?);
    // SAFETY: both are open. The child reports the command's status on standard error.
    unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&log), libc::STDERR_FILENO) };
    let outcome = cases.call("on_files", 4, 0);
    if std::process::id() != host {
        fs::write("came back", "")?;
    }
    // SAFETY: it takes a null status.
    unsafe { libc::wait(std::ptr::null_mut()) };
    assert!(!fs::exists("came back")?);
    Ok(outcome.map(drop)?)
}

fn full_disk(cases: &Cases) -> Outcome {
    // SAFETY: both take any values.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 1024, rlim_max: 1024 });
    }
    cases.call("on_unit", 40, 0)?;
    let is_flangs = cases.runtime.is_some();
    // Flang 19 and 21 have no CALL FLUSH without a unit.
    let last = if cases.runtime.as_ref().is_some_and(|it| it.version() < 22) { 9 } else { 10 };
    for way in (1..=last).cycle().take(30) {
        let before = descriptors()?;
        match cases.call("overfill", way, 0) {
            Err(failure) => {
                let kind = if way == 9 { FailureKind::Stop } else { FailureKind::Error };
                assert_eq!(failure.kind(), kind, "way {way}: {failure}");
                let closed = failure.close_units().map_err(|error| error.kind());
                assert!(way != 9 || closed == Err(ErrorKind::Io), "{closed:?}");
            }
            // gfortran passes over most of these errors.
            Ok(_) => assert!(!is_flangs, "way {way} did not fail"),
        }
        if !is_flangs {
            cases.call("close_unit", 20, 0)?;
        }
        let other = thread::scope(|scope| scope.spawn(|| cases.call("on_unit", 40, 88)).join());
        assert_eq!(other.ok(), Some(Ok(88)), "after way {way}");
        // gfortran's own CLOSE leaves such a file open.
        assert!(descriptors()? == before || !is_flangs && way != 9, "after way {way}");
    }
    // The process must end well, with this unit still open and unwritable.
    cases.fail("overfill", 9);
    let error = cases.flush().err().ok_or("the flush succeeded")?;
    assert!(error.to_string().contains("unit 20: File too large"), "{error}");
    Ok(())
}

fn contention(cases: &Cases) -> Outcome {
    let before = descriptors()?;
    // Flang 19 cannot close a unit after some failed OPENs, on one thread too.
    let skips_failing_open = cases.runtime.as_ref().is_some_and(|it| it.version() == 19);
    thread::scope(|scope| {
        for seed in 0..8 {
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed);
                for _ in 0..4000 {
                    let way = random.i32(0..10);
                    if way == 8 && skips_failing_open {
                        continue;
                    }
                    match cases.call("contend", way, 0) {
                        Ok(_) => assert_ne!(way, 9),
                        Err(failure) => {
                            assert!(
                                way == 9 && failure.kind() != FailureKind::InvalidAddress,
                                "way {way}: {failure}"
                            );
                        }
                    }
                }
            });
        }
    });
    cases.call("close_unit", 30, 0)?;
    assert_eq!(descriptors()?, before);
    Ok(())
}
