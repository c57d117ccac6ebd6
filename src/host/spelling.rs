//! A procedure's name in the source, from the symbol that Flang or gfortran gives it.

use std::borrow::Cow;

/// `solve` for `solve_`, and `linear::solve` for a module's or an internal procedure. Any other
/// symbol stays as it is.
pub(super) fn procedure(symbol: &str) -> Cow<'_, str> {
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'$'))
    };
    let parts: Vec<_> = if matches!(symbol, "_QQmain" | "MAIN__") {
        return "MAIN".into();
    } else if let Some(parts) = symbol.strip_prefix("_Q") {
        // Capitals mark a module, a submodule, a host and the procedure. A main program has no name.
        // Those of several files that have the same name are numbered.
        let parts = parts.split('.').next().unwrap_or(parts);
        parts.split(['M', 'S', 'F', 'P']).filter(|part| !part.is_empty()).collect()
    } else if let Some(parts) = symbol.strip_prefix("__").and_then(|it| it.split_once("_MOD_")) {
        vec![parts.0, parts.1]
    } else if let Some((name, number)) = symbol.split_once('.') {
        // gfortran numbers an internal procedure, and does not name its host.
        number.parse::<u32>().iter().map(|_| name).collect()
    } else {
        symbol.strip_suffix('_').into_iter().collect()
    };
    let is_fortrans = !parts.is_empty() && parts.iter().all(|part| is_name(part));
    if is_fortrans { parts.join("::").into() } else { symbol.into() }
}
