//! Reductions and locations: the intrinsics that both the runtime and the kernels compute.

use super::builder::{Intrinsic, intrinsic};
use super::check::Range;
use super::invoke::{Argument, object};
use super::operand::{Operand, flag_of, scalar_of, view_of};
use super::planner::{
    ARRAY, Form, LOGICAL, Outcome, Planned, Planner, SCALAR, Work, require_type, without,
};
use crate::clif::{Emitter, Flag, Index, Route, index::widen};
use crate::descriptor::{Actual, Scalar, Temporary, View};
use crate::error::{ErrorKind, Result, ensure};
use crate::kernels::{Fold, Reduction, Request};
use crate::types::Category::{Character, Complex, Integer, Logical, Real, Unsigned};
use crate::types::{Category, ElementType};

const NUMERIC: &[Category] = &[Integer, Unsigned, Real, Complex];
const ORDERED: &[Category] = &[Integer, Unsigned, Real, Character];
const BITS: &[Category] = &[Integer, Unsigned];
const INTRINSIC: &[Category] = &[Integer, Unsigned, Real, Complex, Character, Logical];

/// How one reduction maps to the runtime's entries.
struct Family {
    reduction: Reduction,
    types: &'static [Category],
    /// The entry without `DIM`, where `{type}` and `{kind}` stand for the array's. The one with
    /// `DIM` is this up to the first `{` or `_`, and then `Dim`.
    entry: &'static str,
}

/// Entries that exist for every numeric type that the runtime computes with.
const ANY_NUMBER: &str = "Sum{type}{kind}";

macro_rules! reductions {
    ($($(#[$doc:meta])* $method:ident -> $result:ty = $name:literal $keywords:tt,
        $reduction:ident $(($fold:ident))?, $types:expr, $entry:literal;)*) => {
        impl<'a, 'f> Emitter<'a, 'f> {$(
            $(#[$doc])*
            pub fn $method<'e>(&'e mut self, array: &'e View) -> Intrinsic<'e, 'a, 'f, $result> {
                const FAMILY: Family =
                    Family { reduction: Reduction::$reduction $((Fold::$fold))?, types: $types, entry: $entry };
                static FORM: Form =
                    Form { name: $name, keywords: &$keywords, plan: |p| reduction(p, &FAMILY) };
                intrinsic(self, &FORM, &[array.into()])
            }
        )*}
    };
}

reductions! {
    /// `SUM(ARRAY [, DIM, MASK])`.
    sum -> Scalar = "SUM" ["ARRAY", "DIM", "MASK"], Fold(Sum), NUMERIC, "Sum{type}{kind}";
    /// `PRODUCT(ARRAY [, DIM, MASK])`.
    product -> Scalar = "PRODUCT" ["ARRAY", "DIM", "MASK"],
        Fold(Product), NUMERIC, "Product{type}{kind}";
    /// `MAXVAL(ARRAY [, DIM, MASK])`. For characters, ask for a [`temporary`](Intrinsic::temporary).
    maxval -> Scalar = "MAXVAL" ["ARRAY", "DIM", "MASK"],
        Fold(Maxval), ORDERED, "Maxval{type}{kind}";
    /// `MINVAL(ARRAY [, DIM, MASK])`. For characters, ask for a [`temporary`](Intrinsic::temporary).
    minval -> Scalar = "MINVAL" ["ARRAY", "DIM", "MASK"],
        Fold(Minval), ORDERED, "Minval{type}{kind}";
    /// `IALL(ARRAY [, DIM, MASK])`.
    iall -> Scalar = "IALL" ["ARRAY", "DIM", "MASK"], Fold(Iall), BITS, "IAll{kind}";
    /// `IANY(ARRAY [, DIM, MASK])`.
    iany -> Scalar = "IANY" ["ARRAY", "DIM", "MASK"], Fold(Iany), BITS, "IAny{kind}";
    /// `IPARITY(ARRAY [, DIM, MASK])`.
    iparity -> Scalar = "IPARITY" ["ARRAY", "DIM", "MASK"], Fold(Iparity), BITS, "IParity{kind}";
    /// `NORM2(X [, DIM])`.
    norm2 -> Scalar = "NORM2" ["X", "DIM"], Fold(Norm2), &[Real], "Norm2_{kind}";
    /// `COUNT(MASK [, DIM, KIND])`.
    count -> Scalar = "COUNT" ["ARRAY", "DIM", "KIND"], Fold(Count), LOGICAL, "Count";
    /// `ALL(MASK [, DIM])`.
    all -> Scalar = "ALL" ["ARRAY", "DIM"], Fold(All), LOGICAL, "All";
    /// `ANY(MASK [, DIM])`.
    any -> Scalar = "ANY" ["ARRAY", "DIM"], Fold(Any), LOGICAL, "Any";
    /// `PARITY(MASK [, DIM])`.
    parity -> Scalar = "PARITY" ["ARRAY", "DIM"], Fold(Parity), LOGICAL, "Parity";
    /// `MAXLOC(ARRAY [, DIM, MASK, KIND, BACK])`.
    maxloc -> Temporary = "MAXLOC" ["ARRAY", "DIM", "MASK", "KIND", "BACK"],
        Maxloc, ORDERED, "Maxloc{type}{kind}";
    /// `MINLOC(ARRAY [, DIM, MASK, KIND, BACK])`.
    minloc -> Temporary = "MINLOC" ["ARRAY", "DIM", "MASK", "KIND", "BACK"],
        Minloc, ORDERED, "Minloc{type}{kind}";
}

impl<'a, 'f> Emitter<'a, 'f> {
    /// `FINDLOC(ARRAY, VALUE [, DIM, MASK, KIND, BACK])`.
    pub fn findloc<'e>(
        &'e mut self,
        array: &'e View,
        value: impl Into<Actual<'e>>,
    ) -> Intrinsic<'e, 'a, 'f, Temporary> {
        const FAMILY: Family =
            Family { reduction: Reduction::Findloc, types: INTRINSIC, entry: "Findloc" };
        static FORM: Form = Form {
            name: "FINDLOC",
            keywords: &["ARRAY", "VALUE", "DIM", "MASK", "KIND", "BACK"],
            plan: |p| reduction(p, &FAMILY),
        };
        intrinsic(self, &FORM, &[array.into(), value.into()])
    }

    /// `DOT_PRODUCT(VECTOR_A, VECTOR_B)`, of any two numeric types or two logical ones.
    pub fn dot_product<'e>(
        &'e mut self,
        a: &'e View,
        b: &'e View,
    ) -> Intrinsic<'e, 'a, 'f, Scalar> {
        static FORM: Form =
            Form { name: "DOT_PRODUCT", keywords: &["VECTOR_A", "VECTOR_B"], plan: dot_product };
        intrinsic(self, &FORM, &[a.into(), b.into()])
    }
}

pub(super) fn run_kernel<R>(
    f: &mut Emitter,
    kernel: Kernel,
    run: impl FnOnce(&mut Emitter, &Request) -> Result<R>,
) -> Result<R> {
    let mask = kernel.mask.map(|mask| view_of(f, mask)).transpose()?;
    let request = Request {
        mask: mask.as_deref(),
        value: kernel.value.map(|value| scalar_of(f, value)).transpose()?,
        back: kernel.back.map_or(Ok(Flag::Known(false)), |back| flag_of(f, back))?,
        dim: kernel.request.dim.map(|dim| widen(f, dim)),
        ..kernel.request
    };
    run(f, &request)
}

/// A request for a kernel, and the operands that must be emitted to complete it.
#[derive(Clone, Copy)]
pub(super) struct Kernel<'v> {
    request: Request<'v>,
    mask: Option<Operand<'v>>,
    value: Option<Operand<'v>>,
    back: Option<Operand<'v>>,
}

impl<'v> Kernel<'v> {
    fn new(reduction: Reduction, array: &'v View, dim: Option<Index>, result: ElementType) -> Self {
        let (second, value, mask, back) = (None, None, None, Flag::Known(false));
        let request = Request { reduction, array, second, value, mask, dim, back, result };
        Self { request, mask: None, value: None, back: None }
    }

    fn is_supported(&self) -> bool {
        // Only the types count here, so any value can stand in.
        let value = self.value.map(|value| Scalar::new(value.ty(), self.request.array.base.base));
        let mask = match self.mask {
            Some(Operand::View(mask)) => Some(mask),
            _ => None,
        };
        Request { value, mask, ..self.request }.is_supported()
    }
}

impl<'v> Planner<'v, '_, '_, '_> {
    /// The preferred route if it can do the work, else the other, unless the call names its route.
    fn choose(
        &self,
        kernel: Kernel<'v>,
        runtime: impl FnOnce() -> Result<Work<'v>>,
    ) -> Result<Work<'v>> {
        let named = self.request.route;
        if named == Some(Route::Runtime) || !kernel.is_supported() {
            return runtime();
        }
        let codegen = self.f.codegen;
        if named.unwrap_or(codegen.route) == Route::Kernel || codegen.runtime().is_none() {
            return Ok(Work::Kernel(kernel));
        }
        Ok(runtime().unwrap_or(Work::Kernel(kernel)))
    }

    /// An entry that switches on the type at run time aborts on one that it was built without. The
    /// entries for one type each show which those are.
    fn require_instance(&self, pattern: &str, ty: ElementType) -> Result<()> {
        self.runtime(&instance(pattern, ty), ty, &[("array", Some(Argument::Zero))]).map(drop)
    }
}

/// The name of the entry for one type.
fn instance(pattern: &str, ty: ElementType) -> String {
    let category = ty.category();
    let kind = if matches!(category, Character | Logical) { "" } else { &ty.kind().to_string() };
    // These return through a pointer, and exist for every kind.
    let prefix = if category == Complex { "Cpp" } else { "" };
    let name = pattern.replace("{type}", &format!("{category:?}")).replace("{kind}", kind);
    format!("{prefix}{name}")
}

fn reduction<'v>(p: &mut Planner<'v, '_, '_, '_>, family: &Family) -> Planned<'v> {
    let keywords = p.request.form.keywords;
    let array = p.view(keywords[0], ARRAY)?;
    let ty = array.ty();
    require_type(keywords[0], ty, family.types)?;
    let (dim, mask, back) = (p.dim(array.rank())?, p.mask(array)?, p.logical("BACK", SCALAR)?);
    let value = keywords.contains(&"VALUE").then(|| sought(p, ty)).transpose()?;
    let kind = keywords.contains(&"KIND").then(|| p.kind()).transpose()?;

    let shape = match dim {
        Some(dim) => without(array.shape(), dim),
        None if family.reduction.is_location() => vec![Some((array.rank() as i64).into())],
        None => Vec::new(),
    };
    let outcome = match kind {
        Some(kind) => Outcome::of(kind, shape),
        None => Outcome::like(Operand::View(array), shape),
    };
    let kernel =
        Kernel { mask, value, back, ..Kernel::new(family.reduction, array, dim, outcome.ty) };
    let work = p.choose(kernel, || by_runtime(p, family, kernel))?;
    Ok((work, outcome))
}

/// The runtime's call for the same operands as a kernel's.
fn by_runtime<'v>(
    p: &Planner<'v, '_, '_, '_>,
    family: &Family,
    operands: Kernel<'v>,
) -> Result<Work<'v>> {
    let Kernel { request: Request { array, dim, result, .. }, mask, value, back } = operands;
    let (ty, is_location) = (array.ty(), family.reduction.is_location());
    // Flang drops a vector's `DIM` too, and the two entries can round differently.
    let dim = dim.filter(|_| is_location || array.rank() > 1);
    let stem = family.entry.split(['{', '_']).next().unwrap_or_default();
    let entry = match (dim, value) {
        (None, None) => instance(family.entry, ty),
        (None, Some(_)) => stem.into(),
        (Some(_), _) => format!("{stem}Dim"),
    };
    if (dim.is_some() || value.is_some()) && NUMERIC.contains(&ty.category()) {
        let pattern = if is_location { ANY_NUMBER } else { family.entry };
        let mut types = [ty].into_iter().chain(value.map(|value| value.ty()));
        types.try_for_each(|ty| p.require_instance(pattern, ty))?;
    }
    // `SumDim` aborts on an unsigned type. Only an ordering tells its bits from a signed one's.
    let is_ordering = family.types.contains(&Character);
    let passed = match (ty.category(), dim) {
        (Unsigned, Some(_)) if !is_ordering => ElementType::new(Integer, ty.kind())?,
        _ => ty,
    };
    // The count of a whole array comes back as an `INTEGER(8)`.
    let has_kind =
        is_location || (family.reduction == Reduction::Fold(Fold::Count) && dim.is_some());
    let arguments = [
        ("array", Some(Argument::Widened(array, passed))),
        ("target", object(value)),
        ("dim", object(dim.map(Operand::integer))),
        ("mask", object(mask)),
        ("kind", object(has_kind.then(|| Operand::integer(i64::from(result.kind()))))),
        ("back", object(back)),
    ];
    p.runtime(&entry, ty, &arguments)
}

/// The `VALUE` of `FINDLOC`, which can be compared with an element.
fn sought<'v>(p: &mut Planner<'v, '_, '_, '_>, element: ElementType) -> Result<Operand<'v>> {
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
    let work = p.choose(kernel, || {
        for operand in
            [x.ty(), y.ty()].into_iter().filter(|other| *other != ty && ty.category() != Logical)
        {
            p.require_instance(ANY_NUMBER, operand)?;
        }
        let arguments = [("x", object(Operand::View(x))), ("y", object(Operand::View(y)))];
        p.runtime(&instance("DotProduct{type}{kind}", ty), ty, &arguments)
    })?;
    Ok((work, Outcome::of(ty, [None; 0])))
}
