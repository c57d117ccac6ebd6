//! FIR's names. Identifiers in them are in lower case, and capitals mark their parts.

use std::borrow::Cow;

/// The symbol that Flang gives a name in an object file.
pub fn symbol(name: &str) -> Cow<'_, str> {
    let has_capital = |text: &str| text.bytes().any(|byte| byte.is_ascii_uppercase());
    match name.strip_prefix("_QP").or(name.strip_prefix("_QC")) {
        Some("") => "__BLNK__".into(),
        Some(external) if !has_capital(external) => format!("{external}_").into(),
        _ if name.starts_with("_Q") && name.contains('.') => name.replace('.', "X").into(),
        _ => name.into(),
    }
}

/// The global that describes a derived type to the runtime: `_QMmTtK8` has `_QMmE.dt.t.8`.
pub fn type_info(record: &str) -> Option<String> {
    let (scope, name) = record.split_once('T')?;
    Some(format!("{scope}E.dt.{}", name.replace("KN", ".-").replace('K', ".")))
}

/// Whether a global is part of the description of a type. No variable's name starts with a point.
pub fn is_type_info(name: &str) -> bool {
    name.starts_with("_Q") && name.contains("E.")
}

/// Whether it is part of one of Flang's own modules.
pub fn is_intrinsic(name: &str) -> bool {
    let modules = ["__", "iso_c_binding", "iso_fortran_env", "ieee_"];
    name.strip_prefix("_QM").is_some_and(|rest| modules.iter().any(|own| rest.starts_with(own)))
}

/// Whether a global is a variable, a COMMON block or a type's description, in the user's own source.
pub fn is_for_hosts(name: &str) -> bool {
    let Some(rest) = name.strip_prefix("_QM") else {
        return !name.starts_with("_Q") || name.starts_with("_QC");
    };
    let entity = &rest[rest.find(char::is_uppercase).unwrap_or_default()..];
    !is_intrinsic(name)
        && entity
            .strip_prefix('E')
            .is_some_and(|it| !it.starts_with(['C', '.']) || it.starts_with(".dt."))
}

/// A name as its programmer would say it.
pub fn describe(name: &str) -> String {
    let Some(parts) = name.strip_prefix("_Q") else { return format!("`{name}`") };
    let mut identifiers = parts.split(|letter: char| letter.is_ascii_uppercase()).skip(1);
    let (first, last) = (identifiers.next().unwrap_or_default(), identifiers.last());
    let symbol = symbol(name);
    match last {
        Some(last) if parts.starts_with('M') => format!("`{last}` of module `{first}` ({symbol})"),
        _ => format!("`{}` ({symbol})", last.unwrap_or(first)),
    }
}
