//! The one builder that every intrinsic returns.

use std::{fmt, marker::PhantomData};

use super::planner::{PlanFunction, Request, plan_intrinsic};
use super::result::{scalar_result, statement, temporary_result};
use crate::clif::{Emitter, Index, Route};
use crate::descriptor::{Actual, Scalar, Temporary};
use crate::error::Result;
use crate::layout::MAX_RANK;

/// A reference to an intrinsic, to which optional arguments can be added. Nothing is checked or
/// emitted before `emit`, which gives an `R`: a [`Scalar`], a [`Temporary`] or nothing.
///
/// An argument that the intrinsic does not have is an error. Where one is an [`Actual`], it may be
/// a view, a `Scalar`, a Cranelift value, a constant or text, and [`Actual::Absent`] leaves it out.
///
/// ```
/// use fortlift::{ElementType, Emitter, Result, Scalar, cranelift_codegen::ir::Value};
///
/// /// `MAXVAL(SUM(a, DIM=1))` for `REAL(8) a(n, 3)`.
/// fn largest_column(f: &mut Emitter, a: Value, n: Value) -> Result<Scalar> {
///     let a = f.embox(a, ElementType::REAL8, fortlift::shape![n, 3])?;
///     let columns = f.sum(&a).dim(1).emit()?;
///     let largest = f.maxval(&columns).emit()?;
///     f.free(columns)?;
///     Ok(largest)
/// }
/// ```
#[must_use = "an intrinsic does nothing until `emit` is called"]
pub struct Intrinsic<'e, 'a, 'f, R> {
    emitter: &'e mut Emitter<'a, 'f>,
    pub(super) request: Request<'e>,
    result: PhantomData<R>,
}

/// One item more than any valid list has, so that an endless iterator is refused.
pub(super) fn list(items: impl IntoIterator<Item = impl Into<Index>>) -> Vec<Index> {
    items.into_iter().take(MAX_RANK + 1).map(Into::into).collect()
}

/// Defines the emitter's method for each row: its arguments, which are the first of the intrinsic's,
/// and its result; then the intrinsic's name, all of its keywords, and its [`PlanFunction`].
macro_rules! intrinsics {
    ($($(#[$doc:meta])* $method:ident($($argument:ident: $ty:ty),+) -> $result:ty =
        $name:literal $keywords:tt, $plan:expr;)*) => {
        impl<'a, 'f> $crate::Emitter<'a, 'f> {$(
            $(#[$doc])*
            pub fn $method<'e>(
                &'e mut self,
                $($argument: $ty),+
            ) -> Intrinsic<'e, 'a, 'f, $result> {
                super::builder::intrinsic(self, $name, &$keywords, $plan, &[$($argument.into()),+])
            }
        )*}
    };
}
pub(super) use intrinsics;

/// Starts a reference with its required arguments.
pub(super) fn intrinsic<'e, 'a, 'f, R>(
    f: &'e mut Emitter<'a, 'f>,
    name: &'static str,
    keywords: &'static [&'static str],
    plan: PlanFunction,
    required: &[Actual<'e>],
) -> Intrinsic<'e, 'a, 'f, R> {
    let arguments = keywords.iter().copied().zip(required.iter().copied()).collect();
    let (lists, operation, route) = Default::default();
    let request = Request { name, keywords, plan, arguments, lists, operation, route };
    Intrinsic { emitter: f, request, result: PhantomData }
}

impl<'e, 'a, 'f, R> Intrinsic<'e, 'a, 'f, R> {
    fn with(mut self, keyword: &'static str, argument: impl Into<Actual<'e>>) -> Self {
        self.request.arguments.retain(|(given, _)| *given != keyword);
        self.request.arguments.push((keyword, argument.into()));
        self
    }

    /// `DIM`, which counts from 1. The result is in memory, even if it has rank 0.
    pub fn dim(self, dim: impl Into<Index>) -> Intrinsic<'e, 'a, 'f, Temporary> {
        self.with("DIM", dim.into()).in_memory()
    }

    fn in_memory(self) -> Intrinsic<'e, 'a, 'f, Temporary> {
        Intrinsic { emitter: self.emitter, request: self.request, result: PhantomData }
    }

    /// `MASK`: a logical scalar, or an array of the same shape.
    pub fn mask(self, mask: impl Into<Actual<'e>>) -> Self {
        self.with("MASK", mask)
    }

    /// `KIND`, of an integer result. The default is 4.
    pub fn kind(self, kind: u8) -> Self {
        self.with("KIND", i64::from(kind))
    }

    /// `BACK`.
    pub fn back(self, back: impl Into<Actual<'e>>) -> Self {
        self.with("BACK", back)
    }

    /// `PAD`, of `RESHAPE`.
    pub fn pad(self, pad: impl Into<Actual<'e>>) -> Self {
        self.with("PAD", pad)
    }

    /// `VECTOR`, of `PACK`.
    pub fn vector(self, vector: impl Into<Actual<'e>>) -> Self {
        self.with("VECTOR", vector)
    }

    /// `BOUNDARY`, of `EOSHIFT`.
    pub fn boundary(self, boundary: impl Into<Actual<'e>>) -> Self {
        self.with("BOUNDARY", boundary)
    }

    /// `IDENTITY`, of `REDUCE`.
    pub fn identity(self, identity: impl Into<Actual<'e>>) -> Self {
        self.with("IDENTITY", identity)
    }

    /// `ORDERED`, of `REDUCE`.
    pub fn ordered(self, ordered: impl Into<Actual<'e>>) -> Self {
        self.with("ORDERED", ordered)
    }

    /// `QUIET`, of `STOP`.
    pub fn quiet(self, quiet: impl Into<Actual<'e>>) -> Self {
        self.with("QUIET", quiet)
    }

    /// `ORDER`, of `RESHAPE`.
    pub fn order(mut self, order: impl IntoIterator<Item = impl Into<Index>>) -> Self {
        self.request.lists.push(("ORDER", list(order)));
        self
    }

    /// `SIZE`, of `TRANSFER`.
    pub fn size(self, size: impl Into<Index>) -> Self {
        self.with("SIZE", size.into())
    }

    /// Who computes this call, whatever [`Codegen::with_route`](crate::Codegen::with_route) prefers.
    /// A route that cannot compute it is an error.
    pub fn route(mut self, route: Route) -> Self {
        self.request.route = Some(route);
        self
    }
}

impl<'e, 'a, 'f> Intrinsic<'e, 'a, 'f, Scalar> {
    /// Asks for the result in memory. One that is a character, a derived type or the array from an
    /// elemental intrinsic cannot be a [`Scalar`], and needs this.
    pub fn temporary(self) -> Intrinsic<'e, 'a, 'f, Temporary> {
        self.in_memory()
    }

    /// Checks the arguments, emits the intrinsic and gives its value.
    pub fn emit(self) -> Result<Scalar> {
        let plan = plan_intrinsic(self.emitter, &self.request, true)?;
        scalar_result(self.emitter, plan)
    }
}

impl<'e, 'a, 'f> Intrinsic<'e, 'a, 'f, Temporary> {
    /// Asks for a result of rank 0, such as `MAXLOC(vector, 1)`, as a value. A kernel then
    /// allocates nothing.
    pub fn scalar(self) -> Intrinsic<'e, 'a, 'f, Scalar> {
        Intrinsic { emitter: self.emitter, request: self.request, result: PhantomData }
    }

    /// Checks the arguments, emits the intrinsic and gives its result, whose lower bounds are 1.
    pub fn emit(self) -> Result<Temporary> {
        let plan = plan_intrinsic(self.emitter, &self.request, false)?;
        temporary_result(self.emitter, plan)
    }
}

impl Intrinsic<'_, '_, '_, ()> {
    /// Checks the arguments and emits the statement.
    pub fn emit(self) -> Result<()> {
        let plan = plan_intrinsic(self.emitter, &self.request, false)?;
        statement(self.emitter, plan)
    }
}

impl<R> fmt::Debug for Intrinsic<'_, '_, '_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(self.request.name)
            .field("arguments", &self.request.arguments)
            .finish_non_exhaustive()
    }
}
