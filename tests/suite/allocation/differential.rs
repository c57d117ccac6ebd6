//! One program in which each statement can be Flang's or ours. Whoever does which, it must print
//! what it prints when all are Flang's; so each side also frees what the other allocated.

use std::{fmt::Write, fs, path::PathBuf, process::Command};

use fortlift::{Target, abi::Prototype, host::Object, table::Runtime};
use tempfile::TempDir;

use super::state::State;
use super::statements::{PLAIN, SINCE_22, Statement, WITH_RUNTIME, WRONG_IN_19};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]: as_flang_22, with_no_runtime);
    tests!(suite, [FLANG, RUNTIME, FLANG_19, RUNTIME_19]: on_runtime_19);
    tests!(suite, [FLANG, RUNTIME, VALGRIND]: valgrind_finds_nothing);
    if let Some(flang) = chosen_flang() {
        suite.add(module_path!(), "as_flang_on_chosen", &[flang, FLANG, RUNTIME], move || {
            let release = fortlift::host::FlangRuntime::discover()?.version();
            let all = [PLAIN, SINCE_22, WITH_RUNTIME];
            let oracle = Program::new(FLANG, Some(22), false, &all)?;
            let wrong = if release < 22 { WRONG_IN_19 } else { &[] };
            Program::new(flang, Some(release), true, &all)?.compare(&oracle, wrong)
        });
    }
}

fn as_flang_22() -> Outcome {
    let program = Program::new(FLANG, Some(22), false, &[PLAIN, SINCE_22, WITH_RUNTIME])?;
    program.compare(&program, &[])
}

fn on_runtime_19() -> Outcome {
    let oracle = Program::new(FLANG, Some(22), false, &[PLAIN, WITH_RUNTIME])?;
    Program::new(FLANG_19, Some(19), true, &[PLAIN, WITH_RUNTIME])?.compare(&oracle, WRONG_IN_19)
}

fn with_no_runtime() -> Outcome {
    let program = Program::new(FLANG, None, true, &[PLAIN, SINCE_22])?;
    let object = fs::read(program.directory.path().join("ours.o"))?;
    assert!(!object.windows(9).any(|name| name == b"_FortranA"));
    program.compare(&program, &[])
}

fn valgrind_finds_nothing() -> Outcome {
    let program = Program::new(FLANG, Some(22), true, &[PLAIN, SINCE_22, WITH_RUNTIME])?;
    let mut valgrind = VALGRIND.command();
    valgrind.args(["-q", "--error-exitcode=9", "--leak-check=full"]).arg(program.path());
    let ours = output(valgrind.arg("1".repeat(program.statements.len())))?;
    assert!(ours == program.run(|_| false)?, "the output is not Flang's");
    Ok(())
}

struct Program {
    directory: TempDir,
    statements: Vec<Statement>,
}

impl Program {
    fn new(flang: Tool, release: Option<u32>, checks: bool, all: &[&[Statement]]) -> Outcome<Self> {
        let runtime = release.map(Runtime::new).transpose()?;
        let mut object = Object::new(&Target::host()?)?.configure(|codegen| {
            runtime.into_iter().fold(codegen.with_checks(checks), |it, on| it.with_runtime(on))
        });
        let mut source = String::from(include_str!("state.f90"));
        source += "use m\ncharacter(999) :: who\ncall get_command_argument(1, who)\n";
        let all = all.concat();
        for (number, (text, emit)) in (1..).zip(&all) {
            let defined = object.define(&format!("ours{number}_"), &Prototype::new([]), |f, _| {
                let state = State::new(f.at("statement", number))?;
                emit(f, &state).map(|()| None)
            });
            defined.map_err(|error| format!("{text}: {error}"))?;
            let (statement, then) = text.split_once('|').unwrap_or((text, ""));
            writeln!(source, "if (who({number}:{number}) == '1') then\ncall ours{number}")?;
            writeln!(source, "else\n{statement}\nend if\n{then}\ncall show(\"# {statement}\")")?;
        }
        let directory = tempfile::tempdir()?;
        fs::write(directory.path().join("case.f90"), source + "end\n")?;
        fs::write(directory.path().join("ours.o"), object.finish()?)?;
        output(flang.command().current_dir(&directory).args(["-O0", "case.f90", "ours.o"]))?;
        Ok(Self { directory, statements: all })
    }

    fn path(&self) -> PathBuf {
        self.directory.path().join("a.out")
    }

    fn run(&self, is_ours: impl FnMut(usize) -> bool) -> Outcome<String> {
        let who = (0..self.statements.len()).map(is_ours).map(|ours| if ours { '1' } else { '0' });
        output(Command::new(self.path()).arg(who.collect::<String>()))
    }

    fn compare(&self, oracle: &Self, always_ours: &[&str]) -> Outcome {
        let expected = oracle.run(|_| false)?;
        assert_eq!(expected.matches('#').count(), self.statements.len());
        let mut random = fastrand::Rng::with_seed(4);
        for round in 0..24 {
            let actual = self.run(|at| match round {
                0 => true,
                _ if always_ours.contains(&self.statements[at].0) => true,
                1 | 2 => at % 2 == round % 2,
                _ => random.bool(),
            })?;
            for (actual, expected) in actual.split('#').zip(expected.split('#')) {
                let statement = expected.lines().next().unwrap_or_default();
                for (actual, expected) in actual.lines().zip(expected.lines()) {
                    assert_eq!(actual, expected, "round {round}, after{statement}");
                }
            }
            assert!(actual == expected, "round {round} has other lines");
        }
        Ok(())
    }
}
