//! Fortran's notation for shapes and subscripts, whose items Rust's arrays cannot mix.

/// An array of [`Bounds`](crate::Bounds), written as in a Fortran declaration.
///
/// Each number is an expression that converts to an [`Index`](crate::Index), so constants and
/// values mix: `shape![2, n]`, `shape![-1:1, 0:n]`, `shape![rows.len(), *]`.
#[macro_export]
macro_rules! shape {
    ($($tokens:tt)*) => { $crate::__dimensions!(Bounds [] [] [] $($tokens)*) };
}

/// An array of [`Subscript`](crate::Subscript)s, written as in a Fortran section.
///
/// Each number is an expression that converts to an [`Index`](crate::Index). Rust reads
/// `first::step` as a path, so put a space between the colons where the step is a name.
///
/// ```
/// use fortlift::abi::{CType, Prototype};
/// use fortlift::{ElementType, host::Jit, shape, subscripts};
///
/// let mut jit = Jit::new()?;
/// let prototype = Prototype::new([CType::Pointer, CType::Usize]).returning(CType::I32);
/// let id = jit.define("odd_columns", &prototype, |f, arguments| {
///     let (base, n) = (arguments[0].scalar()?, arguments[1].scalar()?);
///     let a = f.embox(base, ElementType::INTEGER4, shape![0:1, n])?;
///     let part = f.section(&a, subscripts![1, ::2])?;
///     Ok(Some(f.sum(&part).emit()?.into()))
/// })?;
/// let odd_columns = jit.function::<fn(*const i32, usize) -> i32>(id)?;
/// // SAFETY: there are three columns of two numbers.
/// assert_eq!(unsafe { odd_columns.call([1, 10, 2, 20, 3, 30].as_ptr(), 3) }, 40);
/// # Ok::<(), fortlift::Error>(())
/// ```
#[macro_export]
macro_rules! subscripts {
    ($($tokens:tt)*) => { $crate::__dimensions!(Subscript [] [] [] $($tokens)*) };
}

/// Splits tokens at commas and colons, one at a time, since no `expr` may stand before a colon. The
/// state is the item type, the finished items, the item's finished parts, and the part so far.
#[doc(hidden)]
#[macro_export]
macro_rules! __dimensions {
    (@Bounds [*]) => { $crate::Bounds::assumed_size(1) };
    (@Bounds [$lower:expr] [*]) => { $crate::Bounds::assumed_size($lower) };
    (@Bounds [$lower:expr] [$upper:expr]) => { $crate::Bounds::new($lower, $upper) };
    (@Subscript $first:tt $last:tt) => { $crate::__dimensions!(@Subscript $first $last [1]) };
    (@Subscript $first:tt $last:tt [$step:expr]) => {
        $crate::Subscript::open_triplet(
            $crate::__dimensions!(@end $first),
            $crate::__dimensions!(@end $last),
            $step,
        )
    };
    (@end []) => { ::core::option::Option::None };
    (@end [$end:expr]) => { ::core::option::Option::Some($crate::Index::from($end)) };
    (@$ty:ident [$alone:expr]) => { $crate::$ty::from($alone) };
    (@$($other:tt)*) => {
        ::core::compile_error!("a shape has `n`, `l:u` or `l:*`, and a section `i` or `l:u:s`")
    };

    ($ty:ident [$($item:tt)*] [] []) => {
        ::core::convert::identity::<[$crate::$ty; _]>([$($item),*])
    };
    ($ty:ident [$($item:tt)*] [$($part:tt)*] $now:tt $(, $($rest:tt)*)?) => {
        $crate::__dimensions!(
            $ty [$($item)* { $crate::__dimensions!(@$ty $($part)* $now) }] [] [] $($($rest)*)?
        )
    };
    ($ty:ident $items:tt [$($part:tt)*] $now:tt : $($rest:tt)*) => {
        $crate::__dimensions!($ty $items [$($part)* $now] [] $($rest)*)
    };
    ($ty:ident $items:tt $parts:tt [$($now:tt)+] :: $name:ident $($rest:tt)*) => {
        $crate::__dimensions!($ty $items $parts [$($now)+ :: $name] $($rest)*)
    };
    ($ty:ident $items:tt $parts:tt [$($now:tt)+] :: < $($rest:tt)*) => {
        $crate::__dimensions!($ty $items $parts [$($now)+ :: <] $($rest)*)
    };
    ($ty:ident $items:tt [$($part:tt)*] $now:tt :: $($rest:tt)*) => {
        $crate::__dimensions!($ty $items [$($part)* $now []] [] $($rest)*)
    };
    ($ty:ident $items:tt $parts:tt [$($now:tt)*] $next:tt $($rest:tt)*) => {
        $crate::__dimensions!($ty $items $parts [$($now)* $next] $($rest)*)
    };
}
