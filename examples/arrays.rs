//! `ndarray` in and out, with no copy either way. Needs the `ndarray` feature.

use std::ffi::c_void;

use fortlift::abi::{CType, Prototype};
use fortlift::host::{BorrowedArray, FlangRuntime, Jit, OwnedArray};
use fortlift::{Attribute, Descriptor, ElementType};
use ndarray::{array, s};

/// Multiplies two strided, row-major views with Fortran's `MATMUL`.
pub fn main() -> fortlift::Result<()> {
    let mut jit = Jit::new()?.with_runtime(&FlangRuntime::discover()?);
    let id = jit.define("product", &Prototype::new(vec![CType::Pointer; 3]), |f, arguments| {
        let a = f.load(&Descriptor::new(arguments[0].scalar()?, ElementType::REAL8, 2))?;
        let b = f.load(&Descriptor::new(arguments[1].scalar()?, ElementType::REAL8, 2))?;
        let product = f.matmul(&a, &b).emit()?;
        // The caller's allocatable takes over the memory, so it is not freed here.
        f.store_at(&product, Attribute::Allocatable, arguments[2].scalar()?)?;
        Ok(None)
    })?;
    let multiply = jit.function::<fn(*const c_void, *const c_void, *mut c_void) -> ()>(id)?;

    let matrix = array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
    let a = BorrowedArray::try_from(matrix.slice(s![..;-1, ..;2]))?;
    let b = BorrowedArray::try_from(matrix.view())?;
    let mut product = OwnedArray::<f64>::unallocated(2)?;
    // SAFETY: the descriptors have the type and the rank that the function loads.
    unsafe { multiply.try_call(a.as_ptr(), b.as_ptr(), product.as_mut_ptr()) }?;
    println!("{}", product.view()?);
    Ok(())
}
