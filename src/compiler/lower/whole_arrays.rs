//! With `-O`, kernels take the place of the runtime's reductions, locations and MATMUL, wherever they
//! give the same result or the user has allowed another rounding.

use std::rc::Rc;

use cranelift_codegen::ir::condcodes::IntCC;

use super::boxes::original_view;
use super::context::{Boxed, Context, Lowered};
use super::numbers::compare_with;
use super::operands::scalar;
use crate::array::request::{check_conformance, kernel_array, kernel_scalar};
use crate::array::{Reduction, Request, compute_elements_as};
use crate::clif::Flag;
use crate::compiler::fir::{Opcode, Operation, ValueId};
use crate::table::{Computes, Entry};
use crate::{Attribute, Category, ElementType, Expression, Fold, Result, View};

#[rustfmt::skip]
const FOLDS: [Fold; 15] = [
    Fold::Sum, Fold::Product, Fold::Maxval, Fold::Minval, Fold::Norm2, Fold::Count, Fold::All, Fold::Any,
    Fold::Parity, Fold::Iall, Fold::Iany, Fold::Iparity, Fold::Maxloc, Fold::Minloc, Fold::Findloc,
];

/// A call's operands, by the names that its entry has for them.
struct Given<'g> {
    call: &'g Operation,
    entry: Entry,
}

impl Given<'_> {
    fn get(&self, name: &str) -> Option<ValueId> {
        let position = self.entry.parameters().iter().position(|it| it.name() == name)?;
        self.call.operands.get(position).copied()
    }

    /// Of a box that is sure to be there.
    fn view(&self, cx: &Context, name: &str) -> Option<Rc<View>> {
        original_view(cx, self.get(name)?).ok()?
    }

    /// With none, it is not known whether it is there.
    fn optional_view(&self, cx: &Context, name: &str) -> Option<Option<Rc<View>>> {
        match self.get(name).map(|it| cx.get(it)) {
            None | Some(Ok(Lowered::Box(Boxed::Absent))) => Some(None),
            _ => self.view(cx, name).map(Some),
        }
    }

    /// It is 0 if the entry has no such parameter.
    fn constant(&self, cx: &Context, name: &str) -> Option<i64> {
        match self.get(name).map(|it| cx.get(it)) {
            None => Some(0),
            Some(Ok(Lowered::Constant(number))) => Some(*number as i64),
            _ => None,
        }
    }

    /// The type and the rank that the result's descriptor was declared with.
    fn result(&self, cx: &Context) -> Option<(ElementType, usize)> {
        let variable = cx.fir().trace(self.get("result")?, |it| it.opcode == Opcode::Convert);
        let (ty, rank) =
            cx.types().declaration(cx.types().pointee(cx.fir().type_of(variable))).ok()?;
        Some((ty, rank?))
    }

    /// The program frees it, as it would the runtime's.
    fn give(&self, cx: &mut Context, result: &View) -> Result<Option<Vec<Lowered>>> {
        let descriptor = scalar(cx, self.call.first()?)?;
        cx.f.store_at(result, Attribute::Allocatable, descriptor).map(|_| Some(Vec::new()))
    }
}

fn is_floating(view: &View) -> bool {
    matches!(view.ty().category(), Category::Real | Category::Complex)
}

/// The results of a call, or `None` if it has to be made.
pub fn by_kernel(cx: &mut Context, call: &Operation, name: &str) -> Result<Option<Vec<Lowered>>> {
    let Some(intrinsic) = Computes::of(name) else { return Ok(None) };
    let given = || cx.unit.codegen.entry(name).map(|entry| Given { call, entry });
    let mut folds = FOLDS.into_iter().map(Reduction::Fold).chain([Reduction::DotProduct]);
    match (intrinsic, folds.find(|it| it.intrinsic() == intrinsic)) {
        (_, Some(reduction)) => given().and_then(|given| reduce(cx, &given, reduction)),
        (Computes::Matmul | Computes::MatmulTranspose, _) if !name.contains("Direct") => {
            given().and_then(|given| multiply(cx, &given, intrinsic == Computes::MatmulTranspose))
        }
        _ => Ok(None),
    }
}

fn reduce(cx: &mut Context, given: &Given, reduction: Reduction) -> Result<Option<Vec<Lowered>>> {
    let is_dot = reduction == Reduction::DotProduct;
    let (Some(array), Some(second), Some(mask), Some(target), Some(dim), Some(back)) = (
        given.view(cx, if is_dot { "x" } else { "array" }),
        given.optional_view(cx, "y"),
        given.optional_view(cx, "mask"),
        given.optional_view(cx, "target"),
        given.constant(cx, "dim"),
        given.constant(cx, "back"),
    ) else {
        return Ok(None);
    };
    let (second, mask, declared) = (second.as_deref(), mask.as_deref(), given.result(cx));
    let rounds = matches!(
        reduction,
        Reduction::DotProduct | Reduction::Fold(Fold::Sum | Fold::Product | Fold::Norm2)
    ) && (is_floating(&array) || second.is_some_and(is_floating));
    let arrays =
        Vec::from_iter([&*array].into_iter().chain(second).chain(mask.filter(|it| it.rank() > 0)));
    let has_dim = declared.is_some() && given.get("dim").is_some();
    let is_sound = arrays.iter().all(|it| it.rank() == array.rank().max(1))
        && mask.is_none_or(|it| it.ty().category() == Category::Logical)
        && target.iter().all(|it| {
            it.rank() == 0 && it.ty() == array.ty() && it.ty().category() != Category::Character
        })
        && match declared {
            // Flang gives ALL and ANY a DIM of 1 for a whole array of any rank.
            None => matches!((dim, &given.call.results[..]), (0 | 1, [_])),
            Some((_, rank)) if has_dim => {
                (1..=array.rank() as i64).contains(&dim) && rank + 1 == array.rank()
            }
            Some((_, rank)) => reduction.is_location() && rank == 1,
        };
    if !is_sound || rounds && !cx.symbols.options.reassociate {
        return Ok(None);
    }
    let result = match (declared, reduction, second) {
        (Some((ty, _)), ..) => ty,
        (_, Reduction::Fold(Fold::Count), _) => ElementType::INTEGER8,
        (.., Some(second)) => array.ty().combined_with(second.ty())?,
        _ => array.ty(),
    };
    let Ok(value) = target.map(|it| cx.f.get(&it)).transpose() else { return Ok(None) };
    let (dim, back) = (has_dim.then_some(dim.into()), Flag::Known(back != 0));
    let request = Request { reduction, array: &array, second, value, mask, dim, back, result };
    if !request.is_supported() {
        return Ok(None);
    }
    cx.locate(given.call);
    check_conformance(cx.f, reduction.intrinsic().name(), &arrays)?;
    if declared.is_some() {
        let result = kernel_array(cx.f, &request)?;
        return given.give(cx, &result);
    }
    let result = kernel_scalar(cx.f, &request)?;
    Ok(Some(vec![match (result.ty().category(), result.imaginary()) {
        (Category::Logical, _) => {
            Lowered::Scalar(compare_with(cx.f, IntCC::NotEqual, result.value(), 0))
        }
        (_, Some(imaginary)) => Lowered::Pair(result.value(), imaginary),
        (_, None) => Lowered::Scalar(result.value()),
    }]))
}

/// The kernel for reals reorders, and fuses.
fn multiply(cx: &mut Context, given: &Given, transposes: bool) -> Result<Option<Vec<Lowered>>> {
    let (Some(x), Some(y), Some((ty, rank))) =
        (given.view(cx, "x"), given.view(cx, "y"), given.result(cx))
    else {
        return Ok(None);
    };
    let first = if transposes { Expression::from(&*x).transpose() } else { (&*x).into() };
    let product = first.matmul(&*y);
    let is_allowed = cx.symbols.options.fast_math || !is_floating(&x) && !is_floating(&y);
    if !is_allowed
        || product.require_sound().is_err()
        || (product.ty(), product.rank()) != (ty, rank)
    {
        return Ok(None);
    }
    cx.locate(given.call);
    let result = compute_elements_as(cx.f, "MATMUL", &product, ty)?;
    given.give(cx, &result)
}
