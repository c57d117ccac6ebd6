//! Faults: typed errors that emit nothing, and reports at run time with checks off.

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::Value;
use fortlift::{Attribute::*, Bounds, Descriptor, Element, ElementType, Emitter, ErrorKind};
use fortlift::{Index, Result, View};

use super::state::{slice, type_info};
use crate::support::{jit::*, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: a_size_that_overflows_gives_stat_19, faults_are_reported_with_no_runtime);
    tests!(suite, [GCC, RUNTIME]: errors_emit_nothing);
    tests!(suite, [FLANG, GCC, RUNTIME]: assignments_are_checked);
}

const INTEGER: ElementType = ElementType::INTEGER4;
const CHARACTER: ElementType = ElementType::CHARACTER1;

/// Null objects of rank 1, and `integer v(6)`; `two` is known only at run time.
struct Objects {
    a: Descriptor,
    p: Descriptor,
    deferred: Descriptor,
    five_long: Descriptor,
    derived: Descriptor,
    unlimited: Descriptor,
    v: View,
    data: Value,
    two: Value,
}

type Case = fn(&mut Emitter, &Objects) -> Result<()>;

impl Objects {
    fn new(f: &mut Emitter, data: Value, two: Value) -> Result<Self> {
        Ok(Self {
            a: f.declare(INTEGER, 1, Allocatable)?,
            p: f.declare(INTEGER, 1, Pointer)?,
            deferred: f.declare(CHARACTER, 1, Allocatable)?,
            five_long: f.declare(Element::character(CHARACTER, 5), 1, Allocatable)?,
            derived: f.declare(Element::derived(8, None), 1, Allocatable)?,
            unlimited: f.declare(ElementType::UNLIMITED, 1, Allocatable)?,
            v: f.embox(data, INTEGER, [6])?,
            data,
            two,
        })
    }
}

fn prototype() -> Prototype {
    Prototype::new([CType::Pointer, CType::I64])
}

fn errors_emit_nothing() -> Outcome {
    use ErrorKind::*;
    let either: &[(ErrorKind, Case)] = &[
        (Rank, |f, _| f.declare(INTEGER, 16, Pointer).map(drop)),
        (ArgumentType, |f, _| f.declare(INTEGER, 1, Other).map(drop)),
        (ArgumentType, |f, _| f.declare(ElementType::DERIVED, 1, Pointer).map(drop)),
        (Rank, |f, o| {
            f.nullify(&Descriptor::assumed_rank(o.data, INTEGER).with_attribute(Pointer))
        }),
        (ArgumentType, |f, o| f.associate(&o.a, &o.v)),
        (ArgumentType, |f, o| f.associate(&o.p, o.deferred)),
        (ArgumentType, |f, o| f.associate(&o.p, &o.v.unlimited())),
        (ArgumentType, |f, o| f.associate(&o.p, 3)),
        (Rank, |f, o| f.associate(&o.p.with_rank(2), &o.v)),
        (ArgumentType, |f, o| f.is_allocated(&o.p).map(drop)),
        (ArgumentType, |f, o| f.is_associated(&o.a).map(drop)),
        (Rank, |f, o| f.is_associated_with(&o.p.with_rank(0), &o.v).map(drop)),
        (SubscriptCount, |f, o| f.allocate(&o.a).emit()),
        (SubscriptCount, |f, o| f.allocate(&o.a).shape([1, 2]).emit()),
        (SubscriptCount, |f, o| f.allocate(&o.a).shape(std::iter::repeat(1)).emit()),
        (Shape, |f, o| f.allocate(&o.a).shape([Bounds::assumed_size(1)]).emit()),
        (Shape, |f, o| f.allocate(&o.a).shape([5]).source(&o.v).emit()),
        (Limit, |f, o| f.allocate(&o.a).shape([i64::MAX / 2]).emit()),
        (Rank, |f, o| f.allocate(&o.a.with_rank(0)).source(&o.v).emit()),
        (ArgumentCount, |f, o| f.allocate(&o.a).source(&o.v).mold(&o.v).emit()),
        (ArgumentCount, |f, o| f.allocate(&o.deferred).shape([1]).emit()),
        (ArgumentCount, |f, o| f.allocate(&o.unlimited).shape([1]).emit()),
        (ArgumentType, |f, o| f.allocate(&o.a).shape([1]).source("text").emit()),
        (ArgumentType, |f, o| f.allocate(&o.a.with_attribute(Other)).shape([1]).emit()),
        (ArgumentType, |f, o| f.allocate(&o.a).shape([1]).emit_with_stat(Some(&o.v)).map(drop)),
        (ArgumentType, |f, o| {
            f.allocate(&o.five_long).shape([1]).type_spec(Element::character(CHARACTER, 4)).emit()
        }),
        (ArgumentType, |f, o| {
            f.allocate(&o.derived).shape([1]).type_spec(Element::derived(16, None)).emit()
        }),
        (ArgumentType, |f, o| f.deallocate(&o.a.with_attribute(Other)).emit()),
        (ArgumentType, |f, o| f.move_alloc(&o.p, &o.a).emit()),
        (ArgumentType, |f, o| f.move_alloc(&o.unlimited, &o.a).emit()),
        (Rank, |f, o| f.move_alloc(&o.a.with_rank(2), &o.a).emit()),
        (ArgumentType, |f, o| f.assign(o.a, "text")),
        (ArgumentType, |f, o| f.assign(3, &o.v)),
        (ArgumentType, |f, o| f.assign(&o.v.unlimited(), &o.v)),
        (Rank, |f, o| f.assign(o.a.with_rank(2), &o.v)),
    ];
    let without: &[(ErrorKind, Case)] = &[
        (NoRuntime, |f, o| f.assign(o.a, &o.v)),
        (NoRuntime, |f, o| {
            f.allocate(&o.unlimited).shape([1]).type_spec(Element::derived(8, Some(o.data))).emit()
        }),
    ];
    for (release, cases) in [(None, [either, without].concat()), (Some(22), either.to_vec())] {
        jit_on(release)?.define("intact", &prototype(), |f, x| {
            let objects = Objects::new(f, x[0].scalar()?, x[1].scalar()?)?;
            let shorter = slice(f, &objects.v, [1, 5, 1])?;
            let before = f.builder().func.clone();
            for (number, (kind, case)) in cases.iter().enumerate() {
                assert_eq!(case(f, &objects).map_err(|it| it.kind()), Err(*kind), "case {number}");
            }
            let expected = if release.is_some() { Shape } else { NoRuntime };
            assert_eq!(f.assign(&objects.v, &shorter).unwrap_err().kind(), expected);
            assert!(*f.builder().func == before);
            Ok(None)
        })?;
    }
    Ok(())
}

fn expect_reports(jit: &mut fortlift::host::Jit, cases: &[(&str, Case)]) -> Outcome {
    for (line, (message, case)) in (1..).zip(cases) {
        let id = jit.define(&format!("case{line}"), &prototype(), |f, x| {
            let objects = Objects::new(f, x[0].scalar()?, x[1].scalar()?)?;
            case(f.at("case.f90", line), &objects).map(|()| None)
        })?;
        let mut data = [0_i32; 6];
        // SAFETY: it takes six integers.
        let ended =
            unsafe { jit.function::<fn(*mut i32, i64)>(id)?.try_call(data.as_mut_ptr(), 2) };
        let failure = ended.err().ok_or_else(|| format!("no report of: {message}"))?;
        assert_eq!((failure.message(), failure.line()), (*message, Some(line)));
    }
    Ok(())
}

fn faults_are_reported_with_no_runtime() -> Outcome {
    let cases: &[(&str, Case)] = &[
        ("ALLOCATE: the object is already allocated", |f, o| {
            (0..2).try_for_each(|_| f.allocate(&o.a).shape([1]).emit())
        }),
        ("ALLOCATE: SOURCE has another shape", |f, o| {
            f.allocate(&o.a).shape([o.two]).source(&o.v).emit()
        }),
        ("ALLOCATE: there is not enough memory", |f, o| {
            f.allocate(&o.p).shape([1_i64 << 60]).emit()
        }),
        ("ALLOCATE: an element has 2 bytes where 5 are declared", |f, o| {
            let two_long = Element::character(CHARACTER, o.two);
            f.allocate(&o.five_long).shape([1]).type_spec(two_long).emit()
        }),
        ("ALLOCATE: a type with type information needs Flang's runtime", |f, o| {
            let described = f.embox(o.data, Element::derived(8, Some(o.data)), [1])?;
            f.allocate(&o.unlimited).source(&described).emit()
        }),
        ("DEALLOCATE: the object is not allocated or not associated", |f, o| {
            f.deallocate(&o.p).emit()
        }),
        ("DEALLOCATE: the target is not the whole of what a pointer's ALLOCATE made", |f, o| {
            let reversed = slice(f, &o.v, [6, 1, -1])?;
            f.associate(&o.p, &reversed)?;
            f.deallocate(&o.p).emit()
        }),
        ("MOVE_ALLOC: FROM and TO are the same", |f, o| {
            f.allocate(&o.a).shape([1]).emit()?;
            f.move_alloc(&o.a, &o.a).emit()
        }),
    ];
    expect_reports(&mut jit_on(None)?, cases)
}

fn assignments_are_checked() -> Outcome {
    let cases: &[(&str, Case)] = &[
        ("assignment: the value has the extent 3 in dimension 1, and the variable 2", |f, o| {
            let to = f.embox(o.data, INTEGER, [o.two.into(), Index::Constant(3)])?;
            let from = f.embox(o.data, INTEGER, [Index::Constant(3), o.two.into()])?;
            f.assign(&to, &from)
        }),
        ("assignment: a scalar gives no shape to an array that is not allocated", |f, o| {
            f.assign(o.a, 1)
        }),
        ("assignment: the pointer is not associated", |f, o| f.assign(o.p, &o.v)),
        ("assignment: an element has 2 bytes where 8 are declared", |f, o| {
            let smaller = f.embox(o.data, Element::derived(o.two, None), [1])?;
            f.assign(o.derived, &smaller)
        }),
        ("assignment: the size of the result overflows the address space", |f, o| {
            let empty = f.embox(o.data, Element::character(CHARACTER, 0), [i64::MAX / 2])?;
            f.assign(o.five_long, &empty)
        }),
        ("assignment: the data has another derived type", |f, o| {
            let [one, other] = [described(f, "one")?, described(f, "other")?];
            let (to, from) = (f.embox(o.data, one, [1])?, f.embox(o.data, other, [1])?);
            f.assign(&to, &from)
        }),
        ("ALLOCATE: the data has another derived type", |f, _| {
            let [one, other] = [described(f, "one")?, described(f, "other")?];
            let object = f.declare(one.polymorphic(), 0, Allocatable)?;
            f.allocate(&object).type_spec(other).emit()
        }),
    ];
    fn described(f: &mut Emitter, name: &str) -> Result<Element> {
        Ok(Element::derived(4, Some(type_info(f, name)?)))
    }
    let source = "module m\ntype one\ninteger i\nend type\ntype other\nreal x\nend type\nend\n";
    expect_reports(&mut jit_on(22)?.with_library(&flang_library(source)?), cases)
}

/// `CHARACTER(length, 4) :: x(lower:upper, 1:extent)`, with checks on: they must not pre-empt STAT.
fn a_size_that_overflows_gives_stat_19() -> Outcome {
    const MAX: i64 = i64::MAX;
    let mut jit = jit_on(None)?.configure(|codegen| codegen.with_checks(true));
    let prototype = Prototype::new([const { CType::I64 }; 4]).returning(CType::I32);
    for attribute in [Allocatable, Pointer] {
        let id = jit.define(&format!("{attribute:?}"), &prototype, |f, x| {
            let x = x.iter().map(|it| it.scalar()).collect::<Result<Vec<_>>>()?;
            let object = f.declare(ElementType::CHARACTER4, 2, attribute)?;
            let stat = (f.allocate(&object))
                .type_spec(Element::character(ElementType::CHARACTER4, x[0]))
                .shape([Bounds::new(x[1], x[2]), x[3].into()])
                .emit_with_stat(None)?;
            f.deallocate(&object).emit_with_stat(None).map(|_| Some(stat.into()))
        })?;
        let allocate = jit.function::<fn(i64, i64, i64, i64) -> i32>(id)?;
        for (length, lower, upper, extent, stat) in [
            (1, 1, 2, 3, 0),
            (-MAX, 1, 2, 3, 0),
            (1, 1, MAX, 0, 0),
            (1, MAX, -MAX, MAX, 0),
            (1 << 62, 1, 1, 1, 19),
            (1, 1, 1 << 62, 1, 19),
            (1, 1, 1 << 31, 1 << 31, 19),
            (1, 1, MAX / 4, 1, 19),
            (1, -MAX, MAX, 1, 19),
            (1, i64::MIN, MAX, 1, 19),
        ] {
            // SAFETY: it takes only numbers.
            let actual = unsafe { allocate.call(length, lower, upper, extent) };
            assert_eq!(actual, stat, "{length}, {lower}:{upper}, {extent}");
        }
    }
    Ok(())
}
