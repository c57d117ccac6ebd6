//! Views whose type, or whether their size is assumed, only the running program knows.

use cranelift_codegen::ir::{Value, condcodes::IntCC};

use super::view::{Extents, require_view};
use super::{View, element::Contents};
use crate::clif::index::{compare, require_index, select, widen};
use crate::clif::{Emitter, Index};
use crate::error::{Result, ensure, error};

impl Emitter<'_, '_> {
    /// The same object as a `CLASS(*)` whose dynamic type has this [code](View::type_code).
    ///
    /// Given the size and type information of another object's elements, through
    /// [`Element::derived`](crate::Element::derived), this describes new memory after a `MOLD`.
    pub fn with_type_code(&mut self, view: &View, code: impl Into<Index>) -> Result<View> {
        require_view(self, view)?;
        let code = require_index(self, "the type code", code.into())?;
        let fits = code.constant().is_none_or(|code| i8::try_from(code).is_ok());
        ensure!(fits, ArgumentValue, "a type code is one signed byte");
        let view = view.unlimited();
        let contents = Contents { type_code: Some(widen(self, code)), ..view.contents };
        Ok(View { contents, ..view })
    }

    /// The same array, but of assumed size where `condition` is not zero at run time.
    ///
    /// [`embox`](Self::embox) would count an extent of -1 that is not a constant as zero.
    pub fn assume_size_if(&mut self, view: &View, condition: Value) -> Result<View> {
        require_view(self, view)?;
        let condition = require_index(self, "the condition", condition.into())?;
        let mut view = View { extents: Extents::Unchecked, ..view.clone() };
        let last = view
            .dimensions
            .last_mut()
            .ok_or_else(|| error!(Rank, "a scalar has no size to assume"))?;
        let assumed = compare(self, IntCC::NotEqual, condition, 0);
        last.extent = select(self, assumed, -1, last.extent);
        Ok(view)
    }
}
