//! What can be checked without running: other systems of the same ABIs, and Flang's IR.

use std::fs;

use fortlift::abi::{CType, CallPlan, Content, Convention, Float, Machine, Operand, Prototype};
use fortlift::host::Object;
use fortlift::{Abi, Target};

use super::platforms::PLATFORMS;
use super::signatures::{Generator, is_made_of};
use super::{c, ours};
use crate::support::{CLANG, FLANG, Outcome, Suite, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, [CLANG]: layouts_agree_with_clang_on_other_systems);
    tests!(suite, [FLANG]: plans_agree_with_the_ir_of_flang);
    tests!(suite, []: objects_compile_for_apple_and_windows);
}

const APPLE_AND_WINDOWS: [&str; 5] = [
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
    "x86_64-pc-windows-gnu",
    "aarch64-pc-windows-msvc",
];

const OTHERS: [&str; 8] = [
    "x86_64-unknown-freebsd",
    "aarch64-unknown-freebsd",
    "x86_64-unknown-linux-musl",
    "x86_64-unknown-linux-ohos",
    "x86_64-linux-android",
    "aarch64-linux-android",
    "i686-linux-android",
    "powerpc64le-unknown-linux-musl",
];

/// Each type of the generator's that is returned in the sweep, and some random mixes.
fn plans(target: &Target, keep: &dyn Fn(&CType) -> bool) -> Outcome<Vec<CallPlan>> {
    let mut generator = Generator::new(target, 3, keep)?;
    let mut prototypes = generator.sweep();
    prototypes
        .retain(|prototype| prototype.result().is_some() && prototype.parameters().len() == 3);
    prototypes.extend(generator.mixes(20)?);
    prototypes.push("(f64, ..., f32, i8, {i64, i64}, f64, i32) -> i32".parse()?);
    let plan = |prototype| CallPlan::new(target, Convention::C, prototype);
    Ok(prototypes.iter().map(plan).collect::<Result<_, _>>()?)
}

fn layouts_agree_with_clang_on_other_systems() -> Outcome {
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("layouts.c");
    for triple in APPLE_AND_WINDOWS.iter().chain(&OTHERS) {
        let target = triple.parse()?;
        // Clang offers these two on only some of the systems.
        let plans =
            plans(&target, &|ty| !is_made_of(ty, Float::F16) && !is_made_of(ty, Float::F128))?;
        let cases: Vec<_> = plans.iter().enumerate().collect();
        fs::write(
            &file,
            c::source(&target, "clang", &cases)? + &c::long_double_assertion(&target)?,
        )?;
        output(CLANG.command().args(["-fsyntax-only", "-DABI=", "-target", triple]).arg(&file))?;
    }
    Ok(())
}

/// With Cranelift's verifier on, and in each system's own object format.
fn objects_compile_for_apple_and_windows() -> Outcome {
    for triple in APPLE_AND_WINDOWS {
        let target: Target = triple.parse()?;
        let mut object = Object::new(&target)?;
        ours::define(object.module(), &plans(&target, &|_| true)?, &|_| None)?;
        let magic: &[u8] = match target.abi() {
            Abi::X64Windows => &[0x64, 0x86],
            Abi::Arm64Windows => &[0x64, 0xaa],
            _ => &[0xcf, 0xfa, 0xed, 0xfe],
        };
        assert!(object.finish()?.starts_with(magic), "{triple}");
    }
    Ok(())
}

/// FIR reaches what Debian's Flang refuses in source, such as COMPLEX(16), and shows what a
/// character function returns. Flang must fail exactly where there is no plan.
fn plans_agree_with_the_ir_of_flang() -> Outcome {
    let cases = [
        ("(complex(f128)) -> complex(f128)", "(complex<f128>) -> complex<f128>"),
        ("(complex(f16)) -> complex(f16)", "(complex<f16>) -> complex<f16>"),
        (
            "(character, i8) -> character",
            "(!fir.ref<!fir.char<1,?>>, index, !fir.boxchar<1>, i8) -> !fir.boxchar<1>",
        ),
    ];
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("case.fir");
    for platform in &PLATFORMS {
        let target = platform.target()?;
        for (prototype, fir) in cases {
            let prototype: Prototype = prototype.parse()?;
            if prototype.parameters().iter().any(|ty| target.layout(ty).is_err()) {
                continue;
            }
            let triple = target.to_string().replace("riscv64gc", "riscv64");
            let attributes = format!("attributes {{llvm.target_triple = \"{triple}\"}}");
            fs::write(&file, format!("module {attributes} {{ func.func private @f{fir} }}"))?;
            let options = ["-fc1", "-emit-llvm", "-o", "-", "-triple", &triple];
            let ir = output(FLANG.command().args(options).arg(&file));
            match (CallPlan::new(&target, Convention::Flang, &prototype), ir) {
                (Ok(plan), Ok(ir)) => assert_eq!(shape(&plan), ir_shape(&ir), "{plan}\n{ir}"),
                (Err(_), Err(error)) => {
                    assert!(error.to_string().contains("not yet implemented"), "{error}")
                }
                (plan, ir) => panic!("{target}: {prototype}: {plan:?}, but Flang gives {ir:?}"),
            }
        }
    }
    Ok(())
}

/// The results, then the arguments: `sret`, `byval`, `float` or `integer` for each.
fn shape(plan: &CallPlan) -> [Vec<&'static str>; 2] {
    [plan.results(), plan.arguments()].map(|slots| {
        let classes = slots.iter().map(|slot| match (slot.content, slot.machine) {
            (Content::Padding, _) => None,
            (Content::Address(Operand::Result), _) => Some("sret"),
            (Content::Address(_), _) | (_, Machine::Block(_)) => Some("byval"),
            (_, Machine::Integer(_)) => Some("integer"),
            _ => Some("float"),
        });
        classes.flatten().collect()
    })
}

fn ir_shape(ir: &str) -> [Vec<&'static str>; 2] {
    let line = ir.lines().find(|line| line.contains("@f(")).unwrap_or_default();
    let line = line.replace("({ fp128, fp128 })", "").replace("[2 x fp128]", "fp128 fp128");
    let line = line.replace("ptr sret", "sret").replace("ptr byval", "byval");
    let (results, arguments) = line.split_once("@f").unwrap_or_default();
    [results, arguments].map(|text| {
        let classes = text.split([' ', ',', '(', ')']).map(|word| match word {
            "sret" => Some("sret"),
            "byval" => Some("byval"),
            "ptr" | "i8" | "i32" | "i64" => Some("integer"),
            "fp128" => Some("float"),
            _ => None,
        });
        classes.flatten().collect()
    })
}
