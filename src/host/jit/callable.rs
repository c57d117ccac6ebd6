//! Compiled functions as Rust values, and the Rust types that stand for C's.

use std::{fmt, marker::PhantomData, mem, ptr::NonNull};

use super::group::Hold;
use crate::abi::{CType, Prototype};
use crate::error::{Result, error};
use crate::host::{Failure, guard};

/// A Rust type that an `extern "C"` function passes as it does some C type.
///
/// Implement it for a `#[repr(C)]` struct of your own to pass that by value.
///
/// # Safety
///
/// The type must have the layout of [`c_type`](Self::c_type), and be passed as that is.
pub unsafe trait CCompatible: Copy {
    /// The C type. `None` is for `()`, the result of a function that has none.
    fn c_type() -> Result<Option<CType>>;
}

macro_rules! compatible {
    ($($(#[$attribute:meta])* $(for $pointee:ident)? [$rust:ty] = $c:expr;)*) => {$(
        $(#[$attribute])*
        // SAFETY: Rust's `extern "C"` defines this correspondence.
        unsafe impl$(<$pointee>)? CCompatible for $rust {
            fn c_type() -> Result<Option<CType>> {
                Ok($c.into())
            }
        }
    )*};
}

compatible! {
    [()] = None;
    [bool] = CType::Bool;
    [i8] = CType::I8;
    [i16] = CType::I16;
    [i32] = CType::I32;
    [i64] = CType::I64;
    [i128] = CType::I128;
    [isize] = CType::Isize;
    [u8] = CType::U8;
    [u16] = CType::U16;
    [u32] = CType::U32;
    [u64] = CType::U64;
    [u128] = CType::U128;
    [usize] = CType::Usize;
    [f32] = CType::F32;
    [f64] = CType::F64;
    for T [*const T] = CType::Pointer;
    for T [*mut T] = CType::Pointer;
    // Only s390x, of the machines that have a JIT, tells a complex number from a pair of reals.
    #[cfg(all(feature = "num-complex", not(target_arch = "s390x")))]
    [num_complex::Complex<f32>] = CType::Complex(crate::abi::Float::F32);
    #[cfg(all(feature = "num-complex", not(target_arch = "s390x")))]
    [num_complex::Complex<f64>] = CType::Complex(crate::abi::Float::F64);
}

/// A type such as `fn(*const f64, i64) -> f64`, of up to 16 [`CCompatible`] parameters.
pub trait FunctionType: sealed::Sealed {
    /// The C prototype that it stands for.
    fn prototype() -> Result<Prototype>;
}

mod sealed {
    #[expect(unnameable_types, reason = "that is the seal")]
    pub trait Sealed {}
}

/// A function compiled by a [`Jit`](super::Jit), of the type `F`.
///
/// It keeps its code alive, even if the function is freed or redefined. Threads can share it.
pub struct Callable<F> {
    address: NonNull<u8>,
    hold: Hold,
    ty: PhantomData<F>,
}

// SAFETY: the address is of code, which is immutable and which `hold` keeps mapped.
unsafe impl<F> Send for Callable<F> {}
// SAFETY: as above.
unsafe impl<F> Sync for Callable<F> {}

impl<F> Callable<F> {
    pub(super) fn new(address: *const u8, hold: Hold) -> Result<Self> {
        let address = NonNull::new(address.cast_mut())
            .ok_or_else(|| error!(UnresolvedSymbol, "the function's address is null"))?;
        Ok(Self { address, hold, ty: PhantomData })
    }

    /// The function's address, valid at least while this callable lives.
    pub fn address(&self) -> *const u8 {
        self.address.as_ptr()
    }
}

impl<F> Clone for Callable<F> {
    fn clone(&self) -> Self {
        Self { hold: self.hold.clone(), ..*self }
    }
}

impl<F> fmt::Debug for Callable<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Callable<{}>({:p})", std::any::type_name::<F>(), self.address)
    }
}

fn prototype(parameters: Vec<Option<CType>>, result: Option<CType>) -> Result<Prototype> {
    let parameters: Option<Vec<_>> = parameters.into_iter().collect();
    let parameters =
        parameters.ok_or_else(|| error!(ArgumentType, "`()` cannot be a parameter"))?;
    Ok(Prototype::new(parameters).returning(result))
}

macro_rules! arities {
    ($(($($value:ident $ty:ident)*))*) => {$(
        impl<R: CCompatible, $($ty: CCompatible),*> sealed::Sealed for fn($($ty),*) -> R {}

        impl<R: CCompatible, $($ty: CCompatible),*> FunctionType for fn($($ty),*) -> R {
            fn prototype() -> Result<Prototype> {
                prototype(vec![$($ty::c_type()?),*], R::c_type()?)
            }
        }

        #[allow(clippy::too_many_arguments)]
        impl<R: CCompatible, $($ty: CCompatible),*> Callable<fn($($ty),*) -> R> {
            /// Calls it. An error or `STOP` ends the process as it would under Flang, unless this
            /// call is inside a [`guard`](crate::host::guard()).
            ///
            /// # Safety
            ///
            /// The generated code must be sound for these arguments.
            #[inline]
            pub unsafe fn call(&self, $($value: $ty),*) -> R {
                // SAFETY: the type was checked against the function's; the rest is the caller's.
                unsafe {
                    let function: unsafe extern "C-unwind" fn($($ty),*) -> R =
                        mem::transmute(self.address);
                    function($($value),*)
                }
            }

            /// Calls it inside a [`guard`](crate::host::guard()).
            ///
            /// # Safety
            ///
            /// As for `call`, and as for a guard if the code calls back into Rust.
            pub unsafe fn try_call(&self, $($value: $ty),*) -> Result<R, Failure> {
                // SAFETY: the caller's promise; the arguments are `Copy`.
                unsafe { guard(|| self.call($($value),*)) }
            }
        }
    )*};
}

arities! {
    ()
    (a A)
    (a A b B)
    (a A b B c C)
    (a A b B c C d D)
    (a A b B c C d D e E)
    (a A b B c C d D e E f F)
    (a A b B c C d D e E f F g G)
    (a A b B c C d D e E f F g G h H)
    (a A b B c C d D e E f F g G h H i I)
    (a A b B c C d D e E f F g G h H i I j J)
    (a A b B c C d D e E f F g G h H i I j J k K)
    (a A b B c C d D e E f F g G h H i I j J k K l L)
    (a A b B c C d D e E f F g G h H i I j J k K l L m M)
    (a A b B c C d D e E f F g G h H i I j J k K l L m M n N)
    (a A b B c C d D e E f F g G h H i I j J k K l L m M n N o O)
    (a A b B c C d D e E f F g G h H i I j J k K l L m M n N o O p P)
}
