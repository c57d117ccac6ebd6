//! The parts of allocation and assignment that need a derived type's description.
//!
//! Whether a `CLASS(*)` or an incoming descriptor has one is known only at run time. So the
//! runtime is called behind a test, and an object with no description never needs it.

use cranelift_codegen::ir::condcodes::IntCC;

use crate::call::failure::report;
use crate::clif::control::{either, when};
use crate::clif::index::{all_are, and, compare, not, select};
use crate::clif::{Emitter, Flag, Index, names::require_entry, symbols::require_machine};
use crate::descriptor::any_rank::read_header;
use crate::descriptor::compatible::{check_length, seen_as};
use crate::descriptor::{Actual, Contents, Descriptor, Element, View, element};
use crate::error::Result;
use crate::table::PREFIX;
use crate::types::Category;

/// Checks that the entries can be called, if objects so declared may need them. Emits nothing.
pub(super) fn require_entries(f: &Emitter, elements: &[Element], entries: &[&str]) -> Result<()> {
    require_machine(f, f.target())?;
    let has_runtime = f.codegen.runtime().is_some();
    let needs = |it: &Element| it.type_info.is_some() || (has_runtime && it.has_addendum());
    entries
        .iter()
        .filter(|_| elements.iter().any(needs))
        .try_for_each(|entry| require_entry(f, &format!("{PREFIX}{entry}")).map(drop))
}

pub(super) fn call_entry(f: &mut Emitter, entry: &str, arguments: &[Actual]) -> Result<Index> {
    let result = f.call_runtime(&format!("{PREFIX}{entry}"), arguments.iter().copied())?;
    result.map_or(Ok(0.into()), |result| result.scalar().map(Into::into))
}

/// `if described { runtime } else { plain }`.
pub(super) fn by_description(
    f: &mut Emitter,
    name: &str,
    described: Flag,
    runtime: impl FnOnce(&mut Emitter) -> Result<()>,
    plain: impl FnOnce(&mut Emitter) -> Result<()>,
) -> Result<()> {
    if f.codegen.runtime().is_none() {
        let message = format!("{name}: a type with type information needs Flang's runtime");
        return report(f, described, &message, &[]).and_then(|()| plain(f));
    }
    either(f, described, runtime, plain)
}

pub(super) fn is_described(f: &mut Emitter, view: &View) -> Flag {
    compare(f, IntCC::NotEqual, view.type_info(), 0)
}

/// With no runtime, a `TYPE(t)` that is declared with no type information is taken as plain
/// bytes: Flang's descriptors have a description even of a type that needs none.
pub(super) fn needs_runtime(f: &mut Emitter, declared: &Element, view: &View) -> Flag {
    match declared.polymorphic || f.codegen.runtime().is_some() {
        true => is_described(f, view),
        false => Flag::Known(false),
    }
}

/// The declared type of a valid descriptor, which supplies what the declaration leaves open.
pub(super) fn declared_contents(f: &mut Emitter, object: &Descriptor) -> Contents {
    let (element, mut contents) = (object.element, element::contents(f, &object.element));
    if element.ty.category() == Category::Derived {
        let stored = read_header(f, object);
        contents.bytes = element.length.map_or(stored.element_size, |_| contents.bytes);
        contents.type_info = Some(element.type_info.map_or(stored.type_info, Into::into));
    }
    contents
}

/// [`conform`] for data that replaces an object's. Type information that only
/// the object's descriptor has must survive that.
pub(super) fn conform_to(
    f: &mut Emitter,
    name: &str,
    value: &View,
    object: &Descriptor,
) -> Result<View> {
    let mut value = conform(f, name, value, &object.element)?;
    if object.element.ty.category() == Category::Derived && !object.element.polymorphic {
        let stored = declared_contents(f, object).type_info.unwrap_or(0.into());
        let described = is_described(f, &value);
        value.contents.type_info = Some(select(f, described, value.type_info(), stored));
    }
    Ok(value)
}

/// A value as an object so declared takes it. A derived type that is neither the declared one
/// nor an extension of it is reported, whether checks are on or not. Characters stay as they are.
pub(super) fn conform(
    f: &mut Emitter,
    name: &str,
    value: &View,
    declared: &Element,
) -> Result<View> {
    match declared.ty.category() {
        Category::Character => return Ok(value.clone()),
        Category::Derived => check_length(f, name, declared, value.element_size())?,
        _ => {}
    }
    if let Some(expected) = declared.type_info {
        let message = format!("{name}: the data has another derived type");
        let both = all_are(f, IntCC::NotEqual, [(expected.into(), 0), (value.type_info(), 0)]);
        if !declared.polymorphic {
            // Only a description can show that a larger type is an extension.
            let size = element::contents(f, declared).bytes;
            let larger = compare(f, IntCC::NotEqual, value.element_size(), size);
            let unknown = not(f, both);
            let failed = and(f, larger, unknown);
            report(f, failed, &message, &[])?;
        }
        let differs = compare(f, IntCC::NotEqual, value.type_info(), expected);
        let ask = and(f, both, differs);
        when(f, ask, |f| {
            let extends = call_entry(f, "ClassIs", &[value.into(), expected.into()])?;
            let unrelated = compare(f, IntCC::Equal, extends, 0);
            report(f, unrelated, &message, &[])
        })?;
    }
    Ok(seen_as(f, value, declared))
}
