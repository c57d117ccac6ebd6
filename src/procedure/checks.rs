//! What an actual argument is checked for at run time.

use cranelift_codegen::ir::condcodes::IntCC;

use super::arguments::Site;
use super::dummy::Shape;
use super::held::Declared;
use crate::clif::{Emitter, Flag, Index};
use crate::descriptor::{Descriptor, View};
use crate::error::Result;
use crate::layout::{Attribute, Field};
use crate::types::Category;

impl Emitter<'_, '_> {
    /// Gives the view the size of a `TYPE(t)` dummy. With `takes_parent`, a polymorphic object of an
    /// extended type becomes its parent part; without, it is reported.
    pub(super) fn check_derived_size(
        &mut self,
        site: Site,
        view: &mut View,
        takes_parent: bool,
    ) -> Result<()> {
        let element = site.place.element;
        let is_exact = element.ty.category() == Category::Derived && !element.polymorphic;
        let Some(size) = self.constant_size(&element).filter(|_| is_exact) else { return Ok(()) };
        let bytes = std::mem::replace(&mut view.contents.bytes, size.into());
        if takes_parent && bytes != size.into() {
            view.contiguous = 0;
            // The description of an extension does not describe its parent part.
            let is_whole = self.compare(IntCC::Equal, bytes, size);
            view.contents.type_info = Some(self.select(is_whole, view.type_info(), 0));
        }
        let how = if takes_parent { IntCC::SignedLessThan } else { IntCC::NotEqual };
        let differs = self.compare(how, bytes, size);
        let message = "the actual argument's type has {} bytes, but the dummy's has {}";
        self.report_argument(site, differs, message, &[bytes, size.into()])
    }

    /// At run time, what could not be told while emitting.
    pub(super) fn check_view(
        &mut self,
        site: Site,
        view: &View,
        declared: &Declared,
    ) -> Result<()> {
        let dummy = site.dummy;
        if matches!(dummy.shape, Shape::Colons(_)) || dummy.value {
            self.check_extents(&site.interface.name, view)?;
        }
        if dummy.ty.polymorphic && view.category() == Category::Derived {
            let unknown = self.compare(IntCC::Equal, view.type_info(), 0);
            let message = "a polymorphic dummy needs the type's description";
            self.report_argument(site, unknown, message, &[])?;
        }
        if let (Some(needed), false) = (declared.length, dummy.shape.is_sequence()) {
            let how = if dummy.is_plain_scalar() { IntCC::SignedLessThan } else { IntCC::NotEqual };
            let held = self.len(view)?;
            let wrong = self.compare(how, held, needed);
            let message = "the actual argument has the length {}, but the dummy has {}";
            self.report_argument(site, wrong, message, &[held, needed])?;
        }
        if matches!(dummy.shape, Shape::Explicit(_)) && view.rank() > 0 {
            let needed = self.as_declared(view, declared)?;
            let sizes = [view, &needed].map(|view| {
                let count = self.element_count(view);
                self.multiply(count, view.element_size())
            });
            // Unsigned, an assumed size is negative and so sets no limit.
            let short = self.compare(IntCC::UnsignedLessThan, sizes[0], sizes[1]);
            let message = "the actual argument has {} bytes, but the dummy has {}";
            self.report_argument(site, short, message, &sizes)?;
        }
        Ok(())
    }

    /// What `load` would check, of a descriptor that is passed on without being loaded.
    pub(super) fn check_descriptor(&mut self, site: Site, actual: &Descriptor) -> Result<()> {
        let absent = self.compare(IntCC::Equal, actual.address, 0);
        self.report_argument(site, absent, "it is absent, but is not OPTIONAL", &[])?;
        if site.dummy.is_dynamic() || actual.attribute == Attribute::Other {
            return Ok(());
        }
        let base = self.read_field(actual.address, Field::Base);
        let null = self.compare(IntCC::Equal, base, 0);
        self.report_argument(site, null, "it is not allocated or not associated", &[])
    }

    fn report_argument(
        &mut self,
        site: Site,
        failed: Flag,
        message: &str,
        values: &[Index],
    ) -> Result<()> {
        let failed = self.and(failed, site.present);
        let message = format!("{}: {}: {message}", site.interface.name, site.dummy.name);
        self.report(failed, &message, values)
    }
}
