//! The choice between the runtime and a kernel, and the call of a kernel.

use super::operand::{DataObject, flag_of, scalar_of, view_of};
use super::planner::{Planner, Work};
use crate::array::{Reduction, Request};
use crate::clif::{Emitter, Flag, Index, Route, index::widen};
use crate::descriptor::{Scalar, View};
use crate::error::{ErrorKind, Result};
use crate::types::ElementType;

pub(super) fn run_kernel<R>(
    f: &mut Emitter,
    kernel: Kernel,
    run: impl FnOnce(&mut Emitter, &Request) -> Result<R>,
) -> Result<R> {
    let mask = kernel.mask.map(|mask| view_of(f, mask)).transpose()?;
    let request = Request {
        mask: mask.as_deref(),
        value: kernel.value.map(|value| scalar_of(f, value)).transpose()?,
        back: kernel.back.map_or(Ok(Flag::Known(false)), |back| flag_of(f, back))?,
        dim: kernel.request.dim.map(|dim| widen(f, dim)),
        ..kernel.request
    };
    run(f, &request)
}

/// A request for a kernel, and the operands that must be emitted to complete it.
#[derive(Clone, Copy)]
pub(super) struct Kernel<'v> {
    pub request: Request<'v>,
    pub mask: Option<DataObject<'v>>,
    pub value: Option<DataObject<'v>>,
    pub back: Option<DataObject<'v>>,
}

impl<'v> Kernel<'v> {
    pub fn new(
        reduction: Reduction,
        array: &'v View,
        dim: Option<Index>,
        result: ElementType,
    ) -> Self {
        let (second, value, mask, back) = (None, None, None, Flag::Known(false));
        let request = Request { reduction, array, second, value, mask, dim, back, result };
        Self { request, mask: None, value: None, back: None }
    }

    pub fn if_supported(self) -> Option<Work<'v>> {
        // Only the types count here, so any value can stand in.
        let value = self.value.map(|value| Scalar::new(value.ty(), self.request.array.base.base));
        let mask = match self.mask {
            Some(DataObject::View(mask)) => Some(mask),
            _ => None,
        };
        Request { value, mask, ..self.request }.is_supported().then_some(Work::Kernel(self))
    }
}

impl<'v> Planner<'v, '_, '_, '_> {
    /// The preferred route if it can do the work, else the other, unless the call names its route.
    pub fn choose(
        &self,
        kernel: Option<Work<'v>>,
        runtime: impl FnOnce() -> Result<Work<'v>>,
    ) -> Result<Work<'v>> {
        let named = self.request.route;
        let Some(kernel) = kernel.filter(|_| named != Some(Route::Runtime)) else {
            return runtime();
        };
        let codegen = self.f.codegen;
        if named.unwrap_or(codegen.route) == Route::Kernel || codegen.runtime().is_none() {
            return Ok(kernel);
        }
        // Only the lack of a usable entry is a reason to take the other route.
        use ErrorKind::{MissingEntry, RuntimeVersion, Unsupported, UnsupportedType};
        runtime().or_else(|error| match error.kind() {
            MissingEntry | RuntimeVersion | Unsupported | UnsupportedType => Ok(kernel),
            _ => Err(error),
        })
    }
}
