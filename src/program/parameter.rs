//! The types that a closure's parameters and its result can have.

use std::slice;

use super::output::{Take, read_as};
use super::wanted::{Form, Wanted};
use super::{Argument, Closure, Output, Procedure, data::Ty};
use crate::error::{Error, Result, ensure, error};
use crate::host::{ArrayElement, Logical};

/// The type of a closure's parameter.
///
/// | Rust | Dummy argument |
/// |---|---|
/// | a number, `bool`, `String`, [`Procedure`] | a scalar or a procedure, to read |
/// | `&T`, `&mut T` of an [`ArrayElement`] | a scalar |
/// | `&[T]`, `&mut [T]`, an `ndarray` view | an array that has a shape |
/// | `*const T`, `*mut T` | the first element of any data, such as `a(*)` |
/// | `Option` | one that is `OPTIONAL` |
/// | [`Argument`] | anything, such as a derived type or an allocatable |
pub trait Parameter {
    /// The same type, borrowed for one call.
    #[expect(private_bounds, reason = "that is the seal")]
    type Borrowed<'call>: Receive<'call>;
}

pub(super) trait Receive<'call>: Sized {
    fn wanted() -> Wanted;

    /// # Safety
    ///
    /// If it is there, it must be as [`wanted`](Self::wanted), and contiguous unless that is a view.
    unsafe fn receive(argument: Argument<'call>) -> Result<Self>;
}

fn written(wanted: Wanted) -> Wanted {
    Wanted { is_written: true, ..wanted }
}

fn first<T>(argument: &Argument) -> Result<*mut T> {
    ensure!(argument.is_present(), ArgumentValue, "an argument is not allocated or not associated");
    Ok(argument.data.base.cast())
}

/// `[generics] Type => Borrowed, wanted, argument => value;`
macro_rules! parameters {
    ($([$($generics:tt)*] $ty:ty => $borrowed:ty, $wanted:expr, $name:pat => $value:expr;)*) => {$(
        impl<$($generics)*> Parameter for $ty {
            type Borrowed<'call> = $borrowed;
        }

        impl<'call, $($generics)*> Receive<'call> for $borrowed {
            fn wanted() -> Wanted {
                $wanted
            }

            #[allow(unused_unsafe)]
            unsafe fn receive($name: Argument<'call>) -> Result<Self> {
                // SAFETY: the caller's promise.
                unsafe { $value }
            }
        }
    )*};
}

macro_rules! values {
    ($($ty:ty),*) => {
        parameters!($([] $ty => $ty, <$ty as Take>::wanted(), mut it => read_as(&mut it);)*);
    };
}

values!(
    i8, i16, i32, i64, i128, u8, u16, u32, u64, u128, f32, f64, bool, Logical, String, Procedure
);
#[cfg(feature = "num-complex")]
values!(num_complex::Complex<f32>, num_complex::Complex<f64>);

parameters! {
    [] Argument<'_> => Argument<'call>, Wanted::new(Ty::Any, 0, Form::Anything), it => Ok(it);
    [T: ArrayElement + 'static] &T => &'call T, Wanted::of::<T>(Form::Scalar), it => Ok(&*first(&it)?);
    [T: ArrayElement + 'static] &mut T => &'call mut T,
        written(Wanted::of::<T>(Form::Scalar)), it => Ok(&mut *first(&it)?);
    [T: ArrayElement + 'static] &[T] => &'call [T],
        Wanted::of::<T>(Form::Elements), it => Ok(slice::from_raw_parts(first(&it)?, it.data.count()));
    [T: ArrayElement + 'static] &mut [T] => &'call mut [T],
        written(Wanted::of::<T>(Form::Elements)), it => Ok(slice::from_raw_parts_mut(first(&it)?, it.data.count()));
    [T: ArrayElement] *const T => *const T, Wanted::of::<T>(Form::Data), it => Ok(first::<T>(&it)?.cast_const());
    [T: ArrayElement] *mut T => *mut T, written(Wanted::of::<T>(Form::Data)), it => first(&it);
}

impl<P: Parameter> Parameter for Option<P> {
    type Borrowed<'call> = Option<P::Borrowed<'call>>;
}

impl<'call, P: Receive<'call>> Receive<'call> for Option<P> {
    fn wanted() -> Wanted {
        Wanted { is_optional: true, ..P::wanted() }
    }

    unsafe fn receive(argument: Argument<'call>) -> Result<Self> {
        // SAFETY: the caller's promise.
        argument.is_present().then(|| unsafe { P::receive(argument) }).transpose()
    }
}

#[cfg(feature = "ndarray")]
parameters! {
    [T: ArrayElement + 'static, D: ndarray::Dimension] ndarray::ArrayView<'_, T, D> => ndarray::ArrayView<'call, T, D>,
        Wanted::of::<T>(Form::Array(D::NDIM)), it => Ok(raw_view::<T, D>(&it)?.deref_into_view());
    [T: ArrayElement + 'static, D: ndarray::Dimension] ndarray::ArrayViewMut<'_, T, D> => ndarray::ArrayViewMut<'call, T, D>,
        written(Wanted::of::<T>(Form::Array(D::NDIM))), it => Ok(raw_view::<T, D>(&it)?.deref_into_view_mut());
}

/// # Safety
///
/// It must be an array of `T` of that rank, whose strides are whole elements.
#[cfg(feature = "ndarray")]
unsafe fn raw_view<T, D: ndarray::Dimension>(
    argument: &Argument,
) -> Result<ndarray::RawArrayViewMut<T, D>> {
    use ndarray::ShapeBuilder;
    let (data, mut lowest) = (&argument.data, first::<T>(argument)?);
    let (mut shape, mut steps, is_empty) =
        (D::zeros(data.rank()), D::zeros(data.rank()), data.count() == 0);
    // ndarray takes no negative stride, so such a dimension starts from its other end.
    for (at, it) in data.dimensions.iter().enumerate() {
        shape[at] = it.extent.cast_unsigned();
        if !is_empty {
            steps[at] = it.stride.unsigned_abs() / size_of::<T>().max(1);
            lowest = lowest.wrapping_byte_offset(it.stride.min(0) * (it.extent - 1));
        }
    }
    // SAFETY: the caller's promise.
    let mut view =
        unsafe { ndarray::RawArrayViewMut::from_shape_ptr(shape.strides(steps), lowest) };
    for (at, _) in data.dimensions.iter().enumerate().filter(|(_, it)| it.stride < 0) {
        view.invert_axis(ndarray::Axis(at));
    }
    Ok(view)
}

/// What a closure can return: `()`, a value that is an [`Output`] and converts to an [`Argument`], or
/// a `Result` of one. An `Err` ends the call, and is the `source` of its error.
#[expect(private_bounds, reason = "that is the seal")]
pub trait Reply: Give {}

impl<T: Give> Reply for T {}

trait Give {
    fn wanted() -> Wanted;
    fn give(self) -> Result<Argument<'static>>;
}

impl<T: Output + Into<Argument<'static>>> Give for T {
    fn wanted() -> Wanted {
        <T as Take>::wanted()
    }

    fn give(self) -> Result<Argument<'static>> {
        Ok(self.into())
    }
}

impl<T: Give, E: Into<Box<dyn std::error::Error + Send + Sync>>> Give for Result<T, E> {
    fn wanted() -> Wanted {
        T::wanted()
    }

    fn give(self) -> Result<Argument<'static>> {
        let failure = |cause: E| match cause.into().downcast::<Error>() {
            Ok(own) => *own,
            Err(cause) => error!(Failure, "{cause}").caused_by(cause),
        };
        self.map_err(failure)?.give()
    }
}

/// A closure of up to 16 [`Parameter`]s, whose types are written out, that returns a [`Reply`].
pub trait Callback<'a, Types> {
    /// As [`Closure::new`].
    fn into_closure(self) -> Closure<'a>;
}

impl<'a> Closure<'a> {
    /// Its types are checked against the dummy procedure's interface when it is passed.
    pub fn new<Types>(function: impl Callback<'a, Types>) -> Self {
        function.into_closure()
    }
}

macro_rules! callbacks {
    (@one $($name:ident)*) => {
        impl<'a, Function, R: Reply, $($name: Parameter),*> Callback<'a, fn($($name),*) -> R> for Function
        where
            Function: FnMut($($name),*) -> R + for<'call> FnMut($($name::Borrowed<'call>),*) -> R + 'a,
        {
            #[allow(non_snake_case, unused_mut, unused_variables, unused_unsafe, clippy::unused_unit)]
            fn into_closure(mut self) -> Closure<'a> {
                /// Picks the second of the closure's two signatures.
                fn apply<R, $($name),*>(function: &mut impl FnMut($($name),*) -> R, ($($name,)*): ($($name,)*)) -> R {
                    function($($name),*)
                }
                let parameters = vec![$(<$name::Borrowed<'static> as Receive>::wanted()),*];
                Closure::with_types(Some((parameters, R::wanted())), Box::new(move |arguments| {
                    let mut all = arguments.into_iter();
                    // SAFETY: each has been checked against its type, and packed.
                    let received = unsafe { ($($name::Borrowed::receive(all.next().unwrap_or_else(Argument::absent))?,)*) };
                    apply::<R, $($name::Borrowed<'_>),*>(&mut self, received).give()
                }))
            }
        }
    };
    () => { callbacks!(@one); };
    ($first:ident $($rest:ident)*) => {
        callbacks!(@one $first $($rest)*);
        callbacks!($($rest)*);
    };
}

callbacks!(A B C D E F G H I J K L M N O P);
