//! The `math` dialect and LLVM's intrinsics, as instructions or as calls to the C library.

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types::*};
use target_lexicon::Architecture;

use super::context::{Context, Lowered};
use super::external::call_c;
use super::kinds::change_kind;
use super::numbers::{constant, resize};
use super::operands::{integer_result, word};
use super::reals::{absolute, copy_sign, negate, real, two_reals};
use crate::Emitter;
use crate::abi::CType;
use crate::compiler::fir::{Math, Operation, Real};
use crate::error::{Result, ensure, error};

impl Real {
    /// What ends the names of the C library's functions of this kind.
    pub(super) fn suffix(self) -> &'static str {
        match self {
            Self::Half | Self::Brain | Self::Single => "f",
            Self::Double => "",
            Self::Extended => "l",
            Self::Quad => "f128",
        }
    }
}

pub fn math(cx: &mut Context, operation: &Operation, function: Math) -> Result<Lowered> {
    if let (Math::Abs, &Lowered::Widened(x)) = (function, cx.get(operation.first()?)?) {
        return Ok(Lowered::Widened(absolute(cx.f, Real::Extended, x)));
    }
    let (format, x) = real(cx, operation.first()?)?;
    let (name, count) = match function {
        Math::Negate => return Ok(Lowered::Scalar(negate(cx.f, format, x))),
        Math::Abs => return Ok(Lowered::Scalar(absolute(cx.f, format, x))),
        Math::CopySign => {
            return two_reals(cx, operation)
                .map(|(_, x, y)| Lowered::Scalar(copy_sign(cx.f, format, x, y)));
        }
        Math::Sqrt => ("sqrt", 1),
        Math::Floor => ("floor", 1),
        Math::Ceiling => ("ceil", 1),
        Math::Truncate => ("trunc", 1),
        Math::NearestInteger => ("llround", 1),
        Math::Library(name, count) => (name, count),
    };
    ensure!(operation.operands.len() == count, InvalidFir, "it takes {count} operands");
    let working = format.working();
    let mut arguments = vec![(working.c_type(), change_kind(cx, x, format, working)?)];
    for operand in &operation.operands[1..] {
        let (own, x) = real(cx, *operand)?;
        arguments.push((working.c_type(), change_kind(cx, x, own, working)?));
    }
    let (x, is_native) = (arguments[0].1, matches!(working, Real::Single | Real::Double));
    let name = format!("{name}{}", working.suffix());
    let result = match function {
        Math::Sqrt if working != Real::Quad => cx.f.ins().sqrt(x),
        Math::Floor if is_native => cx.f.ins().floor(x),
        Math::Ceiling if is_native => cx.f.ins().ceil(x),
        Math::Truncate if is_native => cx.f.ins().trunc(x),
        Math::NearestInteger => {
            let whole = call_c(cx, &name, &arguments, CType::I64)?;
            return integer_result(cx, whole.into(), operation.result()?);
        }
        _ => call_c(cx, &name, &arguments, working.c_type())?,
    };
    change_kind(cx, result, working, format).map(Lowered::Scalar)
}

/// A call to a name that begins with `llvm.`, given the rest of it.
pub fn llvm_intrinsic(cx: &mut Context, name: &str, operation: &Operation) -> Result<Vec<Lowered>> {
    match name {
        "get.rounding" => {
            let mode = call_c(cx, "fegetround", &[], CType::I32)?;
            Ok(vec![Lowered::Scalar(translate_rounding(cx.f, mode, true))])
        }
        "set.rounding" => {
            let mode = word(cx, operation.first()?)?;
            let mode = resize(cx.f, mode, I32, true);
            let mode = translate_rounding(cx.f, mode, false);
            call_c(cx, "fesetround", &[(CType::I32, mode)], CType::I32).map(|_| Vec::new())
        }
        _ => {
            let unknown = || error!(Unsupported, "the intrinsic `llvm.{name}` is not supported");
            let function = name.split('.').next().and_then(Math::named).ok_or_else(unknown)?;
            Ok(vec![math(cx, operation, function)?])
        }
    }
}

/// Between `<fenv.h>`'s modes and LLVM's, which are 0 to 3: to zero, nearest, up and down.
fn translate_rounding(f: &mut Emitter, mode: Value, to_llvm: bool) -> Value {
    let modes = match f.module().isa().triple().architecture {
        Architecture::X86_64 => [0xc00, 0, 0x800, 0x400],
        Architecture::Aarch64(_) => [0xc0_0000, 0, 0x40_0000, 0x80_0000],
        _ => [1, 0, 3, 2],
    };
    let mut translated = constant(f, I32, to_llvm.into());
    for (llvm, c) in (0..).zip(modes) {
        let (from, to) = if to_llvm { (c, llvm) } else { (llvm, c) };
        let (from, to) = (constant(f, I32, from), constant(f, I32, to));
        let same = f.ins().icmp(IntCC::Equal, mode, from);
        translated = f.ins().select(same, to, translated);
    }
    translated
}
