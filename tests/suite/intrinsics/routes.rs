//! Who computes an intrinsic: the runtime or a kernel.

use std::process::Command;

use fortlift::cranelift_module::Linkage;
use fortlift::host::{Jit, Object};
use fortlift::{Category, Codegen, ErrorKind, Route};

use super::families::FAMILIES;
use super::harness::{Cases, Group, ON_22, VARIANTS, emit};
use super::misuse::{assert_error, on, refusal};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    tests!(suite, []: the_route_follows_the_settings, a_named_route_is_never_replaced);
    tests!(suite, [FLANG, GCC, RUNTIME]: kernels_agree_with_flang_on_exact_types,
        kernels_rearrange_as_flang_does, kernels_multiply_as_flang_does);
}

/// The runtime's entries that a statement calls when nothing goes wrong.
fn entries(statement: &str, settings: impl FnOnce(Codegen) -> Codegen) -> Outcome<String> {
    let group = Group::new("real(8) a(n,m); real(10) x87(n)", statement);
    let mut object = Object::new(&ON_22.triple.parse()?)?.configure(settings);
    object.define("routed", &emit::prototype(&group), |f, x| emit::body(f, &group, x))?;
    let functions = object.module().declarations().get_functions();
    let imports = functions.filter(|(_, function)| function.linkage == Linkage::Import);
    let names =
        imports.filter_map(|(_, function)| function.name.as_deref()?.strip_prefix("_FortranA"));
    let for_corrections = ["ReportFatalUserError", "ReduceDerivedType", "DotProductReal10"];
    Ok(names.filter(|name| !for_corrections.iter().any(|other| name.starts_with(other))).collect())
}

fn the_route_follows_the_settings() -> Outcome {
    let kernels = |codegen| on(22)(codegen).with_route(Route::Kernel);
    assert_eq!(entries("sum(a)", on(22))?, "SumReal8");
    assert_eq!(entries("sum(a, dim=1)", on(19))?, "SumDim");
    assert_eq!(entries("sum(a)", on(21))?, "SumReal8");
    assert_eq!(entries("sum(a, route='kernel')", on(22))?, "");
    assert_eq!(entries("sum(a)", kernels)?, "");
    assert_eq!(entries("sum(a, route='runtime')", kernels)?, "SumReal8");
    assert_eq!(entries("sum(x87)", kernels)?, "SumReal10");
    assert_eq!(entries("transpose(a)", on(22))?, "Transpose");
    assert_eq!(entries("transpose(a); matmul(a, a); cshift(x87, 1)", |codegen| codegen)?, "");
    assert_eq!(entries("sum(a)", |codegen| codegen)?, "");
    Ok(())
}

fn a_named_route_is_never_replaced() -> Outcome {
    for statement in ["sum(x87, route='kernel')", "spread('ab', 1, 2, route='kernel')"] {
        assert_error(
            refusal(ON_22.triple, statement, on(22))?,
            ErrorKind::Unsupported,
            "no kernel",
        );
    }
    let error = refusal(ON_22.triple, "sum(a, route='runtime')", |codegen| codegen)?;
    assert_error(error, ErrorKind::NoRuntime, "libflang");
    Ok(())
}

fn kernels_rearrange_as_flang_does() -> Outcome {
    on_kernels(FAMILIES[3].1())
}

fn kernels_multiply_as_flang_does() -> Outcome {
    let is_exact = |group: &Group| {
        !group.has(|ty| matches!(ty.category(), Category::Real | Category::Complex))
    };
    on_kernels(FAMILIES[2].1().into_iter().filter(is_exact).step_by(2).collect())
}

/// What has no kernel goes to the runtime.
fn on_kernels(mut groups: Vec<Group>) -> Outcome {
    groups.retain(|group| {
        !group.has(|ty| {
            ty.kind() == 16 && !matches!(ty.category(), Category::Integer | Category::Unsigned)
        })
    });
    let (cases, jit) = (Cases::new(groups, VARIANTS, ON_22)?, jit::jit_on(22)?);
    let expected = cases.results_of(Command::new(cases.built_by_flang()?))?;
    cases.compare(
        &expected,
        &cases.results_in(jit.configure(|codegen| codegen.with_route(Route::Kernel)))?,
    )
}

/// With no runtime at all. Integers and logical values leave a kernel no freedom.
fn kernels_agree_with_flang_on_exact_types() -> Outcome {
    let is_exact = |group: &Group| {
        let ty = group.operands[0].ty;
        matches!((ty.category(), ty.kind()), (Category::Integer, 2 | 8) | (Category::Logical, 4))
            && group.operands.iter().any(|operand| operand.name == "cube")
    };
    let groups = FAMILIES[..2].iter().flat_map(|(_, family)| family()).filter(is_exact);
    let cases = Cases::new(groups.collect(), VARIANTS, ON_22)?;
    let expected = cases.results_of(Command::new(cases.built_by_flang()?))?;
    cases.compare(&expected, &cases.results_in(Jit::new()?)?)
}
