//! Faults in expressions, and what a module is left with.

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::Value;
use fortlift::host::{Jit, Object};
use fortlift::{
    Bounds, Category, ElementType, Emitter, ErrorKind, Expression, Fold, Result, Scalar, View,
};

use super::spec::{logicals, of_kinds};
use crate::support::{AARCH64, Outcome, RISCV64, S390X, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: faults_leave_the_function_intact, faults_at_run_time_are_reported,
        integer_division_never_traps, a_module_has_each_kernel_once, every_back_end_takes_every_operation);
}

const REAL8: ElementType = ElementType::REAL8;

type Function = fortlift::host::Callable<fn(*mut i64, i64, i64)>;

fn prototype() -> Prototype {
    Prototype::new([CType::Pointer, CType::I64, CType::I64])
}

/// Defines a function of an address and two numbers.
fn define(
    jit: &mut Jit,
    name: &str,
    body: impl FnOnce(&mut Emitter, [Value; 3]) -> Result<()>,
) -> Result<Function> {
    let id = jit.define(name, &prototype(), |f, given| {
        body(f, [given[0].scalar()?, given[1].scalar()?, given[2].scalar()?]).map(|()| None)
    })?;
    jit.function(id)
}

fn faults_leave_the_function_intact() -> Outcome {
    use ErrorKind::*;
    define(&mut Jit::new()?, "faults", |f, [base, n, _]| {
        let (four, matrix) = (f.embox(base, REAL8, [4])?, f.embox(base, REAL8, [4, 5])?);
        let (five, endless) =
            (f.embox(base, REAL8, [5])?, f.embox(base, REAL8, [Bounds::assumed_size(1)])?);
        let mut of = |ty| f.embox(base, ty, [4]).map(|view| Expression::from(&view));
        let (a, l, z) = (of(REAL8)?, of(ElementType::LOGICAL4)?, of(ElementType::COMPLEX8)?);
        let quad = of(ElementType::REAL16)?;
        let deep = (0..100_000).fold(a.clone(), |sum, _| sum + 1.0);
        let before = f.builder().func.display().to_string();
        for (fold, value, mask, kind, words) in [
            (Fold::Sum, &a + &l, None, ArgumentType, "SUM: REAL(8) and LOGICAL cannot meet"),
            (Fold::Maxval, z.clone(), None, ArgumentType, "MAXVAL: it does not take COMPLEX(8)"),
            (Fold::Any, z.less(1), None, ArgumentType, "does not take COMPLEX(8)"),
            (Fold::Sum, a.clone(), Some(&a), ArgumentType, "MASK must be logical"),
            (Fold::Sum, a.merge(0, &a), None, ArgumentType, "REAL(8) stands where LOGICAL"),
            (Fold::Sum, quad * 2, None, UnsupportedType, "REAL(16)"),
            (Fold::Sum, &a + &five, None, Shape, "extents 4 and 5"),
            (Fold::Sum, &a + &matrix, None, Rank, "rank 1 and 2"),
            (Fold::Sum, (&endless).into(), None, Shape, "assumed-size"),
            (Fold::Sum, 1.into(), None, Rank, "no array"),
            (Fold::Sum, &a * Scalar::new(REAL8, n), None, ArgumentType, "REAL(8)"),
            (Fold::Sum, deep, None, Limit, "20000"),
        ] {
            let error = f.reduce_elements(fold, &value, mask).unwrap_err();
            assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
        }
        let mut along = |to: &View, fold, dim| {
            f.reduce_elements_into(to, fold, &(&matrix).into(), dim, None).unwrap_err().kind()
        };
        assert_eq!(along(&four, Fold::Sum, 3), OutOfBounds);
        assert_eq!(along(&four, Fold::Sum, 1), Shape);
        assert_eq!(along(&matrix, Fold::Sum, 1), Rank);
        assert_eq!(along(&five, Fold::Count, 1), ArgumentType);
        assert_eq!(f.assign_elements(&four, &l).unwrap_err().kind(), ArgumentType);
        assert_eq!(f.assign_elements(&five, &a).unwrap_err().kind(), Shape);
        assert_eq!(f.builder().func.display().to_string(), before);
        Ok(())
    })?;
    Ok(())
}

fn faults_at_run_time_are_reported() -> Outcome {
    let mut jit = Jit::new()?;
    let conform = define(&mut jit, "conform", |f, [base, n, m]| {
        let (a, b) = (f.embox(base, REAL8, [n])?, f.embox(base, REAL8, [m])?);
        f.reduce_elements(Fold::Sum, &(Expression::from(&a) * &b), None).map(drop)
    })?;
    let along = define(&mut jit, "along", |f, [base, n, dim]| {
        let (matrix, to) = (f.embox(base, REAL8, [2, 3])?, f.embox(base, REAL8, [n])?);
        f.reduce_elements_into(&to, Fold::Sum, &(&matrix).into(), dim, None)
    })?;
    let vast = define(&mut jit, "vast", |f, [base, n, none]| {
        let empty = f.embox(base, REAL8, [none, n, n])?;
        let sums = f.sum(&empty).dim(1).emit()?;
        f.free(sums)
    })?;
    for (function, n, m, message) in [
        (&conform, 2, 3, "SUM: the shapes do not conform: extents 2 and 3"),
        (&along, 3, 0, "SUM: DIM=0 is out of range for an array of rank 2"),
        (&along, 3, 2, "SUM: the shapes do not conform: extents 3 and 2"),
        (&vast, 1 << 32, 0, "could not allocate"),
    ] {
        // SAFETY: no array has more than six elements.
        let failure = unsafe { function.try_call([0; 6].as_mut_ptr(), n, m) }.unwrap_err();
        assert!(failure.to_string().contains(message), "{failure}");
    }
    Ok(())
}

fn integer_division_never_traps() -> Outcome {
    let divide = define(&mut Jit::new()?, "divide", |f, [base, n, by]| {
        let a = f.embox(base, ElementType::INTEGER8, [n])?;
        f.assign_elements(&a, &(Expression::from(&a) / Scalar::new(ElementType::INTEGER8, by)))
    })?;
    for (by, expected) in [(-1, [i64::MIN, 7]), (2, [i64::MIN / 2, -3])] {
        let mut numbers = [i64::MIN, -7];
        // SAFETY: there are two elements.
        unsafe { divide.call(numbers.as_mut_ptr(), 2, by) };
        assert_eq!(numbers, expected);
    }
    Ok(())
}

fn a_module_has_each_kernel_once() -> Outcome {
    let mut jit = Jit::new()?;
    let kernels = |jit: &mut Jit| {
        let functions = jit.module().declarations().get_functions();
        functions
            .filter(|(id, function)| function.linkage_name(*id).starts_with("fortlift.Sum"))
            .count()
    };
    define(&mut jit, "small", |f, [base, ..]| {
        let a = f.embox(base, REAL8, [3, 3])?;
        f.sum(&a).emit()?;
        let function = &f.builder().func;
        assert!(function.sized_stack_slots.is_empty() && function.dfg.ext_funcs.is_empty());
        Ok(())
    })?;
    assert_eq!(kernels(&mut jit), 0);
    for name in ["first", "second"] {
        define(&mut jit, name, |f, [base, n, m]| {
            let arrays = [
                f.embox(base, REAL8, [n])?,
                f.embox(base, REAL8, [n, m])?,
                f.embox(base, REAL8, [99])?,
            ];
            arrays.iter().try_for_each(|a| f.sum(a).emit().map(drop))
        })?;
    }
    assert_eq!(kernels(&mut jit), 1);
    Ok(())
}

/// Cranelift lowers some operations for only some types, and only finds out as it compiles.
fn every_back_end_takes_every_operation() -> Outcome {
    let whole = [Category::Integer, Category::Unsigned].map(|of| of_kinds(of, &[1, 2, 4, 8, 16]));
    let floating = [Category::Real, Category::Complex].map(|of| of_kinds(of, &[4, 8]));
    let types = [whole.concat(), floating.concat(), logicals()].concat();
    for triple in ["x86_64-unknown-linux-gnu", AARCH64.triple, RISCV64.triple, S390X.triple] {
        let (mut object, mut accepted) = (Object::new(&triple.parse()?)?, 0);
        for (number, ty) in types.iter().enumerate() {
            object.define(&format!("f{number}"), &prototype(), |f, given| {
                let [base, other, n] = [given[0].scalar()?, given[1].scalar()?, given[2].scalar()?];
                let to = f.embox(base, *ty, [n])?;
                let (a, b) = (Expression::from(&to), Expression::from(&f.embox(other, *ty, [n])?));
                let mut values = vec![
                    -(&a * &b).conjugate() - &a + &b,
                    &a / &b,
                    a.abs(),
                    a.sqrt(),
                    a.max(&b).min(-&a),
                    a.merge(&b, a.less(&b) | a.greater_or_equal(-&b)),
                    a.merge(&b, a.equal(&b)),
                    !(&a & &b) ^ (&a | &b),
                    a.pow(&b),
                    a.ishftc(a.leadz(), 7) ^ a.shifta(3).modulo(&b),
                    a.anint().sin() + a.fraction().atan2(&b) + a.log10().floor(4),
                    b.subscript(1, a.equal(&b).convert(ElementType::INTEGER4)).pack(true),
                ];
                for from in &types {
                    values.push((&f.embox(other, *from, [n])?).into());
                }
                for value in values {
                    match f.assign_elements(&to, &value).map_err(|error| (error.kind(), error)) {
                        Ok(()) => accepted += 1,
                        Err((ErrorKind::ArgumentType, _)) => {}
                        Err((_, error)) => panic!("{triple}, {ty}: {error}"),
                    }
                }
                Ok(None)
            })?;
        }
        assert_eq!(accepted, 263, "{triple}");
    }
    Ok(())
}
