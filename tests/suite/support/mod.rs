//! The test harness, and the outside tools that serve as oracles.

mod binary;
pub mod jit;
mod tools;

use std::{env, process::ExitCode};

use libtest_mimic::{Arguments, Failed, Trial};

pub use binary::fortlift_command;
pub use tools::*;

/// What a test returns.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Registers functions as tests that need the listed tools: `tests!(suite, [FLANG]: one, two)`.
macro_rules! tests {
    ($suite:expr, [$($tool:expr),*]: $($test:ident),+ $(,)?) => {{
        let needs: &[$crate::support::Tool] = &[$($tool),*];
        $($suite.add(module_path!(), stringify!($test), needs, $test);)+
    }};
}

#[derive(Default)]
pub struct Suite(Vec<Trial>);

impl Suite {
    /// A test that lacks a tool is ignored, with the reason; under `tests/run` it fails.
    pub fn add(
        &mut self,
        module: &str,
        name: &str,
        needs: &[Tool],
        test: impl FnOnce() -> Outcome + Send + 'static,
    ) {
        let name = format!("{}::{name}", module.split_once("::").map_or(module, |(_, rest)| rest));
        self.0.push(match needs.iter().find(|tool| !tool.is_installed()) {
            None => Trial::test(name, || test().map_err(Failed::from)),
            Some(tool) => {
                let reason = tool.remedy();
                Trial::test(name, move || Err(reason.into()))
                    .with_kind(tool.remedy())
                    .with_ignored_flag(env::var_os("FORTLIFT_REQUIRE_TOOLS").is_none())
            }
        });
    }

    /// For a test that needs at least that release of gfortran. With an older one it is ignored,
    /// even under `tests/run`, which installs only Debian's.
    pub fn add_from_gfortran(
        &mut self,
        oldest: u32,
        module: &str,
        name: &str,
        needs: &[Tool],
        test: impl FnOnce() -> Outcome + Send + 'static,
    ) {
        let is_too_old = gfortran_release().is_some_and(|release| release < oldest);
        let reason = format!("needs gfortran {oldest} in FORTLIFT_GFORTRAN");
        self.add_if(!is_too_old, &reason, module, name, needs, test);
    }

    /// For a test that needs what cannot be installed. Without that it is ignored, with the reason.
    pub fn add_if(
        &mut self,
        can_run: bool,
        reason: &str,
        module: &str,
        name: &str,
        needs: &[Tool],
        test: impl FnOnce() -> Outcome + Send + 'static,
    ) {
        self.add(module, name, needs, test);
        if !can_run {
            let ignored = self.0.pop().map(|it| it.with_kind(reason).with_ignored_flag(true));
            self.0.extend(ignored);
        }
    }
}

pub fn run(areas: &[fn(&mut Suite)]) -> ExitCode {
    let mut suite = Suite::default();
    areas.iter().for_each(|register| register(&mut suite));
    if let Ok(name) = env::var(CHILD) {
        let mut arguments = Arguments::default();
        (arguments.filter, arguments.exact, arguments.test_threads) = (Some(name), true, Some(1));
        return libtest_mimic::run(&arguments, suite.0).exit_code();
    }
    libtest_mimic::run(&Arguments::from_args(), suite.0).exit_code()
}

const CHILD: &str = "FORTLIFT_TEST_CHILD";

/// For a test that ends its process or changes it for good: a command that runs the test of this
/// full name again, alone. `None` in that child, which then does the deed.
pub fn in_child(name: &str) -> Outcome<Option<std::process::Command>> {
    if env::var_os(CHILD).is_some() {
        return Ok(None);
    }
    let mut command = std::process::Command::new(env::current_exe()?);
    command.env(CHILD, name);
    Ok(Some(command))
}

/// The seeds for a property test: the usual ones, unless `FORTLIFT_SEEDS=1000..9000` names others.
pub fn seeds(usual: std::ops::Range<u64>) -> Outcome<std::ops::Range<u64>> {
    let Ok(chosen) = std::env::var("FORTLIFT_SEEDS") else { return Ok(usual) };
    let (first, end) = chosen.split_once("..").ok_or("FORTLIFT_SEEDS must be FIRST..END")?;
    Ok(first.parse()?..end.parse()?)
}
