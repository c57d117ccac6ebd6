//! Rebox without subscripts: new bounds, a new rank, a part of each element, another type.

use cranelift_codegen::ir::condcodes::IntCC;

use super::element::{Contents, constant_size, require_complete, require_element};
use super::embox::{lay_out, require_bounds};
use super::inquiry::{check_contiguous, element_count};
use super::stored::{check_type_code, refine};
use super::view::{Extents, per_dimension, require_view};
use super::{Bounds, Element, View, element, section::triplet_extent};
use crate::call::failure::report;
use crate::clif::index::{add, and, compare, divide, multiply, or, require_index, subtract, widen};
use crate::clif::{Emitter, Flag, Index, memory::advance};
use crate::error::{Result, ensure, error};
use crate::types::Category;

impl Emitter<'_, '_> {
    /// The same array with these lower bounds, as in `p(0:, -1:) => a`.
    ///
    /// All zeros give the form that a `BIND(C)` procedure expects.
    pub fn rebound(
        &mut self,
        view: &View,
        lower_bounds: impl IntoIterator<Item = impl Into<Index>>,
    ) -> Result<View> {
        require_view(self, view)?;
        let mut lower_bounds = per_dimension::<Index>(lower_bounds)?;
        let (given, rank) = (lower_bounds.len(), view.rank());
        ensure!(
            given == rank,
            SubscriptCount,
            "{given} lower bounds were given for an array of rank {rank}"
        );
        for lower in &mut lower_bounds {
            *lower = require_index(self, "a lower bound", *lower)?;
        }
        let mut view = view.clone();
        for (dimension, lower) in view.dimensions.iter_mut().zip(lower_bounds) {
            dimension.lower_bound = widen(self, lower);
        }
        Ok(view)
    }

    /// The same elements in another shape, as in `p(1:2, 0:2) => a`.
    ///
    /// The view must have rank 1 or be contiguous, and must have enough elements.
    pub fn remap(
        &mut self,
        view: &View,
        shape: impl IntoIterator<Item = impl Into<Bounds>>,
    ) -> Result<View> {
        const SCATTERED: &str =
            "the target of a rank remapping has a rank above 1 and is not contiguous";
        require_view(self, view)?;
        let shape = require_bounds(self, per_dimension(shape)?, view.element_size().constant())?;
        let needed = shape
            .iter()
            .try_fold(1_i128, |size, bounds| Some(size.saturating_mul(bounds.constant_extent()?)));
        if let (Some(needed), Some(held)) = (needed, view.constant_size()) {
            ensure!(
                needed <= held.into() || self.codegen.allows_dead_faults,
                Shape,
                "a rank remapping needs {needed} elements, but its target has {held}"
            );
        }
        ensure!(
            view.rank() <= 1 || view.constant_contiguity() != Some(false),
            Shape,
            "{SCATTERED}"
        );

        let first_stride = match view.dimensions[..] {
            [only] => only.stride,
            _ => view.element_size(),
        };
        let (dimensions, extents) = lay_out(self, &shape, first_stride)?;
        let adjacent = view.rank() != 1 || view.is_known_contiguous();
        let contiguous = if adjacent { dimensions.len() } else { 0 };
        let remapped = View { dimensions, contiguous, extents, ..view.clone() };
        if view.rank() > 1 {
            check_contiguous(self, view, SCATTERED)?;
        }
        if self.codegen.checks && extents != Extents::AssumedSize {
            // Unsigned, an assumed size is negative and so sets no limit.
            let (needed, held) = (element_count(self, &remapped), element_count(self, view));
            let short = compare(self, IntCC::UnsignedGreaterThan, needed, held);
            report(
                self,
                short,
                "a rank remapping needs {} elements, but its target has {}",
                &[needed, held],
            )?;
        }
        Ok(remapped)
    }

    /// The part of each element that is `offset` bytes into it: `a%b%c(2)`. Like a substring or a
    /// complex part of an array, it has the lower bounds 1.
    ///
    /// The parent component of an extended type is the one at offset 0.
    pub fn component(
        &mut self,
        view: &View,
        offset: impl Into<Index>,
        element: impl Into<Element>,
    ) -> Result<View> {
        require_view(self, view)?;
        ensure!(
            view.category() == Category::Derived,
            ArgumentType,
            "{} has no components",
            view.ty()
        );
        let offset = require_index(self, "the offset", offset.into())?;
        let element = require_complete(self, element.into())?;
        let (size, whole) = (constant_size(self, &element), view.element_size());
        if let Some(offset) = offset.constant().filter(|_| !self.codegen.allows_dead_faults) {
            let end = offset.saturating_add(size.unwrap_or(0));
            ensure!(
                offset >= 0 && whole.constant().is_none_or(|whole| end <= whole),
                OutOfBounds,
                "a component at bytes {offset} to {end} lies outside its derived type"
            );
        }
        let contents = element::contents(self, &element);
        if self.codegen.checks {
            let end = add(self, offset, contents.bytes);
            let outside = outside(self, offset, end, 0.into(), whole);
            report(
                self,
                outside,
                "a component at bytes {} to {} lies outside its derived type of {} bytes",
                &[offset, end, whole],
            )?;
        }
        Ok(part(self, view, offset, contents))
    }

    /// The substring `(first:last)` of each element.
    pub fn substring(
        &mut self,
        view: &View,
        first: impl Into<Index>,
        last: impl Into<Index>,
    ) -> Result<View> {
        require_view(self, view)?;
        ensure!(
            view.category() == Category::Character,
            ArgumentType,
            "{} has no substrings",
            view.ty()
        );
        let first = require_index(self, "the start of a substring", first.into())?;
        let last = require_index(self, "the end of a substring", last.into())?;
        let kind = i64::from(view.ty().kind());
        if let Some((first, last)) =
            first.constant().zip(last.constant()).filter(|(first, last)| first <= last)
        {
            let length = view.element_size().constant().map(|bytes| bytes / kind);
            ensure!(
                first >= 1 && length.is_none_or(|length| last <= length)
                    || self.codegen.allows_dead_faults,
                OutOfBounds,
                "substring {first}:{last} lies outside 1:{}",
                length.map_or("LEN".into(), |length| length.to_string())
            );
        }
        let first = widen(self, first);
        if self.codegen.checks {
            let length = divide(self, view.element_size(), kind);
            let outside = outside(self, first, last, 1.into(), length);
            let populated = compare(self, IntCC::SignedLessThanOrEqual, first, last);
            let failed = and(self, outside, populated);
            report(self, failed, "substring {}:{} lies outside 1:{}", &[first, last, length])?;
        }
        let (skipped, length) =
            (subtract(self, first, 1), triplet_extent(self, first, last, 1.into()));
        let (offset, bytes) = (multiply(self, skipped, kind), multiply(self, length, kind));
        Ok(part(self, view, offset, Contents { bytes, ..view.contents }))
    }

    /// `%re` of each element.
    pub fn real_part(&mut self, view: &View) -> Result<View> {
        complex_part(self, view, 0)
    }

    /// `%im` of each element.
    pub fn imaginary_part(&mut self, view: &View) -> Result<View> {
        complex_part(self, view, 1)
    }

    /// A polymorphic object as its dynamic type, as in a `TYPE IS` or `CLASS IS` block, or as a
    /// parent of that type. The bounds and strides stay.
    ///
    /// Whatever `element` leaves open, such as a character's length, comes from the view.
    pub fn narrow(&mut self, view: &View, element: impl Into<Element>) -> Result<View> {
        require_view(self, view)?;
        let element = require_element(self, element.into())?;
        let (from, to) = (view.ty(), element.ty);
        ensure!(
            from == to || from.category() == Category::Unlimited,
            ArgumentType,
            "{from} cannot hold {to}"
        );
        if to.category() == Category::Unlimited {
            return Ok(view.clone());
        }
        if let Some(code) = view.type_code().constant() {
            let matches = self.codegen.layout().codes(to).any(|it| i64::from(it) == code);
            ensure!(matches, ArgumentType, "the dynamic type, of code {code}, is not {to}");
        }
        let whole = view.element_size();
        if let Some((size, whole)) = constant_size(self, &element).zip(whole.constant()) {
            ensure!(
                size <= whole,
                OutOfBounds,
                "a type of {size} bytes is larger than the dynamic type, of {whole}"
            );
        }
        let contents = refine(self, &element, |_| whole, |_| view.type_info());
        // Only a type that has a length can be smaller than the object.
        let shrinks = element.length.is_some() && contents.bytes != whole;
        if self.codegen.checks {
            check_type_code(self, view.type_code(), to)?;
        }
        if self.codegen.checks && shrinks {
            let larger = compare(self, IntCC::SignedGreaterThan, contents.bytes, whole);
            let message = "a type of {} bytes is larger than the dynamic type, of {}";
            report(self, larger, message, &[contents.bytes, whole])?;
        }
        Ok(View { contents, contiguous: if shrinks { 0 } else { view.contiguous }, ..view.clone() })
    }
}

fn complex_part(f: &mut Emitter, view: &View, position: i64) -> Result<View> {
    require_view(f, view)?;
    let ty = view
        .ty()
        .real_part()
        .ok_or_else(|| error!(ArgumentType, "{} is not complex", view.ty()))?;
    let contents = element::contents(f, &ty.into());
    let offset = multiply(f, contents.bytes, position);
    Ok(part(f, view, offset, contents))
}

/// The base moves and the element shrinks, but the strides stay. A part is not a whole array,
/// so its lower bounds are 1 (F2018 16.9.109).
fn part(f: &mut Emitter, view: &View, offset: Index, contents: Contents) -> View {
    let contiguous = if contents.bytes == view.element_size() { view.contiguous } else { 0 };
    let mut part =
        View { base: advance(f, view.base, offset), contents, contiguous, ..view.clone() };
    part.dimensions.iter_mut().for_each(|dimension| dimension.lower_bound = 1.into());
    part
}

fn outside(f: &mut Emitter, start: Index, end: Index, least: Index, most: Index) -> Flag {
    let below = compare(f, IntCC::SignedLessThan, start, least);
    let above = compare(f, IntCC::SignedGreaterThan, end, most);
    or(f, below, above)
}
