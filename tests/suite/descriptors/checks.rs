//! Each check at run time: its report, by every route; and that checks that are off cost nothing.

use std::os::unix::process::ExitStatusExt;

use fortlift::abi::{CType::I64, Prototype};
use fortlift::cranelift_codegen::ir::{Opcode, Value, types};
use fortlift::host::{Callable, FailureKind, Jit};
use fortlift::{
    Attribute, Bounds, Codegen, Descriptor, Dimension, Element, ElementType, Emitter, Intent,
    Result, Subscript, Target, View,
};

use super::{function, scalars};
use crate::support::{jit::jit_on, *};
use ElementType as E;

pub fn register(suite: &mut Suite) {
    tests!(suite, []: guarded_without_a_runtime, unguarded_without_a_runtime);
    tests!(suite, []: checks_that_are_off_cost_nothing, a_check_can_be_the_users);
    tests!(suite, [RUNTIME]: guarded_with_the_runtime, unguarded_with_the_runtime);
}

/// A body takes an address that is not null, and a number.
struct Check {
    body: fn(&mut Emitter, Value, Value) -> Result<()>,
    /// Made even with checks off.
    always: bool,
    passes: &'static [i64],
    fails: &'static [(i64, &'static str)],
}

const fn check(
    body: fn(&mut Emitter, Value, Value) -> Result<()>,
    passes: &'static [i64],
    fails: &'static [(i64, &'static str)],
) -> Check {
    Check { body, always: false, passes, fails }
}

/// `a(-2:7, 3)`.
fn matrix(f: &mut Emitter, base: Value) -> Result<View> {
    f.embox(base, E::REAL8, [Bounds::new(-2, 7), 3.into()])
}

fn rows(f: &mut Emitter, base: Value, rows: Subscript) -> Result<View> {
    let matrix = matrix(f, base)?;
    f.section(&matrix, [rows, Subscript::ALL])
}

/// A descriptor of rank 1 and type `INTEGER(4)`, with one byte of its header replaced.
fn altered(f: &mut Emitter, base: Value, offset: i32, byte: Value) -> Result<Descriptor> {
    use fortlift::cranelift_codegen::ir::InstBuilder;
    let view = f.embox(base, E::INTEGER4, [5])?;
    let descriptor = f.store(&view, Attribute::Other)?;
    f.ins().istore8(super::DATA, byte, descriptor.address(), offset);
    Ok(descriptor)
}

/// Loads a descriptor of this attribute whose base is the number.
fn load_based(f: &mut Emitter, base: Value, number: Value, attribute: Attribute) -> Result<()> {
    use fortlift::cranelift_codegen::ir::InstBuilder;
    let view = f.embox(base, E::INTEGER4, [5])?;
    let descriptor = f.store(&view, attribute)?;
    f.ins().store(super::DATA, number, descriptor.address(), 0);
    f.load(&descriptor).map(drop)
}

const CHECKS: &[Check] = &[
    Check {
        always: true,
        ..check(
            |f, base, n| {
                f.embox(base, E::REAL8, [9])
                    .and_then(|a| f.section(&a, [Subscript::triplet(1, 1, n)]))
                    .map(drop)
            },
            &[1, -1, i64::MIN, i64::MAX],
            &[(0, "the step in dimension 1 of a section is zero")],
        )
    },
    Check {
        always: true,
        ..check(
            |f, base, n| {
                let same = Dimension { lower_bound: 1.into(), extent: n.into(), stride: 0.into() };
                let view = f.embox_strided(base, E::INTEGER1, &[same; 2])?;
                f.copy_in(&view, Intent::Out).map(drop)
            },
            &[0, 1],
            &[(1 << 31, "there is no memory for a contiguous copy of an array")],
        )
    },
    check(
        |f, base, n| rows(f, base, n.into()).map(drop),
        &[-2, 7],
        &[
            (8, "subscript 8 is outside the bounds -2:7 of dimension 1"),
            (-3, "subscript -3 is outside the bounds -2:7 of dimension 1"),
            (i64::MIN, "subscript -9223372036854775808 is outside the bounds -2:7 of dimension 1"),
            (i64::MAX, "subscript 9223372036854775807 is outside the bounds -2:7 of dimension 1"),
        ],
    ),
    check(
        |f, base, n| rows(f, base, Subscript::triplet(0, n, 3)).map(drop),
        &[8, -1, i64::MIN],
        &[(10, "subscript 9 is outside the bounds -2:7 of dimension 1")],
    ),
    check(
        |f, base, n| rows(f, base, Subscript::triplet(n, -2, -1)).map(drop),
        &[7, -100],
        &[(100, "subscript 100 is outside the bounds -2:7 of dimension 1")],
    ),
    check(
        |f, base, n| rows(f, base, Subscript::triplet(i64::MIN, n, 1)).map(drop),
        &[],
        &[(i64::MAX, "subscript -9223372036854775808 is outside the bounds -2:7 of dimension 1")],
    ),
    check(
        |f, base, n| {
            let view = f.embox(base, E::REAL4, [2.into(), Bounds::assumed_size(0)])?;
            f.element_address(&view, [2.into(), fortlift::Index::from(n)]).map(drop)
        },
        &[0, 1 << 40],
        &[(-1, "subscript -1 is outside the bounds 0:* of dimension 2")],
    ),
    check(
        |f, base, n| f.embox(base, E::REAL8, [n, n]).map(drop),
        &[-1, 0, (1 << 30) - 1],
        &[(1 << 30, SIZE), (1 << 32, SIZE), (i64::MAX, SIZE)],
    ),
    check(
        |f, base, n| f.embox(base, E::INTEGER1, [Bounds::new(n, i64::MAX)]).map(drop),
        &[1],
        &[(0, SIZE), (i64::MIN, SIZE)],
    ),
    check(
        |f, base, n| f.embox_scalar(base, Element::character(E::CHARACTER4, n)).map(drop),
        &[i64::MIN, 0, 1 << 60],
        &[(1 << 61, "a length of 2305843009213693952 overflows the address space")],
    ),
    check(
        |f, _, n| f.embox(n, E::REAL8, [3]).map(drop),
        &[8],
        &[(0, "the base address of an array or scalar is null")],
    ),
    check(
        |f, _, n| f.value(0).and_then(|null| f.embox(null, E::REAL8, [n])).map(drop),
        &[0, -1],
        &[(1, "the base address of an array or scalar is null")],
    ),
    check(
        |f, base, n| {
            let view = f.embox(base, Element::character(E::CHARACTER2, 5), [2])?;
            f.substring(&view, 2, n).map(drop)
        },
        &[5, -9],
        &[(6, "substring 2:6 lies outside 1:5")],
    ),
    check(
        |f, base, n| {
            let view = f.embox(base, Element::derived(24, None), [2])?;
            f.component(&view, n, E::REAL8).map(drop)
        },
        &[0, 16],
        &[
            (17, "a component at bytes 17 to 25 lies outside its derived type of 24 bytes"),
            (-1, "a component at bytes -1 to 7 lies outside its derived type of 24 bytes"),
        ],
    ),
    check(
        |f, base, n| matrix(f, base).and_then(|a| f.remap(&a, [n, n])).map(drop),
        &[-7, 5],
        &[(6, "a rank remapping needs 36 elements, but its target has 30")],
    ),
    check(
        |f, base, n| {
            rows(f, base, Subscript::triplet(-2, n, 1)).and_then(|a| f.remap(&a, [3])).map(drop)
        },
        &[7],
        &[(6, "the target of a rank remapping has a rank above 1 and is not contiguous")],
    ),
    check(
        |f, base, n| {
            let view = f.embox(base, Element::character(E::CHARACTER1, 5), [2])?;
            let view = f.substring(&view, 1, n)?;
            f.character_box(&view).map(drop)
        },
        &[5, 0],
        &[(4, "an array that is not contiguous has no character box")],
    ),
    check(
        |f, base, n| altered(f, base, 20, n).and_then(|it| f.load(&it)).map(drop),
        &[1],
        &[(15, "a descriptor has rank 15 where rank 1 is expected")],
    ),
    check(
        |f, base, n| altered(f, base, 21, n).and_then(|it| f.load(&it)).map(drop),
        // `CFI_type_int` is 3.
        &[9, 3],
        &[(14, "a descriptor has the type code 14 where INTEGER(4) is expected")],
    ),
    check(
        |f, base, n| {
            let address = altered(f, base, 21, n)?.address();
            let view = f.load(&Descriptor::new(address, E::UNLIMITED, 1))?;
            f.narrow(&view, E::REAL4).map(drop)
        },
        &[27],
        &[(-1, "a descriptor has the type code -1 where REAL(4) is expected")],
    ),
    check(
        |f, base, n| {
            let address = altered(f, base, 20, n)?.address();
            f.dimension_of(&Descriptor::assumed_rank(address, E::INTEGER4), 1).map(drop)
        },
        &[1],
        &[(0, "DIM=1 is out of range for an array of rank 0")],
    ),
    check(
        |f, base, n| {
            let view = f.embox(base, Element::derived(n, None), [2])?;
            f.narrow(&view, Element::derived(24, None)).map(drop)
        },
        &[24, 32],
        &[(16, "a type of 24 bytes is larger than the dynamic type, of 16")],
    ),
    check(
        |f, _, n| f.load(&Descriptor::new(n, E::REAL8, 1)).map(drop),
        &[],
        &[(0, "a descriptor's address is null; is it an absent OPTIONAL argument?")],
    ),
    check(
        |f, base, n| load_based(f, base, n, Attribute::Other),
        &[8],
        &[(0, "the base address in a descriptor is null")],
    ),
    check(
        |f, base, n| load_based(f, base, n, Attribute::Pointer),
        &[8],
        &[(0, "a pointer is not associated")],
    ),
    check(
        |f, base, n| load_based(f, base, n, Attribute::Allocatable),
        &[8],
        &[(0, "an allocatable is not allocated")],
    ),
];

const SIZE: &str = "the size of an array overflows the address space";
const FILE: &str = "d\u{e9}j\u{e0} vu/100%s.f90";

type Compiled = Callable<fn(i64, i64)>;

fn compile(jit: Jit, number: usize) -> Outcome<Compiled> {
    let check = &CHECKS[number];
    let mut jit = jit.configure(|codegen| codegen.with_checks(!check.always));
    let id = jit.define("check", &Prototype::new([I64, I64]), |f, arguments| {
        let [base, n] = scalars(arguments);
        (check.body)(f.at(FILE, 100 + number as u32), base, n).map(|()| None)
    })?;
    Ok(jit.function(id)?)
}

fn guarded(version: Option<u32>) -> Outcome {
    for (number, check) in CHECKS.iter().enumerate() {
        let function = compile(jit_on(version)?, number)?;
        // SAFETY: no body touches an element.
        let call = |n| unsafe { function.try_call(1 << 44, n) };
        for n in check.passes {
            assert_eq!(call(*n), Ok(()), "check {number} with {n}");
        }
        for (n, message) in check.fails {
            let failure = call(*n).expect_err(message);
            assert_eq!((failure.kind(), failure.message()), (FailureKind::Error, *message));
            assert_eq!((failure.file(), failure.line()), (Some(FILE), Some(100 + number as u32)));
        }
    }
    Ok(())
}

fn guarded_without_a_runtime() -> Outcome {
    guarded(None)
}

fn guarded_with_the_runtime() -> Outcome {
    guarded(Some(22))
}

/// Each check ends a child process of its own.
fn unguarded(test: &str, version: Option<u32>) -> Outcome {
    const WHICH: &str = "FORTLIFT_TEST_CHECK";
    for (number, check) in CHECKS.iter().enumerate() {
        let Some(mut child) = in_child(&format!("descriptors::checks::{test}"))? else {
            let number: usize = std::env::var(WHICH)?.parse()?;
            // SAFETY: no body touches an element; the limit keeps the abort from leaving a file.
            unsafe {
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                compile(jit_on(version)?, number)?.call(1 << 44, CHECKS[number].fails[0].0);
            }
            return Ok(());
        };
        let ended = child.env(WHICH, number.to_string()).output()?;
        let (line, message) = (100 + number, check.fails[0].1);
        let expected = format!("\nfatal Fortran runtime error({FILE}:{line}): {message}\n");
        assert_eq!(String::from_utf8(ended.stderr)?, expected);
        assert_eq!(ended.status.signal(), Some(libc::SIGABRT));
    }
    Ok(())
}

fn unguarded_without_a_runtime() -> Outcome {
    unguarded("unguarded_without_a_runtime", None)
}

fn unguarded_with_the_runtime() -> Outcome {
    unguarded("unguarded_with_the_runtime", Some(22))
}

fn checks_that_are_off_cost_nothing() -> Outcome {
    let codegen = Codegen::for_target(Target::host()?);
    for check in CHECKS.iter().filter(|check| !check.always) {
        let function = function(&codegen, &[types::I64; 2], &[], |f, arguments| {
            (check.body)(f, arguments[0], arguments[1]).map(|()| Vec::new())
        })?;
        let (blocks, dfg) = (function.layout.blocks().collect::<Vec<_>>(), &function.dfg);
        assert_eq!((blocks.len(), dfg.ext_funcs.len(), function.global_values.len()), (1, 0, 0));
        let mut opcodes = function.layout.block_insts(blocks[0]).map(|it| dfg.insts[it].opcode());
        assert!(
            opcodes.all(|it| ![Opcode::Trapz, Opcode::Trapnz, Opcode::Smulhi].contains(&it)),
            "{function}"
        );
    }
    Ok(())
}

fn a_check_can_be_the_users() -> Outcome {
    let mut jit = Jit::new()?;
    let padding = "%".repeat(380);
    let id = jit.define("check", &Prototype::new([I64]), |f, arguments| {
        let [n] = scalars(arguments);
        let values = [n.into(), 0.into(), i64::MIN.into(), 1_000_000_007.into()];
        f.fail_if(n, &format!("{{}} {{}} {{}} {{}} {padding}"), &values).map(|()| None)
    })?;
    let function = jit.function::<fn(i64)>(id)?;
    // SAFETY: it takes a number.
    let [passed, failed] = [0, -10].map(|n| unsafe { function.try_call(n) });
    assert_eq!(passed, Ok(()));
    assert_eq!(failed.unwrap_err().message(), format!("-10 0 {} 1000000007 {padding}", i64::MIN));
    Ok(())
}
