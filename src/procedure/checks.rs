//! What an actual argument is checked for at run time.

use cranelift_codegen::ir::condcodes::IntCC;

use super::effective::{Declared, as_declared};
use super::{arguments::Site, dummy::Shape};
use crate::call::failure::report;
use crate::clif::index::{and, compare, multiply, select};
use crate::clif::{Emitter, Flag, Index};
use crate::descriptor::stored::read_field;
use crate::descriptor::view::check_extents;
use crate::descriptor::{Descriptor, View, element::constant_size, inquiry::element_count};
use crate::error::Result;
use crate::layout::{Attribute, Field};
use crate::types::Category;

/// Gives the view the size of a `TYPE(t)` dummy. With `takes_parent`, a polymorphic object of an
/// extended type becomes its parent part; without, it is reported.
pub(super) fn check_derived_size(
    f: &mut Emitter,
    site: Site,
    view: &mut View,
    takes_parent: bool,
) -> Result<()> {
    let element = site.place.element;
    let is_exact = element.ty.category() == Category::Derived && !element.polymorphic;
    let Some(size) = constant_size(f, &element).filter(|_| is_exact) else { return Ok(()) };
    let bytes = std::mem::replace(&mut view.contents.bytes, size.into());
    if takes_parent && bytes != size.into() {
        view.contiguous = 0;
        // The description of an extension does not describe its parent part.
        let is_whole = compare(f, IntCC::Equal, bytes, size);
        view.contents.type_info = Some(select(f, is_whole, view.type_info(), 0));
    }
    let how = if takes_parent { IntCC::SignedLessThan } else { IntCC::NotEqual };
    let differs = compare(f, how, bytes, size);
    let message = "the actual argument's type has {} bytes, but the dummy's has {}";
    report_argument(f, site, differs, message, &[bytes, size.into()])
}

/// At run time, what could not be told while emitting.
pub(super) fn check_view(
    f: &mut Emitter,
    site: Site,
    view: &View,
    declared: &Declared,
) -> Result<()> {
    let dummy = site.dummy;
    if matches!(dummy.shape, Shape::Colons(_)) || dummy.value {
        check_extents(f, &site.interface.name, view)?;
    }
    if dummy.ty.polymorphic && view.category() == Category::Derived {
        let unknown = compare(f, IntCC::Equal, view.type_info(), 0);
        let message = "a polymorphic dummy needs the type's description";
        report_argument(f, site, unknown, message, &[])?;
    }
    if let (Some(needed), false) = (declared.length, dummy.shape.is_sequence()) {
        let how = if dummy.is_plain_scalar() { IntCC::SignedLessThan } else { IntCC::NotEqual };
        let length = f.len(view)?;
        let wrong = compare(f, how, length, needed);
        let message = "the actual argument has the length {}, but the dummy has {}";
        report_argument(f, site, wrong, message, &[length, needed])?;
    }
    if matches!(dummy.shape, Shape::Explicit(_)) && view.rank() > 0 {
        let needed = as_declared(f, view, declared)?;
        let sizes = [view, &needed].map(|view| {
            let count = element_count(f, view);
            multiply(f, count, view.element_size())
        });
        // Unsigned, an assumed size is negative and so sets no limit.
        let short = compare(f, IntCC::UnsignedLessThan, sizes[0], sizes[1]);
        let message = "the actual argument has {} bytes, but the dummy has {}";
        report_argument(f, site, short, message, &sizes)?;
    }
    Ok(())
}

/// What `load` would check, of a descriptor that is passed on without being loaded.
pub(super) fn check_descriptor(f: &mut Emitter, site: Site, actual: &Descriptor) -> Result<()> {
    let absent = compare(f, IntCC::Equal, actual.address, 0);
    report_argument(f, site, absent, "it is absent, but is not OPTIONAL", &[])?;
    if site.dummy.is_dynamic() || actual.attribute == Attribute::Other {
        return Ok(());
    }
    let base = read_field(f, actual.address, Field::Base);
    let null = compare(f, IntCC::Equal, base, 0);
    report_argument(f, site, null, "it is not allocated or not associated", &[])
}

fn report_argument(
    f: &mut Emitter,
    site: Site,
    failed: Flag,
    message: &str,
    values: &[Index],
) -> Result<()> {
    let failed = and(f, failed, site.present);
    let message = format!("{}: {}: {message}", site.interface.name, site.dummy.name);
    report(f, failed, &message, values)
}
