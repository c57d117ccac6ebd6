//! Generated prototypes, called in both directions against real compilers.

use fortlift::Abi;
use fortlift::abi::{CType, CallPlan, Convention, Prototype};

use super::batch::Batch;
use super::platforms::{Compiler, PLATFORMS, Platform};
use super::{c, fortran, signatures::Generator};
use crate::support::{CLANG, FLANG, Outcome, Suite};

/// The fewest prototypes that each C compiler judges on each target.
const PROTOTYPES: usize = 2000;

pub fn register(suite: &mut Suite) {
    for platform in &PLATFORMS {
        let mut add = |name: &str, compiler, test: fn(&Platform) -> Outcome| {
            let name = format!("{}_{name}", platform.name);
            suite.add(module_path!(), &name, &platform.tools(compiler), move || test(platform));
        };
        add("agrees_with_c", CLANG, agrees_with_c);
        add("agrees_with_optimised_c", CLANG, agrees_with_optimised_c);
        if platform.target().is_ok_and(|target| target.abi() != Abi::S390x) {
            add("agrees_with_flang", FLANG, agrees_with_flang);
        }
    }
}

fn setting(variable: &str, default: u64) -> Outcome<u64> {
    Ok(std::env::var(variable).map_or(Ok(default), |number| number.parse())?)
}

fn seed() -> Outcome<u64> {
    setting("FORTLIFT_SEED", 1)
}

fn agrees_with_c(platform: &Platform) -> Outcome {
    let mut generator = Generator::new(&platform.target()?, seed()?, &|_| true)?;
    let mut prototypes = generator.sweep();
    prototypes.extend(generator.mixes(400)?);
    for &compiler in platform.c_compilers {
        let judged = |all: &[Prototype]| {
            all.iter().filter(|one| platform.is_judged_by(compiler, one)).count()
        };
        while judged(&prototypes) < PROTOTYPES {
            prototypes.extend(generator.mixes(50)?);
        }
    }
    let compilers = platform.c_compilers;
    Batch { platform, compilers, prototypes: &prototypes, optimised: false }.run()
}

/// Only optimised code relies on the extension of narrow integers. The calls here are direct.
fn agrees_with_optimised_c(platform: &Platform) -> Outcome {
    let target = platform.target()?;
    let narrow = Generator::new(&target, 0, &|ty| c::narrow_letter(ty).is_some())?.sweep();
    let mut prototypes: Vec<_> = narrow.into_iter().filter(|one| one.result().is_some()).collect();
    let on_the_stack =
        [CType::Bool, CType::I8, CType::U8, CType::I16, CType::U16, CType::I32, CType::U32];
    prototypes.push(Prototype::new(on_the_stack.iter().cycle().take(21).cloned()));
    prototypes.extend(Generator::new(&target, seed()? + 1, &|_| true)?.mixes(40)?);
    platform.c_compilers.chunks(1).try_for_each(|compilers| {
        Batch { platform, compilers, prototypes: &prototypes, optimised: true }.run()
    })
}

fn agrees_with_flang(platform: &Platform) -> Outcome {
    let target = platform.target()?;
    let planned =
        |prototype: &Prototype| CallPlan::new(&target, Convention::Flang, prototype).is_ok();
    let usable = |ty: &CType| fortran::has(&target, ty) && planned(&Prototype::new([ty.clone()]));
    let mut generator = Generator::new(&target, seed()?, &usable)?;
    let declared = |one: &Prototype| fortran::can_declare(one) && planned(one);
    // Flang is slow, so only complex numbers and characters get the whole sweep.
    let special = |one: &Prototype| {
        one.parameters().iter().any(|ty| matches!(ty, CType::Complex(_) | CType::Character))
    };
    let (mut prototypes, mut rest): (Vec<_>, Vec<_>) =
        generator.sweep().into_iter().filter(declared).partition(special);
    generator.shuffle(&mut rest);
    let count = setting("FORTLIFT_FLANG_SAMPLES", 30)? as usize;
    prototypes.extend(rest.into_iter().take(count));
    prototypes.extend(generator.mixes(2 * count)?.into_iter().filter(declared).take(count));
    for text in FLANG_DEPARTURES {
        prototypes.extend(Some(text.parse()?).filter(planned));
    }
    let compilers = &[Compiler::Flang];
    Batch { platform, compilers, prototypes: &prototypes, optimised: false }.run()
}

/// Where Flang departs from the C ABI with other types than complex, on one target or another.
const FLANG_DEPARTURES: [&str; 9] = [
    "(i128, i8, i128, i128, i8) -> i128",
    "({[i64; 3]}, i8, {i8, i128}, i32) -> {i64}",
    "({complex(f64)}, i8, {i128}, f32) -> {complex(f32)}",
    "(i64, i64, i64, i64, i64, i128, {i64}, {f64}, i8, f32)",
    "(i64, i128, i128, i128, {i64}, i8)",
    "(i64, i64, i64, i64, i64, i64, i64, {i8}, i8) -> {[i64; 3]}",
    "(f64, f64, f64, f64, f64, f64, f64, {f64, f64}, f32)",
    "(f64, f64, f64, f64, f64, f64, f64, f64, f64, {[i8; 3]}, i8)",
    "(i128, i128, i128, i128, f64, f64, f64, f64, f64, f64, f64, {[f32; 3]}, f32)",
];
