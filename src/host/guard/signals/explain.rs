//! What can be said of a fault once the handler has returned.

use cranelift_codegen::ir::TrapCode;

use super::{Site, names::exported};
use crate::host::guard::{Failure, FailureKind};
use crate::host::jit::generated_at;

/// Adds the address that could not be used, and the place. For a trap, Cranelift's code tells why.
pub fn explain(mut failure: Failure, address: Option<usize>, site: Site) -> Failure {
    let generated = generated_at(site.counter).map(|found| found.0);
    let trap = generated.as_ref().and_then(|location| location.trap);
    if let (Some(trap), FailureKind::Trap | FailureKind::DivisionByZero) = (trap, failure.kind) {
        (failure.kind, failure.message) = match trap {
            TrapCode::STACK_OVERFLOW => (FailureKind::StackOverflow, "stack overflow".into()),
            TrapCode::INTEGER_DIVISION_BY_ZERO => {
                (FailureKind::DivisionByZero, "integer division by zero".into())
            }
            TrapCode::INTEGER_OVERFLOW => (failure.kind, "integer overflow".into()),
            _ => (FailureKind::Trap, format!("trap {trap}")),
        };
    }
    if let Some(address) = address {
        failure.message += &format!(" {address:#x}");
    }
    let position = generated.as_ref().and_then(|location| location.position.as_ref());
    (failure.file, failure.line) = position.filter(|it| it.1 != 0).map(|(file, line)| (file.to_string(), *line)).unzip();
    if let Some(place) = generated.map(|it| it.function.to_string()).or_else(|| place(site)) {
        failure.message += &format!(" in {place}");
    }
    failure
}

/// The procedure and the library, as far as the loader knows them.
fn place(site: Site) -> Option<String> {
    let (symbol, file) = exported(site.counter);
    let file = file?;
    let file = file.rsplit('/').next()?;
    Some(symbol.map_or_else(|| file.into(), |symbol| format!("{symbol} ({file})")))
}
