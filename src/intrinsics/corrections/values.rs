//! Reductions that the runtime gets wrong. Each fault shows in its result, and only such a result is
//! computed again. The runtime's `REDUCE` does that for any rank, `DIM` and `MASK`, in array element
//! order, with an operation that is generated here.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};
use cranelift_module::FuncId;

use super::RuntimeCall;
use crate::abi::Float;
use crate::call::{CValue, pieces::write_c_value};
use crate::clif::control::{branch, counted_loop, when};
use crate::clif::heap::free_temporary;
use crate::clif::index::{compare, integer, materialize, multiply, or, subtract};
use crate::clif::memory::{read, stack, write};
use crate::clif::names::require_entry;
use crate::clif::symbols::{call_function, function_address, signature};
use crate::clif::{Address, Emitter, Flag, Index, define::helper, float_type, integer_type};
use crate::descriptor::stored::{descriptor_slot, read_field};
use crate::descriptor::{Actual, Descriptor, Dimension, Scalar, temporary::adopt_result};
use crate::error::{Result, error};
use crate::intrinsics::by_name::{emit_entry, prepare_in_order, read_result};
use crate::kernel::pattern;
use crate::layout::{Field, MAX_RANK};
use crate::table::{Computes, Entry, Role};
use crate::types::{Category, ElementType};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fault {
    /// An infinity in Kahan's sum makes its correction NaN, as in `SUM([HUGE, HUGE, 1])`.
    InfiniteSum,
    /// Without `DIM`, runtime 19 adds kind 16 as C's `long double`.
    NarrowSum,
    /// `PRODUCT` stops at a zero, and so misses a later sign, infinity or NaN.
    ZeroProduct,
    /// `NORM2` divides one infinity by another.
    InfiniteNorm,
    /// `MINVAL` of no `INTEGER(16)` elements is -1.
    EmptyMinval,
}

/// One fault of one type's entry.
#[derive(Clone, Copy)]
struct Correction {
    fault: Fault,
    ty: ElementType,
    has_dim: bool,
}

/// Every type that some fault concerns.
fn suspect_types() -> impl Iterator<Item = ElementType> {
    let floating = [Category::Real, Category::Complex].into_iter().flat_map(|category| {
        [4, 8, 10, 16].into_iter().filter_map(move |kind| ElementType::new(category, kind).ok())
    });
    floating.chain([ElementType::INTEGER16])
}

fn reducer(f: &Emitter, has_dim: bool) -> Result<Entry> {
    require_entry(
        f,
        if has_dim { "_FortranAReduceDerivedTypeDim" } else { "_FortranAReduceDerivedType" },
    )
}

/// The entry that adds reals of a kind which Cranelift cannot.
fn adder(f: &Emitter, kind: u8) -> Result<Entry> {
    require_entry(f, &format!("_FortranADotProductReal{kind}"))
}

pub(super) fn require(f: &Emitter, intrinsic: Computes, entry: &Entry) -> Result<()> {
    use Computes::*;
    let has_dim = entry.parameters().iter().any(|p| *p.role() == Role::ResultDescriptor);
    match intrinsic {
        Sum | Product | Norm2 | Minval => reducer(f, has_dim).map(drop),
        _ => Ok(()),
    }
}

/// Corrects the result of a call that has been made, and gives what the call should have returned.
pub(super) fn mend(
    f: &mut Emitter,
    intrinsic: Computes,
    call: &RuntimeCall,
    returned: Option<CValue>,
) -> Result<Option<CValue>> {
    let Some(array) = call.descriptor("array") else { return Ok(returned) };
    let declared = call.entry.named_type().unwrap_or(array.element.ty);
    let is_open = declared == ElementType::UNLIMITED;
    let corrections: Vec<_> = (suspect_types().filter(|ty| is_open || *ty == declared))
        .filter_map(|ty| Correction::new(f, intrinsic, ty, call.allocates()))
        .collect();
    if corrections.is_empty() {
        return Ok(returned);
    }
    let result = call.value("result").unwrap_or_else(|| stack(f, 32, 16));
    returned.iter().try_for_each(|value| write_c_value(f, *value, 0, result))?;
    let [mask, dim] = [call.value("mask"), call.value("dim").filter(|_| call.allocates())]
        .map(|argument| argument.map_or(0.into(), Index::from));
    let arguments = [result, array.address, materialize(f, mask), materialize(f, dim)];
    for correction in corrections {
        let mut applies = Flag::Known(!is_open);
        for code in f.codegen.layout().codes(correction.ty).filter(|_| is_open) {
            let actual = read_field(f, array.address, Field::TypeCode);
            let is_code = compare(f, IntCC::Equal, actual, i32::from(code));
            applies = or(f, applies, is_code);
        }
        let function = correction.function(f)?;
        when(f, applies, |f| {
            call_function(f, function, &arguments);
            Ok(())
        })?;
    }
    returned.map(|_| read_result(f, &declared.c_type()?, result)).transpose()
}

impl Correction {
    fn new(f: &Emitter, intrinsic: Computes, ty: ElementType, has_dim: bool) -> Option<Self> {
        let is_narrow = || {
            (ty.kind(), has_dim) == (16, false)
                && f.codegen.runtime().is_some_and(|runtime| runtime.version() == 19)
                && f.target().float_format(Float::LongDouble).is_ok_and(|it| it != Float::F128)
        };
        let fault = match (intrinsic, ty.category()) {
            (Computes::Sum, Category::Real | Category::Complex) => {
                if is_narrow() {
                    Fault::NarrowSum
                } else {
                    Fault::InfiniteSum
                }
            }
            (Computes::Product, Category::Real) => Fault::ZeroProduct,
            (Computes::Norm2, Category::Real) => Fault::InfiniteNorm,
            (Computes::Minval, Category::Integer) => Fault::EmptyMinval,
            _ => return None,
        };
        // A runtime that lacks this entry was built without the kind.
        let exists =
            ty.category() == Category::Integer || ty.kind() <= 8 || adder(f, ty.kind()).is_ok();
        exists.then_some(Self { fault, ty, has_dim })
    }

    fn label(self) -> String {
        let fault = match self.fault {
            Fault::InfiniteSum => "sum",
            Fault::NarrowSum => "narrow_sum",
            Fault::ZeroProduct => "product",
            Fault::InfiniteNorm => "norm2",
            Fault::EmptyMinval => "minval",
        };
        format!("{fault}.{}x{}", self.parts(), self.ty.kind())
    }

    fn parts(self) -> u32 {
        if self.ty.category() == Category::Complex { 2 } else { 1 }
    }

    /// The integer type that holds the bits of one part.
    fn word(self) -> Type {
        integer_type(self.ty.kind().into())
    }

    fn sign_bit(self) -> u128 {
        1 << (8 * self.ty.kind() - 1)
    }

    fn infinity(self) -> u128 {
        match self.ty.kind() {
            4 => f32::INFINITY.to_bits().into(),
            8 => f64::INFINITY.to_bits().into(),
            // The x87 stores the leading bit of the significand.
            10 => 0xffff << 63,
            _ => 0x7fff << 112,
        }
    }

    /// The bits of the real number at an address, less its sign. They order as its magnitude does,
    /// with NaN above infinity.
    fn magnitude(self, f: &mut Emitter, address: Value) -> Value {
        let (bits, mask) =
            (read(f, self.word(), address), pattern(f, self.word(), self.sign_bit() - 1));
        f.ins().band(bits, mask)
    }

    /// Whether the part of a result at an address may be wrong.
    fn is_suspect(self, f: &mut Emitter, address: Value) -> Flag {
        let (how, value, bound) = match self.fault {
            Fault::NarrowSum => return Flag::Known(true),
            Fault::EmptyMinval => (IntCC::Equal, read(f, self.word(), address), u128::MAX),
            Fault::ZeroProduct => (IntCC::Equal, self.magnitude(f, address), 0),
            Fault::InfiniteSum => {
                (IntCC::UnsignedGreaterThanOrEqual, self.magnitude(f, address), self.infinity())
            }
            Fault::InfiniteNorm => {
                (IntCC::UnsignedGreaterThan, self.magnitude(f, address), self.infinity())
            }
        };
        let bound = pattern(f, self.word(), bound);
        Flag::Value(f.ins().icmp(how, value, bound))
    }

    /// `(result, array, mask, dim)`, which replaces each suspect part of the result. With `DIM`, the
    /// result is a descriptor.
    fn function(self, f: &mut Emitter) -> Result<FuncId> {
        let name =
            format!("fortlift.correct.{}{}", self.label(), if self.has_dim { ".dim" } else { "" });
        helper(f, &name, &signature(f, &[f.pointer; 4], &[]), |f, given| {
            // The usual case, whose time to compile is most of a first call's.
            if !self.has_dim && self.parts() == 1 {
                let is_suspect = self.is_suspect(f, given[0]);
                when(f, is_suspect, |f| {
                    let again = self.reduce(f, given[1], given[2], given[3])?;
                    write_c_value(f, CValue::Memory(again), self.word().bytes(), given[0])
                })?;
                return Ok(Vec::new());
            }
            let (mut base, mut count) = (given[0], Index::from(self.parts()));
            if self.has_dim {
                let elements = f.element_count_of(&Descriptor::assumed_rank(base, self.ty))?;
                (base, count) = (read_field(f, base, Field::Base), multiply(f, elements, count));
            }
            let null = materialize(f, 0.into());
            let again = counted_loop(f, count, &[null], |f, position, again| {
                let offset = f.ins().imul_imm_u(position, i64::from(self.word().bytes()));
                let part = f.ins().iadd(base, offset);
                let replace = |f: &mut Emitter| {
                    let is_first = compare(f, IntCC::Equal, again[0], 0);
                    let reduce =
                        |f: &mut Emitter| Ok(vec![self.reduce(f, given[1], given[2], given[3])?]);
                    let again = branch(f, is_first, &[f.pointer], reduce, |_| Ok(again.to_vec()))?;
                    let right = f.ins().iadd(again[0], offset);
                    let right = read(f, self.word(), right);
                    write(f, right, part);
                    Ok(again)
                };
                let is_suspect = self.is_suspect(f, part);
                branch(f, is_suspect, &[f.pointer], replace, |_| Ok(again.to_vec()))
            })?;
            if self.has_dim {
                free_temporary(f, again[0])?;
            }
            Ok(Vec::new())
        })
    }

    /// Computes the whole result again, and gives its address. With `DIM`, that is from `malloc`.
    fn reduce(self, f: &mut Emitter, array: Value, mask: Value, dim: Value) -> Result<Value> {
        let (entry, identity) = (reducer(f, self.has_dim)?, stack(f, 32, 16));
        let bits = if self.fault == Fault::EmptyMinval { self.sign_bit() - 1 } else { 0 };
        let bits = pattern(f, self.word(), bits);
        (0..self.parts()).for_each(|part| {
            write(f, bits, Address::from(identity).plus(part * self.word().bytes()))
        });
        let result = if self.has_dim { descriptor_slot(f, MAX_RANK) } else { stack(f, 32, 16) };
        let operation = self.operation(f)?;
        let (operation, dim) =
            (function_address(f, operation)?, integer(f, dim.into(), types::I32));
        let arguments = [result, array, operation, dim, mask, identity].map(Actual::from);
        let call = prepare_in_order(f, entry, arguments)?;
        emit_entry(f, call)?;
        if self.has_dim { adopt_result(f, result) } else { Ok(result) }
    }

    /// `(result, x, y)`, all by address. It has to be right only where the result is suspect.
    fn operation(self, f: &mut Emitter) -> Result<FuncId> {
        let name = format!("fortlift.combine.{}", self.label());
        helper(f, &name, &signature(f, &[f.pointer; 3], &[]), |f, given| {
            for part in 0..self.parts() {
                let offset = i64::from(part * self.word().bytes());
                let [result, x, y] =
                    [0, 1, 2].map(|which| f.ins().iadd_imm_u(given[which], offset));
                let value = self.combine(f, x, y)?;
                write(f, value, result);
            }
            Ok(Vec::new())
        })
    }

    fn combine(self, f: &mut Emitter, x: Value, y: Value) -> Result<Value> {
        let word = self.word();
        Ok(match self.fault {
            Fault::InfiniteSum | Fault::NarrowSum => add(f, self.ty.kind(), x, y)?,
            Fault::EmptyMinval => {
                let [a, b] = [x, y].map(|address| read(f, word, address));
                let is_less = f.ins().icmp(IntCC::SignedLessThan, a, b);
                let least = f.ins().select(is_less, x, y);
                read(f, word, least)
            }
            // A norm that came out NaN is so if an element is, and else an element is infinite.
            Fault::InfiniteNorm => {
                let [a, b] = [x, y].map(|address| self.magnitude(f, address));
                let is_greater = f.ins().icmp(IntCC::UnsignedGreaterThan, a, b);
                let greatest = f.ins().select(is_greater, x, y);
                self.magnitude(f, greatest)
            }
            // A product that reached zero is NaN if a factor is not finite, and else a zero with
            // the product of the signs.
            Fault::ZeroProduct => {
                let infinity = pattern(f, word, self.infinity());
                let [a, b] = [x, y].map(|address| {
                    let magnitude = self.magnitude(f, address);
                    f.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, magnitude, infinity)
                });
                let is_nan = f.ins().bor(a, b);
                let is_nan = f.ins().bmask(word, is_nan);
                let nan = pattern(f, word, self.infinity() | self.infinity() >> 1);
                let [a, b] = [x, y].map(|address| read(f, word, address));
                let (signs, sign_bit) = (f.ins().bxor(a, b), pattern(f, word, self.sign_bit()));
                let (nan, sign) = (f.ins().band(is_nan, nan), f.ins().band(signs, sign_bit));
                f.ins().bor(nan, sign)
            }
        })
    }
}

/// The sum of the reals at two addresses. For kinds 10 and 16 it is the runtime's
/// `DOT_PRODUCT([x, y], [1, 1])`.
fn add(f: &mut Emitter, kind: u8, x: Value, y: Value) -> Result<Value> {
    if kind <= 8 {
        let [x, y] = [x, y].map(|address| read(f, float_type(kind.into()), address));
        return Ok(f.ins().fadd(x, y));
    }
    let (one, distance) = (f.ins().iconst(types::I32, 1), subtract(f, y, x));
    let one = f.spill(Scalar::new(ElementType::INTEGER4, one))?.base.base;
    let pair = |stride| [Dimension { lower_bound: 1.into(), extent: 2.into(), stride }];
    let terms = f.embox_strided(x, ElementType::new(Category::Real, kind)?, &pair(distance))?;
    let ones = f.embox_strided(one, ElementType::INTEGER4, &pair(0.into()))?;
    let call = prepare_in_order(f, adder(f, kind)?, [&terms, &ones].map(Actual::from))?;
    emit_entry(f, call)?
        .ok_or_else(|| error!(RuntimeVersion, "the entry returns nothing"))?
        .scalar()
}
