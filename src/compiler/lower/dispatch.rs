//! Where each operation is lowered.

use cranelift_codegen::ir::{InstBuilder, condcodes::IntCC};

use super::addressing::{array_element, coordinate_of, shape_extents};
use super::context::{Context, Lowered};
use super::embox::{embox, optional_box, rebox, rebox_assumed_rank};
use super::numbers::{compare_with, either};
use super::operands::{condition, integer_result, pair, scalar, word};
use super::{
    aggregates, boxes, calls, complex, conversions, fast_paths, frame, inquiry, integers, loops,
};
use super::{math, memory, polymorphism, procedures, reals, regions, runtime_calls, transfer};
use crate::clif::heap::free_object;
use crate::compiler::fir::{Opcode::*, Operation};
use crate::error::{Result, ensure, error};

pub fn lower(cx: &mut Context, operation: &Operation) -> Result<()> {
    let results = match operation.opcode {
        If => return regions::if_else(cx, operation),
        DoLoop => return loops::do_loop(cx, operation),
        IterateWhile => return loops::iterate_while(cx, operation),
        // Most results were computed in place, and then there is nothing to do.
        SaveResult if cx.frame.saved_in_place.contains(&operation.first()?) => return Ok(()),
        Store | SaveResult => match operation.operands[..] {
            [value, to, ..] => return memory::store(cx, value, to),
            _ => return Err(error!(InvalidFir, "it needs a value and an address")),
        },
        Copy => return memory::copy_object(cx, operation),
        MemMove => return memory::copy_bytes(cx, operation),
        CharConvert => return memory::convert_characters(cx, operation),
        FreeMem => {
            let address = super::operands::address(cx, operation.first()?)?;
            let address = crate::clif::memory::resolve(cx.f, address);
            return free_object(cx.f, address);
        }
        StackRestore => {
            let mark = super::operands::address(cx, operation.first()?)?;
            let mark = crate::clif::memory::resolve(cx.f, mark);
            frame::release_to(cx, Some(mark));
            return Ok(());
        }
        Check => {
            let is_wrong = condition(cx, operation.first()?)?;
            let shown = super::operands::indices(cx, &operation.operands[1..])?;
            return cx.f.fail_if(is_wrong, operation.text("message")?, &shown);
        }
        Call => call(cx, operation)?,
        Dispatch => polymorphism::binding(cx, operation)
            .and_then(|code| calls::call_indirectly(cx, operation, code))?,
        ShapeExtents => shape_extents(cx, operation)?,
        BoxDims => inquiry::box_dimension(cx, operation)?,
        UnboxChar => {
            let (address, length) = pair(cx, operation.first()?)?;
            let length =
                operation.results.last().map(|result| integer_result(cx, length.into(), *result));
            [Ok(Lowered::Scalar(address))].into_iter().chain(length).collect::<Result<_>>()?
        }
        _ => {
            return expression(cx, operation)
                .and_then(|value| cx.define(operation.result()?, value));
        }
    };
    cx.define_all(&operation.results, results)
}

fn call(cx: &mut Context, operation: &Operation) -> Result<Vec<Lowered>> {
    let Some(name) = operation.optional_text("callee") else {
        return scalar(cx, operation.first()?)
            .and_then(|code| calls::call_indirectly(cx, operation, code));
    };
    if let Some(intrinsic) = name.strip_prefix("llvm.") {
        return math::llvm_intrinsic(cx, intrinsic, operation);
    }
    if cx.symbols.options.optimise
        && let Some(results) = fast_paths::fast_path(cx, operation, name)?
    {
        return Ok(results);
    }
    runtime_calls::call_named(cx, operation, name)
}

/// An operation with one result.
fn expression(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    match operation.opcode {
        Constant => conversions::literal(cx, operation),
        Undefined => Ok(Lowered::Undefined),
        ZeroBits | Absent => aggregates::zero(cx, operation),
        AssumedSizeExtent => Ok(Lowered::Constant(-1)),
        StringLiteral => aggregates::string(cx, operation),
        Shape | ShapeShift | Shift | Slice | FieldIndex => Ok(Lowered::Deferred),
        Identity => cx.get(operation.first()?).cloned(),
        Declare => memory::declare(cx, operation),

        Alloca => memory::alloca(cx, operation),
        AllocMem => memory::allocmem(cx, operation).map(Lowered::Scalar),
        StackSave => Ok(frame::mark(cx).map_or(Lowered::Constant(0), Lowered::Scalar)),
        Load => memory::load(cx, operation),
        AddressOf => procedures::address_of(cx, operation.text("symbol")?),
        ArrayCoor => array_element(cx, operation),
        CoordinateOf => coordinate_of(cx, operation),
        InsertValue | InsertOnRange => aggregates::insert(cx, operation),
        ExtractValue => aggregates::extract(cx, operation),

        Embox => optional_box(cx, operation, embox),
        Target => super::in_place::target(cx, operation),
        Apart => super::in_place::apart(cx, operation),
        Rebox => optional_box(cx, operation, rebox),
        ReboxAssumedRank => optional_box(cx, operation, rebox_assumed_rank),
        EmboxChar => {
            let [address, length] = operation.exactly()?;
            Ok(Lowered::Pair(scalar(cx, address)?, word(cx, length)?))
        }
        BoxCharLen => Ok(Lowered::Scalar(pair(cx, operation.first()?)?.1)),
        EmboxProc => procedures::embox_procedure(cx, operation),
        BoxAddr => inquiry::base_address(cx, operation.first()?),
        IsPresent => inquiry::is_present(cx, operation.first()?),
        Inquire(inquiry) => inquiry::inquire(cx, operation, inquiry),
        IsAssumedSizeExtent => word(cx, operation.first()?)
            .map(|it| Lowered::Scalar(compare_with(cx.f, IntCC::Equal, it, u128::MAX))),
        TypeDesc => Ok(boxes::type_info(cx, operation.ty("in_type")?)?
            .map_or(Lowered::Constant(0), Lowered::Scalar)),

        Convert | ConvertUnsigned => conversions::convert(cx, operation),
        Bitcast => conversions::bitcast(cx, operation),
        Choose => choose(cx, operation),

        Integer(operator) => integers::integer_binary(cx, operation, operator).map(Lowered::Scalar),
        Logical(logic) => integers::logical_binary(cx, operation, logic).map(Lowered::Scalar),
        IntegerAbs | LeadingZeros | TrailingZeros | PopCount => {
            let [x] = integers::integers(cx, operation)?;
            Ok(Lowered::Scalar(match operation.opcode {
                LeadingZeros => cx.f.ins().clz(x),
                TrailingZeros => cx.f.ins().ctz(x),
                PopCount => cx.f.ins().popcnt(x),
                _ => integers::magnitude(cx.f, x),
            }))
        }
        IntegerPower => integers::integer_power(cx, operation),

        Real(operator) => {
            let (format, x, y) = reals::two_reals(cx, operation)?;
            reals::compute(cx, operator, format, x, y).map(Lowered::Scalar)
        }
        CompareReals => {
            let (format, x, y) = reals::two_reals(cx, operation)?;
            reals::compare_reals(cx, operation, format, x, y).map(Lowered::Scalar)
        }
        RealPower => reals::real_power(cx, operation),
        Classify => reals::classify(cx, operation),
        Math(function) => math::math(cx, operation, function),

        Complex(operator) => complex::complex_binary(cx, operation, operator),
        ComplexQuotient => complex::complex_quotient(cx, operation),
        ComplexNegate => complex::complex_negate(cx, operation),
        CompareComplexes => complex::compare_complexes(cx, operation),
        ComplexPower | ComplexIntegerPower => complex::complex_power(cx, operation),
        _ => Err(error!(InvalidFir, "it cannot stand here")),
    }
}

/// `arith.select`.
fn choose(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let [holds, yes, no] = operation.exactly()?;
    ensure!(
        cx.fir().type_of(yes) == cx.fir().type_of(no),
        InvalidFir,
        "its choices are of two types"
    );
    let holds = condition(cx, holds)?;
    let both = transfer::parts(cx, &[yes])?.into_iter().zip(transfer::parts(cx, &[no])?);
    let parts: Vec<_> = both.map(|(yes, no)| either(cx.f, holds, yes, no)).collect();
    transfer::assemble(cx, yes, &mut parts.into_iter())
}
