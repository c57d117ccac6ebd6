//! Elemental operations at their edges.

use fortlift::host::Jit;
use fortlift::{Category, ElementType, ErrorKind, Expression, Fold, Scalar};

use super::{Function, address, address_mut};
use crate::support::jit::flang_library;
use crate::support::{FLANG, GCC, Outcome, RUNTIME, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: division_by_zero_is_reported, a_masked_division_is_not_reported,
        a_constant_zero_divisor_is_refused, a_scalar_divisor_counts_only_with_elements);
    tests!(suite, [FLANG, GCC, RUNTIME]: extremes_and_conversions_are_flangs);
}

const N: usize = 40;

/// A function of three vectors of `INTEGER(4)`, and their length.
fn of_vectors(
    body: impl FnOnce(
        &mut fortlift::Emitter,
        &fortlift::View,
        Expression,
        Expression,
    ) -> fortlift::Result<()>,
) -> fortlift::Result<Function> {
    Function::new(Jit::new()?, |f, [out, a, b, n, ..]| {
        let [out, a, b] = [out, a, b].map(|base| f.embox(base, ElementType::INTEGER4, [n]));
        body(f, &out?, (&a?).into(), (&b?).into())
    })
}

fn store_sum(
    f: &mut fortlift::Emitter,
    out: &fortlift::View,
    value: &Expression,
    mask: Option<&Expression>,
) -> fortlift::Result<()> {
    let sum = f.reduce_elements(Fold::Sum, value, mask)?;
    f.assign_elements(out, &sum.into())
}

/// Divides sixes by twos, of which the 33rd is zero instead.
fn divide(function: &Function) -> (Result<(), String>, [i32; N]) {
    let (mut out, mut divisors) = ([-1; N], [2; N]);
    divisors[32] = 0;
    (function.call(&[address_mut(&mut out), address(&[6; N]), address(&divisors), N as i64]), out)
}

fn division_by_zero_is_reported() -> Outcome {
    for function in [
        of_vectors(|f, out, a, b| f.assign_elements(out, &(a / b)))?,
        of_vectors(|f, out, a, b| f.assign_elements(out, &(&a / (&a / b + 1))))?,
        of_vectors(|f, out, a, b| f.assign_elements(out, &a.merge(0, (&a / b).greater(1))))?,
        of_vectors(|f, out, a, b| f.assign_elements(out, &a.merge(&a / b, a.less(0))))?,
        of_vectors(|f, out, a, b| store_sum(f, out, &(&a / b), Some(&a.greater(0))))?,
        of_vectors(|f, out, a, b| store_sum(f, out, &a, Some(&(&a / b).greater(0))))?,
        of_vectors(|f, _, a, b| f.compute_elements(&(a / b)).and_then(|result| f.free(result)))?,
    ] {
        let report = "case.f90:7: integer division by zero in element 33".to_owned();
        assert_eq!(divide(&function), (Err(report), [-1; N]));
    }
    Ok(())
}

fn a_masked_division_is_not_reported() -> Outcome {
    let mut quotients = [3; N];
    quotients[32] = 9;
    for (function, expected) in [
        (
            of_vectors(|f, out, a, b| f.assign_elements(out, &(a / &b).merge(9, b.not_equal(0))))?,
            quotients,
        ),
        (
            of_vectors(|f, out, a, b| {
                f.assign_elements(out, &Expression::from(9).merge(a / &b, b.equal(0)))
            })?,
            quotients,
        ),
        (of_vectors(|f, out, a, b| store_sum(f, out, &(a / &b), Some(&b.greater(0))))?, [117; N]),
        (of_vectors(|f, out, a, b| store_sum(f, out, &(a / b), Some(&false.into())))?, [0; N]),
    ] {
        assert_eq!(divide(&function), (Ok(()), expected));
    }
    Ok(())
}

fn a_constant_zero_divisor_is_refused() -> Outcome {
    for refused in [
        of_vectors(|f, out, a, _| f.assign_elements(out, &(a / 0))),
        of_vectors(|f, out, a, _| store_sum(f, out, &(a.convert(ElementType::INTEGER8) / 0), None)),
        of_vectors(|f, _, _, _| f.compute(&(Expression::from(7) / 0)).map(drop)),
    ] {
        let error = refused.err().ok_or("it was accepted")?;
        assert!(
            error.kind() == ErrorKind::ArgumentValue
                && error.to_string().contains("division by zero")
        );
    }
    Ok(())
}

fn a_scalar_divisor_counts_only_with_elements() -> Outcome {
    let function = Function::new(Jit::new()?, |f, [a, n, divisor, other, ..]| {
        let [divisor, other] = [divisor, other].map(|it| Scalar::new(ElementType::INTEGER8, it));
        let a = f.embox(a, ElementType::INTEGER8, [n])?;
        f.assign_elements(&a, &(Expression::from(&a) / divisor))?;
        f.at("case.f90", 8).compute(&(Expression::from(1) / other)).map(drop)
    })?;
    let mut a = [8_i64, i64::MIN];
    function.call(&[address_mut(&mut a), 0, 0, 1])?;
    for (divisors, line) in [([0, 1], 7), ([-1, 0], 8)] {
        let report = function.report(&[address_mut(&mut a), 2, divisors[0], divisors[1]])?;
        assert_eq!(report, format!("case.f90:{line}: integer division by zero"));
    }
    assert_eq!(a, [-8, i64::MIN]);
    Ok(())
}

fn extremes_and_conversions_are_flangs() -> Outcome {
    let corners = [f64::NAN, 0.0, -0.0, 1.5, -200.5, 4e4, 3e9, -3e9, 1e30, f64::NEG_INFINITY];
    let (x, y): (Vec<_>, Vec<_>) = corners.iter().flat_map(|x| corners.map(|y| (*x, y))).unzip();
    let mut cases = Vec::new();
    for from in [ElementType::REAL4, ElementType::REAL8] {
        cases.extend(["max(x, y)", "min(x, y)"].map(|text| (from, from, text)));
        for kind in [1, 2, 4, 8] {
            cases.push((from, ElementType::new(Category::Integer, kind)?, "x"));
        }
    }
    let source = cases.iter().enumerate().map(|(number, (from, to, text))| {
        format!(
            "subroutine s{number}(r, x, y)\n{to} r(100)\n{from} x(100), y(100)\nr = {text}\nend\n"
        )
    });
    let library = flang_library(&source.collect::<String>())?;
    for (number, (from, to, text)) in cases.into_iter().enumerate() {
        let stored = |numbers: &[f64]| -> Vec<u8> {
            let bytes = |x: &f64| {
                if from.kind() == 4 {
                    (*x as f32).to_ne_bytes().to_vec()
                } else {
                    x.to_ne_bytes().to_vec()
                }
            };
            numbers.iter().flat_map(bytes).collect()
        };
        let (x, y, mut expected, mut actual) = (stored(&x), stored(&y), [0_u64; 100], [0_u64; 100]);
        let symbol = library.symbol(&format!("s{number}_")).ok_or("no such subroutine")?;
        // SAFETY: the subroutine takes three arrays by address.
        let flang: extern "C" fn(i64, i64, i64) = unsafe { std::mem::transmute(symbol) };
        flang(address_mut(&mut expected), address(&x), address(&y));
        let function = Function::new(Jit::new()?, |f, [r, x, y, n, ..]| {
            let (r, x, y) = (f.embox(r, to, [n])?, f.embox(x, from, [n])?, f.embox(y, from, [n])?);
            let x = Expression::from(&x);
            let value = match text {
                "max(x, y)" => x.max(&y),
                "min(x, y)" => x.min(&y),
                _ => x,
            };
            f.assign_elements(&r, &value)
        })?;
        function.call(&[address_mut(&mut actual), address(&x), address(&y), 100])?;
        assert_eq!(actual, expected, "{to} = {text} of {from}");
    }
    Ok(())
}
