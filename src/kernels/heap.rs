//! Memory for results.

use cranelift_codegen::ir::condcodes::IntCC;

use super::lanes::bytes;
use crate::clif::{Emitter, Index};
use crate::descriptor::{Bounds, Temporary};
use crate::error::Result;
use crate::types::ElementType;

impl Emitter<'_, '_> {
    /// A contiguous array from `malloc`. Even an empty one has an address, as the runtime's have.
    pub(super) fn heap_array(&mut self, ty: ElementType, shape: &[Index]) -> Result<Temporary> {
        let bounds: Vec<_> = shape.iter().copied().map(Bounds::from).collect();
        let (dimensions, _) = self.lay_out(&bounds, bytes(ty).into())?;
        let size = dimensions
            .last()
            .map_or(bytes(ty).into(), |last| self.multiply(last.stride, last.extent));
        // Reducing an empty dimension away can leave more elements than there are addresses.
        let (size, overflows) = (self.max(size, 1), self.size_overflows(&dimensions));
        let size = self.select(overflows, i64::MAX, size);
        let size = self.materialize(size);
        let base = self.call_libc("malloc", &[size], 1)?[0];
        let failed = self.compare(IntCC::Equal, base, 0);
        self.report(failed, "could not allocate {} bytes for a result", &[size.into()])?;
        let mut view = self.embox_scalar(base, ty)?;
        (view.contiguous, view.dimensions) = (dimensions.len(), dimensions);
        Ok(Temporary(view))
    }
}
