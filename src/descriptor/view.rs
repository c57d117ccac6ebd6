//! A data object as the emitter knows it.

use smallvec::SmallVec;

use super::element::Contents;
use crate::call::failure::report;
use crate::clif::index::{compare, min};
use crate::clif::{Address, Emitter, Index, validate::require_open_block};
use crate::error::{Result, ensure};
use crate::layout::MAX_RANK;
use crate::types::{Category, ElementType};

/// A scalar or an array, as a descriptor would describe it, but held in SSA values and constants.
///
/// Nothing is in memory until a view is [stored](Emitter::store), so a chain of sections costs one
/// descriptor, or none if a kernel consumes it. Like a `Value`, a view belongs to one function, and
/// can be used wherever the point that made it dominates.
///
/// ```
/// # #[cfg(feature = "jit")] {
/// use fortlift::abi::{CType, Prototype};
/// use fortlift::{Bounds, ElementType, Subscript, host::Jit};
///
/// let mut jit = Jit::new()?;
/// let prototype = Prototype::new([CType::Pointer]).returning(CType::I32);
/// let id = jit.define("second", &prototype, |f, arguments| {
///     let a = f.embox(arguments[0].scalar()?, ElementType::INTEGER4, [Bounds::new(-2, 2)])?;
///     let backwards = f.section(&a, [Subscript::triplet(2, -2, -2)])?;
///     let second = f.section(&backwards, [2])?;
///     Ok(Some(f.get(&second)?.into()))
/// })?;
/// let second = jit.function::<fn(*const i32) -> i32>(id)?;
/// assert_eq!(unsafe { second.call([10, 20, 30, 40, 50].as_ptr()) }, 30);
/// # }
/// # Ok::<(), fortlift::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    pub(crate) base: Address,
    pub(crate) contents: Contents,
    pub(crate) dimensions: Dimensions,
    /// How many leading dimensions are known to be contiguous. Run-time strides cannot tell.
    pub(crate) contiguous: usize,
    pub(crate) extents: Extents,
}

pub(crate) type Dimensions = SmallVec<[Dimension; 3]>;

/// How far a view's extents can be trusted. The runtime loops for ever on a negative one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Extents {
    NotNegative,
    /// The last is -1.
    AssumedSize,
    /// They came from a descriptor in memory.
    Unchecked,
}

/// One dimension of a [`View`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    /// The first subscript, as declared. If the dimension is empty, [`LBOUND`](Emitter::lower_bound)
    /// and a stored descriptor have 1 instead.
    pub lower_bound: Index,
    /// The number of elements; -1 in the last dimension of an assumed-size array.
    pub extent: Index,
    /// The distance in bytes from one element to the next.
    pub stride: Index,
}

impl View {
    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.dimensions.len()
    }

    /// The bounds and strides.
    pub fn dimensions(&self) -> &[Dimension] {
        &self.dimensions
    }

    /// `SHAPE`.
    pub fn shape(&self) -> impl ExactSizeIterator<Item = Index> + '_ {
        self.dimensions.iter().map(|dimension| dimension.extent)
    }

    /// The declared type.
    pub fn ty(&self) -> ElementType {
        self.contents.ty
    }

    /// The size in bytes of one element of the dynamic type.
    pub fn element_size(&self) -> Index {
        self.contents.bytes
    }

    /// The address of Flang's description of the dynamic type; 0 for an intrinsic type.
    pub fn type_info(&self) -> Index {
        self.contents.type_info.unwrap_or(0.into())
    }

    /// The same object as `CLASS(*)` or `TYPE(*)`. It keeps its dynamic type.
    #[must_use]
    pub fn unlimited(&self) -> Self {
        let contents = Contents {
            ty: ElementType::UNLIMITED,
            type_code: Some(self.type_code()),
            type_info: Some(self.type_info()),
            ..self.contents
        };
        Self { contents, ..self.clone() }
    }

    /// The dynamic type's `CFI_type_t`.
    pub fn type_code(&self) -> Index {
        self.contents
            .type_code
            .unwrap_or_else(|| i32::from(crate::layout::type_code(self.ty())).into())
    }

    /// Whether the elements are known, while emitting, to be adjacent and in order.
    pub(crate) fn is_known_contiguous(&self) -> bool {
        self.contiguous_dimensions() == self.rank()
    }

    /// How many leading dimensions are, by construction or by their constants.
    pub(crate) fn contiguous_dimensions(&self) -> usize {
        let mut expected = Some(self.contents.bytes);
        let by_constants = self.dimensions.iter().take_while(|dimension| {
            let adjacent = expected == Some(dimension.stride);
            let span = dimension.stride.constant().zip(dimension.extent.constant());
            expected = span.and_then(|(stride, extent)| stride.checked_mul(extent)).map(Into::into);
            adjacent
        });
        by_constants.count().max(self.contiguous)
    }

    /// The number of elements, if it is a constant.
    pub(crate) fn constant_size(&self) -> Option<i64> {
        if self.shape().any(|extent| extent == 0.into()) {
            return Some(0);
        }
        let size =
            self.shape().try_fold(1_i64, |size, extent| size.checked_mul(extent.constant()?));
        size.filter(|_| self.extents != Extents::AssumedSize)
    }

    pub(crate) fn category(&self) -> Category {
        self.ty().category()
    }

    /// Refuses an assumed-size array.
    pub(crate) fn require_shape(&self, operation: &str) -> Result<()> {
        ensure!(
            self.extents != Extents::AssumedSize,
            Shape,
            "{operation}: an assumed-size array has no shape; take a section with an upper bound"
        );
        Ok(())
    }
}

pub(crate) fn require_rank(rank: usize) -> Result<()> {
    ensure!(rank <= MAX_RANK, Rank, "the rank is above {MAX_RANK}, the most that Fortran allows");
    Ok(())
}

/// One item for each dimension, without running to the end of an endless iterator.
pub(crate) fn per_dimension<T>(
    items: impl IntoIterator<Item = impl Into<T>>,
) -> Result<SmallVec<[T; 4]>> {
    let items: SmallVec<[T; 4]> = items.into_iter().take(MAX_RANK + 1).map(Into::into).collect();
    require_rank(items.len()).map(|()| items)
}

/// The first step of any operation on a view: there is an open block, and the view can be from
/// this function.
pub(crate) fn require_view(f: &Emitter, view: &View) -> Result<()> {
    require_open_block(f)?;
    let Contents { bytes, type_code, type_info, .. } = view.contents;
    let dimensions = view.dimensions.iter().flat_map(|d| [d.lower_bound, d.extent, d.stride]);
    let dfg = &f.builder.func.dfg;
    let belongs = |index| match index {
        Index::Constant(_) => true,
        Index::Value(value) => dfg.value_is_valid(value) && dfg.value_type(value) == f.pointer,
    };
    let mut all =
        dimensions.chain([view.base.base.into(), bytes]).chain(type_code).chain(type_info);
    ensure!(all.all(belongs), Builder, "the view was made in another function");
    f.codegen.layout().require(view.ty())
}

/// Reports a negative extent in a view that came from memory, whether checks are on or not.
/// Call [`View::require_shape`] first.
pub(crate) fn check_extents(f: &mut Emitter, operation: &str, view: &View) -> Result<()> {
    let Some(least) =
        view.shape().filter(|_| view.extents == Extents::Unchecked).reduce(|a, b| min(f, a, b))
    else {
        return Ok(());
    };
    let negative = compare(f, cranelift_codegen::ir::condcodes::IntCC::SignedLessThan, least, 0);
    report(
        f,
        negative,
        &format!("{operation}: an array has the extent {{}}; is it assumed-size?"),
        &[least],
    )
}
