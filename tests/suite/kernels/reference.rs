//! The reductions, one element at a time. The runtime is held to these too.

use fortlift::{Category, ElementType};

use super::case::{Case, Number, is_floating, size};
use super::spec::{Given, Name, Spec};

/// The result's elements.
pub fn expected(spec: &Spec, case: &Case) -> Vec<Number> {
    let shape = &case.operands[0].shape;
    let count: usize = shape.iter().product();
    let subscript = |n: usize| Number::wrapped(n as i128, spec.result_type());
    if spec.dim != Given::No {
        let (before, extent) =
            (shape[..case.dim - 1].iter().product::<usize>(), shape[case.dim - 1]);
        let lines = before * shape[case.dim..].iter().product::<usize>();
        let line = |line: usize| {
            let first = line % before + line / before * before * extent;
            let total = reduce(spec, case, (0..extent).map(|step| first + step * before));
            if spec.name.is_location() { subscript(total.0 as usize) } else { total }
        };
        return (0..lines).map(line).collect();
    }
    let total = reduce(spec, case, 0..count);
    if !spec.name.is_location() {
        return vec![total];
    }
    let mut rest = (total.0 as usize).checked_sub(1);
    let next = |extent: &usize| {
        let here = rest.map_or(0, |rest| rest % extent + 1);
        rest = rest.map(|rest| rest / extent);
        subscript(here)
    };
    shape.iter().map(next).collect()
}

fn times(a: Number, b: Number, ty: ElementType) -> Number {
    match ty.category() {
        Category::Complex => Number(0, a.1 * b.1 - a.2 * b.2, a.1 * b.2 + a.2 * b.1),
        Category::Real => Number::real(a.1 * b.1),
        Category::Logical => Number::whole((a.0 != 0 && b.0 != 0).into()),
        _ => Number::whole(a.0.wrapping_mul(b.0)),
    }
}

/// A location is a position from 1 among `places`.
fn reduce(spec: &Spec, case: &Case, places: impl Iterator<Item = usize>) -> Number {
    let ([array, other, mask], ty) = (&case.operands, spec.result_type());
    let floating = is_floating(spec.ty) || is_floating(spec.other);
    let promote = |x: Number| if floating && x.0 != 0 { Number::real(x.0 as f64) } else { x };
    let chosen =
        |place: usize| spec.mask.is_none() || mask.elements[place % mask.elements.len()].0 != 0;
    let elements = (1..).zip(places).filter(|(_, place)| chosen(*place));
    let elements = elements.map(|(position, place)| (position, promote(array.elements[place])));
    let values: Vec<(i128, Number)> = elements.collect();
    let (numbers, wholes) = (values.iter().map(|(_, x)| *x), values.iter().map(|(_, x)| x.0));
    let truths = wholes.clone().filter(|x| *x != 0).count();
    let add = |a: Number, b: Number| Number(a.0.wrapping_add(b.0), a.1 + b.1, a.2 + b.2);
    let total = match spec.name {
        Name::Sum => numbers.fold(Number::default(), add),
        Name::Product => numbers.fold(Number(1, 1.0, 0.0), |a, b| times(a, b, ty)),
        Name::Norm2 => Number::real(numbers.fold(0.0, |sum, x| sum + x.1 * x.1).sqrt()),
        Name::DotProduct => {
            let pairs = numbers.zip(&other.elements);
            let products = pairs.map(|(a, b)| times(Number(a.0, a.1, -a.2), promote(*b), ty));
            let sum = products.fold(Number::default(), add);
            if ty.category() == Category::Logical { Number::whole(sum.0.min(1)) } else { sum }
        }
        Name::Count => Number::whole(truths as i128),
        Name::All => Number::whole((truths == values.len()).into()),
        Name::Any => Number::whole((truths > 0).into()),
        Name::Parity => Number::whole(truths as i128 % 2),
        Name::Iall => Number::whole(wholes.fold(-1, |a, b| a & b)),
        Name::Iany => Number::whole(wholes.fold(0, |a, b| a | b)),
        Name::Iparity => Number::whole(wholes.fold(0, |a, b| a ^ b)),
        Name::Findloc => {
            let sought = promote(other.elements[0]);
            let mut hits = values.iter().filter(|(_, x)| match spec.ty.category() {
                Category::Logical => (x.0 != 0) == (sought.0 != 0),
                _ => *x == sought,
            });
            let hit = if case.back { hits.next_back() } else { hits.next() };
            return Number::whole(hit.map_or(0, |(position, _)| *position));
        }
        Name::Maxval | Name::Minval | Name::Maxloc | Name::Minloc => {
            return extremum(spec, case.back, &values);
        }
    };
    if is_floating(ty) { Number(0, total.1, total.2) } else { Number::wrapped(total.0, ty) }
}

fn extremum(spec: &Spec, back: bool, values: &[(i128, Number)]) -> Number {
    let (ty, greatest) = (spec.ty, matches!(spec.name, Name::Maxval | Name::Maxloc));
    let best = values.iter().reduce(|best, next| {
        let better = match (next.1.0, next.1.1).partial_cmp(&(best.1.0, best.1.1)) {
            None => best.1.1.is_nan() && (back || !next.1.1.is_nan()),
            Some(std::cmp::Ordering::Equal) => back,
            Some(order) => order.is_gt() == greatest,
        };
        if better { next } else { best }
    });
    let huge = if ty.kind() == 4 { f32::MAX.into() } else { f64::MAX };
    let least = if ty.category() == Category::Unsigned { 0 } else { 1 << (8 * ty.kind() - 1) };
    match best {
        _ if spec.name.is_location() => Number::whole(best.map_or(0, |best| best.0)),
        Some(best) => best.1,
        None if is_floating(ty) => Number::real(if greatest { -huge } else { huge }),
        None => Number::wrapped(if greatest { least } else { !least }, ty),
    }
}

/// Compares a result's bytes with the expected elements.
pub fn check(
    spec: &Spec,
    expected: &[Number],
    bytes: &[u8],
    big_endian: bool,
) -> Result<(), String> {
    let ty = spec.result_type();
    let actual =
        (0..expected.len()).map(|place| Number::read(ty, big_endian, &bytes[place * size(ty)..]));
    let epsilon = if ty.kind() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
    let same = |a: f64, b: f64| match spec.name {
        _ if a.is_nan() || b.is_nan() => a.is_nan() && b.is_nan(),
        Name::Maxval | Name::Minval => a.to_bits() == b.to_bits(),
        // The runtime divides each element by the greatest.
        Name::Norm2 => a == b || (a - b).abs() <= 64.0 * epsilon * a,
        _ => a == b,
    };
    let differs = |(a, b): &(&Number, Number)| a.0 != b.0 || !same(a.1, b.1) || !same(a.2, b.2);
    match expected.iter().zip(actual).enumerate().find(|(_, pair)| differs(pair)) {
        Some((place, (expected, actual))) => {
            Err(format!("element {place} is {actual:?}, not {expected:?}"))
        }
        None => Ok(()),
    }
}
