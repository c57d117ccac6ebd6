//! Embox: from an address and a shape to a view.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use smallvec::SmallVec;

use super::element::{constant_size, require_complete};
use super::view::{Dimensions, Extents, per_dimension};
use super::{Dimension, Element, View, element, section::triplet_extent};
use crate::call::failure::report;
use crate::clif::index::{
    all_are, and, compare, constant_behind, materialize, max, multiply, or, require_index, select,
    widen,
};
use crate::clif::validate::{require_open_block, require_type};
use crate::clif::{Emitter, Flag, Index, index};
use crate::error::{Result, ensure, error};

/// The bounds of one dimension. A lone number or value converts to an extent, counted from 1.
///
/// As in Fortran, a negative extent counts as zero. [`shape!`](crate::shape) writes a list of them
/// as a declaration does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    lower: Index,
    end: End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum End {
    Extent(Index),
    Upper(Index),
    Assumed,
}

impl Bounds {
    /// `lower:upper`.
    pub fn new(lower: impl Into<Index>, upper: impl Into<Index>) -> Self {
        Self { lower: lower.into(), end: End::Upper(upper.into()) }
    }

    /// `extent` elements, from `lower`.
    pub fn with_extent(lower: impl Into<Index>, extent: impl Into<Index>) -> Self {
        Self { lower: lower.into(), end: End::Extent(extent.into()) }
    }

    /// `lower:*`, for the last dimension.
    pub fn assumed_size(lower: impl Into<Index>) -> Self {
        Self { lower: lower.into(), end: End::Assumed }
    }

    pub(crate) fn is_assumed_size(&self) -> bool {
        self.end == End::Assumed
    }

    /// Wide enough that no difference of bounds overflows.
    pub(crate) fn constant_extent(&self) -> Option<i128> {
        let extent = match self.end {
            End::Extent(extent) => extent.constant()?.into(),
            End::Upper(upper) => {
                i128::from(upper.constant()?) - i128::from(self.lower.constant()?) + 1
            }
            End::Assumed => return None,
        };
        Some(extent.max(0))
    }
}

impl<T: Into<Index>> From<T> for Bounds {
    fn from(extent: T) -> Self {
        Self::with_extent(1, extent)
    }
}

pub(crate) type Shape = SmallVec<[Bounds; 4]>;

impl Emitter<'_, '_> {
    /// A view of the contiguous, column-major array at `base`.
    pub fn embox(
        &mut self,
        base: Value,
        element: impl Into<Element>,
        shape: impl IntoIterator<Item = impl Into<Bounds>>,
    ) -> Result<View> {
        embox_shape(self, base, element.into(), per_dimension(shape)?)
    }

    /// A view of the scalar at `address`.
    pub fn embox_scalar(&mut self, address: Value, element: impl Into<Element>) -> Result<View> {
        embox_shape(self, address, element.into(), Shape::new())
    }

    /// A view of an array with any strides, such as a row-major one. `base` is its first element.
    pub fn embox_strided(
        &mut self,
        base: Value,
        element: impl Into<Element>,
        dimensions: &[Dimension],
    ) -> Result<View> {
        let shape =
            per_dimension(dimensions.iter().map(|d| Bounds::with_extent(d.lower_bound, d.extent)))?;
        let strides =
            dimensions.iter().map(|dimension| require_index(self, "a stride", dimension.stride));
        let strides = strides.collect::<Result<Vec<_>>>()?;
        let mut view = embox_shape(self, base, element.into(), shape)?;
        for (dimension, stride) in view.dimensions.iter_mut().zip(strides) {
            dimension.stride = widen(self, stride);
        }
        Ok(View { contiguous: 0, ..view })
    }
}

fn embox_shape(f: &mut Emitter, base: Value, element: Element, shape: Shape) -> Result<View> {
    require_open_block(f)?;
    require_type(f, "the base address", base, f.pointer)?;
    let element = require_complete(f, element)?;
    let shape = require_bounds(f, shape, constant_size(f, &element))?;
    let known_to_hold_data = constant_size(f, &element).is_some_and(|bytes| bytes > 0)
        && shape.iter().all(|bounds| bounds.constant_extent().is_some_and(|extent| extent > 0));
    ensure!(
        !(f.codegen.checks && known_to_hold_data && constant_behind(f, base) == Some(0)),
        ArgumentValue,
        "the base address is null"
    );

    let contents = element::contents(f, &element);
    if f.codegen.checks && contents.bytes.constant().is_none() {
        let length = element.length.map_or(0.into(), |length| max(f, length, 0));
        let overflows = overflows(f, length, i64::from(element.ty.kind().max(1)).into());
        report(f, overflows, "a length of {} overflows the address space", &[length])?;
    }
    let (dimensions, extents) = lay_out(f, &shape, contents.bytes)?;
    let view =
        View { base: base.into(), contents, contiguous: dimensions.len(), dimensions, extents };
    check_base(f, &view, "the base address of an array or scalar is null")?;
    Ok(view)
}

/// Checks the user's bounds, for elements of `bytes` each. Emits nothing.
pub(crate) fn require_bounds(f: &Emitter, mut shape: Shape, bytes: Option<i64>) -> Result<Shape> {
    let rank = shape.len();
    for (position, bounds) in shape.iter_mut().enumerate() {
        bounds.lower = require_index(f, "a lower bound", bounds.lower)?;
        match &mut bounds.end {
            End::Extent(extent) => *extent = require_index(f, "an extent", *extent)?,
            End::Upper(upper) => *upper = require_index(f, "an upper bound", *upper)?,
            End::Assumed => ensure!(
                position + 1 == rank,
                Shape,
                "only the last dimension can have an assumed size"
            ),
        }
    }
    let extents = || shape.iter().map(Bounds::constant_extent);
    let fits = |number: i128| i64::try_from(number).is_ok_and(|number| index::fits(f, number));
    let size = (extents().chain([bytes.map(|bytes| bytes.max(1).into())]))
        .try_fold(1_i128, |size, extent| Some(size.saturating_mul(extent?)));
    match extents().chain([size]).flatten().all(fits) {
        true => Ok(shape),
        false => {
            Err(error!(Limit, "the array's size overflows the address space of {}", f.target()))
        }
    }
}

/// Column-major dimensions for bounds that have been checked, from the first one's stride.
pub(crate) fn lay_out(
    f: &mut Emitter,
    shape: &[Bounds],
    first_stride: Index,
) -> Result<(Dimensions, Extents)> {
    let dimensions = column_major(f, shape, first_stride);
    let assumed = shape.last().is_some_and(Bounds::is_assumed_size);
    if f.codegen.checks {
        let overflows = size_overflows(f, &dimensions[..shape.len() - usize::from(assumed)]);
        report(f, overflows, "the size of an array overflows the address space", &[])?;
    }
    Ok((dimensions, if assumed { Extents::AssumedSize } else { Extents::NotNegative }))
}

/// The same with no check.
pub(crate) fn column_major(f: &mut Emitter, shape: &[Bounds], first_stride: Index) -> Dimensions {
    let mut dimensions = Dimensions::new();
    for bounds in shape {
        let stride =
            dimensions.last().map_or(first_stride, |last| multiply(f, last.stride, last.extent));
        let lower = widen(f, bounds.lower);
        let extent = match bounds.end {
            End::Extent(extent) => max(f, extent, 0),
            End::Upper(upper) => triplet_extent(f, lower, upper, 1.into()),
            End::Assumed => (-1).into(),
        };
        dimensions.push(Dimension { lower_bound: lower, extent, stride });
    }
    dimensions
}

/// Whether some bounds span every integer, so that their extent wraps to zero.
pub(crate) fn wraps_to_empty(f: &mut Emitter, shape: &[Bounds]) -> Flag {
    let least = i64::MIN >> (64 - f.pointer.bits());
    shape.iter().fold(Flag::Known(false), |wraps, bounds| {
        let End::Upper(upper) = bounds.end else { return wraps };
        let here = all_are(f, IntCC::Equal, [(bounds.lower, least), (upper, !least)]);
        or(f, wraps, here)
    })
}

/// `LBOUND` is 1 for an empty dimension (F2018 16.9.109), and descriptors hold it so.
pub(crate) fn lower_bound_for(f: &mut Emitter, lower: Index, extent: Index) -> Index {
    if lower == 1.into() {
        return lower;
    }
    let empty = compare(f, IntCC::Equal, extent, 0);
    select(f, empty, 1, lower)
}

/// Whether column-major dimensions, none of them empty, span more bytes than there are.
pub(crate) fn size_overflows(f: &mut Emitter, dimensions: &[Dimension]) -> Flag {
    let (mut overflows, mut populated) = (Flag::Known(false), Flag::Known(true));
    for dimension in dimensions {
        // Bounds so far apart that their difference wraps give a negative extent.
        let wrapped = compare(f, IntCC::SignedLessThan, dimension.extent, 0);
        let here = self::overflows(f, dimension.stride, dimension.extent);
        let here = or(f, here, wrapped);
        overflows = or(f, overflows, here);
        let has_elements = compare(f, IntCC::NotEqual, dimension.extent, 0);
        populated = and(f, populated, has_elements);
    }
    and(f, overflows, populated)
}

pub(crate) fn overflows(f: &mut Emitter, a: Index, b: Index) -> Flag {
    if let (Some(a), Some(b)) = (a.constant(), b.constant()) {
        return Flag::Known(!a.checked_mul(b).is_some_and(|product| index::fits(f, product)));
    }
    // Not `smul_overflow`, which some back ends lack.
    let (a, b) = (materialize(f, a), materialize(f, b));
    let (high, low) = (f.ins().smulhi(a, b), f.ins().imul(a, b));
    let bits = i64::from(f.pointer.bits());
    let sign = f.ins().sshr_imm_u(low, bits - 1);
    compare(f, IntCC::NotEqual, high, sign)
}

/// With checks on, reports a null base, unless the object has no bytes.
pub(crate) fn check_base(f: &mut Emitter, view: &View, message: &str) -> Result<()> {
    if !f.codegen.checks {
        return Ok(());
    }
    let mut failed = compare(f, IntCC::Equal, view.base.base, 0);
    for number in view.shape().chain([view.contents.bytes]) {
        let positive = compare(f, IntCC::NotEqual, number, 0);
        failed = and(f, failed, positive);
    }
    report(f, failed, message, &[])
}
