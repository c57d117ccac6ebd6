//! Interfaces and calls that are refused, with nothing emitted.

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, Value, types};
use fortlift::host::Jit;
use fortlift::procedure::Compiler::{self, Flang, Gfortran};
use fortlift::procedure::{Dummy, Extent, FunctionResult, Interface, Type};
use fortlift::{
    Actual, Attribute, Bounds, CValue, Descriptor, Element, ElementType as E, Emitter, ErrorKind,
    Intent, Scalar, Target,
};

use super::forms::{pair, text, unary};
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: interfaces, actual_arguments, definitions, random_calls_compile_or_change_nothing);
}

fn x(ty: impl Into<Type>) -> Dummy {
    Dummy::new("x", ty)
}

fn taking(compiler: Compiler, dummy: Dummy) -> Interface {
    Interface::external(compiler, "s").dummy(dummy)
}

#[track_caller]
fn expect<T>(outcome: fortlift::Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = outcome else { panic!("accepted, where `{words}` was due") };
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}, not `{words}`");
}

fn interfaces() -> Outcome {
    use ErrorKind::*;
    let (real, bare) = (|| x(E::REAL8), || Interface::external(Flang, "s"));
    let in_c = |dummy| Interface::bind_c(Flang, "s").dummy(dummy);
    let flag = || Dummy::new("k", E::INTEGER4).value().optional();
    let cases = [
        (Interface::external(Flang, "2d"), ArgumentValue, "not a Fortran name"),
        (Interface::module(Gfortran, "", "s"), ArgumentValue, "not a Fortran name"),
        (Interface::bind_c(Flang, "a b"), ArgumentValue, "not a C identifier"),
        (Interface::external(Compiler::C, "s"), Unsupported, "must be BIND(C)"),
        (taking(Flang, real()).dummy(Dummy::new("X", E::REAL4)), ArgumentValue, "named x"),
        (taking(Flang, real().assumed_shape(16)), Rank, "s: x: the rank is above 15"),
        (taking(Flang, real().explicit_shape(1..)), Rank, "above 15"),
        (taking(Flang, real().pointer(1).value()), ArgumentType, "cannot be VALUE"),
        (taking(Flang, real().pointer(1).assumed_size()), ArgumentType, "deferred shape"),
        (taking(Flang, real().value().intent(Intent::Out)), ArgumentType, "INTENT(OUT)"),
        (taking(Flang, real().contiguous()), ArgumentType, "CONTIGUOUS needs"),
        (taking(Flang, x(Type::from(E::REAL8).polymorphic())), ArgumentType, "polymorphic"),
        (taking(Flang, x(Type::character(E::REAL8, 3))), ArgumentType, "no length"),
        (taking(Flang, real().explicit_shape(["n"])), ArgumentValue, "names n"),
        (taking(Flang, real().explicit_shape(["x"])), ArgumentType, "integer scalar"),
        (taking(Flang, real().explicit_shape([Extent::size("x")])), Shape, "SIZE(x)"),
        (taking(Flang, flag()).dummy(real().explicit_shape(["k"])), ArgumentType, "OPTIONAL"),
        (bare().returning(E::CHARACTER1), ArgumentType, "`Type::character`"),
        (bare().returning(E::DERIVED), ArgumentType, "`Type::derived`"),
        (bare().returning(pair().polymorphic()), ArgumentType, "a pointer or an allocatable"),
        (in_c(x(text(2))), ArgumentType, "character lengths"),
        (in_c(flag()), ArgumentType, "not OPTIONAL"),
        (in_c(real()).returning(FunctionResult::array(E::REAL8, [2])), ArgumentType, "an array"),
        (taking(Gfortran, x(E::UNLIMITED)), Unsupported, "polymorphic"),
        (taking(Gfortran, x(E::REAL2)), UnsupportedType, "does not have REAL(2)"),
        (
            Interface::bind_c(Gfortran, "s").dummy(x(E::UNSIGNED4).assumed_rank()),
            UnsupportedType,
            "no type code for UNSIGNED(4)",
        ),
        (taking(Gfortran, real().explicit_shape([2]).value()), Unsupported, "needs a scalar"),
        (taking(Gfortran, x(E::CHARACTER1).value()), Unsupported, "constant length"),
        (taking(Gfortran, x(E::CHARACTER1)).dummy(flag()), Unsupported, "disagrees with itself"),
    ];
    for (interface, kind, words) in cases {
        expect(interface.plan(&Target::host()?), kind, words);
    }
    Ok(())
}

/// Runs `body` in a function that is then compiled, with Cranelift's verifier on.
fn in_function(
    checks: bool,
    body: impl FnOnce(&mut Emitter, Value, Value) -> fortlift::Result<()>,
) -> Outcome {
    let mut jit = Jit::with_flags(&[("opt_level", "none")])?.configure(|it| it.with_checks(checks));
    jit.define("f", &Prototype::new([CType::Pointer, CType::I64]), |f, arguments| {
        body(f, arguments[0].scalar()?, arguments[1].scalar()?).map(|()| None)
    })?;
    Ok(())
}

/// The call's error, if it has one, which must have left the function as it was.
fn attempt(f: &mut Emitter, interface: &Interface, actuals: &[Actual]) -> fortlift::Result<()> {
    let extent = |f: &mut Emitter| {
        let function = &f.builder().func;
        (function.dfg.num_insts(), function.dfg.num_blocks(), function.sized_stack_slots.len())
    };
    let before = extent(f);
    let outcome = f.call_procedure(interface, actuals).map(drop);
    assert!(outcome.is_ok() || extent(f) == before, "{outcome:?} after emitting");
    outcome
}

fn actual_arguments() -> Outcome {
    use ErrorKind::*;
    in_function(false, |f, data, n| {
        let (vector, starred) =
            (f.embox(data, E::REAL8, [4])?, f.embox(data, E::REAL8, [Bounds::assumed_size(1)])?);
        let (vector, starred) = (Actual::from(&vector), Actual::from(&starred));
        let object = f.embox_scalar(data, Element::derived(16, None))?;
        let small = f.embox_scalar(data, Element::derived(8, None))?;
        let single = Actual::from(Scalar::new(E::REAL4, f.ins().f32const(1.0)));
        let held = |element: Element, attribute| {
            Actual::from(Descriptor::new(data, element, 0).with_attribute(attribute))
        };
        let any_rank = Actual::from(Descriptor::assumed_rank(data, E::REAL8));
        let large = f.ins().iconst(fortlift::cranelift_codegen::ir::types::I64, 1 << 31);
        let aligned = Type::derived(
            fortlift::abi::StructType::new([(fortlift::abi::CType::F64, 1)])?.aligned(32)?,
        );
        let (real, pointer) = (|| x(E::REAL8), Attribute::Pointer);
        let cases = [
            (real(), Actual::Absent, ArgumentCount, "s: x: it is absent, but is not OPTIONAL"),
            (real(), single, ArgumentType, "is REAL(4), but the dummy is REAL(8)"),
            (real(), 1.into(), ArgumentType, "is INTEGER(4), but the dummy is REAL(8)"),
            (x(E::INTEGER1), 128.into(), ArgumentValue, "INTEGER(1) cannot hold 128"),
            (x(E::LOGICAL4), 1.into(), ArgumentType, "is INTEGER(4), but the dummy is LOGICAL(4)"),
            (x(E::INTEGER4), true.into(), ArgumentType, "is LOGICAL(4), but the dummy is INTEGER"),
            (x(E::REAL4), 0.1.into(), ArgumentType, "is REAL(8), but the dummy is REAL(4)"),
            (x(E::LOGICAL4), n.into(), ArgumentType, "must have type i32"),
            (x(E::INTEGER4), large.into(), ArgumentValue, "INTEGER(4) cannot hold 2147483648"),
            (x(E::INTEGER4).intent(Intent::Out), n.into(), ArgumentType, "need a variable"),
            (Dummy::new("x", aligned), 1.into(), Unsupported, "more than 16 bytes"),
            (x(E::INTEGER4).intent(Intent::Out), 1.into(), ArgumentType, "need a variable"),
            (x(E::INTEGER4).assumed_size(), 1.into(), Rank, "rank 0, but the dummy has rank 1"),
            (real(), vector, Rank, "has rank 1, but the dummy has rank 0"),
            (real().assumed_shape(2), vector, Rank, "the dummy has rank 2"),
            (real().assumed_shape(1), any_rank, Rank, "select its rank"),
            (real().assumed_shape(1), starred, Shape, "assumed-size"),
            (real().assumed_shape(1), CValue::Memory(data).into(), ArgumentType, "pass a view"),
            (real().explicit_shape([2, 3]), vector, Shape, "has 4 elements, but the dummy has 6"),
            (x(text(4)), "abc".into(), Shape, "the length 3, but the dummy has 4"),
            (x(text(1)).explicit_shape([4]), "abc".into(), Shape, "has 3 characters"),
            (x(E::CHARACTER4), "abc".into(), ArgumentType, "CHARACTER(KIND=1)"),
            (real().pointer(1), vector, ArgumentType, "the dummy is a pointer"),
            (real().allocatable(0), held(E::REAL8.into(), pointer), ArgumentType, "an allocatable"),
            (x(E::UNLIMITED).pointer(0), held(E::REAL8.into(), pointer), ArgumentType, "any type"),
            (
                x(E::CHARACTER1).pointer(0),
                held(Element::character(E::CHARACTER1, 3), pointer),
                ArgumentType,
                "deferred length",
            ),
            (
                x(pair().polymorphic()).pointer(0),
                held(Element::derived(16, None), pointer),
                ArgumentType,
                "both be polymorphic",
            ),
            (x(pair()), (&small).into(), ArgumentType, "has 8 bytes, but the dummy's has 16"),
            (x(pair().polymorphic()), (&object).into(), ArgumentType, "type's description"),
            (Dummy::procedure("x", &unary(Flang, "u")), vector, ArgumentType, "an address"),
            (real(), Value::from_u32(9999).into(), Builder, "not a value of this function"),
        ];
        for (dummy, actual, kind, words) in cases {
            expect(attempt(f, &taking(Flang, dummy), &[actual]), kind, words);
        }
        let two = attempt(f, &taking(Flang, real()), &[vector, vector]);
        expect(two, ArgumentCount, "2 actual arguments for 1");
        let actuals =
            [5.into(), vector, Scalar::new(E::REAL8, f.ins().f64const(1.0)).into(), "".into()];
        expect(attempt(f, &super::calls::scale_all(Gfortran), &actuals), Shape, "the dummy has 5");
        Ok(())
    })
}

fn definitions() -> Outcome {
    use ErrorKind::*;
    let (mut jit, cube) = (Jit::new()?, unary(Gfortran, "cube"));
    expect(jit.define_procedure(&cube, |_, _| Ok(None)), ArgumentCount, "must return REAL(8)");
    let integer =
        |f: &mut Emitter, _: &_| Ok(Some(Scalar::new(E::INTEGER4, f.ins().iconst(types::I32, 0))));
    expect(jit.define_procedure(&cube, integer), ArgumentType, "not INTEGER(4)");
    let unsized_type = taking(Flang, x(E::DERIVED));
    expect(jit.define_procedure(&unsized_type, |_, _| Ok(None)), ArgumentType, "`Type::derived`");
    let finalizable = taking(Flang, x(pair()).allocatable(0).intent(Intent::Out));
    expect(jit.define_procedure(&finalizable, |_, _| Ok(None)), NoRuntime, "s: x:");
    jit.define_procedure(&cube, |_, dummies| {
        expect(dummies.view("y"), ArgumentValue, "cube has no dummy argument y");
        expect(dummies.descriptor("x"), ArgumentType, "x is a view");
        expect(dummies.result_view(), ArgumentType, "has no variable");
        dummies.scalar("x").map(Some)
    })?;
    Ok(())
}

/// An actual argument's element for a declared type, given some integer value.
type Matching = fn(Value) -> Element;

fn random_dummy(random: &mut fastrand::Rng, ty: Type, rank: usize) -> Dummy {
    let mut dummy = x(ty);
    for _ in 0..random.usize(..4) {
        dummy = match random.usize(..11) {
            0 => dummy.value(),
            1 => dummy.optional(),
            2 => dummy.contiguous(),
            3 => dummy.explicit_shape(vec![Extent::from("n") / random.i32(-1..3); rank]),
            4 => dummy.assumed_size(),
            5 | 6 => dummy.assumed_shape(rank),
            7 => dummy.assumed_rank(),
            8 => dummy.pointer(rank),
            9 => dummy.allocatable(rank),
            _ => dummy.intent([Intent::In, Intent::Out, Intent::InOut][random.usize(..3)]),
        };
    }
    dummy
}

/// Every mixture of attributes and actual arguments either passes Cranelift's verifier or is refused.
fn random_calls_compile_or_change_nothing() -> Outcome {
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(7), 0);
    for round in 0..4000 {
        let compiler = [Flang, Gfortran, Compiler::C][random.usize(..3)];
        let bare = match compiler == Compiler::C || random.usize(..4) == 0 {
            true => Interface::bind_c(compiler, "s"),
            false => Interface::external(compiler, "s"),
        };
        let types: [(Type, Matching); 12] = [
            (E::REAL8.into(), |_| E::REAL8.into()),
            (E::COMPLEX10.into(), |_| E::COMPLEX10.into()),
            (E::REAL3.into(), |_| E::REAL3.into()),
            (E::CHARACTER4.into(), |n| Element::character(E::CHARACTER4, n)),
            (text(1), |_| Element::character(E::CHARACTER1, 1)),
            (text(0), |_| Element::character(E::CHARACTER1, 0)),
            (text("n"), |n| Element::character(E::CHARACTER1, n)),
            (pair(), |_| Element::derived(16, None)),
            (E::DERIVED.into(), |n| Element::derived(n, None)),
            (pair().polymorphic(), |n| Element::derived(16, Some(n)).polymorphic()),
            (E::UNLIMITED.into(), |_| E::INTEGER2.into()),
            (Type::ASSUMED, |_| E::LOGICAL1.into()),
        ];
        let ((ty, element), rank) = (types[random.usize(..12)].clone(), random.usize(..3));
        let dummy = random_dummy(&mut random, ty.clone(), rank);
        let interface = bare.dummy(Dummy::new("n", E::INTEGER8)).dummy(dummy);
        let interface = match random.usize(..8) {
            0 => interface.returning(FunctionResult::array(ty, vec!["n"; rank])),
            1 => interface.returning(FunctionResult::allocatable(ty, rank)),
            _ => interface,
        };
        if interface.plan(&Target::host()?).is_err() {
            continue;
        }
        in_function(round % 2 == 0, |f, data, n| {
            let dimension =
                fortlift::Dimension { lower_bound: n.into(), extent: n.into(), stride: n.into() };
            let view = f.embox_strided(data, element(n), &vec![dimension; rank])?;
            let stored = Descriptor::new(data, element(n), rank);
            let actual = match random.usize(..8) {
                0 => Actual::Absent,
                1 => CValue::Memory(data).into(),
                2 => stored.with_attribute(Attribute::Pointer).into(),
                3 => stored.with_attribute(Attribute::Allocatable).into(),
                4 => Descriptor::assumed_rank(data, element(n)).into(),
                _ => (&view).into(),
            };
            accepted += usize::from(attempt(f, &interface, &[n.into(), actual]).is_ok());
            Ok(())
        })
        .map_err(|error| format!("{error}: calling {interface:?}"))?;
        if round % 4 == 0 {
            let defined = Jit::new()?.define_procedure(&interface, |_, _| Ok(None));
            assert!(
                !defined.is_err_and(|error| error.kind() == ErrorKind::Module),
                "{interface:?}"
            );
        }
    }
    assert!(accepted > 800, "{accepted}");
    Ok(())
}
