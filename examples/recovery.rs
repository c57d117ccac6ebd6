//! Run-time errors and `STOP` come back as values, and the same code goes on working.

use fortlift::abi::{CType, Prototype};
use fortlift::host::{FlangRuntime, Jit};
use fortlift::{ElementType, Subscript};

/// Runs `error stop 3`, then `sum(a(first:4))` with a bad subscript and with a good one.
pub fn main() -> fortlift::Result<()> {
    let runtime = FlangRuntime::discover()?;
    let mut jit = Jit::new()?.with_runtime(&runtime).configure(|codegen| codegen.with_checks(true));
    let prototype = Prototype::new([CType::Pointer, CType::I64]).returning(CType::F64);
    let tail = jit.define("tail", &prototype, |f, arguments| {
        let a = f.at("model.f90", 12).embox(arguments[0].scalar()?, ElementType::REAL8, [4])?;
        let tail = f.section(&a, [Subscript::triplet(arguments[1].scalar()?, 4, 1)])?;
        Ok(Some(f.sum(&tail).emit()?.into()))
    })?;
    let give_up = jit.define("give_up", &Prototype::new([]), |f, _| {
        f.at("model.f90", 20).error_stop(3).emit().map(|()| None)
    })?;
    let tail = jit.function::<fn(*const f64, i64) -> f64>(tail)?;
    let give_up = jit.function::<fn() -> ()>(give_up)?;

    // SAFETY: the function touches no memory.
    if let Err(failure) = unsafe { give_up.try_call() } {
        println!(
            "{:?} with code {:?} on line {:?}",
            failure.kind(),
            failure.code(),
            failure.line()
        );
    }
    let numbers = [1.0, 2.0, 3.0, 4.0];
    for first in [0, 3] {
        // SAFETY: there are four numbers, and the subscripts are checked.
        match unsafe { tail.try_call(numbers.as_ptr(), first) } {
            Ok(sum) => println!("sum(a({first}:4)) = {sum}"),
            Err(failure) => println!("{failure}"),
        }
    }
    Ok(())
}
