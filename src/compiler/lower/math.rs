//! The `math` dialect and LLVM's intrinsics, as instructions or as calls to the C library.

use crate::abi::CType;
use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types::*};
use target_lexicon::Architecture;

use super::fault::{Fault, Result, refuse, require};
use super::function::Lowering;
use super::item::Item;
use super::layout::Form;
use crate::compiler::fir::{Operation, Real};

/// Functions of reals that the C library has under the same name, and how many each takes.
const LIBRARY: [(usize, &str); 3] = [
    (
        1,
        "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor log log10",
    ),
    (1, "log1p log2 nearbyint rint round roundeven sin sinh sqrt tan tanh trunc"),
    (2, "atan2"),
];

/// The C function for an operation or an intrinsic, and how many reals it takes.
fn c_function(name: &str) -> Option<(usize, &str)> {
    Some(match name {
        "powf" | "pow" => (2, "pow"),
        "remf" => (2, "fmod"),
        "maxnumf" | "maxnum" => (2, "fmax"),
        "minnumf" | "minnum" => (2, "fmin"),
        "maximumf" | "maximum" => (2, "fmaximum"),
        "minimumf" | "minimum" => (2, "fminimum"),
        "fma" => (3, "fma"),
        "lround" | "llround" => (1, "llround"),
        _ => {
            (LIBRARY.iter().find(|(_, names)| names.split(' ').any(|known| known == name))?.0, name)
        }
    })
}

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

impl<'u> Lowering<'_, '_, 'u> {
    /// A function of reals, by its name without a dialect or types; `None` if there is no such.
    pub fn math(&mut self, name: &str, operation: &Operation<'_>) -> Result<Option<Item<'u>>> {
        let value = match (name, c_function(name)) {
            ("negf", _) => {
                self.real(operation.first()?).map(|(format, x)| self.negate(format, x))?
            }
            ("absf" | "fabs", _) if let Item::Widened(x) = *self.item(operation.first()?)? => {
                return Ok(Some(Item::Widened(self.absolute(Real::Extended, x))));
            }
            ("absf" | "fabs", _) => {
                self.real(operation.first()?).map(|(format, x)| self.absolute(format, x))?
            }
            ("copysign", _) => {
                self.two_reals(operation).map(|(format, x, y)| self.copy_sign(format, x, y))?
            }
            (_, Some((count, function))) => {
                require(operation.operands.len() == count)?;
                self.real_function(function, operation)?
            }
            (_, None) => return Ok(None),
        };
        Ok(Some(Item::Scalar(value)))
    }

    fn real_function(&mut self, function: &str, operation: &Operation<'_>) -> Result<Value> {
        let (format, _) = self.real(operation.first()?)?;
        let working = format.working();
        let mut arguments = Vec::new();
        for operand in &operation.operands {
            let (own, x) = self.real(*operand)?;
            arguments.push((working.c_type(), self.change_kind(x, own, working)?));
        }
        let (x, is_native) = (arguments[0].1, matches!(working, Real::Single | Real::Double));
        let name = format!("{function}{}", working.suffix());
        let result = match function {
            "sqrt" if working != Real::Quad => self.f.ins().sqrt(x),
            "floor" if is_native => self.f.ins().floor(x),
            "ceil" if is_native => self.f.ins().ceil(x),
            "trunc" if is_native => self.f.ins().trunc(x),
            "llround" => {
                let Form::Scalar(ty @ (I8 | I16 | I32 | I64 | I128)) =
                    self.form_of(operation.result()?)
                else {
                    return Err(Fault::Malformed);
                };
                return self
                    .call_c(&name, &arguments, CType::I64)
                    .map(|whole| self.resize(whole, ty, true));
            }
            _ => self.call_c(&name, &arguments, working.c_type())?,
        };
        self.change_kind(result, working, format)
    }

    /// A call to a name that begins with `llvm.`, given the rest of it.
    pub fn llvm_intrinsic(
        &mut self,
        name: &str,
        operation: &Operation<'_>,
    ) -> Result<Vec<Item<'u>>> {
        match name {
            "get.rounding" => {
                let mode = self.call_c("fegetround", &[], CType::I32)?;
                Ok(vec![Item::Scalar(self.translate_rounding(mode, true)?)])
            }
            "set.rounding" => {
                let mode = self.word(operation.first()?)?;
                let mode = self.resize(mode, I32, true);
                let mode = self.translate_rounding(mode, false)?;
                self.run_c("fesetround", &[(CType::I32, mode)]).map(|()| Vec::new())
            }
            _ => match self.math(name.split('.').next().unwrap_or(name), operation)? {
                Some(item) => Ok(vec![item]),
                None => refuse(format!("the intrinsic `llvm.{name}` is not supported")),
            },
        }
    }

    /// Between `<fenv.h>`'s modes and LLVM's, which are 0 to 3: to zero, nearest, up and down.
    fn translate_rounding(&mut self, mode: Value, to_llvm: bool) -> Result<Value> {
        let modes = match self.f.module().isa().triple().architecture {
            Architecture::X86_64 => [0xc00, 0, 0x800, 0x400],
            Architecture::Aarch64(_) => [0xc0_0000, 0, 0x40_0000, 0x80_0000],
            _ => [1, 0, 3, 2],
        };
        let mut translated = self.constant(I32, to_llvm.into());
        for (llvm, c) in (0..).zip(modes) {
            let (from, to) = if to_llvm { (c, llvm) } else { (llvm, c) };
            let (from, to) = (self.constant(I32, from), self.constant(I32, to));
            let same = self.f.ins().icmp(IntCC::Equal, mode, from);
            translated = self.f.ins().select(same, to, translated);
        }
        Ok(translated)
    }
}
