//! Rebox by subscripts: sections, and the address of an element.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use smallvec::SmallVec;

use super::view::{Dimensions, Extents, per_dimension, require_view};
use super::{Dimension, View, inquiry::upper_bound_of};
use crate::call::failure::report;
use crate::clif::index::{
    add, and, compare, divide, max, multiply, or, require_index, select, subtract, widen,
};
use crate::clif::memory::{advance, resolve};
use crate::clif::{Emitter, Flag, Index};
use crate::error::{Result, ensure};

/// One subscript of a section, in terms of the view's own bounds.
///
/// A lone number or value converts to a scalar subscript. [`subscripts!`](crate::subscripts) writes a
/// list of them as Fortran does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subscript(Selector);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Selector {
    Scalar(Index),
    Triplet { first: Option<Index>, last: Option<Index>, step: Index },
    All,
}

impl Subscript {
    /// `:`.
    pub const ALL: Self = Self(Selector::All);

    /// A scalar subscript, which takes its dimension away.
    pub fn index(index: impl Into<Index>) -> Self {
        Self(Selector::Scalar(index.into()))
    }

    /// `first:last:step`.
    pub fn triplet(
        first: impl Into<Index>,
        last: impl Into<Index>,
        step: impl Into<Index>,
    ) -> Self {
        Self::open_triplet(Some(first.into()), Some(last.into()), step)
    }

    /// A triplet whose ends may be left out, as in `2:` or `::2`.
    ///
    /// They are then the view's lower and upper bound whatever the step is, so `::-1` does not
    /// reverse an array.
    pub fn open_triplet(first: Option<Index>, last: Option<Index>, step: impl Into<Index>) -> Self {
        match (first, last, step.into()) {
            (None, None, Index::Constant(1)) => Self::ALL,
            (first, last, step) => Self(Selector::Triplet { first, last, step }),
        }
    }
}

impl<T: Into<Index>> From<T> for Subscript {
    fn from(index: T) -> Self {
        Self::index(index)
    }
}

impl Emitter<'_, '_> {
    /// The section `view(subscripts...)`. Its lower bounds are 1.
    pub fn section(
        &mut self,
        view: &View,
        subscripts: impl IntoIterator<Item = impl Into<Subscript>>,
    ) -> Result<View> {
        section_of(self, view, per_dimension(subscripts)?)
    }

    /// The address of `view(subscripts...)`.
    pub fn element_address(
        &mut self,
        view: &View,
        subscripts: impl IntoIterator<Item = impl Into<Index>>,
    ) -> Result<Value> {
        let element = self.section(view, subscripts.into_iter().map(Subscript::index))?;
        Ok(resolve(self, element.base))
    }
}

fn section_of(
    f: &mut Emitter,
    view: &View,
    mut subscripts: SmallVec<[Subscript; 4]>,
) -> Result<View> {
    require_view(f, view)?;
    let (given, rank) = (subscripts.len(), view.rank());
    ensure!(
        given == rank,
        SubscriptCount,
        "{given} subscript{} given for an array of rank {rank}",
        if given == 1 { " was" } else { "s were" }
    );
    for (position, Subscript(form)) in subscripts.iter_mut().enumerate() {
        *form = require_subscript(f, view, position, *form)?;
    }

    let (mut base, mut dimensions, mut contiguous) = (view.base, Dimensions::new(), 0);
    let (adjacent, mut all_whole) = (view.contiguous_dimensions(), true);
    for (position, (Subscript(form), source)) in subscripts.iter().zip(&view.dimensions).enumerate()
    {
        let (first, kept) = match *form {
            Selector::All => (source.lower_bound, Some((source.extent, 1.into()))),
            Selector::Scalar(index) => (widen(f, index), None),
            Selector::Triplet { first, last, step } => {
                // Not LBOUND and UBOUND, which are 1 and 0 for an empty dimension.
                let last = last.unwrap_or_else(|| upper_bound_of(f, source));
                let first = first.unwrap_or(source.lower_bound);
                let (first, step) = (widen(f, first), widen(f, step));
                let zero = compare(f, IntCC::Equal, step, 0);
                if zero != Flag::Known(false) {
                    let message =
                        format!("the step in dimension {} of a section is zero", position + 1);
                    report(f, zero, &message, &[])?;
                }
                (first, Some((triplet_extent(f, first, last, step), step)))
            }
        };
        if f.codegen.checks && *form != Selector::All {
            check_subscript(f, source, position, first, kept)?;
        }
        let skipped = subtract(f, first, source.lower_bound);
        let bytes = multiply(f, skipped, source.stride);
        base = advance(f, base, bytes);
        if let Some((extent, step)) = kept {
            let stride = multiply(f, source.stride, step);
            dimensions.push(Dimension { lower_bound: 1.into(), extent, stride });
            contiguous += usize::from(all_whole && position < adjacent && step == 1.into());
        }
        all_whole &= kept == Some((source.extent, 1.into()));
    }
    let inherits = view.extents == Extents::Unchecked && subscripts.contains(&Subscript::ALL);
    let extents = if inherits { Extents::Unchecked } else { Extents::NotNegative };
    Ok(View { base, contents: view.contents, dimensions, contiguous, extents })
}

fn require_subscript(
    f: &Emitter,
    view: &View,
    position: usize,
    form: Selector,
) -> Result<Selector> {
    let (source, number) = (view.dimensions[position], position + 1);
    let assumed = view.extents == Extents::AssumedSize && number == view.rank();
    let require = |index| require_index(f, "a subscript", index);
    let wide = |index: Index| index.constant().map(i128::from);
    ensure!(
        !(assumed && matches!(form, Selector::All | Selector::Triplet { last: None, .. })),
        Shape,
        "the last dimension of an assumed-size array needs an upper bound"
    );
    let (lower, extent) = (wide(source.lower_bound), wide(source.extent).filter(|_| !assumed));
    let upper = lower.zip(extent).map(|(lower, extent)| lower + extent - 1);
    let (form, reached) = match form {
        Selector::All => (form, [None, None]),
        Selector::Scalar(index) => {
            let index = require(index)?;
            (Selector::Scalar(index), [wide(index), None])
        }
        Selector::Triplet { first, last, step } => {
            let (first, last) = (first.map(require).transpose()?, last.map(require).transpose()?);
            let step = require(step)?;
            ensure!(
                step != 0.into() || f.codegen.allows_dead_faults,
                ZeroStep,
                "the step in dimension {number} of a section is zero"
            );
            let reached = match (first.map_or(lower, wide), last.map_or(upper, wide), wide(step)) {
                (Some(first), Some(last), Some(step)) if (last - first) * step.signum() >= 0 => {
                    [Some(first), Some(last - (last - first) % step)]
                }
                _ => [None, None],
            };
            (Selector::Triplet { first, last, step }, reached)
        }
    };
    let Some(lower) = lower.filter(|_| !f.codegen.allows_dead_faults) else { return Ok(form) };
    for subscript in reached.into_iter().flatten() {
        ensure!(
            subscript >= lower && upper.is_none_or(|upper| subscript <= upper),
            OutOfBounds,
            "subscript {subscript} is outside the bounds {lower}:{} of dimension {number}",
            upper.map_or("*".into(), |upper| upper.to_string())
        );
    }
    Ok(form)
}

/// The length of the sequence `first:last:step`. Unlike `(last - first + step) / step`, this
/// neither overflows nor traps, whatever the step is but zero.
pub(crate) fn triplet_extent(f: &mut Emitter, first: Index, last: Index, step: Index) -> Index {
    if (first, step) == (1.into(), 1.into()) {
        return max(f, last, 0);
    }
    let (last, forward) = (widen(f, last), compare(f, IntCC::SignedGreaterThan, step, 0));
    let (low, high) = (select(f, forward, first, last), select(f, forward, last, first));
    let magnitude: Index = match step {
        Index::Constant(step) => step.wrapping_abs().into(),
        Index::Value(step) => f.ins().iabs(step).into(),
    };
    let distance = subtract(f, high, low);
    let mut steps = divide(f, distance, magnitude);
    if f.codegen.checks {
        // The whole range of integers would wrap to a count of 0, and so pass every check.
        let everything = compare(f, IntCC::Equal, steps, -1);
        steps = select(f, everything, -2, steps);
    }
    let (count, empty) = (add(f, steps, 1), compare(f, IntCC::SignedLessThan, high, low));
    select(f, empty, 0, count)
}

fn check_subscript(
    f: &mut Emitter,
    source: &Dimension,
    position: usize,
    first: Index,
    kept: Option<(Index, Index)>,
) -> Result<()> {
    let mut reached = vec![first];
    let mut populated = Flag::Known(true);
    if let Some((extent, step)) = kept {
        populated = compare(f, IntCC::NotEqual, extent, 0);
        let steps = subtract(f, extent, 1);
        let distance = multiply(f, steps, step);
        reached.push(add(f, first, distance));
    }
    let upper = upper_bound_of(f, source);
    let bounds = if source.extent == (-1).into() { "{}:*" } else { "{}:{}" };
    let message =
        format!("subscript {{}} is outside the bounds {bounds} of dimension {}", position + 1);
    for subscript in reached {
        // Unsigned, an assumed size of -1 sets no limit.
        let skipped = subtract(f, subscript, source.lower_bound);
        let above = compare(f, IntCC::UnsignedGreaterThanOrEqual, skipped, source.extent);
        let below = compare(f, IntCC::SignedLessThan, subscript, source.lower_bound);
        let outside = or(f, above, below);
        let failed = and(f, outside, populated);
        report(f, failed, &message, &[subscript, source.lower_bound, upper])?;
    }
    Ok(())
}
