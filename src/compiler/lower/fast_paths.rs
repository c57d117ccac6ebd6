//! With `-O`, generated code takes the place of the runtime's commonest calls. It gives the same
//! results, and leaves to the runtime whatever turns out to be unusual, errors included.

use std::rc::Rc;

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types::*};
use target_lexicon::Architecture;

use super::boxes::original_view;
use super::calls::call_with;
use super::context::{Boxed, Context, Lowered};
use super::frame::scratch;
use super::labels::Label;
use super::numbers::{compare_with, resize};
use super::operands::{scalar, word};
use super::runtime_calls::call_named;
use super::transfer::parts;
use crate::array::{
    Reduction, Request, in_order, request::check_conformance, request::kernel_scalar,
};
use crate::clif::Flag;
use crate::clif::control::branch;
use crate::clif::define::helper;
use crate::clif::index::{compare, or};
use crate::clif::memory::read;
use crate::compiler::analysis::Rules;
use crate::compiler::fir::{Opcode, Operation, Type, ValueId};
use crate::intrinsics::corrections::{Declared, RuntimeCall};
use crate::table::Computes;
use crate::{CValue, Category, Descriptor, ElementType, Emitter, Fold, Result, View};

#[rustfmt::skip]
const FOLDS: [(Computes, Fold); 12] = [
    (Computes::Sum, Fold::Sum), (Computes::Product, Fold::Product), (Computes::Maxval, Fold::Maxval),
    (Computes::Minval, Fold::Minval), (Computes::Norm2, Fold::Norm2), (Computes::Count, Fold::Count),
    (Computes::All, Fold::All), (Computes::Any, Fold::Any), (Computes::Parity, Fold::Parity),
    (Computes::IAll, Fold::Iall), (Computes::IAny, Fold::Iany), (Computes::IParity, Fold::Iparity),
];

/// The results of a call, or `None` if it has to be made.
pub fn fast_path(cx: &mut Context, call: &Operation, entry: &str) -> Result<Option<Vec<Lowered>>> {
    match (entry, &call.operands[..], &call.results[..]) {
        ("_FortranAAssign", &[to, from, _, _], []) => assign(cx, call, to, from),
        ("_FortranAInitialize", &[object, _, _], []) => {
            Ok(needs_no_initialisation(cx, object)?.then(Vec::new))
        }
        ("_FortranACharacterCompareScalar1", &[x, y, m, n], [_]) => {
            compare_characters(cx, call, [x, y], [m, n]).map(Some)
        }
        (_, _, [_]) if let Some(intrinsic) = Computes::of(entry) => reduction(cx, call, intrinsic),
        _ => Ok(None),
    }
}

/// What a function that the module has once does in an entry's place.
#[derive(Clone, Copy)]
enum Task {
    Assign,
    /// Assigns a scalar to an array.
    Fill,
    Sum,
    DotProduct,
}

/// Calls the function for a task, type and rank. It takes the entry's arguments, and passes them on
/// in an unusual case.
fn call_task(
    cx: &mut Context,
    call: &Operation,
    task: Task,
    ty: ElementType,
    rank: usize,
) -> Result<Option<Vec<Lowered>>> {
    let entry = cx.unit.codegen.entry(call.text("callee")?)?;
    let plan = cx.unit.codegen.plan(&entry.prototype())?;
    let name = format!("fortlift.fast.{}.{}.{rank}", task as u8, ty.kind());
    let function = helper(cx.f, &name, &plan.signature(), |f, given| {
        let results: Vec<_> = plan.signature().returns.iter().map(|it| it.value_type).collect();
        let by_runtime = |f: &mut Emitter| {
            let (arguments, declared) =
                (given.iter().copied().map(CValue::from).collect(), [Declared::default(); 5]);
            let result = RuntimeCall { entry: &entry, plan: &plan, arguments, declared: &declared }
                .emit(f)?;
            result.into_iter().map(CValue::scalar).collect()
        };
        let first = f.load(&Descriptor::new(given[0], ty, rank))?;
        if let Task::Sum = task {
            let (sum, is_finite) = in_order::sum(f, &first)?;
            return branch(f, is_finite, &results, |_| Ok(vec![sum]), by_runtime);
        }
        let second =
            f.load(&Descriptor::new(given[1], ty, if let Task::Fill = task { 0 } else { rank }))?;
        // An array that is not allocated, or shapes that differ.
        let nulls = [&first, &second].map(|view| (IntCC::Equal, view.base.base.into(), 0.into()));
        let extents = first.shape().zip(second.shape()).map(|(m, n)| (IntCC::NotEqual, m, n));
        let is_unusual =
            nulls.into_iter().chain(extents).fold(Flag::Known(false), |any, (how, a, b)| {
                let here = compare(f, how, a, b);
                or(f, any, here)
            });
        branch(f, is_unusual, &results, by_runtime, |f| match task {
            Task::DotProduct => Ok(vec![in_order::dot_product(f, &first, &second)?]),
            _ => f.assign_elements(&first, &(&second).into()).map(|()| Vec::new()),
        })
    })?;
    call_with(cx, call, &call.operands, Rules::C, |cx, _, arguments| {
        cx.f.call(function, &plan, arguments)
    })
    .map(Some)
}

/// Between numbers or logical values of one type.
fn assign(
    cx: &mut Context,
    call: &Operation,
    to: ValueId,
    from: ValueId,
) -> Result<Option<Vec<Lowered>>> {
    use Category::{Character, Derived, Unlimited};
    let (fir, Some(value)) = (cx.fir(), original_view(cx, from)?) else { return Ok(None) };
    let Some(variable) = fir.definition(to).filter(|it| it.opcode == Opcode::Convert) else {
        return Ok(None);
    };
    let boxed = fir.types.pointee(fir.type_of(variable.first()?));
    let Type::Box { .. } = fir.types[boxed] else { return Ok(None) };
    let (ty, rank) = fir.types.declaration(boxed)?;
    match (ty.category(), value.element_size().constant(), rank) {
        (Character | Derived | Unlimited, ..) => Ok(None),
        (_, Some(size @ ..=16), Some(rank @ 1..))
            if value.ty() == ty && [0, rank].contains(&value.rank()) =>
        {
            // As integers, all bits are kept, and one kernel serves every type of a size.
            let bits = ElementType::new(Category::Integer, size as u8)?;
            call_task(
                cx,
                call,
                if value.rank() == 0 { Task::Fill } else { Task::Assign },
                bits,
                rank,
            )
        }
        _ => Ok(None),
    }
}

/// Flang has the runtime initialise the result of any function of derived type.
fn needs_no_initialisation(cx: &Context, object: ValueId) -> Result<bool> {
    let &Lowered::Box(Boxed::Viewed { ty, .. }) = cx.get(object)? else { return Ok(false) };
    let declared = cx.unit.type_declaration(cx.types().object_element(ty));
    Ok(!cx.types().is_polymorphic(ty) && declared.is_some_and(|info| info.has("no_init")))
}

/// The first characters decide most comparisons.
fn compare_characters(
    cx: &mut Context,
    call: &Operation,
    texts: [ValueId; 2],
    lengths: [ValueId; 2],
) -> Result<Vec<Lowered>> {
    let (m, n) = (word(cx, lengths[0])?, word(cx, lengths[1])?);
    // An empty text may have no memory.
    let (texts, spare) = ([scalar(cx, texts[0])?, scalar(cx, texts[1])?], scratch(cx, 1)?);
    let f = &mut *cx.f;
    let (shorter, longer) = (f.ins().smin(m, n), f.ins().smax(m, n));
    let has_first = compare_with(f, IntCC::SignedGreaterThan, shorter, 0);
    let [x, y]: [Value; 2] = texts.map(|address| {
        let address = f.ins().select(has_first, address, spare);
        let code = read(f, I8, address);
        resize(f, code, I32, false)
    });
    let order = f.ins().isub(x, y);
    let (differ, are_all) =
        (compare_with(f, IntCC::NotEqual, order, 0), compare_with(f, IntCC::Equal, longer, 1));
    let decide = f.ins().bor(differ, are_all);
    let (decided, join) = (f.ins().band(has_first, decide), Label::new(f, &[I32]));
    join.jump_if(f, decided, &[order])?;
    let result = call_named(cx, call, call.text("callee")?)?;
    cx.define_all(&call.results, result)?;
    let result = parts(cx, &call.results)?;
    Ok(vec![Lowered::Scalar(join.join(cx.f, &result)?[0])])
}

/// An array, and its mask or a second vector.
type Operands = (Rc<View>, Option<Rc<View>>);

/// Those of a total reduction, if all are known to be there.
fn reduction_operands(
    cx: &Context,
    call: &Operation,
    intrinsic: Computes,
) -> Result<Option<Operands>> {
    // Flang gives ALL and ANY a DIM of 1 for a whole array of any rank.
    let is_total = |dim| Ok::<_, crate::Error>(matches!(cx.get(dim)?, Lowered::Constant(0 | 1)));
    let other = match (intrinsic, &call.operands[..]) {
        (Computes::DotProduct, &[_, other, _, _]) => Some(other),
        (_, &[_, _, _, dim]) if is_total(dim)? => None,
        (_, &[_, _, _, dim, mask]) if is_total(dim)? => {
            (!matches!(cx.get(mask)?, Lowered::Box(Boxed::Absent))).then_some(mask)
        }
        _ => return Ok(None),
    };
    let array = original_view(cx, call.first()?)?;
    Ok(match other {
        Some(other) => array.zip(original_view(cx, other)?.map(Some)),
        None => array.map(|array| (array, None)),
    })
}

fn reduction(
    cx: &mut Context,
    call: &Operation,
    intrinsic: Computes,
) -> Result<Option<Vec<Lowered>>> {
    let reduction = match intrinsic {
        Computes::DotProduct => Reduction::DotProduct,
        _ if let Some((_, fold)) = FOLDS.iter().find(|(known, _)| *known == intrinsic) => {
            Reduction::Fold(*fold)
        }
        _ => return Ok(None),
    };
    let Some((array, other)) = reduction_operands(cx, call, intrinsic)? else { return Ok(None) };
    let other = other.as_deref();
    let is_floating =
        |view: &View| matches!(view.ty().category(), Category::Real | Category::Complex);
    let rounds = !matches!(intrinsic, Computes::Maxval | Computes::Minval)
        && (is_floating(&array) || other.is_some_and(is_floating));
    if rounds && !cx.symbols.options.reassociate {
        return reduction_in_order(cx, call, intrinsic, &array, other);
    }
    let (second, mask) =
        if intrinsic == Computes::DotProduct { (other, None) } else { (None, other) };
    let result = match (intrinsic, second) {
        (Computes::Count, _) => ElementType::INTEGER8,
        (_, Some(second)) => array.ty().combined_with(second.ty())?,
        _ => array.ty(),
    };
    let (value, dim, back) = (None, None, Flag::Known(false));
    let request = Request { reduction, array: &array, second, value, mask, dim, back, result };
    let arrays: Vec<&View> =
        [&*array].into_iter().chain(second).chain(mask.filter(|it| it.rank() > 0)).collect();
    let is_sound = arrays.iter().all(|it| it.rank() == array.rank())
        && mask.is_none_or(|it| it.ty().category() == Category::Logical);
    if !(is_sound && request.is_supported()) {
        return Ok(None);
    }
    cx.locate(call);
    check_conformance(cx.f, intrinsic.name(), &arrays)?;
    let result = kernel_scalar(cx.f, &request)?;
    Ok(Some(vec![match (result.ty().category(), result.imaginary()) {
        (Category::Logical, _) => {
            Lowered::Scalar(compare_with(cx.f, IntCC::NotEqual, result.value(), 0))
        }
        (_, Some(imaginary)) => Lowered::Pair(result.value(), imaginary),
        (_, None) => Lowered::Scalar(result.value()),
    }]))
}

/// A real SUM or DOT_PRODUCT that rounds exactly as the runtime's does. A vector kernel adds in
/// another order, which can change any digit of a sum whose terms cancel.
fn reduction_in_order(
    cx: &mut Context,
    call: &Operation,
    intrinsic: Computes,
    array: &View,
    other: Option<&View>,
) -> Result<Option<Vec<Lowered>>> {
    // Only 22's rounding has been compared, and on other machines the runtime fuses its products.
    let is_known = cx.unit.codegen.runtime().is_some_and(|runtime| runtime.version() == 22)
        && cx.f.target().triple().architecture == Architecture::X86_64;
    let (ty, rank) = (array.ty(), array.rank());
    let task = match (intrinsic, other) {
        _ if !is_known || ![ElementType::REAL4, ElementType::REAL8].contains(&ty) => {
            return Ok(None);
        }
        (Computes::Sum, None) if rank > 0 => Task::Sum,
        (Computes::DotProduct, Some(other)) if (other.ty(), other.rank(), rank) == (ty, 1, 1) => {
            Task::DotProduct
        }
        _ => return Ok(None),
    };
    call_task(cx, call, task, ty, rank)
}
