//! With `-O`, generated code takes the place of the runtime's commonest calls. It gives the same
//! results, and leaves to the runtime whatever turns out to be unusual, errors included.

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types::*};

use super::boxes::original_view;
use super::calls::call_with;
use super::context::{Boxed, Context, Lowered};
use super::frame::scratch;
use super::labels::Label;
use super::numbers::{compare_with, resize};
use super::operands::{index, scalar};
use super::runtime_calls::call_named;
use super::transfer::parts;
use crate::clif::control::{continue_in, either};
use crate::clif::define::helper;
use crate::clif::index::{compare, materialize, or};
use crate::clif::memory::read;
use crate::clif::{Address, Flag};
use crate::compiler::analysis::Rules;
use crate::compiler::fir::{Opcode, Operation, Type, ValueId};
use crate::{CValue, Category, Descriptor, ElementType, Emitter, Result};

/// The results of a call, or `None` if it has to be made.
pub fn fast_path(cx: &mut Context, call: &Operation, entry: &str) -> Result<Option<Vec<Lowered>>> {
    match (entry, &call.operands[..], &call.results[..]) {
        ("_FortranAAssign", &[to, from, _, _], []) if call.has("may_overlap") => {
            assign(cx, call, to, from)
        }
        ("_FortranAInitialize", &[object, _, _], []) => {
            Ok(needs_no_initialisation(cx, object)?.then(Vec::new))
        }
        ("_FortranACharacterCompareScalar1", &[x, y, m, n], [_]) => {
            compare_characters(cx, call, [x, y], [m, n]).map(Some)
        }
        _ if cx.frame.is_rare => Ok(None),
        _ => super::whole_arrays::by_kernel(cx, call, entry),
    }
}

/// Calls the module's one function that copies arrays of a type and a rank, which may overlap. It takes
/// the entry's arguments, and passes them on in an unusual case.
fn call_copy(
    cx: &mut Context,
    call: &Operation,
    ty: ElementType,
    rank: usize,
) -> Result<Vec<Lowered>> {
    let entry = cx.unit.codegen.entry(call.text("callee")?)?;
    let plan = cx.unit.codegen.plan(&entry.prototype())?;
    let name = format!("fortlift.assign.{}.{rank}", ty.kind());
    let function = helper(cx.f, &name, &plan.signature(), |f, given| {
        let by_runtime = |f: &mut Emitter| {
            let arguments = Vec::from_iter(given.iter().copied().map(CValue::from));
            f.call(entry.symbol(), &plan, &arguments).map(drop)
        };
        let first = f.load(&Descriptor::new(given[0], ty, rank))?;
        let second = f.load(&Descriptor::new(given[1], ty, rank))?;
        // An array that is not allocated, or shapes that differ.
        let nulls = [&first, &second].map(|view| (IntCC::Equal, view.base.base.into(), 0.into()));
        let extents = first.shape().zip(second.shape()).map(|(m, n)| (IntCC::NotEqual, m, n));
        let is_unusual =
            nulls.into_iter().chain(extents).fold(Flag::Known(false), |any, (how, a, b)| {
                let here = compare(f, how, a, b);
                or(f, any, here)
            });
        either(f, is_unusual, by_runtime, |f| f.assign_elements(&first, &(&second).into()))?;
        Ok(Vec::new())
    })?;
    call_with(cx, call, &call.operands, Rules::C, |cx, _, arguments| {
        cx.f.call(function, &plan, arguments)
    })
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
        (_, Some(size @ ..=16), Some(rank @ 1..)) if (value.ty(), value.rank()) == (ty, rank) => {
            // As integers, all bits are kept, and one kernel serves every type of a size.
            call_copy(cx, call, ElementType::new(Category::Integer, size as u8)?, rank).map(Some)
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

/// A text of 2 to 8 characters as a number, which orders as the text does. Its halves may overlap.
fn sort_key(f: &mut Emitter, text: Value, length: i64) -> Value {
    let half = if length < 4 { I16 } else { I32 };
    let [first, last] = [0, length - i64::from(half.bytes())].map(|offset| {
        let codes = read(f, half, Address::from(text).plus(offset));
        let codes = if f.target().is_big_endian() { codes } else { f.ins().bswap(codes) };
        resize(f, codes, I64, false)
    });
    let first = f.ins().ishl_imm_u(first, 32);
    f.ins().bor(first, last)
}

/// Short texts of one length compare as numbers. Of the others, the first characters decide most.
fn compare_characters(
    cx: &mut Context,
    call: &Operation,
    texts: [ValueId; 2],
    lengths: [ValueId; 2],
) -> Result<Vec<Lowered>> {
    let lengths = [index(cx, lengths[0])?, index(cx, lengths[1])?];
    let [m, n] = lengths.map(|length| materialize(cx.f, length));
    // An empty text may have no memory.
    let (texts, spare) = ([scalar(cx, texts[0])?, scalar(cx, texts[1])?], scratch(cx, 1)?);
    let f = &mut *cx.f;
    let join = Label::new(f, &[I32]);
    if let Some(length) =
        lengths.iter().filter_map(|it| it.constant()).find(|it| (2..=8).contains(it))
    {
        let (unequal, lengths_differ) = (Label::new(f, &[]), f.ins().icmp(IntCC::NotEqual, m, n));
        unequal.jump_if(f, lengths_differ, &[])?;
        let [x, y] = texts.map(|text| sort_key(f, text, length));
        let [after, before] =
            [IntCC::UnsignedGreaterThan, IntCC::UnsignedLessThan].map(|it| f.ins().icmp(it, x, y));
        let order = f.ins().isub(after, before);
        let order = resize(f, order, I32, true);
        join.jump(f, &[order])?;
        continue_in(f, unequal.block);
    }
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
    let decided = f.ins().band(has_first, decide);
    join.jump_if(f, decided, &[order])?;
    let result = call_named(cx, call, call.text("callee")?)?;
    cx.define_all(&call.results, result)?;
    let result = parts(cx, &call.results)?;
    Ok(vec![Lowered::Scalar(join.join(cx.f, &result)?[0])])
}
