//! From an intrinsic's arguments to a plan. Every error arises here, before anything is emitted.

use std::{cell::Cell, ops::RangeInclusive};

use cranelift_module::FuncId;

use super::check::{Check, Range};
use super::invoke::{Argument, Invocation, invocation};
use super::operand::{DataObject, bytes_of};
use super::{corrections::TOO_LARGE, operand, route::Kernel};
use crate::clif::index::require_index;
use crate::clif::symbols::require_machine;
use crate::clif::{Emitter, Index, Route, index, validate::require_open_block};
use crate::descriptor::{Actual, Components, Temporary, View};
use crate::error::{ErrorKind, Result, ensure, error};
use crate::layout::MAX_RANK;
use crate::types::{Category, ElementType};

/// What sets one intrinsic apart.
pub(super) type PlanFunction = for<'v> fn(&mut Planner<'v, '_, '_, '_>) -> Planned<'v>;

pub(super) type Planned<'v> = Result<(Work<'v>, Outcome<'v>)>;

/// A reference as the user wrote it.
pub(super) struct Request<'v> {
    pub name: &'static str,
    /// The standard's names for the arguments, with the required ones first.
    pub keywords: &'static [&'static str],
    pub plan: PlanFunction,
    pub arguments: Vec<(&'static str, Actual<'v>)>,
    pub lists: Vec<(&'static str, Vec<Index>)>,
    /// The operation of `REDUCE`, or why it could not be defined.
    pub operation: Cell<Option<Result<FuncId>>>,
    pub route: Option<Route>,
}

pub(super) struct Plan<'v> {
    pub name: &'static str,
    pub checks: Vec<Check<'v>>,
    pub work: Work<'v>,
    pub outcome: Outcome<'v>,
}

pub(super) enum Work<'v> {
    Runtime(Invocation<'v>),
    Kernel(Kernel<'v>),
    /// Any other generated loops, which give an array.
    Loops(Loops<'v>),
}

type Loops<'v> = Box<dyn FnOnce(&mut Emitter) -> Result<Temporary> + 'v>;

impl<'v> Work<'v> {
    pub fn loops(emit: impl FnOnce(&mut Emitter) -> Result<Temporary> + 'v) -> Self {
        Self::Loops(Box::new(emit))
    }
}

/// What is known of the result before the call. The rest is read from its descriptor.
pub(super) struct Outcome<'v> {
    pub ty: ElementType,
    /// An operand whose elements are like the result's, in length and dynamic type.
    pub like: Option<DataObject<'v>>,
    pub shape: Vec<Option<Index>>,
    pub components: Components,
}

impl<'v> Outcome<'v> {
    pub fn of(ty: ElementType, shape: impl IntoIterator<Item = impl Into<Option<Index>>>) -> Self {
        let shape = shape.into_iter().map(Into::into).collect();
        Self { ty, like: None, shape, components: Components::Shared }
    }

    pub fn like(
        operand: DataObject<'v>,
        shape: impl IntoIterator<Item = impl Into<Option<Index>>>,
    ) -> Self {
        Self { like: Some(operand), ..Self::of(operand.ty(), shape) }
    }

    /// Elements that the runtime copies from the operand, allocatable components and all.
    pub fn copied(
        operand: DataObject<'v>,
        shape: impl IntoIterator<Item = impl Into<Option<Index>>>,
    ) -> Self {
        Self { components: Components::Owned, ..Self::like(operand, shape) }
    }
}

pub(super) const ANY_RANK: RangeInclusive<usize> = 0..=MAX_RANK;
pub(super) const ARRAY: RangeInclusive<usize> = 1..=MAX_RANK;
pub(super) const SCALAR: RangeInclusive<usize> = 0..=0;

pub(super) struct Planner<'v, 'p, 'a, 'f> {
    pub f: &'p Emitter<'a, 'f>,
    pub request: &'v Request<'v>,
    checks: Vec<Check<'v>>,
}

pub(super) fn plan_intrinsic<'v>(
    f: &Emitter,
    request: &'v Request<'v>,
    as_scalar: bool,
) -> Result<Plan<'v>> {
    let mut planner = Planner { f, request, checks: Vec::new() };
    let name = request.name;
    let (work, outcome) = planner.plan(as_scalar).map_err(|error| error.within(name))?;
    let mut checks = planner.checks;
    if matches!(work, Work::Runtime(_)) {
        checks.retain(|check| !matches!(check, Check::Range(range) if range.in_runtime));
    }
    Ok(Plan { name, checks, work, outcome })
}

impl<'v> Planner<'v, '_, '_, '_> {
    fn plan(&mut self, as_scalar: bool) -> Planned<'v> {
        let Request { keywords, plan, arguments, lists, .. } = self.request;
        require_open_block(self.f)?;
        require_machine(self.f, self.f.target())?;
        let given = arguments.iter().filter(|(_, actual)| *actual != Actual::Absent);
        for keyword in given.map(|(keyword, _)| keyword).chain(lists.iter().map(|list| &list.0)) {
            ensure!(
                keywords.contains(keyword),
                ArgumentCount,
                "there is no {keyword} argument; the arguments are {}",
                keywords.join(", ")
            );
        }
        let (work, outcome) = plan(self)?;
        let like = outcome.like.unwrap_or(DataObject::Index(outcome.ty, 0.into()));
        self.require_size(&outcome.shape, like)?;
        if as_scalar {
            let (rank, ty) = (outcome.shape.len(), outcome.ty);
            let remedy = "it cannot be a `Scalar`: call `temporary` before `emit`";
            ensure!(rank == 0, Rank, "the result has rank {rank}, so {remedy}");
            ensure!(ty.c_type().is_ok(), ArgumentType, "the result is of {ty}, so {remedy}");
        }
        Ok((work, outcome))
    }

    fn actual(&self, keyword: &str) -> Actual<'v> {
        let found = self.request.arguments.iter().find(|(given, _)| *given == keyword);
        found.map_or(Actual::Absent, |(_, actual)| *actual)
    }

    /// An argument of one of these ranks. See [`Emitter::operand`] for `context`.
    pub fn optional(
        &mut self,
        keyword: &str,
        context: ElementType,
        ranks: RangeInclusive<usize>,
    ) -> Result<Option<DataObject<'v>>> {
        let operand = operand::operand(self.f, self.actual(keyword), context);
        let Some(operand) = operand.map_err(|error| error.within(keyword))? else {
            return Ok(None);
        };
        let expected = || match (*ranks.start(), *ranks.end()) {
            (0, 0) => "be a scalar".into(),
            (1, MAX_RANK) => "be an array".into(),
            (low, high) if low == high => format!("have rank {low}"),
            (low, high) => format!("have a rank from {low} to {high}"),
        };
        let rank = operand.rank();
        ensure!(ranks.contains(&rank), Rank, "{keyword} must {}, but has rank {rank}", expected());
        if let DataObject::View(view) = operand {
            view.require_shape(keyword)?;
            self.checks.push(Check::Extents(view));
        }
        Ok(Some(operand))
    }

    pub fn required(
        &mut self,
        keyword: &str,
        context: ElementType,
        ranks: RangeInclusive<usize>,
    ) -> Result<DataObject<'v>> {
        self.optional(keyword, context, ranks)?
            .ok_or_else(|| error!(ArgumentCount, "{keyword} cannot be absent"))
    }

    /// A required argument that the builder takes as a view.
    pub fn view(&mut self, keyword: &str, ranks: RangeInclusive<usize>) -> Result<&'v View> {
        match self.required(keyword, ElementType::INTEGER4, ranks)? {
            DataObject::View(view) => Ok(view),
            _ => Err(error!(ArgumentType, "{keyword} must be a view")),
        }
    }

    pub fn logical(
        &mut self,
        keyword: &str,
        ranks: RangeInclusive<usize>,
    ) -> Result<Option<DataObject<'v>>> {
        let operand = self.optional(keyword, ElementType::LOGICAL4, ranks)?;
        operand.iter().try_for_each(|operand| require_type(keyword, operand.ty(), LOGICAL))?;
        Ok(operand)
    }

    /// An argument whose elements stand among the array's, and so have its type and length.
    pub fn companion(
        &mut self,
        keyword: &'static str,
        array: &View,
        ranks: RangeInclusive<usize>,
    ) -> Result<Option<DataObject<'v>>> {
        let ty = array.ty();
        let Some(operand) = self.optional(keyword, ty, ranks)? else { return Ok(None) };
        ensure!(operand.ty() == ty, ArgumentType, "{keyword} is of {}, not {ty}", operand.ty());
        let message = format!("{keyword} has elements of {{}} bytes, where {{}} are needed");
        let sizes = Range::equal(bytes_of(self.f, operand), array.element_size(), message);
        self.check(ErrorKind::ArgumentType, sizes)?;
        if let DataObject::View(view) = operand {
            let message = format!("{keyword} has the type code {{}}, where {{}} is needed");
            let codes = Range::equal(view.type_code(), array.type_code(), message);
            self.check(ErrorKind::ArgumentType, codes)?;
            let (given, needed) = (view.type_info(), array.type_info());
            if given != 0.into() && needed != 0.into() {
                self.checks.push(Check::DerivedType(keyword, given, needed));
            }
        }
        Ok(Some(operand))
    }

    /// A list of indices as it was given, and with its constants seen through.
    pub fn list(&self, keyword: &str) -> Result<Option<(&'v [Index], Vec<Index>)>> {
        let found = self.request.lists.iter().rfind(|(given, _)| *given == keyword);
        let Some((_, list)) = found else { return Ok(None) };
        let checked = list.iter().map(|index| require_index(self.f, keyword, *index));
        Ok(Some((list, checked.collect::<Result<_>>()?)))
    }

    /// An argument that the builder takes as an [`Index`].
    pub fn index(&self, keyword: &str) -> Result<Option<Index>> {
        let index = match self.actual(keyword) {
            Actual::Constant(number) => number.into(),
            Actual::C(value) => value.scalar()?.into(),
            _ => return Ok(None),
        };
        require_index(self.f, keyword, index).map(Some)
    }

    /// `DIM`. The runtime takes 0 for absent, and ignores it in places, so it is always checked.
    pub fn dim(&mut self, rank: usize) -> Result<Option<Index>> {
        let Some(dim) = self.index("DIM")? else { return Ok(None) };
        let message = format!("DIM={{}} is out of range for an array of rank {rank}");
        let range = Range { high: Some((rank as i64).into()), ..Range::at_least(dim, 1, message) };
        self.check(ErrorKind::OutOfBounds, range).map(|()| Some(dim))
    }

    /// The integer type that `KIND` selects.
    pub fn kind(&self) -> Result<ElementType> {
        let kind = self.index("KIND")?.and_then(Index::constant).unwrap_or(4);
        let ty = ElementType::new(Category::Integer, kind as u8).map_err(|e| e.within("KIND"))?;
        self.f.target().layout(&ty.c_type()?).map(|_| ty)
    }

    /// `MASK`, which conforms to the array.
    pub fn mask(&mut self, array: &View) -> Result<Option<DataObject<'v>>> {
        let mask = self.logical("MASK", ANY_RANK)?;
        if let Some(mask) = mask {
            self.conform("MASK", mask, DataObject::View(array).shape(), true)?;
        }
        Ok(mask)
    }

    pub fn check(&mut self, kind: ErrorKind, range: Range) -> Result<()> {
        range.settle(kind).map(|check| self.checks.extend(check))
    }

    /// Refuses a result of this shape, with elements like the operand's, if constants show that it
    /// cannot be addressed. Otherwise that is tested at run time.
    pub fn require_size(&self, shape: &[Option<Index>], like: DataObject) -> Result<()> {
        let mut factors = shape.iter().copied().chain([Some(bytes_of(self.f, like))]);
        let size = factors.try_fold(1_i128, |size, factor| {
            Some(size.saturating_mul(factor?.constant()?.max(0).into()))
        });
        let fits = |size| i64::try_from(size).is_ok_and(|size| index::fits(self.f, size));
        ensure!(size.is_none_or(fits), Limit, "{TOO_LARGE}");
        Ok(())
    }

    /// Requires a scalar, or an array of this shape wherever the shape is known.
    pub fn conform(
        &mut self,
        keyword: &str,
        operand: DataObject,
        shape: Vec<impl Into<Option<Index>>>,
        in_runtime: bool,
    ) -> Result<()> {
        let (rank, expected) = (operand.rank(), shape.len());
        ensure!(
            rank == 0 || rank == expected,
            Shape,
            "{keyword} has rank {rank}, where rank {expected} or a scalar is needed"
        );
        for (dimension, (extent, expected)) in (1..).zip(operand.shape().into_iter().zip(shape)) {
            let Some(expected) = expected.into() else { continue };
            let message =
                format!("{keyword} has extent {{}} in dimension {dimension}, where {{}} is needed");
            let range = Range::equal(extent, expected, message).in_runtime(in_runtime);
            self.check(ErrorKind::Shape, range)?;
        }
        Ok(())
    }

    /// The checked call of a runtime entry, named without its prefix, for operands of `subject`.
    pub fn runtime(
        &self,
        entry: &str,
        subject: impl std::fmt::Display,
        arguments: &[(&'static str, Option<Argument<'v>>)],
    ) -> Result<Work<'v>> {
        ensure!(
            self.request.route != Some(Route::Kernel),
            Unsupported,
            "there is no kernel for {subject}; leave the route to Flang's runtime"
        );
        invocation(self.f, entry, arguments).map(Work::Runtime).map_err(|error| {
            match error.kind() {
                ErrorKind::UnknownEntry => {
                    error!(UnsupportedType, "Flang's runtime does not compute it for {subject}")
                }
                _ => error,
            }
        })
    }
}

pub(super) const LOGICAL: &[Category] = &[Category::Logical];

pub(super) fn require_type(keyword: &str, ty: ElementType, allowed: &[Category]) -> Result<()> {
    let names = || allowed.iter().map(|category| category.name().to_lowercase());
    ensure!(
        allowed.contains(&ty.category()),
        ArgumentType,
        "{keyword} must be of type {}, but is of {ty}",
        names().collect::<Vec<_>>().join(" or ")
    );
    Ok(())
}

/// The shape without dimension `dim`, which is in range. Little of it is known if `dim` is not.
pub(super) fn without(shape: impl IntoIterator<Item = Index>, dim: Index) -> Vec<Option<Index>> {
    let extents = (1..).zip(shape);
    match dim {
        Index::Constant(dim) => extents.filter(|(d, _)| *d != dim).map(|(_, e)| Some(e)).collect(),
        Index::Value(_) => extents.skip(1).map(|_| None).collect(),
    }
}
