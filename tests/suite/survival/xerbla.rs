//! Arguments that LAPACK and BLAS refuse.

use std::{fs, ptr, thread};

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, MemFlagsData, types};
use fortlift::host::{Callable, FailureKind, Jit, Library, guard};
use fortlift::procedure::{Compiler, Dummy, Interface};
use fortlift::{CValue, ElementType, Intent};

use super::{add_alone, alone};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    let mut add = |name, test: fn() -> Outcome| {
        add_alone(suite, module_path!(), name, &[LAPACK, GFORTRAN], test);
    };
    add("a_failure_names_the_routine_and_the_argument", names_the_argument);
    add("a_jits_own_is_called_for_its_code_alone", of_a_jit);
    add("a_librarys_own_is_called", of_a_library);
    tests!(suite, [LAPACK]: unguarded_lapack_speaks_for_itself);
}

pub fn open(name: &str) -> Outcome<Library> {
    // SAFETY: LAPACK's initialisers are harmless.
    Ok(unsafe { Library::open(name) }?)
}

/// Factors a 2 by 2 matrix, with that leading dimension, and returns `INFO`.
pub fn factor(
    mut jit: Jit,
) -> Outcome<impl Fn(i32) -> Result<i32, fortlift::host::Failure> + Sync> {
    let integer = |name| Dummy::new(name, ElementType::INTEGER4);
    let dpotrf = Interface::external(Compiler::Gfortran, "dpotrf")
        .dummy(Dummy::new("uplo", ElementType::CHARACTER1).intent(Intent::In))
        .dummy(integer("n").intent(Intent::In))
        .dummy(Dummy::new("a", ElementType::REAL8).assumed_size())
        .dummy(integer("lda"))
        .dummy(integer("info"));
    let id = jit.define("factor", &Prototype::new(vec![CType::Pointer; 3]), |f, x| {
        let memory = |index: usize| x[index].scalar().map(|it| CValue::Memory(it).into());
        f.call_procedure(&dpotrf, &["U".into(), 2.into(), memory(0)?, memory(1)?, memory(2)?])
            .map(|_| None)
    })?;
    let factor: Callable<fn(*mut f64, *const i32, *mut i32)> = jit.function(id)?;
    Ok(move |leading| {
        let (mut matrix, mut info) = ([4.0, 1.0, 1.0, 3.0], 99);
        // SAFETY: the matrix is large enough for a leading dimension of 2 or less.
        unsafe { factor.try_call(matrix.as_mut_ptr(), &leading, &mut info) }.map(|()| info)
    })
}

fn names_the_argument() -> Outcome {
    let lapack = open("liblapack.so.3")?;
    let factor = factor(Jit::new()?.with_library(&lapack))?;
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..100 {
                    let failure = factor(1).unwrap_err();
                    assert_eq!(failure.kind(), FailureKind::IllegalArgument);
                    assert_eq!(failure.to_string(), "DPOTRF: argument 4 has an illegal value");
                    assert_eq!(factor(2), Ok(0));
                }
            });
        }
    });

    // BLAS is only needed by the library that was opened.
    type Address = *const f64;
    type Fortran = extern "C" fn(&i32, &i32, &f64, Address, &i32, Address, &i32, Address, &i32);
    type C = extern "C" fn(i32, i32, i32, f64, Address, i32, Address, i32, Address, i32);
    let [dger, cblas_dger] = ["dger_", "cblas_dger"].map(|name| lapack.symbol(name).expect(name));
    let none = ptr::null();
    // SAFETY: their types; each refuses before it reads an array.
    let [fortran, c] = unsafe {
        let dger: Fortran = std::mem::transmute(dger);
        let cblas_dger: C = std::mem::transmute(cblas_dger);
        [
            guard(|| dger(&2, &-1, &1.0, none, &1, none, &1, none, &2)),
            guard(|| cblas_dger(102, 2, -1, 1.0, none, 1, none, 1, none, 2)),
        ]
    };
    assert_eq!(fortran.unwrap_err().message(), "DGER: argument 2 has an illegal value");
    assert_eq!(c.unwrap_err().message(), "DGER: argument 2 has an illegal value");
    Ok(())
}

fn of_a_jit() -> Outcome {
    let lapack = open("liblapack.so.3")?;
    let seen = Box::leak(Box::new([0_i32; 2])).as_mut_ptr();
    let mut jit = Jit::new()?.with_library(&lapack);
    let prototype = Prototype::new([CType::Pointer, CType::Pointer, CType::Usize]);
    jit.define("xerbla_", &prototype, |f, x| {
        let seen = f.ins().iconst(types::I64, seen as i64);
        for (offset, argument) in [(0, x[0].scalar()?), (4, x[1].scalar()?)] {
            let value = f.ins().load(types::I32, MemFlagsData::new(), argument, 0);
            f.ins().store(MemFlagsData::new(), value, seen, offset);
        }
        Ok(None)
    })?;
    let (own, other) = (factor(jit)?, factor(Jit::new()?.with_library(&lapack))?);
    assert_eq!(own(1), Ok(-4));
    // SAFETY: the array above.
    assert_eq!(unsafe { *seen.cast::<[i32; 2]>() }, [i32::from_ne_bytes(*b"DPOT"), 4]);
    assert!(other(1).is_err());
    drop(own);
    assert!(other(1).is_err());

    extern "C" fn ignore() {}
    let given = Jit::new()?.with_library(&lapack).with_symbol("xerbla_", ignore as *const u8);
    assert_eq!(factor(given)?(1), Ok(-4));
    Ok(())
}

fn of_a_library() -> Outcome {
    let factor = factor(Jit::new()?.with_library(&open("liblapack.so.3")?))?;
    let source = "subroutine xerbla(name, position)\ncharacter(*) name\ninteger position\n\
        if (name == 'DPOTRF') call exit(100 + position)\nend\n";
    fs::write("own.f90", source)?;
    output(GFORTRAN.command().args(["-shared", "-fPIC", "own.f90", "-o", "own.so"]))?;
    open("./own.so")?;
    assert_eq!(factor(1).unwrap_err().code(), Some(104));
    Ok(())
}

fn unguarded_lapack_speaks_for_itself() -> Outcome {
    let Some(ended) = alone("survival::xerbla::unguarded_lapack_speaks_for_itself", &[])? else {
        let dpotrf = open("liblapack.so.3")?.symbol("dpotrf_").ok_or("no dpotrf")?;
        type Dpotrf = extern "C" fn(&u8, &i32, *mut f64, &i32, &mut i32, usize);
        // SAFETY: its type; it refuses before it reads the matrix.
        let dpotrf: Dpotrf = unsafe { std::mem::transmute(dpotrf) };
        dpotrf(&b'U', &2, ptr::null_mut(), &1, &mut 0, 1);
        return Ok(());
    };
    let printed = String::from_utf8_lossy(&ended.stdout);
    assert!(printed.contains("On entry to DPOTRF parameter number  4 had an illegal"), "{printed}");
    assert_eq!(ended.status.code(), Some(0));
    Ok(())
}
