//! Fortran data that Rust owns.

use std::{fmt, mem, sync::Arc};

use super::data::{Block, Data, Ty};
use super::{linked::Linked, objects};
use crate::error::Result;

/// A Fortran variable of any type and rank that Rust holds: an object of a derived type, an
/// allocatable or a pointer. Dropping it finalizes it and frees it, unless it is a pointer.
///
/// It comes from [`Program::create`](super::Program::create), or as a result. The default one is
/// empty: pass it for an allocatable or a pointer dummy, and it takes that dummy's type.
/// It keeps its program alive.
#[derive(Default)]
pub struct Variable {
    pub(super) data: Data,
    pub(super) is_pointer: bool,
    pub(super) linked: Option<Arc<Linked>>,
}

// SAFETY: its memory is its own, or a pointer's target, for which the call that gave it vouched.
unsafe impl Send for Variable {}
// SAFETY: a shared reference only reads.
unsafe impl Sync for Variable {}

impl Variable {
    /// Takes charge of memory from `malloc`, or of a pointer.
    pub(super) fn owning(linked: Option<&Arc<Linked>>, data: Data, is_pointer: bool) -> Self {
        match data.base.is_null() {
            true => Self::default(),
            false => Self { data, is_pointer, linked: linked.cloned() },
        }
    }

    /// A deep copy, of that type and size.
    ///
    /// # Safety
    ///
    /// As for [`Data::copy_from`].
    pub(super) unsafe fn copy_of(
        linked: Option<&Arc<Linked>>,
        from: &Data,
        (ty, bytes): (Ty, usize),
    ) -> Result<Self> {
        let mut data = Data { ty, bytes, ..from.clone() }.with_shape(from.extents());
        data.dimensions
            .iter_mut()
            .zip(&from.dimensions)
            .for_each(|(to, from)| to.lower = from.lower);
        let block = Block::for_data(&mut data)?;
        // SAFETY: the caller's promise.
        unsafe { objects::duplicate(linked.map(|it| &**it), from, &data) }?;
        mem::forget(block);
        Ok(Self::owning(linked, data, false))
    }

    /// Gives up its data, and is then empty.
    pub(super) fn surrender(&mut self) -> Data {
        self.is_pointer = false;
        mem::take(&mut self.data)
    }

    /// Finalizes it and frees it, as dropping it does, but reports a finalizer that fails. It is
    /// then empty. A pointer's target stays as it is.
    pub fn clear(&mut self) -> Result<()> {
        let (is_pointer, data) = (self.is_pointer, self.surrender());
        if is_pointer || data.base.is_null() {
            return Ok(());
        }
        let _block = Block(data.base);
        // SAFETY: it is whole, and whoever made it vouched for its finalizers.
        unsafe { objects::destroy(self.linked.as_deref(), &data) }
    }
}

impl Drop for Variable {
    fn drop(&mut self) {
        _ = self.clear();
    }
}

impl fmt::Debug for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ty = super::wanted::name_of(self.linked.as_ref().map(|it| &it.catalog), self.data.ty);
        let shape = (!self.data.base.is_null()).then(|| Vec::from_iter(self.data.extents()));
        f.debug_struct("Variable").field("type", &ty).field("shape", &shape).finish()
    }
}
