//! Finding, linking and caching the runtime. Whatever depends on the environment runs in a child.

use std::{
    fs::{self, File},
    os::unix::fs::{FileExt, PermissionsExt, symlink},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use fortlift::{ErrorKind, host::FlangRuntime, host::Jit, table::Runtime};

use super::{sum_body, sum_prototype};
use crate::support::{jit::runtime, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, [GCC, RUNTIME, RUNTIME_19]: two_releases_share_a_process, the_environment_chooses);
    tests!(suite, [GCC, RUNTIME_19]:
        concurrent_first_uses_link_once_and_damage_is_mended,
        an_unusable_cache_is_done_without,
        a_runtime_is_found_in_each_layout,
        a_shared_runtime_is_loaded_as_it_is,
        faults_are_named,
        another_library_never_runs,
        code_is_kept_in_private_directories,
    );
}

fn sum(runtime: &FlangRuntime) -> Outcome<i32> {
    let mut jit = Jit::new()?.with_runtime(runtime);
    let id = jit.define("sum", &sum_prototype(), sum_body)?;
    let sum = jit.function::<fn(*const i32, i32) -> i32>(id)?;
    let numbers = [1, 20, 300, 4000];
    // SAFETY: the function reads four integers.
    unsafe {
        assert!(sum.try_call(numbers.as_ptr(), 2).is_err());
        Ok(sum.call(numbers.as_ptr(), 0))
    }
}

/// In the parent, a maker of commands that each discover a runtime, use it, and print the outcome.
fn discoverer(test: &str) -> Outcome<Option<impl Fn() -> Command>> {
    let name = format!("host::loader::{test}");
    if in_child(&name)?.is_some() {
        return Ok(Some(move || {
            let mut command = in_child(&name).unwrap().unwrap();
            command.env_remove("FORTLIFT_RUNTIME").env_remove("CC").env_remove("CONDA_PREFIX");
            command.env_remove("FORTLIFT_FLANG");
            command
        }));
    }
    // Set only now, since the harness looks for its tools on PATH.
    if let Some(path) = std::env::var_os("CHILD_PATH") {
        // SAFETY: a child runs one test, on one thread.
        unsafe { std::env::set_var("PATH", path) };
    }
    let start = std::time::Instant::now();
    match FlangRuntime::discover() {
        Ok(found) => {
            println!("loaded in {:?}", start.elapsed());
            let (version, cached) = (found.version(), found.cache().is_some());
            println!("version {version}, sum {}, cached {cached}", sum(&found)?);
            println!("from {}", found.path().display());
        }
        Err(error) => println!("{error:?}"),
    }
    Ok(None)
}

#[track_caller]
fn expect(command: &mut Command, parts: &[&str]) -> Outcome {
    let printed = output(command)?;
    assert!(parts.iter().all(|part| printed.contains(part)), "{parts:?} in:\n{printed}");
    Ok(())
}

const WORKS: &str = "version 19, sum 4321, cached true";

/// A copy of runtime 19, in a directory that is made if need be.
fn copy_runtime(directory: &Path) -> Outcome<PathBuf> {
    fs::create_dir_all(directory)?;
    for name in ["libFortranDecimal.a", "libFortranRuntime.a"] {
        fs::copy(Path::new(RUNTIME_19.path).with_file_name(name), directory.join(name))?;
    }
    Ok(directory.join("libFortranRuntime.a"))
}

fn two_releases_share_a_process() -> Outcome {
    let (new, old) = (runtime(22)?, runtime(19)?);
    assert_eq!((new.version(), old.version()), (22, 19));
    assert_eq!((sum(&new)?, sum(&old)?), (4321, 4321));
    assert_ne!(new.symbol("_FortranASumReal8"), old.symbol("_FortranASumReal8"));
    assert!(Runtime::from(&new).entry("ShallowCopy").is_ok());
    assert_eq!(old.symbol("_FortranAShallowCopy"), None);
    // Each runtime stamps descriptors with its own header's CFI_VERSION.
    for (runtime, version) in [(&new, 20240719), (&old, 20180515)] {
        type Establish = extern "C" fn(*mut u64, usize, u8, i8, usize, u8, usize) -> i32;
        let address = runtime.symbol("CFI_establish").ok_or("no CFI_establish")?;
        // SAFETY: the prototype of ISO_Fortran_binding.h.
        let establish = unsafe { std::mem::transmute::<*const u8, Establish>(address) };
        let mut descriptor = [0; 8];
        assert_eq!(establish(descriptor.as_mut_ptr(), 0, 0, 28, 8, 0, 0), 0);
        assert_eq!(descriptor[2] as u32, version);
    }
    let again = FlangRuntime::load("/usr/lib/llvm-22")?;
    assert_eq!(again.symbol("_FortranAStopStatement"), new.symbol("_FortranAStopStatement"));
    assert_eq!(FlangRuntime::discover_version(18).unwrap_err().kind(), ErrorKind::RuntimeVersion);
    Ok(())
}

fn the_environment_chooses() -> Outcome {
    let Some(child) = discoverer("the_environment_chooses")? else { return Ok(()) };
    expect(child().env("FORTLIFT_RUNTIME", ""), &["sum 4321"])?;
    for (setting, parts) in [
        ("22", &["version 22, sum 4321"][..]),
        (" 19\n", &[WORKS]),
        (RUNTIME_19.path, &[WORKS]),
        ("/usr/lib/llvm-19", &[WORKS]),
        ("none", &["NoRuntime", "FORTLIFT_RUNTIME=none"]),
        ("16", &["RuntimeVersion", "Flang 16 is too old"]),
        ("99", &["NoRuntime", "/usr/lib/llvm*", "PATH", "libflang-99-dev"]),
        ("/no/such/file.a", &["NoRuntime", "cannot open /no/such/file.a"]),
        ("/usr/share", &["NoRuntime", "no libflang_rt.runtime"]),
    ] {
        expect(child().env("FORTLIFT_RUNTIME", setting), parts)?;
    }
    Ok(())
}

fn concurrent_first_uses_link_once_and_damage_is_mended() -> Outcome {
    let test = "concurrent_first_uses_link_once_and_damage_is_mended";
    let Some(child) = discoverer(test)? else { return Ok(()) };
    let scratch = tempfile::tempdir()?;
    let odd = "-odd \"naïve\", 'path' $HOME";
    let archive = copy_runtime(&scratch.path().join(odd))?;
    let (cache, log) = (scratch.path().join(odd).join("cache"), scratch.path().join("log"));
    fs::write(scratch.path().join("cc"), "echo >> log; exec gcc \"$@\"")?;
    let child = || {
        let mut command = child();
        command.current_dir(scratch.path()).env("FORTLIFT_RUNTIME", odd).env("CC", "sh cc");
        command.env("XDG_CACHE_HOME", &cache);
        command
    };
    // Each build runs the compiler twice.
    let builds = || fs::read(&log).map(|lines| lines.len() / 2);

    fs::create_dir_all(cache.join("fortlift/fortlift-linking-killed"))?;
    let racers: Vec<_> = (0..4).map(|_| child().stdout(Stdio::piped()).spawn()).collect();
    for racer in racers {
        let printed = String::from_utf8(racer?.wait_with_output()?.stdout)?;
        assert!(printed.contains(WORKS), "{printed}");
    }
    assert_eq!(builds()?, 1);

    let mut entries: Vec<_> =
        fs::read_dir(cache.join("fortlift"))?.flatten().map(|entry| entry.path()).collect();
    entries.sort();
    let [_lock, entry] = &entries[..] else { panic!("left behind: {entries:?}") };
    let library = || File::options().write(true).open(entry.join("runtime.so"));
    library()?.set_len(100_000)?;
    expect(&mut child(), &[WORKS])?;
    library()?.write_all_at(&[0xff; 100_000], 4096)?;
    expect(&mut child(), &[WORKS])?;
    expect(&mut child(), &[WORKS])?;
    assert_eq!(builds()?, 3);

    File::options().write(true).open(archive)?.set_modified(std::time::UNIX_EPOCH)?;
    expect(&mut child(), &[WORKS])?;
    assert_eq!(builds()?, 4, "a changed archive is linked anew");
    Ok(())
}

fn an_unusable_cache_is_done_without() -> Outcome {
    let Some(child) = discoverer("an_unusable_cache_is_done_without")? else { return Ok(()) };
    let scratch = tempfile::tempdir()?;
    // Permissions would not stop root.
    let blocked = scratch.path().join("a file");
    fs::write(&blocked, "")?;
    let mut command = child();
    command.env("FORTLIFT_RUNTIME", "19").env("XDG_CACHE_HOME", &blocked);
    expect(command.env("TMPDIR", scratch.path()), &["version 19, sum 4321, cached false"])?;
    assert_eq!(fs::read_dir(scratch.path())?.count(), 1, "nothing is left behind");
    expect(command.env("TMPDIR", &blocked), &["Load", "neither the cache nor TMPDIR"])
}

fn a_runtime_is_found_in_each_layout() -> Outcome {
    let Some(child) = discoverer("a_runtime_is_found_in_each_layout")? else { return Ok(()) };
    // Links resolve to the installed archive, which is then in the cache, so no compiler is needed.
    runtime(19)?;
    let target = format!("lib/clang/19/lib/{}-unknown-linux-gnu", std::env::consts::ARCH);
    for layout in ["lib", "lib64", &target, "lib/clang/19/lib/linux", &format!("libexec/{target}")]
    {
        let prefix = tempfile::tempdir()?;
        let (bin, links) = (prefix.path().join("bin"), prefix.path().join("links/bin"));
        for directory in [&bin, &links, &prefix.path().join(layout)] {
            fs::create_dir_all(directory)?;
        }
        symlink(RUNTIME_19.path, prefix.path().join(layout).join("libflang_rt.runtime.a"))?;
        fs::write(bin.join("flang"), "")?;
        symlink(bin.join("flang"), links.join("flang"))?;
        expect(child().env("CHILD_PATH", &links), &[WORKS])?;
        symlink(bin.join("flang"), bin.join("chosen"))?;
        expect(child().env("FORTLIFT_FLANG", links.join("flang")), &[WORKS])?;
        expect(child().env("FORTLIFT_FLANG", "bin/chosen").current_dir(&prefix), &[WORKS])?;
        fs::rename(links.join("flang"), links.join("chosen"))?;
        expect(child().env("FORTLIFT_FLANG", "chosen").env("CHILD_PATH", links), &[WORKS])?;
        expect(child().env("CHILD_PATH", "").env("CONDA_PREFIX", prefix.path()), &[WORKS])?;
    }
    Ok(())
}

fn a_shared_runtime_is_loaded_as_it_is() -> Outcome {
    let Some(child) = discoverer("a_shared_runtime_is_loaded_as_it_is")? else { return Ok(()) };
    let scratch = tempfile::tempdir()?;
    let shared = scratch.path().join("libFortranRuntime.so");
    let decimal = Path::new(RUNTIME_19.path).with_file_name("libFortranDecimal.a");
    let mut link = GCC.command();
    link.args(["-shared", "-Wl,--whole-archive", RUNTIME_19.path]).arg(decimal);
    output(link.args(["-Wl,--no-whole-archive", "-lm", "-o"]).arg(&shared))?;
    let mut command = child();
    command.env("FORTLIFT_RUNTIME", scratch.path()).env("XDG_CACHE_HOME", scratch.path());
    expect(&mut command, &[WORKS, "libFortranRuntime.so"])?;
    File::options().write(true).open(shared)?.set_len(100_000)?;
    expect(&mut command, &["Load", "truncated"])
}

fn faults_are_named() -> Outcome {
    let Some(child) = discoverer("faults_are_named")? else { return Ok(()) };
    let scratch = tempfile::tempdir()?;
    let with = |runtime: &Path| {
        let mut command = child();
        command.env("XDG_CACHE_HOME", scratch.path()).env("FORTLIFT_RUNTIME", runtime);
        command
    };
    expect(
        with(RUNTIME_19.path.as_ref()).env("CHILD_PATH", ""),
        &["Load", "no C compiler", "gcc"],
    )?;

    let archive = copy_runtime(scratch.path())?;
    for (length, part) in
        [(1_000_001, "archive is damaged"), (8, "not Flang's runtime"), (0, "neither")]
    {
        File::options().write(true).open(&archive)?.set_len(length)?;
        expect(&mut with(&archive), &["Load", "libFortranRuntime.a", part])?;
    }

    // Flang 18 has one entry for MATMUL, where later releases have one for each pair of types.
    let names = "StopStatement ProgramStart ioBeginOpenUnit AllocatableAllocate CharacterCompare \
                 CpuTime RandomNumber Reshape SumReal8 Matmul";
    let entries = names.split(' ').map(|name| format!("void _FortranA{name}(void) {{}}\n"));
    let source = entries.collect::<String>() + "void CFI_establish(void) {}";
    fs::write(scratch.path().join("old.c"), source)?;
    output(
        GCC.command().current_dir(&scratch).args(["-shared", "-fPIC", "old.c", "-o", "old.so"]),
    )?;
    expect(&mut with(&scratch.path().join("old.so")), &["RuntimeVersion", "too old"])
}

fn another_library_never_runs() -> Outcome {
    let Some(child) = discoverer("another_library_never_runs")? else { return Ok(()) };
    let scratch = tempfile::tempdir()?;
    let source = "void _exit(int); void _FortranAStopStatement(void) {}
                  __attribute__((constructor)) static void start(void) { _exit(7); }";
    fs::write(scratch.path().join("other.c"), source)?;
    output(GCC.command().current_dir(&scratch).args(["-c", "-fPIC", "other.c"]))?;
    output(GCC.command().current_dir(&scratch).args(["-shared", "other.o", "-o", "other.so"]))?;
    output(Command::new("ar").current_dir(&scratch).args(["rc", "other.a", "other.o"]))?;
    for name in ["other.so", "other.a"] {
        let mut command = child();
        command.env("XDG_CACHE_HOME", scratch.path());
        command.env("FORTLIFT_RUNTIME", scratch.path().join(name));
        expect(&mut command, &["Load", name, "not Flang's runtime"])?;
    }
    Ok(())
}

fn code_is_kept_in_private_directories() -> Outcome {
    let Some(child) = discoverer("code_is_kept_in_private_directories")? else { return Ok(()) };
    let scratch = tempfile::tempdir()?;
    // The compiler notes the mode of the directory that it writes in.
    let script = "stat -c %a \"$TMPDIR\" >> modes; exec gcc \"$@\"";
    fs::write(scratch.path().join("cc"), script)?;
    let load = |cache: &str, part| {
        let mut command = child();
        command.current_dir(&scratch).env("FORTLIFT_RUNTIME", "19").env("CC", "sh cc");
        command.env("XDG_CACHE_HOME", scratch.path().join(cache));
        // SAFETY: `umask` is safe to call between fork and exec.
        unsafe { command.pre_exec(|| Ok(_ = libc::umask(0))) };
        expect(&mut command, &[part])
    };
    let root = scratch.path().join("cache/fortlift");
    let mode = || root.metadata().map(|metadata| metadata.permissions().mode() & 0o777);
    load("cache", WORKS)?;
    assert_eq!(mode()?, 0o700);
    fs::set_permissions(&root, PermissionsExt::from_mode(0o777))?;
    load("cache", WORKS)?;
    assert_eq!(mode()?, 0o700);
    load("cc", "sum 4321, cached false")?;
    assert_eq!(fs::read_to_string(scratch.path().join("modes"))?, "700\n".repeat(4));
    Ok(())
}
