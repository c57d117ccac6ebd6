//! Generated prototypes, called in both directions against real compilers.

use fortlift::abi::{CType, CallPlan, Convention, Prototype};
use fortlift::{Abi, Target};

use super::batch::Batch;
use super::platforms::{Compiler, PLATFORMS, Platform};
use super::{c, fortran, signatures::Generator};
use crate::support::{CLANG, FLANG, Outcome, Suite};

/// The random prototypes that each C compiler judges on each target, of fixed and of variadic calls.
const MIXES: u64 = 150;
/// How much of the sweep is also called as variadic, unless more mixes are asked for.
const VARIADIC_SAMPLE: usize = 400;

pub fn register(suite: &mut Suite) {
    for platform in &PLATFORMS {
        let mut add = |name: &str, compiler, test: fn(&Platform) -> Outcome| {
            let name = format!("{}_{name}", platform.name);
            suite.add(module_path!(), &name, &platform.tools(compiler), move || test(platform));
        };
        add("agrees_with_c", CLANG, agrees_with_c);
        add("agrees_with_variadic_c", CLANG, agrees_with_variadic_c);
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

/// Random prototypes, until each compiler can judge as many as `FORTLIFT_MIXES` asks.
fn mixes(
    platform: &Platform,
    mut draw: impl FnMut() -> Outcome<Vec<Prototype>>,
) -> Outcome<Vec<Prototype>> {
    let (target, wanted) = (platform.target()?, setting("FORTLIFT_MIXES", MIXES)?);
    let (mut all, mut judged) = (Vec::new(), vec![0; platform.c_compilers.len()]);
    while judged.iter().any(|count| *count < wanted) {
        for prototype in draw()? {
            let Some(plan) = plan_unless_refused(&target, &prototype)? else { continue };
            for (count, compiler) in judged.iter_mut().zip(platform.c_compilers) {
                *count += u64::from(platform.is_judged_by(*compiler, &plan));
            }
            all.push(prototype);
        }
    }
    Ok(all)
}

/// Of all that the generator makes, only some of Apple's variadic arguments have no plan.
fn plan_unless_refused(target: &Target, prototype: &Prototype) -> Outcome<Option<CallPlan>> {
    match CallPlan::new(target, Convention::C, prototype) {
        Err(error) if target.abi() == Abi::Arm64Apple && error.to_string().contains("va_arg") => {
            Ok(None)
        }
        plan => Ok(Some(plan?)),
    }
}

fn agrees_with_c(platform: &Platform) -> Outcome {
    let mut generator = Generator::new(&platform.target()?, seed()?, &|_| true)?;
    let mut prototypes = generator.sweep();
    prototypes.extend(mixes(platform, || generator.mixes(10))?);
    let compilers = platform.c_compilers;
    Batch { platform, compilers, prototypes: &prototypes, optimised: false }.run()
}

fn agrees_with_variadic_c(platform: &Platform) -> Outcome {
    let target = platform.target()?;
    let mut generator = Generator::new(&target, seed()?, &|_| true)?;
    // The type that is swept is the last but two, and comes after `...` unless it is first.
    let mut prototypes = generator.make_variadic(generator.sweep(), |count| count - 3);
    prototypes.retain(|one| !matches!(plan_unless_refused(&target, one), Ok(None)));
    if setting("FORTLIFT_MIXES", MIXES)? <= MIXES {
        generator.shuffle(&mut prototypes);
        prototypes.truncate(VARIADIC_SAMPLE);
    }
    prototypes.extend(mixes(platform, || {
        let fixed = generator.mixes(10)?;
        Ok(generator.make_variadic(fixed, |count| count))
    })?);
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
