//! Why a program is refused.

use cranelift_module::ModuleError;

use super::Source;
use crate::compiler::fir::{Operation, SyntaxError};

pub type Result<T> = std::result::Result<T, Fault>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("its operands, attributes or types are not ones that it takes")]
    Malformed,
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Library(#[from] crate::Error),
    #[error("no file has `{0}`, a part of the description of a derived type")]
    Undescribed(String),
    /// Any of the first three, with its position.
    #[error("{0}")]
    Placed(String),
}

/// Turns something that valid FIR always has into a result.
pub trait Required<T> {
    fn required(self) -> Result<T>;
}

impl<T> Required<T> for Option<T> {
    fn required(self) -> Result<T> {
        self.ok_or(Fault::Malformed)
    }
}

pub fn require(condition: bool) -> Result<()> {
    condition.then_some(()).required()
}

pub fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Fault::Refused(message.into()))
}

impl From<ModuleError> for Fault {
    fn from(error: ModuleError) -> Self {
        use cranelift_codegen::CodegenError::Verifier;
        Self::Refused(match error {
            ModuleError::Compilation(Verifier(errors)) => {
                format!("the code is not valid: {}", errors.to_string().trim_end())
            }
            error => error.to_string(),
        })
    }
}

impl Source<'_> {
    /// Gives a fault the position of an operation, unless it has that of an inner one.
    pub(super) fn place(&self, operation: &Operation<'_>, fault: Fault) -> Fault {
        let message = match fault {
            Fault::Placed(_) | Fault::Undescribed(_) => return fault,
            Fault::Refused(message) => message,
            _ => format!("`{}`: {fault}", operation.name),
        };
        let SyntaxError { line, column, .. } =
            SyntaxError::new(self.unit.text, operation.offset, "");
        let in_fir = format!("{}:{line}:{column}", self.name);
        Fault::Placed(match self.unit.source_line(operation) {
            Some(source) if self.generated => {
                format!("{}:{}: {message}", source.file, source.line)
            }
            Some(source) => format!("{in_fir}: {message} (from {}:{})", source.file, source.line),
            None => format!("{in_fir}: {message}"),
        })
    }

    /// Refuses the first operation of a parallel extension, preferring a statement to its recipes.
    pub(super) fn refuse_extensions(&self) -> Result<()> {
        let mut found = Vec::new();
        self.unit.module.walk(&mut |operation| {
            let extension = match operation.name.split('.').next() {
                Some("mif") => "coarrays are",
                Some("omp") => "OpenMP is",
                Some("acc") => "OpenACC is",
                Some("cuf" | "gpu" | "nvvm") => "CUDA Fortran is",
                _ if operation.has("cuf.proc_attr") || operation.has("data_attr") => {
                    "CUDA Fortran is"
                }
                _ => return,
            };
            found.push((operation, extension));
        });
        let is_support = |operation: &Operation<'_>| {
            operation.has("sym_name")
                || operation.name.ends_with(".yield")
                || !operation.results.is_empty()
        };
        let Some((operation, extension)) = found.iter().min_by_key(|(found, _)| is_support(found))
        else {
            return Ok(());
        };
        let message = format!("{extension} not supported (`{}`)", operation.name);
        Err(self.place(operation, Fault::Refused(message)))
    }
}
