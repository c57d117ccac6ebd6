//! Fortran data as Rust values.

use std::{mem::MaybeUninit, ptr};

use super::argument::{Argument, Code, Source};
use super::data::{Data, Ty};
use super::procedure::{Procedure, Specific};
use super::source::Declared;
use super::wanted::{Form, Wanted, name_of, with_rank};
use super::{Variable, descriptors};
use crate::error::{Result, ensure, error};
use crate::host::{ArrayElement, OwnedArray};
use crate::layout::Attribute;
use crate::types::ElementType;

/// A Rust type that a result, a component or a variable can be read as.
///
/// | Rust | Fortran |
/// |---|---|
/// | `()` | a subroutine, or a result that is not wanted |
/// | an [`ArrayElement`], `*mut T` | a scalar of that type and kind; `bool` takes any logical kind |
/// | `String` | a character scalar, with its trailing blanks |
/// | `Vec` of an element or of `String` | an array of any rank, in Fortran's order |
/// | [`OwnedArray`], `ndarray::Array` | an array with its shape |
/// | [`Variable`] | any data |
/// | [`Procedure`] | a procedure pointer, or a dummy procedure |
/// | `Option` | what may not be allocated, associated or present |
#[expect(private_bounds, reason = "that is the seal")]
pub trait Output: Take {}

impl<T: Take> Output for T {}

pub(super) trait Take: Sized {
    fn wanted() -> Wanted;

    /// # Safety
    ///
    /// It must be there to read, and be as [`wanted`](Self::wanted).
    unsafe fn take(from: &mut Argument) -> Result<Self>;

    /// What stands for data that is not there.
    fn missing() -> Option<Self> {
        None
    }
}

/// Reads an argument, or takes its data if it owns that.
#[inline]
pub(super) fn read_as<T: Take>(from: &mut Argument) -> Result<T> {
    if !from.is_present() {
        return T::missing()
            .ok_or_else(|| error!(ArgumentValue, "it is not allocated, associated or present"));
    }
    require_wanted(from, &T::wanted())?;
    from.pin();
    // SAFETY: an argument's data is there for its lifetime, and has been checked.
    unsafe { T::take(from) }
}

/// Whether what an argument is at run time suits a Rust type.
#[inline]
pub(super) fn require_wanted(from: &Argument, wanted: &Wanted) -> Result<()> {
    let is_number = matches!(wanted.ty, Ty::Intrinsic(_))
        && (wanted.ty, wanted.bytes) == (from.data.ty, from.data.bytes);
    if is_number && wanted.form == Form::Scalar && from.data.rank() == 0 {
        return Ok(());
    }
    require_in_full(from, wanted)
}

fn require_in_full(from: &Argument, wanted: &Wanted) -> Result<()> {
    let (data, catalog) = (&from.data, from.linked.as_ref().map(|it| &it.catalog));
    let is_code = matches!(from.source, Source::Code(_) | Source::Closure(..));
    let declared = match data.ty {
        Ty::Derived(ty) => Declared::Type(ty),
        Ty::Address => Declared::Address,
        Ty::Struct if wanted.ty == Ty::Struct && data.description == 0 => Declared::Assumed,
        ty => Declared::Intrinsic(ty.element_type()),
    };
    let has_size = matches!(wanted.ty, Ty::Any | Ty::Bool | Ty::Text) || wanted.bytes == data.bytes;
    let suits = match wanted.form {
        Form::Nothing | Form::Anything => return Ok(()),
        Form::Procedure => is_code,
        _ => !is_code && has_size && wanted.admits(catalog, &declared, Some(data.rank())),
    };
    if !suits {
        let mut ty = name_of(catalog, data.ty);
        if !has_size && wanted.ty == data.ty {
            ty += &format!(" of {} bytes, not {}", data.bytes, wanted.bytes);
        }
        let actual = if is_code { "a procedure".into() } else { with_rank(ty, Some(data.rank())) };
        return Err(error!(
            ArgumentType,
            "it is {actual}, but Rust asks for {}",
            wanted.in_words()
        ));
    }
    ensure!(!data.is_assumed_size() || wanted.form == Form::Data, Shape, "it has an assumed size");
    Ok(())
}

impl Take for () {
    #[inline]
    fn wanted() -> Wanted {
        Wanted::new(Ty::Any, 0, Form::Nothing)
    }

    #[inline]
    unsafe fn take(_: &mut Argument) -> Result<Self> {
        Ok(())
    }

    #[inline]
    fn missing() -> Option<Self> {
        Some(())
    }
}

impl<T: Take> Take for Option<T> {
    fn wanted() -> Wanted {
        Wanted { is_optional: true, ..T::wanted() }
    }

    unsafe fn take(from: &mut Argument) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { T::take(from) }.map(Some)
    }

    fn missing() -> Option<Self> {
        Some(None)
    }
}

impl<T: ArrayElement> Take for T {
    #[inline]
    fn wanted() -> Wanted {
        Wanted::of::<T>(Form::Scalar)
    }

    #[inline]
    unsafe fn take(from: &mut Argument) -> Result<Self> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the caller's promise.
        unsafe {
            if Ty::of::<T>() != Ty::Bool {
                return Ok(from.data.base.cast::<T>().read_unaligned());
            }
            Data::scalar(Ty::Bool, value.as_mut_ptr().cast(), size_of::<T>()).copy_from(&from.data);
            Ok(value.assume_init())
        }
    }
}

impl<T> Take for *mut T {
    fn wanted() -> Wanted {
        Wanted::new(Ty::Address, size_of::<Self>(), Form::Scalar)
    }

    unsafe fn take(from: &mut Argument) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(ptr::with_exposed_provenance_mut(unsafe { from.data.base.cast::<usize>().read() }))
    }
}

impl Take for String {
    fn wanted() -> Wanted {
        Wanted::new(Ty::Text, 0, Form::Scalar)
    }

    unsafe fn take(from: &mut Argument) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { from.data.text() })
    }
}

impl Take for Vec<String> {
    fn wanted() -> Wanted {
        Wanted::new(Ty::Text, 0, Form::Elements)
    }

    unsafe fn take(from: &mut Argument) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok((0..from.data.count()).map(|at| unsafe { from.data.nth(at).text() }).collect())
    }
}

impl<T: ArrayElement> Take for Vec<T> {
    fn wanted() -> Wanted {
        Wanted::of::<T>(Form::Elements)
    }

    unsafe fn take(from: &mut Argument) -> Result<Self> {
        let (mut all, count) = (Self::new(), from.data.count());
        all.try_reserve_exact(count)
            .map_err(|_| error!(Limit, "there is no memory for {count} elements"))?;
        // SAFETY: the caller's promise, and there is room for as many.
        unsafe {
            Data::vector(Ty::of::<T>(), all.as_mut_ptr().cast(), size_of::<T>(), count)
                .copy_from(&from.data);
            all.set_len(count);
        }
        Ok(all)
    }
}

#[cfg(feature = "ndarray")]
impl<T: ArrayElement, D: ndarray::Dimension> Take for ndarray::Array<T, D> {
    fn wanted() -> Wanted {
        Wanted::of::<T>(Form::Array(D::NDIM))
    }

    unsafe fn take(from: &mut Argument) -> Result<Self> {
        use ndarray::ShapeBuilder;
        // SAFETY: the caller's promise.
        let array = ndarray::ArrayD::from_shape_vec(from.shape().f(), unsafe { Vec::take(from) }?);
        (array.and_then(ndarray::ArrayD::into_dimensionality)).map_err(|cause| {
            error!(Shape, "ndarray cannot hold the shape {:?}: {cause}", from.shape())
        })
    }
}

impl<T: ArrayElement> Take for OwnedArray<T> {
    fn wanted() -> Wanted {
        Wanted::of::<T>(Form::Data)
    }

    unsafe fn take(from: &mut Argument) -> Result<Self> {
        let ty = if T::TYPE == ElementType::DERIVED { Ty::Struct } else { Ty::Intrinsic(T::TYPE) };
        let mut array = Self::unallocated(from.data.rank())?;
        // SAFETY: the caller's promise; and the array takes over memory from `malloc`.
        unsafe {
            let mut own = match Ty::of::<T>() {
                Ty::Bool => Variable::copy_of(None, &from.data, (Ty::Bool, 1))?,
                _ => owned_copy(from)?,
            };
            let data = Data { ty, description: 0, ..own.surrender() };
            descriptors::write(array.as_mut_ptr().cast(), &data, Attribute::Allocatable, false);
        }
        Ok(array)
    }
}

/// # Safety
///
/// As for [`Take::take`].
unsafe fn owned_copy(from: &mut Argument) -> Result<Variable> {
    ensure!(!from.data.is_assumed_size(), Shape, "it has an assumed size");
    match &mut from.source {
        Source::Object(own) if !own.is_pointer => Ok(std::mem::take(own)),
        // SAFETY: the caller's promise.
        _ => unsafe {
            Variable::copy_of(
                from.linked.as_ref(),
                &from.data,
                from.data.ty.settled(from.data.bytes),
            )
        },
    }
}

impl Take for Variable {
    fn wanted() -> Wanted {
        Wanted { is_optional: true, ..Wanted::new(Ty::Any, 0, Form::Data) }
    }

    unsafe fn take(from: &mut Argument) -> Result<Self> {
        match &mut from.source {
            Source::Object(own) => Ok(std::mem::take(own)),
            // SAFETY: the caller's promise.
            _ => unsafe { owned_copy(from) },
        }
    }

    fn missing() -> Option<Self> {
        Some(Self::default())
    }
}

impl Take for Procedure {
    fn wanted() -> Wanted {
        Wanted::new(Ty::Any, 0, Form::Procedure)
    }

    unsafe fn take(from: &mut Argument) -> Result<Self> {
        let (Source::Code(Code { signature: Some(signature), address, .. }), Some(linked)) =
            (&from.source, &from.linked)
        else {
            return Err(error!(Unsupported, "it has no explicit interface"));
        };
        let specifics = vec![Specific {
            signature: signature.clone(),
            code: *address,
            passed: None,
            plan: None,
        }];
        Ok(Self {
            linked: linked.clone(),
            name: signature.name.clone(),
            specifics,
            is_generic: false,
        })
    }
}
