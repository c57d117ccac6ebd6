//! A refused operation names its cause, and the function is still the user's to finish.

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, Value};
use fortlift::{ElementType, Emitter, ErrorKind, Result, Subscript, View};

use crate::support::{GCC, Outcome, RUNTIME, Suite, jit::jit_on};

pub fn register(suite: &mut Suite) {
    tests!(suite, [GCC, RUNTIME]: leave_a_function_that_still_runs);
}

/// Takes the base address, a view of `REAL(8) a(2, 2)`, and an `f64`.
type Misuse = fn(&mut Emitter, Value, &View, Value) -> Result<()>;

const MISUSES: [(ErrorKind, &str, Misuse); 8] = [
    (ErrorKind::Rank, "above 15", |f, base, _, _| {
        f.embox(base, ElementType::REAL8, [1; 16]).map(drop)
    }),
    (ErrorKind::SubscriptCount, "3 subscripts", |f, _, a, _| f.section(a, [1, 1, 1]).map(drop)),
    (ErrorKind::ZeroStep, "dimension 2", |f, base, a, _| {
        f.section(a, [Subscript::triplet(1, base, base), Subscript::triplet(1, 2, 0)]).map(drop)
    }),
    (ErrorKind::ArgumentType, "f64", |f, _, _, real| {
        f.embox(real, ElementType::REAL8, [1]).map(drop)
    }),
    (ErrorKind::ArgumentType, "dim", |f, _, a, real| {
        f.call_runtime("SumReal8", [a.into(), real.into()]).map(drop)
    }),
    (ErrorKind::ArgumentType, "REAL(8)", |f, _, a, _| f.iall(a).emit().map(drop)),
    (ErrorKind::UnknownEntry, "SumReal8", |f, _, a, _| {
        f.call_runtime("SumRael8", [a.into()]).map(drop)
    }),
    (ErrorKind::MissingEntry, "SumComplex10", |f, _, a, _| {
        f.call_runtime("SumComplex10", [a.into()]).map(drop)
    }),
];

fn leave_a_function_that_still_runs() -> Outcome {
    let mut jit = jit_on(22)?;
    let prototype = Prototype::new([CType::Pointer]).returning(CType::F64);
    let id = jit.define("survivor", &prototype, |f, arguments| {
        let base = arguments[0].scalar()?;
        let (a, real) = (f.embox(base, ElementType::REAL8, [2, 2])?, f.ins().f64const(1.0));
        let before = f.builder().func.clone();
        for (kind, cause, misuse) in MISUSES {
            let error = misuse(f, base, &a, real).expect_err(cause);
            assert_eq!(error.kind(), kind, "{error}");
            assert!(error.to_string().contains(cause), "{error}");
            assert!(*f.builder().func == before, "{error} changed the function");
        }
        Ok(Some(f.sum(&a).emit()?.into()))
    })?;
    let survivor = jit.function::<fn(*const f64) -> f64>(id)?;
    // SAFETY: it reads four numbers.
    assert_eq!(unsafe { survivor.call([1.0, 2.0, 4.0, 8.0].as_ptr()) }, 15.0);
    Ok(())
}
