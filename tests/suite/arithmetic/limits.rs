//! Results that do not fit their kind, or the address space.

use fortlift::cranelift_codegen::ir::Value;
use fortlift::{Element, ElementType, Emitter, Expression, Fold, Route, Temporary, View};

use super::{Function, address, address_mut, strided};
use crate::support::jit::jit_on;
use crate::support::{GCC, Outcome, RUNTIME, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: a_default_position_beyond_its_kind_is_reported, narrow_counts_are_reported);
    tests!(suite, [GCC, RUNTIME]: positions_and_counts_fit_or_are_reported,
        string_positions_fit_or_are_reported, sizes_that_overflow_are_reported);
}

/// Stores the greatest of a result's integers, and frees it.
fn store_greatest(f: &mut Emitter, result: Temporary, out: Value) -> fortlift::Result<()> {
    let wide = Expression::from(&result).convert(ElementType::INTEGER8);
    let greatest = match result.rank() {
        0 => f.compute(&wide)?,
        _ => f.reduce_elements(Fold::Maxval, &wide, None)?,
    };
    let out = f.embox_scalar(out, ElementType::INTEGER8)?;
    f.set(&out, greatest)?;
    f.free(result)
}

fn positions_and_counts_fit_or_are_reported() -> Outcome {
    for (route, name) in [Route::Runtime, Route::Kernel]
        .into_iter()
        .flat_map(|route| ["MAXLOC", "MINLOC", "FINDLOC", "COUNT"].map(|name| (route, name)))
    {
        for (rank, dim) in [(1, None), (1, Some(1)), (2, None), (2, Some(1)), (2, Some(2))] {
            let function = Function::new(jit_on(22)?, |f, [a, n, out, ..]| {
                let mut axes = [(n.into(), 4.into()), (1.into(), 8.into())];
                axes.rotate_left(usize::from(dim == Some(2)));
                let ty =
                    if name == "COUNT" { ElementType::LOGICAL4 } else { ElementType::INTEGER4 };
                let a = strided(f, a, ty, &axes[..rank])?;
                let reference = match name {
                    "MAXLOC" => f.maxloc(&a),
                    "MINLOC" => f.minloc(&a),
                    "FINDLOC" => f.findloc(&a, 1),
                    _ => f.count(&a).temporary(),
                };
                let reference =
                    dim.into_iter().fold(reference, |reference, dim| reference.dim(dim));
                let result = reference.kind(1).route(route).emit()?;
                store_greatest(f, result, out)
            })?;
            for expected in [5, 127, 128, 257] {
                let element = |position: i64| match name {
                    "COUNT" => i32::from(position <= expected),
                    "MINLOC" => i32::from(position != expected),
                    _ => i32::from(position == expected),
                };
                let (a, mut out): (Vec<_>, _) = ((1..=300).map(element).collect(), [0_i64]);
                let outcome = function.call(&[address(&a), 300, address_mut(&mut out)]);
                let case = format!("{name} {route:?} rank {rank} {dim:?} {expected}: {outcome:?}");
                match outcome {
                    Ok(()) => assert_eq!((out[0], true), (expected, expected <= 127), "{case}"),
                    Err(report) => assert!(
                        expected > 127
                            && report.starts_with(&format!("case.f90:7: {name}: "))
                            && report.contains("does not fit in INTEGER(1)"),
                        "{case}"
                    ),
                }
            }
        }
    }
    Ok(())
}

fn a_default_position_beyond_its_kind_is_reported() -> Outcome {
    let function = Function::new(jit_on(None)?, |f, [a, n, out, ..]| {
        let a = strided(f, a, ElementType::INTEGER1, &[(n.into(), 0.into())])?;
        let result = f.findloc(&a, 1).back(true).emit()?;
        store_greatest(f, result, out)
    })?;
    let (a, mut out) = (address(&[1_i8]), [0_i64]);
    function.call(&[a, i32::MAX.into(), address_mut(&mut out)])?;
    assert_eq!(out[0], i64::from(i32::MAX));
    let report = function.report(&[a, 1 << 31, address_mut(&mut out)])?;
    assert!(report.contains("the result 2147483648 does not fit in INTEGER(4)"), "{report}");
    Ok(())
}

fn narrow_counts_are_reported() -> Outcome {
    let function = Function::new(jit_on(None)?, |f, [a, n, out, ..]| {
        let a = f.embox(a, ElementType::INTEGER1, fortlift::shape![2, n])?;
        let out = f.embox(out, ElementType::INTEGER1, [2])?;
        f.reduce_elements_into(&out, Fold::Count, &Expression::from(&a).greater(0), 2, None)
    })?;
    let (a, mut out) = ([0_i8, 1].repeat(128), [9_i8; 2]);
    function.call(&[address(&a), 127, address_mut(&mut out)])?;
    function.report(&[address(&a), 128, address_mut(&mut out)])?;
    assert_eq!(out, [0, 127]);
    Ok(())
}

fn string_positions_fit_or_are_reported() -> Outcome {
    for (name, rank) in
        ["LEN_TRIM", "INDEX", "SCAN", "VERIFY"].into_iter().flat_map(|n| [(n, 0), (n, 1)])
    {
        let function = Function::new(jit_on(22)?, |f, [text, out, ..]| {
            let text =
                f.embox(text, Element::character(ElementType::CHARACTER1, 300), &[1][..rank])?;
            let reference = match name {
                "LEN_TRIM" => f.len_trim(&text),
                "INDEX" => f.index(&text, "x"),
                "SCAN" => f.scan(&text, "x"),
                _ => f.verify(&text, " "),
            };
            let result = reference.kind(1).temporary().emit()?;
            store_greatest(f, result, out)
        })?;
        let mut out = [0_i64];
        let [fits, beyond] =
            [127, 128].map(|position| format!("{:<300}", format!("{:>position$}", 'x')));
        function.call(&[address(fits.as_bytes()), address_mut(&mut out)])?;
        let report = function.report(&[address(beyond.as_bytes()), address_mut(&mut out)])?;
        assert!(out == [127] && report.contains(name) && report.contains("128"), "{report}");
    }
    Ok(())
}

type Operation = fn(&mut Emitter, &Operands) -> fortlift::Result<Temporary>;

/// Arrays of one element in memory, and of about 2^61 by their shapes.
struct Operands {
    vector: View,
    matrix: View,
    mask: View,
    strings: View,
    /// It has no elements, but its sums by `DIM=1` have.
    hollow: View,
    n: Value,
}

fn sizes_that_overflow_are_reported() -> Outcome {
    let operations: [(&str, Operation); 15] = [
        ("CSHIFT", |f, x| f.cshift(&x.vector, 1).emit()),
        ("CSHIFT", |f, x| f.cshift(&x.matrix, 1).dim(2).emit()),
        ("EOSHIFT", |f, x| f.eoshift(&x.vector, 1).emit()),
        ("EOSHIFT", |f, x| f.eoshift(&x.matrix, 1).emit()),
        ("TRANSPOSE", |f, x| f.transpose(&x.matrix).emit()),
        ("PACK", |f, x| f.pack(&x.vector, true).emit()),
        ("UNPACK", |f, x| f.unpack(&x.vector, &x.mask, 0.0_f64).emit()),
        ("TRANSFER", |f, x| f.transfer(&x.vector, &x.vector).emit()),
        ("SPREAD", |f, x| f.spread(1.0_f64, 1, x.n).emit()),
        ("RESHAPE", |f, x| f.reshape(&x.vector, [x.n]).emit()),
        ("MATMUL", |f, x| f.matmul(&x.matrix, &x.matrix).emit()),
        ("SUM", |f, x| f.sum(&x.hollow).dim(1).emit()),
        ("MAXLOC", |f, x| f.maxloc(&x.hollow).dim(1).kind(8).emit()),
        ("ADJUSTL", |f, x| f.adjustl(&x.strings).emit()),
        ("LEN_TRIM", |f, x| f.len_trim(&x.strings).kind(8).temporary().emit()),
    ];
    for (name, operation) in operations {
        let function = Function::new(jit_on(22)?, |f, [a, n, side, zero, ..]| {
            let (long, side) = ((n.into(), 0.into()), (side.into(), 0.into()));
            let still =
                fortlift::Dimension { lower_bound: 1.into(), extent: n.into(), stride: 0.into() };
            let operands = Operands {
                vector: strided(f, a, ElementType::REAL8, &[long])?,
                matrix: strided(f, a, ElementType::REAL8, &[side, side])?,
                mask: strided(f, a, ElementType::LOGICAL1, &[long])?,
                strings: f.embox_strided(
                    a,
                    Element::character(ElementType::CHARACTER1, 8),
                    &[still],
                )?,
                hollow: strided(f, a, ElementType::REAL8, &[(zero.into(), 0.into()), side, side])?,
                n,
            };
            let result = operation(f, &operands)?;
            f.free(result)
        })?;
        let report = function.report(&[address(&[0.0]), 1 << 61, 1 << 31])?;
        let expected =
            format!("case.f90:7: {name}: the size of the result overflows the address space");
        assert_eq!(report, expected);
    }
    Ok(())
}
