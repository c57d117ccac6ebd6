//! Reductions that Flang's runtime gets wrong, against this processor's IEEE arithmetic.

use fortlift::{Actual, CValue, Category, Descriptor, ElementType, Emitter, Subscript, View};

use super::{Function, address, address_mut};
use crate::support::jit::jit_on;
use crate::support::{GCC, Outcome, RUNTIME, RUNTIME_19, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, [GCC, RUNTIME, RUNTIME_19]: floating_reductions_follow_ieee,
        minval_of_nothing_is_huge, kind_16_sums_keep_every_bit, raw_descriptors_are_corrected_too,
        findloc_converts_its_value);
}

const INFINITY: f64 = f64::INFINITY;
/// Stands for the largest number of each kind.
const HUGE: f64 = f64::MAX;

/// A number that every kind has, in the bytes of one kind.
fn encode(x: f64, kind: u8) -> Vec<u8> {
    let (sign, exponent, fraction) =
        (x.to_bits() >> 63, x.to_bits() >> 52 & 0x7ff, x.to_bits() << 12);
    let (exponent, fraction) = match exponent {
        0 => (0, 0),
        0x7ff => (0x7fff, u128::from(fraction) << 64),
        _ if x.abs() == HUGE => (0x7ffe, u128::MAX),
        _ => (exponent + 0x3fff - 0x3ff, u128::from(fraction) << 64),
    };
    let top = u128::from(sign << 15 | exponent);
    match kind {
        4 => (if x.abs() == HUGE { f32::MAX.copysign(x as f32) } else { x as f32 })
            .to_le_bytes()
            .into(),
        8 => x.to_le_bytes().into(),
        10 => (top << 64 | u128::from(exponent != 0) << 63 | fraction >> 65).to_le_bytes().into(),
        _ => (top << 112 | fraction >> 16).to_le_bytes().into(),
    }
}

/// Whether a result is that number, or both are NaN.
fn is(result: &[u8], x: f64, kind: u8) -> bool {
    let number =
        |bytes: &[u8]| bytes[..kind.into()].iter().rev().fold(0, |n, b| n << 8 | u128::from(*b));
    let magnitude = number(result) & ((1 << (8 * kind - 1)) - 1);
    match x.is_nan() {
        true => magnitude > number(&encode(INFINITY, kind)),
        false => number(result) == number(&encode(x, kind)),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Name {
    Sum,
    Product,
    Norm2,
    Minval,
}

/// Stores the reduction of a matrix's first column, then those of both columns by `DIM`.
fn reduce(f: &mut Emitter, name: Name, a: &View, mask: &View, out: &View) -> fortlift::Result<()> {
    let first = [Subscript::ALL, Subscript::index(1)];
    let (column, column_mask) = (f.section(a, first)?, f.section(mask, first)?);
    for (array, mask, places) in [(&column, &column_mask, 1..=1), (a, mask, 2..=3)] {
        let reference = match name {
            Name::Sum => f.sum(array).mask(mask),
            Name::Product => f.product(array).mask(mask),
            Name::Minval => f.minval(array).mask(mask),
            Name::Norm2 => f.norm2(array),
        };
        let results = reference.dim(1).emit()?;
        for (position, place) in (1..).zip(places) {
            let from = if array.rank() == 1 {
                View::clone(&results)
            } else {
                f.section(&results, [position])?
            };
            let (value, to) = (f.get(&from)?, f.section(out, [place])?);
            f.set(&to, value)?;
        }
        f.free(results)?;
    }
    Ok(())
}

fn compile(version: u32, name: Name, ty: ElementType) -> Outcome<Function> {
    Ok(Function::new(jit_on(version)?, |f, [a, mask, n, out, ..]| {
        let a = f.embox(a, ty, fortlift::shape![n, 2])?;
        let mask = f.embox(mask, ElementType::LOGICAL1, fortlift::shape![n, 2])?;
        let out = f.embox(out, ty, [3])?;
        reduce(f, name, &a, &mask, &out)
    })?)
}

fn floating_reductions_follow_ieee() -> Outcome {
    let corners = [INFINITY, -INFINITY, f64::NAN, HUGE, -HUGE, 0.0, -0.0, 1.0, -2.0];
    let triples =
        corners.iter().flat_map(|x| corners.iter().flat_map(|y| corners.map(|z| [*x, *y, z])));
    let families = [
        (Name::Sum, Category::Real),
        (Name::Sum, Category::Complex),
        (Name::Product, Category::Real),
        (Name::Norm2, Category::Real),
    ];
    for (version, kind) in [19, 22].into_iter().flat_map(|v| [4, 8, 10, 16].map(|kind| (v, kind))) {
        for (name, category) in families.into_iter().filter(|it| (it.0, kind) != (Name::Norm2, 16))
        {
            let function = compile(version, name, ElementType::new(category, kind)?)?;
            let (parts, size) =
                (1 + usize::from(category == Category::Complex), encode(0.0, kind).len());
            for triple in triples.clone() {
                let (expected, ordinary, left_out) = match name {
                    Name::Sum => (triple.iter().fold(0.0, |sum, x| sum + x), 7.0, f64::NAN),
                    Name::Product => (triple.iter().product(), 8.0, f64::NAN),
                    _ => (triple.iter().map(|x| x * x).sum::<f64>().sqrt(), 5.0, 0.0),
                };
                // With the largest number, only an overflow is the same in every kind.
                let has_huge = triple.iter().any(|x| x.abs() == HUGE);
                let is_irrational = expected.is_finite() && expected.fract() != 0.0;
                if is_irrational || has_huge && (name != Name::Sum || expected.is_finite()) {
                    continue;
                }
                let second = if name == Name::Norm2 {
                    [3.0, 0.0, 0.0, 4.0]
                } else {
                    [1.0, left_out, 2.0, 4.0]
                };
                let numbers = [[triple[0], left_out, triple[1], triple[2]], second].concat();
                let data: Vec<_> =
                    numbers.iter().flat_map(|x| encode(*x, kind).repeat(parts)).collect();
                let (mask, mut out) = ([1_u8, 0, 1, 1].repeat(2), [0_u8; 96]);
                function.call(&[address(&data), address(&mask), 4, address_mut(&mut out)])?;
                for (place, result) in out.chunks(size).take(3 * parts).enumerate() {
                    let right = [expected, expected, ordinary][place / parts];
                    assert!(
                        is(result, right, kind),
                        "{version} {name:?} {category:?}({kind}) {triple:?}: {result:x?}"
                    );
                }
            }
        }
    }
    Ok(())
}

fn minval_of_nothing_is_huge() -> Outcome {
    for version in [19, 22] {
        let function = compile(version, Name::Minval, ElementType::INTEGER16)?;
        for (n, mask, expected) in [
            (0, [1_u8; 4], [i128::MAX; 3]),
            (2, [0, 0, 1, 1], [i128::MAX, i128::MAX, -1]),
            (2, [1, 1, 0, 0], [-1, -1, i128::MAX]),
        ] {
            let (a, mut out) = ([5_i128, -1, -1, 9], [0_i128; 3]);
            function.call(&[address(&a), address(&mask), n, address_mut(&mut out)])?;
            assert_eq!(out, expected, "runtime {version}");
        }
    }
    Ok(())
}

fn kind_16_sums_keep_every_bit() -> Outcome {
    let (one, tiny) = (0x3fff_u128 << 112, (0x3fff - 100) << 112);
    for (version, ty, parts) in [
        (19, ElementType::REAL16, 1),
        (19, ElementType::COMPLEX16, 2),
        (22, ElementType::REAL16, 1),
    ] {
        let a: Vec<_> = [one, tiny, one, tiny].iter().flat_map(|x| vec![*x; parts]).collect();
        let mut out = [0_u128; 6];
        let arguments = [address(&a), address(&[1_u8; 4]), 2, address_mut(&mut out)];
        compile(version, Name::Sum, ty)?.call(&arguments)?;
        assert_eq!(out[..3 * parts], vec![one | 1 << 12; 3 * parts], "{ty} on {version}");
    }
    Ok(())
}

/// The type is then known only at run time.
fn raw_descriptors_are_corrected_too() -> Outcome {
    let function = Function::new(jit_on(22)?, |f, [a, out, ..]| {
        let a = f.embox(a, ElementType::REAL8, [3, 1])?;
        let raw = f.store(&a, fortlift::Attribute::Other)?.address();
        let result = f.call_runtime("SumDim", [Actual::Absent, raw.into(), 1.into()])?;
        let result = result.map_or(Ok(raw), CValue::scalar)?;
        let result = Descriptor::new(result, ElementType::REAL8, 1)
            .with_attribute(fortlift::Attribute::Allocatable);
        let (sums, out) = (f.load(&result)?, f.embox(out, ElementType::REAL8, [1])?);
        f.assign_elements(&out, &(&sums).into())
    })?;
    let mut out = [0.0];
    function.call(&[address(&[HUGE, HUGE, 1.0]), address_mut(&mut out)])?;
    assert_eq!(out, [INFINITY]);
    Ok(())
}

fn findloc_converts_its_value() -> Outcome {
    for kind in [4, 8, 10] {
        for sought in [ElementType::INTEGER8, ElementType::INTEGER16] {
            let function = Function::new(jit_on(22)?, |f, [a, value, out, ..]| {
                let a = f.embox(a, ElementType::new(Category::Real, kind)?, [2])?;
                let (value, out) =
                    (f.embox_scalar(value, sought)?, f.embox_scalar(out, ElementType::INTEGER4)?);
                let position =
                    f.findloc(&a, &value).dim(1).route(fortlift::Route::Runtime).scalar().emit()?;
                f.set(&out, position)
            })?;
            let (a, mut out) = ([encode(1.5, kind), encode(1.0, kind)].concat(), [0_i32]);
            function.call(&[address(&a), address(&[1_i128]), address_mut(&mut out)])?;
            assert_eq!(out, [2], "{sought} in REAL({kind})");
        }
    }
    Ok(())
}
