//! Rust's arrays, as Flang-compiled code and the runtime see them.

use std::{ffi::c_void, sync::OnceLock};

use fortlift::abi::{CType, Prototype};
use fortlift::host::{
    ArrayElement, BorrowedArray, FlangRuntime, Library, Logical, Order, OwnedArray,
};
use fortlift::{Attribute, ElementType, ErrorKind};
use ndarray::{Array, Array2, ShapeBuilder, Slice, array, s};
use num_complex::Complex64;

use super::procedure;
use crate::support::{jit::*, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: what_is_not_in_the_slice_is_refused);
    tests!(suite, [GCC, FLANG, RUNTIME]:
        slices_and_views_reach_fortran_in_any_order,
        fortran_writes_in_place,
        strings_logicals_and_structs_are_elements,
        fortran_allocates_and_rust_owns,
    );
    tests!(suite, [GCC, RUNTIME, RUNTIME_19]: the_runtime_takes_and_gives_arrays, generated_code_hands_over_a_result);
}

type Descriptor = *const c_void;

/// # Safety
///
/// `F` must be that procedure's type in arrays.f90.
unsafe fn fortran<F: Copy>(name: &str) -> Outcome<F> {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    let library = LIBRARY.get_or_init(|| flang_library(include_str!("arrays.f90")).unwrap());
    // SAFETY: the caller's promise.
    unsafe { procedure(library, &format!("_QMshared_arraysP{name}")) }
}

/// The shape, the contiguity and the elements that Fortran finds.
fn gather(array: &BorrowedArray) -> Outcome<([i32; 4], Vec<i32>)> {
    let (mut facts, mut elements) = ([0; 4], vec![0; array.shape().iter().product()]);
    // SAFETY: its type.
    let gather: extern "C" fn(Descriptor, &mut [i32; 4], *mut i32) = unsafe { fortran("gather") }?;
    gather(array.as_ptr(), &mut facts, elements.as_mut_ptr());
    Ok((facts, elements))
}

fn slices_and_views_reach_fortran_in_any_order() -> Outcome {
    let numbers: Vec<i32> = (0..120).collect();
    let six = || BorrowedArray::from(&numbers[..6]);
    let columns = gather(&six().reshaped(&[2, 1, 3], Order::ColumnMajor)?)?;
    assert_eq!(columns, ([2, 1, 3, 1], vec![0, 1, 2, 3, 4, 5]));
    let rows = gather(&six().reshaped(&[2, 1, 3], Order::RowMajor)?)?;
    assert_eq!(rows, ([2, 1, 3, 0], vec![0, 3, 1, 4, 2, 5]));
    let odd = six().strided(5, &[(3, -2)])?.strided(0, &[(2, 2), (2, 0), (1, isize::MAX)])?;
    assert_eq!(gather(&odd)?, ([2, 2, 1, 0], vec![5, 1, 5, 1]));

    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..500 {
        let whole = Array::from_shape_vec((4, 5, 6).set_f(random.bool()), numbers.clone())?;
        let mut view = whole.slice_each_axis(|axis| {
            let start = random.isize(0..axis.len as isize);
            let end = random.isize(start..=axis.len as isize);
            Slice::new(start, Some(end), [1, 1, 2, -1, -3][random.usize(..5)])
        });
        view.swap_axes(random.usize(..3), random.usize(..3));
        let (facts, elements) = gather(&view.try_into()?)?;
        assert!(facts[..3].iter().map(|extent| *extent as usize).eq(view.shape().iter().copied()));
        assert!(elements.iter().eq(view.t().iter()), "{view:?}");
    }
    Ok(())
}

fn fortran_writes_in_place() -> Outcome {
    let mut matrix = Array2::<Complex64>::zeros((3, 2));
    let rows = BorrowedArray::try_from(matrix.slice_mut(s![..;-2, ..]))?;
    // SAFETY: its type.
    unsafe { fortran::<extern "C" fn(Descriptor)>("number")?(rows.as_ptr()) };
    let z = Complex64::new;
    let expected = array![[z(2., 1.), z(2., 2.)], [z(0., 0.), z(0., 0.)], [z(1., 1.), z(1., 2.)]];
    assert_eq!(matrix, expected);
    Ok(())
}

fn strings_logicals_and_structs_are_elements() -> Outcome {
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Particle(i8, f64);
    // SAFETY: `particle` in arrays.f90.
    unsafe impl ArrayElement for Particle {
        const TYPE: ElementType = ElementType::DERIVED;
    }
    let names = [*b"yes", *b"no ", *b"yes", *b"yes", *b"yes"];
    let (keep, flags) =
        ([true, true, false, true, true].map(Logical::from), [true, true, true, false, true]);
    let particles = [1.0, 2.0, 4.0, 8.0, 16.0].map(|mass| Particle(2, mass));
    let arrays: [BorrowedArray; 4] =
        [names[..].into(), keep[..].into(), flags[..].into(), particles[..].into()];
    let [a, b, c, d] = arrays.each_ref().map(BorrowedArray::as_ptr);
    // SAFETY: its type.
    let mixed: extern "C" fn(Descriptor, Descriptor, Descriptor, Descriptor) -> f64 =
        unsafe { fortran("mixed") }?;
    assert_eq!(mixed(a, b, c, d), 3034.0);
    Ok(())
}

fn fortran_allocates_and_rust_owns() -> Outcome {
    // SAFETY: its type.
    let table: extern "C" fn(i32, *mut c_void) = unsafe { fortran("table") }?;
    let mut owned = OwnedArray::<f64>::unallocated(2)?;
    assert_eq!(owned.as_slice().unwrap_err().kind(), ErrorKind::ArgumentValue);
    table(0, owned.as_mut_ptr());
    assert_eq!((owned.is_allocated(), owned.as_slice()?), (true, &[][..]));
    table(3, owned.as_mut_ptr());
    assert_eq!((owned.shape(), owned.lower_bounds()), (vec![2, 3], vec![-1, 1]));
    owned.as_mut_slice()?[1] = 0.5;
    assert_eq!(owned.view()?, array![[9.0, 19.0, 29.0], [0.5, 20.0, 30.0]].into_dyn());

    let mut text = OwnedArray::<[u8; 1]>::unallocated(0)?;
    // SAFETY: its type.
    unsafe { fortran::<extern "C" fn(*mut c_void)>("greeting")?(text.as_mut_ptr()) };
    assert_eq!(text.as_slice()?.as_flattened(), b"hello");
    Ok(())
}

/// The runtime's TRANSPOSE.
pub(super) fn transpose<T: ArrayElement>(
    runtime: &FlangRuntime,
    matrix: &BorrowedArray,
) -> Outcome<OwnedArray<T>> {
    let address = runtime.symbol("_FortranATranspose").ok_or("no TRANSPOSE")?;
    // SAFETY: its type in transformational.h.
    let transpose: extern "C" fn(*mut c_void, Descriptor, usize, i32) =
        unsafe { std::mem::transmute(address) };
    let mut result = OwnedArray::unallocated(2)?;
    transpose(result.as_mut_ptr(), matrix.as_ptr(), 0, 0);
    Ok(result)
}

fn the_runtime_takes_and_gives_arrays() -> Outcome {
    for runtime in [&runtime(22)?, &runtime(19)?] {
        let numbers = [1_i64, 2, 3, 4, 5, 6];
        let matrix = BorrowedArray::from(&numbers[..]).reshaped(&[2, 3], Order::ColumnMajor)?;
        let matrix = matrix.with_lower_bounds(&[0, -5])?.with_runtime(runtime);
        assert_eq!(transpose::<i64>(runtime, &matrix)?.as_slice()?, [1, 3, 5, 2, 4, 6]);
        let mistaken = transpose::<f64>(runtime, &matrix)?;
        assert_eq!(mistaken.as_slice().unwrap_err().kind(), ErrorKind::ArgumentType);

        // The runtime finds each element from the lower bounds, and checks CFI_VERSION.
        let symbol = |name| runtime.symbol(name).expect("a CFI function");
        // SAFETY: their types in ISO_Fortran_binding.h.
        unsafe {
            let address: extern "C" fn(Descriptor, &[isize; 2]) -> *const i64 =
                std::mem::transmute(symbol("CFI_address"));
            assert_eq!(address(matrix.as_ptr(), &[1, -4]), &raw const numbers[3]);
            let allocate: extern "C" fn(*mut c_void, &isize, &isize, usize) -> i32 =
                std::mem::transmute(symbol("CFI_allocate"));
            let mut owned = OwnedArray::<f32>::unallocated(1)?.with_runtime(runtime);
            assert_eq!((allocate(owned.as_mut_ptr(), &2, &4, 0), owned.shape()), (0, vec![3]));
        }
    }
    Ok(())
}

fn generated_code_hands_over_a_result() -> Outcome {
    for version in [22, 19] {
        let mut jit = jit_on(version)?.configure(|codegen| codegen.with_checks(true));
        let id =
            jit.define("columns", &Prototype::new([CType::Pointer, CType::Pointer]), |f, to| {
                let matrix =
                    f.load(&fortlift::Descriptor::new(to[0].scalar()?, ElementType::REAL8, 2))?;
                let sums = f.sum(&matrix).dim(1).emit()?;
                f.store_at(&sums, Attribute::Allocatable, to[1].scalar()?).map(|_| None)
            })?;
        let columns = jit.function::<fn(Descriptor, *mut c_void)>(id)?;
        let numbers = array![[1.0, 2.0, 3.0], [10.0, 20.0, 30.0]];
        let matrix =
            BorrowedArray::try_from(numbers.slice(s![.., ..;-1]))?.with_runtime(&runtime(version)?);
        let mut sums = OwnedArray::<f64>::unallocated(1)?;
        // SAFETY: it reads a matrix, and gives the vector away.
        unsafe { columns.try_call(matrix.as_ptr(), sums.as_mut_ptr()) }?;
        assert_eq!(sums.as_slice()?, [33.0, 22.0, 11.0]);
    }
    Ok(())
}

fn what_is_not_in_the_slice_is_refused() -> Outcome {
    let numbers = [0.0_f32; 6];
    let six = || BorrowedArray::from(&numbers[..]);
    let huge = (usize::MAX, isize::MAX);
    for (outcome, kind) in [
        (six().reshaped(&[2, 4], Order::RowMajor), ErrorKind::Shape),
        (six().reshaped(&[2, (1 << 63) + 3], Order::RowMajor), ErrorKind::Shape),
        (six().reshaped(&[[6].as_slice(), &[1; 15]].concat(), Order::RowMajor), ErrorKind::Rank),
        (six().strided(6, &[]), ErrorKind::OutOfBounds),
        (six().strided(1, &[(2, 1), (2, 4)]), ErrorKind::OutOfBounds),
        (six().strided(1, &[(3, -1)]), ErrorKind::OutOfBounds),
        (six().strided(0, &[huge; 4]), ErrorKind::OutOfBounds),
        (six().strided(0, &[(usize::MAX, 0)]), ErrorKind::Limit),
        (six().strided(0, &[])?.strided(0, &[]), ErrorKind::Rank),
        (six().with_lower_bounds(&[]), ErrorKind::SubscriptCount),
        (six().with_lower_bounds(&[isize::MAX]), ErrorKind::Limit),
    ] {
        assert_eq!(outcome.unwrap_err().kind(), kind);
    }
    assert_eq!(six().strided(99, &[(5, 100), (0, 1)])?.shape(), [5, 0]);
    assert_eq!(OwnedArray::<f32>::unallocated(usize::MAX).unwrap_err().kind(), ErrorKind::Rank);
    Ok(())
}
