//! Rust values as actual arguments.

use std::{any::Any, fmt, ptr, sync::Arc};

use super::data::{Data, Ty};
use super::holder::{Format, Holder};
use super::source::Signature;
use super::{Closure, Procedure, Variable, linked::Linked};
use crate::error::{Result, ensure};
use crate::host::{ArrayElement, Logical, OwnedArray};
use crate::layout::{Attribute, MAX_RANK};
use crate::types::ElementType;

/// An actual argument of any type. Rust values convert to it:
///
/// | Rust | Fortran |
/// |---|---|
/// | a number, a complex number, a raw pointer | a value of exactly that type and kind |
/// | `usize`; `bool`; `&str`, `String` | a value of the dummy's integer, logical or character kind |
/// | `&T`, `&mut T` of an [`ArrayElement`]; `&mut String` | a scalar variable |
/// | a slice, an array, a `Vec`, an `ndarray` array or view | an array |
/// | [`OwnedArray`], [`Variable`], by reference | an allocatable, a pointer or a derived type |
/// | a [`Closure`], a [`Procedure`] | a procedure |
/// | `Option` | an argument that may be absent |
///
/// A closure can also receive one, and [`get`](Self::get) or [`set`](Self::set) it.
pub struct Argument<'a> {
    pub(super) data: Data,
    pub(super) source: Source<'a>,
    pub(super) access: Access,
    pub(super) attribute: Attribute,
    pub(super) keyword: Option<&'a str>,
    /// The program that its type or its code is from.
    pub(super) linked: Option<Arc<Linked>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    /// A value in memory that nothing else will read.
    Owned,
    /// A value in memory that must not change.
    Constant,
    Shared,
    Mutable,
}

pub(super) enum Source<'a> {
    Absent,
    Memory,
    /// The data itself, whose address [`Argument::pin`] notes.
    Number(u128),
    Kept(#[expect(dead_code, reason = "it owns the data")] Box<dyn Any>),
    Object(Box<Variable>),
    Text(&'a mut String),
    Holder(Box<Holder>),
    Variable(&'a mut Variable),
    Code(Code),
    /// With its address, once it has one.
    Closure(Closure<'a>, usize),
}

#[derive(Clone)]
pub(super) struct Code {
    pub signature: Option<Arc<Signature>>,
    pub address: usize,
    /// The procedure pointer that it is in, or null.
    pub pointer: *mut usize,
}

impl<'a> Argument<'a> {
    #[inline]
    pub(super) fn new(data: Data, source: Source<'a>, access: Access) -> Self {
        Self { data, source, access, attribute: Attribute::Other, keyword: None, linked: None }
    }

    #[inline]
    pub(super) fn number<T: Copy>(ty: Ty, value: T) -> Self {
        let mut bits = 0;
        const { assert!(size_of::<T>() <= size_of::<u128>()) };
        // SAFETY: there is room, and no number has padding.
        unsafe { (&raw mut bits).cast::<T>().write(value) };
        Self::new(
            Data::scalar(ty, ptr::dangling(), size_of::<T>()),
            Source::Number(bits),
            Access::Owned,
        )
    }

    #[inline]
    fn slice<T: ArrayElement>(elements: *const [T], access: Access) -> Self {
        let data = Data::vector(Ty::of::<T>(), elements.cast(), size_of::<T>(), elements.len());
        Self::new(data, Source::Memory, access)
    }

    /// # Safety
    ///
    /// The holder must be there for as long as the result.
    pub(super) unsafe fn of_holder(
        linked: Option<&Arc<Linked>>,
        holder: Holder,
        access: Access,
    ) -> Self {
        // SAFETY: the caller's promise.
        let data = unsafe { holder.contents(linked.map(|it| &**it)) };
        let this = Self::new(data, Source::Holder(holder.into()), access);
        Self { attribute: holder.attribute, linked: linked.cloned(), ..this }
    }

    fn of_variable(variable: &Variable, access: Access) -> Self {
        let attribute =
            if variable.is_pointer { Attribute::Pointer } else { Attribute::Allocatable };
        let this = Self::new(variable.data.clone(), Source::Memory, access);
        Self { attribute, linked: variable.linked.clone(), ..this }
    }

    /// An `OPTIONAL` argument that is left out.
    #[inline]
    pub fn absent() -> Self {
        Self::new(Data::default(), Source::Absent, Access::Owned)
    }

    /// `keyword=value`.
    #[inline]
    pub fn named(keyword: &'a str, value: impl Into<Self>) -> Self {
        Self { keyword: Some(keyword), ..value.into() }
    }

    /// The elements of a slice as an array of that shape, in Fortran's order.
    pub fn shaped(elements: impl Into<Self>, shape: &[usize]) -> Result<Self> {
        let mut this = elements.into();
        let is_vector = this.data.rank() == 1 && this.attribute == Attribute::Other;
        ensure!(
            is_vector && this.data.is_contiguous(),
            Rank,
            "only a contiguous vector can be given a shape"
        );
        ensure!(shape.len() <= MAX_RANK, Rank, "the rank is above {MAX_RANK}");
        let (extents, count) = (shape.iter().map(|it| it.cast_signed()), this.data.count());
        this.data = this.data.with_shape(extents.clone());
        let holds = this.data.count() == count
            && count < usize::MAX
            && extents.min() >= Some(0).filter(|_| !shape.is_empty());
        ensure!(holds, Shape, "the shape {shape:?} does not hold {count} elements");
        Ok(this)
    }

    /// Whether it is there, and allocated or associated if it can be.
    #[inline]
    pub fn is_present(&self) -> bool {
        match &self.source {
            Source::Code(code) => code.address != 0,
            Source::Closure(..) => true,
            _ => !self.data.base.is_null(),
        }
    }

    /// The type and kind of its data.
    pub fn element_type(&self) -> ElementType {
        self.data.ty.element_type()
    }

    /// The extent of each dimension. That of an assumed size is 0.
    pub fn shape(&self) -> Vec<usize> {
        self.data.extents().map(|extent| extent.max(0).cast_unsigned()).collect()
    }

    /// Makes its data's address right for as long as it does not move.
    #[inline]
    pub(super) fn pin(&mut self) {
        if let Source::Number(bits) = &mut self.source {
            self.data.base = ptr::from_mut(bits).cast();
        }
    }

    /// The same data, to read.
    pub(super) fn alias(&self) -> Argument<'_> {
        let source = match &self.source {
            Source::Absent => Source::Absent,
            Source::Number(bits) => Source::Number(*bits),
            Source::Code(code) => Source::Code(code.clone()),
            _ => Source::Memory,
        };
        let this = Argument::new(self.data.clone(), source, Access::Shared);
        Argument { attribute: self.attribute, linked: self.linked.clone(), ..this }
    }

    /// Makes the pointer or the allocatable that it is hold other data, and forgets what it held.
    ///
    /// # Safety
    ///
    /// The data must suit it. Unless it `is_pointer`, it must be from `malloc`, and nobody else's.
    pub(super) unsafe fn rebind(
        &mut self,
        linked: Option<&Arc<Linked>>,
        data: Data,
        is_pointer: bool,
    ) {
        match &mut self.source {
            // SAFETY: the caller's promise.
            Source::Holder(holder) => unsafe { holder.hold(&data) },
            Source::Variable(variable) => {
                variable.surrender();
                **variable = Variable::owning(linked, data.clone(), is_pointer);
                self.attribute =
                    if is_pointer { Attribute::Pointer } else { Attribute::Allocatable };
                self.linked = linked.cloned();
            }
            _ => {}
        }
        self.data = data;
    }
}

impl fmt::Debug for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = self.is_present().then(|| self.shape());
        f.debug_struct("Argument")
            .field("type", &self.element_type())
            .field("shape", &shape)
            .finish()
    }
}

/// `[generics] Type, name => conversion;`
macro_rules! conversions {
    ($([$($generics:tt)*] $ty:ty, $name:pat => $conversion:expr;)*) => {$(
        impl<'a, $($generics)*> From<$ty> for Argument<'a> {
            #[inline]
            fn from($name: $ty) -> Self {
                $conversion
            }
        }
    )*};
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        conversions! {
            [] $ty, value => Self::number(Ty::of::<$ty>(), value);
            [const N: usize] &'a [$ty; N], elements => elements.as_slice().into();
            [const N: usize] &'a mut [$ty; N], elements => elements.as_mut_slice().into();
        }
    )*};
}

numbers!(i8, i16, i32, i64, i128, u16, u32, u64, u128, f32, f64, bool, Logical);
#[cfg(feature = "num-complex")]
numbers!(num_complex::Complex<f32>, num_complex::Complex<f64>);

conversions! {
    [] (), () => Self::absent();
    [] u8, value => Self::number(Ty::of::<u8>(), value);
    [] usize, value => Self::number(Ty::Size, value);
    [T] *const T, address => Self::number(Ty::Address, address.expose_provenance());
    [T] *mut T, address => address.cast_const().into();
    [T] &'a mut *mut T, address => {
        Self::new(Data::scalar(Ty::Address, ptr::from_mut(address).cast(), 8), Source::Memory, Access::Mutable)
    };
    [T: Into<Self>] Option<T>, value => value.map_or_else(Self::absent, Into::into);

    [T: ArrayElement] &'a T, value => {
        Self::new(Data::scalar(Ty::of::<T>(), ptr::from_ref(value).cast(), size_of::<T>()), Source::Memory, Access::Shared)
    };
    [T: ArrayElement] &'a mut T, value => {
        Self::new(Data::scalar(Ty::of::<T>(), ptr::from_mut(value).cast(), size_of::<T>()), Source::Memory, Access::Mutable)
    };
    [T: ArrayElement] &'a [T], elements => Self::slice(elements, Access::Shared);
    [T: ArrayElement] &'a mut [T], elements => Self::slice(ptr::from_mut(elements), Access::Mutable);
    [T: ArrayElement] &'a Vec<T>, elements => elements.as_slice().into();
    [T: ArrayElement] &'a mut Vec<T>, elements => elements.as_mut_slice().into();
    [T: ArrayElement + 'static] Vec<T>, mut elements => {
        let this = Self::slice(ptr::from_mut(elements.as_mut_slice()), Access::Owned);
        Self { source: Source::Kept(Box::new(elements)), ..this }
    };

    [] &'a str, text => Self::new(Data::scalar(Ty::Text, text.as_ptr(), text.len()), Source::Memory, Access::Constant);
    [] &'a String, text => text.as_str().into();
    [] &'a mut String, text => {
        Self::new(Data::scalar(Ty::Text, text.as_ptr(), text.len()), Source::Text(text), Access::Mutable)
    };
    [] String, text => {
        let mut bytes = text.into_bytes();
        Self::new(Data::scalar(Ty::Text, bytes.as_mut_ptr(), bytes.len()), Source::Kept(Box::new(bytes)), Access::Owned)
    };
    [] &[&str], texts => {
        let length = texts.iter().map(|text| text.len()).max().unwrap_or(0);
        let padded = texts.iter().flat_map(|text| text.bytes().chain(std::iter::repeat(b' ')).take(length));
        let mut bytes: Vec<_> = padded.collect();
        let data = Data::vector(Ty::Text, bytes.as_mut_ptr(), length, texts.len());
        Self::new(data, Source::Kept(Box::new(bytes)), Access::Owned)
    };

    [T: ArrayElement] &'a OwnedArray<T>, array => owned(array.as_ptr().cast_mut().cast(), array, Access::Shared);
    [T: ArrayElement] &'a mut OwnedArray<T>, array => owned(array.as_mut_ptr().cast(), array, Access::Mutable);
    [] &'a Variable, variable => Self::of_variable(variable, Access::Shared);
    [] &'a mut Variable, variable => {
        let this = Self::of_variable(variable, Access::Mutable);
        Self { source: Source::Variable(variable), ..this }
    };
    [] Variable, variable => {
        let this = Self::of_variable(&variable, Access::Owned);
        Self { source: Source::Object(variable.into()), ..this }
    };

    [] &'a Procedure, procedure => code_of(procedure, ptr::null_mut(), Access::Constant);
    [] &'a mut Procedure, procedure => {
        let pointer = procedure.specifics.first_mut().map_or(ptr::null_mut(), |it| &raw mut it.code);
        code_of(procedure, pointer, Access::Mutable)
    };
    [] &Closure<'a>, closure => Self::new(Data::default(), Source::Closure(closure.clone(), 0), Access::Constant);
    [] Closure<'a>, closure => (&closure).into();
}

fn owned<'a, T: ArrayElement>(
    address: *mut usize,
    array: &OwnedArray<T>,
    access: Access,
) -> Argument<'a> {
    let holder = Holder {
        address,
        format: Format::Flang,
        attribute: Attribute::Allocatable,
        ty: if T::TYPE == ElementType::DERIVED { Ty::Struct } else { Ty::Intrinsic(T::TYPE) },
        is_polymorphic: false,
        rank: array.rank() as u8,
        bytes: (T::TYPE != ElementType::CHARACTER1).then_some(size_of::<T>()),
    };
    // SAFETY: each caller borrows the array for the result's lifetime.
    unsafe { Argument::of_holder(None, holder, access) }
}

/// A generic is no one procedure, and so has no address.
fn code_of<'a>(procedure: &Procedure, pointer: *mut usize, access: Access) -> Argument<'a> {
    let only = procedure.specifics.first().filter(|_| procedure.specifics.len() == 1);
    let (signature, address) = (only.map(|it| it.signature.clone()), only.map_or(0, |it| it.code));
    let code = Code { signature, address, pointer: only.map_or(ptr::null_mut(), |_| pointer) };
    let this = Argument::new(Data::default(), Source::Code(code), access);
    Argument { linked: Some(procedure.linked.clone()), ..this }
}

/// `array[[i, j]]` is Fortran's `a(i + 1, j + 1)`, whatever the order in memory.
#[cfg(feature = "ndarray")]
fn view<'a, T: ArrayElement>(
    base: *const T,
    shape: &[usize],
    steps: &[isize],
    access: Access,
) -> Argument<'a> {
    let dimension = |(extent, step): (&usize, &isize)| super::data::Dimension {
        lower: 1,
        extent: extent.cast_signed(),
        stride: step.wrapping_mul(size_of::<T>().cast_signed()),
    };
    let dimensions = shape.iter().zip(steps).map(dimension).collect();
    let data = Data { dimensions, ..Data::scalar(Ty::of::<T>(), base.cast(), size_of::<T>()) };
    Argument::new(data, Source::Memory, access)
}

#[cfg(feature = "ndarray")]
conversions! {
    [T: ArrayElement, D: ndarray::Dimension] ndarray::ArrayView<'a, T, D>, array => {
        view(array.as_ptr(), array.shape(), array.strides(), Access::Shared)
    };
    [T: ArrayElement, D: ndarray::Dimension] ndarray::ArrayViewMut<'a, T, D>, mut array => {
        view(array.as_mut_ptr(), array.shape(), array.strides(), Access::Mutable)
    };
    [T: ArrayElement, D: ndarray::Dimension] &'a ndarray::Array<T, D>, array => array.view().into();
    [T: ArrayElement, D: ndarray::Dimension] &'a mut ndarray::Array<T, D>, array => array.view_mut().into();
}

/// The arguments of one call: a tuple of up to 32 values that convert to [`Argument`], or an array
/// or a `Vec` of any number of those.
#[expect(private_bounds, reason = "that is the seal")]
pub trait Arguments<'a>: List<'a> {}

impl<'a, T: List<'a>> Arguments<'a> for T {}

pub(super) trait List<'a> {
    fn into_list(self) -> impl AsMut<[Argument<'a>]>;
}

impl<'a> List<'a> for Vec<Argument<'a>> {
    fn into_list(self) -> impl AsMut<[Argument<'a>]> {
        self
    }
}

impl<'a, const N: usize> List<'a> for [Argument<'a>; N] {
    #[inline]
    fn into_list(self) -> impl AsMut<[Argument<'a>]> {
        self
    }
}

macro_rules! tuples {
    (@one $($name:ident)*) => {
        impl<'a, $($name: Into<Argument<'a>>),*> List<'a> for ($($name,)*) {
            #[inline]
            #[allow(non_snake_case)]
            fn into_list(self) -> impl AsMut<[Argument<'a>]> {
                let ($($name,)*) = self;
                let all: [Argument<'a>; _] = [$($name.into()),*];
                all
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z Aa Ab Ac Ad Ae Af);
