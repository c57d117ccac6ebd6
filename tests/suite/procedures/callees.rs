//! Generated procedures that do their own work when Fortran calls them.

use fortlift::cranelift_codegen::ir::{InstBuilder, types};
use fortlift::procedure::{Dummy, Interface};
use fortlift::{ElementType as E, Scalar};

use super::calls::{of_one, run, value_of};
use super::compiled::{BOTH, Counters, jit_for};
use super::forms::{self, named};
use crate::support::{FLANG, GCC, GFORTRAN, Outcome, RUNTIME, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, GFORTRAN, GCC, RUNTIME]:
        a_callee_computes,
        a_callee_takes_a_pointer_to_components,
        a_callee_sees_its_declared_shape,
    );
}

fn a_callee_computes() -> Outcome {
    for compiler in BOTH {
        let (mut jit, cube) = (jit_for(compiler, false)?, forms::unary(compiler, "cube"));
        jit.define_procedure(&cube, |f, dummies| {
            let x = dummies.scalar("X")?.value();
            let square = f.ins().fmul(x, x);
            Ok(Some(Scalar::new(E::REAL8, f.ins().fmul(square, x))))
        })?;
        let integrate = of_one(compiler, "integrate", Dummy::procedure("f", &cube), E::REAL8);
        let total = run(&mut jit, &mut [0], 0, |f, _, _| {
            let (code, through) = (f.entry_point(&cube)?, f.entry_point(&integrate)?);
            Ok(Some(f.call_procedure_at(through, &integrate, &[code.into()])?.scalar()?.value()))
        })??;
        assert_eq!(total, 9, "{compiler:?}");
    }
    Ok(())
}

fn a_callee_takes_a_pointer_to_components() -> Outcome {
    for compiler in BOTH {
        let mut jit = jit_for(compiler, true)?;
        let second = of_one(compiler, "second", Dummy::new("z", E::COMPLEX8).pointer(1), E::REAL8);
        jit.define_procedure(&second, |f, dummies| {
            let z = f.load(&dummies.descriptor("z")?)?;
            let element = f.section(&z, [2])?;
            Ok(Some(Scalar::new(E::REAL8, f.get(&element)?.value())))
        })?;
        let lend = of_one(compiler, "lend", Dummy::procedure("p", &second), E::REAL8);
        let total = run(&mut jit, &mut [0], 0, |f, _, _| {
            let code = f.entry_point(&second)?;
            value_of(f, &lend, &[code.into()])
        })??;
        assert_eq!(total, 320, "{compiler:?}");
    }
    Ok(())
}

/// Does what the Fortran `sequences` does, for the Fortran driver to judge.
fn a_callee_sees_its_declared_shape() -> Outcome {
    let counters = Counters::lock();
    for compiler in BOTH {
        let mut jit = jit_for(compiler, true)?;
        let ours = named("sequences").interface(compiler, "ours");
        jit.define_procedure(&ours, |f, dummies| {
            for (row, column) in [1, 2].into_iter().flat_map(|row| [1, 2, 3].map(|it| (row, it))) {
                let element = f.section(dummies.view("a")?, [row, column])?;
                let value = f.get(&element)?.value();
                let negated = f.ins().ineg(value);
                f.set(&element, Scalar::new(E::INTEGER4, negated))?;
            }
            let (element, zero) =
                (f.section(dummies.view("b")?, [2, 2])?, f.ins().iconst(types::I32, 0));
            f.set(&element, Scalar::new(E::INTEGER4, zero)).map(|()| None)
        })?;
        let driver = Interface::module(compiler, "forms", "drive_sequences")
            .dummy(Dummy::procedure("p", &ours));
        run(&mut jit, &mut [0], 0, |f, _, _| {
            let code = f.entry_point(&ours)?;
            f.call_procedure(&driver, &[code.into()]).map(|_| None)
        })??;
        assert_eq!(counters.take(&BOTH)?, 1);
    }
    Ok(())
}
