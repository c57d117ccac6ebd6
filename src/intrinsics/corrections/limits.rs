//! Results that the runtime lets overflow. It allocates a size that has wrapped and writes past it,
//! and it cuts a position or a count down to the result's kind.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, Value, types};

use super::RuntimeCall;
use crate::call::failure::report;
use crate::clif::control::{branch, counted_loop, seldom};
use crate::clif::index::{
    add, compare, integer, materialize, max, require_index, select, subtract,
};
use crate::clif::{Emitter, Flag, Index, heap::free_temporary};
use crate::descriptor::any_rank::{fold_dimensions, read_dimension, read_rank};
use crate::descriptor::stored::{descriptor_slot, read_descriptor, read_field};
use crate::descriptor::temporary::{adopt_result, contiguous_view};
use crate::descriptor::{Descriptor, element, elements::fold_integers};
use crate::error::Result;
use crate::layout::{Field, MAX_RANK};
use crate::table::{Computes, Role};
use crate::types::{Category, ElementType};

pub(in crate::intrinsics) const TOO_LARGE: &str =
    "the size of the result overflows the address space";

/// One factor of a result's size in bytes. Each names a parameter of the entry.
#[derive(Clone, Copy)]
enum Factor {
    /// The number of elements of the largest of these operands.
    Elements(&'static [&'static str]),
    /// The number of elements, less one dimension.
    Lines(&'static str, Along),
    ElementSize(&'static str),
    Number(&'static str),
    /// The product of the elements of an integer vector.
    Numbers(&'static str),
    /// The size of the largest number. That is exact enough, since no machine can allocate even a
    /// thirty-second of its address space.
    Widest,
}

#[derive(Clone, Copy)]
enum Along {
    Dim,
    First,
    Last,
}

fn factors(intrinsic: Computes, call: &RuntimeCall) -> &'static [Factor] {
    use {Along::*, Computes::*, Factor::*};
    let has = |name| call.position(name).is_some();
    match intrinsic {
        _ if !call.allocates() => &[],
        Adjustl | Adjustr => &[Elements(&["string"]), ElementSize("string")],
        Index | LenTrim | Scan | Verify => {
            &[Elements(&["string", "substring", "set", "back"]), Widest]
        }
        Repeat => &[Number("ncopies"), ElementSize("string")],
        Transfer if has("size") => &[Number("size"), ElementSize("mold")],
        Cshift | Eoshift | Pack | Transfer => {
            &[Elements(&["source", "vector"]), ElementSize("source")]
        }
        Transpose => &[Elements(&["matrix"]), ElementSize("matrix")],
        Unpack => &[Elements(&["mask"]), ElementSize("vector")],
        Spread => &[Elements(&["source"]), Number("ncopies"), ElementSize("source")],
        Reshape => &[Numbers("shape"), ElementSize("source")],
        Matmul => &[Lines("x", Last), Lines("y", First), Widest],
        MatmulTranspose => &[Lines("x", First), Lines("y", First), Widest],
        _ if !has("dim") => &[],
        _ if has("kind") => &[Lines("array", Dim), Widest],
        _ => &[Lines("array", Dim), ElementSize("array")],
    }
}

/// Reports a result that is too large to address. Its size is worked out as a real number, which
/// sixteen factors of 63 bits cannot overflow.
pub(super) fn check_size(f: &mut Emitter, intrinsic: Computes, call: &RuntimeCall) -> Result<()> {
    let mut size = None;
    for factor in factors(intrinsic, call) {
        if let Some(factor) = evaluate(f, *factor, call)? {
            size = Some(size.map_or(factor, |size| f.ins().fmul(size, factor)));
        }
    }
    let Some(size) = size else { return Ok(()) };
    let limit = f.ins().f64const(2_f64.powi(62));
    let too_large = Flag::Value(f.ins().fcmp(FloatCC::GreaterThan, size, limit));
    report(f, too_large, &format!("{}: {TOO_LARGE}", intrinsic.name()), &[])
}

fn evaluate(f: &mut Emitter, factor: Factor, call: &RuntimeCall) -> Result<Option<Value>> {
    let real = |f: &mut Emitter, number| f.ins().fcvt_from_sint(types::F64, number);
    Ok(match factor {
        Factor::Widest => Some(f.ins().f64const(32.0)),
        Factor::Number(name) => call.value(name).map(|number| real(f, number)),
        Factor::ElementSize(name) => call.value(name).map(|descriptor| {
            let size = read_field(f, descriptor, Field::ElementLength);
            real(f, size)
        }),
        Factor::Elements(names) => {
            let mut most = None;
            for name in names {
                let Some(array) = call.descriptor(name) else { continue };
                let is_present = match call.role(name) {
                    Some(Role::OptionalDescriptor) => compare(f, IntCC::NotEqual, array.address, 0),
                    _ => Flag::Known(true),
                };
                let all = |f: &mut Emitter| Ok(vec![count(f, &array, (-1).into())?]);
                let none = |f: &mut Emitter| Ok(vec![f.ins().f64const(0.0)]);
                let elements = branch(f, is_present, &[types::F64], all, none)?[0];
                most = Some(most.map_or(elements, |most| f.ins().fmax(most, elements)));
            }
            most
        }
        Factor::Lines(name, along) => {
            let Some(array) = call.descriptor(name) else { return Ok(None) };
            let dim = match along {
                Along::Dim => call.value("dim").map_or(0.into(), Index::from),
                Along::First => 1.into(),
                Along::Last => read_rank(f, &array),
            };
            let skipped = subtract(f, dim, 1);
            Some(count(f, &array, skipped)?)
        }
        Factor::Numbers(name) => {
            let vector = call.descriptor(name);
            let vector = vector.filter(|vector| vector.element.ty.category() == Category::Integer);
            vector.map(|vector| product(f, &vector)).transpose()?
        }
    })
}

/// The product of all extents but the one at that position, as a real number.
fn count(f: &mut Emitter, array: &Descriptor, skipped: Index) -> Result<Value> {
    let (rank, one) = (read_rank(f, array), f.ins().f64const(1.0));
    let step = |f: &mut Emitter, position: Index, count: Value| {
        let (extent, is_skipped) = (
            read_dimension(f, array.address, position).extent,
            compare(f, IntCC::Equal, position, skipped),
        );
        let extent = select(f, is_skipped, 1, extent);
        times(f, count, extent)
    };
    if let Index::Constant(rank) = rank {
        return Ok((0..rank).fold(one, |count, position| step(f, position.into(), count)));
    }
    Ok(counted_loop(f, rank, &[one], |f, at, count| Ok(vec![step(f, at.into(), count[0])]))?[0])
}

fn product(f: &mut Emitter, vector: &Descriptor) -> Result<Value> {
    let (view, one) = (read_descriptor(f, vector, 1), f.ins().f64const(1.0));
    fold_integers(f, &view, one, |f, product, number| times(f, product, number.into()))
}

fn times(f: &mut Emitter, real: Value, whole: Index) -> Value {
    let whole = materialize(f, whole);
    let factor = f.ins().fcvt_from_sint(types::F64, whole);
    f.ins().fmul(real, factor)
}

/// Reports a position or a count that the result's kind cannot hold. Only an operand that is longer
/// than the kind's `HUGE` can give one, and then the entry is first called for kind 8.
pub(super) fn check_kind(f: &mut Emitter, intrinsic: Computes, call: &RuntimeCall) -> Result<()> {
    let Some(given) = call.value("kind").filter(|_| call.allocates()) else { return Ok(()) };
    let kind = require_index(f, "KIND", given.into())?;
    let huge = [1, 2, 4].into_iter().fold(Index::from(i64::MAX), |huge, narrow| {
        let is_narrow = compare(f, IntCC::Equal, kind, narrow);
        select(f, is_narrow, (1_i64 << (8 * narrow - 1)) - 1, huge)
    });
    let longest = match (call.descriptor("array"), call.value("string")) {
        _ if huge == i64::MAX.into() => return Ok(()),
        (Some(array), _) => {
            fold_dimensions(f, &array, [0.into()], |f, _, d, [most]| [max(f, most, d.extent)])?[0]
        }
        (_, Some(string)) => {
            // The position of an empty substring can be one past the end.
            let length = read_field(f, string, Field::ElementLength);
            add(f, length, 1)
        }
        _ => return Ok(()),
    };
    let is_long = compare(f, IntCC::SignedGreaterThan, longest, huge);
    seldom(f, is_long, |f| {
        let (mut wide, result) = (call.clone(), descriptor_slot(f, MAX_RANK));
        wide.replace("result", result);
        wide.replace("kind", integer(f, 8.into(), f.type_of(given)));
        wide.emit_plain(f)?;
        let count = f.element_count_of(&Descriptor::assumed_rank(result, ElementType::INTEGER8))?;
        let (base, contents) =
            (adopt_result(f, result)?, element::contents(f, &ElementType::INTEGER8.into()));
        let (numbers, zero) =
            (contiguous_view(f, base, contents, &[count]), f.ins().iconst(types::I64, 0));
        let most = fold_integers(f, &numbers, zero, |f, most, number| f.ins().smax(most, number))?;
        free_temporary(f, base)?;
        let (too_large, name) =
            (compare(f, IntCC::SignedGreaterThan, most, huge), intrinsic.name());
        let message =
            format!("{name}: the result {{}} does not fit in INTEGER({{}}); give a larger KIND");
        report(f, too_large, &message, &[most.into(), kind])
    })
}
