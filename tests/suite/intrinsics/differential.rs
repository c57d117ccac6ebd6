//! Every intrinsic against the same statement built by `flang -O0`.

use std::process::Command;

use fortlift::{Category, ElementType};

use super::families::{FAMILIES, Family};
use super::harness::{Cases, Group, ON_19, ON_22, Toolchain, VARIANTS, Variant};
use crate::support::{jit::jit_on, *};

const ON_AARCH64: Toolchain =
    Toolchain { gcc: AARCH64.gcc, archive: RUNTIME_AARCH64, triple: AARCH64.triple, ..ON_22 };

pub fn register(suite: &mut Suite) {
    for (name, family) in FAMILIES {
        let mut add = |suffix, toolchain: Toolchain, keep: fn(&Group) -> bool| {
            let test = move || in_the_jit(select(&[family], keep), toolchain);
            suite.add(module_path!(), &format!("{name}_on_{suffix}"), &toolchain.tools(), test);
        };
        add("22", ON_22, |group| !group.has(is_quadruple));
        add("19", ON_19, |group| !group.has(is_unsigned));
        if let Some(flang) = chosen_flang() {
            suite.add(module_path!(), &format!("{name}_on_chosen"), &[flang, GCC], move || {
                let runtime = fortlift::host::FlangRuntime::discover()?;
                let (release, mut archive) = (runtime.version(), RUNTIME);
                archive.path = runtime.path().display().to_string().leak();
                let groups = select(&[family], |group| !group.has(is_quadruple));
                // Flang 23 finds its own modules only under the triple that it was built for.
                let triple = output(flang.command().arg("-dumpmachine"))?.leak().trim();
                in_the_jit(groups, Toolchain { flang, archive, release, triple, ..ON_22 })
            });
        }
    }
    tests!(suite, [FLANG_19, GCC, RUNTIME]: quadruple_precision_on_22);
    tests!(suite, [FLANG, AARCH64.gcc, AARCH64.qemu, RUNTIME_AARCH64]: a_sample_on_aarch64);
    tests!(suite, [GCC, RUNTIME, VALGRIND]: valgrind_finds_nothing);
    tests!(suite, [FLANG, GCC, RUNTIME]: stop_and_the_standard_units);
}

fn is_quadruple(ty: ElementType) -> bool {
    [ElementType::REAL16, ElementType::COMPLEX16].contains(&ty)
}

fn is_unsigned(ty: ElementType) -> bool {
    ty.category() == Category::Unsigned
}

fn select(families: &[Family], keep: fn(&Group) -> bool) -> Vec<Group> {
    families.iter().flat_map(|family| family()).filter(keep).collect()
}

/// Every `step`th group of each family, without the kinds that only x86 hardware has.
fn sample(step: usize) -> Vec<Group> {
    let portable = |group: &Group| !group.has(|ty| ty.kind() == 10 || is_quadruple(ty));
    FAMILIES
        .iter()
        .flat_map(|(_, family)| {
            let groups = select(&[*family], portable);
            // A short family has few groups to spare.
            let step = if groups.len() < 10 { 1 } else { step };
            groups.into_iter().rev().step_by(step)
        })
        .collect()
}

fn in_the_jit(groups: Vec<Group>, toolchain: Toolchain) -> Outcome {
    let cases = Cases::new(groups, VARIANTS, toolchain)?;
    let expected = cases.results_of(Command::new(cases.built_by_flang()?))?;
    // Optional checks must change no result.
    let jit = jit_on(toolchain.release)?
        .configure(|codegen| codegen.with_checks(toolchain.release == 19));
    cases.compare(&expected, &cases.results_in(jit)?)
}

/// Debian's flang 22 rejects kind 16, so flang 19 builds these for runtime 22.
fn quadruple_precision_on_22() -> Outcome {
    let keep = |group: &Group| group.has(is_quadruple) && !group.has(is_unsigned);
    let groups = select(&FAMILIES.map(|(_, family)| family), keep);
    in_the_jit(groups, Toolchain { flang: FLANG_19, ..ON_22 })
}

fn a_sample_on_aarch64() -> Outcome {
    let cases = Cases::new(sample(4), VARIANTS, ON_AARCH64)?;
    let expected = cases.results_of(AARCH64.command(&cases.built_by_flang()?))?;
    cases.compare(&expected, &cases.results_of(AARCH64.command(&cases.built_by_fortlift()?))?)
}

fn valgrind_finds_nothing() -> Outcome {
    let groups = sample(1);
    let cases =
        Cases::new(groups, &[Variant::Reversed, Variant::Empty, Variant::MaskedOut], ON_22)?;
    let program = cases.built_by_fortlift()?;
    let mut valgrind = VALGRIND.command();
    valgrind.args(["-q", "--error-exitcode=9", "--leak-check=full"]).arg(&program);
    cases.compare(&cases.results_of(Command::new(program))?, &cases.results_of(valgrind)?)
}

/// The exit status and both streams of whole programs.
fn stop_and_the_standard_units() -> Outcome {
    let statements = [
        "stop",
        "stop 3",
        "stop (code)",
        "stop code, quiet=.true.",
        "stop 'done'",
        "stop text, quiet=(flag)",
        "error stop",
        "error stop 42",
        "error stop 'broken', quiet=.false.",
        "write(*, *) 'a', a; write(6, '(3i4)', advance='no') a; write(0, *) (code); stop 1",
        "read(*, *, iostat=status) a; write(*, *) status",
    ];
    let operands = "integer(4) code=7; character(1) text*4; logical(4) flag=0; integer(2) a(n); integer(4) status";
    let groups = statements.map(|statement| Group::new(operands, statement));
    let cases = Cases::new(groups.into(), &[Variant::Whole], ON_22)?;
    let (theirs, ours) = (cases.built_by_flang()?, cases.built_by_fortlift()?);
    let mut codes = Vec::new();
    for (number, statement) in statements.iter().enumerate() {
        cases.select(number)?;
        let expected = cases.execute(Command::new(&theirs))?;
        assert_eq!(cases.execute(Command::new(&ours))?, expected, "{statement}");
        codes.extend(expected.status.code());
    }
    assert_eq!(codes, [0, 3, 7, 7, 0, 0, 1, 42, 1, 1, 0]);
    Ok(())
}
