//! Whether data suits a declaration, and what an object so declared sees of it.

use cranelift_codegen::ir::condcodes::IntCC;

use super::{Element, View};
use crate::clif::{Emitter, Index};
use crate::error::{Result, ensure};
use crate::types::{Category, ElementType};

impl Element {
    /// Whether an object of an extended type can stand for this one, whole or as its parent part.
    fn admits_extensions(&self) -> bool {
        self.polymorphic || self.type_info.is_some()
    }
}

impl Emitter<'_, '_> {
    /// Refuses data of a type, and of `bytes` an element, that is not type compatible with the
    /// declaration (F2018 7.3.2.3). Characters may differ in length. Emits nothing.
    pub(crate) fn require_compatible(
        &self,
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
            (expected, self.constant_size(declared), bytes)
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
        &self,
        declared: &Element,
        ty: ElementType,
        bytes: Option<i64>,
    ) -> Result<()> {
        self.require_compatible(declared, ty, bytes)?;
        if let (Category::Character, Some(size), Some(bytes)) =
            (declared.ty.category(), self.constant_size(declared), bytes)
        {
            let [size, length] = [size, bytes].map(|bytes| bytes / i64::from(ty.kind()));
            ensure!(size == length, ArgumentType, "the length is {length}, and must be {size}");
        }
        Ok(())
    }

    /// Reports what [`require_same_length`](Self::require_same_length) could not see.
    pub(crate) fn check_length(
        &mut self,
        name: &str,
        declared: &Element,
        bytes: Index,
    ) -> Result<()> {
        if declared.length.is_none() {
            return Ok(());
        }
        let size = self.contents(declared).bytes;
        let how =
            if declared.admits_extensions() { IntCC::SignedLessThan } else { IntCC::NotEqual };
        let wrong = self.compare(how, bytes, size);
        let message = format!("{name}: an element has {{}} bytes where {{}} are declared");
        self.report(wrong, &message, &[bytes, size])
    }

    /// Compatible data as an object that is so declared sees it.
    pub(crate) fn seen_as(&mut self, view: &View, declared: &Element) -> View {
        if declared.ty == ElementType::UNLIMITED {
            return view.unlimited();
        }
        let mut contents = self.refine(declared, |_| view.element_size(), |_| view.type_info());
        if let (true, Some(type_info)) = (declared.polymorphic, declared.type_info) {
            // Data that came with no type information, and is no larger, is of the declared type.
            let size = self.contents(declared).bytes;
            let unknown = self.compare(IntCC::Equal, view.type_info(), 0);
            let fits = self.compare(IntCC::Equal, view.element_size(), size);
            let adopts = self.and(unknown, fits);
            contents.type_info = Some(self.select(adopts, type_info, view.type_info()));
        }
        let contiguous = if contents.bytes == view.element_size() { view.contiguous } else { 0 };
        View { contents, contiguous, ..view.clone() }
    }
}
