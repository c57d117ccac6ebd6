//! Procedure boxes: internal procedures that Flang-compiled code and C call by a plain address.

use std::{collections::HashSet, fs, thread};

use fortlift::abi::{CType, CallPlan, Convention, Float, Prototype, StructType};
use fortlift::cranelift_codegen::ir::{InstBuilder, Value, types};
use fortlift::host::{Jit, Object};
use fortlift::{Attribute, CValue, Callee, ElementType, Emitter, ErrorKind, Scalar, Target};

use super::{DATA, Place, scalars};
use crate::support::{jit::flang_library, *};
use CType::{Character, I64, Pointer};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, GCC, RUNTIME]: flang_calls_internal_procedures);
    tests!(suite, []: trampolines_are_reused_then_unmapped, faults_are_typed_errors);
    Place::register(suite, module_path!(), "objects_run", objects_run);
}

type Body = fortlift::Result<Option<CValue>>;

fn plan(f: &Emitter, parameters: &[CType], result: CType) -> fortlift::Result<CallPlan> {
    f.codegen().plan(&Prototype::new(parameters.to_vec()).returning(result))
}

fn variable(f: &mut Emitter, value: Value) -> fortlift::Result<Value> {
    let view = f.spill(Scalar::new(ElementType::INTEGER8, value))?;
    f.address(&view)
}

fn internal_prototype() -> Prototype {
    Prototype::new([Pointer, Pointer]).returning(I64)
}

fn host_prototype() -> Prototype {
    Prototype::new([I64]).returning(I64)
}

/// `x == 0 ? depth : host(depth - 1)`, where `depth` is the host's.
fn internal(f: &mut Emitter, arguments: &[CValue]) -> Body {
    let [x, depth] = scalars(arguments).map(|address| f.ins().load(types::I64, DATA, address, 0));
    let [deeper, done] = [(); 2].map(|()| f.builder().create_block());
    f.ins().brif(x, deeper, &[], done, &[]);
    f.builder().switch_to_block(done);
    f.ins().return_(&[depth]);
    f.builder().switch_to_block(deeper);
    let (plan, less) = (f.codegen().plan(&host_prototype())?, f.ins().iadd_imm_s(depth, -1));
    f.call("host", &plan, &[less.into()])
}

/// The sum of squares up to `depth`. Each level uses its address again after the deeper ones end.
fn host(f: &mut Emitter, arguments: &[CValue]) -> Body {
    let ([depth], scope) = (scalars(arguments), f.enter_host()?);
    let (link, plan) = (variable(f, depth)?, f.codegen().plan(&internal_prototype())?);
    let boxed = f.embox_procedure("internal", &plan)?.with_host(link, scope);
    let (address, zero) = (f.procedure_argument(&boxed)?, f.value(0)?);
    let zero = variable(f, zero)?.into();
    let results = [
        f.call("apply_", &plan, &[address, link.into()])?,
        f.call("apply_", &plan, &[address, zero])?,
        f.call_boxed(&boxed, &[zero])?,
    ];
    f.leave_host(scope)?;
    let [below, own, direct] = scalars(&results.map(|result| result.expect("a result")));
    let square = f.ins().imul(own, direct);
    Ok(Some(f.ins().iadd(below, square).into()))
}

fn squares(depth: i64) -> i64 {
    (0..=depth).map(|level| level * level).sum()
}

/// A host whose one variable is 1,000,000 passes `internal` to `caller`, with `more` after it.
fn pass<'s>(
    f: &mut Emitter,
    (internal, plan): (impl Into<Callee<'s>>, &CallPlan),
    length: Option<i32>,
    (caller, prototype): (&str, Prototype),
    more: &[CValue],
) -> Body {
    let (scope, million) = (f.enter_host()?, f.value(1_000_000)?);
    let mut boxed = f.embox_procedure(internal, plan)?.with_host(variable(f, million)?, scope);
    if let Some(length) = length {
        boxed = boxed.with_length(f.value(length)?);
    }
    let arguments = [&[f.procedure_argument(&boxed)?], more].concat();
    let result = f.call(caller, &f.codegen().plan(&prototype)?, &arguments)?;
    f.leave_host(scope).map(|()| result)
}

fn flang_calls_internal_procedures() -> Outcome {
    let mut jit = Jit::new()?.with_library(&flang_library(include_str!("hosts.f90"))?);
    jit.define("internal", &internal_prototype(), internal)?;
    let id = jit.define("host", &host_prototype(), host)?;
    let recursive = jit.function::<fn(i64) -> i64>(id)?;
    thread::scope(|threads| {
        for depth in [3000, 1500, 7, 1, 40, 0] {
            let recursive = &recursive;
            threads.spawn(move || {
                for _ in 0..60_000 / (depth + 1) {
                    // SAFETY: it takes a number.
                    assert_eq!(unsafe { recursive.call(depth) }, squares(depth));
                }
            });
        }
    });
    let maps = fs::read_to_string("/proc/self/maps")?;
    assert!(!maps.contains(" rwx"), "{maps}");

    let flang = |prototype| CallPlan::new(&Target::host()?, Convention::Flang, &prototype);
    let mut parameters = vec![I64, Character, I64, I64, I64, I64, I64, Character];
    parameters.extend(vec![CType::F64; 9].into_iter().chain([Pointer]));
    let crowded = flang(Prototype::new(parameters).returning(CType::F64))?;
    let weigh = jit.define_planned("weigh", &crowded, |f, arguments| {
        let mut total = f.ins().f64const(0.0);
        for (weight, argument) in (1..).zip(arguments) {
            let value = match (weight, *argument) {
                (_, CValue::Pair(_, length)) => length,
                (18, link) => f.ins().load(types::I64, DATA, link.scalar()?, 0),
                (_, value) => value.scalar()?,
            };
            let is_real = (9..18).contains(&weight);
            let value = if is_real { value } else { f.ins().fcvt_from_sint(types::F64, value) };
            let weight = f.ins().f64const(f64::from(weight));
            let term = f.ins().fmul(value, weight);
            total = f.ins().fadd(total, term);
        }
        Ok(Some(total.into()))
    })?;
    let caller = ("crowded_", Prototype::new([Pointer]).returning(CType::F64));
    let id = jit.define("many", &Prototype::new([]).returning(CType::F64), |f, _| {
        pass(f, (weigh, &crowded), None, caller, &[])
    })?;
    let values = [1, 3, 2, 3, 4, 5, 6, 5, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1_000_000];
    let expected: i32 = (1..).zip(values).map(|(weight, value)| weight * value).sum();
    // SAFETY: it takes nothing.
    assert_eq!(unsafe { jit.function::<fn() -> f64>(id)?.call() }, f64::from(expected));

    let word = flang(Prototype::new([Pointer]).returning(Character))?;
    let fill = jit.define_planned("fill", &word, |f, arguments| {
        let (buffer, length) = arguments[0].pair()?;
        // The low byte of 1,000,000 is `@`.
        let letter = f.ins().load(types::I64, DATA, arguments[1].scalar()?, 0);
        let memset = plan(f, &[Pointer, I64, I64], Pointer)?;
        f.call("memset", &memset, &[buffer, letter, length].map(Into::into)).map(|_| None)
    })?;
    let id = jit.define("text", &Prototype::new([Pointer]), |f, arguments| {
        let text = CValue::Pair(arguments[0].scalar()?, f.value(12)?);
        pass(
            f,
            (fill, &word),
            Some(5),
            ("bracket_", Prototype::new([Character, Character])),
            &[text],
        )
    })?;
    let mut text = [0_u8; 12];
    // SAFETY: it writes twelve bytes.
    unsafe { jit.function::<fn(*mut u8)>(id)?.call(text.as_mut_ptr()) };
    assert_eq!(&text, b"[@@@@@]     ");
    Ok(())
}

fn objects_run(place: Place) -> Outcome {
    let mut object = Object::new(&place.target()?)?;
    object.define("internal", &internal_prototype(), internal)?;
    object.define("host", &host_prototype(), host)?;
    let mut parameters = vec![I64; 9];
    parameters.extend([StructType::new([(I64, 40)])?.into(), Pointer]);
    let wide = Prototype::new(parameters).returning(CType::Float(Float::LongDouble));
    object.define("wide_host", &Prototype::new([]).returning(CType::F64), |f, _| {
        let caller = ("call_wide", Prototype::new([Pointer]).returning(CType::F64));
        pass(f, ("wide_internal", &f.codegen().plan(&wide)?), None, caller, &[])
    })?;
    let printed = place.run(object, include_str!("hosts.c"))?;
    let each = 20 * squares(100);
    assert_eq!(printed, format!("{each} {each} {each} {each} {} 1002385.5\n", squares(3000)));
    Ok(())
}

fn trampolines_are_reused_then_unmapped() -> Outcome {
    // Alone, since another test could map the same pages again.
    if let Some(mut child) = in_child("descriptors::hosts::trampolines_are_reused_then_unmapped")? {
        return output(&mut child).map(|printed| assert!(printed.contains("1 passed")));
    }
    let mut jit = Jit::new()?;
    let id = jit.define("addresses", &Prototype::new([Pointer]), |f, arguments| {
        let ([out], scope) = (scalars(arguments), f.enter_host()?);
        let boxed = f.embox_procedure("labs", &plan(f, &[Pointer], I64)?)?;
        for (position, link) in (0..).zip([1, 2, 1, 2]) {
            let boxed = boxed.clone().with_host(f.value(link)?, scope);
            let address = f.procedure_argument(&boxed)?.scalar()?;
            f.ins().store(DATA, address, out, 8 * position);
        }
        f.leave_host(scope).map(|()| None)
    })?;
    let (addresses, mut seen) = (jit.function::<fn(*mut usize)>(id)?, HashSet::new());
    for _ in 0..10_000 {
        let mut four = [0; 4];
        // SAFETY: it writes four words.
        unsafe { addresses.call(four.as_mut_ptr()) };
        assert!(four[0] != four[1] && four[..2] == four[2..], "{four:x?}");
        seen.extend(four);
    }
    assert_eq!(seen.len(), 2);
    let stub = seen.into_iter().min().ok_or("an address")?;
    let is_mapped = || -> Outcome<bool> {
        let holds = |line: &str| {
            let mut ends = line.split(['-', ' ']).flat_map(|end| usize::from_str_radix(end, 16));
            ends.next().zip(ends.next()).is_some_and(|(start, end)| (start..end).contains(&stub))
        };
        Ok(fs::read_to_string("/proc/self/maps")?.lines().any(holds))
    };
    drop(jit);
    assert!(is_mapped()?);
    drop(addresses);
    assert!(!is_mapped()?);
    Ok(())
}

fn faults_are_typed_errors() -> Outcome {
    let body = |expected| {
        move |f: &mut Emitter, arguments: &[CValue]| {
            let ([link], scope) = (scalars(arguments), f.enter_host()?);
            let last = if expected == ErrorKind::ArgumentType { I64 } else { Pointer };
            let boxed = f.embox_procedure("p", &plan(f, &[last], I64)?)?.with_host(link, scope);
            let before = f.builder().func.to_string();
            assert_eq!(f.procedure_argument(&boxed).unwrap_err().kind(), expected);
            assert_eq!(f.builder().func.to_string(), before);
            // The function is still whole.
            let view = f.embox_scalar(link, ElementType::REAL8)?;
            f.store(&view, Attribute::Other).map(|_| None)
        }
    };
    let prototype = Prototype::new([Pointer]);
    Jit::new()?.define("no_link", &prototype, body(ErrorKind::ArgumentType))?;
    let mut object = Object::new(&"x86_64-apple-darwin".parse()?)?;
    object.define("no_pages", &prototype, body(ErrorKind::UnsupportedTarget))?;
    Ok(())
}
