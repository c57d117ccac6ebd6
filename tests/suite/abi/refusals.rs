//! What cannot be expressed is a typed error, and leaves the user's function as it was.

use cranelift_codegen::ir::{Function, InstBuilder, Value, types};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{FuncId, Linkage, Module as _, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use fortlift::abi::{CType, CallPlan, Convention, Prototype, StructType};
use fortlift::host::Object;
use fortlift::{CValue, Codegen, Emitter, ErrorKind, Target};

use super::platforms::PLATFORMS;
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []:
        what_has_no_plan_is_named,
        lookalike_triples_are_refused,
        the_largest_calls_compile_and_larger_ones_are_refused,
        targets_without_a_back_end_get_signatures_but_no_code,
        a_refused_call_emits_nothing,
    );
}

const X64: &str = "x86_64-unknown-linux-gnu";
const WINDOWS: &str = "x86_64-pc-windows-msvc";
const AARCH64: &str = "aarch64-unknown-linux-gnu";
const ARM64_WINDOWS: &str = "aarch64-pc-windows-msvc";
const RISCV64: &str = "riscv64gc-unknown-linux-gnu";
const I386: &str = "i686-unknown-linux-gnu";
const PPC64LE: &str = "powerpc64le-unknown-linux-gnu";

fn plan(triple: &str, convention: Convention, prototype: &str) -> fortlift::Result<CallPlan> {
    CallPlan::new(&triple.parse()?, convention, &prototype.parse()?)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: fortlift::Result<T>, kind: ErrorKind, cause: &str) {
    let error = outcome.expect_err(cause);
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
}

fn what_has_no_plan_is_named() -> Outcome {
    use Convention::{C, Flang};
    use ErrorKind::{Limit, Unsupported, UnsupportedTarget, UnsupportedType};
    for (triple, convention, prototype, kind, cause) in [
        (X64, Flang, "(ptr, ...) -> i32", Unsupported, "variadic"),
        (X64, C, "(ptr, ..., character)", Unsupported, "hidden length"),
        (X64, C, "(align(8192) {f64})", Limit, "alignment 8192"),
        (X64, C, "(packed {i8, {align(8) {i8}}})", Unsupported, "holds an aligned one"),
        (X64, C, "(union {})", Unsupported, "no fields"),
        (X64, Flang, "(union {i32, f32})", UnsupportedType, "union"),
        (X64, Flang, "() -> {packed {i8, f32}}", UnsupportedType, "packed"),
        (X64, C, "({})", Unsupported, "no fields"),
        (X64, C, "({[i8; 0]})", Unsupported, "no elements"),
        (X64, C, "(double_double)", UnsupportedType, "double-double"),
        (X64, C, "({[{[i64; 4000000000]}; 4000000000]})", Limit, "bytes at most"),
        ("aarch64-apple-darwin", C, "(..., align(32) {[f64; 4]})", UnsupportedType, "va_arg"),
        ("aarch64-apple-darwin", C, "(..., f16)", UnsupportedType, "va_arg"),
        (AARCH64, C, "() -> {i8, complex(f80)}", UnsupportedType, "f80"),
        ("aarch64-apple-darwin", C, "(f128)", UnsupportedType, "f128"),
        (ARM64_WINDOWS, C, "() -> complex(f128)", UnsupportedType, "f128"),
        (I386, C, "(i128)", UnsupportedType, "128-bit"),
        (PPC64LE, C, "(f16)", UnsupportedType, "f16"),
        ("s390x-unknown-linux-gnu", Flang, "()", UnsupportedTarget, "Flang emits no code"),
        (RISCV64, Flang, "({i32})", UnsupportedType, "{i32}"),
        (WINDOWS, Flang, "() -> {i32}", UnsupportedType, "{i32}"),
        (PPC64LE, Flang, "({i128})", UnsupportedType, "{i128}"),
        (X64, Flang, "({align(16) {i8}})", UnsupportedType, "align(16)"),
        (AARCH64, Flang, "({[i8; 65537]})", Limit, "65536 bytes"),
    ] {
        assert_refused(plan(triple, convention, prototype), kind, cause);
    }
    Ok(())
}

fn lookalike_triples_are_refused() -> Outcome {
    for triple in [
        "x86_64-unknown-linux-gnux32",
        "x86_64-pc-cygwin",
        "x86_64-unknown-uefi",
        "aarch64_be-unknown-linux-gnu",
        "aarch64-unknown-none-softfloat",
        "riscv64imac-unknown-linux-gnu",
        "i686-pc-windows-msvc",
        "powerpc64-unknown-linux-gnu",
    ] {
        assert_refused(triple.parse::<Target>(), ErrorKind::UnsupportedTarget, "no ABI classifier");
    }
    Ok(())
}

fn the_largest_calls_compile_and_larger_ones_are_refused() -> Outcome {
    let half = CType::from(StructType::array(CType::I8, 32 << 20)?);
    let heavy = |more: &[CType]| {
        Prototype::new([more, std::slice::from_ref(&half)].concat()).returning(half.clone())
    };
    let long = |count| Prototype::new(vec![CType::I64; count]);
    let overlaid = CType::from(StructType::union(vec![(CType::I8, 1); 1 << 16])?);
    let overlaid = CallPlan::new(&X64.parse()?, Convention::C, &Prototype::new(vec![overlaid; 17]));
    assert_refused(overlaid, ErrorKind::Limit, "fields at most");
    for platform in &PLATFORMS {
        let target = platform.target()?;
        let plan = |prototype| CallPlan::new(&target, Convention::C, &prototype);
        assert_refused(plan(heavy(&[CType::I8])), ErrorKind::Limit, "64 MiB");
        assert_refused(plan(long(4097)), ErrorKind::Limit, "4096 arguments");
        let plans = [("heavy", plan(heavy(&[]))?), ("long", plan(long(4096))?)];
        let machine = platform.machine.map_or(X64, |machine| machine.triple);
        let Ok(mut object) = Object::new(&machine.parse()?) else { continue };
        for (name, plan) in &plans {
            object.define_planned(name, plan, |f, arguments| f.call("onward", plan, arguments))?;
        }
        object.finish()?;
    }
    Ok(())
}

fn targets_without_a_back_end_get_signatures_but_no_code() -> Outcome {
    for (triple, signature) in [
        (I386, "(i32 sret, i8 sext, i32 sarg(12)) system_v"),
        (PPC64LE, "(i8 sext, f32, f32, f32) -> f64, f64 system_v"),
    ] {
        let plan = plan(triple, Convention::C, "(i8, {[f32; 3]}) -> complex(f64)")?;
        assert_eq!(plan.signature().to_string(), signature);
        assert_refused(Object::new(plan.target()), ErrorKind::NoBackend, "no back end");
        let outcome = attempt(X64, X64, |f, _| f.call("f", &plan, &[]).map(drop))?;
        assert_refused(outcome, ErrorKind::NoBackend, "no back end");
    }
    Ok(())
}

fn users_module(target: &Target) -> Outcome<ObjectModule> {
    let mut flags = settings::builder();
    flags.enable("is_pic")?;
    let isa = target.isa()?.finish(settings::Flags::new(flags))?;
    Ok(ObjectModule::new(ObjectBuilder::new(isa, "ours", default_libcall_names())?))
}

/// Makes an attempt in a function that takes an `i64`, and checks that it emits nothing.
fn attempt(
    module: &str,
    codegen: &str,
    operation: impl FnOnce(&mut Emitter, Value) -> fortlift::Result<()>,
) -> Outcome<fortlift::Result<()>> {
    let (mut object, codegen) =
        (users_module(&module.parse()?)?, Codegen::for_target(codegen.parse()?));
    let (mut function, mut scratch) = (Function::new(), FunctionBuilderContext::new());
    function.signature = plan(module, Convention::C, "(i64) -> i64")?.signature();
    object.declare_function("this", Linkage::Import, &function.signature)?;
    object.declare_data("datum", Linkage::Import, false, false)?;
    let mut builder = FunctionBuilder::new(&mut function, &mut scratch);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let value = builder.ins().iconst(types::I64, 1);
    let before = builder.func.to_string();
    let outcome = operation(&mut codegen.emitter(&mut object, &mut builder), value);
    assert_eq!(builder.func.to_string(), before);
    Ok(outcome)
}

fn a_refused_call_emits_nothing() -> Outcome {
    use ErrorKind::*;
    type Operation = fn(&mut Emitter, &CallPlan, CValue) -> fortlift::Result<()>;
    let call: Operation = |f, plan, value| f.call("f", plan, &[value]).map(drop);
    let leave: Operation = |f, plan, value| f.leave(plan, Some(value));
    let cases: [(&str, Operation, ErrorKind, &str); 13] = [
        ("(i64, i64)", call, ArgumentCount, "takes 2 arguments, but was given 1"),
        ("(i64) -> character", call, ArgumentCount, "takes 2 arguments"),
        ("(f64)", call, ArgumentType, "argument 1: a C f64 must have type f64"),
        ("({i64})", call, ArgumentType, "CValue::Memory"),
        ("(complex(f32))", call, ArgumentType, "CValue::Pair"),
        (
            "(i64)",
            |f, plan, _| f.call("f", plan, &[Value::from_u32(99).into()]).map(drop),
            Builder,
            "v99",
        ),
        (
            "(i64)",
            |f, plan, value| f.call("", plan, &[value]).map(drop),
            ArgumentValue,
            "not a symbol",
        ),
        ("(i64)", |f, plan, value| f.call("datum", plan, &[value]).map(drop), Module, "datum"),
        (
            "(i64)",
            |f, plan, value| f.call(FuncId::from_u32(0), plan, &[value]).map(drop),
            ArgumentType,
            "declared as",
        ),
        (
            "(i64)",
            |f, plan, value| f.call(FuncId::from_u32(7), plan, &[value]).map(drop),
            Builder,
            "not a function of this module",
        ),
        ("(f64)", |f, plan, _| f.enter(plan).map(drop), ArgumentType, "the plan's is"),
        ("(i64) -> i64", |f, plan, _| f.leave(plan, None), ArgumentCount, "must return"),
        ("(i64) -> {i64}", leave, ArgumentType, "the result"),
    ];
    for (prototype, operation, kind, cause) in cases {
        let plan = plan(X64, Convention::C, prototype)?;
        assert_refused(
            attempt(X64, X64, |f, value| operation(f, &plan, value.into()))?,
            kind,
            cause,
        );
    }
    for (module, codegen, planned, kind, cause) in [
        (X64, X64, AARCH64, UnsupportedTarget, "cannot go in a module"),
        (X64, AARCH64, X64, UnsupportedTarget, "cannot go in a module"),
        (X64, I386, X64, NoBackend, "no back end"),
        (WINDOWS, WINDOWS, X64, Unsupported, "on the stack"),
        (ARM64_WINDOWS, ARM64_WINDOWS, ARM64_WINDOWS, Unsupported, "turn is_pic off"),
    ] {
        let plan = plan(planned, Convention::C, "({[i64; 3]})")?;
        let outcome =
            attempt(module, codegen, |f, address| call(f, &plan, CValue::Memory(address)))?;
        assert_refused(outcome, kind, cause);
    }
    Ok(())
}
