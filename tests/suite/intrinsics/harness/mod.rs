//! Runs the same Fortran statements as flang builds them and as fortlift does, on the same bytes.

pub mod emit;
mod group;
mod operands;

use std::ffi::{CString, c_char};
use std::path::{Path, PathBuf};
use std::{fs, process::Command};

use fortlift::host::{Failure, Jit, Object, guard};
use fortlift::table::Runtime;
use tempfile::TempDir;

pub use group::Group;
pub use operands::{VARIANTS, Variant};

use crate::support::{jit::library, *};

const HARNESS: &str = include_str!("harness.c");

/// How programs are built for one machine and one release of the runtime.
#[derive(Clone, Copy)]
pub struct Toolchain {
    pub flang: Tool,
    pub gcc: Tool,
    pub archive: Tool,
    pub release: u32,
    pub triple: &'static str,
}

pub const ON_22: Toolchain = Toolchain {
    flang: FLANG,
    gcc: GCC,
    archive: RUNTIME,
    release: 22,
    triple: "x86_64-unknown-linux-gnu",
};
pub const ON_19: Toolchain =
    Toolchain { flang: FLANG_19, archive: RUNTIME_19, release: 19, ..ON_22 };

impl Toolchain {
    pub fn tools(&self) -> [Tool; 3] {
        [self.flang, self.gcc, self.archive]
    }
}

/// Groups, and a directory that holds the operands for calling each with each variant.
pub struct Cases {
    groups: Vec<Group>,
    variants: &'static [Variant],
    toolchain: Toolchain,
    directory: TempDir,
}

impl Cases {
    pub fn new(
        groups: Vec<Group>,
        variants: &'static [Variant],
        toolchain: Toolchain,
    ) -> Outcome<Self> {
        let cases = Self { groups, variants, toolchain, directory: tempfile::tempdir()? };
        fs::write(
            cases.path("calls"),
            operands::calls(&cases.groups, variants, toolchain.release),
        )?;
        Ok(cases)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Makes the next run call only this group, with the first variant.
    pub fn select(&self, number: usize) -> Outcome {
        let (group, variant) = (&self.groups[number..=number], &self.variants[..1]);
        let mut calls = operands::calls(group, variant, self.toolchain.release);
        calls[..8].copy_from_slice(&number.to_le_bytes());
        Ok(fs::write(self.path("calls"), calls)?)
    }

    fn names(&self) -> impl Iterator<Item = (String, &Group)> {
        self.groups.iter().enumerate().map(|(number, group)| (format!("group{number}_"), group))
    }

    /// The program that `flang -O0` makes.
    pub fn built_by_flang(&self) -> Outcome<PathBuf> {
        fs::write(self.path("case.f90"), group::source(&self.groups))?;
        let mut flang = self.toolchain.flang.command();
        flang.current_dir(&self.directory).arg(format!("--target={}", self.toolchain.triple));
        if self
            .groups
            .iter()
            .any(|group| group.has(|ty| ty.category() == fortlift::Category::Unsigned))
        {
            flang.arg("-funsigned");
        }
        output(flang.args(["-O0", "-w", "-fPIC", "-c", "case.f90", "-o", "flang.o"]))?;
        self.link("flang")
    }

    /// The program around fortlift's object file.
    pub fn built_by_fortlift(&self) -> Outcome<PathBuf> {
        let release = Runtime::new(self.toolchain.release)?;
        let mut object = Object::new(&self.toolchain.triple.parse()?)?
            .configure(|codegen| codegen.with_runtime(release));
        for (name, group) in self.names() {
            object.define(&name, &emit::prototype(group), |f, x| emit::body(f, group, x))?;
        }
        fs::write(self.path("fortlift.o"), object.finish()?)?;
        self.link("fortlift")
    }

    fn link(&self, name: &str) -> Outcome<PathBuf> {
        let Toolchain { gcc, archive, release, .. } = self.toolchain;
        fs::write(self.path("harness.c"), HARNESS)?;
        let names: Vec<_> = self.names().map(|(name, _)| name).collect();
        let mut link = gcc.command();
        link.current_dir(&self.directory).arg(format!("-DGROUPS={}", names.join(",")));
        link.args(["-s", "harness.c", &format!("{name}.o"), archive.path, "-o", name]);
        link.args(
            (release == 19).then(|| Path::new(archive.path).with_file_name("libFortranDecimal.a")),
        );
        output(link.arg("-lm"))?;
        Ok(self.path(name))
    }

    /// Runs a program to its end, however that comes.
    pub fn execute(&self, mut program: Command) -> Outcome<std::process::Output> {
        Ok(program.current_dir(&self.directory).output()?)
    }

    /// Runs a program that must succeed, and gives what it recorded.
    pub fn results_of(&self, program: Command) -> Outcome<String> {
        let ended = self.execute(program)?;
        let stderr = String::from_utf8_lossy(&ended.stderr);
        self.results((!ended.status.success()).then(|| format!("{}: {stderr}", ended.status)))
    }

    /// Compiles every group, and gives what runs the calls under a guard.
    pub fn compiled_in(&self, jit: Jit) -> Outcome<impl FnMut() -> Result<(), Failure>> {
        let harness = library(GCC, "harness.c", HARNESS)?;
        let (mut jit, mut functions) = (jit.with_library(&harness), Vec::new());
        for (name, group) in self.names() {
            let id = (jit.define(&name, &emit::prototype(group), |f, x| emit::body(f, group, x)))
                .map_err(|error| format!("{error:?} in {group:?}"))?;
            functions.push(id);
        }
        let functions =
            functions.iter().map(|id| jit.address(*id)).collect::<Result<Vec<_>, _>>()?;
        let path = |name| CString::new(self.path(name).into_os_string().into_encoded_bytes());
        let (calls, results) = (path("calls")?, path("results")?);
        type Run = extern "C" fn(*const c_char, *const c_char, *const *const u8);
        // SAFETY: that is the type of `run`.
        let run: Run = unsafe { std::mem::transmute(harness.symbol("run").ok_or("no run")?) };
        Ok(move || {
            let _code = (&jit, &harness);
            // SAFETY: the inner closure owns nothing.
            unsafe { guard(|| run(calls.as_ptr(), results.as_ptr(), functions.as_ptr())) }
        })
    }

    /// What the calls record in the JIT.
    pub fn results_in(&self, jit: Jit) -> Outcome<String> {
        self.results(self.compiled_in(jit)?().err().map(|failure| failure.to_string()))
    }

    fn results(&self, failure: Option<String>) -> Outcome<String> {
        let results = fs::read_to_string(self.path("results")).unwrap_or_default();
        match (failure, self.labels().nth(results.lines().count())) {
            (None, None) => Ok(results),
            (failure, label) => Err(format!("the run ended at {label:?}: {failure:?}").into()),
        }
    }

    /// What each line of results is about.
    fn labels(&self) -> impl Iterator<Item = String> {
        self.groups.iter().flat_map(move |group| {
            let types: Vec<_> = group.operands.iter().take(2).map(|operand| operand.ty).collect();
            let label = |(variant, statement)| format!("{statement}, {types:?}, {variant:?}");
            let all = self.variants.iter().flat_map(|v| group.recorded().map(move |s| (v, s)));
            all.map(label).collect::<Vec<_>>()
        })
    }

    /// Requires the same type, length, shape and bits on every line, wherever the runtime is right.
    pub fn compare(&self, expected: &str, actual: &str) -> Outcome {
        let lines = self.labels().zip(expected.lines().zip(actual.lines()));
        let wrong: Vec<_> = lines
            .filter(|(label, (expected, actual))| {
                !agree(label, self.toolchain.release, expected, actual)
            })
            .map(|(label, (expected, actual))| {
                format!("{label}\n  want {expected}\n  have {actual}")
            })
            .collect();
        let total = self.labels().count();
        assert!(total > 0);
        if wrong.is_empty() {
            let statements: usize = self.groups.iter().map(|group| group.statements.len()).sum();
            eprintln!("{statements} statements, {total} results");
            return Ok(());
        }
        let shown: Vec<_> =
            wrong.iter().step_by(wrong.len().div_ceil(12)).map(String::as_str).collect();
        Err(format!("{} of {total} results differ, such as:\n{}", wrong.len(), shown.join("\n"))
            .into())
    }
}

/// Whether two lines of results differ only in numbers that the runtime may have got wrong. The tests
/// in `arithmetic` have the right values of those.
fn agree(statement: &str, release: u32, flangs: &str, ours: &str) -> bool {
    if flangs == ours {
        return true;
    }
    let may_be_wrong = |digits: &str| {
        let Ok(bits) = u128::from_str_radix(digits, 16) else { return false };
        let magnitude = bits << (128 - 4 * digits.len()) << 1;
        let exponent_bits = match digits.len() {
            8 => 8,
            16 => 11,
            _ => 15,
        };
        let is_real = statement.contains("[REAL") || statement.contains("[COMPLEX");
        match statement.split('(').next() {
            Some("product") => is_real && magnitude == 0,
            // Runtime 19 adds kind 16 with 64 bits, of the 113 that there are.
            Some("sum") if is_real && (release, digits.len()) == (19, 32) && bits << 80 == 0 => {
                true
            }
            Some("sum" | "norm2") => is_real && magnitude.leading_ones() >= exponent_bits,
            Some("minval") => statement.contains("[INTEGER(16)") && bits == u128::MAX,
            _ => false,
        }
    };
    let parts = if statement.contains("[COMPLEX") { 2 } else { 1 };
    let numbers = |line: &str| {
        let (header, elements) = line.split_once(':').unwrap_or((line, ""));
        let parts = elements.split(' ').flat_map(|digits| {
            <[_; 2]>::from(digits.split_at(digits.len() / parts)).map(String::from)
        });
        (header.to_owned(), parts.collect::<Vec<_>>())
    };
    let (flangs, ours) = (numbers(flangs), numbers(ours));
    let mut pairs = flangs.1.iter().zip(&ours.1);
    (flangs.0, flangs.1.len()) == (ours.0, ours.1.len())
        && pairs.all(|(theirs, ours)| theirs == ours || may_be_wrong(theirs))
}
