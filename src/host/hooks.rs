//! Rust functions that generated code calls through weak imports, if they are there.

use cranelift_jit::JITBuilder;

use super::guard;

/// Lets generated code reach this library's own functions: those that turn a failed check into
/// the error of a [`guard`](super::guard()), and the widest vector loops that the processor has.
///
/// Code works without them. [`Jit`](super::Jit) and `FlangRuntime::install` call this for you.
pub fn install(builder: &mut JITBuilder) {
    builder.symbol_lookup_fn(Box::new(find));
}

/// The address of the hook of that name.
pub(super) fn find(symbol: &str) -> Option<*const u8> {
    match symbol {
        "fortlift_report" => Some(guard::report as *const u8),
        "fortlift_locate" => Some(guard::locate as *const u8),
        #[cfg(all(feature = "wide", target_arch = "x86_64"))]
        _ if symbol.starts_with("fortlift_wide_") => super::wide::find(symbol),
        _ => None,
    }
}
