//! The system's LAPACK and BLAS, which gfortran built: packing, hidden lengths, a complex result.

use fortlift::abi::{CType, Float, Prototype};
use fortlift::host::{Jit, Library};
use fortlift::procedure::{Compiler, Dummy, Interface};
use fortlift::{CValue, ElementType as E, Intent, Result, Subscript};
use num_complex::Complex64;

/// Solves a system, finds eigenvalues and takes a complex dot product.
pub fn main() -> Result<()> {
    // SAFETY: LAPACK's initialisers are harmless.
    let lapack = unsafe { Library::open("liblapack.so.3") }?;
    let mut jit = Jit::new()?.with_library(&lapack);
    solve(&mut jit)?;
    eigenvalues(&mut jit)?;
    dot_product(&mut jit)
}

fn integer(name: &str) -> Dummy {
    Dummy::new(name, E::INTEGER4).intent(Intent::In)
}

fn array(name: &str, ty: E) -> Dummy {
    Dummy::new(name, ty).assumed_size()
}

fn solve(jit: &mut Jit) -> Result<()> {
    let dgesv = Interface::external(Compiler::Gfortran, "dgesv")
        .dummy(integer("n"))
        .dummy(integer("nrhs"))
        .dummy(array("a", E::REAL8))
        .dummy(integer("lda"))
        .dummy(array("ipiv", E::INTEGER4))
        .dummy(array("b", E::REAL8))
        .dummy(integer("ldb"))
        .dummy(Dummy::new("info", E::INTEGER4).intent(Intent::Out));
    let id = jit.define("solve", &Prototype::new(vec![CType::Pointer; 3]), |f, arguments| {
        // Each equation is a column, so the right-hand side is a row: the call packs it, and
        // copies the solution back. The matrix is symmetric.
        let system = f.embox(arguments[0].scalar()?, E::REAL8, [3, 2])?;
        let a = f.section(&system, [Subscript::triplet(1, 2, 1), Subscript::ALL])?;
        let b = f.section(&system, [Subscript::index(3), Subscript::ALL])?;
        let pivots = f.embox(arguments[1].scalar()?, E::INTEGER4, [2])?;
        let info = f.embox_scalar(arguments[2].scalar()?, E::INTEGER4)?;
        let ([a, pivots, b, info], n) = ([&a, &pivots, &b, &info].map(Into::into), 2.into());
        f.call_procedure(&dgesv, &[n, 1.into(), a, n, pivots, b, n, info]).map(|_| None)
    })?;

    let (mut system, mut pivots, mut info) = ([[3.0, 1.0, 9.0], [1.0, 2.0, 8.0]], [0; 2], -1);
    let solve = jit.function::<fn(*mut [f64; 3], *mut i32, *mut i32) -> ()>(id)?;
    // SAFETY: the arrays have the shapes given above.
    unsafe { solve.call(system.as_mut_ptr(), pivots.as_mut_ptr(), &mut info) };
    println!("dgesv: x = {:.3?}, info {info}", system.map(|equation| equation[2]));
    Ok(())
}

fn eigenvalues(jit: &mut Jit) -> Result<()> {
    let dsyev = Interface::external(Compiler::Gfortran, "dsyev")
        .dummy(Dummy::new("jobz", E::CHARACTER1).intent(Intent::In))
        .dummy(Dummy::new("uplo", E::CHARACTER1).intent(Intent::In))
        .dummy(integer("n"))
        .dummy(array("a", E::REAL8))
        .dummy(integer("lda"))
        .dummy(array("w", E::REAL8))
        .dummy(array("work", E::REAL8))
        .dummy(integer("lwork"))
        .dummy(Dummy::new("info", E::INTEGER4).intent(Intent::Out));
    let id = jit.define("eigen", &Prototype::new(vec![CType::Pointer; 4]), |f, arguments| {
        // A bare address will do where the dummy needs no shape.
        let at = |position: usize| arguments[position].scalar().map(|it| CValue::Memory(it).into());
        let (a, w, work, info, n) = (at(0)?, at(1)?, at(2)?, at(3)?, 2.into());
        let actuals = ["N".into(), "U".into(), n, a, n, w, work, 8.into(), info];
        f.call_procedure(&dsyev, &actuals).map(|_| None)
    })?;

    let (mut a, mut w, mut work, mut info) = ([2.0, 1.0, 1.0, 2.0], [0.0; 2], [0.0; 8], -1);
    let eigen = jit.function::<fn(*mut f64, *mut f64, *mut f64, *mut i32) -> ()>(id)?;
    // SAFETY: the arrays have the sizes that `dsyev` is told of.
    unsafe { eigen.call(a.as_mut_ptr(), w.as_mut_ptr(), work.as_mut_ptr(), &mut info) };
    println!("dsyev: w = {w:.3?}, info {info}");
    Ok(())
}

fn dot_product(jit: &mut Jit) -> Result<()> {
    let zdotu = Interface::external(Compiler::Gfortran, "zdotu")
        .dummy(integer("n"))
        .dummy(array("x", E::COMPLEX8))
        .dummy(integer("incx"))
        .dummy(array("y", E::COMPLEX8))
        .dummy(integer("incy"))
        .returning(E::COMPLEX8);
    let prototype = Prototype::new(vec![CType::Pointer; 2]).returning(CType::Complex(Float::F64));
    let id = jit.define("dot", &prototype, |f, arguments| {
        let x = f.embox(arguments[0].scalar()?, E::COMPLEX8, [2])?;
        let y = f.embox(arguments[1].scalar()?, E::COMPLEX8, [2])?;
        let actuals = [2.into(), (&x).into(), 1.into(), (&y).into(), 1.into()];
        Ok(Some(f.call_procedure(&zdotu, &actuals)?.scalar()?.into()))
    })?;

    let x = [Complex64::new(1.0, 2.0), Complex64::new(3.0, 4.0)];
    let y = [Complex64::new(5.0, 6.0), Complex64::new(7.0, 8.0)];
    let dot = jit.function::<fn(*const Complex64, *const Complex64) -> Complex64>(id)?;
    // SAFETY: each array has two elements.
    println!("zdotu: {}", unsafe { dot.call(x.as_ptr(), y.as_ptr()) });
    Ok(())
}
