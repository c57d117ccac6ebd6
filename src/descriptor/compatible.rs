//! Whether data suits a declaration, and what an object so declared sees of it.

use cranelift_codegen::ir::condcodes::IntCC;

use super::{Element, View, element, element::constant_size, stored::refine};
use crate::call::failure::report;
use crate::clif::index::{all_are, compare, select};
use crate::clif::{Emitter, Index};
use crate::error::{Result, ensure};
use crate::types::{Category, ElementType};

impl Element {
    /// Whether an object of an extended type can stand for this one, whole or as its parent part.
    fn admits_extensions(&self) -> bool {
        self.polymorphic || self.type_info.is_some()
    }
}

/// Refuses data of a type, and of `bytes` an element, that is not type compatible with the
/// declaration (F2018 7.3.2.3). Characters may differ in length. Emits nothing.
pub(crate) fn require_compatible(
    f: &Emitter,
    declared: &Element,
    ty: ElementType,
    bytes: Option<i64>,
) -> Result<()> {
    let expected = declared.ty;
    let remedy = if ty == ElementType::UNLIMITED { "; `narrow` it first" } else { "" };
    ensure!(
        expected == ty || expected == ElementType::UNLIMITED,
        ArgumentType,
        "{expected} cannot hold {ty}{remedy}"
    );
    if let (ElementType::DERIVED, Some(size), Some(bytes)) =
        (expected, constant_size(f, declared), bytes)
    {
        ensure!(
            bytes == size || (bytes > size && declared.admits_extensions()),
            ArgumentType,
            "a derived type of {size} bytes cannot hold one of {bytes}"
        );
    }
    Ok(())
}

/// The same, where a character length that is not deferred must agree too.
pub(crate) fn require_same_length(
    f: &Emitter,
    declared: &Element,
    ty: ElementType,
    bytes: Option<i64>,
) -> Result<()> {
    require_compatible(f, declared, ty, bytes)?;
    if let (Category::Character, Some(size), Some(bytes)) =
        (declared.ty.category(), constant_size(f, declared), bytes)
    {
        let [size, length] = [size, bytes].map(|bytes| bytes / i64::from(ty.kind()));
        ensure!(size == length, ArgumentType, "the length is {length}, and must be {size}");
    }
    Ok(())
}

/// Reports what [`require_same_length`] could not see.
pub(crate) fn check_length(
    f: &mut Emitter,
    name: &str,
    declared: &Element,
    bytes: Index,
) -> Result<()> {
    if declared.length.is_none() {
        return Ok(());
    }
    let size = element::contents(f, declared).bytes;
    let how = if declared.admits_extensions() { IntCC::SignedLessThan } else { IntCC::NotEqual };
    let wrong = compare(f, how, bytes, size);
    let message = format!("{name}: an element has {{}} bytes where {{}} are declared");
    report(f, wrong, &message, &[bytes, size])
}

/// Compatible data as an object that is so declared sees it.
pub(crate) fn seen_as(f: &mut Emitter, view: &View, declared: &Element) -> View {
    if declared.ty == ElementType::UNLIMITED {
        return view.unlimited();
    }
    let mut contents = refine(f, declared, |_| view.element_size(), |_| view.type_info());
    if let (true, Some(type_info)) = (declared.polymorphic, declared.type_info) {
        // Data that came with no type information, and is no larger, is of the declared type.
        let size = element::contents(f, declared).bytes;
        let pairs = [(view.type_info(), 0.into()), (view.element_size(), size)];
        let adopts = all_are(f, IntCC::Equal, pairs);
        contents.type_info = Some(select(f, adopts, type_info, view.type_info()));
    }
    let contiguous = if contents.bytes == view.element_size() { view.contiguous } else { 0 };
    View { contents, contiguous, ..view.clone() }
}
