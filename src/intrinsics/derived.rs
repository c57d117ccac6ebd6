//! The parts of allocation and assignment that need a derived type's description.
//!
//! Whether a `CLASS(*)` or an incoming descriptor has one is known only at run time. So the
//! runtime is called behind a test, and an object with no description never needs it.

use cranelift_codegen::ir::condcodes::IntCC;

use crate::clif::{Emitter, Flag, Index};
use crate::descriptor::{Actual, Contents, Descriptor, Element, View};
use crate::error::Result;
use crate::table::PREFIX;
use crate::types::Category;

impl Emitter<'_, '_> {
    /// Checks that the entries can be called, if objects so declared may need them. Emits nothing.
    pub(super) fn require_entries(&self, elements: &[Element], entries: &[&str]) -> Result<()> {
        self.require_machine(self.target())?;
        let has_runtime = self.codegen.runtime().is_some();
        let needs = |it: &Element| it.type_info.is_some() || (has_runtime && it.has_addendum());
        entries
            .iter()
            .filter(|_| elements.iter().any(needs))
            .try_for_each(|entry| self.require_entry(&format!("{PREFIX}{entry}")).map(drop))
    }

    pub(super) fn call_entry(&mut self, entry: &str, arguments: &[Actual]) -> Result<Index> {
        let result = self.call_runtime(&format!("{PREFIX}{entry}"), arguments.iter().copied())?;
        result.map_or(Ok(0.into()), |result| result.scalar().map(Into::into))
    }

    /// `if described { runtime } else { plain }`.
    pub(super) fn by_description(
        &mut self,
        name: &str,
        described: Flag,
        runtime: impl FnOnce(&mut Self) -> Result<()>,
        plain: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.codegen.runtime().is_none() {
            let message = format!("{name}: a type with type information needs Flang's runtime");
            return self.report(described, &message, &[]).and_then(|()| plain(self));
        }
        let nothing = |()| Vec::new();
        self.branch(described, &[], |f| runtime(f).map(nothing), |f| plain(f).map(nothing))
            .map(drop)
    }

    pub(super) fn is_described(&mut self, view: &View) -> Flag {
        self.compare(IntCC::NotEqual, view.type_info(), 0)
    }

    /// With no runtime, a `TYPE(t)` that is declared with no type information is taken as plain
    /// bytes: Flang's descriptors have a description even of a type that needs none.
    pub(super) fn needs_runtime(&mut self, declared: &Element, view: &View) -> Flag {
        match declared.polymorphic || self.codegen.runtime().is_some() {
            true => self.is_described(view),
            false => Flag::Known(false),
        }
    }

    /// The declared type of a valid descriptor, which supplies what the declaration leaves open.
    pub(super) fn declared_contents(&mut self, object: &Descriptor) -> Contents {
        let (element, mut contents) = (object.element, self.contents(&object.element));
        if element.ty.category() == Category::Derived {
            let stored = self.read_header(object);
            contents.bytes = element.length.map_or(stored.element_size, |_| contents.bytes);
            contents.type_info = Some(element.type_info.map_or(stored.type_info, Into::into));
        }
        contents
    }

    /// [`conform`](Self::conform) for data that replaces an object's. Type information that only
    /// the object's descriptor has must survive that.
    pub(super) fn conform_to(
        &mut self,
        name: &str,
        value: &View,
        object: &Descriptor,
    ) -> Result<View> {
        let mut value = self.conform(name, value, &object.element)?;
        if object.element.ty.category() == Category::Derived && !object.element.polymorphic {
            let stored = self.declared_contents(object).type_info.unwrap_or(0.into());
            let described = self.is_described(&value);
            value.contents.type_info = Some(self.select(described, value.type_info(), stored));
        }
        Ok(value)
    }

    /// A value as an object so declared takes it. A derived type that is neither the declared one
    /// nor an extension of it is reported, whether checks are on or not. Characters stay as they are.
    pub(super) fn conform(&mut self, name: &str, value: &View, declared: &Element) -> Result<View> {
        match declared.ty.category() {
            Category::Character => return Ok(value.clone()),
            Category::Derived => self.check_length(name, declared, value.element_size())?,
            _ => {}
        }
        if let Some(expected) = declared.type_info {
            let message = format!("{name}: the data has another derived type");
            let ours = self.compare(IntCC::NotEqual, expected, 0);
            let theirs = self.is_described(value);
            let both = self.and(ours, theirs);
            if !declared.polymorphic {
                // Only a description can show that a larger type is an extension.
                let size = self.contents(declared).bytes;
                let larger = self.compare(IntCC::NotEqual, value.element_size(), size);
                let unknown = self.not(both);
                let failed = self.and(larger, unknown);
                self.report(failed, &message, &[])?;
            }
            let differs = self.compare(IntCC::NotEqual, value.type_info(), expected);
            let ask = self.and(both, differs);
            self.when(ask, |f| {
                let extends = f.call_entry("ClassIs", &[value.into(), expected.into()])?;
                let unrelated = f.compare(IntCC::Equal, extends, 0);
                f.report(unrelated, &message, &[])
            })?;
        }
        Ok(self.seen_as(value, declared))
    }
}
