//! Rebox without subscripts: new bounds, a new rank, a part of each element, another type.

use cranelift_codegen::ir::condcodes::IntCC;

use super::element::Contents;
use super::view::{Extents, per_dimension};
use super::{Bounds, Element, View};
use crate::clif::{Emitter, Flag, Index};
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
        self.require_view(view)?;
        let mut lower_bounds = per_dimension::<Index>(lower_bounds)?;
        let (given, rank) = (lower_bounds.len(), view.rank());
        ensure!(
            given == rank,
            SubscriptCount,
            "{given} lower bounds were given for an array of rank {rank}"
        );
        for lower in &mut lower_bounds {
            *lower = self.require_index("a lower bound", *lower)?;
        }
        let mut view = view.clone();
        for (dimension, lower) in view.dimensions.iter_mut().zip(lower_bounds) {
            dimension.lower_bound = self.widen(lower);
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
        self.require_view(view)?;
        let shape = self.require_bounds(per_dimension(shape)?, view.element_size().constant())?;
        let needed = shape
            .iter()
            .try_fold(1_i128, |size, bounds| Some(size.saturating_mul(bounds.constant_extent()?)));
        if let (Some(needed), Some(held)) = (needed, view.constant_size()) {
            ensure!(
                needed <= held.into(),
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
        let (dimensions, extents) = self.lay_out(&shape, first_stride)?;
        let adjacent = view.rank() != 1 || view.is_known_contiguous();
        let contiguous = if adjacent { dimensions.len() } else { 0 };
        let remapped = View { dimensions, contiguous, extents, ..view.clone() };
        if view.rank() > 1 {
            self.check_contiguous(view, SCATTERED)?;
        }
        if self.codegen.checks && extents != Extents::AssumedSize {
            // Unsigned, an assumed size is negative and so sets no limit.
            let (needed, held) = (self.element_count(&remapped), self.element_count(view));
            let short = self.compare(IntCC::UnsignedGreaterThan, needed, held);
            self.report(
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
        self.require_view(view)?;
        ensure!(
            view.category() == Category::Derived,
            ArgumentType,
            "{} has no components",
            view.ty()
        );
        let offset = self.require_index("the offset", offset.into())?;
        let element = self.require_complete(element.into())?;
        let (size, whole) = (self.constant_size(&element), view.element_size());
        if let Some(offset) = offset.constant() {
            let end = offset.saturating_add(size.unwrap_or(0));
            ensure!(
                offset >= 0 && whole.constant().is_none_or(|whole| end <= whole),
                OutOfBounds,
                "a component at bytes {offset} to {end} lies outside its derived type"
            );
        }
        let contents = self.contents(&element);
        if self.codegen.checks {
            let end = self.add(offset, contents.bytes);
            let outside = self.outside(offset, end, 0.into(), whole);
            self.report(
                outside,
                "a component at bytes {} to {} lies outside its derived type of {} bytes",
                &[offset, end, whole],
            )?;
        }
        Ok(self.part(view, offset, contents))
    }

    /// The substring `(first:last)` of each element.
    pub fn substring(
        &mut self,
        view: &View,
        first: impl Into<Index>,
        last: impl Into<Index>,
    ) -> Result<View> {
        self.require_view(view)?;
        ensure!(
            view.category() == Category::Character,
            ArgumentType,
            "{} has no substrings",
            view.ty()
        );
        let first = self.require_index("the start of a substring", first.into())?;
        let last = self.require_index("the end of a substring", last.into())?;
        let kind = i64::from(view.ty().kind());
        if let Some((first, last)) =
            first.constant().zip(last.constant()).filter(|(first, last)| first <= last)
        {
            let length = view.element_size().constant().map(|bytes| bytes / kind);
            ensure!(
                first >= 1 && length.is_none_or(|length| last <= length),
                OutOfBounds,
                "substring {first}:{last} lies outside 1:{}",
                length.map_or("LEN".into(), |length| length.to_string())
            );
        }
        let first = self.widen(first);
        if self.codegen.checks {
            let length = self.divide(view.element_size(), kind);
            let outside = self.outside(first, last, 1.into(), length);
            let populated = self.compare(IntCC::SignedLessThanOrEqual, first, last);
            let failed = self.and(outside, populated);
            self.report(failed, "substring {}:{} lies outside 1:{}", &[first, last, length])?;
        }
        let (skipped, length) =
            (self.subtract(first, 1), self.triplet_extent(first, last, 1.into()));
        let (offset, bytes) = (self.multiply(skipped, kind), self.multiply(length, kind));
        Ok(self.part(view, offset, Contents { bytes, ..view.contents }))
    }

    /// `%re` of each element.
    pub fn real_part(&mut self, view: &View) -> Result<View> {
        self.complex_part(view, 0)
    }

    /// `%im` of each element.
    pub fn imaginary_part(&mut self, view: &View) -> Result<View> {
        self.complex_part(view, 1)
    }

    /// A polymorphic object as its dynamic type, as in a `TYPE IS` or `CLASS IS` block, or as a
    /// parent of that type. The bounds and strides stay.
    ///
    /// Whatever `element` leaves open, such as a character's length, comes from the view.
    pub fn narrow(&mut self, view: &View, element: impl Into<Element>) -> Result<View> {
        self.require_view(view)?;
        let element = self.require_element(element.into())?;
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
        if let Some((size, whole)) = self.constant_size(&element).zip(whole.constant()) {
            ensure!(
                size <= whole,
                OutOfBounds,
                "a type of {size} bytes is larger than the dynamic type, of {whole}"
            );
        }
        let contents = self.refine(&element, |_| whole, |_| view.type_info());
        // Only a type that has a length can be smaller than the object.
        let shrinks = element.length.is_some() && contents.bytes != whole;
        if self.codegen.checks {
            self.check_type_code(view.type_code(), to)?;
        }
        if self.codegen.checks && shrinks {
            let larger = self.compare(IntCC::SignedGreaterThan, contents.bytes, whole);
            let message = "a type of {} bytes is larger than the dynamic type, of {}";
            self.report(larger, message, &[contents.bytes, whole])?;
        }
        Ok(View { contents, contiguous: if shrinks { 0 } else { view.contiguous }, ..view.clone() })
    }

    fn complex_part(&mut self, view: &View, position: i64) -> Result<View> {
        self.require_view(view)?;
        let ty = view
            .ty()
            .real_part()
            .ok_or_else(|| error!(ArgumentType, "{} is not complex", view.ty()))?;
        let contents = self.contents(&ty.into());
        let offset = self.multiply(contents.bytes, position);
        Ok(self.part(view, offset, contents))
    }

    /// The base moves and the element shrinks, but the strides stay. A part is not a whole array,
    /// so its lower bounds are 1 (F2018 16.9.109).
    fn part(&mut self, view: &View, offset: Index, contents: Contents) -> View {
        let contiguous = if contents.bytes == view.element_size() { view.contiguous } else { 0 };
        let mut part =
            View { base: self.advance(view.base, offset), contents, contiguous, ..view.clone() };
        part.dimensions.iter_mut().for_each(|dimension| dimension.lower_bound = 1.into());
        part
    }

    fn outside(&mut self, start: Index, end: Index, least: Index, most: Index) -> Flag {
        let below = self.compare(IntCC::SignedLessThan, start, least);
        let above = self.compare(IntCC::SignedGreaterThan, end, most);
        self.or(below, above)
    }
}
