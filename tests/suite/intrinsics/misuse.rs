//! Wrong arguments: a typed error where constants show them, and a run-time report otherwise.

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::InstBuilder;
use fortlift::host::{FailureKind, Jit, Object};
use fortlift::table::{Runtime, Table};
use fortlift::{Codegen, Element, ElementType, Error, ErrorKind, ErrorKind::*, Route};

use super::harness::{Cases, Group, ON_19, ON_22, Variant, emit};
use crate::support::{jit::jit_on, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, []:
        wrong_arguments_are_typed_errors,
        what_a_runtime_lacks_is_an_error,
        a_faulty_operation_is_an_error,
    );
    tests!(suite, [GCC, RUNTIME, RUNTIME_19]: wrong_values_are_reported, a_guarded_stop_has_its_position);
    tests!(suite, [GCC]: kernels_report_wrong_values);
    tests!(suite, [GCC, RUNTIME]: a_pad_of_another_dynamic_type_is_reported);
}

const OPERANDS: &str =
    "real(8) a(3,2); real(8) v(3); real(8) w(4); integer(4) i(3,2); integer(1) tiny(3);
    logical(4) keep(3,2); logical(4) turned(2,3); character(1) s*3; character(1) names(3)*2;
    character(2) wide*3; real(8) open(-1); real(2) half(3); type(0) pairs(3); complex(8) z(3);
    real(10) x87(3); real(16) quad(3); unsigned(4) u(3); real(8) x; integer(8) n;
    integer(16) long; real(8) top(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)";

/// The error from a statement, which must leave the function as it was.
pub fn refusal(
    triple: &str,
    statement: &str,
    settings: impl FnOnce(Codegen) -> Codegen,
) -> Outcome<Error> {
    let mut group = Group::new(OPERANDS, "");
    let words: Vec<_> = statement.split(|c: char| !c.is_alphanumeric()).collect();
    group.operands.retain(|operand| words.contains(&&*operand.name));
    let (mut object, mut error) = (Object::new(&triple.parse()?)?.configure(settings), None);
    object.define("refused", &emit::prototype(&group), |f, descriptors| {
        let mut statements = emit::Statements::new(f, &group, descriptors)?;
        let before = statements.f.builder().func.to_string();
        error = statements.emit(statement).err();
        let after = statements.f.builder().func.to_string();
        assert!(error.is_none() || before == after, "{statement} changed the function");
        Ok(None)
    })?;
    Ok(error.ok_or_else(|| format!("{statement} was accepted"))?)
}

pub fn on(release: u32) -> impl FnOnce(Codegen) -> Codegen {
    move |codegen| codegen.with_runtime(Runtime::new(release).expect("a release"))
}

pub fn assert_error(error: Error, kind: ErrorKind, words: &str) {
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{error:?} is not {kind:?}: {words}"
    );
}

#[rustfmt::skip]
const REFUSED: &[(&str, ErrorKind, &str)] = &[
    ("sum(a, dim=3)", OutOfBounds, "SUM: DIM=3 is out of range for an array of rank 2"),
    ("maxval(a, dim=0)", OutOfBounds, "MAXVAL: DIM=0 is out of range"),
    ("sum(x)", Rank, "SUM: ARRAY must be an array, but has rank 0"),
    ("sum(open)", Shape, "SUM: ARRAY: an assumed-size array has no shape"),
    ("sum(keep)", ArgumentType, "must be of type integer or unsigned or real or complex, but is of LOGICAL(4)"),
    ("sum(half)", UnsupportedType, "SUM: Flang's runtime does not compute it for REAL(2)"),
    ("sum(half, dim=1)", UnsupportedType, "REAL(2)"),
    ("sum(a, mask=i)", ArgumentType, "MASK must be of type logical, but is of INTEGER(4)"),
    ("sum(a, mask=turned)", Shape, "MASK has extent 2 in dimension 1, where 3 is needed"),
    ("sum(v, mask=keep)", Shape, "MASK has rank 2, where rank 1 or a scalar is needed"),
    ("sum(a, back=.true.)", ArgumentCount, "no BACK argument; the arguments are ARRAY, DIM, MASK"),
    ("sum(a, order=[1])", ArgumentCount, "no ORDER argument"),
    ("maxval(z)", ArgumentType, "COMPLEX(8)"),
    ("maxval(names, temporary=.false.)", ArgumentType, "call `temporary`"),
    ("iall(a)", ArgumentType, "IALL: ARRAY must be of type integer or unsigned"),
    ("norm2(quad, dim=1, route='runtime')", UnsupportedType, "REAL(16)"),
    ("any(i)", ArgumentType, "ANY: ARRAY must be of type logical"),
    ("count(keep, mask=keep)", ArgumentCount, "COUNT"),
    ("count(keep, kind=3)", UnsupportedType, "KIND: INTEGER(3) does not exist"),
    ("maxloc(a, back=keep)", Rank, "BACK must be a scalar"),
    ("findloc(a, 'x')", ArgumentType, "a VALUE of CHARACTER(KIND=1) cannot be compared with REAL(8)"),
    ("findloc(i, .true.)", ArgumentType, "a VALUE of LOGICAL(4) cannot be compared"),
    ("findloc(keep, 1)", ArgumentType, "a VALUE of INTEGER(4) cannot be compared"),
    ("sum(a, mask=1)", ArgumentType, "MASK must be of type logical"),
    ("eoshift(i, .true.)", ArgumentType, "SHIFT must be of type integer"),
    ("eoshift(v, 1, boundary=0.5)", ArgumentType, "BOUNDARY is of REAL(4), not REAL(8)"),
    ("findloc(names, wide)", ArgumentType, "cannot be compared"),
    ("findloc(u, n)", ArgumentType, "cannot be compared"),
    ("findloc(half, x)", UnsupportedType, "REAL(2)"),
    ("findloc(a, *)", ArgumentCount, "VALUE cannot be absent"),
    ("dot_product(v, w)", Shape, "VECTOR_A has 3 elements, but VECTOR_B has 4"),
    ("dot_product(v, a)", Rank, "VECTOR_B must have rank 1"),
    ("dot_product(v, half)", UnsupportedType, "REAL(2)"),
    ("dot_product(tiny, u)", ArgumentType, "INTEGER(1) and UNSIGNED(4) do not combine"),
    ("matmul(a, a)", Shape, "MATRIX_A has 2 columns, but MATRIX_B has 3 rows"),
    ("matmul(v, v)", Rank, "use DOT_PRODUCT"),
    ("matmul(a, turned)", ArgumentType, "REAL(8) and LOGICAL(4) do not combine"),
    ("matmul(half, a)", UnsupportedType, "REAL(2) and REAL(8)"),
    ("transpose(v)", Rank, "MATRIX must have rank 2, but has rank 1"),
    ("transpose(a, dim=1)", ArgumentCount, "no DIM argument"),
    ("reshape(a, [])", Rank, "SHAPE must have from 1 to 15 elements"),
    ("reshape(a, [2, -1])", Shape, "SHAPE has the negative extent -1"),
    ("reshape(a, [7])", Shape, "SOURCE has 6 of the 7 elements"),
    ("reshape(a, [7], pad=i)", ArgumentType, "PAD is of INTEGER(4), not REAL(8)"),
    ("reshape(a, [2, 3], order=[1, 1])", ArgumentValue, "permutation"),
    ("reshape(a, [2, 3], order=[1])", ArgumentValue, "permutation"),
    ("reshape(a, [4294967296, 4294967296], pad=v)", Limit, "overflows"),
    ("spread(top, 1, 2)", Rank, "SOURCE must have a rank from 0 to 14"),
    ("spread(v, 3, 2)", OutOfBounds, "DIM=3"),
    ("spread(v, 1, 2305843009213693952)", Limit, "overflows"),
    ("pack(a, turned)", Shape, "MASK has extent 2"),
    ("pack(a, *)", ArgumentCount, "MASK cannot be absent"),
    ("pack(a, keep, vector=tiny)", ArgumentType, "VECTOR is of INTEGER(1)"),
    ("unpack(v, turned, a)", Shape, "FIELD has extent 3"),
    ("unpack(tiny, keep, 128)", ArgumentValue, "INTEGER(1) cannot hold 128"),
    ("cshift(v, 1, dim=2)", OutOfBounds, "DIM=2"),
    ("cshift(a, x)", ArgumentType, "SHIFT must be of type integer"),
    ("cshift(a, tiny)", Shape, "SHIFT has extent 3 in dimension 1, where 2 is needed"),
    ("eoshift(pairs, 1)", ArgumentCount, "a derived type has no default BOUNDARY"),
    ("eoshift(names, 1, boundary=s)", ArgumentType, "BOUNDARY has elements of 3 bytes, where 2 are needed"),
    ("transfer(a, n, size=-1)", ArgumentValue, "SIZE=-1 is negative"),
    ("trim(names)", Rank, "STRING must be a scalar"),
    ("trim(x)", ArgumentType, "STRING must be of type character"),
    ("repeat(s, -2)", ArgumentValue, "NCOPIES=-2 is negative"),
    ("index(s, wide)", ArgumentType, "SUBSTRING is of CHARACTER(KIND=2)"),
    ("scan(names, s, back=keep)", Shape, "BACK has rank 2"),
    ("len_trim(names, temporary=.false.)", Rank, "call `temporary`"),
    ("reduce(v, combine, identity=n)", ArgumentType, "IDENTITY is of INTEGER(8), not REAL(8)"),
    ("call random_number(i)", ArgumentType, "HARVEST must be of type real"),
    ("call random_number(quad)", UnsupportedType, "REAL(16)"),
    ("call random_number(open)", Shape, "assumed-size"),
    ("stop x", ArgumentType, "the code must be an integer or a default character"),
    ("write(x, *) 1", ArgumentType, "WRITE: UNIT must be an integer scalar or a character"),
    ("write('abc', *) 1", ArgumentType, "constant text cannot be written to"),
    ("write(5000000000, *) 1", ArgumentValue, "UNIT: INTEGER(4) cannot hold"),
    ("write(6, wide) 1", ArgumentType, "FMT must be a default character"),
    ("write(6, *) 1, open", Shape, "item 2: an assumed-size array"),
    ("write(6, *) pairs", ArgumentType, "item 1: a derived type needs its type information"),
    ("write(6, *, advance='no') 1", ArgumentValue, "ADVANCE needs a format"),
    ("write(s, '(a)', advance='no') 1", ArgumentValue, "internal file"),
    ("read(5, *) x, 1", ArgumentType, "READ: item 2: it must be a view"),
    ("read(5, *, iomsg=names) x", ArgumentType, "IOMSG must be a default character scalar"),
];

fn wrong_arguments_are_typed_errors() -> Outcome {
    for (statement, kind, words) in REFUSED {
        assert_error(refusal(ON_22.triple, statement, on(22))?, *kind, words);
    }
    Ok(())
}

fn what_a_runtime_lacks_is_an_error() -> Outcome {
    let apple = "aarch64-apple-darwin";
    for statement in ["sum(quad)", "sum(quad, dim=1)", "findloc(quad, x)", "matmul(quad, a)"] {
        assert_error(refusal(apple, statement, on(22))?, UnsupportedType, "");
    }
    let changed = Table::parse("prefix _FortranA\nSumReal8(x: box, length: i32) -> f64")?;
    let error = refusal(ON_22.triple, "sum(a, route='runtime')", |codegen| {
        on(22)(codegen).with_table(changed)
    })?;
    assert_error(error, RuntimeVersion, "_FortranASumReal8(x: box, length: i32)");
    for statement in ["trim(s)", "sum(x87)", "write(6, *) a", "stop"] {
        assert_error(refusal(ON_22.triple, statement, |codegen| codegen)?, NoRuntime, "libflang");
    }
    Ok(())
}

fn a_faulty_operation_is_an_error() -> Outcome {
    let (mut jit, group) = (Jit::new()?.configure(on(22)), Group::new("integer(4) a(3)", ""));
    jit.define("reduces", &emit::prototype(&group), |f, addresses| {
        let a = f.embox(addresses[0].scalar()?, ElementType::INTEGER4, [3])?;
        let before = f.builder().func.to_string();
        let wrong = f.reduce(&a, |f, x, _, _| f.trim(x).emit().map(drop)).emit();
        assert_error(wrong.unwrap_err(), ArgumentType, "REDUCE: OPERATION: TRIM");
        let unfinished = f.reduce(&a, |f, _, _, _| {
            let elsewhere = f.builder().create_block();
            f.ins().nop();
            f.builder().func.layout.append_block(elsewhere);
            Ok(())
        });
        assert_error(unfinished.emit().unwrap_err(), Builder, "does not end");
        let unlimited = a.unlimited();
        assert_error(
            f.reduce(&unlimited, |_, _, _, _| Ok(())).emit().unwrap_err(),
            ArgumentType,
            "constant",
        );
        assert_eq!(f.builder().func.to_string(), before);
        Ok(None)
    })?;
    Ok(())
}

/// Sizes that only descriptors hold: n = 3, m = 2, k = 4, and u = -1.
const DYNAMIC: &str = "real(8) a(n,m); real(8) v(n); real(8) w(k); real(8) open(u); logical(4) turned(m,n);
    logical(1) flags(k); character(1) s(n); character(1) t(k)*j; integer(4) zero=0; integer(8) three=3;
    integer(8) minus=-1; integer(8) vast=2305843009213693952";

/// The runtime would give each of these a wrong result, overrun memory or never end.
#[rustfmt::skip]
const SILENT: &[(&str, &str)] = &[
    ("sum(open)", "SUM: an array has the extent -1"),
    ("maxval(a, dim=(zero))", "MAXVAL: DIM=0 is out of range for an array of rank 2"),
    ("sum(a, dim=(three))", "SUM: DIM=3 is out of range"),
    ("minloc(v, dim=(vast))", "MINLOC: DIM=2305843009213693952 is out of range"),
    ("dot_product(open, open)", "DOT_PRODUCT: an array has the extent -1"),
    ("cshift(v, 1, dim=(three))", "CSHIFT: DIM=3 is out of range"),
    ("pack(open, .true.)", "PACK: an array has the extent -1"),
    ("reshape(v, [(minus)])", "RESHAPE: SHAPE has the negative extent -1"),
    ("reshape(v, [(vast), 8], pad=v)", "RESHAPE: the size of the result overflows"),
    ("reshape(s, [4], pad=t)", "RESHAPE: PAD has elements of 2 bytes, where 3 are needed"),
    ("spread(w, 1, (vast))", "SPREAD: the size of the result overflows"),
    ("repeat('12345678', (vast))", "REPEAT: the size of the result overflows"),
    ("repeat('a', (minus))", "REPEAT: NCOPIES=-1 is negative"),
    ("transfer(v, w, size=(minus))", "TRANSFER: SIZE=-1 is negative"),
    ("index(t, s)", "INDEX: SUBSTRING has extent 3 in dimension 1, where 4 is needed"),
    ("verify(s, 'a', back=flags)", "VERIFY: BACK has extent 4"),
    ("write(6, *) open", "WRITE: an array has the extent -1"),
];

/// No check is emitted for these on the runtime's route, since it makes them.
#[rustfmt::skip]
const LOUD: &[(&str, &str)] = &[
    ("sum(a, mask=turned)", "Incompatible array arguments"),
    ("maxval(a, dim=1, mask=turned)", "Incompatible array arguments"),
    ("maxloc(a, mask=turned)", "Incompatible array arguments"),
    ("minloc(a, dim=2, mask=turned)", "Incompatible array arguments"),
    ("findloc(a, 1, mask=turned)", "Incompatible array arguments"),
    ("findloc(a, 1, dim=1, mask=turned)", "Incompatible array arguments"),
    ("reduce(a, combine, mask=turned)", "Incompatible array arguments"),
    ("reduce(a, combine, dim=1, mask=turned)", "Incompatible array arguments"),
    ("reduce(v, combine, mask=.false.)", "IDENTITY"),
    ("dot_product(v, w)", "DOT_PRODUCT"),
    ("matmul(a, a)", "MATMUL"),
    ("matmul(w, a)", "MATMUL"),
    ("matmul(a, w)", "MATMUL"),
    ("pack(a, turned)", "PACK"),
    ("pack(w, .true., vector=v)", "PACK"),
    ("unpack(w, turned, a)", "UNPACK"),
    ("reshape(v, [4])", "RESHAPE"),
    ("reshape(a, [2, 3], order=[1, (three)])", "RESHAPE"),
    ("cshift(a, spread(1, 1, (three)))", "CSHIFT"),
    ("eoshift(a, 1, boundary=w)", "EOSHIFT"),
    ("read('x', *) three", "Bad character"),
    ("write((vast), *) 1", "UNIT number"),
];

fn reports(statements: &[(&str, &str)], release: u32, jit: impl Fn() -> Outcome<Jit>) -> Outcome {
    let group = |(statement, _): &(&str, &str)| Group::new(DYNAMIC, statement);
    let toolchain = if release == 19 { ON_19 } else { ON_22 };
    let cases = Cases::new(statements.iter().map(group).collect(), &[Variant::Whole], toolchain)?;
    let (mut run, mut missed) = (cases.compiled_in(jit()?)?, Vec::new());
    for (number, (statement, words)) in statements.iter().enumerate() {
        cases.select(number)?;
        match run() {
            Err(failure) if failure.message().contains(words) => {
                assert_eq!(
                    (failure.file(), failure.line()),
                    (Some("case.f90"), Some(1)),
                    "{statement}"
                );
            }
            outcome => missed.push(format!("{statement} on {release}: {outcome:?}")),
        }
    }
    if missed.is_empty() { Ok(()) } else { Err(missed.join("\n").into()) }
}

fn wrong_values_are_reported() -> Outcome {
    let statements = [SILENT, LOUD].concat();
    [22, 19].into_iter().try_for_each(|release| reports(&statements, release, || jit_on(release)))
}

fn kernels_report_wrong_values() -> Outcome {
    let conformance = [
        ("sum(a, mask=turned)", "SUM: MASK has extent 2 in dimension 1, where 3 is needed"),
        ("dot_product(v, w)", "DOT_PRODUCT: VECTOR_A has 3 elements, but VECTOR_B has 4"),
    ];
    let jit = || Ok(Jit::new()?.configure(|codegen| codegen.with_route(Route::Kernel)));
    reports(&[&SILENT[..5], &conformance].concat(), 22, jit)
}

/// The elements have the same size, which is all that the runtime asks.
fn a_pad_of_another_dynamic_type_is_reported() -> Outcome {
    let mut jit = jit_on(22)?;
    let id = jit.define("pads", &Prototype::new([CType::Pointer, CType::Usize]), |f, given| {
        let (data, other) = (given[0].scalar()?, given[1].scalar()?);
        let integers = f.embox(data, ElementType::INTEGER4, [1])?.unlimited();
        let reals = f.embox(data, ElementType::REAL4, [1])?.unlimited();
        let refused = f.reshape(&integers, [2]).pad(&reals).emit();
        assert_error(refused.unwrap_err(), ArgumentType, "PAD has the type code 27, where 9");

        let source = f.embox(data, Element::derived(4, Some(data)), [1])?;
        let pad = f.embox(data, Element::derived(4, Some(other)), [1])?;
        let padded = f.reshape(&source, [2]).pad(&pad).emit()?;
        f.free(padded).map(|()| None)
    })?;
    let (pads, data) = (jit.function::<fn(*const i32, usize)>(id)?, [0]);
    // SAFETY: the report comes before anything reads the type information.
    let failure = unsafe { pads.try_call(data.as_ptr(), 8) }.unwrap_err();
    assert_eq!(failure.message(), "RESHAPE: PAD has another derived type");
    Ok(())
}

fn a_guarded_stop_has_its_position() -> Outcome {
    for (release, toolchain) in [(22, ON_22), (19, ON_19)] {
        let group = Group::new("integer(8) code=7", "code; error stop (code), quiet=.true.; code");
        let cases = Cases::new(vec![group], &[Variant::Whole], toolchain)?;
        let failure = cases.compiled_in(jit_on(release)?)?().expect_err("a stop");
        assert_eq!((failure.kind(), failure.code()), (FailureKind::ErrorStop, Some(7)));
        assert_eq!((failure.file(), failure.line()), (Some("case.f90"), Some(2)));
    }
    Ok(())
}
