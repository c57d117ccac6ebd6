//! Every reduction that gives a number, called by name, against exact arithmetic.

use fortlift::{Actual, Category, ElementType, Subscript};

use super::calls::run;
use super::numbers::{Buffer, Number, encode, extremes, precision, scaled};
use crate::support::{Outcome, Suite, jit::jit_on};

pub fn register(suite: &mut Suite) {
    let tests: [super::ReleaseTest; _] = [
        ("every_entry", every_entry),
        ("wide_kinds_as_flang_prints_them", wide_kinds),
        ("a_hundred_x87_calls", a_hundred_x87_calls),
    ];
    super::on_each_release(suite, module_path!(), &tests);
}

type Triplet = (i64, i64, i64);

const OPERATIONS: [&str; 8] =
    ["Sum", "Product", "Maxval", "Minval", "DotProduct", "IAll", "IAny", "IParity"];
/// Whole, strided, reversed and empty.
const SECTIONS: [Triplet; 4] = [(1, 5, 1), (1, 5, 2), (4, 1, -1), (3, 2, 1)];
const MASKS: [Option<[i128; 5]>; 3] = [None, Some([1, 1, 0, 1, 0]), Some([0; 5])];

/// The operation and type that an entry's name stands for.
fn reduction(name: &str) -> Option<(&'static str, ElementType)> {
    use Category::*;
    let name = name.trim_start_matches("_FortranA").trim_start_matches("Cpp");
    let (operation, rest) = OPERATIONS.iter().find_map(|o| Some((*o, name.strip_prefix(o)?)))?;
    let (category, kind) = [Integer, Unsigned, Real, Complex]
        .into_iter()
        .find_map(|category| Some((category, rest.strip_prefix(&format!("{category:?}"))?)))
        .unwrap_or((Integer, rest));
    Some((operation, ElementType::new(category, kind.parse().ok()?).ok()?))
}

/// Operands whose result needs every bit of the type's precision, and is exact all the same.
fn operands(operation: &str, ty: ElementType, version: u32) -> [Vec<Number>; 2] {
    // Runtime 19 adds up REAL(16) in the x87 format, under Flang's own code too.
    let narrowed = (version, operation, precision(ty)) == (19, "Sum", 113);
    let bits = if narrowed { 64 } else { precision(ty) };
    let (high, factor) = ((1 << (bits - 1)) + 1, (1 << (bits - 4)) - 1);
    let x = match operation {
        "Sum" | "Maxval" => [(high, 1), (7, high), (-3, 2), (14, -1), (-5, 6)],
        "Minval" => [(-high, 0), (7, 0), (-3, 0), (14, 0), (-5, 0)],
        "Product" | "DotProduct" => [(factor, 1), (3, 0), (-1, 1), (5, 0), (-1, 0)],
        _ => [5, 6, 13, 14, 21].map(|low| (high + low, 0)),
    };
    let y = [(13, 2), (1, -1), (-2, 3), (2, 0), (4, 1)];
    let complex = i128::from(ty.category() == Category::Complex);
    [x, y].map(|numbers| numbers.map(|(real, imaginary)| (real, complex * imaginary)).to_vec())
}

fn expected(operation: &str, ty: ElementType, x: &[Number], y: &[Number]) -> Vec<u128> {
    let plus = |a: Number, b: Number| (a.0 + b.0, a.1 + b.1);
    let times = |a: Number, b: Number| (a.0 * b.0 - a.1 * b.1, a.0 * b.1 + a.1 * b.0);
    let (numbers, reals) = (x.iter().copied(), x.iter().map(|number| number.0));
    // An UNSIGNED holds a negative number as a large one.
    let order = |real: &i128| (ty.category() == Category::Unsigned && *real < 0, *real);
    let bits = |real| encode(ty, real);
    let number = match operation {
        "Maxval" => return vec![reals.max_by_key(order).map_or(extremes(ty).0, bits)],
        "Minval" => return vec![reals.min_by_key(order).map_or(extremes(ty).1, bits)],
        "Sum" => numbers.fold((0, 0), plus),
        "Product" => numbers.fold((1, 0), times),
        "DotProduct" => numbers.zip(y).map(|(a, b)| times((a.0, -a.1), *b)).fold((0, 0), plus),
        "IAll" => (reals.fold(-1, |a, b| a & b), 0),
        "IAny" => (reals.fold(0, |a, b| a | b), 0),
        _ => (reals.fold(0, |a, b| a ^ b), 0),
    };
    Buffer::of(ty, &[number]).first(ty)
}

fn every_entry(version: u32) -> Outcome {
    let mut jit = jit_on(version)?;
    let runtime = jit.codegen().runtime().ok_or("no runtime")?.clone();
    let mut count = 0;
    for entry in runtime.entries() {
        let Some((operation, ty)) = reduction(entry.symbol()) else { continue };
        if entry.check(jit.codegen().target()).is_err() {
            continue;
        }
        let [x, y] = operands(operation, ty, version);
        let masks = &MASKS[..if operation == "DotProduct" { 1 } else { 3 }];
        let cases = || {
            SECTIONS
                .into_iter()
                .flat_map(|section| (0..masks.len()).map(move |mask| (section, mask)))
        };
        let logical = |mask: Option<[i128; 5]>| {
            Buffer::of(ElementType::LOGICAL4, &mask.unwrap_or_default().map(|truth| (truth, 0)))
        };
        let mut buffers =
            [Buffer::of(ty, &x), Buffer::of(ty, &y), logical(MASKS[1]), logical(MASKS[2])];
        let results = run(&mut jit, &mut buffers, |f, addresses| {
            let call = |((first, last, step), mask): (_, usize)| {
                let mut section = |buffer: usize, ty| {
                    let whole = f.embox(addresses[buffer], ty, [5])?;
                    f.section(&whole, [Subscript::triplet(first, last, step)])
                };
                let (x, y, keep) =
                    (section(0, ty)?, section(1, ty)?, section(1 + mask, ElementType::LOGICAL4)?);
                let arguments = match (operation, mask) {
                    ("DotProduct", _) => vec![(&x).into(), (&y).into()],
                    (_, 0) => vec![(&x).into()],
                    _ => vec![(&x).into(), Actual::Absent, (&keep).into()],
                };
                f.call_runtime(entry.symbol(), arguments)
            };
            cases().map(call).collect()
        })?;
        for (((first, last, step), mask), result) in cases().zip(results) {
            let positions =
                (0..(last - first + step) / step).map(|n| (first + n * step - 1) as usize);
            let kept = positions.filter(|at| MASKS[mask].is_none_or(|mask| mask[*at] == 1));
            let (x, y): (Vec<_>, Vec<_>) = kept.map(|at| (x[at], y[at])).unzip();
            let case = format!("{}({first}:{last}:{step}), mask {mask}", entry.symbol());
            assert_eq!(result.first(ty), expected(operation, ty, &x, &y), "{case}");
        }
        count += 1;
    }
    // Integer, real, complex by pointer, and the sound ones by value; 22 adds UNSIGNED.
    let both = 8 * 5 + 5 * 4 + 3 * 4 + 3 * 2;
    assert_eq!(count, if version == 22 { both + 5 * 5 } else { both });
    Ok(())
}

/// The values that Flang's own build of the same calls prints.
fn wide_kinds(version: u32) -> Outcome {
    const K: ElementType = ElementType::INTEGER16;
    const X: ElementType = ElementType::REAL10;
    const Z: ElementType = ElementType::COMPLEX10;
    let whole = |number| vec![encode(K, number)];
    let halves = |number| vec![scaled(X, number, -1)];
    let complex = |real, imaginary| vec![encode(X, real), encode(X, imaginary)];
    let cases: [(_, _, &[Triplet], _); 16] = [
        ("SumInteger16", K, &[(1, 4, 1)], whole(1267650600228229401496703205400)),
        ("ProductInteger16", K, &[(2, 4, 1)], whole(-294)),
        ("MaxvalInteger16", K, &[(1, 4, 1)], whole(1267650600228229401496703205382)),
        ("MinvalInteger16", K, &[(1, 4, 1)], whole(-3)),
        ("DotProductInteger16", K, &[(2, 4, 1), (4, 2, -1)], whole(205)),
        ("IAll16", K, &[(1, 2, 1)], whole(6)),
        ("IAny16", K, &[(2, 4, 2)], whole(15)),
        ("IParity16", K, &[(1, 4, 1)], whole(-1267650600228229401496703205390)),
        // 1.50000000000000000087
        ("SumReal10", X, &[(1, 2, 1)], vec![scaled(X, (3 << 59) + 1, -60)]),
        ("ProductReal10", X, &[(1, 3, 2)], halves(-12)),
        ("MaxvalReal10", X, &[(1, 3, 1)], halves(3)),
        ("MinvalReal10", X, &[(1, 3, 1)], halves(-8)),
        ("DotProductReal10", X, &[(1, 3, 2), (1, 3, 2)], vec![scaled(X, 73, -2)]),
        ("CppSumComplex10", Z, &[(1, 2, 1)], complex(4, 1)),
        ("CppProductComplex10", Z, &[(1, 2, 1)], complex(5, 5)),
        ("CppDotProductComplex10", Z, &[(1, 2, 1), (2, 1, -1)], complex(2, 0)),
    ];
    let mut jit = jit_on(version)?;
    for (name, ty, sections, expected) in cases {
        let data = match ty {
            K => Buffer::of(K, &[(1 << 100) + 6, 7, -3, 14].map(|number| (number, 0))),
            X => Buffer::from_parts(X, [scaled(X, 3, -1), scaled(X, 1, -60), encode(X, -4)]),
            _ => Buffer::of(Z, &[(1, 2), (3, -1)]),
        };
        let results = run(&mut jit, &mut [data], |f, [data]| {
            let array = f.embox(data, ty, [4])?;
            let section =
                |&(first, last, step)| f.section(&array, [Subscript::triplet(first, last, step)]);
            let views = sections.iter().map(section).collect::<Result<Vec<_>, _>>()?;
            Ok(vec![f.call_runtime(name, views.iter().map(Actual::from))?])
        })?;
        assert_eq!(results[0].first(ty), expected, "{name}");
    }
    Ok(())
}

/// The x87 stack holds eight values, so any that is left there spoils a later result.
fn a_hundred_x87_calls(version: u32) -> Outcome {
    const X: ElementType = ElementType::REAL10;
    let numbers: Vec<_> = (0..20).map(|n| (if n == 0 { 1 << 63 } else { n }, 0)).collect();
    let results = run(&mut jit_on(version)?, &mut [Buffer::of(X, &numbers)], |f, [data]| {
        let call = |n: i64| {
            let (reals, pairs) =
                (f.embox(data, X, [n % 20 + 1])?, f.embox(data, ElementType::COMPLEX10, [2])?);
            // Results that nothing uses must leave the stack too.
            f.call_runtime("MaxvalReal10", [(&reals).into()])?;
            f.call_runtime("CppSumComplex10", [(&pairs).into()])?;
            f.call_runtime("SumReal10", [(&reals).into()])
        };
        (0..100).map(call).collect()
    })?;
    for (n, result) in (0..100).zip(results) {
        assert_eq!(result.first(X), [encode(X, (1 << 63) + n % 20 * (n % 20 + 1) / 2)], "call {n}");
    }
    Ok(())
}
