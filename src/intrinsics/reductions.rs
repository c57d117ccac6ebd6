//! Reductions and locations: the intrinsics that both the runtime and the kernels compute.

use super::builder::{Intrinsic, intrinsics};
use super::invoke::{Argument, object};
use super::planner::{
    ARRAY, LOGICAL, Outcome, Planned, Planner, SCALAR, Work, require_type, without,
};
use super::{check::Range, operand::DataObject, route::Kernel};
use crate::array::{Fold, Reduction, Request};
use crate::descriptor::{Actual, Scalar, Temporary, View};
use crate::error::{ErrorKind, Result, ensure};
use crate::table::Computes;
use crate::types::Category::{Character, Complex, Integer, Logical, Real, Unsigned};
use crate::types::{Category, ElementType};

const NUMERIC: &[Category] = &[Integer, Unsigned, Real, Complex];
const ORDERED: &[Category] = &[Integer, Unsigned, Real, Character];
const BITS: &[Category] = &[Integer, Unsigned];
const INTRINSIC: &[Category] = &[Integer, Unsigned, Real, Complex, Character, Logical];

intrinsics! {
    /// `SUM(ARRAY [, DIM, MASK])`.
    sum(array: &'e View) -> Scalar =
        "SUM" ["ARRAY", "DIM", "MASK"], |p| fold(p, Fold::Sum, NUMERIC);
    /// `PRODUCT(ARRAY [, DIM, MASK])`.
    product(array: &'e View) -> Scalar =
        "PRODUCT" ["ARRAY", "DIM", "MASK"], |p| fold(p, Fold::Product, NUMERIC);
    /// `MAXVAL(ARRAY [, DIM, MASK])`. For characters, ask for a [`temporary`](Intrinsic::temporary).
    maxval(array: &'e View) -> Scalar =
        "MAXVAL" ["ARRAY", "DIM", "MASK"], |p| fold(p, Fold::Maxval, ORDERED);
    /// `MINVAL(ARRAY [, DIM, MASK])`. For characters, ask for a [`temporary`](Intrinsic::temporary).
    minval(array: &'e View) -> Scalar =
        "MINVAL" ["ARRAY", "DIM", "MASK"], |p| fold(p, Fold::Minval, ORDERED);
    /// `IALL(ARRAY [, DIM, MASK])`.
    iall(array: &'e View) -> Scalar =
        "IALL" ["ARRAY", "DIM", "MASK"], |p| fold(p, Fold::Iall, BITS);
    /// `IANY(ARRAY [, DIM, MASK])`.
    iany(array: &'e View) -> Scalar =
        "IANY" ["ARRAY", "DIM", "MASK"], |p| fold(p, Fold::Iany, BITS);
    /// `IPARITY(ARRAY [, DIM, MASK])`.
    iparity(array: &'e View) -> Scalar =
        "IPARITY" ["ARRAY", "DIM", "MASK"], |p| fold(p, Fold::Iparity, BITS);
    /// `NORM2(X [, DIM])`.
    norm2(array: &'e View) -> Scalar = "NORM2" ["X", "DIM"], |p| fold(p, Fold::Norm2, &[Real]);
    /// `COUNT(MASK [, DIM, KIND])`.
    count(array: &'e View) -> Scalar =
        "COUNT" ["ARRAY", "DIM", "KIND"], |p| fold(p, Fold::Count, LOGICAL);
    /// `ALL(MASK [, DIM])`.
    all(array: &'e View) -> Scalar = "ALL" ["ARRAY", "DIM"], |p| fold(p, Fold::All, LOGICAL);
    /// `ANY(MASK [, DIM])`.
    any(array: &'e View) -> Scalar = "ANY" ["ARRAY", "DIM"], |p| fold(p, Fold::Any, LOGICAL);
    /// `PARITY(MASK [, DIM])`.
    parity(array: &'e View) -> Scalar =
        "PARITY" ["ARRAY", "DIM"], |p| fold(p, Fold::Parity, LOGICAL);
    /// `MAXLOC(ARRAY [, DIM, MASK, KIND, BACK])`.
    maxloc(array: &'e View) -> Temporary =
        "MAXLOC" ["ARRAY", "DIM", "MASK", "KIND", "BACK"], |p| reduction(p, Reduction::Fold(Fold::Maxloc), ORDERED);
    /// `MINLOC(ARRAY [, DIM, MASK, KIND, BACK])`.
    minloc(array: &'e View) -> Temporary =
        "MINLOC" ["ARRAY", "DIM", "MASK", "KIND", "BACK"], |p| reduction(p, Reduction::Fold(Fold::Minloc), ORDERED);
    /// `FINDLOC(ARRAY, VALUE [, DIM, MASK, KIND, BACK])`.
    findloc(array: &'e View, value: impl Into<Actual<'e>>) -> Temporary =
        "FINDLOC" ["ARRAY", "VALUE", "DIM", "MASK", "KIND", "BACK"],
        |p| reduction(p, Reduction::Fold(Fold::Findloc), INTRINSIC);
    /// `DOT_PRODUCT(VECTOR_A, VECTOR_B)`, of any two numeric types or two logical ones.
    dot_product(a: &'e View, b: &'e View) -> Scalar =
        "DOT_PRODUCT" ["VECTOR_A", "VECTOR_B"], dot_product;
}

impl<'v> Planner<'v, '_, '_, '_> {
    /// An entry that switches on the type at run time aborts on one that it was built without. The
    /// entries for one type each show which those are.
    fn require_instance(&self, intrinsic: Computes, ty: ElementType) -> Result<()> {
        self.runtime(&intrinsic.entry_for(&[ty]), ty, &[("array", Some(Argument::Zero))]).map(drop)
    }
}

fn fold<'v>(p: &mut Planner<'v, '_, '_, '_>, fold: Fold, types: &[Category]) -> Planned<'v> {
    reduction(p, Reduction::Fold(fold), types)
}

fn reduction<'v>(
    p: &mut Planner<'v, '_, '_, '_>,
    reduction: Reduction,
    types: &[Category],
) -> Planned<'v> {
    let keywords = p.request.keywords;
    let array = p.view(keywords[0], ARRAY)?;
    let ty = array.ty();
    require_type(keywords[0], ty, types)?;
    let (dim, mask, back) = (p.dim(array.rank())?, p.mask(array)?, p.logical("BACK", SCALAR)?);
    let value = keywords.contains(&"VALUE").then(|| sought(p, ty)).transpose()?;
    let kind = keywords.contains(&"KIND").then(|| p.kind()).transpose()?;

    let shape = match dim {
        Some(dim) => without(array.shape(), dim),
        None if reduction.is_location() => vec![Some((array.rank() as i64).into())],
        None => Vec::new(),
    };
    let outcome = match kind {
        Some(kind) => Outcome::of(kind, shape),
        None => Outcome::like(DataObject::View(array), shape),
    };
    let kernel = Kernel { mask, value, back, ..Kernel::new(reduction, array, dim, outcome.ty) };
    let work = p.choose(kernel.if_supported(), || by_runtime(p, kernel))?;
    Ok((work, outcome))
}

/// The runtime's call for the same operands as a kernel's.
fn by_runtime<'v>(p: &Planner<'v, '_, '_, '_>, operands: Kernel<'v>) -> Result<Work<'v>> {
    let Kernel { request: Request { reduction, array, dim, result, .. }, mask, value, back } =
        operands;
    let (ty, is_location) = (array.ty(), reduction.is_location());
    // Flang drops a vector's `DIM` too, and the two entries can round differently.
    let dim = dim.filter(|_| is_location || array.rank() > 1);
    let intrinsic = reduction.intrinsic();
    let entry =
        dim.map_or_else(|| intrinsic.entry_for(&[ty]), |_| format!("{}Dim", intrinsic.stem()));
    if (dim.is_some() || value.is_some()) && NUMERIC.contains(&ty.category()) {
        // `SUM` has an entry for every numeric type that the runtime computes with.
        let like = if is_location { Computes::Sum } else { intrinsic };
        let mut types = [ty].into_iter().chain(value.map(|value| value.ty()));
        types.try_for_each(|ty| p.require_instance(like, ty))?;
    }
    // `SumDim` aborts on an unsigned type. Only an ordering tells its bits from a signed one's.
    let is_ordering = is_location || matches!(intrinsic, Computes::Maxval | Computes::Minval);
    let passed = match (ty.category(), dim) {
        (Unsigned, Some(_)) if !is_ordering => ElementType::new(Integer, ty.kind())?,
        _ => ty,
    };
    // The count of a whole array comes back as an `INTEGER(8)`.
    let has_kind = is_location || (reduction == Reduction::Fold(Fold::Count) && dim.is_some());
    let arguments = [
        ("array", Some(Argument::Widened(array, passed))),
        ("target", object(value)),
        ("dim", object(dim.map(DataObject::integer))),
        ("mask", object(mask)),
        ("kind", object(has_kind.then(|| DataObject::integer(i64::from(result.kind()))))),
        ("back", object(back)),
    ];
    p.runtime(&entry, ty, &arguments)
}

/// The `VALUE` of `FINDLOC`, which can be compared with an element.
fn sought<'v>(p: &mut Planner<'v, '_, '_, '_>, element: ElementType) -> Result<DataObject<'v>> {
    // A constant need not fit in an element.
    let context = if element.category() == Logical { Ok(element) } else { widest(element) };
    let value = p.required("VALUE", context?, SCALAR)?;
    let ty = value.ty();
    let comparable = match (element.category(), ty.category()) {
        (Character, _) => ty == element,
        (Unsigned, other) | (other, Unsigned) => other == Unsigned,
        _ => element.combined_with(ty).is_ok(),
    };
    ensure!(comparable, ArgumentType, "a VALUE of {ty} cannot be compared with {element}");
    Ok(value)
}

fn widest(ty: ElementType) -> Result<ElementType> {
    ElementType::new(if ty.category() == Unsigned { Unsigned } else { Integer }, 8)
}

fn dot_product<'v>(p: &mut Planner<'v, '_, '_, '_>) -> Planned<'v> {
    let (x, y) = (p.view("VECTOR_A", 1..=1)?, p.view("VECTOR_B", 1..=1)?);
    let ty = x.ty().combined_with(y.ty())?;
    for (a, b) in x.shape().zip(y.shape()) {
        let message = "VECTOR_A has {} elements, but VECTOR_B has {}";
        p.check(ErrorKind::Shape, Range::equal(a, b, message.into()).in_runtime(true))?;
    }
    let mut kernel = Kernel::new(Reduction::DotProduct, x, None, ty);
    kernel.request.second = Some(y);
    let work = p.choose(kernel.if_supported(), || {
        for operand in
            [x.ty(), y.ty()].into_iter().filter(|other| *other != ty && ty.category() != Logical)
        {
            p.require_instance(Computes::Sum, operand)?;
        }
        let arguments = [("x", object(DataObject::View(x))), ("y", object(DataObject::View(y)))];
        p.runtime(&Computes::DotProduct.entry_for(&[ty]), ty, &arguments)
    })?;
    Ok((work, Outcome::of(ty, [None; 0])))
}
