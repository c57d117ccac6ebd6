//! The description of a procedure, and its symbol.

use super::{Dummy, FunctionResult, lowering::Lowered, rules::require_name};
use crate::abi::CallPlan;
use crate::error::{Result, ensure};
use crate::target::Target;

/// Who compiled the other side of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compiler {
    /// LLVM Flang.
    Flang,
    /// GNU Fortran 8 or later, without `-ff2c`; 12 or later for `BIND(C)` descriptors. Also C that
    /// includes GCC's `ISO_Fortran_binding.h`.
    Gfortran,
    /// A C compiler, with Flang's `ISO_Fortran_binding.h`. It has only `BIND(C)` procedures.
    C,
}

/// The name, dummy arguments and result of a procedure. It is a subroutine until it is given a result.
///
/// ```
/// use fortlift::procedure::{Compiler, Dummy, Interface};
/// use fortlift::{ElementType, Intent, Target};
///
/// let label = |compiler| {
///     Interface::module(compiler, "Charts", "Label")
///         .dummy(Dummy::new("title", ElementType::CHARACTER1).intent(Intent::In))
///         .dummy(Dummy::new("x", ElementType::REAL8).assumed_shape(1))
///         .returning(ElementType::INTEGER4)
/// };
/// assert_eq!(label(Compiler::Flang).symbol()?, "_QMchartsPlabel");
/// assert_eq!(label(Compiler::Gfortran).symbol()?, "__charts_MOD_label");
///
/// let target: Target = "x86_64-unknown-linux-gnu".parse()?;
/// let plan = label(Compiler::Flang).plan(&target)?;
/// assert_eq!(plan.prototype().to_string(), "(ptr, ptr, isize) -> i32");
/// # Ok::<(), fortlift::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Interface {
    pub(super) compiler: Compiler,
    pub(super) name: String,
    binding: Binding,
    pub(super) dummies: Vec<Dummy>,
    pub(super) result: Option<Dummy>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Binding {
    External,
    Module(String),
    C,
}

impl Interface {
    /// An external procedure.
    pub fn external(compiler: Compiler, name: &str) -> Self {
        Self::new(compiler, name.to_ascii_lowercase(), Binding::External)
    }

    /// A procedure of a module. For one in a submodule, name the module that declares it.
    pub fn module(compiler: Compiler, module: &str, name: &str) -> Self {
        Self::new(compiler, name.to_ascii_lowercase(), Binding::Module(module.to_ascii_lowercase()))
    }

    /// A procedure with `BIND(C, NAME=label)`. With no `NAME=`, the label is its name in lower case.
    pub fn bind_c(compiler: Compiler, label: &str) -> Self {
        Self::new(compiler, label.into(), Binding::C)
    }

    fn new(compiler: Compiler, name: String, binding: Binding) -> Self {
        Self { compiler, name, binding, dummies: Vec::new(), result: None }
    }

    /// Adds a dummy argument.
    pub fn dummy(mut self, dummy: Dummy) -> Self {
        self.dummies.push(dummy);
        self
    }

    /// Makes it a function.
    pub fn returning(self, result: impl Into<FunctionResult>) -> Self {
        Self { result: Some(result.into().0), ..self }
    }

    /// The name that the linker knows it by.
    pub fn symbol(&self) -> Result<String> {
        let name = &self.name;
        if self.is_bind_c() {
            let allowed = |letter: char| letter.is_ascii_alphanumeric() || "_$".contains(letter);
            ensure!(
                name.starts_with(|first: char| !first.is_ascii_digit())
                    && name.chars().all(allowed),
                ArgumentValue,
                "the binding label {name:?} is not a C identifier"
            );
            return Ok(name.clone());
        }
        require_name(name)?;
        ensure!(
            self.compiler != Compiler::C,
            Unsupported,
            "{name} is compiled by C, so it must be BIND(C)"
        );
        let Binding::Module(module) = &self.binding else { return Ok(format!("{name}_")) };
        require_name(module)?;
        Ok(match self.compiler {
            Compiler::Gfortran => format!("__{module}_MOD_{name}"),
            _ => format!("_QM{module}P{name}"),
        })
    }

    /// Where every argument goes on a target, hidden ones included. To define the procedure, give
    /// the function this plan's [`signature`](CallPlan::signature).
    pub fn plan(&self, target: &Target) -> Result<CallPlan> {
        Lowered::new(self, target).map(|lowered| lowered.plan)
    }

    pub(super) fn is_bind_c(&self) -> bool {
        self.binding == Binding::C
    }

    /// The dummy arguments, and then the result.
    pub(super) fn entities(&self) -> impl Iterator<Item = &Dummy> {
        self.dummies.iter().chain(&self.result)
    }
}
